//! Solvers that learn from each row as it arrives.

pub mod ftrl;
