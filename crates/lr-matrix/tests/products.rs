//! Every storage, view and SIMD level, against loops over a plain table.

mod common;

use std::sync::Arc;

use common::assert_close;
use lr_matrix::{ColumnMoments, Design, Error, Matrix, Order, Precision, Scaling};
use lr_runtime::{simd, thread_pool};
use nalgebra::DMatrix;
use proptest::prelude::*;

/// Values that `f32` holds exactly, a third of them zero.
fn table(rows: usize, columns: usize, seed: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |i, j| match (i * 7919 + j * 104_729 + seed) * 31 % 96 {
        0..32 if j > 0 => 0.0,
        hash => (hash as f64 - 60.5) / 8.0 + if j == 0 { 4096.0 * (seed % 2) as f64 } else { 0.0 },
    })
}

fn storages(x: &DMatrix<f64>) -> Vec<Matrix<'static>> {
    let mut all = Vec::new();
    for (order, lines) in [(Order::Rows, x.transpose()), (Order::Columns, x.clone())] {
        let narrow = |values: &[f64]| values.iter().map(|&x| x as f32).collect::<Vec<f32>>();
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for line in lines.column_iter() {
            for (index, &value) in (0..).zip(line.iter()).filter(|(_, value)| **value != 0.0) {
                indices.push(index);
                values.push(value);
            }
            starts.push(values.len() as u64);
        }
        all.push(Matrix::dense_owned(lines.as_slice().to_vec(), x.shape(), order).unwrap());
        all.push(Matrix::dense_owned(narrow(lines.as_slice()), x.shape(), order).unwrap());
        all.push(
            Matrix::sparse_owned(
                starts.clone(),
                indices.clone(),
                narrow(&values),
                x.shape(),
                order,
            )
            .unwrap(),
        );
        all.push(Matrix::sparse_owned(starts, indices, values, x.shape(), order).unwrap());
    }
    all
}

proptest! {
    #![proptest_config(lr_testkit::seeded_config(40))]

    #[test]
    fn products_match_plain_loops(rows in 2..300_usize, columns in 1..70_usize, output_count in 1..13_usize, seed in 0..100_usize, thin: bool) {
        let x = table(rows, columns, seed);
        let picked: Vec<usize> = (0..rows).filter(|row| !thin || row % 3 != 1).collect();
        let (w, r) = (table(columns + 1, output_count, 2), table(picked.len(), output_count, 4));
        for (matrix, (_, level)) in storages(&x).iter().flat_map(|matrix| simd::levels().into_iter().map(move |level| (matrix, level))) {
            let mut design = Design::new(matrix, true);
            if thin {
                design = design.select_rows(&picked.iter().map(|&row| row as u32).collect::<Vec<_>>());
            }
            let scaling = Arc::new(Scaling::new(&ColumnMoments::from_design(&design), true, &[], |_| 0.0));
            let entry = |i: usize, j: usize| if j == columns { 1.0 } else { (x[(picked[i], j)] - scaling.centre(j)) * scaling.unit(j) };
            let (seen, design) = (DMatrix::from_fn(picked.len(), columns + 1, entry), design.scaled(scaling.clone()));
            prop_assert!(seen.amax() <= 12.0);
            simd::with_level(level, || {
                assert_close(&design.multiply(w.transpose().as_slice(), output_count), &(&seen * &w), 1e-11);
                assert_close(&design.multiply_transposed(r.as_slice(), output_count), &(r.transpose() * &seen), 1e-11);

                let some: Vec<usize> = (0..=columns).filter(|j| j % 4 != 1).collect();
                let (all_rows, chosen) = (Vec::from_iter(0..picked.len() as u32), seen.select_columns(&some));
                let weighted = DMatrix::from_diagonal(&r.column(0)) * &chosen;
                for (precision, tolerance) in [(Precision::Double, 1e-12), (Precision::Single, 1e-5)] {
                    let gram = design.gram(&all_rows, r.column(0).as_slice(), 1, &some, precision);
                    assert_close(&gram, &(weighted.transpose() * &weighted), tolerance);
                }
                assert_close(&design.select_columns(&some).multiply_transposed(r.as_slice(), output_count), &(r.transpose() * &chosen), 1e-11);
                assert_close(&design.kernel(&vec![1.0; columns + 1]), &(&seen * seen.transpose()), 1e-12);
                let (weights, v) = (r.column(0), w.column(0));
                let expected = seen.transpose() * DMatrix::from_diagonal(&weights) * &seen * w.columns(0, 1);
                assert_close(&design.multiply_by_gram(weights.as_slice(), v.as_slice()), &expected, 1e-11);
            });
        }
    }
}

