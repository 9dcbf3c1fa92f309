//! A dense block beside one-hot blocks that are stored as codes, and its products.

use std::hint::{black_box, select_unpredictable};
use std::sync::Arc;

use lr_runtime::blas1::axpy_small;
use lr_runtime::prefetch;
use lr_runtime::simd::vectorized;

use crate::storage::dense::Dense;
use crate::storage::index_set::IndexSet;
use crate::storage::strided::{Buffer, StridedSlices};
use crate::{Error, Order};

/// The code of a row that has no column in a one-hot block, as for a reference level.
pub const NO_COLUMN: u32 = u32::MAX;

/// Visits the rows once for every four blocks. A row has too few codes for a loop of variable
/// length over them to be fast.
macro_rules! for_each_unrolled {
    ($mixed:expr, $rows:expr, $visit:expr) => {
        for first in (0..$mixed.block_count).step_by(4) {
            match $mixed.block_count - first {
                1 => $mixed.for_each_row_in_blocks::<1>($rows, first, $visit),
                2 => $mixed.for_each_row_in_blocks::<2>($rows, first, $visit),
                3 => $mixed.for_each_row_in_blocks::<3>($rows, first, $visit),
                _ => $mixed.for_each_row_in_blocks::<4>($rows, first, $visit),
            }
        }
    };
}

#[derive(Debug, Clone)]
pub struct Mixed<'a> {
    /// The columns of the matrix that `dense` holds, in ascending order.
    pub(crate) dense_columns: Arc<[u32]>,
    /// Row-major.
    pub(crate) dense: Dense<'a, f64>,
    /// For each row and block, the column that is 1, or [`NO_COLUMN`].
    pub(crate) codes: Buffer<'a, u32>,
    pub(crate) block_count: usize,
    pub(crate) column_count: usize,
    /// The dense values and the codes that name a column.
    pub(crate) entry_count: usize,
}

