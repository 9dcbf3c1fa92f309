//! The smooth part of a problem, and the capabilities that derive other objectives from it.

use crate::cost::{Operation, ProblemSize};
use crate::error::Result;
use crate::finite_sum::FiniteSum;
use crate::hessian::{HessianAccuracy, HessianStructure, QuadraticModel};
use crate::newton_step::NewtonStep;
use crate::penalty::Penalty;
use crate::point::Point;
use crate::row_access::RowAccess;

/// The smooth part `f` of a problem. Only the first two methods are required. The Hessian falls back
/// on finite differences, and each capability makes some solvers faster or possible.
///
/// A `point` that is passed by shared reference is evaluated. `indices` are coefficient indices in
/// ascending order, and results follow that order.
pub trait Objective {
    /// The number of coefficients.
    fn dimension(&self) -> usize;

    /// Sets the value and the gradient at `point.w`.
    fn evaluate(&self, point: &mut Point) -> Result<()>;

    /// Writes the Hessian times `v` to `product`. The default is a central difference of gradients.
    fn hessian_vector_product(&self, point: &Point, v: &[f64], product: &mut [f64]) -> Result<()> {
        let max_abs = |values: &[f64]| values.iter().fold(0.0_f64, |max, x| max.max(x.abs()));
        let h = f64::EPSILON.cbrt() * (1.0 + max_abs(&point.w)) / max_abs(v).max(1e-300);
        let forward = Point::evaluated(self, point.move_along(v, h))?.gradient;
        let backward = Point::evaluated(self, point.move_along(v, -h))?.gradient;
        for (product, (forward, backward)) in product.iter_mut().zip(forward.iter().zip(&backward))
        {
            *product = (forward - backward) / (2.0 * h);
        }
        Ok(())
    }

    /// Returns the Hessian on `indices`, with both triangles. The default is one product per index.
    fn hessian(
        &self,
        point: &Point,
        indices: &[usize],
        _accuracy: HessianAccuracy,
    ) -> Result<Vec<f64>> {
        let (mut unit, mut product) = (vec![0.0; point.w.len()], vec![0.0; point.w.len()]);
        let mut hessian = Vec::with_capacity(indices.len() * indices.len());
        for &j in indices {
            unit[j] = 1.0;
            self.hessian_vector_product(point, &unit, &mut product)?;
            unit[j] = 0.0;
            hessian.extend(indices.iter().map(|&i| product[i]));
        }
        Ok(hessian)
    }

    /// Cheap or accurate forms of the Hessian, which speed up the second-order solvers.
    fn hessian_structure(&self) -> Option<&dyn HessianStructure> {
        None
    }

    /// A proof of optimality. Without one, solvers stop on the gradient.
    fn duality_gap(&self) -> Option<&dyn DualityGap> {
        None
    }

    /// The terms of `f`, for the stochastic solvers. A [`LinearStructure`] makes this unnecessary.
    fn finite_sum(&self) -> Option<&dyn FiniteSum> {
        None
    }

    /// The rows and columns of `f(w) = Σ weight · loss(target, Wᵀx + offset)`.
    fn linear_structure(&self) -> Option<&dyn LinearStructure> {
        None
    }
}

/// Proven bounds on `F − F*`.
pub trait DualityGap {
    /// Returns a bound on `F − F*` that includes rounding errors, or infinity if there is none. An
    /// inaccurate `newton_step` makes it loose, never false. Any bound below `target_gap` suffices.
    fn compute_gap(
        &self,
        point: &Point,
        penalty: &Penalty,
        newton_step: &NewtonStep,
        target_gap: f64,
    ) -> Result<f64>;

    /// Returns a bound on the rounding error of `point.value`, which is needed to apply a lower bound
    /// from one point at another.
    fn bound_value_error(&self, _point: &Point) -> Result<f64> {
        Ok(0.0)
    }

