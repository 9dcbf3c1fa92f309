//! The driver's rules, and objectives that give only a gradient.

use std::ops::ControlFlow;

use lr_optim::*;
use lr_testkit::Spec;

struct Rosenbrock;

impl Objective for Rosenbrock {
    fn dimension(&self) -> usize {
        2
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        let (x, valley) = (point.w[0], point.w[1] - point.w[0] * point.w[0]);
        point.value = (1.0 - x).powi(2) + 100.0 * valley * valley;
        point.gradient = vec![-2.0 * (1.0 - x) - 400.0 * x * valley, 200.0 * valley];
        Ok(())
    }
}

fn solve(driver: Driver, solver: &dyn Solver, observer: Observer) -> Outcome {
    let run = |objective: &lr_loss::LinearObjective, penalty: &Penalty| {
        driver.path(solver, objective, Point::new(vec![0.0; 6])).solve(penalty, observer)
    };
    Spec::default().build().with_objective(run).unwrap().unwrap()
}

fn continue_always(_: &IterationRecord, _: &Point) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

#[test]
fn an_objective_with_only_a_gradient_gets_every_solver_that_needs_no_rows() {
    for method in Method::ALL {
        let driver = Driver { stop: Stop::Gap(1e-10), ..Driver::default() };
        let outcome = driver.minimize(
            &*method.build(&Tuning::default()),
            &Rosenbrock,
            &Penalty::none(2),
            vec![-1.2, 1.0],
        );
        if [Method::DualCd, Method::Sag, Method::Saga, Method::Sgd].contains(&method) {
            assert!(matches!(outcome, Err(Error::Unsupported(_))), "{method}");
            continue;
        }
        let outcome = outcome.unwrap();
        assert!(
            matches!(
                (outcome.status, outcome.test, outcome.gap),
                (Status::Converged, Stop::Gradient(_), f64::INFINITY)
            ),
            "{method}: {:?}",
            outcome.status
        );
        assert!(outcome.w.iter().all(|w| (w - 1.0).abs() < 1e-6), "{method}");
    }
}

#[test]
fn each_stopping_rule_stops_at_the_first_iteration_that_meets_it() {
    let history = |stop| {
        solve(
            Driver { stop, ..Driver::default() },
            &GradientDescent { accelerate: false, ..Default::default() },
            &mut continue_always,
        )
        .history
    };
    let by_gradient = history(Stop::Gradient(1e-3));
    assert_eq!(
        by_gradient.iter().position(|record| record.gradient_norm <= 1e-3),
        Some(by_gradient.len() - 1)
    );
    let by_decrease = history(Stop::RelativeDecrease(1e-4));
    let is_small = |pair: &[IterationRecord]| {
        pair[0].objective - pair[1].objective <= 1e-4 * pair[1].objective
    };
    assert_eq!(by_decrease.windows(2).position(is_small), Some(by_decrease.len() - 2));
}

#[test]
fn an_observer_sees_true_gaps_changes_nothing_and_can_cancel() {
    let (solver, tracing) =
        (Lbfgs { precondition: false, memory: 5 }, Driver { trace_gap: true, ..Driver::default() });
    let mut seen = Vec::new();
    let watched = solve(tracing, &solver, &mut |record, _| {
        seen.push(*record);
        ControlFlow::Continue(())
    });
    assert_eq!(watched.w, solve(Driver::default(), &solver, &mut continue_always).w);
    assert!(seen[2..].iter().all(|record| {
        (record.objective / watched.objective - 1.0 - 1e-14..1.0).contains(&record.gap)
    }));
    assert!(
        seen.windows(2)
            .all(|pair| pair[0].passes < pair[1].passes && pair[0].seconds < pair[1].seconds)
    );

    let cancelled = solve(tracing, &solver, &mut |record, _| {
        if record.iteration == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!(
        (cancelled.status, cancelled.iterations(), cancelled.objective),
        (Status::Cancelled, 2, seen[2].objective)
    );
}

#[test]
fn a_fixed_rate_takes_the_textbook_step() {
    let solver = GradientDescent { learning_rate: Some(1e-3), accelerate: false, restart: false };
    let outcome = Driver { max_iterations: Some(1), ..Driver::default() }
        .minimize(&solver, &Rosenbrock, &Penalty::none(2), vec![0.0, 0.0])
        .unwrap();
    assert_eq!((outcome.status, outcome.w), (Status::OutOfIterations, vec![2e-3, 0.0]));
}

#[test]
fn a_rate_that_diverges_returns_the_best_point() {
    let solver = GradientDescent { learning_rate: Some(10.0), accelerate: false, restart: false };
    let outcome = Driver::default()
        .minimize(&solver, &Rosenbrock, &Penalty::none(2), vec![0.0, 0.0])
        .unwrap();
    assert_eq!(
        (outcome.status, outcome.w, outcome.objective),
        (Status::Diverged, vec![0.0, 0.0], 1.0)
    );
}

#[test]
fn another_seed_takes_another_route() {
    let first_epoch = |seed| {
        solve(
            Driver { max_iterations: Some(1), ..Driver::default() },
            &Saga { seed, ..Saga::default() },
            &mut continue_always,
        )
        .history[1]
            .objective
    };
    assert_ne!(first_epoch(1), first_epoch(2));
}

#[cfg(feature = "argmin")]
#[test]
fn argmins_lbfgs_keeps_the_contract() {
    let accepted =
        lr_testkit::check_solver(&argmin_bridge::ArgminLbfgs, &lr_testkit::Contract::default());
    assert_eq!(accepted, Ok(vec![lr_testkit::Regularizer::None, lr_testkit::Regularizer::L2]));
}

#[test]
fn the_solver_after_dual_ascent_starts_from_the_best_point() {
    let spec = Spec { rows: 3000, columns: 2500, sparse: true, ..Spec::default() };
    let mut problem = spec.build();
    // Heavy-tailed sparse entries and a weak penalty make dual ascent raise the objective.
    problem.values.iter_mut().for_each(|x| *x = if x.abs() > 2.3 { x.powi(9) } else { 0.0 });
    let ridge = std::iter::repeat_n(Term::new(0.0, 1e-3), spec.columns).chain([Term::FREE]);
    let objective =
        lr_loss::LinearObjective::new(problem.block().unwrap(), &lr_loss::Logistic).unwrap();
    let (penalty, start) = (Penalty::new(ridge).unwrap(), vec![0.0; spec.columns + 1]);
    let (solver, mut iterate) = (Auto::default(), Point::evaluated(&objective, start).unwrap());
    let mut run = solver.start(&objective, &penalty, &iterate).unwrap();
    let mut values = vec![iterate.penalized_value(&penalty)];
    while run.active_solver_name() == Some("dual-cd") {
        run.step(&mut iterate, &penalty).unwrap();
        values.push(iterate.penalized_value(&penalty));
    }
    let [.., last_dual_value, next_value] = values[..] else { panic!("dual-cd did not run") };
    let best_value = values[..values.len() - 1].iter().copied().fold(f64::INFINITY, f64::min);
    assert!(last_dual_value > 1.5 * best_value, "{values:?}");
    assert!(next_value <= best_value, "{values:?}");
}
