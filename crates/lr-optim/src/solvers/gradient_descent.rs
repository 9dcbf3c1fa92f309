//! Proximal gradient descent and FISTA.

use lr_core::{Objective, Penalty, Point, Result, Run, Solver, Step};
use lr_runtime::blas1;

use crate::active_set::is_finite;
use crate::learning_rate::check_learning_rate;

/// Backtracking multiplies the rate by this after each step.
const RATE_INCREASE: f64 = 1.1;
const MIN_RATE: f64 = 1e-300;
const MAX_RATE: f64 = 1e100;
/// A predicted change below this fraction of `f` is lost in the rounding of its values.
const VALUE_RESOLUTION: f64 = 1e-11;

/// Proximal gradient descent; with acceleration, FISTA (Beck and Teboulle, 2009).
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct GradientDescent {
    /// A fixed rate for the gradient of `f`, or `None` to find one by backtracking.
    pub learning_rate: Option<f64>,
    /// Use Nesterov's momentum.
    pub accelerate: bool,
    /// Reset the momentum when it is not a descent direction (O'Donoghue and Candès, 2015).
    pub restart: bool,
}

impl Default for GradientDescent {
    fn default() -> Self {
        Self { learning_rate: None, accelerate: true, restart: true }
    }
}

impl Solver for GradientDescent {
    fn name(&self) -> &str {
        "gd"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        check_learning_rate(self.learning_rate)?;
        let rate = self.learning_rate.unwrap_or(1.0 / blas1::max_abs(&point.gradient).max(1e-3));
        Ok(Box::new(DescentRun {
            settings: self,
            objective,
            rate,
            momentum_age: 0.0,
            extrapolated: point.clone(),
            trial: point.clone(),
        }))
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn supports_blocks(&self) -> bool {
        true
    }

    fn default_max_iterations(&self) -> usize {
        200_000
    }
}

struct DescentRun<'a> {
    settings: &'a GradientDescent,
    objective: &'a dyn Objective,
    rate: f64,
    /// The steps since the momentum was last reset.
    momentum_age: f64,
    /// The point that the momentum extrapolates to.
    extrapolated: Point,
    /// The point before the last step, which is also the buffer for the next trial.
    trial: Point,
}

impl Run for DescentRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        let has_momentum = self.settings.accelerate && self.momentum_age > 0.0;
        if has_momentum {
            let momentum = self.momentum_age / (self.momentum_age + 3.0);
            self.extrapolated.w.copy_from_slice(&point.w);
            blas1::update(&mut self.extrapolated.w, &self.trial.w, |current, before| {
                current + momentum * (current - before)
            });
            self.extrapolated.evaluate(self.objective)?;
        }
        let from = if has_momentum && is_finite(&self.extrapolated) {
            &self.extrapolated
        } else {
            &*point
        };
        let backtracks = self.settings.learning_rate.is_none();
        loop {
            for (j, (w, term)) in self.trial.w.iter_mut().zip(penalty.terms()).enumerate() {
                *w = term.minimiser(from.w[j] / self.rate - from.gradient[j], 1.0 / self.rate);
            }
            penalty
                .blocks()
                .iter()
                .for_each(|block| block.apply_prox(&mut self.trial.w, self.rate));
            self.trial.evaluate(self.objective)?;
            if !backtracks
                || is_finite(&self.trial) && satisfies_descent_lemma(from, &self.trial, self.rate)
            {
                break;
            }
            self.rate /= 2.0;
            if self.rate < MIN_RATE {
                return Ok(Step::STUCK);
            }
        }
        let ascent: f64 = (0..point.w.len())
            .map(|j| (from.w[j] - self.trial.w[j]) * (self.trial.w[j] - point.w[j]))
            .sum();
        self.momentum_age =
            if self.settings.restart && ascent > 0.0 { 0.0 } else { self.momentum_age + 1.0 };
        std::mem::swap(point, &mut self.trial);
        let step = Step::from_size(self.rate);
        if backtracks {
            // Curvature falls as the fit improves, so keep trying a longer step.
            self.rate = (RATE_INCREASE * self.rate).min(MAX_RATE);
        }
        Ok(step)
    }
}

/// Returns whether `f` is below the quadratic upper bound that `rate` assumes. Where values differ only
/// by rounding, the gradients decide.
fn satisfies_descent_lemma(from: &Point, to: &Point, rate: f64) -> bool {
    let (mut quadratic, mut linear, mut curvature) = (0.0, 0.0, 0.0);
    for j in 0..from.w.len() {
        let change = to.w[j] - from.w[j];
        quadratic += change * change / (2.0 * rate);
        linear += change * from.gradient[j];
        curvature += change * (to.gradient[j] - from.gradient[j]);
    }
    if quadratic > VALUE_RESOLUTION * from.value.abs() {
        to.value <= from.value + linear + quadratic
    } else {
        curvature <= 2.0 * quadratic
    }
}
