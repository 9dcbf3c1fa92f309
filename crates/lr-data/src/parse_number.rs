//! Numbers as people and spreadsheets write them.

use serde::{Deserialize, Serialize};

/// The character between a number's integer part and its fraction. The other may group its digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecimalSeparator {
    /// `1,234.5`
    #[serde(rename = "point")]
    Point,
    /// `1.234,5`
    #[serde(rename = "comma")]
    Comma,
}

/// Parses a finite number as a program writes it.
#[inline]
pub fn parse_float(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|value: &f64| value.is_finite())
}

/// Parses `true` or `false`, in any case.
pub fn parse_boolean(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&value| text.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

/// Whether `text` is digits that start with a redundant zero, as a code such as `02139` does.
#[inline]
pub fn has_leading_zero(text: &[u8]) -> bool {
    text.len() > 1 && text[0] == b'0' && text.iter().all(u8::is_ascii_digit)
}

/// Whether the only `separator` in a number could also group thousands, as in `1.234`.
#[inline]
pub fn could_group_thousands(text: &[u8], separator: u8) -> bool {
    let digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    (5..=7).contains(&digits.len()) && digits[digits.len() - 4] == separator && digits[0] != b'0'
}

impl DecimalSeparator {
    /// Parses a finite number, which may have grouped digits, a currency sign, a percent sign, or
    /// brackets for a minus.
    ///
    /// ```
    /// assert_eq!(lr_data::DecimalSeparator::Comma.parse("−1.234,5 €"), Some(-1234.5));
    /// assert_eq!(lr_data::DecimalSeparator::Point.parse("1,23"), None);
    /// ```
    pub fn parse(self, text: &str) -> Option<f64> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return parse_float(text.as_bytes());
        }
        // Most text is ruled out here, before anything is allocated.
        if text.bytes().any(|byte| byte.is_ascii_alphabetic() && !b"eE".contains(&byte)) {
            return None;
        }
        let (separator, group_separator) =
            if self == DecimalSeparator::Point { ('.', ',') } else { (',', '.') };
        fn strip_currency(text: &str) -> &str {
            text.trim_matches(|c: char| c.is_whitespace() || "$€£¥₹".contains(c))
        }
        let text = strip_currency(text);
        let negated =
            text.strip_prefix(['-', '−']).or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        let text = strip_currency(negated.unwrap_or(text.strip_prefix('+').unwrap_or(text)));
        let (text, exponent) =
            text.strip_suffix('%').map_or((text, ""), |text| (text.trim_end(), "e-2"));
        let (integer_part, fraction) = text
            .split_once(separator)
            .map_or((text, None), |(integer_part, fraction)| (integer_part, Some(fraction)));
        let groups: Vec<&str> =
            integer_part.split([group_separator, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        let is_grouped = (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        if groups.len() > 1 && !is_grouped || text.starts_with(['+', '-']) {
            return None;
        }
        let (sign, point) =
            (if negated.is_some() { "-" } else { "" }, if fraction.is_some() { "." } else { "" });
        parse_float(
            format!("{sign}{}{point}{}{exponent}", groups.concat(), fraction.unwrap_or(""))
                .as_bytes(),
        )
    }
}
