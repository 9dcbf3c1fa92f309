//! The table layer's errors, with options spelled as keyword arguments.

use lr_pipeline::Error;
use pyo3::prelude::*;

use crate::signals::run_detached;

/// Runs `work` as [`run_detached`] does.
pub fn run_pipeline<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    run_detached(py, || work().map_err(|error| spell_keywords(&error.to_string())))
}

/// Spells the options that `message` names as keyword arguments.
pub fn spell_keywords(message: &str) -> String {
    lr_report::spell_options(message, |name, _| match name {
        "firth" | "no_header" => format!("{name}=True"),
        "target" => "y=".into(),
        _ => format!("{name}="),
    })
}
