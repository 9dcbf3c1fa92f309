//! Objectives that are a sum of terms.

/// `f(w) = Σᵢ fᵢ(w)`, for SAG, SAGA and SGD. SAG and SAGA store one gradient per term.
pub trait FiniteSum: Sync {
    /// The number of terms.
    fn term_count(&self) -> usize;

    /// Adds the gradient of term `index` at `w` to `gradient`, and returns the term's value.
    fn evaluate_term(&self, index: usize, w: &[f64], gradient: &mut [f64]) -> f64;

    /// The Lipschitz constant of term `index`'s gradient, from which the default learning rate follows.
    /// Without it, solvers estimate the term's curvature at the starting point.
    fn lipschitz_constant(&self, _index: usize) -> Option<f64> {
        None
    }

    /// Adds the gradient of the whole sum to `gradient`, and returns its value.
    fn evaluate_sum(&self, w: &[f64], gradient: &mut [f64]) -> f64 {
        (0..self.term_count()).map(|index| self.evaluate_term(index, w, gradient)).sum()
    }
}
