//! Random tables of numeric and categorical variables, in each kind of storage.

use lr_matrix::{Matrix, NO_COLUMN, Order};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Gumbel, StandardNormal};

/// The arguments of [`Matrix::mixed`].
#[derive(Debug, Clone)]
pub struct MixedTable {
    /// The number of rows.
    pub row_count: usize,
    /// The number of columns, dense and one-hot.
    pub column_count: usize,
    /// The dense columns, in ascending order.
    pub dense_columns: Vec<u32>,
    /// Their values, in row-major order.
    pub dense_values: Vec<f64>,
    /// The number of one-hot blocks.
    pub block_count: usize,
    /// Each row's column in each block.
    pub codes: Vec<u32>,
}

impl MixedTable {
    /// Generates `dense_count` standard normal columns and a one-hot block for each of
    /// `level_counts`, with the columns shuffled. Blocks of odd index have a reference level.
    pub fn generate(
        row_count: usize,
        dense_count: usize,
        level_counts: &[usize],
        seed: u64,
    ) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut column_count = 0;
        let mut allocate_columns = |count: usize| {
            column_count += count;
            column_count - count..column_count
        };
        let blocks = Vec::from_iter(
            (0..).zip(level_counts).map(|(index, count)| allocate_columns(count - index % 2)),
        );
        let dense_range = allocate_columns(dense_count);
        let mut columns = Vec::from_iter(0..column_count as u32);
        columns.shuffle(&mut rng);
        columns[dense_range.clone()].sort_unstable();

        let dense_values = StandardNormal.sample_iter(&mut rng).take(row_count * dense_count);
        let dense_values = dense_values.collect();
        let mut codes = Vec::with_capacity(row_count * blocks.len());
        for (block, &count) in (0..row_count).flat_map(|_| blocks.iter().zip(level_counts)) {
            let column = columns[block.clone()].get(rng.random_range(0..count));
            codes.push(column.copied().unwrap_or(NO_COLUMN));
        }
        let (dense_columns, block_count) = (columns[dense_range].to_vec(), blocks.len());
        Self { row_count, column_count, dense_columns, dense_values, block_count, codes }
    }

    /// Samples a class for each row from a multinomial model with random coefficients.
    pub fn sample_labels(&self, class_count: usize, seed: u64) -> Vec<u32> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let coefficients = (0..self.column_count * class_count).map(|_| rng.random::<f64>() - 0.5);
        let (coefficients, noise) = (Vec::from_iter(coefficients), Gumbel::new(0.0, 1.0));
        let noise = noise.expect("the scale is positive");
        let sample_label = |row: usize| {
            let utilities = (0..class_count).map(|k| {
                let terms = self.iter_entries(row);
                let score: f64 =
                    terms.map(|(j, x)| x * coefficients[j as usize * class_count + k]).sum();
                (score + noise.sample(&mut rng), k as u32)
            });
            utilities.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, class)| class)
        };
        (0..self.row_count).map(sample_label).collect()
    }

    /// Borrows the table as a mixed matrix.
    pub fn to_mixed(&self) -> Matrix<'_> {
        let shape = (self.row_count, self.column_count);
        Matrix::mixed(&self.dense_columns, &self.dense_values, self.block_count, &self.codes, shape)
            .expect("the table is valid")
    }

    /// Copies the table to a CSR matrix.
    pub fn to_csr(&self) -> Matrix<'static> {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in 0..self.row_count {
            let mut entries = Vec::from_iter(self.iter_entries(row));
            entries.sort_by_key(|&(column, _)| column);
            indices.extend(entries.iter().map(|&(column, _)| column));
            values.extend(entries.iter().map(|&(_, value)| value));
            starts.push(values.len() as u64);
        }
        let shape = (self.row_count, self.column_count);
        Matrix::sparse_owned(starts, indices, values, shape, Order::Rows)
            .expect("the table is valid")
    }

    /// Returns every entry, zeros included, in row-major order.
    pub fn to_dense_values(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.row_count * self.column_count];
        for (row, row_values) in values.chunks_mut(self.column_count.max(1)).enumerate() {
            self.iter_entries(row).for_each(|(column, value)| row_values[column as usize] = value);
        }
        values
    }

    fn iter_entries(&self, row: usize) -> impl Iterator<Item = (u32, f64)> {
        let values = &self.dense_values[row * self.dense_columns.len()..];
        let codes = self.codes[row * self.block_count..][..self.block_count].iter();
        let one_hot_entries = codes.filter(|&&code| code != NO_COLUMN).map(|&code| (code, 1.0));
        self.dense_columns.iter().copied().zip(values.iter().copied()).chain(one_hot_entries)
    }
}
