//! Choosing a center that does not round a column's values together.
//!
//! One fill value of 1e20 moves the mean to about 1e19, and `x − mean` is then the same number for
//! 0 and 1. The intercept absorbs any center, so another can be used without changing the optimum.

/// A center may cost values this many times their own rounding error: 16 of their 53 bits.
const MAX_PRECISION_LOSS: f64 = 65536.0;
/// The fraction of the total weight that must lose more than that for a center to be rejected.
const MIN_AFFECTED_FRACTION: f64 = 0.1;

/// Tests one center against the values that are far closer to an anchor than the center is.
#[derive(Debug, Clone, Copy)]
pub struct PrecisionCheck {
    anchor: f64,
    radius: f64,
    /// The weight and the range of the values within `radius` of `anchor`.
    affected_weight: f64,
    min: f64,
    max: f64,
}

impl PrecisionCheck {
    pub fn new(center: f64, anchor: f64) -> Self {
        let radius = (center / MAX_PRECISION_LOSS - anchor / MAX_PRECISION_LOSS).abs();
        Self { anchor, radius, affected_weight: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }

    /// Adds values, whose weights are 1 unless they are given. A missing value (NaN) is ignored.
    pub fn add_values(&mut self, values: &[f64], weights: Option<&[f64]>) {
        let (anchor, radius) = (self.anchor, self.radius);
        let is_affected = |value: f64| (value - anchor).abs() < radius;
        // Values equal to the anchor are common, and are counted without a branch.
        let (mut anchor_count, mut has_others) = (0_usize, false);
        for &value in values {
            anchor_count += usize::from(value == anchor);
            has_others |= is_affected(value) & (value != anchor);
        }
        if weights.is_none() && !has_others {
            return self
                .add_affected(anchor, if is_affected(anchor) { anchor_count as f64 } else { 0.0 });
        }
        for (row, &value) in values.iter().enumerate().filter(|(_, value)| is_affected(**value)) {
            self.add_affected(value, weights.map_or(1.0, |weights| weights[row]));
        }
    }

    fn add_affected(&mut self, value: f64, weight: f64) {
        if weight > 0.0 {
            self.affected_weight += weight;
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
        }
    }

    /// Whether subtracting the center would blur the differences among many values.
    pub fn loses_precision(&self, total_weight: f64) -> bool {
        self.min < self.max && self.affected_weight >= MIN_AFFECTED_FRACTION * total_weight
    }
}
