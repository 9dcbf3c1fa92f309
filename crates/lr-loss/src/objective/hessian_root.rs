//! The Hessian's triangular factor by a QR decomposition of the rows, for when a Gram matrix loses rank to rounding.

use std::ops::Range;

use lr_core::{Error, Point, Result};
use lr_linalg::QrFactor;
use lr_runtime::cancellation;
use lr_runtime::thread_pool;

use crate::{Block, LinearObjective};

/// The most parts whose factors are computed in parallel and then merged.
const MAX_PARTS: usize = 8;

impl LinearObjective<'_> {
    /// Returns `None` if the rows can only be summed, or are too many.
    pub(crate) fn compute_hessian_root(
        &self,
        at: &Point,
        on: &[usize],
    ) -> Result<Option<QrFactor>> {
        let output_count = self.loss.output_count();
        if output_count > 1 && !self.loss.is_shift_invariant() {
            return Ok(None);
        }
        self.factor_rows(on, |block| {
            let scores = match self.block() {
                Some(_) => at.scores.clone(),
                None => block.scores_by_tile(&at.w, output_count),
            };
            let rows = 0..block.targets.len();
            let curvature =
                block.curvature(self.loss, Some(&scores), rows, &Vec::from_iter(0..output_count));
            move |row: usize, _: &mut [f64], root: &mut [f64]| {
                let get_row =
                    |lines: &[Vec<f64>]| Vec::from_iter(lines.iter().map(|line| line[row]));
                factor_curvature(
                    &get_row(&curvature.diagonal),
                    &get_row(&curvature.coupling),
                    root,
                );
            }
        })
    }

    /// Returns the factor of the vectors `x[j]·root[l][k]`, on the coefficients `(j, k)` of `on`, for
    /// each row `x` and each row `l` of its `output_count × output_count` matrix `root`. `prepare` returns a block's
    /// function of a row's index, its entries for `on`, which it may scale, and `root` to write.
    pub(crate) fn factor_rows<F: Fn(usize, &mut [f64], &mut [f64]) + Sync>(
        &self,
        on: &[usize],
        prepare: impl Fn(&Block) -> F,
    ) -> Result<Option<QrFactor>> {
        let (costs, output_count, size) = (self.costs(), self.loss.output_count(), on.len());
        if costs.hessian_root(size).is_infinite() {
            return Ok(None);
        }
        let mut qr = QrFactor::new(size);
        let result = self.for_each_block(|block| {
            let (write_root, positions) = (prepare(block), block.map_positions(on, output_count));
            let factor_part = |part: Range<usize>| {
                let (mut qr, mut root) =
                    (QrFactor::new(size), vec![0.0; output_count * output_count]);
                let (mut entries, mut vector) = (vec![0.0; size], vec![0.0; size]);
                let rows = (part.start as u32..part.end as u32)
                    .filter(|&row| block.weight(row as usize) > 0.0)
                    .take_while(|_| !cancellation::is_cancelled());
                block.design.for_each_row(rows, |row, columns, values| {
                    entries.fill(0.0);
                    for (&j, &x) in columns.iter().zip(values) {
                        let row_positions =
                            positions[j as usize * output_count..][..output_count].iter().flatten();
                        row_positions.for_each(|&position| entries[position as usize] = x);
                    }
                    write_root(row, &mut entries, &mut root);
                    for factors in root.chunks(output_count) {
                        for ((entry, x), j) in vector.iter_mut().zip(&entries).zip(on) {
                            *entry = x * factors[j % output_count];
                        }
                        qr.add_row(&mut vector);
                    }
                });
                qr
            };
            // Merging a part costs as much as `size` rows.
            let part_count = (block.targets.len() / (1000 + 8 * size)).clamp(1, MAX_PARTS);
            let parts = thread_pool::map(
                thread_pool::split(block.targets.len(), part_count, 1),
                factor_part,
            );
            parts.into_iter().for_each(|part| qr.merge(part));
            Ok(())
        });
        self.record_passes(costs.hessian_root(size) / costs.pass());
        match result {
            Err(Error::Unsupported(_)) => Ok(None),
            result => result.map(|()| Some(qr)),
        }
    }
}

/// Writes a matrix `root` whose Gram matrix is a row's second derivatives.
fn factor_curvature(diagonal: &[f64], coupling: &[f64], root: &mut [f64]) {
    if coupling.is_empty() {
        return root[0] = diagonal[0].sqrt();
    }
    // The derivatives are `diag(a) − uuᵀ`, with `a = diagonal + u²`. Those of a softmax have
    // `Σ u²/a = 1`, and are `Σₗ aₗ·(eₗ − p)(eₗ − p)ᵀ` for `p = a / Σa`.
    let totals = Vec::from_iter(diagonal.iter().zip(coupling).map(|(d, u)| d + u * u));
    let sum: f64 = totals.iter().sum();
    for (l, row) in root.chunks_mut(totals.len()).enumerate() {
        let scale = totals[l].sqrt();
        row.iter_mut().zip(&totals).for_each(|(entry, a)| *entry = -scale * (a / sum));
        // `1 − pₗ`, without the cancellation.
        row[l] = if scale > 0.0 { diagonal[l] / scale } else { 0.0 };
    }
}
