//! Parsing numbers of up to eight bytes, several at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f64x4, mask64x4, u64x4};

/// The cells that one call parses.
pub const LANES: usize = 4;
/// A one in each byte.
const ONES: u64 = u64::MAX / 0xFF;
/// A one in the last byte, which holds the units.
const LAST_BYTE: u64 = 1 << 56;

pub struct ShortDecimals<S: Simd> {
    /// NaN where the text is not a short decimal. The masks are false there.
    pub values: f64x4<S>,
    pub has_point: mask64x4<S>,
    /// See [`could_group_thousands`](crate::parse_number::could_group_thousands).
    pub could_group_thousands: mask64x4<S>,
}

/// Returns the numbers whose decimal digits are the bytes of little-endian words.
#[inline(always)]
fn combine_digits<S: Simd>(digits: u64x4<S>) -> f64x4<S> {
    /// Its unit in the last place is one, so an integer can be written into its significand.
    const TWO_TO_THE_52: f64 = (1_u64 << 52) as f64;
    let pairs = ((digits << 3) + (digits << 1) + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    let integers = (quads & u64::from(u32::MAX)) * 10_000 + (quads >> 32);
    (integers | TWO_TO_THE_52.to_bits()).bitcast::<f64x4<S>>() - TWO_TO_THE_52
}

/// Parses the first `lengths` bytes of little-endian `words`: an optional minus, and digits with at
/// most one point. It rejects an integer with a [leading zero](crate::parse_number::has_leading_zero).
#[inline(always)]
pub fn parse_short_decimals<S: Simd>(
    simd: S,
    words: u64x4<S>,
    lengths: u64x4<S>,
) -> ShortDecimals<S> {
    let is_short = ((lengths - 1) >> 3).simd_eq(0);
    let is_negative = (words & 0xFF).simd_eq(u64::from(b'-'));
    let words = is_negative.select(words >> 8, words);
    let lengths = is_negative.select(lengths - 1, lengths);
    let has_zero_first = (words & 0xFF).simd_eq(u64::from(b'0'));
    // Each byte becomes its digit, and the unused bytes become leading zeros.
    let unused_bits = ((u64x4::splat(simd, 8) - lengths) & 7) << 3;
    let digits = (words ^ (ONES * u64::from(b'0'))) << unused_bits;
    // A one in each byte that is not a digit. That must be the only point.
    let point = (((digits + ONES * (0x80 - 10)) | digits) >> 7) & ONES;
    let (has_point, integer_mask) = (!point.simd_eq(0), point - 1);
    let has_digits = !(lengths.simd_eq(0) | has_point & lengths.simd_eq(1));
    let is_valid = is_short
        & has_digits
        & (point & integer_mask).simd_eq(0)
        & ((digits ^ (ONES * u64::from(b'.' ^ b'0'))) & ((point << 8) - point)).simd_eq(0)
        & (!has_zero_first | has_point | is_negative | lengths.simd_eq(1));

    let magnitudes = if has_point.any_true() {
        let without_point = (digits & integer_mask) << 8 | digits & (!integer_mask << 8);
        // Both operands are exact, so the quotient is correctly rounded.
        combine_digits(has_point.select(without_point, digits))
            / combine_digits(has_point.select(point, u64x4::splat(simd, LAST_BYTE)))
    } else {
        combine_digits(digits)
    };
    let values = is_negative.select(-magnitudes, magnitudes);
    // Three digits after the point, and one to three before it.
    let has_group = point.simd_eq(LAST_BYTE >> 24) & !(lengths & 3).simd_eq(0);
    ShortDecimals {
        values: is_valid.select(values, f64x4::splat(simd, f64::NAN)),
        has_point: is_valid & has_point,
        could_group_thousands: is_valid & has_group & !has_zero_first,
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::parse_number::{could_group_thousands, has_leading_zero};

    fn parse_one<S: Simd>(simd: S, word: [u8; 8], length: usize) -> (u64, bool, bool) {
        let [words, lengths] =
            [u64::from_le_bytes(word), length as u64].map(|x| u64x4::splat(simd, x));
        let parsed = parse_short_decimals(simd, words, lengths);
        (
            parsed.values[0].to_bits(),
            parsed.has_point.all_true(),
            parsed.could_group_thousands.all_true(),
        )
    }

    proptest! {
        #![proptest_config(Config { cases: 50_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn short_decimals_match_the_standard_parser(
            word in prop::array::uniform8(prop::sample::select(&b"0123456789012345..-/:,\xC3"[..])),
            length in 0..=10_usize,
        ) {
            let bytes = word.get(..length).unwrap_or_default();
            let value = str::from_utf8(bytes).ok().and_then(|text| text.parse().ok());
            let value = value.filter(|_| !has_leading_zero(bytes));
            let has_point = value.is_some() && bytes.contains(&b'.');
            let is_ambiguous = has_point && could_group_thousands(bytes, b'.');
            let expected = (value.unwrap_or(f64::NAN).to_bits(), has_point, is_ambiguous);
            for (_, level) in lr_runtime::simd::levels() {
                prop_assert_eq!(dispatch!(level, simd => parse_one(simd, word, length)), expected);
            }
        }
    }
}
