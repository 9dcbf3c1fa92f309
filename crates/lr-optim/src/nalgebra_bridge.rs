//! nalgebra vectors in and out.
//!
//! ```
//! use lr_optim::nalgebra_bridge::minimize;
//! use nalgebra::{DMatrix, DVector};
//!
//! let a = DMatrix::from_row_slice(2, 2, &[2.0, 1.0, 1.0, 3.0]);
//! let b = DVector::from_vec(vec![3.0, 4.0]);
//! let outcome = minimize(|x| (0.5 * x.dot(&(&a * x)) - b.dot(&x), &a * x - &b), &DVector::zeros(2))?;
//! assert!((outcome.to_vector() - DVector::repeat(2, 1.0)).amax() < 1e-7);
//! # Ok::<(), lr_optim::Error>(())
//! ```

use std::cell::RefCell;

use lr_core::{Objective, Penalty, Point, Result};
use nalgebra::{DVector, DVectorView};

use crate::driver::{Driver, Outcome};
use crate::solvers::lbfgs::Lbfgs;

struct VectorObjective<F> {
    dimension: usize,
    function: RefCell<F>,
}

impl<F: FnMut(DVectorView<f64>) -> (f64, DVector<f64>)> Objective for VectorObjective<F> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        let (value, gradient) = self.function.borrow_mut()(DVectorView::from(&point.w[..]));
        (point.value, point.gradient) = (value, gradient.data.into());
        Ok(())
    }
}

/// Makes an objective of `dimension` coefficients from a `function` that returns its value and gradient.
pub fn from_fn(
    dimension: usize,
    function: impl FnMut(DVectorView<f64>) -> (f64, DVector<f64>),
) -> impl Objective {
    VectorObjective { dimension, function: RefCell::new(function) }
}

/// [`minimize`](crate::minimize) for a `function` like that of [`from_fn`].
pub fn minimize(
    function: impl FnMut(DVectorView<f64>) -> (f64, DVector<f64>),
    start: &DVector<f64>,
) -> Result<Outcome> {
    let (objective, penalty) = (from_fn(start.len(), function), Penalty::none(start.len()));
    Driver::default().minimize(&Lbfgs::default(), &objective, &penalty, start.as_slice().to_vec())
}

impl Outcome {
    /// Returns a copy of the coefficients.
    pub fn to_vector(&self) -> DVector<f64> {
        DVector::from_column_slice(&self.w)
    }
}
