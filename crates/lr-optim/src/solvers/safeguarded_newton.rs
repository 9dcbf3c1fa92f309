//! The last resort of the other solvers: exact Newton steps that no scaling of the rows
//! or columns can mislead, at several times the cost.

use lr_core::{Objective, Operation, Penalty, Point, Result, Run, Solver, Step};

use crate::active_set::{MAX_HESSIAN_DIMENSION, find_aliased_by_curvature, find_movable};
use crate::exact_step::{Mode, minimize_model};
use crate::line_search::bisection::search_by_bisection;
use crate::line_search::measure_move;
use crate::line_search::method::ROUNDING;

/// A step that moves no score by more than this is in the region of quadratic convergence.
const SMALL_MOVE: f64 = 0.01;
/// Along an outlier's exponential tail, each Newton step moves its score by one while `F` stands
/// still. This many cross the tail of an entry of 1e50.
const MAX_INNER_STEPS: usize = 120;
/// A step shorter than this fraction of Newton's has met an obstacle that the model does not show.
const BLOCKED_STEP_SIZE: f64 = 0.01;
/// A coefficient this many times the change that would double `F` is tied to another.
const MAX_CANCELLATION: f64 = 1e4;
/// The fraction of `F` that a shift in all classes may add to the penalty.
const MAX_SHIFT_COST: f64 = 1e-11;
/// Blocked steps that end an iteration.
const MAX_BLOCKED_STEPS: usize = 4;
/// Iterations after which it has stalled, however `F` creeps down.
const MAX_ITERATIONS: usize = 150;
/// Iterations in a row that may leave `F` unchanged.
const MAX_FLAT_ITERATIONS: usize = 6;
/// The minimum of a relaxed objective may be this much higher, relatively, than the point that it replaces.
const RELAXATION_SLACK: f64 = 1e-9;

#[derive(Debug, Clone, Copy)]
pub struct SafeguardedNewton;

impl SafeguardedNewton {
    /// Returns the passes that one step may take.
    pub fn estimate_cost(objective: &dyn Objective, point: &Point, penalty: &Penalty) -> f64 {
        let size = if penalty.is_smooth() {
            point.w.len()
        } else {
            find_movable(point, penalty, &[]).len()
        };
        let gram_cost = objective
            .estimate_cost(Operation::Hessian(size, lr_core::HessianAccuracy::Exact))
            + objective.estimate_cost(Operation::cholesky(size));
        if size <= MAX_HESSIAN_DIMENSION { gram_cost } else { f64::INFINITY }
    }
}

impl Solver for SafeguardedNewton {
    fn name(&self) -> &str {
        "newton-cholesky"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        _: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        Ok(Box::new(SafeguardedRun {
            objective,
            is_relaxed: false,
            iteration_count: 0,
            flat_iteration_count: 0,
        }))
    }
}

struct SafeguardedRun<'a> {
    objective: &'a dyn Objective,
    /// Whether it minimizes [relaxed](lr_core::DualityGap::relax) objectives, having stalled on the original.
    is_relaxed: bool,
    iteration_count: usize,
    flat_iteration_count: usize,
}

impl Run for SafeguardedRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        self.iteration_count += 1;
        if self.flat_iteration_count >= MAX_FLAT_ITERATIONS || self.iteration_count > MAX_ITERATIONS
        {
            return Ok(Step::STUCK);
        }
        let before = point.penalized_value(penalty);
        let step = match self.is_relaxed {
            true => self.minimize_relaxation(point, penalty)?,
            false => take_newton_steps(self.objective, point, penalty, true)?,
        };
        let is_flat = before - point.penalized_value(penalty) <= ROUNDING * before.abs();
        self.flat_iteration_count = if is_flat { self.flat_iteration_count + 1 } else { 0 };
        Ok(step)
    }

    fn try_fallback(&mut self, point: &Point, penalty: &Penalty) -> Result<bool> {
        (self.iteration_count, self.flat_iteration_count) = (0, 0);
        let was_relaxed = std::mem::replace(&mut self.is_relaxed, true);
        Ok(!was_relaxed && self.objective.relax(point, penalty)?.is_some())
    }
}

