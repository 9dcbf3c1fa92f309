//! What a user or a model says about how to read a table.

use serde::{Deserialize, Serialize};

use crate::parse_number::{DecimalSeparator, has_leading_zero};

/// Cells of a text file that are missing in any column.
const DEFAULT_MISSING_VALUES: [&str; 3] = ["", "NA", "?"];
/// Cells that are missing among numbers, in any case. In other columns they are ordinary values.
pub const NUMERIC_MISSING_MARKERS: [&str; 13] =
    ["?", "nan", "null", "na", "n/a", "#n/a", "<na>", "none", "\\n", ".", "-", "–", "—"];

/// How a table's cells are written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conventions {
    /// The first row is data, and the columns are named by their numbers, from 1.
    #[serde(rename = "no_header")]
    pub no_header: bool,
    /// Values that are missing, besides nulls and a text file's empty cells, `NA` and `?`. Numbers
    /// match by value.
    #[serde(rename = "missing")]
    pub missing: Vec<String>,
    /// Cells, such as `NA`, that are levels or classes although they are missing by default. Among the
    /// values of a numeric feature they are still missing.
    #[serde(rename = "not_missing", skip_serializing_if = "Vec::is_empty")]
    pub not_missing: Vec<String>,
    /// The separator of numbers such as `1,234`. By default, whichever the other numbers show.
    #[serde(rename = "decimal")]
    pub decimal: Option<DecimalSeparator>,
    /// A text file's encoding, by its WHATWG label. By default it is detected.
    #[serde(skip)]
    pub encoding: Option<String>,
    /// A workbook's sheet, by name or by number from 1. By default the first visible one with cells.
    #[serde(skip)]
    pub sheet: Option<String>,
}

impl Conventions {
    /// Every text cell that is missing in any column.
    pub fn list_missing_values(&self) -> impl Iterator<Item = &str> {
        let is_missing = |text: &&str| text.is_empty() || !self.is_listed_as_value(text);
        let defaults = DEFAULT_MISSING_VALUES.into_iter().filter(is_missing);
        defaults.chain(self.missing.iter().map(String::as_str))
    }

    /// Whether `text` is a marker such as `NULL` or `-`, which is missing among numbers.
    pub fn is_numeric_missing_marker(&self, text: &str) -> bool {
        NUMERIC_MISSING_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
    }

    /// The entries of `missing` that are numbers.
    pub fn list_missing_numbers(&self) -> impl Iterator<Item = f64> {
        self.missing.iter().filter_map(|text| parse_any_number(text))
    }

    /// Whether `text` is a spelling of a number in `missing`.
    pub fn is_missing_by_value(&self, text: &str) -> bool {
        !self.missing.is_empty()
            && parse_any_number(text)
                .is_some_and(|value| self.list_missing_numbers().any(|listed| listed == value))
    }

    pub(crate) fn is_listed_as_value(&self, text: &str) -> bool {
        self.not_missing.iter().any(|value| value == text)
    }
}

fn parse_any_number(text: &str) -> Option<f64> {
    let number =
        DecimalSeparator::Point.parse(text).or_else(|| DecimalSeparator::Comma.parse(text));
    number.filter(|_| !has_leading_zero(text.as_bytes()))
}

/// How typed data is converted for a model, so that it matches the model's training data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValueRules {
    /// Strings are exact, and only nulls are missing.
    #[default]
    #[serde(rename = "typed")]
    Typed,
    /// Strings are read as a text file's cells are: trimmed, and missing if empty, `NA` or `?`.
    #[serde(rename = "text")]
    Text,
    /// As `Text`, with the conversions of a model file that stores no schema. A text cell is missing
    /// only in its listed spelling, and decimal commas in any column apply to all. A typed file's
    /// values are as the Parquet library prints them, so a float32 is its shortest decimal.
    #[serde(rename = "untyped")]
    Untyped,
}

/// What a model knows of its training data, and applies to new rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadingRules {
    /// How typed data is converted.
    #[serde(rename = "values")]
    pub values: ValueRules,
    /// The encoding of text that is not UTF-8, in place of detection.
    #[serde(rename = "encoding", default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The decimal separator of a file whose own numbers show none.
    #[serde(rename = "decimal", default, skip_serializing_if = "Option::is_none")]
    pub decimal: Option<DecimalSeparator>,
}

/// What a reader is to make of one column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnRequest {
    /// Nothing: it is not decoded, and cannot cause an error.
    Skip,
    /// Values of its declared or inferred type.
    Values,
    /// Numbers, whatever its type is.
    Numbers,
    /// Cells as they were written.
    Text,
    /// As `Text`, but `#N/A` is missing, and among numbers so is a marker such as `NULL`.
    Labels,
}

/// Everything that decides how one source is read.
#[derive(Clone, Copy)]
pub struct ReadOptions<'a> {
    /// The user's settings.
    pub conventions: &'a Conventions,
    /// The model's rules, or the default for training data.
    pub rules: &'a ReadingRules,
    /// The request for each column, from its index and name.
    pub request_column: &'a (dyn Fn(usize, &str) -> ColumnRequest + Sync),
}

/// Decides which cells are missing in any column.
pub(crate) struct MissingValues<'a> {
    pub conventions: &'a Conventions,
    /// Values that are missing in every spelling.
    pub numbers: Vec<f64>,
    /// Whether a listed number is missing only in its listed spelling.
    pub is_by_spelling: bool,
}

impl<'a> MissingValues<'a> {
    pub fn new(options: ReadOptions<'a>) -> Self {
        let is_by_spelling = options.rules.values == ValueRules::Untyped;
        let numbers = options.conventions.list_missing_numbers().filter(|_| !is_by_spelling);
        Self { conventions: options.conventions, numbers: numbers.collect(), is_by_spelling }
    }

    /// Whether the user listed `text`, or its value.
    pub fn is_listed(&self, text: &str) -> bool {
        self.conventions.missing.iter().any(|listed| listed == text)
            || !self.numbers.is_empty()
                && parse_any_number(text).is_some_and(|value| self.numbers.contains(&value))
    }

    /// Whether a trimmed cell of a text file is missing.
    pub fn contains(&self, text: &str) -> bool {
        self.conventions.list_missing_values().any(|missing| missing == text)
            || self.is_listed(text)
    }
}
