//! The status and the certificate of a fit.

use std::fmt;

use lr_core::{IterationRecord, Status};
use lr_optim::Outcome;
use serde::{Deserialize, Serialize};

pub(crate) const SEPARATED: &str = "separated, so some coefficients grow without limit. Add a penalty, or use summary with `firth`.";

/// The outcome of a fit. A strategy that makes several fits reports their sum, or their worst.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Why it stopped.
    #[serde(rename = "status")]
    pub status: Status,
    /// The solver's name or, for `auto`, its last choice.
    #[serde(rename = "solver")]
    pub solver: String,
    /// `F`, the penalty included.
    #[serde(rename = "objective")]
    pub objective: f64,
    /// A proven bound on `(F − F*) / F*`; infinite if there is none.
    #[serde(rename = "gap", with = "lr_core::serde_non_finite")]
    pub gap: f64,
    /// Iterations of the longest fit.
    #[serde(rename = "iterations")]
    pub iterations: usize,
    /// The rows, each counted by its weight.
    #[serde(rename = "weight", default)]
    pub weight: f64,
    /// Whether classes were weighted. The probabilities are then shifted toward the heavier ones,
    /// and are not the rates to expect.
    #[serde(rename = "class_weighted")]
    pub class_weighted: bool,
    /// With no penalty, how the classes are separated, if they are.
    #[serde(skip)]
    pub separation: Option<String>,
    /// With no penalty, a sentence for each collinear column. Its coefficient is zero.
    #[serde(skip)]
    pub dependent: Vec<String>,
    /// Each fit's records. They hold timings, so they are not saved with a model.
    #[serde(skip)]
    pub history: Vec<Vec<IterationRecord>>,
}

impl Report {
    pub(crate) fn from_outcomes(outcomes: Vec<Outcome>) -> Self {
        let worst = outcomes.iter().find(|outcome| outcome.status != Status::Converged);
        let named = worst.or(outcomes.iter().find(|outcome| !outcome.history.is_empty()));
        Self {
            status: worst.map_or(Status::Converged, |outcome| outcome.status),
            solver: named.map(|outcome| outcome.solver.clone()).unwrap_or_default(),
            objective: outcomes.iter().map(|outcome| outcome.objective).sum(),
            gap: outcomes.iter().map(|outcome| outcome.gap).fold(0.0, f64::max),
            iterations: outcomes.iter().map(Outcome::iterations).max().unwrap_or(0),
            weight: 0.0,
            class_weighted: false,
            separation: None,
            dependent: Vec::new(),
            history: outcomes.into_iter().map(|outcome| outcome.history).collect(),
        }
    }
}

/// The status and, if the fit did not converge, a remedy.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, advice) = match self.status {
            Status::Converged => ("converged", ""),
            Status::OutOfIterations => (
                "ran out of iterations",
                " Allow more, loosen the tolerance, or use the auto solver.",
            ),
            Status::OutOfTime => ("ran out of time", ""),
            Status::Stalled if self.gap.is_finite() => {
                ("stalled", " Loosen the tolerance, or use the auto solver.")
            }
            Status::Stalled => (
                "stalled",
                " The classes may be separated, or columns nearly dependent; a penalty cures both.",
            ),
            Status::Diverged => ("diverged", " Lower the learning rate."),
            Status::Online => {
                return write!(
                    formatter,
                    "{} has learned from {} rows, once each.",
                    self.solver, self.iterations
                );
            }
            Status::Cancelled => ("was cancelled", ""),
            Status::NoMinimum => {
                return match &self.separation {
                    Some(separation) => formatter.write_str(separation),
                    None => write!(formatter, "the classes are {SEPARATED}"),
                };
            }
        };
        let plural = if self.iterations == 1 { "" } else { "s" };
        write!(formatter, "{} {what} after {} iteration{plural}, ", self.solver, self.iterations)?;
        match self.gap {
            f64::INFINITY => {
                write!(formatter, "with no bound on its distance from the optimum.{advice}")
            }
            gap => write!(formatter, "proven within {gap:.1e} of the optimum.{advice}"),
        }
    }
}
