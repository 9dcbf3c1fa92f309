//! Separation: a direction along which no row's loss increases, and some decrease without reaching a
//! minimum.
//!
//! A *pair* is a row and a class other than its label. Its *margin* is the label's score minus that
//! class's. Descent shows which pairs overlap: those that keep some probability. A separating direction
//! must lie in the null space of their margins, which usually has few dimensions or none, so the linear
//! programs that decide the remaining pairs are small.

pub(crate) mod equilibration;
pub(crate) mod linear_programs;
pub(crate) mod pairs;

use lr_core::{HessianAccuracy, LinearStructure, Loss, Objective, Penalty, Point, Result};
use lr_linalg::find_independent_columns;
use lr_loss::{Block, LinearObjective, Logistic, Softmax};
use lr_runtime::blas1;

use crate::class_layout::{count_classes, probabilities};
use crate::collinearity::compute_relations;
use crate::refinement::Descent;
use crate::separation::equilibration::Equilibration;
use crate::separation::pairs::{MARGIN_TOLERANCE, Pairs};

/// A pair with more probability than this overlaps. Descent leaves separated ones far less.
const MIN_OVERLAP_PROBABILITY: f64 = 1e-5;
/// A score this far below the others has no probability at all.
const SATURATING_SCORE: f64 = 1000.0;
/// Entries and weights up to this many times the typical one leave a limit reliable.
const MAX_RELIABLE_RANGE: f64 = 1e5;
/// How the classes are separated.
#[derive(Debug, Clone, PartialEq)]
pub struct Separation {
    /// Whether every row is predicted perfectly.
    pub is_complete: bool,
    /// The number of rows for which some class is ruled out.
    pub rows: usize,
    /// The classes that are separated from all the others.
    pub separated_classes: Vec<usize>,
    /// A small set of columns that suffices to separate, the largest coefficient first.
    pub columns: Vec<usize>,
    pub(crate) limit: Limit,
}

/// The limit at which the likelihood attains its supremum.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Limit {
    /// A point so far along the direction that the separated pairs have no probability.
    pub w: Vec<f64>,
    /// As many coefficients as the overlapping pairs determine.
    pub on: Vec<usize>,
    /// A basis of the null space of those pairs.
    pub null_space: Vec<Vec<f64>>,
    /// The separated pairs, sorted.
    pub pairs: Vec<usize>,
    /// Whether the finite estimates can be trusted. An outlier can bring a separated row back from
    /// any finite distance, or tie a finite term to an infinite one by less than rounding.
    pub is_reliable: bool,
}

impl Separation {
    /// Looks for a separation by the coefficients `on`, among rows in memory.
    pub fn find(objective: &LinearObjective, on: &[usize]) -> Result<Option<Self>> {
        let Some(block) = objective.block() else { return Ok(None) };
        let (on, output_count) = (objective.find_independent(on)?, objective.output_count());
        let feature_count = objective.shape().feature_count;
        let equilibration = Equilibration::new(objective, block)?;
        let pairs = Pairs { block, output_count };
        // The search's tolerances are relative to the largest entry, so each row must confirm its result.
        let confirm = |(mut separation, direction): (Self, Vec<f64>)| {
            let (margins, direction) = [equilibration.remove_noise(&direction), direction]
                .into_iter()
                .map(|direction| (pairs.compute_clear_margins(&direction), direction))
                .find(|(margins, _)| margins.iter().all(|&margin| margin >= 0.0))?;
            let margin = margins.iter().copied().filter(|&margin| margin > 0.0).reduce(f64::min)?;
            // An outlier's squared_norm would outweigh any probability that has not underflowed.
            let distance = if equilibration.block.is_some() {
                SATURATING_SCORE
            } else {
                0.1 * SATURATING_SCORE
            };
            blas1::axpy(&mut separation.limit.w, distance / margin, &direction);
            separation
                .limit
                .null_space
                .iter_mut()
                .for_each(|null_space| *null_space = equilibration.remove_noise(null_space));
            separation.limit.is_reliable = equilibration.range <= MAX_RELIABLE_RANGE;
            Some(separation)
        };
        if let Some(equilibrated) = &equilibration.block {
            let softmax = Softmax { classes: output_count };
            let loss: &dyn Loss = if output_count == 1 { &Logistic } else { &softmax };
            let copy = LinearObjective::new(equilibrated.clone(), loss)?;
            let unscale = |(mut separation, mut direction): (Self, Vec<f64>)| {
                let vectors = separation.limit.null_space.iter_mut().chain([&mut direction]);
                vectors.for_each(|vector| equilibration.unscale_direction(vector));
                separation.limit.w.fill(0.0);
                (separation, direction)
            };
            let candidate = Self::search(&copy, equilibrated, &on, feature_count)?;
            if let Some(separation) = candidate.map(unscale).and_then(confirm) {
                return Ok(Some(separation));
            }
        }
        Ok(Self::search(objective, block, &on, feature_count)?.and_then(confirm))
    }

