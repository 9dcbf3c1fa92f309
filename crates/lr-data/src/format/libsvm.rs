//! LIBSVM files.

use lr_matrix::Matrix;

use super::text_chunk::Text;
use crate::error::{Error, quote};
use crate::matrix_builder::MatrixBuilder;
use crate::parse_number::parse_float;

/// The largest index allowed. A model has a coefficient for every index below its largest.
pub const MAX_LIBSVM_INDEX: u32 = 1 << 26;

/// A LIBSVM file: `label index:value …` on each line, with optional `qid:` and `#` comments.
#[derive(Debug, Clone)]
pub struct LibsvmData {
    /// Each row's label.
    pub labels: Vec<f64>,
    /// Each row's line in the file.
    pub lines: Vec<u64>,
    /// The index of the first column: 0 or 1.
    pub first_index: u32,
    /// The rows.
    pub x: Matrix<'static>,
}

impl LibsvmData {
    /// Reads training data, whose indices start from 0 if any is 0, and otherwise from 1.
    pub fn parse(text: &Text) -> Result<Self, Error> {
        Self::parse_with(text, None)
    }

    /// Reads data for a model with this first index and number of columns. Higher indices were
    /// never seen in training, and are dropped.
    pub fn parse_like(text: &Text, first_index: u32, columns: usize) -> Result<Self, Error> {
        Self::parse_with(text, Some((first_index, columns)))
    }

    fn parse_with(text: &Text, model_shape: Option<(u32, usize)>) -> Result<Self, Error> {
        let LibsvmChunk { labels, lines, entries, has_zero, end } =
            LibsvmChunk::parse(text, model_shape)?;
        let first_index = u32::from(!has_zero);
        let (first_index, columns) =
            model_shape.unwrap_or((first_index, end.saturating_sub(first_index) as usize));
        let x = entries
            .into_matrix((labels.len(), columns), first_index)
            .map_err(|error| Error::new(&text.name, error.to_string()))?;
        Ok(Self { labels, lines, first_index, x })
    }
}

/// A chunk of a LIBSVM file, with its indices as they were written.
#[derive(Debug, Clone, Default)]
pub struct LibsvmChunk {
    /// Each row's label.
    pub labels: Vec<f64>,
    /// Each row's line in the file.
    pub lines: Vec<u64>,
    /// The rows.
    pub entries: MatrixBuilder,
    /// Whether any index is 0.
    pub has_zero: bool,
    /// One more than the largest index.
    pub end: u32,
}

impl LibsvmChunk {
    /// Reads a chunk. With a model's first index and number of columns, higher indices are dropped.
    pub fn parse(text: &Text, model_shape: Option<(u32, usize)>) -> Result<Self, Error> {
        let mut rows = Self::default();
        let Self {
            labels,
            lines,
            entries: MatrixBuilder { indptr, indices, values, .. },
            has_zero,
            end,
        } = &mut rows;
        let (first, columns) = model_shape.unwrap_or((0, usize::MAX));
        indptr.push(0);
        for (line, data) in text.lines() {
            let token_error = |rest: &[u8], message: &str| {
                let token = String::from_utf8_lossy(split_token(rest).0);
                Error::new(&text.name, format!("{} {message}", quote(&token))).at_line(line)
            };
            let (label, mut rest) = split_token(data.as_bytes().trim_ascii_start());
            if label.is_empty() {
                continue;
            }
            labels.push(parse_float(label).ok_or_else(|| {
                token_error(label, "is not a label: a row starts with a finite number")
            })?);
            lines.push(line);
            while let token @ [_, ..] = rest {
                let (mut digits, mut index) = (0, 0_u64);
                while let Some(digit) = token.get(digits).filter(|byte| byte.is_ascii_digit()) {
                    (digits, index) =
                        (digits + 1, (10 * index + u64::from(digit - b'0')).min(1 << 32));
                }
                let (suffix, after) = split_token(&token[digits..]);
                rest = after;
                let value = match suffix {
                    [b':', digit @ b'0'..=b'9'] if digits > 0 => f64::from(digit - b'0'),
                    [b':', value @ ..] if digits > 0 => parse_float(value).ok_or_else(|| {
                        token_error(token, "has a value that is not a finite number")
                    })?,
                    _ if token.starts_with(b"qid:") => continue,
                    _ => return Err(token_error(token, "is not index:value")),
                };
                if index > u64::from(MAX_LIBSVM_INDEX) {
                    return Err(token_error(token, "has an index past the limit of 67,108,864")
                        .with_hint("Hash the features into fewer columns."));
                }
                let column = (index as u32).checked_sub(first);
                if (column.ok_or_else(|| {
                    token_error(
                        token,
                        "has index 0, but the training file's indices started from 1",
                    )
                })? as usize)
                    < columns
                {
                    (*has_zero, *end) = (*has_zero || index == 0, (index as u32 + 1).max(*end));
                    indices.push(index as u32);
                    values.push(value);
                }
            }
            indptr.push(indices.len() as u64);
        }
        Ok(rows)
    }
}

/// What comes before the first space, and what starts the next token.
#[inline]
fn split_token(bytes: &[u8]) -> (&[u8], &[u8]) {
    let (token, rest) =
        bytes.split_at(bytes.iter().position(u8::is_ascii_whitespace).unwrap_or(bytes.len()));
    (token, rest.trim_ascii_start())
}
