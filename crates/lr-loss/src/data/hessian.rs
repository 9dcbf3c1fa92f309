//! A block's Hessian as a matrix, exact or from a sample of rows.

use std::ops::Range;

use lr_core::Loss;
use lr_matrix::Precision;
use lr_runtime::blas1;
use lr_runtime::thread_pool::{self, MAX_TASK_COUNT};

use crate::Block;
use crate::data::importance_sampling::draw;
use crate::data::passes::{Derivatives, get_score_range};

/// Below this size a matrix per chunk is cheap, and `f32` would save little.
const MAX_SMALL_SIZE: usize = 32;
/// A larger matrix is summed over parts of at least this many rows, and this many for each of its
/// entries. Only the curvatures of the parts in progress are then in memory.
const MIN_PART_ROW_COUNT: usize = 1 << 16;
const ROWS_PER_ENTRY: usize = 2;

/// Weighted second derivatives, as one vector per output: row `i` adds `diagonal[k][i]` within output
/// `k`, and `−coupling[k][i]·coupling[l][i]` across two.
pub(crate) struct Curvature {
    pub diagonal: Vec<Vec<f64>>,
    pub coupling: Vec<Vec<f64>>,
}

/// Returns the distinct columns of the ascending coefficients `on`.
pub(crate) fn list_columns(on: &[usize], output_count: usize) -> Vec<usize> {
    let mut columns: Vec<usize> = on.iter().map(|coefficient| coefficient / output_count).collect();
    columns.dedup();
    columns
}

impl Block<'_> {
    /// Returns the curvature of `chunk` in `outputs`. Without `scores` it is the curvature at zero, and
    /// every row of positive weight counts once.
    pub(crate) fn curvature(
        &self,
        loss: &dyn Loss,
        scores: Option<&[f64]>,
        chunk: Range<usize>,
        outputs: &[usize],
    ) -> Curvature {
        let lists =
            |count: usize| (0..count).map(|_| Vec::with_capacity(chunk.len())).collect::<Vec<_>>();
        let mut curvature = Curvature {
            diagonal: lists(outputs.len()),
            coupling: lists(if outputs.len() > 1 { outputs.len() } else { 0 }),
        };
        let (mut derivatives, output_count) = (Derivatives::default(), loss.output_count());
        let mut rank_scores = Vec::new();
        for rows in self.tiles(chunk.clone()) {
            rank_scores.clear();
            for k in (0..output_count).filter(|_| scores.is_none()) {
                rank_scores
                    .extend(rows.clone().map(|row| self.get_rank_score(row, k, output_count)));
            }
            let at = scores
                .map_or(&rank_scores[..], |scores| &scores[get_score_range(&rows, output_count)]);
            derivatives.compute_hessians(loss, &self.targets[rows.clone()], at);
            for (lists, values) in [
                (&mut curvature.diagonal, &derivatives.diagonal),
                (&mut curvature.coupling, &derivatives.coupling),
            ] {
                lists
                    .iter_mut()
                    .zip(outputs)
                    .for_each(|(list, k)| list.extend(&values[k * rows.len()..][..rows.len()]));
            }
        }
        if let Some(weights) = self.weights.as_ref().map(|weights| &weights[chunk]) {
            let weight = |s: f64| if scores.is_some() { s } else { f64::from(s > 0.0) };
            curvature
                .diagonal
                .iter_mut()
                .for_each(|list| blas1::update(list, weights, |a, s| a * weight(s)));
            curvature
                .coupling
                .iter_mut()
                .for_each(|list| blas1::update(list, weights, |u, s| u * weight(s).sqrt()));
        }
        curvature
    }

    pub(crate) fn hessian(
        &self,
        loss: &dyn Loss,
        scores: Option<&[f64]>,
        on: &[usize],
        fraction: Option<f64>,
    ) -> Vec<f64> {
        let output_count = loss.output_count();
        let chunks = if on.len() <= MAX_SMALL_SIZE {
            self.design.chunks(output_count, false)
        } else {
            let part_count =
                self.targets.len() / MIN_PART_ROW_COUNT.max(ROWS_PER_ENTRY * on.len().pow(2));
            thread_pool::split(
                self.targets.len(),
                part_count.min(MAX_TASK_COUNT),
                self.design.tile_rows(),
            )
        };
        let mut outputs = Vec::from_iter(on.iter().map(|coefficient| coefficient % output_count));
        outputs.sort_unstable();
        outputs.dedup();
        let sampling = self.prepare_sampling(on.len(), fraction);
        blas1::sum_vectors(thread_pool::map(chunks, |chunk| {
            let mut curvature = self.curvature(loss, scores, chunk.clone(), &outputs);
            let rows = sampling.select_rows(&mut curvature, chunk);
            self.assemble(curvature, &rows, &outputs, output_count, on, sampling.precision)
        }))
    }

    /// Chooses how to read `fraction` of the rows for a Hessian on `size` coefficients.
    pub(crate) fn prepare_sampling(&self, size: usize, fraction: Option<f64>) -> RowSampling<'_> {
        let is_single_precision = fraction.is_some() && size > MAX_SMALL_SIZE;
        let fraction = fraction.filter(|&fraction| fraction < 1.0);
        // Leverages cost a pass, and are uninformative for a small subset of the columns.
        let has_all_columns = size >= self.design.column_count();
        RowSampling {
            fraction,
            leverages: fraction.filter(|_| has_all_columns).map(|_| self.leverages()),
            precision: if is_single_precision { Precision::Single } else { Precision::Double },
        }
    }

    pub(crate) fn leverages(&self) -> &[f64] {
        self.leverages.get_or_init(|| self.design.estimate_leverages())
    }

    pub(crate) fn assemble(
        &self,
        curvature: Curvature,
        rows: &[u32],
        outputs: &[usize],
        output_count: usize,
        on: &[usize],
        precision: Precision,
    ) -> Vec<f64> {
        let Curvature { diagonal, coupling } = curvature;
        let compute_diagonal_block = |k: usize, mut roots: Vec<f64>| {
            lr_runtime::simd::vectorized(
                #[inline(always)]
                || roots.iter_mut().for_each(|a| *a = a.sqrt()),
            );
            let positions: Vec<usize> =
                (0..on.len()).filter(|&position| on[position] % output_count == k).collect();
            let columns: Vec<usize> =
                positions.iter().map(|&position| on[position] / output_count).collect();
            (self.design.gram(rows, &roots, 1, &columns, precision), positions)
        };
        let mut blocks = thread_pool::map(outputs.iter().zip(diagonal), |(&k, diagonal)| {
            compute_diagonal_block(k, diagonal)
        });
        if coupling.is_empty() {
            return blocks.pop().map_or(Vec::new(), |(hessian, _)| hessian);
        }
        let mut factors = vec![0.0; rows.len() * output_count];
        for (i, factors) in factors.chunks_mut(output_count).enumerate() {
            outputs.iter().zip(&coupling).for_each(|(&k, list)| factors[k] = list[i]);
        }
        let mut hessian = self.design.gram(rows, &factors, output_count, on, precision);
        blas1::scale(&mut hessian, -1.0);
        for (block, positions) in blocks {
            for (block_row, &a) in block.chunks(positions.len()).zip(&positions) {
                block_row
                    .iter()
                    .zip(&positions)
                    .for_each(|(&entry, &b)| hessian[a * on.len() + b] = entry);
            }
        }
        hessian
    }
}