#[test]
fn products_with_many_outputs_agree_across_storages() {
    for output_count in [16, 31] {
        let (x, w, r) =
            (table(250, 40, 0), table(40, output_count, 2), table(250, output_count, 4));
        for matrix in storages(&x) {
            let design = Design::new(&matrix, false).tiled_for(output_count);
            assert_close(
                &design.multiply(w.transpose().as_slice(), output_count),
                &(&x * &w),
                1e-12,
            );
            assert_close(
                &design.multiply_transposed(r.as_slice(), output_count),
                &(r.transpose() * &x),
                1e-12,
            );
        }
    }
}

#[test]
fn a_tiled_gram_matrix_has_the_same_bits_at_any_thread_count() {
    let (row_count, column_count) = (4200, 300);
    let x = table(row_count, column_count, 0);
    let (rows, columns) = (Vec::from_iter(0..row_count as u32), Vec::from_iter(0..column_count));
    let design = Design::new(
        &Matrix::dense(x.as_slice(), (row_count, column_count), Order::Columns).unwrap(),
        false,
    );
    let compute_gram = || design.gram(&rows, &vec![1.0; row_count], 1, &columns, Precision::Double);
    let gram = thread_pool::with_thread_count(1, compute_gram);
    assert_close(&gram, &x.tr_mul(&x), 1e-12);
    assert_eq!(thread_pool::with_thread_count(5, compute_gram), gram);
}

#[test]
fn affine_agrees_across_storages() {
    let (x, w) = (table(700, 30, 0), table(3, 30, 2));
    let expected = (&w * x.transpose()).add_scalar(0.5);
    storages(&x)
        .iter()
        .for_each(|matrix| assert_close(&matrix.affine(w.as_slice(), &[0.5; 3]), &expected, 1e-13));
}

#[test]
fn the_thread_count_changes_no_bit() {
    let x = table(20_000, 40, 0).map(|x| x / 3.0);
    let (r, rows) = (table(20_000, 1, 6).map(|x| x / 7.0), Vec::from_iter(0..20_000));
    for matrix in storages(&x) {
        let design = Design::new(&matrix, true);
        assert!(design.chunks(1, true).len() > 2);
        let run = || {
            (
                design.multiply_transposed(r.as_slice(), 1),
                design.gram(&rows, r.as_slice(), 1, &Vec::from_iter(0..41), Precision::Single),
            )
        };
        assert_eq!(thread_pool::with_thread_count(1, run), thread_pool::with_thread_count(7, run));
    }
}

#[test]
fn nalgebra_views_are_read_where_they_lie() {
    let x = table(9, 6, 0);
    let sums = |matrix: Matrix| matrix.affine(&vec![1.0; matrix.shape().1], &[0.0]);
    let (block, skipping) = (x.view((2, 1), (5, 3)), x.view_with_steps((0, 0), (4, 3), (1, 1)));
    assert_eq!(sums((&x).into()), x.column_sum().as_slice());
    assert_eq!(sums(block.into()), block.column_sum().as_slice());
    assert_eq!(sums(skipping.into()), skipping.column_sum().as_slice());
}

#[test]
fn unsorted_and_repeated_indices_add_up() {
    let matrix = Matrix::sparse(
        &[0_i64, 3, 3, 4],
        &[2_i64, 0, 2, 1],
        &[1.0, 2.0, 4.0, 8.0],
        (3, 3),
        Order::Rows,
    )
    .unwrap();
    assert_eq!(
        (matrix.entry_count(), matrix.affine(&[1.0, 10.0, 100.0], &[0.0])),
        (3, vec![502.0, 0.0, 80.0])
    );
}

#[test]
fn malformed_sparse_matrices_are_refused() {
    let faults: [(&[i32], &[i32]); 6] = [
        (&[0, 1], &[0, 1]),
        (&[0, 1, 2], &[0]),
        (&[0, 3, 2], &[0, 1]),
        (&[1, 1, 2], &[0, 1]),
        (&[0, 1, 2], &[0, 2]),
        (&[0, 1, 2], &[-1, 0]),
    ];
    for (starts, indices) in faults {
        assert!(
            matches!(
                Matrix::sparse(starts, indices, &[1.0, 1.0], (2, 2), Order::Rows),
                Err(Error::Malformed(_))
            ),
            "{starts:?} {indices:?}"
        );
    }
}
