//! Cooperative cancellation of long computations.

use std::cell::Cell;
use std::sync::Arc;

use crate::scoped_local::with_local;

/// Returns whether to cancel. Every thread of a computation calls it, and often.
pub type CancellationCheck = Arc<dyn Fn() -> bool + Send + Sync>;

thread_local! {
    pub(crate) static CHECK: Cell<Option<CancellationCheck>> = const { Cell::new(None) };
}

/// Runs `work`, during which [`is_cancelled`] calls `check`.
pub fn with_check<R>(check: CancellationCheck, work: impl FnOnce() -> R) -> R {
    with_local(&CHECK, Some(check), work)
}

/// Returns whether this thread's computation was cancelled. Long kernels then return early, with
/// results that their callers must discard.
pub fn is_cancelled() -> bool {
    get_check().is_some_and(|check| check())
}

pub(crate) fn get_check() -> Option<CancellationCheck> {
    let check = CHECK.take();
    CHECK.set(check.clone());
    check
}
