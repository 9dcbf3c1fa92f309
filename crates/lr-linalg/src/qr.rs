//! The triangular factor of a QR decomposition, built one row at a time by Givens rotations.
//!
//! Forming `XᵀX` squares the condition number, and one huge row rounds the others away. Rotations
//! do neither.

use lr_runtime::blas1::{dot, norm};
use lr_runtime::simd::vectorized;

/// The upper triangular `R` with `RᵀR = Σ row·rowᵀ`.
///
/// ```
/// let mut qr = lr_linalg::QrFactor::new(2);
/// qr.add_row(&mut [1e10, 1e10]);
/// qr.add_row(&mut [0.0, 1.0]);
/// assert_eq!(qr.into_entries(), [1e10, 1e10, 0.0, 1.0]);
/// ```
#[derive(Debug, Clone)]
pub struct QrFactor {
    size: usize,
    /// Row-major.
    entries: Vec<f64>,
}

impl QrFactor {
    /// The factor of no rows, with `size` columns.
    pub fn new(size: usize) -> Self {
        Self { size, entries: vec![0.0; size * size] }
    }

    /// Wraps an upper triangular matrix in row-major order.
    pub fn from_entries(entries: Vec<f64>) -> Self {
        Self { size: entries.len().isqrt(), entries }
    }

    /// The upper triangular matrix in row-major order.
    pub fn into_entries(self) -> Vec<f64> {
        self.entries
    }

    /// The rows of `R`.
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.entries.chunks(self.size.max(1))
    }

    /// Adds a row, which is overwritten.
    pub fn add_row(&mut self, row: &mut [f64]) {
        let size = self.size;
        vectorized(
            #[inline(always)]
            || {
                for j in 0..size {
                    if row[j] == 0.0 {
                        continue;
                    }
                    let factor_row = &mut self.entries[j * (size + 1)..(j + 1) * size];
                    let radius = factor_row[0].hypot(row[j]);
                    let (cosine, sine) = (factor_row[0] / radius, row[j] / radius);
                    for (r, x) in factor_row.iter_mut().zip(&mut row[j..]) {
                        (*r, *x) = (cosine * *r + sine * *x, cosine * *x - sine * *r);
                    }
                }
            },
        );
    }

    /// Adds `value²` to entry `index` of the diagonal of `RᵀR`.
    pub fn add_diagonal(&mut self, index: usize, value: f64) {
        let mut row = vec![0.0; self.size];
        row[index] = value;
        self.add_row(&mut row);
    }

    /// Returns the factor of `RᵀR + diag(ridge)`.
    pub fn with_ridge(mut self, ridge: &[f64]) -> Self {
        ridge.iter().enumerate().for_each(|(j, l2)| self.add_diagonal(j, l2.sqrt()));
        self
    }

    /// Adds the rows of another factor.
    pub fn merge(&mut self, other: Self) {
        let Self { size, mut entries } = other;
        entries.chunks_mut(size.max(1)).for_each(|row| self.add_row(row));
    }

    /// Returns the factor of some columns, in the order given.
    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let mut selected = Self::new(columns.len());
        for row in self.rows() {
            selected.add_row(&mut Vec::from_iter(columns.iter().map(|&j| row[j])));
        }
        selected
    }

    /// Returns the Euclidean norm of each column.
    pub fn compute_column_norms(&self) -> Vec<f64> {
        let get_column = |j: usize| Vec::from_iter(self.rows().take(j + 1).map(|row| row[j]));
        (0..self.size).map(|j| norm(&get_column(j))).collect()
    }

    /// Returns the columns that are within a relative `tolerance` of the span of earlier ones. Each
    /// gets [`Self::add_diagonal`] of `damping(index, norm)`, before later columns are tested.
    pub fn deflate(&mut self, tolerance: f64, damping: impl Fn(usize, f64) -> f64) -> Vec<usize> {
        let mut dependent = Vec::new();
        for (j, norm) in self.compute_column_norms().into_iter().enumerate() {
            if self.entries[j * (self.size + 1)].abs() <= tolerance * norm {
                self.add_diagonal(j, damping(j, norm));
                dependent.push(j);
            }
        }
        dependent
    }

    /// Returns the combination of earlier columns that cancels a dependent one, with a 1 at `index`.
    /// Terms below `tolerance`, relative to that column's norm, are rounding and become zero.
    pub fn compute_null_vector(&self, index: usize, tolerance: f64) -> Vec<f64> {
        let get_column =
            |j: usize, length: usize| Vec::from_iter(self.rows().take(length).map(|row| row[j]));
        let threshold = tolerance * norm(&get_column(index, index));
        let mut vector = vec![0.0; self.size];
        vector[index] = 1.0;
        for (j, row) in self.entries.chunks(self.size).enumerate().take(index).rev() {
            let term = -dot(&row[j + 1..=index], &vector[j + 1..=index]);
            vector[j] = if term.abs() > threshold { term / row[j] } else { 0.0 };
        }
        vector
    }
}
