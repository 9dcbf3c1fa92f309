//! Reading a column of the user's table, whose type in the database is not known.
//!
//! Every type can be cast to text, so each test is on a cell's text. The table's alias is `t`: with it,
//! SQLite cannot take an unknown column for a string.

use foldhash::HashSet;
use lr_data::{NUMERIC_MISSING_MARKERS, ValueType};
use lr_features::expression::LevelLookup;
use lr_features::{InputRules, LevelMatching};

use super::syntax::{
    cast_to_double, format_case, format_exact_number, quote_identifier, quote_string,
};

const UNSEEN_INDEX: &str = "-1";
/// Engines lowercase this to `i`, and `predict` does not.
const DOTTED_CAPITAL_I: char = 'İ';
/// Removed in this order from a timestamp in UTC.
const UTC_SUFFIXES: [&str; 3] = ["+00:00", "+00", "Z"];

/// Returns `column` as a double, or `NULL` if it is missing.
pub fn read_number(column: &str, rules: &InputRules) -> String {
    let cell = format!("t.{}", quote_identifier(column));
    let text = format!("LOWER(TRIM(CAST({cell} AS TEXT)))");
    let value_type = rules.get_column_type(column);
    let number = match value_type {
        // PostgreSQL has no cast from a Boolean to a double.
        ValueType::Boolean => cast_to_double(&text),
        ValueType::Duration => parse_duration(&text),
        // A float32 is widened exactly, which its text would not be.
        _ => cast_to_double(&cell),
    };
    let mut words = Vec::from_iter(
        ["", "true", "false"].into_iter().chain(NUMERIC_MISSING_MARKERS).map(quote_string),
    );
    if *value_type != ValueType::Boolean {
        let listed = rules.missing_strings().iter().filter(|missing| {
            !missing.is_empty()
                && !NUMERIC_MISSING_MARKERS.contains(&missing.to_lowercase().as_str())
        });
        words.extend(listed.map(|missing| format!("LOWER({})", quote_string(missing))));
    }
    let value = format!(
        "CASE WHEN {text} IN ({}) THEN CASE {text} WHEN 'true' THEN 1 WHEN 'false' THEN 0 END ELSE {number} END",
        words.join(", ")
    );
    let mask = |value, missing| format!("NULLIF({value}, {})", format_exact_number(missing));
    rules.list_missing_numbers(column).into_iter().fold(value, mask)
}

/// Returns the seconds in `text`, which is a number or an interval such as `-1 days +02:03:04.5`.
/// SQLite has no interval functions, and refuses a query that names one.
fn parse_duration(text: &str) -> String {
    let day_part = format!("RTRIM({text}, '0123456789:.+- ')");
    let time_part = format!("TRIM(SUBSTR({text}, LENGTH({day_part}) + 1))");
    let prefix = format!("RTRIM({time_part}, '0123456789.')");
    let [days, hours, minutes, seconds] = [
        format!("RTRIM({day_part}, 'days ')"),
        format!("SUBSTR({prefix}, 1, LENGTH({prefix}) - 4)"),
        format!("SUBSTR({prefix}, LENGTH({prefix}) - 2, 2)"),
        format!("SUBSTR({time_part}, LENGTH({prefix}) + 1)"),
    ]
    .map(|part| cast_to_double(&part));
    // Microseconds are integers, so the only rounding is in the last division, as in `predict`.
    format!(
        "CASE WHEN {text} NOT LIKE '%:%' AND {text} NOT LIKE '%day%' THEN {} ELSE \
         (CASE WHEN {day_part} = '' THEN 0 ELSE {days} * 864e8 END \
         + CASE WHEN {time_part} = '' THEN 0 ELSE CASE WHEN {time_part} LIKE '-%' THEN -1 ELSE 1 END \
         * (ABS({hours}) * 36e8 + {minutes} * 6e7 + ROUND({seconds} * 1e6)) END) / 1e6 END",
        cast_to_double(text)
    )
}

/// What is applied to both a cell and a spelling before they are compared.
#[derive(Clone, Copy, PartialEq)]
enum Normalization {
    None,
    Lowercase,
    /// Removes the zeros that end a fraction, as in `numeric(5,2)`.
    Decimal,
    /// Also removes a UTC offset, and puts a space between the date and the time.
    Timestamp,
}

impl Normalization {
    fn apply_to_expression(self, text: &str) -> String {
        match self {
            Self::None => text.into(),
            Self::Lowercase => format!("LOWER({text})"),
            Self::Decimal => format!(
                "CASE WHEN {text} LIKE '%.%' THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END"
            ),
            Self::Timestamp => {
                let remove = |text, suffix| format!("REPLACE({text}, '{suffix}', '')");
                let text = format!("REPLACE({text}, 'T', ' ')");
                Self::Decimal.apply_to_expression(&UTC_SUFFIXES.into_iter().fold(text, remove))
            }
        }
    }

