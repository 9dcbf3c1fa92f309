//! A view of a matrix: a row subset, scaled, with an intercept column.

pub(crate) mod categorical_gram;
pub(crate) mod column_subset;
mod compression;
pub(crate) mod gram;
pub(crate) mod matrix_operations;
mod moment_pass;
pub(crate) mod scaling;
pub(crate) mod singleton_columns;
pub(crate) mod tile;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use lr_runtime::Float;
use lr_runtime::prefetch;
use lr_runtime::simd::vectorized;
use lr_runtime::thread_pool::{self, MAX_TASK_COUNT};

use crate::storage::categorical::Mixed;
use crate::storage::dense::Selection;
use crate::storage::index_set::IndexSet;
use crate::storage::matrix::by_storage;
use crate::storage::sparse::{Sparse, by_index};
use crate::{Matrix, Order, Real, Scaling};

/// A design matrix. Views are cheap to create and copy no values.
#[derive(Debug, Clone)]
pub struct Design<'a> {
    pub(crate) matrix: Matrix<'a>,
    rows: Option<Arc<[u32]>>,
    pub(crate) scaling: Option<Arc<Scaling>>,
    /// Replaces a missing `scaling` when values are copied.
    identity: Arc<OnceLock<Scaling>>,
    /// The unscaled design, if `matrix` is a [compressed](Self::compress) copy of it.
    original: Option<Arc<Design<'a>>>,
    pub(crate) intercept: bool,
    pub(crate) squared: bool,
    /// Whether tiles are row-major copies, whose products are general matrix products.
    pub(crate) uses_gemm: bool,
}

impl<'a> Design<'a> {
    /// The whole matrix, followed by a column of ones if `intercept`. See [`Matrix::to_row_accessible`].
    pub fn new(matrix: &Matrix<'a>, intercept: bool) -> Self {
        let matrix = matrix.to_row_accessible();
        Self {
            matrix,
            rows: None,
            scaling: None,
            identity: Arc::default(),
            original: None,
            intercept,
            squared: false,
            uses_gemm: false,
        }
    }

