//! Extended-precision numbers.

use std::f64::consts::LN_2;

use dashu_float::FBig;

/// An operation rounds to the larger precision of its operands. A sum or product of two
/// [exact](from_f64) numbers is exact, and their quotient is not defined.
pub type Real = FBig;

/// Converts a finite `value` exactly.
pub fn from_f64(value: f64) -> Real {
    with_precision(Real::try_from(value).expect("the value is not NaN"), 0)
}

/// Converts `values` exactly, or returns `None` if one is not finite.
pub fn from_finite(values: &[f64]) -> Option<Vec<Real>> {
    values.iter().map(|&value| value.is_finite().then(|| from_f64(value))).collect()
}

/// Sets the precision in bits, where zero means exact.
pub fn with_precision(value: Real, precision: usize) -> Real {
    value.with_precision(precision).value()
}

pub fn to_f64(value: &Real) -> f64 {
    value.to_f64().value()
}

pub fn abs(value: &Real) -> Real {
    if *value < Real::ZERO { -value } else { value.clone() }
}

pub fn power_of_two(exponent: isize) -> Real {
    Real::ONE << exponent
}

pub fn sum(values: impl IntoIterator<Item = Real>) -> Real {
    values.into_iter().fold(Real::ZERO, |total, value| total + value)
}

pub fn dot(left: &[Real], right: &[Real]) -> Real {
    sum(left.iter().zip(right).map(|(a, b)| a * b))
}

/// Returns the index of the largest value.
pub fn argmax(values: &[Real]) -> usize {
    (0..values.len()).max_by_key(|&index| &values[index]).unwrap_or(0)
}

/// Sums all values but one, which avoids the cancellation in `total − values[excluded]`.
pub fn sum_except(values: &[Real], excluded: usize) -> Real {
    sum(values[..excluded].iter().chain(&values[excluded + 1..]).cloned())
}

/// Returns `ln(1 + x)` for `x ≥ 0`, to the precision of `f64` but with no overflow or underflow.
pub fn ln_1p(x: &Real) -> Real {
    let approximation = to_f64(x);
    if approximation < f64::EPSILON {
        return x.clone();
    }
    if approximation < f64::MAX.sqrt() {
        return from_f64(approximation.ln_1p());
    }
    let exponent = x.repr().exponent() + x.repr().digits() as isize;
    from_f64(to_f64(&(x * power_of_two(-exponent))).ln() + exponent as f64 * LN_2)
}
