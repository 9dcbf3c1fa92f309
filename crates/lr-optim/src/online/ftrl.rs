//! FTRL-Proximal (McMahan et al., 2013), with a learning rate that is independent of the columns' units.
//!
//! A coefficient minimizes `z·w + l1·|w| + (σ + l2)·w²/2` within its bounds. `z` sums its gradients,
//! and each increase of the inverse learning rate `σ` adds a proximal term at the current value.

use lr_core::{Objective, Penalty, Point, Result, Run, SampleDerivatives, Solver, Step, Term};

use crate::learning_rate::check_learning_rate;
use crate::stochastic::sampler::{Sampler, compute_scores};

/// The weight of the squared gradients in `σ`, so that a coefficient that is in every row converges.
const CURVATURE_WEIGHT: f64 = 0.1;

/// The state of one coefficient. It serializes as its first three fields.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(from = "[f64; 3]", into = "[f64; 3]"))]
pub struct FtrlCoordinate {
    /// The sum of the gradients, less the proximal terms' linear parts.
    pub z: f64,
    /// The sum of the squared gradients.
    pub squared_gradients: f64,
    /// `σ`.
    pub inverse_rate: f64,
    /// The coefficient.
    pub w: f64,
}

impl From<[f64; 3]> for FtrlCoordinate {
    fn from([z, squared_gradients, inverse_rate]: [f64; 3]) -> Self {
        Self { z, squared_gradients, inverse_rate, w: 0.0 }
    }
}

impl From<FtrlCoordinate> for [f64; 3] {
    fn from(coordinate: FtrlCoordinate) -> Self {
        [coordinate.z, coordinate.squared_gradients, coordinate.inverse_rate]
    }
}

/// What a coefficient's inverse learning rate depends on, besides its gradients.
#[derive(Debug, Clone, Copy)]
pub struct FtrlRate {
    /// The root mean square of the rows' norms, with each column divided by its `magnitude`, over the
    /// learning rate. Long rows take smaller steps, since all their coefficients move the score at once.
    pub step_scale: f64,
    /// The largest magnitude in the column.
    pub magnitude: f64,
    /// The weight of the rows that the initial coefficient was fitted to, relative to the rows since.
    pub prior_weight: f64,
    /// A lower bound on the inverse rate.
    pub min_inverse_rate: f64,
}

impl FtrlCoordinate {
    /// Returns this state with the `z` whose minimizer under `term` is `w`, clamped to the bounds.
    pub fn with_coefficient(self, w: f64, term: Term) -> Self {
        let w = term.clamp(w);
        let z =
            if w == 0.0 { 0.0 } else { -w * (self.inverse_rate + term.l2) - term.l1.copysign(w) };
        Self { z, w, ..self }
    }

    /// Returns the state after one `gradient`, or `None` if that overflows.
    #[inline]
    pub fn update(self, gradient: f64, rate: FtrlRate, term: Term) -> Option<Self> {
        Some(self.update_unchecked(gradient, rate, term)).filter(|updated| updated.is_finite())
    }

    /// Whether no field has overflowed.
    #[inline(always)]
    pub fn is_finite(self) -> bool {
        (self.z + self.squared_gradients + self.inverse_rate + self.w).is_finite()
    }

    /// [`Self::update`] without a branch, for vectorized loops. The result may not be finite.
    #[inline(always)]
    pub fn update_unchecked(self, gradient: f64, rate: FtrlRate, term: Term) -> Self {
        let FtrlRate { step_scale, magnitude, prior_weight, min_inverse_rate } = rate;
        let squared_gradients = self.squared_gradients + gradient * gradient;
        let inverse_rate = step_scale * magnitude * (0.5 * magnitude + squared_gradients.sqrt())
            + squared_gradients * (CURVATURE_WEIGHT + prior_weight);
        let inverse_rate =
            if inverse_rate < min_inverse_rate { min_inverse_rate } else { inverse_rate };
        let z = self.z + (gradient - (inverse_rate - self.inverse_rate) * self.w);
        let curvature = (inverse_rate + term.l2).max(f64::MIN_POSITIVE);
        // Unlike `f64::clamp`, this cannot panic, and so vectorizes.
        let threshold = Term { lower: -term.l1, upper: term.l1, ..term };
        let w = term.clamp((threshold.clamp(z) - z) / curvature);
        Self { z, squared_gradients, inverse_rate, w }
    }
}

