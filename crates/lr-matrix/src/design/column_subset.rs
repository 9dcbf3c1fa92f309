//! Copies of column subsets.

use std::sync::Arc;

use lr_runtime::blas1;
use lr_runtime::thread_pool::{self, MAX_TASK_COUNT};

use crate::storage::categorical::Mixed;
use crate::storage::dense::{Dense, Selection};
use crate::storage::index_set::IndexSet;
use crate::storage::matrix::{Storage, by_storage};
use crate::storage::sparse::{Indices, Sparse, by_index};
use crate::storage::strided::StridedSlices;
use crate::{Design, Matrix, Order, Real, Scaling};

/// The entries that are worth copying on another thread.
const MIN_TASK_ENTRIES: usize = 25_000;

/// The stored columns of a subset, with their scaling. Any intercept follows them.
pub struct ColumnSelection {
    columns: Vec<u32>,
    centres: Vec<f64>,
    scales: Vec<f64>,
}

impl ColumnSelection {
    pub fn new(design: &Design, columns: impl Iterator<Item = usize>) -> Self {
        let columns: Vec<u32> =
            columns.filter(|&j| j < design.feature_count()).map(|j| j as u32).collect();
        let scaling = design.scaling.as_deref();
        let centres =
            columns.iter().map(|&j| scaling.map_or(0.0, |s| s.centres[j as usize])).collect();
        let scales =
            columns.iter().map(|&j| scaling.map_or(1.0, |s| s.scales[j as usize])).collect();
        Self { columns, centres, scales }
    }

    /// Replaces each column by its index in `dense_columns`, which must contain it.
    pub fn reindex(mut self, dense_columns: &[u32]) -> Self {
        for column in &mut self.columns {
            *column = dense_columns.partition_point(|dense_column| dense_column < column) as u32;
        }
        self
    }

    /// Maps each of `column_count` columns to one more than its position, or to 0 if it is not chosen.
    fn map_positions(&self, column_count: usize) -> Vec<u32> {
        let mut positions = vec![0; column_count];
        self.columns.iter().zip(1..).for_each(|(&j, position)| positions[j as usize] = position);
        positions
    }

    fn iter_columns(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().map(|&j| j as usize)
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn selection(&self) -> Selection<'_> {
        let columns = IndexSet::from_list(&self.columns);
        Selection { columns, centres: &self.centres, scales: &self.scales }
    }
}

