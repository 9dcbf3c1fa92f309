//! A preconditioner for sparse rows that have a few frequent columns and about one other entry, as
//! numbers and small categories beside a category with many levels do.
//!
//! With the frequent columns first, the Hessian is `[A Bᵀ; B T]`. If no row has two of the other
//! columns, `T` is diagonal, and eliminating it leaves the small Schur complement `A − BᵀT⁻¹B`.
//! Otherwise `T` is replaced by the diagonal `D` of its absolute row sums. Since `D − T` is positive
//! semidefinite, so is the complement.

use lr_core::{Preconditioner, Result};
use lr_linalg::Cholesky;
use lr_matrix::{Design, Matrix, Order, Precision};
use lr_runtime::blas1;
use lr_runtime::thread_pool::{self, MAX_TASK_COUNT};

/// The rows from which column frequencies are estimated.
const SAMPLE_ROW_COUNT: usize = 4096;
/// Longer rows have too many infrequent entries for the sample to be worth drawing.
const MAX_ROW_LENGTH: usize = 64;
/// The cost of the complement grows with the square of this.
const MAX_FREQUENT_COLUMNS: usize = 256;
/// `B` may have this many entries per entry of X, so that a solve costs less than a pass.
const MAX_BORDER_RATIO: usize = 2;
/// With more infrequent entries per row than this, `D` overstates `T` too much.
const MAX_INFREQUENT_ENTRIES: f64 = 1.5;
/// The tasks that accumulate `B` may together have this many sums per entry of X.
const SUMS_PER_ENTRY: usize = 2;

/// The position of a column that is not frequent.
const INFREQUENT: u32 = u32::MAX;

/// Returns the ascending frequent columns of a sparse `design`, if it has the structure above and
/// most of its columns are infrequent.
pub fn find_frequent_columns(design: &Design) -> Option<Vec<usize>> {
    let (row_count, column_count) = (design.row_count(), design.column_count());
    let count = MAX_FREQUENT_COLUMNS.min(MAX_BORDER_RATIO * design.entry_count() / column_count);
    if count == 0 || column_count <= 2 * count || design.entry_count() > MAX_ROW_LENGTH * row_count
    {
        return None;
    }
    let sample = (0..row_count as u32).step_by(row_count.div_ceil(SAMPLE_ROW_COUNT));
    let mut entries = Vec::new();
    design.for_each_row(sample.clone(), |_, columns, _| entries.extend_from_slice(columns));
    entries.sort_unstable();
    let mut runs = Vec::from_iter(entries.chunk_by(|a, b| a == b));
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let infrequent_count: usize = runs.iter().skip(count).map(|run| run.len()).sum();
    let mut frequent = Vec::from_iter(runs.iter().take(count).map(|run| run[0] as usize));
    frequent.sort_unstable();
    (infrequent_count as f64 <= MAX_INFREQUENT_ENTRIES * sample.len() as f64).then_some(frequent)
}

pub struct SchurInverse<'a> {
    frequent: &'a [usize],
    /// `B`, with a row of zeros for each frequent column.
    border: Design<'static>,
    /// `D⁻¹`, with zero for each frequent column.
    inverse_diagonal: Vec<f64>,
    complement: Cholesky,
}

impl<'a> SchurInverse<'a> {
    /// `curvatures` are the rows' weighted second derivatives, and `hessian` is `A` without its ridge.
    /// An entry of `D` is at least `min_curvature`.
    pub fn new(
        design: &Design,
        curvatures: &[f64],
        frequent: &'a [usize],
        mut hessian: Vec<f64>,
        ridge: &[f64],
        min_curvature: f64,
    ) -> Self {
        let (column_count, size) = (design.column_count(), frequent.len());
        let mut border = accumulate_border(design, curvatures, frequent);
        let mut inverse_diagonal = border.split_off(column_count * size);
        blas1::update(&mut inverse_diagonal, ridge, |sum, l2| {
            (sum + l2).max(min_curvature).recip()
        });
        frequent.iter().for_each(|&j| inverse_diagonal[j] = 0.0);

        let border = Matrix::dense_owned(border, (column_count, size), Order::Rows);
        let border = Design::new(&border.expect("it has this shape"), false);
        let roots = Vec::from_iter(inverse_diagonal.iter().map(|inverse| inverse.sqrt()));
        let (rows, all) = (Vec::from_iter(0..column_count as u32), Vec::from_iter(0..size));
        blas1::axpy(&mut hessian, -1.0, &border.gram(&rows, &roots, 1, &all, Precision::Double));
        let complement = Cholesky::damped(&hessian, &blas1::gather(ridge, frequent));
        Self { frequent, border, inverse_diagonal, complement }
    }
}

/// Returns `B` in row-major order, followed by `D` without its ridge.
fn accumulate_border(design: &Design, curvatures: &[f64], frequent: &[usize]) -> Vec<f64> {
    let (column_count, size) = (design.column_count(), frequent.len());
    let mut positions = vec![INFREQUENT; column_count];
    (0..).zip(frequent).for_each(|(position, &j)| positions[j] = position);
    // Each task has its own sums. An entry costs several times what a sum does.
    let task_count =
        (SUMS_PER_ENTRY * design.entry_count() / (column_count * size)).clamp(1, MAX_TASK_COUNT);
    let tasks = thread_pool::split(design.row_count(), 1 << task_count.ilog2(), 1);
    blas1::sum_vectors(thread_pool::map(tasks, |rows| {
        let mut sums = vec![0.0; column_count * (size + 1)];
        let (border, diagonal) = sums.split_at_mut(column_count * size);
        design.for_each_row(rows.start as u32..rows.end as u32, |row, columns, values| {
            let entries =
                columns.iter().zip(values).map(|(&j, &x)| (j as usize, positions[j as usize], x));
            let infrequent = entries.clone().filter(|entry| entry.1 == INFREQUENT);
            let norm: f64 = infrequent.clone().map(|entry| entry.2.abs()).sum();
            for (j, _, x) in infrequent {
                diagonal[j] += curvatures[row] * x.abs() * norm;
                for (_, position, y) in entries.clone().filter(|entry| entry.1 != INFREQUENT) {
                    border[j * size + position as usize] += curvatures[row] * x * y;
                }
            }
        });
        sums
    }))
}

impl Preconditioner for SchurInverse<'_> {
    fn apply(&self, v: &mut [f64]) -> Result<()> {
        let mut solution = blas1::gather(v, self.frequent);
        blas1::multiply(v, &self.inverse_diagonal);
        blas1::axpy(&mut solution, -1.0, &self.border.multiply_transposed(v, 1));
        self.complement.solve(&mut solution);
        let mut correction = self.border.multiply(&solution, 1);
        blas1::multiply(&mut correction, &self.inverse_diagonal);
        blas1::axpy(v, -1.0, &correction);
        self.frequent.iter().zip(solution).for_each(|(&j, entry)| v[j] = entry);
        Ok(())
    }
}
