//! The two dense micro-kernels. Together they compute `XW` and `XᵀR` in either layout.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*};
use lr_runtime::prefetch;
use lr_runtime::simd;

use crate::storage::index_set::IndexSet;
use crate::storage::layout::Element;
use crate::storage::strided::StridedSlices;

/// The rows or columns of X that are read together.
const GROUP_SIZE: usize = 4;

/// The same range of several rows or columns.
#[derive(Clone)]
pub struct Panel<'a, T> {
    pub slices: &'a StridedSlices<'a, T>,
    pub index_set: IndexSet<'a>,
    pub span: Range<usize>,
    /// How many entries ahead of each read to prefetch.
    pub ahead: usize,
    /// Prefetch at half the reading rate, so that two products divide the next tile between them.
    pub halved: bool,
}

impl<T> Panel<'_, T> {
    /// A short last group repeats its last slice, so that one kernel serves every count.
    #[inline(always)]
    fn group(&self, first: usize) -> [&[T]; GROUP_SIZE] {
        let last = self.index_set.count() - 1;
        let mut group = [&[][..]; GROUP_SIZE];
        for (i, slice) in group.iter_mut().enumerate() {
            *slice = &self.slices.get(self.index_set.get(last.min(first + i)))[self.span.clone()];
        }
        group
    }
}

#[inline(always)]
fn load<S: Simd, T: Element>(simd: S, slice: &[T], at: usize) -> S::f64s {
    T::load(simd, &slice[at..at + S::f64s::LEN])
}

/// Calls a kernel on as many of the `output_count` outputs at a time as the registers can hold.
macro_rules! by_outputs {
    ($max_outputs:expr, $output_count:expr, $first:ident => $kernel:ident $arguments:tt) => {{
        let mut $first = 0;
        while $first < $output_count {
            let remaining = $output_count - $first;
            let batch = remaining.div_ceil(remaining.div_ceil($max_outputs));
            match batch {
                5 if $max_outputs >= 5 => $kernel::<S, T, 5> $arguments,
                4 if $max_outputs >= 4 => $kernel::<S, T, 4> $arguments,
                3 if $max_outputs >= 3 => $kernel::<S, T, 3> $arguments,
                2 => $kernel::<S, T, 2> $arguments,
                _ => $kernel::<S, T, 1> $arguments,
            }
            $first += batch;
        }
    }};
}

/// `out[k·count + i] += vectors[k] · slice i`, for `output_count` vectors laid end to end.
pub fn dot_rows<T: Element>(
    panel: &Panel<T>,
    output_count: usize,
    vectors: &[f64],
    out: &mut [f64],
) {
    #[inline(always)]
    fn run<S: Simd, T: Element>(
        simd: S,
        panel: &Panel<T>,
        output_count: usize,
        vectors: &[f64],
        out: &mut [f64],
    ) {
        let (count, length) = (panel.index_set.count(), panel.span.len());
        let max_outputs = const { if S::f64s::LEN == 8 { 5 } else { 3 } };
        by_outputs!(max_outputs, output_count, k => dot_rows_with(simd, panel, &vectors[k * length..], &mut out[k * count..]));
    }
    dispatch!(simd::level(), simd => run(simd, panel, output_count, vectors, out));
}

#[inline(always)]
fn dot_rows_with<S: Simd, T: Element, const C: usize>(
    simd: S,
    panel: &Panel<T>,
    vectors: &[f64],
    out: &mut [f64],
) {
    let (count, length, lanes) = (panel.index_set.count(), panel.span.len(), S::f64s::LEN);
    let vectors: [&[f64]; C] = from_fn(|k| &vectors[k * length..][..length]);
    for first in (0..count).step_by(GROUP_SIZE) {
        let [a, b, c, d] = panel.group(first);
        let slices = [&a[..length], &b[..length], &c[..length], &d[..length]];
        let mut sums = [[S::f64s::splat(simd, 0.0); GROUP_SIZE]; C];
        let mut at = 0;
        while at + lanes <= length {
            for (i, slice) in slices.into_iter().enumerate() {
                prefetch(slice, panel.ahead + (at >> u8::from(panel.halved)));
                let x = load(simd, slice, at);
                for k in 0..C {
                    sums[k][i] = x.mul_add(load(simd, vectors[k], at), sums[k][i]);
                }
            }
            at += lanes;
        }
        for k in 0..C {
            let mut totals = [0.0; GROUP_SIZE];
            for i in 0..GROUP_SIZE {
                totals[i] = sums[k][i].reduce_sum();
            }
            for rest in at..length {
                for i in 0..GROUP_SIZE {
                    totals[i] += slices[i][rest].widen() * vectors[k][rest];
                }
            }
            for (out, total) in out[k * count + first..(k + 1) * count].iter_mut().zip(totals) {
                *out += total;
            }
        }
    }
}

/// `out[k] += Σᵢ factors[k·count + i] · slice i`, for `output_count` outputs laid end to end.
pub fn accumulate_rows<T: Element>(
    panel: &Panel<T>,
    output_count: usize,
    factors: &[f64],
    out: &mut [f64],
) {
    #[inline(always)]
    fn run<S: Simd, T: Element>(
        simd: S,
        panel: &Panel<T>,
        output_count: usize,
        factors: &[f64],
        out: &mut [f64],
    ) {
        let (count, length) = (panel.index_set.count(), panel.span.len());
        let max_outputs = const { if S::f64s::LEN == 8 { 5 } else { 2 } };
        by_outputs!(max_outputs, output_count, k => accumulate_rows_with(simd, panel, &factors[k * count..], &mut out[k * length..]));
    }
    dispatch!(simd::level(), simd => run(simd, panel, output_count, factors, out));
}

#[inline(always)]
fn accumulate_rows_with<S: Simd, T: Element, const C: usize>(
    simd: S,
    panel: &Panel<T>,
    factors: &[f64],
    out: &mut [f64],
) {
    let (count, length, lanes) = (panel.index_set.count(), panel.span.len(), S::f64s::LEN);
    let mut rest = out;
    let outs: [&mut [f64]; C] = from_fn(|_| rest.split_off_mut(..length).unwrap_or_default());
    assert!(outs.iter().all(|out| out.len() == length));
    for first in (0..count).step_by(GROUP_SIZE) {
        let [a, b, c, d] = panel.group(first);
        let slices = [&a[..length], &b[..length], &c[..length], &d[..length]];
        let mut scalars = [[0.0; GROUP_SIZE]; C];
        for k in 0..C {
            for i in 0..GROUP_SIZE {
                scalars[k][i] =
                    if first + i < count { factors[k * count + first + i] } else { 0.0 };
            }
        }
        let mut at = 0;
        while at + lanes <= length {
            let mut x = [S::f64s::splat(simd, 0.0); GROUP_SIZE];
            for i in 0..GROUP_SIZE {
                prefetch(slices[i], panel.ahead + (at >> u8::from(panel.halved)));
                x[i] = load(simd, slices[i], at);
            }
            for k in 0..C {
                let mut sum = load(simd, outs[k], at);
                for i in 0..GROUP_SIZE {
                    sum = x[i].mul_add(scalars[k][i], sum);
                }
                sum.store_slice(&mut outs[k][at..at + lanes]);
            }
            at += lanes;
        }
        for rest in at..length {
            for k in 0..C {
                for i in 0..GROUP_SIZE {
                    outs[k][rest] += slices[i][rest].widen() * scalars[k][i];
                }
            }
        }
    }
}
