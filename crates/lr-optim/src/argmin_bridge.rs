//! The bridge to [argmin](https://argmin-rs.org), both ways, over `Vec<f64>`.
//!
//! ```
//! use argmin::core::{CostFunction, Error, Executor, Gradient, State};
//! use argmin::solver::{gradientdescent::SteepestDescent, linesearch::MoreThuenteLineSearch};
//! use lr_optim::argmin_bridge::{FromArgmin, ToArgmin};
//! use lr_optim::{Driver, NewtonCg, Penalty};
//!
//! struct Parabola;
//!
//! impl CostFunction for Parabola {
//!     type Param = Vec<f64>;
//!     type Output = f64;
//!     fn cost(&self, w: &Vec<f64>) -> Result<f64, Error> {
//!         Ok((w[0] - 3.0).powi(2))
//!     }
//! }
//!
//! impl Gradient for Parabola {
//!     type Param = Vec<f64>;
//!     type Gradient = Vec<f64>;
//!     fn gradient(&self, w: &Vec<f64>) -> Result<Vec<f64>, Error> {
//!         Ok(vec![2.0 * (w[0] - 3.0)])
//!     }
//! }
//!
//! // argmin's problem under our solver.
//! let (objective, penalty) = (FromArgmin { problem: Parabola, dimension: 1 }, Penalty::none(1));
//! let ours = Driver::default().minimize(&NewtonCg::default(), &objective, &penalty, vec![0.0])?;
//! assert!((ours.w[0] - 3.0).abs() < 1e-7);
//!
//! // Our objective under argmin's solver.
//! let solver = SteepestDescent::new(MoreThuenteLineSearch::new());
//! let executor = Executor::new(ToArgmin::new(&objective, &penalty)?, solver);
//! let theirs = executor.configure(|state| state.param(vec![0.0]).max_iters(1)).run()?;
//! assert!(theirs.state.get_best_cost() < 1e-12);
//! # Ok::<(), Error>(())
//! ```

use std::cell::{Cell, Ref, RefCell};

use argmin::core::{CostFunction, Gradient, Hessian, IterState, Problem, Solver as _, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use lr_core::{Error, HessianAccuracy, Objective, Penalty, Point, Result, Run, Solver, Step};

use crate::active_set::is_finite;

/// argmin's line search has no iteration limit of its own, and never ends after a NaN.
const MAX_REQUESTS_PER_STEP: usize = 500;

type ArgminResult<T> = std::result::Result<T, argmin::core::Error>;

/// An argmin problem as an [`Objective`].
pub struct FromArgmin<P> {
    /// Its cost and gradient.
    pub problem: P,
    /// The number of its parameters.
    pub dimension: usize,
}

impl<P> Objective for FromArgmin<P>
where
    P: CostFunction<Param = Vec<f64>, Output = f64>
        + Gradient<Param = Vec<f64>, Gradient = Vec<f64>>,
{
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        let failed = |error: argmin::core::Error| Error::DataAccess(error.to_string());
        point.value = self.problem.cost(&point.w).map_err(failed)?;
        point.gradient = self.problem.gradient(&point.w).map_err(failed)?;
        Ok(())
    }
}

/// An [`Objective`] and an L2 penalty as an argmin problem, with a cost, a gradient and a Hessian.
pub struct ToArgmin<'a> {
    objective: &'a dyn Objective,
    penalty: Penalty,
    /// argmin asks for the cost and the gradient separately, and one pass gives both.
    last: RefCell<Point>,
    /// Requests for a cost or a gradient that are still allowed.
    remaining_requests: Cell<usize>,
}

impl<'a> ToArgmin<'a> {
    /// Refuses L1 and bounds, which argmin's traits cannot express.
    pub fn new(objective: &'a dyn Objective, penalty: &Penalty) -> Result<Self> {
        if !penalty.is_smooth() {
            return Err(Error::Unsupported(
                "it needs a smooth problem, with no L1 and no bounds".into(),
            ));
        }
        let remaining_requests = Cell::new(usize::MAX);
        Ok(Self {
            objective,
            penalty: penalty.clone(),
            last: RefCell::default(),
            remaining_requests,
        })
    }

