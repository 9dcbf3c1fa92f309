//! Tests of the reference itself against closed forms, and of the checks against wrong results.

use lr_model::{IntervalMethod, Linear, Method, Strategy};
use lr_testkit::ExtremeProblem;

use crate::fit_checks::{Violation, check_fit, fit_model};
use crate::real::{self, Real};
use crate::solution::Solution;
use crate::summary_checks::{check_summary, compute_summary};

const OUTLIERS: [f64; 4] = [1e16, 1e20, 3e38, 1e300];

/// An unpenalized problem with an intercept, from `(cells, label, weight)` rows.
fn build_problem<const N: usize>(rows: &[([f64; N], u32, f64)]) -> ExtremeProblem {
    ExtremeProblem {
        values: rows.iter().flat_map(|row| row.0).collect(),
        column_count: N,
        class_count: rows.iter().map(|row| row.1 as usize + 1).max().unwrap(),
        labels: rows.iter().map(|row| row.1).collect(),
        weights: rows.iter().map(|row| row.2).collect(),
        c: f64::INFINITY,
        l1_ratio: 0.0,
        has_intercept: true,
        ..ExtremeProblem::generate(0)
    }
}

/// A 2 × 2 table, with 2 of 8 positive at x = 0 and 3 of 4 at x = 1, and `extra_rows`. All `N` columns
/// of the table are x.
fn build_table<const N: usize>(extra_rows: &[([f64; N], u32, f64)]) -> ExtremeProblem {
    let table = [(0.0, 0, 6.0), (0.0, 1, 2.0), (1.0, 0, 1.0), (1.0, 1, 3.0)];
    build_problem(&[&table.map(|(x, label, weight)| ([x; N], label, weight)), extra_rows].concat())
}

/// Returns the entries for classes 1 and up, column by column.
fn select_non_reference(solution: &Solution, values: &[Real]) -> Vec<f64> {
    let columns = values.chunks(solution.objective.class_count);
    columns.flat_map(|column| &column[1..]).map(real::to_f64).collect()
}

fn get_coefficients(solution: &Solution) -> Vec<f64> {
    select_non_reference(solution, &solution.minimum.as_ref().unwrap().coefficients)
}

fn compute_standard_errors(solution: &Solution) -> Vec<f64> {
    let minimum = solution.minimum.as_ref().unwrap();
    select_non_reference(solution, &minimum.compute_standard_errors(&solution.reduced).unwrap())
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-12 * b.abs();
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
        "expected {expected:?}, found {actual:?}"
    );
}

#[track_caller]
fn assert_table_solution(solution: &Solution) {
    assert!(solution.has_minimum && !solution.is_unrepresentable());
    assert_close(&get_coefficients(solution), &[-3_f64.ln(), 9_f64.ln()]);
    assert_close(&compute_standard_errors(solution), &[(2.0_f64 / 3.0).sqrt(), 2_f64.sqrt()]);
    // 3·ln 4 + 9·ln(4/3)
    let ln = |x| real::from_f64(x, 200).ln();
    let expected = ln(4.0) * 12 - ln(3.0) * 9;
    real::assert_relative_error(&solution.minimum.as_ref().unwrap().value, &expected, 100);
}

#[test]
fn table_has_its_log_odds_ratio_and_likelihood_ratio() {
    let solution = Solution::compute(&build_table::<1>(&[]), None);
    assert_table_solution(&solution);
    let null_loss = 5.0 * (12.0_f64 / 5.0).ln() + 7.0 * (12.0_f64 / 7.0).ln();
    let expected = 2.0 * (null_loss - 12.0 * 4_f64.ln() + 9.0 * 3_f64.ln());
    assert_close(&[solution.compute_likelihood_ratio(3, 0.0).unwrap()], &[expected]);
}

