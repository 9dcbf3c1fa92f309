//! What a model stores of its training rows: their means, and a fingerprint.

use lr_matrix::Matrix;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingMetadata {
    /// Of each column of X, by weight.
    #[serde(rename = "means")]
    pub means: Vec<f64>,
    #[serde(rename = "trained")]
    pub trained: Fingerprint,
    #[serde(rename = "held_out")]
    pub held_out: Option<Fingerprint>,
}

/// A count of rows, and one sum over them. It does not depend on their order, and gives none of them away.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(usize, f64);

/// What some rows are to a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DatasetRole {
    /// It was fitted to them, so its metrics on them are optimistic.
    Training,
    /// They were held out when it was fitted.
    HeldOut,
    /// They are both of those.
    TrainingAndHeldOut,
    /// They are none of those as a whole, though they may share rows with them.
    Other,
    /// The model has no fingerprint of its rows.
    Unknown,
}

impl Fingerprint {
    /// Of the first `column_count` columns.
    pub fn new(x: &Matrix, column_count: usize) -> Self {
        let projection = Vec::from_iter((0..x.shape().1).map(|j| {
            if j < column_count { (0.618_034 * (j + 1) as f64).fract() - 0.4 } else { 0.0 }
        }));
        Self(
            x.shape().0,
            x.affine(&projection, &[0.1]).into_iter().map(f64::abs).sum::<f64>().min(f64::MAX),
        )
    }

    pub fn merge(self, other: Self) -> Self {
        Self(self.0 + other.0, (self.1 + other.1).min(f64::MAX))
    }

    fn matches(self, other: Self) -> bool {
        self.0 == other.0 && (self.1 - other.1).abs() <= 1e-10 * self.1
    }
}

impl TrainingMetadata {
    /// Whether no sum is negative, and the row counts can be added.
    pub fn has_valid_fingerprints(&self) -> bool {
        let held_out = self.held_out.unwrap_or_default();
        self.trained.1 >= 0.0
            && held_out.1 >= 0.0
            && self.trained.0.checked_add(held_out.0).is_some()
    }

    pub fn identify_rows(&self, rows: Fingerprint) -> DatasetRole {
        match self.held_out {
            _ if rows.matches(self.trained) => DatasetRole::Training,
            Some(held_out) if rows.matches(held_out) => DatasetRole::HeldOut,
            Some(held_out) if rows.matches(held_out.merge(self.trained)) => {
                DatasetRole::TrainingAndHeldOut
            }
            _ => DatasetRole::Other,
        }
    }
}
