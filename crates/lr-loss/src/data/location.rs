//! The rows of one fit, in memory or behind a [`DataSource`].

use lr_core::{Error, Result};
use lr_matrix::ColumnMoments;
use lr_runtime::blas1;

use crate::data::partial_result::create_mismatch_error;
use crate::{
    Block, ClassSubset, Counts, DataShape, DataSource, PartialResult, Request, RequestKind, RowView,
};

/// The rows of one fit.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a fit has only one")]
pub enum DataLocation<'a> {
    /// Rows with random access, whose scores are cached between passes.
    InMemory(Block<'a>),
    /// Rows that are summed on request.
    External(SourceView<'a>),
}

impl DataLocation<'_> {
    /// The size of the rows.
    pub fn shape(&self) -> DataShape {
        match self {
            Self::InMemory(block) => block.shape(),
            Self::External(source) => source.counts.shape,
        }
    }

    /// Returns each class's total weight.
    pub fn class_weights(&self, class_count: usize) -> Vec<f64> {
        match self {
            Self::InMemory(block) => block.class_weights(class_count),
            Self::External(source) => source.counts.class_weights.clone(),
        }
    }

    /// Returns the number of rows of positive weight, before any selection of external rows.
    pub fn count_weighted_rows(&self) -> usize {
        match self {
            Self::InMemory(block) => block.count_weighted_rows(),
            Self::External(source) => source.counts.weighted_row_count,
        }
    }

    /// Returns the rows of `classes`, without copying X. Classes can be selected only once.
    pub fn select_classes(&self, classes: ClassSubset) -> DataLocation<'_> {
        match self {
            Self::InMemory(block) => DataLocation::InMemory(classes.select_rows(block)),
            Self::External(source) => DataLocation::External(source.select_classes(classes)),
        }
    }

    /// Returns the same rows, borrowing their targets and weights.
    pub fn reborrow(&self) -> DataLocation<'_> {
        match self {
            Self::InMemory(block) => DataLocation::InMemory(block.scaled(None)),
            Self::External(source) => DataLocation::External(source.clone()),
        }
    }

    /// The bytes that a solver may allocate.
    pub fn memory_budget(&self) -> usize {
        match self {
            Self::InMemory(_) => usize::MAX,
            Self::External(source) => source.source.memory_budget(),
        }
    }

    pub(crate) fn compute_moments(&self) -> Result<ColumnMoments> {
        match self {
            Self::InMemory(block) => Ok(ColumnMoments::from_design(&block.design)),
            Self::External(source) => match source.reduce(RequestKind::Moments)? {
                PartialResult::Moments(moments) => Ok(moments),
                _ => Err(create_mismatch_error()),
            },
        }
    }

    pub(crate) fn for_each_block(&self, visit: &mut dyn FnMut(&Block) -> Result<()>) -> Result<()> {
        match self {
            Self::InMemory(block) => visit(block),
            Self::External(SourceView { source, view, .. }) => {
                source.for_each_block(&mut |block| view.apply(block, &mut *visit))
            }
        }
    }
}

/// A [`DataSource`] with the view and the counts of one fit.
#[derive(Debug, Clone)]
pub struct SourceView<'a> {
    source: &'a dyn DataSource,
    view: RowView,
    counts: Counts,
}

impl<'a> SourceView<'a> {
    /// Counts the rows in one pass. `class_count` is zero if the targets are not class indices.
    pub fn new(
        source: &'a dyn DataSource,
        has_intercept: bool,
        class_count: usize,
    ) -> Result<Self> {
        let view = RowView::new(has_intercept);
        match source
            .reduce(&Request { view: view.clone(), kind: RequestKind::Counts { class_count } })?
        {
            PartialResult::Counts(counts) => Ok(Self { source, view, counts }),
            PartialResult::Empty => Err(Error::Invalid("there are no rows to fit".into())),
            _ => Err(create_mismatch_error()),
        }
    }

    /// The counts of the rows.
    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    /// Multiplies each row's weight by its class's factor.
    pub fn weight_classes(mut self, factors: Vec<f64>) -> Self {
        blas1::multiply(&mut self.counts.class_weights, &factors);
        self.counts.shape.total_weight = blas1::sum(&self.counts.class_weights);
        self.view.class_factors = Some(factors);
        self
    }

    /// Makes one pass over this view of the source.
    pub fn reduce(&self, kind: RequestKind) -> Result<PartialResult> {
        self.source.reduce(&Request { view: self.view.clone(), kind })
    }

    fn select_classes(&self, classes: ClassSubset) -> Self {
        let Counts { shape, class_weights, class_row_counts, .. } = &self.counts;
        let selected = || (0..class_weights.len()).filter(|&class| classes.contains(class));
        let row_count: usize = selected().map(|class| class_row_counts[class]).sum();
        let shape = DataShape {
            row_count,
            entry_count: (shape.entry_count as f64 * (row_count as f64 / shape.row_count as f64))
                as usize,
            total_weight: selected().map(|class| class_weights[class]).sum(),
            ..*shape
        };
        Self {
            source: self.source,
            view: RowView { classes, ..self.view.clone() },
            counts: Counts { shape, ..self.counts.clone() },
        }
    }
}
