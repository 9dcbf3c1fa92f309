//! What SAG and SAGA have in common: a table of each row's last gradient, whose sum estimates the full
//! one.

use lr_core::{Objective, Penalty, Point, Result, Run, SampleDerivatives, Step};
use lr_runtime::blas1;
use rand_distr::weighted::WeightedAliasIndex;

use super::lazy_updates::LazyUpdater;
use super::sampler::Sampler;
use crate::learning_rate::check_learning_rate;

/// The epochs that may raise `F` before the rate falls to the safe one.
const MAX_INCREASES: u32 = 3;
/// An epoch that ends at this multiple of the initial `F` has diverged.
const DIVERGENCE_FACTOR: f64 = 10.0;

/// The settings in which the two differ.
pub struct GradientTableOptions {
    pub seed: u64,
    pub learning_rate: Option<f64>,
    pub importance_sampling: bool,
    /// The default rate, as a fraction of the reciprocal of the largest Lipschitz constant.
    pub rate_fraction: f64,
    /// Whether the visited row's change counts in full, which makes the step unbiased.
    pub is_unbiased: bool,
}

pub struct GradientTableRun<'a> {
    sampler: Sampler<'a>,
    lazy: LazyUpdater,
    stored_gradients: Vec<f64>,
    /// The reciprocal of each row's sampling probability.
    inverse_probabilities: Vec<f64>,
    distribution: Option<WeightedAliasIndex<f64>>,
    rate: f64,
    is_unbiased: bool,
    /// The safe rate assumes that every row is at its maximum curvature, which is rare. So twice that
    /// rate is used, until this many more epochs have raised `F`.
    remaining_increases: u32,
    /// An epoch that ends above this has diverged. It is infinite if the caller set the rate.
    max_value: f64,
}

impl<'a> GradientTableRun<'a> {
    pub fn new(
        options: GradientTableOptions,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Self> {
        check_learning_rate(options.learning_rate)?;
        let mut sampler = Sampler::new(objective, options.seed)?;
        let constants = sampler.compute_lipschitz_constants(&point.w)?;
        let count = constants.len() as f64;
        // Half the draws are in proportion to the constants, so that the rate depends on their mean and
        // not their maximum (Schmidt et al., 2015).
        let mean = blas1::sum(&constants) / count;
        let sampling_weights: Vec<f64> = constants.iter().map(|constant| constant + mean).collect();
        let distribution = options
            .importance_sampling
            .then(|| WeightedAliasIndex::new(sampling_weights.clone()).ok())
            .flatten();
        let inverse_probabilities: Vec<f64> =
            sampling_weights
                .iter()
                .map(|sampling_weights| {
                    if distribution.is_some() {
                        2.0 * mean * count / sampling_weights
                    } else {
                        count
                    }
                })
                .collect();
        let max_constant = constants
            .iter()
            .zip(&inverse_probabilities)
            .map(|(constant, inverse_probability)| constant * inverse_probability)
            .fold(1e-300, f64::max);
        let is_aggressive =
            options.is_unbiased && options.importance_sampling && options.learning_rate.is_none();
        Ok(Self {
            lazy: LazyUpdater::new(&point.w, sampler.output_count),
            stored_gradients: vec![0.0; constants.len() * sampler.output_count],
            sampler,
            inverse_probabilities,
            distribution,
            rate: options.learning_rate.unwrap_or(
                options.rate_fraction / max_constant * if is_aggressive { 2.0 } else { 1.0 },
            ),
            remaining_increases: if is_aggressive { MAX_INCREASES } else { 0 },
            is_unbiased: options.is_unbiased,
            max_value: if options.learning_rate.is_some() {
                f64::INFINITY
            } else {
                DIVERGENCE_FACTOR * point.penalized_value(penalty)
            },
        })
    }
}

impl Run for GradientTableRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        let Self { sampler, lazy, stored_gradients, inverse_probabilities, .. } = self;
        let (output_count, before) = (sampler.output_count, point.penalized_value(penalty));
        let (mut scores, mut change, mut derivatives) = (
            vec![0.0; output_count],
            vec![0.0; output_count],
            SampleDerivatives::new(output_count),
        );
        sampler.draw(self.distribution.as_ref());
        lazy.begin_epoch(self.rate, penalty);
        sampler.for_each_batch(None, |rows, batch, source| {
            for &row in rows {
                lr_runtime::prefetch(stored_gradients, row as usize * output_count);
                lr_runtime::prefetch(inverse_probabilities, row as usize);
            }
            for (position, &row) in rows.iter().enumerate() {
                let sample = batch.get_sample(position, output_count);
                lazy.compute_scores(&sample, penalty, &mut scores);
                source.compute_derivatives(sample.target, &scores, &mut derivatives);
                let stored = &mut stored_gradients[row as usize * output_count..][..output_count];
                for ((change, old), new) in
                    change.iter_mut().zip(stored).zip(&derivatives.gradients)
                {
                    *change = sample.weight * (new - std::mem::replace(old, *new));
                }
                // The gradient sum already includes the change once.
                lazy.add_gradient(
                    &sample,
                    &change,
                    if self.is_unbiased { inverse_probabilities[row as usize] - 1.0 } else { 0.0 },
                    true,
                );
                lazy.finish_step(penalty);
            }
        })?;
        lazy.end_epoch(penalty);

        std::mem::swap(&mut point.w, &mut lazy.w);
        let step = sampler.finish_epoch(point, self.rate)?;
        if self.max_value.is_finite()
            && !(..=self.max_value).contains(&point.penalized_value(penalty))
        {
            // The curvature exceeds its initial estimate: undo the epoch, clear the table and halve the
            // rate.
            point.w.copy_from_slice(&lazy.w);
            lazy.gradient_sum.fill(0.0);
            stored_gradients.fill(0.0);
            self.rate /= 2.0;
            sampler.finish_epoch(point, self.rate)?;
        }
        if self.remaining_increases > 0 && point.penalized_value(penalty) > before {
            self.remaining_increases -= 1;
            self.rate /= if self.remaining_increases == 0 { 2.0 } else { 1.0 };
        }
        lazy.w.copy_from_slice(&point.w);
        Ok(step)
    }
}
