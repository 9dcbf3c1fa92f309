//! A file of any format as a sequence of chunks, and mapping those in parallel.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use encoding_rs::{Encoding, UTF_8};
use lr_runtime::thread_pool;

use super::batch::{Batch, Batches};
use super::chunk_reader::{ChunkReader, TextSettings};
use super::detect::{ByteSource, Contents, TypedFormat};
use super::ipc::read_ipc;
use super::partition::{DataFile, Partition, format_path};
use super::pipe::PipeReader;
use super::text_chunk::Text;
use crate::error::{Error, quote};
use crate::memory_budget::ChunkSizes;
use crate::options::ReadOptions;
use crate::shared_file::SharedFile;

/// The chunks of a stream that is learned from as it arrives.
const STREAM_CHUNK_SIZES: ChunkSizes = ChunkSizes { text_bytes: 1 << 20, max_bytes: 1 << 21 };

/// Some whole rows of a file or a frame.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub(crate) rows: ChunkRows,
    pub(crate) partition: Partition,
}

#[derive(Debug, Clone)]
pub enum ChunkRows {
    Text(Text),
    Batch(Batch),
}

impl Chunk {
    /// The name of its file or frame.
    pub fn name(&self) -> &str {
        match &self.rows {
            ChunkRows::Text(text) => &text.name,
            ChunkRows::Batch(batch) => &batch.schema.source_name,
        }
    }

    /// Returns its text, or an error if its format is typed.
    pub fn as_text(&self) -> Result<&Text, Error> {
        match &self.rows {
            ChunkRows::Text(text) => Ok(text),
            ChunkRows::Batch(_) => Err(Error::new(self.name(), "it is a table, not a LIBSVM file")),
        }
    }

    /// Whether these are the rows so far of a pipe that is idle before its first chunk is complete.
    /// The next chunk has them again.
    pub fn is_preview(&self) -> bool {
        self.as_text().is_ok_and(|text| text.is_preview)
    }
}

/// One file's chunks, in order. There is at least one, unless a stream is stopped.
pub struct FileChunks {
    name: Arc<str>,
    partition: Partition,
    reader: FormatReader,
    sizes: ChunkSizes,
}

enum FormatReader {
    Text(Box<ChunkReader>),
    Typed(Batches),
}

impl FileChunks {
    pub(crate) fn open(
        file: &DataFile,
        copy: Option<&SharedFile>,
        options: ReadOptions,
        sizes: ChunkSizes,
    ) -> Result<Self, Error> {
        let detect = |encoding| match copy {
            Some(copy) => ByteSource::Seekable(copy.at(0)).detect(encoding),
            None => ByteSource::open(&file.path)?.detect(encoding),
        };
        Self::from_contents(file, detect, options, sizes, false, Arc::default())
    }

    /// Opens a file whose rows are used as they arrive. An idle pipe's complete rows are returned at
    /// once, as a [preview](Chunk::is_preview) if its first chunk needs more of them. Setting `stop`
    /// ends the chunks after the complete rows that have been read.
    pub fn open_stream(
        file: &DataFile,
        options: ReadOptions,
        stop: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let is_pipe = file.path.as_os_str() == "-" || !file.path.is_file();
        let detect = |encoding| match is_pipe {
            true => PipeReader::open(file.path.clone(), encoding, Arc::clone(&stop)),
            false => ByteSource::open(&file.path)?.detect(encoding),
        };
        Self::from_contents(file, detect, options, STREAM_CHUNK_SIZES, is_pipe, Arc::clone(&stop))
    }

