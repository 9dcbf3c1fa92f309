//! Predictions for a matrix.

use lr_model::Output;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::{Floats, X, slice};
use crate::linear_params::LinearParams;
use crate::signals;

pub fn parse_output(name: &str) -> Option<Output> {
    match name {
        "scores" => Some(Output::Scores),
        "probabilities" => Some(Output::Probabilities),
        "log-probabilities" => Some(Output::LogProbabilities),
        _ => None,
    }
}

/// Each row's `scores`, `probabilities`, `log-probabilities` or `class`, flat.
#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    x: X<'py>,
    params: LinearParams<'py>,
    offsets: Option<Floats<'py>>,
    output: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let (x, linear, offsets) = (x.borrowed()?, params.linear()?, slice(&offsets)?);
    let Some(output) = parse_output(output) else {
        let classes = signals::run_detached(py, || linear.classify(&x()?, offsets, 0.5))?;
        return Ok(classes.into_pyarray(py).into_any());
    };
    Ok(signals::run_detached(py, || linear.predict(&x()?, offsets, output))?
        .into_pyarray(py)
        .into_any())
}
