//! The cost model, which depends only on the data's shape.
//!
//! The figures are rough nanoseconds on one core. Only their ratios are used, and those differ
//! little between processors.

use lr_core::HessianAccuracy;

use crate::DataShape;

/// A multiply-add inside a large `f64` matrix product; `f32` takes half.
const MULTIPLY_ADD_COST: f64 = 0.022;
/// A row's loss and derivatives, per output.
const LOSS_COST: f64 = 2.0;
/// Rows sampled per coefficient of a Hessian. Its eigenvalues are then accurate to about 50%.
const SAMPLE_ROWS_PER_COEFFICIENT: usize = 12;
/// The same for terms that each have one pair of classes.
const SAMPLE_TERMS_PER_COEFFICIENT: usize = 80;
/// Beyond this effort a Hessian reads every term.
const MAX_PAIR_SAMPLE_EFFORT: u32 = 4;
/// Listing and fetching a sampled term, and the fixed part of a pair's Gram matrix.
const PAIR_TERM_COST: f64 = 20.0;
const PAIR_COST: f64 = 2000.0;
/// Smaller samples give noisy Hessians and save no measurable time.
const MIN_SAMPLE_ROWS: usize = 1000;
/// A larger sample saves less than drawing it costs.
const MAX_SAMPLE_FRACTION: f64 = 0.6;
/// Up to this many dense coefficients, the product costs no more than drawing a sample.
const MAX_UNSAMPLED_SIZE: usize = 24;
/// About the number of `f64` entries that a last-level cache holds.
const CACHED_ENTRIES: usize = 2_000_000;

#[derive(Clone, Copy)]
pub(crate) struct CostModel {
    pub data: DataShape,
    pub output_count: usize,
    pub is_shift_invariant: bool,
}

impl CostModel {
    /// Returns the dense columns and the mean number of codes per row, if the storage is mixed.
    /// The intercept counts as a dense column.
    fn split_row(self) -> Option<(f64, f64)> {
        let dense_count =
            (self.data.dense_column_count? + usize::from(self.data.has_intercept)) as f64;
        let row_length = self.data.entry_count as f64 / self.data.row_count.max(1) as f64;
        Some((dense_count, (row_length - dense_count).max(0.0)))
    }

    /// A loss-and-gradient pass.
    pub fn pass(self) -> f64 {
        let (output_count, data) = (self.output_count as f64, self.data);
        // Beyond the cache size, a dense pass is memory-bound.
        let read = if data.entry_count > CACHED_ENTRIES { 0.5 } else { 0.2 };
        let (dense_entry, sparse_entry) = (read + 0.05 * output_count, 0.7 + 0.4 * output_count);
        let entry = match self.split_row() {
            Some((dense_count, code_count)) => {
                (dense_count * dense_entry + code_count * sparse_entry)
                    / (dense_count + code_count).max(1.0)
            }
            None if data.is_sparse => sparse_entry,
            None => dense_entry,
        };
        data.entry_count as f64 * entry
            + output_count * (data.row_count as f64 * LOSS_COST + data.column_count() as f64)
            + 1e3
    }

    /// The fraction of rows that a Hessian of this size and accuracy reads; `None` if it is exact.
    pub fn choose_sample_fraction(self, size: usize, accuracy: HessianAccuracy) -> Option<f64> {
        let HessianAccuracy::Sampled(effort) = accuracy else { return None };
        let fraction = ((SAMPLE_ROWS_PER_COEFFICIENT * size).max(MIN_SAMPLE_ROWS) << effort.min(20))
            as f64
            / self.data.row_count as f64;
        // Drawing the sample reads every row, so it pays only where the product costs more than that.
        let dense_size = match (
            self.data.dense_column_count,
            self.estimate_mixed_row(size, self.output_count, false),
        ) {
            // A coarser Hessian saves nothing if most of the cost is in its factor.
            (Some(count), Some(row)) if row * self.data.row_count as f64 > Self::factor(size) => {
                size.min(count * self.output_count)
            }
            _ if self.data.is_sparse => 0,
            _ => size,
        };
        let is_worthwhile = fraction < MAX_SAMPLE_FRACTION && dense_size > MAX_UNSAMPLED_SIZE;
        match effort {
            _ if is_worthwhile => Some(fraction),
            0..=2 => Some(1.0),
            _ => None,
        }
    }

