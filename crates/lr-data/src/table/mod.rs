//! Typed tables. A [`Table`] is one chunk of Arrow arrays, and a [`ChunkedTable`](chunked::ChunkedTable) a sequence of them.

mod builder;
pub mod chunked;
pub mod column;
mod convert;
mod decimal_inference;
pub mod dictionary;
mod import;
mod parse_text;
mod parsed_chunk;
pub mod schema;
mod stored_chunk;
mod type_inference;
mod untyped;

use std::borrow::Cow;
use std::sync::Arc;

use column::Column;
use dictionary::DictionaryColumn;
use schema::{Field, Schema};

use crate::error::{Error, Location, quote};
use crate::parse_date::parse_timestamp;
use crate::parse_number::{DecimalSeparator, parse_boolean};
use crate::row_numbers::RowNumbers;
use crate::value_type::ValueType;

/// Some rows of one file or frame, column by column. A clone shares the arrays.
#[derive(Debug, Clone)]
pub struct Table {
    schema: Arc<Schema>,
    /// The columns that were loaded, and their ascending indices in the schema.
    columns: Vec<Column>,
    column_indices: Vec<usize>,
    origin: RowOrigin,
}

/// Where a chunk's rows are in their source.
#[derive(Debug, Clone)]
struct RowOrigin {
    source_name: Arc<str>,
    numbers: RowNumbers,
    has_lines: bool,
    /// The position of the previous file's last row.
    position_offset: u64,
}

impl RowOrigin {
    fn select(&self, rows: &[u32]) -> Self {
        Self {
            numbers: self.numbers.select(rows),
            source_name: Arc::clone(&self.source_name),
            ..*self
        }
    }
}

