//! Means and standard deviations that can be added up, and the standardizing that they lead to.

use lr_runtime::blas1;
use serde::{Deserialize, Serialize};

use crate::options::FeatureOptions;

/// Some weighted values. Nothing is squared as it stands, so nothing overflows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RunningMoments {
    /// The total weight.
    #[serde(rename = "weight")]
    pub weight: f64,
    /// The weighted mean.
    #[serde(rename = "mean")]
    pub mean: f64,
    #[serde(rename = "deviation")]
    deviation: f64,
}

impl RunningMoments {
    /// One value.
    pub fn single(value: f64, weight: f64) -> Self {
        Self { weight, mean: value, deviation: 0.0 }
    }

    /// From finite values, whose weights are 1 unless they are given.
    pub fn from_values(values: &[f64], weights: Option<&[f64]>) -> Self {
        let Some(&pivot) = values.first() else { return Self::default() };
        let total = weights.map_or(values.len() as f64, blas1::sum);
        let compute_mean = |terms: &[f64]| {
            weights.map_or_else(|| blas1::sum(terms), |weights| blas1::dot(weights, terms)) / total
        };
        // Offsets from one value, in units of the largest. Halves cannot overflow when subtracted.
        let mut terms = Vec::from_iter(values.iter().map(|value| value / 2.0 - pivot / 2.0));
        let max_offset = blas1::max_abs(&terms).max(f64::MIN_POSITIVE);
        blas1::scale(&mut terms, max_offset.recip());
        let mean = compute_mean(&terms);
        terms.iter_mut().for_each(|term| *term = (*term - mean) * (*term - mean));
        let variance = compute_mean(&terms);
        let (half_mean, half_deviation) =
            (pivot / 2.0 + max_offset * mean, max_offset * variance.sqrt());
        Self { weight: total, mean: 2.0 * half_mean, deviation: 2.0 * half_deviation }
    }

    /// Returns the moments of both sets of values.
    pub fn merge(self, other: Self) -> Self {
        if self.weight == 0.0 || other.weight == 0.0 {
            return if self.weight == 0.0 { other } else { self };
        }
        let (weight, difference) = (self.weight + other.weight, other.mean - self.mean);
        let (self_root, other_root) =
            ((self.weight / weight).sqrt(), (other.weight / weight).sqrt());
        let deviation = (self_root * self.deviation)
            .hypot(other_root * other.deviation.hypot(self_root * difference));
        Self { weight, mean: self.mean + difference * (other.weight / weight), deviation }
    }

    /// Whether every field is finite, and the weight and the deviation are not negative.
    pub fn is_valid(self) -> bool {
        self.mean.is_finite()
            && [self.weight, self.deviation].iter().all(|x| (0.0..=f64::MAX).contains(x))
    }

    /// To a mean of zero and a deviation of one.
    pub fn standardizer(self) -> Standardizer {
        Standardizer {
            center: self.mean,
            scale: if self.deviation.is_normal() { self.deviation } else { 1.0 },
        }
    }

    /// As much of that as `options` ask for.
    pub(crate) fn to_standardizer(self, options: &FeatureOptions) -> Standardizer {
        match (options.standardize, options.center) {
            (false, _) => Standardizer::NONE,
            (true, false) => Standardizer { center: 0.0, ..self.standardizer() },
            (true, true) => self.standardizer(),
        }
    }
}

/// `(x − center) / scale`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Standardizer {
    /// What is subtracted.
    #[serde(rename = "centre")]
    pub center: f64,
    /// What the difference is divided by.
    #[serde(rename = "scale")]
    pub scale: f64,
}

impl Standardizer {
    /// The identity.
    pub const NONE: Self = Self { center: 0.0, scale: 1.0 };

    /// Whether `scale` is positive and has a finite reciprocal, as [`RunningMoments::standardizer`] makes it.
    pub fn is_valid(self) -> bool {
        self.scale >= f64::MIN_POSITIVE
    }

    /// Standardizes `value`.
    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        (value - self.center) / self.scale
    }
}
