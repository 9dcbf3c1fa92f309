//! The exact Newton step under any penalty, by an active-set method on a triangular factor.
//!
//! Unlike coordinate descent on a Gram matrix, it is insensitive to the condition number.

use lr_core::{HessianAccuracy, Objective, Penalty, Point, Result, Term};
use lr_linalg::{Cholesky, QrFactor};
use lr_runtime::blas1::{axpy, dot, is_finite, scale};

/// With every pivot above this, a Gram matrix's factor is accurate enough to step by.
const MIN_GRAM_PIVOT: f64 = 1e-8;
/// A column this near the span of earlier ones, relatively, differs from it only by rounding.
const DEPENDENCE_TOLERANCE: f64 = 1e-13;
/// Damping, relative to its norm, that keeps a dependent column out of the Newton step.
const HOLDING_DAMPING: f64 = 1e20;
/// The L1 penalty's slope along a null vector is rounding below this fraction of its terms.
const SLOPE_ROUNDING: f64 = 1e-8;
/// A regularized step predicts a decrease of at most `F` over this.
const REGULARIZATION: f64 = 1e-8;
/// The square of an outlier's gradient may overflow.
const MAX_RIDGE: f64 = 1e300;
/// Multiply-adds that one step may spend on changes of the active set.
const MAX_WORK: f64 = 2e9;
/// A gradient within this fraction of its terms is rounding, and frees no coefficient.
const GRADIENT_ROUNDING: f64 = 1e-14;

/// A factor of the Hessian of `F`.
pub struct HessianFactor {
    /// The factor.
    pub qr: QrFactor,
    /// The relative size below which a pivot of `qr` is rounding or damping.
    pub resolution: f64,
}

/// Factors the Hessian plus a ridge on some coefficients: its Gram matrix if that is accurate or
/// there is nothing else, and otherwise [the objective's root](lr_core::HessianStructure::hessian_root).
pub fn factor_hessian(
    objective: &dyn Objective,
    point: &Point,
    indices: &[usize],
    ridge: &[f64],
) -> Result<HessianFactor> {
    let gram = if indices.is_empty() {
        Vec::new()
    } else {
        objective.hessian(point, indices, HessianAccuracy::Exact)?
    };
    let accurate = Cholesky::new(&gram, ridge).filter(|factor| factor.min_pivot() > MIN_GRAM_PIVOT);
    if accurate.is_none()
        && let Some(root) = objective.hessian_root(point, indices)?
    {
        let qr = QrFactor::from_entries(root).with_ridge(ridge);
        return Ok(HessianFactor { qr, resolution: f64::EPSILON });
    }
    let qr = accurate.unwrap_or_else(|| Cholesky::damped(&gram, ridge)).to_qr();
    Ok(HessianFactor { qr, resolution: f64::EPSILON.sqrt() })
}

/// How a model treats directions that have no curvature.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// It does not move along them.
    Exact,
    /// It follows a gradient along them.
    Regularized,
    /// It also slides along them to a kink, where that lowers the L1 penalty.
    Sliding,
}

/// The minimizer of the quadratic model plus the penalty.
pub struct ModelMinimum {
    /// The change in every coefficient. Adding it may round past a kink or a bound.
    pub step: Vec<f64>,
    /// Every coefficient after the step, exactly on any kink or bound that it reached.
    pub target: Vec<f64>,
    /// The coefficients that are off their kinks and bounds, and have curvature of their own.
    pub active_set: Vec<usize>,
}

/// One coefficient of the model.
struct Variable {
    term: Term,
    start: f64,
    end: f64,
    step: f64,
    /// The gradient of `f` and the ridge at the start.
    gradient: f64,
    /// The sign of a free coefficient, or `None` for one that is at a kink or a bound.
    sign: Option<f64>,
    /// Whether it has already been freed since the last progress.
    was_freed: bool,
}

impl Variable {
    fn move_by(&mut self, change: f64) {
        self.step += change;
        self.end = self.term.clamp(self.start + self.step);
    }

