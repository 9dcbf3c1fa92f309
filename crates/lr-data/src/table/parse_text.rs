//! From a chunk of separated text to columns of floats or of dictionary-encoded text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::Float64Array;
use arrow_schema::DataType;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x4};
use foldhash::HashMap;
use lr_runtime::blas1;

use super::convert::narrow_floats;
use super::decimal_inference::NumberCounts;
use super::dictionary::DictionaryColumn;
use super::parsed_chunk::{ParsedChunk, ParsedColumn, UNDECLARED};
use super::type_inference::TypeEvidence;
use crate::error::Error;
use crate::format::csv::dialect::read_header;
use crate::format::csv::formula::unescape_formula;
use crate::format::csv::records::for_each_block;
use crate::format::csv::tokenizer::{Block, count_lines, unquote};
use crate::format::text_chunk::Text;
use crate::options::{ColumnRequest, MissingValues, ReadOptions};
use crate::parse_number::{could_group_thousands, has_leading_zero, parse_float};
use crate::short_decimal::{LANES, parse_short_decimals};

const WORD_BYTES: usize = size_of::<u64>();
/// The cells whose bytes are copied side by side, to be parsed in vectors.
const CELL_BATCH_SIZE: usize = 128;
/// The most slots in a text column's cache of recent codes.
const MAX_CACHE_SLOTS: usize = 1 << 11;
/// 2⁶⁴ over the golden ratio, for Fibonacci hashing.
const HASH_MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

pub fn parse_text(text: &Text, options: ReadOptions) -> Result<ParsedChunk, Error> {
    let (header, skipped_count) = match &text.header {
        Some(header) => (Arc::clone(header), 0),
        None => read_header(&text.name, &text.contents, !options.conventions.no_header)?,
    };
    let missing = MissingValues::new(options);
    let context = Context {
        contents: &text.contents,
        missing: &missing,
        parses_commas: header.delimiter != b',',
        row_capacity: (count_lines(text.contents.as_bytes()) as usize + 1)
            .min(text.contents.len() / header.names.len() + 1),
    };
    let requests = Vec::from_iter(
        header.names.iter().enumerate().map(|(index, name)| (options.request_column)(index, name)),
    );
    let mut builders =
        Vec::from_iter(requests.iter().map(|&request| ColumnBuilder::new(request, &context)));
    let mut line_numbers = Vec::with_capacity(context.row_capacity);
    for_each_block(text, &header, skipped_count, |block| {
        line_numbers
            .extend(block.records.iter().map(|record| text.line_offset + record.line_index + 1));
        builders
            .iter_mut()
            .enumerate()
            .for_each(|(index, builder)| builder.append(block, index, &context));
    })?;

    let mut reparsed = Vec::new();
    for (index, builder) in builders.iter_mut().enumerate() {
        if matches!(builder, ColumnBuilder::NeedsReparse) {
            *builder = ColumnBuilder::new(ColumnRequest::Text, &context);
            reparsed.push((index, builder));
        }
    }
    if !reparsed.is_empty() {
        for_each_block(text, &header, skipped_count, |block| {
            reparsed
                .iter_mut()
                .for_each(|(index, builder)| builder.append(block, *index, &context));
        })?;
    }
    Ok(ParsedChunk {
        source_name: Arc::clone(&text.name),
        names: Arc::clone(&header.names),
        columns: builders
            .into_iter()
            .zip(requests)
            .map(|(builder, request)| builder.finish(request, &missing))
            .collect(),
        row_numbers: line_numbers.into_iter().collect(),
        delimiter: Some(header.delimiter),
        encoding: text.encoding.map(|encoding| encoding.name()),
        is_text: true,
    })
}

struct Context<'a> {
    contents: &'a str,
    missing: &'a MissingValues<'a>,
    /// Whether a comma in a number is taken for a decimal one, until the whole table shows otherwise.
    parses_commas: bool,
    row_capacity: usize,
}

impl Context<'_> {
    /// Returns the eight bytes at `offset`, padded with zeros at the end of the text.
    #[inline(always)]
    fn load_word(&self, offset: usize) -> u64 {
        let bytes = self.contents.as_bytes();
        match bytes.get(offset..offset + WORD_BYTES).and_then(<[u8]>::as_array) {
            Some(&word) => u64::from_le_bytes(word),
            None => {
                std::hint::cold_path();
                bytes[offset..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
            }
        }
    }
}

/// Returns the byte range of each of a block's cells in one column.
#[inline(always)]
fn list_cell_ranges(block: &Block, column_index: usize) -> impl Iterator<Item = Range<usize>> {
    block.records.iter().map(move |record| match column_index < record.cell_count {
        true => block.get_cell_range(record.first_cell + column_index),
        false => 0..0,
    })
}

