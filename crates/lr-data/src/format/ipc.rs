//! Arrow IPC files, which Feather files are, and IPC streams.

use std::io::{self, BufReader};
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;

use super::batch::{BatchOrigin, Batches, SourceSchema, run_decoder};
use crate::memory_budget::ChunkSizes;
use crate::options::ReadOptions;
use crate::shared_file::SharedFile;

const FORMAT_NAME: &str = "Arrow IPC";

pub fn read_ipc(
    name: Arc<str>,
    file: &SharedFile,
    is_stream: bool,
    options: ReadOptions,
    sizes: ChunkSizes,
) -> io::Result<Batches> {
    let open = |projection| -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let source = BufReader::new(file.at(0));
        Ok(match is_stream {
            true => Box::new(StreamReader::try_new(source, projection)?),
            false => Box::new(FileReader::try_new(source, projection)?),
        })
    };
    run_decoder(FORMAT_NAME, || {
        let schema = Arc::new(SourceSchema::new(name, BatchOrigin::File, &open(None)?.schema())?);
        let indices = schema.select_columns(options);
        let (mut reader, max_rows) =
            (open(Some(indices.clone()))?, sizes.get_batch_rows(indices.len()));
        let (mut pending, mut row_offset) = (Vec::new().into_iter(), 0);
        let empty_batch = schema.create_empty_batch();
        let batches = std::iter::from_fn(move || {
            while pending.len() == 0 {
                match run_decoder(FORMAT_NAME, || Ok(reader.next().transpose()?)).transpose()? {
                    Ok(record_batch) => {
                        pending = schema
                            .split_record_batch(&indices, &record_batch, max_rows, &mut row_offset)
                            .into_iter();
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            pending.next().map(Ok)
        });
        let mut batches = batches.peekable();
        let empty_batch = batches.peek().is_none().then_some(Ok(empty_batch));
        Ok(Box::new(batches.chain(empty_batch)) as Batches)
    })
}
