//! Random access to the rows of a linear model.

use crate::error::Result;
use crate::loss::SampleDerivatives;

/// The samples of an objective `Σ weight · loss(target, Wᵀx + offset)`, for the stochastic and dual
/// solvers. Column `j` and score `k` have the coefficient `w[j * output_count + k]`.
pub trait RowAccess: Sync {
    /// The number of samples.
    fn row_count(&self) -> usize;

    /// See [`Loss::output_count`](crate::Loss::output_count).
    fn output_count(&self) -> usize;

    /// See [`Loss::curvature_bound`](crate::Loss::curvature_bound).
    fn curvature_bound(&self) -> Option<f64> {
        None
    }

    /// Writes the derivatives of the loss of a sample that has this `target` and these `scores`.
    fn compute_derivatives(&self, target: f64, scores: &[f64], derivatives: &mut SampleDerivatives);

    /// Replaces the contents of `batch` with the samples `rows`.
    fn gather(&self, rows: &[u32], batch: &mut CsrBatch) -> Result<()>;
}

/// A few samples in CSR form, whatever storage they came from.
#[derive(Debug, Clone, Default)]
pub struct CsrBatch {
    /// Sample `i` has the entries `starts[i]..starts[i + 1]`.
    pub starts: Vec<u32>,
    /// Each entry's column, ascending within a sample.
    pub columns: Vec<u32>,
    /// Each entry's value.
    pub values: Vec<f64>,
    /// Each sample's target.
    pub targets: Vec<f64>,
    /// Each sample's weight.
    pub weights: Vec<f64>,
    /// `output_count` offsets per sample, or none at all.
    pub offsets: Vec<f64>,
}

/// One sample of a [`CsrBatch`].
#[derive(Debug, Clone, Copy)]
pub struct Sample<'a> {
    /// The columns that it has entries in.
    pub columns: &'a [u32],
    /// Those entries.
    pub values: &'a [f64],
    /// Its target.
    pub target: f64,
    /// Its weight.
    pub weight: f64,
    /// One offset per score, or none.
    pub offsets: &'a [f64],
}

impl CsrBatch {
    /// Returns the sample at `position`.
    #[inline]
    pub fn get_sample(&self, position: usize, output_count: usize) -> Sample<'_> {
        let entries = self.starts[position] as usize..self.starts[position + 1] as usize;
        Sample {
            columns: &self.columns[entries.clone()],
            values: &self.values[entries],
            target: self.targets[position],
            weight: self.weights[position],
            offsets: self
                .offsets
                .get(position * output_count..(position + 1) * output_count)
                .unwrap_or(&[]),
        }
    }
}
