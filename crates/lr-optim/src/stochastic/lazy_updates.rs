//! Proximal steps that cost only a row's entries.
//!
//! Every step updates every coefficient by `w ← prox(w − rate·gradient_sum)`, but the sum changes only
//! in the columns of the visited row. So a column's steps are deferred until it is next needed, and then
//! applied together in closed form.

use std::ops::Range;

use lr_core::{Penalty, Sample, Term};
use lr_runtime::simd::vectorized;
use lr_runtime::{blas1, exp_log};

use super::sampler::compute_scores;

pub struct LazyUpdater {
    pub w: Vec<f64>,
    pub gradient_sum: Vec<f64>,
    pub rate: f64,
    output_count: usize,
    /// The steps so far, and how many of them were applied to each column.
    step_count: u32,
    applied_counts: Vec<u32>,
    /// `1 / (1 + rate·l2)`.
    shrink: Vec<f64>,
}

impl LazyUpdater {
    pub fn new(w: &[f64], output_count: usize) -> Self {
        let (gradient_sum, applied_counts) = (vec![0.0; w.len()], vec![0; w.len() / output_count]);
        Self {
            w: w.to_vec(),
            gradient_sum,
            rate: 0.0,
            output_count,
            step_count: 0,
            applied_counts,
            shrink: Vec::new(),
        }
    }

    pub fn begin_epoch(&mut self, rate: f64, penalty: &Penalty) {
        self.rate = rate;
        self.shrink.clear();
        self.shrink.extend(penalty.ridge().iter().map(|l2| 1.0 / (1.0 + rate * l2)));
    }

