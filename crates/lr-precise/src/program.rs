//! The objective as a sum of maxima of affine functions, plus a ridge:
//!
//! ```text
//! F(w) = Σ over terms of [mass · max(z) − Σₖ targetₖ·zₖ] + Σⱼ ridgeⱼ·wⱼ²/2,    zₖ = aₖ·w + offsetₖ
//! ```
//!
//! For a row, `max` is log-sum-exp over its classes. For an L1 penalty it is the ordinary maximum of
//! `w` and `−w`, and for a bound, of zero and the violation. One method then handles all three.

use std::ops::Range;

use lr_core::{Penalty, Sample};

use crate::real::{self, Real};

/// The relative error of [`Program::evaluate`]. An exponential's is `ε` times its argument, which is
/// at most 745.
pub const EVALUATION_ERROR: f64 = 2e-13;

/// An affine function of the coefficients, in exact numbers.
#[derive(Clone, Default)]
pub struct Segment {
    /// Coefficient indices, in ascending order, with their multipliers.
    pub entries: Vec<(usize, Real)>,
    pub offset: Real,
    pub target: Real,
}

impl Segment {
    fn from_coefficient(index: usize, multiplier: f64, offset: f64) -> Self {
        let entries = vec![(index, real::from_f64(multiplier))];
        Self { entries, offset: real::from_f64(offset), target: Real::ZERO }
    }

    /// Returns `a·w`.
    pub fn multiply(&self, w: &[Real]) -> Real {
        real::sum(self.entries.iter().map(|(index, multiplier)| multiplier * &w[*index]))
    }
}

#[derive(Clone)]
pub struct Term {
    /// Its indices in [`Program::segments`].
    pub segments: Range<usize>,
    pub mass: Real,
    /// Whether its maximum is log-sum-exp.
    pub is_smooth: bool,
}

#[derive(Clone)]
pub struct Program {
    pub segments: Vec<Segment>,
    pub terms: Vec<Term>,
    pub ridge: Vec<Real>,
}

pub struct Evaluation {
    /// `F`.
    pub value: f64,
    /// Each row's probability of each class.
    pub probabilities: Vec<f64>,
}

impl Program {
    /// `samples` must have positive weights.
    pub fn new(samples: &[Sample], output_count: usize, penalty: &Penalty) -> Self {
        let ridge = penalty.ridge().iter().copied().map(real::from_f64).collect();
        let mut program = Self { segments: Vec::new(), terms: Vec::new(), ridge };
        samples.iter().for_each(|sample| program.push_sample(sample, output_count));
        let gradient_bounds = program.bound_gradient();
        for (index, (term, gradient_bound)) in penalty.terms().zip(gradient_bounds).enumerate() {
            let l1 = real::from_f64(term.l1);
            if term.l1 > 0.0 {
                let segments = [1.0, -1.0].map(|sign| Segment::from_coefficient(index, sign, 0.0));
                program.push_term(segments, l1.clone(), false);
            }
            for (sign, bound) in [(1.0, term.upper), (-1.0, term.lower)] {
                if bound.is_finite() {
                    // An exact penalty: its slope exceeds that of all other terms at the bound.
                    let ridge_slope = &program.ridge[index] * real::from_f64(bound.abs());
                    let mass = (&gradient_bound + &l1 + ridge_slope + Real::ONE) << 1;
                    let violation = Segment::from_coefficient(index, sign, -sign * bound);
                    program.push_term([Segment::default(), violation], mass, false);
                }
            }
        }
        program
    }

    fn push_sample(&mut self, sample: &Sample, output_count: usize) {
        let mass = real::from_f64(sample.weight);
        let create_segment = |class: usize, fraction: f64| {
            let cells = sample.columns.iter().zip(sample.values).filter(|(_, x)| **x != 0.0);
            Segment {
                entries: Vec::from_iter(cells.map(|(&column, &x)| {
                    (column as usize * output_count + class, real::from_f64(x))
                })),
                offset: real::from_f64(sample.offsets.get(class).copied().unwrap_or(0.0)),
                target: &mass * real::from_f64(fraction),
            }
        };
        let segments = if output_count == 1 {
            let positive = create_segment(0, sample.target);
            vec![Segment { target: &mass - &positive.target, ..Segment::default() }, positive]
        } else {
            let label = sample.target as usize;
            (0..output_count)
                .map(|class| create_segment(class, f64::from(class == label)))
                .collect()
        };
        self.push_term(segments, mass, true);
    }

    fn push_term(
        &mut self,
        segments: impl IntoIterator<Item = Segment>,
        mass: Real,
        is_smooth: bool,
    ) {
        let start = self.segments.len();
        self.segments.extend(segments);
        self.terms.push(Term { segments: start..self.segments.len(), mass, is_smooth });
    }

    /// Returns a bound on each partial derivative of the terms' sum.
    pub fn bound_gradient(&self) -> Vec<Real> {
        let mut bounds = vec![Real::ZERO; self.ridge.len()];
        for term in &self.terms {
            for (index, multiplier) in
                self.segments[term.segments.clone()].iter().flat_map(|p| &p.entries)
            {
                bounds[*index] += &term.mass * real::abs(multiplier);
            }
        }
        bounds
    }

    pub fn compute_scores(&self, w: &[Real]) -> Vec<Real> {
        self.segments.iter().map(|segment| segment.multiply(w) + &segment.offset).collect()
    }

    /// Returns the gradient of `Σₖ (dualsₖ − targetₖ)·zₖ` plus the ridge.
    pub fn compute_lagrangian_gradient(&self, w: &[Real], duals: &[Real]) -> Vec<Real> {
        let mut gradient = Vec::from_iter(self.ridge.iter().zip(w).map(|(ridge, w)| ridge * w));
        for (segment, dual) in self.segments.iter().zip(duals) {
            let residual = dual - &segment.target;
            segment.entries.iter().for_each(|(index, x)| gradient[*index] += x * &residual);
        }
        gradient
    }

    pub fn compute_ridge_penalty(&self, w: &[Real]) -> Real {
        real::sum(self.ridge.iter().zip(w).map(|(ridge, w)| ridge * w * w)) * real::power_of_two(-1)
    }

    /// If `w` is exact, so are the scores, and the value is within [`EVALUATION_ERROR`].
    pub fn evaluate(&self, w: &[Real]) -> Evaluation {
        let (mut total, mut probabilities) = (self.compute_ridge_penalty(w), Vec::new());
        let all_scores = self.compute_scores(w);
        for term in &self.terms {
            let scores = &all_scores[term.segments.clone()];
            let top = real::argmax(scores);
            let targets =
                self.segments[term.segments.clone()].iter().map(|segment| &segment.target);
            total += &term.mass * &scores[top] - real::sum(targets.zip(scores).map(|(t, z)| t * z));
            if term.is_smooth {
                let odds =
                    Vec::from_iter(scores.iter().map(|z| real::to_f64(&(z - &scores[top])).exp()));
                // The first summand exceeds what underflow can lose.
                let others =
                    f64::MIN_POSITIVE + odds[..top].iter().chain(&odds[top + 1..]).sum::<f64>();
                total += &term.mass * real::from_f64(others.ln_1p());
                probabilities.extend(odds.iter().map(|odds| odds / (1.0 + others)));
            }
        }
        Evaluation { value: real::to_f64(&total), probabilities }
    }
}
