//! Users' own objectives and solvers: no false convergence, no stale certificate and no hang.

use std::cell::Cell;

use lr_optim::*;
use lr_testkit::{Spec, check_derivatives};

const GRADIENT_ONLY_METHODS: [Method; 6] =
    [Method::Auto, Method::NewtonCholesky, Method::NewtonCg, Method::Lbfgs, Method::Cd, Method::Gd];

fn run_solver(solver: &dyn Solver, objective: &dyn Objective, start: &[f64]) -> Outcome {
    let driver = Driver { max_iterations: Some(5000), ..Driver::default() };
    driver.minimize(solver, objective, &Penalty::none(start.len()), start.to_vec()).unwrap()
}

/// Asserts that `auto` converges, and that no solver converges anywhere but at the minimizer.
#[track_caller]
fn assert_finds_minimizer(objective: &dyn Objective, start: &[f64], minimizer: &[f64]) {
    for method in GRADIENT_ONLY_METHODS {
        let outcome = run_solver(&*method.build(&Tuning::default()), objective, start);
        let error = lr_runtime::blas1::max_abs_difference(&outcome.w, minimizer);
        match outcome.status {
            Status::Converged => assert!(error < 1e-5, "{method}: converged at {:?}", outcome.w),
            status => assert_ne!(method, Method::Auto, "{status} at {:?}", outcome.w),
        }
    }
}

fn rosenbrock(w: &[f64], gradient: &mut [f64]) -> f64 {
    let residual = w[1] - w[0] * w[0];
    gradient.copy_from_slice(&[2.0 * (w[0] - 1.0) - 400.0 * w[0] * residual, 200.0 * residual]);
    (1.0 - w[0]).powi(2) + 100.0 * residual * residual
}

#[test]
fn a_distant_start_does_not_loosen_the_stopping_test() {
    assert_finds_minimizer(&from_fn(2, rosenbrock), &[-120.0, 100.0], &[1.0, 1.0]);
    let cosh = from_fn(1, |w, gradient| {
        gradient[0] = (w[0] - 2.0).sinh();
        (w[0] - 2.0).cosh()
    });
    assert_finds_minimizer(&cosh, &[30.0], &[2.0]);
}

#[test]
fn the_stopping_test_holds_on_an_ill_conditioned_quadratic_at_any_scale() {
    for scale in [1e-20, 1e-10, 1.0, 1e10] {
        let quadratic = from_fn(2, |w, gradient| {
            let (x, y) = (w[0] - 0.3, w[1] + 0.7);
            gradient.copy_from_slice(&[scale * x, scale * 1e10 * y]);
            0.5 * scale * (x * x + 1e10 * y * y)
        });
        assert_finds_minimizer(&quadratic, &[100.0, 100.0], &[0.3, -0.7]);
    }
}

#[test]
fn a_nan_gradient_is_never_progress() {
    // The value is finite everywhere, and the gradient is ∞/∞ beyond |w − 2| = 710.
    let log_cosh = from_fn(1, |w, gradient| {
        let x = w[0] - 2.0;
        gradient[0] = x.sinh() / x.cosh();
        x.abs() + (-2.0 * x.abs()).exp().ln_1p()
    });
    assert_finds_minimizer(&log_cosh, &[10.0], &[2.0]);
    // Here the value keeps falling where the gradient is NaN.
    let unbounded = from_fn(1, |w, gradient| {
        gradient[0] = if w[0] > 3.0 { f64::NAN } else { -1.0 };
        -w[0]
    });
    for method in GRADIENT_ONLY_METHODS {
        let outcome = run_solver(&*method.build(&Tuning::default()), &unbounded, &[0.0]);
        assert!(outcome.status != Status::Converged && outcome.w[0] <= 3.0, "{method}");
    }
}

