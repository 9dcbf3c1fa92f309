//! The binary loss.

use lr_core::{Loss, SampleDerivatives};
use lr_runtime::exp_log::{exp, ln_1p, ln_of_sum};
use lr_runtime::simd::vectorized;

/// The binary log-likelihood `ln(1 + eᶻ) − y·z`, for a target `y` from 0 to 1.
///
/// Everything is computed from the smaller probability, `σ(−|z|)`, so that nothing overflows and tiny
/// values keep their precision.
#[derive(Debug, Clone, Copy, Default)]
pub struct Logistic;

impl Logistic {
    /// The probabilities of the negative and the positive class at a score.
    ///
    /// ```
    /// assert_eq!(lr_loss::Logistic::probabilities(800.0), [0.0, 1.0]);
    /// ```
    #[inline(always)]
    pub fn probabilities(score: f64) -> [f64; 2] {
        let StableSigmoid { unlikely, likely, .. } = StableSigmoid::new(score);
        if score >= 0.0 { [unlikely, likely] } else { [likely, unlikely] }
    }

    /// The logarithms of [`Logistic::probabilities`], finite at any finite score.
    #[inline(always)]
    pub fn log_probabilities(score: f64) -> [f64; 2] {
        [-StableSigmoid::new(score).loss(0.0), -StableSigmoid::new(score).loss(1.0)]
    }
}

#[derive(Clone, Copy)]
struct StableSigmoid {
    score: f64,
    odds: f64,
    unlikely: f64,
    likely: f64,
}

impl StableSigmoid {
    #[inline(always)]
    fn new(score: f64) -> Self {
        Self::from_odds(score, exp(-score.abs()))
    }

    #[inline(always)]
    fn from_odds(score: f64, odds: f64) -> Self {
        let likely = 1.0 / (1.0 + odds);
        Self { score, odds, unlikely: odds * likely, likely }
    }

    /// Returns the target's mass on the less likely class, and the sign of that class's probability in
    /// the gradient.
    #[inline(always)]
    fn get_unlikely_target(self, target: f64) -> (f64, f64) {
        if self.score >= 0.0 { (1.0 - target, -1.0) } else { (target, 1.0) }
    }

    #[inline(always)]
    fn loss(self, target: f64) -> f64 {
        ln_1p(self.odds) + self.get_unlikely_target(target).0 * self.score.abs()
    }

    #[inline(always)]
    fn gradient(self, target: f64) -> f64 {
        let (mass, sign) = self.get_unlikely_target(target);
        sign * (self.unlikely - mass)
    }
}

/// `q·(ln q − ln p)` for `q = mass + dual`, or infinity if that is negative by more than rounding.
#[inline(always)]
pub(crate) fn divergence(mass: f64, dual: f64, ln_p: f64) -> f64 {
    let q = mass + dual;
    // Near one, the precision of `q` is in the dual value.
    let excess = (mass - 1.0) + dual;
    let (head, remainder) =
        if q > 0.5 { (1.0 + excess, excess - ((1.0 + excess) - 1.0)) } else { (q, 0.0) };
    let ln_q = ln_of_sum(head, remainder);
    let boundary_value = if q >= -4.0 * f64::EPSILON * mass { 0.0 } else { f64::INFINITY };
    if q > 1e-300 { q * (ln_q - ln_p) } else { boundary_value }
}

impl Loss for Logistic {
    fn name(&self) -> &str {
        "logistic"
    }

    fn evaluate(&self, targets: &[f64], scores: &[f64], values: &mut [f64], gradients: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                // Two loops with short dependency chains overlap more iterations than one.
                for (&z, odds) in scores.iter().zip(&mut *gradients) {
                    *odds = exp(-z.abs());
                }
                for ((&y, &z), (value, gradient)) in
                    targets.iter().zip(scores).zip(values.iter_mut().zip(gradients))
                {
                    let sigmoid = StableSigmoid::from_odds(z, *gradient);
                    (*value, *gradient) = (sigmoid.loss(y), sigmoid.gradient(y));
                }
            },
        );
    }

    fn curvature(&self, _: &[f64], scores: &[f64], diagonal: &mut [f64], _: &mut [f64]) {
        lr_runtime::blas1::update(
            diagonal,
            scores,
            #[inline(always)]
            |_, z| {
                let sigmoid = StableSigmoid::new(z);
                sigmoid.unlikely * sigmoid.likely
            },
        );
    }

    fn fenchel_gap(&self, targets: &[f64], scores: &[f64], duals: &[f64], gaps: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                for ((&y, &z), (&u, gap)) in targets.iter().zip(scores).zip(duals.iter().zip(gaps))
                {
                    let [ln_negative, ln_positive] = Self::log_probabilities(z);
                    *gap = divergence(y, u, ln_positive) + divergence(1.0 - y, -u, ln_negative);
                }
            },
        );
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(0.25)
    }

    fn compute_sample_derivatives(
        &self,
        target: f64,
        scores: &[f64],
        into: &mut SampleDerivatives,
    ) {
        let sigmoid = StableSigmoid::new(scores[0]);
        (into.gradients[0], into.diagonal[0]) =
            (sigmoid.gradient(target), sigmoid.unlikely * sigmoid.likely);
    }
}
