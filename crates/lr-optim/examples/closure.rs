//! A closure as an objective: Rosenbrock's function in one call, and then with a bound and an observer.
//!
//!     cargo run -p lr-optim --example closure

use std::ops::ControlFlow;

use lr_optim::{Driver, NewtonCg, Penalty, Result, Status, Term, from_fn, minimize};

fn main() -> Result<()> {
    let rosenbrock = |w: &[f64], gradient: &mut [f64]| {
        let residual = w[1] - w[0] * w[0];
        gradient[0] = 2.0 * (w[0] - 1.0) - 400.0 * w[0] * residual;
        gradient[1] = 200.0 * residual;
        (1.0 - w[0]).powi(2) + 100.0 * residual * residual
    };

    let outcome = minimize(rosenbrock, [-1.2, 1.0])?;
    println!("{} at {:.6?}", outcome.status, outcome.w);
    assert!(outcome.status == Status::Converged && (outcome.w[0] - 1.0).abs() < 1e-6);

    let bounds = Penalty::new([Term { upper: 0.5, ..Term::FREE }, Term::FREE])?;
    let bounded = Driver::default().minimize_with_observer(
        &NewtonCg::default(),
        &from_fn(2, rosenbrock),
        &bounds,
        vec![-1.2, 1.0],
        |record, point| {
            println!("{:>3} {:.6?}", record.iteration, point.w);
            ControlFlow::Continue(())
        },
    )?;
    assert!(bounded.w[0] == 0.5 && (bounded.w[1] - 0.25).abs() < 1e-6);
    Ok(())
}
