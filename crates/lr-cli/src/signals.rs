//! Deferring SIGINT and SIGTERM until a command has saved its work.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// Calls `work` with a flag that SIGINT and SIGTERM set. If one arrived, the process then ends by
/// that signal, so that a shell stops its script, and `work`'s error is printed first.
///
/// A repeated signal does not end the process early: `timeout` and other wrappers send two at once.
pub fn with_deferred_signals(
    work: impl FnOnce(Arc<AtomicBool>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (stop, is_finished) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
    let received_signal = Arc::<AtomicUsize>::default();
    [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
        flag::register_usize(signal, Arc::clone(&received_signal), signal as usize)?;
        flag::register(signal, Arc::clone(&stop))?;
        // A handler cannot be removed, so it takes the default action after `work`.
        flag::register_conditional_default(signal, Arc::clone(&is_finished))?;
        Ok::<_, io::Error>(())
    })?;
    let result = work(stop);
    is_finished.store(true, Ordering::SeqCst);
    if let signal @ 1.. = received_signal.load(Ordering::SeqCst) {
        if let Err(error) = &result {
            crate::output::print_diagnostic(format_args!("error: {error}"));
        }
        low_level::emulate_default_handler(signal as i32)?;
    }
    result
}