impl Table {
    /// The fields of the whole table.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.origin.numbers.count()
    }

    /// The columns that were loaded, in the schema's order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Returns the column that [`Schema::find_index`] finds.
    pub fn column(&self, name: &str) -> Result<&Column, Error> {
        self.get_column(self.schema.find_index(name)?)
    }

    /// Returns the column at `index` in the schema, or an error if it could not be read.
    pub fn get_column(&self, index: usize) -> Result<&Column, Error> {
        let field = &self.schema.fields()[index];
        let message = match (&field.value_type, self.column_indices.binary_search(&index)) {
            (ValueType::Unsupported(reason), _) => reason,
            (_, Ok(position)) => return Ok(&self.columns[position]),
            (_, Err(_)) => "it was not read",
        };
        Err(Error::new(&self.schema.name, message).in_column(&field.name))
    }

    /// Returns a copy of some rows.
    pub fn select(&self, rows: &[u32]) -> Self {
        self.map_columns(rows, |column| column.select(rows))
    }

    /// Returns a table of new columns, whose rows are reported at the locations of `rows`.
    pub fn map_columns(&self, rows: &[u32], map: impl FnMut(&Column) -> Column) -> Self {
        Self {
            schema: Arc::clone(&self.schema),
            columns: self.columns.iter().map(map).collect(),
            column_indices: self.column_indices.clone(),
            origin: self.origin.select(rows),
        }
    }

    /// Replaces the values of the column `name`.
    pub fn replace_numbers(&mut self, name: &str, values: Vec<f64>) -> Result<(), Error> {
        let replacement = self.column(name)?.with_numbers(values);
        let position =
            self.columns.iter().position(|column| Arc::ptr_eq(&column.field, &replacement.field));
        self.columns[position.expect("the column was just found")] = replacement;
        Ok(())
    }

    /// Returns a row's line or row number. Those of several files are numbered on from one another.
    pub fn get_position(&self, row: usize) -> u64 {
        self.origin.position_offset + self.get_row_number(row)
    }

    /// Returns a row's line or row number in its own file.
    pub fn get_row_number(&self, row: usize) -> u64 {
        self.origin.numbers.get(row)
    }

    /// Returns an error at one row.
    pub fn row_error(&self, row: usize, message: impl Into<String>) -> Error {
        let to_location = if self.origin.has_lines { Location::Line } else { Location::Row };
        Error::new(&self.origin.source_name, message).at(to_location(self.get_row_number(row)))
    }

    /// Returns an error at one cell.
    pub fn cell_error(&self, column: &Column, row: usize, message: impl Into<String>) -> Error {
        self.row_error(row, message).in_column(column.name())
    }

    /// Returns a column as finite numbers, with NaN where one is missing. Fails on any other value,
    /// and on a number that the file leaves ambiguous.
    pub fn numbers<'c>(&self, column: &'c Column) -> Result<Cow<'c, [f64]>, Error> {
        if let Some(dictionary) = column.as_dictionary() {
            let parse = |text: &str| parse_number(text.trim(), &column.field);
            return self.parse_values(column, &dictionary, parse).map(Cow::Owned);
        }
        if column.field.value_type == ValueType::Date && self.row_count() > 0 {
            return Err(self.cell_error(column, 0, "it holds dates, not numbers"));
        }
        let values = convert::to_floats(&column.array);
        // The text reader stores only finite values.
        if column.field.value_type == ValueType::Float
            && values.iter().fold(false, |any, value| any | value.is_infinite())
            && let Some(row) = values.iter().position(|value| value.is_infinite())
        {
            return Err(self.cell_error(
                column,
                row,
                format!("{} is not a finite number", values[row]),
            ));
        }
        Ok(values)
    }

    /// Returns a column of numbers, or of dates as seconds since 1970, with NaN where one is missing.
    /// A date in text must start with its year.
    pub fn times<'c>(&self, column: &'c Column) -> Result<Cow<'c, [f64]>, Error> {
        let Some(dictionary) = column.as_dictionary() else {
            return Ok(convert::to_floats(&column.array));
        };
        if column.field.column_type == schema::ColumnType::Numeric {
            return self.numbers(column);
        }
        let parse = |text: &str| {
            let number = || DecimalSeparator::Point.parse(text);
            parse_timestamp(text.trim()).or_else(number).ok_or(ParseFailure::NotTime)
        };
        self.parse_values(column, &dictionary, parse).map(Cow::Owned)
    }

    /// Parses each distinct value once.
    fn parse_values(
        &self,
        column: &Column,
        dictionary: &DictionaryColumn,
        parse: impl Fn(&str) -> Result<f64, ParseFailure>,
    ) -> Result<Vec<f64>, Error> {
        let parsed =
            Vec::from_iter(dictionary.values().map(|value| value.map_or(Ok(f64::NAN), &parse)));
        let get_value = |(row, &code): (usize, &u32)| {
            parsed[code as usize].map_err(|failure| {
                let (text, name) = (dictionary.get_text(code), column.name());
                let locate = |message: String| self.cell_error(column, row, message);
                match failure {
                    ParseFailure::NotNumber => {
                        locate(format!("{} is not a finite number", quote(text)))
                            .with_remedy("treat it as missing", "missing", text)
                            .with_remedy("fit the column as levels", "categorical", name)
                    }
                    ParseFailure::Ambiguous(separator) => {
                        let (fraction_separator, other) = if separator == DecimalSeparator::Point {
                            ("point", "comma")
                        } else {
                            ("comma", "point")
                        };
                        locate(format!(
                            "the {fraction_separator} in {} may mark decimals or thousands",
                            quote(text)
                        ))
                        .with_remedy("read it as a fraction", "decimal", fraction_separator)
                        .with_remedy(
                            "read it as thousands",
                            "decimal",
                            other,
                        )
                    }
                    ParseFailure::NotTime => locate(format!(
                        "{} is neither a number nor a date that starts with the year",
                        quote(text)
                    ))
                    .with_hint("Write dates as 2024-01-31, and times on a 24-hour clock."),
                }
            })
        };
        dictionary.codes().iter().enumerate().map(get_value).collect()
    }
}

#[derive(Clone, Copy)]
enum ParseFailure {
    NotNumber,
    /// The text has this separator, which may also group thousands.
    Ambiguous(DecimalSeparator),
    NotTime,
}

fn parse_number(text: &str, field: &Field) -> Result<f64, ParseFailure> {
    use DecimalSeparator::{Comma, Point};
    let value = match field.decimal {
        _ if type_inference::is_missing_number(text, &field.conventions) => Some(f64::NAN),
        _ if field.has_boolean_text => parse_boolean(text).map(f64::from),
        Some(separator) => separator.parse(text),
        None => match (Point.parse(text), Comma.parse(text)) {
            (Some(a), Some(b)) if a != b => {
                return Err(ParseFailure::Ambiguous(if text.contains('.') {
                    Point
                } else {
                    Comma
                }));
            }
            (point, comma) => point.or(comma),
        },
    };
    value.ok_or(ParseFailure::NotNumber)
}
