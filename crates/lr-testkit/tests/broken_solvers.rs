//! The contract accepts a correct solver, and rejects it once a fault is injected.

use std::sync::atomic::{AtomicU32, Ordering};

use lr_core::{Error, Objective, Penalty, Point, Result, Run, Solver, Step};
use lr_optim::NewtonCholesky;
use lr_testkit::{Contract, Regularizer, check_solver};

const NEWTON: NewtonCholesky = NewtonCholesky { sample_hessian: false };

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    RefusesEverything,
    NeverMoves,
    StopsEarly,
    IgnoresBounds,
    SkipsEvaluation,
    UnderstatesValue,
    ZeroesGradient,
    ReturnsNan,
    DependsOnRunCount,
    KeepsFirstPenalty,
}

/// Newton's method with a fault.
struct FaultySolver {
    fault: Fault,
    run_count: AtomicU32,
}

struct FaultyRun<'a> {
    fault: Fault,
    run_index: u32,
    step_count: u32,
    objective: &'a dyn Objective,
    newton: Box<dyn Run + 'a>,
    first_penalty: Penalty,
}

impl Solver for FaultySolver {
    fn name(&self) -> &str {
        "faulty"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        if self.fault == Fault::RefusesEverything {
            return Err(Error::Unsupported("no problem is supported".into()));
        }
        Ok(Box::new(FaultyRun {
            fault: self.fault,
            run_index: self.run_count.fetch_add(1, Ordering::Relaxed),
            step_count: 0,
            objective,
            newton: NEWTON.start(objective, penalty, point)?,
            first_penalty: penalty.clone(),
        }))
    }
}

impl Run for FaultyRun<'_> {
    fn step(&mut self, point: &mut Point, penalty: &Penalty) -> Result<Step> {
        self.step_count += 1;
        let previous = point.clone();
        let step = match self.fault {
            Fault::NeverMoves => Step::from_size(1.0),
            Fault::StopsEarly if self.step_count > 1 => Step::STUCK,
            Fault::IgnoresBounds if penalty.has_bounds() => {
                self.newton.step(point, &Penalty::none(penalty.dimension()))?
            }
            Fault::KeepsFirstPenalty => self.newton.step(point, &self.first_penalty)?,
            _ => self.newton.step(point, penalty)?,
        };
        match self.fault {
            Fault::SkipsEvaluation => *point = Point { w: point.w.clone(), ..previous },
            Fault::UnderstatesValue => point.value *= 1.0 - 1e-6,
            Fault::ZeroesGradient => point.gradient.fill(0.0),
            Fault::ReturnsNan => point.value = f64::NAN,
            Fault::DependsOnRunCount if self.step_count == 1 => {
                let factor = 1.0 / f64::from(self.run_index + 1);
                let shortened = point.w.iter().map(|w| w * factor).collect();
                *point = Point::evaluated(self.objective, shortened)?;
            }
            _ => {}
        }
        Ok(step)
    }

    fn try_warm_start(&mut self, _: &Penalty) -> bool {
        self.fault == Fault::KeepsFirstPenalty
    }
}

fn check_with_fault(fault: Fault) -> std::result::Result<Vec<Regularizer>, String> {
    check_solver(&FaultySolver { fault, run_count: AtomicU32::new(0) }, &Contract::default())
}

#[track_caller]
fn assert_rejected(fault: Fault, expected_message: &str) {
    let message = check_with_fault(fault).unwrap_err();
    assert!(message.contains(expected_message), "{message}");
}

#[test]
fn solver_without_a_fault_is_accepted() {
    assert_eq!(check_with_fault(Fault::None), Ok(Regularizer::ALL.to_vec()));
}

#[test]
fn solver_that_refuses_every_problem_is_rejected() {
    assert_rejected(Fault::RefusesEverything, "refuses every problem");
}

#[test]
fn solver_that_does_not_reach_the_minimum_is_rejected() {
    assert_rejected(Fault::NeverMoves, "did not converge");
    assert_rejected(Fault::StopsEarly, "did not converge");
}

#[test]
fn solver_that_leaves_the_bounds_is_rejected() {
    assert_rejected(Fault::IgnoresBounds, "outside its bounds");
}

#[test]
fn solver_that_moves_without_evaluating_is_rejected() {
    assert_rejected(Fault::SkipsEvaluation, "after step 1, the value is");
}

#[test]
fn solver_that_reports_a_wrong_value_or_gradient_is_rejected() {
    assert_rejected(Fault::UnderstatesValue, "after step 1, the value is");
    assert_rejected(Fault::ReturnsNan, "after step 1, the value is NaN");
    assert_rejected(Fault::ZeroesGradient, "after step 1, gradient entry");
}

#[test]
fn nondeterministic_solver_is_rejected() {
    assert_rejected(Fault::DependsOnRunCount, "not deterministic");
}

#[test]
fn solver_that_keeps_a_stale_penalty_on_a_path_is_rejected() {
    assert_rejected(Fault::KeepsFirstPenalty, "on a path, at 3 times the penalty");
}
