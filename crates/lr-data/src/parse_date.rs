//! Dates and times in text. chrono does the parsing.

use chrono::NaiveTime;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};

/// Formats whose meaning is certain. The last two are a month and a quarter.
const YEAR_FIRST_FORMATS: [&str; 6] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y/%m", "%YQ%q"];
/// Formats that are recognized as dates, but whose order of day and month may be uncertain.
const OTHER_FORMATS: [&str; 15] = [
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
    "%d%b%Y",
    "%d %B %Y",
    "%d. %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%b-%d-%Y",
    "%A, %B %d, %Y",
    "%A, %d %B %Y",
];
const TIME_FORMATS: [&str; 3] = ["%H:%M:%S%.f", "%H:%M", "%H"];
/// The shortest date with a day, such as `1/2/24`, and the longest with a time and a zone.
const DATE_LENGTHS: std::ops::RangeInclusive<usize> = 6..=64;

/// Returns the fields at the start of `text`, and the rest of it.
fn parse_prefix<'a>(text: &'a str, format: &str) -> Option<(Parsed, &'a str)> {
    let mut fields = Parsed::new();
    let rest = parse_and_remainder(&mut fields, text, StrftimeItems::new(format)).ok()?;
    Some((fields, rest))
}

/// Whether `text` is a calendar date, such as `2024-01-31`, `31/1/24` or `Jan 31, 2024`, with or without a time.
pub fn is_date(text: &str) -> bool {
    let has_format = |format: &&str| {
        parse_prefix(text, format).is_some_and(|(fields, rest)| {
            fields.to_naive_date().is_ok()
                && (rest.is_empty() || rest.starts_with([' ', 'T', ',', ':']))
        })
    };
    DATE_LENGTHS.contains(&text.len())
        && text.bytes().filter(u8::is_ascii_digit).count() >= 3
        && YEAR_FIRST_FORMATS.iter().chain(&OTHER_FORMATS).any(has_format)
}

/// Returns the seconds since 1970 of a date that starts with a four-digit year, or of a time of day.
/// A time with no offset is in UTC.
pub fn parse_timestamp(text: &str) -> Option<f64> {
    if !text.get(..4)?.bytes().all(|byte| byte.is_ascii_digit()) {
        return parse_time(text);
    }
    let (mut fields, rest) =
        YEAR_FIRST_FORMATS.iter().find_map(|format| parse_prefix(text, format))?;
    // A setter fails, and changes nothing, if the text gave its field.
    fields.set_month(fields.quarter().map_or(1, |quarter| 3 * i64::from(quarter) - 2)).ok();
    fields.set_day(1).ok();
    let midnight = fields.to_naive_date().ok()?.and_time(NaiveTime::MIN).and_utc().timestamp();
    let seconds = if rest.is_empty() { 0.0 } else { parse_time(rest.strip_prefix([' ', 'T'])?)? };
    Some(midnight as f64 + seconds)
}

/// Returns the seconds since midnight in UTC.
fn parse_time(text: &str) -> Option<f64> {
    let (mut fields, zone) = TIME_FORMATS.iter().find_map(|format| parse_prefix(text, format))?;
    fields.set_minute(0).ok();
    let offset = match zone.trim() {
        "" | "UTC" => 0,
        zone => parse_prefix(zone, "%#z").filter(|(_, rest)| rest.is_empty())?.0.offset()?,
    };
    Some((fields.to_naive_time().ok()? - NaiveTime::MIN).as_seconds_f64() - f64::from(offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_recognized_in_common_formats() {
        for text in [
            "2024-01-31",
            "2024-01-31T10:00:00Z",
            "31/1/24",
            "1/31/2024 3:05 PM",
            "31.01.2024",
            "31-Jan-2024",
            "Jan 31, 2024",
            "31 January 2024",
            "31JAN2024",
            "Wed, 31 Jan 2024",
        ] {
            assert!(is_date(text), "{text}");
        }
        for text in ["2024-01", "555-12-3456", "10.0.0.1", "1.2.3", "May", "2024-02-31", "18-24"] {
            assert!(!is_date(text), "{text}");
        }
    }

    #[test]
    fn timestamps_follow_their_offsets() {
        const DAY: f64 = 86_400.0;
        for (text, expected) in [
            ("1970-01-02", Some(DAY)),
            ("1970/2", Some(31.0 * DAY)),
            ("1970Q2", Some(90.0 * DAY)),
            ("1970-01-02 01:00:00.5", Some(DAY + 3600.5)),
            ("1970-01-02T01:00+01:00", Some(DAY)),
            ("1970-01-02T01:00:00Z", Some(DAY + 3600.0)),
            ("00:01:05", Some(65.0)),
            ("02/01/1970", None),
            ("1970-01-02 1:00 PM", None),
        ] {
            assert_eq!(parse_timestamp(text), expected, "{text}");
        }
    }
}
