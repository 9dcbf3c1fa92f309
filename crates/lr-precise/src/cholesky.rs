//! The square-root-free Cholesky factorization `L·D·Lᵀ`.

use crate::real::{self, Real};

pub struct Cholesky {
    /// The rows of `L`, without its unit diagonal.
    rows: Vec<Vec<Real>>,
    pivots: Vec<Real>,
}

impl Cholesky {
    /// Factors a matrix given by the rows of its lower triangle. Returns `None` unless it is
    /// positive definite.
    pub fn new(lower_triangle: &[Vec<Real>]) -> Option<Self> {
        let mut factor = Self { rows: Vec::new(), pivots: Vec::new() };
        for entries in lower_triangle {
            let (diagonal, left) = entries.split_last()?;
            let scaled_row = factor.substitute_forward(left);
            let row = factor.divide_by_pivots(&scaled_row);
            let pivot = diagonal - real::dot(&row, &scaled_row);
            factor.pivots.push(Some(pivot).filter(|pivot| *pivot > Real::ZERO)?);
            factor.rows.push(row);
        }
        Some(factor)
    }

    fn substitute_forward(&self, right_side: &[Real]) -> Vec<Real> {
        let mut solution = Vec::with_capacity(right_side.len());
        for (row, value) in self.rows.iter().zip(right_side) {
            solution.push(value - real::dot(row, &solution));
        }
        solution
    }

    fn divide_by_pivots(&self, values: &[Real]) -> Vec<Real> {
        values.iter().zip(&self.pivots).map(|(value, pivot)| value / pivot).collect()
    }

    pub fn solve(&self, right_side: &[Real]) -> Vec<Real> {
        let mut solution = self.divide_by_pivots(&self.substitute_forward(right_side));
        for (index, row) in self.rows.iter().enumerate().rev() {
            let (earlier, rest) = solution.split_at_mut(index);
            earlier.iter_mut().zip(row).for_each(|(value, entry)| *value -= entry * &rest[0]);
        }
        solution
    }

    pub fn compute_inverse_diagonal(&self) -> Vec<Real> {
        Vec::from_iter((0..self.pivots.len()).map(|index| {
            let mut unit = vec![Real::ZERO; self.pivots.len()];
            unit[index] = Real::ONE;
            let column = self.substitute_forward(&unit);
            real::dot(&column, &self.divide_by_pivots(&column))
        }))
    }
}
