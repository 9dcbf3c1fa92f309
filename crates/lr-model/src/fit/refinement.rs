//! Finishing a stalled fit in extended precision.

use std::time::Instant;

use lr_core::{Error, IterationRecord, Penalty, Result, Status};
use lr_loss::Block;
use lr_optim::{Outcome, Stop};
use lr_precise::ATTAINABLE_GAP;
use lr_runtime::cancellation;

const SOLVER_NAME: &str = "interior-point";

/// A line search that ends below this step size has been blocked.
const BLOCKED_STEP_SIZE: f64 = 0.05;
/// This many blocked steps within the tolerance show that rounding, not the optimum, stopped the fit.
const MIN_BLOCKED_STEP_COUNT: usize = 2;

/// Returns whether `outcome` stalled at a gap that extended precision can improve. That includes a
/// fit that met its gap, but whose steps only became small because rounding blocked them.
pub fn is_refinable(outcome: &Outcome) -> bool {
    let is_blocked = |record: &&IterationRecord| {
        record.gap <= outcome.test.tolerance() && record.step_size < BLOCKED_STEP_SIZE
    };
    let has_stalled = match outcome.status {
        Status::Converged if outcome.test == Stop::GapAndStep => {
            outcome.history.iter().skip(1).filter(is_blocked).count() >= MIN_BLOCKED_STEP_COUNT
        }
        status => status == Status::Stalled,
    };
    has_stalled && outcome.test.uses_gap() && outcome.gap > ATTAINABLE_GAP
}

/// Replaces `outcome` with the interior-point solution, if that is affordable and better. The whole
/// solve counts as one iteration.
pub fn refine(
    block: &Block,
    output_count: usize,
    penalty: &Penalty,
    max_seconds: Option<f64>,
    outcome: &mut Outcome,
) -> Result<()> {
    let (Some(&last), clock) = (outcome.history.last(), Instant::now()) else { return Ok(()) };
    let get_seconds = || last.seconds + clock.elapsed().as_secs_f64();
    let should_stop =
        || cancellation::is_cancelled() || max_seconds.is_some_and(|limit| get_seconds() >= limit);
    let solution = lr_precise::minimize(block, output_count, penalty, &should_stop)?;
    if cancellation::is_cancelled() {
        return Err(Error::Cancelled);
    }
    let Some(lr_precise::Solution { w, objective, gap }) = solution else { return Ok(()) };
    let is_converged = gap <= outcome.test.tolerance();
    if gap < outcome.gap && (is_converged || objective <= outcome.objective) {
        (outcome.w, outcome.objective, outcome.gap) = (w, objective, gap);
        outcome.status = if is_converged { Status::Converged } else { Status::Stalled };
        outcome.solver = SOLVER_NAME.into();
        let (iteration, seconds) = (last.iteration + 1, get_seconds());
        outcome.history.push(IterationRecord { iteration, objective, gap, seconds, ..last });
    }
    Ok(())
}
