//! Outliers, heavy tails, zero weights and extreme values of C.
//!
//! Table T has 2 positives and 6 negatives at x = 0, and 3 and 1 at x = 1. A row that is fitted
//! perfectly adds nothing to it, so T's closed forms are the expected values.

use lr_model::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Gumbel, StandardNormal, Zipf};

const T_LABELS: [u8; 12] = [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0];
const OUTLIERS: [f64; 7] = [1e6, 99_999_999.0, 1e12, 1e16, 1e20, 1e30, 3e38];
const CURVATURE_METHODS: [Method; 5] =
    [Method::Auto, Method::NewtonCholesky, Method::NewtonCg, Method::Lbfgs, Method::Cd];

fn build_matrix(values: &[f64], column_count: usize, is_sparse: bool) -> Matrix<'static> {
    let shape = (values.len() / column_count, column_count);
    if !is_sparse {
        return Matrix::dense_owned(values.to_vec(), shape, Order::Rows).unwrap();
    }
    let (mut starts, mut indices, mut entries) = (vec![0], Vec::new(), Vec::new());
    for row in values.chunks(column_count) {
        for (j, &x) in (0..).zip(row).filter(|(_, x)| **x != 0.0) {
            indices.push(j);
            entries.push(x);
        }
        starts.push(entries.len() as u64);
    }
    Matrix::sparse_owned(starts, indices, entries, shape, Order::Rows).unwrap()
}

/// Returns table T and one more row.
fn extend_table(x: f64, label: u8, is_sparse: bool) -> (Matrix<'static>, Vec<u8>) {
    let values = Vec::from_iter((0..12).map(|row| f64::from(row >= 8)).chain([x]));
    (build_matrix(&values, 1, is_sparse), [&T_LABELS[..], &[label]].concat())
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}

#[test]
fn a_well_classified_outlier_leaves_the_fit_unchanged() {
    // At C = 1, T's optimum solves 8σ(b) + 4σ(b + w) = 5 and 4σ(b + w) + w = 3.
    let expected = [(1.0, 0.807_703, 7.612_204), (f64::INFINITY, 9_f64.ln(), 6.748_022)];
    for (outlier, is_sparse) in OUTLIERS.into_iter().flat_map(|x| [(x, false), (x, true)]) {
        for (x, y) in [extend_table(outlier, 1, is_sparse), extend_table(-outlier, 0, is_sparse)] {
            for ((c, coefficient, objective), method) in
                expected.into_iter().flat_map(|case| Method::ALL.map(|method| (case, method)))
            {
                let result =
                    LogisticRegression::new().c(c).solver(method).max_iter(500).fit(&x, &y);
                let Ok(model) = result.or_else(FitError::into_best) else { continue };
                let report = model.report();
                let context =
                    format!("{method}, x = {outlier}, C = {c}, sparse = {is_sparse}: {report}");
                assert!(report.gap >= report.objective / objective - 1.0 - 1e-7, "{context}");
                assert_ne!(report.status, Status::NoMinimum, "{context}");
                if CURVATURE_METHODS.contains(&method) || report.status == Status::Converged {
                    assert_eq!(report.status, Status::Converged, "{context}");
                    assert_close(report.objective, objective, 1e-6);
                    let tolerance = if method == Method::Auto { 1e-6 } else { 1e-3 };
                    assert_close(model.coefficients()[0], coefficient, tolerance);
                }
            }
        }
    }
}

#[test]
fn a_misclassified_outlier_pins_its_coefficient_to_zero() {
    // Without a slope, 5 of 12 rows are positive.
    let objective = -5.0 * (5_f64 / 12.0).ln() - 7.0 * (7_f64 / 12.0).ln();
    for (outlier, is_sparse) in OUTLIERS[2..].iter().flat_map(|&x| [(x, false), (x, true)]) {
        let (x, y) = extend_table(outlier, 0, is_sparse);
        for (c, l1_ratio) in [(1.0, 0.0), (1.0, 1.0), (f64::INFINITY, 0.0)] {
            let model = LogisticRegression::new().c(c).l1_ratio(l1_ratio).fit(&x, &y).unwrap();
            assert_close(model.report().objective, objective, 1e-7);
            assert!((-1e-9..0.0).contains(&model.coefficients()[0]));
        }
    }
}

#[track_caller]
fn assert_summary_of_table(data: &Dataset<u8>) {
    let (summary, _) =
        LogisticRegression::new().no_penalty().summary(data, &Inquiry::default()).unwrap();
    assert_eq!(summary.status, Status::Converged);
    let expected = [(-3_f64.ln(), (2_f64 / 3.0).sqrt()), (9_f64.ln(), 2_f64.sqrt())];
    for (term, (estimate, std_error)) in summary.terms.iter().zip(expected) {
        assert_close(term.estimate.unwrap(), estimate, 1e-8);
        assert_close(term.std_error.unwrap(), std_error, 1e-8);
    }
}

