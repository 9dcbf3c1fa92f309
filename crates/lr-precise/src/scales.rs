//! The range of a problem's numbers, and the precision and work that follow from it.

use lr_core::{Penalty, Sample};

/// Bits of precision beyond those that the data's range needs.
const EXTRA_PRECISION: usize = 256;
/// The final barrier parameter leaves an error of two to the power of minus this in any score.
const FINAL_ACCURACY_BITS: isize = 64;
/// The initial barrier parameter exceeds the scores that the data suggests by this many bits.
const INITIAL_MARGIN_BITS: isize = 10;
/// The bits by which a typical iteration lowers the barrier parameter.
const BITS_PER_ITERATION: usize = 5;
/// An operation at this precision takes about twice as long as one at the lowest.
const DOUBLING_PRECISION: f64 = 1000.0;

#[derive(Clone, Copy, Default)]
pub struct Scales {
    /// The base-2 logarithm of the ratio of the largest entry, offset or bound to the smallest.
    entry_bits: usize,
    /// The same for the rows' weights and the penalties.
    mass_bits: usize,
}

/// Returns the base-2 logarithm of the ratio of the largest finite magnitude to the smallest non-zero one.
fn measure_range(values: impl Iterator<Item = f64>) -> usize {
    let logarithms = values.map(|value| value.abs().log2()).filter(|log| log.is_finite());
    let (min, max) = logarithms.fold((0.0, 0.0), |(min, max), log| (log.min(min), log.max(max)));
    (max - min).ceil() as usize
}

impl Scales {
    pub fn new(samples: &[Sample], penalty: &Penalty) -> Self {
        let entries = samples.iter().flat_map(|sample| sample.values.iter().chain(sample.offsets));
        let bounds = penalty.terms().flat_map(|term| [term.lower, term.upper]);
        let penalties = penalty.terms().flat_map(|term| [term.l1, term.l2]);
        Self {
            entry_bits: measure_range(entries.copied().chain(bounds)),
            mass_bits: measure_range(samples.iter().map(|sample| sample.weight).chain(penalties)),
        }
    }

    /// The Hessian squares the entries' range, and the final barrier parameter adds it once more.
    pub fn get_precision(self) -> usize {
        3 * self.entry_bits + 2 * self.mass_bits + EXTRA_PRECISION
    }

    /// The base-2 logarithm of the initial barrier parameter, relative to the total mass.
    pub fn get_initial_exponent(self) -> isize {
        self.entry_bits as isize + INITIAL_MARGIN_BITS
    }

    /// The base-2 logarithm of the final barrier parameter, relative to the least mass.
    pub fn get_final_exponent(self) -> isize {
        -(self.entry_bits as isize + FINAL_ACCURACY_BITS)
    }

    pub fn estimate_iteration_count(self) -> usize {
        let exponent_range = self.get_initial_exponent().abs_diff(self.get_final_exponent());
        (exponent_range + self.mass_bits) / BITS_PER_ITERATION
    }

    /// Returns the cost of a multiply-add, relative to one of the lowest precision.
    pub fn get_cost_per_operation(self) -> f64 {
        1.0 + self.get_precision() as f64 / DOUBLING_PRECISION
    }
}