/// FTRL-Proximal as a batch solver for a linear model. Each iteration is one shuffled epoch, and adds
/// the penalty once more. It converges about as slowly as [`Sgd`](crate::Sgd).
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Ftrl {
    /// Seeds the order of rows.
    pub seed: u64,
    /// The learning rate, for columns and rows of unit norm.
    pub learning_rate: f64,
}

impl Default for Ftrl {
    fn default() -> Self {
        Self { seed: 0, learning_rate: 3.0 }
    }
}

impl Solver for Ftrl {
    fn name(&self) -> &str {
        "ftrl"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        check_learning_rate(Some(self.learning_rate))?;
        let mut sampler = Sampler::from_linear_model(objective, self.seed)?;
        let output_count = sampler.output_count;
        // Each column's largest magnitude, and its weighted sum of squares.
        let (mut columns, mut total_weight) =
            (vec![(0.0_f64, 0.0); point.w.len() / output_count], 0.0);
        sampler.for_each_batch(None, |rows, batch, _| {
            for sample in (0..rows.len()).map(|position| batch.get_sample(position, output_count)) {
                total_weight += sample.weight;
                for (&j, x) in sample.columns.iter().zip(sample.values) {
                    let (magnitude, squares) = &mut columns[j as usize];
                    (*magnitude, *squares) =
                        (magnitude.max(x.abs()), *squares + sample.weight * x * x);
                }
            }
        })?;
        let nonzero_columns = columns.iter().filter(|(magnitude, _)| *magnitude > 0.0);
        let squared_norm: f64 =
            nonzero_columns.map(|(magnitude, squares)| squares / magnitude / magnitude).sum();
        Ok(Box::new(FtrlRun {
            sampler,
            coordinates: point
                .w
                .iter()
                .map(|&w| FtrlCoordinate { w, ..Default::default() })
                .collect(),
            magnitudes: columns.iter().map(|column| column.0).collect(),
            step_scale: (squared_norm / total_weight).sqrt() / self.learning_rate,
            epoch_count: 0.0,
        }))
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn reseed(&self, offset: u64) -> Option<Box<dyn Solver>> {
        Some(Box::new(Self { seed: self.seed.wrapping_add(offset), ..*self }))
    }
}

struct FtrlRun<'a> {
    sampler: Sampler<'a>,
    coordinates: Vec<FtrlCoordinate>,
    magnitudes: Vec<f64>,
    step_scale: f64,
    epoch_count: f64,
}

impl Run for FtrlRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        self.epoch_count += 1.0;
        let Self { sampler, coordinates, magnitudes, step_scale, epoch_count } = self;
        let output_count = sampler.output_count;
        let mut update = |index: usize, gradient: f64, penalty_count: f64| {
            let term = penalty.term(index);
            let term = Term { l1: penalty_count * term.l1, l2: penalty_count * term.l2, ..term };
            let rate = FtrlRate {
                step_scale: *step_scale,
                magnitude: magnitudes[index / output_count],
                prior_weight: 0.0,
                min_inverse_rate: 0.0,
            };
            let coordinate = &mut coordinates[index];
            *coordinate = coordinate.update(gradient, rate, term).unwrap_or(*coordinate);
            coordinate.w
        };
        let (mut scores, mut derivatives) =
            (vec![0.0; output_count], SampleDerivatives::new(output_count));
        let (row_count, mut visited_count) = (sampler.order.len() as f64, 0.0);
        sampler.shuffle();
        sampler.for_each_batch(None, |rows, batch, source| {
            for sample in (0..rows.len()).map(|position| batch.get_sample(position, output_count)) {
                compute_scores(&sample, &point.w, &mut scores);
                source.compute_derivatives(sample.target, &scores, &mut derivatives);
                visited_count += 1.0;
                let penalty_count = *epoch_count - 1.0 + visited_count / row_count;
                for (&j, x) in sample.columns.iter().zip(sample.values) {
                    for (index, gradient) in
                        (j as usize * output_count..).zip(&derivatives.gradients)
                    {
                        point.w[index] = update(index, sample.weight * gradient * x, penalty_count);
                    }
                }
            }
        })?;
        // A column that no late row has is still due the rest of this epoch's penalty.
        (0..point.w.len()).for_each(|index| point.w[index] = update(index, 0.0, *epoch_count));
        sampler.finish_epoch(point, 1.0)
    }
}
