//! A line search by bisection, for directions whose right length may be anywhere in the range of `f64`.
//!
//! An outlier makes `F` constant to every digit, and then rise within a few ulps. Every probe is a full
//! evaluation, because interpolated scores would round differently from the point that is returned.

use lr_core::{Objective, Penalty, Point, Result, Step};

use super::method::{Probe, ROUNDING};
use super::{create_probe, measure_move};
use crate::exact_step::ModelMinimum;

/// A step is long enough once the slope has fallen to this fraction of the first.
const SLOPE_FRACTION: f64 = 0.2;
/// A first slope below this fraction of `F` is rounding, and says nothing of a step's length.
const SLOPE_ROUNDING: f64 = 1e-24;
/// Along an exponential tail, a step this many times Newton's underflows the loss.
const MAX_STEP_SIZE: f64 = 1024.0;
/// Enough to cross the exponent range and then resolve every digit.
const MAX_PROBES: usize = 100;

/// Moves `point` toward the minimum of a model, or past it.
pub fn search_by_bisection(
    objective: &dyn Objective,
    point: &mut Point,
    penalty: &Penalty,
    model: &ModelMinimum,
) -> Result<Step> {
    let start = create_probe(0.0, point, penalty, &model.step);
    let is_slope_noise = start.slope.abs() <= SLOPE_ROUNDING * start.value.abs();
    if model.target == point.w || !(start.slope < 0.0 || is_slope_noise) {
        return Ok(Step::STUCK);
    }
    let evaluate = |size: f64| -> Result<(Point, Probe)> {
        let mut w = model.target.clone();
        if size != 1.0 {
            for (j, (w, term)) in w.iter_mut().zip(penalty.terms()).enumerate() {
                *w = term.clamp(point.w[j] + size * model.step[j]);
            }
        }
        let trial_point = Point::evaluated(objective, w)?;
        let probe = create_probe(size, &trial_point, penalty, &model.step);
        Ok((trial_point, probe))
    };
    // Going past the model's minimum would leave the kinks and bounds that it has reached.
    let is_at_kink =
        |j: usize| model.step[j] != 0.0 && !penalty.term(j).is_smooth_at(model.target[j]);
    let may_extend = !is_slope_noise && !(0..point.w.len()).any(is_at_kink);

    let (mut best, mut low, mut high, mut size) = (None, start, f64::INFINITY, 1.0);
    for _ in 0..MAX_PROBES {
        let (trial_point, probe) = evaluate(size)?;
        let is_no_worse =
            probe.slope.is_finite() && probe.value <= low.value + ROUNDING * low.value.abs();
        let is_flat = probe.slope.abs() <= -SLOPE_FRACTION * start.slope;
        if is_no_worse && (probe.slope <= 0.0 || is_flat || is_slope_noise && size == 1.0) {
            (best, low) = (Some(trial_point), probe);
            if is_flat || high.is_infinite() && (!may_extend || size >= MAX_STEP_SIZE) {
                break;
            }
        } else {
            high = size;
        }
        size = match (low.t, high) {
            (low, f64::INFINITY) => 4.0 * low,
            (0.0, high) => 0.25 * high * high.max(1e-20),
            (low, high) if high > 4.0 * low => low.sqrt() * high.sqrt(),
            (low, high) => low.midpoint(high),
        };
        if size <= low.t || size >= high {
            break;
        }
    }
    let Some(trial_point) = best.filter(|trial_point| trial_point.w != point.w) else {
        return Ok(Step::STUCK);
    };
    let previous = std::mem::replace(point, trial_point);
    Ok(Step { size: low.t, max_score_change: measure_move(point, &previous) })
}
