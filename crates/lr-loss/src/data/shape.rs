//! The size of a set of rows.

use serde::{Deserialize, Serialize};

/// The size and the storage of a set of rows, from which costs are estimated.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DataShape {
    /// The number of rows.
    pub row_count: usize,
    /// The number of stored columns.
    pub feature_count: usize,
    /// Whether a column of ones follows the stored columns.
    pub has_intercept: bool,
    /// The number of entries that a pass reads.
    pub entry_count: usize,
    /// Whether the storage omits zeros.
    pub is_sparse: bool,
    /// The number of dense columns, if the others are [one-hot blocks](lr_matrix::Matrix::mixed).
    pub dense_column_count: Option<usize>,
    /// The sum of the rows' weights.
    pub total_weight: f64,
}

impl DataShape {
    /// The number of columns, including the intercept.
    pub fn column_count(&self) -> usize {
        self.feature_count + usize::from(self.has_intercept)
    }
}
