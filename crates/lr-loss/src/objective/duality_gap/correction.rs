//! The correction that makes a dual point exactly feasible.
//!
//! An unpenalized coefficient needs a dual gradient of exactly zero, which no computed sum shows. A
//! further Newton step `δ` would cancel the residual exactly. It is never taken: bounds on its norm
//! and on how far it moves a score prove that it is feasible, and what it would add to the gap.

use lr_core::{HessianStructure, Result};
use lr_linalg::{Cholesky, QrFactor};
use lr_matrix::Design;
use lr_runtime::blas1;

use super::{Candidate, DualPoint, UNIT_ROUNDOFF};
use crate::{LinearObjective, Reduction};

/// The most that a correction may move a score. The dual values keep a margin for it.
const MAX_SCORE_CHANGE: f64 = 1.0 / 16.0;
/// A correction of norm `ρ` adds at most this times `ρ` to the square root of the gap.
const CORRECTION_FACTOR: f64 = 3.0;
/// An inverse is used only if rounding perturbs it by at most this fraction.
const MAX_INVERSE_ERROR: f64 = 0.25;
/// Covers that perturbation.
const INVERSE_MARGIN: f64 = 2.0;

/// The inverse Hessian of `F` on the coefficients whose residuals are corrected.
pub struct Correction<'a> {
    objective: &'a LinearObjective<'a>,
    indices: Vec<usize>,
    factor: Cholesky,
    inverse: Vec<f64>,
}

impl<'a> Correction<'a> {
    /// Returns `None` if the Hessian on `indices`, a subset of the active set, may be singular. With
    /// `may_factor_rows`, a QR factor of the rows replaces a Gram matrix that is too inaccurate.
    pub fn new(
        objective: &'a LinearObjective<'a>,
        Candidate { at, penalty, newton, .. }: Candidate,
        indices: Vec<usize>,
        may_factor_rows: bool,
    ) -> Result<Option<Self>> {
        let (size, shape) = (indices.len(), objective.shape);
        let positions =
            Vec::from_iter(indices.iter().flat_map(|j| newton.active_set.binary_search(j)));
        let ridge = blas1::gather(penalty.ridge(), &indices);
        let invert = |factor: Cholesky| {
            let inverse = factor.inverse();
            (factor.bound_inverse_norm(&inverse), factor, inverse)
        };

        // With a unit diagonal, an entry's error is at most its summation depth in roundoffs, and
        // the error's norm is at most that times the number of entries in a row.
        let depth = Design::bound_gram_depth(
            shape.row_count,
            shape.is_sparse || objective.block().is_none(),
        );
        let row_length =
            size.min(objective.get_data_bounds()?.max_row_length * objective.output_count());
        let gram_error = UNIT_ROUNDOFF * ((depth + 16) * row_length + size * size) as f64;
        let gram = blas1::gather_submatrix(&newton.hessian, &positions);
        let mut inverted = Cholesky::new(&gram, &ridge)
            .map(invert)
            .filter(|(norm, ..)| gram_error * norm <= MAX_INVERSE_ERROR);
        if inverted.is_none()
            && may_factor_rows
            && let Some(root) = objective.hessian_root(at, &indices)?
        {
            let qr = QrFactor::from_entries(root).with_ridge(&ridge);
            // Each rotation perturbs a column by a few roundoffs of its norm.
            let rotation_count = shape.row_count * objective.output_count() + 2 * size;
            let root_error = 4.0 * UNIT_ROUNDOFF * rotation_count as f64 * (size as f64).sqrt();
            inverted = Cholesky::from_qr(qr)
                .map(invert)
                .filter(|(norm, ..)| 2.0 * root_error * norm.sqrt() <= MAX_INVERSE_ERROR);
        }
        Ok(inverted.map(|(_, factor, inverse)| Self { objective, indices, factor, inverse }))
    }

    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// Returns the gap of the corrected dual point, or infinity if that may be infeasible. With
    /// `may_read_rows`, a pass may tighten the bound on the change in the scores.
    pub fn compute_gap(
        &self,
        candidate: Candidate,
        dual: &DualPoint,
        may_read_rows: bool,
    ) -> Result<f64> {
        let Self { objective, indices, factor, inverse } = self;
        // δ is the solution for the computed residual, plus the inverse times the unknown errors.
        let compute_residual = |&j: &usize| dual.gradient[j] - candidate.compute_target_gradient(j);
        let mut step = Vec::from_iter(indices.iter().map(compute_residual));
        factor.forward(&mut step);
        let step_norm = blas1::norm(&step);
        factor.backward(&mut step);
        let errors = blas1::gather(&dual.gradient_errors, indices);
        let mut error_steps = inverse.clone();
        error_steps.chunks_mut(indices.len().max(1)).for_each(|row| blas1::multiply(row, &errors));
        let step_errors =
            Vec::from_iter(error_steps.chunks(indices.len().max(1)).map(blas1::absolute_sum));
        let norm = INVERSE_MARGIN * (step_norm + blas1::dot(&errors, &step_errors).sqrt());

        let (bounds, output_count) = (objective.get_data_bounds()?, objective.output_count());
        let mut class_changes = vec![0.0; output_count];
        for ((j, step), error) in indices.iter().zip(&step).zip(&step_errors) {
            class_changes[j % output_count] +=
                bounds.get_max_entry(j / output_count) * (step.abs() + error);
        }
        let mut score_change = match blas1::is_finite(&class_changes) {
            true => INVERSE_MARGIN * blas1::max_abs(&class_changes),
            false => f64::INFINITY,
        };
        // An outlier's row usually has no curvature, and so is not corrected at all.
        if may_read_rows && score_change > UNIT_ROUNDOFF && norm.is_finite() {
            let reduction = Reduction::ScoreChange {
                on: indices[..].into(),
                step: (&step).into(),
                error_steps: (&error_steps).into(),
            };
            score_change =
                score_change.min(INVERSE_MARGIN * objective.sum(candidate.at, reduction)?[0]);
        }
        if !(score_change <= MAX_SCORE_CHANGE && norm.is_finite()) {
            return Ok(f64::INFINITY);
        }

        // δ moves gradient `j` by at most its sensitivity times the change in scores. By Cauchy–Schwarz it
        // also moves it by at most `‖δ‖·√H[j][j]`, which is far less if only rare classes' scores change.
        let mut radii = dual.gradient_errors.clone();

        if output_count == 1 {
            blas1::axpy(&mut radii, score_change, &dual.sensitivities);
        } else {
            let columns =
                radii.chunks_mut(output_count).zip(dual.sensitivities.chunks(output_count));
            for (column, (radii, sensitivities)) in columns.enumerate() {
                let factor = norm * bounds.get_max_entry(column).sqrt();
                for (radius, sensitivity) in radii.iter_mut().zip(sensitivities) {
                    *radius += (score_change * sensitivity).min(factor * sensitivity.sqrt());
                }
            }
        }
        let (gap, shrinkage) = candidate.compute_total_gap(dual, indices, radii, norm);
        let gap = (gap.sqrt() + CORRECTION_FACTOR * norm).powi(2)
            + dual.score_allowance
            + dual.score_sensitivity * (2.0 * score_change + shrinkage);
        Ok(if gap.is_nan() { f64::INFINITY } else { gap })
    }
}
