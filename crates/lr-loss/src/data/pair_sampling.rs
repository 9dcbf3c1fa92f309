//! A multiclass Hessian from a sample of (row, pair of classes) terms.
//!
//! Under a shift-invariant loss a row adds `uₖ·uₗ·(eₖ − eₗ)(eₖ − eₗ)ᵀ ⊗ xxᵀ` for each pair of classes,
//! where `u` is its coupling. Few pairs of a row matter, and each costs one Gram update on the
//! columns, where the whole row costs the square of the class count times that.

use lr_core::Loss;
use lr_matrix::Precision;
use lr_runtime::{blas1, thread_pool};

use crate::Block;
use crate::data::hessian::{Curvature, list_columns};

/// The sampled rows of one pair of classes, and the roots of their weights.
#[derive(Clone, Default)]
struct PairTerms {
    rows: Vec<u32>,
    roots: Vec<f64>,
}

impl Block<'_> {
    /// Estimates the Hessian on `on` from up to about `terms_per_row` terms for each row.
    pub(crate) fn sample_hessian_by_pairs(
        &self,
        loss: &dyn Loss,
        scores: &[f64],
        on: &[usize],
        terms_per_row: f64,
    ) -> Vec<f64> {
        let (class_count, leverages) = (loss.output_count(), self.leverages());
        let classes = Vec::from_iter(0..class_count);
        let parts = thread_pool::map(self.design.chunks(class_count, false), |chunk| {
            let curvature = self.curvature(loss, Some(scores), chunk.clone(), &classes);
            let totals =
                curvature.diagonal.iter().map(|list| blas1::dot(list, &leverages[chunk.clone()]));
            (totals.collect::<Vec<f64>>(), (chunk, curvature))
        });
        let (totals, parts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        // Each class gets an equal share of the sample, however rare it is.
        let class_sample_size = terms_per_row * self.targets.len() as f64 / class_count as f64;
        let rates = Vec::from_iter(
            blas1::sum_vectors(totals).iter().map(|total| class_sample_size / total.max(1e-200)),
        );
        let samples = thread_pool::map(parts, |(chunk, curvature)| {
            draw_terms(&curvature, chunk.start, &leverages[chunk], &rates)
        });

        let columns = list_columns(on, class_count);
        let pairs = Vec::from_iter((0..class_count).flat_map(|k| (0..k).map(move |l| (k, l))));
        let grams = thread_pool::map(0..pairs.len(), |pair| {
            let rows =
                Vec::from_iter(samples.iter().flat_map(|sample| &sample[pair].rows).copied());
            let roots =
                Vec::from_iter(samples.iter().flat_map(|sample| &sample[pair].roots).copied());
            self.design.gram(&rows, &roots, 1, &columns, Precision::Double)
        });

        // For each class, its coefficients' positions in `columns` and in `on`.
        let mut positions = vec![Vec::new(); class_count];
        for (position, &j) in on.iter().enumerate() {
            positions[j % class_count]
                .push((columns.partition_point(|&c| c < j / class_count), position));
        }
        let mut hessian = vec![0.0; on.len() * on.len()];
        for (&(k, l), gram) in pairs.iter().zip(grams) {
            for (first, second, sign) in [(k, k, 1.0), (l, l, 1.0), (k, l, -1.0), (l, k, -1.0)] {
                for &(a, row) in &positions[first] {
                    let (target, source) =
                        (&mut hessian[row * on.len()..], &gram[a * columns.len()..]);
                    positions[second]
                        .iter()
                        .for_each(|&(b, column)| target[column] += sign * source[b]);
                }
            }
        }
        hessian
    }
}

/// Draws a systematic sample from the rows that start at `first_row`, and returns each pair's terms. A
/// term's probability is its weight, times its row's leverage, times the sum of its classes' `rates`.
fn draw_terms(
    curvature: &Curvature,
    first_row: usize,
    leverages: &[f64],
    rates: &[f64],
) -> Vec<PairTerms> {
    let class_count = rates.len();
    let mut sample = vec![PairTerms::default(); class_count * (class_count - 1) / 2];
    // For each row, the sums of `u` and of `rate·u` over the classes so far.
    let (mut sums, mut rate_sums) = (vec![0.0; leverages.len()], vec![0.0; leverages.len()]);
    let mut pending = 0.5;
    for (k, (couplings, rate)) in curvature.coupling.iter().zip(rates).enumerate() {
        let pair_terms = &mut sample[k * k.saturating_sub(1) / 2..][..k];
        for (row, (u, leverage)) in couplings.iter().zip(leverages).enumerate() {
            let expected_count = leverage * u * (rate * sums[row] + rate_sums[row]);
            if pending + expected_count < 1.0 {
                pending += expected_count;
                continue;
            }
            for ((terms, others), other_rate) in
                pair_terms.iter_mut().zip(&curvature.coupling).zip(rates)
            {
                let weight = u * others[row];
                let probability = (weight * leverage * (rate + other_rate)).min(1.0);
                pending += probability;
                if pending >= 1.0 {
                    pending -= 1.0;
                    terms.rows.push((first_row + row) as u32);
                    terms.roots.push((weight / probability).sqrt());
                }
            }
        }
        blas1::axpy(&mut sums, 1.0, couplings);
        blas1::axpy(&mut rate_sums, *rate, couplings);
    }
    sample
}
