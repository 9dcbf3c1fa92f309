//! Serialized settings and outcomes, and resuming from them.
#![cfg(feature = "serde")]

use std::ops::ControlFlow;

use lr_optim::*;
use lr_testkit::list_test_functions;
use serde_json::{from_str, from_value, json, to_string, to_value};

#[test]
fn settings_have_stable_keys_and_defaults() {
    let driver = Driver { stop: Stop::Gap(1e-6), max_iterations: Some(7), ..Driver::default() };
    assert_eq!(
        from_value::<Driver>(json!({"stop": {"gap": 1e-6}, "max_iterations": 7})).unwrap(),
        driver
    );
    assert_eq!(to_value(Lbfgs::default()).unwrap(), json!({"memory": 10, "precondition": true}));
    assert_eq!(from_str::<Auto>(&to_string(&Auto::default()).unwrap()).unwrap(), Auto::default());
    assert!(from_value::<Tuning>(json!({"sead": 1})).is_err());
    for method in Method::ALL {
        assert_eq!(to_value(method).unwrap(), json!(method.to_string()));
    }
}

#[test]
fn a_cancelled_run_resumes_from_json() {
    let (rosenbrock, penalty) = (list_test_functions().swap_remove(0), Penalty::none(2));
    let (driver, solver) = (Driver::default(), Lbfgs::default());
    let mut last_iterate = Vec::new();
    let cancel_at_ten = |record: &IterationRecord, point: &Point| {
        last_iterate.clone_from(&point.w);
        if record.iteration == 10 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let cancelled = driver
        .minimize_with_observer(
            &solver,
            &rosenbrock,
            &penalty,
            rosenbrock.start.clone(),
            cancel_at_ten,
        )
        .unwrap();
    assert_eq!((cancelled.status, &cancelled.w), (Status::Cancelled, &last_iterate));

    let checkpoint: Outcome = from_str(&to_string(&cancelled).unwrap()).unwrap();
    assert_eq!(checkpoint, cancelled);
    let resumed = driver.resume(&solver, &rosenbrock, &penalty, checkpoint.clone()).unwrap();
    assert!(resumed.status == Status::Converged && (resumed.w[0] - 1.0).abs() < 1e-6);
    assert_eq!(resumed.history[..11], cancelled.history);
    assert!(resumed.history.iter().map(|record| record.iteration).eq(0..resumed.history.len()));

    let limited = Driver { max_iterations: Some(12), ..driver }
        .resume(&solver, &rosenbrock, &penalty, checkpoint)
        .unwrap();
    assert_eq!((limited.status, limited.iterations()), (Status::OutOfIterations, 12));
}
