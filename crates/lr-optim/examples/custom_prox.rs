//! A custom proximal operator: the nearest point on the probability simplex, in a weighted norm.
//!
//!     cargo run -p lr-optim --example custom_prox

use lr_optim::{Auto, Driver, Penalty, ProximalOperator, Result, Status, from_fn};

/// The constraint that coefficients are non-negative and add up to one.
struct Simplex;

impl ProximalOperator for Simplex {
    fn value(&self, _: &[f64]) -> f64 {
        0.0
    }

    /// Subtracts the threshold at which the positive parts add up to one.
    fn apply_prox(&self, w: &mut [f64], _step_size: f64) {
        let mut sorted = w.to_vec();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let (mut sum, mut threshold) = (0.0, f64::NEG_INFINITY);
        for (count, value) in (1..).zip(sorted) {
            sum += value;
            threshold = threshold.max((sum - 1.0) / f64::from(count));
        }
        w.iter_mut().for_each(|w| *w = (*w - threshold).max(0.0));
    }
}

fn main() -> Result<()> {
    let (targets, weights) = ([0.9, 0.7, -0.5], [1.0, 2.0, 1.0]);
    let distance = from_fn(3, |w, gradient| {
        (0..3).for_each(|j| gradient[j] = weights[j] * (w[j] - targets[j]));
        (0..3).map(|j| 0.5 * gradient[j] * (w[j] - targets[j])).sum()
    });
    let penalty = Penalty::none(3).with_block(0..3, Simplex)?;

    let outcome =
        Driver::default().minimize(&Auto::default(), &distance, &penalty, vec![0.0; 3])?;

    println!("{} {} at {:.6?}", outcome.solver, outcome.status, outcome.w);
    assert_eq!((outcome.status, outcome.w[2]), (Status::Converged, 0.0));
    assert!((outcome.w[0] - 0.5).abs() < 1e-7 && (outcome.w[1] - 0.5).abs() < 1e-7);
    Ok(())
}
