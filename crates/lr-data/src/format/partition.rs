//! Listing directories, and the columns that hive partitioning stores in their names.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Error;

/// How Hive, Spark and pyarrow name the directory of a null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The column names and values of a path's `name=value` directories.
pub type Partition = Arc<[(String, Option<String>)]>;

/// One file of a data set.
#[derive(Debug, Clone)]
pub struct DataFile {
    /// `-` is standard input.
    pub path: PathBuf,
    pub(crate) partition: Partition,
}

/// Returns what messages call a path.
pub fn format_path(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Returns the files that `paths` name. A directory gives those in it, at any depth, in order of name.
/// Names that start with `.` or `_` are skipped there, as Spark's `_SUCCESS` and `.crc` files are.
pub fn list_files(paths: &[PathBuf]) -> Result<Vec<DataFile>, Error> {
    let mut files = Vec::new();
    for path in paths {
        let count_before = files.len();
        append_files(path, &mut files)
            .map_err(|error| Error::new(&format_path(path), error.to_string()))?;
        if files.len() == count_before {
            return Err(Error::new(&format_path(path), "the directory has no files"));
        }
    }
    if files.is_empty() {
        return Err(Error::new("the data", "no file is named"));
    }
    // Directories above all the paths say nothing about their rows.
    let get_directory = |path: &'_ PathBuf| match path.is_dir() {
        true => path.clone(),
        false => path.parent().unwrap_or(path).into(),
    };
    let directories = Vec::from_iter(paths.iter().map(get_directory));
    let is_common = |root: &&Path| directories.iter().all(|directory| directory.starts_with(root));
    let root = directories[0].ancestors().find(is_common).unwrap_or(Path::new(""));
    let to_data_file = |path: PathBuf| {
        let relative = path.parent().and_then(|directory| directory.strip_prefix(root).ok());
        let partition =
            relative.into_iter().flatten().filter_map(|name| parse_partition(name.to_str()?));
        DataFile { partition: partition.collect(), path }
    };
    Ok(files.into_iter().map(to_data_file).collect())
}

fn append_files(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let mut entries = path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    // A partition column's name may start with an underscore.
    let is_hidden =
        |name: &str| name.starts_with('.') || name.starts_with('_') && !name.contains('=');
    entries.retain(|entry| !is_hidden(&entry.file_name().to_string_lossy()));
    entries.sort_by_key(std::fs::DirEntry::file_name);
    entries.iter().try_for_each(|entry| append_files(&entry.path(), files))
}

fn parse_partition(directory_name: &str) -> Option<(String, Option<String>)> {
    let decode =
        |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (name, value) = directory_name.split_once('=').filter(|(name, _)| !name.is_empty())?;
    Some((decode(name), (value != NULL_PARTITION).then(|| decode(value))))
}
