//! Cross-validation of a matrix.

use lr_model::{Fold, GridSearch};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::fit::{Data, convert_models};
use crate::options::Options;
use crate::value_error;

/// Values of C, L1 ratios, a metric, and whether to choose by one standard error.
type GridSearchArgs = (Vec<f64>, Vec<f64>, String, bool);

fn parse_search(
    (cs, l1_ratios, metric, one_standard_error): GridSearchArgs,
) -> PyResult<GridSearch> {
    Ok(GridSearch {
        cs,
        l1_ratios,
        metric: metric.parse().map_err(value_error)?,
        one_standard_error,
    })
}

/// Each fold's models and scores.
#[pyfunction]
pub fn cross_validate<'py>(
    py: Python<'py>,
    data: Data<'py>,
    options: Options<'py>,
    folds: Vec<[PyReadonlyArray1<'py, u32>; 2]>,
    search_args: GridSearchArgs,
) -> PyResult<Vec<(Bound<'py, PyDict>, Vec<f64>)>> {
    let folds = folds.iter().map(|[train, test]| {
        Ok(Fold { train: train.as_slice()?.to_vec(), test: test.as_slice()?.to_vec() })
    });
    let (folds, search, estimator) =
        (folds.collect::<PyResult<Vec<_>>>()?, parse_search(search_args)?, options.estimator()?);
    let (_, trials) =
        data.with(py, |dataset| estimator.cross_validate(dataset, &folds, &search))?;
    trials
        .into_iter()
        .map(|trial| Ok((convert_models(py, search.cs.clone(), &trial.models)?, trial.scores)))
        .collect()
}

/// Returns the index of the chosen candidate and, if the metric's `name` is given, a plot.
#[pyfunction]
pub fn choose(
    by_fold: Vec<Vec<f64>>,
    search_args: GridSearchArgs,
    name: Option<&str>,
) -> PyResult<(usize, Option<String>)> {
    let curve = parse_search(search_args)?.choose(&by_fold).map_err(value_error)?;
    Ok((
        curve.chosen,
        name.map(|name| lr_report::plots::cross_validation(&curve, name))
            .transpose()
            .map_err(value_error)?,
    ))
}
