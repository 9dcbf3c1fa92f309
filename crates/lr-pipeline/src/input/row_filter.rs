//! The rows of a table that count: not totals, with a target, and complete if that is asked.

use foldhash::{HashMap, HashSet};
use lr_data::{ChunkedTable, Column, ColumnType, Conventions, Error, Table};
use lr_features::normalize_level;

use super::preprocessing_report::PreprocessingReport;
use crate::config::TOTALS_LABEL_COLUMNS;

/// A label that occurs in this many rows above the last is an ordinary level.
const TOTALS_LOOKBACK_ROWS: usize = 1000;
/// Missing by default, but also North America and Namibia.
const AMBIGUOUS_CODE: &str = "NA";

/// Returns the rows below `row_count` that are not among the ascending `dropped_rows`, or `None` if that is all of them.
fn list_other_rows(row_count: usize, dropped_rows: &[u32]) -> Option<Vec<u32>> {
    let mut dropped = dropped_rows.iter().peekable();
    dropped.peek()?;
    Some((0..row_count as u32).filter(|row| dropped.next_if_eq(&row).is_none()).collect())
}

/// Drops each file's last row if it is labeled as totals, and the rows with no target.
pub fn drop_unlabeled_rows(
    table: &mut ChunkedTable,
    target: Option<&str>,
) -> Result<PreprocessingReport, Error> {
    let (mut report, last_positions) =
        (PreprocessingReport::default(), table.last_positions().to_vec());
    let target_index = target.map(|name| table.schema().find_index(name)).transpose()?;
    let label_indices = 0..table.schema().fields().len().min(TOTALS_LABEL_COLUMNS);
    let may_have_totals = table.row_count() > 2;
    table.retain(&Vec::from_iter(label_indices.clone().chain(target_index)), |chunk| {
        let mut dropped_rows = target_index
            .map(|index| chunk.get_column(index))
            .transpose()?
            .map_or(Vec::new(), Column::find_missing_rows);
        let totals_row = chunk.row_count().checked_sub(1).filter(|&row| {
            may_have_totals
                && last_positions.binary_search(&chunk.get_position(row)).is_ok()
                && label_indices
                    .clone()
                    .flat_map(|index| chunk.get_column(index))
                    .any(|column| has_totals_label(column, row))
        });
        dropped_rows.pop_if(|row| Some(*row as usize) == totals_row);
        report.rows_without_target += dropped_rows.len();
        if let Some(row) = totals_row {
            report.totals_line = Some(chunk.get_row_number(row));
            dropped_rows.push(row as u32);
        }
        Ok::<_, Error>(list_other_rows(chunk.row_count(), &dropped_rows))
    })?;
    Ok(PreprocessingReport { rows: table.row_count(), ..report })
}

fn has_totals_label(column: &Column, row: usize) -> bool {
    let Some(dictionary) = column.as_dictionary() else { return false };
    let (codes, label) =
        (dictionary.codes(), normalize_level(dictionary.get_text(dictionary.codes()[row])));
    matches!(label.trim_end_matches(':'), "total" | "totals" | "grand total" | "sum")
        && !codes[row.saturating_sub(TOTALS_LOOKBACK_ROWS)..row].contains(&codes[row])
}

/// Fails if the column at `index` has `NA` among other two-letter codes, unless `conventions` say
/// what it means. It is for columns whose missing values drop rows.
pub fn check_missing_code(
    table: &ChunkedTable,
    index: usize,
    conventions: &Conventions,
) -> Result<(), Error> {
    let field = &table.schema().fields()[index];
    if field.column_type != ColumnType::Categorical
        || conventions.missing.iter().any(|text| text == AMBIGUOUS_CODE)
    {
        return Ok(());
    }
    let (mut error, mut codes, mut are_all_codes) = (None, HashSet::default(), true);
    table.for_each_chunk(&[index], |chunk| {
        let Some(dictionary) = chunk.columns().first().and_then(Column::as_dictionary).filter(|_| are_all_codes) else { return Ok(()) };
        for (code, value) in (0..).zip(dictionary.values()) {
            match value {
                Some(text) if text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_uppercase()) => _ = codes.insert(text.to_string()),
                Some(_) => are_all_codes = false,
                None if error.is_none() && dictionary.get_text(code) == AMBIGUOUS_CODE => {
                    let row = dictionary.codes().iter().position(|&other| other == code);
                    let message = "\"NA\" may be a missing value, which drops its row, or a two-letter code like the column's other values";
                    error = row.map(|row| chunk.row_error(row, message).in_column(&field.name));
                }
                None => {}
            }
        }
        Ok::<_, Error>(())
    })?;
    error.filter(|_| are_all_codes && !codes.is_empty()).map_or(Ok(()), |error| {
        Err(error.with_remedy("drop those rows", "missing", AMBIGUOUS_CODE).with_remedy(
            "keep it as a code",
            "not_missing",
            AMBIGUOUS_CODE,
        ))
    })
}

/// Drops the rows that have a missing value in any of the columns `indices`. If the target has
/// classes, the report gets their frequencies, which show whether the remaining rows are like the others.
pub fn drop_incomplete_rows(
    table: &mut ChunkedTable,
    mut indices: Vec<usize>,
    target: Option<&str>,
    report: &mut PreprocessingReport,
) -> Result<(), Error> {
    indices.extend(target.map(|name| table.schema().find_index(name)).transpose()?);
    indices.sort_unstable();
    indices.dedup();
    let mut missing_counts = vec![0; indices.len()];
    // Each class's name, and its dropped and retained rows.
    let mut class_counts: HashMap<String, (String, [usize; 2])> = HashMap::default();
    table.retain(&indices, |chunk: &Table| {
        let mut is_complete = vec![true; chunk.row_count()];
        for (&index, missing_count) in indices.iter().zip(&mut missing_counts) {
            let rows = chunk.get_column(index)?.find_missing_rows();
            *missing_count += rows.len();
            rows.into_iter().for_each(|row| is_complete[row as usize] = false);
        }
        if let Some(column) = target.map(|name| chunk.column(name)).transpose()? {
            let (labels, matching) =
                (column.to_dictionary(), lr_features::LevelMatching::for_field(column.field()));
            let mut counts = vec![[0; 2]; labels.values().len()];
            labels.codes().iter().zip(&is_complete).for_each(|(&code, &is_complete)| {
                counts[code as usize][usize::from(is_complete)] += 1
            });
            for (label, [dropped, retained]) in
                labels.values().map(Option::unwrap_or_default).zip(counts)
            {
                let (_, sums) = class_counts
                    .entry(matching.to_key(label).into())
                    .or_insert((label.into(), [0; 2]));
                *sums = [sums[0] + dropped, sums[1] + retained];
            }
        }
        Ok::<_, Error>(Some(
            (0..)
                .zip(is_complete)
                .filter(|(_, is_complete)| *is_complete)
                .map(|(row, _)| row)
                .collect(),
        ))
    })?;
    (report.rows_incomplete, report.rows) = (report.rows - table.row_count(), table.row_count());
    let names = indices.iter().map(|&index| table.schema().fields()[index].name.clone());
    report.incomplete_columns = names.zip(missing_counts).filter(|(_, count)| *count > 0).collect();
    report.incomplete_columns.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let rates = class_counts.into_values().map(|(class, [dropped, retained])| {
        (
            class,
            dropped as f64 / report.rows_incomplete as f64,
            retained as f64 / report.rows as f64,
        )
    });
    report.incomplete_rates = rates.filter(|_| report.rows_incomplete > 0).collect();
    report.incomplete_rates.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(())
}
