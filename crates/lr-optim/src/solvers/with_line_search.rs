//! A built-in solver under another line search.

use lr_core::{Objective, Penalty, Point, Result, Run, Solver};

use crate::line_search::LineSearch;
use crate::line_search::method::LineSearchMethod;

/// A solver that moves along a direction by a line search.
pub trait LineSearchSolver: Solver + Sized {
    /// [`Solver::start`], on the objective of `line_search`.
    fn start_with<'a>(
        &'a self,
        line_search: LineSearch<'a>,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>>;

    /// Returns this solver with `method` in place of its line search.
    fn with_line_search<M: LineSearchMethod>(self, method: M) -> WithLineSearch<Self, M> {
        WithLineSearch { solver: self, method }
    }
}

/// The result of [`LineSearchSolver::with_line_search`].
#[derive(Debug, Clone, Copy)]
pub struct WithLineSearch<S, M> {
    solver: S,
    method: M,
}

impl<S: LineSearchSolver, M: LineSearchMethod> Solver for WithLineSearch<S, M> {
    delegate_properties!(solver);

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        self.solver.start_with(LineSearch::with_method(objective, &self.method), point)
    }
}
