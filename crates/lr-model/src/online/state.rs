//! The serialized state of FTRL-Proximal.

use lr_core::Term;
use lr_optim::FtrlCoordinate;
use serde::{Deserialize, Serialize};

use crate::{Error, Linear, Regularization};

/// The column index that stands for the intercepts.
pub(super) const INTERCEPT_COLUMN: u32 = u32::MAX;
/// The largest row count that is accepted on load, so that counting more rows cannot overflow.
const MAX_ROW_COUNT: usize = usize::MAX / 2;

/// All that must be saved beside a model for it to resume.
// Pickles hold these fields by position: do not add, remove or reorder any.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OnlineState {
    #[serde(rename = "rate")]
    pub(super) learning_rate: f64,
    #[serde(rename = "l1")]
    pub(super) l1: f64,
    #[serde(rename = "l2")]
    pub(super) l2: f64,
    #[serde(rename = "intercept")]
    pub(super) has_intercept: bool,
    /// The total row weight and the column count of the batch fit.
    #[serde(rename = "batch")]
    pub(super) batch: (f64, usize),
    #[serde(rename = "rows")]
    pub(super) row_count: usize,
    #[serde(rename = "weight")]
    pub(super) total_weight: f64,
    /// The weighted sum of each row's loss before it was learned.
    #[serde(rename = "loss")]
    pub(super) total_loss: f64,
    /// The weighted sum of the rows' squared norms, with each column divided by its largest magnitude.
    #[serde(rename = "lengths")]
    pub(super) total_squared_norm: f64,
    /// The index and the largest magnitude of each column that has had a non-zero value.
    #[serde(rename = "columns")]
    pub(super) columns: Vec<(u32, f64)>,
    /// For each of `columns`, one per output.
    #[serde(rename = "coordinates")]
    pub(super) coordinates: Vec<FtrlCoordinate>,
}

impl OnlineState {
    /// The rows that it has learned from.
    pub fn rows(&self) -> usize {
        self.row_count
    }

    /// Its C and L1 ratio.
    pub fn penalty_options(&self) -> (f64, f64) {
        let strength = self.l1 + self.l2;
        (strength.recip(), if strength > 0.0 { self.l1 / strength } else { 0.0 })
    }

    /// The progressive log loss: the mean over those rows, each scored before it was learned.
    pub fn log_loss(&self) -> Option<f64> {
        (self.total_weight > 0.0).then(|| self.total_loss / self.total_weight)
    }

    /// Returns an error that names the first field that is out of range or does not match `linear`.
    pub fn validate(&self, linear: &Linear) -> Result<(), Error> {
        Error::check_positive("the learning rate", self.learning_rate)?;
        for (name, value) in [
            ("optimiser.l1", self.l1),
            ("optimiser.l2", self.l2),
            ("optimiser.l1 + optimiser.l2", self.l1 + self.l2),
            ("optimiser.batch[0]", self.batch.0),
            ("optimiser.weight", self.total_weight),
            ("optimiser.loss", self.total_loss),
            ("optimiser.lengths", self.total_squared_norm),
            ("optimiser.loss / optimiser.weight", self.log_loss().unwrap_or(0.0)),
        ] {
            Error::check_non_negative(name, value)?;
        }
        let column_count = linear.features();
        for (name, allowed, value, max_value) in [
            ("optimiser.rows", "below 2^63", self.row_count, MAX_ROW_COUNT),
            ("optimiser.batch[1]", "at most the model's column count", self.batch.1, column_count),
        ] {
            Error::check_option(name, allowed, value as f64, value <= max_value)?;
        }
        let expected_count = self.columns.len() * linear.intercepts().len();
        Error::check_size("optimiser.coordinates", self.coordinates.len(), expected_count)?;

        let mut is_listed = vec![false; column_count + 1];
        for &(column, max_magnitude) in &self.columns {
            let is_valid = match column {
                INTERCEPT_COLUMN => self.has_intercept,
                _ => (column as usize) < column_count,
            };
            let is_duplicate =
                std::mem::replace(&mut is_listed[column_count.min(column as usize)], true);
            Error::check_option(
                "an index in optimiser.columns",
                "a distinct column of the model",
                column.into(),
                is_valid && !is_duplicate,
            )?;
            Error::check_positive("a magnitude in optimiser.columns", max_magnitude)?;
        }
        for &FtrlCoordinate { z, squared_gradients, inverse_rate, .. } in &self.coordinates {
            Error::check_option("z in optimiser.coordinates", "finite", z, z.is_finite())?;
            Error::check_non_negative("a sum in optimiser.coordinates", squared_gradients)?;
            Error::check_non_negative("an inverse rate in optimiser.coordinates", inverse_rate)?;
        }
        Ok(())
    }

    /// Returns the penalty term of `column`, which may be [`INTERCEPT_COLUMN`].
    #[inline]
    pub(super) fn get_term(&self, column: u32, regularization: Option<&Regularization>) -> Term {
        let base_term = Term::new(self.l1, self.l2);
        let column = (column != INTERCEPT_COLUMN).then_some(column as usize);
        match regularization {
            Some(regularization) => regularization.get_term(column, base_term),
            None => column.map_or(Term::FREE, |_| base_term),
        }
    }

    /// Whether the coefficients of `column` come from a batch fit.
    pub(super) fn is_batch_column(&self, column: u32) -> bool {
        self.batch.0 > 0.0 && (column == INTERCEPT_COLUMN || (column as usize) < self.batch.1)
    }
}
