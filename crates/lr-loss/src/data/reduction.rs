//! The sums over rows that an objective needs.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// A sum over rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reduction<'a> {
    /// The value and the gradient.
    Gradient,
    /// The Hessian times a vector.
    HessianVectorProduct(Cow<'a, [f64]>),
    /// The Hessian's diagonal.
    Diagonal,
    /// The Hessian on some coefficients, as a full matrix.
    Hessian {
        /// The coefficients' indices, ascending.
        on: Cow<'a, [usize]>,
        /// The fraction of rows to sample, or `None` for the exact Hessian.
        fraction: Option<f64>,
    },
    /// The same for a shift-invariant loss, from a sample of rows and pairs of classes.
    PairSampledHessian {
        /// The coefficients' indices, ascending.
        on: Cow<'a, [usize]>,
        /// The sample's size for each row.
        terms_per_row: f64,
    },
    /// The Hessian on some coefficients as if every score were zero and every weight zero or one.
    UnweightedGram(Cow<'a, [usize]>),
    /// For candidate null vectors of that Hessian, stored one coefficient after another: the
    /// Hessian times each in the same layout, then the number of rows that contradict each.
    NullVectors {
        /// The coefficients.
        on: Cow<'a, [usize]>,
        /// The vectors' entries on those coefficients.
        vectors: Cow<'a, [f64]>,
    },
    /// For the dual values `u` that this step in every coefficient predicts: `Xᵀ(weights ∘ u)`,
    /// then the Fenchel gap and the sums that bound the rounding errors.
    Dual(Cow<'a, [f64]>),
    /// [`Reduction::Dual`] by compensated sums, with error bounds from each row's own terms.
    PreciseDual {
        /// The step, in every coefficient.
        step: Cow<'a, [f64]>,
        /// Each coefficient's rounding error for each unit of its column, then each class's shared error.
        score_errors: Cow<'a, [f64]>,
    },
    /// A bound on how far a step moves the score of any row that has curvature.
    ScoreChange {
        /// The coefficients that move.
        on: Cow<'a, [usize]>,
        /// The known part of the step.
        step: Cow<'a, [f64]>,
        /// The rest of the step is this matrix times a vector with entries from −1 to 1. It may be empty.
        error_steps: Cow<'a, [f64]>,
    },
}
