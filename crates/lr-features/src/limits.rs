//! Limits on the size of the design matrix.

use lr_data::Error;

/// The most columns that the transformers may make in all.
pub const MAX_TERMS: usize = 1 << 26;
/// The most entries of X that are held at once: eight to twelve gigabytes.
pub const MAX_ENTRIES: usize = 1_000_000_000;

/// Refuses an X that would be too large, before it is made.
pub fn check_size(source_name: &str, entry_count: usize, column_count: f64) -> Result<(), Error> {
    let message = if column_count > MAX_TERMS as f64 {
        format!("the features would make {column_count:.0} columns, past the limit of {MAX_TERMS}")
    } else if entry_count > MAX_ENTRIES {
        format!("the features would make {entry_count} values, past the limit of {MAX_ENTRIES}")
    } else {
        return Ok(());
    };
    Err(Error::new(source_name, message)
        .with_hint("Use fewer columns, a lower degree or fewer buckets."))
}
