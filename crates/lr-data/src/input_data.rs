//! One data set: files, text in memory, or Arrow record batches.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use crate::error::Error;
use crate::format::batch::{BatchOrigin, SourceSchema};
use crate::format::chunk::{Chunk, ChunkRows, FileChunks, Schedule, describe_read_error};
use crate::format::detect::{ByteSource, Contents};
use crate::format::partition::{DataFile, format_path, list_files};
use crate::format::text_chunk::{FileFormat, Text};
use crate::memory_budget::{ChunkSizes, get_memory_budget};
use crate::options::{ColumnRequest, Conventions, ReadOptions, ReadingRules};
use crate::shared_file::SharedFile;

/// The bytes of a text file that decide whether it is LIBSVM.
const FORMAT_SAMPLE_BYTES: u64 = 1 << 16;

/// Rows to learn from or to predict. They can be read more than once, and a clone shares them.
#[derive(Debug, Clone)]
pub struct InputData {
    name: String,
    storage: Storage,
    format: FileFormat,
    /// Whether the first chunk is text.
    is_text: bool,
    memory_budget: usize,
}

#[derive(Debug, Clone)]
enum Storage {
    /// Each file, with a copy if it is a pipe.
    Files(Arc<[(DataFile, Option<SharedFile>)]>),
    Chunks(Arc<[Chunk]>),
}

impl InputData {
    /// Opens files and directories, or standard input for `-`, to be read within `memory_limit` bytes.
    /// The default limit is half of what the machine allows.
    pub fn open(paths: &[PathBuf], memory_limit: Option<usize>) -> Result<Self, Error> {
        let mut files = Vec::new();
        let mut first_format = None;
        for file in list_files(paths)? {
            let mut open_file = || {
                let source = ByteSource::open(&file.path)?;
                let is_pipe = matches!(source, ByteSource::Sequential(_));
                let contents = source.into_seekable()?;
                if first_format.is_none() {
                    first_format = Some(detect_text_format(contents.at(0))?);
                }
                // A regular file is opened again when it is read, since there may be thousands.
                Ok(is_pipe.then_some(contents))
            };
            let copy = open_file()
                .map_err(|error| describe_read_error(&format_path(&file.path), error))?;
            files.push((file, copy));
        }
        let name = match (format_path(&files[0].0.path), files.len()) {
            (name, 1) => name,
            (name, file_count) => format!("{name} and {} more", file_count - 1),
        };
        let text_format = first_format.flatten();
        Ok(Self {
            name,
            storage: Storage::Files(files.into()),
            format: text_format.unwrap_or(FileFormat::Table),
            is_text: text_format.is_some(),
            memory_budget: get_memory_budget(memory_limit),
        })
    }

    /// Takes a data frame's record batches, which are not copied. `name` is for messages.
    pub fn from_record_batches(
        name: &str,
        schema: &Schema,
        record_batches: &[RecordBatch],
    ) -> Result<Self, Error> {
        if record_batches
            .iter()
            .any(|record_batch| record_batch.schema().fields() != schema.fields())
        {
            return Err(Error::new(name, "a record batch does not match the schema"));
        }
        let schema = Arc::new(SourceSchema::new(name.into(), BatchOrigin::Frame, schema)?);
        let indices = Vec::from_iter(0..schema.names.len());
        let (max_rows, mut row_offset) =
            (ChunkSizes::new(usize::MAX).get_batch_rows(indices.len()), 0);
        let batches = record_batches.iter().flat_map(|record_batch| {
            schema.split_record_batch(&indices, record_batch, max_rows, &mut row_offset)
        });
        let batches = [schema.create_empty_batch()].into_iter().chain(batches);
        Ok(Self::from_chunks(
            batches
                .map(|batch| Chunk { rows: ChunkRows::Batch(batch), partition: Arc::default() })
                .collect(),
        ))
    }

    /// What is already in memory stays there, with all that is made of it.
    fn from_chunks(chunks: Arc<[Chunk]>) -> Self {
        let text = chunks[0].as_text().ok();
        Self {
            name: chunks[0].name().into(),
            format: text.map_or(FileFormat::Table, Text::detect_format),
            is_text: text.is_some(),
            memory_budget: usize::MAX,
            storage: Storage::Chunks(chunks),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its first file looks like.
    pub fn format(&self) -> FileFormat {
        self.format
    }

    /// The bytes that its rows, and a model of them, may take.
    pub fn memory_budget(&self) -> usize {
        self.memory_budget
    }

    /// Applies `map` to each chunk of a LIBSVM data set in parallel, and gives `consume` the results in order.
    pub fn map_text_chunks<T: Send, E: From<Error> + Send>(
        &self,
        map: impl Fn(&Text) -> Result<T, E> + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let (conventions, rules) = (&Conventions::default(), &ReadingRules::default());
        let options =
            ReadOptions { conventions, rules, request_column: &|_, _| ColumnRequest::Skip };
        self.map_chunks(options, |chunk| map(chunk.as_text()?), |_, result| consume(result))
    }

    /// Applies `map` to each chunk in parallel. `consume` gets each result in order, after the index of its file.
    pub(crate) fn map_chunks<T: Send, E: From<Error> + Send>(
        &self,
        options: ReadOptions,
        map: impl Fn(&Chunk) -> Result<T, E> + Sync,
        mut consume: impl FnMut(usize, T) -> Result<(), E>,
    ) -> Result<(), E> {
        type IndexedChunks<'a> =
            Box<dyn Iterator<Item = (usize, Result<Chunk, Error>)> + Send + 'a>;
        let sizes = ChunkSizes::new(self.memory_budget);
        let read_file =
            |(index, (file, copy)): (usize, &(DataFile, Option<SharedFile>))| -> IndexedChunks {
                match FileChunks::open(file, copy.as_ref(), options, sizes) {
                    Ok(chunks) => Box::new(chunks.map(move |chunk| (index, chunk))),
                    Err(error) => Box::new([(index, Err(error))].into_iter()),
                }
            };
        let chunks: IndexedChunks = match &self.storage {
            Storage::Files(files) => Box::new(files.iter().enumerate().flat_map(read_file)),
            Storage::Chunks(chunks) => Box::new(chunks.iter().map(|chunk| (0, Ok(chunk.clone())))),
        };
        Schedule::new(sizes, self.is_text).map_in_order(
            chunks,
            |(index, chunk)| Ok((index, map(&chunk?)?)),
            |(index, result)| consume(index, result),
        )
    }
}

/// Returns `None` if the file is typed.
fn detect_text_format(file: SharedFile) -> std::io::Result<Option<FileFormat>> {
    use std::io::Read;
    let Contents::Text(stream) = ByteSource::Seekable(file).detect(None)? else { return Ok(None) };
    let mut sample = Vec::new();
    stream.take(FORMAT_SAMPLE_BYTES).read_to_end(&mut sample)?;
    Ok(Some(Text::decode("", String::from_utf8_lossy(&sample).into_owned().into()).detect_format()))
}

impl From<Chunk> for InputData {
    fn from(chunk: Chunk) -> Self {
        Self::from_chunks([chunk].into())
    }
}

impl From<&Text> for InputData {
    fn from(text: &Text) -> Self {
        Chunk { rows: ChunkRows::Text(text.clone()), partition: Arc::default() }.into()
    }
}

#[cfg(test)]
mod tests;
