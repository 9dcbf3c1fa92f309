//! Columns that are exact copies of others, and so have exactly the same dual gradient.

use std::collections::{BTreeMap, HashMap};

use lr_core::Penalty;

use super::DualPoint;
use crate::LinearObjective;

/// A column whose gradients are below this fraction of their L1 weights is feasible as it is.
const MIN_L1_FRACTION: f64 = 0.5;

impl LinearObjective<'_> {
    /// Maps each column that equals an earlier one in every row to the first such column. `dual` must
    /// come from the precise pass, in which equal columns have equal sums.
    pub(super) fn find_duplicate_columns(
        &self,
        dual: &DualPoint,
        penalty: &Penalty,
    ) -> BTreeMap<usize, usize> {
        let (output_count, feature_count) = (self.loss.output_count(), self.shape.feature_count);
        let (mut first_columns, mut duplicates) = (HashMap::new(), BTreeMap::new());
        let Some(block) = self.block() else { return duplicates };
        let is_near_limit = |i: usize| {
            dual.gradient[i].abs() + dual.gradient_errors[i] > MIN_L1_FRACTION * penalty.term(i).l1
        };
        for j in (0..feature_count)
            .filter(|j| (j * output_count..(j + 1) * output_count).any(is_near_limit))
        {
            let (centre, unit) =
                self.scaling.as_ref().map_or((0.0, 1.0), |s| (s.centre(j), s.unit(j)));
            let key = [
                dual.gradient[j * output_count],
                dual.gradient_errors[j * output_count],
                centre,
                unit,
            ];
            let first = *first_columns.entry(key.map(f64::to_bits)).or_insert(j);
            if first != j {
                duplicates.insert(j, first);
            }
        }
        if duplicates.is_empty() {
            return duplicates;
        }

        // Two columns are equal if each has as many non-zero entries as they have matching ones.
        let mut dense_row = vec![0.0; self.shape.column_count()];
        let (mut nonzero_counts, mut match_counts) =
            (vec![0_usize; dense_row.len()], vec![0_usize; dense_row.len()]);
        block.design.unscaled().for_each_row(
            0..self.shape.row_count as u32,
            |_, columns, values| {
                let indices = || columns.iter().map(|&j| j as usize);
                indices().zip(values).for_each(|(j, x)| dense_row[j] += x);
                for j in indices().filter(|&j| dense_row[j] != 0.0) {
                    let is_match = |&first: &usize| dense_row[first] == dense_row[j];
                    nonzero_counts[j] += 1;
                    match_counts[j] += usize::from(duplicates.get(&j).is_some_and(is_match));
                }
                indices().for_each(|j| dense_row[j] = 0.0);
            },
        );
        self.record_passes(1.0);
        duplicates
            .retain(|&j, &mut first| [j, first].map(|i| nonzero_counts[i]) == [match_counts[j]; 2]);
        duplicates
    }
}