impl Design<'_> {
    /// Returns a scaled copy of `columns`, which must ascend. One-hot columns stay codes, and the
    /// returned view scales them.
    pub fn select_columns(&self, columns: &[usize]) -> Design<'static> {
        let subset = ColumnSelection::new(self, columns.iter().copied());
        let has_intercept = subset.count() < columns.len();
        let storage = by_storage!(self.matrix,
            dense => Storage::Dense64(self.copy_dense(dense, &subset, self.copy_order(subset.count()))),
            sparse => Storage::Sparse64(self.copy_sparse(sparse, &subset)),
            mixed => {
                let scaling = Arc::new(self.build_code_scaling(mixed, subset.iter_columns()));
                return Design::new(&self.copy_mixed(mixed, &subset), has_intercept).scaled(scaling);
            },
        );
        Design::new(&Matrix(storage), has_intercept)
    }

    /// A copy is fastest in its source's layout, but short rows are slow to read.
    fn copy_order(&self, columns: usize) -> Order {
        if columns < 64 { Order::Columns } else { self.matrix.order() }
    }

    /// Returns a scaled, column-major copy of `columns`, which must ascend.
    pub fn copy_columns(&self, columns: &[usize]) -> ColumnSubset {
        let subset = ColumnSelection::new(self, columns.iter().copied());
        let stored = by_storage!(self.matrix,
            dense => Stored::Dense(self.copy_dense(dense, &subset, Order::Columns).slices),
            sparse => Stored::Sparse(self.copy_sparse(sparse, &subset).reordered()),
            mixed => {
                let one_hot = self.copy_codes(mixed, &subset).reordered();
                let (dense_positions, dense) = self.copy_dense_block(mixed, &subset, Order::Columns);
                Stored::Mixed { dense_positions, dense: dense.slices, one_hot }
            },
        );
        ColumnSubset { stored, count: subset.count(), ones: vec![1.0; self.row_count()] }
    }

    fn copy_dense<T: Real>(
        &self,
        dense: &Dense<T>,
        subset: &ColumnSelection,
        order: Order,
    ) -> Dense<'static, f64> {
        let (count, length) = order.orient(self.row_count(), subset.count());
        let mut values = vec![0.0; count * length];
        // A transposing task reads a cache line of every row, and so should use all of it.
        let max_task_count =
            if order == dense.order { MAX_TASK_COUNT } else { count.div_ceil(16).max(2) };
        let slices =
            count.div_ceil((values.len() / MIN_TASK_ENTRIES).clamp(1, max_task_count)).max(1);
        thread_pool::map(
            values.chunks_mut((slices * length).max(1)).enumerate(),
            |(index, into)| {
                let part = index * slices..count.min((index + 1) * slices);
                let (mut rows, mut selection) = (self.row_indices(), subset.selection());
                if order == Order::Rows {
                    rows = rows.part(part);
                } else {
                    (selection.centres, selection.scales) =
                        (&selection.centres[part.start..], &selection.scales[part.start..]);
                    selection.columns = selection.columns.part(part);
                }
                dense.pack(rows, selection, order, length, into);
            },
        );
        Dense { slices: StridedSlices::new(values.into(), count, length), order }
    }

    /// Returns the scaling of a copy of `columns` in which only the dense values have been scaled.
    pub(crate) fn build_code_scaling(
        &self,
        mixed: &Mixed,
        columns: impl Iterator<Item = usize>,
    ) -> Scaling {
        let get_scale = |j: usize| if mixed.is_dense_column(j) { 1.0 } else { self.scale_one(j) };
        let scales = Vec::from_iter(columns.map(get_scale));
        let mut scaling = Scaling::identity(scales.len());
        scaling.scales = scales;
        scaling
    }

    /// Returns the positions in `subset` of its dense columns, and a scaled copy of those.
    fn copy_dense_block(
        &self,
        mixed: &Mixed,
        subset: &ColumnSelection,
        order: Order,
    ) -> (Vec<u32>, Dense<'static, f64>) {
        let (positions, columns): (Vec<u32>, Vec<usize>) =
            (0..).zip(subset.iter_columns()).filter(|&(_, j)| mixed.is_dense_column(j)).unzip();
        let dense_subset =
            ColumnSelection::new(self, columns.into_iter()).reindex(&mixed.dense_columns);
        (positions, self.copy_dense(&mixed.dense, &dense_subset, order))
    }

    /// Returns a mixed copy of `subset`, in which only the dense values are scaled.
    fn copy_mixed(&self, mixed: &Mixed, subset: &ColumnSelection) -> Matrix<'static> {
        let (dense_positions, dense) = self.copy_dense_block(mixed, subset, Order::Rows);
        let positions = subset.map_positions(mixed.column_count + 1);
        // A column that is not chosen has the position 0, which wraps to `NO_COLUMN`.
        let map_code =
            |&code: &u32| positions[mixed.column_count.min(code as usize)].wrapping_sub(1);
        let codes = Vec::from_iter(mixed.select_codes(self.row_indices()).iter().map(map_code));
        let copy = Mixed::new(
            dense_positions.into(),
            dense.slices,
            mixed.block_count,
            codes.into(),
            subset.count(),
        );
        Matrix(Storage::Mixed(copy.expect("the columns of a valid matrix are valid")))
    }

    /// Returns a scaled CSR copy of `subset`, in which the dense columns are empty.
    fn copy_codes(&self, mixed: &Mixed, subset: &ColumnSelection) -> Sparse<'static, f64> {
        let positions = subset.map_positions(mixed.column_count);
        let (mut indptr, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in 0..self.row_count() {
            for j in
                mixed.iter_code_columns(self.row_indices().get(row)).filter(|&j| positions[j] != 0)
            {
                columns.push(positions[j] - 1);
                values.push(self.scale_one(j));
            }
            indptr.push(columns.len() as u64);
        }
        // The indices need not ascend, since the only use is to reorder them.
        Sparse::assemble(indptr, columns, values, subset.count(), Order::Rows)
    }

    fn copy_sparse<T: Real>(
        &self,
        sparse: &Sparse<T>,
        subset: &ColumnSelection,
    ) -> Sparse<'static, f64> {
        let positions = subset.map_positions(sparse.length);
        let stored = &sparse.values[..];
        let parts = thread_pool::map(self.chunks(1, false), |chunk| {
            let (mut lengths, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let mut hits = Vec::new();
            by_index!(&sparse.indices, indices => for row in chunk {
                let span = sparse.span(self.row_indices().get(row));
                hits.resize(hits.len().max(span.len()), (0, 0));
                // Branchless, since whether a column is selected is unpredictable.
                let mut hit_count = 0;
                for (at, &j) in span.clone().zip(&indices[span]) {
                    hits[hit_count] = (positions[j as usize], at);
                    hit_count += usize::from(positions[j as usize] != 0);
                }
                lengths.push(hit_count as u64);
                columns.extend(hits[..hit_count].iter().map(|&(position, _)| position - 1));
                values.extend(hits[..hit_count].iter().map(|&(position, at)| {
                    (stored[at].widen() - subset.centres[position as usize - 1]) * subset.scales[position as usize - 1]
                }));
            });
            (lengths, columns, values)
        });
        Sparse::concatenate(parts, subset.count(), Order::Rows)
    }
}

