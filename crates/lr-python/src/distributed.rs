//! Rows on other machines. Python carries the serialized requests and results.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use lr_model::{ClassWeights, DataSource, Dataset, PartialResult, Request};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arrays::{Floats, X, slice};
use crate::fit::{Grid, convert_models};
use crate::options::Options;
use crate::signals::run_detached;
use crate::value_error;

/// Evaluates a request on one shard, on the calling thread, since a cluster already has a thread per
/// core.
#[pyfunction]
pub fn reduce_shard(
    py: Python,
    x: X,
    class_indices: PyReadonlyArray1<u32>,
    lists: [Option<Floats>; 2],
    classes: usize,
    request: &[u8],
) -> PyResult<Vec<u8>> {
    let (x, class_indices, weights, offsets) =
        (x.borrowed()?, class_indices.as_slice()?, slice(&lists[0])?, slice(&lists[1])?);
    let request: Request = postcard::from_bytes(request).map_err(value_error)?;
    let result = run_detached(py, || {
        let shard = offsets.into_iter().fold(
            weights
                .into_iter()
                .fold(Dataset::from_class_indices(x()?, class_indices, classes)?, Dataset::weights),
            Dataset::offsets,
        );
        lr_runtime::thread_pool::with_thread_count(1, || shard.reduce(&request))
            .map_err(lr_model::Error::from)
    })?;
    postcard::to_vec(&result).map_err(value_error)
}

/// Merges partial results in order.
#[pyfunction]
pub fn merge_results(results: Vec<Bound<PyBytes>>) -> PyResult<Vec<u8>> {
    let sum = results.iter().try_fold(PartialResult::Empty, |sum, result| {
        sum.merge(postcard::from_bytes(result.as_bytes()).map_err(value_error)?)
            .map_err(value_error)
    });
    postcard::to_vec(&sum?).map_err(value_error)
}

/// A Python function from a request to its result, and the first exception that it raised.
struct PyDataSource(Py<PyAny>, OnceLock<PyErr>);

impl DataSource for PyDataSource {
    fn reduce(&self, request: &Request) -> lr_core::Result<PartialResult> {
        let result = Python::attach(|py| {
            let result =
                self.0.bind(py).call1((postcard::to_vec(request).map_err(value_error)?,))?;
            postcard::from_bytes(result.extract()?).map_err(value_error)
        });
        result.map_err(|error| lr_core::Error::DataAccess(self.1.get_or_init(|| error).to_string()))
    }
}

/// Fits each C to shards of this many columns and classes.
#[pyfunction]
pub fn fit_shards<'py>(
    py: Python<'py>,
    reduce: Py<PyAny>,
    shape: (usize, usize),
    weighting: (bool, Option<BTreeMap<u32, f64>>),
    options: Options<'py>,
    grid: Grid,
) -> PyResult<Bound<'py, PyDict>> {
    let (source, estimator) = (PyDataSource(reduce, OnceLock::new()), options.estimator()?);
    let class_weights =
        weighting.1.map(ClassWeights::Map).or(weighting.0.then_some(ClassWeights::Balanced));
    let fitted = run_detached(py, || {
        grid.fit(
            &estimator,
            &class_weights
                .into_iter()
                .fold(Dataset::from_source(&source, shape.0, shape.1)?, Dataset::class_weights),
        )
    });
    let (cs, models) = source.1.into_inner().map_or(fitted, Err)?;
    options.check_observer(py)?;
    convert_models(py, cs, &models)
}
