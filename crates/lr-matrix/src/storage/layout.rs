//! The types of entries and indices, and their order in memory.

use fearless_simd::{Simd, prelude::*};
use lr_runtime::Float;

/// The memory layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Row-major (C order), or CSR.
    Rows,
    /// Column-major (Fortran order), or CSC.
    Columns,
}

impl Order {
    /// Converts between `(rows, columns)` and `(outer, inner)` dimensions.
    pub(crate) fn orient<T>(self, a: T, b: T) -> (T, T) {
        if self == Order::Rows { (a, b) } else { (b, a) }
    }
}

/// A stored value, which the kernels load as `f64`.
pub trait Element: Float + PartialEq + std::fmt::Debug + std::ops::MulAssign {
    /// Loads one vector from the start of `values`.
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f64s {
        let mut wide = [0.0; 8];
        for i in 0..S::f64s::LEN {
            wide[i] = values[i].widen();
        }
        S::f64s::from_slice(simd, &wide[..S::f64s::LEN])
    }
}

impl Element for f32 {}
impl Element for f64 {}

/// A 32- or 64-bit integer, as sparse matrices use for their indices.
pub trait SparseIndex: bytemuck::Pod {}
impl SparseIndex for i32 {}
impl SparseIndex for u32 {}
impl SparseIndex for i64 {}
impl SparseIndex for u64 {}
impl SparseIndex for usize {}
