//! Values for each row and class, with class `k` of row `i` at `k * rows + i`. With two classes the
//! first has the score zero, so that one formula serves for two and for many.

use lr_loss::{Block, Softmax};

pub fn count_classes(output_count: usize) -> usize {
    output_count.max(2)
}

/// Prepends the reference class's zeros to the scores of a single output.
pub fn prepend_reference_class(scores: Vec<f64>, output_count: usize) -> Vec<f64> {
    if output_count == 1 { [vec![0.0; scores.len()], scores].concat() } else { scores }
}

/// Returns the values of the classes that have coefficients.
pub fn drop_reference_class(lines: &[f64], output_count: usize) -> &[f64] {
    if output_count == 1 { &lines[lines.len() / 2..] } else { lines }
}

pub fn softmax(logits: &[f64], output_count: usize) -> Vec<f64> {
    let mut probabilities = vec![0.0; logits.len()];
    Softmax { classes: count_classes(output_count) }.probabilities(logits, &mut probabilities);
    probabilities
}

pub fn probabilities(block: &Block, w: &[f64], output_count: usize) -> Vec<f64> {
    softmax(&prepend_reference_class(block.scores(w, output_count), output_count), output_count)
}

/// Returns the loss's derivative in each score, in row-major order.
pub fn compute_residuals(block: &Block, w: &[f64], output_count: usize) -> Vec<f64> {
    let (p, rows) = (probabilities(block, w, output_count), block.targets().len());
    let scored = count_classes(output_count) - output_count..count_classes(output_count);
    let of_row = |(i, &target): (usize, &f64)| {
        let p = &p;
        // `p − 1` would round away the small residual that a huge entry multiplies.
        let others = (0..count_classes(output_count)).filter(move |&class| class as f64 != target);
        let miss: f64 = others.map(|class| p[class * rows + i]).sum();
        scored
            .clone()
            .map(move |class| if target == class as f64 { -miss } else { p[class * rows + i] })
    };
    block.targets().iter().enumerate().flat_map(of_row).collect()
}

/// Writes a sparse row into the dense `entries`.
pub fn expand_row(columns: &[u32], values: &[f64], entries: &mut [f64]) {
    entries.fill(0.0);
    columns.iter().zip(values).for_each(|(&j, &x)| entries[j as usize] = x);
}

/// Returns `Σ|aᵢ·bᵢ|`.
pub fn sum_magnitudes(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a * b).abs()).sum()
}
