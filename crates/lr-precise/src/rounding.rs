//! From an extended-precision optimum to `f64` coefficients.

use lr_core::Penalty;

use crate::interior_point::Optimum;
use crate::program::{Evaluation, Program};
use crate::real::{self, Real};

/// A preferred rounding may raise `F` by this fraction, which is about the noise in comparing values.
const VALUE_SLACK: f64 = 1e-14;
/// A preferred rounding may change a probability by this much.
const PROBABILITY_SLACK: f64 = 1e-9;
/// A coefficient is at zero or at a bound if moving it there changes no score by more than this.
const KINK_TOLERANCE: f64 = 1e-12;
/// A margin of this fraction of a score's terms exceeds the error of summing a hundred in `f64`.
const WIDE_MARGIN: f64 = 128.0 * f64::EPSILON;
/// This one exceeds only the error of rounding the coefficients.
const NARROW_MARGIN: f64 = f64::EPSILON;
/// A solution with margins is accepted if its `F` is above the minimum by at most this fraction.
const MAX_MARGIN_COST: f64 = 1e-9;
/// A margin below this changes no row's loss appreciably.
const NEGLIGIBLE_MARGIN: f64 = 1e-9;

/// Coefficients that `f64` holds exactly, and `F` there.
pub struct Rounded {
    pub w: Vec<Real>,
    pub value: f64,
}

pub struct Rounder<'a> {
    pub program: &'a Program,
    pub penalty: &'a Penalty,
    pub output_count: usize,
}

impl Rounder<'_> {
    /// An outlier's row can be within one ulp of an enormous loss at the optimum. This then calls
    /// `solve` on programs with margins, whose optima are safe to round.
    pub fn round_optimum(
        &self,
        optimum: &Optimum,
        solve: impl Fn(&Program) -> Option<Vec<Real>>,
    ) -> Option<Rounded> {
        let mut best = self.round_columns(&optimum.w)?;
        // Rounding may have shifted tied classes to zero, where they need no margin.
        let shifted = best.w.clone();
        for (w, fraction) in
            [(&optimum.w, WIDE_MARGIN), (&shifted, WIDE_MARGIN), (&optimum.w, NARROW_MARGIN)]
        {
            let max_value = optimum.lower_bound * (1.0 + MAX_MARGIN_COST);
            let robust_optimum =
                add_margins(self.program, w, fraction).and_then(|program| solve(&program));
            let candidate = robust_optimum.and_then(|w| self.round_columns(&w));
            best =
                candidate.filter(|other| other.value <= best.value.max(max_value)).unwrap_or(best);
            if best.value <= max_value {
                break;
            }
        }
        Some(best)
    }

    /// Rounds one column at a time, so that each choice is judged without the errors of later ones.
    fn round_columns(&self, optimum: &[Real]) -> Option<Rounded> {
        let Self { program, penalty, output_count } = *self;
        let mut w = move_to_kinks(program, penalty, optimum);
        let optimal_probabilities = program.evaluate(&w).probabilities;
        for start in (0..w.len()).step_by(output_count) {
            let candidates = list_roundings(penalty, &w[start..start + output_count], start);
            let errors = Vec::from_iter(candidates.iter().map(|candidate| {
                w[start..start + output_count].clone_from_slice(candidate);
                let Evaluation { value, probabilities } = program.evaluate(&w);
                let changes =
                    probabilities.iter().zip(&optimal_probabilities).map(|(p, q)| (p - q).abs());
                (value, changes.fold(PROBABILITY_SLACK, f64::max))
            }));
            // A row of negligible weight does not show in `F`, so probabilities break ties.
            let max_value =
                errors.iter().fold(f64::INFINITY, |min, e| e.0.min(min)) * (1.0 + VALUE_SLACK);
            let acceptable =
                errors.iter().zip(candidates).filter(|(error, _)| error.0 <= max_value);
            let (_, best) = acceptable.min_by(|(a, _), (b, _)| a.1.total_cmp(&b.1))?;
            w[start..start + output_count].clone_from_slice(&best);
        }
        Some(Rounded { value: program.evaluate(&w).value, w })
    }
}

/// Makes exact the zeros and active bounds, which an interior point only approaches.
fn move_to_kinks(program: &Program, penalty: &Penalty, w: &[Real]) -> Vec<Real> {
    let mut max_entries = vec![0.0_f64; w.len()];
    for (index, x) in program.segments.iter().flat_map(|segment| &segment.entries) {
        max_entries[*index] = max_entries[*index].max(real::to_f64(x).abs());
    }
    Vec::from_iter(penalty.terms().zip(w).zip(max_entries).map(|((term, w), max_entry)| {
        let kinks = [0.0, term.lower, term.upper].into_iter();
        let kinks = kinks.filter(|&kink| kink.is_finite() && !term.is_smooth_at(kink));
        let is_near = |kink: &Real| real::to_f64(&(w - kink)).abs() * max_entry <= KINK_TOLERANCE;
        kinks.map(real::from_f64).find(is_near).unwrap_or_else(|| w.clone())
    }))
}

/// Returns finite roundings of the column whose first coefficient is `start`, the preferred one first.
/// They differ by a shift that is common to its classes.
fn list_roundings(penalty: &Penalty, column: &[Real], start: usize) -> Vec<Vec<Real>> {
    let round_shifted = |shift: &Real| {
        let values = (start..).zip(column);
        Vec::from_iter(values.map(|(j, w)| penalty.term(j).clamp(real::to_f64(&(w - shift)))))
    };
    let (mut canonical, indices) = (vec![0.0; penalty.dimension()], start..start + column.len());
    canonical[indices.clone()].copy_from_slice(&round_shifted(&Real::ZERO));
    penalty.remove_shifts(&mut canonical, column.len());
    let mut roundings = vec![canonical[indices].to_vec()];
    if column.len() > 1 {
        // Classes that an outlier ties together can represent their difference only near zero.
        roundings.extend([&Real::ZERO].into_iter().chain(column).map(round_shifted));
    }
    roundings.iter().filter_map(|rounding| real::from_finite(rounding)).collect()
}

/// Returns the program in which each score is wrong, against its row's label, by `fraction` of its
/// terms' magnitudes at `w`. Returns `None` if no margin matters.
fn add_margins(program: &Program, w: &[Real], fraction: f64) -> Option<Program> {
    let (mut robust, mut is_needed) = (program.clone(), false);
    for term in program.terms.iter().filter(|term| term.is_smooth) {
        let all_segments = &mut robust.segments[term.segments.clone()];
        let Some(label) = all_segments.iter().position(|segment| segment.target == term.mass)
        else {
            continue;
        };
        for (class, segment) in all_segments.iter_mut().enumerate() {
            let magnitudes = segment.entries.iter().map(|(j, x)| real::to_f64(&(x * &w[*j])).abs());
            let margin = (fraction * magnitudes.sum::<f64>()).min(f64::MAX);
            is_needed |= margin > NEGLIGIBLE_MARGIN;
            segment.offset += real::from_f64(if class == label { -margin } else { margin });
        }
    }
    is_needed.then_some(robust)
}
