//! Profile-likelihood intervals and tests.

use lr_core::{Objective, Point, Result};
use lr_runtime::blas1;

use crate::refinement::{Descent, set_contrast};
use crate::{ChiSquaredTest, Fit};

/// The distances, in standard errors, from the constrained optimum that suffice for bracketing and for a
/// result. The error in the log-likelihood is half the square of the distance.
const BRACKETING_DISTANCE: f64 = 0.05;
const FINAL_DISTANCE: f64 = 3e-4;
/// How far a held contrast may drift, relative to its standard error and its value.
const MAX_DRIFT: f64 = 1e-7;
/// A bracket this narrow, relative to its distance from the estimate, locates a jump in the statistic.
const BRACKET_TOLERANCE: f64 = 1e-12;
/// A bracket whose ends have a larger ratio is bisected on a logarithmic scale.
const MAX_LINEAR_RATIO: f64 = 16.0;
/// Beyond this loss, its rounding hides the differences that a profile is made of.
const MAX_VALUE: f64 = 1e11;

/// A contrast's profile: the minimum loss for each of its values.
struct Profile<'a> {
    fit: &'a Fit<'a>,
    descent: Descent<'a>,
    contrast: &'a [f64],
    /// How the coefficients follow the contrast, near the estimate.
    tangent: Vec<f64>,
    error: f64,
}

impl Fit<'_> {
    /// The values of a contrast at which the likelihood-ratio statistic is `z²`, and the test that it
    /// is zero. It is `None` if the contrast has no finite estimate, or rounding keeps a refit from converging.
    pub fn profile(&self, contrast: &[f64], z: f64) -> Result<Option<([f64; 2], ChiSquaredTest)>> {
        let Some(mut contrast) = self.estimable(contrast) else { return Ok(None) };
        if self.at.value.abs() > MAX_VALUE {
            return Ok(None);
        }
        let unit = blas1::max_abs(&contrast);
        blas1::scale(&mut contrast, unit.recip());
        self.with_objective(|objective| {
            let profile = Profile::new(self, objective, &contrast);
            let (Some(null), Some(lower), Some(upper)) = (
                profile.at(0.0, &self.at, FINAL_DISTANCE, 0)?,
                profile.find_endpoint(-z)?,
                profile.find_endpoint(z)?,
            ) else {
                return Ok(None);
            };
            let statistic = 2.0 * (null.value - self.at.value).max(0.0);
            Ok(Some((
                [unit * lower, unit * upper],
                ChiSquaredTest { statistic, degrees_of_freedom: 1 },
            )))
        })
    }
}

impl<'a> Profile<'a> {
    fn new(fit: &'a Fit, objective: &'a dyn Objective, contrast: &'a [f64]) -> Self {
        let on = fit.determined();
        let mut tangent = blas1::gather(contrast, on);
        fit.factor.solve(&mut tangent);
        let mut tangent = blas1::scatter(&tangent, on, contrast.len());
        let variance = blas1::dot(&tangent, contrast);
        blas1::scale(&mut tangent, variance.recip());
        let descent = Descent {
            constraint: Some(contrast),
            score_check: fit.has_outliers.then_some(fit.likelihood),
            ..Descent::new(objective, on, FINAL_DISTANCE)
        };
        Self { fit, descent, contrast, tangent, error: variance.sqrt() }
    }

    /// The best point at which the contrast has this value.
    fn at(&self, value: f64, from: &Point, tolerance: f64, halvings: u32) -> Result<Option<Point>> {
        let (mut w, now) = (from.w.clone(), blas1::dot(&from.w, self.contrast));
        blas1::axpy(&mut w, value - now, &self.tangent);
        set_contrast(&mut w, self.contrast, value);
        let start = Point::evaluated(self.descent.objective, w)?;
        if start.value.is_infinite() && halvings < 8 {
            // So far off that Firth's information has lost rank.
            let midpoint = self.at(now.midpoint(value), from, BRACKETING_DISTANCE, halvings + 1)?;
            return midpoint
                .map_or(Ok(None), |from| self.at(value, &from, tolerance, halvings + 1));
        }
        let best = Descent { tolerance, ..self.descent }.run_with(&self.fit.factor, start)?;
        // Long steps in other coefficients may round a well-determined contrast away from its value.
        let max_drift = MAX_DRIFT * (self.error + value.abs());
        Ok(best.filter(|best| (blas1::dot(&best.w, self.contrast) - value).abs() <= max_drift))
    }

    /// Newton's method on the statistic's signed root, which is nearly straight, within a bracket.
    fn find_endpoint(&self, z: f64) -> Result<Option<f64>> {
        let (estimate, stride) = (blas1::dot(&self.fit.at.w, self.contrast), z * self.error);
        let (mut inside, mut outside, mut t, mut from) =
            (0.0, f64::INFINITY, 1.0, self.fit.at.clone());
        let (mut tolerance, mut lower_bound) = (BRACKETING_DISTANCE, f64::MIN_POSITIVE);
        for _ in 0..100 {
            // Beyond an outlier's wall the other coefficients are far off, so start from inside.
            let Some(at) = self.at(estimate + t * stride, &from, tolerance, 0)? else {
                return Ok(None);
            };
            let root = (2.0 * (at.value - self.fit.at.value)).max(0.0).sqrt();
            let slope = stride * blas1::dot(&at.gradient, &self.tangent) / root;
            let next = t + (z.abs() - root) / slope;
            let miss = (z.abs() - root).abs();
            if miss < 1e-3 && slope > 0.0 && tolerance == FINAL_DISTANCE {
                return Ok(Some(estimate + next * stride));
            }
            // A rough value can be too high, but never too low.
            if root < z.abs() {
                inside = t;
            } else if miss > tolerance {
                outside = t;
                // The statistic is convex, so it reaches `z²` no earlier than its chord does.
                lower_bound = lower_bound.max(t * (z / root).powi(2));
            }
            if inside >= (1.0 - BRACKET_TOLERANCE) * outside {
                return Ok(Some(estimate + inside * stride));
            }
            tolerance = if miss < 0.15 { FINAL_DISTANCE } else { tolerance };
            let furthest = outside.min(4.0 * t);
            let nearest = lower_bound.max(inside);
            t = if inside < next && next < furthest {
                next
            } else if furthest > MAX_LINEAR_RATIO * nearest {
                // Beside an outlier the endpoint can be 1e-100 standard errors from the estimate.
                nearest.sqrt() * furthest.sqrt()
            } else {
                inside.midpoint(furthest)
            };
            if root < 2.0 * z.abs() {
                from = at;
            }
        }
        // An estimable contrast has a finite interval, unless separated rows let the others follow it.
        let unbounded = self.fit.separation.as_ref().map(|_| stride * f64::INFINITY);
        Ok(unbounded.filter(|_| outside.is_infinite()))
    }
}
