//! The margins of pairs of a row and a class, and the directions that separate them.

use lr_linalg::Cholesky;
use lr_loss::Block;
use lr_runtime::blas1;

use crate::class_layout::{count_classes, prepend_reference_class};
use crate::separation::linear_programs::{maximize_separated_count, minimize_l1_norm};

/// A margin below this fraction of the largest is zero.
pub const MARGIN_TOLERANCE: f64 = 1e-9;
/// Beyond this many dimensions, the search for the fewest columns takes too long.
const MAX_SPARSIFIED_DIMENSION: usize = 120;

/// Row `i` and class `k` are the pair `k * rows + i`.
pub struct Pairs<'a> {
    pub block: &'a Block<'a>,
    pub output_count: usize,
}

impl Pairs<'_> {
    pub fn rows(&self) -> usize {
        self.block.targets().len()
    }

    pub fn get_label(&self, row: usize) -> usize {
        self.block.targets()[row] as usize
    }

    pub fn all(&self) -> impl Iterator<Item = usize> {
        let rows = self.rows();
        (0..rows * count_classes(self.output_count)).filter(move |pair| {
            pair / rows != self.get_label(pair % rows) && self.block.weight(pair % rows) > 0.0
        })
    }

    pub fn margins(&self, direction: &[f64]) -> Vec<f64> {
        let (scores, rows) = (
            prepend_reference_class(
                self.block.design().multiply(direction, self.output_count),
                self.output_count,
            ),
            self.rows(),
        );
        let margin =
            |pair: usize| scores[self.get_label(pair % rows) * rows + pair % rows] - scores[pair];
        let weighed =
            |pair: usize| if self.block.weight(pair % rows) > 0.0 { margin(pair) } else { 0.0 };
        (0..scores.len()).map(weighed).collect()
    }

    /// Returns each pair's margin, with zero for one that is rounding beside its own row's terms.
    pub fn compute_clear_margins(&self, direction: &[f64]) -> Vec<f64> {
        let (mut margins, rows, design) =
            (self.margins(direction), self.rows(), self.block.design());
        let sizes = Vec::from_iter(direction.chunks(self.output_count).map(blas1::max_abs));
        // Centring turns an exact zero into a difference of two terms.
        let centre_term: f64 =
            design.scaled_centres().iter().zip(&sizes).map(|(centre, size)| centre * size).sum();
        design.for_each_row(0..rows as u32, |row, columns, values| {
            let terms = columns.iter().zip(values).map(|(&j, x)| x.abs() * sizes[j as usize]);
            let tolerance = MARGIN_TOLERANCE * (centre_term + terms.sum::<f64>());
            let row_margins = margins[row..].iter_mut().step_by(rows);
            row_margins.filter(|margin| margin.abs() <= tolerance).for_each(|margin| *margin = 0.0);
        });
        margins
    }

    /// Returns a pair's margin along each direction, scaled to a largest magnitude of one.
    fn slopes(&self, pair: usize, directions: &[Vec<f64>]) -> Vec<f64> {
        let (row, output_count, mut slopes) = (pair % self.rows(), self.output_count, Vec::new());
        self.block.design().for_each_row([row as u32], |_, columns, values| {
            let score = |direction: &[f64], class: usize| match (class + output_count)
                .checked_sub(count_classes(output_count))
            {
                Some(k) => columns
                    .iter()
                    .zip(values)
                    .map(|(&j, x)| x * direction[j as usize * output_count + k])
                    .sum(),
                None => 0.0,
            };
            slopes.extend(
                directions
                    .iter()
                    .map(|d| score(d, self.get_label(row)) - score(d, pair / self.rows())),
            );
        });
        let size = blas1::max_abs(&slopes);
        blas1::scale(&mut slopes, size.max(f64::MIN_POSITIVE).recip());
        slopes
    }

    /// Returns the combination of `null_space` that separates the most candidates, and makes no margin
    /// negative.
    pub fn find_widest_direction(
        &self,
        candidates: &[usize],
        null_space: &[Vec<f64>],
        w: &[f64],
    ) -> Option<Vec<f64>> {
        // An irrational mixture moves every margin that any direction moves.
        let mixture = Vec::from_iter((0..null_space.len()).map(|at| (at as f64 + 1.0).sin() + 1.5));
        let moved = self.margins(&combine_directions(null_space, &mixture)?);
        let zero = MARGIN_TOLERANCE * blas1::max_abs(&moved);
        let movable =
            Vec::from_iter(candidates.iter().copied().filter(|&pair| moved[pair].abs() > zero));
        // The descent's direction is usually already the solution.
        let products = Vec::from_iter(
            null_space.iter().flat_map(|a| null_space.iter().map(|b| blas1::dot(a, b))),
        );
        let mut multipliers =
            Vec::from_iter(null_space.iter().map(|direction| blas1::dot(direction, w)));
        Cholesky::damped(&products, &vec![0.0; null_space.len()]).solve(&mut multipliers);
        let mut chosen = Vec::new();
        let direction = self.solve_by_constraint_generation(
            &movable,
            null_space,
            combine_directions(null_space, &multipliers)?,
            &mut chosen,
            |slopes| maximize_separated_count(slopes, null_space.len()),
        )?;
        // If the program separated no pair, its solution is rounding error.
        let is_real =
            |&pair: &usize| !chosen.iter().any(|(other, is_met)| *other == pair && !is_met);
        movable.iter().any(is_real).then_some(direction)
    }

    /// A combination that separates all these pairs with few coefficients.
    pub fn find_sparsest_direction(
        &self,
        separated: &[usize],
        null_space: &[Vec<f64>],
        known: &[f64],
        feature_count: usize,
    ) -> Option<Vec<f64>> {
        if null_space.len() == 1 || null_space.len() > MAX_SPARSIFIED_DIMENSION {
            return None;
        }
        let stored = feature_count * self.output_count;
        let coefficients =
            (0..stored).map(|j| Vec::from_iter(null_space.iter().map(|direction| direction[j])));
        let coefficients =
            Vec::from_iter(coefficients.filter(|slopes| blas1::max_abs(slopes) > 0.0));
        // The zero direction violates every pair, which gives the first program its constraints.
        self.solve_by_constraint_generation(
            separated,
            null_space,
            vec![0.0; known.len()],
            &mut Vec::new(),
            |slopes| minimize_l1_norm(slopes, &coefficients, null_space.len()),
        )
    }

    /// Solves `program` on the pairs that a direction violates, and adds pairs until it violates no
    /// others. `chosen` gets those pairs, and whether the last program satisfied each.
    fn solve_by_constraint_generation(
        &self,
        pairs: &[usize],
        null_space: &[Vec<f64>],
        mut direction: Vec<f64>,
        chosen: &mut Vec<(usize, bool)>,
        program: impl Fn(&[Vec<f64>]) -> Option<Vec<f64>>,
    ) -> Option<Vec<f64>> {
        let (mut slopes, mut is_chosen) =
            (Vec::new(), vec![false; self.rows() * count_classes(self.output_count)]);
        loop {
            let margins = self.margins(&direction);
            let zero = 1e3 * MARGIN_TOLERANCE * blas1::max_abs(&blas1::gather(&margins, pairs));
            let mut failed = Vec::from_iter(
                pairs.iter().copied().filter(|&pair| margins[pair] <= zero && !is_chosen[pair]),
            );
            if failed.is_empty() {
                return Some(direction);
            }
            failed.sort_by(|&a, &b| margins[a].total_cmp(&margins[b]));
            // The most violated pairs, and an even sample of the others, which may be mostly duplicates.
            let step = failed.len().div_ceil(50 + 2 * null_space.len());
            for &pair in failed.iter().take(20).chain(failed.iter().skip(20).step_by(step)) {
                is_chosen[pair] = true;
                chosen.push((pair, false));
                slopes.push(self.slopes(pair, null_space));
            }
            let mut multipliers = program(&slopes)?;
            chosen
                .iter_mut()
                .zip(&slopes)
                .for_each(|(pair, slopes)| pair.1 = blas1::dot(slopes, &multipliers) > 0.5);
            // Sets the margins of the unsatisfied pairs to exactly zero.
            let unmet = Vec::from_iter(
                slopes
                    .iter()
                    .zip(&*chosen)
                    .filter(|(_, pair)| !pair.1)
                    .map(|(slopes, _)| slopes.clone()),
            );
            orthogonalize(&mut multipliers, unmet);
            direction = combine_directions(null_space, &multipliers)?;
        }
    }
}

fn combine_directions(directions: &[Vec<f64>], multipliers: &[f64]) -> Option<Vec<f64>> {
    let mut sum = vec![0.0; directions.first()?.len()];
    directions
        .iter()
        .zip(multipliers)
        .for_each(|(direction, &multiplier)| blas1::axpy(&mut sum, multiplier, direction));
    Some(sum)
}

/// Makes `v` orthogonal to some vectors whose largest entries are one (Gram and Schmidt).
fn orthogonalize(v: &mut [f64], mut others: Vec<Vec<f64>>) {
    while let Some(along) = others.pop() {
        let squared_norm = blas1::dot(&along, &along);
        if squared_norm > MARGIN_TOLERANCE {
            for v in others.iter_mut().map(|other| &mut other[..]).chain([&mut *v]) {
                blas1::axpy(v, -blas1::dot(v, &along) / squared_norm, &along);
            }
        }
    }
}
