//! The pass that computes the moments of the columns.

use lr_runtime::simd::vectorized;
use lr_runtime::thread_pool;

use super::scaling::{ColumnMoments, ColumnSums, select_smaller_nonzero};
use crate::storage::categorical::Mixed;
use crate::storage::dense::Dense;
use crate::storage::index_set::IndexSet;
use crate::storage::matrix::by_storage;
use crate::storage::sparse::Sparse;
use crate::storage::sparse::by_index;
use crate::{Design, Order, Real};

/// Rows sampled to find a typical entry of each column.
const SAMPLE_ROW_COUNT: usize = 16;

/// A task reads this many entries of a column to pay for creating and merging its sums.
const MIN_ENTRIES_PER_COLUMN: usize = 64;

/// Running sums for many lanes, stored as separate arrays so that they vectorize.
struct Lanes([Vec<f64>; 4]);

impl Lanes {
    fn new(pivots: Vec<f64>) -> Self {
        let zeros = || vec![0.0; pivots.len()];
        Self([zeros(), zeros(), zeros(), pivots])
    }

    #[inline(always)]
    fn add<T: Real, const N: usize>(&mut self, slices: [&[T]; N]) {
        let length = slices[0].len();
        let [sums, squares, max_deviations, pivots] = &mut self.0;
        accumulate_slices(
            slices,
            &pivots[..length],
            &mut sums[..length],
            &mut squares[..length],
            &mut max_deviations[..length],
        );
    }

    fn column(&self, lane: usize, count: usize) -> ColumnSums {
        let [sum, squares, max_deviation, pivot] = self.0.each_ref().map(|lanes| lanes[lane]);
        ColumnSums {
            count: count as f64,
            pivot,
            sum,
            squares,
            max_deviation,
            typical: 0.0,
            has_zero: false,
        }
    }
}

#[inline(always)]
fn accumulate_slices<T: Real, const N: usize>(
    mut slices: [&[T]; N],
    pivots: &[f64],
    sums: &mut [f64],
    squares: &mut [f64],
    max_deviations: &mut [f64],
) {
    for slice in &mut slices {
        *slice = &slice[..pivots.len()];
    }
    for j in 0..pivots.len() {
        let (mut sum, mut square, mut max_deviation) = (sums[j], squares[j], max_deviations[j]);
        for slice in slices {
            let d = slice[j].widen() - pivots[j];
            sum += d;
            square += d * d;
            max_deviation = if d.abs() > max_deviation { d.abs() } else { max_deviation };
        }
        (sums[j], squares[j], max_deviations[j]) = (sum, square, max_deviation);
    }
}

impl ColumnMoments {
    /// Computes the moments of the unscaled columns in one pass.
    pub fn from_design(design: &Design) -> Self {
        let affordable_count =
            design.entry_count() / (MIN_ENTRIES_PER_COLUMN * design.column_count().max(1));
        let task_count = design.chunks(2, true).len().min(affordable_count.max(2));
        let parts =
            thread_pool::map(thread_pool::split(design.row_count(), task_count, 1), |chunk| {
                let rows = design.row_indices().part(chunk);
                let columns = by_storage!(design.matrix,
                    dense => compute_dense_moments(dense, rows),
                    sparse => compute_sparse_moments(sparse, rows),
                    mixed => compute_mixed_moments(mixed, rows),
                );
                Self { rows: rows.count(), columns }
            });
        let empty = || Self { rows: 0, columns: Vec::new() };
        let mut moments = parts
            .into_iter()
            .reduce(|mut sum, part| {
                sum.merge(part);
                sum
            })
            .unwrap_or_else(empty);
        let sample = (0..design.row_count() as u32)
            .step_by(design.row_count().div_ceil(SAMPLE_ROW_COUNT).max(1));
        // Separate arrays stay in cache, where the columns' sums do not.
        let mut typicals = Vec::from_iter(moments.columns.iter().map(|column| column.typical));
        let mut has_zeros = vec![false; typicals.len()];
        design.unscaled().with_intercept(false).for_each_row(sample, |_, columns, values| {
            for (&j, &value) in columns.iter().zip(values) {
                typicals[j as usize] = select_smaller_nonzero(typicals[j as usize], value);
                has_zeros[j as usize] |= value == 0.0;
            }
        });
        for ((column, typical), has_zero) in moments.columns.iter_mut().zip(typicals).zip(has_zeros)
        {
            (column.typical, column.has_zero) = (typical, has_zero);
        }
        moments
    }
}

