//! The learning rate of an online model's coefficients.

use lr_core::Term;
use lr_optim::FtrlRate;

use super::OnlineState;
use crate::Regularization;

/// The least `σ + l2` of a batch fit's coefficient, for a column of unit scale. One row then moves
/// the coefficient by less than its standard error.
const MIN_BATCH_CURVATURE: f64 = 0.1;

/// The part of a learning rate that all coefficients share.
#[derive(Clone, Copy)]
pub(super) struct SharedRate {
    step_scale: f64,
    /// The weight of the batch fit's rows, relative to the rows since.
    batch_weight_ratio: f64,
}

/// The part that belongs to a column. Flags are 0 or 1, so that arithmetic on them vectorizes.
#[derive(Clone, Copy)]
pub(super) struct ColumnRate {
    pub magnitude: f64,
    pub is_batch_column: f64,
    pub has_min_rate: f64,
}

impl OnlineState {
    pub(super) fn compute_shared_rate(&self) -> SharedRate {
        SharedRate {
            step_scale: (self.total_squared_norm / self.total_weight).sqrt() / self.learning_rate,
            batch_weight_ratio: self.batch.0 / self.total_weight,
        }
    }

    /// Returns the rate and the penalty term of the column in `slot`.
    #[inline]
    pub(super) fn get_column_rate(
        &self,
        slot: usize,
        regularization: Option<&Regularization>,
    ) -> (ColumnRate, Term) {
        let (column, magnitude) = self.columns[slot];
        let (term, is_batch_column) =
            (self.get_term(column, regularization), self.is_batch_column(column));
        let has_min_rate =
            is_batch_column && regularization.is_some() && term.l2 < MIN_BATCH_CURVATURE;
        let rate = ColumnRate {
            magnitude,
            is_batch_column: is_batch_column.into(),
            has_min_rate: has_min_rate.into(),
        };
        (rate, term)
    }
}

impl SharedRate {
    /// Returns the rate of a coefficient `w` that has the ridge `l2`.
    #[inline(always)]
    pub fn combine(self, column: ColumnRate, w: f64, l2: f64) -> FtrlRate {
        FtrlRate {
            step_scale: self.step_scale,
            magnitude: column.magnitude,
            // The squared gradients estimate the information that each of the batch's rows gave.
            prior_weight: if column.is_batch_column > 0.0 { self.batch_weight_ratio } else { 0.0 },
            min_inverse_rate: if column.has_min_rate > 0.0 {
                compute_min_inverse_rate(w) - l2
            } else {
                0.0
            },
        }
    }
}

/// The lower bound on `σ + l2` for a batch fit's coefficient `w`. The rest of `σ` is proportional to
/// the square of the values so far, so with no L2 penalty a first value near zero would give a huge
/// step. This bound assumes that the column's scale is at least 1, or `1/|w|` if that is less.
#[inline(always)]
fn compute_min_inverse_rate(w: f64) -> f64 {
    MIN_BATCH_CURVATURE / (w * w).max(1.0)
}
