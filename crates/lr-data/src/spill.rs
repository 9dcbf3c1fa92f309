//! A temporary file for what does not fit in memory.

use std::fs::File;
use std::io::{self, Write};

use bytemuck::Pod;
use positioned_io::ReadAt;

use crate::Error;

/// The file has no name, so the system removes it however the process ends.
#[derive(Debug)]
pub struct SpillFile {
    file: File,
    length: u64,
}

/// Where a list is in a [`SpillFile`]: its first byte and its number of items.
#[derive(Debug, Clone, Copy)]
pub struct Extent(u64, usize);

pub(crate) fn describe_temporary_file_error(error: io::Error) -> Error {
    Error::new(
        &std::env::temp_dir().display().to_string(),
        format!("cannot use a temporary file here: {error}"),
    )
    .with_hint("Free some disk space, or set TMPDIR to a directory that has more.")
}

impl SpillFile {
    /// An empty one, in the system's temporary directory.
    pub fn new() -> Result<Self, Error> {
        Ok(Self { file: tempfile::tempfile().map_err(describe_temporary_file_error)?, length: 0 })
    }

    /// Appends a list.
    pub fn append<T: Pod>(&mut self, items: &[T]) -> Result<Extent, Error> {
        self.file.write_all(bytemuck::cast_slice(items)).map_err(describe_temporary_file_error)?;
        let start = self.length;
        self.length += size_of_val(items) as u64;
        Ok(Extent(start, items.len()))
    }

    /// Reads a list back, as the type that it had. Threads may do so at once.
    pub fn read<T: Pod>(&self, extent: Extent) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        self.read_into(extent, &mut items).map(|()| items)
    }

    /// The same, into a reused buffer, which saves clearing new pages.
    pub fn read_into<T: Pod>(
        &self,
        Extent(start, count): Extent,
        items: &mut Vec<T>,
    ) -> Result<(), Error> {
        items.resize(count, T::zeroed());
        self.file
            .read_exact_at(start, bytemuck::cast_slice_mut(items))
            .map_err(describe_temporary_file_error)
    }
}