    /// Returns the separation, with only the finite part of its limit, and a separating direction.
    fn search(
        objective: &LinearObjective,
        block: &Block,
        on: &[usize],
        feature_count: usize,
    ) -> Result<Option<(Self, Vec<f64>)>> {
        let (output_count, rows) = (objective.output_count(), block.targets().len());
        let pairs = Pairs { block, output_count };
        let min_weight =
            (0..rows).map(|i| block.weight(i)).filter(|&weight| weight > 0.0).fold(1.0, f64::min);
        let start = Point::evaluated(objective, vec![0.0; objective.dimension()])?;
        let w = Descent::new(objective, on, 1e-4 * min_weight.sqrt()).run(start)?.at.w;

        let p = probabilities(block, &w, output_count);
        let mut candidates =
            Vec::from_iter(pairs.all().filter(|&pair| p[pair] < MIN_OVERLAP_PROBABILITY));
        let (limit, direction) = loop {
            if candidates.is_empty() {
                return Ok(None);
            }
            let (kept, null_space) = compute_null_space(objective, &pairs, &candidates, on)?;
            let Some(direction) = pairs.find_widest_direction(&candidates, &null_space, &w) else {
                return Ok(None);
            };
            let (margins, before) = (pairs.margins(&direction), candidates.len());
            let zero = MARGIN_TOLERANCE * blas1::max_abs(&margins);
            candidates.retain(|&pair| margins[pair] > zero);
            if candidates.len() == before {
                break (
                    Limit {
                        w,
                        on: kept,
                        null_space,
                        pairs: candidates.clone(),
                        is_reliable: false,
                    },
                    direction,
                );
            }
        };

        let sparse = pairs
            .find_sparsest_direction(&candidates, &limit.null_space, &direction, feature_count)
            .unwrap_or_else(|| direction.clone());
        let sizes =
            Vec::from_iter(sparse.chunks(output_count).take(feature_count).map(blas1::max_abs));
        let mut columns =
            Vec::from_iter((0..sizes.len()).filter(|&j| sizes[j] > 1e-5 * blas1::max_abs(&sizes)));
        columns.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));

        let (mut overlaps, mut touched) =
            (vec![false; count_classes(output_count)], vec![false; rows]);
        for pair in pairs.all().filter(|pair| candidates.binary_search(pair).is_err()) {
            (overlaps[pair / rows], overlaps[pairs.get_label(pair % rows)]) = (true, true);
        }
        candidates.iter().for_each(|pair| touched[pair % rows] = true);
        let separation = Self {
            is_complete: !overlaps.contains(&true),
            rows: touched.into_iter().filter(|&touched| touched).count(),
            separated_classes: (0..overlaps.len()).filter(|&class| !overlaps[class]).collect(),
            columns,
            limit,
        };
        Ok(Some((separation, direction)))
    }
}

/// Returns the coefficients that the pairs other than the candidates determine, and the null space of
/// those pairs.
fn compute_null_space(
    objective: &LinearObjective,
    pairs: &Pairs,
    candidates: &[usize],
    on: &[usize],
) -> Result<(Vec<usize>, Vec<Vec<f64>>)> {
    let (rows, output_count) = (pairs.rows(), pairs.output_count);
    // Offsets that remove the candidates from the Hessian.
    let (mut offsets, mut removed) = (vec![0.0; rows * output_count], vec![0; rows]);
    for &pair in candidates {
        offsets[pair % rows * output_count + pair / rows % output_count] = -SATURATING_SCORE;
        removed[pair % rows] += 1;
    }
    let overlapping = (0..rows)
        .filter(|&i| pairs.block.weight(i) > 0.0 && removed[i] + 1 < count_classes(output_count));
    let overlapping = Vec::from_iter(overlapping.map(|i| i as u32));
    let dimension = objective.dimension();
    if overlapping.is_empty() {
        return Ok((
            Vec::new(),
            on.iter().map(|&j| blas1::scatter(&[1.0], &[j], dimension)).collect(),
        ));
    }
    let block = Block::new(pairs.block.design().unscaled(), pairs.block.targets())?
        .offsets(offsets, output_count)?;
    let softmax = Softmax { classes: output_count };
    let loss: &dyn Loss = if output_count == 1 { &Logistic } else { &softmax };
    // Rescaled, because these rows may span a narrow band relative to the separated ones.
    let is_free =
        |j: usize| j + output_count < dimension || on.contains(&(dimension - output_count));
    let terms = (0..dimension)
        .map(|j| if is_free(j) { lr_core::Term::FREE } else { lr_core::Term::new(1.0, 0.0) });
    let band = LinearObjective::new(block.select_rows(&overlapping), loss)?
        .with_column_scaling(&Penalty::new(terms)?)?;
    let hessian =
        band.hessian(&Point::evaluated(&band, vec![0.0; dimension])?, on, HessianAccuracy::Exact)?;
    let kept = find_independent_columns(&hessian, on.len());
    let null_space = compute_relations(&hessian, on.len(), &kept).map(|(_, relation)| {
        let mut direction =
            objective.to_scaled(band.to_original(blas1::scatter(&relation, on, dimension)));
        let size = blas1::max_abs(&direction);
        blas1::scale(&mut direction, size.recip());
        direction
    });
    let null_space: Vec<Vec<f64>> = null_space.collect();
    // Which coefficients can represent the others depends on the units, so they are chosen in the
    // objective's.
    let mut rest = null_space.clone();
    let mut kept = on.to_vec();
    while let Some(direction) = rest.pop() {
        let Some(&pivot) =
            kept.iter().max_by(|&&a, &&b| direction[a].abs().total_cmp(&direction[b].abs()))
        else {
            break;
        };
        kept.retain(|&j| j != pivot);
        for other in rest.iter_mut().filter(|other| other[pivot] != 0.0) {
            let multiple = other[pivot] / direction[pivot];
            blas1::axpy(other, -multiple, &direction);
        }
    }
    Ok((kept, null_space))
}
