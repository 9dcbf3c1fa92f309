//! SAGA on a custom finite sum: the point with the least smoothed distance to a hundred others.
//!
//!     cargo run -p lr-optim --example finite_sum

use lr_optim::{Driver, FiniteSum, Objective, Penalty, Point, Result, Saga, Status};

/// `Σ √(1 + |w − point|²)`.
struct Distances(Vec<[f64; 2]>);

impl FiniteSum for Distances {
    fn term_count(&self) -> usize {
        self.0.len()
    }

    fn evaluate_term(&self, index: usize, w: &[f64], gradient: &mut [f64]) -> f64 {
        let [dx, dy] = [0, 1].map(|j| w[j] - self.0[index][j]);
        let distance = (1.0 + dx * dx + dy * dy).sqrt();
        gradient[0] += dx / distance;
        gradient[1] += dy / distance;
        distance
    }

    fn lipschitz_constant(&self, _index: usize) -> Option<f64> {
        Some(1.0)
    }
}

impl Objective for Distances {
    fn dimension(&self) -> usize {
        2
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        point.value = self.evaluate_sum(&point.w, &mut point.gradient);
        Ok(())
    }

    fn finite_sum(&self) -> Option<&dyn FiniteSum> {
        Some(self)
    }
}

fn main() -> Result<()> {
    let angles = (0..100).map(|i| f64::from(i) * std::f64::consts::TAU / 100.0);
    let ellipse = Distances(angles.map(|a| [3.0 + 2.0 * a.cos(), -1.0 + a.sin()]).collect());

    let outcome =
        Driver::default().minimize(&Saga::default(), &ellipse, &Penalty::none(2), vec![0.0; 2])?;

    println!("{} at {:.6?} after {} epochs", outcome.status, outcome.w, outcome.iterations());
    assert_eq!(outcome.status, Status::Converged);
    assert!((outcome.w[0] - 3.0).abs() < 1e-7 && (outcome.w[1] + 1.0).abs() < 1e-7);
    Ok(())
}
