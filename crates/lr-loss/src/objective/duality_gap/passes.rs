//! The certificate's passes over a block.

use std::collections::BTreeMap;

use lr_core::Loss;
use lr_runtime::{blas1, thread_pool};

use super::DualPoint;
use super::constants::{MAX_SCORE_ERROR, PROBE_SHRINKAGE, TERM_OPERATIONS, UNIT_ROUNDOFF};
use crate::Block;
use crate::data::passes::{Derivatives, Visit, get_score_range};

/// A row keeps its step only if this multiple of it is feasible too. That leaves each dual
/// probability a fifth of the fitted one, which the correction cannot use up.
const STEP_MARGIN: f64 = 1.25;
/// A step that moves no score by more than this has that margin.
const SAFE_SCORE_CHANGE: f64 = 0.25;
/// A unit change in the scores changes a dual value by at most this times its curvature.
pub fn get_curvature_factor(output_count: usize) -> f64 {
    if output_count == 1 { 1.0 } else { 2.0 }
}

/// The sums that follow the gradient in [`Reduction::Dual`](crate::Reduction). Each term has its row's weight.
#[derive(Clone, Copy)]
pub struct RowSums {
    pub gap: f64,
    pub dual_sum: f64,
    pub dual_squares: f64,
    pub curvature_sum: f64,
    pub curvature_squares: f64,
    /// Of the magnitudes of the dual values less the loss's gradient.
    pub change_sum: f64,
}

impl RowSums {
    pub fn from_slice(sums: &[f64]) -> Self {
        let [gap, dual_sum, dual_squares, curvature_sum, curvature_squares, change_sum] =
            std::array::from_fn(|index| sums[index]);
        Self { gap, dual_sum, dual_squares, curvature_sum, curvature_squares, change_sum }
    }
}

/// The result of [`Reduction::PreciseDual`](crate::Reduction): three sums for each coefficient, then the rest.
pub struct PreciseSums {
    gradient: Vec<f64>,
    dual_magnitudes: Vec<f64>,
    curvature_magnitudes: Vec<f64>,
    gap: f64,
    shrunk_gap: f64,
    score_allowance: f64,
    score_sensitivity: f64,
    /// The number of results that were added, without compensation, to make this one.
    part_count: f64,
}

impl PreciseSums {
    const SCALAR_COUNT: usize = 5;

    fn zeros(dimension: usize) -> Self {
        Self::from_vec(vec![0.0; 3 * dimension + Self::SCALAR_COUNT])
    }

    pub fn from_vec(mut sums: Vec<f64>) -> Self {
        let dimension = (sums.len() - Self::SCALAR_COUNT) / 3;
        let [gap, shrunk_gap, score_allowance, score_sensitivity, part_count] =
            std::array::from_fn(|index| sums[3 * dimension + index]);
        sums.truncate(3 * dimension);
        let curvature_magnitudes = sums.split_off(2 * dimension);
        let dual_magnitudes = sums.split_off(dimension);
        Self {
            gradient: sums,
            dual_magnitudes,
            curvature_magnitudes,
            gap,
            shrunk_gap,
            score_allowance,
            score_sensitivity,
            part_count,
        }
    }

    fn into_vec(self) -> Vec<f64> {
        let scalars = vec![
            self.gap,
            self.shrunk_gap,
            self.score_allowance,
            self.score_sensitivity,
            self.part_count,
        ];
        [self.gradient, self.dual_magnitudes, self.curvature_magnitudes, scalars].concat()
    }

    pub fn into_dual_point(mut self, output_count: usize) -> DualPoint {
        let depth = (TERM_OPERATIONS + output_count) as f64 + self.part_count;
        blas1::scale(&mut self.dual_magnitudes, UNIT_ROUNDOFF * depth);
        blas1::scale(&mut self.curvature_magnitudes, get_curvature_factor(output_count));
        DualPoint {
            gradient: self.gradient,
            gradient_errors: self.dual_magnitudes,
            sensitivities: self.curvature_magnitudes,
            row_gap: self.gap,
            shrunk_row_gap: Some(self.shrunk_gap),
            score_allowance: self.score_allowance,
            score_sensitivity: self.score_sensitivity,
            duplicates: BTreeMap::new(),
        }
    }
}

