//! Evaluating an objective at a point, and counting the evaluations.

use std::cell::Cell;

use crate::error::{Error, Result};
use crate::objective::Objective;
use crate::point::Point;

thread_local! {
    static EVALUATION_COUNT: Cell<u64> = const { Cell::new(0) };
}

/// Returns the number of calls to [`Point::evaluate`] on this thread. It measures the cost of an
/// objective that has no [pass count](crate::LinearStructure::pass_count), including the evaluations
/// inside line searches and finite differences.
pub fn get_evaluation_count() -> u64 {
    EVALUATION_COUNT.get()
}

/// Adds one to [`get_evaluation_count`], for work that is equivalent to an evaluation.
pub fn record_evaluation() {
    EVALUATION_COUNT.set(EVALUATION_COUNT.get() + 1);
}

impl Point {
    /// Evaluates `objective` at `w`.
    pub fn evaluated(objective: &(impl Objective + ?Sized), w: Vec<f64>) -> Result<Self> {
        let mut point = Self::new(w);
        point.evaluate(objective)?;
        Ok(point)
    }

    /// Evaluates `objective` at `self.w`. The gradient is zeroed first, so the objective may add into it.
    pub fn evaluate(&mut self, objective: &(impl Objective + ?Sized)) -> Result<()> {
        record_evaluation();
        self.gradient.clear();
        self.gradient.resize(self.w.len(), 0.0);
        objective.evaluate(self)?;
        if self.gradient.len() == self.w.len() {
            return Ok(());
        }
        let (actual, expected) = (self.gradient.len(), self.w.len());
        Err(Error::Invalid(format!("the gradient has {actual} entries, not {expected}")))
    }

    /// Evaluates `objective` at `self + t·(end − self)`, and returns the value and its derivative in `t`.
    pub fn evaluate_toward(
        &self,
        end: &Point,
        t: f64,
        objective: &(impl Objective + ?Sized),
    ) -> Result<(f64, f64)> {
        let direction = Vec::from_iter(self.w.iter().zip(&end.w).map(|(a, b)| b - a));
        let point = Point::evaluated(objective, self.move_along(&direction, t))?;
        Ok((point.value, point.gradient.iter().zip(&direction).map(|(g, d)| g * d).sum()))
    }
}
