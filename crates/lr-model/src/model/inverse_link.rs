//! From linear predictors to probabilities, and from either to a class.

use lr_loss::{Logistic, Softmax};
use lr_multiclass::Strategy;
use lr_runtime::blas1;
use lr_runtime::simd::vectorized;

/// What to predict for each row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// The linear predictors: one for two classes, and otherwise one per class. For one-vs-one they are
    /// the logarithms of the coupled probabilities.
    Scores,
    /// One probability per class.
    Probabilities,
    /// Their logarithms, which stay finite where a probability rounds to zero.
    LogProbabilities,
}

/// See [`Linear::apply_inverse_link`](crate::Linear::apply_inverse_link).
#[inline]
pub fn apply(
    strategy: Strategy,
    class_count: usize,
    scores: &mut [f64],
    output: Output,
    out: &mut [f64],
) {
    let row_count = scores.len() / strategy.output_count(class_count);
    match output {
        Output::Scores if class_count == 2 || strategy != Strategy::Ovo => {
            return blas1::transpose(scores, row_count, out);
        }
        Output::Probabilities if class_count == 2 => {
            return map_to_pairs(scores, out, Logistic::probabilities);
        }
        _ if class_count == 2 => return map_to_pairs(scores, out, Logistic::log_probabilities),
        _ => {}
    }
    let softmax = Softmax { classes: class_count };
    let normalize = |logits: &[f64], values: &mut [f64]| match output {
        Output::Probabilities => softmax.probabilities(logits, values),
        _ => softmax.log_probabilities(logits, values),
    };
    let logits = strategy.convert_to_logits(scores, class_count);
    if row_count == 1 {
        return normalize(logits, out);
    }
    let mut class_major = vec![0.0; out.len()];
    normalize(logits, &mut class_major);
    blas1::transpose(&class_major, row_count, out);
}

/// Returns the predicted class for one row of probabilities or of scores. With two classes it is the
/// later if that exceeds `threshold`, and otherwise the first maximum.
#[inline(always)]
pub fn select_class(values: &[f64], threshold: f64) -> u32 {
    if let [positive] | [_, positive] = values {
        return u32::from(*positive > threshold);
    }
    let select_larger =
        |best: (u32, f64), next: (u32, f64)| if next.1 > best.1 { next } else { best };
    (0..).zip(values.iter().copied()).fold((0, f64::NEG_INFINITY), select_larger).0
}

#[inline(always)]
fn map_to_pairs(scores: &[f64], out: &mut [f64], compute_pair: impl Fn(f64) -> [f64; 2]) {
    vectorized(
        #[inline(always)]
        || {
            for (out, &score) in out.as_chunks_mut().0.iter_mut().zip(scores) {
                *out = compute_pair(score);
            }
        },
    );
}
