//! Splitting separated text into records and cells.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};
use memchr::{memchr, memchr_iter, memrchr2};

/// The bytes that one vector comparison covers.
const WINDOW_BYTES: usize = 64;

/// One record: a line, or several if a quoted cell has line breaks.
#[derive(Debug, Clone, Copy)]
pub struct Record {
    /// The index in [`Block::cell_starts`] of its first cell.
    pub first_cell: usize,
    pub cell_count: usize,
    /// The number of lines before it.
    pub line_index: u64,
    /// Whether a quoted cell has a line break.
    pub is_multiline: bool,
}

/// Consecutive records. Their cells include any quotes.
#[derive(Debug, Default)]
pub struct Block {
    /// The offset of each cell, then that of the cell after them, then unused entries. A cell ends one
    /// byte before the next.
    cell_starts: Vec<usize>,
    pub records: Vec<Record>,
}

impl Block {
    #[inline(always)]
    pub fn get_cell_range(&self, cell_index: usize) -> Range<usize> {
        let starts = &self.cell_starts[cell_index..cell_index + 2];
        starts[0]..starts[1] - 1
    }

    pub fn list_cells<'a>(
        &self,
        text: &'a str,
        record: Record,
    ) -> impl Iterator<Item = &'a str> + Clone {
        (record.first_cell..record.first_cell + record.cell_count)
            .map(move |index| &text[self.get_cell_range(index)])
    }

    pub fn get_record_range(&self, record: Record) -> Range<usize> {
        let last_cell = record.first_cell + record.cell_count - 1;
        self.cell_starts[record.first_cell]..self.get_cell_range(last_cell).end
    }
}

pub struct Tokenizer<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    position: usize,
    line_index: u64,
    /// The line index of a quote that is never closed. The text is read as if it ended before that record.
    pub unclosed_quote_line: Option<u64>,
}

impl<'a> Tokenizer<'a> {
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        Self {
            bytes: text.as_bytes(),
            delimiter,
            position: 0,
            line_index: 0,
            unclosed_quote_line: None,
        }
    }

    /// Replaces `block` with the next records, until there are `max_records` or they have at least
    /// `max_cells` cells. Empty lines are skipped. Returns false if no record is left.
    pub fn read_block(&mut self, block: &mut Block, max_records: usize, max_cells: usize) -> bool {
        dispatch!(lr_runtime::simd::level(), simd => self.fill_block(simd, block, max_records, max_cells));
        !block.records.is_empty()
    }

    #[inline(always)]
    fn fill_block<S: Simd>(
        &mut self,
        simd: S,
        block: &mut Block,
        max_records: usize,
        max_cells: usize,
    ) {
        let (bytes, delimiter, Block { cell_starts, records }) =
            (self.bytes, self.delimiter, block);
        records.clear();
        // Unlike the vector's own length, this count stays in a register.
        let mut start_count = 1;
        cell_starts.resize(cell_starts.len().max(1), 0);
        cell_starts[0] = self.position;
        let mut record = Record {
            first_cell: 0,
            cell_count: 0,
            line_index: self.line_index,
            is_multiline: false,
        };
        let mut window_start = self.position;
        'windows: while window_start <= bytes.len() {
            if cell_starts.len() < start_count + WINDOW_BYTES {
                cell_starts.resize(2 * (start_count + WINDOW_BYTES), 0);
            }
            let cell_starts = &mut cell_starts[..];
            let mut mask = find_special_bytes(simd, &bytes[window_start..], delimiter);
            while mask != 0 {
                let offset = window_start + mask.trailing_zeros() as usize;
                mask &= mask - 1;
                // The end of the text ends a line.
                let byte = bytes.get(offset).copied().unwrap_or(b'\n');
                if byte == delimiter {
                    cell_starts[start_count] = offset + 1;
                    start_count += 1;
                } else if byte != b'"' {
                    let is_crlf_start = byte == b'\r' && bytes.get(offset + 1) == Some(&b'\n');
                    self.line_index += u64::from(!is_crlf_start);
                    record.cell_count = start_count - record.first_cell;
                    if offset > cell_starts[record.first_cell] {
                        records.push(record);
                    }
                    let first_cell = start_count;
                    cell_starts[start_count] = offset + 1;
                    start_count += 1;
                    record = Record {
                        first_cell,
                        cell_count: 0,
                        line_index: self.line_index,
                        is_multiline: false,
                    };
                    if records.len() >= max_records
                        || first_cell >= max_cells && !records.is_empty()
                    {
                        self.position = offset + 1;
                        return;
                    }
                } else if cell_starts[start_count - 1] == offset {
                    // Only a quote that starts a cell opens one. Usually the next special byte closes it.
                    let next = window_start + mask.trailing_zeros() as usize;
                    if mask != 0
                        && bytes.get(next) == Some(&b'"')
                        && bytes.get(next + 1) != Some(&b'"')
                    {
                        mask &= mask - 1;
                        continue;
                    }
                    let Some(end) = find_closing_quote(bytes, offset) else {
                        self.unclosed_quote_line = Some(self.line_index);
                        break 'windows;
                    };
                    let line_count = count_lines(&bytes[offset..end]);
                    self.line_index += line_count;
                    record.is_multiline |= line_count > 0;
                    window_start = end + 1;
                    continue 'windows;
                }
            }
            window_start += WINDOW_BYTES;
        }
        self.position = bytes.len() + 1;
    }
}

