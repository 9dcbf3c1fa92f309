//! The rule by which a line search chooses its step size.

use lr_core::Result;

/// Values of `F` that are this close, relatively, differ only by rounding.
pub const ROUNDING: f64 = 1e-13;
/// The fraction of the predicted decrease that a step must achieve.
const ARMIJO_CONSTANT: f64 = 1e-4;
/// Within rounding, a step is accepted if its slope is at most this fraction of the initial one's magnitude.
const MAX_OVERSHOOT_SLOPE: f64 = 0.8;

/// `F` and its directional derivative at one step size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Probe {
    /// The step size, where 1 is the solver's full step.
    pub t: f64,
    /// `F`, including the penalty. It may be NaN or infinite.
    pub value: f64,
    /// The derivative of `F` in `t`.
    pub slope: f64,
}

impl Probe {
    /// Tests Armijo's condition against the probe `start` at zero or, where their values differ only by
    /// rounding, its approximation by slopes (Hager and Zhang, 2005).
    pub fn has_sufficient_decrease(self, start: Probe) -> bool {
        if !(self.value.is_finite() && self.slope.is_finite()) {
            false
        } else if (self.value - start.value).abs() <= ROUNDING * start.value.abs() {
            self.slope <= -MAX_OVERSHOOT_SLOPE * start.slope
        } else {
            self.value <= start.value + ARMIJO_CONSTANT * self.t * start.slope
        }
    }
}

/// Chooses a step size along a descent direction.
pub trait LineSearchMethod: Send + Sync {
    /// Returns a positive step size of at most `max_step_size`, or `None` if it finds none. `start` is
    /// the probe at zero, and has a negative slope. Each call of `evaluate` is one evaluation of the
    /// objective, and returning the last step size that was evaluated costs no more.
    fn find_step_size(
        &self,
        start: Probe,
        max_step_size: f64,
        evaluate: &mut dyn FnMut(f64) -> Result<Probe>,
    ) -> Result<Option<f64>>;
}
