//! Keeping a spreadsheet from running a CSV cell as a formula.

use std::borrow::Cow;

use crate::parse_number::parse_float;

fn is_formula(text: &str) -> bool {
    let is_signed_number = || {
        text.starts_with(['+', '-'])
            && text[1..].bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
    };
    text.len() > 1
        && text.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !is_signed_number()
        && parse_float(text.as_bytes()).is_none()
}

/// Returns text as a CSV cell that a spreadsheet will not run as a formula. Reading removes the escape.
///
/// ```
/// use lr_data::escape_formula;
///
/// assert_eq!([escape_formula("=1+1"), escape_formula("-1")], ["'=1+1", "-1"]);
/// ```
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

pub fn unescape_formula(text: &str) -> &str {
    text.strip_prefix('\'').filter(|escaped| is_formula(escaped)).unwrap_or(text)
}
