//! The Newton equations of the interior-point method, reduced to the coefficients.
//!
//! With `W` a weight for each piece, let `C` be `diag(W) − W·Wᵀ/ΣW` within each term. The matrix is
//! `H = AᵀCA + diag(ridge)`, on the free coefficients.

use crate::cholesky::Cholesky;
use crate::program::Program;
use crate::real::{self, Real};

pub struct NewtonSystem<'a> {
    program: &'a Program,
    /// The coefficients that may change, in ascending order.
    pub free_indices: &'a [usize],
    pub weights: Vec<Real>,
    /// The diagonal of `H`.
    pub diagonal: Vec<Real>,
    pub factor: Cholesky,
}

impl<'a> NewtonSystem<'a> {
    /// Returns `None` if `H` is singular at the precision of `weights`.
    pub fn new(
        program: &'a Program,
        free_indices: &'a [usize],
        weights: Vec<Real>,
    ) -> Option<Self> {
        let hessian = compute_hessian(program, &weights);
        let select_row = |(position, &i): (usize, &usize)| {
            Vec::from_iter(free_indices[..=position].iter().map(|&j| hessian[i][j].clone()))
        };
        let factor =
            Cholesky::new(&Vec::from_iter(free_indices.iter().enumerate().map(select_row)))?;
        let diagonal = free_indices.iter().map(|&i| hessian[i][i].clone()).collect();
        Some(Self { program, free_indices, weights, diagonal, factor })
    }

    /// Returns `C·values`, which sums to zero within each term.
    pub fn multiply_covariance(&self, values: &[Real]) -> Vec<Real> {
        let mut products = Vec::with_capacity(values.len());
        for term in &self.program.terms {
            let (weights, values) =
                (&self.weights[term.segments.clone()], &values[term.segments.clone()]);
            // The mean is close to the heaviest piece's value, so that is subtracted first.
            let origin = &values[real::argmax(weights)];
            let deviations = Vec::from_iter(values.iter().map(|value| value - origin));
            let mean = real::dot(weights, &deviations) / real::sum(weights.iter().cloned());
            products.extend(weights.iter().zip(deviations).map(|(weight, d)| weight * (d - &mean)));
        }
        products
    }

    /// Returns `−H⁻¹·gradient`, with zeros for the fixed coefficients.
    pub fn compute_step(&self, gradient: &[Real]) -> Vec<Real> {
        let right_side = Vec::from_iter(self.free_indices.iter().map(|&index| -&gradient[index]));
        let mut step = vec![Real::ZERO; gradient.len()];
        for (&index, change) in self.free_indices.iter().zip(self.factor.solve(&right_side)) {
            step[index] = change;
        }
        step
    }
}

/// Returns the rows of the lower triangle of `H`, on all coefficients.
fn compute_hessian(program: &Program, all_weights: &[Real]) -> Vec<Vec<Real>> {
    let mut hessian = Vec::from_iter(program.ridge.iter().enumerate().map(|(index, ridge)| {
        // An exact pivot could not be a divisor.
        let ridge = real::with_precision(ridge.clone(), all_weights[0].precision());
        Vec::from_iter(std::iter::repeat_n(Real::ZERO, index).chain([ridge]))
    }));
    for term in &program.terms {
        let (segments, weights) =
            (&program.segments[term.segments.clone()], &all_weights[term.segments.clone()]);
        let total = real::sum(weights.iter().cloned());
        for (k, segment) in segments.iter().enumerate() {
            let fraction = &weights[k] / &total;
            for (l, other) in segments.iter().enumerate() {
                let covariance =
                    &fraction * if k == l { real::sum_except(weights, k) } else { -&weights[l] };
                for (i, x) in &segment.entries {
                    let scaled = &covariance * x;
                    for (j, y) in other.entries.iter().take_while(|(j, _)| j <= i) {
                        hessian[*i][*j] += &scaled * y;
                    }
                }
            }
        }
    }
    hessian
}
