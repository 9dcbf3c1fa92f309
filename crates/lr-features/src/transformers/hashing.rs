//! Feature hashing.

use lr_data::{Error, Table};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::binding::{BoundTransformer, Lookup};
use crate::transformer::{OutputColumn, Transformer};

/// An indicator for each bucket of a cell's hash. Spellings are not merged: in an id, case matters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HashingEncoder {
    /// The input column.
    #[serde(rename = "column")]
    pub column: String,
    /// The number of buckets.
    #[serde(rename = "buckets")]
    pub buckets: u32,
}

impl HashingEncoder {
    pub(crate) fn find_bucket(text: Option<&str>, buckets: u32) -> u32 {
        (XxHash64::oneshot(0, text.unwrap_or_default().as_bytes()) % u64::from(buckets)) as u32
    }
}

impl Transformer for HashingEncoder {
    fn name(&self) -> String {
        self.column.clone()
    }

    fn describe(&self) -> String {
        format!("hashed into {} buckets", self.buckets)
    }

    fn column_count(&self) -> usize {
        self.buckets as usize
    }

    fn terms(&self) -> Vec<OutputColumn> {
        (0..self.buckets)
            .map(|bucket| OutputColumn::new(format!("{} bucket {bucket}", self.column)))
            .collect()
    }

    fn list_text_columns(&self) -> Vec<&str> {
        vec![&self.column]
    }

    fn is_valid(&self) -> bool {
        self.buckets > 0
    }

    fn bind_table<'a>(&'a self, table: &'a Table) -> Result<BoundTransformer<'a>, Error> {
        let dictionary = table.column(&self.column)?.to_dictionary();
        Ok(BoundTransformer::Lookup(Lookup::one_hot(dictionary, |value| {
            Some(Self::find_bucket(value, self.buckets))
        })))
    }
}
