//! The best point of a solve, and whether the solver is still improving on it.

use lr_core::{IterationRecord, Objective, Penalty, Point, Result, Status};

use super::convergence::ConvergenceChecker;
use crate::active_set::{ActiveSet, is_finite};
use crate::line_search::LineSearch;

/// A value of `F` this near the best, relatively, is as good.
const BEST_VALUE_ROUNDING: f64 = 1e-14;

/// Iterations that cross the tail of an outlier of 1e40, at one unit of its score each.
const MAX_TAIL_ITERATIONS: usize = 200;
/// Iterations without progress that are always allowed. A third of the iteration count is added.
const MIN_STALL_ITERATIONS: usize = 30;
/// An iteration makes progress if it lowers `F`, or the gradient norm, by these fractions.
const MIN_VALUE_DECREASE: f64 = 1e-15;
const MAX_GRADIENT_RATIO: f64 = 0.99;

/// The best point so far, and the last iteration that made progress.
pub struct BestPoint {
    w: Vec<f64>,
    objective: f64,
    gradient_norm: f64,
    iteration: usize,
}

impl BestPoint {
    pub fn new() -> Self {
        Self { w: Vec::new(), objective: f64::MAX, gradient_norm: f64::INFINITY, iteration: 0 }
    }

    /// Counts an iteration as progress, so that a fallback gets its full allowance.
    pub fn reset_staleness(&mut self, iteration: usize) {
        self.iteration = iteration;
    }

    pub fn record_progress(&mut self, record: &IterationRecord, max_score_change: f64) {
        // Along an outlier's exponential tail, scores move while `F` and the gradient stand still.
        let is_crossing_tail = record.iteration <= MAX_TAIL_ITERATIONS
            && (0.5..f64::INFINITY).contains(&max_score_change)
            && record.objective <= self.objective + BEST_VALUE_ROUNDING * self.objective.abs();
        if is_crossing_tail
            || record.objective < self.objective - MIN_VALUE_DECREASE * self.objective.abs()
            || record.gradient_norm < MAX_GRADIENT_RATIO * self.gradient_norm
        {
            self.iteration = record.iteration;
            self.gradient_norm = self.gradient_norm.min(record.gradient_norm);
        }
    }

    /// Saves a point that is about to be left, if it is the best.
    pub fn save_if_best(&mut self, w: &[f64], objective: f64) {
        if objective <= self.objective {
            self.objective = objective;
            w.clone_into(&mut self.w);
        }
    }

    /// Returns the final status. Unless `point` has converged, it goes back to the best point.
    pub fn finalize_status(
        &self,
        checker: &mut ConvergenceChecker,
        point: &mut Point,
        penalized_value: f64,
        status: Status,
        passes: f64,
    ) -> Result<Status> {
        let is_within = |slack: f64| {
            self.w.is_empty()
                || is_finite(point)
                    && penalized_value <= self.objective + slack * self.objective.abs()
        };
        let is_best = status == Status::Converged || is_within(BEST_VALUE_ROUNDING);
        // A fallback may give up a little of `F` to reach a point that it can certify.
        if is_best || status == Status::Stalled && is_within(checker.get_inner_target_gap()) {
            let status = checker.finalize_status(point, penalized_value, status, passes)?;
            if is_best || status == Status::Converged {
                return Ok(status);
            }
        }
        *point = Point::evaluated(checker.objective, self.w.clone())?;
        let penalized_value = point.penalized_value(checker.penalty);
        checker.set_point(point, penalized_value)?;
        checker.finalize_status(point, penalized_value, status, passes)
    }

    /// Returns whether progress has stopped. The allowance grows with `iteration`, because slow solvers
    /// also oscillate for longer.
    pub fn is_stale(&self, iteration: usize) -> bool {
        iteration > self.iteration + MIN_STALL_ITERATIONS + iteration / 3
    }
}

/// Takes one step of steepest descent, and returns whether it lowered `F`.
pub fn descend_along_subgradient(
    objective: &dyn Objective,
    point: &mut Point,
    penalty: &Penalty,
) -> Result<bool> {
    let (mut active_set, mut next) = (ActiveSet::default(), point.clone());
    active_set.update(point, penalty);
    lr_runtime::blas1::scale(&mut active_set.pseudo_gradient, -1.0);
    LineSearch::new(objective).along(&mut next, penalty, &active_set.pseudo_gradient)?;
    let has_improved = next.penalized_value(penalty) < point.penalized_value(penalty);
    if has_improved {
        *point = next;
    }
    Ok(has_improved)
}
