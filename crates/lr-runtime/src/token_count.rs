//! Counting idle threads.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Takes up to `max_count` from `available_count`, and returns how many it took.
pub fn reserve(available_count: &AtomicUsize, max_count: usize) -> usize {
    let take = |count: usize| count.saturating_sub(max_count);
    available_count.update(Ordering::Relaxed, Ordering::Relaxed, take).min(max_count)
}
