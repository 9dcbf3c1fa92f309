//! What every numerical crate runs on: vector instructions chosen at run time, threads, and vector
//! arithmetic. Results have the same bits at every SIMD level and thread count.
//!
//! Without the feature `threads`, [`thread_pool::map`] runs on the calling thread.
//!
//! ```
//! use lr_runtime::{blas1, thread_pool};
//!
//! let squared_norms = thread_pool::map([[3.0, 4.0], [1.0, 0.0]], |x| blas1::dot(&x, &x));
//! assert_eq!(squared_norms, [25.0, 1.0]);
//! ```

pub mod blas1;
pub mod cancellation;
pub mod exp_log;
mod float;
mod prefetch;
mod scaling_estimate;
mod scoped_local;
pub mod simd;
pub mod sparse_row;
pub mod thread_pool;
mod token_count;
#[cfg(feature = "threads")]
mod workers;

pub use float::Float;
pub use prefetch::prefetch;
pub use scaling_estimate::ScalingEstimate;
