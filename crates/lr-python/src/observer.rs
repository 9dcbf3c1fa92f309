//! A Python function that is called after each iteration of a fit.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use lr_model::IterationRecord;
use numpy::PyArray1;
use pyo3::prelude::*;

/// A function from the iteration number and the coefficients to whether the solver must stop.
#[derive(Clone)]
pub struct PyObserver {
    function: Arc<Py<PyAny>>,
    /// The first exception that `function` raised.
    error: Arc<OnceLock<PyErr>>,
}

impl FromPyObject<'_, '_> for PyObserver {
    type Error = PyErr;

    fn extract(function: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self { function: Arc::new(function.to_owned().unbind()), error: Arc::default() })
    }
}

impl PyObserver {
    /// Calls the function. After an exception, it cancels every task without another call.
    pub fn notify(&self, record: &IterationRecord, coefficients: &[f64]) -> ControlFlow<()> {
        let call_function = |py: Python| {
            let arguments = (record.iteration, PyArray1::from_slice(py, coefficients));
            self.function.bind(py).call1(arguments)?.is_truthy()
        };
        let must_stop = self.error.get().is_some()
            || Python::attach(call_function).unwrap_or_else(|error| {
                self.error.get_or_init(|| error);
                true
            });
        if must_stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Raises the function's exception, if there is one.
    pub fn check_error(&self, py: Python) -> PyResult<()> {
        self.error.get().map_or(Ok(()), |error| Err(error.clone_ref(py)))
    }
}
