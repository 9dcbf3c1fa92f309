//! SIMD kernels for dense products.

pub(crate) mod gemm;
pub(crate) mod gemv;
