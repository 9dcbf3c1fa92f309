//! Constants of the rounding analysis.

/// The largest relative error of one operation.
pub const UNIT_ROUNDOFF: f64 = f64::EPSILON / 2.0;
/// Operations on a term besides the additions: centring, weighting, the product and the loss's own.
pub const TERM_OPERATIONS: usize = 8;
/// Up to this error in a score, the loss is as good as quadratic across it.
pub const MAX_SCORE_ERROR: f64 = 0.01;
/// The precise pass also measures the gap with the dual values shrunk by this fraction, where it
/// is still of second order.
pub const PROBE_SHRINKAGE: f64 = 1.0 / 131_072.0;
