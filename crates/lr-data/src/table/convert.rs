//! Typed Arrow arrays as numbers or as text. Every interface converts them here, and so in the same way.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, Float32Array};
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, Utc};
use lr_runtime::simd::vectorized;

use super::dictionary::DictionaryColumn;
use crate::value_type::{UUID_LENGTH, format_timestamp};

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
/// Up to these, an integer and a power of ten are exact in `f64`, so their quotient is correctly rounded.
const MAX_EXACT_INTEGER: u128 = 1 << f64::MANTISSA_DIGITS;
const MAX_EXACT_EXPONENT: i8 = 22;
/// Values are tested this many at a time, in a loop with no branch.
const NARROWING_BLOCK_LENGTH: usize = 256;

fn map_values<T: ArrowPrimitiveType, O>(
    array: &dyn Array,
    convert: impl Fn(T::Native) -> O,
) -> Vec<O> {
    array.as_primitive::<T>().values().iter().map(|&value| convert(value)).collect()
}

/// Applies `$convert` to each stored integer of an array whose values are integers of up to 64 bits.
macro_rules! map_integers {
    ($array:expr, |$value:ident| $convert:expr) => {{
        use {DataType::*, TimeUnit::*};
        map_integers!(@match $array, |$value| $convert,
            Int8 => Int8Type, Int16 => Int16Type, Int32 => Int32Type, Int64 => Int64Type,
            UInt8 => UInt8Type, UInt16 => UInt16Type, UInt32 => UInt32Type, UInt64 => UInt64Type,
            Date32 => Date32Type, Date64 => Date64Type,
            Time32(Second) => Time32SecondType, Time32(Millisecond) => Time32MillisecondType,
            Time64(Microsecond) => Time64MicrosecondType, Time64(Nanosecond) => Time64NanosecondType,
            Timestamp(Second, _) => TimestampSecondType, Timestamp(Millisecond, _) => TimestampMillisecondType,
            Timestamp(Microsecond, _) => TimestampMicrosecondType, Timestamp(Nanosecond, _) => TimestampNanosecondType,
            Duration(Second) => DurationSecondType, Duration(Millisecond) => DurationMillisecondType,
            Duration(Microsecond) => DurationMicrosecondType, Duration(Nanosecond) => DurationNanosecondType,
            Decimal32(..) => Decimal32Type, Decimal64(..) => Decimal64Type)
    }};
    (@match $array:expr, |$value:ident| $convert:expr, $($pattern:pat => $type:ty),*) => {
        match $array.data_type() {
            $($pattern => Some(map_values::<$type, _>($array, |$value| $convert)),)*
            _ => None,
        }
    };
}

/// Returns a type that holds the values of both types. Strings hold any value.
pub fn unify_array_types(first: &DataType, second: &DataType) -> DataType {
    let fits_int64 =
        |data_type: &DataType| data_type.is_integer() && *data_type != DataType::UInt64;
    match (first, second) {
        (DataType::Null, other) | (other, DataType::Null) => other.clone(),
        _ if first == second => first.clone(),
        _ if fits_int64(first) && fits_int64(second) => DataType::Int64,
        (float, other) | (other, float) if float.is_floating() && other.is_numeric() => {
            DataType::Float64
        }
        _ => DataType::LargeUtf8,
    }
}

/// Returns each row's stored integer, with an arbitrary value for a null.
pub fn to_stored_integers(array: &dyn Array) -> Option<Vec<i128>> {
    match array.data_type() {
        DataType::Boolean => Some(array.as_boolean().values().iter().map(i128::from).collect()),
        DataType::Decimal128(..) => Some(map_values::<Decimal128Type, _>(array, |value| value)),
        _ => map_integers!(array, |value| value.into()),
    }
}

/// Returns the stored units per second of a temporal type other than `Date32`.
fn get_units_per_second(data_type: &DataType) -> Option<i64> {
    use DataType::*;
    let unit = match data_type {
        Date64 => TimeUnit::Millisecond,
        Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit) => *unit,
        _ => return None,
    };
    Some(match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOSECONDS_PER_SECOND,
    })
}

fn parse_scaled(unscaled: impl std::fmt::Display, scale: i8) -> f64 {
    format!("{unscaled}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN)
}

fn scale_decimal(unscaled: i128, scale: i8) -> f64 {
    match unscaled.unsigned_abs() <= MAX_EXACT_INTEGER && (0..=MAX_EXACT_EXPONENT).contains(&scale)
    {
        true => unscaled as i64 as f64 / 10_i128.pow(scale as u32) as f64,
        false => parse_scaled(unscaled, scale),
    }
}

/// Returns a numeric or temporal array's values, with NaN for a null. Times are in seconds, and a
/// float32 is widened exactly.
pub fn to_floats(array: &dyn Array) -> Cow<'_, [f64]> {
    let mut values = match *array.data_type() {
        DataType::Float64 => Cow::Borrowed(&array.as_primitive::<Float64Type>().values()[..]),
        DataType::Float32 => map_values::<Float32Type, _>(array, f64::from).into(),
        DataType::Float16 => map_values::<Float16Type, _>(array, f64::from).into(),
        DataType::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        DataType::Decimal256(_, scale) => {
            map_values::<Decimal256Type, _>(array, |value| parse_scaled(value, scale)).into()
        }
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale) => to_stored_integers(array)
            .into_iter()
            .flatten()
            .map(|value| scale_decimal(value, scale))
            .collect(),
        DataType::Date32 => {
            map_values::<Date32Type, _>(array, |days| (i64::from(days) * SECONDS_PER_DAY) as f64)
                .into()
        }
        _ => map_integers!(array, |value| value as f64)
            .unwrap_or_else(|| vec![f64::NAN; array.len()])
            .into(),
    };
    if let Some(divisor) = get_units_per_second(array.data_type()) {
        values.to_mut().iter_mut().for_each(|value| *value /= divisor as f64);
    }
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        let values = values.to_mut();
        (!nulls.inner()).set_indices().for_each(|row| values[row] = f64::NAN);
    }
    values
}

