//! The Hessian for coordinate descent, kept as columns of X and each row's curvature.

use lr_core::{Loss, QuadraticModel};
use lr_matrix::{ColumnSubset, Design};
use lr_runtime::blas1;

use crate::Block;
use crate::data::hessian::Curvature;

/// With `dz = Xd`, and a row's Hessian written as `diag(diagonal) − uuᵀ`, the partial derivative for
/// column `x` and output `k` is `x·(diagonal[k] ∘ dz[k]) − x·(u[k] ∘ mixed)`, where `mixed = Σₖ u[k] ∘
/// dz[k]`.
pub(crate) struct ColumnQuadratic<'a> {
    /// The rows and the coordinates' columns in them, if a pass is the fastest product.
    by_rows: Option<(&'a Block<'a>, Vec<usize>)>,
    /// A row-major copy of those columns alone, which the first such pass makes.
    row_copy: Option<Design<'static>>,
    columns: std::sync::Arc<ColumnSubset>,
    /// Each coordinate's position in `columns`, and its output.
    coordinates: Vec<(usize, usize)>,
    curvatures: Vec<f64>,
    diagonal: Vec<Vec<f64>>,
    coupling: Vec<Vec<f64>>,
    /// `diagonal[k] ∘ dz[k]`.
    products: Vec<Vec<f64>>,
    mixed: Vec<f64>,
}

impl<'a> ColumnQuadratic<'a> {
    /// `columns` is a copy of the columns `indices`, which include those of `on`. With `prefers_passes`, products read `block` instead of them.
    pub fn new(
        block: &'a Block<'a>,
        loss: &dyn Loss,
        scores: &[f64],
        on: &[usize],
        (indices, columns): (&[usize], std::sync::Arc<ColumnSubset>),
        prefers_passes: bool,
    ) -> Self {
        let (output_count, rows) = (loss.output_count(), block.targets.len());
        let locate = |j: &usize| {
            (indices.partition_point(|&column| column < j / output_count), j % output_count)
        };
        let coordinates = Vec::from_iter(on.iter().map(locate));
        let Curvature { mut diagonal, coupling } =
            block.curvature(loss, Some(scores), 0..rows, &Vec::from_iter(0..output_count));
        let curvatures = columns.map_in_parallel(&coordinates, |&(position, k)| {
            let mut sum = 0.0;
            columns.for_each(position, |row, x| sum += x * x * diagonal[k][row]);
            sum
        });
        for (diagonal, coupling) in diagonal.iter_mut().zip(&coupling) {
            blas1::update(diagonal, coupling, |a, u| a + u * u);
        }
        let mixed = vec![0.0; if output_count > 1 { rows } else { 0 }];
        Self {
            by_rows: (prefers_passes && output_count == 1).then(|| (block, on.to_vec())),
            row_copy: None,
            columns,
            coordinates,
            curvatures,
            diagonal,
            coupling,
            products: vec![vec![0.0; rows]; output_count],
            mixed,
        }
    }
}

impl QuadraticModel for ColumnQuadratic<'_> {
    fn curvature(&self, j: usize) -> f64 {
        self.curvatures[j]
    }

    fn slope(&self, j: usize) -> f64 {
        let (position, k) = self.coordinates[j];
        let mut slope = self.columns.dot(position, &self.products[k]);
        if let Some(coupling) = self.coupling.get(k) {
            self.columns.for_each(position, |row, x| slope -= x * coupling[row] * self.mixed[row]);
        }
        slope
    }

    fn update_coordinate(&mut self, j: usize, change: f64) {
        let (position, k) = self.coordinates[j];
        self.columns.add_weighted(position, change, &self.diagonal[k], &mut self.products[k]);
        if let Some(coupling) = self.coupling.get(k) {
            self.columns.add_weighted(position, change, coupling, &mut self.mixed);
        }
    }

    fn compute_slopes(&self, indices: &[usize]) -> Vec<f64> {
        self.columns.map_in_parallel(indices, |&j| self.slope(j))
    }

    fn multiply(&mut self, indices: &[usize], v: &[f64]) -> Vec<f64> {
        let Some((block, on)) = &self.by_rows else {
            self.set_step(indices, v);
            return self.compute_slopes(indices);
        };
        let design = self.row_copy.get_or_insert_with(|| block.design.select_columns(on));
        let v = blas1::scatter(v, indices, on.len());
        blas1::gather(&design.multiply_by_gram(&self.diagonal[0], &v), indices)
    }

    fn reset(&mut self) {
        self.products.iter_mut().chain([&mut self.mixed]).for_each(|list| list.fill(0.0));
    }
}
