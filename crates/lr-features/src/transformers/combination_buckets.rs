//! Hash buckets for out-of-vocabulary combinations of levels.

use lr_data::{Error, Table};
use serde::{Deserialize, Serialize};

use super::hashing::HashingEncoder;
use super::interaction::{Cell, Interaction};
use super::oov_buckets::{choose_bucket_count, name_buckets};
use crate::binding::{BoundTransformer, Lookup};
use crate::transformer::{OutputColumn, Transformer};

/// Hash buckets for the combinations of levels that an interaction has no column for, so that
/// online learning can give them coefficients.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CombinationBuckets {
    #[serde(rename = "interaction")]
    interaction: Interaction,
    #[serde(rename = "buckets")]
    bucket_count: u32,
}

impl CombinationBuckets {
    pub(crate) fn new(interaction: &Interaction) -> Self {
        let bucket_count = choose_bucket_count(interaction.column_count());
        Self { interaction: interaction.clone(), bucket_count }
    }

    pub(crate) fn to_single_bucket(&self) -> Self {
        Self { bucket_count: 1, ..self.clone() }
    }
}

impl Transformer for CombinationBuckets {
    fn name(&self) -> String {
        self.interaction.name()
    }

    fn describe(&self) -> String {
        format!("new combinations, hashed into {} buckets", self.bucket_count)
    }

    fn column_count(&self) -> usize {
        self.bucket_count as usize
    }

    fn terms(&self) -> Vec<OutputColumn> {
        name_buckets(&self.name(), self.bucket_count)
    }

    fn list_text_columns(&self) -> Vec<&str> {
        self.interaction.list_text_columns()
    }

    fn list_numeric_columns(&self) -> Vec<&str> {
        self.interaction.list_numeric_columns()
    }

    fn is_valid(&self) -> bool {
        self.bucket_count > 0 && self.interaction.is_valid()
    }

    fn bind_table<'a>(&'a self, table: &'a Table) -> Result<BoundTransformer<'a>, Error> {
        let combinations = self.interaction.read_combinations(table)?;
        let buckets =
            Vec::from_iter(combinations.levels.iter().enumerate().map(|(index, levels)| {
                (self.interaction.find_cell(levels) == Cell::Unseen).then(|| {
                    HashingEncoder::find_bucket(
                        Some(&combinations.format_key(index)),
                        self.bucket_count,
                    )
                })
            }));
        Ok(BoundTransformer::Lookup(Lookup::from_columns(
            combinations.codes,
            buckets,
            self.interaction.compute_products(table)?,
        )))
    }
}
