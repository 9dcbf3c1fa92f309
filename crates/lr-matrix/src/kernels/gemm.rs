//! The two products of a tile with many outputs, as general matrix products.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// `out[k·count + i] += vectors[k] · row i`, for `count` contiguous `rows` of `length` entries.
pub fn dot_rows(rows: &[f64], length: usize, vectors: &[f64], out: &mut [f64]) {
    add_product(MatRef::from_row_major_slice(rows, rows.len() / length, length), vectors, out);
}

/// `out[k] += Σᵢ factors[k·count + i] · row i`, for the same rows.
pub fn accumulate_rows(rows: &[f64], length: usize, factors: &[f64], out: &mut [f64]) {
    add_product(MatRef::from_column_major_slice(rows, length, rows.len() / length), factors, out);
}

/// `out += left·right`, where `right` and `out` are column-major.
fn add_product(left: MatRef<f64>, right: &[f64], out: &mut [f64]) {
    let output_count = right.len() / left.ncols();
    let right = MatRef::from_column_major_slice(right, left.ncols(), output_count);
    let out = MatMut::from_column_major_slice_mut(out, left.nrows(), output_count);
    matmul(out, Accum::Add, left, right, 1.0, Par::Seq);
}
