//! Collinear columns.

use lr_core::{Objective, Result};
use lr_linalg::Cholesky;
use lr_loss::LinearObjective;
use lr_runtime::blas1;

/// A term of a combination that is below this fraction of the whole is rounding error.
const NEGLIGIBLE: f64 = 1e-7;

/// A column that is a combination of earlier ones and the intercept.
#[derive(Debug, Clone, PartialEq)]
pub struct AliasedColumn {
    /// Its index.
    pub column: usize,
    /// The columns that it depends on. There are none if it is constant.
    pub on: Vec<usize>,
    /// Coefficients that change no score, with a one at this column.
    relation: Vec<f64>,
}

impl AliasedColumn {
    /// Moves this column's coefficients, in the objective's units, onto those that it depends on.
    pub fn eliminate(&self, w: &mut [f64]) {
        let output_count = w.len() / self.relation.len();
        let aliased = w[self.column * output_count..][..output_count].to_vec();
        for (w, multiple) in w.chunks_mut(output_count).zip(&self.relation) {
            w.iter_mut().zip(&aliased).for_each(|(w, aliased)| *w -= multiple * aliased);
        }
    }
}

/// Returns an objective's aliased columns. Each is tested against every row, whatever its units.
pub fn find_aliased_columns(objective: &LinearObjective) -> Result<Vec<AliasedColumn>> {
    let (output_count, summary) = (objective.output_count(), objective.shape());
    let rank = objective.compute_rank(&Vec::from_iter(0..objective.dimension()))?;
    // Every class has the same relations among its coefficients, so the first class's serve.
    let relations = rank.relations.iter().filter(|(j, _)| j % output_count == 0);
    let to_dependent = |(j, entries): &(usize, Vec<(usize, f64)>)| {
        let mut relation = blas1::scatter(&[1.0], &[j / output_count], summary.column_count());
        let entries = entries.iter().filter(|(i, _)| i % output_count == 0);
        entries.for_each(|(i, multiple)| relation[i / output_count] = *multiple);
        let on = (0..summary.feature_count)
            .filter(|&i| i != j / output_count && relation[i] != 0.0)
            .collect();
        AliasedColumn { column: j / output_count, on, relation }
    };
    Ok(relations.map(to_dependent).collect())
}

/// For each column of a Gram matrix that is not kept, the null vector with a one there.
pub(crate) fn compute_relations<'a>(
    gram: &'a [f64],
    size: usize,
    kept: &'a [usize],
) -> impl Iterator<Item = (usize, Vec<f64>)> + 'a {
    let gather_row = move |j: usize| blas1::gather(&gram[j * size..][..size], kept);
    let among_kept = Vec::from_iter(kept.iter().flat_map(|&j| gather_row(j)));
    let factor = Cholesky::damped(&among_kept, &vec![0.0; kept.len()]);
    let length = move |j: usize| gram[j * (size + 1)].sqrt();
    (0..size).filter(|j| kept.binary_search(j).is_err()).map(move |j| {
        let mut multiples = gather_row(j);
        factor.solve(&mut multiples);
        for (multiple, &i) in multiples.iter_mut().zip(kept) {
            let matters = multiple.abs() * length(i) > NEGLIGIBLE * length(j);
            *multiple = if matters { -*multiple } else { 0.0 };
        }
        let mut relation = blas1::scatter(&multiples, kept, size);
        relation[j] = 1.0;
        (j, relation)
    })
}
