//! Literals and operators, in the syntax that PostgreSQL, SQLite and DuckDB share.

/// SQLite limits an expression's depth, so a longer sum is split into nested halves.
const MAX_FLAT_TERM_COUNT: usize = 32;
/// Every decimal with this many digits is recovered from its nearest `f64`.
const MAX_SHORT_DIGIT_COUNT: usize = f64::DIGITS as usize;

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quote_string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// With an exponent, so that DuckDB does not take it for a decimal.
pub fn format_number(value: f64) -> String {
    if value.is_sign_negative() { format!("({value:e})") } else { format!("{value:e}") }
}

/// For comparisons. SQLite can parse a shortest decimal as the adjacent `f64`, and more digits prevent that.
pub fn format_exact_number(value: f64) -> String {
    let digit_count = format!("{:e}", value.abs()).find('e').unwrap_or_default().saturating_sub(1);
    if digit_count <= MAX_SHORT_DIGIT_COUNT {
        format_number(value)
    } else {
        format!("({value:.18e})")
    }
}

pub fn cast_to_double(value: &str) -> String {
    format!("CAST({value} AS DOUBLE PRECISION)")
}

pub fn format_sum(terms: &[String], separator: &str) -> String {
    if terms.len() <= MAX_FLAT_TERM_COUNT {
        return format!("({})", terms.join(separator));
    }
    let (first, second) = terms.split_at(terms.len() / 2);
    format!("({}{separator}{})", format_sum(first, separator), format_sum(second, separator))
}

/// Each branch has a value of `subject` or, if there is no subject, a condition; and then a result.
pub fn format_case(
    subject: Option<&str>,
    branches: impl IntoIterator<Item = (String, String)>,
    default: String,
) -> String {
    let branches = branches.into_iter().map(|(test, result)| format!(" WHEN {test} THEN {result}"));
    match (String::from_iter(branches), subject) {
        (branches, _) if branches.is_empty() => default,
        (branches, Some(subject)) => format!("CASE {subject}{branches} ELSE {default} END"),
        (branches, None) => format!("CASE{branches} ELSE {default} END"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_are_doubled() {
        assert_eq!(quote_identifier("a\"; --"), "\"a\"\"; --\"");
        assert_eq!(quote_string("O'Brien\\"), "'O''Brien\\'");
    }

    #[test]
    fn exact_numbers_have_extra_digits_only_if_they_are_long() {
        assert_eq!(format_exact_number(-0.1), "(-1e-1)");
        assert_eq!(format_exact_number(f64::from(0.1_f32)), "(1.000000014901161194e-1)");
    }

    #[test]
    fn a_long_sum_is_nested_in_halves() {
        let half = format!("({})", ["x"; MAX_FLAT_TERM_COUNT].join("+"));
        let terms = vec!["x".to_string(); 2 * MAX_FLAT_TERM_COUNT];
        assert_eq!(format_sum(&terms, "+"), format!("({half}+{half})"));
    }
}
