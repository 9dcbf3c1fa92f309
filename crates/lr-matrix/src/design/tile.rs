//! Tiled products, so that `XW` and `XᵀR` read each row from memory once.

use std::borrow::Cow;
use std::ops::Range;

use lr_runtime::blas1;

use crate::design::column_subset::ColumnSelection;
use crate::kernels::gemm;
use crate::kernels::gemv::{self, Panel};
use crate::storage::categorical::Mixed;
use crate::storage::dense::Dense;
use crate::storage::index_set::IndexSet;
use crate::storage::matrix::{Storage, by_storage};
use crate::storage::sparse::{Indices, Sparse};
use crate::storage::strided::{Buffer, StridedSlices};
use crate::{Design, Matrix, Order, Real, Scaling};

/// Shorter rows fill too few SIMD lanes, so their tiles are transposed.
const MIN_ROW_MAJOR_LENGTH: usize = 24;

/// The number of columns that are accumulated together when rows are very long.
const STRIP_COLUMN_COUNT: usize = 512;

/// From this many outputs, a product is bound by arithmetic, and a general matrix product is faster.
const MIN_GEMM_OUTPUT_COUNT: usize = 16;
/// The rows of such a product's tile, which every micro-kernel's height divides.
const GEMM_TILE_ROW_COUNT: usize = 96;

/// Consecutive rows of a [`Design`]. Associated arrays hold output `k` of row `i` at `k * rows + i`.
pub struct Tile<'a> {
    matrix: &'a Matrix<'a>,
    index_set: IndexSet<'a>,
    rows: Range<usize>,
    is_read_twice: bool,
    /// The contiguous rows, if the design uses general matrix products.
    packed_rows: Option<&'a [f64]>,
}

/// Coefficients, transposed and scaled for one design's tiles.
pub struct PackedCoefficients<'a> {
    table: Cow<'a, [f64]>,
    biases: Vec<f64>,
}

impl PackedCoefficients<'_> {
    pub(crate) fn add_intercepts(mut self, intercepts: &[f64]) -> Self {
        self.biases.iter_mut().zip(intercepts).for_each(|(bias, intercept)| *bias += intercept);
        self
    }
}

/// A partial `XᵀR` in the tiles' layout: the stored columns, then the sums of R.
pub struct GradientAccumulator {
    table: Vec<f64>,
    output_count: usize,
}

