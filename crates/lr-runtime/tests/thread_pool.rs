//! Parallel maps, nested ones included.
#![cfg(feature = "threads")]

use std::collections::HashSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lr_runtime::blas1;
use lr_runtime::thread_pool::{map, with_thread_count};

const TASK_DURATION: Duration = Duration::from_millis(2);

#[test]
fn nested_maps_use_idle_threads_but_no_more_than_the_limit() {
    const THREAD_COUNT: usize = 6;
    let (running_count, max_running_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let run_task = |_| {
        max_running_count
            .fetch_max(running_count.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(TASK_DURATION);
        running_count.fetch_sub(1, Ordering::SeqCst);
        std::thread::current().id()
    };
    let run_rounds = |_| Vec::from_iter((0..20).flat_map(|_| map(0..8, run_task)));
    // Tests share the pool, so it must have room for all of them.
    with_thread_count(64, || map(0..2, drop));
    let thread_ids = with_thread_count(THREAD_COUNT, || map(0..2, run_rounds)).concat();
    assert!(HashSet::<_>::from_iter(thread_ids).len() > 2);
    assert!(max_running_count.into_inner() <= THREAD_COUNT);
}

#[test]
fn a_nested_map_may_run_under_a_lock_that_other_items_need() {
    for _ in 0..200 {
        let total = OnceLock::new();
        let get_total = |_| *total.get_or_init(|| map(0..16, |x| x).into_iter().sum::<usize>());
        let totals = with_thread_count(5, || map(0..2, |_| map(0..3, get_total)));
        assert_eq!(totals, [[120; 3]; 2]);
    }
}

#[test]
fn long_vector_operations_have_the_same_bits_at_any_thread_count() {
    const LENGTH: usize = 300_001;
    let x = Vec::from_iter((1..=LENGTH).map(|i| (i as f64).sqrt()));
    let compute = || {
        let mut y = blas1::sum_vectors(vec![x.clone(); 3]);
        blas1::axpy(&mut y, -1.0, &x);
        blas1::scale(&mut y, 0.5);
        blas1::dot(&x, &y)
    };
    let (actual, expected) = (with_thread_count(1, compute), (LENGTH * (LENGTH + 1) / 2) as f64);
    assert!((actual / expected - 1.0).abs() < 1e-13, "{actual}");
    assert_eq!(with_thread_count(7, compute), actual);
}

#[test]
fn a_scaling_estimate_counts_only_the_work_in_maps() {
    let sleep = |_| std::thread::sleep(TASK_DURATION);
    let serial = lr_runtime::thread_pool::estimate_scaling(8, || (0..4).for_each(sleep));
    assert_eq!(serial.parallel_seconds, serial.serial_seconds);
    let parallel =
        lr_runtime::thread_pool::estimate_scaling(8, || drop(map(0..2, |_| map(0..4, sleep))));
    assert!(parallel.parallel_seconds >= TASK_DURATION.as_secs_f64());
    assert!(
        parallel.serial_seconds - parallel.parallel_seconds >= 6.0 * TASK_DURATION.as_secs_f64()
    );
}
