//! An infeasible primal-dual interior-point method.
//!
//! Each piece has a dual value `q > 0` and a slack `λ > 0`. With `θ` one in a smooth term and zero in
//! the others, the method follows the solution of these equations as the barrier parameter `μ` falls:
//!
//! ```text
//! z − θ·ln q + λ is constant within a term,    q·λ = μ,    Σ q = mass,    Aᵀ(q − target) + ridge·w = 0
//! ```
//!
//! Unlike Newton's method on `F`, it sees a saturated row from any distance, so an outlier adds only
//! the logarithm of its magnitude to the iteration count.

use crate::lower_bound::{compute_lower_bound, compute_surprisals};
use crate::newton_system::NewtonSystem;
use crate::program::Program;
use crate::real::{self, Real};
use crate::scales::Scales;

/// A step covers at most this fraction of the distance to a zero dual or slack.
const FRACTION_TO_BOUNDARY: f64 = 0.995;
/// The limits of the factor by which an iteration aims to lower `μ`.
const MIN_CENTERING: f64 = 0.01;
const MAX_CENTERING: f64 = 0.5;
/// At the final `μ`, a full step that changes no dual by more than this fraction ends the solve.
const DUAL_CHANGE_TOLERANCE: f64 = 1e-7;
/// The iteration limit, as a multiple of the expected count.
const MAX_ITERATION_FACTOR: usize = 4;

pub struct Optimum {
    pub w: Vec<Real>,
    /// A proven lower bound on `F*`.
    pub lower_bound: f64,
}

struct Iterate {
    w: Vec<Real>,
    duals: Vec<Real>,
    slacks: Vec<Real>,
}

impl Iterate {
    /// Returns a point that satisfies every equation but the last, apart from the offsets.
    fn new(program: &Program, scales: Scales) -> Self {
        let round = |value| real::with_precision(value, scales.get_precision());
        let duals = Vec::from_iter(program.terms.iter().flat_map(|term| {
            std::iter::repeat_n(round(term.mass.clone()) / term.segments.len(), term.segments.len())
        }));
        let barrier = real::sum(duals.iter().cloned()) << scales.get_initial_exponent();
        let slacks = duals.iter().map(|dual| &barrier / dual).collect();
        Self { w: vec![round(Real::ZERO); program.ridge.len()], duals, slacks }
    }

    fn compute_weights(&self, program: &Program) -> Vec<Real> {
        Vec::from_iter(program.terms.iter().flat_map(|term| {
            let theta = u8::from(term.is_smooth);
            term.segments.clone().map(move |k| &self.duals[k] / (&self.slacks[k] + theta))
        }))
    }

    /// Returns the Newton step toward the solution for `μ = barrier`.
    fn compute_direction(&self, program: &Program, system: &NewtonSystem, barrier: &Real) -> Self {
        let central_slacks = Vec::from_iter(self.duals.iter().map(|dual| barrier / dual));
        let mut residuals = program.compute_scores(&self.w);
        axpy(&mut residuals, &Real::ONE, &compute_surprisals(program, &self.duals));
        axpy(&mut residuals, &Real::ONE, &central_slacks);

        let mut predicted_duals = system.multiply_covariance(&residuals);
        axpy(&mut predicted_duals, &Real::ONE, &self.duals);
        let w =
            system.compute_step(&program.compute_lagrangian_gradient(&self.w, &predicted_duals));

        residuals
            .iter_mut()
            .zip(&program.segments)
            .for_each(|(sum, segment)| *sum += segment.multiply(&w));
        let duals = system.multiply_covariance(&residuals);
        let slacks = Vec::from_iter(central_slacks.iter().enumerate().map(|(k, central)| {
            central - &self.slacks[k] * (Real::ONE + &duals[k] / &self.duals[k])
        }));
        Self { w, duals, slacks }
    }

    /// Moves along `direction`, and returns the step size and the largest relative change of a dual.
    fn advance(&mut self, direction: &Self) -> (f64, f64) {
        let divide = |changes: &[Real], values: &[Real]| {
            Vec::from_iter(
                changes.iter().zip(values).map(|(change, x)| real::to_f64(&(change / x))),
            )
        };
        let dual_changes = divide(&direction.duals, &self.duals);
        let slack_changes = divide(&direction.slacks, &self.slacks);
        let max_decrease =
            dual_changes.iter().chain(&slack_changes).fold(0.0, |max, x| (-x).max(max));
        let step_size = (FRACTION_TO_BOUNDARY / max_decrease).min(1.0);
        let factor = real::from_f64(step_size);
        axpy(&mut self.w, &factor, &direction.w);
        axpy(&mut self.duals, &factor, &direction.duals);
        axpy(&mut self.slacks, &factor, &direction.slacks);
        (step_size, dual_changes.iter().fold(0.0, |max, x| x.abs().max(max)))
    }
}

fn axpy(values: &mut [Real], factor: &Real, changes: &[Real]) {
    values.iter_mut().zip(changes).for_each(|(value, change)| *value += factor * change);
}

/// Minimizes over `free_indices`, with the other coefficients zero. Returns `None` if there is no
/// minimum, if the method fails, or once `should_stop` returns true.
pub fn solve(
    program: &Program,
    free_indices: &[usize],
    scales: Scales,
    should_stop: &dyn Fn() -> bool,
) -> Option<Optimum> {
    let min_mass = program.terms.iter().map(|term| &term.mass).min()?;
    let mut iterate = Iterate::new(program, scales);
    let mut centering = MAX_CENTERING;
    for _ in 0..MAX_ITERATION_FACTOR * scales.estimate_iteration_count() {
        if should_stop() {
            return None;
        }
        let system = NewtonSystem::new(program, free_indices, iterate.compute_weights(program))?;
        // On separable data, `F*` can be far below every mass.
        let entropy = real::dot(&iterate.duals, &compute_surprisals(program, &iterate.duals));
        let final_barrier = entropy.min(min_mass.clone()) << scales.get_final_exponent();
        let mean_product = real::dot(&iterate.duals, &iterate.slacks) / iterate.duals.len();
        let barrier = mean_product * real::from_f64(centering);
        let is_final = barrier <= final_barrier;

        let direction = iterate.compute_direction(program, &system, &barrier.max(final_barrier));
        let (step_size, dual_change) = iterate.advance(&direction);
        if is_final && step_size == 1.0 && dual_change <= DUAL_CHANGE_TOLERANCE {
            let Iterate { w, duals, .. } = iterate;
            let lower_bound =
                compute_lower_bound(program, &system, (&w, &duals), scales.get_precision())?;
            return Some(Optimum { w, lower_bound });
        }
        // A short step means that the iterate is far from the central path.
        centering = (1.0 - step_size).powi(2).clamp(MIN_CENTERING, MAX_CENTERING);
    }
    None
}
