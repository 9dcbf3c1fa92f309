//! Dual coordinate ascent.

use lr_core::{
    Error, Objective, Penalty, Point, Result, RowAccess, Run, Sample, SampleDerivatives, Solver,
    Step, Term,
};
use lr_runtime::simd::vectorized;
use lr_runtime::{blas1, prefetch, sparse_row};

use crate::active_set::estimate_gap;
use crate::stochastic::sampler::{Sampler, compute_scores, initialize_scores};

/// The number of iterates that are averaged.
const SNAPSHOT_COUNT: usize = 8;
/// How many entries ahead a coefficient is fetched.
const PREFETCH_DISTANCE: usize = 48;
/// A table of this many coefficients stays in cache, and needs no prefetching.
const MAX_CACHED_COEFFICIENTS: usize = 1 << 15;
/// The rows from which the typical norm is estimated.
const SAMPLE_SIZE: usize = 500;
/// The limit on Newton and backtracking steps for one row.
const MAX_ROW_ITERATIONS: usize = 200;

/// Dual coordinate ascent (Yu, Huang and Lin, 2011; Shalev-Shwartz and Zhang, 2013): each row in turn
/// gets its optimal dual values, given all the others. It needs an L2 penalty. The few coefficients
/// without one, such as the intercept, are handled by an augmented Lagrangian.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct DualCoordinateDescent {
    /// Seeds the order of rows.
    pub seed: u64,
    /// Double each epoch with more visits to the rows that changed most in the last. A few rows, such as
    /// near duplicates with different labels, need far more visits than the rest.
    pub adaptive_sampling: bool,
    /// Report the mean of the iterates late in each epoch. The last few rows add noise to the frequent
    /// columns, which the mean reduces.
    pub average: bool,
}

impl Default for DualCoordinateDescent {
    fn default() -> Self {
        Self { seed: 0, adaptive_sampling: true, average: true }
    }
}

impl Solver for DualCoordinateDescent {
    fn name(&self) -> &str {
        "dual-cd"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        let sampler = Sampler::from_linear_model(objective, self.seed)?;
        let (output_count, ridges) =
            (sampler.output_count, penalty.ridge().chunks(sampler.output_count));
        if ridges.clone().any(|ridge| ridge.iter().any(|l2| *l2 != ridge[0])) {
            return Err(Error::Unsupported(
                "it needs the same L2 penalty on a column in every class".into(),
            ));
        }
        let unpenalized_columns: Vec<usize> = ridges
            .enumerate()
            .filter(|(_, ridge)| ridge[0] == 0.0)
            .map(|(column, _)| column)
            .collect();
        if 2 * unpenalized_columns.len() > point.w.len() / output_count + 1
            || unpenalized_columns.len() == point.w.len() / output_count
        {
            return Err(Error::Unsupported("it needs an L2 penalty on most coefficients".into()));
        }
        let duals = vec![0.0; sampler.order.len() * output_count];
        let last_changes = vec![0.0; if self.adaptive_sampling { sampler.order.len() } else { 0 }];
        let table = PrimalTable::new(penalty, output_count);
        let mut run = DualRun {
            average: self.average,
            table,
            duals,
            last_changes,
            unpenalized_columns,
            proximal_centers: Vec::new(),
            sampler,
        };
        run.initialize(point, penalty)?;
        Ok(Box::new(run))
    }

    fn guarantees_evaluation(&self) -> bool {
        true
    }

    fn reseed(&self, offset: u64) -> Option<Box<dyn Solver>> {
        Some(Box::new(Self { seed: self.seed.wrapping_add(offset), ..*self }))
    }

    fn default_max_iterations(&self) -> usize {
        50_000
    }
}

struct DualRun<'a> {
    sampler: Sampler<'a>,
    average: bool,
    table: PrimalTable,
    duals: Vec<f64>,
    /// How much each row's last visit changed the coefficients; empty without adaptive sampling.
    last_changes: Vec<f64>,
    /// The columns with no ridge, and the centers of the proximal terms that replace it.
    unpenalized_columns: Vec<usize>,
    proximal_centers: Vec<f64>,
}

/// The coefficients before L1 and bounds act: `−inverse_ridge·Σ weight·dual·x`.
struct PrimalTable {
    entries: Vec<f64>,
    /// The reciprocal of each column's ridge.
    inverse_ridge: Vec<f64>,
    /// This many leading columns have the same ridge. Not looking it up halves the cache misses.
    uniform_count: usize,
}