#[test]
fn outlier_that_agrees_with_the_slope_or_has_no_weight_changes_nothing() {
    for x in [99_999_999.0].into_iter().chain(OUTLIERS) {
        // Along the slope, the objective is flat to many digits here, but 20% above its minimum.
        let plateau =
            Linear::new(Strategy::Multinomial, 2, vec![100.0 / x], vec![(5.0_f64 / 7.0).ln()]);
        for row in [([x], 1, 1.0), ([-x], 0, 1e12), ([x], 0, 0.0)] {
            let problem = build_table(&[row]);
            assert_table_solution(&Solution::compute(&problem, None));
            assert_table_solution(&Solution::compute(&problem, plateau.as_ref().ok()));
        }
    }
}

#[test]
fn outlier_that_opposes_the_slope_acts_as_a_constraint() {
    for x in OUTLIERS {
        // The slope is almost 0, so the table's rows have p = 5/12. Their gradient, 4·5/12 − 3, is
        // balanced by the outlier's p·x, and its curvature is p·x².
        let (intercept, probability) = ((5.0_f64 / 7.0).ln(), 4.0 / 3.0 / x);
        let solution = Solution::compute(&build_table(&[([x], 0, 1.0)]), None);
        let slope = (probability.ln() - intercept) / x;
        assert_close(&get_coefficients(&solution), &[intercept, slope]);
        let expected = [(12.0_f64 / 35.0).sqrt(), (0.75 / x).sqrt()];
        assert_close(&compute_standard_errors(&solution), &expected);
    }
}

#[test]
fn penalty_moves_its_gradient_between_the_cells_of_the_table() {
    // Where the penalty's gradient is 1/2, the fitted positives are 2.5 of 8 and 2.5 of 4.
    let intercept = (2.5_f64 / 5.5).ln();
    let slope = (2.5_f64 / 1.5).ln() - intercept;
    for (x, l1_ratio) in OUTLIERS.into_iter().flat_map(|x| [0.0, 0.25, 1.0].map(|r| (x, r))) {
        let penalize = |problem, coefficient: f64| {
            let c = 2.0 * (l1_ratio + (1.0 - l1_ratio) * coefficient);
            get_coefficients(&Solution::compute(&ExtremeProblem { c, l1_ratio, ..problem }, None))
        };
        assert_close(&penalize(build_table(&[([x], 1, 1.0)]), slope), &[intercept, slope]);
        let duplicated = penalize(build_table(&[([x, x], 1, 1.0)]), slope / 2.0);
        assert_close(&[duplicated[0], duplicated[1] + duplicated[2]], &[intercept, slope]);
    }
}

#[test]
fn l1_weight_above_the_gradient_gives_an_exact_zero() {
    let problem = ExtremeProblem { c: 0.7, l1_ratio: 1.0, ..build_table::<1>(&[]) };
    let expected = [(5.0_f64 / 7.0).ln(), 0.0];
    assert_close(&get_coefficients(&Solution::compute(&problem, None)), &expected);
}

#[test]
fn three_classes_have_their_log_count_ratios() {
    let problem = build_problem(&[
        ([0.0], 0, 4.0),
        ([0.0], 1, 8.0),
        ([0.0], 2, 2.0),
        ([1.0], 0, 2.0),
        ([1.0], 1, 7.0),
        ([1.0], 2, 6.0),
        ([1e300], 2, 1.0),
    ]);
    let solution = Solution::compute(&problem, None);
    assert_close(&get_coefficients(&solution), &[2.0, 0.5, 1.75, 6.0].map(f64::ln));
    let variances = [3.0 / 8.0, 0.75, 3.0 / 8.0 + 9.0 / 14.0, 0.75 + 2.0 / 3.0];
    assert_close(&compute_standard_errors(&solution), &variances.map(f64::sqrt));

    // An L1 weight of 1/2 moves half a count in classes 0 and 2. The median class has a zero slope, and
    // a gradient of zero because the other two cancel.
    let lasso = Solution::compute(&ExtremeProblem { c: 2.0, l1_ratio: 1.0, ..problem }, None);
    let slopes = Vec::from_iter(lasso.minimum.unwrap().coefficients[3..].iter().map(real::to_f64));
    let ratios = [2.5 / 3.5, 7.0 / 8.0, 5.5 / 2.5];
    assert_close(&slopes, &ratios.map(|ratio: f64| (ratio / ratios[1]).ln()));
}

