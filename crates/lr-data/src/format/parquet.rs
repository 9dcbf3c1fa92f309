//! Parquet files. Columns and row groups are decoded in parallel.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use lr_runtime::thread_pool;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Encoding;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::batch::{Batch, BatchOrigin, Batches, SourceSchema, run_decoder};
use crate::compression::{describe_excess_expansion, get_expansion_limit};
use crate::memory_budget::ChunkSizes;
use crate::options::ReadOptions;
use crate::shared_file::SharedFile;

const FORMAT_NAME: &str = "Parquet";
/// Several tasks per thread even out columns that cost more than others.
const TASKS_PER_THREAD: usize = 8;
/// A decoded batch is several times the size of the chunk that it is stored as, so few are held.
const BATCHES_PER_THREAD: usize = 2;

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.length()
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.length() {
            return Err(ParquetError::EOF("the file is truncated".into()));
        }
        let mut bytes = vec![0; length];
        self.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub fn read_parquet(
    name: Arc<str>,
    file: &SharedFile,
    options: ReadOptions,
    sizes: ChunkSizes,
) -> io::Result<Batches> {
    run_decoder(FORMAT_NAME, || {
        let metadata = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
        let schema = Arc::new(SourceSchema::new(name, BatchOrigin::File, metadata.schema())?);
        let indices = schema.select_columns(options);
        let row_groups = metadata.metadata().row_groups().iter();
        let row_counts = row_groups.map(|group| usize::try_from(group.num_rows()));
        let row_counts = row_counts.collect::<Result<Vec<_>, _>>()?;
        let cell_count = row_counts.iter().map(|&count| count as u128).sum::<u128>()
            * indices.len().max(1) as u128;
        if cell_count > get_expansion_limit(file.length()).into() {
            return Err(describe_excess_expansion().into());
        }
        let batch_rows = sizes.get_batch_rows(indices.len());
        let batch_bytes = batch_rows * indices.len().max(1) * size_of::<f64>();
        Ok(Box::new(ParquetBatches {
            pending: (cell_count == 0).then(|| schema.create_empty_batch()).into_iter().collect(),
            file: file.clone(),
            metadata: request_dictionaries(metadata),
            column_groups: thread_pool::split(
                indices.len(),
                TASKS_PER_THREAD * thread_pool::get_thread_count(),
                1,
            ),
            batch_rows,
            window_length: (sizes.get_window_bytes() / batch_bytes)
                .clamp(1, BATCHES_PER_THREAD * thread_pool::get_thread_count()),
            schema,
            indices,
            row_counts,
            next_row_group: 0,
            open_groups: VecDeque::new(),
            row_offset: 0,
        }) as Batches)
    })
}

/// Has dictionary-encoded strings decoded as dictionaries, so that no row's string is copied or hashed.
fn request_dictionaries(metadata: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let mut is_encoded = vec![false; metadata.schema().fields().len()];
    let first_columns =
        metadata.metadata().row_groups().iter().take(1).flat_map(|group| group.columns());
    for (leaf_index, column) in first_columns.enumerate() {
        is_encoded[metadata.parquet_schema().get_column_root_idx(leaf_index)] =
            column.encodings().any(|encoding| {
                matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
            });
    }
    let convert = |(field, is_encoded): (&Arc<Field>, bool)| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View if is_encoded => {
            let data_type =
                DataType::Dictionary(DataType::Int32.into(), DataType::LargeUtf8.into());
            Field::clone(field).with_data_type(data_type)
        }
        // The library panics on a dictionary of Booleans. The declaration still says that it is one.
        DataType::Dictionary(_, values) if **values == DataType::Boolean => {
            Field::clone(field).with_data_type(DataType::Boolean)
        }
        _ => Field::clone(field),
    };
    let fields = Vec::from_iter(metadata.schema().fields().iter().zip(is_encoded).map(convert));
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options).unwrap_or(metadata)
}

struct ParquetBatches {
    file: SharedFile,
    metadata: ArrowReaderMetadata,
    schema: Arc<SourceSchema>,
    /// The columns to decode, and the ranges of those that make one task each.
    indices: Vec<usize>,
    column_groups: Vec<Range<usize>>,
    batch_rows: usize,
    /// The number of batches that are decoded at once.
    window_length: usize,
    row_counts: Vec<usize>,
    next_row_group: usize,
    open_groups: VecDeque<OpenRowGroup>,
    row_offset: u64,
    pending: VecDeque<Batch>,
}

struct OpenRowGroup {
    /// One per column group.
    readers: Vec<ParquetRecordBatchReader>,
    remaining_batch_count: usize,
}

impl ParquetBatches {
    fn open_row_group(&self, index: usize) -> Result<OpenRowGroup, ParquetError> {
        let open_reader = |columns: &Range<usize>| {
            let roots = self.indices[columns.clone()].iter().copied();
            ParquetRecordBatchReaderBuilder::new_with_metadata(
                self.file.clone(),
                self.metadata.clone(),
            )
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), roots))
            .with_row_groups(vec![index])
            .with_batch_size(self.batch_rows)
            .build()
        };
        Ok(OpenRowGroup {
            readers: self.column_groups.iter().map(open_reader).collect::<Result<_, _>>()?,
            remaining_batch_count: self.row_counts[index].div_ceil(self.batch_rows),
        })
    }

    /// Decodes the next batches. Only the last open row group can be left unfinished.
    fn decode_window(&mut self) -> io::Result<()> {
        while self.next_row_group < self.row_counts.len()
            && self.open_groups.iter().map(|group| group.remaining_batch_count).sum::<usize>()
                < self.window_length
        {
            let group = run_decoder(FORMAT_NAME, || Ok(self.open_row_group(self.next_row_group)?))?;
            self.open_groups.push_back(group);
            self.next_row_group += 1;
        }
        let (mut tasks, mut available_count) = (Vec::new(), self.window_length);
        for OpenRowGroup { readers, remaining_batch_count } in &mut self.open_groups {
            let batch_count = available_count.min(*remaining_batch_count);
            available_count -= batch_count;
            *remaining_batch_count -= batch_count;
            tasks.extend(readers.iter_mut().map(|reader| (reader, batch_count)));
        }
        let results = thread_pool::map(tasks, |(reader, batch_count)| {
            run_decoder(FORMAT_NAME, || {
                let mut read_batch =
                    || Ok(reader.next().ok_or("a column is shorter than its row group")??);
                (0..batch_count).map(|_| read_batch()).collect::<Result<Vec<RecordBatch>, _>>()
            })
        });
        let results = results.into_iter().collect::<io::Result<Vec<_>>>()?;
        for column_groups in results.chunks(self.column_groups.len()) {
            for (index, first) in column_groups[0].iter().enumerate() {
                if column_groups.iter().any(|batches| batches[index].num_rows() != first.num_rows())
                {
                    return Err(io::Error::other("its columns differ in length"));
                }
                let arrays =
                    column_groups.iter().flat_map(|batches| batches[index].columns()).cloned();
                let batch = self.schema.create_batch(
                    &self.indices,
                    arrays,
                    self.row_offset,
                    first.num_rows(),
                );
                self.pending.push_back(batch);
                self.row_offset += first.num_rows() as u64;
            }
        }
        self.open_groups.retain(|group| group.remaining_batch_count > 0);
        Ok(())
    }
}

impl Iterator for ParquetBatches {
    type Item = io::Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.pending.is_empty()
            && let Err(error) = self.decode_window()
        {
            (self.next_row_group, self.open_groups) = (self.row_counts.len(), VecDeque::new());
            return Some(Err(error));
        }
        self.pending.pop_front().map(Ok)
    }
}
