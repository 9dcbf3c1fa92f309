//! Bounds on rounding errors from the size of the data, which cost no pass.
//!
//! A sum whose terms each go through `depth` operations is in error by at most `depth` unit
//! roundoffs times the sum of the terms' magnitudes (Higham, 2002, chapter 4).

use std::collections::BTreeMap;

use lr_core::{Point, Result};
use lr_matrix::ColumnBounds;
use lr_runtime::blas1;

use super::DualPoint;
use super::constants::{MAX_SCORE_ERROR, TERM_OPERATIONS, UNIT_ROUNDOFF};
use super::passes::RowSums;
use crate::LinearObjective;

/// The rounding of a score that is too small to saturate, as an offset is added to it.
pub const MIN_SCORE_ERROR: f64 = 750.0 * UNIT_ROUNDOFF;

/// Bounds on the entries of the design, in the objective's units.
#[derive(Clone, Copy)]
pub struct DataBounds<'a> {
    columns: Option<&'a ColumnBounds>,
    /// Stands in for `columns` in sparse data, which may have millions.
    max_sparse_entry: f64,
    feature_count: usize,
    pub max_row_length: usize,
}

impl DataBounds<'_> {
    pub fn has_outliers(&self) -> bool {
        self.columns.is_some_and(|columns| columns.has_outliers)
    }

    pub fn get_max_entry(&self, column: usize) -> f64 {
        match self.columns {
            Some(columns) => columns.max_entries[column],
            None if column == self.feature_count => 1.0,
            None => self.max_sparse_entry,
        }
    }
}

/// The rounding errors of passes at one point.
pub struct Rounding<'a> {
    objective: &'a LinearObjective<'a>,
    bounds: DataBounds<'a>,
    /// A bound on the error of every score.
    score_error: f64,
}

impl LinearObjective<'_> {
    pub(crate) fn get_data_bounds(&self) -> Result<DataBounds<'_>> {
        let max_sparse_entry = self.get_max_sparse_entry();
        if max_sparse_entry.is_none() {
            self.load_column_bounds()?;
        }
        let compute_max_row_length = || {
            self.block()
                .map_or(self.shape.column_count(), |block| block.design.compute_max_row_length())
        };
        Ok(DataBounds {
            columns: self.column_bounds.get(),
            max_sparse_entry: max_sparse_entry.unwrap_or(f64::INFINITY),
            feature_count: self.shape.feature_count,
            max_row_length: *self.max_row_length.get_or_init(compute_max_row_length),
        })
    }

    /// The largest stored magnitude, if the rows are sparse, unscaled and in memory.
    pub(crate) fn get_max_sparse_entry(&self) -> Option<f64> {
        let block = self.block().filter(|_| self.scaling.is_none())?;
        *self.max_sparse_entry.get_or_init(|| block.design.find_max_sparse_entry())
    }

    fn load_column_bounds(&self) -> Result<()> {
        if self.column_bounds.get().is_none() {
            self.record_passes(1.0);
            let moments = self.data.compute_moments()?;
            let bounds = moments.compute_bounds(self.scaling.as_deref(), self.shape.has_intercept);
            self.column_bounds.get_or_init(|| bounds);
        }
        Ok(())
    }

    pub(super) fn bound_rounding(&self, w: &[f64]) -> Result<Rounding<'_>> {
        let (bounds, output_count) = (self.get_data_bounds()?, self.loss.output_count());
        let mut terms = compute_max_magnitudes(w, output_count);
        let centre_term = self.sum_centre_terms(&terms);
        match bounds.columns {
            Some(columns) => blas1::multiply(&mut terms, &columns.max_entries),
            None => blas1::scale(&mut terms, bounds.max_sparse_entry.max(1.0)),
        }
        let magnitude =
            blas1::sum(&terms).min(bounds.max_row_length as f64 * blas1::max_abs(&terms));
        let score_error = bounds.get_score_roundoff() * (magnitude + centre_term) + MIN_SCORE_ERROR;
        Ok(Rounding { objective: self, bounds, score_error })
    }

    /// Centres enter a score twice: in each entry's raw value, and in the intercept.
    fn sum_centre_terms(&self, magnitudes: &[f64]) -> f64 {
        self.scaling.as_ref().map_or(0.0, |scaling| {
            2.0 * blas1::dot(scaling.scaled_centres(), &magnitudes[..self.shape.feature_count])
        })
    }

    /// Returns each coefficient's error in its score for each unit of its column, and then the
    /// error that each class's scores share.
    pub(crate) fn compute_score_error_terms(&self, at: &Point) -> Result<Vec<f64>> {
        let (roundoff, output_count) =
            (self.get_data_bounds()?.get_score_roundoff(), self.loss.output_count());
        let mut terms = Vec::from_iter(at.w.iter().map(|w| roundoff * w.abs()));
        for k in 0..output_count {
            let class_terms =
                Vec::from_iter(terms[k..at.w.len()].iter().step_by(output_count).copied());
            terms.push(self.sum_centre_terms(&class_terms) + MIN_SCORE_ERROR);
        }
        Ok(terms)
    }

    /// Returns a bound on the relative rounding error of the objective's value at `w`.
    pub fn bound_relative_error(&self, w: &[f64]) -> Result<f64> {
        let score_error = self.bound_rounding(w)?.score_error;
        // The gradient of a log-likelihood in its scores is at most twice its value.
        let sum_error = UNIT_ROUNDOFF * (self.get_summation_depth() + TERM_OPERATIONS) as f64;
        Ok((2.0 * score_error).exp_m1() + sum_error)
    }

    /// The most additions that a row's term goes through in a pass.
    fn get_summation_depth(&self) -> usize {
        self.block().map_or(self.shape.row_count, |block| {
            let chunks = block.design.chunks(self.loss.output_count(), true);
            chunks.len() + chunks.iter().map(ExactSizeIterator::len).max().unwrap_or(0)
        })
    }
}

