//! The result of a pass over some of the rows.

use lr_core::{Error, Result};
use lr_matrix::ColumnMoments;
use lr_runtime::blas1;
use serde::{Deserialize, Serialize};

use crate::DataShape;

/// The result of a [`Request`](crate::Request) for some of the rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum PartialResult {
    /// The result for no rows.
    #[default]
    Empty,
    /// The numbers of rows, entries and weights.
    Counts(Counts),
    /// An entry of X that is NaN or infinite.
    NonFinite {
        /// Its row index within its block.
        row: usize,
        /// Its column index.
        column: usize,
        /// The entry.
        value: f64,
    },
    /// The moments of the columns.
    Moments(ColumnMoments),
    /// The result of [`Reduction::Gradient`](crate::Reduction::Gradient).
    Gradient {
        /// The sum of the weighted losses.
        value: f64,
        /// Its gradient.
        gradient: Vec<f64>,
    },
    /// The result of any other [`Reduction`](crate::Reduction), in the layout that it describes.
    Sums(Vec<f64>),
}

impl PartialResult {
    /// Returns the result for the union of two sets of rows. It fails if the two results are for
    /// different requests or column counts.
    pub fn merge(mut self, other: Self) -> Result<Self> {
        match (&mut self, other) {
            (Self::Empty, other) => return Ok(other),
            (_, Self::Empty) | (Self::NonFinite { .. }, Self::NonFinite { .. }) => {}
            (Self::Counts(counts), Self::Counts(other)) => counts.add(&other)?,
            (Self::Moments(moments), Self::Moments(other)) => moments.merge(other),
            (
                Self::Gradient { value, gradient },
                Self::Gradient { value: other_value, gradient: other },
            ) => {
                *value += other_value;
                add_vector(gradient, &other)?;
            }
            (Self::Sums(sums), Self::Sums(other)) => add_vector(sums, &other)?,
            _ => return Err(create_mismatch_error()),
        }
        Ok(self)
    }
}

fn add_vector(sums: &mut [f64], other: &[f64]) -> Result<()> {
    (sums.len() == other.len())
        .then(|| blas1::axpy(sums, 1.0, other))
        .ok_or_else(create_mismatch_error)
}

pub(crate) fn create_mismatch_error() -> Error {
    Error::DataAccess("a data source returned a result that does not match the request".into())
}

/// The numbers of rows, entries and weights in a set of rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// The size. Where blocks differ in storage, it has that of the last block, or of the earlier
    /// ones if they have more entries.
    pub shape: DataShape,
    /// The number of rows of positive weight.
    pub weighted_row_count: usize,
    /// Each class's total weight.
    pub class_weights: Vec<f64>,
    /// Each class's number of rows.
    pub class_row_counts: Vec<usize>,
}

impl Counts {
    fn add(&mut self, other: &Self) -> Result<()> {
        let (a, b) = (self.shape, other.shape);
        if a.feature_count != b.feature_count {
            return Err(Error::DataAccess(format!(
                "one block has {} columns and another has {}",
                a.feature_count, b.feature_count
            )));
        }
        self.shape = DataShape {
            row_count: a.row_count + b.row_count,
            entry_count: a.entry_count + b.entry_count,
            total_weight: a.total_weight + b.total_weight,
            ..if a.entry_count > b.entry_count { a } else { b }
        };
        self.weighted_row_count += other.weighted_row_count;
        self.class_row_counts
            .iter_mut()
            .zip(&other.class_row_counts)
            .for_each(|(sum, count)| *sum += count);
        add_vector(&mut self.class_weights, &other.class_weights)
    }
}
