//! Conversions from nalgebra.

use nalgebra::{Dim, MatrixView};

use crate::storage::dense::Dense;
use crate::storage::strided::StridedSlices;
use crate::{Matrix, Order, Real};

/// ```
/// let x = nalgebra::DMatrix::from_element(10, 3, 1.0_f32);
/// assert_eq!(lr_matrix::Matrix::from(x.rows(2, 5)).shape(), (5, 3));
/// ```
impl<'a, T: Real, R: Dim, C: Dim, RS: Dim, CS: Dim> From<MatrixView<'a, T, R, C, RS, CS>>
    for Matrix<'a>
{
    /// Copies only a view that skips both rows and columns.
    fn from(view: MatrixView<'a, T, R, C, RS, CS>) -> Self {
        let (slices, order) = StridedSlices::from_view(&view).unwrap_or_else(|| {
            let values: Vec<T> = view.iter().copied().collect();
            (StridedSlices::new(values.into(), view.ncols(), view.nrows()), Order::Columns)
        });
        Self(T::dense(Dense { slices, order }))
    }
}

impl<'a, T: Real, R: Dim, C: Dim, S: nalgebra::RawStorage<T, R, C>>
    From<&'a nalgebra::Matrix<T, R, C, S>> for Matrix<'a>
{
    fn from(matrix: &'a nalgebra::Matrix<T, R, C, S>) -> Self {
        matrix.view((0, 0), matrix.shape()).into()
    }
}
