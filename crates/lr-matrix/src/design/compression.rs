//! Sparse copies of dense data in which most entries equal their column's mode, as one-hot columns
//! do, even after standardization.

use std::sync::Arc;

use lr_runtime::thread_pool;

use crate::storage::matrix::Storage;
use crate::storage::sparse::Sparse;
use crate::{Design, Matrix, Order};

/// The rows from which modes and density are estimated.
const SAMPLE_ROW_COUNT: usize = 32;
/// Beyond this fraction of stored entries, a dense Gram matrix is faster than a sparse one.
const MAX_DENSITY: f64 = 0.1;
/// Smaller data stays in cache, where dense products are fast.
const MIN_ENTRY_COUNT: usize = 200_000;

impl<'a> Design<'a> {
    /// Returns the mode of each column that has one, if few entries of an unscaled dense design differ
    /// from them. Only zero counts as a mode unless `may_centre`.
    pub fn find_modes(&self, may_centre: bool) -> Option<Vec<Option<f64>>> {
        let (row_count, feature_count) = (self.row_count(), self.feature_count());
        if self.matrix.is_sparse() || self.entry_count() < MIN_ENTRY_COUNT {
            return None;
        }
        let read_rows = |count: usize| {
            let (rows, mut values) =
                ((0..row_count as u32).step_by(row_count.div_ceil(count)), Vec::new());
            self.for_each_row(rows, |_, _, row| values.push(row[..feature_count].to_vec()));
            values
        };
        // Two rows show that most data has no modes. Each may have `MAX_DENSITY` of its own entries.
        let [first, second] = &read_rows(2)[..] else { return None };
        if 2 * first.iter().zip(second).filter(|(a, b)| a == b).count() < feature_count {
            return None;
        }
        let (sample, mut stored_count) = (read_rows(SAMPLE_ROW_COUNT), 0);
        let modes = Vec::from_iter((0..feature_count).map(|j| {
            let mut column = Vec::from_iter(sample.iter().map(|row| row[j]));
            // A value that most rows have is the median.
            let median = *column.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1;
            let other_count = column.iter().filter(|&&x| x != median).count();
            let is_mode = 2 * other_count < sample.len() && (may_centre || median == 0.0);
            stored_count += if is_mode { other_count } else { sample.len() };
            is_mode.then_some(median)
        }));
        (stored_count as f64 <= MAX_DENSITY * (sample.len() * feature_count) as f64)
            .then_some(modes)
    }

    /// Returns a view of a sparse copy of the scaled entries that are not zero. [`Self::unscaled`] still
    /// reads the original.
    pub fn compress(&self) -> Self {
        let (feature_count, stored) = (self.feature_count(), self.with_intercept(false));
        let parts = thread_pool::map(self.chunks(1, false), |chunk| {
            let (mut lengths, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let mut kept = vec![0_u32; feature_count];
            stored.for_each_row(chunk.start as u32..chunk.end as u32, |_, _, row| {
                // Branchless, since whether an entry is zero is unpredictable.
                let mut kept_count = 0;
                for (j, &x) in (0..).zip(row) {
                    kept[kept_count] = j;
                    kept_count += usize::from(x != 0.0);
                }
                lengths.push(kept_count as u64);
                columns.extend(&kept[..kept_count]);
                values.extend(kept[..kept_count].iter().map(|&j| row[j as usize]));
            });
            (lengths, columns, values)
        });
        let matrix =
            Matrix(Storage::Sparse64(Sparse::concatenate(parts, feature_count, Order::Rows)));
        Self { original: Some(Arc::new(self.unscaled())), ..Design::new(&matrix, self.intercept) }
    }
}