enum ColumnBuilder<'a> {
    Skipped,
    Floats(FloatBuilder),
    Text(TextBuilder<'a>),
    /// Text followed rows that were stored as floats.
    NeedsReparse,
}

impl<'a> ColumnBuilder<'a> {
    fn new(request: ColumnRequest, context: &Context) -> Self {
        match request {
            ColumnRequest::Skip => Self::Skipped,
            ColumnRequest::Values | ColumnRequest::Numbers => Self::Floats(FloatBuilder {
                values: Vec::with_capacity(context.row_capacity),
                allows_leading_zeros: request == ColumnRequest::Numbers,
                ..FloatBuilder::default()
            }),
            ColumnRequest::Text | ColumnRequest::Labels => Self::Text(TextBuilder {
                codes: Vec::with_capacity(context.row_capacity),
                ..TextBuilder::default()
            }),
        }
    }

    fn append(&mut self, block: &Block, column_index: usize, context: &Context<'a>) {
        match self {
            Self::Floats(builder) => {
                let is_first_block = builder.values.is_empty();
                match builder.append(block, column_index, context) {
                    Some(()) => {}
                    None if is_first_block => {
                        *self = Self::new(ColumnRequest::Text, context);
                        self.append(block, column_index, context);
                    }
                    None => *self = Self::NeedsReparse,
                }
            }
            Self::Text(builder) => builder.append(block, column_index, context),
            Self::Skipped | Self::NeedsReparse => {}
        }
    }

    fn finish(self, request: ColumnRequest, missing: &MissingValues) -> ParsedColumn {
        let evidence = TypeEvidence::new(UNDECLARED, request, true);
        match self {
            Self::Floats(builder) => builder.finish(evidence, missing),
            Self::Text(builder) => {
                ParsedColumn::from_dictionary(builder.finish(), evidence, missing)
            }
            Self::Skipped | Self::NeedsReparse => ParsedColumn { array: None, evidence },
        }
    }
}

#[derive(Default)]
struct FloatBuilder {
    values: Vec<f64>,
    allows_leading_zeros: bool,
    counts: NumberCounts,
    missing_count: usize,
    marker_count: usize,
}

impl FloatBuilder {
    /// Returns `None` at a cell that is neither a plain number nor missing.
    fn append(&mut self, block: &Block, column_index: usize, context: &Context) -> Option<()> {
        let is_by_spelling =
            context.missing.is_by_spelling && !context.missing.conventions.missing.is_empty();
        let mut values = std::mem::take(&mut self.values);
        let start = values.len();
        values.resize(start + block.records.len(), f64::NAN);
        if !is_by_spelling {
            let (ranges, values) = (list_cell_ranges(block, column_index), &mut values[start..]);
            dispatch!(lr_runtime::simd::level(), simd => self.parse_short_cells(simd, ranges, context, values));
        }
        if !blas1::is_finite(&values[start..]) {
            let cells = values[start..].iter_mut().zip(list_cell_ranges(block, column_index));
            for (value, range) in cells.filter(|(value, _)| value.is_nan()) {
                *value = self.parse_cell(&context.contents[range], context, is_by_spelling)?;
            }
        }
        self.values = values;
        Some(())
    }

    /// Sets each of `values` to its cell's short decimal, or to NaN.
    #[inline(always)]
    fn parse_short_cells<S: Simd>(
        &mut self,
        simd: S,
        mut ranges: impl Iterator<Item = Range<usize>>,
        context: &Context,
        values: &mut [f64],
    ) {
        let (mut words, mut parsed_values) = ([0; CELL_BATCH_SIZE], [0.0; CELL_BATCH_SIZE]);
        let (mut point_count, mut ambiguous_count) = (0, 0);
        for values in values.chunks_mut(CELL_BATCH_SIZE) {
            let mut lengths = [0; CELL_BATCH_SIZE];
            for (index, range) in (0..CELL_BATCH_SIZE).zip(&mut ranges) {
                words[index] = context.load_word(range.start);
                lengths[index] = (range.end - range.start) as u64;
            }
            for start in (0..values.len()).step_by(LANES) {
                let load = |cells: &[u64]| u64x4::from_slice(simd, &cells[start..start + LANES]);
                let parsed = parse_short_decimals(simd, load(&words), load(&lengths));
                parsed.values.store_slice(&mut parsed_values[start..start + LANES]);
                point_count += parsed.has_point.to_bitmask().count_ones() as usize;
                ambiguous_count += parsed.could_group_thousands.to_bitmask().count_ones() as usize;
            }
            values.copy_from_slice(&parsed_values[..values.len()]);
        }
        self.counts.ambiguous_points += ambiguous_count;
        self.counts.point_only += point_count - ambiguous_count;
    }

