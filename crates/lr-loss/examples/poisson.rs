//! A new loss gets every solver, and the certificate: Poisson regression with a ridge.
//!
//!     cargo run -p lr-loss --example poisson

use lr_core::{Loss, Penalty, Result, Status, Term};
use lr_loss::{Block, LinearObjective};
use lr_matrix::{Design, Matrix};
use lr_optim::{Driver, Method, Stop, Tuning};

/// Half the Poisson deviance, which unlike the log-likelihood is never negative.
struct Poisson;

fn deviance(count: f64, score: f64) -> f64 {
    score.exp() - count + if count == 0.0 { 0.0 } else { count * (count.ln() - score) }
}

impl Loss for Poisson {
    fn evaluate(&self, counts: &[f64], scores: &[f64], values: &mut [f64], slopes: &mut [f64]) {
        for i in 0..counts.len() {
            (values[i], slopes[i]) = (deviance(counts[i], scores[i]), scores[i].exp() - counts[i]);
        }
    }

    fn curvature(&self, _: &[f64], scores: &[f64], diagonal: &mut [f64], _: &mut [f64]) {
        diagonal.iter_mut().zip(scores).for_each(|(curvature, score)| *curvature = score.exp());
    }

    fn fenchel_gap(&self, counts: &[f64], scores: &[f64], duals: &[f64], gaps: &mut [f64]) {
        for i in 0..counts.len() {
            let mean = counts[i] + duals[i];
            gaps[i] = if mean < 0.0 { f64::INFINITY } else { deviance(mean, scores[i]) };
        }
    }
}

fn main() -> Result<()> {
    let x: Vec<[f64; 2]> = (0..200).map(f64::from).map(|i| [i.sin(), (0.37 * i).cos()]).collect();
    let counts: Vec<f64> = x.iter().map(|[a, b]| (1.0 + 0.8 * a - 0.5 * b).exp().round()).collect();
    let block = Block::new(Design::new(&Matrix::from(&x), true), counts)?;
    let objective = LinearObjective::new(block, &Poisson)?;
    let penalty = Penalty::new([Term::new(0.0, 5.0), Term::new(0.0, 5.0), Term::FREE])?;

    for method in Method::ALL {
        let stop = Stop::Gap(if method == Method::Sgd { 1e-3 } else { 1e-8 });
        let driver = Driver { stop, ..Driver::default() };
        let outcome = driver.minimize(
            &*method.build(&Tuning::default()),
            &objective,
            &penalty,
            vec![0.0; 3],
        )?;
        println!(
            "{method:16} {:.4?}, gap {:.0e}, {} iterations",
            outcome.w,
            outcome.gap,
            outcome.iterations()
        );
        assert_eq!(outcome.status, Status::Converged);
    }
    Ok(())
}