    /// Returns the multiple of `direction` that reaches a kink or a bound, and the value there.
    fn find_breakpoint(&self, direction: f64) -> (f64, f64) {
        let bound = if direction > 0.0 { self.term.upper } else { self.term.lower };
        let nears_zero = self.term.l1 > 0.0 && self.sign.is_some_and(|sign| sign * direction < 0.0);
        let edge = if nears_zero { self.term.clamp(0.0) } else { bound };
        (
            if direction == 0.0 { f64::INFINITY } else { ((edge - self.end) / direction).max(0.0) },
            edge,
        )
    }
}

/// Minimizes over the sorted coefficients `indices`, which must not be aliased.
pub fn minimize_model(
    objective: &dyn Objective,
    point: &Point,
    penalty: &Penalty,
    indices: &[usize],
    mode: Mode,
) -> Result<ModelMinimum> {
    // A grossly misclassified row has a gradient and no curvature. This ridge keeps the step finite
    // there, does not depend on the columns' scale, and vanishes at the optimum.
    let penalized_value = point.penalized_value(penalty).abs().max(f64::MIN_POSITIVE);
    let compute_ridge = |&j: &usize| {
        let subgradient = penalty.term(j).steepest(point.w[j], point.gradient[j]);
        penalty.ridge()[j]
            + if mode == Mode::Exact {
                0.0
            } else {
                (REGULARIZATION * subgradient * (subgradient / penalized_value)).min(MAX_RIDGE)
            }
    };
    let root = factor_hessian(
        objective,
        point,
        indices,
        &Vec::from_iter(indices.iter().map(compute_ridge)),
    )?
    .qr;
    let (norms, output_count) = (
        root.compute_column_norms(),
        objective.problem_size().map_or(1, |problem_size| problem_size.output_count),
    );
    let to_variable = |&j: &usize| {
        let (term, w) = (penalty.term(j), point.w[j]);
        let (gradient, sign) =
            (point.gradient[j] + term.l2 * w, term.is_smooth_at(w).then(|| w.signum()));
        Variable { term, start: w, end: w, step: 0.0, gradient, sign, was_freed: false }
    };
    let mut variables = Vec::from_iter(indices.iter().map(to_variable));
    let max_changes =
        ((MAX_WORK / (indices.len() as f64).powi(3)) as usize).clamp(4, 6 * indices.len() + 10);
    let (mut active_set, mut is_active_set_optimal) = (Vec::new(), false);
    for _ in 0..max_changes {
        let mut gradient = Vec::from_iter(variables.iter().map(|variable| variable.gradient));
        let step = Vec::from_iter(variables.iter().map(|variable| variable.step));
        root.rows().for_each(|row| axpy(&mut gradient, dot(row, &step), row));
        if is_active_set_optimal && !free_steepest_variable(&mut variables, &gradient, &norms) {
            break;
        }

        let mut free = Vec::from_iter((0..indices.len()).filter(|&a| variables[a].sign.is_some()));
        // A shift in all classes shows as dependence only beside the largest of their norms.
        for column in
            free.chunk_by_mut(|&a, &b| indices[a] / output_count == indices[b] / output_count)
        {
            column.sort_by(|&a, &b| norms[a].total_cmp(&norms[b]));
        }
        let l1_gradient = Vec::from_iter(
            free.iter().map(|&a| variables[a].term.l1 * variables[a].sign.unwrap_or(0.0)),
        );
        let mut direction =
            Vec::from_iter(free.iter().zip(&l1_gradient).map(|(&a, l1)| -gradient[a] - l1));
        let mut qr = root.select_columns(&free);
        let dependent = qr.deflate(DEPENDENCE_TOLERANCE, |_, norm| {
            HOLDING_DAMPING * if norm > 0.0 { norm } else { 1.0 }
        });
        let independent = (0..free.len()).filter(|position| !dependent.contains(position));
        active_set = independent.map(|position| free[position]).collect();

        let mut slides = dependent
            .iter()
            .filter(|_| mode == Mode::Sliding)
            .filter_map(|&position| find_slide(&qr, position, &l1_gradient));
        if slides.any(|slide| advance(&mut variables, &free, &slide, f64::MAX)) {
            is_active_set_optimal = false;
            continue;
        }
        let Some(factor) = Cholesky::from_qr(qr) else { break };
        factor.solve(&mut direction);
        if !is_finite(&direction) {
            break;
        }
        is_active_set_optimal = !advance(&mut variables, &free, &direction, 1.0);
        if is_active_set_optimal {
            free.iter().zip(&direction).for_each(|(&a, &change)| variables[a].move_by(change));
        }
    }

    let mut minimum = ModelMinimum {
        step: vec![0.0; point.w.len()],
        target: point.w.clone(),
        active_set: Vec::new(),
    };
    for (&j, variable) in indices.iter().zip(&variables) {
        (minimum.step[j], minimum.target[j]) = (variable.step, variable.end);
    }
    let is_free = |&a: &usize| variables[a].term.is_smooth_at(variables[a].end);
    minimum.active_set.extend(active_set.into_iter().filter(is_free).map(|a| indices[a]));
    minimum.active_set.sort_unstable();
    Ok(minimum)
}

