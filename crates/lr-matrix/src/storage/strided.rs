//! Borrowed and shared buffers, and strided slices: this crate's only `unsafe` code.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

/// A slice that is borrowed or shared, and cheap to clone either way.
#[derive(Debug, Clone)]
pub enum Buffer<'a, T> {
    Borrowed(&'a [T]),
    Shared(Arc<Vec<T>>),
}

impl<T> Deref for Buffer<'_, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Buffer::Borrowed(slice) => slice,
            Buffer::Shared(vector) => vector,
        }
    }
}

impl<T> From<Vec<T>> for Buffer<'_, T> {
    fn from(vector: Vec<T>) -> Self {
        Buffer::Shared(Arc::new(vector))
    }
}

/// Evenly spaced slices of equal length. It holds a pointer, because the memory between the slices of an
/// nalgebra view may be mutably borrowed elsewhere.
#[derive(Debug, Clone)]
pub struct StridedSlices<'a, T> {
    first: *const T,
    count: usize,
    length: usize,
    stride: usize,
    _owner: Option<Arc<Vec<T>>>,
    _borrow: PhantomData<&'a [T]>,
}

// SAFETY: it gives only shared access, like the `&[T]` or `Arc<Vec<T>>` that it was made from.
unsafe impl<T: Send + Sync> Send for StridedSlices<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for StridedSlices<'_, T> {}

impl<'a, T> StridedSlices<'a, T> {
    /// Contiguous slices.
    pub fn new(buffer: Buffer<'a, T>, count: usize, length: usize) -> Self {
        assert!(count.checked_mul(length).is_some_and(|needed| needed <= buffer.len()));
        let first = buffer.as_ptr();
        let _owner = match buffer {
            Buffer::Borrowed(_) => None,
            Buffer::Shared(vector) => Some(vector),
        };
        Self { first, count, length, stride: length, _owner, _borrow: PhantomData }
    }

    /// A view's columns or rows, if either are contiguous.
    #[cfg(feature = "nalgebra")]
    pub fn from_view<R: nalgebra::Dim, C: nalgebra::Dim, RS: nalgebra::Dim, CS: nalgebra::Dim>(
        view: &nalgebra::MatrixView<'a, T, R, C, RS, CS>,
    ) -> Option<(Self, crate::Order)>
    where
        T: nalgebra::Scalar,
    {
        let (rows, columns) = view.shape();
        let (count, length, stride, order) = match view.strides() {
            (1, stride) => (columns, rows, stride, crate::Order::Columns),
            (stride, 1) => (rows, columns, stride, crate::Order::Rows),
            _ => return None,
        };
        let first = view.as_ptr();
        (!view.is_empty()).then_some((
            Self { first, count, length, stride, _owner: None, _borrow: PhantomData },
            order,
        ))
    }

    /// Returns all the slices as one, if they are borrowed and contiguous.
    pub fn as_contiguous(&self) -> Option<&'a [T]> {
        // SAFETY: without an owner the slices are borrowed for `'a`, and without gaps they cover the
        // memory from the first's start to the last's end.
        (self._owner.is_none() && self.stride == self.length)
            .then(|| unsafe { std::slice::from_raw_parts(self.first, self.count * self.length) })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[T] {
        assert!(index < self.count);
        // SAFETY: both constructors ensure that each of `count` slices has `length` initialized values,
        // which are neither changed nor freed while `self` lives.
        unsafe { std::slice::from_raw_parts(self.first.add(index * self.stride), self.length) }
    }
}