    /// Returns a nearly equal objective without the terms that are too steep for `f64` to resolve at
    /// `point`, or `None` if there are none.
    fn relax(&self, _point: &Point, _penalty: &Penalty) -> Result<Option<Relaxation<'_>>> {
        Ok(None)
    }

    /// Returns an objective that is nowhere above this one, without terms that add up to at most
    /// `max_loss` at `point` and at each of the coefficient vectors `probes`. `None` if there are none.
    fn reduce(
        &self,
        _point: &Point,
        _probes: &[Vec<f64>],
        _max_loss: f64,
    ) -> Result<Option<Relaxation<'_>>> {
        Ok(None)
    }
}

/// The result of [`DualityGap::relax`] or [`DualityGap::reduce`].
pub struct Relaxation<'a> {
    /// The relaxed objective, in the same coefficients.
    pub objective: Box<dyn Objective + 'a>,
    /// At the point where it was made, the original's `F − F*` exceeds the relaxed objective's by at
    /// most this.
    pub gap_allowance: f64,
}

/// The result of [`LinearStructure::project_onto_rows`].
pub struct RowSpace<'a> {
    /// An objective with one column per row.
    pub objective: Box<dyn Objective + 'a>,
    /// Its penalty.
    pub penalty: Penalty,
    /// Converts its coefficients to those of the original objective.
    pub to_original: Box<dyn Fn(Vec<f64>) -> Vec<f64> + 'a>,
}

/// What a linear model's data offers. A method that returns `None` needs rows in memory, or would
/// not pay at this size.
pub trait LinearStructure {
    /// The size of the data.
    fn problem_size(&self) -> ProblemSize;

    /// Returns the cost of `operation` in passes over the data. It never depends on a clock.
    fn estimate_cost(&self, operation: Operation) -> f64;

    /// The passes over the data so far.
    fn pass_count(&self) -> f64;

    /// Evaluates `points` whose scores come from a [restriction](Self::restrict), in one pass if possible.
    fn evaluate_from_scores(&self, points: &mut [Point]) -> Result<()>;

    /// Returns the value at `start + t·(end − start)` and its derivative in `t`, from cached scores if possible.
    fn evaluate_on_segment(&self, start: &Point, end: &Point, t: f64) -> Result<(f64, f64)>;

    /// Returns the Hessian on `indices` for coordinate descent, without forming it.
    fn quadratic_model(
        &self,
        point: &Point,
        indices: &[usize],
    ) -> Result<Option<Box<dyn QuadraticModel + '_>>>;

    /// Returns the objective as a function of `indices`, with the other coefficients zero. It may add
    /// to `indices`, which stay in order.
    fn restrict(&self, indices: &mut Vec<usize>) -> Result<Option<Box<dyn Objective + '_>>>;

    /// Returns an estimate of the objective from about `row_count` rows, sampled by their importance at `point`.
    fn subsample(&self, point: &Point, row_count: usize)
    -> Result<Option<Box<dyn Objective + '_>>>;

    /// Returns a problem with nearly the optimum that this one has under the L2 penalty `ridge`, and far
    /// fewer coefficients, if there are far more columns than rows.
    fn project_onto_rows(&self, ridge: &[f64]) -> Result<Option<RowSpace<'_>>>;

    /// Random access to the rows, for the stochastic and dual solvers.
    fn row_access(&self) -> Option<Box<dyn RowAccess + '_>>;

    /// Returns, sorted, those of `indices` whose columns are not combinations of earlier ones. `indices`
    /// may be in any order. The result depends only on the data.
    fn find_independent(&self, indices: &[usize]) -> Result<Vec<usize>>;

    /// Returns scikit-learn's measure of convergence: the largest entry of the minimum-norm subgradient
    /// of `F`, in the data's original units, divided by the total weight.
    fn compute_mean_gradient_norm(&self, point: &Point, penalty: &Penalty) -> f64;
}
