//! Cholesky and QR factorizations of small dense matrices, which are stored as flat slices.
//!
//! The feature `faer` makes [`Cholesky`] blocked, which is several times faster beyond about a
//! hundred columns.
//!
//! ```
//! let factor = lr_linalg::Cholesky::new(&[4.0, 2.0, 2.0, 2.0], &[0.0; 2]).unwrap();
//! let mut x = [8.0, 6.0];
//! factor.solve(&mut x);
//! assert!((x[0] - 1.0).abs() < 1e-14 && (x[1] - 2.0).abs() < 1e-14);
//! ```

#[cfg(feature = "faer")]
mod blocked;
mod cholesky;
mod qr;
#[cfg(any(test, not(feature = "faer")))]
mod unblocked;

#[cfg(feature = "faer")]
pub use blocked::{MAX_UNTILED_SIZE, add_outer_products};
pub use cholesky::{Cholesky, find_independent_columns};
pub use qr::QrFactor;
