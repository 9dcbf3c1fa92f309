//! What was done to the data.

use lr_features::{DropReason, Imputation};
use serde_json::{Value, json};

/// What was done to a table on the way in, for its owner to check.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PreprocessingReport {
    /// Rows used.
    pub rows: usize,
    /// Rows left out because their target is missing.
    pub rows_without_target: usize,
    /// Rows left out because another cell is; see [`Recipe::complete_rows`](crate::Recipe::complete_rows).
    pub rows_incomplete: usize,
    /// The columns that are missing in those rows, with their counts of missing cells, largest first.
    pub incomplete_columns: Vec<(String, usize)>,
    /// If there are any, each class's fraction of those rows, and of the rows used.
    pub incomplete_rates: Vec<(String, f64, f64)>,
    /// The line of a last row that was left out because it holds totals.
    pub totals_line: Option<u64>,
    /// Each feature's column, and how it was read.
    pub read_as: Vec<(String, String)>,
    /// Columns that were not used, and why.
    pub dropped_columns: Vec<(String, DropReason)>,
    /// Columns with several spellings of one value, and those spellings.
    pub merges: Vec<(String, Vec<String>)>,
    /// Numeric columns whose missing values were replaced.
    pub imputations: Vec<Imputation>,
    /// The encoding that the text was read in, unless that is Unicode and was not stated.
    pub encoding: Option<&'static str>,
}

/// The maximum number of columns that a message names.
const MAX_NAMED_COLUMNS: usize = 12;

impl PreprocessingReport {
    /// The error that leaving out incomplete rows caused `consequence`, if any were left out.
    pub(crate) fn blame_incomplete_rows(
        &self,
        file: &str,
        consequence: &str,
    ) -> Option<lr_data::Error> {
        let columns = self.incomplete_columns.iter().take(MAX_NAMED_COLUMNS);
        let mut names =
            Vec::from_iter(columns.map(|(name, count)| format!("{name:?} ({count} missing)")));
        let unnamed_count = self.incomplete_columns.len() - names.len();
        names.extend((unnamed_count > 0).then(|| format!("and {unnamed_count} more")));
        (self.rows_incomplete > 0).then(|| {
            let message = format!(
                "{consequence} after {} of {} rows are left out for missing values in {}",
                self.rows_incomplete,
                self.rows_incomplete + self.rows,
                names.join(", ")
            );
            lr_data::Error::new(file, message)
                .with_hint("Leave those columns out of the model, or fill in their values.")
        })
    }

    /// A JSON object with these added to its fields.
    pub fn added_to(&self, mut object: Value) -> Value {
        object["rows"] = self.rows.into();
        object["rows_without_target"] = self.rows_without_target.into();
        object["rows_incomplete"] = self.rows_incomplete.into();
        object["incomplete_rates"] = self
            .incomplete_rates
            .iter()
            .map(|(class, dropped, used)| json!({"class": class, "dropped": dropped, "used": used}))
            .collect();
        object["totals_line"] = self.totals_line.into();
        object["columns"] = self
            .read_as
            .iter()
            .map(|(column, how)| json!({"column": column, "read_as": how}))
            .collect();
        object["left_out"] = self
            .dropped_columns
            .iter()
            .map(|(column, why)| json!({"column": column, "reason": why.to_string()}))
            .collect();
        object["merged"] = self
            .merges
            .iter()
            .map(|(column, spellings)| json!({"column": column, "spellings": spellings}))
            .collect();
        object["imputed"] = self
            .imputations
            .iter()
            .map(|imputation| json!({"column": imputation.column, "count": imputation.missing_count, "value": imputation.value}))
            .collect();
        object["encoding"] = self.encoding.into();
        object
    }
}
