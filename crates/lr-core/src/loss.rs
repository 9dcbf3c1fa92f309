//! The loss of one row.

/// A convex loss of one row's linear predictors, or scores. It never sees X. It must not be negative, or
/// a relative gap would be meaningless.
///
/// Methods take a block of `m = targets.len()` rows. An array with one entry per score holds score `k`
/// of row `i` at `k * m + i`, so that loops over rows vectorize.
pub trait Loss: Sync {
    /// The name that identifies this loss in a serialized request. The default is the type's name.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }

    /// The number of scores per row.
    fn output_count(&self) -> usize {
        1
    }

    /// Writes each row's loss, and its derivative in each score.
    fn evaluate(&self, targets: &[f64], scores: &[f64], values: &mut [f64], gradients: &mut [f64]);

    /// Writes each row's Hessian: `diagonal[k]` in score `k`, and `-coupling[k] * coupling[l]` across
    /// two scores. `coupling` is empty if there is one score.
    fn curvature(
        &self,
        targets: &[f64],
        scores: &[f64],
        diagonal: &mut [f64],
        coupling: &mut [f64],
    );

    /// Writes each row's `ℓ(z) + ℓ*(u) − u·z` for the dual values `u`. It is zero if `u` is the gradient
    /// at `z`, and infinite outside the domain of `ℓ*`.
    fn fenchel_gap(&self, targets: &[f64], scores: &[f64], duals: &[f64], gaps: &mut [f64]);

    /// An upper bound on the eigenvalues of a row's Hessian, if there is one.
    fn curvature_bound(&self) -> Option<f64> {
        None
    }

    /// Whether adding one number to all of a row's scores leaves its loss unchanged.
    fn is_shift_invariant(&self) -> bool {
        false
    }

    /// Writes the derivatives of a single row, for the stochastic and dual solvers.
    fn compute_sample_derivatives(
        &self,
        target: f64,
        scores: &[f64],
        derivatives: &mut SampleDerivatives,
    ) {
        self.evaluate(&[target], scores, &mut [0.0], &mut derivatives.gradients);
        self.curvature(&[target], scores, &mut derivatives.diagonal, &mut derivatives.coupling);
    }
}

/// One row's derivatives, as [`Loss::evaluate`] and [`Loss::curvature`] define them.
#[derive(Debug, Clone)]
pub struct SampleDerivatives {
    /// First derivatives.
    pub gradients: Vec<f64>,
    /// Second derivatives in each score.
    pub diagonal: Vec<f64>,
    /// The rank-one factor of the second derivatives across scores.
    pub coupling: Vec<f64>,
}

impl SampleDerivatives {
    /// Creates zeros for a loss with `output_count` scores.
    pub fn new(output_count: usize) -> Self {
        let coupling = vec![0.0; if output_count > 1 { output_count } else { 0 }];
        Self { gradients: vec![0.0; output_count], diagonal: vec![0.0; output_count], coupling }
    }
}
