//! The spellings of a column's levels. An export cannot normalize a cell, so it lists them.

use foldhash::HashSet;
use lr_data::ValueType;

use crate::input_rules::InputRules;
use crate::levels::LevelIndex;
use crate::normalize::{LevelMatching, normalize_level};

/// The words for false and true that a database may load into a Boolean column.
const BOOLEAN_WORDS: [[&str; 2]; 5] =
    [["false", "true"], ["0", "1"], ["f", "t"], ["no", "yes"], ["n", "y"]];
/// How engines print false and true.
const PRINTED_BOOLEANS: [[&str; 4]; 2] =
    [["false", "False", "0", "0.0"], ["true", "True", "1", "1.0"]];
const INTEGER_SUFFIXES: [&str; 3] = ["", ".0", ".00"];
const UTC_SUFFIXES: [&str; 4] = ["", "+00", "+00:00", "Z"];
/// The digits of a fraction of a second in seconds, milliseconds, microseconds and nanoseconds.
const FRACTION_WIDTHS: [usize; 4] = [0, 3, 6, 9];
const MIDNIGHT: &str = "00:00:00";

/// The levels of one column, by their spellings.
#[derive(Debug, Clone)]
pub struct LevelLookup {
    /// The input column.
    pub column: String,
    /// How `predict` matches a cell with a level.
    pub matching: LevelMatching,
    /// Each known spelling, and its level's index. The levels' names are first.
    pub spellings: Vec<(String, usize)>,
    /// The known spellings of a missing value.
    pub missing_spellings: Vec<String>,
    /// The index of the level of a missing value.
    pub missing_index: Option<usize>,
    /// Whether every level is a number, so that a database may hold the column as numbers.
    pub has_numeric_levels: bool,
}

impl LevelLookup {
    pub(super) fn new(
        column: &str,
        levels: &[Option<String>],
        matching: LevelMatching,
        other_spellings: &[String],
        rules: &InputRules,
    ) -> Self {
        let level_index = LevelIndex::new(levels.iter().map(Option::as_deref).zip(0..), matching);
        let names = || levels.iter().flatten();
        let mut candidates =
            Vec::from_iter(names().chain(other_spellings).chain(rules.missing_strings()).cloned());
        if matching != LevelMatching::Exact {
            candidates.extend(names().flat_map(|name| list_case_variants(name)));
        }
        for value in rules.list_missing_numbers(column) {
            candidates.extend(INTEGER_SUFFIXES.map(|suffix| format!("{value}{suffix}")));
        }
        let mut seen = HashSet::default();
        let (mut spellings, mut missing_spellings) = (Vec::new(), Vec::new());
        for spelling in candidates.into_iter().filter(|spelling| seen.insert(spelling.clone())) {
            match rules.parse_level(column, &spelling).map(|text| level_index.find(Some(text))) {
                None => missing_spellings.push(spelling),
                Some(index) => spellings.extend(index.map(|index| (spelling, index as usize))),
            }
        }

        // How an engine prints a typed value, which `predict` would have converted itself.
        let mut aliases = Vec::new();
        if matching != LevelMatching::Exact {
            aliases.extend(list_boolean_aliases(levels));
        }
        for (index, name) in levels.iter().enumerate() {
            let printed = match (rules.get_column_type(column), name) {
                (ValueType::Date, Some(name)) => list_time_variants(name),
                (ValueType::Text, Some(name)) if is_iso_date(name) => {
                    vec![format!("{name} {MIDNIGHT}")]
                }
                _ => Vec::new(),
            };
            aliases.extend(printed.into_iter().map(|spelling| (spelling, index)));
        }
        let known = spellings.iter().map(|(spelling, _)| spelling).chain(&missing_spellings);
        let mut known = HashSet::from_iter(known.cloned());
        spellings.extend(aliases.into_iter().filter(|(alias, _)| known.insert(alias.clone())));
        Self {
            column: column.into(),
            matching,
            spellings,
            missing_spellings,
            missing_index: level_index.find(None).map(|index| index as usize),
            has_numeric_levels: matching != LevelMatching::Exact
                && names().all(|name| name.parse::<f64>().is_ok()),
        }
    }
}

