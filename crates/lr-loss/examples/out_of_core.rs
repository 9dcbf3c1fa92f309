//! A new loss fitted out of core: least squares, on rows that exist one chunk at a time.
//!
//!     cargo run -p lr-loss --example out_of_core

use lr_core::{Loss, Penalty, Result, Status};
use lr_loss::{Block, DataSource, LinearObjective, PartialResult, Request};
use lr_matrix::{Design, Matrix};
use lr_optim::{Auto, Driver};

struct SquaredError;

impl Loss for SquaredError {
    fn evaluate(&self, y: &[f64], z: &[f64], values: &mut [f64], gradients: &mut [f64]) {
        for i in 0..y.len() {
            (values[i], gradients[i]) = (0.5 * (z[i] - y[i]).powi(2), z[i] - y[i]);
        }
    }

    fn curvature(&self, _: &[f64], _: &[f64], diagonal: &mut [f64], _: &mut [f64]) {
        diagonal.fill(1.0);
    }

    fn fenchel_gap(&self, y: &[f64], z: &[f64], duals: &[f64], gaps: &mut [f64]) {
        (0..y.len()).for_each(|i| gaps[i] = 0.5 * (z[i] - y[i] - duals[i]).powi(2));
    }
}

/// Generates each chunk on demand. A real source would read it from a file.
struct Chunks;

impl DataSource for Chunks {
    fn reduce(&self, request: &Request) -> Result<PartialResult> {
        (0..100).try_fold(PartialResult::Empty, |sum, chunk| {
            let rows = (1000 * chunk..1000 * (chunk + 1)).map(f64::from);
            let x = Vec::from_iter(rows.clone().map(|i| [i.sin()]));
            let y = Vec::from_iter(rows.map(|i| 2.0 * i.sin() + 1.0 + (0.37 * i).cos()));
            sum.merge(Block::new(Design::new(&Matrix::from(&x), false), y)?.reduce(request)?)
        })
    }
}

fn main() -> Result<()> {
    let objective = LinearObjective::from_source(&Chunks, true, &SquaredError)?;
    let (solver, penalty) = (Auto::default(), Penalty::none(2));
    let outcome = Driver::default().minimize(&solver, &objective, &penalty, vec![0.0; 2])?;
    println!("{} at {:.3?}, gap {:.0e}", outcome.status, outcome.w, outcome.gap);
    assert!(outcome.status == Status::Converged && outcome.gap <= 1e-8);
    assert!((outcome.w[0] - 2.0).abs() < 1e-3 && (outcome.w[1] - 1.0).abs() < 1e-3);
    Ok(())
}
