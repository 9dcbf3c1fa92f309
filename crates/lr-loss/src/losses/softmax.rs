//! The multinomial loss.

use std::ops::Range;

use lr_core::{Loss, SampleDerivatives};
use lr_runtime::exp_log::{exp, ln_1p};
use lr_runtime::simd::vectorized;

use crate::losses::logistic::divergence;

/// Rows per strip, so that their running sums fit on the stack.
const STRIP: usize = 128;

/// The multinomial log-likelihood `ln Σₖ exp(zₖ) − z_y`, where the target `y` is a class's index.
#[derive(Debug, Clone, Copy)]
pub struct Softmax {
    /// The number of classes, at least two.
    pub classes: usize,
}

/// For each row of a strip, the largest score, and `Σₖ exp(zₖ − top) − 1`. The one is never added, so
/// that the sum of the unlikely classes keeps its precision.
struct RowSums<const N: usize> {
    top: [f64; N],
    rest: [f64; N],
}

/// The position of a strip's rows in a block's arrays.
#[derive(Clone, Copy)]
struct Strip {
    start: usize,
    length: usize,
    block: usize,
}

impl Strip {
    #[inline(always)]
    fn range(self, class: usize) -> Range<usize> {
        let first = class * self.block + self.start;
        first..first + self.length
    }
}

impl Softmax {
    /// Converts scores, in the layout of [`Loss`], to probabilities. A row's result does not depend on
    /// the other rows.
    pub fn probabilities(self, scores: &[f64], probabilities: &mut [f64]) {
        if scores.len() == self.classes {
            // A single row should not pay for a whole strip.
            self.compute_probabilities::<1>(scores, probabilities);
        } else {
            self.compute_probabilities::<STRIP>(scores, probabilities);
        }
    }

    fn compute_probabilities<const N: usize>(self, scores: &[f64], probabilities: &mut [f64]) {
        self.for_each_strip::<N>(
            scores,
            probabilities,
            #[inline(always)]
            |strip, sums, probabilities| self.normalize(strip, sums, probabilities),
        );
    }

    /// Converts scores to log-probabilities.
    pub fn log_probabilities(self, scores: &[f64], logarithms: &mut [f64]) {
        self.for_each_strip::<STRIP>(
            scores,
            logarithms,
            #[inline(always)]
            |strip, sums, logarithms| {
                let ln_totals = sums.rest.map(ln_1p);
                for k in 0..self.classes {
                    let rows = logarithms[strip.range(k)].iter_mut().zip(&scores[strip.range(k)]);
                    for ((out, z), (top, ln_total)) in rows.zip(sums.top.iter().zip(&ln_totals)) {
                        *out = (z - top) - ln_total;
                    }
                }
            },
        );
    }

    /// Calls `visit` on each strip, with `exp(z − top)` written to `powers`.
    #[inline(always)]
    fn for_each_strip<const N: usize>(
        self,
        scores: &[f64],
        powers: &mut [f64],
        mut visit: impl FnMut(Strip, &RowSums<N>, &mut [f64]),
    ) {
        let block = scores.len() / self.classes;
        vectorized(
            #[inline(always)]
            || {
                for start in (0..block).step_by(N) {
                    let strip = Strip { start, length: N.min(block - start), block };
                    let mut sums = RowSums { top: [f64::NEG_INFINITY; N], rest: [0.0; N] };
                    for k in 0..self.classes {
                        for (top, &z) in sums.top.iter_mut().zip(&scores[strip.range(k)]) {
                            *top = top.max(z);
                        }
                    }
                    let mut ties = [-1.0; N];
                    for k in 0..self.classes {
                        let (scores, powers) =
                            (&scores[strip.range(k)], &mut powers[strip.range(k)]);
                        for i in 0..strip.length.min(N) {
                            let difference = scores[i] - sums.top[i];
                            powers[i] = exp(difference);
                            sums.rest[i] += if difference == 0.0 { 0.0 } else { powers[i] };
                            ties[i] += if difference == 0.0 { 1.0 } else { 0.0 };
                        }
                    }
                    sums.rest.iter_mut().zip(ties).for_each(|(rest, ties)| *rest += ties);
                    visit(strip, &sums, powers);
                }
            },
        );
    }

    #[inline(always)]
    fn normalize<const N: usize>(self, strip: Strip, sums: &RowSums<N>, powers: &mut [f64]) {
        let reciprocals = sums.reciprocals();
        for k in 0..self.classes {
            powers[strip.range(k)]
                .iter_mut()
                .zip(&reciprocals)
                .for_each(|(power, reciprocal)| *power *= reciprocal);
        }
    }
}

