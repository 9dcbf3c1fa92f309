//! What a file's first bytes say that it is.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;

use crate::compression::{Stream, decompress, find_decoder};
use crate::shared_file::SharedFile;

const MAGIC_LENGTH: u64 = 8;
/// The most layers of compression and archives around a file.
const MAX_NESTING_DEPTH: usize = 3;

/// A format whose cells have types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "compression"), expect(dead_code, reason = "workbooks are zip archives"))]
pub enum TypedFormat {
    Parquet,
    IpcFile,
    IpcStream,
    Xlsx,
    Xls,
    Ods,
}

/// A file's contents, decompressed.
pub enum Contents {
    Text(Stream),
    Typed(TypedFormat, SharedFile),
}

/// Bytes that are still to be identified.
pub enum ByteSource {
    Seekable(SharedFile),
    Sequential(Stream),
}

impl ByteSource {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Sequential(Box::new(io::stdin())));
        }
        let file = File::open(path)?;
        match file.metadata()?.is_file() {
            true => SharedFile::new(file).map(Self::Seekable),
            false => Ok(Self::Sequential(Box::new(file))),
        }
    }

    pub fn into_seekable(self) -> io::Result<SharedFile> {
        match self {
            Self::Seekable(file) => Ok(file),
            Self::Sequential(mut stream) => SharedFile::copy_from(&mut stream),
        }
    }

    fn into_stream(self) -> Stream {
        match self {
            Self::Seekable(file) => Box::new(file),
            Self::Sequential(stream) => stream,
        }
    }

    /// Returns the first bytes, and the source from its start.
    fn peek(self) -> io::Result<(Vec<u8>, Self)> {
        let mut magic = Vec::new();
        match self {
            Self::Seekable(file) => {
                file.at(0).take(MAGIC_LENGTH).read_to_end(&mut magic)?;
                Ok((magic, Self::Seekable(file)))
            }
            Self::Sequential(mut stream) => {
                stream.by_ref().take(MAGIC_LENGTH).read_to_end(&mut magic)?;
                Ok((magic.clone(), Self::Sequential(Box::new(Cursor::new(magic).chain(stream)))))
            }
        }
    }

    /// Identifies the contents. Text is transcoded to UTF-8 if it has a byte-order mark or a stated `encoding`.
    pub fn detect(mut self, encoding: Option<&'static Encoding>) -> io::Result<Contents> {
        for _ in 0..=MAX_NESTING_DEPTH {
            let (magic, source) = self.peek()?;
            if let Some(create_decoder) = find_decoder(&magic) {
                self = Self::Sequential(decompress(source.into_stream(), create_decoder)?);
                continue;
            }
            let format = match magic[..] {
                [b'P', b'A', b'R', b'1', 0x15, ..] => TypedFormat::Parquet,
                [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] => TypedFormat::IpcFile,
                [0xFF, 0xFF, 0xFF, 0xFF, ..] => TypedFormat::IpcStream,
                [0xD0, 0xCF, 0x11, 0xE0, ..] => TypedFormat::Xls,
                [b'F', b'E', b'A', b'1', 0, ..] => {
                    return Err(io::Error::other(
                        "Feather version 1 is not supported; save it as version 2",
                    ));
                }
                #[cfg(feature = "compression")]
                [b'P', b'K', 3, 4, ..] => {
                    let archive = source.into_seekable()?;
                    let describe = |error| {
                        io::Error::other(format!(
                            "it cannot be read as a zip archive or a workbook: {error}"
                        ))
                    };
                    match open_zip(archive.clone()).map_err(describe)? {
                        ZipContents::Workbook(format) => {
                            return Ok(Contents::Typed(format, archive));
                        }
                        ZipContents::Member(file) => self = Self::Seekable(file),
                    }
                    continue;
                }
                _ => {
                    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
                    decoder.utf8_passthru(true).bom_override(true).encoding(encoding);
                    return Ok(Contents::Text(Box::new(decoder.build(source.into_stream()))));
                }
            };
            return Ok(Contents::Typed(format, source.into_seekable()?));
        }
        Err(io::Error::other(format!("it has more than {MAX_NESTING_DEPTH} layers of compression")))
    }
}

#[cfg(feature = "compression")]
enum ZipContents {
    Workbook(TypedFormat),
    /// The only file in the archive, extracted.
    Member(SharedFile),
}

#[cfg(feature = "compression")]
fn open_zip(file: SharedFile) -> io::Result<ZipContents> {
    use crate::compression::{describe_excess_expansion, get_expansion_limit};

    let size_limit = get_expansion_limit(file.length());
    let mut archive = zip::ZipArchive::new(file)?;
    if archive.decompressed_size().is_some_and(|byte_count| byte_count > size_limit.into()) {
        return Err(describe_excess_expansion());
    }
    for (name, format) in
        [("[Content_Types].xml", TypedFormat::Xlsx), ("content.xml", TypedFormat::Ods)]
    {
        if archive.index_for_name(name).is_some() {
            return Ok(ZipContents::Workbook(format));
        }
    }
    // Finder adds hidden files of metadata.
    let is_data = |name: &str| {
        !name.starts_with("__MACOSX/")
            && name
                .rsplit('/')
                .next()
                .is_some_and(|base| !base.is_empty() && !base.starts_with('.'))
    };
    let names = archive.file_names().map(|name| name.map(String::from));
    let names = names.collect::<Result<Vec<_>, _>>()?;
    let members = Vec::from_iter(names.iter().enumerate().filter(|(_, name)| is_data(name)));
    let [(index, _)] = members[..] else {
        let shown = Vec::from_iter(members.iter().take(5).map(|(_, name)| name));
        return Err(io::Error::other(format!(
            "a zip archive must have exactly one file, and this has {}: {shown:?}; extract the data first",
            members.len()
        )));
    };
    let member = SharedFile::copy_from(&mut archive.by_index(index)?.take(size_limit + 1))?;
    match member.length() > size_limit {
        true => Err(describe_excess_expansion()),
        false => Ok(ZipContents::Member(member)),
    }
}
