//! Reading a data set's chunks into one table, whose columns each have one type.

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray};
use arrow_schema::DataType;
use foldhash::{HashMap, HashSet};

use super::chunked::ChunkedTable;
use super::decimal_inference::InferenceContext;
use super::dictionary::narrow_codes;
use super::import::import_batch;
use super::parse_text::parse_text;
use super::parsed_chunk::{ParsedChunk, ParsedColumn};
use super::schema::Schema;
use super::stored_chunk::StoredChunk;
use super::type_inference::{TypeEvidence, infer_fields};
use super::{RowOrigin, Table};
use crate::error::{Error, quote};
use crate::format::chunk::{Chunk, ChunkRows};
use crate::format::text_chunk::Text;
use crate::input_data::InputData;
use crate::options::{ColumnRequest, Conventions, ReadOptions, ReadingRules, ValueRules};
use crate::spill::SpillFile;

/// A table stays in memory while it takes under this fraction of the budget. The design matrix follows it.
const IN_MEMORY_DIVISOR: usize = 5;

impl ChunkedTable {
    /// Reads a data set, whose files may have their columns in any order.
    pub fn read(data: &InputData, options: ReadOptions) -> Result<Self, Error> {
        // The data is read again if a column that was stored as floats proves to need its text, or
        // if the skipped columns may show the decimal separator.
        let (mut text_columns, mut reads_all) = (HashSet::default(), false);
        loop {
            let request_column =
                |index: usize, name: &str| match (options.request_column)(index, name) {
                    ColumnRequest::Skip if reads_all => ColumnRequest::Text,
                    ColumnRequest::Values | ColumnRequest::Numbers
                        if text_columns.contains(name) =>
                    {
                        ColumnRequest::Labels
                    }
                    request => request,
                };
            let chunk_options = ReadOptions { request_column: &request_column, ..options };
            let mut builder =
                TableBuilder { memory_budget: data.memory_budget(), ..TableBuilder::default() };
            data.map_chunks(
                chunk_options,
                |chunk| parse_chunk(chunk, chunk_options),
                |file_index, chunk| builder.append(file_index, chunk),
            )?;
            let table = builder.finish(data.name(), options);
            let columns = table.schema.fields().iter().zip(table.evidence.iter());
            let reparsed = columns.filter(|(field, evidence)| evidence.needs_reparse(field));
            let count_before = text_columns.len();
            text_columns.extend(reparsed.map(|(field, _)| field.name.clone()));
            let needs_all = !reads_all
                && (table.schema.is_text || table.context.is_untyped)
                && table.evidence.iter().any(|evidence| evidence.request == ColumnRequest::Skip)
                && table
                    .evidence
                    .iter()
                    .any(|evidence| evidence.needs_other_columns(&table.context));
            reads_all |= needs_all;
            if text_columns.len() == count_before && !needs_all {
                return Ok(table);
            }
        }
    }
}

impl Table {
    /// Parses separated text. The columns whose names satisfy `is_string_column` keep their text as it was written.
    pub fn parse(
        text: &Text,
        conventions: &Conventions,
        is_string_column: impl Fn(&str) -> bool + Sync,
    ) -> Result<Self, Error> {
        let request_column = &|_, name: &str| {
            if is_string_column(name) { ColumnRequest::Text } else { ColumnRequest::Values }
        };
        let options = ReadOptions { conventions, rules: &ReadingRules::default(), request_column };
        let table = ChunkedTable::read(&text.into(), options)?;
        table.load_chunk(0, &table.list_column_indices())
    }
}

fn parse_chunk(chunk: &Chunk, options: ReadOptions) -> Result<ParsedChunk, Error> {
    let mut parsed = match &chunk.rows {
        ChunkRows::Text(text) => parse_text(text, options)?,
        ChunkRows::Batch(batch) => import_batch(batch, options)?,
    };
    parsed.append_partition(&chunk.partition, options);
    for ParsedColumn { array, evidence } in &mut parsed.columns {
        evidence.array_type = match array.as_ref().map(|array| array.data_type()) {
            None => DataType::Null,
            // Numbers that were narrowed keep the type that they were read as.
            Some(_) if evidence.array_type != DataType::Null => evidence.array_type.clone(),
            Some(DataType::Dictionary(..)) => DataType::LargeUtf8,
            Some(data_type) => data_type.clone(),
        };
        *array = array.take().map(|array| narrow_codes(&array).unwrap_or(array));
    }
    Ok(parsed)
}

