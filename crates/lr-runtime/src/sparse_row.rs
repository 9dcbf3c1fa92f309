//! One sparse row against a table that has a few consecutive outputs for each column.
//!
//! Outputs are taken in blocks that fit in registers. Call these inside
//! [`vectorized`](crate::simd::vectorized) if there are several.

use crate::{Float, prefetch};

/// Independent sums, which hide the latency of an addition.
const LANES: usize = 4;

/// An integer that holds a column's index.
pub trait ColumnIndex: Copy {
    /// Converts it to `usize`.
    fn to_index(self) -> usize;
}

impl ColumnIndex for u32 {
    #[inline(always)]
    fn to_index(self) -> usize {
        self as usize
    }
}

impl ColumnIndex for u64 {
    #[inline(always)]
    fn to_index(self) -> usize {
        self as usize
    }
}

/// Calls `kernel::<_, _, N>` on blocks of `N` outputs, each starting at `first`, that cover `output_count`.
macro_rules! by_blocks {
    ($output_count:expr, $first:ident => $kernel:ident $arguments:tt) => {{
        let mut $first = 0;
        while $first < $output_count {
            $first += match $output_count - $first {
                16.. => $kernel::<_, _, 16> $arguments,
                8.. => $kernel::<_, _, 8> $arguments,
                4.. => $kernel::<_, _, 4> $arguments,
                2.. => $kernel::<_, _, 2> $arguments,
                _ => $kernel::<_, _, 1> $arguments,
            };
        }
    }};
}

/// Returns the sum of `compute_term` over the pairs of two slices.
#[inline(always)]
fn sum_pairs<A: Copy, B: Copy>(a: &[A], b: &[B], compute_term: impl Fn(A, B) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for i in 0..LANES {
            sums[i] += compute_term(a[i], b[i]);
        }
    }
    let mut rest = 0.0;
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        rest += compute_term(a, b);
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest
}

/// `Σ values²`.
#[inline(always)]
pub fn compute_squared_norm(values: &[f64]) -> f64 {
    sum_pairs(values, values, |a, b| a * b)
}

/// `Σ values·table[columns]`, for one output.
#[inline(always)]
pub fn dot<I: ColumnIndex, T: Float>(columns: &[I], values: &[T], table: &[f64]) -> f64 {
    sum_pairs(columns, values, |j, x| x.widen() * table[j.to_index()])
}

/// `sums[k] += Σ values·table[columns·sums.len() + k]`.
#[inline(always)]
pub fn add_products<I: ColumnIndex, T: Float>(
    columns: &[I],
    values: &[T],
    table: &[f64],
    sums: &mut [f64],
) {
    #[inline(always)]
    fn add_block<I: ColumnIndex, T: Float, const N: usize>(
        (columns, values): (&[I], &[T]),
        table: &[f64],
        stride: usize,
        sums: &mut [f64],
    ) -> usize {
        let mut block = [0.0; N];
        for (j, x) in columns.iter().zip(values) {
            let entries = &table[j.to_index() * stride..][..N];
            for k in 0..N {
                block[k] += x.widen() * entries[k];
            }
        }
        for k in 0..N {
            sums[k] += block[k];
        }
        N
    }
    if let [sum] = sums {
        return *sum += dot(columns, values, table);
    }
    let stride = sums.len();
    by_blocks!(stride, first => add_block((columns, values), &table[first..], stride, &mut sums[first..][..stride - first]));
}

/// `table[columns·factors.len() + k] += values·scale·factors[k]`.
#[inline(always)]
pub fn add_outer_product<I: ColumnIndex, T: Float>(
    columns: &[I],
    values: &[T],
    scale: f64,
    factors: &[f64],
    table: &mut [f64],
) {
    #[inline(always)]
    fn add_block<I: ColumnIndex, T: Float, const N: usize>(
        (columns, values): (&[I], &[T]),
        (scale, factors): (f64, &[f64]),
        stride: usize,
        table: &mut [f64],
    ) -> usize {
        let mut block = [0.0; N];
        for k in 0..N {
            block[k] = scale * factors[k];
        }
        for (j, x) in columns.iter().zip(values) {
            let entries = &mut table[j.to_index() * stride..][..N];
            let x = x.widen();
            for k in 0..N {
                entries[k] += x * block[k];
            }
        }
        N
    }
    let stride = factors.len();
    by_blocks!(stride, first => add_block((columns, values), (scale, &factors[first..]), stride, &mut table[first..]));
}

/// Prefetches the `output_count` entries that each of `columns` has in `table`.
#[inline(always)]
pub fn prefetch_columns<I: ColumnIndex>(columns: &[I], table: &[f64], output_count: usize) {
    const CACHE_LINE_LENGTH: usize = 8;
    for first in columns.iter().map(|j| j.to_index() * output_count) {
        let mut offset = 0;
        while offset < output_count - 1 {
            prefetch(table, first + offset);
            offset += CACHE_LINE_LENGTH;
        }
        prefetch(table, first + output_count - 1);
    }
}
