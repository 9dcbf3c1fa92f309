//! The Cholesky factorization of a symmetric positive definite matrix.

use lr_runtime::blas1::{axpy, dot, for_each_block, multiply};

use crate::QrFactor;
#[cfg(feature = "faer")]
use crate::blocked::{factor_in_place, invert_from_factor};
#[cfg(not(feature = "faer"))]
use crate::unblocked::{factor_in_place, invert_from_factor};

/// A pivot below this fraction of its diagonal entry is rounding error: the column is dependent.
const MIN_PIVOT: f64 = 1e-13;

/// Below this pivot, the rounding of a Gram matrix may hide that a column is dependent.
const RANK_PIVOT: f64 = 1e-10;
/// A diagonal entry this small has vanished, and is not scaled.
const MIN_DIAGONAL: f64 = 1e-200;
/// The amounts that are added in turn to the unit diagonal, until the matrix has a factor.
const DAMPINGS: [f64; 9] = [f64::MIN_POSITIVE, 1e-10, 1e-7, 1e-5, 1e-3, 1e-1, 1.0, 10.0, 1e3];

/// The Cholesky factor of a matrix whose diagonal is first scaled to one.
#[derive(Debug, Clone)]
pub struct Cholesky {
    /// Lower triangular, by columns.
    factor: Vec<f64>,
    scales: Vec<f64>,
}

impl Cholesky {
    /// Factors `matrix + diag(ridge)`, or returns `None` if that is rank-deficient.
    pub fn new(matrix: &[f64], ridge: &[f64]) -> Option<Self> {
        Self::with_damping(matrix, ridge, 0.0)
    }

    /// Factors `matrix + diag(ridge)` with the least damping that succeeds. The result is positive
    /// definite for any `matrix`, so it always gives a descent direction.
    pub fn damped(matrix: &[f64], ridge: &[f64]) -> Self {
        let factored =
            DAMPINGS.iter().find_map(|&damping| Self::with_damping(matrix, ridge, damping));
        factored.unwrap_or_else(|| {
            let size = ridge.len();
            let factor =
                (0..size * size).map(|position| f64::from(position % (size + 1) == 0)).collect();
            Self { factor, scales: vec![1.0; size] }
        })
    }

    fn with_damping(matrix: &[f64], ridge: &[f64], damping: f64) -> Option<Self> {
        let size = ridge.len();
        let diagonal: Vec<f64> = (0..size).map(|j| matrix[j * (size + 1)] + ridge[j]).collect();
        if damping == 0.0 && !diagonal.iter().all(|&entry| entry > 0.0) {
            return None;
        }
        let scale = |&entry: &f64| {
            if entry.abs() > MIN_DIAGONAL { entry.abs().sqrt().recip() } else { 1.0 }
        };
        let scales: Vec<f64> = diagonal.iter().map(scale).collect();
        let mut factor = vec![0.0; size * size];
        for_each_block(&mut factor, size.max(1), &|start, block| {
            for (j, column) in (start / size.max(1)..).zip(block.chunks_mut(size.max(1))) {
                let entries = matrix[j * (size + 1)..].iter().zip(&scales[j..]);
                for (entry, (x, scale)) in column[j..].iter_mut().zip(entries) {
                    *entry = x * scale * scales[j];
                }
                let has_vanished = damping > 0.0 && diagonal[j].abs() <= MIN_DIAGONAL;
                column[j] =
                    if has_vanished { 1.0 } else { diagonal[j] * scales[j] * scales[j] } + damping;
            }
        });
        factor_in_place(&mut factor, size)?;
        let has_full_rank = factor.iter().step_by(size + 1).all(|root| root * root > MIN_PIVOT);
        has_full_rank.then_some(Self { factor, scales })
    }

    /// The factor of `RᵀR`, or `None` if a diagonal entry of `R` is zero or not finite.
    pub fn from_qr(qr: QrFactor) -> Option<Self> {
        let scales = Vec::from_iter(qr.compute_column_norms().into_iter().map(f64::recip));
        // `R` by rows is `L` by columns.
        let mut factor = qr.into_entries();
        factor.chunks_mut(scales.len().max(1)).for_each(|column| multiply(column, &scales));
        let is_usable = factor.iter().step_by(scales.len() + 1).all(|root| root.is_normal());
        is_usable.then_some(Self { factor, scales })
    }

