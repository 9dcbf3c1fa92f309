//! Statistics of a column, computed a chunk at a time.

pub mod centering;
pub mod moments;
pub mod quantiles;