    fn evaluate_cached(&self, w: &[f64]) -> Result<Ref<'_, Point>> {
        let remaining_requests = self.remaining_requests.get().checked_sub(1);
        let exhausted = || Error::Invalid("argmin's line search does not terminate".into());
        self.remaining_requests.set(remaining_requests.ok_or_else(exhausted)?);
        if self.last.borrow().w != w {
            self.last.replace(Point::evaluated(self.objective, w.to_vec())?);
        }
        Ok(self.last.borrow())
    }
}

impl CostFunction for ToArgmin<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, w: &Vec<f64>) -> ArgminResult<f64> {
        Ok(self.evaluate_cached(w)?.penalized_value(&self.penalty))
    }
}

impl Gradient for ToArgmin<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, w: &Vec<f64>) -> ArgminResult<Vec<f64>> {
        Ok(self
            .evaluate_cached(w)?
            .gradient
            .iter()
            .zip(w)
            .zip(self.penalty.ridge())
            .map(|((g, w), l2)| g + l2 * w)
            .collect())
    }
}

impl Hessian for ToArgmin<'_> {
    type Param = Vec<f64>;
    type Hessian = Vec<Vec<f64>>;

    fn hessian(&self, w: &Vec<f64>) -> ArgminResult<Vec<Vec<f64>>> {
        let hessian = self.objective.hessian(
            &*self.evaluate_cached(w)?,
            &Vec::from_iter(0..w.len()),
            HessianAccuracy::Exact,
        )?;
        let mut rows: Vec<Vec<f64>> = hessian.chunks(w.len().max(1)).map(<[f64]>::to_vec).collect();
        rows.iter_mut()
            .zip(self.penalty.ridge())
            .enumerate()
            .for_each(|(j, (row, l2))| row[j] += l2);
        Ok(rows)
    }
}

/// argmin's L-BFGS under our driver, as a baseline for comparisons.
#[derive(Debug, Clone, Copy, Default)]
pub struct ArgminLbfgs;

type Search = MoreThuenteLineSearch<Vec<f64>, Vec<f64>, f64>;
type LbfgsState = IterState<Vec<f64>, Vec<f64>, (), (), (), f64>;

struct ArgminRun<'a> {
    solver: LBFGS<Search, Vec<f64>, Vec<f64>, f64>,
    problem: Problem<ToArgmin<'a>>,
    state: Option<LbfgsState>,
}

impl Solver for ArgminLbfgs {
    fn name(&self) -> &str {
        "argmin-lbfgs"
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        let bridge = ToArgmin::new(objective, penalty)?;
        bridge.last.replace(point.clone());
        let (mut solver, mut problem) = (LBFGS::new(Search::new(), 10), Problem::new(bridge));
        let state = solver
            .init(&mut problem, LbfgsState::new().param(point.w.clone()))
            .ok()
            .map(|(state, _)| state);
        Ok(Box::new(ArgminRun { solver, problem, state }))
    }
}

impl Run for ArgminRun<'_> {
    fn step(&mut self, point: &mut Point, _: &Penalty) -> Result<Step> {
        if let Some(bridge) = &self.problem.problem {
            bridge.remaining_requests.set(MAX_REQUESTS_PER_STEP);
        }
        // Its line search fails once rounding hides all progress.
        let next = self
            .state
            .take()
            .and_then(|state| self.solver.next_iter(&mut self.problem, state).ok());
        self.state = next.map(|(state, _)| state).filter(|state| !state.terminated());
        let (Some(w), Some(bridge)) =
            (self.state.as_ref().and_then(State::get_param), &self.problem.problem)
        else {
            return Ok(Step::STUCK);
        };
        bridge.remaining_requests.set(1);
        let next = bridge.evaluate_cached(w)?;
        if !is_finite(&next) {
            return Ok(Step::STUCK);
        }
        point.clone_from(&next);
        Ok(Step::from_size(1.0))
    }
}
