//! A text file's delimiter and header, from its first records.

use std::sync::Arc;

use foldhash::HashSet;

use super::formula::unescape_formula;
use super::tokenizer::{Block, Tokenizer, find_closing_quote, unquote};
use crate::error::Error;
use crate::format::header::{HEADER_SEARCH_ROWS, Header, find_header};
use crate::parse_number::DecimalSeparator;

/// Of delimiters that fit equally well, the last is chosen.
const DELIMITERS: [u8; 4] = *b"|,;\t";
/// The cells of a file of one column may have commas and semicolons outside quotes.
const SINGLE_COLUMN_DELIMITER: u8 = b'\t';
const SAMPLE_RECORDS: usize = 2 * HEADER_SEARCH_ROWS;
/// Enough for a header and one row at the limit on columns.
const SAMPLE_CELLS: usize = 1 << 21;
/// The cells of each record that are examined for numbers and quotes.
const EXAMINED_CELLS: usize = 32;

/// Returns the first records that are not empty, with their cells as written.
fn sample_records(text: &str, delimiter: u8, max_records: usize) -> Vec<Vec<&str>> {
    let mut block = Block::default();
    Tokenizer::new(text, delimiter).read_block(&mut block, max_records, SAMPLE_CELLS);
    block.records.iter().map(|&record| block.list_cells(text, record).collect()).collect()
}

pub fn is_number(cell: &str) -> bool {
    let cell = unquote(cell);
    [DecimalSeparator::Point, DecimalSeparator::Comma]
        .iter()
        .any(|separator| separator.parse(cell.trim()).is_some())
}

/// Whether text follows a cell's closing quote.
pub fn has_text_after_quote(cell: &str) -> bool {
    cell.starts_with('"')
        && find_closing_quote(cell.as_bytes(), 0)
            .is_some_and(|end| !cell[end + 1..].trim().is_empty())
}

/// Returns the delimiter that gives the most records the same number of cells.
pub fn detect_delimiter(text: &str) -> u8 {
    let scores = DELIMITERS
        .into_iter()
        .filter_map(|delimiter| Some((score_delimiter(text, delimiter)?, delimiter)));
    let splits_header = |&delimiter: &u8| {
        sample_records(text, delimiter, 1).first().is_some_and(|cells| cells.len() > 1)
    };
    (scores.max_by_key(|(score, _)| *score).map(|(_, delimiter)| delimiter))
        .or_else(|| is_space_delimited(text).then_some(b' '))
        .or_else(|| DELIMITERS.into_iter().rfind(splits_header))
        .unwrap_or(SINGLE_COLUMN_DELIMITER)
}

/// Returns the number of records with the most frequent cell count, the percentage of numbers in the
/// last of them, and that count. Returns `None` if `delimiter` leaves the text as one column.
fn score_delimiter(text: &str, delimiter: u8) -> Option<(usize, usize, usize)> {
    let records = sample_records(text, delimiter, SAMPLE_RECORDS);
    let count_records =
        |cell_count| records.iter().filter(|cells| cells.len() == cell_count).count();
    let cell_count =
        records.iter().map(Vec::len).max_by_key(|&count| (count_records(count), count))?;
    let regular = Vec::from_iter(
        (records.iter().filter(|cells| cells.len() == cell_count))
            .map(|cells| &cells[..cell_count.min(EXAMINED_CELLS)])
            .filter(|cells| !cells.iter().any(|cell| has_text_after_quote(cell))),
    );
    let last_cells = regular.last()?;
    let numeric_percent =
        100 * last_cells.iter().filter(|cell| is_number(cell)).count() / last_cells.len();
    // A first record of one cell is a title, or else the header of sentences or of decimal commas.
    let is_decimal = |cells: &&[&str]| DecimalSeparator::Comma.parse(&cells.join(",")).is_some();
    let is_one_column = cell_count == 1
        || records[0].len() == 1
            && (2 * regular.iter().filter(|cells| are_clauses(cells)).count() > regular.len()
                || delimiter == b',' && regular.iter().all(is_decimal));
    (!is_one_column).then_some((regular.len(), numeric_percent, cell_count))
}

/// Whether `cells` are one sentence, split at its punctuation: a space follows a delimiter, and none is a number.
fn are_clauses(cells: &[&str]) -> bool {
    cells[1..].iter().any(|cell| cell.starts_with(' ')) && !cells.iter().any(|cell| is_number(cell))
}

/// Whether the text is as R's `write.table` writes it. Prose has spaces too, so this asks for more evidence.
fn is_space_delimited(text: &str) -> bool {
    let records = sample_records(text, b' ', SAMPLE_RECORDS);
    let [header, rows @ ..] = &records[..] else { return false };
    let is_data_column = |index: usize| {
        rows.iter().all(|cells| cells[index].starts_with('"') || is_number(cells[index]))
    };
    let cell_count = rows.first().map_or(0, Vec::len);
    (header.len() > 1 || header[0].starts_with('"'))
        && cell_count > 1
        && [header.len(), header.len() + 1].contains(&cell_count)
        && rows.iter().all(|cells| cells.len() == cell_count)
        && (0..cell_count).any(is_data_column)
}

/// Whether each row starts with a row name that the header has no cell for, as R writes them.
fn has_row_names(header_length: usize, rows: &[Vec<&str>]) -> bool {
    let names = || rows.iter().map(|cells| cells[0]);
    let row_numbers = names().map(|name| name.parse::<u64>().ok()).collect::<Option<Vec<_>>>();
    // An unquoted decimal comma also adds a cell to each row.
    let are_names = names().all(|name| name.starts_with('"') || !is_number(name))
        || row_numbers.is_some_and(|numbers| {
            numbers.iter().zip(1..).all(|(&number, expected)| number == expected)
        });
    rows.iter().all(|cells| cells.len() == header_length + 1)
        && rows.iter().any(|cells| !cells[header_length].trim().is_empty())
        && HashSet::from_iter(names()).len() == rows.len()
        && are_names
        && (rows.len() > 1 || rows[0][0].starts_with('"'))
}

/// Returns the header, and the number of records before the data.
pub fn read_header(
    source_name: &str,
    text: &str,
    has_header: bool,
) -> Result<(Arc<Header>, usize), Error> {
    let delimiter = detect_delimiter(text);
    let records = sample_records(text, delimiter, HEADER_SEARCH_ROWS);
    let decode = |cell: &&str| unescape_formula(unquote(cell).trim()).to_string();
    let rows = Vec::from_iter(records.iter().map(|cells| cells.iter().map(decode).collect()));
    let (mut names, skipped_count) = find_header(source_name, &rows, has_header)?;
    if has_header && has_row_names(names.len(), &records[skipped_count..]) {
        names.insert(0, String::new());
    }
    Ok((Arc::new(Header { delimiter, names: names.into() }), skipped_count))
}
