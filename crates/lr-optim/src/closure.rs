//! A closure as an objective.

use std::cell::RefCell;

use lr_core::{Objective, Penalty, Point, Result};

use crate::driver::{Driver, Outcome};
use crate::solvers::lbfgs::Lbfgs;

/// The result of [`from_fn`].
pub struct FnObjective<F> {
    dimension: usize,
    function: RefCell<F>,
}

/// Makes an objective of `dimension` coefficients from a `function` that takes them, writes the
/// gradient into a slice of zeros, and returns the value.
pub fn from_fn<F: FnMut(&[f64], &mut [f64]) -> f64>(
    dimension: usize,
    function: F,
) -> FnObjective<F> {
    FnObjective { dimension, function: RefCell::new(function) }
}

impl<F: FnMut(&[f64], &mut [f64]) -> f64> Objective for FnObjective<F> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        point.value = self.function.borrow_mut()(&point.w, &mut point.gradient);
        Ok(())
    }
}

/// Minimizes a `function` like that of [`from_fn`] from `start`, by L-BFGS with the default
/// [`Driver`] and no penalty. The outcome's status says whether it converged.
pub fn minimize(
    function: impl FnMut(&[f64], &mut [f64]) -> f64,
    start: impl Into<Vec<f64>>,
) -> Result<Outcome> {
    let start = start.into();
    let (objective, penalty) = (from_fn(start.len(), function), Penalty::none(start.len()));
    Driver::default().minimize(&Lbfgs::default(), &objective, &penalty, start)
}
