//! The inputs of the cost model, by which solvers choose among methods.

use crate::hessian::HessianAccuracy;

/// An operation whose cost can be [estimated](crate::LinearStructure::estimate_cost).
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    /// A Hessian on this many coefficients.
    Hessian(usize, HessianAccuracy),
    /// A Hessian's triangular root on this many coefficients.
    HessianRoot(usize),
    /// A preconditioner of this accuracy level.
    Preconditioner(u32),
    /// One sweep over a [`QuadraticModel`](crate::QuadraticModel) on this many coefficients.
    QuadraticModel(usize),
    /// This many multiply-adds on dense matrices.
    Arithmetic(f64),
}

impl Operation {
    /// The Cholesky factorization of a matrix with `size` columns.
    pub fn cholesky(size: usize) -> Self {
        Self::Arithmetic((size as f64).powi(3) / 6.0)
    }
}

/// The size of a linear model's data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ProblemSize {
    /// The number of rows.
    pub row_count: usize,
    /// The number of columns, including any intercept.
    pub column_count: usize,
    /// The number of stored entries, including any intercept's.
    pub entry_count: usize,
    /// The number of linear predictors per row.
    pub output_count: usize,
    /// The sum of the rows' weights.
    pub total_weight: f64,
    /// Whether the last column is an intercept.
    pub has_intercept: bool,
    /// Whether the data is a dense block beside one-hot blocks.
    pub has_one_hot_blocks: bool,
    /// See [`Loss::is_shift_invariant`](crate::Loss::is_shift_invariant).
    pub is_shift_invariant: bool,
}
