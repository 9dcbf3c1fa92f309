//! Parallel maps whose results do not depend on the thread count.
//!
//! The default is one thread per core, or the value of `OMP_NUM_THREADS`, which joblib and cluster
//! schedulers set for their workers.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::cancellation::{CHECK, get_check};
use crate::scaling_estimate::{ScalingEstimate, run_tasks, simulate};
use crate::scoped_local::with_local;
use crate::simd;
use crate::token_count::reserve;

/// A request for more threads is a mistake, and would only exhaust the system.
const MAX_THREADS: usize = 1024;

/// The most tasks into which a pass or a product is divided, and so the most threads that it can use.
pub const MAX_TASK_COUNT: usize = 64;

thread_local! {
    static THREAD_COUNT: Cell<Option<usize>> = const { Cell::new(None) };
    /// Set while this thread runs an item of a parallel map.
    static TEAM: Cell<Option<Arc<Team>>> = const { Cell::new(None) };
}

/// The threads of an outermost map. Nested maps borrow the idle ones.
struct Team {
    #[cfg_attr(not(feature = "threads"), expect(dead_code, reason = "it sizes the pool"))]
    worker_count: usize,
    idle_count: AtomicUsize,
}

impl Team {
    /// Returns the team of the enclosing map, or a new one, or `None` if this thread must work alone.
    fn get_or_create() -> Option<Arc<Self>> {
        let enclosing = TEAM.take();
        TEAM.set(enclosing.clone());
        match get_thread_count() - 1 {
            0 => enclosing,
            worker_count => Some(Arc::new(Self { worker_count, idle_count: worker_count.into() })),
        }
    }
}

/// Returns the number of threads that work started from this thread can count on. Inside a parallel
/// map it is one.
pub fn get_thread_count() -> usize {
    static DEFAULT: OnceLock<usize> = OnceLock::new();
    THREAD_COUNT.get().unwrap_or_else(|| {
        *DEFAULT.get_or_init(|| {
            let core_count = std::thread::available_parallelism().map_or(1, usize::from);
            let requested =
                std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
            requested.unwrap_or(core_count).clamp(1, core_count)
        })
    })
}

/// Runs `work` with `thread_count` threads, including the calling one.
pub fn with_thread_count<R>(thread_count: usize, work: impl FnOnce() -> R) -> R {
    with_local(&THREAD_COUNT, Some(thread_count.clamp(1, MAX_THREADS)), work)
}

/// Runs `work` on one thread, and estimates its duration on `thread_count` threads.
pub fn estimate_scaling(thread_count: usize, work: impl FnOnce()) -> ScalingEstimate {
    with_thread_count(1, || simulate(thread_count, work))
}

/// Splits `0..length` into at most `part_count` ranges of equal size, each a multiple of `grain` but
/// the last. There is always one, though it may be empty.
pub fn split(length: usize, part_count: usize, grain: usize) -> Vec<Range<usize>> {
    let size = length.div_ceil(part_count.max(1)).next_multiple_of(grain).max(grain);
    (0..length.max(1)).step_by(size).map(|start| start..length.min(start + size)).collect()
}

/// Applies `work` to every item in parallel, and returns the results in the items' order. A nested
/// call uses the threads that the enclosing ones leave idle.
///
/// ```
/// assert_eq!(lr_runtime::thread_pool::map(1..4, |x| x * x), [1, 4, 9]);
/// ```
pub fn map<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    let items: Vec<I> = items.into_iter().collect();
    let is_parallel = items.len() > 1 && cfg!(feature = "threads");
    let team = is_parallel.then(Team::get_or_create).flatten();
    let worker_count = team.as_ref().map_or(0, |team| reserve(&team.idle_count, items.len() - 1));
    let Some(team) = team.filter(|_| worker_count > 0) else {
        let (mut results, mut items) = (Vec::with_capacity(items.len()), items.into_iter());
        run_tasks(items.len(), &mut || results.extend(items.next().map(&work)));
        return results;
    };
    let results: Vec<_> = items.iter().map(|_| Mutex::new(None)).collect();
    let queue = Mutex::new(items.into_iter().zip(&results));
    // The caller starts at the front and the workers at the back, so that in repeated passes each
    // core gets the rows that are in its cache.
    let take_next = |from_front: bool| {
        let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
        if from_front { queue.next() } else { queue.next_back() }
    };
    run_on_threads(&team, worker_count, &|is_caller| {
        while let Some((item, slot)) = take_next(is_caller) {
            let result = work(item);
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
        }
    });
    results.into_iter().filter_map(|slot| slot.into_inner().ok().flatten()).collect()
}

/// [`map`] if `is_parallel`, and otherwise a plain loop, for work that may be too small to share.
pub fn map_if<I: Send, R: Send>(
    is_parallel: bool,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    if is_parallel { map(items, work) } else { items.into_iter().map(work).collect() }
}

/// Runs `job` on this thread and on `worker_count` reserved workers, with this thread's SIMD level and
/// cancellation check.
#[cfg_attr(not(feature = "threads"), allow(unused_variables))]
fn run_on_threads(team: &Arc<Team>, worker_count: usize, job: &(dyn Fn(bool) + Sync)) {
    let (level, check) = (simd::level(), get_check());
    let unreleased_count = AtomicUsize::new(worker_count);
    let run = |is_caller: bool| {
        let run_in_team = || {
            with_local(&TEAM, Some(Arc::clone(team)), || with_thread_count(1, || job(is_caller)))
        };
        with_local(&CHECK, check.clone(), || simd::with_level(level, run_in_team));
        if !is_caller {
            unreleased_count.fetch_sub(1, Ordering::Relaxed);
            team.idle_count.fetch_add(1, Ordering::Relaxed);
        }
    };
    cfg_select! {
        feature = "threads" => { crate::workers::run_with_workers(worker_count, team.worker_count, &run) }
        _ => { run(true) }
    }
    team.idle_count.fetch_add(unreleased_count.into_inner(), Ordering::Relaxed);
}
