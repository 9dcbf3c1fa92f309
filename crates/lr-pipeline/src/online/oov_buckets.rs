//! The columns that an update adds to a batch model for new levels.

use lr_features::{FittedTransformer, with_column_offsets};
use lr_model::{ColumnRegularization, Linear, OnlineModel};

use crate::error::Error;

/// Gives each category and interaction hashed buckets for the levels that `linear` was not fitted to. Such a level
/// starts at the training average, where it was scored before.
pub(super) fn add_level_buckets(
    online: &mut OnlineModel<u32>,
    features: &mut Vec<FittedTransformer>,
    linear: &Linear,
    new_columns: &[ColumnRegularization],
    is_sparse: bool,
    memory_limit: usize,
) -> Result<(), Error> {
    let output_count = linear.intercepts().len();
    let first_columns =
        Vec::from_iter(with_column_offsets(features).map(|(_, first_column)| first_column));
    for (index, first_column) in first_columns.into_iter().enumerate() {
        let Some(buckets) = features[index].split_off_oov_buckets() else { continue };
        let settings = new_columns.get(index).copied().unwrap_or_default();
        let coefficients = &linear.coefficients()[first_column * output_count..];
        let average = features[index].compute_unseen_coefficients(coefficients, output_count);
        // In a sparse model one shared column holds the average, and the buckets start at zero.
        // Bounds carry over to the sum of the two only if they are on the sign.
        let (lower, upper) = settings.bounds;
        let has_sign_bounds =
            [lower, upper].iter().all(|bound| *bound == 0.0 || bound.is_infinite());
        let additions = match buckets.to_single_bucket().filter(|_| is_sparse && has_sign_bounds) {
            Some(shared) => vec![(shared, average), (buckets, vec![0.0; output_count])],
            None => vec![(buckets, average)],
        };
        for (feature, initial_coefficients) in additions {
            online.estimate_memory(feature.column_count()).check(memory_limit)?;
            online.add_regularized_columns(
                &initial_coefficients.repeat(feature.column_count()),
                settings,
            )?;
            features.push(feature);
        }
    }
    Ok(())
}
