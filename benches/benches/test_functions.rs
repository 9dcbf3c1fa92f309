//! L-BFGS against argmin's, on the functions of Moré, Garbow and Hillstrom.
//!
//! Both run under the same driver, and only the runs in which both reach a gradient of 1e-6 count.

use std::time::Instant;

use lr_optim::argmin_bridge::ArgminLbfgs;
use lr_optim::{Driver, Lbfgs, Objective, Penalty, Solver, Status, Stop};
use lr_testkit::{TestFunction, list_test_functions};

const REPEAT_COUNT: usize = 30;

/// Returns the evaluations and the shortest time of a run, if it converges.
fn measure(solver: &dyn Solver, function: &TestFunction, factor: f64) -> Option<[f64; 2]> {
    let driver =
        Driver { stop: Stop::Gradient(1e-6), max_iterations: Some(5000), ..Driver::default() };
    let penalty = Penalty::none(function.dimension());
    let mut result = [0.0, f64::INFINITY];
    for _ in 0..REPEAT_COUNT {
        let start = Instant::now();
        let outcome = driver.minimize(solver, function, &penalty, function.scale_start(factor));
        let seconds = start.elapsed().as_secs_f64();
        let outcome = outcome.ok().filter(|outcome| outcome.status == Status::Converged)?;
        result = [outcome.history.last()?.passes, seconds.min(result[1])];
    }
    Some(result)
}

fn main() {
    println!("| Start | Solver | Solved | Evaluations | Time |\n|---|---|--:|--:|--:|");
    let solvers: [&dyn Solver; 2] = [&Lbfgs::default(), &ArgminLbfgs];
    for factor in [1.0, 100.0] {
        let measure_both = |function| solvers.map(|solver| measure(solver, &function, factor));
        let runs = Vec::from_iter(list_test_functions().into_iter().map(measure_both));
        for (index, solver) in solvers.iter().enumerate() {
            let common =
                runs.iter().filter(|pair| !pair.contains(&None)).filter_map(|pair| pair[index]);
            let [evaluations, seconds] =
                common.fold([0.0; 2], |sum, run| [sum[0] + run[0], sum[1] + run[1]]);
            let solved_count = runs.iter().filter(|pair| pair[index].is_some()).count();
            println!(
                "| {factor}× | {} | {solved_count} | {evaluations} | {:.2} ms |",
                solver.name(),
                1e3 * seconds
            );
        }
    }
}
