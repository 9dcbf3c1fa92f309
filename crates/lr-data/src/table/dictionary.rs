//! A column of text, with each distinct value stored once.

use std::hash::Hash;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{UInt8Type, UInt32Type};
use arrow_array::{Array, ArrayRef, DictionaryArray, LargeStringArray, UInt8Array, UInt32Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use foldhash::HashMap;

/// Each row's code, and the value of each code. Every value occurs in some row, unless the
/// constructor was given others. Two codes may have equal values.
#[derive(Debug, Clone)]
pub struct DictionaryColumn {
    codes: ScalarBuffer<u32>,
    /// A missing value is null, and its slot keeps the text that it was written as.
    values: LargeStringArray,
    is_trimmed: bool,
}

impl DictionaryColumn {
    /// From each row's index in `values`, where `None` is missing.
    pub fn new<S: AsRef<str>>(
        codes: Vec<u32>,
        values: impl IntoIterator<Item = Option<S>>,
    ) -> Self {
        Self { codes: codes.into(), values: values.into_iter().collect(), is_trimmed: false }
    }

    /// Gives one code to each distinct key, and formats each of those once.
    pub(crate) fn encode<K: Hash + Eq + Copy, S: AsRef<str>>(
        keys: impl Iterator<Item = Option<K>>,
        format: impl Fn(K) -> S,
    ) -> Self {
        let (mut codes_by_key, mut distinct_keys) = (HashMap::default(), Vec::new());
        let get_code = |key| {
            *codes_by_key.entry(key).or_insert_with(|| {
                distinct_keys.push(key);
                distinct_keys.len() as u32 - 1
            })
        };
        let codes = keys.map(get_code).collect();
        Self::new(codes, distinct_keys.into_iter().map(|key| key.map(&format)))
    }

    /// Renumbers `keys`, which are below `key_count`, in order of appearance. Returns the new codes, and the key of each.
    pub(crate) fn compact_keys(
        keys: impl Iterator<Item = usize>,
        key_count: usize,
    ) -> (Vec<u32>, Vec<usize>) {
        const UNASSIGNED: u32 = u32::MAX;
        let (mut codes_by_key, mut used_keys) = (vec![UNASSIGNED; key_count], Vec::new());
        let get_code = |key: usize| {
            if codes_by_key[key] == UNASSIGNED {
                codes_by_key[key] = used_keys.len() as u32;
                used_keys.push(key);
            }
            codes_by_key[key]
        };
        (keys.map(get_code).collect(), used_keys)
    }

    /// Returns `None` unless `array` came from [`DictionaryColumn::into_array`].
    pub(crate) fn from_array(array: &dyn Array, is_trimmed: bool) -> Option<Self> {
        let dictionary = array.as_dictionary_opt::<UInt32Type>()?;
        let values = dictionary.values().as_string().clone();
        Some(Self { codes: dictionary.keys().values().clone(), values, is_trimmed })
    }

    pub(crate) fn into_array(self) -> ArrayRef {
        Arc::new(DictionaryArray::new(UInt32Array::new(self.codes, None), Arc::new(self.values)))
    }

    /// Makes `values` and `get` ignore padding.
    pub(crate) fn with_trimming(self, is_trimmed: bool) -> Self {
        Self { is_trimmed, ..self }
    }

    /// Makes the values that satisfy `is_missing` missing too.
    pub(crate) fn mask_values(self, mut is_missing: impl FnMut(&str) -> bool) -> Self {
        let nulls = NullBuffer::from_iter(
            self.values().map(|value| value.is_some_and(|text| !is_missing(text))),
        );
        if nulls.null_count() == self.values.null_count() {
            return self;
        }
        let (offsets, bytes, _) = self.values.into_parts();
        Self { values: LargeStringArray::new(offsets, bytes, Some(nulls)), ..self }
    }

    /// Each row's index in [`DictionaryColumn::values`].
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The value of each code, or `None` if it is missing.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Option<&str>> + Clone {
        (0..self.values.len() as u32).map(|code| self.get_value(code))
    }

    /// Returns the value of `code`, or `None` if it is missing.
    pub fn get_value(&self, code: u32) -> Option<&str> {
        self.values.is_valid(code as usize).then(|| self.get_text(code))
    }

    /// Returns the text of `code`, even if that means missing.
    pub fn get_text(&self, code: u32) -> &str {
        if self.is_trimmed { self.get_spelling(code).trim() } else { self.get_spelling(code) }
    }

    /// Returns the text of `code` with any padding.
    pub fn get_spelling(&self, code: u32) -> &str {
        self.values.value(code as usize)
    }

    /// Returns the number of rows that have each code.
    pub fn count_rows(&self) -> Vec<usize> {
        // Several counters per code, so that a run of one code does not wait on one counter.
        const LANES: usize = 4;
        let mut counts = vec![[0_u32; LANES]; self.values.len()];
        self.codes
            .iter()
            .enumerate()
            .for_each(|(row, &code)| counts[code as usize][row % LANES] += 1);
        counts.into_iter().map(|lanes| lanes.into_iter().sum::<u32>() as usize).collect()
    }

    /// Returns a copy of some rows, with only the values that they have.
    pub(crate) fn select(&self, rows: impl Iterator<Item = usize>) -> Self {
        let (codes, used) =
            Self::compact_keys(rows.map(|row| self.codes[row] as usize), self.values.len());
        let texts =
            LargeStringArray::from_iter_values(used.iter().map(|&code| self.values.value(code)));
        let (offsets, bytes, _) = texts.into_parts();
        let nulls = self
            .values
            .nulls()
            .map(|nulls| used.iter().map(|&code| nulls.is_valid(code)).collect());
        Self {
            codes: codes.into(),
            values: LargeStringArray::new(offsets, bytes, nulls),
            is_trimmed: self.is_trimmed,
        }
    }
}

/// Returns a [`DictionaryColumn`]'s array with one byte per code, or `None` if it has too many values
/// for that or is another kind of array. Chunks are stored this way.
pub(super) fn narrow_codes(array: &ArrayRef) -> Option<ArrayRef> {
    let dictionary = array.as_dictionary_opt::<UInt32Type>()?;
    (dictionary.values().len() <= 1 << u8::BITS).then(|| {
        let codes = Vec::from_iter(dictionary.keys().values().iter().map(|&code| code as u8));
        Arc::new(DictionaryArray::new(UInt8Array::from(codes), Arc::clone(dictionary.values())))
            as ArrayRef
    })
}

/// Reverses [`narrow_codes`], and returns any other array as it is.
pub(super) fn widen_codes(array: &ArrayRef) -> ArrayRef {
    let Some(dictionary) = array.as_dictionary_opt::<UInt8Type>() else { return Arc::clone(array) };
    let codes = Vec::from_iter(dictionary.keys().values().iter().map(|&code| u32::from(code)));
    Arc::new(DictionaryArray::new(UInt32Array::from(codes), Arc::clone(dictionary.values())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_narrowed_only_if_every_one_fits_a_byte() {
        for (value_count, is_narrow) in [(1, true), (256, true), (257, false)] {
            let keys = (0..value_count).chain(0..value_count).map(Some);
            let array = DictionaryColumn::encode(keys, |key: u32| key.to_string()).into_array();
            let narrowed = narrow_codes(&array);
            assert_eq!(narrowed.is_some(), is_narrow);
            assert_eq!(&widen_codes(narrowed.as_ref().unwrap_or(&array)), &array);
        }
    }
}
