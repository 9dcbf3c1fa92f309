//! The preprocessing report.

use lr_pipeline::PreprocessingReport;

use crate::{Document, format_count};

/// The largest number of lines, and of names on a line. JSON has all of them.
const MAX_ITEMS: usize = 20;

/// How each column was read, and what was left out or merged.
pub fn render_notes(notes: &PreprocessingReport) -> Document {
    let (mut document, mut kinds) = (Document::default(), Vec::<(&str, Vec<&str>)>::new());
    for (column, description) in &notes.read_as {
        match kinds.iter_mut().take(MAX_ITEMS).find(|(known, _)| known == description) {
            Some((_, columns)) => columns.push(column),
            None => kinds.push((description, vec![column])),
        }
    }
    for (description, columns) in kinds.iter().take(MAX_ITEMS) {
        let more = if columns.len() > MAX_ITEMS {
            format!(" and {} more", columns.len() - MAX_ITEMS)
        } else {
            String::new()
        };
        document.line(format!(
            "  {}{more}: {description}",
            columns[..columns.len().min(MAX_ITEMS)].join(", ")
        ));
    }
    if kinds.len() > MAX_ITEMS {
        document.line(format!(
            "  and {}; the JSON output has all of them",
            format_count(kinds.len() - MAX_ITEMS, "more column")
        ));
    }
    if notes.rows_without_target > 0 {
        document.line(format!(
            "Left out {} with no target.",
            format_count(notes.rows_without_target, "row")
        ));
    }
    if notes.rows_incomplete > 0 {
        let rate = |(class, dropped, used): &(String, f64, f64)| {
            format!(" {class}: {:.1}% of those, {:.1}% of the rest.", 100.0 * dropped, 100.0 * used)
        };
        let rates: String = notes.incomplete_rates.iter().take(MAX_ITEMS).map(rate).collect();
        document.line(format!(
            "Left out {} with a missing cell.{rates}",
            format_count(notes.rows_incomplete, "row")
        ));
    }
    if let Some(line) = notes.totals_line {
        document.line(format!("Left out line {line}: a row of totals."));
    }
    for (column, reason) in &notes.dropped_columns {
        document.line(format!("Left out column {column:?}: {reason}."));
    }
    for (column, spellings) in notes.merges.iter().take(MAX_ITEMS) {
        document.line(format!("In {column:?}, read {spellings:?} as one value."));
    }
    for imputation in notes.imputations.iter().take(MAX_ITEMS) {
        document.line(format!(
            "In {:?}, replaced {} with the median ({}).",
            imputation.column,
            format_count(imputation.missing_count, "missing value"),
            imputation.value
        ));
    }
    if let Some(encoding) = notes.encoding {
        document.line(format!("Read the text as {encoding}; the encoding option sets another."));
    }
    document
}
