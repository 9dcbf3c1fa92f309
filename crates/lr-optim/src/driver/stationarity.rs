//! The default stopping test for an objective that has no certificate.
//!
//! A small gradient proves nothing where curvature is small too, and a large objective may never
//! have one. So the test is confirmed by the Newton step, which depends on neither the objective's
//! scale nor the starting point.

use lr_core::{Objective, Penalty, Point, Result};
use lr_runtime::blas1::{axpy, dot, max_abs, scale, update};

use crate::active_set::ActiveSet;

/// The Newton step may be this multiple of the gradient tolerance, relative to the coefficients.
const STEP_TOLERANCE_FACTOR: f64 = 100.0;
/// Below this relative size, a Newton step is rounding.
const MIN_STEP_TOLERANCE: f64 = 1e-10;
/// Conjugate gradients stop at this fraction of the first residual: finite differences are no better.
const RESIDUAL_TOLERANCE: f64 = 1e-7;
const MAX_CG_ITERATIONS: usize = 200;
/// After a failed confirmation, the gradient must fall to this fraction before the next.
const RETRY_FRACTION: f64 = 0.3;
/// At a stalled minimum, a Newton step predicts a decrease of at most this relative size.
const MAX_STALLED_DECREASE: f64 = 1e-10;

/// The largest entry of a Newton step, and the decrease of `F` that it predicts.
struct NewtonEstimate {
    norm: f64,
    decrease: f64,
}

pub struct StationarityTest<'a> {
    objective: &'a dyn Objective,
    penalty: &'a Penalty,
    step_tolerance: f64,
    gradient_threshold: f64,
}

impl<'a> StationarityTest<'a> {
    pub fn new(objective: &'a dyn Objective, penalty: &'a Penalty, tolerance: f64) -> Self {
        let step_tolerance = (STEP_TOLERANCE_FACTOR * tolerance).clamp(MIN_STEP_TOLERANCE, 1.0);
        Self { objective, penalty, step_tolerance, gradient_threshold: tolerance }
    }

    /// Returns whether the gradient and the Newton step are both within their tolerances.
    pub fn check_iterate(&mut self, point: &Point, gradient_norm: f64) -> Result<bool> {
        if gradient_norm > self.gradient_threshold {
            return Ok(false);
        }
        self.gradient_threshold = RETRY_FRACTION * gradient_norm;
        // Finite differences fail at the edge of the objective's domain, and then the gradient decides.
        let step_norm = self.estimate_newton_step(point)?.map_or(0.0, |newton| newton.norm);
        Ok(step_norm <= self.step_tolerance * max_abs(&point.w).max(1.0))
    }

    /// Returns whether a point where rounding has stalled the solver is a minimum.
    pub fn check_stalled_point(&self, point: &Point) -> Result<bool> {
        let Some(NewtonEstimate { norm, decrease }) = self.estimate_newton_step(point)? else {
            return Ok(false);
        };
        // A step that is short beside the largest coefficient may still matter to a badly scaled one.
        // So the decrease is compared with the effect of a relative change in `F` or in each `w`.
        let sensitivity: f64 =
            point.gradient.iter().zip(&point.w).map(|(g, w)| (g * w).abs()).sum();
        let magnitude = point.penalized_value(self.penalty).abs() + sensitivity;
        Ok(decrease <= MAX_STALLED_DECREASE * magnitude
            && norm <= self.step_tolerance * max_abs(&point.w))
    }

    /// Estimates the Newton step by conjugate gradients. It is infinite along non-positive curvature,
    /// and `None` if a Hessian product is not finite.
    fn estimate_newton_step(&self, point: &Point) -> Result<Option<NewtonEstimate>> {
        let mut active_set = ActiveSet::default();
        active_set.update(point, self.penalty);
        let gradient_norm = max_abs(&active_set.pseudo_gradient);
        if gradient_norm == 0.0 {
            return Ok(Some(NewtonEstimate { norm: 0.0, decrease: 0.0 }));
        }
        // Normalized, so that squares neither overflow nor underflow.
        let mut residual =
            Vec::from_iter(active_set.pseudo_gradient.iter().map(|g| g / gradient_norm));
        let (mut direction, mut squared_norm) = (residual.clone(), dot(&residual, &residual));
        let (mut step, mut product) = (vec![0.0; point.w.len()], vec![0.0; point.w.len()]);
        let mut residual_threshold = RESIDUAL_TOLERANCE;
        for _ in 0..MAX_CG_ITERATIONS {
            self.objective.hessian_vector_product(point, &direction, &mut product)?;
            for ((entry, x), l2) in product.iter_mut().zip(&direction).zip(self.penalty.ridge()) {
                *entry += l2 * x;
            }
            active_set.project(&mut product);
            let curvature = dot(&direction, &product);
            if !curvature.is_finite() {
                return Ok(None);
            }
            if curvature <= 0.0 {
                return Ok(Some(NewtonEstimate { norm: f64::INFINITY, decrease: f64::INFINITY }));
            }
            // Rounding `w` moves the gradient this much, so a smaller residual is noise.
            let hessian_norm = max_abs(&product) / max_abs(&direction);
            let noise = 4.0 * f64::EPSILON * hessian_norm * max_abs(&point.w) / gradient_norm;
            residual_threshold = residual_threshold.max(noise);
            axpy(&mut step, squared_norm / curvature, &direction);
            axpy(&mut residual, -squared_norm / curvature, &product);
            if max_abs(&residual) <= residual_threshold {
                break;
            }
            let next_squared_norm = dot(&residual, &residual);
            let beta = next_squared_norm / std::mem::replace(&mut squared_norm, next_squared_norm);
            update(&mut direction, &residual, |direction, residual| residual + beta * direction);
        }
        scale(&mut step, gradient_norm);
        Ok(Some(NewtonEstimate {
            norm: max_abs(&step),
            decrease: 0.5 * dot(&step, &active_set.pseudo_gradient),
        }))
    }
}
