//! The loss from compensated scores, for rows whose terms cancel.

use lr_core::Loss;
use lr_runtime::{blas1, thread_pool};

use crate::Block;
use crate::objective::duality_gap::add_exactly;

impl Block<'_> {
    /// Returns the weighted loss at `w`, with each score summed in twice the precision of `f64`
    /// (Ogita, Rump and Oishi, 2005). It costs several ordinary passes.
    pub fn compute_precise_loss(&self, loss: &dyn Loss, w: &[f64]) -> f64 {
        let output_count = loss.output_count();
        let parts = thread_pool::map(self.design.chunks(output_count, false), |chunk| {
            let (mut scores, mut errors) = (vec![0.0; output_count], vec![0.0; output_count]);
            let (mut total, mut value, mut gradient) = (0.0, [0.0], vec![0.0; output_count]);
            let rows = (chunk.start as u32..chunk.end as u32)
                .filter(|&row| self.weight(row as usize) > 0.0);
            self.design.for_each_row(rows, |row, columns, values| {
                for (k, (score, error)) in scores.iter_mut().zip(&mut errors).enumerate() {
                    (*score, *error) =
                        (*self.offsets.get(row * output_count + k).unwrap_or(&0.0), 0.0);
                    for (&j, x) in columns.iter().zip(values) {
                        let coefficient = w[j as usize * output_count + k];
                        let product = x * coefficient;
                        *error += add_exactly(score, product) + x.mul_add(coefficient, -product);
                    }
                }
                // A large part that all scores share would round their errors away.
                let shift = match loss.is_shift_invariant() {
                    true => scores.iter().copied().fold(f64::MIN, f64::max),
                    false => 0.0,
                };
                blas1::update(&mut scores, &errors, |score, error| (score - shift) + error);
                loss.evaluate(&self.targets[row..=row], &scores, &mut value, &mut gradient);
                total += self.weight(row) * value[0];
            });
            total
        });
        blas1::sum(&parts)
    }
}