/// Returns `values` in half the memory, if each is exact in `f32`, as most counts and codes are.
pub fn narrow_floats(values: &[f64]) -> Option<ArrayRef> {
    // A larger value may have been rounded from an integer.
    let is_exact = |value: f64| {
        (f64::from(value as f32) == value) & (value.abs() < MAX_EXACT_INTEGER as f64)
            | value.is_nan()
    };
    let narrow = || {
        Arc::new(Float32Array::from(Vec::from_iter(values.iter().map(|&value| value as f32))))
            as ArrayRef
    };
    vectorized(
        #[inline(always)]
        || {
            for block in values.chunks(NARROWING_BLOCK_LENGTH) {
                if block.iter().map(|&value| u64::from(!is_exact(value))).sum::<u64>() > 0 {
                    return false;
                }
            }
            true
        },
    )
    .then(narrow)
}

/// Returns the instant of a stored integer of a temporal type, if it is in chrono's range.
pub fn to_date_time(value: i128, data_type: &DataType) -> Option<DateTime<Utc>> {
    let value = i64::try_from(value).ok()?;
    let Some(divisor) = get_units_per_second(data_type) else {
        return DateTime::from_timestamp(value * SECONDS_PER_DAY, 0);
    };
    let nanoseconds = value.rem_euclid(divisor) * (NANOSECONDS_PER_SECOND / divisor);
    DateTime::from_timestamp(value.div_euclid(divisor), nanoseconds as u32)
}

fn format_integer(value: i128, data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Boolean => (value != 0).to_string(),
        Time32(_) | Time64(_) if let Some(time) = to_date_time(value, data_type) => {
            time.time().to_string()
        }
        Date32 | Date64 | Timestamp(..) if let Some(time) = to_date_time(value, data_type) => {
            format_timestamp(time)
        }
        _ => value.to_string(),
    }
}

fn format_bytes(bytes: &[u8], is_uuid: bool) -> Cow<'_, str> {
    if let (false, Ok(text)) = (is_uuid, str::from_utf8(bytes)) {
        return text.into();
    }
    let format_byte = |(index, byte): (usize, &u8)| {
        format!("{}{byte:02x}", if is_uuid && [4, 6, 8, 10].contains(&index) { "-" } else { "" })
    };
    bytes.iter().enumerate().map(format_byte).collect()
}

/// Returns the text of each row of an array that is not itself a dictionary.
pub fn to_dictionary(array: &dyn Array) -> DictionaryColumn {
    use DataType::*;
    let encode_bytes = |rows: &mut dyn Iterator<Item = Option<&[u8]>>| {
        DictionaryColumn::encode(rows, |bytes| {
            format_bytes(bytes, *array.data_type() == FixedSizeBinary(UUID_LENGTH))
        })
    };
    let encode_strings =
        |rows: &mut dyn Iterator<Item = Option<&str>>| DictionaryColumn::encode(rows, |text| text);
    match array.data_type() {
        Utf8 => encode_strings(&mut array.as_string::<i32>().iter()),
        LargeUtf8 => encode_strings(&mut array.as_string::<i64>().iter()),
        Utf8View => encode_strings(&mut array.as_string_view().iter()),
        Binary => encode_bytes(&mut array.as_binary::<i32>().iter()),
        LargeBinary => encode_bytes(&mut array.as_binary::<i64>().iter()),
        BinaryView => encode_bytes(&mut array.as_binary_view().iter()),
        FixedSizeBinary(_) => encode_bytes(&mut array.as_fixed_size_binary().iter()),
        // Integers keep every digit, so that large ids stay distinct.
        data_type
            if !matches!(data_type, Duration(_))
                && !matches!(data_type, Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) if *scale != 0)
                && let Some(values) = to_stored_integers(array) =>
        {
            let (nulls, key_count) = (array.nulls(), values.len());
            // Labels and codes are usually small, and then need no hashing.
            if array.null_count() == 0
                && values.iter().all(|value| (0..key_count as i128).contains(value))
            {
                let (codes, keys) = DictionaryColumn::compact_keys(
                    values.iter().map(|&value| value as usize),
                    key_count,
                );
                return DictionaryColumn::new(
                    codes,
                    keys.into_iter().map(|key| Some(format_integer(key as i128, data_type))),
                );
            }
            let keys = values
                .into_iter()
                .enumerate()
                .map(|(row, value)| nulls.is_none_or(|nulls| nulls.is_valid(row)).then_some(value));
            DictionaryColumn::encode(keys, |value| format_integer(value, data_type))
        }
        _ => {
            let values = to_floats(array);
            // Adding zero turns −0 into 0.
            let keys =
                values.iter().map(|value| (!value.is_nan()).then(|| (value + 0.0).to_bits()));
            DictionaryColumn::encode(keys, |bits| f64::from_bits(bits).to_string())
        }
    }
}
