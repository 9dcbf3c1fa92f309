//! The rows of a fit, with their labels, weights and offsets.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lr_loss::{Block, DataLocation, DataSource, PartialResult, Request, SourceView};
use lr_matrix::{Design, Matrix};

use crate::MAX_CLASSES;
use crate::{Error, FeatureMetadata, FeatureNames};

/// A factor on the weight of each class's rows.
#[derive(Debug, Clone, PartialEq)]
pub enum ClassWeights<L> {
    /// Give every class the same total weight, and keep the sum.
    Balanced,
    /// These factors, and one for a class that is not listed.
    Map(BTreeMap<L, f64>),
}

/// X and its labels, with optional weights and offsets. X is borrowed and never changed.
///
/// ```
/// use lr_model::{ClassWeights, Dataset, LogisticRegression};
///
/// let data = Dataset::new(&[[0.0], [0.0], [1.0], [1.0]], &[true, false, true, false])?
///     .weights(&[2.0, 6.0, 3.0, 1.0])
///     .class_weights(ClassWeights::Balanced);
/// let model = LogisticRegression::new().no_penalty().fit_dataset(&data)?;
/// assert!((model.coefficients()[0] - 9_f64.ln()).abs() < 1e-6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Dataset<'a, L> {
    pub(crate) x: Matrix<'a>,
    pub(crate) classes: Vec<L>,
    /// Each row's index in `classes`.
    pub(crate) codes: Vec<f64>,
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) offsets: Option<&'a [f64]>,
    /// The only rows to fit.
    pub(crate) subset: Option<&'a [u32]>,
    /// The rows, if they are not in memory. `x` then has none.
    pub(crate) source: Option<&'a dyn DataSource>,
    class_weights: Option<ClassWeights<L>>,
    /// Each row's successes and trials, in place of `codes`.
    trials: Option<(&'a [f64], &'a [f64])>,
    metadata: Option<&'a dyn FeatureMetadata>,
}

impl<'a> Dataset<'a, u32> {
    /// Rows whose labels are indices below `classes`. Not every class need occur.
    pub fn from_class_indices(
        x: impl Into<Matrix<'a>>,
        indices: &[u32],
        classes: usize,
    ) -> Result<Self, Error> {
        let (x, last) = (x.into(), indices.iter().max().map_or(0, |&last| last as usize));
        Error::check_size("labels", indices.len(), x.shape().0)?;
        Error::check_option(
            "a label",
            "less than the number of classes",
            last as f64,
            last < classes,
        )?;
        if classes > MAX_CLASSES {
            return Err(Error::TooManyClasses);
        }
        Ok(Self::from_codes(
            x,
            (0..classes as u32).collect(),
            indices.iter().map(|&index| f64::from(index)).collect(),
        ))
    }

    /// Rows in a file or on other machines, whose targets are class indices. A fit reaches the same
    /// certified optimum as with the rows in memory. The source holds any weights and offsets.
    ///
    /// ```
    /// use lr_model::{DataSource, Dataset, LogisticRegression, PartialResult, Request};
    ///
    /// struct Parts<'a>(Vec<Dataset<'a, u32>>);
    ///
    /// impl DataSource for Parts<'_> {
    ///     fn reduce(&self, request: &Request) -> lr_core::Result<PartialResult> {
    ///         self.0.iter().try_fold(PartialResult::Empty, |sum, part| sum.merge(part.reduce(request)?))
    ///     }
    /// }
    ///
    /// let parts = Parts(vec![
    ///     Dataset::from_class_indices(&[[0.0], [2.0]], &[0, 0], 2)?,
    ///     Dataset::from_class_indices(&[[1.0], [3.0]], &[1, 1], 2)?,
    /// ]);
    /// let model = LogisticRegression::new().fit_dataset(&Dataset::from_source(&parts, 1, 2)?)?;
    /// assert!(model.report().gap <= 1e-8);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_source(
        source: &'a dyn DataSource,
        columns: usize,
        classes: usize,
    ) -> Result<Self, Error> {
        Ok(Self {
            source: Some(source),
            ..Self::from_class_indices(Matrix::by_rows::<f64>(&[], 0, columns)?, &[], classes)?
        })
    }

    /// Rows that each count successes (class 1) out of some trials. Both must be whole numbers.
    pub fn from_trials(
        x: impl Into<Matrix<'a>>,
        successes: &'a [f64],
        trials: &'a [f64],
    ) -> Result<Self, Error> {
        let x = x.into();
        Error::check_size("counts of successes", successes.len(), x.shape().0)?;
        Error::check_size("counts of trials", trials.len(), x.shape().0)?;
        let is_invalid = |&row: &usize| {
            !(0.0..=trials[row]).contains(&successes[row])
                || !(is_whole_number(successes[row]) && is_whole_number(trials[row]))
        };
        if let Some(row) = (0..trials.len()).find(is_invalid) {
            return Err(Error::Trials { row, successes: successes[row], trials: trials[row] });
        }
        Ok(Self {
            trials: Some((successes, trials)),
            ..Self::from_codes(x, vec![0, 1], vec![0.0; trials.len()])
        })
    }
}

