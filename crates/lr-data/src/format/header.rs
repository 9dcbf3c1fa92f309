//! Finding the header of a text file or a sheet, below any title.

use std::sync::Arc;

use foldhash::HashSet;

use crate::error::{Error, quote};

/// The most columns in a table.
pub const MAX_COLUMNS: usize = 1_000_000;
/// The number of rows in which the header is looked for.
pub const HEADER_SEARCH_ROWS: usize = 20;

/// A text file's delimiter and column names.
#[derive(Debug)]
pub struct Header {
    pub delimiter: u8,
    pub names: Arc<[String]>,
}

/// Returns the column names, and the number of `rows` before the data. `rows` are the first ones, with trimmed cells.
pub fn find_header(
    source_name: &str,
    rows: &[Vec<String>],
    has_header: bool,
) -> Result<(Vec<String>, usize), Error> {
    let count_filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.is_empty()).count();
    let mut counts = Vec::from_iter(rows.iter().map(count_filled).filter(|&count| count > 0));
    counts.sort_unstable();
    let median_count = *counts
        .get(counts.len() / 2)
        .ok_or_else(|| Error::new(source_name, "the file is empty"))?;
    // A title or a comment fills far fewer cells than the rows do. An index column has no name.
    let is_header = |row: &Vec<String>| {
        let filled_count = count_filled(row);
        filled_count > 0
            && 2 * (filled_count + usize::from(row[0].is_empty())) > median_count
            && !(row[0].starts_with("# ") && row.len() < median_count)
    };
    let index = rows.iter().position(is_header).unwrap_or(0);
    let column_count = rows[index].len();
    check_column_count(source_name, column_count)?;
    if !has_header {
        // A first row with many missing cells is still a row.
        let is_data = |row: &Vec<String>| row.len() == column_count && count_filled(row) > 1;
        let names = (1..=column_count).map(|number| number.to_string());
        return Ok((names.collect(), rows[..index].iter().position(is_data).unwrap_or(index)));
    }
    check_distinct_names(source_name, &rows[index]).map_err(|error| {
        error.with_hint(
            "Give each column its own name, or pass `no_header` if the first row is data.",
        )
    })?;
    Ok((rows[index].clone(), index + 1))
}

pub fn check_column_count(source_name: &str, column_count: usize) -> Result<(), Error> {
    if column_count <= MAX_COLUMNS {
        return Ok(());
    }
    Err(Error::new(source_name, format!("{column_count} columns are past the limit of 1,000,000")))
}

pub fn check_distinct_names(source_name: &str, names: &[String]) -> Result<(), Error> {
    let mut seen = HashSet::default();
    match names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => {
            Err(Error::new(source_name, format!("two columns are named {}", quote(name))))
        }
        None => Ok(()),
    }
}
