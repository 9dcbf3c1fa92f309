//! Running several solvers from one start, against one optimum.

use lr_core::{Error, IterationRecord, Objective, Penalty, Result, Solver};

use crate::{Auto, Driver, Outcome, Stop};

/// What [`compare`] found.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Comparison {
    /// A much tighter solve, which says whether there is an optimum and how well it is known.
    pub reference: Outcome,
    /// The lowest `F` that any solve reached.
    pub optimum: f64,
    /// One entry per solver, in order.
    pub entries: Vec<ComparisonEntry>,
}

/// One solver's part in a [`Comparison`].
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ComparisonEntry {
    /// The solver's name.
    pub name: String,
    /// How it ended, or why it refused the problem.
    pub outcome: std::result::Result<Outcome, String>,
    /// Its runs with other seeds.
    pub repeats: Vec<Outcome>,
}

impl ComparisonEntry {
    /// Its first run and its repeats, or nothing if it refused the problem.
    pub fn runs(&self) -> impl Iterator<Item = &Outcome> + Clone {
        self.outcome.iter().chain(&self.repeats)
    }
}

impl Comparison {
    /// `(F − F*) / |F*|` for a value of `F`. Without a certificate `F*` may be zero, so the error
    /// is absolute where `|F*|` is below 1.
    pub fn error(&self, objective: f64) -> f64 {
        let min_scale = if self.reference.gap.is_finite() { 0.0 } else { 1.0 };
        (objective - self.optimum) / self.optimum.abs().max(min_scale)
    }

    /// An entry's first record with at most this error.
    pub fn first_within<'e>(
        &self,
        entry: &'e ComparisonEntry,
        error: f64,
    ) -> Option<&'e IterationRecord> {
        entry
            .outcome
            .as_ref()
            .ok()?
            .history
            .iter()
            .find(|record| self.error(record.objective) <= error)
    }
}

/// Runs each solver under the same driver. A refusal or a failure to converge is a result, not an error.
pub fn compare(
    driver: &Driver,
    solvers: &[&dyn Solver],
    objective: &dyn Objective,
    penalty: &Penalty,
    start: &[f64],
) -> Result<Comparison> {
    compare_over_seeds(driver, solvers, objective, penalty, start, 1)
}

/// [`compare`], with `seed_count` runs of each [random](Solver::reseed) solver, from consecutive seeds.
pub fn compare_over_seeds(
    driver: &Driver,
    solvers: &[&dyn Solver],
    objective: &dyn Objective,
    penalty: &Penalty,
    start: &[f64],
    seed_count: u64,
) -> Result<Comparison> {
    let reference_driver = Driver {
        stop: Stop::Gap(1e-12),
        max_seconds: driver.max_seconds.map(|seconds| 10.0 * seconds),
        ..Driver::default()
    };
    let reference =
        reference_driver.minimize(&Auto::default(), objective, penalty, start.to_vec())?;
    let run = |solver: &&dyn Solver| {
        let outcome = match driver.minimize(*solver, objective, penalty, start.to_vec()) {
            Err(Error::Unsupported(reason)) => Err(reason),
            outcome => Ok(outcome?),
        };
        let reseeded =
            (1..seed_count).filter(|_| outcome.is_ok()).map_while(|offset| solver.reseed(offset));
        let repeats =
            reseeded.map(|solver| driver.minimize(&solver, objective, penalty, start.to_vec()));
        let repeats = repeats.collect::<Result<_>>()?;
        Ok(ComparisonEntry { name: solver.name().to_string(), outcome, repeats })
    };
    let entries = solvers.iter().map(run).collect::<Result<Vec<ComparisonEntry>>>()?;
    let outcomes = entries.iter().flat_map(ComparisonEntry::runs);
    let optimum = outcomes.map(|outcome| outcome.objective).fold(reference.objective, f64::min);
    Ok(Comparison { reference, optimum, entries })
}
