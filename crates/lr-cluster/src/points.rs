//! The rows to cluster, and their distances to centers.

use std::borrow::Cow;

use lr_matrix::{Design, Matrix};
use lr_runtime::simd::vectorized;
use lr_runtime::{blas1, thread_pool};

use crate::Error;

/// The largest number of entries: eight gigabytes.
pub const MAX_ENTRIES: usize = 1_000_000_000;

/// Rows to cluster. Dense `f64` rows are borrowed, and any other matrix is copied to those.
pub struct Points<'a> {
    values: Cow<'a, [f64]>,
    pub(crate) columns: usize,
    /// Distances are computed about the mean, so that data far from the origin keeps its precision.
    pub(crate) mean: Vec<f64>,
    /// Each row's squared distance from the mean.
    pub(crate) norms: Vec<f64>,
}

impl<'a> Points<'a> {
    /// Checks that there are rows, and that they are finite.
    pub fn new(x: impl Into<Matrix<'a>>) -> Result<Self, Error> {
        let x = x.into();
        let (rows, columns) = x.shape();
        match rows * columns {
            0 => return Err(Error::Empty),
            entries if entries > MAX_ENTRIES => return Err(Error::TooLarge(entries)),
            _ => {}
        }
        let mean = Design::new(&x, false).multiply_transposed(&vec![1.0 / rows as f64; rows], 1);
        let values = x.dense_rows();
        let norms = thread_pool::map(values.chunks(4096 * columns), |part| {
            Vec::from_iter(part.chunks(columns).map(|row| blas1::squared_distance(row, &mean)))
        });
        let norms = norms.concat();
        if !blas1::sum(&norms).is_finite() {
            let overflows = |row: &[f64]| !blas1::dot(row, row).is_finite();
            return Err(Error::NotFinite(values.chunks(columns).position(overflows).unwrap_or(0)));
        }
        Ok(Self { values, columns, mean, norms })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.norms.len()
    }

    pub(crate) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// Calls `visit` on each tile of `rows`, with its squared distances to each center, center-major.
    /// Returns each task's accumulator, in order.
    pub(crate) fn distances<T: Default + Send>(
        &self,
        rows: &[u32],
        centres: &[f64],
        visit: impl Fn(&mut T, &[u32], &[f64]) + Sync,
    ) -> Vec<T> {
        // |x − c|² = |x − m|² − 2·x·(c − m) + 2·m·(c − m) + |c − m|².
        let count = centres.len() / self.columns;
        let (mut slopes, mut levels) = (centres.to_vec(), Vec::new());
        for slope in slopes.chunks_mut(self.columns) {
            blas1::update(slope, &self.mean, |c, m| -2.0 * (c - m));
            levels.push(blas1::dot(slope, slope) / 4.0 - blas1::dot(slope, &self.mean));
        }
        let mut w = vec![0.0; slopes.len()];
        blas1::transpose(&slopes, self.columns, &mut w);
        w.extend(levels);

        let x =
            Matrix::by_rows(&self.values, self.rows(), self.columns).expect("it has this shape");
        let design = Design::new(&x, true).select_rows(rows);
        let coefficients = design.pack_coefficients(&w, count);
        thread_pool::map(design.chunks(count, false), |chunk| {
            let (mut accumulator, mut squared_distances, mut norms) =
                (T::default(), Vec::new(), Vec::new());
            design.for_each_tile(chunk, |tile| {
                let rows = &rows[tile.rows()];
                squared_distances.resize(rows.len() * count, 0.0);
                tile.scores(&coefficients, &mut squared_distances);
                norms.clear();
                norms.extend(rows.iter().map(|&row| self.norms[row as usize]));
                vectorized(
                    #[inline(always)]
                    || {
                        for line in squared_distances.chunks_mut(rows.len()) {
                            for (squared_distance, norm) in line.iter_mut().zip(&norms) {
                                *squared_distance =
                                    blas1::max_ignoring_nan(0.0, *squared_distance + norm);
                            }
                        }
                    },
                );
                visit(&mut accumulator, rows, &squared_distances);
            });
            accumulator
        })
    }
}
