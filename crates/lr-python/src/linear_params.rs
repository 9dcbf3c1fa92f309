//! A linear predictor, borrowed from NumPy arrays.

use lr_model::Linear;
use pyo3::prelude::*;

use crate::arrays::Floats;
use crate::value_error;

/// A strategy, a number of classes, coefficients (one row a feature, flattened) and intercepts.
#[derive(FromPyObject)]
pub struct LinearParams<'py>(String, usize, Floats<'py>, Floats<'py>);

impl LinearParams<'_> {
    pub fn linear(&self) -> PyResult<Linear<'_>> {
        Linear::new(
            self.0.parse().map_err(value_error)?,
            self.1,
            self.2.as_slice()?,
            self.3.as_slice()?.to_vec(),
        )
        .map_err(value_error)
    }
}
