//! Frequency encoding.

use lr_data::{Error, Table};
use serde::{Deserialize, Serialize};

use crate::binding::{BoundTransformer, Lookup};
use crate::expression::{ExpressionGraph, FeatureExpression};
use crate::fit_context::FitContext;
use crate::levels::{LevelIndex, Levels};
use crate::normalize::LevelMatching;
use crate::statistics::moments::{RunningMoments, Standardizer};
use crate::transformer::{Cache, OutputColumn, Transformer, is_fraction};

/// A level's fraction of the training rows, standardized. An unseen level's is zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FrequencyEncoder {
    #[serde(rename = "column")]
    column: String,
    #[serde(rename = "shares")]
    frequencies: Vec<(Option<String>, f64)>,
    #[serde(rename = "standard")]
    standardizer: Standardizer,
    #[serde(rename = "matching", default, skip_serializing_if = "LevelMatching::is_default")]
    matching: LevelMatching,
    /// See [`Levels::other_spellings`].
    #[serde(rename = "spellings", default, skip_serializing_if = "Vec::is_empty")]
    other_spellings: Vec<String>,
    #[serde(skip)]
    level_index: Cache<LevelIndex>,
}

impl FrequencyEncoder {
    /// Also returns the spellings that were merged.
    pub(crate) fn fit(
        column: &str,
        context: &FitContext,
    ) -> Result<(Self, Vec<Vec<String>>), Error> {
        let Levels { names, weights, matching, merges, other_spellings } =
            context.find_levels(column)?;
        let total: f64 = weights.iter().sum();
        let standardizer = RunningMoments::from_values(
            &Vec::from_iter(weights.iter().map(|weight| weight / total)),
            Some(&weights),
        )
        .to_standardizer(context.options);
        let frequencies =
            names.into_iter().zip(weights.iter().map(|weight| weight / total)).collect();
        Ok((
            Self {
                column: column.into(),
                frequencies,
                standardizer,
                matching,
                other_spellings,
                level_index: Cache::default(),
            },
            merges,
        ))
    }

    /// Returns the lookup table of the levels.
    pub fn get_level_index(&self) -> &LevelIndex {
        let levels = self.frequencies.iter().map(|(level, _)| level.as_deref()).zip(0..);
        self.level_index.0.get_or_init(|| LevelIndex::new(levels, self.matching))
    }

    /// Returns each level's value in X, and last that of an unseen level.
    pub fn list_encoded_values(&self) -> impl Iterator<Item = f64> {
        let frequencies = self.frequencies.iter().map(|(_, frequency)| *frequency);
        frequencies.chain([0.0]).map(|frequency| self.standardizer.apply(frequency))
    }
}

impl Transformer for FrequencyEncoder {
    fn name(&self) -> String {
        self.column.clone()
    }

    fn describe(&self) -> String {
        format!("the frequency of each of {} levels", self.frequencies.len())
    }

    fn column_count(&self) -> usize {
        1
    }

    fn terms(&self) -> Vec<OutputColumn> {
        vec![OutputColumn::standardized(format!("{} frequency", self.column), self.standardizer)]
    }

    fn list_text_columns(&self) -> Vec<&str> {
        vec![&self.column]
    }

    fn to_expression(&self, graph: &mut ExpressionGraph) -> Option<FeatureExpression> {
        let level = graph.add_level_lookup(
            &self.column,
            self.frequencies.iter().map(|(level, _)| level.clone()).collect(),
            self.matching,
            &self.other_spellings,
        );
        let values =
            self.frequencies.iter().map(|(_, frequency)| self.standardizer.apply(*frequency));
        Some(FeatureExpression::Terms(vec![graph.add_switch(
            level,
            values,
            self.standardizer.apply(0.0),
        )]))
    }

    fn is_valid(&self) -> bool {
        self.standardizer.is_valid()
            && self.frequencies.iter().all(|(_, frequency)| is_fraction(*frequency))
    }

    fn bind_table<'a>(&'a self, table: &'a Table) -> Result<BoundTransformer<'a>, Error> {
        let level_index = self.get_level_index();
        Ok(BoundTransformer::Lookup(Lookup::from_entries(
            table.column(&self.column)?.to_dictionary(),
            |value, entries| {
                let frequency =
                    level_index.find(value).map_or(0.0, |index| self.frequencies[index as usize].1);
                entries.push((0, self.standardizer.apply(frequency)));
            },
        )))
    }
}
