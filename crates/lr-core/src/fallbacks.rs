//! The capabilities' methods on any objective, with the result that applies where one is absent.

use crate::cost::{Operation, ProblemSize};
use crate::error::Result;
use crate::hessian::QuadraticModel;
use crate::objective::{LinearStructure, Objective, Relaxation};
use crate::penalty::Penalty;
use crate::point::Point;

/// A column of a finite-difference Hessian takes this many evaluations.
const EVALUATIONS_PER_HESSIAN_COLUMN: f64 = 2.0;

impl dyn Objective + '_ {
    /// See [`HessianStructure::hessian_diagonal`](crate::HessianStructure::hessian_diagonal).
    pub fn hessian_diagonal(&self, point: &Point) -> Result<Option<Vec<f64>>> {
        self.hessian_structure().map_or(Ok(None), |hessian| hessian.hessian_diagonal(point))
    }

    /// See [`HessianStructure::hessian_root`](crate::HessianStructure::hessian_root).
    pub fn hessian_root(&self, point: &Point, indices: &[usize]) -> Result<Option<Vec<f64>>> {
        self.hessian_structure().map_or(Ok(None), |hessian| hessian.hessian_root(point, indices))
    }

    /// See [`DualityGap::relax`](crate::DualityGap::relax).
    pub fn relax(&self, point: &Point, penalty: &Penalty) -> Result<Option<Relaxation<'_>>> {
        self.duality_gap().map_or(Ok(None), |duality| duality.relax(point, penalty))
    }

    /// See [`LinearStructure::problem_size`].
    pub fn problem_size(&self) -> Option<ProblemSize> {
        self.linear_structure().map(LinearStructure::problem_size)
    }

    /// See [`LinearStructure::pass_count`].
    pub fn pass_count(&self) -> Option<f64> {
        self.linear_structure().map(LinearStructure::pass_count)
    }

    /// See [`LinearStructure::estimate_cost`]. Without data, the unit is one evaluation.
    pub fn estimate_cost(&self, operation: Operation) -> f64 {
        match (self.linear_structure(), operation) {
            (Some(linear), _) => linear.estimate_cost(operation),
            (None, Operation::Hessian(size, _)) => EVALUATIONS_PER_HESSIAN_COLUMN * size as f64,
            (None, Operation::Arithmetic(_)) => 0.0,
            (None, _) => f64::INFINITY,
        }
    }

    /// See [`LinearStructure::evaluate_on_segment`]. Without data, it is one evaluation.
    pub fn evaluate_on_segment(&self, start: &Point, end: &Point, t: f64) -> Result<(f64, f64)> {
        match self.linear_structure() {
            Some(linear) => linear.evaluate_on_segment(start, end, t),
            None => start.evaluate_toward(end, t, self),
        }
    }

    /// See [`LinearStructure::quadratic_model`].
    pub fn quadratic_model(
        &self,
        point: &Point,
        indices: &[usize],
    ) -> Result<Option<Box<dyn QuadraticModel + '_>>> {
        self.linear_structure().map_or(Ok(None), |linear| linear.quadratic_model(point, indices))
    }

    /// See [`LinearStructure::find_independent`]. Without data, every coefficient counts as independent.
    pub fn find_independent(&self, indices: &[usize]) -> Result<Vec<usize>> {
        if let Some(linear) = self.linear_structure() {
            return linear.find_independent(indices);
        }
        let mut sorted = indices.to_vec();
        sorted.sort_unstable();
        Ok(sorted)
    }
}