/// Returns a level's name in lower, upper and title case, each also with a last `.`, `.0` or `.00`.
fn list_case_variants(name: &str) -> impl Iterator<Item = String> + use<> {
    let key = normalize_level(name);
    let first_length = key.chars().next().map_or(0, char::len_utf8);
    let cases = [
        name.into(),
        key.to_uppercase(),
        key[..first_length].to_uppercase() + &key[first_length..],
        key,
    ];
    cases.into_iter().flat_map(|case| {
        INTEGER_SUFFIXES.into_iter().chain(["."]).map(move |suffix| format!("{case}{suffix}"))
    })
}

/// If `levels` are a pair of words for false and true, returns how engines print each.
fn list_boolean_aliases(levels: &[Option<String>]) -> Vec<(String, usize)> {
    let match_words = |words: [&str; 2]| {
        let mut aliases = Vec::new();
        for (index, name) in levels.iter().enumerate() {
            let Some(key) = name.as_deref().map(normalize_level) else { continue };
            let value = words.iter().position(|word| *word == key)?;
            aliases.extend(PRINTED_BOOLEANS[value].map(|printed| (printed.into(), index)));
        }
        Some(aliases)
    };
    BOOLEAN_WORDS.into_iter().find_map(match_words).unwrap_or_default()
}

fn is_iso_date(text: &str) -> bool {
    let pattern = text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    pattern.eq(*b"0000-00-00")
}

/// Returns the ISO 8601 spellings of a date, a time of day or a timestamp in UTC.
fn list_time_variants(name: &str) -> Vec<String> {
    let full_name = if name.contains(':') { name.into() } else { format!("{name} {MIDNIGHT}") };
    let (seconds, fraction) = full_name.split_once('.').unwrap_or((&full_name, ""));
    let fraction = fraction.trim_end_matches('0');
    let mut variants = Vec::new();
    for width in FRACTION_WIDTHS {
        let padded = format!("{seconds}.{fraction:0<width$}");
        let time = padded.trim_end_matches('.');
        for zone in UTC_SUFFIXES {
            variants.extend([time.into(), time.replace(' ', "T")].map(|time| time + zone));
        }
    }
    variants
}

#[cfg(test)]
mod tests {
    use lr_data::{Conventions, ValueRules};

    use super::*;

    /// Returns the level index of each of `cells`, with `None` for a spelling that is not listed.
    fn find_indices<const N: usize>(
        names: &[&str],
        (matching, value_type): (LevelMatching, ValueType),
        cells: [&str; N],
    ) -> [Option<usize>; N] {
        let value_rules =
            if value_type == ValueType::Text { ValueRules::Text } else { ValueRules::Typed };
        let rules =
            InputRules::new(&Conventions::default(), value_rules, &[("g".into(), value_type)]);
        let levels = Vec::from_iter(names.iter().map(|name| Some(name.to_string())));
        let lookup = LevelLookup::new("g", &levels, matching, &["New  York\t".into()], &rules);
        cells.map(|cell| lookup.spellings.iter().find(|entry| entry.0 == cell).map(|entry| entry.1))
    }

    #[test]
    fn normalized_levels_list_merged_spellings_and_case_variants() {
        let kind = (LevelMatching::Normalized, ValueType::Text);
        let cells = ["New  York\t", "NEW YORK", "2.00", "na", "NA"];
        let expected = [Some(0), Some(0), Some(1), Some(2), None];
        assert_eq!(find_indices(&["New York", "2", "na"], kind, cells), expected);
    }

    #[test]
    fn exact_levels_list_only_their_names() {
        let kind = (LevelMatching::Exact, ValueType::String);
        let expected = [Some(0), Some(1), None, Some(2), Some(3)];
        assert_eq!(
            find_indices(&["AA", "Aa", "NA", ""], kind, ["AA", "Aa", "aa", "NA", ""]),
            expected
        );
    }

    #[test]
    fn only_a_pair_of_boolean_words_has_boolean_aliases() {
        let kind = (LevelMatching::Normalized, ValueType::Text);
        assert_eq!(find_indices(&["TRUE", "FALSE"], kind.clone(), ["0", "1"]), [Some(1), Some(0)]);
        assert_eq!(find_indices(&["TRUE", "maybe"], kind, ["0", "1"]), [None, None]);
    }

    #[test]
    fn dates_list_their_iso_spellings() {
        let kind = (LevelMatching::Exact, ValueType::Date);
        let cells = ["2024-01-31T00:00:00.000Z", "2024-01-31 10:00:00.5+00", "2024-01-31 10:00:00"];
        let names = ["2024-01-31", "2024-01-31 10:00:00.500"];
        assert_eq!(find_indices(&names, kind, cells), [Some(0), Some(1), None]);
    }
}
