//! Rows of a matrix, while more may be appended.

use std::sync::Arc;

use lr_matrix::{Matrix, Order};
use lr_runtime::thread_pool;

/// The smallest page size of the supported systems.
const PAGE_BYTES: usize = 1 << 12;
/// The memory that one thread touches at a time: several huge pages.
const TOUCHED_BYTES: usize = 1 << 23;

/// How a [`MatrixBuilder`] stores its rows.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum MatrixStorage {
    /// CSR.
    #[default]
    Sparse,
    /// Row-major `values`.
    Dense,
    /// As [`Matrix::mixed`] takes them, with the codes in `indices`.
    Mixed {
        /// The ascending columns that `values` holds.
        dense_columns: Arc<[u32]>,
        /// The number of codes per row.
        block_count: usize,
    },
}

/// The buffers of a matrix.
#[derive(Debug, Clone, Default)]
pub struct MatrixBuilder {
    /// What the buffers mean.
    pub storage: MatrixStorage,
    /// Where each sparse row starts, and then where the last ends.
    pub indptr: Vec<u64>,
    /// The column of each sparse value, or the codes.
    pub indices: Vec<u32>,
    /// Row after row.
    pub values: Vec<f64>,
}

impl MatrixBuilder {
    /// The memory that the rows take.
    pub fn byte_count(&self) -> usize {
        size_of_val(&self.indptr[..])
            + size_of_val(&self.indices[..])
            + size_of_val(&self.values[..])
    }

    /// Reserves capacity for `factor` times the present rows.
    pub fn reserve_multiple(&mut self, factor: f64) {
        reserve_resident(&mut self.indptr, factor);
        reserve_resident(&mut self.indices, factor);
        reserve_resident(&mut self.values, factor);
    }

    /// Appends rows that have the same storage.
    pub fn append(&mut self, other: Self) {
        if self.byte_count() == 0 {
            *self = other;
            return;
        }
        self.indptr
            .extend(other.indptr.iter().skip(1).map(|start| start + self.values.len() as u64));
        self.indices.extend(other.indices);
        self.values.extend(other.values);
    }

    /// Returns the matrix of this `shape`. Sparse indices are counted from `first_index`.
    pub fn into_matrix(
        mut self,
        shape: (usize, usize),
        first_index: u32,
    ) -> Result<Matrix<'static>, lr_matrix::Error> {
        self.rebase_indices(first_index);
        let Self { storage, indptr, indices, values } = self;
        match storage {
            MatrixStorage::Sparse => {
                Matrix::sparse_owned(indptr, indices, values, shape, Order::Rows)
            }
            MatrixStorage::Dense => Matrix::dense_owned(values, shape, Order::Rows),
            MatrixStorage::Mixed { dense_columns, block_count } => {
                Matrix::mixed_owned(dense_columns.to_vec(), values, block_count, indices, shape)
            }
        }
    }

    /// Like [`MatrixBuilder::into_matrix`], but keeps the buffers for reuse.
    pub fn as_matrix(
        &mut self,
        shape: (usize, usize),
        first_index: u32,
    ) -> Result<Matrix<'_>, lr_matrix::Error> {
        self.rebase_indices(first_index);
        let Self { storage, indptr, indices, values } = &*self;
        match storage {
            MatrixStorage::Sparse => Matrix::sparse(indptr, indices, values, shape, Order::Rows),
            MatrixStorage::Dense => Matrix::dense(values, shape, Order::Rows),
            MatrixStorage::Mixed { dense_columns, block_count } => {
                Matrix::mixed(dense_columns, values, *block_count, indices, shape)
            }
        }
    }

    fn rebase_indices(&mut self, first_index: u32) {
        if first_index > 0 {
            self.indices.iter_mut().for_each(|index| *index -= first_index);
        }
    }
}

/// Reserves `factor` times the length of `values`, and touches the new pages in parallel. The system
/// zeroes a page on first use, which takes several times as long as the serial copy that fills it.
fn reserve_resident<T: Default + Send>(values: &mut Vec<T>, factor: f64) {
    values.reserve_exact(((factor - 1.0).max(0.0) * values.len() as f64).ceil() as usize);
    thread_pool::map(
        values.spare_capacity_mut().chunks_mut(TOUCHED_BYTES / size_of::<T>()),
        |part| {
            for slot in part.iter_mut().step_by(PAGE_BYTES / size_of::<T>()) {
                slot.write(T::default());
            }
        },
    );
}
