//! Merges the columns that have at most one non-zero entry, which in text are the majority.

use lr_runtime::{blas1, thread_pool};

use crate::storage::matrix::{Storage, by_storage};
use crate::storage::sparse::{Sparse, by_index};
use crate::{Design, Matrix, Order, Real};

/// Merging must remove one column per this many entries to pay for its copy.
const MAX_ENTRIES_PER_REMOVED_COLUMN: usize = 20;
/// Fewer coefficients than this already stay in cache.
const MIN_REMOVED_COLUMNS: usize = 10_000;

/// Maps coefficients between a design and its merged form. That has the columns with several non-zero
/// entries, then one column per row, which holds the norm of that row's singleton entries.
///
/// Under a uniform L2 penalty the optimal coefficients of a row's singleton entries are proportional to
/// those entries, so both designs have the same optimum.
#[derive(Debug, Clone)]
pub struct SingletonColumnMap {
    /// For each original column, its merged column and the factor on that column's coefficient.
    merged_columns: Vec<u32>,
    factors: Vec<f64>,
    columns: usize,
}

impl Design<'_> {
    /// Returns a merged copy of an unscaled sparse design, if that has far fewer columns.
    pub fn merge_singleton_columns(&self) -> Option<(Design<'static>, SingletonColumnMap)> {
        let min_singletons = self.row_count()
            + MIN_REMOVED_COLUMNS.max(self.entry_count() / MAX_ENTRIES_PER_REMOVED_COLUMN);
        if self.feature_count() < min_singletons || self.scaling.is_some() {
            return None;
        }
        let (sparse, map) = by_storage!(self.matrix, _ => None, sparse => self.merge_sparse(sparse, min_singletons), _ => None)?;
        Some((Design::new(&Matrix(Storage::Sparse64(sparse)), self.intercept), map))
    }

    /// Returns `None` unless at least `min_singletons` columns are in at most one row.
    fn merge_sparse<T: Real>(
        &self,
        sparse: &Sparse<T>,
        min_singletons: usize,
    ) -> Option<(Sparse<'static, f64>, SingletonColumnMap)> {
        const SINGLETON: u32 = u32::MAX;
        let span = |row: usize| sparse.span(self.row_indices().get(row));
        let mut counts = vec![0_u8; self.feature_count()];
        by_index!(&sparse.indices, indices => for row in 0..self.row_count() {
            indices[span(row)].iter().for_each(|&j| counts[j as usize] = counts[j as usize].saturating_add(1));
        });
        let mut shared_count = 0;
        let merged_column = |&count: &u8| {
            shared_count += u32::from(count > 1);
            if count > 1 { shared_count - 1 } else { SINGLETON }
        };
        let mut merged_columns: Vec<u32> = counts.iter().map(merged_column).collect();
        if self.feature_count() - (shared_count as usize) < min_singletons {
            return None;
        }

        let stored = &sparse.values[..];
        let parts = thread_pool::map(self.chunks(1, false), |chunk| {
            let capacity = chunk.clone().map(|row| span(row).len()).sum::<usize>() + 1;
            let (mut columns, mut values, mut kept) = (vec![0; capacity], vec![0.0; capacity], 0);
            let (mut lengths, mut singleton_columns, mut singleton_values, mut singleton_factors) =
                (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            by_index!(&sparse.indices, indices => for row in chunk {
                let (span, first, mut singleton_count) = (span(row), kept, 0);
                singleton_columns.resize(span.len() + 1, 0);
                singleton_values.resize(span.len() + 1, 0.0);
                // Each entry is written to both lists, to avoid an unpredictable branch.
                for (&j, x) in indices[span.clone()].iter().zip(&stored[span]) {
                    let merged_column = merged_columns[j as usize];
                    (columns[kept], values[kept], singleton_columns[singleton_count], singleton_values[singleton_count]) = (merged_column, x.widen(), j as usize, x.widen());
                    kept += usize::from(merged_column != SINGLETON);
                    singleton_count += usize::from(merged_column == SINGLETON);
                }
                let (singleton_values, max_abs) = (&singleton_values[..singleton_count], blas1::max_abs(&singleton_values[..singleton_count]).max(f64::MIN_POSITIVE));
                let length = max_abs * singleton_values.iter().map(|x| (x / max_abs).powi(2)).sum::<f64>().sqrt();
                if length != 0.0 {
                    let merged_column = shared_count + row as u32;
                    (columns[kept], values[kept], kept) = (merged_column, length, kept + 1);
                    singleton_factors.extend(singleton_columns.iter().zip(singleton_values).map(|(&j, x)| (j, merged_column, x / length)));
                }
                lengths.push((kept - first) as u64);
            });
            columns.truncate(kept);
            values.truncate(kept);
            ((lengths, columns, values), singleton_factors)
        });

        let (rows, singleton_factors): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut factors: Vec<f64> = merged_columns
            .iter()
            .map(|&merged_column| f64::from(merged_column != SINGLETON))
            .collect();
        merged_columns
            .iter_mut()
            .for_each(|merged_column| *merged_column *= u32::from(*merged_column != SINGLETON));
        for (j, merged_column, factor) in singleton_factors.into_iter().flatten() {
            (merged_columns[j], factors[j]) = (merged_column, factor);
        }
        let columns = shared_count as usize + self.row_count();
        Some((
            Sparse::concatenate(rows, columns, Order::Rows),
            SingletonColumnMap { merged_columns, factors, columns },
        ))
    }
}

impl SingletonColumnMap {
    /// Converts coefficients of the merged design to those of the original. Intercepts are kept.
    pub fn to_original(&self, w: &[f64], output_count: usize) -> Vec<f64> {
        let mut original = vec![0.0; self.merged_columns.len() * output_count];
        for (column, (&merged_column, factor)) in
            original.chunks_mut(output_count).zip(self.merged_columns.iter().zip(&self.factors))
        {
            blas1::axpy_small(column, *factor, &w[merged_column as usize * output_count..]);
        }
        original.extend(&w[self.columns * output_count..]);
        original
    }

    /// Returns the minimum-norm coefficients of the merged design that give the same scores.
    pub fn to_merged(&self, w: &[f64], output_count: usize) -> Vec<f64> {
        let mut merged = vec![0.0; self.columns * output_count];
        for (column, (&merged_column, factor)) in
            w.chunks(output_count).zip(self.merged_columns.iter().zip(&self.factors))
        {
            blas1::axpy_small(
                &mut merged[merged_column as usize * output_count..][..output_count],
                *factor,
                column,
            );
        }
        merged.extend(&w[self.merged_columns.len() * output_count..]);
        merged
    }
}
