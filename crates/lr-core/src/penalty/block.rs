//! Penalties that couple several coefficients.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A convex penalty `R` on a block of coefficients, given by its value and its proximal operator.
pub trait ProximalOperator: Send + Sync {
    /// Returns `R(w)`. A constraint may return zero everywhere, since iterates are projected onto it.
    fn value(&self, w: &[f64]) -> f64;

    /// Replaces `w` with the `u` that minimizes `step_size·R(u) + |u − w|²/2`. A `step_size` of zero
    /// projects onto the domain of `R`.
    fn apply_prox(&self, w: &mut [f64], step_size: f64);
}

/// An operator, times a weight, on consecutive coefficients.
#[derive(Clone)]
pub struct PenaltyBlock {
    pub(super) indices: Range<usize>,
    pub(super) weight: f64,
    pub(super) operator: Arc<dyn ProximalOperator>,
}

impl PenaltyBlock {
    /// The coefficients that it covers.
    pub fn indices(&self) -> Range<usize> {
        self.indices.clone()
    }

    /// Returns its part of the penalty of all coefficients `w`.
    pub fn value(&self, w: &[f64]) -> f64 {
        self.weight * self.operator.value(&w[self.indices()])
    }

    /// Applies its proximal operator to its part of all coefficients `w`.
    pub fn apply_prox(&self, w: &mut [f64], step_size: f64) {
        self.operator.apply_prox(&mut w[self.indices()], self.weight * step_size);
    }
}

impl fmt::Debug for PenaltyBlock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PenaltyBlock({:?}, weight {})", self.indices, self.weight)
    }
}

impl PartialEq for PenaltyBlock {
    fn eq(&self, other: &Self) -> bool {
        (&self.indices, self.weight) == (&other.indices, other.weight)
            && Arc::ptr_eq(&self.operator, &other.operator)
    }
}
