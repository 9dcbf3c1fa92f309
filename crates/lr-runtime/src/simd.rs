//! The choice of vector instructions, made at run time.
//!
//! The best level that the CPU has is used, unless the environment variable `LRKIT_SIMD` names a
//! lower one (`baseline`, `sse4.2` or `avx2`).

use std::cell::Cell;
use std::sync::OnceLock;

pub use fearless_simd::Level;
use fearless_simd::dispatch;

use crate::scoped_local::with_local;

thread_local! {
    static FORCED_LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

/// Every level that this CPU has, with its name, from the baseline up.
pub fn levels() -> Vec<(&'static str, Level)> {
    #[allow(unused_mut, reason = "only x86 has levels above its baseline")]
    let mut levels = vec![("baseline", Level::baseline())];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        let best = Level::new();
        levels.extend(best.as_sse4_2().map(|token| ("sse4.2", Level::Sse4_2(token))));
        levels.extend(best.as_avx2().map(|token| ("avx2", Level::Avx2(token))));
        levels.extend(best.as_avx512().map(|token| ("avx512", Level::Avx512(token))));
    }
    levels
}

/// The level that kernels called from this thread use.
#[inline]
pub fn level() -> Level {
    static DEFAULT: OnceLock<Level> = OnceLock::new();
    FORCED_LEVEL.get().unwrap_or_else(|| {
        *DEFAULT.get_or_init(|| {
            let requested = std::env::var("LRKIT_SIMD").unwrap_or_default();
            levels().iter().find(|(name, _)| *name == requested).map_or_else(Level::new, |l| l.1)
        })
    })
}

/// Runs `work`, and its worker threads, at one of the [`levels`].
pub fn with_level<R>(level: Level, work: impl FnOnce() -> R) -> R {
    with_local(&FORCED_LEVEL, Some(level), work)
}

/// Compiles `work` for every level and runs the current one, so that its plain loops vectorize.
/// Mark the closure, and what it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(level(), _ => work())
}
