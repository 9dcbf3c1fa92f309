//! The types of values that a source can declare.

use arrow_schema::{DataType, Field};
use chrono::{DateTime, NaiveTime, Utc};
use serde::{Deserialize, Serialize};

/// The bytes of a UUID.
pub const UUID_LENGTH: i32 = 16;

/// The type of a column's values.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValueType {
    /// Cells of a text file, which have no declared type.
    #[serde(rename = "text")]
    Text,
    /// Read as 0 and 1.
    #[serde(rename = "boolean")]
    Boolean,
    /// Of any width, or a decimal with no fraction.
    #[serde(rename = "integer")]
    Integer,
    /// A float or a decimal.
    #[serde(rename = "float")]
    Float,
    /// Read as seconds.
    #[serde(rename = "duration")]
    Duration,
    /// A string, or bytes.
    #[serde(rename = "string")]
    String,
    /// A date, a timestamp or a time of day.
    #[serde(rename = "date")]
    Date,
    /// Sixteen bytes.
    #[serde(rename = "uuid")]
    Uuid,
    /// Arrow's null type, which has no values.
    #[serde(rename = "null")]
    Null,
    /// A type with no single value per row, or types that differ between files. It holds the reason.
    #[serde(skip)]
    Unsupported(String),
}

impl ValueType {
    pub(crate) fn from_field(field: &Field) -> Self {
        match field.extension_type_name() {
            Some("pandas.period") => Self::Date,
            _ => Self::from_data_type(field.data_type()),
        }
    }

    pub(crate) fn from_data_type(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Null => Self::Null,
            Boolean => Self::Boolean,
            Decimal32(_, ..=0) | Decimal64(_, ..=0) | Decimal128(_, ..=0) | Decimal256(_, ..=0) => {
                Self::Integer
            }
            _ if data_type.is_integer() => Self::Integer,
            _ if data_type.is_numeric() => Self::Float,
            Duration(_) => Self::Duration,
            FixedSizeBinary(UUID_LENGTH) => Self::Uuid,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView
            | FixedSizeBinary(_) => Self::String,
            Timestamp(..) | Date32 | Date64 | Time32(_) | Time64(_) => Self::Date,
            Dictionary(_, values) if !matches!(**values, Dictionary(..)) => {
                Self::from_data_type(values)
            }
            _ => Self::Unsupported(format!("its type, {data_type}, is not supported")),
        }
    }

    /// Whether its values are numbers.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Boolean | Self::Integer | Self::Float | Self::Duration)
    }

    /// Returns the type of a column that has both types, in different files.
    pub(crate) fn unify(&self, other: &Self) -> Self {
        use ValueType::*;
        match (self, other) {
            (Unsupported(_), _) | (_, Null) => self.clone(),
            (_, Unsupported(_)) | (Null, _) => other.clone(),
            _ if self == other => self.clone(),
            (Integer | Float | Duration, Integer | Float | Duration) => Float,
            (Text, _) | (_, Text) => Text,
            _ => Unsupported(format!("its type is {self:?} in one file and {other:?} in another")),
        }
    }
}

/// Returns the text of a timestamp as a level or an id. A time of midnight is left out.
pub fn format_timestamp(time: DateTime<Utc>) -> String {
    if time.time() == NaiveTime::MIN {
        time.date_naive().to_string()
    } else {
        time.naive_utc().to_string()
    }
}
