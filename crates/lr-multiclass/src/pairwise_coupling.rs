//! Pairwise coupling, by the second method of Wu, Lin and Weng (2004).
//!
//! With `r[a][b]` the probability of `a` given `a` or `b`, it finds the `p` that sums to one and
//! minimises `Σ (r[b][a]·p[a] − r[a][b]·p[b])² = pᵀQp`. That `p` is proportional to `(Q + 11ᵀ)⁻¹·1`.

use lr_linalg::Cholesky;
use lr_runtime::exp_log::exp;

/// The pairs of classes, in the order of their scores.
pub fn list_pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |a| (a + 1..classes).map(move |b| (a, b)))
}

/// Writes the logarithms of the coupled probabilities.
pub fn couple(scores: &[f64], logarithms: &mut [f64]) {
    let classes = logarithms.len();
    // A class that loses with certainty was absent from the data, so its other pairs are meaningless.
    let mut is_present = vec![true; classes];
    for ((a, b), &score) in list_pairs(classes).zip(scores).filter(|(_, score)| score.is_infinite())
    {
        is_present[if score > 0.0 { a } else { b }] = false;
    }
    let mut matrix = vec![0.0; classes * classes];
    for ((a, b), &score) in
        list_pairs(classes).zip(scores).filter(|((a, b), _)| is_present[*a] && is_present[*b])
    {
        let odds = exp(-score.abs());
        let (likely, unlikely) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
        let (p_a, p_b) = if score >= 0.0 { (unlikely, likely) } else { (likely, unlikely) };
        matrix[a * (classes + 1)] += p_b * p_b;
        matrix[b * (classes + 1)] += p_a * p_a;
        matrix[a * classes + b] = 1.0 - p_a * p_b;
        matrix[b * classes + a] = 1.0 - p_a * p_b;
    }
    let mut solution: Vec<f64> = is_present.iter().map(|&present| f64::from(present)).collect();
    Cholesky::damped(&matrix, &vec![1.0; classes]).solve(&mut solution);
    let total: f64 = solution.iter().sum();
    for ((logarithm, mass), present) in logarithms.iter_mut().zip(solution).zip(is_present) {
        // A smaller probability is the solve's rounding error.
        *logarithm =
            if present { (mass / total).max(f64::EPSILON).ln() } else { f64::NEG_INFINITY };
    }
}
