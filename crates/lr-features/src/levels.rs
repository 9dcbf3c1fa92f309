//! The distinct values of a categorical column, and looking them up.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};

use crate::normalize::{LevelMatching, case_fold, parse_level_number};

/// The most spellings of one level that a report lists.
const MAX_REPORTED_SPELLINGS: usize = 10;

/// The levels of some rows: numbers by value, then other text, then the missing level.
#[derive(Debug, Clone, Default)]
pub struct Levels {
    /// Each level's most frequent spelling, or `None` for missing.
    pub names: Vec<Option<String>>,
    /// Each level's total weight.
    pub weights: Vec<f64>,
    /// How cells were matched with them.
    pub matching: LevelMatching,
    /// The spellings of each level that has several.
    pub merges: Vec<Vec<String>>,
    /// Every cell, with any padding, that is not spelled as its level's name is. They are sorted.
    pub other_spellings: Vec<String>,
}

/// Returns where a level sorts among numbers: at its value or, for a bin, at its lower edge.
fn parse_sort_value(name: &str) -> Option<f64> {
    parse_level_number(name).or_else(|| name.strip_prefix('[')?.split_once(',')?.0.parse().ok())
}

impl Levels {
    /// From the weight of each distinct value, where `None` is missing.
    pub(crate) fn new(
        weights: HashMap<Option<String>, f64>,
        padded_spellings: HashSet<String>,
        mut matching: LevelMatching,
    ) -> Self {
        // If case is all that tells the values apart, as in the genotypes AA, Aa and aa, it is meant.
        let mut folded = weights.keys().flatten().map(|text| case_fold(text));
        if matching == LevelMatching::Normalized
            && let (Some(first), Some(second)) = (folded.next(), folded.next())
            && first == second
            && folded.all(|other| other == first)
        {
            matching = LevelMatching::Exact;
        }
        let mut by_key: HashMap<Option<String>, Vec<(String, f64)>> = HashMap::default();
        for (value, weight) in weights {
            let key = value.as_deref().map(|text| matching.to_key(text).into());
            by_key.entry(key).or_default().push((value.unwrap_or_default(), weight));
        }
        let mut groups =
            Vec::from_iter(by_key.into_iter().map(|(key, spellings)| {
                (key.as_deref().and_then(parse_sort_value), key, spellings)
            }));
        groups.sort_by(|a, b| {
            let by_value = a.0.zip(b.0).map_or(Ordering::Equal, |(a, b)| a.total_cmp(&b));
            (a.1.is_none(), a.0.is_none())
                .cmp(&(b.1.is_none(), b.0.is_none()))
                .then(by_value)
                .then_with(|| a.1.cmp(&b.1))
        });

        let mut levels =
            Self { matching, other_spellings: Vec::from_iter(padded_spellings), ..Self::default() };
        for (_, key, mut spellings) in groups {
            spellings.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            levels.weights.push(spellings.iter().map(|(_, weight)| weight).sum());
            let mut spellings = Vec::from_iter(spellings.into_iter().map(|(text, _)| text));
            levels.names.push(key.is_some().then(|| spellings[0].clone()));
            if spellings.len() > 1 {
                levels.other_spellings.extend_from_slice(&spellings[1..]);
                spellings.truncate(MAX_REPORTED_SPELLINGS);
                levels.merges.push(spellings);
            }
        }
        levels.other_spellings.sort_unstable();
        levels
    }
}

/// Finds the level of a cell.
#[derive(Debug, Clone, Default)]
pub struct LevelIndex {
    matching: LevelMatching,
    /// Most cells are spelled as their level's name is, and need no key.
    by_name: HashMap<String, u32>,
    by_key: HashMap<String, u32>,
    missing_index: Option<u32>,
}

impl LevelIndex {
    /// From each level's name, or `None` for missing, and its index.
    pub fn new<'a>(
        levels: impl IntoIterator<Item = (Option<&'a str>, usize)>,
        matching: LevelMatching,
    ) -> Self {
        let mut level_index = Self { matching, ..Self::default() };
        for (name, index) in levels {
            let Some(name) = name else {
                level_index.missing_index = Some(index as u32);
                continue;
            };
            level_index.by_name.insert(name.into(), index as u32);
            if matching != LevelMatching::Exact {
                level_index.by_key.insert(matching.to_key(name).into(), index as u32);
            }
        }
        level_index
    }

    /// Returns the level of `value`, where `None` is missing. It allocates only for a new spelling.
    #[inline]
    pub fn find(&self, value: Option<&str>) -> Option<u32> {
        let Some(text) = value else { return self.missing_index };
        self.find_name(text).or_else(|| self.by_key.get(&*self.matching.to_key(text)).copied())
    }

    /// Returns the level whose name is exactly `text`.
    #[inline]
    pub fn find_name(&self, text: &str) -> Option<u32> {
        self.by_name.get(text).copied()
    }
}