impl<'a, L: Ord + Clone> Dataset<'a, L> {
    /// One label per row. The classes are the sorted labels, and with two the later is positive.
    pub fn new(x: impl Into<Matrix<'a>>, labels: &[L]) -> Result<Self, Error> {
        let x = x.into();
        Error::check_size("labels", labels.len(), x.shape().0)?;
        let mut classes: Vec<L> = Vec::new();
        for label in labels {
            if let Err(index) = classes.binary_search(label) {
                if classes.len() == MAX_CLASSES {
                    return Err(Error::TooManyClasses);
                }
                classes.insert(index, label.clone());
            }
        }
        let codes = labels
            .iter()
            .map(|label| classes.partition_point(|class| class < label) as f64)
            .collect();
        Ok(Self::from_codes(x, classes, codes))
    }

    fn from_codes(x: Matrix<'a>, classes: Vec<L>, codes: Vec<f64>) -> Self {
        Self {
            x,
            classes,
            codes,
            weights: None,
            offsets: None,
            subset: None,
            source: None,
            class_weights: None,
            trials: None,
            metadata: None,
        }
    }

    /// Sets the names for messages and summaries. By default columns and classes are numbered.
    pub fn metadata(self, metadata: &'a dyn FeatureMetadata) -> Self {
        Self { metadata: Some(metadata), ..self }
    }

    pub(crate) fn with_metadata<T>(&self, work: impl FnOnce(&dyn FeatureMetadata) -> T) -> T {
        match self.metadata {
            Some(metadata) => work(metadata),
            None => work(&FeatureNames::numbered(self.x.shape().1, self.classes.len())),
        }
    }

    /// If rows count trials, how often each is repeated. A block has two rows for each.
    pub(crate) fn repeats_of_trials(&self) -> Option<Vec<f64>> {
        self.trials.map(|(_, trials)| self.weights.map_or(vec![1.0; trials.len()], <[f64]>::to_vec))
    }

    /// A finite, non-negative weight for each row. A weight of two is a repeated row.
    pub fn weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Sets the offsets of the linear predictor, in row-major order: one per row for two classes, and
    /// otherwise one per class.
    pub fn offsets(self, offsets: &'a [f64]) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// Multiplies the rows' weights by their classes'.
    pub fn class_weights(self, class_weights: ClassWeights<L>) -> Self {
        Self { class_weights: Some(class_weights), ..self }
    }

    /// The sorted labels.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    pub(crate) fn has_class_weights(&self) -> bool {
        self.class_weights.is_some()
    }

    pub(crate) fn to_row_accessible(&self) -> Self {
        Self { x: self.x.to_row_accessible(), ..self.clone() }
    }

    /// Returns an error if `operation` needs random access to rows that each have one class, and these rows
    /// do not provide it.
    pub(crate) fn check_plain_rows(&self, operation: &str) -> Result<(), Error> {
        let rows = match (self.trials, self.source) {
            (None, None) => return Ok(()),
            (Some(_), _) => "count trials",
            (_, Some(_)) => "are not in memory",
        };
        Err(lr_core::Error::Invalid(format!("{operation} cannot take rows that {rows}")).into())
    }

    /// Each row's weight times its class's.
    pub(crate) fn effective_weights(&self) -> Result<Vec<f64>, Error> {
        self.check_plain_rows("resampling")?;
        let block = self.block(false)?;
        Ok((0..self.codes.len()).map(|row| block.weight(row)).collect())
    }

    /// The same rows, with these weights in place of all others.
    pub(crate) fn reweighted<'w>(&'w self, weights: &'w [f64]) -> Dataset<'w, L> {
        Dataset { weights: Some(weights), class_weights: None, ..self.clone() }
    }

