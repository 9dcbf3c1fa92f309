//! Detecting an infimum that is not attained, by evaluating far along an unpenalized direction.

use lr_core::{HessianAccuracy, Objective, Penalty, Point, Result};
use lr_linalg::{Cholesky, QrFactor};
use lr_runtime::blas1;

use super::dual_point::{GapEvaluator, StepScope};
use crate::active_set::{MAX_HESSIAN_DIMENSION, find_aliased};

/// A column this near the span of others, relatively, has no curvature of its own.
const RANK_TOLERANCE: f64 = 1e-11;

/// Returns whether any of the tests below finds an unbounded descent direction.
pub fn has_no_minimum(evaluator: &GapEvaluator, point: &Point) -> Result<bool> {
    Ok(is_completely_separated(evaluator.objective, evaluator.penalty, point)?
        || is_quasi_separated(evaluator, point)?
        || has_flat_descent_direction(evaluator, point)?)
}

/// Returns whether the loss vanishes when the unpenalized coefficients are scaled up.
pub fn is_completely_separated(
    objective: &dyn Objective,
    penalty: &Penalty,
    point: &Point,
) -> Result<bool> {
    let indices = penalty.unpenalized();
    let outward: Vec<f64> = indices.iter().map(|&j| point.w[j]).collect();
    Ok(evaluate_along(objective, penalty, point, &indices, &outward, 1e8)?
        .is_some_and(|distant| distant.value == 0.0))
}

/// Returns whether `F` stays constant along ten thousand Newton steps that each change scores by about
/// one.
fn is_quasi_separated(evaluator: &GapEvaluator, point: &Point) -> Result<bool> {
    let GapEvaluator { objective, penalty, .. } = *evaluator;
    // The coefficients that do have an optimum must first reach it, or their error is magnified.
    const POLISHING_STEPS: usize = 20;
    let mut point = point.clone();
    for _ in 0..POLISHING_STEPS {
        let Some(newton) = evaluator.compute_newton_step(&point, StepScope::Unpenalized)? else {
            break;
        };
        let (indices, step) =
            (&evaluator.unpenalized, blas1::gather(&newton.step, &evaluator.unpenalized));
        let slope: f64 =
            indices.iter().zip(&step).map(|(&j, change)| point.gradient[j] * change).sum();
        let Some(distant) = evaluate_along(objective, penalty, &point, indices, &step, 1e4)? else {
            break;
        };
        let distance = if point.scores.is_empty() {
            blas1::max_abs_difference(&distant.w, &point.w)
        } else {
            blas1::max_abs_difference(&distant.scores, &point.scores)
        };
        if distance < 1e3 {
            break;
        }
        let rounding = 1e-12 * point.value;
        if distant.value == 0.0
            || (10.0 * slope - rounding..=rounding).contains(&(distant.value - point.value))
        {
            return has_lost_rank(evaluator, &distant);
        }
        match evaluate_along(objective, penalty, &point, indices, &step, 1.0)? {
            Some(next) if next.value <= point.value + rounding => point = next,
            _ => break,
        }
    }
    Ok(false)
}

/// Returns whether the component of `w` that has no curvature is an unbounded descent direction: `F`
/// rises without it, and not with a thousand times more. At such a point, Newton's step is only rounding
/// error.
fn has_flat_descent_direction(evaluator: &GapEvaluator, point: &Point) -> Result<bool> {
    let GapEvaluator { objective, penalty, unpenalized: ref indices } = *evaluator;
    if indices.len() > MAX_HESSIAN_DIMENSION {
        return Ok(false);
    }
    let hessian = objective.hessian(point, indices, HessianAccuracy::Exact)?;
    for threshold in [1e-6, 1e-9].map(|fraction| fraction * blas1::max_abs(&hessian)) {
        // Inverse iteration keeps the directions whose curvature is far below `threshold`.
        let factor = Cholesky::damped(&hessian, &vec![threshold; indices.len()]);
        let mut flat_part: Vec<f64> = indices.iter().map(|&j| point.w[j]).collect();
        for _ in 0..8 {
            factor.solve(&mut flat_part);
            blas1::scale(&mut flat_part, threshold);
        }
        let move_by = |step_size| -> Result<Point> {
            Ok(evaluate_along(objective, penalty, point, indices, &flat_part, step_size)?
                .unwrap_or_else(|| point.clone()))
        };
        if move_by(-1.0)?.value > point.value * (1.0 + 1e-6)
            && let distant = move_by(1e3)?
            && distant.value <= point.value * (1.0 + 1e-10)
            && has_lost_rank(evaluator, &distant)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the rows that keep any curvature at a distant point leave a direction undetermined.
/// An outlier also makes `F` flat for a long way, but then the other rows still have full rank.
fn has_lost_rank(evaluator: &GapEvaluator, distant: &Point) -> Result<bool> {
    let GapEvaluator { objective, penalty, unpenalized } = evaluator;
    let aliased = find_aliased(*objective, distant, penalty, unpenalized)?;
    let indices =
        Vec::from_iter(unpenalized.iter().copied().filter(|j| aliased.binary_search(j).is_err()));
    let gram = objective.hessian(distant, &indices, HessianAccuracy::Exact)?;
    if lr_linalg::find_independent_columns(&gram, indices.len()).len() == indices.len() {
        return Ok(false);
    }
    Ok(objective.hessian_root(distant, &indices)?.is_none_or(|root| {
        !QrFactor::from_entries(root).deflate(RANK_TOLERANCE, |_, _| 1.0).is_empty()
    }))
}

/// Evaluates `point + step_size·step`. Coefficients that move toward a bound are not changed.
fn evaluate_along(
    objective: &dyn Objective,
    penalty: &Penalty,
    point: &Point,
    indices: &[usize],
    step: &[f64],
    step_size: f64,
) -> Result<Option<Point>> {
    let mut w = point.w.clone();
    for (&j, change) in indices.iter().zip(step) {
        let term = penalty.term(j);
        if (if *change > 0.0 { term.upper } else { term.lower }).is_infinite() {
            w[j] += step_size * change;
        }
    }
    if w == point.w { Ok(None) } else { Point::evaluated(objective, w).map(Some) }
}