    #[inline(always)]
    fn count_point(&mut self, bytes: &[u8]) {
        let is_ambiguous = could_group_thousands(bytes, b'.');
        self.counts.ambiguous_points += usize::from(is_ambiguous);
        self.counts.point_only += usize::from(!is_ambiguous);
    }

    #[inline]
    fn parse_long_number(&mut self, bytes: &[u8]) -> Option<f64> {
        let value =
            parse_float(bytes).filter(|_| self.allows_leading_zeros || !has_leading_zero(bytes))?;
        if bytes.contains(&b'.') {
            self.count_point(bytes);
        }
        Some(value)
    }

    #[inline(never)]
    fn parse_cell(&mut self, cell: &str, context: &Context, is_by_spelling: bool) -> Option<f64> {
        if cell.len() > WORD_BYTES
            && !is_by_spelling
            && let Some(value) = self.parse_long_number(cell.as_bytes())
        {
            return Some(value);
        }
        let cell = unquote(cell);
        let (text, conventions) = (cell.trim(), context.missing.conventions);
        if conventions.list_missing_values().any(|missing| missing == text) {
            self.missing_count += 1;
            return Some(f64::NAN);
        }
        if let Some(value) = self.parse_long_number(text.as_bytes()) {
            return Some(value);
        }
        if conventions.is_numeric_missing_marker(text) {
            self.marker_count += 1;
            return Some(f64::NAN);
        }
        if !(context.parses_commas && text.contains(',')) {
            return None;
        }
        let value = parse_float(text.replacen(',', ".", 1).as_bytes())?;
        match could_group_thousands(text.as_bytes(), b',') {
            true => self.counts.ambiguous_commas += 1,
            false => self.counts.comma_only += 1,
        }
        Some(value)
    }

    fn finish(mut self, evidence: TypeEvidence, missing: &MissingValues) -> ParsedColumn {
        let total = self.values.len() - self.missing_count - self.marker_count;
        for listed in &missing.numbers {
            self.values
                .iter_mut()
                .for_each(|value| *value = if value == listed { f64::NAN } else { *value });
        }
        let array = narrow_floats(&self.values)
            .unwrap_or_else(|| Arc::new(Float64Array::from(self.values)));
        let parsed = NumberCounts { total, ..self.counts };
        ParsedColumn {
            array: Some(array),
            evidence: TypeEvidence {
                parsed,
                parsed_markers: self.marker_count,
                array_type: DataType::Float64,
                ..evidence
            },
        }
    }
}

#[derive(Default)]
struct TextBuilder<'a> {
    codes: Vec<u32>,
    /// Each code's cell, with its quotes.
    cells: Vec<&'a str>,
    codes_by_cell: HashMap<&'a str, u32>,
    /// Recent codes of cells of up to seven bytes. Such a cell is its own key, with its length in the last byte.
    cache: Vec<(u64, u32)>,
}

impl<'a> TextBuilder<'a> {
    fn append(&mut self, block: &Block, column_index: usize, context: &Context<'a>) {
        if self.cache.is_empty() {
            self.cache =
                vec![(u64::MAX, 0); context.row_capacity.next_power_of_two().min(MAX_CACHE_SLOTS)];
        }
        let (mut codes, mut cache) =
            (std::mem::take(&mut self.codes), std::mem::take(&mut self.cache));
        let (start, slot_mask) = (codes.len(), cache.len() - 1);
        codes.resize(start + block.records.len(), 0);
        for (code, range) in codes[start..].iter_mut().zip(list_cell_ranges(block, column_index)) {
            let length = range.end - range.start;
            if length >= WORD_BYTES {
                *code = self.find_code(&context.contents[range]);
                continue;
            }
            let key =
                context.load_word(range.start) & ((1 << (8 * length)) - 1) | (length as u64) << 56;
            let slot = &mut cache[(key.wrapping_mul(HASH_MULTIPLIER)
                >> (u64::BITS - MAX_CACHE_SLOTS.ilog2()))
                as usize
                & slot_mask];
            if slot.0 != key {
                *slot = (key, self.find_code(&context.contents[range]));
            }
            *code = slot.1;
        }
        (self.codes, self.cache) = (codes, cache);
    }

    #[inline(never)]
    fn find_code(&mut self, cell: &'a str) -> u32 {
        *self.codes_by_cell.entry(cell).or_insert_with(|| {
            self.cells.push(cell);
            self.cells.len() as u32 - 1
        })
    }

    fn finish(self) -> DictionaryColumn {
        let decode = |cell: &'a str| {
            let text = unquote(cell);
            let unescaped = unescape_formula(text.trim());
            Some(if unescaped.len() < text.trim().len() {
                Cow::Owned(unescaped.into())
            } else {
                text
            })
        };
        DictionaryColumn::new(self.codes, self.cells.into_iter().map(decode))
    }
}
