//! Subsamples of rows that are not in memory.

use lr_core::{Error, Result};
use lr_matrix::{Design, Matrix, Order};

use crate::{Block, LinearObjective};

impl LinearObjective<'_> {
    /// Copies as large a subsample of external rows as the memory budget allows, if the source can visit
    /// its rows.
    pub(crate) fn fetch_subsample(
        &self,
        w: &[f64],
        count: usize,
    ) -> Result<Option<Block<'static>>> {
        let (shape, output_count) = (self.shape, self.loss.output_count());
        let row_bytes = 12 * shape.entry_count / shape.row_count + 100 * output_count;
        let fraction =
            count.min(self.data.memory_budget() / 6 / row_bytes) as f64 / shape.row_count as f64;
        let (mut indptr, mut indices, mut values) = (vec![0], Vec::new(), Vec::<f64>::new());
        let (mut targets, mut weights, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        let fetched = self.for_each_block(|block| {
            let sample_count = (fraction * block.targets.len() as f64).ceil() as usize;
            let sample =
                block.subsample(self.loss, &block.scores_by_tile(w, output_count), sample_count);
            sample.design.for_each_row(
                0..sample.targets.len() as u32,
                |row, columns, row_values| {
                    let stored = columns.len() - usize::from(shape.has_intercept);
                    indices.extend(&columns[..if shape.is_sparse { stored } else { 0 }]);
                    values.extend(&row_values[..stored]);
                    indptr.push(values.len() as u64);
                    weights.push(sample.weight(row));
                },
            );
            targets.extend(&*sample.targets);
            offsets.extend(&*sample.offsets);
            Ok(())
        });
        let matrix_shape = (targets.len(), shape.feature_count);
        let x = match fetched {
            Err(Error::Unsupported(_)) => return Ok(None),
            Err(error) => return Err(error),
            Ok(()) if shape.is_sparse => {
                Matrix::sparse_owned(indptr, indices, values, matrix_shape, Order::Rows)
            }
            Ok(()) => Matrix::dense_owned(values, matrix_shape, Order::Rows),
        };
        self.record_passes(1.0);
        // Dense and sparse blocks cannot be concatenated.
        let Ok(x) = x else { return Ok(None) };
        let (offsets_per_row, block) = (
            offsets.len() / targets.len().max(1),
            Block::new(Design::new(&x, shape.has_intercept), targets)?,
        );
        block.weights(weights)?.offsets(offsets, offsets_per_row).map(Some)
    }
}
