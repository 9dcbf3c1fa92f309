//! Spelling the options that messages name.

/// Rewrites each option that a library's `message` names, which it does as `` `snake_case` ``.
/// `spell` gets the name, and whether `=` and a value followed; its result replaces the name and the `=`.
/// Quoted text is a user's, and is left as it is.
///
/// ```
/// let spell = |name: &str, has_value| format!("--{name}{}", if has_value { " " } else { "" });
/// let message = r#"for "a `b`", raise `memory` or pass `missing`="?""#;
/// assert_eq!(lr_report::spell_options(message, spell), r#"for "a `b`", raise --memory or pass --missing "?""#);
/// ```
pub fn spell_options(message: &str, spell: impl Fn(&str, bool) -> String) -> String {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let (mut result, mut rest, mut is_quoted) = (String::new(), message, false);
    while let Some(character) = rest.chars().next() {
        if !is_quoted
            && result.ends_with([' ', '('])
            && let Some((name, after)) =
                rest.strip_prefix('`').and_then(|rest| rest.split_once('`'))
            && is_name(name)
        {
            result += &spell(name, after.starts_with('='));
            rest = after.strip_prefix('=').unwrap_or(after);
            continue;
        }
        is_quoted ^= character == '"';
        let is_escape = rest.starts_with("\\\"") || rest.starts_with("\\\\");
        let (head, tail) = rest.split_at(character.len_utf8() + usize::from(is_escape));
        result += head;
        rest = tail;
    }
    result
}