#[test]
fn a_well_classified_outlier_leaves_the_standard_errors_unchanged() {
    let outliers = OUTLIERS.into_iter().chain([1e150, 1e300]);
    for (outlier, is_sparse) in outliers.flat_map(|x| [(x, false), (x, true)]) {
        let (x, y) = extend_table(outlier, 1, is_sparse);
        assert_summary_of_table(&Dataset::new(&x, &y).unwrap());
    }
}

#[test]
fn a_row_of_weight_zero_has_no_effect() {
    let weights = Vec::from_iter((0..13).map(|row| f64::from(row < 12)));
    for is_sparse in [false, true] {
        let fit = |value: f64| {
            let (x, y) = extend_table(value, 0, is_sparse);
            let data = Dataset::new(&x, &y).unwrap().weights(&weights);
            assert_summary_of_table(&data);
            Method::ALL.map(|method| {
                let model =
                    LogisticRegression::new().solver(method).tol(1e-3).fit_dataset(&data).unwrap();
                model.coefficients()[0]
            })
        };
        let expected = fit(1.0);
        for value in [999_999_999.0, -1e20, f64::MAX] {
            assert_eq!(fit(value), expected);
        }
    }
}

#[test]
fn columns_with_the_same_fill_value_are_not_aliased() {
    // Two copies of T on separate columns, which the fill value's row leaves unchanged.
    for fill_value in OUTLIERS {
        let mut values = Vec::from_iter(
            (0..24).flat_map(|row| [8..12, 20..24].map(|rows| f64::from(rows.contains(&row)))),
        );
        values.extend([fill_value; 2]);
        let y = [&T_LABELS[..], &T_LABELS, &[1]].concat();
        let model = LogisticRegression::new()
            .no_penalty()
            .fit(build_matrix(&values, 2, false), &y)
            .unwrap();
        assert_eq!(model.report().dependent, [""; 0]);
        model.coefficients().iter().for_each(|&w| assert_close(w, 9_f64.ln(), 1e-6));
    }
}

#[test]
fn a_column_that_differs_in_its_eighth_digit_is_not_aliased() {
    // The columns' difference is T's x, and their common part is balanced within each cell of T.
    const DIFFERENCE: f64 = 1.0 / (1 << 26) as f64;
    let to_row = |row: usize| {
        let common = if row < 12 { 1.0 } else { -1.0 };
        [common, common + DIFFERENCE * f64::from(row % 12 >= 8)]
    };
    let (x, y) = (Vec::from_iter((0..24).map(to_row)), T_LABELS.repeat(2));
    let (summary, _) = LogisticRegression::new()
        .no_penalty()
        .summary(&Dataset::new(&x, &y).unwrap(), &Inquiry::default())
        .unwrap();
    assert_close(summary.terms[2].estimate.unwrap() * DIFFERENCE, 9_f64.ln(), 1e-5);
    assert_close(summary.terms[2].std_error.unwrap() * DIFFERENCE, 1.0, 1e-5);
}

/// Returns Zipf counts in columns of falling frequency, and labels from a softmax on their z-scores.
fn generate_counts(seed: u64, row_count: usize, scale: f64) -> (Matrix<'static>, Vec<usize>) {
    const COLUMN_COUNT: usize = 300;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (counts, noise) = (Zipf::new(1e9, 1.8).unwrap(), Gumbel::new(0.0, 1.0).unwrap());
    let values = Vec::from_iter((0..row_count * COLUMN_COUNT).map(|index| {
        let is_stored = random.random_bool(0.5 / ((index % COLUMN_COUNT + 1) as f64).powf(0.6));
        f64::from(is_stored) * scale * random.sample::<f64, _>(counts).min(5000.0)
    }));
    let mut utilities = Vec::from_iter((0..3 * row_count).map(|_| random.sample::<f64, _>(noise)));
    for j in 0..COLUMN_COUNT {
        let column = || values[j..].iter().step_by(COLUMN_COUNT);
        let mean = column().sum::<f64>() / row_count as f64;
        let deviation =
            (column().map(|x| (x - mean).powi(2)).sum::<f64>() / row_count as f64).sqrt();
        for class in 0..3 {
            let coefficient =
                2.0 * random.sample::<f64, _>(StandardNormal) / (COLUMN_COUNT as f64).sqrt();
            for (utility, x) in utilities[class..].iter_mut().step_by(3).zip(column()) {
                *utility += coefficient * (x - mean) / (deviation + 1e-12);
            }
        }
    }
    let select_class = |row: &[f64]| (0..3).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap();
    (build_matrix(&values, COLUMN_COUNT, true), utilities.chunks(3).map(select_class).collect())
}

