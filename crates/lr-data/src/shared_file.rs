//! A file that several threads can read at once, each from its own position.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use positioned_io::ReadAt;
use tempfile::SpooledData;

/// A copy of a stream stays in memory up to this size, and otherwise goes to a temporary file.
const MAX_IN_MEMORY_BYTES: usize = 1 << 20;

/// A clone shares the contents, and has its own position.
#[derive(Clone)]
pub struct SharedFile {
    contents: Arc<dyn ReadAt + Send + Sync>,
    length: u64,
    position: u64,
}

impl SharedFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), contents: Arc::new(file), position: 0 })
    }

    /// Copies a stream that can be read only once.
    pub fn copy_from(stream: &mut dyn Read) -> io::Result<Self> {
        let mut copy = tempfile::spooled_tempfile(MAX_IN_MEMORY_BYTES);
        io::copy(stream, &mut TemporaryWriter(&mut copy))?;
        match copy.into_inner() {
            SpooledData::OnDisk(file) => Self::new(file),
            SpooledData::InMemory(cursor) => {
                let bytes = cursor.into_inner();
                Ok(Self { length: bytes.len() as u64, contents: Arc::new(bytes), position: 0 })
            }
        }
    }

    #[cfg(any(feature = "compression", feature = "parquet"))]
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Returns a clone at `position`.
    pub fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }
}

/// Says that a failed write was to the temporary directory, not to the user's file.
struct TemporaryWriter<W>(W);

impl<W: Write> Write for TemporaryWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let describe = |error| io::Error::other(crate::spill::describe_temporary_file_error(error));
        self.0.write(bytes).map_err(describe)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl std::fmt::Debug for SharedFile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "SharedFile({} bytes)", self.length)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.contents.read_at(self.position, buffer)?;
        self.position += byte_count as u64;
        Ok(byte_count)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