impl PrimalTable {
    fn new(penalty: &Penalty, output_count: usize) -> Self {
        let ridges = penalty.ridge().iter().step_by(output_count);
        let inverse_ridge: Vec<f64> =
            ridges.map(|&l2| if l2 > 0.0 { l2.recip() } else { 0.0 }).collect();
        let uniform_count =
            inverse_ridge.iter().take_while(|&&x| x > 0.0 && x == inverse_ridge[0]).count();
        Self { entries: vec![0.0; penalty.dimension()], inverse_ridge, uniform_count }
    }
}

impl DualRun<'_> {
    fn initialize(&mut self, point: &Point, penalty: &Penalty) -> Result<()> {
        let Self { sampler, table, duals, unpenalized_columns, proximal_centers, .. } = self;
        let output_count = sampler.output_count;
        // An unpenalized column should contribute a tenth of a typical row's squared norm.
        let sampled_rows: Vec<u32> =
            sampler.order.iter().copied().step_by(sampler.order.len() / SAMPLE_SIZE + 1).collect();
        let mut batch = lr_core::CsrBatch::default();
        sampler.rows.gather(&sampled_rows, &mut batch)?;
        let entries = || batch.columns.iter().map(|&j| j as usize).zip(&batch.values);
        let length: f64 = entries().map(|(j, x)| x * x * table.inverse_ridge[j]).sum();
        for &column in unpenalized_columns.iter() {
            let column_norm: f64 =
                entries().filter(|(j, _)| *j == column).map(|(_, x)| x * x).sum();
            let inverse_ridge = 0.1 * length
                / if column_norm > 0.0 { column_norm } else { sampled_rows.len() as f64 };
            // Under a strong penalty rows have small norms, which must not slow the unpenalized column.
            let min_inverse_ridge = 40.0
                / (blas1::sum(&batch.weights) / sampled_rows.len() as f64
                    * sampler.order.len() as f64)
                    .max(1e-300);
            table.inverse_ridge[column] = inverse_ridge.max(min_inverse_ridge);
            proximal_centers.extend(&point.w[column * output_count..][..output_count]);
        }

        // Dual values of zero are the better start, unless the point is already close.
        if estimate_gap(point, penalty) < 0.1 * point.penalized_value(penalty) {
            let (mut scores, mut derivatives) =
                (vec![0.0; output_count], SampleDerivatives::new(output_count));
            sampler.for_each_batch(None, |rows, batch, source| {
                for (position, &row) in rows.iter().enumerate() {
                    let sample = batch.get_sample(position, output_count);
                    compute_scores(&sample, &point.w, &mut scores);
                    source.compute_derivatives(sample.target, &scores, &mut derivatives);
                    duals[row as usize * output_count..][..output_count]
                        .copy_from_slice(&derivatives.gradients);
                }
            })?;
            for (j, (entry, partial)) in table.entries.iter_mut().zip(&point.gradient).enumerate() {
                *entry = -table.inverse_ridge[j / output_count] * partial;
            }
        }
        for (&column, proximal_centers) in
            unpenalized_columns.iter().zip(proximal_centers.chunks(output_count))
        {
            blas1::axpy(
                &mut table.entries[column * output_count..][..output_count],
                1.0,
                proximal_centers,
            );
        }
        Ok(())
    }
}

/// A coefficient, from its entry in the table.
#[inline(always)]
fn compute_coefficient(term: Term, entry: f64, inverse_ridge: f64) -> f64 {
    Term { l1: term.l1 * inverse_ridge, l2: 0.0, ..term }.minimiser(entry, 1.0)
}