/// Returns the null vector of a dependent column, in the direction that lowers the L1 penalty, if one does.
fn find_slide(qr: &QrFactor, position: usize, l1_gradient: &[f64]) -> Option<Vec<f64>> {
    let mut null_vector = qr.compute_null_vector(position, DEPENDENCE_TOLERANCE);
    let slope = dot(&null_vector, l1_gradient);
    let magnitude: f64 = null_vector.iter().zip(l1_gradient).map(|(v, g)| (v * g).abs()).sum();
    scale(&mut null_vector, -slope.signum());
    (slope.abs() > SLOPE_ROUNDING * magnitude).then_some(null_vector)
}

/// Moves the `free` variables to the first kink or bound within `max_size` times the direction, and
/// returns true. If there is none, nothing moves.
fn advance(variables: &mut [Variable], free: &[usize], direction: &[f64], max_size: f64) -> bool {
    let breakpoints =
        free.iter().zip(direction).map(|(&a, &d)| (a, variables[a].find_breakpoint(d)));
    let first = breakpoints
        .filter(|(_, (size, _))| *size <= max_size)
        .min_by(|a, b| a.1.0.total_cmp(&b.1.0));
    let Some((blocking_index, (size, edge))) = first else { return false };
    free.iter().zip(direction).for_each(|(&a, d)| variables[a].move_by(size * d));
    let variable = &mut variables[blocking_index];
    (variable.end, variable.step, variable.sign) = (edge, edge - variable.start, None);
    if size > 0.0 {
        variables.iter_mut().for_each(|variable| variable.was_freed = false);
    }
    true
}

/// Frees the fixed variable with the largest scaled subgradient, and returns whether there was one.
fn free_steepest_variable(variables: &mut [Variable], gradient: &[f64], norms: &[f64]) -> bool {
    let compute_subgradient = |a: usize| {
        let Variable { term, end, .. } = variables[a];
        Term { l2: 0.0, ..term }.steepest(end, gradient[a])
    };
    let steepest = (0..variables.len())
        .filter(|&a| variables[a].sign.is_none() && !variables[a].was_freed)
        .map(|a| (a, compute_subgradient(a)))
        .filter(|&(a, subgradient)| subgradient.abs() > GRADIENT_ROUNDING * gradient[a].abs())
        .max_by(|a, b| (a.1.abs() / norms[a.0]).total_cmp(&(b.1.abs() / norms[b.0])));
    let Some((a, subgradient)) = steepest else { return false };
    let variable = &mut variables[a];
    let side = if variable.end == 0.0 { -subgradient } else { variable.end };
    (variable.sign, variable.was_freed) = (Some(side.signum()), true);
    true
}
