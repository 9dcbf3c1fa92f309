//! A table of any size, as a sequence of chunks that are never concatenated.

use std::sync::Arc;

use lr_runtime::thread_pool;

use super::Table;
use super::column::Column;
use super::decimal_inference::InferenceContext;
use super::dictionary::DictionaryColumn;
use super::schema::{Field, Schema};
use super::stored_chunk::StoredChunk;
use super::type_inference::{TextCounts, TypeEvidence, infer_fields};
use crate::error::Error;
use crate::spill::SpillFile;

/// The rows of a data set, in memory or in a temporary file. It has at least one chunk, and a clone shares the arrays.
#[derive(Debug, Clone)]
pub struct ChunkedTable {
    pub(super) schema: Arc<Schema>,
    pub(super) chunks: Vec<StoredChunk>,
    pub(super) spill_file: Option<Arc<SpillFile>>,
    pub(super) evidence: Arc<[TypeEvidence]>,
    pub(super) context: InferenceContext,
    pub(super) last_positions: Vec<u64>,
    pub(super) memory_budget: usize,
}

impl ChunkedTable {
    /// Its name and fields.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.chunks.iter().map(StoredChunk::row_count).sum()
    }

    /// The number of chunks.
    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// Whether no chunk is in a temporary file.
    pub fn is_in_memory(&self) -> bool {
        self.spill_file.is_none()
    }

    /// The bytes that whoever reads it may use.
    pub fn memory_budget(&self) -> usize {
        self.memory_budget
    }

    /// The [position](Table::get_position) of each file's last row.
    pub fn last_positions(&self) -> &[u64] {
        &self.last_positions
    }

    /// Returns the index of every field.
    pub fn list_column_indices(&self) -> Vec<usize> {
        (0..self.schema.fields().len()).collect()
    }

    /// Returns one chunk, with those of the columns `column_indices` that were read.
    pub fn load_chunk(&self, chunk_index: usize, column_indices: &[usize]) -> Result<Table, Error> {
        self.load(&self.chunks[chunk_index], column_indices)
    }

    fn load(&self, chunk: &StoredChunk, column_indices: &[usize]) -> Result<Table, Error> {
        let mut indices = column_indices.to_vec();
        indices.sort_unstable();
        indices.dedup();
        let (arrays, origin) = chunk.load(&indices, self.spill_file.as_deref())?;
        let to_column = |(index, array): (usize, Option<_>)| {
            Some((index, Column { field: Arc::clone(&self.schema.fields()[index]), array: array? }))
        };
        let (column_indices, columns) =
            indices.into_iter().zip(arrays).filter_map(to_column).unzip();
        Ok(Table { schema: Arc::clone(&self.schema), columns, column_indices, origin })
    }

    /// Calls `consume` on each chunk in order, with the columns `column_indices`.
    pub fn for_each_chunk<E: From<Error>>(
        &self,
        column_indices: &[usize],
        mut consume: impl FnMut(&Table) -> Result<(), E>,
    ) -> Result<(), E> {
        (0..self.chunks.len())
            .try_for_each(|index| consume(&self.load_chunk(index, column_indices)?))
    }

    /// Returns each chunk in order, with all its columns. Dropping one frees its memory, unless a clone shares it.
    pub fn into_chunks(mut self) -> impl Iterator<Item = Result<Table, Error>> {
        let column_indices = self.list_column_indices();
        let chunks = std::mem::take(&mut self.chunks);
        chunks.into_iter().map(move |chunk| self.load(&chunk, &column_indices))
    }

    /// Keeps the ascending rows that `choose_rows` returns for each chunk, or all of them for `None`.
    pub fn retain<E: From<Error>>(
        &mut self,
        column_indices: &[usize],
        mut choose_rows: impl FnMut(&Table) -> Result<Option<Vec<u32>>, E>,
    ) -> Result<(), E> {
        let window_length = 4 * thread_pool::get_thread_count();
        for first in (0..self.chunks.len()).step_by(window_length) {
            let window = first..self.chunks.len().min(first + window_length);
            let choices =
                window.clone().map(|index| choose_rows(&self.load_chunk(index, column_indices)?));
            let choices = choices.collect::<Result<Vec<_>, E>>()?;
            let changes =
                self.chunks[window].iter_mut().zip(choices).filter_map(|(chunk, rows)| {
                    rows.filter(|rows| rows.len() < chunk.row_count()).map(|rows| (chunk, rows))
                });
            thread_pool::map(changes, |(chunk, rows)| chunk.retain(&rows));
        }
        Ok(())
    }

    /// Returns a copy of the ascending `rows`, which are numbered through all the chunks.
    pub fn select(&self, mut rows: &[u32]) -> Result<Self, Error> {
        let (mut selection, mut row_offset) = (self.clone(), 0);
        selection.retain(&[], |table| {
            let end = row_offset + table.row_count() as u32;
            let chunk_rows =
                rows.split_off(..rows.partition_point(|&row| row < end)).unwrap_or_default();
            let start = std::mem::replace(&mut row_offset, end);
            Ok::<_, Error>(Some(chunk_rows.iter().map(|row| row - start).collect()))
        })?;
        Ok(selection)
    }

    /// Infers the types of text columns again, from the retained rows alone.
    pub fn infer_column_types(&mut self) -> Result<(), Error> {
        let mut evidence = self.evidence.to_vec();
        for (index, column_evidence) in
            evidence.iter_mut().enumerate().filter(|(_, evidence)| !evidence.text.is_empty())
        {
            let mut counts = TextCounts::default();
            self.for_each_chunk(&[index], |table| {
                for Column { field, array } in table.columns() {
                    if let Some(dictionary) =
                        DictionaryColumn::from_array(array, field.is_free_text)
                    {
                        counts = counts.merge(TextCounts::new(&dictionary, &field.conventions));
                    }
                }
                Ok::<_, Error>(())
            })?;
            column_evidence.text = counts;
        }
        let names = Vec::from_iter(self.schema.fields().iter().map(|field| field.name.clone()));
        let (schema, fields) =
            (Arc::make_mut(&mut self.schema), infer_fields(&names, &evidence, &self.context));
        schema.set_fields(fields.0);
        (schema.decimal, self.evidence) = (fields.1, evidence.into());
        Ok(())
    }

    /// Gives the columns other names, in order.
    pub fn rename(&mut self, names: impl IntoIterator<Item = String>) {
        let rename =
            |(field, name): (&Arc<Field>, String)| Arc::new(Field { name, ..Field::clone(field) });
        let fields = self.schema.fields().iter().zip(names).map(rename).collect();
        Arc::make_mut(&mut self.schema).set_fields(fields);
    }
}