    /// Engines differ in the case of other letters than ASCII's, so those are left as they are.
    fn apply_to_spelling(self, text: &str) -> String {
        match self {
            Self::Lowercase => text.to_ascii_lowercase(),
            Self::Decimal if text.contains('.') => {
                text.trim_end_matches('0').trim_end_matches('.').into()
            }
            Self::None | Self::Decimal => text.into(),
            Self::Timestamp => {
                let remove = |text: String, suffix| text.replace(suffix, "");
                let text = UTC_SUFFIXES.into_iter().fold(text.replace('T', " "), remove);
                Self::Decimal.apply_to_spelling(&text)
            }
        }
    }

    /// Returns the index of the first of `spellings` that matches the expression `text`, or `default`.
    fn format_lookup(self, text: &str, spellings: &[(&str, String)], default: String) -> String {
        let mut seen = HashSet::default();
        let branches = spellings.iter().filter_map(|(spelling, index)| {
            let key = self.apply_to_spelling(spelling);
            let literal = match self {
                Self::Lowercase => self.apply_to_expression(&quote_string(spelling)),
                _ => quote_string(&key),
            };
            seen.insert(key).then(|| (literal, index.clone()))
        });
        format_case(Some(&self.apply_to_expression(text)), branches, default)
    }
}

/// Returns the index of a column's level, or −1.
pub fn read_level(lookup: &LevelLookup, rules: &InputRules) -> String {
    let cell = format!("t.{}", quote_identifier(&lookup.column));
    let (text, padding): (_, &[char]) = match rules.trims_strings() {
        true => (format!("TRIM(CAST({cell} AS TEXT))"), &[' ']),
        false => (format!("CAST({cell} AS TEXT)"), &[]),
    };
    let missing_index = lookup.missing_index.map_or(UNSEEN_INDEX.into(), |index| index.to_string());
    let spellings = lookup.spellings.iter();
    let mut spellings = Vec::from_iter(
        spellings.map(|(spelling, index)| (spelling.trim_matches(padding), index.to_string())),
    );
    let mut level = UNSEEN_INDEX.to_string();
    if lookup.has_numeric_levels {
        let missing = lookup.missing_spellings.iter();
        let missing = missing.map(|spelling| (spelling.as_str(), missing_index.clone()));
        let numbers = spellings.iter().cloned().chain(missing);
        let numbers = numbers.filter(|(spelling, _)| spelling.parse::<f64>().is_ok());
        level = Normalization::Decimal.format_lookup(&text, &Vec::from_iter(numbers), level);
    }
    level = match lookup.matching {
        LevelMatching::Normalized => {
            let has_dotted_i = |(spelling, _): &mut (&str, _)| spelling.contains(DOTTED_CAPITAL_I);
            let mut lowercased = spellings.clone();
            let exact = Vec::from_iter(spellings.extract_if(.., has_dotted_i));
            lowercased.sort_by_key(|(spelling, _)| spelling.contains(DOTTED_CAPITAL_I));
            let level = Normalization::Lowercase.format_lookup(&text, &lowercased, level);
            Normalization::None.format_lookup(&text, &exact, level)
        }
        LevelMatching::Numeric => {
            spellings.retain(|(spelling, _)| {
                !lookup.has_numeric_levels || spelling.parse::<f64>().is_err()
            });
            Normalization::None.format_lookup(&text, &spellings, level)
        }
        LevelMatching::Exact if *rules.get_column_type(&lookup.column) == ValueType::Date => {
            Normalization::Timestamp.format_lookup(&text, &spellings, level)
        }
        LevelMatching::Exact => Normalization::None.format_lookup(&text, &spellings, level),
    };
    let mut is_missing = format!("{cell} IS NULL");
    if !lookup.missing_spellings.is_empty() {
        let words = lookup.missing_spellings.iter().map(|word| quote_string(word));
        is_missing += &format!(" OR {text} IN ({})", Vec::from_iter(words).join(", "));
    }
    format_case(None, [(is_missing, missing_index)], level)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_normalization_removes_only_zeros_of_a_fraction() {
        let keys = ["100", "100.00", "2.50", "0.0"];
        let keys = keys.map(|text| Normalization::Decimal.apply_to_spelling(text));
        assert_eq!(keys, ["100", "100", "2.5", "0"]);
    }

    #[test]
    fn spellings_with_one_key_have_one_branch() {
        let spellings = ["2024-01-31T10:00:00.500Z", "2024-01-31 10:00:00.5+00"];
        let spellings = spellings.map(|spelling| (spelling, "0".to_string()));
        let lookup = Normalization::Timestamp.format_lookup("x", &spellings, "-1".into());
        assert!(
            lookup.ends_with("END WHEN '2024-01-31 10:00:00.5' THEN 0 ELSE -1 END"),
            "{lookup}"
        );
    }
}
