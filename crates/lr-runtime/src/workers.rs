//! The worker threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::cancellation::is_cancelled;
use crate::scoped_local::with_local;
use crate::token_count::reserve;

/// Sleeping and waking take longer than a small pass, so a thread first spins this many times.
const SPIN_COUNT: usize = 20_000;
/// How often a waiting caller checks for cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Counts the calls, so that a spinning worker notices new work.
static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Spinning,
    Working,
}

struct Workers {
    pool: ThreadPool,
    idle_count: AtomicUsize,
}

thread_local! {
    static ACTIVITY: Cell<Option<Activity>> = const { Cell::new(None) };
}

/// Runs `job(true)` on this thread, and `job(false)` on up to `worker_count` others. The pool has
/// at least `pool_size` threads.
pub fn run_with_workers(worker_count: usize, pool_size: usize, job: &(dyn Fn(bool) + Sync)) {
    let Some(workers) = get_workers(pool_size) else { return job(true) };
    // Other callers may share the pool. A job for which no worker is idle would make this one wait.
    let (pool, worker_count) = (&workers.pool, reserve(&workers.idle_count, worker_count));
    let (busy_count, caller) = (AtomicUsize::new(worker_count), std::thread::current());
    let assist = || {
        let _guard =
            CompletionGuard { workers: &workers, busy_count: &busy_count, caller: &caller };
        // rayon may run this on a thread that waits inside a job, and so may hold a lock that `job` needs.
        if ACTIVITY.get() != Some(Activity::Working) {
            with_local(&ACTIVITY, Some(Activity::Working), || job(false));
        }
        if ACTIVITY.get().is_none() {
            rayon::spawn(spin_for_calls);
        }
    };
    pool.in_place_scope(|scope| {
        (0..worker_count).for_each(|_| scope.spawn(|_| assist()));
        CALL_COUNT.fetch_add(1, Ordering::Release);
        job(true);
        // A worker's spawns are in its own queue, where they stay if every other worker is busy.
        while pool.yield_local() == Some(Yield::Executed) {}
        for spin in (0..).take_while(|_| busy_count.load(Ordering::Acquire) > 0) {
            if spin < SPIN_COUNT {
                std::hint::spin_loop();
            } else {
                // Only this thread can notice some signals, such as Python's Ctrl-C.
                std::thread::park_timeout(POLL_INTERVAL);
                is_cancelled();
            }
        }
    });
}

/// Keeps a worker awake, and runs the jobs of new calls, until `SPIN_COUNT` spins pass without one.
fn spin_for_calls() {
    if ACTIVITY.get().is_some() {
        return;
    }
    with_local(&ACTIVITY, Some(Activity::Spinning), || {
        let (mut last_call_count, mut spin_count) = (None, 0);
        while spin_count < SPIN_COUNT {
            let call_count = Some(CALL_COUNT.load(Ordering::Acquire));
            if call_count != last_call_count {
                while rayon::yield_now() == Some(Yield::Executed) {}
                (last_call_count, spin_count) = (call_count, 0);
            }
            std::hint::spin_loop();
            spin_count += 1;
        }
    });
}

/// Wakes the caller when a worker has finished, even by a panic.
struct CompletionGuard<'a> {
    workers: &'a Workers,
    busy_count: &'a AtomicUsize,
    caller: &'a Thread,
}

impl Drop for CompletionGuard<'_> {
    fn drop(&mut self) {
        self.workers.idle_count.fetch_add(1, Ordering::Relaxed);
        self.busy_count.fetch_sub(1, Ordering::Release);
        self.caller.unpark();
    }
}

/// Returns a private pool, because rayon's global one hangs in a forked child.
fn get_workers(pool_size: usize) -> Option<Arc<Workers>> {
    static POOL: Mutex<Option<(u32, Arc<Workers>)>> = Mutex::new(None);
    /// Enough for other threads to clone the pool's handle.
    const MAX_LOCK_ATTEMPTS: usize = 100;
    // A fork can copy this lock while it is held, so never block on it.
    let mut slot = (0..MAX_LOCK_ATTEMPTS).find_map(|_| POOL.try_lock().ok())?;
    let process_id = std::process::id();
    if slot.as_ref().is_some_and(|(owner_id, _)| *owner_id != process_id) {
        // A fork does not copy the threads, so dropping the pool would wait for ever.
        std::mem::forget(slot.take());
    }
    if slot.as_ref().is_none_or(|(_, workers)| workers.pool.current_num_threads() < pool_size) {
        let builder =
            ThreadPoolBuilder::new().num_threads(pool_size).thread_name(|_| "lrkit".into());
        let workers = Workers { pool: builder.build().ok()?, idle_count: pool_size.into() };
        *slot = Some((process_id, Arc::new(workers)));
    }
    slot.as_ref().map(|(_, workers)| Arc::clone(workers))
}