/// How a Hessian reads the rows.
#[derive(Clone, Copy)]
pub(crate) struct RowSampling<'a> {
    /// `None` for every row.
    pub fraction: Option<f64>,
    pub leverages: Option<&'a [f64]>,
    pub precision: Precision,
}

impl RowSampling<'_> {
    /// Returns the sampled rows of `chunk`, and leaves their reweighted values in its `curvature`.
    pub(crate) fn select_rows(&self, curvature: &mut Curvature, chunk: Range<usize>) -> Vec<u32> {
        let Some(fraction) = self.fraction else {
            return (chunk.start as u32..chunk.end as u32).collect();
        };
        let leverages = self.leverages.map(|all| &all[chunk.clone()]);
        curvature
            .subsample_rows(fraction, leverages)
            .map(|row| (chunk.start + row) as u32)
            .collect()
    }
}

impl Curvature {
    /// Keeps a reweighted `fraction` of the rows, and returns their indices.
    fn subsample_rows(
        &mut self,
        fraction: f64,
        leverages: Option<&[f64]>,
    ) -> impl Iterator<Item = usize> + use<> {
        let mut importances = vec![0.0; self.diagonal.first().map_or(0, Vec::len)];
        self.diagonal.iter().for_each(|list| blas1::axpy(&mut importances, 1.0, list));
        leverages.inspect(|leverages| blas1::multiply(&mut importances, leverages));
        let sample: Vec<(usize, f64)> =
            draw(&importances, fraction * importances.len() as f64).collect();
        for list in &mut self.diagonal {
            *list = sample.iter().map(|&(row, probability)| list[row] / probability).collect();
        }
        for list in &mut self.coupling {
            *list =
                sample.iter().map(|&(row, probability)| list[row] / probability.sqrt()).collect();
        }
        sample.into_iter().map(|(row, _)| row)
    }
}
