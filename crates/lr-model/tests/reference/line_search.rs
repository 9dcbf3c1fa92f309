//! A line search on the sign of the directional derivative.
//!
//! Objective values cannot guide it: next to an outlier the objective is flat to hundreds of digits
//! on one side, and rises over a relative distance of 1e-300 on the other.

use crate::objective::{Objective, Softmax};
use crate::real::{self, Real};

/// Enough to locate a logit to within 0.5 at a distance of 4,000 from a breakpoint.
const BISECTION_COUNT: usize = 13;
/// Above this logit, the exponentials are normalized again.
const MAX_LOGIT: f64 = 1e4;

/// The objective on the ray `coefficients + t · step`.
pub struct Ray<'a> {
    pub objective: &'a Objective,
    pub coefficients: &'a [Real],
    pub step: Vec<Real>,
    /// Each row's softmax at `t = 0`.
    pub softmaxes: &'a [Softmax],
    /// The change of each row's logits per unit of `t`, relative to its largest logit.
    pub logit_steps: Vec<Vec<Real>>,
}

impl<'a> Ray<'a> {
    pub fn new(
        objective: &'a Objective,
        coefficients: &'a [Real],
        softmaxes: &'a [Softmax],
        step: Vec<Real>,
    ) -> Self {
        let logit_steps =
            Vec::from_iter(objective.rows.iter().zip(softmaxes).map(|(row, softmax)| {
                let changes = objective.compute_logits(row, &step);
                Vec::from_iter(changes.iter().map(|change| change - &changes[softmax.argmax]))
            }));
        Self { objective, coefficients, step, softmaxes, logit_steps }
    }

    /// Returns the derivative of a row's unweighted loss.
    fn compute_row_slope(softmax: &Softmax, logit_steps: &[Real], t: &Real) -> Real {
        let changes = Vec::from_iter(logit_steps.iter().map(|step| t * step));
        let logits = Vec::from_iter(softmax.logits.iter().zip(&changes).map(|(a, b)| a + b));
        let exponentials = if logits.iter().any(|logit| real::to_f64(logit) > MAX_LOGIT) {
            Softmax::new(logits, real::approximate_exp).exponentials
        } else {
            // A small change is applied to the precise exponential, so that the error is relative to
            // the change and the rows still cancel near the optimum.
            Vec::from_iter(softmax.exponentials.iter().zip(&changes).zip(&logits).map(
                |((initial, change), logit)| {
                    if real::get_exponent(change) <= 0 && !real::is_zero(initial) {
                        initial + initial * real::approximate_exp_m1(change)
                    } else {
                        real::approximate_exp(logit)
                    }
                },
            ))
        };
        let terms = exponentials.iter().zip(logit_steps).skip(1);
        let total = exponentials.iter().fold(real::from_f64(0.0, t.precision()), |a, b| a + b);
        real::sum(terms.map(|(exponential, step)| exponential * (step - &logit_steps[0]))) / total
    }

    /// Returns the left derivative of the objective.
    fn compute_slope(&self, t: &Real) -> Real {
        let Objective { rows, l1, l2, class_count, .. } = self.objective;
        let loss_slopes = rows.iter().zip(self.softmaxes).zip(&self.logit_steps).map(
            |((row, softmax), steps)| &row.weight * Self::compute_row_slope(softmax, steps, t),
        );
        let penalized = self.coefficients.iter().zip(&self.step).skip(*class_count);
        let penalty_slopes = penalized.filter(|(_, step)| !real::is_zero(step)).map(|(w, step)| {
            let moved = w + t * step;
            let sign = real::get_sign(if real::is_zero(&moved) { w } else { &moved });
            (l1 * sign + l2 * moved) * step
        });
        real::sum(loss_slopes.chain(penalty_slopes))
    }