impl<const N: usize> RowSums<N> {
    /// Returns the reciprocal of each row's sum.
    #[inline(always)]
    fn reciprocals(&self) -> [f64; N] {
        let mut reciprocals = self.rest;
        reciprocals.iter_mut().for_each(|reciprocal| *reciprocal = 1.0 / (1.0 + *reciprocal));
        reciprocals
    }
}

/// Returns the sum of every exponential except `power`.
#[inline(always)]
fn sum_others(rest: f64, power: f64) -> f64 {
    rest + (1.0 - power)
}

impl Loss for Softmax {
    fn name(&self) -> &str {
        "softmax"
    }

    fn output_count(&self) -> usize {
        self.classes
    }

    fn evaluate(&self, targets: &[f64], scores: &[f64], values: &mut [f64], gradients: &mut [f64]) {
        self.for_each_strip::<STRIP>(
            scores,
            gradients,
            #[inline(always)]
            |strip, sums, powers| {
                let (targets, values) = (&targets[strip.range(0)], &mut values[strip.range(0)]);
                // Each target is visited on its own, since a masked vector store is slow on some CPUs.
                let mut target_scores = [0.0; STRIP];
                let get_index = |i: usize| strip.range(targets[i] as usize).start + i;
                let rows =
                    (0..strip.length.min(STRIP)).filter(|&i| targets[i] < self.classes as f64);
                for i in rows {
                    target_scores[i] = scores[get_index(i)];
                    powers[get_index(i)] = -sum_others(sums.rest[i], powers[get_index(i)]);
                }
                self.normalize(strip, sums, powers);
                for i in 0..strip.length.min(STRIP) {
                    values[i] = (sums.top[i] - target_scores[i]) + ln_1p(sums.rest[i]);
                }
            },
        );
    }

    fn curvature(&self, _: &[f64], scores: &[f64], diagonal: &mut [f64], coupling: &mut [f64]) {
        self.for_each_strip::<STRIP>(
            scores,
            coupling,
            #[inline(always)]
            |strip, sums, powers| {
                let reciprocals = sums.reciprocals();
                for k in 0..self.classes {
                    let (diagonal, powers) =
                        (&mut diagonal[strip.range(k)], &mut powers[strip.range(k)]);
                    for i in 0..strip.length.min(STRIP) {
                        let complement = sum_others(sums.rest[i], powers[i]) * reciprocals[i];
                        powers[i] *= reciprocals[i];
                        diagonal[i] = powers[i] * complement;
                    }
                }
            },
        );
    }

    fn fenchel_gap(&self, targets: &[f64], scores: &[f64], duals: &[f64], gaps: &mut [f64]) {
        let mut logarithms = vec![0.0; scores.len()];
        self.log_probabilities(scores, &mut logarithms);
        gaps.fill(0.0);
        let classes = duals.chunks(targets.len()).zip(logarithms.chunks(targets.len()));
        vectorized(
            #[inline(always)]
            || {
                for (k, (duals, logarithms)) in classes.enumerate() {
                    for ((gap, &y), (&u, &ln_p)) in
                        gaps.iter_mut().zip(targets).zip(duals.iter().zip(logarithms))
                    {
                        *gap += divergence(if y == k as f64 { 1.0 } else { 0.0 }, u, ln_p);
                    }
                }
            },
        );
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(0.5)
    }

    fn is_shift_invariant(&self) -> bool {
        true
    }

    /// A single row is vectorized across its classes.
    fn compute_sample_derivatives(
        &self,
        target: f64,
        scores: &[f64],
        into: &mut SampleDerivatives,
    ) {
        let SampleDerivatives { gradients, diagonal, coupling: probabilities } = into;
        let top = scores.iter().fold(f64::NEG_INFINITY, |top, &z| if z > top { z } else { top });
        vectorized(
            #[inline(always)]
            || {
                for (scores, powers) in scores.chunks(8).zip(probabilities.chunks_mut(8)) {
                    let mut lanes = [0.0; 8];
                    for (i, x) in lanes.iter_mut().enumerate() {
                        *x = scores[i.min(scores.len() - 1)];
                    }
                    for x in &mut lanes {
                        *x = exp(*x - top);
                    }
                    powers.iter_mut().zip(lanes).for_each(|(power, x)| *power = x);
                }
            },
        );
        let reciprocal = 1.0 / probabilities.iter().sum::<f64>();
        for ((p, gradient), curvature) in
            probabilities.iter_mut().zip(gradients.iter_mut()).zip(diagonal)
        {
            *p *= reciprocal;
            (*gradient, *curvature) = (*p, *p * (1.0 - *p));
        }
        if let Some(gradient) = gradients.get_mut(target as usize) {
            *gradient -= 1.0;
        }
    }
}
