//! Dense, sparse and categorical storage.

pub(crate) mod categorical;
pub(crate) mod dense;
pub(crate) mod index_set;
pub(crate) mod layout;
pub(crate) mod matrix;
#[cfg(feature = "nalgebra")]
pub(crate) mod nalgebra_bridge;
#[cfg(feature = "ndarray")]
pub(crate) mod ndarray_bridge;
pub(crate) mod sparse;
pub(crate) mod strided;