    /// The inverse of [`Self::from_qr`].
    pub fn to_qr(&self) -> QrFactor {
        let mut entries = self.factor.clone();
        for (j, row) in entries.chunks_mut(self.scales.len().max(1)).enumerate() {
            row[..j].fill(0.0);
            row.iter_mut().zip(&self.scales).for_each(|(entry, scale)| *entry /= scale);
        }
        QrFactor::from_entries(entries)
    }

    /// The smallest fraction of a diagonal entry that the earlier columns leave unexplained.
    pub fn min_pivot(&self) -> f64 {
        let roots = self.factor.iter().step_by(self.scales.len() + 1);
        roots.map(|root| root * root).fold(1.0, f64::min)
    }

    /// Returns a bound on the spectral norm of [`Self::inverse`], scaled as if the matrix had a unit diagonal.
    pub fn bound_inverse_norm(&self, inverse: &[f64]) -> f64 {
        let (mut trace, mut max_row_sum) = (0.0, 0.0_f64);
        for (i, row) in inverse.chunks(self.scales.len().max(1)).enumerate() {
            let scale_entry = |j: usize| row[j].abs() / self.scales[i] / self.scales[j];
            trace += scale_entry(i);
            max_row_sum = max_row_sum.max((0..row.len()).map(scale_entry).sum());
        }
        if trace.is_finite() { max_row_sum.min(trace) } else { f64::INFINITY }
    }

    /// Replaces `v` with the solution `x` of `matrix·x = v`.
    pub fn solve(&self, v: &mut [f64]) {
        self.forward(v);
        self.backward(v);
    }

    /// Replaces `v` with `L⁻¹v`, where the matrix is `LLᵀ`.
    pub fn forward(&self, v: &mut [f64]) {
        multiply(v, &self.scales);
        for j in 0..v.len() {
            let (root, below) = self.column(j);
            v[j] /= root;
            let solved = v[j];
            axpy(&mut v[j + 1..], -solved, below);
        }
    }

    /// Replaces `v` with `L⁻ᵀv`.
    pub fn backward(&self, v: &mut [f64]) {
        for j in (0..v.len()).rev() {
            let (root, below) = self.column(j);
            v[j] = (v[j] - dot(below, &v[j + 1..])) / root;
        }
        multiply(v, &self.scales);
    }

    /// Returns the inverse of the matrix.
    pub fn inverse(&self) -> Vec<f64> {
        let size = self.scales.len();
        let mut matrix = invert_from_factor(&self.factor, size);
        for j in 0..size {
            for i in j..size {
                matrix[j * size + i] *= self.scales[i] * self.scales[j];
                matrix[i * size + j] = matrix[j * size + i];
            }
        }
        matrix
    }

    /// Returns the logarithm of the determinant.
    pub fn ln_determinant(&self) -> f64 {
        (0..self.scales.len()).map(|j| 2.0 * (self.column(j).0 / self.scales[j]).ln()).sum()
    }

    /// Returns column `j` of the factor: its diagonal entry, and the entries below.
    #[inline]
    fn column(&self, j: usize) -> (f64, &[f64]) {
        let size = self.scales.len();
        (self.factor[j * (size + 1)], &self.factor[j * (size + 1) + 1..(j + 1) * size])
    }
}

/// The columns of a Gram matrix that are clearly not combinations of earlier ones, each relative to
/// its own norm. Only the rows can show whether another column is dependent or just nearly so.
pub fn find_independent_columns(matrix: &[f64], size: usize) -> Vec<usize> {
    if Cholesky::new(matrix, &vec![0.0; size]).is_some_and(|factor| factor.min_pivot() > RANK_PIVOT)
    {
        return (0..size).collect();
    }
    let (mut independent, mut factor_rows): (Vec<usize>, Vec<Vec<f64>>) = (Vec::new(), Vec::new());
    for j in 0..size {
        let mut row = Vec::with_capacity(independent.len() + 1);
        for (position, (&i, earlier)) in independent.iter().zip(&factor_rows).enumerate() {
            row.push((matrix[j * size + i] - dot(&earlier[..position], &row)) / earlier[position]);
        }
        let pivot = matrix[j * (size + 1)] - dot(&row, &row);
        if pivot > RANK_PIVOT * matrix[j * (size + 1)] {
            row.push(pivot.sqrt());
            independent.push(j);
            factor_rows.push(row);
        }
    }
    independent
}
