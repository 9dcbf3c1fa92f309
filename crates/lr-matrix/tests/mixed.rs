//! Mixed storage, against dense arithmetic on the expanded matrix.

mod common;

use std::sync::Arc;

use common::assert_close;
use lr_matrix::{ColumnMoments, Design, Matrix, NO_COLUMN, Precision, Scaling};
use lr_runtime::{simd, thread_pool};
use lr_testkit::MixedTable;
use nalgebra::DMatrix;
use proptest::prelude::*;

fn build_factors(row_count: usize, column_count: usize) -> DMatrix<f64> {
    DMatrix::from_fn(row_count, column_count, |i, j| ((i * 37 + j * 101) as f64).sin())
}

proptest! {
    #![proptest_config(lr_testkit::seeded_config(150))]

    #[test]
    fn kernels_match_dense_arithmetic(
        row_count in 2..600_usize,
        dense_count in prop_oneof![0..10_usize, 30..40_usize],
        level_counts in prop::collection::vec(1..9_usize, 0..7),
        output_count in prop_oneof![1..2_usize, 2..11_usize],
        mean in prop::sample::select(vec![0.0, 3.0, 1e9]),
        seed: u64,
        is_subset: bool,
        is_scaled: bool,
    ) {
        let mut table = MixedTable::generate(row_count, dense_count, &level_counts, seed);
        table.dense_values.iter_mut().for_each(|value| *value += mean);
        // A column need not stay in one block.
        table.codes.chunks_mut(level_counts.len().max(1)).step_by(5).for_each(<[u32]>::reverse);
        let (matrix, column_count) = (table.to_mixed(), table.column_count);
        let x = DMatrix::from_row_slice(row_count, column_count, &table.to_dense_values());
        let rows = Vec::from_iter((0..row_count as u32).filter(|row| !is_subset || row % 3 != 1));
        let mut design = Design::new(&matrix, true);
        if is_subset {
            design = design.select_rows(&rows);
        }
        let mut expected = DMatrix::from_fn(rows.len(), column_count, |i, j| x[(rows[i] as usize, j)]);
        prop_assert_eq!(&*matrix.select_rows(&rows).dense_rows(), expected.transpose().as_slice().to_vec());
        if is_scaled {
            let scaling = Arc::new(Scaling::new(&ColumnMoments::from_design(&design), true, &[], |_| 0.0));
            expected = expected.map_with_location(|_, j, x| (x - scaling.centre(j)) * scaling.unit(j));
            let bounds = ColumnMoments::from_design(&design).compute_bounds(Some(&scaling), false);
            for (j, column) in expected.column_iter().enumerate() {
                prop_assert!(column.amax() <= bounds.max_entries[j] && column.norm() <= bounds.norms[j]);
            }
            design = design.scaled(scaling);
        }
        let expected = expected.insert_column(column_count, 1.0);
        let tolerance = 1e-12 * expected.amax();

        let (w, r) = (build_factors(column_count + 1, output_count), build_factors(rows.len(), output_count));
        let all_rows = Vec::from_iter(0..rows.len() as u32);
        let on = Vec::from_iter((0..w.len()).filter(|coefficient| coefficient % 7 != seed as usize % 9));
        let weighted = DMatrix::from_fn(rows.len(), on.len(), |i, a| expected[(i, on[a] / output_count)] * r[(i, on[a] % output_count)]);
        let expected_gram = weighted.tr_mul(&weighted);
        for (_, level) in simd::levels() {
            simd::with_level(level, || {
                assert_close(&design.multiply(w.transpose().as_slice(), output_count), &(&expected * &w), tolerance);
                assert_close(&design.multiply_transposed(r.as_slice(), output_count), &r.tr_mul(&expected), tolerance);
                assert_close(&design.squared().multiply_transposed(r.as_slice(), output_count), &r.tr_mul(&expected.map(|x| x * x)), tolerance);
                for (precision, tolerance) in [(Precision::Double, 1e-12), (Precision::Single, 1e-5)] {
                    assert_close(&design.gram(&all_rows, r.transpose().as_slice(), output_count, &on, precision), &expected_gram, tolerance);
                }
            });
        }

        let columns = Vec::from_iter((0..=column_count).filter(|j| j % 4 != 1));
        let products = r.tr_mul(&expected.select_columns(&columns));
        assert_close(&design.select_columns(&columns).multiply_transposed(r.as_slice(), output_count), &products, tolerance);
        let pulled = design.copy_columns(&columns);
        let dots = Vec::from_iter((0..columns.len()).map(|j| pulled.dot(j, r.column(0).as_slice())));
        assert_close(&dots, &products.rows(0, 1).into(), tolerance);

        let mut actual = DMatrix::zeros(rows.len(), column_count + 1);
        design.for_each_row(all_rows, |row, columns, values| {
            assert!(columns.is_sorted_by(|a, b| a < b) && columns.len() <= design.compute_max_row_length());
            columns.iter().zip(values).for_each(|(&j, &x)| actual[(row, j as usize)] = x);
        });
        prop_assert_eq!(actual, expected);
    }
}

#[test]
fn results_are_bit_identical_at_any_thread_count() {
    let table = MixedTable::generate(60_000, 5, &[16, 3, 40], 1);
    let (matrix, factors) = (table.to_mixed(), build_factors(60_000, 1));
    let design = Design::new(&matrix, true);
    assert!(design.chunks(1, true).len() > 2);
    let (rows, on) = (Vec::from_iter(0..60_000), Vec::from_iter(0..design.column_count()));
    let compute_products = || {
        let gram = design.gram(&rows, factors.as_slice(), 1, &on, Precision::Double);
        (design.multiply_transposed(factors.as_slice(), 1), gram)
    };
    assert_eq!(
        thread_pool::with_thread_count(1, compute_products),
        thread_pool::with_thread_count(7, compute_products)
    );
}

#[test]
fn non_finite_value_is_reported_with_its_column_in_the_matrix() {
    let matrix = Matrix::mixed(&[2], &[1.0, f64::INFINITY], 1, &[0, NO_COLUMN], (2, 3)).unwrap();
    assert_eq!((matrix.entry_count(), matrix.find_non_finite()), (3, Some((1, 2, f64::INFINITY))));
}

#[test]
fn invalid_parts_are_rejected_with_the_cause() {
    let cases: [(&[u32], &[u32], &str); 7] = [
        (&[0, 1], &[2, 3, NO_COLUMN, 4], "code 4 in row 1 is not less than the column count, 4"),
        (&[0, 1], &[NO_COLUMN, 1, 2, 3], "code 1 in row 0 is a dense column"),
        (&[0, 1], &[3, 2, 2, 2], "code 2 in row 1 is repeated"),
        (&[1, 1], &[2, 3, 2, 3], "dense_columns must be strictly ascending"),
        (&[1, 4], &[2, 3, 2, 3], "less than 4"),
        (&[0, 1], &[2, 3, 2], "3 values do not fill a matrix of 2 rows and 2 columns"),
        (&[0], &[2, 3, 2, 3], "4 values do not fill a matrix of 2 rows and 1 columns"),
    ];
    for (dense_columns, codes, expected) in cases {
        let error = Matrix::mixed(dense_columns, &[0.0; 4], 2, codes, (2, 4)).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