    /// Returns the rows of a fit, with every weight applied.
    pub(crate) fn locate(&self, intercept: bool) -> Result<DataLocation<'_>, Error> {
        let Some(source) = self.source else {
            return self.block(intercept).map(DataLocation::InMemory);
        };
        let view = SourceView::new(source, intercept, self.classes.len())?;
        Error::check_size(
            "columns in the data source",
            view.counts().shape.feature_count,
            self.x.shape().1,
        )?;
        let factors = self.class_factors(|| view.counts().class_weights.clone())?;
        Ok(DataLocation::External(factors.into_iter().fold(view, SourceView::weight_classes)))
    }

    /// The checked rows, with classes for targets and every weight applied.
    pub(crate) fn block(&self, intercept: bool) -> Result<Block<'_>, Error> {
        if self.codes.is_empty() {
            return Err(Error::NoRows);
        }
        let classes = self.classes.len();
        if classes < 2 {
            return Err(Error::OneClass(""));
        }
        let mut block =
            Block::new(Design::new(&self.x, intercept), Cow::Borrowed(&self.codes[..]))?;
        if let Some(weights) = self.weights {
            block = block.weights(weights)?;
        }
        if let Some(offsets) = self.offsets {
            block = block.offsets(offsets, if classes == 2 { 1 } else { classes })?;
        }
        if let Some(rows) = self.subset {
            block = block.select_rows(rows);
        }
        if let Some((successes, trials)) = self.trials {
            let outcomes = (0..trials.len()).flat_map(|row| {
                [successes[row], trials[row] - successes[row]]
                    .map(|count| count * block.weight(row))
            });
            let (weights, rows) = (
                Vec::from_iter(outcomes),
                Vec::from_iter((0..2 * trials.len() as u32).map(|at| at / 2)),
            );
            block = block
                .select_rows(&rows)
                .with_targets([1.0, 0.0].repeat(trials.len()))?
                .weights(weights)?;
        }
        match self.class_factors(|| block.class_weights(classes))? {
            Some(factors) => Ok(block.weight_classes(&factors)?),
            None => Ok(block),
        }
    }

    /// The factor on each class, given the classes' total weights.
    pub(crate) fn class_factors(
        &self,
        totals: impl FnOnce() -> Vec<f64>,
    ) -> Result<Option<Vec<f64>>, Error> {
        let factors: Vec<f64> = match &self.class_weights {
            None => return Ok(None),
            Some(ClassWeights::Map(map)) => {
                self.classes.iter().map(|class| map.get(class).copied().unwrap_or(1.0)).collect()
            }
            Some(ClassWeights::Balanced) => {
                let totals = totals();
                let mean_total = totals.iter().sum::<f64>()
                    / totals.iter().filter(|&&total| total > 0.0).count() as f64;
                totals
                    .iter()
                    .map(|&total| if total > 0.0 { mean_total / total } else { 0.0 })
                    .collect()
            }
        };
        for &factor in &factors {
            Error::check_option(
                "a class weight",
                "finite and not negative",
                factor,
                factor >= 0.0 && factor.is_finite(),
            )?;
        }
        Ok(Some(factors))
    }
}

/// A data set from [`Dataset::from_class_indices`] can be one part of a larger source.
impl DataSource for Dataset<'_, u32> {
    fn reduce(&self, request: &Request) -> lr_core::Result<PartialResult> {
        let mut result = PartialResult::Empty;
        self.for_each_block(&mut |block| block.reduce(request).map(|sum| result = sum))?;
        Ok(result)
    }

    fn for_each_block(
        &self,
        visit: &mut dyn FnMut(&Block) -> lr_core::Result<()>,
    ) -> lr_core::Result<()> {
        if self.codes.is_empty() { Ok(()) } else { visit(&self.block(false)?) }
    }
}

/// Whether `value` is an integer, up to the rounding error of a product such as `0.1 * 30.0`.
pub fn is_whole_number(value: f64) -> bool {
    (value - value.round()).abs() <= 4.0 * f64::EPSILON * value.round().abs()
}

/// Converts labels that were stored as floats to integers. Fails if one is not an integer.
///
/// ```
/// assert_eq!(lr_model::whole_labels(&[2.0, 4.0]), Ok(vec![2, 4]));
/// assert!(lr_model::whole_labels(&[0.3, 1.7]).is_err());
/// ```
pub fn whole_labels(targets: &[f64]) -> Result<Vec<i64>, Error> {
    let to_integer = |(row, &value): (usize, &f64)| match value as i64 {
        label if label as f64 == value => Ok(label),
        _ => Err(Error::Continuous { row, value }),
    };
    targets.iter().enumerate().map(to_integer).collect()
}
