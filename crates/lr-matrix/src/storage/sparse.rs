//! Compressed sparse storage, and its kernels.

use std::ops::Range;

use lr_runtime::simd::vectorized;
use lr_runtime::{prefetch, sparse_row};

use crate::storage::index_set::IndexSet;
use crate::storage::layout::Element;
use crate::storage::strided::Buffer;
use crate::{Error, Order, SparseIndex};

/// With several outputs, an entry is too much work for out-of-order execution to hide cache misses.
const PREFETCH_DISTANCE: usize = 24;

/// Prefetches the outputs of the entries that come `PREFETCH_DISTANCE` after those of `span`.
#[inline(always)]
fn prefetch_columns(
    indices: &[impl sparse_row::ColumnIndex],
    span: Range<usize>,
    table: &[f64],
    output_count: usize,
) {
    let later = indices.get(span.start + PREFETCH_DISTANCE..).unwrap_or_default();
    sparse_row::prefetch_columns(&later[..later.len().min(span.len())], table, output_count);
}

/// Signed indices are read as unsigned, so that a negative one is simply out of range.
#[derive(Debug, Clone)]
pub enum Indices<'a> {
    Short(Buffer<'a, u32>),
    Long(Buffer<'a, u64>),
}

/// Binds the indices as a slice of whichever integer they are.
macro_rules! by_index {
    ($indices:expr, $slice:ident => $body:expr) => {
        match $indices {
            $crate::storage::sparse::Indices::Short(buffer) => {
                let $slice = &buffer[..];
                $body
            }
            $crate::storage::sparse::Indices::Long(buffer) => {
                let $slice = &buffer[..];
                $body
            }
        }
    };
}
pub(crate) use by_index;

impl<'a> Indices<'a> {
    pub fn borrowed<I: SparseIndex>(indices: &'a [I]) -> Self {
        match size_of::<I>() {
            4 => Indices::Short(Buffer::Borrowed(bytemuck::cast_slice(indices))),
            _ => Indices::Long(Buffer::Borrowed(bytemuck::cast_slice(indices))),
        }
    }

    fn len(&self) -> usize {
        by_index!(self, indices => indices.len())
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> usize {
        by_index!(self, indices => indices[position] as usize)
    }
}

/// Rows or columns whose indices ascend strictly and are below `length`.
#[derive(Debug, Clone)]
pub struct Sparse<'a, T> {
    pub(crate) indptr: Indices<'a>,
    pub(crate) indices: Indices<'a>,
    pub(crate) values: Buffer<'a, T>,
    pub(crate) length: usize,
    pub(crate) order: Order,
}

impl<'a, T: Element> Sparse<'a, T> {
    pub(crate) fn new(
        indptr: Indices<'a>,
        indices: Indices<'a>,
        values: Buffer<'a, T>,
        (rows, columns): (usize, usize),
        order: Order,
    ) -> Result<Self, Error> {
        let (count, length) = order.orient(rows, columns);
        let entries = values.len();
        let malformed = |reason: String| Err(Error::Malformed(reason));
        if indptr.len() != count + 1 {
            return malformed(format!(
                "indptr must have {} entries, not {}",
                count + 1,
                indptr.len()
            ));
        }
        if indices.len() != entries {
            return malformed(format!("it has {} indices for {entries} values", indices.len()));
        }
        if indptr.get(0) != 0
            || indptr.get(count) != entries
            || !by_index!(&indptr, s => s.is_sorted())
        {
            return malformed(format!("indptr does not ascend from 0 to {entries}"));
        }
        // Indices ascend within every slice if they descend only where a slice starts.
        let (highest, descent_count) = by_index!(&indices, indices => vectorized(#[inline(always)] || {
            let highest = indices.iter().fold(0, |max, &index| index.max(max)) as usize;
            let next = indices.get(1..).unwrap_or_default();
            (highest, indices.iter().zip(next).map(|(a, b)| usize::from(b <= a)).sum::<usize>())
        }));
        if entries > 0 && highest >= length {
            return malformed(format!(
                "an index is negative, or greater than {}",
                length as i64 - 1
            ));
        }
        let sparse = Self { indptr, indices, values, length, order };
        let boundary_descent_count = by_index!(&sparse.indices, indices => (0..count)
            .map(|outer| sparse.span(outer))
            .filter(|span| span.start > 0 && !span.is_empty() && indices[span.start] <= indices[span.start - 1])
            .count());
        Ok(if descent_count == boundary_descent_count {
            sparse
        } else {
            sparse.sorted_and_merged()
        })
    }

    pub(crate) fn assemble(
        indptr: Vec<u64>,
        indices: Vec<u32>,
        values: Vec<T>,
        length: usize,
        order: Order,
    ) -> Self {
        let (indptr, indices) = (Indices::Long(indptr.into()), Indices::Short(indices.into()));
        Self { indptr, indices, values: values.into(), length, order }
    }

    /// Concatenates parts that each hold their slices' lengths, indices and values.
    pub(crate) fn concatenate(
        parts: Vec<(Vec<u64>, Vec<u32>, Vec<T>)>,
        length: usize,
        order: Order,
    ) -> Self {
        let total = parts.iter().map(|part| part.1.len()).sum();
        let (mut indptr, mut indices, mut values) =
            (vec![0], Vec::with_capacity(total), Vec::with_capacity(total));
        for (lengths, part_indices, part_values) in parts {
            lengths.iter().for_each(|length| indptr.push(indptr[indptr.len() - 1] + length));
            indices.extend(part_indices);
            values.extend(part_values);
        }
        Self::assemble(indptr, indices, values, length, order)
    }

    fn sorted_and_merged(&self) -> Self {
        let mut indptr = vec![0];
        let mut indices = Vec::with_capacity(self.values.len());
        let mut values: Vec<T> = Vec::with_capacity(self.values.len());
        let mut entries = Vec::new();
        for outer in 0..self.count() {
            entries.clear();
            entries
                .extend(self.span(outer).map(|at| (self.indices.get(at) as u32, self.values[at])));
            entries.sort_by_key(|entry| entry.0);
            for duplicates in entries.chunk_by(|a, b| a.0 == b.0) {
                indices.push(duplicates[0].0);
                values.push(T::narrow(duplicates.iter().map(|entry| entry.1.widen()).sum()));
            }
            indptr.push(indices.len() as u64);
        }
        Self::assemble(indptr, indices, values, self.length, self.order)
    }

    /// The same matrix in the other order.
    pub(crate) fn reordered(&self) -> Self {
        let mut indptr = vec![0_u64; self.length + 2];
        let mut outer_indices = vec![0_u32; self.values.len()];
        let mut values = vec![T::default(); self.values.len()];
        by_index!(&self.indices, indices => {
            indices.iter().for_each(|&index| indptr[index as usize + 2] += 1);
            (2..indptr.len()).for_each(|i| indptr[i] += indptr[i - 1]);
            // Filling a slice moves its cursor, `indptr[outer + 1]`, from its start to its end.
            for outer in 0..self.count() {
                let span = self.span(outer);
                for (&index, &value) in indices[span.clone()].iter().zip(&self.values[span]) {
                    let cursor = &mut indptr[index as usize + 1];
                    (outer_indices[*cursor as usize], values[*cursor as usize]) = (outer as u32, value);
                    *cursor += 1;
                }
            }
        });
        indptr.pop();
        Self::assemble(
            indptr,
            outer_indices,
            values,
            self.count(),
            self.order.orient(Order::Columns, Order::Rows).0,
        )
    }

    pub(crate) fn count(&self) -> usize {
        self.indptr.len() - 1
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        self.order.orient(self.count(), self.length)
    }

    #[inline(always)]
    pub(crate) fn span(&self, outer: usize) -> Range<usize> {
        by_index!(&self.indptr, indptr => indptr[outer] as usize..indptr[outer + 1] as usize)
    }

    /// Calls `visit` with the position and the span of each of `outer_indices`. Short rows are
    /// measurably faster when the storage types are matched once, outside the loop.
    #[inline(always)]
    fn for_each_span(&self, outer_indices: IndexSet, mut visit: impl FnMut(usize, Range<usize>)) {
        by_index!(&self.indptr, indptr => for i in 0..outer_indices.count() {
            let outer = outer_indices.get(i);
            visit(i, indptr[outer] as usize..indptr[outer + 1] as usize);
        });
    }

    pub(crate) fn find_non_finite(&self) -> Option<(usize, usize, f64)> {
        let at = self.values.iter().position(|x| !x.widen().is_finite())?;
        let outer = (0..self.count()).find(|&outer| self.span(outer).contains(&at))?;
        Some((outer, self.indices.get(at), self.values[at].widen()))
    }

    /// `out[k·count + i] += Σⱼ x[i][j] · table[j·output_count + k]`.
    pub(crate) fn dot_rows(
        &self,
        outer_indices: IndexSet,
        output_count: usize,
        table: &[f64],
        out: &mut [f64],
    ) {
        let (count, values) = (outer_indices.count(), &self.values[..]);
        by_index!(&self.indices, indices => if output_count == 1 {
            self.for_each_span(outer_indices, #[inline(always)] |i, span| {
                out[i] += sparse_row::dot(&indices[span.clone()], &values[span], table);
            });
        } else {
            let mut sums = vec![0.0; output_count];
            vectorized(#[inline(always)] || for i in 0..count {
                let span = self.span(outer_indices.get(i));
                prefetch_columns(indices, span.clone(), table, output_count);
                sparse_row::add_products(&indices[span.clone()], &values[span], table, &mut sums);
                for (k, sum) in sums.iter_mut().enumerate() {
                    out[k * count + i] += std::mem::take(sum);
                }
            });
        });
    }

    /// `table[j·output_count + k] += Σᵢ x[i][j] · factors[k·count + i]`.
    pub(crate) fn accumulate_rows(
        &self,
        outer_indices: IndexSet,
        output_count: usize,
        factors: &[f64],
        table: &mut [f64],
    ) {
        let (count, values) = (outer_indices.count(), &self.values[..]);
        by_index!(&self.indices, indices => if output_count == 1 {
            // These rows are in cache from the first product, so the next ones are prefetched.
            let ahead = count * values.len() / self.count().max(1);
            self.for_each_span(outer_indices, #[inline(always)] |i, span| {
                prefetch(indices, span.start + ahead);
                prefetch(values, span.start + ahead);
                prefetch(values, span.start + ahead + 8);
                sparse_row::add_outer_product(&indices[span.clone()], &values[span], 1.0, &[factors[i]], table);
            });
        } else {
            let mut row = vec![0.0; output_count];
            vectorized(#[inline(always)] || for i in 0..count {
                row.iter_mut().enumerate().for_each(|(k, factor)| *factor = factors[k * count + i]);
                let span = self.span(outer_indices.get(i));
                prefetch_columns(indices, span.clone(), table, output_count);
                sparse_row::add_outer_product(&indices[span.clone()], &values[span], 1.0, &row, table);
            });
        });
    }

    /// Adds `XW` in row-major order, for X in CSC.
    pub(crate) fn add_product_by_columns(
        &self,
        coefficients: &[f64],
        output_count: usize,
        out: &mut [f64],
    ) {
        let mut factors = vec![0.0; coefficients.len()];
        lr_runtime::blas1::transpose(coefficients, output_count, &mut factors);
        self.accumulate_rows(IndexSet::all(self.count()), output_count, &factors, out);
    }
}
