//! Problems whose optima are known in closed form.

use lr_core::{Penalty, Term};
use lr_loss::Block;
use lr_matrix::{Design, Matrix};
use lr_precise::{ATTAINABLE_GAP, Solution, minimize};

/// Three rows of class 1 and one of class 0.
const TARGETS: [f64; 4] = [1.0, 1.0, 1.0, 0.0];
static ONES: [[f64; 1]; 4] = [[1.0]; 4];

fn create_block<const ROWS: usize, const COLUMNS: usize>(
    x: &[[f64; COLUMNS]; ROWS],
    targets: [f64; ROWS],
) -> Block<'_> {
    Block::new(Design::new(&Matrix::from(x), false), targets.to_vec()).unwrap()
}

fn solve(block: &Block, output_count: usize, terms: &[Term]) -> Option<Solution> {
    let penalty = Penalty::new(terms.iter().copied()).unwrap().repeated(output_count);
    minimize(block, output_count, &penalty, &|| false).unwrap()
}

/// Returns the loss of [`TARGETS`] if every row has this score.
fn compute_loss(score: f64) -> f64 {
    3.0 * (-score).exp().ln_1p() + score.exp().ln_1p()
}

#[track_caller]
fn assert_optimum(solution: &Solution, expected_w: &[f64], expected_objective: f64) {
    let errors = solution.w.iter().zip(expected_w).map(|(w, expected)| (w - expected).abs());
    assert!(errors.fold(0.0, f64::max) < 1e-12, "{solution:?}");
    assert!((solution.objective / expected_objective - 1.0).abs() < 1e-14, "{solution:?}");
    assert!((0.0..ATTAINABLE_GAP).contains(&solution.gap), "{solution:?}");
}

#[test]
fn an_unpenalized_coefficient_is_the_log_odds_less_the_offset() {
    let block = create_block(&ONES, TARGETS).offsets(vec![0.5; 4], 1).unwrap();
    let solution = solve(&block, 1, &[Term::FREE]).unwrap();
    assert_optimum(&solution, &[3.0_f64.ln() - 0.5], compute_loss(3.0_f64.ln()));
}

#[test]
fn a_weighted_fraction_counts_as_its_rows() {
    let block = create_block(&[[1.0], [1e300]], [0.75, 0.0]).weights(vec![4.0, 0.0]).unwrap();
    let solution = solve(&block, 1, &[Term::FREE]).unwrap();
    assert_optimum(&solution, &[3.0_f64.ln()], compute_loss(3.0_f64.ln()));
}

#[test]
fn l1_shrinks_the_count_of_the_larger_class() {
    let block = create_block(&ONES, TARGETS);
    let expected = (2.5_f64 / 1.5).ln();
    let solution = solve(&block, 1, &[Term::new(0.5, 0.0)]).unwrap();
    assert_optimum(&solution, &[expected], compute_loss(expected) + 0.5 * expected);
    assert_eq!(solve(&block, 1, &[Term::new(1.5, 0.0)]).unwrap().w, [0.0]);
}

#[test]
fn a_ridge_balances_the_gradient() {
    // At ln 2 the gradient of the loss is −1/3.
    let expected = 2.0_f64.ln();
    let solution =
        solve(&create_block(&ONES, TARGETS), 1, &[Term::new(0.0, 1.0 / (3.0 * expected))]);
    assert_optimum(&solution.unwrap(), &[expected], compute_loss(expected) + expected / 6.0);
}

#[test]
fn an_active_bound_is_met_exactly() {
    let block = create_block(&ONES, TARGETS);
    for (lower, upper, expected) in [(-1.0, 0.3, 0.3), (2.0, f64::INFINITY, 2.0), (0.7, 0.7, 0.7)] {
        let solution = solve(&block, 1, &[Term { lower, upper, ..Term::FREE }]).unwrap();
        assert_eq!(solution.w, [expected]);
        assert_optimum(&solution, &[expected], compute_loss(expected));
    }
}

#[test]
fn softmax_coefficients_are_centered_log_counts() {
    let block = create_block(&[[1.0]; 3], [0.0, 1.0, 2.0]).weights(vec![1.0, 2.0, 4.0]).unwrap();
    let ln_2 = 2.0_f64.ln();
    let expected_objective = 7.0 * 7.0_f64.ln() - 10.0 * ln_2;
    assert_optimum(
        &solve(&block, 3, &[Term::FREE]).unwrap(),
        &[-ln_2, 0.0, ln_2],
        expected_objective,
    );
}

#[test]
fn a_duplicate_column_is_left_out() {
    let solution = solve(&create_block(&[[1.0; 2]; 4], TARGETS), 1, &[Term::FREE; 2]).unwrap();
    assert_optimum(&solution, &[3.0_f64.ln(), 0.0], compute_loss(3.0_f64.ln()));
}

#[test]
fn an_outlier_row_stays_on_the_side_of_its_label() {
    // The last row requires w₀ ≥ w₁, where the others would have them at −ln 3 and 0.
    let x = [[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1e30, -1e30]];
    let block = create_block(&x, [0.0, 1.0, 0.0, 1.0, 1.0]);
    let solution =
        solve(&block.weights(vec![3.0, 1.0, 1.0, 1.0, 1.0]).unwrap(), 1, &[Term::FREE; 2]).unwrap();
    let ln_2 = 2.0_f64.ln();
    assert!(solution.w[0] * 1e30 - solution.w[1] * 1e30 > 100.0, "{solution:?}");
    assert_optimum(&solution, &[-ln_2; 2], 6.0 * 3.0_f64.ln() - 4.0 * ln_2);
}

#[test]
fn separated_classes_have_no_solution() {
    let x = [[1.0, 0.0], [1.0, 0.0], [1.0, 1.0]];
    assert_eq!(solve(&create_block(&x, [0.0, 1.0, 1.0]), 1, &[Term::FREE; 2]), None);
}

#[test]
fn a_large_problem_is_declined() {
    let block = create_block(&[[1.0; 30]; 2000], [0.5; 2000]);
    assert_eq!(solve(&block, 1, &[Term::new(0.0, 1.0); 30]), None);
}

#[test]
fn a_stopped_solve_has_no_solution() {
    assert_eq!(minimize(&create_block(&ONES, TARGETS), 1, &Penalty::none(1), &|| true), Ok(None));
}
