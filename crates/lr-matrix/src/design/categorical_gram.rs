//! The Gram matrix of mixed storage: dense × dense by the dense kernel, dense × one-hot by adding
//! up rows by code, and one-hot × one-hot by weighted counts.

use std::hint::select_unpredictable;

use faer::traits::RealField;
use fearless_simd::{Simd, dispatch, f64x4, prelude::*};
use lr_runtime::simd;

use crate::design::column_subset::ColumnSelection;
use crate::design::gram::{
    PANEL, Weighted, choose_panel_order, compute_dense_gram, compute_factor_scale,
};
use crate::storage::categorical::Mixed;
use crate::storage::index_set::IndexSet;
use crate::{Design, Order, Real};

/// A panel's rows are padded to a multiple of this, so that adding one has no scalar remainder.
const LANES: usize = 4;
/// The position of a coefficient that is not in the Gram matrix.
const NO_POSITION: u32 = u32::MAX;

/// The sums that involve one-hot coefficients, with each one-hot entry taken as 1.
struct CodeSums<'a> {
    mixed: &'a Mixed<'a>,
    output_count: usize,
    /// The pairs of a score and a block. A row has at most one non-zero entry for each.
    groups: Vec<(usize, usize)>,
    /// The position of each one-hot coefficient. The last column stands for `NO_COLUMN`.
    positions: Vec<u32>,
    /// The number of positions, dense ones included.
    size: usize,
    /// `size × size`. A row adds each pair on one side of the diagonal, which may be either.
    square: Vec<f64>,
    /// For each position, a sum of the panels' rows.
    dense_sums: Vec<[f64; LANES]>,
    /// The position and the factor of each of a panel's rows in each group, or `(0, 0.0)`.
    entries: Vec<(usize, f64)>,
}

impl CodeSums<'_> {
    /// Adds `rows`, given their `factors` and their weighted dense entries in `panel`.
    #[inline(always)]
    fn add_panel<S: Simd, U: Real>(&mut self, simd: S, rows: &[u32], factors: &[U], panel: &[U]) {
        let Self { mixed, output_count, size, .. } = *self;
        let (square, dense_sums) = (&mut self.square[..], &mut self.dense_sums[..]);
        let (entries, group_count) = (&mut self.entries[..], self.groups.len());
        let (index_set, (panel, _)) = (IndexSet::from_list(rows), panel.as_chunks::<LANES>());
        let vector_count = panel.len() / rows.len();
        let mut used_rows = [0; PANEL + 1];
        for (group, &(k, block)) in self.groups.iter().enumerate() {
            let (positions, factors, mut used_count) = (&self.positions[k..], &factors[k..], 0);
            mixed.for_each_row_in_blocks::<1>(index_set, block, |i, codes| {
                let position = positions[mixed.column_count.min(codes[0] as usize) * output_count];
                let is_used = position != NO_POSITION;
                entries[i * group_count + group] = (
                    select_unpredictable(is_used, position as usize, 0),
                    select_unpredictable(is_used, &factors[i * output_count], &U::default())
                        .widen(),
                );
                used_rows[used_count] = i;
                used_count += usize::from(is_used);
            });
            for &i in &used_rows[..used_count] {
                let row_entries = &entries[i * group_count..][..=group];
                let (position, factor) = row_entries[group];
                let slice = &mut square[position * size..][..size];
                row_entries.iter().for_each(|&(other, y)| slice[other] += factor * y);
                let sums = &mut dense_sums[position * vector_count..][..vector_count];
                for (sums, values) in sums.iter_mut().zip(&panel[i * vector_count..]) {
                    let values = f64x4::from_slice(simd, &values.map(U::widen));
                    (f64x4::from_slice(simd, sums) + values * factor).store_slice(sums);
                }
            }
        }
    }
}

impl Design<'_> {
    /// Returns a row-major square whose upper triangle is the Gram matrix of `weighted`.
    pub(crate) fn compute_mixed_gram<U: Real + RealField>(
        &self,
        mixed: &Mixed,
        weighted: &Weighted,
    ) -> Vec<f64> {
        let Weighted { factors, output_count, on, .. } = *weighted;
        let (size, intercept) = (on.len(), self.feature_count());
        let (dense_positions, code_positions): (Vec<usize>, Vec<usize>) =
            (0..size).partition(|&a| {
                on[a] / output_count == intercept || mixed.is_dense_column(on[a] / output_count)
            });
        let mut dense_on = Vec::from_iter(dense_positions.iter().map(|&a| on[a]));
        let subset = ColumnSelection::new(
            self,
            dense_on.iter().map(|coefficient| coefficient / output_count),
        )
        .reindex(&mixed.dense_columns);
        if code_positions.is_empty() {
            let order = choose_panel_order(size, Order::Rows);
            return compute_dense_gram::<_, U>(
                &mixed.dense,
                &subset,
                weighted,
                order,
                |_, _, _| (),
            );
        }
        let row_length = dense_on.len().next_multiple_of(LANES);
        dense_on.resize(row_length, intercept * output_count);

        let mut positions = vec![NO_POSITION; (intercept + 1) * output_count];
        code_positions.iter().for_each(|&a| positions[on[a]] = a as u32);
        let scores = (0..output_count)
            .filter(|&k| code_positions.iter().any(|&a| on[a] % output_count == k));
        let groups = Vec::from_iter(
            scores.flat_map(|k| (0..mixed.block_count).map(move |block| (k, block))),
        );
        let mut sums = CodeSums {
            mixed,
            output_count,
            entries: vec![(0, 0.0); PANEL * groups.len()],
            groups,
            positions,
            size,
            square: vec![0.0; size * size],
            dense_sums: vec![[0.0; LANES]; size * row_length / LANES],
        };
        let add_panel = |rows: &[u32], factors: &[U], panel: &[U]| {
            dispatch!(simd::level(), simd => sums.add_panel(simd, rows, factors, panel));
        };
        let dense_weighted = Weighted { on: &dense_on, ..*weighted };
        let dense_square =
            compute_dense_gram(&mixed.dense, &subset, &dense_weighted, Order::Rows, add_panel);

        // The sums have taken each one-hot entry as 1, and each factor divided by `scale`.
        let (scale, mut square) = (compute_factor_scale(factors), sums.square);
        let values =
            Vec::from_iter(code_positions.iter().map(|&a| self.scale_one(on[a] / output_count)));
        for (index, (&a, x)) in code_positions.iter().zip(&values).enumerate() {
            for (&b, y) in code_positions[index..].iter().zip(&values[index..]) {
                let count = square[a * size + b] + if a == b { 0.0 } else { square[b * size + a] };
                square[a * size + b] = count * (x * scale) * (y * scale);
            }
            let dense_sums = &sums.dense_sums.as_flattened()[a * row_length..];
            for (&b, sum) in dense_positions.iter().zip(dense_sums) {
                square[a.min(b) * size + a.max(b)] = sum * (x * scale) * scale;
            }
        }
        for (index, &a) in dense_positions.iter().enumerate() {
            let products = dense_positions.iter().zip(&dense_square[index * row_length..]);
            products.skip(index).for_each(|(&b, &product)| square[a * size + b] = product);
        }
        square
    }
}