impl Design<'_> {
    /// The view with the tiles that suit products with `output_count` outputs. A row's scores may then
    /// round differently beside other rows.
    pub fn tiled_for(&self, output_count: usize) -> Self {
        let uses_gemm = output_count >= MIN_GEMM_OUTPUT_COUNT
            && self.feature_count() >= MIN_ROW_MAJOR_LENGTH
            && !self.matrix.is_sparse();
        Self { uses_gemm, ..self.clone() }
    }

    /// The layout of dense tiles.
    pub(crate) fn tile_order(&self) -> Order {
        if self.uses_gemm {
            Order::Rows
        } else if self.feature_count() < MIN_ROW_MAJOR_LENGTH {
            Order::Columns
        } else {
            self.matrix.order()
        }
    }

    /// Whether tiles are scaled copies. If not, the scaling is applied to the coefficients.
    fn copies_tiles(&self) -> bool {
        let scattered = self.matrix.order() == Order::Columns
            && matches!(self.row_indices(), IndexSet::List(_));
        let reshaped =
            !self.matrix.is_sparse() && (scattered || self.tile_order() != self.matrix.order());
        reshaped
            || self.uses_gemm
            || self.squared
            || self.scaling.as_ref().is_some_and(|scaling| scaling.must_precede_products)
    }

    /// Whether products subtract the centres from their sums, and not from each entry.
    pub fn centres_implicitly(&self) -> bool {
        self.scaling.is_some() && !self.copies_tiles()
    }

    /// The scaling that is applied to coefficients and totals, because tiles do not have it.
    fn implicit_scaling(&self) -> Option<Cow<'_, Scaling>> {
        match &self.matrix.0 {
            _ if !self.copies_tiles() => self.scaling.as_deref().map(Cow::Borrowed),
            Storage::Mixed(mixed) => {
                let mut scaling = self.build_code_scaling(mixed, 0..self.feature_count());
                if self.squared {
                    scaling.scales.iter_mut().for_each(|scale| *scale *= *scale);
                }
                Some(Cow::Owned(scaling))
            }
            _ => None,
        }
    }

    /// The rows per tile: as many as stay in cache between the two products.
    pub fn tile_rows(&self) -> usize {
        let features = self.feature_count().max(1);
        match self.tile_order() {
            _ if self.matrix.is_sparse() => 128,
            _ if self.uses_gemm => GEMM_TILE_ROW_COUNT,
            Order::Rows => (12_288 / features).clamp(8, 128) / 8 * 8,
            Order::Columns => (49_152 / features).clamp(32, 128) / 32 * 32,
        }
    }

    /// Packs `w`, which has column `j` and output `k` at `j * output_count + k`.
    pub fn pack_coefficients<'w>(
        &self,
        w: &'w [f64],
        output_count: usize,
    ) -> PackedCoefficients<'w> {
        let (stored, intercepts) = w.split_at(self.feature_count() * output_count);
        let mut biases = if self.intercept { intercepts.to_vec() } else { vec![0.0; output_count] };
        let mut table = Cow::Borrowed(stored);
        if output_count > 1 && !self.matrix.is_sparse() {
            blas1::transpose(stored, output_count, table.to_mut());
        }
        if let Some(scaling) = self.implicit_scaling() {
            self.for_each_output(table.to_mut(), output_count, |k, slice| {
                blas1::multiply(slice, &scaling.scales);
                biases[k] -= blas1::dot(slice, &scaling.centres);
            });
        }
        PackedCoefficients { table, biases }
    }

    /// Visits each output's slice of `table`. Dense tables are output-major, and sparse ones
    /// column-major.
    fn for_each_output(
        &self,
        table: &mut [f64],
        output_count: usize,
        mut visit: impl FnMut(usize, &mut [f64]),
    ) {
        let features = self.feature_count().max(1);
        if output_count == 1 || !self.matrix.is_sparse() {
            return table.chunks_mut(features).enumerate().for_each(|(k, slice)| visit(k, slice));
        }
        let mut output_major = vec![0.0; table.len()];
        blas1::transpose(table, output_count, &mut output_major);
        output_major.chunks_mut(features).enumerate().for_each(|(k, slice)| visit(k, slice));
        blas1::transpose(&output_major, features, table);
    }

    /// Creates a zeroed accumulator.
    pub fn create_accumulator(&self, output_count: usize) -> GradientAccumulator {
        // Spare capacity, so that a caller can append a few sums without reallocating.
        let length = (self.feature_count() + 1) * output_count;
        let mut table = vec![0.0; length + 8];
        table.truncate(length);
        GradientAccumulator { table, output_count }
    }

    /// Adds the tasks' accumulators in order, and returns `XᵀR` in the coefficients' layout.
    pub fn reduce_accumulators(&self, parts: Vec<GradientAccumulator>) -> Vec<f64> {
        let Some(output_count) = parts.first().map(|part| part.output_count) else {
            return Vec::new();
        };
        let mut table = blas1::sum_vectors(parts.into_iter().map(|part| part.table).collect());
        let (stored, sums) = table.split_at_mut(self.feature_count() * output_count);
        if let Some(scaling) = self.implicit_scaling() {
            self.for_each_output(stored, output_count, |k, slice| {
                blas1::axpy(slice, -sums[k], &scaling.centres);
                blas1::multiply(slice, &scaling.scales);
            });
        }
        if output_count > 1 && !self.matrix.is_sparse() {
            let output_major = stored.to_vec();
            blas1::transpose(&output_major, self.feature_count(), stored);
        }
        table.truncate(self.column_count() * output_count);
        table
    }

    /// Approximates each row's leverage by its squared norm when every column has unit norm.
    pub fn estimate_leverages(&self) -> Vec<f64> {
        let mut inverse_mean_squares = self
            .scaling
            .as_ref()
            .map_or(vec![1.0; self.feature_count()], |s| s.inverse_mean_squares.clone());
        inverse_mean_squares.resize(self.column_count(), 1.0);
        self.squared().multiply(&inverse_mean_squares, 1)
    }

    /// Returns `XW`, with output `k` of row `i` at `k * rows + i`.
    pub fn multiply(&self, w: &[f64], output_count: usize) -> Vec<f64> {
        let coefficients = self.pack_coefficients(w, output_count);
        let parts = lr_runtime::thread_pool::map(self.chunks(output_count, false), |chunk| {
            let (mut slices, mut scores) =
                (vec![Vec::with_capacity(chunk.len()); output_count], Vec::new());
            self.for_each_tile(chunk, |tile| {
                scores.resize(tile.rows.len() * output_count, 0.0);
                tile.scores(&coefficients, &mut scores);
                slices
                    .iter_mut()
                    .zip(scores.chunks(tile.rows.len()))
                    .for_each(|(slice, scores)| slice.extend(scores));
            });
            slices
        });
        (0..output_count)
            .flat_map(|k| parts.iter().map(move |slices| &slices[k][..]))
            .collect::<Vec<&[f64]>>()
            .concat()
    }

    /// Returns `XᵀR`, for R in the layout of [`Design::multiply`].
    pub fn multiply_transposed(&self, residuals: &[f64], output_count: usize) -> Vec<f64> {
        self.reduce_accumulators(self.accumulate_chunks(residuals, output_count))
    }

    /// Returns `Xᵀ·diag(weights)·X·v`, in one pass.
    pub fn multiply_by_gram(&self, weights: &[f64], v: &[f64]) -> Vec<f64> {
        let coefficients = self.pack_coefficients(v, 1);
        self.reduce_accumulators(lr_runtime::thread_pool::map(self.chunks(1, true), |chunk| {
            let (mut totals, mut scores) = (self.create_accumulator(1), Vec::new());
            self.for_each_tile(chunk, |tile| {
                let tile = tile.read_twice();
                scores.resize(tile.rows.len(), 0.0);
                tile.scores(&coefficients, &mut scores);
                blas1::multiply(&mut scores, &weights[tile.rows()]);
                tile.accumulate(&scores, &mut totals);
            });
            totals
        }))
    }

    /// [`Design::multiply_transposed`], as one vector per output.
    pub fn multiply_transposed_by_output(
        &self,
        residuals: &[f64],
        output_count: usize,
    ) -> Vec<Vec<f64>> {
        let (parts, features) =
            (self.accumulate_chunks(residuals, output_count), self.feature_count());
        let slice = |k: usize, GradientAccumulator { table, .. }: &GradientAccumulator| {
            let mut slice = Vec::with_capacity(features + 1);
            match self.matrix.is_sparse() {
                true => slice.extend(
                    table.chunks_exact(output_count).take(features).map(|column| column[k]),
                ),
                false => slice.extend(&table[k * features..][..features]),
            }
            slice.push(table[features * output_count + k]);
            GradientAccumulator { table: slice, output_count: 1 }
        };
        lr_runtime::thread_pool::map(0..output_count, |k| {
            self.reduce_accumulators(parts.iter().map(|part| slice(k, part)).collect())
        })
    }

    fn accumulate_chunks(
        &self,
        residuals: &[f64],
        output_count: usize,
    ) -> Vec<GradientAccumulator> {
        let is_wide =
            self.feature_count() >= 4 * STRIP_COLUMN_COUNT && self.matrix.order() == Order::Rows;
        let strip_totals = by_storage!(self.matrix,
            dense => (is_wide && !self.copies_tiles()).then(|| self.accumulate_by_strips(dense, residuals, output_count)),
            _ => None,
            _ => None,
        );
        if let Some(totals) = strip_totals {
            return vec![totals];
        }
        lr_runtime::thread_pool::map(self.chunks(output_count, true), |chunk| {
            let (mut totals, mut tile_residuals) =
                (self.create_accumulator(output_count), Vec::new());
            self.for_each_tile(chunk, |tile| {
                tile_residuals.clear();
                residuals
                    .chunks(self.row_count())
                    .for_each(|slice| tile_residuals.extend(&slice[tile.rows()]));
                tile.accumulate(&tile_residuals, &mut totals);
            });
            totals
        })
    }

    /// Computes `XᵀR` by strips of columns, when an accumulator for whole rows would not stay in cache.
    fn accumulate_by_strips<T: Real>(
        &self,
        dense: &Dense<T>,
        residuals: &[f64],
        output_count: usize,
    ) -> GradientAccumulator {
        let (mut totals, features) = (self.create_accumulator(output_count), self.feature_count());
        let (stored, sums) = totals.table.split_at_mut(features * output_count);
        sums.iter_mut()
            .zip(residuals.chunks(self.row_count()))
            .for_each(|(sum, slice)| *sum = blas1::sum(slice));
        let mut slices: Vec<_> =
            stored.chunks_mut(features).map(|slice| slice.chunks_mut(STRIP_COLUMN_COUNT)).collect();
        let strips = (0..features)
            .step_by(STRIP_COLUMN_COUNT)
            .map(|start| (start, Vec::from_iter(slices.iter_mut().flat_map(Iterator::next))));
        lr_runtime::thread_pool::map(strips, |(start, targets)| {
            let span = start..features.min(start + STRIP_COLUMN_COUNT);
            let mut strip_sums = vec![0.0; span.len() * output_count];
            let panel = Panel {
                slices: &dense.slices,
                index_set: self.row_indices(),
                span,
                ahead: 4 * dense.slices.stride(),
                halved: false,
            };
            gemv::accumulate_rows(&panel, output_count, residuals, &mut strip_sums);
            targets
                .into_iter()
                .zip(strip_sums.chunks(panel.span.len()))
                .for_each(|(target, strip_sums)| target.copy_from_slice(strip_sums));
        });
        totals
    }

    /// Visits the tiles of one of the [`Design::chunks`], in order.
    pub fn for_each_tile(&self, chunk: Range<usize>, mut visit: impl FnMut(&Tile)) {
        let (features, size, copies) =
            (self.feature_count(), self.tile_rows(), self.copies_tiles());
        let (mut indptr, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let dense_block = by_storage!(self.matrix, _ => None, _ => None, mixed => copies.then(|| {
            ColumnSelection::new(self, mixed.dense_columns.iter().map(|&j| j as usize)).reindex(&mixed.dense_columns)
        }));
        for start in chunk.clone().step_by(size) {
            let rows = start..chunk.end.min(start + size);
            let index_set = self.row_indices().part(rows.clone());
            if !copies {
                visit(&Tile {
                    matrix: &self.matrix,
                    index_set,
                    rows,
                    is_read_twice: false,
                    packed_rows: None,
                });
                continue;
            }
            let order = self.tile_order();
            let (count, length) = order.orient(rows.len(), features);
            by_storage!(self.matrix,
                dense => {
                    values.resize(count * length, 0.0);
                    dense.pack(index_set, self.selection(), order, length, &mut values);
                },
                sparse => self.gather_sparse(sparse, index_set, false, (&mut indptr, &mut columns, &mut values)),
                mixed => if let Some(subset) = &dense_block {
                    mixed.prefetch_scattered_rows(index_set);
                    values.resize(rows.len() * subset.count(), 0.0);
                    mixed.dense.pack(index_set, subset.selection(), Order::Rows, subset.count(), &mut values);
                },
            );
            if self.squared {
                lr_runtime::simd::vectorized(
                    #[inline(always)]
                    || values.iter_mut().for_each(|value| *value *= *value),
                );
            }
            let packed_rows = self.uses_gemm.then_some(&values[..]);
            let values = Buffer::Borrowed(&values);
            let copy = Matrix(if let Storage::Mixed(mixed) = &self.matrix.0 {
                let slices = StridedSlices::new(values, rows.len(), mixed.dense_columns.len());
                let (dense, codes) =
                    (Dense { slices, order: Order::Rows }, mixed.select_codes(index_set));
                Storage::Mixed(Mixed { dense, codes, ..mixed.clone() })
            } else if self.matrix.is_sparse() {
                let (indptr, indices) = (Indices::borrowed(&indptr), Indices::borrowed(&columns));
                Storage::Sparse64(Sparse {
                    indptr,
                    indices,
                    values,
                    length: features,
                    order: Order::Rows,
                })
            } else {
                Storage::Dense64(Dense { slices: StridedSlices::new(values, count, length), order })
            });
            visit(&Tile {
                matrix: &copy,
                index_set: IndexSet::all(rows.len()),
                rows,
                is_read_twice: false,
                packed_rows,
            });
        }
    }
}