impl<'a> Mixed<'a> {
    /// `slices` has the dense values of each row, and `codes` has `block_count` entries for each.
    pub(crate) fn new(
        dense_columns: Arc<[u32]>,
        slices: StridedSlices<'a, f64>,
        block_count: usize,
        codes: Buffer<'a, u32>,
        column_count: usize,
    ) -> Result<Self, Error> {
        if !dense_columns.is_sorted_by(|a, b| a < b)
            || dense_columns.last().is_some_and(|&last| last as usize >= column_count)
        {
            return Err(Error::Malformed(format!(
                "dense_columns must be strictly ascending and less than {column_count}"
            )));
        }
        let code_count = validate_codes(&codes, block_count, &dense_columns, column_count)?;
        let entry_count = slices.count() * slices.length() + code_count;
        Ok(Self {
            dense_columns,
            dense: Dense { slices, order: Order::Rows },
            codes,
            block_count,
            column_count,
            entry_count,
        })
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.dense.slices.count(), self.column_count)
    }

    /// Returns an upper bound on the number of entries in a row.
    pub(crate) fn get_max_row_length(&self) -> usize {
        self.dense_columns.len() + self.block_count
    }

    pub(crate) fn is_dense_column(&self, column: usize) -> bool {
        self.dense_columns.binary_search(&(column as u32)).is_ok()
    }

    /// Returns the codes of `rows`, which are copied unless they are consecutive.
    pub(crate) fn select_codes(&self, rows: IndexSet) -> Buffer<'_, u32> {
        match rows {
            IndexSet::Range { start, count } => Buffer::Borrowed(
                &self.codes[start * self.block_count..][..count * self.block_count],
            ),
            IndexSet::List(list) => {
                let mut codes = Vec::with_capacity(list.len() * self.block_count);
                list.iter().for_each(|&row| codes.extend(self.get_codes(row as usize)));
                codes.into()
            }
        }
    }

    /// Returns a copy of some rows.
    pub(crate) fn select_rows(&self, rows: &[u32]) -> Mixed<'static> {
        let mut values = Vec::with_capacity(rows.len() * self.dense_columns.len());
        rows.iter().for_each(|&row| values.extend(self.dense.slices.get(row as usize)));
        let codes = self.select_codes(IndexSet::List(rows)).to_vec();
        let slices = StridedSlices::new(values.into(), rows.len(), self.dense_columns.len());
        Mixed::new(
            self.dense_columns.clone(),
            slices,
            self.block_count,
            codes.into(),
            self.column_count,
        )
        .expect("the rows of a valid matrix are valid")
    }

    #[inline(always)]
    fn get_codes(&self, row: usize) -> &[u32] {
        &self.codes[row * self.block_count..][..self.block_count]
    }

    /// Calls `visit(i, codes)` with the codes of each row `i` of `rows` in `N` blocks from `first`.
    #[inline(always)]
    pub(crate) fn for_each_row_in_blocks<const N: usize>(
        &self,
        rows: IndexSet,
        first: usize,
        mut visit: impl FnMut(usize, &[u32]),
    ) {
        let (codes, stride) = (&self.codes[..], self.block_count);
        match rows {
            IndexSet::Range { start, count } => {
                let slices = codes[start * stride..][..count * stride].chunks_exact(stride);
                slices.enumerate().for_each(|(i, slice)| visit(i, &slice[first..][..N]));
            }
            IndexSet::List(list) => {
                for (i, &row) in list.iter().enumerate() {
                    visit(i, &codes[row as usize * stride + first..][..N]);
                }
            }
        }
    }

    /// Prefetches a list of rows, so that their cache misses overlap.
    pub(crate) fn prefetch_scattered_rows(&self, rows: IndexSet) {
        let IndexSet::List(list) = rows else { return };
        for &row in list {
            let values = self.dense.slices.get(row as usize);
            prefetch(values, 0);
            prefetch(values, values.len().saturating_sub(1));
            prefetch(&self.codes, row as usize * self.block_count);
        }
    }

    /// Writes a row's entries in ascending order of column, and returns their number. The slices
    /// must have room for [`Self::get_max_row_length`] entries.
    #[inline(always)]
    pub(crate) fn write_row(&self, row: usize, columns: &mut [u32], values: &mut [f64]) -> usize {
        // The codes are sorted at the end of `columns`, so that the merge overwrites none unread.
        let (dense_count, mut end) = (self.dense_columns.len(), self.dense_columns.len());
        for &code in self.get_codes(row) {
            columns[end] = code;
            end += usize::from(code != NO_COLUMN);
        }
        if !columns[dense_count..end].is_sorted() {
            columns[dense_count..end].sort_unstable();
        }
        values[..end].fill(1.0);
        let (mut next_code, mut position) = (dense_count, 0);
        for (&column, &value) in self.dense_columns.iter().zip(self.dense.slices.get(row)) {
            while next_code < end && columns[next_code] < column {
                columns[position] = columns[next_code];
                (next_code, position) = (next_code + 1, position + 1);
            }
            (columns[position], values[position]) = (column, value);
            position += 1;
        }
        end
    }

    /// Returns the dense columns' part of `table`, transposed: `[k·dense_count + position]`.
    pub(crate) fn gather_dense_table(&self, table: &[f64], output_count: usize) -> Vec<f64> {
        let mut dense_table = Vec::with_capacity(self.dense_columns.len() * output_count);
        for k in 0..output_count {
            dense_table
                .extend(self.dense_columns.iter().map(|&j| table[j as usize * output_count + k]));
        }
        dense_table
    }

    /// Adds `dense_table`, in the layout of [`Self::gather_dense_table`], to `table`.
    pub(crate) fn add_dense_table(
        &self,
        dense_table: &[f64],
        output_count: usize,
        table: &mut [f64],
    ) {
        for (k, slice) in dense_table.chunks(self.dense_columns.len().max(1)).enumerate() {
            for (&j, value) in self.dense_columns.iter().zip(slice) {
                table[j as usize * output_count + k] += value;
            }
        }
    }

    /// `out[k·count + i] += Σ table[j·output_count + k]` over the codes `j` of row `i`.
    pub(crate) fn add_code_scores(
        &self,
        rows: IndexSet,
        output_count: usize,
        table: &[f64],
        out: &mut [f64],
    ) {
        let count = rows.count();
        if let (1, Some(last)) = (output_count, table.len().checked_sub(1)) {
            for_each_unrolled!(self, rows, |i, codes: &[u32]| {
                let get_term =
                    |&code: &u32| select_by_code(code, &table[last.min(code as usize)], &0.0);
                out[i] += codes.iter().map(get_term).sum::<f64>();
            });
            return;
        }
        let mut sums = vec![0.0; output_count];
        vectorized(
            #[inline(always)]
            || {
                for i in 0..count {
                    for j in self.iter_code_columns(rows.get(i)) {
                        axpy_small(&mut sums, 1.0, &table[j * output_count..][..output_count]);
                    }
                    for (k, sum) in sums.iter_mut().enumerate() {
                        out[k * count + i] += std::mem::take(sum);
                    }
                }
            },
        );
    }

    /// `table[j·output_count + k] += factors[k·count + i]` for the codes `j` of each row `i`.
    pub(crate) fn add_code_totals(
        &self,
        rows: IndexSet,
        output_count: usize,
        factors: &[f64],
        table: &mut [f64],
    ) {
        let count = rows.count();
        if let (1, Some(last)) = (output_count, table.len().checked_sub(1)) {
            // If the compiler saw that this is never read, it would branch around the addition.
            let discarded = &mut 0.0;
            let discarded = black_box(discarded);
            for_each_unrolled!(self, rows, |i, codes: &[u32]| {
                let factor = factors[i];
                for &code in codes {
                    let total = &mut table[last.min(code as usize)];
                    *select_by_code(code, total, &mut *discarded) += factor;
                }
            });
            return;
        }
        let mut row_factors = vec![0.0; output_count];
        vectorized(
            #[inline(always)]
            || {
                for i in 0..count {
                    for (k, factor) in row_factors.iter_mut().enumerate() {
                        *factor = factors[k * count + i];
                    }
                    for j in self.iter_code_columns(rows.get(i)) {
                        axpy_small(
                            &mut table[j * output_count..][..output_count],
                            1.0,
                            &row_factors,
                        );
                    }
                }
            },
        );
    }

    /// Iterates over the one-hot columns that are 1 in `row`.
    #[inline(always)]
    pub(crate) fn iter_code_columns(&self, row: usize) -> impl Iterator<Item = usize> {
        self.get_codes(row).iter().filter(|&&code| code != NO_COLUMN).map(|&code| code as usize)
    }
}