impl Run for DualRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        let Self {
            sampler, table, duals, last_changes, unpenalized_columns, proximal_centers, ..
        } = self;
        let output_count = sampler.output_count;
        let mut row = RowProblem::new(output_count);
        if last_changes.is_empty() {
            sampler.shuffle()
        } else {
            sampler.shuffle_by_priority(last_changes)
        }
        // Snapshots are spread over the last quarter of the epoch, and the last is at its end.
        let (mut remaining_rows, spacing) =
            (sampler.order.len(), sampler.order.len() / (4 * SNAPSHOT_COUNT));
        let (mut remaining_snapshots, mut snapshot_count) =
            (if self.average { SNAPSHOT_COUNT } else { 1 }, 0.0);
        point.w.fill(0.0);
        sampler.for_each_batch(None, |rows, batch, source| {
            for &index in rows {
                prefetch(duals, index as usize * output_count);
                prefetch(last_changes, index as usize);
            }
            let mut visit_all = identity(
                #[inline(always)]
                |output_count: usize| {
                    for (position, &index) in rows.iter().enumerate() {
                        let sample = batch.get_sample(position, output_count);
                        let later_columns = batch
                            .columns
                            .get(batch.starts[position] as usize + PREFETCH_DISTANCE..)
                            .unwrap_or_default();
                        let next = &later_columns[..later_columns.len().min(sample.columns.len())];
                        let duals = &mut duals[index as usize * output_count..][..output_count];
                        let change_norm = row.visit(&sample, next, source, penalty, table, duals);
                        if let Some(last) = last_changes.get_mut(index as usize) {
                            *last = change_norm;
                        }
                    }
                },
            );
            // An output count that is known here lets the compiler drop the loops over scores.
            if output_count == 1 {
                visit_all(1)
            } else {
                vectorized(
                    #[inline(always)]
                    || visit_all(output_count),
                )
            }
            remaining_rows -= rows.len();
            if remaining_rows <= (remaining_snapshots - 1) * spacing {
                blas1::axpy(&mut point.w, 1.0, &table.entries);
                (remaining_snapshots, snapshot_count) =
                    (remaining_rows.div_ceil(spacing.max(1)).max(1), snapshot_count + 1.0);
            }
        })?;

        blas1::scale(&mut point.w, 1.0 / snapshot_count);
        if !penalty.is_smooth() {
            for (j, w) in point.w.iter_mut().enumerate() {
                *w =
                    compute_coefficient(penalty.term(j), *w, table.inverse_ridge[j / output_count]);
            }
        }
        let indices = unpenalized_columns
            .iter()
            .flat_map(|column| column * output_count..(column + 1) * output_count);
        for (j, center) in indices.zip(proximal_centers) {
            table.entries[j] += point.w[j] - std::mem::replace(center, point.w[j]);
        }
        sampler.finish_epoch(point, 1.0)
    }
}

/// Lets a closure that is bound to a name have an attribute.
fn identity<F: FnMut(usize)>(closure: F) -> F {
    closure
}

/// One row's step. Its new scores solve `t = z − κ·(ℓ′(t) − u)`, where `z` are its scores now, `u`
/// its dual values and `κ` its weighted squared length. Its new dual values are `ℓ′(t)`.
struct RowProblem {
    current: Vec<f64>,
    next: Vec<f64>,
    step: Vec<f64>,
    /// The reciprocals of the diagonal of the Newton system.
    inverses: Vec<f64>,
    derivatives: SampleDerivatives,
}

impl RowProblem {
    /// Within this change of the scores, curvature changes too little for another evaluation to pay.
    const MAX_LINEAR_STEP: f64 = 0.5;

    fn new(output_count: usize) -> Self {
        Self {
            current: vec![0.0; output_count],
            next: vec![0.0; output_count],
            step: vec![0.0; output_count],
            inverses: vec![0.0; output_count],
            derivatives: SampleDerivatives::new(output_count),
        }
    }

