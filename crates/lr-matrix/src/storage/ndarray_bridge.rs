//! Conversions from ndarray.

use ndarray::{ArrayBase, ArrayView2, Data, Ix2};

use crate::storage::dense::Dense;
use crate::storage::strided::{Buffer, StridedSlices};
use crate::{Matrix, Order, Real};

/// ```
/// use lr_matrix::Matrix;
///
/// let x = ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!(Matrix::from(&x).affine(&[1.0, 0.0, 10.0], &[0.0]), [31.0, 64.0]);
/// assert_eq!(Matrix::from(x.t()).affine(&[1.0, 10.0], &[0.0]), [41.0, 52.0, 63.0]);
/// let reversed = x.slice_axis(ndarray::Axis(1), ndarray::Slice::new(0, None, -2));
/// assert_eq!(Matrix::from(reversed).affine(&[1.0, 10.0], &[0.0]), [13.0, 46.0]);
/// ```
impl<'a, T: Real> From<ArrayView2<'a, T>> for Matrix<'a> {
    /// Copies only a view that is contiguous in neither order.
    fn from(view: ArrayView2<'a, T>) -> Self {
        let (values, order) = match (view.to_slice(), view.reversed_axes().to_slice()) {
            (Some(values), _) => (Buffer::Borrowed(values), Order::Rows),
            (_, Some(values)) => (Buffer::Borrowed(values), Order::Columns),
            _ => (Vec::from_iter(view.iter().copied()).into(), Order::Rows),
        };
        let (count, length) = order.orient(view.nrows(), view.ncols());
        Self(T::dense(Dense { slices: StridedSlices::new(values, count, length), order }))
    }
}

impl<'a, T: Real, S: Data<Elem = T>> From<&'a ArrayBase<S, Ix2>> for Matrix<'a> {
    fn from(array: &'a ArrayBase<S, Ix2>) -> Self {
        array.view().into()
    }
}
