//! Solving for many scales of one penalty, as a path over C does.

use lr_core::{IterationRecord, Penalty, Point, Result, Status};
use lr_runtime::blas1;

use super::convergence::{bound_total_error, compute_relative_gap};
use super::dual_point::has_certificate;
use super::{Driver, Observer, Outcome, PathSolver, Stop};

/// The number of upcoming scales that a solver is told.
const LOOKAHEAD: usize = 9;
/// The fraction of the tolerance for a solution from which others are interpolated.
const KNOT_TOLERANCE_FRACTION: f64 = 0.05;

/// A solved scale, and the proven lower bound on its `F*`.
struct PathKnot {
    scale: f64,
    point: Point,
    lower_bound: f64,
    /// A bound on the rounding error of `F` at the solution.
    error: f64,
}

impl PathSolver<'_> {
    /// Solves for `penalty` with its weights times each of `scales`, which must be finite, non-negative
    /// and descending.
    ///
    /// `F*` is concave in the scale, so the chord between two lower bounds is a lower bound too. Where
    /// the scales are close relative to the tolerance, that certifies an interpolated point with no pass
    /// over the data.
    pub fn solve_scales(
        &mut self,
        penalty: &Penalty,
        scales: &[f64],
        observer: Observer,
    ) -> Result<Vec<Outcome>> {
        if scales == [1.0] {
            return Ok(vec![self.solve(penalty, observer)?]);
        }
        let (requested, knots) = (self.driver, self.select_knots(penalty, scales));
        let interpolates = knots.len() < scales.len();
        let (mut outcomes, mut scaled, mut last) = (Vec::new(), penalty.clone(), None::<PathKnot>);
        for (position, &index) in knots.iter().enumerate() {
            let (scale, tolerance) = (scales[index], requested.stop.tolerance());
            let upcoming_scales = knots[position + 1..].iter().take(LOOKAHEAD);
            self.upcoming_scales = upcoming_scales
                .map(|&next| scales[next] / scale)
                .filter(|ratio| *ratio > 0.0)
                .collect();
            scaled.set_to_multiple(scale, penalty);
            if !interpolates {
                outcomes.push(self.solve(&scaled, observer)?);
                continue;
            }

            self.driver.stop = Stop::Gap(KNOT_TOLERANCE_FRACTION * tolerance);
            let outcome = self.solve(&scaled, observer);
            self.driver = requested;
            let mut outcome = Outcome { test: requested.stop, ..outcome? };
            if outcome.gap <= tolerance && outcome.status != Status::Cancelled {
                outcome.status = Status::Converged;
            }
            let error = bound_total_error(self.objective, &self.point, outcome.objective)?;
            let lower_bound = (outcome.objective - error) / (1.0 + outcome.gap);
            let knot = PathKnot { scale, point: self.point.clone(), lower_bound, error };
            if let Some(last) = &last {
                for &intermediate in &scales[outcomes.len()..index] {
                    scaled.set_to_multiple(intermediate, penalty);
                    outcomes.push(self.interpolate(
                        [last, &knot],
                        intermediate,
                        &scaled,
                        &outcome.solver,
                        observer,
                    )?);
                }
            }
            outcomes.push(outcome);
            last = Some(knot);
        }
        Ok(outcomes)
    }

    /// Returns the indices of the scales to solve for: the first, the last, and enough between them.
    fn select_knots(&self, penalty: &Penalty, scales: &[f64]) -> Vec<usize> {
        // If `F*` is a power of the scale, a chord across a ratio of `e^x` underestimates it by a
        // fraction of at most `x²/32`. That may use half the tolerance.
        let max_span = match self.driver.stop {
            Stop::Gap(tolerance) if has_certificate(self.objective, penalty) => {
                4.0 * tolerance.min(0.02).sqrt()
            }
            _ => 0.0,
        };
        let mut knots: Vec<usize> = Vec::new();
        for index in 0..scales.len() {
            let endpoints = knots.last().zip(scales.get(index + 1));
            let span = endpoints.map_or(f64::NAN, |(&last, next)| (scales[last] / next).ln());
            if !(span > 0.0 && span < max_span) {
                knots.push(index);
            }
        }
        knots
    }

    /// Returns the interpolation of two solutions if that can be certified, and otherwise a solve from
    /// it.
    fn interpolate(
        &self,
        [a, b]: [&PathKnot; 2],
        scale: f64,
        penalty: &Penalty,
        solver: &str,
        observer: Observer,
    ) -> Result<Outcome> {
        // Solutions are more nearly linear in the scale's logarithm, but the chord is linear in the
        // scale.
        let t = (scale / a.scale).ln() / (b.scale / a.scale).ln();
        let lower_bound = a.lower_bound
            + (b.lower_bound - a.lower_bound) * (scale - a.scale) / (b.scale - a.scale);
        let mut w = a.point.w.clone();
        blas1::update(&mut w, &b.point.w, |a, b| a + t * (b - a));
        if penalty.has_bounds() {
            w.iter_mut().zip(penalty.terms()).for_each(|(w, term)| *w = term.clamp(*w));
        }
        let objective =
            self.objective.evaluate_on_segment(&a.point, &b.point, t)?.0 + penalty.value(&w);
        let (gap, Driver { stop: test, .. }) = (
            compute_relative_gap(objective - lower_bound + a.error + b.error, lower_bound),
            self.driver,
        );
        if gap > test.tolerance() {
            return self
                .driver
                .path(self.solver, self.objective, Point::new(w))
                .solve(penalty, observer);
        }
        let record = IterationRecord {
            iteration: 0,
            objective,
            gap,
            gradient_norm: f64::NAN,
            step_size: 0.0,
            passes: 0.0,
            seconds: 0.0,
        };
        let (status, solver, history) = (Status::Converged, solver.into(), vec![record]);
        Ok(Outcome { w, objective, gap, status, test, solver, history })
    }
}
