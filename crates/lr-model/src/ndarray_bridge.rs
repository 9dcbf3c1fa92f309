//! Coefficients and predictions as ndarray arrays.

use lr_matrix::Matrix;
use ndarray::{Array2, ArrayView2};

use crate::{Error, Model, Output};

impl<L> Model<L> {
    /// One row per linear predictor and one column per feature. Two classes have one linear predictor.
    pub fn coefficient_array(&self) -> ArrayView2<'_, f64> {
        let linear = self.linear();
        ArrayView2::from_shape(
            (linear.features(), linear.intercepts().len()),
            linear.coefficients(),
        )
        .expect("there is one coefficient per feature and linear predictor")
        .reversed_axes()
    }

    /// Returns `output` for each row of `x`.
    ///
    /// ```
    /// use lr_model::{LogisticRegression, Output};
    /// use ndarray::array;
    ///
    /// let x = array![[0.0], [0.0], [1.0], [1.0], [1.0], [1.0]];
    /// let model = LogisticRegression::new().no_penalty().fit(&x, &[0, 1, 0, 1, 1, 1])?;
    /// assert!((model.coefficient_array()[[0, 0]] - 3.0_f64.ln()).abs() < 1e-6);
    /// assert!((model.predict_array(&x, Output::Probabilities)?[[2, 1]] - 0.75).abs() < 1e-6);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn predict_array<'a>(
        &self,
        x: impl Into<Matrix<'a>>,
        output: Output,
    ) -> Result<Array2<f64>, Error> {
        let x = x.into();
        let values = self.linear().predict(&x, None, output)?;
        let shape = (x.shape().0, self.linear().output_count(output));
        Ok(Array2::from_shape_vec(shape, values).expect("there is one row of values per row of X"))
    }
}
