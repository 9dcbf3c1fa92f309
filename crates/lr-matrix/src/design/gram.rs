//! Gram matrices, kernel matrices and quadratic forms.

use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par};
use lr_linalg::{MAX_UNTILED_SIZE, add_outer_products};
use lr_runtime::blas1;
use lr_runtime::cancellation;
use lr_runtime::simd::vectorized;
use lr_runtime::thread_pool::{self, MAX_TASK_COUNT};

use crate::design::column_subset::ColumnSelection;
use crate::storage::dense::Dense;
use crate::storage::index_set::IndexSet;
use crate::storage::matrix::{Storage, by_storage};
use crate::storage::sparse::{Sparse, by_index};
use crate::{Design, Matrix, Order, Real};

/// The rows per packed panel.
pub const PANEL: usize = 256;
/// The panels that are packed before a tiled product, which bounds the threads that pack.
const BATCH_PANEL_COUNT: usize = 16;
/// The multiply-adds that justify a task.
const MIN_TASK_WORK: usize = 1_000_000;
/// A task's own matrix costs about this many multiply-adds per entry to clear, convert and add up.
const TASK_WORK_PER_ENTRY: usize = 1000;

/// With fewer dense columns than this, `f32` would not make a mixed product faster.
const MIN_SINGLE_PRECISION_COLUMNS: usize = 32;

/// The precision of a dense product. Single is twice as fast, and accurate enough for a search
/// direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f64`.
    Double,
}

/// The columns `factors[k]·x[j]` for some pairs `(j, k)`, over some rows.
pub struct Weighted<'a> {
    pub rows: &'a [u32],
    pub factors: &'a [f64],
    pub output_count: usize,
    pub on: &'a [usize],
}

