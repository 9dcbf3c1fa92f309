//! The L1 slopes of classes that outliers tie together near zero.
//!
//! Fill values in rows of two classes hold those classes' coefficients within rounding of each other.
//! Their signs then say nothing, but the sum of their gradients must still balance the other classes'.

use std::collections::BTreeMap;

use lr_core::{NewtonStep, Penalty, Point, Result};

use crate::{LinearObjective, Reduction};

/// The fraction of the target gap that the L1 penalty of all tied coefficients may add up to.
const MAX_TIED_PENALTY: f64 = 0.05;
/// The most that a change of slope may cost in the correction, relative to that.
const MAX_CORRECTION_COST: f64 = 1e-3;

impl LinearObjective<'_> {
    /// Returns a slope for each tied coefficient: together they cancel the gradients of its column's others.
    pub(super) fn choose_tied_slopes(
        &self,
        at: &Point,
        penalty: &Penalty,
        newton: &NewtonStep,
        target_gap: f64,
    ) -> Result<BTreeMap<usize, f64>> {
        let (output_count, size) = (self.loss.output_count(), newton.active_set.len());
        let max_cost = MAX_TIED_PENALTY * target_gap / at.w.len() as f64;
        let is_tied = |j: usize, curvature: f64| {
            let l1 = penalty.term(j).l1;
            l1 > 0.0
                && l1 * at.w[j].abs() <= max_cost
                && l1 * l1 < MAX_CORRECTION_COST * max_cost * curvature
        };
        let mut active = newton.active_set.iter().zip(newton.hessian.iter().step_by(size + 1));
        let mut slopes = BTreeMap::new();
        if !(self.loss.is_shift_invariant() && active.any(|(&j, &h)| is_tied(j, h))) {
            return Ok(slopes);
        }
        let curvatures = self.sum(at, Reduction::Diagonal)?;
        for first in (0..at.w.len()).step_by(output_count) {
            let (tied, others): (Vec<usize>, Vec<usize>) =
                (first..first + output_count).partition(|&j| is_tied(j, curvatures[j]));
            let slope = others.iter().map(|&j| at.gradient[j]).sum::<f64>() / tied.len() as f64;
            let clamp_slope = |l1: f64| slope.clamp(-l1, l1);
            slopes.extend(tied.into_iter().map(|j| (j, clamp_slope(penalty.term(j).l1))));
        }
        Ok(slopes)
    }
}
