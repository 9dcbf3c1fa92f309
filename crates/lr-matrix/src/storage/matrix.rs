//! The public matrix type: construction, validation and queries.

use crate::Error;
use crate::storage::categorical::Mixed;
use crate::storage::dense::Dense;
use crate::storage::layout::{Element, Order, SparseIndex};
use crate::storage::sparse::{Indices, Sparse};
use crate::storage::strided::{Buffer, StridedSlices};

#[derive(Debug, Clone)]
pub enum Storage<'a> {
    Dense32(Dense<'a, f32>),
    Dense64(Dense<'a, f64>),
    Sparse32(Sparse<'a, f32>),
    Sparse64(Sparse<'a, f64>),
    Mixed(Mixed<'a>),
}

/// Runs the arm for dense, sparse or mixed storage, whichever the precision.
macro_rules! by_storage {
    (
        $matrix:expr,
        $dense:pat => $on_dense:expr,
        $sparse:pat => $on_sparse:expr,
        $mixed:pat => $on_mixed:expr $(,)?
    ) => {
        match &$matrix.0 {
            $crate::storage::matrix::Storage::Dense32($dense) => $on_dense,
            $crate::storage::matrix::Storage::Dense64($dense) => $on_dense,
            $crate::storage::matrix::Storage::Sparse32($sparse) => $on_sparse,
            $crate::storage::matrix::Storage::Sparse64($sparse) => $on_sparse,
            $crate::storage::matrix::Storage::Mixed($mixed) => $on_mixed,
        }
    };
}
pub(crate) use by_storage;

/// `f32` or `f64`. Sums are in `f64` either way.
pub trait Real: Element {
    #[doc(hidden)]
    fn dense(dense: Dense<'_, Self>) -> Storage<'_>;
    #[doc(hidden)]
    fn sparse(sparse: Sparse<'_, Self>) -> Storage<'_>;
}

macro_rules! real {
    ($type:ty, $dense:ident, $sparse:ident) => {
        impl Real for $type {
            fn dense(dense: Dense<'_, Self>) -> Storage<'_> {
                Storage::$dense(dense)
            }
            fn sparse(sparse: Sparse<'_, Self>) -> Storage<'_> {
                Storage::$sparse(sparse)
            }
        }
    };
}
real!(f32, Dense32, Sparse32);
real!(f64, Dense64, Sparse64);

/// A dense, sparse or mixed matrix, usually borrowed. Cloning never copies the values.
///
/// Arrays of rows convert into it, as do nalgebra's and ndarray's matrices and views with those features.
#[derive(Debug, Clone)]
pub struct Matrix<'a>(pub(crate) Storage<'a>);

impl<'a> Matrix<'a> {
    /// Borrows row-major values.
    pub fn by_rows<T: Real>(values: &'a [T], rows: usize, columns: usize) -> Result<Self, Error> {
        Self::dense(values, (rows, columns), Order::Rows)
    }

    /// Borrows values in either order.
    pub fn dense<T: Real>(
        values: &'a [T],
        shape: (usize, usize),
        order: Order,
    ) -> Result<Self, Error> {
        Self::from_buffer(Buffer::Borrowed(values), shape, order)
    }

    /// Takes values in either order.
    pub fn dense_owned<T: Real>(
        values: Vec<T>,
        shape: (usize, usize),
        order: Order,
    ) -> Result<Self, Error> {
        Self::from_buffer(values.into(), shape, order)
    }

    fn from_buffer<T: Real>(
        values: Buffer<'a, T>,
        shape: (usize, usize),
        order: Order,
    ) -> Result<Self, Error> {
        let (rows, columns) = check_shape(shape)?;
        check_size(values.len(), rows, columns)?;
        let (count, length) = order.orient(rows, columns);
        Ok(Self(T::dense(Dense { slices: StridedSlices::new(values, count, length), order })))
    }

    /// Borrows a CSR or CSC matrix. Unsorted or duplicate indices cost a copy; duplicates are summed.
    pub fn sparse<T: Real, P: SparseIndex, I: SparseIndex>(
        indptr: &'a [P],
        indices: &'a [I],
        values: &'a [T],
        shape: (usize, usize),
        order: Order,
    ) -> Result<Self, Error> {
        let (indptr, indices) = (Indices::borrowed(indptr), Indices::borrowed(indices));
        let sparse =
            Sparse::new(indptr, indices, Buffer::Borrowed(values), check_shape(shape)?, order)?;
        Ok(Self(T::sparse(sparse)))
    }

    /// Takes a CSR or CSC matrix.
    pub fn sparse_owned<T: Real>(
        indptr: Vec<u64>,
        indices: Vec<u32>,
        values: Vec<T>,
        shape: (usize, usize),
        order: Order,
    ) -> Result<Self, Error> {
        let (indptr, indices) = (Indices::Long(indptr.into()), Indices::Short(indices.into()));
        Ok(Self(T::sparse(Sparse::new(
            indptr,
            indices,
            values.into(),
            check_shape(shape)?,
            order,
        )?)))
    }

    /// Borrows a dense block beside one-hot blocks that are stored as codes.
    ///
    /// `dense_columns` lists the dense columns in ascending order, and `dense_values` holds them in
    /// row-major order. `codes` has `block_count` entries per row: each is a column that is 1 in
    /// that row, or [`NO_COLUMN`](crate::NO_COLUMN). A row's codes are distinct and in any order.
    ///
    /// ```
    /// use lr_matrix::{Matrix, NO_COLUMN};
    ///
    /// let x = Matrix::mixed(&[1], &[0.5, -3.0], 1, &[2, NO_COLUMN], (2, 3))?;
    /// assert_eq!(*x.dense_rows(), [0.0, 0.5, 1.0, 0.0, -3.0, 0.0]);
    /// # Ok::<(), lr_matrix::Error>(())
    /// ```
    pub fn mixed(
        dense_columns: &[u32],
        dense_values: &'a [f64],
        block_count: usize,
        codes: &'a [u32],
        shape: (usize, usize),
    ) -> Result<Self, Error> {
        let (values, codes) = (Buffer::Borrowed(dense_values), Buffer::Borrowed(codes));
        Self::from_mixed_buffers(dense_columns, values, block_count, codes, shape)
    }

    /// Takes a dense block beside one-hot blocks that are stored as codes. See [`Matrix::mixed`].
    pub fn mixed_owned(
        dense_columns: Vec<u32>,
        dense_values: Vec<f64>,
        block_count: usize,
        codes: Vec<u32>,
        shape: (usize, usize),
    ) -> Result<Matrix<'static>, Error> {
        let (values, codes) = (dense_values.into(), codes.into());
        Matrix::from_mixed_buffers(&dense_columns, values, block_count, codes, shape)
    }

    fn from_mixed_buffers(
        dense_columns: &[u32],
        dense_values: Buffer<'a, f64>,
        block_count: usize,
        codes: Buffer<'a, u32>,
        shape: (usize, usize),
    ) -> Result<Self, Error> {
        let (row_count, column_count) = check_shape(shape)?;
        check_size(dense_values.len(), row_count, dense_columns.len())?;
        check_size(codes.len(), row_count, block_count)?;
        let slices = StridedSlices::new(dense_values, row_count, dense_columns.len());
        let mixed = Mixed::new(dense_columns.into(), slices, block_count, codes, column_count)?;
        Ok(Self(Storage::Mixed(mixed)))
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        by_storage!(self, dense => dense.shape(), sparse => sparse.shape(), mixed => mixed.shape())
    }

    /// The number of stored entries.
    pub fn entry_count(&self) -> usize {
        by_storage!(self,
            _ => self.shape().0 * self.shape().1,
            sparse => sparse.values.len(),
            mixed => mixed.entry_count,
        )
    }

    /// Whether zeros are left out of the storage.
    pub fn is_sparse(&self) -> bool {
        by_storage!(self, _ => false, _ => true, _ => true)
    }

    /// The number of dense columns, if the storage is [mixed](Matrix::mixed).
    pub fn dense_column_count(&self) -> Option<usize> {
        by_storage!(self, _ => None, _ => None, mixed => Some(mixed.dense_columns.len()))
    }

    pub(crate) fn order(&self) -> Order {
        by_storage!(self, dense => dense.order, sparse => sparse.order, _ => Order::Rows)
    }

    /// Returns a matrix that supports row access. Only CSC is copied, to CSR.
    pub fn to_row_accessible(&self) -> Self {
        by_storage!(self,
            _ => self.clone(),
            sparse => match sparse.order {
                Order::Rows => self.clone(),
                Order::Columns => Self(Real::sparse(sparse.reordered())),
            },
            _ => self.clone(),
        )
    }

    /// The row, column and value of an entry that is NaN or infinite.
    pub fn find_non_finite(&self) -> Option<(usize, usize, f64)> {
        let (slice, position, value) = by_storage!(self,
            dense => dense.find_non_finite(),
            sparse => sparse.find_non_finite(),
            mixed => mixed.dense.find_non_finite().map(|(row, position, value)| {
                (row, mixed.dense_columns[position] as usize, value)
            }),
        )?;
        let (row, column) = self.order().orient(slice, position);
        Some((row, column, value))
    }
}

fn check_size(values: usize, rows: usize, columns: usize) -> Result<(), Error> {
    match rows.checked_mul(columns) == Some(values) {
        true => Ok(()),
        false => Err(Error::Size { values, rows, columns }),
    }
}

fn check_shape(shape: (usize, usize)) -> Result<(usize, usize), Error> {
    let longer = shape.0.max(shape.1);
    if longer < u32::MAX as usize { Ok(shape) } else { Err(Error::TooLarge(longer)) }
}

impl<'a> From<&Matrix<'a>> for Matrix<'a> {
    fn from(matrix: &Matrix<'a>) -> Self {
        matrix.clone()
    }
}

impl<'a, T: Real, const COLUMNS: usize> From<&'a [[T; COLUMNS]]> for Matrix<'a> {
    fn from(rows: &'a [[T; COLUMNS]]) -> Self {
        let slices = StridedSlices::new(Buffer::Borrowed(rows.as_flattened()), rows.len(), COLUMNS);
        Self(T::dense(Dense { slices, order: Order::Rows }))
    }
}

impl<'a, T: Real, const ROWS: usize, const COLUMNS: usize> From<&'a [[T; COLUMNS]; ROWS]>
    for Matrix<'a>
{
    fn from(rows: &'a [[T; COLUMNS]; ROWS]) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, T: Real, const COLUMNS: usize> From<&'a Vec<[T; COLUMNS]>> for Matrix<'a> {
    fn from(rows: &'a Vec<[T; COLUMNS]>) -> Self {
        rows.as_slice().into()
    }
}
