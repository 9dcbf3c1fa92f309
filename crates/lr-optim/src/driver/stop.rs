//! The stopping rules.

/// When a solver has converged.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
pub enum Stop {
    /// A gap of 1e-8 and, for a solver that [has Newton steps](lr_core::Solver::has_newton_steps), a
    /// last step that changed no score by more than 1e-4. A small gap alone can hide a large error in a
    /// rare column.
    #[default]
    GapAndStep,
    /// A proof that `(F − F*) / F*` is at most this. An objective with no certificate stops
    /// instead when no entry of its gradient is above this, and its Newton step is at most 100
    /// times this, relative to the coefficients.
    Gap(f64),
    /// Both [`Stop::Gap`] and scikit-learn's test: no entry of the
    /// [mean objective's gradient](lr_core::LinearStructure::compute_mean_gradient_norm) is above this. Each holds as far
    /// as rounding allows: the gradient until the solver stalls, and the gap down to 1e-13.
    GapAndGradient(f64),
    /// No entry of the minimum-norm subgradient is above this.
    Gradient(f64),
    /// An iteration lowered `F` by at most this fraction. It proves nothing.
    RelativeDecrease(f64),
}

impl Stop {
    /// The rule's threshold.
    pub fn tolerance(self) -> f64 {
        match self {
            Stop::GapAndStep => 1e-8,
            Stop::Gap(tolerance)
            | Stop::GapAndGradient(tolerance)
            | Stop::Gradient(tolerance)
            | Stop::RelativeDecrease(tolerance) => tolerance,
        }
    }

    /// Whether the rule requires a proven gap.
    pub fn uses_gap(self) -> bool {
        matches!(self, Stop::GapAndStep | Stop::Gap(_) | Stop::GapAndGradient(_))
    }
}