#[test]
fn an_objective_may_add_into_the_gradient() {
    let sum_of_squares = from_fn(1, |w, gradient| {
        let residuals = [w[0] - 1.0, w[0] - 5.0];
        residuals.iter().for_each(|residual| gradient[0] += 2.0 * residual);
        residuals.iter().map(|residual| residual * residual).sum()
    });
    assert_eq!(check_derivatives(&sum_of_squares, &[0.5]), Ok(()));
    for method in GRADIENT_ONLY_METHODS {
        let outcome = run_solver(&*method.build(&Tuning::default()), &sum_of_squares, &[40.0]);
        assert!(outcome.status == Status::Converged && (outcome.w[0] - 3.0).abs() < 1e-7);
    }
}

/// Takes `auto`'s step, then moves `w` without evaluating it.
struct StaleSolver(Auto);
struct StaleRun<'a>(Box<dyn Run + 'a>);

impl Solver for StaleSolver {
    fn name(&self) -> &str {
        "stale"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        Ok(Box::new(StaleRun(self.0.start(objective, penalty, point)?)))
    }
}

impl Run for StaleRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        let step = self.0.step(point, penalty)?;
        point.w[0] += 0.1;
        Ok(step)
    }
}

#[test]
fn a_stale_point_is_never_certified() {
    let check = |objective: &lr_loss::LinearObjective, penalty: &Penalty| {
        let solve = |solver: &dyn Solver| {
            Driver::default().minimize(solver, objective, penalty, vec![0.0; 6]).unwrap()
        };
        let (optimum, stale) = (solve(&Auto::default()), solve(&StaleSolver(Auto::default())));
        let actual = Point::evaluated(objective, stale.w).unwrap().penalized_value(penalty);
        assert_ne!(stale.status, Status::Converged);
        assert_eq!(stale.objective, actual);
        assert!(stale.gap >= actual / optimum.objective - 1.0);

        let stale_start =
            Point { w: vec![1.0; 6], ..Point::evaluated(objective, optimum.w).unwrap() };
        let outcome = Driver::default()
            .path(&Auto::default(), objective, stale_start)
            .solve(penalty, &mut |_, _| std::ops::ControlFlow::Continue(()))
            .unwrap();
        assert!(outcome.history[0].objective > 1.1 * optimum.objective);
    };
    Spec::default().build().with_objective(check).unwrap();
}

#[test]
fn a_comparison_reports_absolute_errors_near_a_zero_minimum() {
    let (objective, start) = (from_fn(2, rosenbrock), [-1.2, 1.0]);
    let comparison =
        compare(&Driver::default(), &[&Lbfgs::default()], &objective, &Penalty::none(2), &start)
            .unwrap();
    // Rosenbrock's function is 24.2 at the start.
    assert!((comparison.error(24.2) - 24.2).abs() < 1e-12);
    assert!(comparison.first_within(&comparison.entries[0], 1e-8).is_some());
}

#[test]
fn passes_count_the_evaluations_of_an_objective_without_data() {
    for method in GRADIENT_ONLY_METHODS {
        let evaluation_count = Cell::new(0.0);
        let objective = from_fn(2, |w, gradient| {
            evaluation_count.update(|count| count + 1.0);
            rosenbrock(w, gradient)
        });
        let driver = Driver { max_iterations: Some(10), ..Driver::default() };
        let solver = method.build(&Tuning::default());
        let outcome =
            driver.minimize(&*solver, &objective, &Penalty::none(2), vec![-1.2, 1.0]).unwrap();
        assert_eq!(outcome.history[10].passes, evaluation_count.get(), "{method}");
    }
}

#[cfg(feature = "argmin")]
#[test]
fn argmins_line_search_ends_outside_the_objectives_domain() {
    let entropy = from_fn(1, |w, gradient| {
        gradient[0] = w[0].ln() + 13.0;
        w[0] * w[0].ln() + 12.0 * w[0]
    });
    let outcome = run_solver(&argmin_bridge::ArgminLbfgs, &entropy, &[1.0]);
    assert!(outcome.objective <= 12.0);
    assert!(outcome.status != Status::Converged || (outcome.w[0].ln() + 13.0).abs() < 1e-6);
}