impl Tile<'_> {
    /// The tile's range of the design's rows.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// Writes `XW`.
    pub fn scores(&self, coefficients: &PackedCoefficients, scores: &mut [f64]) {
        let PackedCoefficients { table, biases } = coefficients;
        scores.chunks_mut(self.rows.len()).zip(biases).for_each(|(slice, &bias)| slice.fill(bias));
        if let Some(rows) = self.packed_rows {
            return gemm::dot_rows(rows, self.matrix.shape().1, table, scores);
        }
        by_storage!(self.matrix,
            dense => match dense.order {
                Order::Rows => gemv::dot_rows(&self.panel(dense, false), biases.len(), table, scores),
                Order::Columns => gemv::accumulate_rows(&self.panel(dense, false), biases.len(), table, scores),
            },
            sparse => sparse.dot_rows(self.index_set, biases.len(), table, scores),
            mixed => {
                mixed.prefetch_scattered_rows(self.index_set);
                let dense_table = mixed.gather_dense_table(table, biases.len());
                gemv::dot_rows(&self.panel(&mixed.dense, false), biases.len(), &dense_table, scores);
                mixed.add_code_scores(self.index_set, biases.len(), table, scores);
            },
        );
    }

    /// Adds `XᵀR`.
    pub fn accumulate(&self, residuals: &[f64], totals: &mut GradientAccumulator) {
        let output_count = totals.output_count;
        let (table, sums) = totals.table.split_at_mut(self.matrix.shape().1 * output_count);
        sums.iter_mut()
            .zip(residuals.chunks(self.rows.len()))
            .for_each(|(sum, slice)| *sum += blas1::sum(slice));
        if let Some(rows) = self.packed_rows {
            return gemm::accumulate_rows(rows, self.matrix.shape().1, residuals, table);
        }
        by_storage!(self.matrix,
            dense => match dense.order {
                Order::Rows => gemv::accumulate_rows(&self.panel(dense, true), output_count, residuals, table),
                Order::Columns => gemv::dot_rows(&self.panel(dense, true), output_count, residuals, table),
            },
            sparse => sparse.accumulate_rows(self.index_set, output_count, residuals, table),
            mixed => {
                let mut dense_table = vec![0.0; mixed.dense_columns.len() * output_count];
                gemv::accumulate_rows(&self.panel(&mixed.dense, true), output_count, residuals, &mut dense_table);
                mixed.add_dense_table(&dense_table, output_count, table);
                mixed.add_code_totals(self.index_set, output_count, residuals, table);
            },
        );
    }

    /// If rows are read twice, each product prefetches half of the next tile, to keep the memory bus
    /// busy. Otherwise the second product, which finds this tile in cache, prefetches all of it.
    fn panel<'p, T: Real>(&'p self, dense: &'p Dense<T>, second: bool) -> Panel<'p, T> {
        let (slices, count) = (&dense.slices, self.index_set.count());
        let (index_set, span, next_tile) = match dense.order {
            Order::Rows => (self.index_set, 0..slices.length(), count * slices.stride()),
            Order::Columns => (
                IndexSet::all(slices.count()),
                self.index_set.get(0)..self.index_set.get(0) + count,
                count,
            ),
        };
        let consecutive = matches!(self.index_set, IndexSet::Range { .. });
        let halved = consecutive && self.is_read_twice && dense.order == Order::Rows;
        let ahead = match (halved, second) {
            (true, _) => next_tile + usize::from(second) * span.len() / 2,
            (false, true) if consecutive => next_tile,
            (false, _) => 64,
        };
        Panel { slices, index_set, span, ahead, halved }
    }

    /// Marks that both products will be computed.
    pub fn read_twice(&self) -> Self {
        Self { is_read_twice: true, rows: self.rows(), ..*self }
    }
}
