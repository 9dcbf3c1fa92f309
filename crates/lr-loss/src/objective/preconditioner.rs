//! Approximate inverses of the Hessian, and the choice among them.

use lr_core::{HessianAccuracy, Objective, Point, Preconditioner, Result};
use lr_linalg::Cholesky;
use lr_runtime::{blas1, thread_pool};

use crate::LinearObjective;
use crate::objective::cost_model::CostModel;
use crate::objective::schur::{SchurInverse, find_frequent_columns};

/// The largest matrix that is factored for a preconditioner: 128 MB, and under a second.
const MAX_FACTOR_SIZE: usize = 4096;
/// Passes that a first preconditioner may cost. Without one, ordinary data needs a few hundred.
const MAX_INITIAL_PASSES: f64 = 40.0;
/// Sampling error does not matter if each sampled row adds less than this multiple of the ridge.
const NEGLIGIBLE_ROW: f64 = 2.0;
/// The multiply-adds of triangular solves that are worth sharing among threads.
const MIN_PARALLEL_SOLVE_WORK: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum PreconditionerKind {
    /// The full sampled Hessian.
    Full,
    /// One sampled block per output, when there are too many classes for the full Hessian.
    BlockDiagonal,
    /// One rows × rows system per output, for data with more columns than rows.
    Woodbury,
    /// The same on this many sparse rows, those of most curvature.
    PartialWoodbury(usize),
    /// The Schur complement on the frequent columns, for sparse rows with about one other entry.
    Schur,
}

