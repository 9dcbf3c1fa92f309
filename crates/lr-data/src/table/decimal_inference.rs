//! Which decimal separator each column of text has. `1.234` is a thousand only on strong evidence.

use std::sync::Arc;

use crate::options::Conventions;
use crate::parse_number::DecimalSeparator::{self, Comma, Point};

/// A separator must be certain in one cell of this many, before the other is taken to group thousands.
const EVIDENCE_RATIO: usize = 10;

/// Whether `certain_count` cells decide for `cell_count`. A single cell may be a typing error.
fn is_strong_evidence(certain_count: usize, cell_count: usize) -> bool {
    certain_count > 1 && EVIDENCE_RATIO * certain_count >= cell_count
}

/// Counts of cells that are numbers, by what they show of the decimal separator.
#[derive(Debug, Clone, Copy, Default)]
pub struct NumberCounts {
    pub total: usize,
    /// Numbers under one separator only, such as `1.5` and `1,5`.
    pub point_only: usize,
    pub comma_only: usize,
    /// Numbers under both, with different values: `1.234` and `1,234`.
    pub ambiguous_points: usize,
    pub ambiguous_commas: usize,
}

impl NumberCounts {
    pub fn merge(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            point_only: self.point_only + other.point_only,
            comma_only: self.comma_only + other.comma_only,
            ambiguous_points: self.ambiguous_points + other.ambiguous_points,
            ambiguous_commas: self.ambiguous_commas + other.ambiguous_commas,
        }
    }

    pub fn count_points(self) -> usize {
        self.point_only + self.ambiguous_points
    }

    pub fn count_commas(self) -> usize {
        self.comma_only + self.ambiguous_commas
    }

    fn count_certain(self, separator: DecimalSeparator) -> usize {
        if separator == Point { self.point_only } else { self.comma_only }
    }

    /// Returns the separator under which more cells are numbers.
    fn find_majority(self) -> Option<DecimalSeparator> {
        (self.point_only != self.comma_only).then_some(if self.point_only > self.comma_only {
            Point
        } else {
            Comma
        })
    }

    /// Returns the separator that the numbers show. One stray `1,5` must not make every `1.234` a thousand.
    pub fn find_separator(self) -> Option<DecimalSeparator> {
        let separator = self.find_majority().unwrap_or(Point);
        let grouped_count =
            if separator == Point { self.ambiguous_commas } else { self.ambiguous_points };
        let certain_count = self.count_certain(separator);
        (certain_count > 0 && grouped_count == 0
            || is_strong_evidence(certain_count, grouped_count))
        .then_some(separator)
    }
}

/// What decides the separator of a column whose own numbers show none.
#[derive(Debug, Clone, Default)]
pub struct InferenceContext {
    pub conventions: Arc<Conventions>,
    /// The separator of the model's training data.
    pub training_decimal: Option<DecimalSeparator>,
    /// Whether commas separate cells, which makes decimal commas unlikely.
    pub is_comma_delimited: bool,
    /// See [`ValueRules::Untyped`](crate::ValueRules::Untyped).
    pub is_untyped: bool,
}

/// What a table's numeric columns show together.
pub struct SeparatorEvidence<'a> {
    context: &'a InferenceContext,
    has_point: bool,
    has_comma: bool,
    /// The separator, if the evidence is enough to read the other as grouping thousands.
    certain_separator: Option<DecimalSeparator>,
}

impl<'a> SeparatorEvidence<'a> {
    pub fn new(columns: &[NumberCounts], context: &'a InferenceContext) -> Self {
        if context.is_untyped {
            // Decimal commas in any column apply to all, and otherwise any point is a decimal one.
            let has_comma = columns.iter().any(|counts| counts.find_majority() == Some(Comma));
            let shows_point = |counts: &NumberCounts| {
                counts.find_majority() == Some(Point)
                    || counts.count_points() > 0 && counts.count_commas() == 0
            };
            let has_point = !has_comma && columns.iter().any(shows_point);
            return Self { context, has_point, has_comma, certain_separator: None };
        }
        let list_columns = |separator| {
            columns.iter().filter(move |counts| counts.find_separator() == Some(separator))
        };
        let is_shown = [Point, Comma].map(|separator| list_columns(separator).next().is_some());
        let is_trained = |separator| context.training_decimal == Some(separator);
        let [has_point, has_comma] =
            if is_shown.contains(&true) { is_shown } else { [Point, Comma].map(is_trained) };
        let is_certain = |&separator: &DecimalSeparator| match context.is_comma_delimited {
            true => separator == Point,
            false => {
                is_trained(separator)
                    || list_columns(separator).any(|counts| {
                        is_strong_evidence(counts.count_certain(separator), counts.total)
                    })
            }
        };
        let evidence = Self { context, has_point, has_comma, certain_separator: None };
        Self { certain_separator: evidence.get_shown_separator().filter(is_certain), ..evidence }
    }

    fn get_shown_separator(&self) -> Option<DecimalSeparator> {
        (self.has_point != self.has_comma).then_some(if self.has_point { Point } else { Comma })
    }

    /// Returns the stated separator, or else the one that the columns agree on.
    pub fn get_table_separator(&self) -> Option<DecimalSeparator> {
        self.context.conventions.decimal.or(self.get_shown_separator())
    }

    /// Returns the separator of a column with these `counts`, or `None` if it is ambiguous.
    pub fn choose_separator(&self, counts: NumberCounts) -> Option<DecimalSeparator> {
        let InferenceContext { conventions, is_comma_delimited, is_untyped, .. } = self.context;
        if *is_untyped {
            let fallback = (counts.count_commas() == 0).then_some(Point);
            return counts.find_majority().or(self.get_table_separator()).or(fallback);
        }
        let (column_separator, stated) = (counts.find_separator(), conventions.decimal);
        if counts.ambiguous_points + counts.ambiguous_commas == 0 {
            return column_separator.or(self.get_table_separator());
        }
        let has_only_points = counts.count_commas() == 0;
        match stated.or(column_separator) {
            Some(separator) => Some(separator),
            // Reading a separator as the decimal one needs no strong evidence.
            None if has_only_points
                && (!self.has_comma || self.has_point && *is_comma_delimited) =>
            {
                Some(Point)
            }
            None if counts.count_points() == 0 && self.get_shown_separator() == Some(Comma) => {
                Some(Comma)
            }
            None if *is_comma_delimited && counts.point_only > 0 && counts.comma_only == 0 => {
                Some(Point)
            }
            None => self.certain_separator,
        }
    }
}
