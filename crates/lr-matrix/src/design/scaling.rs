//! Column moments, and the centering and scaling that are derived from them.

use serde::{Deserialize, Serialize};

/// A mean this many times larger than a typical entry comes from outliers. Subtracting it would
/// round the other entries' digits away.
const MAX_MEAN_RATIO: f64 = 1024.0;
/// An entry this many times a typical one is an outlier.
const OUTLIER_RATIO: f64 = 1e4;
/// Scaling leaves a typical entry at least the inverse of this, so that its square and its column's
/// ridge do not underflow.
const MAX_SCALED_RANGE: f64 = 1e140;
/// Beyond this, an entry times a row's weight may overflow unless the entry is scaled first.
const MAX_UNSCALED_ENTRY: f64 = 1e250;

/// Sums over each column's stored entries, from which a [`Scaling`] is chosen.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnMoments {
    pub(super) rows: usize,
    pub(super) columns: Vec<ColumnSums>,
}

/// Entries are measured from `pivot`, which is one of them, so that timestamps keep their precision.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct ColumnSums {
    pub(super) count: f64,
    pub(super) pivot: f64,
    pub(super) sum: f64,
    pub(super) squares: f64,
    pub(super) max_deviation: f64,
    /// The non-zero entry of least magnitude in a sample of rows, or zero if there is none.
    pub(super) typical: f64,
    /// Whether that sample has a zero. It may then have missed every ordinary non-zero entry.
    pub(super) has_zero: bool,
}

/// Returns the non-zero argument of least magnitude, or zero.
#[inline]
pub(super) fn select_smaller_nonzero(a: f64, b: f64) -> f64 {
    // Which is smaller is unpredictable, so this must not branch.
    std::hint::select_unpredictable((a == 0.0) | ((b != 0.0) & (b.abs() < a.abs())), b, a)
}

/// Upper bounds on the entries of a design's columns, in its scaled units, the intercept's included.
#[derive(Debug, Clone)]
pub struct ColumnBounds {
    /// Each column's largest magnitude.
    pub max_entries: Vec<f64>,
    /// Each column's Euclidean norm.
    pub norms: Vec<f64>,
    /// Whether some entry is far beyond its column's typical ones.
    pub has_outliers: bool,
}

impl ColumnSums {
    /// Returns the mean, unless outliers have taken it far from the other entries.
    fn choose_centre(&self, mean: f64) -> f64 {
        // A column with many zeros needs little centring, so a large mean is not worth the risk.
        let (magnitude, fallback) = match self.has_zero {
            true => (self.typical.abs().min(1.0), 0.0),
            false => (self.typical.abs(), self.typical),
        };
        if mean.abs() <= MAX_MEAN_RATIO * magnitude { mean } else { fallback }
    }

    fn with_pivot(self, pivot: f64) -> Self {
        let shift = if self.count > 0.0 { self.pivot - pivot } else { 0.0 };
        Self {
            count: self.count,
            pivot,
            sum: self.sum + self.count * shift,
            squares: self.squares + shift * (2.0 * self.sum + self.count * shift),
            max_deviation: self.max_deviation + shift.abs(),
            typical: self.typical,
            has_zero: self.has_zero,
        }
    }

    fn merged(self, other: Self) -> Self {
        if self.count == 0.0 {
            return other;
        }
        let other = other.with_pivot(self.pivot);
        Self {
            count: self.count + other.count,
            pivot: self.pivot,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
            max_deviation: self.max_deviation.max(other.max_deviation),
            typical: select_smaller_nonzero(self.typical, other.typical),
            has_zero: self.has_zero || other.has_zero,
        }
    }
}

impl ColumnMoments {
    /// Returns bounds on the columns as `scaling` reads them, followed by an intercept's.
    pub fn compute_bounds(&self, scaling: Option<&Scaling>, has_intercept: bool) -> ColumnBounds {
        /// Covers the rounding of the moments themselves.
        const MARGIN: f64 = 1.01;
        let bound_column = |(j, column): (usize, &ColumnSums)| {
            let (centre, scale) = scaling.map_or((0.0, 1.0), |s| (s.centres[j], s.scales[j]));
            let ColumnSums { count, squares, max_deviation, .. } = column.with_pivot(centre);
            // Squares may overflow, underflow, or cancel about a distant pivot.
            let is_accurate =
                (1e-140..1e140).contains(&max_deviation) && column.squares < 1e6 * squares;
            let norm = if is_accurate { squares.sqrt() } else { max_deviation * count.sqrt() };
            (MARGIN * max_deviation * scale, MARGIN * norm * scale)
        };
        let intercept = has_intercept.then(|| (1.0, (self.rows as f64).sqrt()));
        let (max_entries, norms) =
            self.columns.iter().enumerate().map(bound_column).chain(intercept).unzip();
        let is_outlying = |column: &ColumnSums| {
            column.typical != 0.0 && column.max_deviation > OUTLIER_RATIO * column.typical.abs()
        };
        ColumnBounds { max_entries, norms, has_outliers: self.columns.iter().any(is_outlying) }
    }

