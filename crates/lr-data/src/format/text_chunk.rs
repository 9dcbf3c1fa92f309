//! Decoded text.

use std::sync::Arc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use super::header::Header;

/// A file's name and its decoded contents, or a chunk of those that holds whole rows.
#[derive(Debug, Clone)]
pub struct Text {
    pub(crate) name: Arc<str>,
    pub(crate) contents: Arc<String>,
    /// The encoding that it was decoded from, unless that is UTF-8.
    pub(crate) encoding: Option<&'static Encoding>,
    /// The number of lines in the chunks before it.
    pub(crate) line_offset: u64,
    /// What the first chunk showed, if this is a later one.
    pub(crate) header: Option<Arc<Header>>,
    pub(crate) is_preview: bool,
}

/// The kinds of data file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileFormat {
    /// Named columns: separated text, or a typed format.
    Table,
    /// `label index:value …` on each line.
    Libsvm,
}

impl Text {
    /// Decodes bytes in UTF-8, UTF-16 with a byte-order mark, or a legacy encoding.
    pub fn decode(name: &str, bytes: Vec<u8>) -> Self {
        Self::decode_with_fallback(name.into(), bytes, &mut None)
    }

    /// Bytes that are not UTF-8 are in the encoding `fallback`, which is detected if it is `None`.
    pub(crate) fn decode_with_fallback(
        name: Arc<str>,
        bytes: Vec<u8>,
        fallback: &mut Option<&'static Encoding>,
    ) -> Self {
        let mut encoding = None;
        let mut contents = String::from_utf8(bytes).unwrap_or_else(|error| {
            let fallback = fallback.get_or_insert_with(|| {
                let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
                detector.feed(error.as_bytes(), true);
                detector.guess(None, Utf8Detection::Deny)
            });
            let (contents, used_encoding, _) = fallback.decode(error.as_bytes());
            encoding = Some(used_encoding);
            contents.into_owned()
        });
        if contents.starts_with('\u{feff}') {
            contents.remove(0);
        }
        let contents = Arc::new(contents);
        Self { name, contents, encoding, line_offset: 0, header: None, is_preview: false }
    }

    /// The name that messages use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// LIBSVM if the first line that is more than a number starts with a number and `index:value`.
    pub fn detect_format(&self) -> FileFormat {
        let is_number = |token: &str| token.parse::<f64>().is_ok();
        let mut lines = self.lines().map(|(_, line)| line.split_ascii_whitespace());
        let is_libsvm =
            lines.find_map(|mut tokens| match (is_number(tokens.next()?), tokens.next()) {
                (true, None) => None,
                (is_label, second) => {
                    Some(is_label && second.is_some_and(|token| token.contains(':')))
                }
            });
        if is_libsvm == Some(true) { FileFormat::Libsvm } else { FileFormat::Table }
    }

    /// Numbered lines without their `#` comments.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &str)> {
        let (text, mut start) = (&self.contents[..], 0);
        let lines = std::iter::from_fn(move || {
            let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
            let end = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
            start += end + 1 + usize::from(rest[end..].starts_with("\r\n"));
            Some(&rest[..memchr::memchr(b'#', &rest.as_bytes()[..end]).unwrap_or(end)])
        });
        (self.line_offset + 1..).zip(lines)
    }
}