/// Returns one bit for each delimiter, quote or line break among the first bytes, and one for their end.
#[inline(always)]
fn find_special_bytes<S: Simd>(simd: S, bytes: &[u8], delimiter: u8) -> u64 {
    let window = match bytes.get(..WINDOW_BYTES) {
        Some(window) => u8x64::from_slice(simd, window),
        None => {
            let mut padded = [0; WINDOW_BYTES];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded[bytes.len()] = b'\n';
            u8x64::from_slice(simd, &padded)
        }
    };
    let line_breaks = window.simd_eq(b'\n') | window.simd_eq(b'\r');
    (line_breaks | window.simd_eq(delimiter) | window.simd_eq(b'"')).to_bitmask()
}

/// Returns the offset of the quote that closes the one at `start`. A doubled quote is an escaped one.
pub fn find_closing_quote(bytes: &[u8], start: usize) -> Option<usize> {
    let mut offset = start + 1;
    loop {
        offset += memchr(b'"', &bytes[offset..])?;
        if bytes.get(offset + 1) != Some(&b'"') {
            return Some(offset);
        }
        offset += 2;
    }
}

/// Returns the number of line breaks: LF, CRLF or CR.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr_iter(b'\r', bytes).filter(|offset| bytes.get(offset + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

/// Returns the offset after the last line break that is outside quotes, or zero.
pub fn find_records_end(bytes: &[u8], delimiter: u8) -> usize {
    let (mut end, mut start) = (0, 0);
    loop {
        let quote = memchr(b'"', &bytes[start..]).map_or(bytes.len(), |offset| start + offset);
        end = memrchr2(b'\n', b'\r', &bytes[start..quote]).map_or(end, |offset| start + offset + 1);
        let opens_cell = quote == 0 || [delimiter, b'\n', b'\r'].contains(&bytes[quote - 1]);
        start = match quote < bytes.len() {
            true if !opens_cell => quote + 1,
            true if let Some(closing) = find_closing_quote(bytes, quote) => closing + 1,
            _ => return end,
        };
    }
}

/// Removes a cell's quotes. It keeps any padding.
pub fn unquote(cell: &str) -> Cow<'_, str> {
    if !cell.starts_with('"') {
        // Padding before a quote hides the quote from the tokenizer.
        let quoted = cell.trim().strip_prefix('"').and_then(|inner| inner.strip_suffix('"'));
        return quoted.filter(|_| cell.starts_with(' ')).unwrap_or(cell).into();
    }
    let end = find_closing_quote(cell.as_bytes(), 0).unwrap_or(cell.len());
    match (&cell[1..end], cell.get(end + 1..).unwrap_or_default()) {
        (inner, "") if !inner.contains('"') => inner.into(),
        (inner, suffix) => (inner.replace("\"\"", "\"") + suffix).into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Returns the records, or `None` if a quote is never closed.
    fn read_records(text: &str, max_cells: usize) -> Option<Vec<Vec<String>>> {
        let (mut tokenizer, mut block) = (Tokenizer::new(text, b','), Block::default());
        let mut records = Vec::new();
        while tokenizer.read_block(&mut block, usize::MAX, max_cells) {
            for &record in &block.records {
                let start = block.get_record_range(record).start;
                assert_eq!(record.line_index, count_lines(&text.as_bytes()[..start]));
                records.push(
                    block.list_cells(text, record).map(|cell| unquote(cell).into()).collect(),
                );
            }
        }
        tokenizer.unclosed_quote_line.is_none().then_some(records)
    }

    proptest! {
        #![proptest_config(Config { cases: 5_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn records_match_the_csv_crate(
            tokens in prop::collection::vec(
                prop::sample::select(&["a", "é", "0123456789", ",", ",", "\"", "\"\"", "\n", "\r\n", "\r"][..]),
                0..120,
            ),
            max_cells in 1..40_usize,
        ) {
            let text = tokens.concat();
            let end = find_records_end(text.as_bytes(), b',');
            let text = if read_records(&text, max_cells).is_some() { &text } else { &text[..end] };
            let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
            let expected = Vec::from_iter(reader.records().map(|record| Vec::from_iter(record.unwrap().iter().map(String::from))));
            prop_assert_eq!(read_records(text, max_cells), Some(expected.clone()));
            let halves = [&text[..end], &text[end..]].map(|half| read_records(half, max_cells).unwrap());
            prop_assert_eq!(halves.concat(), expected);
        }
    }
}