    /// Adds the moments of another set of rows.
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.columns.iter_mut().zip(other.columns).for_each(|(a, b)| *a = a.merged(b));
    }
}

/// How a [`Design`](crate::Design) reads each column: as `(x − centre)·scale`.
///
/// Scales are powers of two, so that bounds and zeros survive the change of units exactly. A sparse
/// column is centred only if every row stores it, so that sparse data stays sparse.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scaling {
    pub(crate) centres: Vec<f64>,
    /// Zero for a column that is constant after centering, so that no rounding error remains.
    pub(crate) scales: Vec<f64>,
    scaled_centres: Vec<f64>,
    /// The reciprocal of each scaled column's mean square, for approximate leverages.
    pub(crate) inverse_mean_squares: Vec<f64>,
    /// Whether centring and scaling after a product, rather than before, would lose digits or overflow.
    pub(crate) must_precede_products: bool,
}

impl Scaling {
    /// Scales each column's entries to about one. `get_min_spread(j)` keeps a small column from being
    /// magnified when its penalty would dominate anyway. A column with an entry in `modes` is centred on that.
    pub fn new(
        moments: &ColumnMoments,
        centred: bool,
        modes: &[Option<f64>],
        get_min_spread: impl Fn(usize) -> f64,
    ) -> Self {
        let mut scaling = Self::identity(moments.columns.len());
        let rows = moments.rows as f64;
        for (j, column) in moments.columns.iter().enumerate() {
            let mean = column.pivot + column.sum / column.count.max(1.0);
            let centre = column.choose_centre(modes.get(j).copied().flatten().unwrap_or(mean));
            let centre = if centred && column.count == rows { centre } else { 0.0 };

            let ColumnSums { count, squares, max_deviation, .. } = column.with_pivot(centre);
            // The largest deviation replaces squares that overflow or underflow, and limits the scale of
            // rare columns.
            let deviation = (squares / count).sqrt();
            let spread =
                (max_deviation / 8.0).max(if deviation.is_finite() { deviation } else { 0.0 });
            let spread = if column.typical == 0.0 {
                spread
            } else {
                spread.min(MAX_SCALED_RANGE * column.typical.abs())
            };
            let scale = nearest_power_of_two(1.0 / spread.hypot(get_min_spread(j)));
            scaling.centres[j] = centre;
            scaling.scales[j] = if max_deviation == 0.0 && column.sum == 0.0 { 0.0 } else { scale };
            scaling.scaled_centres[j] = centre.abs() * scaling.scales[j];
            let mean_square = squares * scale * scale / rows + (get_min_spread(j) * scale).powi(2);
            scaling.inverse_mean_squares[j] =
                if mean_square.is_normal() { mean_square.recip() } else { 1.0 };
            scaling.must_precede_products |= max_deviation > 0.0 && centre.abs() > 1e3 * spread
                || max_deviation > MAX_UNSCALED_ENTRY;
        }
        scaling
    }

    pub(crate) fn identity(columns: usize) -> Self {
        let ones = vec![1.0; columns];
        Self {
            centres: vec![0.0; columns],
            scales: ones.clone(),
            scaled_centres: vec![0.0; columns],
            inverse_mean_squares: ones,
            must_precede_products: false,
        }
    }

    /// The value that is subtracted from column `j`.
    pub fn centre(&self, j: usize) -> f64 {
        self.centres[j]
    }

    /// The magnitude of each column's centre, in scaled units.
    pub fn scaled_centres(&self) -> &[f64] {
        &self.scaled_centres
    }

    /// The coefficient of the unscaled column `j` that equals a unit coefficient of the scaled column.
    pub fn unit(&self, j: usize) -> f64 {
        if self.scales[j] == 0.0 { 1.0 } else { self.scales[j] }
    }
}

fn nearest_power_of_two(x: f64) -> f64 {
    let bits = (x.clamp(1e-300, 1e300) * std::f64::consts::SQRT_2).to_bits();
    if x.is_nan() { 1.0 } else { f64::from_bits(bits >> 52 << 52) }
}
