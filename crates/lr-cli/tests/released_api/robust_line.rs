//! One solver, alone, on a problem that is not logistic regression: a line through data with an
//! outlier, by the pseudo-Huber loss, with a slope that may not be negative.

use lr_optim::{Driver, Lbfgs, Objective, Penalty, Point, Result, Status, Term};

/// `Σ √(1 + (slope·x + level − y)²)` over points `(x, y)`.
struct RobustLine(Vec<(f64, f64)>);

impl Objective for RobustLine {
    fn dimension(&self) -> usize {
        2
    }

    fn evaluate(&self, at: &mut Point) -> Result<()> {
        at.value = 0.0;
        at.gradient.fill(0.0);
        for &(x, y) in &self.0 {
            let residual = at.w[0] * x + at.w[1] - y;
            let loss = residual.hypot(1.0);
            at.value += loss;
            at.gradient[0] += x * residual / loss;
            at.gradient[1] += residual / loss;
        }
        Ok(())
    }
}

#[test]
fn example_runs() -> Result<()> {
    let mut points: Vec<(f64, f64)> = (0..50).map(f64::from).map(|x| (x, 2.0 * x + 1.0)).collect();
    points[20].1 = 1e4;
    let penalty = Penalty::new([Term { lower: 0.0, ..Term::FREE }, Term::FREE])?;

    let outcome = Driver::default().minimize(
        &Lbfgs::default(),
        &RobustLine(points),
        &penalty,
        vec![0.0; 2],
    )?;

    println!(
        "y = {:.3}·x + {:.3}: {} after {} iterations",
        outcome.w[0],
        outcome.w[1],
        outcome.status,
        outcome.iterations()
    );
    assert!(outcome.status == Status::Converged && (outcome.w[0] - 2.0).abs() < 0.01);
    Ok(())
}
