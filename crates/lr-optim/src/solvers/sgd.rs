//! Stochastic gradient descent.

use std::str::FromStr;

use lr_core::{Error, Objective, Penalty, Point, Result, Run, SampleDerivatives, Solver, Step};
use lr_runtime::blas1;

use crate::learning_rate::check_learning_rate;
use crate::stochastic::lazy_updates::LazyUpdater;
use crate::stochastic::sampler::Sampler;

/// The adaptive schedule's factors after an epoch that lowered `F`, and after one that did not.
const RATE_INCREASE: f64 = 1.05;
const RATE_DECREASE: f64 = 0.8;
/// The adaptive rate stays above `MIN_RATE_EPOCHS / epoch` times the initial one, or this fraction if that is less.
const MIN_RATE_FRACTION: f64 = 0.3;
const MIN_RATE_EPOCHS: f64 = 30.0;

/// Proximal stochastic gradient descent on mini-batches, reshuffled each epoch. Its noise falls only
/// with its rate, so use a tolerance of about 1e-3.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Sgd {
    /// Seeds the order of rows.
    pub seed: u64,
    /// The initial rate for the gradient of `f`, or `None` to derive one from the Lipschitz constants.
    pub learning_rate: Option<f64>,
    /// The rows per step.
    pub batch_size: usize,
    /// How the rate falls.
    pub schedule: LearningRateSchedule,
}

impl Default for Sgd {
    fn default() -> Self {
        Self {
            seed: 0,
            learning_rate: None,
            batch_size: 16,
            schedule: LearningRateSchedule::default(),
        }
    }
}

/// How the learning rate changes from one epoch to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
pub enum LearningRateSchedule {
    /// Reduced by a fifth after an epoch that raised `F`, and increased by a twentieth after one that
    /// lowered it. It falls no faster than `1 / epoch`, since noise alone would drive it to zero.
    #[default]
    Adaptive,
    /// Never changed.
    Constant,
    /// Divided by the number of the epoch.
    Inverse,
    /// Divided by the square root of that number.
    InverseSqrt,
}

impl FromStr for LearningRateSchedule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "adaptive" => Ok(Self::Adaptive),
            "constant" => Ok(Self::Constant),
            "inverse" => Ok(Self::Inverse),
            "inverse-sqrt" => Ok(Self::InverseSqrt),
            _ => Err(Error::Invalid(format!(
                "the schedules are adaptive, constant, inverse and inverse-sqrt, not {name:?}"
            ))),
        }
    }
}

impl Solver for Sgd {
    fn name(&self) -> &str {
        "sgd"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        check_learning_rate(self.learning_rate)?;
        if self.batch_size == 0 {
            return Err(Error::Invalid("the batch size must be at least one".into()));
        }
        let mut sampler = Sampler::new(objective, self.seed)?;
        let constants = sampler.compute_lipschitz_constants(&point.w)?;
        // A batch's Lipschitz constant lies between the whole sum's and that of its worst row.
        let max_batch_constant =
            blas1::max_abs(&constants) * constants.len() as f64 / self.batch_size as f64;
        let initial_rate = self
            .learning_rate
            .unwrap_or(1.0 / max_batch_constant.max(blas1::sum(&constants)).max(1e-300));
        let lazy = LazyUpdater::new(&point.w, sampler.output_count);
        Ok(Box::new(SgdRun {
            settings: self,
            sampler,
            lazy,
            initial_rate,
            rate: initial_rate,
            epoch: 1.0,
        }))
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn supports_blocks(&self) -> bool {
        true
    }

    fn reseed(&self, offset: u64) -> Option<Box<dyn Solver>> {
        Some(Box::new(Self { seed: self.seed.wrapping_add(offset), ..*self }))
    }

    fn default_max_iterations(&self) -> usize {
        20_000
    }
}

struct SgdRun<'a> {
    settings: &'a Sgd,
    sampler: Sampler<'a>,
    lazy: LazyUpdater,
    initial_rate: f64,
    rate: f64,
    epoch: f64,
}

impl Run for SgdRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        let Self { sampler, lazy, .. } = self;
        let (output_count, count, before) =
            (sampler.output_count, sampler.order.len(), point.penalized_value(penalty));
        let (mut scores, mut gradients, mut derivatives) =
            (vec![0.0; output_count], Vec::new(), SampleDerivatives::new(output_count));
        // Every row has the same weight, even in a short last batch.
        let batch_count = count.div_ceil(self.settings.batch_size) as f64;
        sampler.shuffle();
        lazy.begin_epoch(self.rate, penalty);
        sampler.for_each_batch(
            Some(count.div_ceil(batch_count as usize)),
            |rows, batch, source| {
                let samples =
                    (0..rows.len()).map(|position| batch.get_sample(position, output_count));
                gradients.clear();
                for sample in samples.clone() {
                    lazy.compute_scores(&sample, penalty, &mut scores);
                    source.compute_derivatives(sample.target, &scores, &mut derivatives);
                    gradients.extend(&derivatives.gradients);
                }
                for (sample, gradients) in samples.zip(gradients.chunks(output_count)) {
                    lazy.add_gradient(&sample, gradients, sample.weight * batch_count, false);
                }
                lazy.finish_step(penalty);
            },
        )?;
        lazy.end_epoch(penalty);
        point.w.copy_from_slice(&lazy.w);
        let step = sampler.finish_epoch(point, self.rate)?;

        self.epoch += 1.0;
        self.rate = match self.settings.schedule {
            LearningRateSchedule::Adaptive if point.penalized_value(penalty) < before => {
                (RATE_INCREASE * self.rate).min(self.initial_rate)
            }
            LearningRateSchedule::Adaptive => (RATE_DECREASE * self.rate)
                .max(self.initial_rate * (MIN_RATE_EPOCHS / self.epoch).min(MIN_RATE_FRACTION)),
            LearningRateSchedule::Constant => self.initial_rate,
            LearningRateSchedule::Inverse => self.initial_rate / self.epoch,
            LearningRateSchedule::InverseSqrt => self.initial_rate / self.epoch.sqrt(),
        };
        Ok(step)
    }
}
