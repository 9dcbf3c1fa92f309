//! What the solvers that visit one row at a time have in common.

mod finite_sum;
pub mod gradient_table;
pub mod lazy_updates;
pub mod sampler;