    /// Returns the terms per row and the cost of a Hessian that samples pairs of classes, if that is
    /// cheaper than one that samples rows.
    pub fn choose_pair_sample(self, size: usize, accuracy: HessianAccuracy) -> Option<(f64, f64)> {
        let HessianAccuracy::Sampled(effort @ ..=MAX_PAIR_SAMPLE_EFFORT) = accuracy else {
            return None;
        };
        let (rows, classes) = (self.data.row_count as f64, self.output_count as f64);
        let term_count = ((SAMPLE_TERMS_PER_COEFFICIENT * size) << effort) as f64;
        let columns = size.min(self.data.column_count());
        let term = self.estimate_row(columns, 1, false) + PAIR_TERM_COST + classes;
        let pair = PAIR_COST + 4.0 * (columns * columns) as f64;
        let cost =
            rows * classes * 2.0 * LOSS_COST + term_count * term + 0.5 * classes * classes * pair;
        (self.is_shift_invariant && cost < self.hessian_by_rows(size, self.output_count, accuracy))
            .then_some((term_count / rows, cost))
    }

    /// A Hessian on `size` coefficients of `outputs` outputs.
    pub fn hessian(self, size: usize, outputs: usize, accuracy: HessianAccuracy) -> f64 {
        let by_pairs = self.choose_pair_sample(size, accuracy).filter(|_| outputs > 1);
        by_pairs.map_or_else(|| self.hessian_by_rows(size, outputs, accuracy), |(_, cost)| cost)
    }

    fn hessian_by_rows(self, size: usize, outputs: usize, accuracy: HessianAccuracy) -> f64 {
        let fraction = self.choose_sample_fraction(size, accuracy);
        let row = self.estimate_row(size, outputs, fraction.is_some());
        self.data.row_count as f64 * (fraction.unwrap_or(1.0) * row + LOSS_COST * outputs as f64)
            + 2.0 * (size as f64).powi(2)
    }

    /// One row's part in a Hessian on `size` coefficients of `outputs` outputs.
    fn estimate_row(self, size: usize, outputs: usize, is_single_precision: bool) -> f64 {
        let mixed_row = self.estimate_mixed_row(size, outputs, is_single_precision);
        let (rows, size) = (self.data.row_count as f64, size as f64);
        if let Some(row) = mixed_row {
            row
        } else if self.data.is_sparse {
            // Selected columns tend to be the frequent ones.
            let stored = self.data.entry_count as f64 / rows;
            let selected_fraction =
                (size / (self.data.column_count() * outputs) as f64).sqrt().min(1.0);
            let length = size.min(stored * selected_fraction * outputs as f64);
            0.6 * length * length + 2.0 * length + stored
        } else {
            Self::estimate_dense_row(size, is_single_precision)
        }
    }

    /// One dense row's part in a Hessian on `size` coefficients.
    fn estimate_dense_row(size: f64, is_single_precision: bool) -> f64 {
        0.5 * size * size * MULTIPLY_ADD_COST * if is_single_precision { 0.5 } else { 1.0 }
            + 0.6 * size
    }

    /// The same for a row of mixed storage, or `None` for other storage.
    fn estimate_mixed_row(
        self,
        size: usize,
        outputs: usize,
        is_single_precision: bool,
    ) -> Option<f64> {
        let (dense_count, code_count) = self.split_row()?;
        let [dense_size, code_size] =
            [dense_count, code_count].map(|count| (count * outputs as f64).min(size as f64));
        let codes = code_size * (3.0 + 0.2 * dense_size + 0.4 * code_size);
        Some(Self::estimate_dense_row(dense_size, is_single_precision) + codes)
    }