/// The entries of one row in an array that has `row_count` entries for each score.
fn get_row(values: &[f64], row: usize, row_count: usize) -> impl Iterator<Item = f64> {
    values[row..].iter().step_by(row_count).copied()
}

impl Derivatives {
    /// Given a step's change in the scores in `change`, leaves the dual values in `slopes`, their
    /// difference from the loss's gradient in `change`, and each row's Fenchel gap in `values`.
    fn apply_step(
        &mut self,
        loss: &dyn Loss,
        targets: &[f64],
        scores: &[f64],
        buffer: &mut Vec<f64>,
    ) {
        let (row_count, is_safe) =
            (targets.len(), blas1::max_abs(&self.change) <= SAFE_SCORE_CHANGE);
        self.compute_gradients(loss, targets, scores);
        self.compute_hessians(loss, targets, scores);
        self.multiply_by_hessians(row_count);
        let Self { values, gradients: duals, change, .. } = self;
        if loss.is_shift_invariant() {
            // The dual values must sum to zero, and the likeliest class's change has cancelled digits.
            for row in 0..row_count {
                let indices = (row..scores.len()).step_by(row_count);
                let top = indices.max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(row);
                change[top] = 0.0;
                change[top] = -get_row(change, row, row_count).sum::<f64>();
            }
        }
        if !(is_safe && blas1::is_finite(change)) {
            duals.clone_into(buffer);
            blas1::axpy(buffer, STEP_MARGIN, change);
            loss.fenchel_gap(targets, scores, buffer, values);
            for row in (0..row_count).filter(|&row| !values[row].is_finite()) {
                change[row..].iter_mut().step_by(row_count).for_each(|entry| *entry = 0.0);
            }
        }
        blas1::axpy(duals, 1.0, change);
        loss.fenchel_gap(targets, scores, duals, values);
    }
}

/// Returns a bound on the rounding error of each of a row's scores, from the `terms` of
/// `compute_score_error_terms`.
pub fn bound_score_errors<'a>(
    entries: impl Iterator<Item = (usize, &'a f64)>,
    terms: &[f64],
    output_count: usize,
) -> Vec<f64> {
    let mut errors = terms[terms.len() - output_count..].to_vec();
    entries.for_each(|(j, x)| blas1::axpy_small(&mut errors, x.abs(), &terms[j * output_count..]));
    errors
}

/// Returns a bound on a row's loss when each of its scores may be off by its entry in `errors`.
pub fn bound_loss(loss: &dyn Loss, target: f64, scores: &[f64], errors: &[f64]) -> f64 {
    // A convex function's maximum over a cross-polytope that holds the box is at a vertex.
    let (mut max_value, mut gradient) = (0.0_f64, vec![0.0; scores.len()]);
    let radii = errors.iter().map(|error| scores.len() as f64 * error).enumerate();
    for (k, shift) in radii.flat_map(|(k, radius)| [(k, radius), (k, -radius)]) {
        let (mut vertex, mut value) = (scores.to_vec(), [0.0]);
        vertex[k] += shift;
        loss.evaluate(&[target], &vertex, &mut value, &mut gradient);
        max_value = max_value.max(if value[0].is_nan() { f64::INFINITY } else { value[0] });
    }
    max_value
}

