//! The solvers on the functions of Moré, Garbow and Hillstrom.

use lr_optim::*;
use lr_testkit::{TestFunction, list_test_functions};

const START_FACTORS: [f64; 2] = [1.0, 100.0];
const MAX_ITERATIONS: usize = 5000;

/// Returns `None` if the function overflows at the start.
fn run_solver(
    solver: &dyn Solver,
    function: &TestFunction,
    factor: f64,
    stop: Stop,
) -> Option<Outcome> {
    let driver = Driver { stop, max_iterations: Some(MAX_ITERATIONS), ..Driver::default() };
    let penalty = Penalty::none(function.dimension());
    match driver.minimize(solver, function, &penalty, function.scale_start(factor)) {
        Err(Error::NotFinite) => None,
        outcome => Some(outcome.unwrap()),
    }
}

/// The relative gradient of Dennis and Schnabel (1983), which no solver here tests.
fn compute_relative_gradient(point: &Point) -> f64 {
    let entries = point.gradient.iter().zip(&point.w).map(|(g, w)| g.abs() * w.abs().max(1.0));
    entries.fold(0.0, f64::max) / point.value.abs().max(1.0)
}

#[test]
fn no_solver_converges_away_from_a_stationary_point() {
    use Method::*;
    let (mut failures, mut converged_count) = (Vec::new(), 0);
    for method in [Auto, NewtonCholesky, NewtonCg, Lbfgs, Cd, Gd] {
        for (function, factor) in
            list_test_functions().iter().flat_map(|f| START_FACTORS.map(|k| (f, k)))
        {
            let outcome =
                run_solver(&method.build(&Tuning::default()), function, factor, Stop::default());
            let Some(outcome) = outcome.filter(|outcome| outcome.status == Status::Converged)
            else {
                continue;
            };
            converged_count += 1;
            let gradient =
                compute_relative_gradient(&Point::evaluated(function, outcome.w).unwrap());
            // On a badly scaled function, rounding leaves a large gradient at the minimum itself.
            let is_minimum =
                |minimum: &f64| (outcome.objective - minimum).abs() <= 1e-5 * minimum + 1e-14;
            if gradient > 1e-5 && !function.minima.iter().any(is_minimum) {
                failures.push(format!(
                    "{method} on {} from {factor}: F {:e}, gradient {gradient:e}",
                    function.name, outcome.objective
                ));
            }
        }
    }

    assert_eq!(failures, Vec::<String>::new());
    assert!(converged_count > 300, "only {converged_count} of 420 runs converged");
}

#[cfg(feature = "argmin")]
#[test]
fn lbfgs_needs_no_more_evaluations_than_argmins() {
    let solvers: [&dyn Solver; 2] = [&Lbfgs::default(), &argmin_bridge::ArgminLbfgs];
    for factor in START_FACTORS {
        let (mut solved_counts, mut evaluation_counts) = ([0; 2], [0.0; 2]);
        for function in list_test_functions() {
            let counts = solvers.map(|solver| {
                let outcome = run_solver(solver, &function, factor, Stop::Gradient(1e-6))?;
                (outcome.status == Status::Converged)
                    .then(|| outcome.history[outcome.iterations()].passes)
            });

            for (index, count) in counts.iter().enumerate() {
                solved_counts[index] += usize::from(count.is_some());
                evaluation_counts[index] +=
                    count.filter(|_| !counts.contains(&None)).unwrap_or(0.0);
            }
        }
        assert!(solved_counts[0] >= solved_counts[1], "from {factor}: {solved_counts:?}");
        assert!(
            evaluation_counts[0] <= evaluation_counts[1],
            "from {factor}: {evaluation_counts:?}"
        );
    }
}