impl DataBounds<'_> {
    fn get_score_roundoff(&self) -> f64 {
        UNIT_ROUNDOFF * (self.max_row_length + TERM_OPERATIONS) as f64
    }
}

/// Returns the largest magnitude among each column's coefficients.
pub fn compute_max_magnitudes(w: &[f64], output_count: usize) -> Vec<f64> {
    match output_count {
        1 => w.iter().map(|w| w.abs()).collect(),
        _ => w
            .chunks(output_count)
            .map(|column| column.iter().fold(0.0, |max, w| w.abs().max(max)))
            .collect(),
    }
}

impl Rounding<'_> {
    /// Adds error bounds to the result of an ordinary pass.
    pub fn bound_dual_point(&self, gradient: Vec<f64>, sums: RowSums) -> DualPoint {
        let (objective, output_count) = (self.objective, self.objective.output_count());
        let depth = objective.get_summation_depth() + TERM_OPERATIONS + output_count;
        let roundoff = UNIT_ROUNDOFF * depth as f64;
        let mut errors = self.bound_products(sums.dual_sum, sums.dual_squares);
        let centres_implicitly =
            objective.block().is_none_or(|block| block.design.centres_implicitly());
        if let Some(scaling) = objective.scaling.as_ref().filter(|_| centres_implicitly) {
            let centres = errors.iter_mut().zip(scaling.scaled_centres());
            centres.for_each(|(error, centre)| *error += 2.0 * centre * sums.dual_sum);
        }
        blas1::scale(&mut errors, roundoff);
        let mut sensitivities = self.bound_products(sums.curvature_sum, sums.curvature_squares);
        blas1::scale(&mut sensitivities, super::passes::get_curvature_factor(output_count));
        let repeat = |by_column: Vec<f64>| match output_count {
            1 => by_column,
            _ => by_column.into_iter().flat_map(|x| std::iter::repeat_n(x, output_count)).collect(),
        };

        let score_error =
            if self.score_error <= MAX_SCORE_ERROR { self.score_error } else { f64::INFINITY };
        let magnitude = sums.dual_sum + 2.0 * sums.curvature_sum;
        DualPoint {
            gradient,
            gradient_errors: repeat(errors),
            sensitivities: repeat(sensitivities),
            row_gap: sums.gap * (1.0 + roundoff),
            shrunk_row_gap: None,
            score_allowance: score_error * (sums.change_sum + score_error * magnitude),
            score_sensitivity: score_error * magnitude,
            duplicates: BTreeMap::new(),
        }
    }

    /// Returns a bound on `Σ|x·v|` for each column `x`, given `Σ|v|` and `Σv²` (Hölder's inequality).
    fn bound_products(&self, sum: f64, squares: f64) -> Vec<f64> {
        let Some(columns) = self.bounds.columns else {
            let columns = 0..self.objective.shape.column_count();
            return columns.map(|j| self.bounds.get_max_entry(j) * sum).collect();
        };
        // Squares this small may have underflowed.
        let norm = if squares > 1e-280 { squares.sqrt() } else { sum };
        let mut products = columns.norms.clone();
        blas1::update(&mut products, &columns.max_entries, |column_norm, max_entry| {
            (column_norm * norm).min(max_entry * sum)
        });
        products
    }
}
