//! `partial_fit`.

use lr_model::{Model, OnlineModel};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::fit::{Data, convert_models};
use crate::linear_params::LinearParams;
use crate::options::Options;
use crate::value_error;

/// Learns from rows whose labels are class indices. `resume_from` is the optimizer's state, or
/// the weight of the rows that gave `params`. It returns the model, the state and the progressive loss.
#[pyfunction]
pub fn partial_fit<'py>(
    py: Python<'py>,
    data: Data<'py>,
    options: Options<'py>,
    c: f64,
    params: LinearParams<'py>,
    resume_from: ResumeFrom,
) -> PyResult<(Bound<'py, PyDict>, Vec<u8>, Option<f64>)> {
    let (estimator, linear) = (options.estimator()?.c(c), params.linear()?);
    let model = Model::from_linear(Vec::from_iter(0..linear.classes() as i64), linear)
        .and_then(|model| model.with_regularization(estimator.to_regularization()))
        .map_err(value_error)?;
    let mut online = match resume_from {
        ResumeFrom::Weight(weight) => estimator.continue_online(model.with_weight(weight)),
        ResumeFrom::State(state) => {
            OnlineModel::resume(model, postcard::from_bytes(state.as_bytes()).map_err(value_error)?)
        }
    }
    .map_err(value_error)?;
    data.with(py, |dataset| online.configure(&estimator).and_then(|()| online.update(dataset)))?;
    Ok((
        convert_models(py, vec![c], &[online.model()])?,
        postcard::to_vec(online.state()).map_err(value_error)?,
        online.state().log_loss(),
    ))
}

#[derive(FromPyObject)]
pub enum ResumeFrom<'py> {
    State(Bound<'py, pyo3::types::PyBytes>),
    Weight(f64),
}
