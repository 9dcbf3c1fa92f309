//! The dual objective, as a proven lower bound on `F*`.
//!
//! For positive `duals` that sum to each term's mass, `F(w')` is at least the entropy of the rows'
//! duals, plus `Σₖ (dualsₖ − targetₖ)·zₖ(w')`, plus the ridge. If the gradient of that is zero at
//! `w`, its minimum is the entropy, plus `Σₖ (dualsₖ − targetₖ)·offsetₖ`, less the ridge at `w`.

use crate::newton_system::NewtonSystem;
use crate::program::Program;
use crate::real::{self, Real};

/// Bits lost to the rounding of all sums and updates, which have fewer than 2³² operations each.
const ROUNDING_BITS: isize = 40;
/// The inverse of a matrix is trusted if its condition number leaves this many more correct bits.
const INVERSE_BITS: isize = 24;
/// The relative error of the entropy, whose logarithms are computed in `f64`.
const ENTROPY_ERROR: f64 = 8.0 * f64::EPSILON;

/// Returns `−ln(dual / mass)` for each piece of a smooth term, and zero for the others.
pub fn compute_surprisals(program: &Program, all_duals: &[Real]) -> Vec<Real> {
    Vec::from_iter(program.terms.iter().flat_map(|term| {
        let duals = &all_duals[term.segments.clone()];
        (0..duals.len()).map(|k| match term.is_smooth {
            true => real::ln_1p(&(real::sum_except(duals, k) / &duals[k])),
            false => Real::ZERO,
        })
    }))
}

/// Returns a lower bound on `F*`, or `None` if the duals are not provably near feasible ones. Positive
/// feasible duals also prove that the minimum is attained.
pub fn compute_lower_bound(
    program: &Program,
    system: &NewtonSystem,
    (w, duals): (&[Real], &[Real]),
    precision: usize,
) -> Option<f64> {
    let epsilon = real::power_of_two(ROUNDING_BITS - precision as isize);
    let correction_norm = bound_correction_norm(program, system, (w, duals), &epsilon)?;
    let relative_changes =
        system.weights.iter().zip(duals).map(|(weight, dual)| weight.sqrt() / dual);
    let max_relative_change = relative_changes.max()? * &correction_norm + &epsilon;
    if max_relative_change > real::power_of_two(-1) {
        return None;
    }

    let surprisals = compute_surprisals(program, duals);
    let entropy = real::dot(duals, &surprisals) * real::from_f64(1.0 - ENTROPY_ERROR);
    let offset_terms = program
        .segments
        .iter()
        .zip(duals)
        .map(|(segment, dual)| (dual - &segment.target) * &segment.offset);
    let ridge_penalty = program.compute_ridge_penalty(w);

    // What the correction can change: a dual's derivative times its change, and the ridge.
    let sensitivities = program.terms.iter().flat_map(|term| {
        let get_derivative = |k: usize| {
            real::abs(&program.segments[k].offset) + &surprisals[k] + real::from_f64(2.0)
        };
        term.segments.clone().map(move |k| &term.mass * get_derivative(k))
    });
    let ridge_change =
        &max_relative_change * &ridge_penalty + correction_norm.sqr() / &max_relative_change;
    let allowance = real::sum(sensitivities) * &max_relative_change + ridge_change;
    Some(real::to_f64(&(entropy + real::sum(offset_terms) - ridge_penalty - allowance)).next_down())
}

/// Bounds `√(δᵀHδ)` for the step `δ` that would cancel the true Lagrangian gradient exactly. Such a
/// step changes each dual by at most that norm times the square root of its weight.
fn bound_correction_norm(
    program: &Program,
    system: &NewtonSystem,
    (w, duals): (&[Real], &[Real]),
    epsilon: &Real,
) -> Option<Real> {
    let inverse_diagonal = system.factor.compute_inverse_diagonal();
    let condition_number = real::dot(&inverse_diagonal, &system.diagonal);
    if condition_number * epsilon > real::power_of_two(-INVERSE_BITS) {
        return None;
    }
    let (gradient, magnitudes) =
        (program.compute_lagrangian_gradient(w, duals), program.bound_gradient());
    let contributions = system.free_indices.iter().zip(inverse_diagonal).map(|(&j, inverse)| {
        let rounding_error = (&magnitudes[j] + real::abs(&(&program.ridge[j] * &w[j]))) * epsilon;
        (real::abs(&gradient[j]) + rounding_error) * inverse.sqrt()
    });
    // Doubling covers the error of the inverse.
    Some(real::sum(contributions) * real::power_of_two(1))
}
