//! The vector `exp` and logarithms, against the standard library's.

use lr_runtime::exp_log::{exp, ln_1p, ln_of_sum};
use lr_runtime::{blas1, simd};
use proptest::prelude::*;

fn ulps(a: f64, b: f64) -> u64 {
    a.to_bits().abs_diff(b.to_bits())
}

proptest! {
    #![proptest_config(lr_testkit::seeded_config(20_000))]

    #[test]
    fn exp_is_within_two_ulps(x in prop_oneof![-708.0..709.0, -1.0..1.0]) {
        prop_assert!(ulps(exp(x), f64::exp(x)) <= 2);
    }

    #[test]
    fn logarithms_are_within_two_ulps(power in prop_oneof![-700.0..700.0, -2.0..2.0_f64]) {
        let x = f64::exp(power);
        prop_assert!(ulps(ln_of_sum(x, 0.0), x.ln()) <= 2);
        prop_assert!(ulps(ln_1p(x), x.ln_1p()) <= 2);
        prop_assert!(x >= 1.0 || ulps(ln_1p(-x), (-x).ln_1p()) <= 2);
    }
}

#[test]
fn exp_keeps_its_limits() {
    assert_eq!([exp(0.0), exp(-1e4), exp(f64::NEG_INFINITY)], [1.0, 0.0, 0.0]);
    assert!(exp(f64::NAN).is_nan());
}

#[test]
fn every_simd_level_gives_the_same_bits() {
    let x: Vec<f64> = (0..1001).map(|i| f64::from(i) * -0.037).collect();
    let run = || {
        let mut y = x.clone();
        blas1::update(&mut y, &x, |_, x| ln_1p(exp(x)));
        (blas1::dot(&x, &y), y)
    };
    for (name, level) in simd::levels() {
        assert_eq!(simd::with_level(level, run), run(), "{name}");
    }
}
