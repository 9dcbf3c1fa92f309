//! A Cholesky factor on the free coefficients, as the preconditioner of the inner conjugate gradients.
//!
//! It is built once they have spent as long as that takes, and is kept while the Hessian and the free
//! coefficients change, as they do along a path.

use lr_core::QuadraticModel;
use lr_linalg::Cholesky;
use lr_runtime::blas1;

/// Fewer coefficients than this need few iterations anyway.
const MIN_SIZE: usize = 64;
/// This fraction of the diagonal is added, so that duplicate columns do not cause huge steps.
const DAMPING: f64 = 1e-5;
/// A factorization takes as long as one iteration for each this many coefficients.
const COEFFICIENTS_PER_ITERATION: usize = 20;
/// The iterations that a factorization of any size takes.
const BASE_ITERATIONS: usize = 10;

#[derive(Default)]
pub struct ActiveSetFactor {
    /// The ascending coefficients of `factor`.
    indices: Vec<usize>,
    factor: Option<Cholesky>,
    /// The iterations since it was built.
    age: usize,
}

impl ActiveSetFactor {
    /// Returns whether a factor on `size` coefficients of `model` is worth building.
    pub fn is_due(&self, model: &dyn QuadraticModel, size: usize) -> bool {
        let cost = BASE_ITERATIONS + size / COEFFICIENTS_PER_ITERATION;
        // A model that is not a matrix has no block, not even an empty one.
        size >= MIN_SIZE && self.age >= cost && model.get_block(&[]).is_some()
    }

    /// Rebuilds the factor if that is due. `diagonal` is that of `model` on the `free` coefficients, plus
    /// their ridge.
    pub fn refresh(&mut self, model: &dyn QuadraticModel, free: &[usize], diagonal: &[f64]) {
        let is_due = self.is_due(model, free.len());
        let Some(block) = is_due.then(|| model.get_block(free)).flatten() else { return };
        let compute_ridge =
            |(entry, &j): (&f64, &usize)| (1.0 + DAMPING) * entry - model.curvature(j);
        let ridge = Vec::from_iter(diagonal.iter().zip(free).map(compute_ridge));
        *self =
            Self { indices: free.to_vec(), factor: Some(Cholesky::damped(&block, &ridge)), age: 0 };
    }

    /// Returns the preconditioned `residual` of the `free` coefficients. Those that the factor lacks use
    /// `inverse_diagonal`, and those where that is zero stay zero.
    pub fn apply(
        &mut self,
        free: &[usize],
        inverse_diagonal: &[f64],
        residual: &[f64],
    ) -> Vec<f64> {
        self.age += 1;
        let mut result = residual.to_vec();
        blas1::multiply(&mut result, inverse_diagonal);
        let Some(factor) = &self.factor else { return result };
        let locate = |a: usize| Some((a, self.indices.binary_search(&free[a]).ok()?));
        let positions = Vec::from_iter(
            (0..free.len()).filter(|&a| inverse_diagonal[a] > 0.0).filter_map(locate),
        );
        let mut solution = vec![0.0; self.indices.len()];
        positions.iter().for_each(|&(a, position)| solution[position] = residual[a]);
        factor.solve(&mut solution);
        positions.iter().for_each(|&(a, position)| result[a] = solution[position]);
        result
    }
}
