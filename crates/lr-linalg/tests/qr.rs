//! The QR factor, where a Gram matrix would lose the digits.

use lr_linalg::{Cholesky, QrFactor};
use lr_runtime::blas1;

fn factor_rows<const N: usize>(rows: &[[f64; N]]) -> QrFactor {
    let mut qr = QrFactor::new(N);
    rows.iter().for_each(|row| qr.add_row(&mut row.clone()));
    qr
}

#[test]
fn a_huge_row_in_any_position_leaves_the_other_rows_digits() {
    // The Gram matrix is I + M²·11ᵀ, of which (1, −1) is an eigenvector with eigenvalue 1.
    for (position, outlier) in [(0, 1e10), (1, 1e30), (2, 1e200)] {
        let mut rows = vec![[1.0, 0.0], [0.0, 1.0]];
        rows.insert(position, [outlier; 2]);
        let mut solution = [1.0, -1.0];
        Cholesky::from_qr(factor_rows(&rows)).unwrap().solve(&mut solution);
        assert!(blas1::max_abs_difference(&solution, &[1.0, -1.0]) < 1e-14, "{solution:?}");
    }
}

#[test]
fn merged_and_selected_factors_have_the_gram_matrix_of_their_rows() {
    let mut qr = factor_rows(&[[1.0, 2.0, 0.0], [0.0, 1.0, 3.0]]);
    qr.merge(factor_rows(&[[2.0, 0.0, 1.0]]));
    let inverse = Cholesky::from_qr(qr.select_columns(&[2, 0])).unwrap().inverse();
    // Those two columns have the Gram matrix [[10, 2], [2, 5]].
    assert!(
        blas1::max_abs_difference(&inverse, &[5.0, -2.0, -2.0, 10.0].map(|x| x / 46.0)) < 1e-15
    );
}

#[test]
fn deflation_finds_a_dependent_column_and_spares_later_ones() {
    let mut qr = factor_rows(&[[0.1, 0.3, 1.0], [0.7, 2.1, 0.0]]);
    assert_eq!(qr.deflate(1e-13, |_, norm| 1e20 * norm), [1]);
    assert!(
        blas1::max_abs_difference(&qr.compute_null_vector(1, 1e-13), &[-3.0, 1.0, 0.0]) < 1e-14
    );
}

#[test]
fn with_ridge_adds_to_the_diagonal_of_the_gram_matrix() {
    let qr = factor_rows(&[[1.0, 2.0]]).with_ridge(&[4.0, 0.0]);
    // The sum is [[5, 2], [2, 4]].
    let inverse = Cholesky::from_qr(qr).unwrap().inverse();
    assert!(blas1::max_abs_difference(&inverse, &[4.0, -2.0, -2.0, 5.0].map(|x| x / 16.0)) < 1e-15);
}
