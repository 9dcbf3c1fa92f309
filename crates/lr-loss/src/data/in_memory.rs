//! Rows in memory.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use lr_core::{CsrBatch, Error, Loss, Result, RowAccess, SampleDerivatives, Task};
use lr_matrix::{Design, Scaling};
use lr_runtime::blas1;
use lr_runtime::cancellation;

use crate::{DataShape, Reduction};

/// A design, with each row's target, weight and offsets.
#[derive(Debug, Clone)]
pub struct Block<'a> {
    pub(crate) design: Design<'a>,
    pub(crate) targets: Cow<'a, [f64]>,
    pub(crate) weights: Option<Cow<'a, [f64]>>,
    /// One per output, in row-major order; empty if there are none.
    pub(crate) offsets: Cow<'a, [f64]>,
    pub(crate) leverages: OnceLock<Vec<f64>>,
}

impl<'a> Block<'a> {
    /// Rows of weight one, without offsets.
    pub fn new(design: Design<'a>, targets: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let targets = targets.into();
        check_values("target", &targets, design.row_count(), 1)?;
        Ok(Self {
            design,
            targets,
            weights: None,
            offsets: Cow::default(),
            leverages: OnceLock::new(),
        })
    }

    /// The same rows with other targets.
    pub fn with_targets(mut self, targets: Vec<f64>) -> Result<Self> {
        check_values("target", &targets, self.design.row_count(), 1)?;
        self.targets = targets.into();
        Ok(self)
    }

    /// Sets a finite, non-negative weight for each row.
    pub fn weights(mut self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let weights = weights.into();
        check_values("weight", &weights, self.design.row_count(), 1)?;
        if let Some(row) = weights.iter().position(|&weight| weight < 0.0) {
            return Err(Error::Invalid(format!(
                "the weight of row {row} is negative: {}",
                weights[row]
            )));
        }
        self.weights = Some(weights);
        self.mask_zero_weight_rows();
        Ok(self)
    }

    /// Makes each row of weight zero read the entries of a nearby row of positive weight, so that
    /// its own reach no statistic and cannot overflow. Rows keep their indices.
    fn mask_zero_weight_rows(&mut self) {
        let weights = self.weights.as_deref().unwrap_or_default();
        let first_positive = weights.iter().position(|&weight| weight > 0.0);
        let Some(mut source_row) = first_positive.filter(|_| weights.contains(&0.0)) else {
            return;
        };
        let select_row = |(row, &weight): (usize, &f64)| {
            source_row = if weight > 0.0 { row } else { source_row };
            source_row as u32
        };
        self.design =
            self.design.select_rows(&Vec::from_iter(weights.iter().enumerate().map(select_row)));
    }

    /// Sets the offsets of the scores: `output_count` values per row, in row-major order.
    pub fn offsets(
        mut self,
        offsets: impl Into<Cow<'a, [f64]>>,
        output_count: usize,
    ) -> Result<Self> {
        self.offsets = offsets.into();
        check_values("offset", &self.offsets, self.design.row_count(), output_count)?;
        Ok(self)
    }

