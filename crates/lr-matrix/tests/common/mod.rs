use lr_runtime::blas1;
use nalgebra::DMatrix;

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &DMatrix<f64>, tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    let error = blas1::max_abs_difference(actual, expected.as_slice());
    assert!(
        blas1::is_finite(actual) && error <= tolerance * (1.0 + expected.amax()),
        "off by {error}"
    );
}