impl SafeguardedRun<'_> {
    fn minimize_relaxation(&self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        let Some(relaxation) = self.objective.relax(point, penalty)? else {
            return take_newton_steps(self.objective, point, penalty, true);
        };
        let mut relaxed = Point::evaluated(&*relaxation.objective, point.w.clone())?;
        take_newton_steps(&*relaxation.objective, &mut relaxed, penalty, false)?;
        let (next, penalized_value) =
            (Point::evaluated(self.objective, relaxed.w)?, point.penalized_value(penalty));
        if next.w == point.w
            || !(..=penalized_value + RELAXATION_SLACK * penalized_value.abs())
                .contains(&next.penalized_value(penalty))
        {
            return Ok(Step::STUCK);
        }
        let previous = std::mem::replace(point, next);
        Ok(Step { size: 1.0, max_score_change: measure_move(point, &previous) })
    }
}

/// Takes Newton steps until one is small or, with `stop_on_decrease`, visibly lowers `F`. Returns the last.
fn take_newton_steps(
    objective: &dyn Objective,
    point: &mut Point,
    penalty: &Penalty,
    stop_on_decrease: bool,
) -> Result<Step> {
    let (unpenalized, start_total, mut last) =
        (penalty.unpenalized(), point.penalized_value(penalty), Step::STUCK);
    let mut mode = if penalty.is_smooth() { Mode::Regularized } else { Mode::Sliding };
    let mut blocked_count = 0;
    for _ in 0..MAX_INNER_STEPS {
        move_ties_to_zero(objective, point, penalty)?;
        let indices = find_movable(
            point,
            penalty,
            &find_aliased_by_curvature(objective, point, penalty, &unpenalized)?,
        );
        if indices.len() > MAX_HESSIAN_DIMENSION {
            break;
        }
        let model = minimize_model(objective, point, penalty, &indices, mode)?;
        let step = search_by_bisection(objective, point, penalty, &model)?;
        last = if step == Step::STUCK { last } else { step };
        // Beside an outlier, a direction may only seem to have no curvature, and a slide blocks the step.
        if mode == Mode::Sliding && step.size < BLOCKED_STEP_SIZE {
            mode = Mode::Regularized;
            continue;
        }
        // Each blocked step comes 16 digits closer to an outlier's wall, unless rounding hides the wall.
        blocked_count += usize::from(step.size < BLOCKED_STEP_SIZE);
        if step == Step::STUCK || stop_on_decrease && blocked_count >= MAX_BLOCKED_STEPS {
            break;
        }
        let has_decreased =
            start_total - point.penalized_value(penalty) > 1e3 * ROUNDING * start_total.abs();
        if last.max_score_change <= SMALL_MOVE && last.size >= 1.0
            || stop_on_decrease && has_decreased
        {
            break;
        }
    }
    Ok(last)
}

/// Classes that an outlier ties together can resolve their difference only near zero. Where the
/// penalty hardly changes, this shifts all classes of a column so that the most curved is at zero.
fn move_ties_to_zero(
    objective: &dyn Objective,
    point: &mut Point,
    penalty: &Penalty,
) -> Result<()> {
    let Some(problem_size) =
        objective.problem_size().filter(|problem_size| problem_size.is_shift_invariant)
    else {
        return Ok(());
    };
    let Some(curvatures) = objective.hessian_diagonal(point)? else { return Ok(()) };
    let (penalized_value, mut w) = (point.penalized_value(penalty), point.w.clone());
    for first in (0..w.len()).step_by(problem_size.output_count) {
        let column = first..first + problem_size.output_count;
        let pivot = column
            .clone()
            .max_by(|&a, &b| curvatures[a].total_cmp(&curvatures[b]))
            .unwrap_or(first);
        let shift = w[pivot];
        let compute_rise = |j: usize| match penalty.term(j) {
            term if term.clamp(w[j] - shift) != w[j] - shift => f64::INFINITY,
            term => term.value(w[j] - shift) - term.value(w[j]),
        };
        if shift.abs() * (curvatures[pivot] / penalized_value).sqrt() > MAX_CANCELLATION
            && column.clone().map(compute_rise).sum::<f64>() <= MAX_SHIFT_COST * penalized_value
        {
            w[column].iter_mut().for_each(|w| *w -= shift);
        }
    }
    if w != point.w {
        *point = Point::evaluated(objective, w)?;
    }
    Ok(())
}
