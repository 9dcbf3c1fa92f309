//! Wide data in the space of its rows.
//!
//! Under an L2 penalty the optimum is a combination of the rows. If the kernel matrix is `LLᵀ`, the
//! square matrix `L` therefore has the same optimal scores as X.

use std::sync::{Arc, PoisonError};

use lr_core::{Error, Penalty, Result, RowSpace, Term};
use lr_linalg::Cholesky;
use lr_matrix::{Design, Matrix, Order};
use lr_runtime::blas1;

use crate::objective::preconditioner::PreconditionerKind;
use crate::{Block, LinearObjective};

/// The kernel needs a ridge on every column, and loses digits where one is under this fraction of the
/// typical one.
pub const MIN_RELATIVE_RIDGE: f64 = 1e-4;
/// The same for the typical ridge, as a fraction of the total weight.
const MIN_TYPICAL_RIDGE: f64 = 1e-8;
/// With fewer columns per row, the factor costs more than the passes that it saves.
const MIN_COLUMNS_PER_ROW: usize = 4;

/// `X·diag(weights)·Xᵀ`, where a column's weight is `typical_ridge` over its own ridge.
pub struct Kernel {
    pub matrix: Arc<Vec<f64>>,
    pub weights: Vec<f64>,
    pub typical_ridge: f64,
}

impl LinearObjective<'_> {
    /// Returns the kernel of dense rows. The matrix is cached, and serves every multiple of `ridge`.
    pub(crate) fn get_kernel(&self, block: &Block, ridge: &[f64]) -> Kernel {
        /// Weights within this of the cached ones differ only by rounding.
        const WEIGHT_TOLERANCE: f64 = 1e-10;
        let typical_ridge = (blas1::sum(ridge) / ridge.len() as f64)
            .max(MIN_TYPICAL_RIDGE * self.shape.total_weight);
        let compute_weight = |l2: &f64| typical_ridge / l2.max(MIN_RELATIVE_RIDGE * typical_ridge);
        let weights = Vec::from_iter(ridge.iter().step_by(self.output_count()).map(compute_weight));
        let mut cache = self.kernel_cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.take_if(|(cached, _)| blas1::max_abs_difference(cached, &weights) > WEIGHT_TOLERANCE);
        let (_, matrix) = cache.get_or_insert_with(|| {
            self.record_passes(1.0);
            (weights.clone(), Arc::new(block.design.kernel(&weights)))
        });
        Kernel { matrix: Arc::clone(matrix), weights, typical_ridge }
    }

    pub(crate) fn build_row_space(&self, ridge: &[f64]) -> Result<Option<RowSpace<'_>>> {
        let (row_count, output_count) = (self.shape.row_count, self.output_count());
        let is_affordable = MIN_COLUMNS_PER_ROW * row_count <= self.shape.feature_count
            && matches!(self.choose_preconditioner(0), Some((PreconditionerKind::Woodbury, _)));
        let (stored, intercepts) = ridge.split_at(self.shape.feature_count * output_count);
        let Some(block) = self.block().filter(|_| is_affordable && !stored.contains(&0.0)) else {
            return Ok(None);
        };
        let Kernel { matrix, weights, typical_ridge } = self.get_kernel(block, ridge);
        let factor = Cholesky::damped(&matrix, &vec![0.0; row_count]);
        let x = Matrix::dense_owned(
            factor.to_qr().into_entries(),
            (row_count, row_count),
            Order::Columns,
        )
        .map_err(|error| Error::Invalid(error.to_string()))?;
        // The kernel has a penalized copy of the intercept's column, which a free intercept leaves at zero.
        let has_free_intercept = intercepts.contains(&0.0);
        let terms = std::iter::repeat_n(Term::new(0.0, typical_ridge), row_count)
            .chain(has_free_intercept.then_some(Term::FREE));
        let penalty = Penalty::new(terms)?.repeated(output_count);
        let to_original = Box::new(move |mut coefficients: Vec<f64>| {
            let free_intercepts = coefficients.split_off(row_count * output_count);
            let mut duals = vec![0.0; coefficients.len()];
            blas1::transpose(&coefficients, output_count, &mut duals);
            duals.chunks_mut(row_count).for_each(|duals| factor.backward(duals));
            self.record_passes(1.0);
            let mut w = block.design.multiply_transposed(&duals, output_count);
            for (column, weight) in w.chunks_mut(output_count).zip(&weights) {
                column.iter_mut().for_each(|w| *w *= weight);
            }
            let first_intercept = w.len() - free_intercepts.len();
            blas1::axpy(&mut w[first_intercept..], 1.0, &free_intercepts);
            w
        });
        let objective = self.part(block.with_design(Design::new(&x, has_free_intercept)));
        Ok(objective.map(|objective| RowSpace { objective, penalty, to_original }))
    }
}