#[test]
fn unpenalized_duplicate_column_is_dropped() {
    let solution = Solution::compute(&build_table::<2>(&[]), None);
    assert_eq!(solution.is_estimable, [false, true, false, true, false, false]);
    assert_close(&get_coefficients(&solution), &[-3_f64.ln(), 9_f64.ln(), 0.0]);
}

#[test]
fn separation_is_decided_to_the_last_bit() {
    let solve = |x: f64| {
        let rows = [([0.0], 0, 1.0), ([x], 0, 1.0), ([1.0], 1, 1.0), ([1e300], 1, 1.0)];
        let solution = Solution::compute(&build_problem(&rows), None);
        (solution.has_minimum, real::to_f64(&solution.minimum.unwrap().value))
    };
    assert_eq!(solve(1_f64.next_down()), (false, 0.0));
    for (x, expected) in [(1.0, false), (1_f64.next_up(), true)] {
        let (has_minimum, infimum) = solve(x);
        assert_eq!(has_minimum, expected);
        assert_close(&[infimum], &[4_f64.ln()]);
    }
}

#[test]
fn quasi_complete_separation_keeps_the_finite_estimate() {
    let problem = build_problem(&[([0.0], 0, 6.0), ([0.0], 1, 2.0), ([1.0], 1, 4.0)]);
    let solution = Solution::compute(&problem, None);
    assert!(!solution.has_minimum);
    assert_eq!(solution.is_estimable, [false, true, false, false]);
    assert_close(&get_coefficients(&solution)[..1], &[-3_f64.ln()]);
    assert_close(&compute_standard_errors(&solution)[..1], &[(2.0_f64 / 3.0).sqrt()]);
}

#[test]
fn minimum_is_unrepresentable_only_if_a_cancelling_row_has_loss() {
    let is_unrepresentable = |x: f64, second_weight: f64| {
        let mut problem = build_table(&[([x, x], 0, 1.0), ([x, x], 1, second_weight)]);
        // The second column is zero in the table, so only the outliers determine its coefficient.
        problem.values[..8].chunks_mut(2).for_each(|row| row[1] = 0.0);
        Solution::compute(&ExtremeProblem { c: 1.0, ..problem }, None).is_unrepresentable()
    };
    assert!(is_unrepresentable(1e20, 1.0));
    assert!(!is_unrepresentable(1e8, 1.0));
    assert!(!is_unrepresentable(1e20, 0.0));
}

fn collect_names(violations: Vec<Violation>) -> Vec<&'static str> {
    let mut names = Vec::from_iter(violations.into_iter().map(|violation| violation.0));
    names.sort_unstable();
    names.dedup();
    names
}

#[test]
fn checks_reject_the_results_of_a_slightly_different_problem() {
    let (problem, other) = (build_table::<1>(&[]), build_table(&[([1.0], 0, 0.01)]));
    let model = fit_model(&problem, Method::Auto, false).unwrap().unwrap();
    let summary = compute_summary(&problem, false, IntervalMethod::Profile).unwrap();
    let check = |problem| {
        let solution = Solution::compute(problem, None);
        let fit_violations = check_fit(problem, &solution, Method::Auto, &model);
        let summary_violations = check_summary(problem, &solution, &summary).violations;
        [fit_violations, summary_violations].map(collect_names)
    };
    assert_eq!(check(&problem), [[""; 0]; 2]);

    // The seed selects the slope's upper endpoint.
    let other = ExtremeProblem { seed: 3, ..other };
    let [fit_names, summary_names] = check(&other);
    let expected = [
        "false-converged",
        "gap-below-error",
        "wrong-coefficients",
        "wrong-objective",
        "wrong-probabilities",
    ];
    assert_eq!(fit_names, expected);
    assert_eq!(summary_names, ["wrong-estimate", "wrong-profile-endpoint", "wrong-standard-error"]);

    let separated = build_problem(&[([0.0], 0, 6.0), ([0.0], 1, 2.0), ([1.0], 1, 3.0)]);
    let [fit_names, summary_names] = check(&separated);
    assert!(fit_names.contains(&"converged-without-minimum"));
    assert_eq!(summary_names, ["converged-without-minimum", "inestimable-term-reported"]);
}
