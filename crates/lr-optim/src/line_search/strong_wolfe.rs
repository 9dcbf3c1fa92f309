//! A line search for the strong Wolfe conditions, by bracketing and cubic interpolation (Nocedal and
//! Wright, 2006, section 3.5).

use lr_core::Result;

use super::method::{LineSearchMethod, Probe, ROUNDING};

const MAX_EVALUATIONS: usize = 60;
/// The limits of an extrapolated step size, as multiples of the last.
const MIN_GROWTH: f64 = 2.0;
const MAX_GROWTH: f64 = 10.0;
/// The limits of an interpolated step size, as fractions of the bracket from its better end.
const MIN_FRACTION: f64 = 0.05;
const MAX_FRACTION: f64 = 0.9;
/// A search ends once its bracket is this narrow, relative to its step sizes.
const BRACKET_TOLERANCE: f64 = 1e-10;

/// Finds a step with a sufficient decrease and a slope that has flattened.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StrongWolfe {
    /// The largest magnitude of the final slope, as a fraction of the initial one's.
    pub curvature_tolerance: f64,
}

impl StrongWolfe {
    /// The usual setting for quasi-Newton methods.
    pub(crate) const DEFAULT: Self = Self { curvature_tolerance: 0.9 };
}

impl Default for StrongWolfe {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl LineSearchMethod for StrongWolfe {
    fn find_step_size(
        &self,
        start: Probe,
        max_step_size: f64,
        evaluate: &mut dyn FnMut(f64) -> Result<Probe>,
    ) -> Result<Option<f64>> {
        // `best` has the lowest value so far, and a minimum lies between it and `other_end`.
        let (mut best, mut other_end, mut t) = (start, None::<Probe>, max_step_size.min(1.0));
        for _ in 0..MAX_EVALUATIONS {
            let (probe, previous) = (evaluate(t)?, best);
            let is_lower = probe.value <= best.value + ROUNDING * best.value.abs();
            if !(probe.has_sufficient_decrease(start) && is_lower) {
                other_end = Some(probe);
            } else if probe.slope.abs() <= -self.curvature_tolerance * start.slope {
                return Ok(Some(t));
            } else {
                if probe.slope * (t - best.t) >= 0.0 {
                    other_end = Some(best);
                }
                best = probe;
            }
            t = match other_end {
                None if t >= max_step_size => break,
                None => extrapolate(previous, best).min(max_step_size),
                Some(end) if (end.t - best.t).abs() <= BRACKET_TOLERANCE * best.t => break,
                Some(end) => interpolate(best, end),
            };
        }
        Ok((best.t > 0.0).then_some(best.t))
    }
}

/// Returns the local minimizer of the cubic through two probes, as a fraction of the way from `a` to
/// `b`. It is NaN or infinite if there is none.
fn minimize_cubic(a: Probe, b: Probe) -> f64 {
    let (slope_a, slope_b) = (a.slope * (b.t - a.t), b.slope * (b.t - a.t));
    let theta = slope_a + slope_b - 3.0 * (b.value - a.value);
    // Scaled, so that the squares do not overflow.
    let scale = theta.abs().max(slope_a.abs()).max(slope_b.abs());
    let root = scale * ((theta / scale).powi(2) - (slope_a / scale) * (slope_b / scale)).sqrt();
    (root + theta - slope_a) / (2.0 * root + slope_b - slope_a)
}

fn extrapolate(previous: Probe, best: Probe) -> f64 {
    let estimate = previous.t + minimize_cubic(previous, best) * (best.t - previous.t);
    let estimate = if estimate > best.t { estimate } else { f64::INFINITY };
    estimate.clamp(MIN_GROWTH * best.t, MAX_GROWTH * best.t)
}

fn interpolate(best: Probe, end: Probe) -> f64 {
    let mut fraction = minimize_cubic(best, end);
    if end.value > best.value {
        // A cubic overestimates the minimizer of a steeper function (Moré and Thuente, 1994).
        let slope = best.slope * (end.t - best.t);
        let quadratic = 0.5 * slope / (slope - (end.value - best.value));
        fraction = if fraction < quadratic { fraction } else { fraction.midpoint(quadratic) };
    }
    let fraction = if fraction.is_nan() { MIN_FRACTION } else { fraction };
    best.t + fraction.clamp(MIN_FRACTION, MAX_FRACTION) * (end.t - best.t)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(lr_testkit::seeded_config(500))]

        #[test]
        fn the_step_satisfies_both_conditions(
            log_minimizer in -12.0..12.0_f64, power in 2..7, curvature_tolerance in 0.01..0.9,
        ) {
            let minimizer = 10.0_f64.powf(log_minimizer);
            let probe = |t: f64| {
                let x = t / minimizer - 1.0;
                let slope = f64::from(power) * x.abs().powi(power - 1).copysign(x) / minimizer;
                Probe { t, value: x.abs().powi(power), slope }
            };
            let (method, start) = (StrongWolfe { curvature_tolerance }, probe(0.0));
            let t = method.find_step_size(start, f64::INFINITY, &mut |t| Ok(probe(t))).unwrap().unwrap();
            prop_assert!(probe(t).value <= start.value + 1e-4 * t * start.slope);
            prop_assert!(probe(t).slope.abs() <= -curvature_tolerance * start.slope);
        }
    }
}
