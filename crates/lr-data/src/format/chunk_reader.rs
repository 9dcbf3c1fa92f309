//! A text stream as chunks that hold whole rows, so that each can be parsed alone.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr2_iter};

use super::csv::dialect::{detect_delimiter, read_header};
use super::csv::tokenizer::{count_lines, find_records_end};
use super::header::{HEADER_SEARCH_ROWS, Header};
use super::pipe;
use super::text_chunk::Text;
use crate::compression::Stream;
use crate::error::Error;
use crate::memory_budget::ChunkSizes;

/// A file with a NUL among its first bytes is not text.
const BINARY_CHECK_BYTES: usize = 4096;
/// The longest line, in bytes. A row of a million numbers has a tenth of that.
pub const MAX_LINE_BYTES: usize = 1 << 27;
/// A slow pipe's rows are returned after this long, even if it is never idle.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// How much of the buffer makes the next chunk.
enum Boundary {
    /// This many bytes of complete rows.
    Rows(usize),
    /// This many bytes of complete rows, which stay in the buffer.
    Preview(usize),
    /// This many bytes of complete rows, after which the stream was stopped.
    Stopped(usize),
    /// All of it: the file has ended.
    End,
}

pub struct TextSettings {
    pub has_header: bool,
    /// The encoding that the stream has been transcoded from, or UTF-8.
    pub stated_encoding: Option<&'static Encoding>,
    /// The encoding of bytes that are not UTF-8. Once it is detected, it holds for later chunks.
    pub fallback_encoding: Option<&'static Encoding>,
    pub sizes: ChunkSizes,
    /// Whether the stream is a [`PipeReader`](pipe::PipeReader).
    pub is_pipe: bool,
    pub stop: Arc<AtomicBool>,
}

/// A file's chunks, in order. There is at least one, unless the stream is stopped.
pub struct ChunkReader {
    name: Arc<str>,
    /// `None` once it has ended or failed.
    source: Option<Stream>,
    settings: TextSettings,
    buffer: Vec<u8>,
    /// When the next chunk got its first bytes.
    first_read_time: Option<Instant>,
    line_count: u64,
    header: Option<Arc<Header>>,
}

impl ChunkReader {
    pub fn new(name: Arc<str>, source: Stream, settings: TextSettings) -> Self {
        let (buffer, first_read_time, line_count, header) = Default::default();
        Self { name, source: Some(source), settings, buffer, first_read_time, line_count, header }
    }

    pub fn is_pipe(&self) -> bool {
        self.settings.is_pipe
    }

    /// Reads until the buffer has complete rows to return.
    fn fill_buffer(&mut self, source: &mut Stream) -> io::Result<Boundary> {
        let column_count = self.header.as_ref().map_or(0, |header| header.names.len());
        let mut target_size = self.settings.sizes.get_text_bytes(column_count);
        // Rows that remain before the first chunk have been returned as a preview.
        let mut has_new_bytes = self.line_count > 0;
        loop {
            match self.read_more(source, target_size) {
                Ok(0) => return Ok(Boundary::End),
                Ok(_) => has_new_bytes = true,
                Err(error) if self.is_pipe() && error.kind() == pipe::STOPPED => {
                    return Ok(Boundary::Stopped(self.find_rows_end(self.buffer.len())));
                }
                Err(error) if self.is_pipe() && error.kind() == pipe::IDLE => {
                    let length =
                        if std::mem::take(&mut has_new_bytes) { self.buffer.len() } else { 0 };
                    match self.find_rows_end(length) {
                        0 => continue,
                        end if self.line_count == 0 => return Ok(Boundary::Preview(end)),
                        end => return Ok(Boundary::Rows(end)),
                    }
                }
                Err(error) => return Err(error),
            }
            let length = self.buffer.len();
            let waited = self.first_read_time.get_or_insert_with(Instant::now).elapsed();
            if length >= target_size || self.is_pipe() && waited > FLUSH_TIMEOUT {
                let needs_more_lines = self.line_count == 0
                    && memchr2_iter(b'\n', b'\r', &self.buffer)
                        .nth(2 * HEADER_SEARCH_ROWS)
                        .is_none();
                if !needs_more_lines || length > MAX_LINE_BYTES {
                    // What follows the last byte is unknown, and it may be the rest of a line end.
                    match self.find_rows_end(length - usize::from(self.buffer.ends_with(b"\r"))) {
                        0 if length > MAX_LINE_BYTES => {
                            return Err(io::Error::other(format!(
                                "line {} is longer than the limit of 128 MiB, or a quote is never closed",
                                self.line_count + 1
                            )));
                        }
                        0 => {}
                        end => return Ok(Boundary::Rows(end)),
                    }
                }
                target_size = (2 * length).clamp(target_size, target_size.max(MAX_LINE_BYTES + 1));
            }
        }
    }