    /// A QR factor of the rows on `size` coefficients, or infinity if it would take too long.
    pub fn hessian_root(self, size: usize) -> f64 {
        /// About 20 seconds on one core.
        const MAX_COST: f64 = 2e10;
        let (rotated_rows, size) = ((self.data.row_count * self.output_count) as f64, size as f64);
        // A rotation's square root and divisions, then its two products for each entry.
        let cost = rotated_rows * size * (15.0 + 0.15 * size);
        if cost <= MAX_COST { cost } else { f64::INFINITY }
    }

    /// A Schur complement on `size` frequent columns: their Hessian, the border, its product and the factor.
    pub fn schur_complement(self, size: usize) -> f64 {
        let row_length = self.data.entry_count as f64 / self.data.row_count as f64;
        let row = 0.6 * row_length * row_length + 5.0 * row_length + LOSS_COST;
        let border = self.data.column_count() as f64 * Self::estimate_dense_row(size as f64, false);
        self.data.row_count as f64 * row + border + Self::factor(size)
    }

    /// The rows × rows kernel matrix.
    pub fn kernel(self) -> f64 {
        self.data.entry_count as f64 * (0.5 * self.data.row_count as f64 * MULTIPLY_ADD_COST + 0.3)
    }

    /// The rows of a partial kernel whose cost doubles with each level of `effort`, from a few passes.
    pub fn choose_partial_kernel_size(self, effort: u32) -> usize {
        const BASE_PASSES: f64 = 8.0;
        let budget = BASE_PASSES * 2_f64.powi(effort as i32) * self.pass();
        let sizes = std::iter::successors(Some(1_usize), |size| Some(size + 1 + size / 8));
        let is_affordable =
            |&size: &usize| size < 2 * self.data.row_count && self.partial_kernel(size) <= budget;
        sizes.take_while(is_affordable).last().unwrap_or(1).min(self.data.row_count)
    }

    /// The kernel matrix of `size` sparse rows and its factor, and the diagonal of the other rows.
    pub fn partial_kernel(self, size: usize) -> f64 {
        /// The fraction of its columns that a row of text shares with another.
        const OVERLAP: f64 = 0.1;
        let row_length = self.data.entry_count as f64 / self.data.row_count as f64;
        2.0 * self.pass() + (size * size) as f64 * (2.0 + OVERLAP * row_length) + Self::factor(size)
    }

    /// A Cholesky factor.
    pub fn factor(size: usize) -> f64 {
        let size = size as f64;
        Self::arithmetic(size * size * size / 6.0) + 3.0 * size * size
    }

    /// Multiply-adds on one thread.
    pub fn arithmetic(count: f64) -> f64 {
        2.5 * MULTIPLY_ADD_COST * count
    }

    /// Whether a parallel pass is faster than a serial product on columns with `entry_count` entries.
    pub fn is_pass_cheaper(self, entry_count: usize) -> bool {
        /// An entry costs about this many times more in a serial product.
        const SERIAL_SLOWDOWN: usize = 3;
        SERIAL_SLOWDOWN * entry_count > self.data.entry_count
    }

    /// A sweep of coordinate descent over copied columns, on one thread.
    pub fn sweep(self, size: usize) -> f64 {
        if let Some((dense_count, code_count)) = self.split_row() {
            // Dense columns are the likeliest to be chosen, since every row has them.
            let dense_size = (size as f64).min(dense_count * self.output_count as f64);
            let density = code_count / (self.data.column_count() as f64 - dense_count).max(1.0);
            let row = 0.5 * dense_size + 2.5 * density * (size as f64 - dense_size);
            return 20.0 * size as f64
                + row * (self.data.row_count * self.output_count.min(3)) as f64;
        }
        let column = self.data.entry_count as f64 / self.data.column_count() as f64;
        size as f64
            * (20.0
                + column
                    * if self.data.is_sparse { 1.8 } else { 0.5 }
                    * self.output_count.min(3) as f64)
    }
}
