//! An estimate of the time that some work would take on more threads than the machine has.

use std::cell::Cell;
use std::time::Instant;

use crate::scoped_local::with_local;

/// The seconds that it takes to share a map among threads.
const MAP_OVERHEAD: f64 = 5e-6;

#[derive(Clone, Copy)]
struct Simulation {
    thread_count: usize,
    /// What the maps so far would have saved.
    saved_seconds: f64,
}

thread_local! {
    static SIMULATION: Cell<Option<Simulation>> = const { Cell::new(None) };
}

/// The duration of some work.
#[derive(Debug, Clone, Copy)]
pub struct ScalingEstimate {
    /// As measured on one thread.
    pub serial_seconds: f64,
    /// As estimated from the durations of its tasks. It ignores the limits of memory bandwidth.
    pub parallel_seconds: f64,
}

/// Times `work`, whose maps must run on this thread, and estimates its duration on `thread_count` threads.
pub(crate) fn simulate(thread_count: usize, work: impl FnOnce()) -> ScalingEstimate {
    let simulation = Simulation { thread_count: thread_count.max(1), saved_seconds: 0.0 };
    with_local(&SIMULATION, Some(simulation), || {
        let clock = Instant::now();
        work();
        let serial_seconds = clock.elapsed().as_secs_f64();
        let saved_seconds = SIMULATION.get().map_or(0.0, |simulation| simulation.saved_seconds);
        ScalingEstimate { serial_seconds, parallel_seconds: serial_seconds - saved_seconds }
    })
}

/// Calls `run_task` `task_count` times on this thread, and records what a parallel map would save.
pub(crate) fn run_tasks(task_count: usize, run_task: &mut dyn FnMut()) {
    let Some(mut simulation) = SIMULATION.get().filter(|_| task_count > 1) else {
        return (0..task_count).for_each(|_| run_task());
    };
    // Each task goes to the first free thread, and its nested maps to its share of the others.
    let mut finish_times = vec![0.0_f64; simulation.thread_count.min(task_count)];
    let nested_thread_count = simulation.thread_count / finish_times.len();
    for _ in 0..task_count {
        let task = simulate(nested_thread_count, &mut *run_task);
        simulation.saved_seconds += task.serial_seconds;
        finish_times.sort_by(f64::total_cmp);
        finish_times[0] += task.parallel_seconds;
    }
    let overhead = if finish_times.len() > 1 { MAP_OVERHEAD } else { 0.0 };
    simulation.saved_seconds -= finish_times.into_iter().fold(0.0, f64::max) + overhead;
    SIMULATION.set(Some(simulation));
}
