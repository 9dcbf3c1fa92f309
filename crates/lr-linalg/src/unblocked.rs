//! Cholesky kernels that need no dependency, on column-major matrices.

use lr_runtime::blas1::{axpy, dot, scale};

/// Overwrites the lower triangle of `matrix` with its factor. Returns `None` unless it is positive definite.
pub fn factor_in_place(matrix: &mut [f64], size: usize) -> Option<()> {
    for j in 0..size {
        let (earlier, rest) = matrix.split_at_mut(j * size);
        let column = &mut rest[j..size];
        earlier.chunks(size).for_each(|other| axpy(column, -other[j], &other[j..]));
        let pivot = Some(column[0]).filter(|&pivot| pivot > 0.0 && pivot.is_finite())?;
        scale(column, pivot.sqrt().recip());
    }
    Some(())
}

/// Returns the lower triangle of the inverse of the matrix that has this `factor`.
pub fn invert_from_factor(factor: &[f64], size: usize) -> Vec<f64> {
    let mut result = vec![0.0; size * size];
    // From the last column back, by the rows of `Lᵀ·A⁻¹ = L⁻¹` on and above the diagonal.
    for j in (0..size).rev() {
        let (diagonal, below) =
            (factor[j * (size + 1)], &factor[j * (size + 1) + 1..(j + 1) * size]);
        for i in (j..size).rev() {
            let right_side = if i == j { diagonal.recip() } else { 0.0 };
            let entry =
                (right_side - dot(below, &result[i * size + j + 1..(i + 1) * size])) / diagonal;
            (result[j * size + i], result[i * size + j]) = (entry, entry);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factor_and_inverse_of_the_minimum_matrix_have_closed_forms() {
        const SIZE: usize = 40;
        let mut matrix =
            Vec::from_iter((0..SIZE * SIZE).map(|k| (k / SIZE).min(k % SIZE) as f64 + 1.0));
        factor_in_place(&mut matrix, SIZE).unwrap();
        let inverse = invert_from_factor(&matrix, SIZE);
        for (i, j) in (0..SIZE).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let expected = match i - j {
                0 => 2.0 - f64::from(i == SIZE - 1),
                1 => -1.0,
                _ => 0.0,
            };
            assert_eq!((matrix[j * SIZE + i], inverse[j * SIZE + i]), (1.0, expected));
        }
    }

    #[test]
    fn an_indefinite_matrix_has_no_factor() {
        assert_eq!(factor_in_place(&mut [1.0, 2.0, 2.0, 1.0], 2), None);
    }
}
