//! The test functions, against their derivatives and the minima of the paper.

use lr_core::Point;
use lr_optim::{Driver, Lbfgs, NewtonCg, Penalty, Solver, Stop};
use lr_runtime::blas1::max_abs;
use lr_testkit::list_test_functions;

#[test]
fn gradients_match_central_differences() {
    for function in list_test_functions() {
        // The standard starts have symmetries that would hide an error.
        let w =
            Vec::from_iter((1..).zip(&function.start).map(|(j, x)| x + 0.01 * f64::from(j).sin()));
        let point = Point::evaluated(&function, w.clone()).unwrap();
        for j in 0..w.len() {
            let step = 1e-6 * w[j].abs().max(0.01);
            let [forward, backward] = [step, -step].map(|change| {
                let mut shifted = w.clone();
                shifted[j] += change;
                Point::evaluated(&function, shifted).unwrap().value
            });
            let error = (forward - backward) / (2.0 * step) - point.gradient[j];
            let tolerance =
                1e-7 * max_abs(&point.gradient) + 4.0 * f64::EPSILON * point.value / step;
            assert!(
                error.abs() <= tolerance,
                "{}: coordinate {j} is off by {error:e}",
                function.name
            );
        }
    }
}

#[test]
fn descent_from_the_standard_start_reaches_a_listed_minimum() {
    let functions = list_test_functions();
    assert_eq!(functions.len(), 35);
    for function in functions {
        let driver = Driver { stop: Stop::Gradient(1e-12), ..Driver::default() };
        let penalty = Penalty::none(function.start.len());
        // Some functions have other local minima, and which one is reached depends on the solver.
        let solvers: [&dyn Solver; 2] = [&Lbfgs::default(), &NewtonCg::default()];
        let values = solvers.map(|solver| {
            driver.minimize(solver, &function, &penalty, function.start.clone()).unwrap().objective
        });
        let is_reached = |minimum: &f64| {
            values.iter().any(|value| (value - minimum).abs() <= 1e-5 * minimum + 1e-14)
        };
        assert!(function.minima.iter().any(is_reached), "{}: {values:?}", function.name);
    }
}