/// Has no branch, since reference levels are frequent and in no predictable order. Callers pass
/// references, because the compiler turns a selection between floats into a branch.
#[inline(always)]
fn select_by_code<T>(code: u32, for_column: T, for_no_column: T) -> T {
    select_unpredictable(code == NO_COLUMN, for_no_column, for_column)
}

/// The usual case of [`validate_codes`], in vector instructions: each block's codes lie in a range of
/// columns of its own. Returns `None` if they do not.
fn count_codes_of_disjoint_blocks(
    codes: &[u32],
    block_count: usize,
    dense_columns: &[u32],
    column_count: usize,
) -> Option<usize> {
    /// Rows that are compared side by side.
    const LANE_ROWS: usize = 64;
    let lane_count = LANE_ROWS * block_count.max(1);
    let (mut indptr, mut ends, mut code_count) =
        (vec![NO_COLUMN; lane_count], vec![0; lane_count], 0);
    vectorized(
        #[inline(always)]
        || {
            for codes in codes.chunks(lane_count) {
                let mut count = 0;
                for ((start, end), &code) in indptr.iter_mut().zip(&mut ends).zip(codes) {
                    // `NO_COLUMN` wraps to zero, and so widens no range.
                    (*start, *end) = (code.min(*start), code.wrapping_add(1).max(*end));
                    count += u32::from(code != NO_COLUMN);
                }
                code_count += count as usize;
            }
        },
    );
    let mut ranges = Vec::from_iter(dense_columns.iter().map(|&column| (column, column + 1)));
    for block in 0..block_count {
        let start = *indptr[block..].iter().step_by(block_count).min()?;
        let end = *ends[block..].iter().step_by(block_count).max()?;
        ranges.extend((start < end).then_some((start, end)));
    }
    ranges.sort_unstable();
    let is_in_range = ranges.last().is_none_or(|&(_, end)| end as usize <= column_count);
    (is_in_range && ranges.is_sorted_by(|a, b| a.1 <= b.0)).then_some(code_count)
}

/// Checks that each row's codes are distinct one-hot columns, and counts those that name a column.
fn validate_codes(
    codes: &[u32],
    block_count: usize,
    dense_columns: &[u32],
    column_count: usize,
) -> Result<usize, Error> {
    if let Some(code_count) =
        count_codes_of_disjoint_blocks(codes, block_count, dense_columns, column_count)
    {
        return Ok(code_count);
    }
    // The first row that may use each column. The last entry stands for every index out of range.
    let mut first_rows = vec![0; column_count + 1];
    dense_columns.iter().for_each(|&j| first_rows[j as usize] = u32::MAX);
    first_rows[column_count] = u32::MAX;
    let mut code_count = 0;
    for (row, row_codes) in (0..).zip(codes.chunks_exact(block_count.max(1))) {
        for &code in row_codes {
            let first_row = &mut first_rows[column_count.min(code as usize)];
            if row < select_by_code(code, *first_row, 0) {
                let cause = match *first_row {
                    _ if code as usize >= column_count => {
                        format!("is not less than the column count, {column_count}")
                    }
                    u32::MAX => "is a dense column".into(),
                    _ => "is repeated".into(),
                };
                return Err(Error::Malformed(format!("code {code} in row {row} {cause}")));
            }
            *first_row = (row + 1).max(*first_row);
            code_count += usize::from(code != NO_COLUMN);
        }
    }
    Ok(code_count)
}
