//! Rescaling rows and columns so that no outlier hides the others. It changes no separation.

use lr_core::{Error, Result};
use lr_loss::{Block, LinearObjective};
use lr_matrix::{Design, Matrix, Order};
use lr_runtime::blas1;

/// Entries and weights within this factor of the typical one need no rescaling.
const MAX_RANGE: f64 = 1e3;
/// Beside the largest entry of its row or its direction, a smaller entry is rounding.
const NEGLIGIBLE: f64 = 1e-10;

pub struct Equilibration {
    /// Each column's typical magnitude.
    magnitudes: Vec<f64>,
    output_count: usize,
    /// The largest ratio of an entry to its column's typical one, or of two positive weights.
    pub range: f64,
    /// A copy with typical entries of one, rows of at most one, and weights of zero or one. It is
    /// `None` if the original is near enough to that.
    pub block: Option<Block<'static>>,
}

impl Equilibration {
    pub fn new(objective: &LinearObjective, block: &Block) -> Result<Self> {
        let (magnitudes, output_count) =
            (objective.compute_typical_magnitudes()?, objective.output_count());
        let (design, row_count) = (block.design(), block.targets().len());
        let weights = Vec::from_iter((0..row_count).map(|row| block.weight(row)));
        let min_weight =
            weights.iter().copied().filter(|&weight| weight > 0.0).fold(f64::MAX, f64::min);
        let mut range = blas1::max_abs(&weights) / min_weight;
        design.for_each_row(0..row_count as u32, |_, columns, values| {
            let ratios = columns.iter().zip(values).map(|(&j, x)| x.abs() / magnitudes[j as usize]);
            range = ratios.fold(range, f64::max);
        });
        if range.max(min_weight).max(min_weight.recip()) <= MAX_RANGE {
            return Ok(Self { magnitudes, output_count, range, block: None });
        }

        let (mut starts, mut indices, mut entries) = (vec![0], Vec::new(), Vec::<f64>::new());
        design.for_each_row(0..row_count as u32, |_, columns, values| {
            let scaled = Vec::from_iter(
                columns.iter().zip(values).map(|(&j, x)| x / magnitudes[j as usize]),
            );
            let max_entry = blas1::max_abs(&scaled);
            for (&j, x) in
                columns.iter().zip(scaled).filter(|(_, x)| x.abs() > NEGLIGIBLE * max_entry)
            {
                indices.push(j);
                entries.push(x / max_entry);
            }
            starts.push(entries.len() as u64);
        });
        let matrix = Matrix::sparse_owned(
            starts,
            indices,
            entries,
            (row_count, design.column_count()),
            Order::Rows,
        )
        .map_err(|error| Error::Invalid(error.to_string()))?;
        let weights = Vec::from_iter(weights.into_iter().map(|weight| f64::from(weight > 0.0)));
        let block =
            Block::new(Design::new(&matrix, false), block.targets().to_vec())?.weights(weights)?;
        Ok(Self { magnitudes, output_count, range, block: Some(block) })
    }

    /// Converts a direction in the copy's coefficients to the objective's.
    pub fn unscale_direction(&self, direction: &mut [f64]) {
        direction
            .iter_mut()
            .enumerate()
            .for_each(|(j, entry)| *entry /= self.magnitudes[j / self.output_count]);
    }

    /// Returns a direction without its negligible entries, which an outlier would magnify.
    pub fn remove_noise(&self, direction: &[f64]) -> Vec<f64> {
        let effects = Vec::from_iter(
            direction
                .iter()
                .enumerate()
                .map(|(j, entry)| entry * self.magnitudes[j / self.output_count]),
        );
        let threshold = NEGLIGIBLE * blas1::max_abs(&effects);
        direction
            .iter()
            .zip(effects)
            .map(|(&entry, effect)| if effect.abs() > threshold { entry } else { 0.0 })
            .collect()
    }
}