    fn from_contents(
        file: &DataFile,
        detect: impl FnOnce(Option<&'static Encoding>) -> io::Result<Contents>,
        options: ReadOptions,
        sizes: ChunkSizes,
        is_pipe: bool,
        stop: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let name: Arc<str> = format_path(&file.path).into();
        let find_encoding = |label: &String| {
            Encoding::for_label_no_replacement(
                label.replace('_', "-").replace("latin-", "latin").as_bytes(),
            )
            .or_else(|| Encoding::for_label_no_replacement(label.as_bytes()))
            .ok_or_else(|| {
                Error::new(&name, format!("there is no encoding {}", quote(label))).with_hint(
                    "Use a label such as utf-8, utf-16le, windows-1251, latin1 or shift_jis.",
                )
            })
        };
        let stated_encoding =
            options.conventions.encoding.as_ref().map(find_encoding).transpose()?;
        let settings = TextSettings {
            has_header: !options.conventions.no_header,
            stated_encoding,
            fallback_encoding: options
                .rules
                .encoding
                .as_ref()
                .map(find_encoding)
                .transpose()?
                .filter(|encoding| encoding.is_ascii_compatible()),
            sizes,
            is_pipe,
            stop,
        };
        let create_reader = |contents| match contents {
            Contents::Text(stream) => Ok(FormatReader::Text(Box::new(ChunkReader::new(
                Arc::clone(&name),
                stream,
                settings,
            )))),
            Contents::Typed(format, file) => {
                read_typed(Arc::clone(&name), format, &file, options, sizes)
                    .map(FormatReader::Typed)
            }
        };
        // UTF-8 is validated chunk by chunk, so that an error has a line.
        let reader =
            detect(stated_encoding.filter(|encoding| *encoding != UTF_8)).and_then(create_reader);
        let reader = reader.map_err(|error| describe_read_error(&name, error))?;
        Ok(Self { name, partition: Arc::clone(&file.partition), reader, sizes })
    }

    /// Applies `map` to the remaining chunks in parallel, and gives `consume` the results in order.
    pub fn map_in_order<T: Send, E: From<Error> + Send>(
        self,
        map: impl Fn(Chunk) -> Result<T, E> + Sync,
        consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let schedule = match &self.reader {
            FormatReader::Text(reader) if reader.is_pipe() => {
                Schedule { window_length: 1, overlaps_reading: false }
            }
            reader => Schedule::new(self.sizes, matches!(reader, FormatReader::Text(_))),
        };
        schedule.map_in_order(self, |chunk| map(chunk?), consume)
    }
}

impl Iterator for FileChunks {
    type Item = Result<Chunk, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = match &mut self.reader {
            FormatReader::Text(reader) => reader.next()?.map(ChunkRows::Text),
            FormatReader::Typed(batches) => batches
                .next()?
                .map(ChunkRows::Batch)
                .map_err(|error| describe_read_error(&self.name, error)),
        };
        Some(rows.map(|rows| Chunk { rows, partition: Arc::clone(&self.partition) }))
    }
}

pub fn describe_read_error(source_name: &str, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::new(source_name, error.to_string()))
}

fn read_typed(
    name: Arc<str>,
    format: TypedFormat,
    file: &SharedFile,
    options: ReadOptions,
    sizes: ChunkSizes,
) -> io::Result<Batches> {
    match format {
        TypedFormat::IpcFile | TypedFormat::IpcStream => {
            read_ipc(name, file, format == TypedFormat::IpcStream, options, sizes)
        }
        #[cfg(feature = "parquet")]
        TypedFormat::Parquet => super::parquet::read_parquet(name, file, options, sizes),
        #[cfg(feature = "excel")]
        TypedFormat::Xlsx | TypedFormat::Xls | TypedFormat::Ods => {
            Ok(Box::new([super::excel::read_workbook(name, format, file, options)].into_iter()))
        }
        #[allow(unreachable_patterns, reason = "it is reached only without a feature")]
        _ => Err(io::Error::other(format!(
            "lr-data was built without the feature that reads {format:?}"
        ))),
    }
}

/// How a sequence of chunks is shared among threads.
#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    /// The number of chunks in flight.
    window_length: usize,
    /// Whether each thread reads its own next chunk while the others parse. A typed reader has
    /// threads of its own, which it could not use from inside a task.
    overlaps_reading: bool,
}

impl Schedule {
    pub fn new(sizes: ChunkSizes, is_text: bool) -> Self {
        Self { window_length: sizes.get_window_length(), overlaps_reading: is_text }
    }

    pub fn map_in_order<I: Send, T: Send, E: Send>(
        self,
        items: impl Iterator<Item = I> + Send,
        map: impl Fn(I) -> Result<T, E> + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let items = Mutex::new(items.fuse().enumerate());
        let take_item = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
        loop {
            let prefetch = |_| if self.overlaps_reading { None } else { take_item() };
            let slots = Vec::from_iter((0..self.window_length).map(prefetch));
            let results = thread_pool::map(slots, |slot| {
                slot.or_else(take_item).map(|(index, item)| (index, map(item)))
            });
            let mut results = Vec::from_iter(results.into_iter().flatten());
            let is_exhausted = results.len() < self.window_length;
            results.sort_unstable_by_key(|(index, _)| *index);
            results.into_iter().try_for_each(|(_, result)| consume(result?))?;
            if is_exhausted {
                return Ok(());
            }
        }
    }
}
