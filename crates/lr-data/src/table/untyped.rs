//! How a model file with no schema reads a typed file: see [`ValueRules::Untyped`](crate::ValueRules::Untyped).

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, LargeStringArray};
use arrow_schema::{DataType, TimeUnit};

use super::convert::{to_date_time, to_floats, to_stored_integers};
use crate::options::ColumnRequest;

/// Returns the values that such a model was fitted to.
pub fn convert_untyped(array: ArrayRef, request: ColumnRequest) -> ArrayRef {
    let format_rows = |format: &dyn Fn(usize) -> Option<String>| -> ArrayRef {
        Arc::new(LargeStringArray::from_iter(
            (0..array.len()).map(|row| array.is_valid(row).then(|| format(row)).flatten()),
        ))
    };
    let format_times = |pattern: &str, unit: &TimeUnit| {
        let pattern =
            pattern.replace("%f", if *unit == TimeUnit::Microsecond { "%.6f" } else { "%.3f" });
        let values = to_stored_integers(&array).unwrap_or_default();
        format_rows(&|row| {
            Some(to_date_time(values[row], array.data_type())?.format(&pattern).to_string())
        })
    };
    match array.data_type() {
        DataType::Float32 => {
            let widen = |value: f32| value.to_string().parse().unwrap_or(f64::NAN);
            convert_untyped(
                Arc::new(array.as_primitive::<Float32Type>().unary(widen) as Float64Array),
                request,
            )
        }
        DataType::Float64 if request == ColumnRequest::Text => {
            let values = to_floats(&array);
            format_rows(&|row| (!values[row].is_nan()).then(|| format_float(values[row])))
        }
        DataType::Decimal128(_, 1..) => {
            format_rows(&|row| Some(array.as_primitive::<Decimal128Type>().value_as_string(row)))
        }
        DataType::Duration(_)
        | DataType::Timestamp(TimeUnit::Nanosecond, _)
        | DataType::Time64(TimeUnit::Nanosecond) => {
            let values = to_stored_integers(&array)
                .unwrap_or_default()
                .into_iter()
                .map(|value| value as i64);
            Arc::new(Int64Array::new(values.collect(), array.nulls().cloned()))
        }
        DataType::Timestamp(unit, _) => format_times("%Y-%m-%d %H:%M:%S%f +00:00", unit),
        DataType::Time32(unit) | DataType::Time64(unit) => format_times("%H:%M:%S%f", unit),
        _ => array,
    }
}

/// A level with three decimals was stored with a fourth.
fn format_float(value: f64) -> String {
    let digits = value.to_string();
    if digits.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3) {
        digits + "0"
    } else {
        digits
    }
}