#[derive(Default)]
struct TableBuilder {
    memory_budget: usize,
    first_source_name: Arc<str>,
    names: Arc<[String]>,
    evidence: Vec<TypeEvidence>,
    schema: Schema,
    is_comma_delimited: bool,
    chunks: Vec<StoredChunk>,
    last_positions: Vec<u64>,
    byte_count: usize,
    spill_file: Option<SpillFile>,
    spilled_count: usize,
}

impl TableBuilder {
    fn append(&mut self, file_index: usize, mut chunk: ParsedChunk) -> Result<(), Error> {
        if self.chunks.is_empty() {
            (self.first_source_name, self.names) =
                (Arc::clone(&chunk.source_name), Arc::clone(&chunk.names));
            self.evidence = chunk.columns.iter().map(|column| column.evidence.clone()).collect();
        } else {
            if chunk.names != self.names {
                chunk.columns = self.reorder_columns(&chunk)?;
            }
            self.evidence
                .iter_mut()
                .zip(&chunk.columns)
                .for_each(|(merged, column)| merged.merge(&column.evidence));
        }
        self.schema.is_text |= chunk.is_text;
        self.schema.encoding = self.schema.encoding.or(chunk.encoding);
        self.is_comma_delimited |= chunk.delimiter == Some(b',');

        let position_offset =
            file_index.checked_sub(1).map_or(0, |previous| self.last_positions[previous]);
        self.last_positions.resize(file_index + 1, position_offset);
        match chunk.row_numbers.count().checked_sub(1) {
            Some(last_row) => {
                self.last_positions[file_index] = position_offset + chunk.row_numbers.get(last_row)
            }
            None if self.chunks.is_empty() => {
                chunk.columns.iter_mut().for_each(|column| {
                    column.array = Some(Arc::new(NullArray::new(0)) as ArrayRef)
                });
            }
            None => return Ok(()),
        }
        // A chunk with no rows is kept only until there is another.
        self.chunks.pop_if(|chunk| chunk.row_count() == 0);
        let origin = RowOrigin {
            source_name: chunk.source_name,
            numbers: chunk.row_numbers,
            has_lines: chunk.delimiter.is_some(),
            position_offset,
        };
        let stored = StoredChunk::new(
            chunk.columns.into_iter().map(|column| column.array).collect(),
            origin,
        );
        self.byte_count += if stored.row_count() > 0 { stored.count_bytes() } else { 0 };
        self.chunks.push(stored);
        if self.byte_count > self.memory_budget / IN_MEMORY_DIVISOR {
            let file = match &mut self.spill_file {
                Some(file) => file,
                none => none.insert(SpillFile::new()?),
            };
            self.chunks[self.spilled_count..].iter_mut().try_for_each(|chunk| chunk.spill(file))?;
            self.spilled_count = self.chunks.len();
        }
        Ok(())
    }

    /// Returns a later file's columns in the order of the first's.
    fn reorder_columns(&self, chunk: &ParsedChunk) -> Result<Vec<ParsedColumn>, Error> {
        let describe = |message: String| {
            Error::new(&chunk.source_name, message)
                .with_hint(format!("Every file needs the columns of {}.", self.first_source_name))
        };
        let mut by_name: HashMap<&String, &ParsedColumn> =
            chunk.names.iter().zip(&chunk.columns).collect();
        let take_column = |name: &String| {
            by_name
                .remove(name)
                .cloned()
                .ok_or_else(|| describe(format!("there is no column {}", quote(name))))
        };
        let columns = self.names.iter().map(take_column).collect::<Result<_, _>>()?;
        by_name
            .keys()
            .min()
            .map_or(Ok(columns), |name| Err(describe(format!("the column {} is new", quote(name)))))
    }

    fn finish(mut self, name: &str, options: ReadOptions) -> ChunkedTable {
        for (index, evidence) in self.evidence.iter_mut().enumerate() {
            evidence.request = (options.request_column)(index, &self.names[index]);
        }
        let context = InferenceContext {
            conventions: Arc::new(options.conventions.clone()),
            training_decimal: options.rules.decimal,
            is_comma_delimited: self.is_comma_delimited,
            is_untyped: options.rules.values == ValueRules::Untyped,
        };
        let (fields, decimal) = infer_fields(&self.names, &self.evidence, &context);
        self.schema.set_fields(fields);
        (self.schema.name, self.schema.decimal) = (name.into(), decimal);
        ChunkedTable {
            schema: Arc::new(self.schema),
            chunks: self.chunks,
            spill_file: self.spill_file.map(Arc::new),
            evidence: self.evidence.into(),
            context,
            last_positions: self.last_positions,
            memory_budget: self.memory_budget,
        }
    }
}
