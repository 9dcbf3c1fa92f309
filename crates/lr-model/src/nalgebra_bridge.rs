//! Coefficients and predictions as nalgebra matrices.

use lr_matrix::Matrix;
use nalgebra::{DMatrix, DMatrixView};

use crate::{Ensemble, Error, Model, Output};

impl<L> Model<L> {
    /// One row per linear predictor and one column per feature. Two classes have one linear predictor.
    pub fn coefficients(&self) -> DMatrixView<'_, f64> {
        let linear = self.linear();
        DMatrixView::from_slice(linear.coefficients(), linear.intercepts().len(), linear.features())
    }

    /// Returns each row's linear predictors; see [`Output::Scores`].
    pub fn decision_function<'a>(&self, x: impl Into<Matrix<'a>>) -> Result<DMatrix<f64>, Error> {
        self.predict_matrix(&x.into(), Output::Scores)
    }

    /// Returns each row's probability of each class.
    pub fn predict_proba<'a>(&self, x: impl Into<Matrix<'a>>) -> Result<DMatrix<f64>, Error> {
        self.predict_matrix(&x.into(), Output::Probabilities)
    }

    fn predict_matrix(&self, x: &Matrix, output: Output) -> Result<DMatrix<f64>, Error> {
        let values = self.linear().predict(x, None, output)?;
        Ok(DMatrix::from_row_slice(x.shape().0, self.linear().output_count(output), &values))
    }
}

impl<L: Clone> Ensemble<L> {
    /// Returns each row's mean probability of each class.
    pub fn predict_proba<'a>(&self, x: impl Into<Matrix<'a>>) -> Result<DMatrix<f64>, Error> {
        let (x, class_count) = (x.into(), self.members()[0].classes().len());
        Ok(DMatrix::from_row_slice(x.shape().0, class_count, &self.probabilities(&x, None)?))
    }
}
