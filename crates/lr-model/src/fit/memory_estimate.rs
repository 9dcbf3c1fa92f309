//! The memory that coefficients need, checked before it is allocated.

use crate::{Error, LogisticRegression};

/// Column and coefficient indices must fit in 32 bits, with space for sentinels.
const MAX_COEFFICIENT_COUNT: usize = 1 << 28;
/// The peak state of `lbfgs`, which is the largest of any solver, per coefficient.
const SOLVER_BYTES: usize = 400;
/// A fitted coefficient, and its copies while the result is assembled.
const MODEL_BYTES: usize = 24;
/// A column's slot index and its coefficient in an online model, with the copy for a checkpoint.
const ONLINE_BYTES: usize = 32;
/// The FTRL state of a coefficient whose column has occurred, with the copy for a checkpoint.
const ONLINE_STATE_BYTES: usize = 128;
/// Smaller estimates skip the query of the system's limit, which takes longer than a small fit.
const MIN_SYSTEM_CHECK_BYTES: usize = 64 << 20;

/// An estimate of the peak memory of an operation on a model's coefficients.
///
/// ```
/// use lr_model::MemoryEstimate;
///
/// assert!(MemoryEstimate::for_fits(1000, 1, 1).check(1 << 20).is_ok());
/// assert!(MemoryEstimate::for_fits(1_000_000, 1, 1).check(1 << 20).is_err());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MemoryEstimate {
    coefficient_count: usize,
    byte_count: usize,
}

impl LogisticRegression {
    /// Returns the number of coefficients per column in a model of `class_count` classes.
    pub fn count_outputs(&self, class_count: usize) -> usize {
        self.strategy.output_count(class_count.max(2))
    }
}

impl MemoryEstimate {
    /// For an operation that takes `bytes_per_coefficient` for each coefficient.
    pub fn new(coefficient_count: usize, bytes_per_coefficient: usize) -> Self {
        let byte_count = coefficient_count.saturating_mul(bytes_per_coefficient);
        Self { coefficient_count, byte_count }
    }

    /// For `concurrent_fit_count` solvers that run at once and return `model_count` models in all.
    pub fn for_fits(
        coefficient_count: usize,
        concurrent_fit_count: usize,
        model_count: usize,
    ) -> Self {
        // The solver's own state includes one model.
        let model_bytes = MODEL_BYTES.saturating_mul(model_count.saturating_sub(1));
        let solver_bytes = SOLVER_BYTES.saturating_mul(concurrent_fit_count);
        Self::new(coefficient_count, solver_bytes.saturating_add(model_bytes))
    }

    /// For an online model, `active_count` of whose coefficients have optimizer state.
    pub fn for_online(coefficient_count: usize, active_count: usize) -> Self {
        let estimate = Self::new(coefficient_count, ONLINE_BYTES);
        let state_bytes = active_count.saturating_mul(ONLINE_STATE_BYTES);
        Self { byte_count: estimate.byte_count.saturating_add(state_bytes), ..estimate }
    }

    /// Returns an error if the estimate exceeds `limit_bytes` or the system's memory limit.
    pub fn check(self, limit_bytes: usize) -> Result<(), Error> {
        let Self { coefficient_count, byte_count } = self;
        Error::check_option(
            "the number of coefficients",
            "at most 268,435,456",
            coefficient_count as f64,
            coefficient_count <= MAX_COEFFICIENT_COUNT,
        )?;
        let system_limit = (byte_count >= MIN_SYSTEM_CHECK_BYTES)
            .then(lr_matrix::get_system_memory_limit)
            .flatten()
            .unwrap_or(usize::MAX);
        let available_bytes = limit_bytes.min(system_limit);
        if byte_count <= available_bytes {
            return Ok(());
        }
        let (required_bytes, is_system_limit) = (byte_count, system_limit <= limit_bytes);
        Err(Error::InsufficientMemory {
            coefficient_count,
            required_bytes,
            available_bytes,
            is_system_limit,
        })
    }
}
