//! Working without the GIL, while still hearing Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// Taking the GIL can mean a wait of 5 ms, so signals are checked only this often.
const SIGNAL_CHECK_MILLISECONDS: u64 = 100;

/// Runs `work` with the GIL released. A signal handler's exception stops it and is raised.
pub fn run_detached<T: Send, E: Send + ToString>(
    py: Python,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    let raised = Arc::new(OnceLock::<PyErr>::new());
    let (caller, started, checks, seen) =
        (std::thread::current().id(), Instant::now(), AtomicU64::new(0), Arc::clone(&raised));
    let interrupt = Arc::new(move || {
        let due = started.elapsed().as_millis() as u64 / SIGNAL_CHECK_MILLISECONDS;
        if std::thread::current().id() == caller
            && checks.swap(due, Ordering::Relaxed) < due
            && let Err(error) = Python::attach(|py| py.check_signals())
        {
            seen.get_or_init(|| error);
        }
        seen.get().is_some()
    });
    let result = py.detach(|| {
        catch_unwind(AssertUnwindSafe(|| lr_runtime::cancellation::with_check(interrupt, work)))
    });
    match (raised.get(), result) {
        (Some(error), _) => Err(error.clone_ref(py)),
        (None, Ok(result)) => result.map_err(crate::value_error),
        (None, Err(_)) => Err(PyRuntimeError::new_err(
            "lrkit met an internal error; was an array changed during the call?",
        )),
    }
}
