//! A chunk's arrays: in memory, or as Arrow IPC in a temporary file.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::ArrowError;

use super::RowOrigin;
use super::column::select_rows;
use super::dictionary::{narrow_codes, widen_codes};
use crate::error::Error;
use crate::spill::{Extent, SpillFile, describe_temporary_file_error};

/// What an array takes besides its buffers.
const ARRAY_OVERHEAD_BYTES: usize = 300;
const IPC_ALIGNMENT: usize = 8;

/// Each list has one entry per field, which is `None` if the column was skipped.
#[derive(Debug, Clone)]
enum Arrays {
    InMemory(Vec<Option<ArrayRef>>),
    /// Each column is an IPC stream of its own, so that it can be read alone.
    Spilled {
        extents: Arc<[Option<Extent>]>,
        is_retained: Option<BooleanBuffer>,
    },
}

#[derive(Debug, Clone)]
pub(super) struct StoredChunk {
    arrays: Arrays,
    /// Of a spilled chunk, this includes the rows that were dropped later.
    origin: RowOrigin,
}

impl StoredChunk {
    pub fn new(arrays: Vec<Option<ArrayRef>>, origin: RowOrigin) -> Self {
        Self { arrays: Arrays::InMemory(arrays), origin }
    }

    pub fn row_count(&self) -> usize {
        match &self.arrays {
            Arrays::Spilled { is_retained: Some(is_retained), .. } => is_retained.count_set_bits(),
            _ => self.origin.numbers.count(),
        }
    }

    /// Returns the memory that it holds.
    pub fn count_bytes(&self) -> usize {
        let Arrays::InMemory(arrays) = &self.arrays else { return 0 };
        let count = |array: &ArrayRef| {
            ARRAY_OVERHEAD_BYTES + array.to_data().get_slice_memory_size().unwrap_or(0)
        };
        self.origin.numbers.byte_count() + arrays.iter().flatten().map(count).sum::<usize>()
    }

    pub fn spill(&mut self, file: &mut SpillFile) -> Result<(), Error> {
        let Arrays::InMemory(arrays) = &self.arrays else { return Ok(()) };
        let mut write =
            |array: &ArrayRef| file.append(&serialize_array(array).map_err(describe_ipc_error)?);
        let extents = arrays.iter().map(|array| array.as_ref().map(&mut write).transpose());
        self.arrays =
            Arrays::Spilled { extents: extents.collect::<Result<_, _>>()?, is_retained: None };
        Ok(())
    }

    /// Returns the retained rows of the columns `indices`.
    pub fn load(
        &self,
        indices: &[usize],
        file: Option<&SpillFile>,
    ) -> Result<(Vec<Option<ArrayRef>>, RowOrigin), Error> {
        let (extents, is_retained) = match &self.arrays {
            Arrays::InMemory(arrays) => {
                return Ok((
                    indices.iter().map(|&index| arrays[index].as_ref().map(widen_codes)).collect(),
                    self.origin.clone(),
                ));
            }
            Arrays::Spilled { extents, is_retained } => (extents, is_retained),
        };
        let rows = is_retained.as_ref().map(|bits| Vec::from_iter(bits.set_indices_u32()));
        let read = |extent: Extent| {
            let bytes =
                file.expect("a table with a spilled chunk has a file").read::<u8>(extent)?;
            let array = widen_codes(&deserialize_array(&bytes).map_err(describe_ipc_error)?);
            Ok(rows.as_ref().map(|rows| select_rows(&array, rows)).unwrap_or(array))
        };
        let arrays = indices.iter().map(|&index| extents[index].map(read).transpose());
        let origin =
            rows.as_ref().map_or_else(|| self.origin.clone(), |rows| self.origin.select(rows));
        Ok((arrays.collect::<Result<_, Error>>()?, origin))
    }

    /// Keeps the ascending `rows`, which are numbered among those retained so far.
    pub fn retain(&mut self, rows: &[u32]) {
        match &mut self.arrays {
            Arrays::InMemory(arrays) => {
                for array in arrays.iter_mut().flatten() {
                    let selected = select_rows(&widen_codes(array), rows);
                    *array = narrow_codes(&selected).unwrap_or(selected);
                }
                self.origin = self.origin.select(rows);
            }
            Arrays::Spilled { is_retained, .. } => {
                let stored_count = self.origin.numbers.count();
                let stored_rows = is_retained.as_ref().map_or_else(
                    || Vec::from_iter(0..stored_count),
                    |bits| bits.set_indices().collect(),
                );
                let mut bits = vec![false; stored_count];
                rows.iter().for_each(|&row| bits[stored_rows[row as usize]] = true);
                *is_retained = Some(bits.into());
            }
        }
    }
}

fn describe_ipc_error(error: ArrowError) -> Error {
    describe_temporary_file_error(std::io::Error::other(error))
}

fn serialize_array(array: &ArrayRef) -> Result<Vec<u8>, ArrowError> {
    let record_batch = RecordBatch::try_from_iter_with_nullable([("", Arc::clone(array), true)])?;
    let options = IpcWriteOptions::try_new(IPC_ALIGNMENT, false, MetadataVersion::V5)?;
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &record_batch.schema(), options)?;
    writer.write(&record_batch)?;
    writer.into_inner()
}

fn deserialize_array(bytes: &[u8]) -> Result<ArrayRef, ArrowError> {
    let record_batch = StreamReader::try_new(bytes, None)?
        .next()
        .ok_or(ArrowError::IpcError("it is truncated".into()))??;
    Ok(Arc::clone(record_batch.column(0)))
}
