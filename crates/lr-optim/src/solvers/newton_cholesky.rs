//! Newton's method with a Cholesky factor.

use lr_core::{Error, HessianAccuracy, Objective, Penalty, Point, Result, Run, Solver, Step};
use lr_linalg::Cholesky;

use super::with_line_search::LineSearchSolver;
use crate::active_set::{ActiveSet, MAX_HESSIAN_DIMENSION};
use crate::line_search::{LineSearch, TIGHT_CURVATURE_TOLERANCE};
use crate::proximal_newton::active_set_factor::ActiveSetFactor;
use crate::proximal_newton::dense_model::DenseModel;
use crate::proximal_newton::subproblem::{self, InnerTolerance};

/// A step that lowers `F` by less than this fraction is near the optimum.
const SMALL_DECREASE: f64 = 0.01;

/// Newton's method, with a Cholesky factor of the Hessian and a line search. With L1 or bounds it
/// is proximal Newton (Lee, Sun and Saunders, 2014) on every coefficient that may move.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct NewtonCholesky {
    /// Estimate the Hessian from a sample of rows for as long as that converges quickly.
    pub sample_hessian: bool,
}

impl Default for NewtonCholesky {
    fn default() -> Self {
        Self { sample_hessian: true }
    }
}

impl LineSearchSolver for NewtonCholesky {
    fn start_with<'a>(
        &'a self,
        mut line_search: LineSearch<'a>,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        let objective = line_search.objective();
        if point.w.len() > MAX_HESSIAN_DIMENSION {
            let size = point.w.len();
            return Err(Error::Unsupported(format!(
                "it forms the Hessian, and {size} coefficients are past its limit of {MAX_HESSIAN_DIMENSION}"
            )));
        }
        line_search.curvature_tolerance = TIGHT_CURVATURE_TOLERANCE;
        let accuracy =
            if self.sample_hessian { HessianAccuracy::Sampled(0) } else { HessianAccuracy::Exact };
        Ok(Box::new(NewtonRun {
            objective,
            line_search,
            accuracy,
            active_set: ActiveSet::default(),
        }))
    }
}

impl Solver for NewtonCholesky {
    fn name(&self) -> &str {
        "newton-cholesky"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        self.start_with(LineSearch::new(objective), point)
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn default_max_iterations(&self) -> usize {
        500
    }

    fn has_newton_steps(&self) -> bool {
        true
    }
}

struct NewtonRun<'a> {
    objective: &'a dyn Objective,
    line_search: LineSearch<'a>,
    accuracy: HessianAccuracy,
    active_set: ActiveSet,
}

impl Run for NewtonRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        self.active_set.update(point, penalty);
        let mut target = point.w.clone();
        let mut indices: Vec<usize> = (0..point.w.len())
            .filter(|j| self.active_set.fixed_indices.binary_search(j).is_err())
            .collect();
        if penalty.is_smooth() {
            // A coefficient whose column depends on others is not changed.
            let unpenalized = penalty.unpenalized();
            let independent = self.objective.find_independent(&unpenalized)?;
            indices.retain(|j| {
                unpenalized.binary_search(j).is_err() || independent.binary_search(j).is_ok()
            });
            let ridge: Vec<f64> = indices.iter().map(|&j| penalty.ridge()[j]).collect();
            let mut step: Vec<f64> =
                indices.iter().map(|&j| -self.active_set.pseudo_gradient[j]).collect();
            Cholesky::damped(&self.objective.hessian(point, &indices, self.accuracy)?, &ridge)
                .solve(&mut step);
            indices.iter().zip(step).for_each(|(&j, step)| target[j] += step);
        } else {
            let mut model =
                DenseModel::new(self.objective.hessian(point, &indices, self.accuracy)?);
            subproblem::solve(
                &mut model,
                &mut ActiveSetFactor::default(),
                &indices,
                point,
                penalty,
                InnerTolerance::EXACT,
                &mut target,
            );
        }

        let before = point.penalized_value(penalty);
        let step = self.line_search.toward(point, penalty, &target)?;
        // Near the optimum, only sampling error slows Newton's method.
        if let HessianAccuracy::Sampled(level) = self.accuracy
            && before - point.penalized_value(penalty) < SMALL_DECREASE * before.abs()
        {
            self.accuracy = if level >= 2 {
                HessianAccuracy::Exact
            } else {
                HessianAccuracy::Sampled(level + 2)
            };
            if step == Step::STUCK {
                return self.step(point, penalty);
            }
        }
        Ok(step)
    }

    fn try_warm_start(&mut self, _: &Penalty) -> bool {
        true
    }
}
