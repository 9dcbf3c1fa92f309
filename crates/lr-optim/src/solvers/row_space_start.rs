//! A starting point for wide data, from a fit in the space of its rows.

use lr_core::{Error, Objective, Penalty, Point, Result, RowSpace, Solver};

use crate::{Driver, Stop};

/// The small problem is solved to this fraction of the target gap, since the large one has only the
/// cheap certificate.
const GAP_FRACTION: f64 = 1e-2;
/// Rounding in the kernel matrix makes a smaller gap meaningless.
const MIN_GAP: f64 = 1e-12;
const MAX_ITERATIONS: usize = 100;

/// Keeps the last solution in the row space, as the start for the next penalty of a path.
#[derive(Default)]
pub struct RowSpaceStart {
    coefficients: Vec<f64>,
}

impl RowSpaceStart {
    /// Returns nearly the optimum, or `None` unless the penalty is smooth and the data is wide.
    pub fn compute_point(
        &mut self,
        solver: &dyn Solver,
        objective: &dyn Objective,
        penalty: &Penalty,
        target_gap: f64,
    ) -> Result<Option<Point>> {
        let linear = objective.linear_structure().filter(|_| penalty.is_smooth());
        let projection =
            linear.map(|linear| linear.project_onto_rows(penalty.ridge())).transpose()?;
        let Some(RowSpace { objective: projected, penalty, to_original }) = projection.flatten()
        else {
            return Ok(None);
        };
        let stop = Stop::Gap((GAP_FRACTION * target_gap).max(MIN_GAP));
        let driver = Driver { stop, max_iterations: Some(MAX_ITERATIONS), ..Driver::default() };
        let mut start = std::mem::take(&mut self.coefficients);
        start.resize(projected.dimension(), 0.0);
        match driver.minimize_without_gap(solver, &*projected, &penalty, start) {
            Ok(outcome) => self.coefficients = outcome.w,
            Err(Error::NotFinite) => return Ok(None),
            Err(error) => return Err(error),
        }
        Point::evaluated(objective, to_original(self.coefficients.clone())).map(Some)
    }
}
