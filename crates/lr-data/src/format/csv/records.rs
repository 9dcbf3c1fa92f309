//! Which of a text's records are rows of its table, and which are errors.

use super::dialect::{has_text_after_quote, is_number};
use super::tokenizer::{Block, Record, Tokenizer, count_lines, unquote};
use crate::error::Error;
use crate::format::header::Header;
use crate::format::text_chunk::Text;

/// A block of this many cells stays in cache while its columns are parsed one by one.
const BLOCK_CELLS: usize = 1 << 13;
/// A block of a wide table has at least about this many rows.
const MIN_BLOCK_ROWS: usize = 16;
/// The number of ordinary rows that the lines of a multi-line record are compared with.
const COMPARED_ROWS: usize = 100;

/// Calls `consume` on blocks that hold only the table's rows. A row may lack trailing cells that have no name.
pub fn for_each_block(
    text: &Text,
    header: &Header,
    mut skipped_count: usize,
    mut consume: impl FnMut(&Block),
) -> Result<(), Error> {
    let (contents, column_count) = (&text.contents[..], header.names.len());
    let required_count = header
        .names
        .iter()
        .rposition(|name| !name.is_empty())
        .map_or(column_count, |last| last + 1);
    let locate = |message: String, line_index: u64| {
        Error::new(&text.name, message).at_line(text.line_offset + line_index + 1)
    };
    let (mut tokenizer, mut block) = (Tokenizer::new(contents, header.delimiter), Block::default());
    while tokenizer.read_block(
        &mut block,
        usize::MAX,
        BLOCK_CELLS.max(MIN_BLOCK_ROWS * column_count),
    ) {
        let mut row_count = 0;
        for index in 0..block.records.len() {
            let record = block.records[index];
            // A line of only `""` is how a missing cell is written in a table of one column.
            let is_blank = |cell: &str| {
                !cell.as_bytes().first().is_some_and(u8::is_ascii_alphanumeric)
                    && if column_count == 1 {
                        cell.trim().is_empty()
                    } else {
                        unquote(cell).trim().is_empty()
                    }
            };
            if skipped_count > 0 {
                skipped_count -= 1;
                continue;
            }
            if record.is_multiline && has_stray_quotes(contents, &block, record, header) {
                let line_count = count_lines(contents[block.get_record_range(record)].as_bytes());
                let last_line = text.line_offset + record.line_index + line_count + 1;
                let message = format!(
                    "a quote here and one on line {last_line} would join the rows between them into one cell"
                );
                return Err(locate(message, record.line_index).with_hint(
                    "Remove the stray quotes, or write each as two inside a quoted cell.",
                ));
            }
            let first_byte = contents.as_bytes()[block.get_cell_range(record.first_cell).start];
            if !first_byte.is_ascii_alphanumeric()
                && block.list_cells(contents, record).all(is_blank)
            {
                continue;
            }
            if record.cell_count != column_count
                && (record.cell_count < required_count
                    || !block.list_cells(contents, record).skip(column_count).all(is_blank))
            {
                let message = format!(
                    "this row has {} cells, but the first has {required_count}",
                    record.cell_count
                );
                return Err(locate(message, record.line_index));
            }
            block.records[row_count] = record;
            row_count += 1;
        }
        block.records.truncate(row_count);
        consume(&block);
    }
    match tokenizer.unclosed_quote_line {
        Some(line_index) => Err(locate("a quote is opened and never closed".into(), line_index)),
        None => Ok(()),
    }
}

/// Whether a record of several lines is really several rows. Without its quotes each line would
/// then be a row, and some column would hold numbers, or values that it has in other rows.
fn has_stray_quotes(contents: &str, block: &Block, record: Record, header: &Header) -> bool {
    let mut cells = block.list_cells(contents, record);
    if cells.any(|cell| cell.contains(['\n', '\r']) && has_text_after_quote(cell)) {
        return true;
    }
    let column_count = header.names.len();
    let lines = contents[block.get_record_range(record)].split(['\n', '\r']);
    let split_line = |line| {
        let cells = str::split(line, char::from(header.delimiter));
        Some(Vec::from_iter(cells.map(|cell| cell.trim_matches('"'))))
            .filter(|cells| cells.len() == column_count && column_count > 1)
    };
    let rows: Option<Vec<_>> = lines.filter(|line| !line.is_empty()).map(split_line).collect();
    let Some(rows) = rows else { return false };
    let other_rows = Vec::from_iter(
        (block.records.iter())
            .filter(|other| !other.is_multiline && other.cell_count == column_count)
            .take(COMPARED_ROWS)
            .map(|&other| Vec::from_iter(block.list_cells(contents, other))),
    );
    // Prose has a space after each comma, unless that groups thousands.
    let has_padding = |rows: &[Vec<&str>]| rows.iter().flatten().any(|cell| cell.starts_with(' '));
    let splits_number = |cells: &Vec<&str>| {
        cells[0].ends_with(|last: char| last.is_ascii_digit())
            && cells[1].bytes().take_while(u8::is_ascii_digit).count() == 3
    };
    if has_padding(&rows) && !has_padding(&other_rows)
        || column_count == 2 && rows.len() == 2 && rows.iter().any(splits_number)
    {
        return false;
    }
    (0..column_count).any(|index| {
        let is_typical = |cell: &&str| {
            is_number(cell)
                || !cell.is_empty()
                    && other_rows.iter().any(|cells| cells[index].trim_matches('"') == *cell)
        };
        let typical_count = rows.iter().map(|cells| cells[index]).filter(is_typical).count();
        typical_count > 1 && 2 * typical_count > rows.len()
    })
}
