//! Trust-region Newton with conjugate gradients.

use lr_core::{Objective, Penalty, Point, Result, Run, Solver, Step};
use lr_runtime::blas1::{axpy, dot, scale, update};

use super::with_line_search::LineSearchSolver;
use crate::active_set::{ActiveSet, estimate_ridge_gap};
use crate::line_search::{LineSearch, TIGHT_CURVATURE_TOLERANCE};
use crate::preconditioning::Preconditioning;

const MAX_CG_ITERATIONS: usize = 1000;
/// Conjugate gradients stop at this fraction of the initial squared residual, which is rounding error.
const MIN_SQUARED_RESIDUAL: f64 = 1e-24;
/// They also stop once the predicted gap is this fraction of the target.
const GAP_FRACTION: f64 = 0.2;

/// Truncated Newton: conjugate gradients on Hessian-vector products, within a trust region (Steihaug,
/// 1983). A rejected step is shortened by a line search, not discarded (Nocedal and Yuan, 1998). With L1
/// or bounds it steps within one orthant at a time.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct NewtonCg {
    /// Use the objective's preconditioner, or its Hessian's diagonal.
    pub precondition: bool,
}

impl Default for NewtonCg {
    fn default() -> Self {
        Self { precondition: true }
    }
}

impl LineSearchSolver for NewtonCg {
    fn start_with<'a>(
        &'a self,
        mut line_search: LineSearch<'a>,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        let objective = line_search.objective();
        line_search.curvature_tolerance = TIGHT_CURVATURE_TOLERANCE;
        Ok(Box::new(NewtonCgRun {
            settings: self,
            objective,
            preconditioning: Preconditioning::new(objective),
            line_search,
            active_set: ActiveSet::default(),
            radius: f64::INFINITY,
            contraction: 1.0,
            target_gap: 0.0,
            vectors: std::array::from_fn(|_| vec![0.0; point.w.len()]),
        }))
    }
}

impl Solver for NewtonCg {
    fn name(&self) -> &str {
        "newton-cg"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        self.start_with(LineSearch::new(objective), point)
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn default_max_iterations(&self) -> usize {
        2_000
    }

    fn has_newton_steps(&self) -> bool {
        true
    }
}

struct NewtonCgRun<'a> {
    settings: &'a NewtonCg,
    objective: &'a dyn Objective,
    preconditioning: Preconditioning<'a>,
    line_search: LineSearch<'a>,
    active_set: ActiveSet,
    /// The trust region's radius, in the preconditioner's norm.
    radius: f64,
    /// The fraction of the squared residual that each product of the last solve left.
    contraction: f64,
    target_gap: f64,
    /// The step, the residual, the search direction, and a buffer for a product.
    vectors: [Vec<f64>; 4],
}

impl Run for NewtonCgRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        self.active_set.update(point, penalty);
        if self.settings.precondition
            && self.preconditioning.refresh(point, penalty, self.contraction)?
            && self.preconditioning.is_dense()
        {
            self.radius = f64::INFINITY;
        }
        let (length, product_count) = self.conjugate_gradients(point, penalty)?;
        let step = self.line_search.along(point, penalty, &self.vectors[0])?;
        self.radius = if step.size < 1.0 {
            2.0 * step.size * length
        } else {
            self.radius.max(4.0 * step.size * length)
        };
        self.preconditioning.record_step(1.0 + product_count as f64, step);
        Ok(step)
    }

    fn set_target_gap(&mut self, gap: f64) {
        self.target_gap = gap;
    }

    fn try_warm_start(&mut self, _: &Penalty) -> bool {
        self.radius = f64::INFINITY;
        true
    }
}

impl NewtonCgRun<'_> {
    /// Leaves the step in `vectors[0]`, and returns its length and the number of products.
    fn conjugate_gradients(&mut self, point: &Point, penalty: &Penalty) -> Result<(f64, usize)> {
        let [step, residual, direction, product] = &mut self.vectors;
        step.fill(0.0);
        residual.copy_from_slice(&self.active_set.pseudo_gradient);
        scale(residual, -1.0);
        direction.copy_from_slice(residual);
        self.preconditioning.apply(direction)?;
        let initial_squared_norm = dot(residual, direction);
        // Squared lengths in the preconditioner's norm, and the model's decrease, by recurrence.
        let (
            mut squared_norm,
            mut step_norm_squared,
            mut step_dot_direction,
            mut direction_norm_squared,
        ) = (initial_squared_norm, 0.0, 0.0, initial_squared_norm);
        let (mut decrease, mut product_count) = (0.0, 0);
        // The residual is the next gradient, so solving beyond what the certificate needs is wasted.
        let sufficient_gap = GAP_FRACTION * self.target_gap * point.penalized_value(penalty);
        let is_gap_small = |residual: &[f64]| {
            penalty.is_smooth()
                && (f64::MIN_POSITIVE..sufficient_gap)
                    .contains(&estimate_ridge_gap(penalty, residual))
        };
        let is_gap_large = !is_gap_small(residual);
        while squared_norm > MIN_SQUARED_RESIDUAL * initial_squared_norm
            && product_count < (10 * step.len()).min(MAX_CG_ITERATIONS)
        {
            self.objective.hessian_vector_product(point, direction, product)?;
            product_count += 1;
            product
                .iter_mut()
                .zip(&*direction)
                .zip(penalty.ridge())
                .for_each(|((product, x), ridge)| *product += ridge * x);
            self.active_set.project(product);
            let curvature = dot(direction, product);
            let slack = self.radius * self.radius - step_norm_squared;
            let step_to_boundary =
                ((step_dot_direction * step_dot_direction + direction_norm_squared * slack).sqrt()
                    - step_dot_direction)
                    / direction_norm_squared;
            // Curvature that has nearly vanished gives no usable step size.
            let is_curved = curvature
                > 1e-14
                    * direction_norm_squared
                        .min(squared_norm / initial_squared_norm * dot(direction, direction));
            let size = if is_curved { squared_norm / curvature } else { f64::INFINITY };
            let step_size = if size.min(step_to_boundary).is_finite() {
                size.min(step_to_boundary)
            } else {
                f64::from(product_count == 1)
            };
            axpy(step, step_size, direction);
            step_norm_squared +=
                step_size * (2.0 * step_dot_direction + step_size * direction_norm_squared);
            if step_size != size {
                break;
            }
            axpy(residual, -size, product);
            if is_gap_large && is_gap_small(residual) {
                break;
            }
            product.copy_from_slice(residual);
            self.preconditioning.apply(product)?;
            let (gain, next) = (0.5 * size * squared_norm, dot(residual, product));
            let beta = next / squared_norm;
            (decrease, squared_norm) = (decrease + gain, next);
            // Stop once the model has nearly stopped decreasing (Nash and Sofer, 1990), with a forcing
            // term that shrinks near the optimum.
            let forcing = (decrease / point.value.abs()).sqrt().clamp(0.01, 0.5);
            if product_count as f64 * gain <= forcing * decrease
                && squared_norm <= forcing * initial_squared_norm
                || squared_norm <= (0.1 * forcing).powi(2) * initial_squared_norm
                    && self.preconditioning.is_dense()
            {
                break;
            }
            update(direction, product, |direction, product| product + beta * direction);
            step_dot_direction = beta * (step_dot_direction + size * direction_norm_squared);
            direction_norm_squared = squared_norm + beta * beta * direction_norm_squared;
        }
        self.contraction =
            (squared_norm / initial_squared_norm).powf(1.0 / product_count.max(1) as f64);
        Ok((step_norm_squared.sqrt(), product_count))
    }
}