    /// Returns the rows and targets of `task`, if this block's targets are class indices. X is not
    /// copied.
    pub fn for_task(&self, task: Task) -> Block<'_> {
        let target = |class: f64| task.target(class as u32);
        let mut block = match task {
            Task::All => return self.with_design(self.design.clone()),
            Task::OneVsRest(_) => self.with_design(self.design.clone()),
            Task::Pair(..) => self.filter_rows(|class| target(class).is_some()),
        };
        block.targets =
            block.targets.iter().filter_map(|&class| target(class)).map(f64::from).collect();
        if self.offsets_per_row() > 1 {
            block.offsets = block
                .offsets
                .chunks(self.offsets_per_row())
                .map(|row| task.offset(row, 0))
                .collect();
        }
        block
    }

    /// Returns the rows of `classes`, which must ascend, renumbered from 0.
    pub fn select_classes(&self, classes: &[usize]) -> Block<'_> {
        if let &[negative, positive] = classes {
            return self.for_task(Task::Pair(negative as u32, positive as u32));
        }
        let find_index = |class: f64| classes.binary_search(&(class as usize)).ok();
        let mut block = self.filter_rows(|class| find_index(class).is_some());
        block.targets = block
            .targets
            .iter()
            .filter_map(|&class| find_index(class))
            .map(|index| index as f64)
            .collect();
        let rows = block.offsets.chunks(self.offsets_per_row().max(1));
        block.offsets = rows.flat_map(|row| classes.iter().map(|&class| row[class])).collect();
        block
    }

    fn filter_rows(&self, keep: impl Fn(f64) -> bool) -> Block<'a> {
        let rows = (0..).zip(self.targets.iter()).filter(|&(_, &target)| keep(target));
        let mut block = self.select_rows(&rows.map(|(row, _)| row).collect::<Vec<u32>>());
        // A masked row may have been reading a row that is now left out.
        block.mask_zero_weight_rows();
        block
    }

    /// Returns `rows`. X is not copied.
    pub fn select_rows(&self, rows: &[u32]) -> Block<'a> {
        let gather_rows = |values: &[f64], output_count: usize| -> Cow<[f64]> {
            rows.iter()
                .flat_map(|&row| &values[row as usize * output_count..][..output_count])
                .copied()
                .collect()
        };
        Block {
            design: self.design.select_rows(rows),
            targets: gather_rows(&self.targets, 1),
            weights: self.weights.as_ref().map(|weights| gather_rows(weights, 1)),
            offsets: gather_rows(&self.offsets, self.offsets_per_row()),
            leverages: OnceLock::new(),
        }
    }

    /// Returns each class's total weight, if the targets are class indices below `classes`.
    pub fn class_weights(&self, classes: usize) -> Vec<f64> {
        let mut totals = vec![0.0; classes];
        self.targets
            .iter()
            .enumerate()
            .for_each(|(row, &class)| totals[class as usize] += self.weight(row));
        totals
    }

    pub(crate) fn scaled(&self, scaling: Option<&Arc<Scaling>>) -> Block<'_> {
        self.with_design(
            scaling.map_or(self.design.clone(), |scaling| self.design.scaled(scaling.clone())),
        )
    }

    /// The same targets, weights and offsets with another design.
    pub(crate) fn with_design<'b>(&'b self, design: Design<'b>) -> Block<'b> {
        Block {
            design,
            targets: Cow::Borrowed(&self.targets),
            weights: self.weights.as_deref().map(Cow::Borrowed),
            offsets: Cow::Borrowed(&self.offsets),
            leverages: OnceLock::new(),
        }
    }

    /// The design matrix.
    pub fn design(&self) -> &Design<'a> {
        &self.design
    }

    /// The rows' targets.
    pub fn targets(&self) -> &[f64] {
        &self.targets
    }

    /// Returns the scores at `w`, including offsets, with output `k` of row `i` at `k * rows + i`.
    pub fn scores(&self, w: &[f64], output_count: usize) -> Vec<f64> {
        let mut scores = self.design.multiply(w, output_count);
        if !self.offsets.is_empty() {
            let mut offsets = vec![0.0; scores.len()];
            blas1::transpose(&self.offsets, output_count, &mut offsets);
            blas1::axpy(&mut scores, 1.0, &offsets);
        }
        scores
    }

    /// The number of rows of positive weight.
    pub fn count_weighted_rows(&self) -> usize {
        (0..self.targets.len()).filter(|&row| self.weight(row) > 0.0).count()
    }

    /// A row's weight.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn offsets_per_row(&self) -> usize {
        self.offsets.len() / self.targets.len().max(1)
    }

    /// Computes a sum other than the gradient, given the scores at the coefficients.
    pub(crate) fn sum_from(
        &self,
        scores: &[f64],
        loss: &dyn Loss,
        reduction: &Reduction,
    ) -> Vec<f64> {
        match reduction {
            Reduction::Gradient => unreachable!("a gradient computes its own scores"),
            Reduction::HessianVectorProduct(v) => self.hessian_vector_product(loss, scores, v),
            Reduction::Diagonal => self.diagonal(loss, scores),
            Reduction::Hessian { on, fraction } => self.hessian(loss, Some(scores), on, *fraction),
            Reduction::PairSampledHessian { on, terms_per_row } => {
                self.sample_hessian_by_pairs(loss, scores, on, *terms_per_row)
            }
            Reduction::UnweightedGram(on) => self.hessian(loss, None, on, None),
            Reduction::NullVectors { on, vectors } => self.check_null_vectors(loss, on, vectors),
            Reduction::Dual(step) => self.compute_dual_point(loss, scores, Some(step)),
            Reduction::PreciseDual { step, score_errors } => {
                self.compute_precise_dual_point(loss, scores, step, score_errors)
            }
            Reduction::ScoreChange { on, step, error_steps } => {
                self.bound_score_change(loss, scores, on, step, error_steps)
            }
        }
    }

    /// The size of the rows.
    pub fn shape(&self) -> DataShape {
        let design = &self.design;
        DataShape {
            row_count: design.row_count(),
            feature_count: design.feature_count(),
            has_intercept: design.column_count() > design.feature_count(),
            entry_count: design.entry_count(),
            is_sparse: design.matrix().is_sparse(),
            dense_column_count: design.matrix().dense_column_count(),
            total_weight: self.weights.as_deref().map_or(design.row_count() as f64, blas1::sum),
        }
    }

    /// Multiplies each row's weight by its class's factor.
    pub fn weight_classes(self, factors: &[f64]) -> Result<Self> {
        let rows = self.targets.iter().enumerate();
        let weights =
            Vec::from_iter(rows.map(|(row, &class)| factors[class as usize] * self.weight(row)));
        self.weights(weights)
    }
}

