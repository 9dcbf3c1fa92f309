//! NumPy's and SciPy's memory as a [`Matrix`], without a copy.

use lr_matrix::{Error, Matrix, Order, Real, SparseIndex};
use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;

pub type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// Makes the matrix. Checking a sparse one reads its indices, so it waits until the GIL is released.
pub type Borrowed<'a> = Box<dyn FnOnce() -> Result<Matrix<'a>, Error> + Send + 'a>;

pub fn slice<'a>(array: &'a Option<Floats>) -> PyResult<Option<&'a [f64]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

#[derive(FromPyObject)]
enum Values<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
}

/// A sparse matrix's `indptr` and `indices`.
#[derive(FromPyObject)]
enum Pattern<'py> {
    Short(PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>),
    Long(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>),
}

/// Flat values, the shape, whether they lie by rows, and the pattern if they are sparse.
#[derive(FromPyObject)]
pub struct X<'py>(Values<'py>, (usize, usize), bool, Option<Pattern<'py>>);

impl X<'_> {
    pub fn borrowed(&self) -> PyResult<Borrowed<'_>> {
        match &self.0 {
            Values::Double(values) => self.with_values(values.as_slice()?),
            Values::Single(values) => self.with_values(values.as_slice()?),
        }
    }

    fn with_values<'a, T: Real>(&'a self, values: &'a [T]) -> PyResult<Borrowed<'a>> {
        let (shape, order) = (self.1, if self.2 { Order::Rows } else { Order::Columns });
        match &self.3 {
            None => Ok(Box::new(move || Matrix::dense(values, shape, order))),
            Some(Pattern::Short(indptr, indices)) => sparse(indptr, indices, values, shape, order),
            Some(Pattern::Long(indptr, indices)) => sparse(indptr, indices, values, shape, order),
        }
    }
}

fn sparse<'a, T: Real, I: SparseIndex + Element + Sync>(
    indptr: &'a PyReadonlyArray1<I>,
    indices: &'a PyReadonlyArray1<I>,
    values: &'a [T],
    shape: (usize, usize),
    order: Order,
) -> PyResult<Borrowed<'a>> {
    let (indptr, indices) = (indptr.as_slice()?, indices.as_slice()?);
    Ok(Box::new(move || Matrix::sparse(indptr, indices, values, shape, order)))
}
