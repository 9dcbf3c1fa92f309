//! A fitted model.

pub(crate) mod fit_report;
pub(crate) mod inverse_link;
pub(crate) mod linear_predictor;
pub(crate) mod regularization;

use lr_matrix::Matrix;
use serde::{Deserialize, Serialize};

use crate::estimator::check_threshold;
use crate::{Error, Linear, Regularization, Report};

/// A fitted model. Serialised and read back, it predicts the same bits (with `serde_json`, turn on
/// its `float_roundtrip` feature).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked<L>")]
pub struct Model<L> {
    #[serde(rename = "classes")]
    classes: Vec<L>,
    #[serde(rename = "linear")]
    linear: Linear<'static>,
    #[serde(rename = "threshold")]
    threshold: f64,
    #[serde(rename = "report")]
    report: Report,
    #[serde(rename = "regularization")]
    regularization: Option<Regularization>,
}

#[derive(Deserialize)]
struct Unchecked<L> {
    #[serde(rename = "classes")]
    classes: Vec<L>,
    #[serde(rename = "linear")]
    linear: Linear<'static>,
    #[serde(rename = "threshold")]
    threshold: f64,
    #[serde(rename = "report")]
    report: Report,
    #[serde(rename = "regularization")]
    regularization: Option<Regularization>,
}

impl<L> TryFrom<Unchecked<L>> for Model<L> {
    type Error = Error;

    fn try_from(stored: Unchecked<L>) -> Result<Self, Error> {
        let Unchecked { classes, linear, threshold, report, regularization } = stored;
        Error::check_size("classes", classes.len(), linear.classes())?;
        Error::check_non_negative("report.weight", report.weight)?;
        Error::check_option("report.gap", "at least zero", report.gap, report.gap >= 0.0)?;
        let model = Self::new(classes, linear, 0.5, report).with_threshold(threshold)?;
        regularization.into_iter().try_fold(model, Self::with_regularization)
    }
}

impl<L> Model<L> {
    pub(crate) fn new(
        classes: Vec<L>,
        linear: Linear<'static>,
        threshold: f64,
        report: Report,
    ) -> Self {
        Self { classes, linear, threshold, report, regularization: None }
    }

    /// A model with your own coefficients. Its report claims no convergence.
    pub fn from_linear(classes: Vec<L>, linear: Linear) -> Result<Self, Error> {
        Error::check_size("classes", classes.len(), linear.classes())?;
        let report = Report {
            status: crate::Status::Stalled,
            gap: f64::INFINITY,
            ..Report::from_outcomes(Vec::new())
        };
        Ok(Self::new(classes, linear.into_owned(), 0.5, report))
    }

    /// The labels, in the order of the probabilities. With two, the later is positive.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// One per output.
    pub fn intercepts(&self) -> &[f64] {
        self.linear.intercepts()
    }

    /// The linear predictor, for warm starts and for predictions with offsets.
    pub fn linear(&self) -> &Linear<'static> {
        &self.linear
    }

    pub(crate) fn linear_mut(&mut self) -> &mut Linear<'static> {
        &mut self.linear
    }

    /// The outcome of the fit.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The penalty, bounds and intercept setting of the fit, which online updates keep. A model
    /// from [`Model::from_linear`], or from a model file of version 1 or 2, has none.
    pub fn regularization(&self) -> Option<&Regularization> {
        self.regularization.as_ref()
    }

    pub(crate) fn regularization_mut(&mut self) -> &mut Option<Regularization> {
        &mut self.regularization
    }

    /// The model, as if fitted with this `regularization`. Its coefficients do not change.
    pub fn with_regularization(self, regularization: Regularization) -> Result<Self, Error> {
        regularization.validate(self.linear.features())?;
        Ok(Self { regularization: Some(regularization), ..self })
    }

    /// Clamps the coefficients of the columns from `first_column` on to their stored bounds.
    pub(crate) fn clamp_coefficients(&mut self, first_column: usize) {
        let Some(regularization) = &self.regularization else { return };
        let output_count = self.linear.intercepts().len();
        let columns = self.linear.coefficients_mut().chunks_mut(output_count);
        for (index, coefficients) in columns.enumerate().skip(first_column) {
            let (lower, upper) = regularization.column(index).bounds;
            coefficients.iter_mut().for_each(|w| *w = w.clamp(lower, upper));
        }
    }

    /// With two classes, the probability above which the positive one is predicted.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The same, as if fitted to rows of this [weight](Report::weight).
    pub fn with_weight(mut self, weight: f64) -> Self {
        self.report.weight = weight;
        self
    }

    /// The model with another threshold.
    pub fn with_threshold(self, threshold: f64) -> Result<Self, Error> {
        check_threshold(threshold).map(|()| Self { threshold, ..self })
    }

    /// The model with another linear predictor, for the same classes.
    ///
    /// # Panics
    /// If they are for another number of classes.
    pub fn with_linear(self, linear: Linear<'static>) -> Self {
        assert_eq!(linear.classes(), self.classes.len());
        Self { linear, ..self }
    }

    pub(crate) fn with_class_weighted(mut self, class_weighted: bool) -> Self {
        self.report.class_weighted = class_weighted;
        self
    }

    /// The model with its classes renamed, in the same order.
    pub fn map_classes<M>(self, rename: impl FnMut(L) -> M) -> Model<M> {
        let Self { classes, linear, threshold, report, regularization } = self;
        let classes = classes.into_iter().map(rename).collect();
        Model { classes, linear, threshold, report, regularization }
    }

    /// Each row's predicted class.
    pub fn predict<'a>(&self, x: impl Into<Matrix<'a>>) -> Result<Vec<L>, Error>
    where
        L: Clone,
    {
        let indices = self.linear.classify(&x.into(), None, self.threshold)?;
        Ok(indices.into_iter().map(|index| self.classes[index as usize].clone()).collect())
    }

    /// Returns the index of the predicted class for one row's probabilities.
    #[inline]
    pub fn select_class(&self, probabilities: &[f64]) -> u32 {
        crate::model::inverse_link::select_class(probabilities, self.threshold)
    }
}
