//! The passes over a block that end in `XᵀR` or in a few sums.
//!
//! Stored scores are laid out tile by tile, each tile in the layout of [`Loss`].

use std::ops::Range;

use lr_core::{Loss, Point};
use lr_matrix::{Design, Tile};
use lr_runtime::{blas1, thread_pool};

use crate::Block;

/// Buffers for one tile's derivatives.
#[derive(Default)]
pub(crate) struct Derivatives {
    pub values: Vec<f64>,
    pub gradients: Vec<f64>,
    pub diagonal: Vec<f64>,
    pub coupling: Vec<f64>,
    /// A change in the scores, or its product with the rows' Hessians.
    pub change: Vec<f64>,
    mixed: Vec<f64>,
}

impl Derivatives {
    pub fn compute_gradients(&mut self, loss: &dyn Loss, targets: &[f64], scores: &[f64]) {
        self.values.resize(targets.len(), 0.0);
        self.gradients.resize(scores.len(), 0.0);
        loss.evaluate(targets, scores, &mut self.values, &mut self.gradients);
    }

    pub fn compute_hessians(&mut self, loss: &dyn Loss, targets: &[f64], scores: &[f64]) {
        self.diagonal.resize(scores.len(), 0.0);
        self.coupling.resize(if loss.output_count() > 1 { scores.len() } else { 0 }, 0.0);
        loss.curvature(targets, scores, &mut self.diagonal, &mut self.coupling);
    }

    /// Multiplies `change` by each row's second derivatives.
    pub fn multiply_by_hessians(&mut self, rows: usize) {
        if self.coupling.is_empty() {
            return blas1::multiply(&mut self.change, &self.diagonal);
        }
        self.mixed.clear();
        self.mixed.resize(rows, 0.0);
        let Self { change, coupling, diagonal, mixed, .. } = self;
        lr_runtime::simd::vectorized(
            #[inline(always)]
            || {
                for (change, coupling) in change.chunks(rows).zip(coupling.chunks(rows)) {
                    mixed
                        .iter_mut()
                        .zip(change)
                        .zip(coupling)
                        .for_each(|((sum, v), u)| *sum += u * v);
                }
                for ((change, coupling), diagonal) in
                    change.chunks_mut(rows).zip(coupling.chunks(rows)).zip(diagonal.chunks(rows))
                {
                    for (((v, u), a), sum) in
                        change.iter_mut().zip(coupling).zip(diagonal).zip(&*mixed)
                    {
                        *v = a * *v - u * (sum - u * *v);
                    }
                }
            },
        );
    }
}

/// The argument of a tile's visitor, which leaves its unweighted R in `derivatives.gradients`.
pub(crate) struct Visit<'a> {
    pub tile: Option<&'a Tile<'a>>,
    pub rows: Range<usize>,
    pub targets: &'a [f64],
    pub derivatives: &'a mut Derivatives,
}

pub(crate) fn get_score_range(rows: &Range<usize>, output_count: usize) -> Range<usize> {
    rows.start * output_count..rows.end * output_count
}

