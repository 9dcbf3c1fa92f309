//! The serializable description of one pass.

use std::borrow::Cow;
use std::sync::Arc;

use lr_core::{Error, Loss, Result, Task};
use lr_matrix::Scaling;
use serde::{Deserialize, Serialize};

use crate::{Block, Logistic, Reduction, Softmax};

/// One pass over a [`DataSource`](crate::DataSource).
#[derive(Clone, Serialize, Deserialize)]
pub struct Request<'a> {
    /// The rows, targets and weights to use.
    pub view: RowView,
    /// What to compute.
    pub kind: RequestKind<'a>,
}

impl<'a> Request<'a> {
    /// Supplies a custom loss after deserialization, which keeps only its name. It has no effect if
    /// the request names another loss.
    pub fn with_custom_loss(mut self, custom_loss: &'a dyn Loss) -> Self {
        if let RequestKind::Sum { loss, .. } = &mut self.kind
            && (&*loss.name, loss.output_count) == (custom_loss.name(), custom_loss.output_count())
        {
            loss.instance = Some(custom_loss);
        }
        self
    }
}

/// What a pass computes.
#[derive(Clone, Serialize, Deserialize)]
pub enum RequestKind<'a> {
    /// The [`Counts`](crate::Counts) of the rows.
    Counts {
        /// The number of classes, or zero if the targets are not class indices.
        class_count: usize,
    },
    /// The first entry of X that is NaN or infinite.
    FindNonFinite,
    /// The moments of the columns.
    Moments,
    /// A sum that depends on the loss.
    Sum {
        /// The loss of a row.
        loss: NamedLoss<'a>,
        /// The centering and scaling of the columns.
        scaling: Option<Arc<Scaling>>,
        /// The coefficients.
        w: Cow<'a, [f64]>,
        /// What to sum.
        reduction: Reduction<'a>,
    },
}

/// A loss that is serialized as its [name](Loss::name).
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedLoss<'a> {
    /// See [`Loss::name`].
    pub name: Cow<'a, str>,
    /// See [`Loss::output_count`].
    pub output_count: usize,
    #[serde(skip)]
    instance: Option<&'a dyn Loss>,
}

impl<'a> NamedLoss<'a> {
    /// Refers to `loss`.
    pub fn new(loss: &'a dyn Loss) -> Self {
        Self { name: loss.name().into(), output_count: loss.output_count(), instance: Some(loss) }
    }

    /// Calls `work` with the loss. It fails for a deserialized custom loss that has not been
    /// [supplied](Request::with_custom_loss).
    pub fn with_loss<T>(&self, work: impl FnOnce(&dyn Loss) -> T) -> Result<T> {
        let built_in: [&dyn Loss; 2] = [&Logistic, &Softmax { classes: self.output_count }];
        let loss =
            self.instance.or_else(|| built_in.into_iter().find(|loss| loss.name() == self.name));
        loss.map(work).ok_or_else(|| {
            Error::DataAccess(format!("the request names the unknown loss {:?}", self.name))
        })
    }
}

/// The rows, targets and weights that one fit sees.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowView {
    /// Whether a column of ones follows the stored columns, whatever a block's own design has.
    pub has_intercept: bool,
    /// For each class, a factor on its rows' weights.
    pub class_factors: Option<Vec<f64>>,
    /// The classes to keep.
    pub classes: ClassSubset,
}

impl RowView {
    /// Every row, as it is stored.
    pub fn new(has_intercept: bool) -> Self {
        Self { has_intercept, class_factors: None, classes: ClassSubset::Task(Task::All) }
    }

    /// Calls `work` with this view of `block`, unless the view is empty.
    pub(crate) fn apply<T: Default>(
        &self,
        block: &Block,
        work: impl FnOnce(&Block) -> Result<T>,
    ) -> Result<T> {
        let mut block = block.with_design(block.design.with_intercept(self.has_intercept));
        if let Some(factors) = &self.class_factors {
            block = block.weight_classes(factors)?;
        }
        let subset = self.classes.select_rows(&block);
        if subset.targets.is_empty() { Ok(T::default()) } else { work(&subset) }
    }
}

/// A selection of rows by class, which also relabels them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ClassSubset {
    /// The rows and targets of one subproblem of a multiclass strategy.
    Task(Task),
    /// The rows of these ascending classes, renumbered from 0.
    List(Vec<usize>),
}

impl ClassSubset {
    pub(crate) fn select_rows<'b>(&self, block: &'b Block) -> Block<'b> {
        match self {
            Self::Task(task) => block.for_task(*task),
            Self::List(classes) => block.select_classes(classes),
        }
    }

    pub(crate) fn contains(&self, class: usize) -> bool {
        match self {
            Self::Task(task) => task.target(class as u32).is_some(),
            Self::List(classes) => classes.contains(&class),
        }
    }
}
