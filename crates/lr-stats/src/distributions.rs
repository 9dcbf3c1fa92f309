//! Tail areas. They come from survival functions, so that small p-values keep their digits.

use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};
use statrs::function::gamma::ln_gamma;

/// A statistic that is chi-squared if its hypothesis holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ChiSquaredTest {
    /// Its value.
    pub statistic: f64,
    /// Its degrees of freedom.
    pub degrees_of_freedom: usize,
}

impl ChiSquaredTest {
    /// The probability of a statistic this large, or `None` with no degrees of freedom.
    pub fn p_value(self) -> Option<f64> {
        let distribution = ChiSquared::new(self.degrees_of_freedom as f64).ok()?;
        (!self.statistic.is_nan()).then(|| distribution.sf(self.statistic))
    }
}

/// The `z` within which a standard normal value lies with this probability.
pub fn normal_quantile(level: f64) -> f64 {
    -Normal::standard().inverse_cdf((1.0 - level) / 2.0)
}

/// Returns the logarithm of the binomial coefficient for these successes and failures.
pub fn ln_binomial(successes: f64, failures: f64) -> f64 {
    ln_gamma(successes + failures + 1.0) - ln_gamma(successes + 1.0) - ln_gamma(failures + 1.0)
}