impl Block<'_> {
    /// See [`Reduction::Dual`](crate::Reduction). With no step, it reads no X and returns only the [`RowSums`].
    pub(crate) fn compute_dual_point(
        &self,
        loss: &dyn Loss,
        scores: &[f64],
        step: Option<&[f64]>,
    ) -> Vec<f64> {
        let output_count = loss.output_count();
        let (feature_step, intercept_step) = step.map_or((&[][..], &[][..]), |step| {
            step.split_at(self.design.feature_count() * output_count)
        });
        let coefficients = step
            .filter(|_| blas1::max_abs(feature_step) > 0.0)
            .map(|step| self.design.pack_coefficients(step, output_count));
        self.pass(
            step.map(|_| &self.design),
            output_count,
            |_| Vec::new(),
            |buffer, Visit { tile, rows, targets, derivatives }| {
                let scores = &scores[get_score_range(&rows, output_count)];
                derivatives.change.clear();
                derivatives.change.resize(scores.len(), 0.0);
                match tile.zip(coefficients.as_ref()) {
                    Some((tile, coefficients)) => {
                        tile.scores(coefficients, &mut derivatives.change)
                    }
                    None => {
                        let lines = derivatives.change.chunks_mut(rows.len());
                        lines.zip(intercept_step).for_each(|(line, &change)| line.fill(change));
                    }
                }
                let gap = if step.is_some() {
                    derivatives.apply_step(loss, targets, scores, buffer);
                    self.weighted_sum(&rows, &derivatives.values)
                } else {
                    derivatives.compute_gradients(loss, targets, scores);
                    derivatives.compute_hessians(loss, targets, scores);
                    0.0
                };
                let mut sum_magnitudes = |values: &[f64]| {
                    values.clone_into(buffer);
                    if let Some(weights) = &self.weights {
                        let lines = buffer.chunks_mut(rows.len());
                        lines.for_each(|line| blas1::multiply(line, &weights[rows.clone()]));
                    }
                    (blas1::absolute_sum(buffer), blas1::dot(buffer, buffer))
                };
                let (dual_sum, dual_squares) = sum_magnitudes(&derivatives.gradients);
                let (curvature_sum, curvature_squares) = sum_magnitudes(&derivatives.diagonal);
                let (change_sum, _) = sum_magnitudes(&derivatives.change);
                [gap, dual_sum, dual_squares, curvature_sum, curvature_squares, change_sum]
            },
        )
    }

    /// See [`Reduction::PreciseDual`](crate::Reduction).
    pub(crate) fn compute_precise_dual_point(
        &self,
        loss: &dyn Loss,
        scores: &[f64],
        step: &[f64],
        score_errors: &[f64],
    ) -> Vec<f64> {
        let output_count = loss.output_count();
        let parts = thread_pool::map(self.design.chunks(output_count, true), |chunk| {
            let (mut sums, mut compensations) =
                (PreciseSums::zeros(step.len()), vec![0.0; step.len()]);
            let (mut derivatives, mut buffer, mut shrunk_gaps) =
                (Derivatives::default(), Vec::new(), Vec::new());
            let (mut starts, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
            for rows in self.tiles(chunk) {
                let (row_count, targets) = (rows.len(), &self.targets[rows.clone()]);
                let scores = &scores[get_score_range(&rows, output_count)];
                let indices = Vec::from_iter(rows.start as u32..rows.end as u32);
                self.design.gather(&indices, &mut starts, &mut columns, &mut values);
                let get_entries = |row: usize| {
                    let span = starts[row] as usize..starts[row + 1] as usize;
                    columns[span.clone()].iter().map(|&j| j as usize).zip(&values[span])
                };
                derivatives.change.clear();
                for (k, row) in
                    (0..output_count).flat_map(|k| (0..row_count).map(move |row| (k, row)))
                {
                    derivatives
                        .change
                        .push(get_entries(row).map(|(j, x)| x * step[j * output_count + k]).sum());
                }
                derivatives.apply_step(loss, targets, scores, &mut buffer);
                let Derivatives { values: gaps, gradients: duals, diagonal, change, .. } =
                    &derivatives;
                duals.clone_into(&mut buffer);
                blas1::scale(&mut buffer, 1.0 - PROBE_SHRINKAGE);
                shrunk_gaps.resize(row_count, 0.0);
                loss.fenchel_gap(targets, scores, &buffer, &mut shrunk_gaps);
                sums.gap += self.weighted_sum(&rows, gaps);
                sums.shrunk_gap += self.weighted_sum(&rows, &shrunk_gaps);

                for row in (0..row_count).filter(|row| self.weight(rows.start + row) > 0.0) {
                    let weight = self.weight(rows.start + row);
                    for k in 0..output_count {
                        let dual = weight * duals[k * row_count + row];
                        let curvature = weight * diagonal[k * row_count + row];
                        for (j, x) in get_entries(row).map(|(j, x)| (j * output_count + k, x)) {
                            compensations[j] += add_exactly(&mut sums.gradient[j], dual * x);
                            sums.dual_magnitudes[j] += (dual * x).abs();
                            sums.curvature_magnitudes[j] += curvature * x.abs();
                        }
                    }
                    let errors = bound_score_errors(get_entries(row), score_errors, output_count);
                    let get_magnitude = |i: usize| duals[i].abs() + 2.0 * diagonal[i];
                    let magnitudes =
                        Vec::from_iter((row..duals.len()).step_by(row_count).map(get_magnitude));
                    let (sensitivity, max_error) =
                        (blas1::dot(&magnitudes, &errors), blas1::max_abs(&errors));
                    sums.score_sensitivity += weight * sensitivity;
                    sums.score_allowance += weight
                        * if max_error <= MAX_SCORE_ERROR {
                            let change: f64 = get_row(change, row, row_count).map(f64::abs).sum();
                            max_error * (change + max_error * blas1::sum(&magnitudes))
                        } else {
                            let row_scores = Vec::from_iter(get_row(scores, row, row_count));
                            let bound = |errors: &[f64]| {
                                bound_loss(loss, targets[row], &row_scores, errors)
                            };
                            bound(&errors) - bound(&vec![0.0; output_count]) + sensitivity
                        };
                }
            }
            blas1::axpy(&mut sums.gradient, 1.0, &compensations);
            PreciseSums { part_count: 1.0, ..sums }.into_vec()
        });
        blas1::sum_vectors(parts)
    }

    /// See [`Reduction::ScoreChange`](crate::Reduction).
    pub(crate) fn bound_score_change(
        &self,
        loss: &dyn Loss,
        scores: &[f64],
        on: &[usize],
        step: &[f64],
        error_steps: &[f64],
    ) -> Vec<f64> {
        /// Below this bound, a row's product with the inverse is not worth tightening it.
        const NEGLIGIBLE_CHANGE: f64 = 1e-12;
        let (output_count, size) = (loss.output_count(), on.len());
        let positions = self.map_positions(on, output_count);
        let error_count = error_steps.len() / size;
        let get_error_steps = |a: usize| &error_steps[a * error_count..][..error_count];
        let step_bounds = Vec::from_iter(
            (0..size).map(|a| step[a].abs() + blas1::absolute_sum(get_error_steps(a))),
        );
        let parts = thread_pool::map(self.design.chunks(output_count, false), |chunk| {
            let curvature =
                self.curvature(loss, Some(scores), chunk.clone(), &Vec::from_iter(0..output_count));
            let has_curvature = |&row: &u32| {
                curvature.diagonal.iter().any(|line| line[row as usize - chunk.start] != 0.0)
            };
            let (mut max_change, mut products) = (0.0_f64, vec![0.0; error_count]);
            let rows = (chunk.start as u32..chunk.end as u32).filter(has_curvature);
            self.design.for_each_row(rows, |row, columns, values| {
                let get_curvature = |k: usize| curvature.diagonal[k][row - chunk.start];
                let get_entries = |k: usize, sign: f64| {
                    let positions = &positions;
                    columns.iter().zip(values).filter_map(move |(&j, &x)| {
                        positions[j as usize * output_count + k].map(|a| (a as usize, sign * x))
                    })
                };
                // Only differences matter to a shift-invariant loss, and only among classes with curvature.
                let reference = (0..output_count)
                    .find(|&k| loss.is_shift_invariant() && get_curvature(k) != 0.0);
                for k in
                    (0..output_count).filter(|&k| get_curvature(k) != 0.0 && Some(k) != reference)
                {
                    let reference_entries =
                        reference.into_iter().flat_map(|l| get_entries(l, -1.0));
                    let entries = get_entries(k, 1.0).chain(reference_entries);
                    let loose: f64 = entries.clone().map(|(a, x)| x.abs() * step_bounds[a]).sum();
                    let mut change = loose;
                    if loose > max_change.max(NEGLIGIBLE_CHANGE) {
                        products.fill(0.0);
                        for (a, x) in entries.clone() {
                            blas1::axpy(&mut products, x, get_error_steps(a));
                        }
                        change = entries.map(|(a, x)| x * step[a]).sum::<f64>().abs()
                            + blas1::absolute_sum(&products)
                            + loose * UNIT_ROUNDOFF * (size + TERM_OPERATIONS) as f64;
                    }
                    max_change =
                        max_change.max(if change.is_nan() { f64::INFINITY } else { change });
                }
            });
            max_change
        });
        vec![blas1::max_abs(&parts)]
    }
}

/// Adds `term` to `sum`, and returns the rounding error exactly (Knuth's two-sum).
#[inline(always)]
pub fn add_exactly(sum: &mut f64, term: f64) -> f64 {
    let before = std::mem::replace(sum, *sum + term);
    let added = *sum - before;
    (before - (*sum - added)) + (term - added)
}
