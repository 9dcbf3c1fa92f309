//! Operations on a whole [`Matrix`] that read it through a [`Design`].

use std::borrow::Cow;

use lr_runtime::{Float, blas1, thread_pool};

use crate::storage::dense::Dense;
use crate::storage::matrix::{Storage, by_storage};
use crate::{Design, Matrix, Order};

impl<'a> Matrix<'a> {
    /// Copies `rows`.
    pub fn select_rows(&self, rows: &[u32]) -> Matrix<'static> {
        if let Storage::Mixed(mixed) = &self.0 {
            return Matrix(Storage::Mixed(mixed.select_rows(rows)));
        }
        let (design, shape) = (Design::new(self, false), (rows.len(), self.shape().1));
        let (mut indptr, mut indices) = (vec![0], Vec::new());
        let mut values = Vec::with_capacity(design.select_rows(rows).entry_count());
        design.for_each_row(rows.iter().copied(), |_, columns, row_values| {
            values.extend_from_slice(row_values);
            if self.is_sparse() {
                indices.extend_from_slice(columns);
                indptr.push(indices.len() as u64);
            }
        });
        match self.is_sparse() {
            true => Matrix::sparse_owned(indptr, indices, values, shape, Order::Rows),
            false => Matrix::dense_owned(values, shape, Order::Rows),
        }
        .expect("the rows of a matrix make a matrix")
    }

    /// Returns every entry in row-major order, copying unless that is the borrowed layout.
    pub fn dense_rows(&self) -> Cow<'a, [f64]> {
        if let Storage::Dense64(Dense { slices, order: Order::Rows }) = &self.0
            && let Some(values) = slices.as_contiguous()
        {
            return Cow::Borrowed(values);
        }
        let (design, (rows, columns)) = (Design::new(self, false), self.shape());
        let mut values = vec![0.0; rows * columns];
        by_storage!(design.matrix,
            dense => dense.pack(design.row_indices(), design.selection(), Order::Rows, columns, &mut values),
            sparse => for row in 0..rows {
                sparse.span(row).for_each(|at| values[row * columns + sparse.indices.get(at)] = sparse.values[at].widen());
            },
            _ => design.for_each_row(0..rows as u32, |row, indices, row_values| {
                indices.iter().zip(row_values).for_each(|(&j, &x)| values[row * columns + j as usize] = x);
            }),
        );
        Cow::Owned(values)
    }

    /// Returns `XW + b` in row-major order, with one output per intercept. Column `j` and output `k`
    /// have the coefficient `coefficients[j * intercepts.len() + k]`.
    pub fn affine(&self, coefficients: &[f64], intercepts: &[f64]) -> Vec<f64> {
        self.map_affine_blocks(coefficients, intercepts, intercepts.len(), |_, scores, out| {
            blas1::transpose(scores, scores.len() / intercepts.len(), out);
        })
    }

    /// [`Matrix::affine`], with each block of scores mapped to `outputs` values per row while it is in
    /// cache. `map_block` gets the block's first row index, and its scores in a [`Tile`](crate::Tile)'s
    /// layout.
    pub fn map_affine_blocks<O: Copy + Default + Send>(
        &self,
        coefficients: &[f64],
        intercepts: &[f64],
        outputs: usize,
        map_block: impl Fn(usize, &mut [f64], &mut [O]) + Sync,
    ) -> Vec<O> {
        let (output_count, (rows, columns)) = (intercepts.len(), self.shape());
        assert_eq!(coefficients.len(), columns * output_count);
        let mut out = vec![O::default(); rows * outputs];
        if self.is_sparse() && self.order() == Order::Columns {
            let mut by_rows = intercepts.repeat(rows);
            by_storage!(self, _ => (), sparse => sparse.add_product_by_columns(coefficients, output_count, &mut by_rows), _ => ());
            let blocks = by_rows.chunks(256 * output_count).zip(out.chunks_mut(256 * outputs));
            let mut scores = Vec::new();
            for (first, (block, out)) in (0..).step_by(256).zip(blocks) {
                scores.resize(block.len(), 0.0);
                blas1::transpose(block, output_count, &mut scores);
                map_block(first, &mut scores, out);
            }
            return out;
        }
        let design = Design::new(self, false);
        let coefficients =
            design.pack_coefficients(coefficients, output_count).add_intercepts(intercepts);
        let mut rest = &mut out[..];
        let chunks = design
            .chunks(output_count, false)
            .into_iter()
            .map(|chunk| (rest.split_off_mut(..chunk.len() * outputs).unwrap_or_default(), chunk));
        thread_pool::map(chunks, |(out, chunk)| {
            let mut scores = Vec::new();
            design.for_each_tile(chunk.clone(), |tile| {
                let rows = tile.rows();
                scores.resize(rows.len() * output_count, 0.0);
                tile.scores(&coefficients, &mut scores);
                let out = &mut out[(rows.start - chunk.start) * outputs..][..rows.len() * outputs];
                map_block(rows.start, &mut scores, out);
            });
        });
        out
    }
}
