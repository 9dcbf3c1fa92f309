//! `exp` and logarithms without branches or calls, so that loops over them
//! [vectorize](crate::simd::vectorized). They give the same bits at every SIMD level.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// `ln 2` truncated to 32 bits, so that its product with an exponent is exact.
const LN_2_HEAD: f64 = f64::from_bits(LN_2.to_bits() & !0x1F_FFFF);
/// The true `ln 2` less its head.
const LN_2_TAIL: f64 = 1.908_214_929_270_587_7e-10;
/// Adding `1.5·2⁵²` rounds to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// `eˣ` for `x ≤ 709`, within 2 ulps. It is zero below −708, where the result would be subnormal.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // 1/2!, 1/3!, …: on |r| ≤ ln(2)/2 the series has converged by then.
    const C: [f64; 12] = {
        let (mut terms, mut factorial, mut i) = ([0.0; 12], 1.0, 0);
        while i < 12 {
            factorial *= (i + 2) as f64;
            terms[i] = 1.0 / factorial;
            i += 1;
        }
        terms
    };
    let clamped = if x < -708.0 { -708.0 } else { x };
    let rounded = clamped * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = (clamped - k * LN_2_HEAD) - k * LN_2_TAIL;
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let sum_four = |i: usize| (C[i] + C[i + 1] * r) + (C[i + 2] + C[i + 3] * r) * r2;
    let series = 1.0 + (r + r2 * (sum_four(0) + r4 * (sum_four(4) + r4 * sum_four(8))));
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    if x < -708.0 { 0.0 } else { series * power }
}

/// `ln(1 + x)` for a finite `x > −1`, within 2 ulps.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    ln_of_sum(sum, x - (sum - 1.0))
}

/// `ln(x + remainder)` within 2 ulps, for a positive, normal, finite `x` and a `remainder` below its rounding.
#[inline(always)]
pub fn ln_of_sum(x: f64, remainder: f64) -> f64 {
    // 2/3, 2/5, …: the series of 2·atanh(s), for |s| ≤ 0.172.
    const C: [f64; 10] = {
        let (mut terms, mut i) = ([0.0; 10], 0);
        while i < 10 {
            terms[i] = 2.0 / (2 * i + 3) as f64;
            i += 1;
        }
        terms
    };
    // x = 2ᵏ·(1 + f), with 1 + f between √½ and √2.
    let exponent = x.to_bits().wrapping_add(1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let k = f64::from_bits(ROUNDER.to_bits() | exponent) - (ROUNDER + 1023.0);
    let inverse_power = f64::from_bits(2046_u64.wrapping_sub(exponent) << 52);
    let f = (x * inverse_power - 1.0) + remainder * inverse_power;
    let s = f / (2.0 + f);
    let t = s * s;
    let (t2, t4) = (t * t, (t * t) * (t * t));
    let sum_two = |i: usize| C[i] + C[i + 1] * t;
    let series_tail = t
        * ((sum_two(0) + sum_two(2) * t2)
            + t4 * ((sum_two(4) + sum_two(6) * t2) + t4 * sum_two(8)));
    // 2s = f − s·f, which keeps the rounding of s out of the leading term.
    k * LN_2_HEAD + (f - (s * (f - series_tail) - k * LN_2_TAIL))
}
