//! Tests and intervals for a variance that is estimated with few degrees of freedom.

use statrs::function::beta::beta_reg;

use crate::{ChiSquaredTest, normal_quantile};

/// Enough to reduce a bracket with a ratio of 2 to adjacent doubles.
const BISECTION_STEPS: usize = 53;

impl ChiSquaredTest {
    /// The p-value of `statistic / degrees_of_freedom` under the F distribution with `residual_df` denominator
    /// degrees of freedom. With one numerator degree of freedom this is the two-sided t test.
    pub fn compute_f_p_value(self, residual_df: usize) -> Option<f64> {
        let (numerator_df, denominator_df) = (self.degrees_of_freedom as f64, residual_df as f64);
        (self.degrees_of_freedom > 0 && residual_df > 0 && self.statistic >= 0.0).then(|| {
            let x = denominator_df / (denominator_df + self.statistic);
            beta_reg(denominator_df / 2.0, numerator_df / 2.0, x)
        })
    }
}

/// The `t` within which a Student's t value lies with probability `level`. `None` if `residual_df` is 0.
///
/// ```
/// // With one degree of degrees_of_freedom it is the Cauchy distribution, whose quartiles are ±1.
/// assert!((lr_stats::compute_t_quantile(0.5, 1).unwrap() - 1.0).abs() < 1e-12);
/// ```
pub fn compute_t_quantile(level: f64, residual_df: usize) -> Option<f64> {
    let is_too_small = |t: f64| {
        let p_value = ChiSquaredTest { statistic: t * t, degrees_of_freedom: 1 }
            .compute_f_p_value(residual_df)?;
        Some(p_value > 1.0 - level)
    };
    let mut lower = normal_quantile(level).max(f64::EPSILON);
    while is_too_small(2.0 * lower)? {
        lower *= 2.0;
    }
    let mut upper = 2.0 * lower;
    for _ in 0..BISECTION_STEPS {
        let middle = lower.midpoint(upper);
        *(if is_too_small(middle)? { &mut lower } else { &mut upper }) = middle;
    }
    Some(upper)
}