    /// Returns, in ascending order, each `t` within `(lower, upper)` at which two logits of a row are
    /// equal or an L1 term has its kink. The slope can change abruptly only next to these.
    fn find_breakpoints(&self, lower: &Real, upper: &Real) -> Vec<Real> {
        let mut breakpoints = Vec::new();
        let mut add_root = |value: Real, rate: Real| {
            if real::get_sign(&value) * real::get_sign(&rate) < 0 {
                breakpoints.push(-value / rate);
            }
        };
        for (Softmax { logits, .. }, steps) in self.softmaxes.iter().zip(&self.logit_steps) {
            for (k, l) in (0..logits.len()).flat_map(|k| (0..k).map(move |l| (k, l))) {
                add_root(&logits[k] - &logits[l], &steps[k] - &steps[l]);
            }
        }
        for i in (0..self.step.len()).filter(|&i| self.objective.has_l1(i)) {
            add_root(self.coefficients[i].clone(), self.step[i].clone());
        }
        breakpoints.retain(|t| lower < t && t < upper);
        breakpoints.sort();
        breakpoints
    }

    /// Returns a step length that decreases the objective. `decrement` is the decrease that the
    /// linear model predicts for `t = 1`. The length exceeds 1 only if `may_extend` is true.
    pub fn search(&self, decrement: &Real, may_extend: bool) -> Option<Real> {
        let one = self.objective.convert(1.0);
        let slope = self.compute_slope(&one);
        let tolerance = real::ldexp(decrement, -3);
        // Preferring the full step preserves quadratic convergence. By convexity, the condition at ½
        // makes the decrease on [0, ½] exceed any increase on [½, 1].
        let is_acceptable = match real::get_sign(&slope) {
            1 => slope <= tolerance && self.compute_slope(&real::ldexp(&one, -1)) < -&tolerance,
            _ => !may_extend || -&slope <= tolerance,
        };
        if is_acceptable {
            return Some(one);
        }
        let is_descending = |t: &Real| real::get_sign(&self.compute_slope(t)) < 0;
        if real::get_sign(&slope) > 0 {
            return Some(self.find_minimizer(self.objective.convert(0.0), one, is_descending));
        }
        let (mut lower, mut upper) = (one.clone(), real::ldexp(&one, 1));
        while is_descending(&upper) {
            if real::get_exponent(&upper) > 4 * self.objective.precision as isize {
                return None;
            }
            (lower, upper) = (upper.clone(), &upper * &upper);
        }
        Some(self.find_minimizer(lower, upper, is_descending))
    }

    /// Returns a point just below the minimizer, which is within `[lower, upper]`.
    fn find_minimizer(
        &self,
        mut lower: Real,
        mut upper: Real,
        is_descending: impl Fn(&Real) -> bool,
    ) -> Real {
        let breakpoints = self.find_breakpoints(&lower, &upper);
        let (before, after) = breakpoints.split_at(breakpoints.partition_point(&is_descending));
        lower = before.last().cloned().unwrap_or(lower);
        upper = after.first().cloned().unwrap_or(upper);

        // The minimizer can be exponentially close to an endpoint: search that distance's exponent.
        let output_count = &upper - &lower;
        let is_near_upper = is_descending(&(&lower + real::ldexp(&output_count, -1)));
        let get_point = |halvings: isize| match is_near_upper {
            true => &upper - real::ldexp(&output_count, -halvings),
            false => &lower + real::ldexp(&output_count, -halvings),
        };
        let is_closer_than = |halvings| is_descending(&get_point(halvings)) == is_near_upper;
        let (mut far, mut near) = (1, 2);
        while near < 4 * self.objective.precision as isize && is_closer_than(near) {
            (far, near) = (near, 2 * near);
        }
        while near - far > 1 {
            let middle = far.midpoint(near);
            *(if is_closer_than(middle) { &mut far } else { &mut near }) = middle;
        }

        let (far, near) = (get_point(far), get_point(near));
        (lower, upper) = if is_near_upper { (far, near) } else { (near, far) };
        for _ in 0..BISECTION_COUNT {
            let middle = real::ldexp(&(&lower + &upper), -1);
            if is_descending(&middle) { lower = middle } else { upper = middle }
        }
        lower
    }
}
