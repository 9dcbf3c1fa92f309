//! SAGA.

use lr_core::{Objective, Penalty, Point, Result, Run, Solver};

use crate::stochastic::gradient_table::{GradientTableOptions, GradientTableRun};

/// SAGA (Defazio, Bach and Lacoste-Julien, 2014): SAG made unbiased, so that it takes any penalty.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Saga {
    /// Seeds the choice of rows.
    pub seed: u64,
    /// A fixed rate for the gradient of `f`, or `None` to derive one from the Lipschitz constants.
    pub learning_rate: Option<f64>,
    /// Sample rows with large Lipschitz constants more often, which allows a larger rate.
    pub importance_sampling: bool,
}

impl Default for Saga {
    fn default() -> Self {
        Self { seed: 0, learning_rate: None, importance_sampling: true }
    }
}

impl Solver for Saga {
    fn name(&self) -> &str {
        "saga"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        let Self { seed, learning_rate, importance_sampling } = *self;
        let options = GradientTableOptions {
            seed,
            learning_rate,
            importance_sampling,
            rate_fraction: 0.5,
            is_unbiased: true,
        };
        Ok(Box::new(GradientTableRun::new(options, objective, penalty, point)?))
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn supports_blocks(&self) -> bool {
        true
    }

    fn reseed(&self, offset: u64) -> Option<Box<dyn Solver>> {
        Some(Box::new(Self { seed: self.seed.wrapping_add(offset), ..*self }))
    }

    fn default_max_iterations(&self) -> usize {
        50_000
    }
}
