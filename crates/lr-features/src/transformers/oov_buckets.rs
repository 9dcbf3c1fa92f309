//! Hash buckets for out-of-vocabulary levels.

use lr_data::{Error, Table};
use serde::{Deserialize, Serialize};

use super::hashing::HashingEncoder;
use super::one_hot::OneHotEncoder;
use crate::binding::{BoundTransformer, Lookup};
use crate::transformer::{OutputColumn, Transformer};

/// An indicator for each bucket of the levels that a category does not know, so that a model that
/// goes on learning can tell them apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OovBuckets {
    #[serde(rename = "category")]
    category: OneHotEncoder,
    #[serde(rename = "buckets")]
    buckets: u32,
}

impl OovBuckets {
    pub(crate) fn new(category: &OneHotEncoder) -> Self {
        Self { category: category.clone(), buckets: choose_bucket_count(category.column_count()) }
    }

    pub(crate) fn to_single_bucket(&self) -> Self {
        Self { buckets: 1, ..self.clone() }
    }
}

/// The number of hash buckets for the unseen levels of a feature with `column_count` columns.
pub fn choose_bucket_count(column_count: usize) -> u32 {
    (16 * column_count).next_power_of_two().clamp(1 << 10, 1 << 18) as u32
}

pub fn name_buckets(feature_name: &str, bucket_count: u32) -> Vec<OutputColumn> {
    if bucket_count == 1 {
        return vec![OutputColumn::new(format!("{feature_name} new"))];
    }
    let names = (0..bucket_count).map(|bucket| format!("{feature_name} new, bucket {bucket}"));
    names.map(OutputColumn::new).collect()
}

impl Transformer for OovBuckets {
    fn name(&self) -> String {
        self.category.name()
    }

    fn describe(&self) -> String {
        match self.buckets {
            1 => "an indicator of any new level".into(),
            bucket_count => format!("new levels, hashed into {bucket_count} buckets"),
        }
    }

    fn column_count(&self) -> usize {
        self.buckets as usize
    }

    fn terms(&self) -> Vec<OutputColumn> {
        name_buckets(&self.name(), self.buckets)
    }

    fn list_text_columns(&self) -> Vec<&str> {
        self.category.list_text_columns()
    }

    fn list_numeric_columns(&self) -> Vec<&str> {
        self.category.list_numeric_columns()
    }

    fn is_valid(&self) -> bool {
        self.buckets > 0 && self.category.is_valid()
    }

    fn bind_table<'a>(&'a self, table: &'a Table) -> Result<BoundTransformer<'a>, Error> {
        let (level_index, matching) = (self.category.get_level_index(), self.category.matching());
        let find_bucket = |value: Option<&str>| {
            let hash = || {
                HashingEncoder::find_bucket(
                    value.map(|text| matching.to_key(text)).as_deref(),
                    self.buckets,
                )
            };
            level_index.find(value).is_none().then(hash)
        };
        Ok(BoundTransformer::Lookup(Lookup::one_hot(
            self.category.read_values(table)?,
            find_bucket,
        )))
    }
}