impl LinearObjective<'_> {
    /// Returns the best kind of preconditioner that `effort` affords, and its cost in passes.
    pub(crate) fn choose_preconditioner(&self, effort: u32) -> Option<(PreconditionerKind, f64)> {
        let (costs, output_count) = (self.costs(), self.loss.output_count());
        let (rows, columns) = (self.shape.row_count, self.shape.column_count());
        let estimate_cost = |size, scores| {
            costs.hessian(size, scores, HessianAccuracy::Sampled(effort)) + CostModel::factor(size)
        };
        // Each thread holds a matrix and a partial sum, and the factor is a third matrix.
        let max_size = MAX_FACTOR_SIZE.min((self.data.memory_budget() / 64).isqrt());
        let is_wide = !self.shape.is_sparse && self.block().is_some() && 2 * rows < columns;

        // Dual coordinate descent is the better start, and `auto` chooses it only if effort 0 has nothing.
        let suits_partial_kernel = effort > 0
            && self.shape.is_sparse
            && self.block().is_some()
            && output_count == 1
            && rows < columns;
        let kernel_size = match suits_partial_kernel {
            true => costs.choose_partial_kernel_size(effort).min(max_size),
            false => 0,
        };
        let schur_cost =
            self.get_frequent_columns().map(|frequent| costs.schur_complement(frequent.len()));
        let mut candidates = [
            (
                PreconditionerKind::Woodbury,
                is_wide && rows <= MAX_FACTOR_SIZE,
                output_count as f64 * CostModel::factor(rows),
            ),
            (
                PreconditionerKind::Full,
                columns * output_count <= max_size,
                estimate_cost(columns * output_count, output_count),
            ),
            (
                PreconditionerKind::BlockDiagonal,
                output_count > 1 && columns <= max_size,
                output_count as f64 * estimate_cost(columns, 1),
            ),
            (
                PreconditionerKind::PartialWoodbury(kernel_size),
                suits_partial_kernel,
                costs.partial_kernel(kernel_size),
            ),
            (PreconditionerKind::Schur, schur_cost.is_some(), schur_cost.unwrap_or_default()),
        ];
        // The Schur complement is the cheapest, but more effort cannot make it more accurate.
        if effort == 0 {
            candidates.rotate_right(1);
        }
        let budget = MAX_INITIAL_PASSES * 4_f64.powi(effort as i32) * costs.pass();
        let get_setup_cost =
            |kind| if kind == PreconditionerKind::Woodbury { costs.kernel() } else { 0.0 };
        let (kind, _, cost) = candidates
            .into_iter()
            .find(|&(kind, fits, cost)| fits && cost + get_setup_cost(kind) <= budget)?;
        Some((kind, cost / costs.pass()))
    }

    fn get_frequent_columns(&self) -> Option<&[usize]> {
        let block =
            self.block().filter(|_| self.shape.is_sparse && self.loss.output_count() == 1)?;
        self.frequent_columns.get_or_init(|| find_frequent_columns(&block.design)).as_deref()
    }

    pub(crate) fn build_preconditioner(
        &self,
        at: &Point,
        ridge: &[f64],
        effort: u32,
    ) -> Result<Option<Box<dyn Preconditioner + '_>>> {
        let Some((mut kind, _)) = self.choose_preconditioner(effort) else { return Ok(None) };
        let output_count = self.loss.output_count();
        // Where every row has the same scores, the class blocks say as much as the whole Hessian.
        if kind == PreconditionerKind::Full
            && output_count > 1
            && self.block().is_some()
            && blas1::max_abs(&at.w[..self.shape.feature_count * output_count]) == 0.0
        {
            kind = PreconditionerKind::BlockDiagonal;
        }
        // Curvature below this is lost in rounding: scaled columns have about the weight's.
        let negligible = 1e-12 * self.shape.total_weight;
        let is_shift_invariant = self.loss.is_shift_invariant()
            && ridge.chunks(output_count).all(|r| r.iter().all(|x| *x == r[0]));
        let factor = |on: &[usize]| -> Result<Cholesky> {
            let matrix = self.hessian(at, on, HessianAccuracy::Sampled(effort))?;
            let mut ridge: Vec<f64> = on.iter().map(|&j| ridge[j]).collect();
            if is_shift_invariant && kind == PreconditionerKind::Full {
                // Fixing one output removes the flat direction, and changes no solution.
                let flat = (0..on.len())
                    .step_by(output_count)
                    .filter(|&j| ridge[j] < negligible)
                    .collect::<Vec<_>>();
                flat.into_iter().for_each(|j| ridge[j] += matrix[j * (on.len() + 1)]);
            }
            Ok(Cholesky::damped(&matrix, &ridge))
        };
        let list_coefficients =
            |output: usize| Vec::from_iter((output..ridge.len()).step_by(output_count));
        let inverse: Box<dyn Preconditioner> = match (kind, self.block()) {
            (PreconditionerKind::Woodbury, Some(block)) => {
                Box::new(self.build_woodbury(block, at, ridge))
            }
            (PreconditionerKind::PartialWoodbury(row_count), Some(block)) => {
                Box::new(self.build_partial_woodbury(block, at, ridge, row_count))
            }
            (PreconditionerKind::Schur, Some(block)) => {
                let frequent = self.get_frequent_columns().unwrap_or_default();
                let hessian = self.hessian(at, frequent, HessianAccuracy::Exact)?;
                let curvature =
                    block.curvature(self.loss, Some(&at.scores), 0..self.shape.row_count, &[0]);
                self.record_passes(1.0);
                Box::new(SchurInverse::new(
                    &block.design,
                    &curvature.diagonal[0],
                    frequent,
                    hessian,
                    ridge,
                    negligible,
                ))
            }
            (PreconditionerKind::Full, _) => {
                Box::new(BlockDiagonal(vec![factor(&Vec::from_iter(0..ridge.len()))?]))
            }
            (_, Some(block)) => {
                let accuracy = HessianAccuracy::Sampled(effort);
                let fraction =
                    self.costs().choose_sample_fraction(self.shape.column_count(), accuracy);
                self.record_passes(1.0 + output_count as f64 * fraction.unwrap_or(1.0));
                // Scaled columns have mean squares near one, so leverages are about squared norms.
                let stored = &ridge[..self.shape.feature_count * output_count];
                let mean_ridge =
                    stored.len() as f64 / stored.iter().map(|l2| l2.recip()).sum::<f64>();
                let negligible = NEGLIGIBLE_ROW * mean_ridge / 2_f64.powi(effort as i32);
                Box::new(BlockDiagonal(block.map_output_blocks(
                    self.loss,
                    at,
                    fraction,
                    negligible,
                    |k, matrix| {
                        Cholesky::damped(matrix, &blas1::gather(ridge, &list_coefficients(k)))
                    },
                )))
            }
            (_, None) => {
                let factors = thread_pool::map(0..output_count, |k| factor(&list_coefficients(k)));
                Box::new(BlockDiagonal(factors.into_iter().collect::<Result<_>>()?))
            }
        };
        Ok(Some(inverse))
    }
}

/// Factors for interleaved blocks: factor `k` of `n` owns every `n`th coefficient from `k`.
struct BlockDiagonal(Vec<Cholesky>);

impl Preconditioner for BlockDiagonal {
    fn apply(&self, v: &mut [f64]) -> Result<()> {
        let (mut by_block, size) = (vec![0.0; v.len()], v.len() / self.0.len());
        blas1::transpose(v, self.0.len(), &mut by_block);
        let blocks = self.0.iter().zip(by_block.chunks_mut(size));
        let is_parallel = size * v.len() > MIN_PARALLEL_SOLVE_WORK;
        thread_pool::map_if(is_parallel, blocks, |(factor, part)| factor.solve(part));
        blas1::transpose(&by_block, size, v);
        Ok(())
    }
}
