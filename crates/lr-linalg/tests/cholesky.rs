//! The Cholesky factor at sizes that are divided into tiles.

use lr_linalg::Cholesky;
use lr_runtime::{blas1, thread_pool};

#[test]
fn a_large_factor_solves_the_minimum_matrix_alike_at_any_thread_count() {
    for size in [449, 1000] {
        // The matrix `min(i, j) + 1` maps `(2, −1, 0, …)` to the first unit vector.
        let matrix =
            Vec::from_iter((0..size * size).map(|k| (k / size).min(k % size) as f64 + 1.0));
        let solve = || {
            let mut solution = blas1::scatter(&[1.0], &[0], size);
            Cholesky::new(&matrix, &vec![0.0; size]).unwrap().solve(&mut solution);
            solution
        };
        let actual = thread_pool::with_thread_count(1, solve);
        assert!(
            blas1::max_abs_difference(&actual, &blas1::scatter(&[2.0, -1.0], &[0, 1], size)) < 1e-9
        );
        assert_eq!(thread_pool::with_thread_count(5, solve), actual);
    }
}
