//! A general finite sum, presented as the rows of a linear model.
//!
//! Each term is a row with a single entry of 1 and one score per coefficient, so that its scores are
//! the coefficients. Its target is its index, and its loss is the term. The stochastic solvers then
//! need no second implementation.

use lr_core::{CsrBatch, FiniteSum, Result, RowAccess, SampleDerivatives};
use lr_runtime::blas1::{axpy, max_abs, norm, scale};

/// Power iterations for the curvature of a term that has no Lipschitz constant.
const POWER_ITERATIONS: usize = 5;
/// An irrational step, so that the first vector has no pattern that a term could be orthogonal to.
const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;

pub struct TermRows<'a> {
    pub sum: &'a dyn FiniteSum,
    pub dimension: usize,
}

impl TermRows<'_> {
    /// Estimates the spectral norm of a term's Hessian at `w`, by finite differences of its gradient.
    fn estimate_curvature(&self, index: usize, w: &[f64]) -> f64 {
        let mut negated_gradient = vec![0.0; w.len()];
        self.sum.evaluate_term(index, w, &mut negated_gradient);
        scale(&mut negated_gradient, -1.0);
        let distance = f64::EPSILON.sqrt() * (1.0 + max_abs(w));
        let mut direction = Vec::from_iter((0..w.len()).map(|j| (GOLDEN_ANGLE * j as f64).cos()));
        for _ in 0..POWER_ITERATIONS {
            let (mut shifted, length) = (w.to_vec(), norm(&direction));
            if length == 0.0 {
                break;
            }
            axpy(&mut shifted, distance / length, &direction);
            direction.copy_from_slice(&negated_gradient);
            self.sum.evaluate_term(index, &shifted, &mut direction);
        }
        norm(&direction) / distance
    }

    /// Returns each term's Lipschitz constant, or else its curvature at `w`.
    pub fn compute_lipschitz_constants(&self, w: &[f64]) -> Vec<f64> {
        let get_constant = |index| {
            self.sum.lipschitz_constant(index).unwrap_or_else(|| self.estimate_curvature(index, w))
        };
        (0..self.sum.term_count()).map(get_constant).collect()
    }
}

impl RowAccess for TermRows<'_> {
    fn row_count(&self) -> usize {
        self.sum.term_count()
    }

    fn output_count(&self) -> usize {
        self.dimension
    }

    fn gather(&self, rows: &[u32], batch: &mut CsrBatch) -> Result<()> {
        batch.starts.splice(.., 0..=rows.len() as u32);
        batch.targets.splice(.., rows.iter().copied().map(f64::from));
        batch.columns.resize(rows.len(), 0);
        batch.values.resize(rows.len(), 1.0);
        batch.weights.resize(rows.len(), 1.0);
        Ok(())
    }

    fn compute_derivatives(
        &self,
        target: f64,
        scores: &[f64],
        derivatives: &mut SampleDerivatives,
    ) {
        derivatives.gradients.fill(0.0);
        self.sum.evaluate_term(target as usize, scores, &mut derivatives.gradients);
    }
}
