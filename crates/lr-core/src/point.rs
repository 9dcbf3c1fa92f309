//! An iterate.

use crate::penalty::Penalty;

/// Coefficients, with the value and gradient of an objective there.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Point {
    /// The coefficients.
    pub w: Vec<f64>,
    /// The smooth part `f(w)`, without the penalty.
    pub value: f64,
    /// The gradient of `f`.
    pub gradient: Vec<f64>,
    /// A cache of each row's linear predictors, in an order that the objective chooses. It may be empty.
    pub scores: Vec<f64>,
}

impl Point {
    /// Creates a point that is not yet evaluated.
    pub fn new(w: Vec<f64>) -> Self {
        Self { gradient: vec![0.0; w.len()], w, value: f64::NAN, scores: Vec::new() }
    }

    /// Returns `F`: the smooth part plus `penalty`.
    pub fn penalized_value(&self, penalty: &Penalty) -> f64 {
        self.value + penalty.value(&self.w)
    }

    /// Returns the coefficients `w + step_size·direction`.
    pub(crate) fn move_along(&self, direction: &[f64], step_size: f64) -> Vec<f64> {
        self.w.iter().zip(direction).map(|(w, d)| w + step_size * d).collect()
    }
}
