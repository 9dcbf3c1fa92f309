//! The objective without the rows and classes whose loss is negligible.
//!
//! Nearly separated rows leave a direction whose curvature is below the rounding of the gradient, so
//! no dual point can be proven feasible. Without those rows the direction is an exact dependence
//! among the columns. Omitting a row, or a class from a row's softmax, never raises the loss, so the
//! reduced optimum bounds the original one from below.

use lr_core::{Point, Relaxation, Result};
use lr_runtime::blas1;

use crate::objective::duality_gap::{bound_loss, bound_score_errors};
use crate::{Block, LinearObjective};

/// The offset of a class that a row omits. It stands for minus infinity, and gives a probability of zero.
const OMITTED_OFFSET: f64 = -1e300;
/// A score below this magnitude is rounded away by [`OMITTED_OFFSET`].
const MAX_SCORE: f64 = 1e280;
/// An entry below this fraction of its column's centre loses too many digits for a rank decision.
const MIN_CENTRE_FRACTION: f64 = 1e-8;

/// A row, or one class of its softmax, and a bound on what it adds to the loss.
struct LossTerm {
    row: usize,
    class: Option<usize>,
    loss: f64,
}

impl LinearObjective<'_> {
    /// See [`lr_core::DualityGap::reduce`]. Returns `None` if the rows are not in memory.
    pub(crate) fn omit_negligible_terms(
        &self,
        at: &Point,
        probes: &[Vec<f64>],
        max_loss: f64,
    ) -> Result<Option<Relaxation<'_>>> {
        let Some(block) = self.block() else { return Ok(None) };
        let (output_count, row_count) = (self.loss.output_count(), self.shape.row_count);
        let mut terms = self.find_small_terms(block, at, probes, max_loss)?;
        terms.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        let mut weights = Vec::from_iter((0..row_count).map(|row| block.weight(row)));
        let mut offsets = block.offsets.to_vec();
        offsets.resize(row_count * output_count, 0.0);
        let mut gap_allowance = 0.0;
        for &LossTerm { row, class, loss } in &terms {
            if gap_allowance + loss > max_loss {
                break;
            }
            gap_allowance += loss;
            match class {
                Some(class) => offsets[row * output_count + class] = OMITTED_OFFSET,
                None => weights[row] = 0.0,
            }
        }
        if terms.is_empty() || blas1::max_abs(&weights) == 0.0 {
            return Ok(None);
        }
        let reduced = block
            .with_design(block.design.clone())
            .weights(weights)?
            .offsets(offsets, output_count)?;
        Ok((!self.has_entry_lost_to_centring(&reduced))
            .then(|| Relaxation { objective: Box::new(self.with_block(reduced)), gap_allowance }))
    }

    /// Returns the terms whose loss is at most `max_loss` at `at` and at every probe.
    fn find_small_terms(
        &self,
        block: &Block,
        at: &Point,
        probes: &[Vec<f64>],
        max_loss: f64,
    ) -> Result<Vec<LossTerm>> {
        let (output_count, row_count) = (self.loss.output_count(), self.shape.row_count);
        let points = std::iter::once(&at.w).chain(probes);
        let all_scores = Vec::from_iter(points.map(|w| block.scores(w, output_count)));
        let (error_terms, mut terms) = (self.compute_score_error_terms(at)?, Vec::new());
        let omits_classes =
            self.loss.is_shift_invariant() && blas1::max_abs(&all_scores[0]) < MAX_SCORE;
        let rows = (0..row_count as u32).filter(|&row| block.weight(row as usize) > 0.0);
        block.design.for_each_row(rows, |row, columns, values| {
            let entries = columns.iter().map(|&j| j as usize).zip(values);
            let errors = bound_score_errors(entries, &error_terms, output_count);
            let get_row = |scores: &Vec<f64>| {
                Vec::from_iter(scores[row..].iter().step_by(row_count).copied())
            };
            let row_scores = Vec::from_iter(all_scores.iter().map(get_row));
            let mut push_if_small = |class: Option<usize>, bound_term: &dyn Fn(&[f64]) -> f64| {
                let losses = row_scores.iter().map(|scores| block.weight(row) * bound_term(scores));
                if losses.clone().all(|loss| loss <= max_loss) {
                    terms.push(LossTerm { row, class, loss: losses.fold(0.0, f64::max) });
                }
            };
            let target = block.targets[row];
            push_if_small(None, &|scores| bound_loss(self.loss, target, scores, &errors));
            // Omitting a class lowers the loss by at most its odds against a class that is kept.
            let top = (0..output_count)
                .max_by(|&a, &b| row_scores[0][a].total_cmp(&row_scores[0][b]))
                .unwrap_or(0);
            for k in
                (0..output_count).filter(|&k| omits_classes && k != top && k != target as usize)
            {
                push_if_small(Some(k), &|z| (z[k] - z[top] + errors[k] + errors[top]).exp());
            }
        });
        self.record_passes(all_scores.len() as f64 + 1.0);
        Ok(terms)
    }

    /// Whether a centre that comes from omitted rows could make a column of the others look constant.
    fn has_entry_lost_to_centring(&self, block: &Block) -> bool {
        let Some(scaling) = &self.scaling else { return false };
        let mut is_lost = false;
        block.design.unscaled().for_each_row(
            0..self.shape.row_count as u32,
            |_, columns, values| {
                is_lost |= columns.iter().map(|&j| j as usize).zip(values).any(|(j, &x)| {
                    j < self.shape.feature_count
                        && x != 0.0
                        && x.abs() < MIN_CENTRE_FRACTION * scaling.centre(j).abs()
                });
            },
        );
        is_lost
    }
}

impl Block<'_> {
    /// Whether some row's softmax omits a class.
    pub(crate) fn has_omitted_classes(&self) -> bool {
        self.offsets_per_row() > 1 && self.offsets.contains(&OMITTED_OFFSET)
    }

    /// Whether a row's softmax omits a class.
    pub(crate) fn is_omitted(&self, row: usize, class: usize, output_count: usize) -> bool {
        output_count > 1 && self.offsets.get(row * output_count + class) == Some(&OMITTED_OFFSET)
    }

    /// Returns the score at which rank is decided: zero, unless the row omits the class.
    pub(crate) fn get_rank_score(&self, row: usize, class: usize, output_count: usize) -> f64 {
        if self.is_omitted(row, class, output_count) { OMITTED_OFFSET } else { 0.0 }
    }
}