impl Design<'_> {
    /// Returns the full symmetric matrix `Σᵢ vᵢvᵢᵀ` over `rows`. For each `j * output_count + k` in `on`, `vᵢ`
    /// has the entry `x[rows[i]][j] · factors[i * output_count + k]`.
    pub fn gram(
        &self,
        rows: &[u32],
        factors: &[f64],
        output_count: usize,
        on: &[usize],
        precision: Precision,
    ) -> Vec<f64> {
        let rows = self.map_rows(rows);
        let size = on.len();
        let row_length = if self.matrix.is_sparse() {
            size.min(4 * output_count * self.entry_count() / self.row_count().max(1))
        } else {
            size
        };
        let work = rows.len() * row_length * (row_length + 64);
        let task_count = choose_task_count(work, size, self.matrix.is_sparse());
        let parts = thread_pool::map(thread_pool::split(rows.len(), task_count, 8), |part| {
            let factors = &factors[part.start * output_count..part.end * output_count];
            let weighted = Weighted { rows: &rows[part], factors, output_count, on };
            by_storage!(self.matrix,
                dense => {
                    let subset = ColumnSelection::new(self, on.iter().map(|coefficient| coefficient / output_count));
                    let order = choose_panel_order(size, dense.order);
                    match precision {
                        Precision::Single => compute_dense_gram::<_, f32>(dense, &subset, &weighted, order, |_, _, _| ()),
                        Precision::Double => compute_dense_gram::<_, f64>(dense, &subset, &weighted, order, |_, _, _| ()),
                    }
                },
                sparse => self.compute_sparse_gram(sparse, &weighted),
                mixed => match precision {
                    Precision::Single if mixed.dense_columns.len() >= MIN_SINGLE_PRECISION_COLUMNS => {
                        self.compute_mixed_gram::<f32>(mixed, &weighted)
                    }
                    _ => self.compute_mixed_gram::<f64>(mixed, &weighted),
                },
            )
        });
        sum_symmetric(parts, size)
    }

    /// The most additions that a term goes through in [`Self::gram`] over `row_count` rows.
    pub fn bound_gram_depth(row_count: usize, is_sparse: bool) -> usize {
        // A dense product adds up each panel first. The parts of two nested partitions are added last.
        if is_sparse {
            row_count
        } else {
            row_count.min(PANEL + row_count / PANEL + 2 * MAX_TASK_COUNT)
        }
    }

    fn compute_sparse_gram<T: Real>(&self, sparse: &Sparse<T>, weighted: &Weighted) -> Vec<f64> {
        let Weighted { rows, factors, output_count, on } = *weighted;
        let (size, features) = (on.len(), self.feature_count());
        // Column `j` has the positions `offsets[j]..offsets[j + 1]` of `on`.
        let only_intercepts = on.first().is_none_or(|&first| first >= features * output_count);
        let skipped = if only_intercepts { features } else { 0 };
        let mut offsets = vec![0_u32; features + 2 - skipped];
        on.iter().for_each(|coefficient| offsets[coefficient / output_count + 1 - skipped] += 1);
        (1..offsets.len()).for_each(|j| offsets[j] += offsets[j - 1]);
        let outputs: Vec<usize> = on.iter().map(|coefficient| coefficient % output_count).collect();

        let mut gram = vec![0.0; size * size];
        let mut entries = vec![(0, 0.0); size + 1];
        let stored = &sparse.values[..];
        by_index!(&sparse.indices, indices => for (&row, factors) in rows.iter().zip(factors.chunks(output_count)) {
            let mut entry_count = 0;
            let mut add = |j: usize, x: f64| {
                let positions = offsets[j - skipped] as usize..offsets[j + 1 - skipped] as usize;
                if let [factor] = factors {
                    // Branchless, since whether a column is selected is unpredictable.
                    entries[entry_count] = (positions.start, x * factor);
                    entry_count += positions.end - positions.start;
                } else {
                    for position in positions {
                        entries[entry_count] = (position, x * factors[outputs[position]]);
                        entry_count += 1;
                    }
                }
            };
            if !only_intercepts {
                let span = sparse.span(row as usize);
                for (&j, x) in indices[span.clone()].iter().zip(&stored[span]) {
                    let j = j as usize;
                    add(j, self.scaling.as_ref().map_or(x.widen(), |s| (x.widen() - s.centres[j]) * s.scales[j]));
                }
            }
            add(features, 1.0);
            let entries = &entries[..entry_count];
            for (at, &(a, x)) in entries.iter().enumerate() {
                let slice = &mut gram[a * size..][..size];
                entries[at..].iter().for_each(|&(b, y)| slice[b] += x * y);
            }
        });
        gram
    }

    /// Returns `xᵢᵀ·gram·xᵢ` for each row.
    pub fn quadratic_forms(&self, gram: &[f64]) -> Vec<f64> {
        let size = self.column_count();
        let parts =
            thread_pool::map(thread_pool::split(self.row_count(), MAX_TASK_COUNT, PANEL), |part| {
                let (mut indptr, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
                let (mut forms, mut products) = (Vec::with_capacity(part.len()), Vec::new());
                for rows in Vec::from_iter(part.start as u32..part.end as u32).chunks(PANEL) {
                    self.gather(rows, &mut indptr, &mut columns, &mut values);
                    if !self.matrix.is_sparse() {
                        row_products(&values, gram, size, &mut products);
                        let pairs = values.chunks(size).zip(products.chunks(size));
                        forms.extend(pairs.map(|(row, product)| blas1::dot(row, product)));
                        continue;
                    }
                    forms.extend(indptr.windows(2).map(|ends| {
                        let row = (ends[0] as usize..ends[1] as usize)
                            .map(|at| (columns[at] as usize, values[at]));
                        let product = |a: usize| {
                            row.clone().map(|(b, y)| gram[a * size + b] * y).sum::<f64>()
                        };
                        row.clone().map(|(a, x)| x * product(a)).sum::<f64>()
                    }));
                }
                forms
            });
        parts.concat()
    }

    /// Returns the full matrix `X·diag(weights)·Xᵀ`.
    pub fn kernel(&self, weights: &[f64]) -> Vec<f64> {
        let (size, features) = (self.row_count(), self.feature_count());
        let ranges =
            thread_pool::split(features, choose_task_count(features * size * size, size, false), 8);
        let parts = by_storage!(self.matrix, dense => thread_pool::map(ranges, |part| {
            let (mut gram, mut panel) = (vec![0.0; size * size], vec![0.0; PANEL * size]);
            for start in part.clone().step_by(PANEL).take_while(|_| !cancellation::is_cancelled()) {
                let columns = start..part.end.min(start + PANEL);
                let mut selection = self.selection();
                let scales: Vec<f64> = columns.clone().map(|j| selection.scales[j] * weights[j].sqrt()).collect();
                selection.columns = selection.columns.part(columns.clone());
                (selection.centres, selection.scales) = (&selection.centres[start..], &scales);
                let panel = &mut panel[..columns.len() * size];
                dense.pack(self.row_indices(), selection, dense.order, dense.order.orient(size, columns.len()).1, panel);
                let view = match dense.order {
                    Order::Rows => MatRef::from_row_major_slice(panel, size, columns.len()),
                    Order::Columns => MatRef::from_column_major_slice(panel, size, columns.len()),
                };
                add_outer_products(MatMut::from_column_major_slice_mut(&mut gram, size, size), &[view], 1.0);
            }
            gram
        }), _ => return self.compute_sparse_kernel(weights), _ => return self.compute_sparse_kernel(weights));
        let mut kernel = sum_symmetric(parts, size);
        if self.intercept {
            kernel.iter_mut().for_each(|entry| *entry += weights[features]);
        }
        kernel
    }

    /// The kernel is the Gram matrix of the transpose.
    fn compute_sparse_kernel(&self, weights: &[f64]) -> Vec<f64> {
        let (mut indptr, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        self.gather(
            &Vec::from_iter(0..self.row_count() as u32),
            &mut indptr,
            &mut columns,
            &mut values,
        );
        let indptr = indptr.into_iter().map(u64::from).collect();
        let transpose =
            Sparse::assemble(indptr, columns, values, self.column_count(), Order::Columns)
                .reordered();
        let used = Vec::from_iter(
            (0..self.column_count() as u32).filter(|&j| !transpose.span(j as usize).is_empty()),
        );
        let roots = Vec::from_iter(used.iter().map(|&j| weights[j as usize].sqrt()));
        let all = Vec::from_iter(0..self.row_count());
        Design::new(&Matrix(Storage::Sparse64(transpose)), false).gram(
            &used,
            &roots,
            1,
            &all,
            Precision::Double,
        )
    }
}

/// Writes the row-major matrix `a·bᵀ` to `products`.
pub fn row_products(a: &[f64], b: &[f64], columns: usize, products: &mut Vec<f64>) {
    let [a, b] =
        [a, b].map(|rows| MatRef::from_row_major_slice(rows, rows.len() / columns, columns));
    products.resize(a.nrows() * b.nrows(), 0.0);
    let products = MatMut::from_column_major_slice_mut(products, b.nrows(), a.nrows());
    faer::linalg::matmul::matmul(products, Accum::Replace, b, a.transpose(), 1.0, Par::Seq);
}

/// Returns the order in which to pack panels of `size` columns from storage in `source_order`.
pub fn choose_panel_order(size: usize, source_order: Order) -> Order {
    if size < 24 { Order::Columns } else { source_order }
}

/// Multiplies panels that are packed in `order`. `visit_panel` gets each row-major panel's rows,
/// factors and weighted entries, the last two divided by [`compute_factor_scale`].
pub fn compute_dense_gram<T: Real, U: Real + RealField>(
    dense: &Dense<T>,
    subset: &ColumnSelection,
    weighted: &Weighted,
    order: Order,
    mut visit_panel: impl FnMut(&[u32], &[U], &[U]),
) -> Vec<f64> {
    let Weighted { rows, factors, output_count, on } = *weighted;
    let outputs: Vec<usize> = on.iter().map(|coefficient| coefficient % output_count).collect();
    let (size, stored) = (on.len(), subset.count());
    // Factors are scaled to at most one, and negligible ones flushed to zero, to stay in `f32`'s range.
    let largest = compute_factor_scale(factors);
    let inverse = largest.recip();
    let negligible = if size_of::<U>() == 4 { 1e-12 * largest } else { 0.0 };
    let relative =
        |factor: f64| U::narrow(if factor.abs() < negligible { 0.0 } else { factor * inverse });

    let pack_panel = |rows: &[u32], factors: &[f64], panel: &mut [U]| {
        let (height, mut multipliers) = (rows.len(), Vec::new());
        let stride = order.orient(height, size).1;
        dense.pack(IndexSet::from_list(rows), subset.selection(), order, stride, panel);
        if order == Order::Rows {
            multipliers.extend(factors.iter().map(|&factor| relative(factor)));
            vectorized(
                #[inline(always)]
                || {
                    for (row, multipliers) in
                        panel.chunks_mut(size).zip(multipliers.chunks(output_count))
                    {
                        row[stored..].fill(U::narrow(1.0));
                        match *multipliers {
                            [only] => row.iter_mut().for_each(|x| *x *= only),
                            _ => row
                                .iter_mut()
                                .zip(&outputs)
                                .for_each(|(x, &k)| *x *= multipliers[k]),
                        }
                    }
                },
            );
        } else {
            for k in 0..output_count {
                multipliers.extend(factors.chunks_exact(output_count).map(|row| relative(row[k])));
            }
            panel[stored * height..].fill(U::narrow(1.0));
            for (column, &k) in panel.chunks_mut(height).zip(&outputs) {
                column.iter_mut().zip(&multipliers[k * height..]).for_each(|(x, &by)| *x *= by);
            }
        }
        multipliers
    };

    if size == 0 {
        // A mixed product with no dense column still visits each panel's rows.
        for (rows, factors) in rows.chunks(PANEL).zip(factors.chunks(PANEL * output_count)) {
            visit_panel(rows, &Vec::from_iter(factors.iter().map(|&factor| relative(factor))), &[]);
        }
        return Vec::new();
    }
    let batch_length = PANEL * if size > MAX_UNTILED_SIZE { BATCH_PANEL_COUNT } else { 1 };
    let mut gram = vec![U::default(); size * size];
    let mut buffer = vec![U::default(); batch_length.min(rows.len()) * size];
    let batches = rows.chunks(batch_length).zip(factors.chunks(batch_length * output_count));
    for (rows, factors) in batches.take_while(|_| !cancellation::is_cancelled()) {
        let buffer = &mut buffer[..rows.len() * size];
        let sources = rows.chunks(PANEL).zip(factors.chunks(PANEL * output_count));
        let multipliers = thread_pool::map(
            sources.zip(buffer.chunks_mut(PANEL * size)),
            |((rows, factors), panel)| pack_panel(rows, factors, panel),
        );
        let panels = Vec::from_iter(buffer.chunks(PANEL * size).map(|panel| match order {
            Order::Rows => MatRef::from_column_major_slice(panel, size, panel.len() / size),
            Order::Columns => MatRef::from_row_major_slice(panel, size, panel.len() / size),
        }));
        let sums = MatMut::from_column_major_slice_mut(&mut gram, size, size);
        add_outer_products(sums, &panels, U::narrow(1.0));
        let panels = rows.chunks(PANEL).zip(&multipliers).zip(buffer.chunks(PANEL * size));
        for ((rows, multipliers), panel) in panels.filter(|_| order == Order::Rows) {
            visit_panel(rows, multipliers, panel);
        }
    }
    let mut widened = vec![0.0; size * size];
    blas1::for_each_block(&mut widened, 1, &|start, block| {
        let sums = block.iter_mut().zip(&gram[start..]);
        sums.for_each(|(entry, sum)| *entry = sum.widen() * largest * largest);
    });
    widened
}

/// Returns the largest magnitude among `factors`, or the least normal number if that is larger.
pub fn compute_factor_scale(factors: &[f64]) -> f64 {
    blas1::max_abs(factors).max(f64::MIN_POSITIVE)
}

/// Returns the task count for `work` multiply-adds, when each task needs its own matrix.
fn choose_task_count(work: usize, size: usize, is_sparse: bool) -> usize {
    if !is_sparse && size > MAX_UNTILED_SIZE {
        // The product divides the matrix itself among threads.
        return 1;
    }

    let affordable = (work / (TASK_WORK_PER_ENTRY * size * size).max(1)).clamp(2, MAX_TASK_COUNT);
    1 << (work / MIN_TASK_WORK).clamp(1, affordable).ilog2()
}

/// Adds lower triangles in order, and mirrors the sum.
fn sum_symmetric(parts: Vec<Vec<f64>>, size: usize) -> Vec<f64> {
    /// Rows that are mirrored together, so that each cache line is read once.
    const BAND_HEIGHT: usize = 16;
    let mut gram = blas1::sum_vectors(parts);

    let (mut targets, sources): (Vec<&mut [f64]>, Vec<&mut [f64]>) =
        gram.chunks_mut(size.max(1)).enumerate().map(|(i, row)| row.split_at_mut(i)).unzip();
    let bands = targets.chunks_mut(BAND_HEIGHT).enumerate();
    thread_pool::map_if(size > MAX_UNTILED_SIZE, bands, |(index, band)| {
        let first = index * BAND_HEIGHT;
        for (j, source) in sources[..first + band.len()].iter().enumerate() {
            let rows = (first..).zip(&mut *band).skip((j + 1).saturating_sub(first));
            rows.for_each(|(i, target)| target[j] = source[i - j]);
        }
    });
    gram
}