    /// Updates the row's dual values and the table, and returns the length of the move.
    #[inline(always)]
    fn visit(
        &mut self,
        sample: &Sample,
        upcoming: &[u32],
        source: &dyn RowAccess,
        penalty: &Penalty,
        table: &mut PrimalTable,
        duals: &mut [f64],
    ) -> f64 {
        let (output_count, uniform_count, uniform_inverse_ridge) =
            (duals.len(), table.uniform_count, table.inverse_ridge[0]);
        let (inverse_ridge, table) = (&table.inverse_ridge[..], &mut table.entries[..]);
        // Columns ascend, so those with the common ridge come first.
        let is_irregular = |&&j: &&u32| j as usize >= uniform_count || !penalty.is_smooth();
        let split =
            sample.columns.len() - sample.columns.iter().rev().take_while(is_irregular).count();
        let (columns, other_columns) = sample.columns.split_at(split);
        let (values, other_values) = sample.values.split_at(split);
        let other_entries = || {
            let entries = other_columns.iter().map(|&j| j as usize).zip(other_values);
            entries.map(|(j, &x)| (j * output_count, x, inverse_ridge[j]))
        };
        if table.len() > MAX_CACHED_COEFFICIENTS {
            sparse_row::prefetch_columns(upcoming, table, output_count);
        }
        let scores = &mut self.current[..output_count];
        initialize_scores(sample, scores);
        sparse_row::add_products(columns, values, table, scores);
        let mut length = uniform_inverse_ridge * sparse_row::compute_squared_norm(values);
        for (first, x, inverse_ridge) in other_entries() {
            length += x * x * inverse_ridge;
            if penalty.is_smooth() {
                blas1::axpy_small(scores, x, &table[first..][..output_count]);
                continue;
            }
            for (j, score) in (first..).zip(&mut *scores) {
                *score += x * compute_coefficient(penalty.term(j), table[j], inverse_ridge);
            }
        }

        self.solve(output_count, source, sample.target, sample.weight * length, duals);
        let change = &self.step[..output_count];
        let factor = -sample.weight * uniform_inverse_ridge;
        sparse_row::add_outer_product(columns, values, factor, change, table);
        for (first, x, inverse_ridge) in other_entries() {
            let factor = -sample.weight * x * inverse_ridge;
            blas1::axpy_small(&mut table[first..][..output_count], factor, change);
        }
        sample.weight * (length * change.iter().map(|change| change * change).sum::<f64>()).sqrt()
    }

    /// Updates the dual values by Newton's method, and leaves their change in `step`.
    #[inline(always)]
    fn solve(
        &mut self,
        output_count: usize,
        source: &dyn RowAccess,
        target: f64,
        kappa: f64,
        duals: &mut [f64],
    ) {
        let (current, next, step, duals) = (
            &self.current[..output_count],
            &mut self.next[..output_count],
            &mut self.step[..output_count],
            &mut duals[..output_count],
        );
        next.copy_from_slice(current);
        let (mut best, mut size) = (f64::INFINITY, 1.0);
        for _ in 0..MAX_ROW_ITERATIONS {
            source.compute_derivatives(target, next, &mut self.derivatives);
            let SampleDerivatives { gradients, diagonal, coupling } = &self.derivatives;
            // Slices of known length need no bounds checks, so the loops below vectorize.
            let (gradients, diagonal) = (&gradients[..output_count], &diagonal[..output_count]);
            let coupling = if output_count > 1 { &coupling[..output_count] } else { &[0.0] };
            let inverses = &mut self.inverses[..output_count];
            let residual =
                |k: usize, next: &[f64]| current[k] - next[k] - kappa * (gradients[k] - duals[k]);
            let mut error = 0.0;
            for k in 0..output_count {
                error += residual(k, next).powi(2);
            }
            if error >= best || error.is_nan() {
                size /= 2.0;
                (0..output_count).for_each(|k| next[k] -= size * step[k]);
                continue;
            }
            // (I + κ·(diag(own) − uuᵀ))⁻¹ by Sherman and Morrison.
            let u = |k: usize| coupling[k];
            let diagonal_entry = |k: usize| diagonal[k] + u(k) * u(k);
            let (mut projection, mut overlap) = (0.0, 0.0);
            for k in 0..output_count {
                inverses[k] = 1.0 / (1.0 + kappa * diagonal_entry(k));
                step[k] = inverses[k] * residual(k, next);
            }
            for k in 0..output_count {
                projection += u(k) * step[k];
                overlap += u(k) * u(k) * inverses[k];
            }
            let correction =
                if output_count > 1 { projection / (1.0 - kappa * overlap) } else { 0.0 };
            if output_count > 1 {
                (0..output_count).for_each(|k| step[k] += kappa * u(k) * correction * inverses[k]);
            }
            if step.iter().all(|step| step.abs() <= Self::MAX_LINEAR_STEP) {
                for k in 0..output_count {
                    let new = gradients[k] + diagonal_entry(k) * step[k] - u(k) * correction;
                    step[k] = new - std::mem::replace(&mut duals[k], new);
                }
                return;
            }
            (best, size) = (error, 1.0);
            (0..output_count).for_each(|k| next[k] += step[k]);
        }
        step.fill(0.0);
    }
}
