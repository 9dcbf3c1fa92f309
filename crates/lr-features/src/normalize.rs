//! Which spellings are the same level.

use std::borrow::Cow;

use lr_data::{DecimalSeparator, Field, ValueType};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// How a cell is matched with a level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LevelMatching {
    /// By [`normalize_level`].
    #[default]
    #[serde(rename = "normalized")]
    Normalized,
    /// Character for character.
    #[serde(rename = "exact")]
    Exact,
    /// By value, so that `2.5` is `2.50`.
    #[serde(rename = "numeric")]
    Numeric,
}

impl LevelMatching {
    /// Returns the default for a column: spellings are merged only where a person may have typed them.
    pub fn for_field(field: &Field) -> Self {
        match field.value_type {
            ValueType::Integer | ValueType::Float | ValueType::Duration => Self::Numeric,
            ValueType::Boolean => Self::Normalized,
            _ if field.is_free_text => Self::Normalized,
            _ => Self::Exact,
        }
    }

    /// Returns what all the spellings of `text`'s level share.
    pub fn to_key(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Normalized => normalize_level(text).into(),
            // An integer keeps every digit.
            Self::Numeric if let Ok(integer) = text.parse::<i128>() => integer.to_string().into(),
            Self::Numeric if let Some(value) = parse_level_number(text) => {
                (value + 0.0).to_string().into()
            }
            Self::Exact | Self::Numeric => text.into(),
        }
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// Removes the differences of case and of Unicode's forms.
pub fn case_fold(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().collect::<String>().to_lowercase()
    }
}

/// Returns what the spellings of one value share: `Yes`, `YES` and `yes.`, or `2` and `2.0`.
pub fn normalize_level(text: &str) -> String {
    let text = case_fold(text.trim());
    let parts = text.split_once(['.', ',']).filter(|(_, fraction)| matches!(*fraction, "0" | "00"));
    let integer = parts.map_or(&text[..], |(integer, _)| integer);
    if integer.parse::<i64>().is_ok() {
        return integer.trim_start_matches('+').to_string();
    }
    let stem = text
        .strip_suffix('.')
        .filter(|stem| stem.ends_with(char::is_alphanumeric))
        .unwrap_or(&text);
    stem.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns a level's value, if its name is a number.
pub fn parse_level_number(name: &str) -> Option<f64> {
    DecimalSeparator::Point.parse(name).or_else(|| DecimalSeparator::Comma.parse(name))
}