fn compute_dense_moments<T: Real>(dense: &Dense<T>, rows: IndexSet) -> Vec<ColumnSums> {
    let (slices, count, columns) = (&dense.slices, rows.count(), dense.shape().1);
    if count == 0 {
        return vec![ColumnSums::default(); columns];
    }
    if dense.order == Order::Rows {
        let row = |i: usize| slices.get(rows.get(i));
        let mut lanes = Lanes::new(row(0).iter().map(|x| x.widen()).collect());
        vectorized(
            #[inline(always)]
            || {
                for i in (0..count - count % 4).step_by(4) {
                    lanes.add([row(i), row(i + 1), row(i + 2), row(i + 3)]);
                }
                (count - count % 4..count).for_each(|i| lanes.add([row(i)]));
            },
        );
        return (0..columns).map(|j| lanes.column(j, count)).collect();
    }
    const STRIP: usize = 64;
    let (mut lanes, mut buffer) = (Lanes::new(vec![0.0; STRIP]), Vec::new());
    let compute_column = |j: usize| {
        let values = match rows {
            IndexSet::Range { start, count } => &slices.get(j)[start..start + count],
            IndexSet::List(list) => {
                buffer.clear();
                buffer.extend(list.iter().map(|&i| slices.get(j)[i as usize]));
                &buffer
            }
        };
        lanes
            .0
            .iter_mut()
            .zip([0.0, 0.0, 0.0, values[0].widen()])
            .for_each(|(lane, start)| lane.fill(start));
        vectorized(
            #[inline(always)]
            || {
                for strip in values.chunks(STRIP) {
                    lanes.add([strip]);
                }
            },
        );
        let [sums, squares, max_deviations, _] = &lanes.0;
        let (sum, squares) = (lr_runtime::blas1::sum(sums), lr_runtime::blas1::sum(squares));
        ColumnSums {
            sum,
            squares,
            max_deviation: lr_runtime::blas1::max_abs(max_deviations),
            ..lanes.column(0, count)
        }
    };
    (0..columns).map(compute_column).collect()
}

fn compute_sparse_moments<T: Real>(sparse: &Sparse<T>, rows: IndexSet) -> Vec<ColumnSums> {
    let mut columns = vec![ColumnSums::default(); sparse.length];
    by_index!(&sparse.indices, indices => for at in (0..rows.count()).flat_map(|i| sparse.span(rows.get(i))) {
        let (column, value) = (&mut columns[indices[at] as usize], sparse.values[at].widen());
        if column.count == 0.0 {
            (column.pivot, column.typical) = (value, value);
        }
        let d = value - column.pivot;
        column.count += 1.0;
        column.sum += d;
        column.squares += d * d;
        column.max_deviation = column.max_deviation.max(d.abs());
    });
    columns
}

fn compute_mixed_moments(mixed: &Mixed, rows: IndexSet) -> Vec<ColumnSums> {
    let mut counts = vec![0.0; mixed.column_count];
    let ones = [1.0; 1024];
    for start in (0..rows.count()).step_by(ones.len()) {
        let batch = rows.part(start..rows.count().min(start + ones.len()));
        mixed.add_code_totals(batch, 1, &ones, &mut counts);
    }
    let mut columns = Vec::from_iter(counts.into_iter().map(|count| {
        let value = f64::from(count > 0.0);
        ColumnSums { count, pivot: value, typical: value, ..ColumnSums::default() }
    }));
    for (&j, column) in mixed.dense_columns.iter().zip(compute_dense_moments(&mixed.dense, rows)) {
        columns[j as usize] = column;
    }
    columns
}
