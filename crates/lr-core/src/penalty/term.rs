//! One coefficient's penalty.

/// A gradient that exceeds an L1 weight by this fraction is rounding error, and leaves a zero exactly
/// zero.
const THRESHOLD_SLACK: f64 = 1e-14;

/// One coefficient's penalty: `l1·|w| + l2·w²/2` between its bounds, and infinite outside them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Term {
    /// The weight of `|w|`.
    pub l1: f64,
    /// The weight of `w²/2`.
    pub l2: f64,
    /// The lower bound.
    pub lower: f64,
    /// The upper bound.
    pub upper: f64,
}

impl Term {
    /// No penalty and no bounds.
    pub const FREE: Term = Term::new(0.0, 0.0);

    /// A term without bounds.
    pub const fn new(l1: f64, l2: f64) -> Self {
        Term { l1, l2, lower: f64::NEG_INFINITY, upper: f64::INFINITY }
    }

    /// Whether the term is differentiable everywhere.
    #[inline]
    pub fn is_smooth(self) -> bool {
        self.l1 == 0.0 && self.lower == f64::NEG_INFINITY && self.upper == f64::INFINITY
    }

    /// Whether the term is differentiable at `w`.
    #[inline]
    pub fn is_smooth_at(self, w: f64) -> bool {
        (self.l1 == 0.0 || w != 0.0) && self.lower < w && w < self.upper
    }

    /// The penalty at a `w` within the bounds.
    #[inline]
    pub fn value(self, w: f64) -> f64 {
        self.l1 * w.abs() + 0.5 * self.l2 * w * w
    }

    /// The nearest value within the bounds.
    #[inline]
    pub fn clamp(self, w: f64) -> f64 {
        let w = if w < self.lower { self.lower } else { w };
        if w > self.upper { self.upper } else { w }
    }

    /// The scaled proximal operator: the `u` that minimizes `curvature·u²/2 − linear_coefficient·u +
    /// R(u)`. It is infinite if that is unbounded below.
    #[inline]
    pub fn minimiser(self, linear_coefficient: f64, curvature: f64) -> f64 {
        let excess = linear_coefficient.abs() - self.l1;
        let unconstrained = excess.copysign(linear_coefficient) / (curvature + self.l2);
        self.clamp(if excess <= THRESHOLD_SLACK * self.l1 { 0.0 } else { unconstrained })
    }

    /// The minimum-norm subgradient of `F` at `w`, given the `gradient` of the smooth part. It is zero
    /// exactly where no change of this coefficient alone lowers `F`.
    #[inline]
    pub fn steepest(self, w: f64, gradient: f64) -> f64 {
        let smooth = gradient + self.l2 * w;
        let right_derivative = smooth + if w < 0.0 { -self.l1 } else { self.l1 };
        let left_derivative = smooth + if w > 0.0 { self.l1 } else { -self.l1 };
        let slack = if w == 0.0 { THRESHOLD_SLACK * self.l1 } else { 0.0 };
        // At most one direction descends. A sum of both vectorizes, unlike a choice between them.
        let upward_part =
            if (right_derivative < -slack) & (w < self.upper) { right_derivative } else { 0.0 };
        upward_part
            + if (left_derivative > slack) & (w > self.lower) { left_derivative } else { 0.0 }
    }

    /// This coefficient's contribution to a duality gap, `R(w) + R*(−gradient) + gradient·w`.
    #[inline]
    pub fn gap(self, w: f64, gradient: f64) -> f64 {
        let maximizer = self.minimiser(-gradient, 0.0);
        if maximizer.is_infinite() {
            return f64::INFINITY;
        }
        // Factored, so that the two penalties do not cancel.
        self.l1 * (w.abs() - maximizer.abs())
            + (w - maximizer) * (gradient + 0.5 * self.l2 * (w + maximizer))
    }

    /// The same term for a coefficient measured in multiples of `unit`.
    pub fn rescale(self, unit: f64) -> Self {
        // A subnormal weight may have been rounded far up, which a lower bound could not allow for.
        let [l1, l2] =
            [self.l1 * unit, self.l2 * unit * unit].map(|x| if x.is_subnormal() { 0.0 } else { x });
        Term { l1, l2, lower: self.lower / unit, upper: self.upper / unit }
    }
}