impl Block<'_> {
    /// The tiles of a chunk, without reading X.
    pub(crate) fn tiles(&self, chunk: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let size = self.design.tile_rows();
        chunk.clone().step_by(size).map(move |start| start..chunk.end.min(start + size))
    }

    /// Visits every tile and returns `Xᵀ(weights ∘ R)`, followed by the sums that `visit` returns.
    /// Without a design, X is not read and only those sums are returned. `state` creates each chunk's
    /// state.
    pub(crate) fn pass<S: Send, const N: usize>(
        &self,
        design: Option<&Design>,
        output_count: usize,
        mut state: impl FnMut(&Range<usize>) -> S,
        visit: impl Fn(&mut S, Visit) -> [f64; N] + Sync,
    ) -> Vec<f64> {
        let chunks = self
            .design
            .chunks(output_count, design.is_some())
            .into_iter()
            .map(|chunk| (state(&chunk), chunk));
        let parts = thread_pool::map(chunks, |(mut state, chunk)| {
            let mut totals = design.map(|design| design.create_accumulator(output_count));
            let (mut derivatives, mut sums) = (Derivatives::default(), [0.0; N]);
            let mut on_tile = |tile: Option<&Tile>, rows: Range<usize>| {
                let targets = &self.targets[rows.clone()];
                let tile_sums = visit(
                    &mut state,
                    Visit { tile, rows: rows.clone(), targets, derivatives: &mut derivatives },
                );
                sums.iter_mut().zip(tile_sums).for_each(|(sum, tile_sums)| *sum += tile_sums);
                if let (Some(tile), Some(totals)) = (tile, &mut totals) {
                    if let Some(weights) = &self.weights {
                        let outputs = derivatives.gradients.chunks_mut(rows.len());
                        outputs.for_each(|output| blas1::multiply(output, &weights[rows.clone()]));
                    }
                    tile.accumulate(&derivatives.gradients, totals);
                }
            };
            match design {
                Some(design) => design
                    .for_each_tile(chunk, |tile| on_tile(Some(&tile.read_twice()), tile.rows())),
                None => self.tiles(chunk).for_each(|rows| on_tile(None, rows)),
            }
            (totals, sums)
        });
        let (totals, sums): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut result = design
            .unwrap_or(&self.design)
            .reduce_accumulators(totals.into_iter().flatten().collect());
        result.extend((0..N).map(|at| sums.iter().map(|sums| sums[at]).sum::<f64>()));
        result
    }

    /// Returns `Σ weight·value` over `rows`, with `values` in the layout of scores.
    pub(crate) fn weighted_sum(&self, rows: &Range<usize>, values: &[f64]) -> f64 {
        let Some(weights) = self.weights.as_ref().map(|weights| &weights[rows.clone()]) else {
            return blas1::sum(values);
        };
        let sum: f64 = values.chunks(rows.len()).map(|output| blas1::dot(output, weights)).sum();
        if !sum.is_nan() {
            return sum;
        }
        // A row of weight zero contributes nothing, even if its value is infinite.
        values
            .iter()
            .zip(weights.iter().cycle())
            .filter(|(_, s)| **s > 0.0)
            .map(|(x, s)| x * s)
            .sum()
    }

    /// Returns the value and the gradient at `w`, and writes the scores to `scores`.
    pub(crate) fn gradient(
        &self,
        loss: &dyn Loss,
        w: &[f64],
        scores: &mut Vec<f64>,
    ) -> (f64, Vec<f64>) {
        let output_count = loss.output_count();
        if scores.len() != self.targets.len() * output_count {
            *scores = vec![0.0; self.targets.len() * output_count];
        }
        let coefficients = self.design.pack_coefficients(w, output_count);
        let mut rest = &mut scores[..];
        let split_scores = |chunk: &Range<usize>| {
            rest.split_off_mut(..chunk.len() * output_count).unwrap_or_default()
        };
        let mut gradient = self.pass(
            Some(&self.design),
            output_count,
            split_scores,
            |rest, Visit { tile, rows, targets, derivatives }| {
                let scores = rest.split_off_mut(..rows.len() * output_count).unwrap_or_default();
                tile.inspect(|tile| tile.scores(&coefficients, scores));
                self.add_offsets(&rows, scores, &mut derivatives.change);
                derivatives.compute_gradients(loss, targets, scores);
                [self.weighted_sum(&rows, &derivatives.values)]
            },
        );
        (gradient.pop().unwrap_or(f64::NAN), gradient)
    }

    /// The scores that [`Block::gradient`] would leave, for a third of its work.
    pub(crate) fn scores_by_tile(&self, w: &[f64], output_count: usize) -> Vec<f64> {
        let (coefficients, mut scores) = (
            self.design.pack_coefficients(w, output_count),
            vec![0.0; self.targets.len() * output_count],
        );
        let mut rest = &mut scores[..];
        let chunks = self.design.chunks(output_count, true).into_iter().map(|chunk| {
            (rest.split_off_mut(..chunk.len() * output_count).unwrap_or_default(), chunk)
        });
        thread_pool::map(chunks, |(mut rest, chunk)| {
            let mut buffer = Vec::new();
            self.design.for_each_tile(chunk, |tile| {
                let scores =
                    rest.split_off_mut(..tile.rows().len() * output_count).unwrap_or_default();
                tile.scores(&coefficients, scores);
                self.add_offsets(&tile.rows(), scores, &mut buffer);
            });
        });
        scores
    }

    fn add_offsets(&self, rows: &Range<usize>, scores: &mut [f64], buffer: &mut Vec<f64>) {
        if let output_count @ 1.. = self.offsets_per_row() {
            buffer.resize(scores.len(), 0.0);
            blas1::transpose(
                &self.offsets[get_score_range(rows, output_count)],
                output_count,
                buffer,
            );
            blas1::axpy(scores, 1.0, buffer);
        }
    }

    /// Sets the value and the gradient of several single-output points from their scores, in one pass.
    pub(crate) fn gradients(&self, loss: &dyn Loss, points: &mut [Point]) {
        let (mut residuals, mut derivatives) = (Vec::new(), Derivatives::default());
        for at in points.iter_mut() {
            derivatives.compute_gradients(loss, &self.targets, &at.scores);
            at.value = self.weighted_sum(&(0..self.targets.len()), &derivatives.values);
            self.weights
                .as_ref()
                .inspect(|weights| blas1::multiply(&mut derivatives.gradients, weights));
            residuals.extend(&derivatives.gradients);
        }
        let outputs = self.design.multiply_transposed_by_output(&residuals, points.len());
        points.iter_mut().zip(outputs).for_each(|(at, gradient)| at.gradient = gradient);
    }

    /// Returns the value and the directional derivative at the fraction `t` of the segment between two
    /// sets of scores.
    pub(crate) fn evaluate_on_segment(
        &self,
        loss: &dyn Loss,
        from: &[f64],
        to: &[f64],
        t: f64,
    ) -> (f64, f64) {
        let sums = self.pass(
            None,
            loss.output_count(),
            |_| Vec::new(),
            |scores, Visit { rows, targets, derivatives, .. }| {
                let part = get_score_range(&rows, loss.output_count());
                to[part.clone()].clone_into(&mut derivatives.change);
                blas1::axpy(&mut derivatives.change, -1.0, &from[part.clone()]);
                from[part].clone_into(scores);
                blas1::axpy(scores, t, &derivatives.change);
                derivatives.compute_gradients(loss, targets, scores);
                blas1::multiply(&mut derivatives.gradients, &derivatives.change);
                [
                    self.weighted_sum(&rows, &derivatives.values),
                    self.weighted_sum(&rows, &derivatives.gradients),
                ]
            },
        );
        (sums[0], sums[1])
    }

    pub(crate) fn hessian_vector_product(
        &self,
        loss: &dyn Loss,
        scores: &[f64],
        v: &[f64],
    ) -> Vec<f64> {
        let output_count = loss.output_count();
        let v = self.design.pack_coefficients(v, output_count);
        self.pass(
            Some(&self.design),
            output_count,
            |_| (),
            |(), Visit { tile, rows, targets, derivatives }| {
                derivatives.change.resize(rows.len() * output_count, 0.0);
                tile.inspect(|tile| tile.scores(&v, &mut derivatives.change));
                derivatives.compute_hessians(
                    loss,
                    targets,
                    &scores[get_score_range(&rows, output_count)],
                );
                derivatives.multiply_by_hessians(rows.len());
                std::mem::swap(&mut derivatives.gradients, &mut derivatives.change);
                []
            },
        )
    }

    pub(crate) fn diagonal(&self, loss: &dyn Loss, scores: &[f64]) -> Vec<f64> {
        self.pass(
            Some(&self.design.squared()),
            loss.output_count(),
            |_| (),
            |(), Visit { rows, targets, derivatives, .. }| {
                derivatives.compute_hessians(
                    loss,
                    targets,
                    &scores[get_score_range(&rows, loss.output_count())],
                );
                std::mem::swap(&mut derivatives.gradients, &mut derivatives.diagonal);
                []
            },
        )
    }

    /// Maps each coefficient to its position in `on`, if it has one.
    pub(crate) fn map_positions(&self, on: &[usize], output_count: usize) -> Vec<Option<u32>> {
        let mut positions = vec![None; self.design.column_count() * output_count];
        (0..).zip(on).for_each(|(position, &j)| positions[j] = Some(position));
        positions
    }
}