    /// Brings a sample's columns up to date, and writes its scores.
    pub fn compute_scores(&mut self, sample: &Sample, penalty: &Penalty, scores: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                let is_full = sample.columns.len() == self.applied_counts.len();
                if is_full
                    && penalty.is_smooth()
                    && self
                        .applied_counts
                        .iter()
                        .fold(true, |all, &steps| all & (steps + 1 == self.step_count))
                {
                    // Dense rows leave every column one step behind, and that vectorizes.
                    for ((w, gradient_sum), shrink) in
                        self.w.iter_mut().zip(&self.gradient_sum).zip(&self.shrink)
                    {
                        *w = (*w - self.rate * gradient_sum) * shrink;
                    }
                    self.applied_counts.fill(self.step_count);
                } else {
                    sample
                        .columns
                        .iter()
                        .for_each(|&column| self.catch_up(column as usize, penalty));
                }
                compute_scores(sample, &self.w, scores);
            },
        );
    }

    /// Moves the coefficients by `−rate·immediate_scale·x·change` and, if it `accumulates`, adds
    /// `x·change` to the gradient sum. The sample's columns must be up to date.
    pub fn add_gradient(
        &mut self,
        sample: &Sample,
        change: &[f64],
        immediate_scale: f64,
        accumulates: bool,
    ) {
        let (output_count, factor) = (self.output_count, -self.rate * immediate_scale);
        let add = |vector: &mut [f64], factor: f64| match *change {
            [change] if sample.values.len() == vector.len() => {
                blas1::axpy(vector, factor * change, sample.values)
            }
            [change] => sample
                .columns
                .iter()
                .zip(sample.values)
                .for_each(|(&j, x)| vector[j as usize] += factor * change * x),
            _ => vectorized(
                #[inline(always)]
                || {
                    for (&j, x) in sample.columns.iter().zip(sample.values) {
                        blas1::axpy_small(
                            &mut vector[j as usize * output_count..][..output_count],
                            factor * x,
                            change,
                        );
                    }
                },
            ),
        };
        if immediate_scale != 0.0 {
            add(&mut self.w, factor);
        }
        if accumulates {
            add(&mut self.gradient_sum, 1.0);
        }
    }

    /// Ends a step.
    pub fn finish_step(&mut self, penalty: &Penalty) {
        self.step_count += 1;
        // A block's steps have no closed form, so they cannot be deferred.
        for block in penalty.blocks() {
            let Range { start, end } = block.indices();
            (start / self.output_count..end.div_ceil(self.output_count))
                .for_each(|column| self.catch_up(column, penalty));
            block.apply_prox(&mut self.w, self.rate);
        }
    }

    /// Brings every column up to date.
    pub fn end_epoch(&mut self, penalty: &Penalty) {
        (0..self.applied_counts.len()).for_each(|column| self.catch_up(column, penalty));
        self.applied_counts.fill(0);
        self.step_count = 0;
    }

    #[inline(always)]
    fn catch_up(&mut self, column: usize, penalty: &Penalty) {
        let steps =
            self.step_count - std::mem::replace(&mut self.applied_counts[column], self.step_count);
        if steps > 0 {
            for j in column * self.output_count..(column + 1) * self.output_count {
                let step = ProximalStep {
                    term: penalty.term(j),
                    rate: self.rate,
                    gradient_sum: self.gradient_sum[j],
                    shrink: self.shrink[j],
                };
                self.w[j] = step.apply_repeatedly(self.w[j], steps);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct ProximalStep {
    term: Term,
    rate: f64,
    gradient_sum: f64,
    shrink: f64,
}

impl ProximalStep {
    #[inline(always)]
    fn apply_once(self, w: f64) -> f64 {
        let shifted = w - self.rate * self.gradient_sum;
        let excess = shifted.abs() - self.rate * self.term.l1;
        self.term.clamp(if excess <= 0.0 { 0.0 } else { excess.copysign(shifted) * self.shrink })
    }

    /// Returns the result of `steps` steps during which `w` keeps its sign, so that each is affine.
    #[inline(always)]
    fn apply_affine_steps(self, w: f64, steps: u32) -> f64 {
        let (decay, steps) = (self.rate * self.term.l2, f64::from(steps));
        // Σ shrinkⁱ for i = 1..=steps, by its series where the closed form would cancel.
        let count = match steps * decay < 1e-3 {
            true => {
                steps * (1.0 - (steps + 1.0) * decay / 2.0 * (1.0 - (steps + 2.0) * decay / 3.0))
            }
            false => (1.0 - exp_log::exp(-steps * exp_log::ln_1p(decay))) / decay,
        };
        w - count * (decay * w + self.rate * (self.gradient_sum + self.term.l1.copysign(w)))
    }

    /// The path is monotone, so it meets zero at most once and never leaves a bound.
    #[inline(always)]
    fn apply_repeatedly(self, mut w: f64, mut steps: u32) -> f64 {
        loop {
            (w, steps) = (self.apply_once(w), steps - 1);
            if steps == 0 || w == 0.0 && self.apply_once(0.0) == 0.0 {
                return w;
            }
            let keeps_sign = |steps| self.apply_affine_steps(w, steps) * w.signum() > 0.0;
            if self.term.l1 == 0.0 || w != 0.0 && keeps_sign(steps) {
                return self.term.clamp(self.apply_affine_steps(w, steps));
            }
            let (mut safe, mut crossed) = (0, if w == 0.0 { 1 } else { steps });
            while crossed - safe > 1 {
                let middle = safe.midpoint(crossed);
                *if keeps_sign(middle) { &mut safe } else { &mut crossed } = middle;
            }
            (w, steps) = (self.term.clamp(self.apply_affine_steps(w, safe)), steps - safe);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(lr_testkit::seeded_config(2000))]
        #[test]
        fn the_closed_form_matches_single_steps(
            w in -3.0..3.0, gradient_sum in -2.0..2.0, steps in 1..400_u32,
            l1 in prop_oneof![Just(0.0), 0.0..1.5], l2 in prop_oneof![Just(0.0), 0.0..1e-3, 0.0..3.0],
            lower in prop_oneof![Just(f64::NEG_INFINITY), Just(0.0), -1.0..1.0],
        ) {
            let term = Term { lower, ..Term::new(l1, l2) };
            let step = ProximalStep { term, rate: 0.02, gradient_sum, shrink: 1.0 / (1.0 + 0.02 * l2) };
            let singly = (0..steps).fold(w, |w, _| step.apply_once(w));
            prop_assert!((step.apply_repeatedly(w, steps) - singly).abs() < 1e-8);
        }
    }
}