fn check_values(name: &str, values: &[f64], rows: usize, output_count: usize) -> Result<()> {
    if values.len() != rows * output_count {
        let (actual, expected) = (values.len(), rows * output_count);
        return Err(Error::Invalid(format!(
            "there are {actual} {name}s, but {rows} rows require {expected}"
        )));
    }
    if blas1::is_finite(values) {
        return Ok(());
    }
    let index = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
    Err(Error::Invalid(format!("the {name} of row {} is {}", index / output_count, values[index])))
}

/// Random access to a block's rows.
pub(crate) struct BlockSamples<'a> {
    pub block: &'a Block<'a>,
    pub loss: &'a dyn Loss,
    pub on_read: Box<dyn Fn(usize) + Sync + 'a>,
}

impl RowAccess for BlockSamples<'_> {
    fn row_count(&self) -> usize {
        self.block.targets.len()
    }

    fn output_count(&self) -> usize {
        self.loss.output_count()
    }

    fn curvature_bound(&self) -> Option<f64> {
        self.loss.curvature_bound()
    }

    fn compute_derivatives(
        &self,
        target: f64,
        scores: &[f64],
        derivatives: &mut SampleDerivatives,
    ) {
        self.loss.compute_sample_derivatives(target, scores, derivatives);
    }

    fn gather(&self, rows: &[u32], into: &mut CsrBatch) -> Result<()> {
        if cancellation::is_cancelled() {
            return Err(Error::Cancelled);
        }
        (self.on_read)(rows.len());
        let (block, output_count) = (self.block, self.block.offsets_per_row());
        into.targets.clear();
        into.targets.extend(rows.iter().map(|&row| block.targets[row as usize]));
        into.weights.clear();
        into.weights.extend(rows.iter().map(|&row| block.weight(row as usize)));
        into.offsets.clear();
        into.offsets.extend(
            rows.iter()
                .flat_map(|&row| &block.offsets[row as usize * output_count..][..output_count]),
        );
        block.design.gather(rows, &mut into.starts, &mut into.columns, &mut into.values);
        Ok(())
    }
}