    /// These rows of the view, in this order.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        Self { rows: Some(self.map_rows(rows).into()), ..self.clone() }
    }

    /// The view with or without an intercept column.
    pub fn with_intercept(&self, intercept: bool) -> Self {
        Self { intercept, ..self.clone() }
    }

    /// The view with its stored columns scaled.
    pub fn scaled(&self, scaling: Arc<Scaling>) -> Self {
        Self { scaling: Some(scaling), ..self.unscaled() }
    }

    /// The view with its columns as they are stored.
    pub fn unscaled(&self) -> Self {
        let Some(original) = &self.original else { return Self { scaling: None, ..self.clone() } };
        let original =
            Self { intercept: self.intercept, squared: self.squared, ..Self::clone(original) };
        match &self.rows {
            Some(rows) => original.select_rows(rows),
            None => original,
        }
    }

    /// The view with each entry squared, as tiles read it.
    pub fn squared(&self) -> Self {
        Self { squared: true, ..self.clone() }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_indices().count()
    }

    /// The number of columns, including the intercept.
    pub fn column_count(&self) -> usize {
        self.feature_count() + usize::from(self.intercept)
    }

    /// The number of stored columns.
    pub fn feature_count(&self) -> usize {
        self.matrix.shape().1
    }

    /// The approximate number of entries that a pass reads, including the intercept's.
    pub fn entry_count(&self) -> usize {
        let fraction = self.row_count() as f64 / self.matrix.shape().0.max(1) as f64;
        (self.matrix.entry_count() as f64 * fraction) as usize
            + usize::from(self.intercept) * self.row_count()
    }

    /// The storage behind the view.
    pub fn matrix(&self) -> &Matrix<'a> {
        &self.matrix
    }

    /// Returns the largest stored magnitude if the storage is CSR, where it is cheap to compute.
    pub fn find_max_sparse_entry(&self) -> Option<f64> {
        by_storage!(self.matrix, _ => None, sparse => Some(vectorized(#[inline(always)] || {
            // Magnitudes are ordered as their bits are, and an integer maximum vectorizes.
            f64::from_bits(sparse.values.iter().fold(0, |max, x| x.widen().abs().to_bits().max(max)))
        })), _ => None)
    }

    /// The magnitude of each column's centre in scaled units; empty if the view is not scaled.
    pub fn scaled_centres(&self) -> Vec<f64> {
        self.scaling.iter().flat_map(|scaling| scaling.scaled_centres()).copied().collect()
    }

    /// Returns a bound on the number of entries that a row stores, the intercept's included.
    pub fn compute_max_row_length(&self) -> usize {
        let stored = by_storage!(self.matrix, _ => self.feature_count(), sparse => {
            let rows = self.row_indices();
            (0..rows.count()).map(|i| sparse.span(rows.get(i)).len()).max().unwrap_or(0)
        }, mixed => mixed.get_max_row_length());
        stored + usize::from(self.intercept)
    }

    pub(crate) fn row_indices(&self) -> IndexSet<'_> {
        self.rows.as_deref().map_or(IndexSet::all(self.matrix.shape().0), IndexSet::List)
    }

    /// Maps rows of the view to rows of the matrix.
    pub(crate) fn map_rows<'r>(&self, rows: &'r [u32]) -> Cow<'r, [u32]> {
        match &self.rows {
            Some(selected) => rows.iter().map(|&row| selected[row as usize]).collect(),
            None => Cow::Borrowed(rows),
        }
    }

    /// Every stored column.
    pub(crate) fn selection(&self) -> Selection<'_> {
        let identity = || self.identity.get_or_init(|| Scaling::identity(self.feature_count()));
        let Scaling { centres, scales, .. } = self.scaling.as_deref().unwrap_or_else(identity);
        Selection { columns: IndexSet::all(self.feature_count()), centres, scales }
    }

    /// Partitions the rows into tasks for a pass with `output_count` outputs per row. The partition depends
    /// only on the shape. A pass that `accumulates` gets fewer tasks, since each has its own
    /// accumulator.
    pub fn chunks(&self, output_count: usize, accumulates: bool) -> Vec<Range<usize>> {
        /// The multiply-adds that justify waking a thread.
        const MIN_TASK_WORK: usize = 60_000;
        /// The cost of a row's loss, in multiply-adds.
        const ROW_WORK: usize = 16;
        /// A task reads this many entries for each sum of its accumulator, to pay for clearing and adding it.
        const MIN_ENTRIES_PER_SUM: usize = 4;
        let work = (self.entry_count() + ROW_WORK * self.row_count()) * output_count;
        // Few tasks are fastest on few cores, so beyond eight their number grows as the root of the work.
        let affordable = work / MIN_TASK_WORK;
        let mut task_count = affordable.min((8 * affordable).isqrt()).min(MAX_TASK_COUNT);
        if accumulates {
            task_count = task_count.min(
                (self.entry_count() / (MIN_ENTRIES_PER_SUM * self.column_count().max(1))).max(2),
            );
        }
        // A power of two divides evenly among the usual numbers of cores.
        thread_pool::split(self.row_count(), 1 << task_count.max(1).ilog2(), self.tile_rows())
    }

    /// Visits the scaled entries of `rows`, including the intercept.
    pub fn for_each_row(
        &self,
        rows: impl IntoIterator<Item = u32>,
        mut visit: impl FnMut(usize, &[u32], &[f64]),
    ) {
        let (mut rows, mut indptr, mut columns, mut values) =
            (rows.into_iter(), Vec::new(), Vec::new(), Vec::new());
        let batch_size = ((1 << 14) * self.row_count() / self.entry_count().max(1)).clamp(1, 256);
        while let batch @ [_, ..] = &Vec::from_iter(rows.by_ref().take(batch_size))[..] {
            self.gather(batch, &mut indptr, &mut columns, &mut values);
            for (&row, ends) in batch.iter().zip(indptr.windows(2)) {
                let span = ends[0] as usize..ends[1] as usize;
                visit(row as usize, &columns[span.clone()], &values[span]);
            }
        }
    }

    /// Writes `rows` in CSR form, scaled, including the intercept.
    pub fn gather(
        &self,
        rows: &[u32],
        indptr: &mut Vec<u32>,
        columns: &mut Vec<u32>,
        values: &mut Vec<f64>,
    ) {
        let rows = self.map_rows(rows);
        let (features, length) = (self.feature_count(), self.column_count());
        by_storage!(self.matrix,
            dense => {
                if indptr.len() != rows.len() + 1 || columns.len() != rows.len() * length {
                    *indptr = (0..=rows.len()).map(|i| (i * length) as u32).collect();
                    *columns = (0..length as u32).collect::<Vec<_>>().repeat(rows.len());
                    *values = vec![1.0; rows.len() * length];
                }
                if dense.order == Order::Rows {
                    for slice in rows.iter().map(|&row| dense.slices.get(row as usize)) {
                        (0..features.min(64)).step_by(8).for_each(|at| prefetch(slice, at));
                    }
                }
                dense.pack(IndexSet::List(&rows), self.selection(), Order::Rows, length, values);
            },
            sparse => self.gather_sparse(sparse, IndexSet::List(&rows), self.intercept, (indptr, columns, values)),
            mixed => self.gather_mixed(mixed, IndexSet::List(&rows), (indptr, columns, values)),
        );
    }

    fn gather_mixed(
        &self,
        mixed: &Mixed,
        rows: IndexSet,
        (indptr, columns, values): (&mut Vec<u32>, &mut Vec<u32>, &mut Vec<f64>),
    ) {
        let capacity = rows.count() * (mixed.get_max_row_length() + usize::from(self.intercept));
        columns.resize(capacity, 0);
        values.resize(capacity, 0.0);
        indptr.clear();
        indptr.push(0);
        mixed.prefetch_scattered_rows(rows);
        let mut end = 0;
        for i in 0..rows.count() {
            let (row_columns, row_values) = (&mut columns[end..], &mut values[end..]);
            let length = mixed.write_row(rows.get(i), row_columns, row_values);
            self.scale_entries(&row_columns[..length], row_values);
            end += length;
            if self.intercept {
                (columns[end], values[end]) = (mixed.column_count as u32, 1.0);
                end += 1;
            }
            indptr.push(end as u32);
        }
        columns.truncate(end);
        values.truncate(end);
    }

    /// Returns the scaled value of an entry of 1 in `column`.
    pub(crate) fn scale_one(&self, column: usize) -> f64 {
        let mut values = [1.0];
        self.scale_entries(&[column as u32], &mut values);
        values[0]
    }

    /// Centres and scales `values`, which are entries of `columns`.
    #[inline(always)]
    fn scale_entries(&self, columns: &[u32], values: &mut [f64]) {
        if let Some(Scaling { centres, scales, .. }) = self.scaling.as_deref() {
            for (x, &j) in values.iter_mut().zip(columns) {
                *x = (*x - centres[j as usize]) * scales[j as usize];
            }
        }
    }

    pub(crate) fn gather_sparse<T: Real>(
        &self,
        sparse: &Sparse<T>,
        rows: IndexSet,
        intercept: bool,
        (indptr, columns, values): (&mut Vec<u32>, &mut Vec<u32>, &mut Vec<f64>),
    ) {
        // Finding every span first lets the cache misses of scattered rows overlap.
        let spans: Vec<_> = (0..rows.count()).map(|i| sparse.span(rows.get(i))).collect();
        let total = spans.iter().map(|span| span.len() + usize::from(intercept)).sum();
        columns.resize(total, 0);
        values.resize(total, 0.0);
        indptr.clear();
        indptr.push(0);
        let stored = &sparse.values[..];
        by_index!(&sparse.indices, indices => {
            for span in &spans {
                prefetch(indices, span.start);
                prefetch(stored, span.start);
                prefetch(stored, span.start + 8);
            }
            let mut end = 0;
            for span in spans {
                let range = end..end + span.len();
                let (row_columns, row_values) = (&mut columns[range.clone()], &mut values[range]);
                end += span.len();
                let entries = indices[span.clone()].iter().zip(&stored[span]);
                for ((column, value), (&j, x)) in row_columns.iter_mut().zip(&mut *row_values).zip(entries) {
                    (*column, *value) = (j as usize as u32, x.widen());
                }
                self.scale_entries(row_columns, row_values);
                if intercept {
                    (columns[end], values[end]) = (sparse.length as u32, 1.0);
                    end += 1;
                }
                indptr.push(end as u32);
            }
        });
    }
}
