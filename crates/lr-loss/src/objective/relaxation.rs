//! A relaxation of rows whose entries are too large for rounding to resolve their scores.
//!
//! Such a row acts as a constraint: its loss is zero on one side of a hyperplane, and enormous
//! within a few ulps on the other. The row is scaled down by `τ` until its score is resolved, and
//! given a negligible weight. By convexity `loss(z) ≥ (loss(τz) − loss(0)) / τ`, so the relaxed
//! optimum bounds the original one from below.

use lr_core::{Error, Penalty, Point, Relaxation, Result};
use lr_matrix::{Design, Matrix, Order};
use lr_runtime::blas1;

use crate::data::passes::get_score_range;
use crate::objective::duality_gap::{bound_loss, bound_score_errors, compute_max_magnitudes};
use crate::{Block, LinearObjective};

/// The largest sum of a score's terms in the relaxed objective. Its rounding error is about 1e-3.
const MAX_SCORE_MAGNITUDE: f64 = 2e12;
/// The fraction of `F` by which the relaxed optimum may be lower. The relaxed rows' gradients can
/// still be hundreds of times the others' sum.
const RELAXATION_ERROR: f64 = 1e-9;
/// A row with less than this fraction of `F` is saturated, and says nothing of its columns' scale.
const SATURATED_FRACTION: f64 = 1e-8;

impl LinearObjective<'_> {
    /// Returns `None` if no row needs relaxing, or the rows are not in memory.
    pub(crate) fn relax_outlier_rows(
        &self,
        at: &Point,
        penalty: &Penalty,
    ) -> Result<Option<Relaxation<'_>>> {
        let Some(block) = self.block() else { return Ok(None) };
        let (output_count, row_count, total) =
            (self.loss.output_count(), self.shape.row_count, at.penalized_value(penalty));
        let mut scores = vec![0.0; at.scores.len()];
        for rows in block.tiles(0..row_count) {
            let span = get_score_range(&rows, output_count);
            blas1::transpose(&at.scores[span.clone()], rows.len(), &mut scores[span]);
        }
        let zeros = vec![0.0; output_count];
        let compute_loss = |row: usize, errors: &[f64]| {
            bound_loss(
                self.loss,
                block.targets[row],
                &scores[row * output_count..][..output_count],
                errors,
            )
        };
        let is_saturated = Vec::from_iter((0..row_count).map(|row| {
            block.weight(row) * compute_loss(row, &zeros) <= SATURATED_FRACTION * total
        }));
        let magnitudes = compute_max_magnitudes(&at.w, output_count);
        let ranges = self.estimate_coefficient_ranges(block, at, penalty, &is_saturated);

        // Each relaxed row, its factor τ and the rounding errors of its original scores.
        let (mut relaxed_rows, error_terms) = (Vec::new(), self.compute_score_error_terms(at)?);
        let shared_error = blas1::max_abs(&error_terms[at.w.len()..]);
        let rows = (0..row_count as u32).filter(|&row| block.weight(row as usize) > 0.0);
        block.design.for_each_row(rows, |row, columns, values| {
            let sum_terms = |factors: &[f64]| {
                columns.iter().zip(values).map(|(&j, x)| x.abs() * factors[j as usize]).sum::<f64>()
            };
            let magnitude = sum_terms(&magnitudes);
            let max_magnitude = magnitude + sum_terms(&ranges);
            if (if is_saturated[row] { max_magnitude } else { magnitude }) > MAX_SCORE_MAGNITUDE {
                relaxed_rows.push((
                    row,
                    MAX_SCORE_MAGNITUDE / max_magnitude,
                    bound_score_errors(
                        columns.iter().map(|&j| j as usize).zip(values),
                        &error_terms,
                        output_count,
                    ),
                ));
            }
        });
        if relaxed_rows.is_empty() {
            return Ok(None);
        }

        let mut factors = vec![1.0; row_count];
        let mut weights = Vec::from_iter((0..row_count).map(|row| block.weight(row)));
        // The copy has no centres, so their part of the scores' rounding is allowed for here.
        let mut gap_allowance = at.value * (4.0 * shared_error).exp_m1();
        let loss_budget = RELAXATION_ERROR * total / relaxed_rows.len() as f64;
        for (row, factor, errors) in relaxed_rows {
            let loss_at_zero = bound_loss(self.loss, block.targets[row], &zeros, &zeros);
            let weight = (loss_budget / loss_at_zero).min(0.5 * weights[row] / factor);
            gap_allowance += weight * loss_at_zero + weights[row] * compute_loss(row, &errors);
            (factors[row], weights[row]) = (factor, weight);
        }
        let relaxed = block.scale_rows(&factors)?.weights(weights)?;
        self.record_passes(3.0);
        Ok(self.part(relaxed).map(|objective| Relaxation { objective, gap_allowance }))
    }

    /// Returns how far each column's coefficients can move before `F` doubles, by the penalty and
    /// the curvature of the unsaturated rows. It is zero if nothing limits them.
    fn estimate_coefficient_ranges(
        &self,
        block: &Block,
        at: &Point,
        penalty: &Penalty,
        is_saturated: &[bool],
    ) -> Vec<f64> {
        let (output_count, total) = (self.loss.output_count(), at.penalized_value(penalty));
        let rows = 0..self.shape.row_count;
        let curvature = block.curvature(
            self.loss,
            Some(&at.scores),
            rows.clone(),
            &Vec::from_iter(0..output_count),
        );
        let mut norms =
            Vec::from_iter(penalty.ridge().iter().step_by(output_count).map(|l2| l2.sqrt()));
        let unsaturated = rows.filter(|&row| !is_saturated[row]).map(|row| row as u32);
        block.design.for_each_row(unsaturated, |row, columns, values| {
            let root = curvature.diagonal.iter().map(|line| line[row]).sum::<f64>().sqrt();
            for (&j, x) in columns.iter().zip(values) {
                norms[j as usize] = norms[j as usize].hypot(root * x);
            }
        });
        let estimate_range = |(j, norm): (usize, f64)| {
            let range = (total.sqrt() / norm).min(total / penalty.term(j * output_count).l1);
            if range.is_finite() { range } else { 0.0 }
        };
        norms.into_iter().enumerate().map(estimate_range).collect()
    }
}

impl Block<'_> {
    /// Returns an unweighted sparse copy with each row's entries and offsets times its factor. An
    /// intercept becomes a stored column.
    fn scale_rows(&self, factors: &[f64]) -> Result<Block<'static>> {
        let (mut starts, mut indices, mut entries) = (vec![0], Vec::new(), Vec::<f64>::new());
        self.design.for_each_row(0..factors.len() as u32, |row, columns, values| {
            indices.extend(columns);
            entries.extend(values.iter().map(|x| x * factors[row]));
            starts.push(entries.len() as u64);
        });
        let shape = (factors.len(), self.design.column_count());
        let matrix = Matrix::sparse_owned(starts, indices, entries, shape, Order::Rows)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let output_count = self.offsets_per_row();
        let offsets = self
            .offsets
            .iter()
            .enumerate()
            .map(|(index, offset)| offset * factors[index / output_count]);
        Block::new(Design::new(&matrix, false), self.targets.to_vec())?
            .offsets(Vec::from_iter(offsets), output_count)
    }
}
