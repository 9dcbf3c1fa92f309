//! Importance sampling of rows.

use lr_core::Loss;
use lr_runtime::blas1;

use crate::Block;
use crate::data::passes::{Derivatives, get_score_range};

/// Draws about `count` rows with probabilities proportional to `importances`, and yields each with its
/// probability.
pub(crate) fn draw(importances: &[f64], count: f64) -> impl Iterator<Item = (usize, f64)> {
    let mut rate = count / blas1::sum(importances);
    // Probabilities are capped at one, so the others are raised to keep the expected count.
    for _ in 0..2 {
        let (mut certain, mut others) = (0.0, 0.0);
        for &importance in importances {
            let is_certain = importance * rate >= 1.0;
            certain += f64::from(is_certain);
            others += if is_certain { 0.0 } else { importance };
        }
        if certain == 0.0 || others == 0.0 {
            break;
        }
        rate = rate.max((count - certain) / others);
    }
    importances.iter().enumerate().filter_map(move |(row, &importance)| {
        // Multiples of the golden ratio are evenly distributed, and correlate with no periodic pattern
        // in the rows.
        let uniform = ((row as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 11) as f64
            / (1_u64 << 53) as f64;
        (uniform < importance * rate).then(|| (row, (importance * rate).min(1.0)))
    })
}

impl<'a> Block<'a> {
    /// Returns about `count` rows, reweighted to represent all. Rows with larger gradients at `scores`
    /// are more likely, so that a rare class is well represented.
    pub(crate) fn subsample(&self, loss: &dyn Loss, scores: &[f64], count: usize) -> Block<'a> {
        let (mut magnitudes, mut derivatives) =
            (vec![0.0; self.targets.len()], Derivatives::default());
        for rows in self.tiles(0..magnitudes.len()) {
            derivatives.compute_gradients(
                loss,
                &self.targets[rows.clone()],
                &scores[get_score_range(&rows, loss.output_count())],
            );
            for gradients in derivatives.gradients.chunks(rows.len()) {
                blas1::update(&mut magnitudes[rows.clone()], gradients, |magnitude, gradient| {
                    magnitude + gradient.abs()
                });
            }
        }
        self.weights.as_ref().inspect(|weights| blas1::multiply(&mut magnitudes, weights));
        let (rows, weights): (Vec<u32>, Vec<f64>) = draw(&magnitudes, count as f64)
            .map(|(row, probability)| (row as u32, self.weight(row) / probability))
            .unzip();
        Block { weights: Some(weights.into()), ..self.select_rows(&rows) }
    }
}
