//! What a summary requires of row weights.

use crate::{Dataset, Error};

impl<L> Dataset<'_, L> {
    /// Standard errors count a weight of two as two observations, so a fraction has no meaning.
    pub(super) fn check_frequency_weights(&self) -> Result<(), Error> {
        // A negative or non-finite weight has its own error.
        let is_fraction =
            |weight: f64| (0.0..f64::INFINITY).contains(&weight) && !crate::is_whole_number(weight);
        let find_fraction = |weights: &mut dyn Iterator<Item = f64>, first_row: usize| {
            let (row, weight) =
                (first_row..).zip(weights).find(|&(_, weight)| is_fraction(weight))?;
            Some(Error::FractionalWeight { row, weight })
        };
        let mut error = find_fraction(&mut self.weights.unwrap_or_default().iter().copied(), 0);
        if let Some(source) = self.source {
            let mut first_row = 0;
            source.for_each_block(&mut |block| {
                let mut weights = (0..block.targets().len()).map(|row| block.weight(row));
                error = error.take().or_else(|| find_fraction(&mut weights, first_row));
                first_row += block.targets().len();
                Ok(())
            })?;
        }
        error.map_or(Ok(()), Err)
    }

    /// The weights, scaled so that the positive ones have a mean of 1. `None` if there are none in
    /// memory, or if they are invalid.
    pub(super) fn normalize_weights(&self) -> Option<Vec<f64>> {
        let weights = self.weights?;
        let positive_count = weights.iter().filter(|weight| **weight > 0.0).count() as f64;
        let mean: f64 = weights.iter().map(|weight| weight / positive_count).sum();
        (mean.is_normal() && weights.iter().all(|weight| *weight >= 0.0))
            .then(|| weights.iter().map(|weight| weight / mean).collect())
    }
}
