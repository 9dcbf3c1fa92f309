//! The diagonal blocks of a multiclass Hessian, for a preconditioner.

use std::ops::Range;

use lr_core::{Loss, Point};
use lr_runtime::{blas1, thread_pool};

use crate::Block;
use crate::data::hessian::Curvature;
use crate::data::passes::{Derivatives, get_score_range};

/// The least curvature of a preconditioner's row, as a fraction of its gradient.
const MIN_CURVATURE_RATIO: f64 = 0.16;

impl Block<'_> {
    /// Calls `visit` in parallel on each output, and its block of the Hessian. A block reads up to `fraction`
    /// of the rows, and fewer if no sampled row then has more than `negligible` curvature times leverage.
    pub(crate) fn map_output_blocks<T: Send>(
        &self,
        loss: &dyn Loss,
        at: &Point,
        fraction: Option<f64>,
        negligible: f64,
        visit: impl Fn(usize, &[f64]) -> T + Sync,
    ) -> Vec<T> {
        let (output_count, size) = (loss.output_count(), self.design.column_count());
        let columns = Vec::from_iter(0..size);
        let parts = thread_pool::map(self.design.chunks(output_count, false), |chunk| {
            self.compute_safeguarded_diagonal(loss, &at.scores, chunk)
        });
        let (parts, are_raised): (Vec<_>, Vec<bool>) = parts.into_iter().unzip();
        let get_diagonal =
            |k: usize| Vec::from_iter(parts.iter().map(|part| &part[k][..])).concat();
        let sampling = self.prepare_sampling(size, fraction);
        let compute_block = |k: usize| {
            let mut curvature = Curvature { diagonal: vec![get_diagonal(k)], coupling: Vec::new() };
            let mut sampling = sampling;
            if let (Some(fraction), Some(leverages)) = (&mut sampling.fraction, sampling.leverages)
            {
                let importances = curvature.diagonal[0].iter().zip(leverages).map(|(a, b)| a * b);
                let sufficient_count: f64 =
                    importances.map(|importance| (importance / negligible).min(1.0)).sum();
                *fraction = fraction.min(sufficient_count / self.targets.len() as f64);
            }
            let rows = sampling.select_rows(&mut curvature, 0..self.targets.len());
            self.assemble(curvature, &rows, &[0], 1, &columns, sampling.precision)
        };
        let stored = &at.w[..self.design.feature_count() * output_count];
        if blas1::max_abs(stored) > 0.0 || !self.offsets.is_empty() || are_raised.contains(&true) {
            return thread_pool::map(0..output_count, |k| visit(k, &compute_block(k)));
        }
        // Every row has the same scores, as at the start of a fit, so the blocks are proportional.
        let totals = Vec::from_iter((0..output_count).map(|k| blas1::sum(&get_diagonal(k))));
        let largest =
            (0..output_count).max_by(|&a, &b| totals[a].total_cmp(&totals[b])).unwrap_or(0);
        let block = compute_block(largest);
        thread_pool::map(0..output_count, |k| {
            let ratio = totals[k] / totals[largest].max(f64::MIN_POSITIVE);
            visit(k, &Vec::from_iter(block.iter().map(|entry| ratio * entry)))
        })
    }

    /// Returns each output's weighted curvatures in `chunk`, and whether any was more than doubled. A row that is
    /// confidently wrong has a gradient but no curvature, and would send a rare class far past its optimum.
    fn compute_safeguarded_diagonal(
        &self,
        loss: &dyn Loss,
        scores: &[f64],
        chunk: Range<usize>,
    ) -> (Vec<Vec<f64>>, bool) {
        let output_count = loss.output_count();
        let (mut lists, mut is_raised) =
            (vec![Vec::with_capacity(chunk.len()); output_count], false);
        let mut derivatives = Derivatives::default();

        for rows in self.tiles(chunk) {
            let (targets, scores) =
                (&self.targets[rows.clone()], &scores[get_score_range(&rows, output_count)]);
            derivatives.compute_gradients(loss, targets, scores);
            derivatives.compute_hessians(loss, targets, scores);
            let Derivatives { gradients: raised, diagonal, .. } = &mut derivatives;
            blas1::update(raised, diagonal, |gradient, curvature| {
                blas1::max_ignoring_nan(curvature, MIN_CURVATURE_RATIO * gradient.abs())
            });
            is_raised |=
                raised.iter().zip(&*diagonal).any(|(raised, curvature)| *raised > 2.0 * curvature);
            for (list, values) in lists.iter_mut().zip(raised.chunks_mut(rows.len())) {
                self.weights
                    .as_ref()
                    .inspect(|weights| blas1::multiply(values, &weights[rows.clone()]));
                list.extend(&*values);
            }
        }
        (lists, is_raised)
    }
}
