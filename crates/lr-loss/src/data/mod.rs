//! Rows, in memory or elsewhere, and the sums over them.

pub(crate) mod hessian;
pub(crate) mod importance_sampling;
pub(crate) mod in_memory;
pub(crate) mod location;
mod output_blocks;
mod pair_sampling;
pub(crate) mod partial_result;
pub(crate) mod passes;
pub(crate) mod reduction;
pub(crate) mod request;
pub(crate) mod shape;
pub(crate) mod source;