    /// Appends one block of a pipe to the buffer, or else fills it to `target_size`. Returns the byte count.
    fn read_more(&mut self, source: &mut Stream, target_size: usize) -> io::Result<usize> {
        let length = self.buffer.len();
        if self.is_pipe() {
            self.buffer.resize(length + pipe::BLOCK_BYTES, 0);
            let byte_count = source.read(&mut self.buffer[length..]);
            self.buffer.truncate(length + byte_count.as_ref().unwrap_or(&0));
            return byte_count;
        }
        let byte_count = target_size.saturating_sub(length).max(1);
        self.buffer.reserve_exact(byte_count);
        source.take(byte_count as u64).read_to_end(&mut self.buffer)
    }

    /// Returns the length of the complete rows in the first `length` bytes of the buffer.
    fn find_rows_end(&self, length: usize) -> usize {
        let bytes = &self.buffer[..length];
        let delimiter = match &self.header {
            Some(header) => header.delimiter,
            // The delimiter matters only beside a quote.
            None => memchr(b'"', bytes)
                .map_or(b',', |_| detect_delimiter(&String::from_utf8_lossy(bytes))),
        };
        find_records_end(bytes, delimiter)
    }

    fn decode(&mut self, bytes: Vec<u8>) -> Result<Text, Error> {
        let TextSettings { stated_encoding, fallback_encoding, .. } = &mut self.settings;
        if *stated_encoding == Some(UTF_8)
            && let Err(error) = str::from_utf8(&bytes)
        {
            let line_number = self.line_count + count_lines(&bytes[..error.valid_up_to()]) + 1;
            return Err(Error::new(&self.name, "the text is not valid UTF-8").at_line(line_number));
        }
        if self.line_count == 0
            && let Some(offset) = memchr(0, &bytes[..bytes.len().min(BINARY_CHECK_BYTES)])
        {
            return Err(Error::new(&self.name, "there is a NUL byte, so this is not a text file")
                .at_line(count_lines(&bytes[..offset]) + 1)
                .with_hint("Remove it, or save the data as CSV in UTF-8, as xlsx or as Parquet.")
                .with_remedy("read UTF-16 with no byte-order mark", "encoding", "utf-16le"));
        }
        let text = Text::decode_with_fallback(Arc::clone(&self.name), bytes, fallback_encoding);
        let encoding = stated_encoding.filter(|encoding| *encoding != UTF_8).or(text.encoding);
        Ok(Text { encoding, line_offset: self.line_count, header: self.header.clone(), ..text })
    }

    /// Returns `None` if the stream was stopped with no complete row left.
    fn read_chunk(&mut self, mut source: Stream) -> Result<Option<Text>, Error> {
        if !self.is_pipe() && self.settings.stop.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let boundary = self
            .fill_buffer(&mut source)
            .map_err(|error| Error::new(&self.name, error.to_string()))?;
        let end = match boundary {
            Boundary::Stopped(0) => return Ok(None),
            Boundary::Rows(end) | Boundary::Stopped(end) => end,
            Boundary::End => self.buffer.len(),
            Boundary::Preview(end) => {
                // An encoding that is detected from so few bytes is not kept.
                let fallback_encoding = self.settings.fallback_encoding;
                let text = self.decode(self.buffer[..end].to_vec())?;
                (self.source, self.settings.fallback_encoding) = (Some(source), fallback_encoding);
                return Ok(Some(Text { is_preview: true, ..text }));
            }
        };
        self.first_read_time = None;
        let rest = self.buffer.split_off(end);
        let bytes = std::mem::replace(&mut self.buffer, rest);
        let text = self.decode(bytes)?;
        if matches!(boundary, Boundary::Rows(_)) {
            if self.line_count == 0 {
                // A header that cannot be read is the error of whoever parses this chunk as a table.
                let header = read_header(&self.name, &text.contents, self.settings.has_header);
                self.header = header.ok().map(|(header, _)| header);
            }
            self.line_count += count_lines(text.contents.as_bytes());
            self.source = Some(source);
        }
        Ok(Some(text))
    }
}

impl Iterator for ChunkReader {
    type Item = Result<Text, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.source.take().and_then(|source| self.read_chunk(source).transpose())
    }
}
