//! Limited-memory BFGS.

use std::collections::VecDeque;

use lr_core::{Objective, Penalty, Point, Result, Run, Solver, Step};
use lr_runtime::blas1::{axpy, dot, max_abs, scale};

use super::with_line_search::LineSearchSolver;
use crate::active_set::ActiveSet;
use crate::line_search::strong_wolfe::StrongWolfe;
use crate::line_search::{LOOSE_CURVATURE_TOLERANCE, LineSearch, TIGHT_CURVATURE_TOLERANCE};
use crate::preconditioning::Preconditioning;

/// A pair with a smaller product has no usable curvature.
const MIN_PAIR_PRODUCT: f64 = 1e-290;

/// Limited-memory BFGS (Liu and Nocedal, 1989). On a general objective it uses a [`StrongWolfe`] line
/// search. With L1 or bounds it steps within one orthant at a time, as OWL-QN does (Andrew and Gao,
/// 2007).
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Lbfgs {
    /// The number of curvature pairs. Beyond about 20, a pair costs more than it saves.
    pub memory: usize,
    /// Start each two-loop recursion from the objective's preconditioner, such as the factor of a
    /// sampled Hessian, rather than from a multiple of the identity.
    pub precondition: bool,
}

impl Default for Lbfgs {
    fn default() -> Self {
        Self { memory: 10, precondition: true }
    }
}

impl LineSearchSolver for Lbfgs {
    fn start_with<'a>(
        &'a self,
        line_search: LineSearch<'a>,
        _: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        let objective = line_search.objective();
        Ok(Box::new(LbfgsRun {
            settings: self,
            pairs: VecDeque::new(),
            initial_inverse: Preconditioning::new(objective),
            line_search,
            active_set: ActiveSet::default(),
            direction: Vec::new(),
            slopes: [f64::INFINITY; 2],
        }))
    }
}

impl Solver for Lbfgs {
    fn name(&self) -> &str {
        "lbfgs"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        // The default search suits an objective that has cached scores or a well-scaled first step.
        let line_search = match objective.hessian_structure() {
            None if penalty.is_smooth() => {
                LineSearch::with_method(objective, &StrongWolfe::DEFAULT)
            }
            _ => LineSearch::new(objective),
        };
        self.start_with(line_search, point)
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn default_max_iterations(&self) -> usize {
        20_000
    }
}

/// A step, the change that it made in the gradient, and their dot product.
#[derive(Default)]
struct CurvaturePair {
    step: Vec<f64>,
    gradient_change: Vec<f64>,
    product: f64,
}

struct LbfgsRun<'a> {
    settings: &'a Lbfgs,
    /// The newest first.
    pairs: VecDeque<CurvaturePair>,
    initial_inverse: Preconditioning<'a>,
    line_search: LineSearch<'a>,
    active_set: ActiveSet,
    direction: Vec<f64>,
    /// The slope along the last two directions, which measures the error before each.
    slopes: [f64; 2],
}

impl Run for LbfgsRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        self.active_set.update(point, penalty);
        let (contraction, drift) = (self.slopes[1] / self.slopes[0], self.initial_inverse.drift());
        let contraction = if contraction > 0.0 { contraction } else { 1.0 };
        let is_refreshed = self.settings.precondition
            && self.initial_inverse.refresh(point, penalty, contraction)?;
        if is_refreshed && self.initial_inverse.is_dense() && drift > 1.0 {
            self.pairs.clear();
        }
        self.line_search.curvature_tolerance = if is_refreshed && self.initial_inverse.is_dense() {
            TIGHT_CURVATURE_TOLERANCE
        } else {
            LOOSE_CURVATURE_TOLERANCE
        };

        let mut step = self.take_step(point, penalty)?;
        if step == Step::STUCK && !self.pairs.is_empty() {
            self.pairs.clear();
            step = self.take_step(point, penalty)?;
        }
        if step != Step::STUCK {
            self.store_pair(point, penalty);
        }
        self.initial_inverse.record_step(1.0, step);
        Ok(step)
    }

    fn try_warm_start(&mut self, _: &Penalty) -> bool {
        self.pairs.clear();
        self.slopes = [f64::INFINITY; 2];
        true
    }
}

impl LbfgsRun<'_> {
    /// The two-loop recursion, then the line search.
    fn take_step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        let Self { pairs, active_set, direction, initial_inverse, .. } = self;
        active_set.pseudo_gradient.clone_into(direction);
        scale(direction, -1.0);
        let mut alphas = Vec::with_capacity(pairs.len());
        for pair in pairs.iter() {
            alphas.push(dot(&pair.step, direction) / pair.product);
            axpy(direction, -alphas[alphas.len() - 1], &pair.gradient_change);
        }
        active_set.project(direction);
        initial_inverse.apply(direction)?;
        if !initial_inverse.is_dense()
            && let Some(newest) = pairs.front()
        {
            let mut preconditioned = newest.gradient_change.clone();
            active_set.project(&mut preconditioned);
            initial_inverse.apply(&mut preconditioned)?;
            scale(
                direction,
                newest.product / dot(&newest.gradient_change, &preconditioned).max(1e-300),
            );
        }
        if pairs.is_empty() && self.line_search.objective().hessian_structure().is_none() {
            // With no curvature known, the first trial moves by the size of the coefficients.
            let length = max_abs(direction).max(f64::MIN_POSITIVE);
            scale(direction, max_abs(&point.w).max(1.0) / length);
        }
        for (pair, alpha) in pairs.iter().zip(alphas).rev() {
            let alpha_minus_beta = alpha - dot(&pair.gradient_change, direction) / pair.product;
            axpy(direction, alpha_minus_beta, &pair.step);
        }
        active_set.project(direction);
        self.slopes = [self.slopes[1], -dot(&active_set.pseudo_gradient, direction)];
        self.line_search.along(point, penalty, direction)
    }

    fn store_pair(&mut self, point: &Point, penalty: &Penalty) {
        let is_full = self.pairs.len() >= self.settings.memory.max(1);
        let mut pair = if is_full {
            self.pairs.pop_back().unwrap_or_default()
        } else {
            CurvaturePair::default()
        };
        let before = self.line_search.previous();
        pair.step.clear();
        pair.step.extend(point.w.iter().zip(&before.w).map(|(current, before)| current - before));
        pair.gradient_change.clear();
        let gradients = point.gradient.iter().zip(&before.gradient);
        let ridges = penalty.ridge().iter().zip(&pair.step);
        pair.gradient_change.extend(
            gradients
                .zip(ridges)
                .map(|((current, before), (ridge, step))| current - before + ridge * step),
        );
        self.active_set.project(&mut pair.gradient_change);
        pair.product = dot(&pair.step, &pair.gradient_change);
        if pair.product > MIN_PAIR_PRODUCT {
            self.pairs.push_front(pair);
        }
    }
}