enum Stored {
    Dense(StridedSlices<'static, f64>),
    Sparse(Sparse<'static, f64>),
    Mixed {
        dense_positions: Vec<u32>,
        dense: StridedSlices<'static, f64>,
        one_hot: Sparse<'static, f64>,
    },
}

/// A column-major copy for coordinate descent. Associated vectors have one entry per row.
pub struct ColumnSubset {
    stored: Stored,
    count: usize,
    ones: Vec<f64>,
}

impl ColumnSubset {
    /// Returns column `j`'s values, and their row indices if it is sparse.
    #[inline]
    fn column(&self, j: usize) -> (&[f64], Option<&[u32]>) {
        match &self.stored {
            _ if j == self.count => (&self.ones, None),
            Stored::Dense(slices) => (slices.get(j), None),
            Stored::Mixed { dense_positions, dense, .. }
                if let Ok(index) = dense_positions.binary_search(&(j as u32)) =>
            {
                (dense.get(index), None)
            }
            Stored::Sparse(sparse) | Stored::Mixed { one_hot: sparse, .. } => match &sparse.indices
            {
                Indices::Short(rows) => {
                    (&sparse.values[sparse.span(j)], Some(&rows[sparse.span(j)]))
                }
                Indices::Long(_) => unreachable!("copies have short indices"),
            },
        }
    }

    /// The number of stored entries.
    pub fn entry_count(&self) -> usize {
        match &self.stored {
            Stored::Dense(slices) => slices.count() * slices.length(),
            Stored::Sparse(sparse) => sparse.values.len(),
            Stored::Mixed { dense, one_hot, .. } => {
                dense.count() * dense.length() + one_hot.values.len()
            }
        }
    }

    /// Maps `items`, each of which reads about one column, on as many threads as that work justifies.
    pub fn map_in_parallel<T: Sync>(
        &self,
        items: &[T],
        compute: impl Fn(&T) -> f64 + Sync,
    ) -> Vec<f64> {
        let work = self.entry_count() / self.count.max(1) * items.len();
        let parts =
            thread_pool::split(items.len(), (work / MIN_TASK_ENTRIES).min(MAX_TASK_COUNT), 1);
        thread_pool::map(parts, |part| Vec::from_iter(items[part].iter().map(&compute))).concat()
    }

    /// Calls `visit(row, value)` on each of column `j`'s entries.
    #[inline]
    pub fn for_each(&self, j: usize, mut visit: impl FnMut(usize, f64)) {
        match self.column(j) {
            (values, None) => values.iter().enumerate().for_each(|(i, &x)| visit(i, x)),
            (values, Some(rows)) => {
                rows.iter().zip(values).for_each(|(&i, &x)| visit(i as usize, x))
            }
        }
    }

    /// `Σᵢ x[i]·v[i]` for column `j`.
    pub fn dot(&self, j: usize, v: &[f64]) -> f64 {
        match self.column(j) {
            (values, None) => blas1::dot(values, v),
            (values, Some(rows)) => lr_runtime::sparse_row::dot(rows, values, v),
        }
    }

    /// `v[i] += factor·weights[i]·x[i]` for column `j`.
    pub fn add_weighted(&self, j: usize, factor: f64, weights: &[f64], v: &mut [f64]) {
        match self.column(j) {
            (values, None) => lr_runtime::simd::vectorized(
                #[inline(always)]
                || {
                    for ((v, x), weight) in v.iter_mut().zip(values).zip(weights) {
                        *v += factor * weight * x;
                    }
                },
            ),
            _ => self.for_each(j, |i, x| v[i] += factor * weights[i] * x),
        }
    }
}