#[test]
fn raw_counts_converge_under_weak_penalties() {
    let cases = [(3, 1500, 1.0, 100.0), (3, 1500, 10.0, 1.0)];
    for (seed, row_count, scale, c) in
        cases.into_iter().chain((0..4).map(|seed| (seed, 300, 1.0, 1e10)))
    {
        let (x, y) = generate_counts(seed, row_count, scale);
        let result = LogisticRegression::new().c(c).fit(&x, &y);
        println!("{}", result.as_ref().map_or_else(|e| e.to_string(), |m| m.report().to_string()));
        assert!(result.is_ok(), "seed {seed}, C = {c}: {}", result.unwrap_err());
    }
}

#[test]
fn a_solver_that_falls_short_still_improves_on_its_start() {
    let (x, y) = generate_counts(3, 1500, 1.0);
    for method in Method::ALL {
        let result = LogisticRegression::new().c(100.0).solver(method).max_iter(40).fit(&x, &y);
        let model = result.or_else(FitError::into_best).unwrap();
        assert!(model.report().objective < model.report().history[0][0].objective, "{method}");
    }
}

fn generate_normal(
    row_count: usize,
    column_count: usize,
    class_count: usize,
) -> (Matrix<'static>, Vec<usize>) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let values =
        Vec::from_iter((0..row_count * column_count).map(|_| random.sample(StandardNormal)));
    let select_class = |row: &[f64]| {
        let utilities =
            row[..class_count].iter().map(|x| x + random.sample::<f64, _>(StandardNormal));
        utilities.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
    };
    let labels = values.chunks(column_count).map(select_class).collect();
    (build_matrix(&values, column_count, false), labels)
}

#[test]
fn wide_data_converges_in_tens_of_iterations_up_to_c_of_1e12() {
    for (class_count, l1_ratio) in [(2, 0.0), (3, 0.0), (2, 0.5), (2, 1.0), (3, 1.0)] {
        let (x, y) = generate_normal(30, 300, class_count);
        for c in [1e4, 1e8, 1e12] {
            let model = LogisticRegression::new().c(c).l1_ratio(l1_ratio).fit(&x, &y).unwrap();
            println!("{class_count} {l1_ratio} {c} {}", model.report());
            assert!(model.report().iterations < 100, "C = {c}: {}", model.report());
        }
    }
}

#[test]
fn multinomial_l1_coefficients_have_a_median_of_zero() {
    // A shift in every class changes only the penalty, which the median minimizes.
    let (x, y) = generate_normal(1500, 4, 3);
    for c in [1e4, 1e8, 1e12] {
        let model = LogisticRegression::new().c(c).l1_ratio(1.0).fit(&x, &y).unwrap();
        for column in model.linear().coefficients().chunks(3) {
            let mut sorted = column.to_vec();
            sorted.sort_by(f64::total_cmp);
            assert_eq!(sorted[1], 0.0, "C = {c}");
        }
    }
}

#[test]
fn the_gradient_rule_bounds_the_mean_gradient_in_the_original_units() {
    let x = Vec::from_iter((0..12).map(|row| [if row < 8 { 5e3 } else { 7e3 }]));
    for method in CURVATURE_METHODS {
        let options = LogisticRegression::new().solver(method).stop(Stop::GapAndGradient(1e-4));
        let model = options.fit(&x, &T_LABELS).unwrap();
        let probabilities = model.predict_proba(&x).unwrap();
        let terms =
            (0..12).map(|row| (probabilities[(row, 1)] - f64::from(T_LABELS[row])) * x[row][0]);
        assert_close((terms.sum::<f64>() + model.coefficients()[0]) / 12.0, 0.0, 1e-4);
    }
}

#[test]
fn fill_values_in_a_rare_indicator_leave_its_other_entries() {
    // The ones lie between the rows that a sample would read, and fill values on them.
    let to_row = |row: usize| match row % 100 {
        0 if row < 800 => ([1e20], 1),
        50 => ([1.0], u8::from(row % 400 != 50)),
        _ => ([0.0], u8::from(row % 2 == 1)),
    };
    let (x, y): (Vec<[f64; 1]>, Vec<u8>) = (0..1600).map(to_row).unzip();
    let model = LogisticRegression::new().no_penalty().fit(&x, &y).unwrap();
    // 12 of the 16 ones are positive.
    assert_close(model.intercepts()[0] + model.coefficients()[0], 3_f64.ln(), 1e-6);
}
