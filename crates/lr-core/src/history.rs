//! What a solve records: one row per iteration, and why it stopped.

use std::fmt;

/// The state after one iteration. Iteration 0 is the start.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct IterationRecord {
    /// The number of iterations so far, or of epochs for a stochastic or dual solver.
    pub iteration: usize,
    /// `F`, including the penalty.
    #[cfg_attr(feature = "serde", serde(with = "crate::serde_non_finite::or_nan"))]
    pub objective: f64,
    /// A proven bound on `(F − F*) / F*`; infinite while there is none.
    #[cfg_attr(feature = "serde", serde(with = "crate::serde_non_finite::or_nan"))]
    pub gap: f64,
    /// The largest entry of the minimum-norm subgradient of `F`.
    #[cfg_attr(feature = "serde", serde(with = "crate::serde_non_finite::or_nan"))]
    pub gradient_norm: f64,
    /// See [`Step::size`](crate::Step::size).
    #[cfg_attr(feature = "serde", serde(with = "crate::serde_non_finite::or_nan"))]
    pub step_size: f64,
    /// Passes over the data so far, excluding the certificate's.
    pub passes: f64,
    /// Time so far, excluding the certificate's and the observer's.
    pub seconds: f64,
}

/// Why a solver stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Status {
    /// The stopping test holds.
    #[cfg_attr(feature = "serde", serde(rename = "converged"))]
    Converged,
    /// The iteration limit was reached.
    #[cfg_attr(feature = "serde", serde(rename = "out-of-iterations"))]
    OutOfIterations,
    /// The time limit was reached.
    #[cfg_attr(feature = "serde", serde(rename = "out-of-time"))]
    OutOfTime,
    /// The solver makes no more progress, and the stopping test does not hold.
    #[cfg_attr(feature = "serde", serde(rename = "stalled"))]
    Stalled,
    /// The objective grew without limit.
    #[cfg_attr(feature = "serde", serde(rename = "diverged"))]
    Diverged,
    /// The infimum of `F` is not attained. In logistic regression, the classes are separated.
    #[cfg_attr(feature = "serde", serde(rename = "no-minimum"))]
    NoMinimum,
    /// An observer cancelled the solve.
    #[cfg_attr(feature = "serde", serde(rename = "cancelled"))]
    Cancelled,
    /// An online solver, which visits each row once and claims no optimum.
    #[cfg_attr(feature = "serde", serde(rename = "online"))]
    Online,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::OutOfIterations => "out-of-iterations",
            Self::OutOfTime => "out-of-time",
            Self::Stalled => "stalled",
            Self::Diverged => "diverged",
            Self::NoMinimum => "no-minimum",
            Self::Cancelled => "cancelled",
            Self::Online => "online",
        })
    }
}

/// One line of a log.
impl fmt::Display for IterationRecord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { iteration, objective, gap, gradient_norm, step_size, passes, seconds } = self;
        write!(
            formatter,
            "{iteration:>5}  objective {objective:<18.12e} gap {gap:<8.1e} gradient {gradient_norm:<8.1e} \
             step {step_size:<8.1e} passes {passes:<7.1} {seconds:.4} s"
        )
    }
}
