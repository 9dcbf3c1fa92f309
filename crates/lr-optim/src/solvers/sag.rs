//! SAG.

use lr_core::{Error, Objective, Penalty, Point, Result, Run, Solver};

use crate::stochastic::gradient_table::{GradientTableOptions, GradientTableRun};

/// The stochastic average gradient method (Schmidt, Le Roux and Bach, 2017).
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Sag {
    /// Seeds the choice of rows.
    pub seed: u64,
    /// A fixed rate for the gradient of `f`, or `None` to derive one from the Lipschitz constants.
    pub learning_rate: Option<f64>,
    /// Sample rows with large Lipschitz constants more often, which allows a larger rate.
    pub importance_sampling: bool,
}

impl Default for Sag {
    fn default() -> Self {
        Self { seed: 0, learning_rate: None, importance_sampling: true }
    }
}

impl Solver for Sag {
    fn name(&self) -> &str {
        "sag"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        if !penalty.is_smooth() {
            return Err(Error::Unsupported(
                "its biased steps have no proximal form, which L1 and bounds need".into(),
            ));
        }
        let Self { seed, learning_rate, importance_sampling } = *self;
        let options = GradientTableOptions {
            seed,
            learning_rate,
            importance_sampling,
            rate_fraction: 1.0,
            is_unbiased: false,
        };
        Ok(Box::new(GradientTableRun::new(options, objective, penalty, point)?))
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn reseed(&self, offset: u64) -> Option<Box<dyn Solver>> {
        Some(Box::new(Self { seed: self.seed.wrapping_add(offset), ..*self }))
    }

    fn default_max_iterations(&self) -> usize {
        50_000
    }
}
