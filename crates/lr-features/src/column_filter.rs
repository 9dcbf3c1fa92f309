//! Columns that would mislead a model. In a file sorted by outcome, a row number predicts perfectly.

use std::fmt;

use foldhash::HashSet;
use lr_data::{ChunkedTable, ColumnType, Error, Field};
use twox_hash::XxHash64;

/// With fewer rows, an ordinary column can look like an identifier by chance.
const MIN_ROWS: usize = 10;
/// Words that make a name such as `userid` an identifier's.
const ID_PREFIXES: [&str; 12] = [
    "row",
    "user",
    "customer",
    "client",
    "patient",
    "subject",
    "case",
    "account",
    "order",
    "loan",
    "member",
    "passenger",
];

/// Why a column was not used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DropReason {
    /// It has no name, as an exported index has not.
    UnnamedIndex,
    /// It counts the rows.
    RowCounter,
    /// It names rows or their owners, by its type, its name or its distinct values.
    Identifier,
    /// It holds dates.
    Date,
    /// Every value is missing.
    Empty,
    /// It holds lists, records or another type that has no single value.
    UnsupportedType,
}

/// What a column's name says.
#[derive(Clone, Copy, PartialEq)]
enum NameKind {
    /// Such as `id` or `job_ad_id`.
    Identifier,
    /// Such as `number` or `key`, which a measurement can be named too.
    PossibleIdentifier,
    Other,
}

impl DropReason {
    /// Whether the column tells rows apart, so that predictions should repeat it.
    pub fn identifies_rows(self) -> bool {
        matches!(self, Self::UnnamedIndex | Self::RowCounter | Self::Identifier)
    }

    /// Returns the reason to leave out the column at `index`, if there is one.
    pub(crate) fn detect(table: &ChunkedTable, index: usize) -> Result<Option<Self>, Error> {
        let field = &table.schema().fields()[index];
        if field.column_type == ColumnType::Unsupported {
            return Ok(Some(Self::UnsupportedType));
        }
        let name_kind = classify_name(&field.name);
        let scan = ColumnScan::run(table, index, name_kind)?;
        let is_unique = match name_kind {
            NameKind::Identifier if scan.are_all_integers && scan.has_non_indicator => true,
            NameKind::Other => {
                scan.present_count >= MIN_ROWS
                    && 10 * scan.distinct.estimate() > 9 * scan.present_count
            }
            _ => 2 * scan.distinct.estimate() > scan.present_count,
        };
        Ok(match field.column_type {
            _ if scan.present_count == 0 => Some(Self::Empty),
            _ if field.name.is_empty() || field.name.starts_with("Unnamed: ") => {
                Some(Self::UnnamedIndex)
            }
            _ if field.is_identifier => Some(Self::Identifier),
            _ if field.is_dictionary => None,
            _ if scan.is_counter && scan.present_count >= MIN_ROWS => Some(Self::RowCounter),
            ColumnType::Date => Some(Self::Date),
            ColumnType::Ambiguous if name_kind != NameKind::Identifier => None,
            _ => is_unique.then_some(Self::Identifier),
        })
    }
}

/// What a pass over one column found. The pass ends once the rest cannot matter.
struct ColumnScan {
    present_count: usize,
    /// Whether it counts up by one from 0 or 1.
    is_counter: bool,
    are_all_integers: bool,
    /// Whether any value is neither 0 nor 1.
    has_non_indicator: bool,
    distinct: DistinctCounter,
}

impl ColumnScan {
    fn run(table: &ChunkedTable, index: usize, name_kind: NameKind) -> Result<Self, Error> {
        let field: &Field = &table.schema().fields()[index];
        let is_numeric = field.column_type == ColumnType::Numeric;
        // Measurements with a stray word are an error to report, not an identifier.
        let counts_distinct = !field.is_dictionary
            && field.column_type != ColumnType::Date
            && (name_kind != NameKind::Other || !is_numeric);
        let mut scan = Self {
            present_count: 0,
            is_counter: is_numeric,
            are_all_integers: is_numeric,
            has_non_indicator: false,
            distinct: DistinctCounter::default(),
        };
        let mut previous = None;
        for chunk_index in 0..table.chunk_count() {
            let chunk = table.load_chunk(chunk_index, &[index])?;
            let column = chunk.get_column(index)?;
            scan.present_count += chunk.row_count() - column.find_missing_rows().len();
            match is_numeric.then(|| chunk.numbers(column)) {
                Some(Ok(values)) => {
                    let is_next = |&value: &f64| {
                        previous.replace(value).map_or(value == 0.0 || value == 1.0, |previous| {
                            value == previous + 1.0
                        })
                    };
                    scan.is_counter = scan.is_counter && values.iter().all(is_next);
                    for &value in values
                        .iter()
                        .take_while(|_| counts_distinct)
                        .filter(|value| !value.is_nan())
                    {
                        scan.are_all_integers &= value.fract() == 0.0;
                        scan.has_non_indicator |= value != 0.0 && value != 1.0;
                        if value.fract() == 0.0 {
                            scan.distinct.add(&value.to_le_bytes());
                        }
                    }
                }
                _ => {
                    (scan.is_counter, scan.are_all_integers) = (false, false);
                    if counts_distinct {
                        column
                            .to_dictionary()
                            .values()
                            .flatten()
                            .for_each(|text| scan.distinct.add(text.as_bytes()));
                    }
                }
            }
            if scan.present_count > 0 && !scan.is_counter && !counts_distinct {
                break;
            }
        }
        Ok(scan)
    }
}

/// A count of distinct values: exact for a few, and past that to about 1%, from a sample of their hashes.
#[derive(Default)]
struct DistinctCounter {
    hashes: HashSet<u64>,
    /// Only hashes with this many leading zeros are kept.
    sampling_bits: u32,
}

impl DistinctCounter {
    const MAX_HASHES: usize = 1 << 15;

    fn add(&mut self, value: &[u8]) {
        let hash = XxHash64::oneshot(0, value);
        if hash.leading_zeros() >= self.sampling_bits
            && self.hashes.insert(hash)
            && self.hashes.len() > Self::MAX_HASHES
        {
            self.sampling_bits += 1;
            self.hashes.retain(|hash| hash.leading_zeros() >= self.sampling_bits);
        }
    }

    fn estimate(&self) -> usize {
        self.hashes.len() << self.sampling_bits
    }
}

impl fmt::Display for DropReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::UnnamedIndex => "an unnamed index",
            Self::RowCounter => "a row counter",
            Self::Identifier => "an id",
            Self::Date => "dates",
            Self::Empty => "empty",
            Self::UnsupportedType => "an unsupported type",
        })
    }
}

fn classify_name(name: &str) -> NameKind {
    // "CustomerID" has the words "customer" and "id".
    let mut spaced = String::new();
    for (previous, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((previous.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    let words = Vec::from_iter(
        spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()),
    );
    match words[..] {
        [.., "id" | "identifier"] => NameKind::Identifier,
        [.., last]
            if last.strip_suffix("id").is_some_and(|prefix| ID_PREFIXES.contains(&prefix)) =>
        {
            NameKind::Identifier
        }
        [] | ["index" | "idx" | "row" | "rownames" | "rownum" | "obs"] | ["id", ..] => {
            NameKind::PossibleIdentifier
        }
        [.., "key" | "no" | "nr" | "number"] => NameKind::PossibleIdentifier,
        _ => NameKind::Other,
    }
}
