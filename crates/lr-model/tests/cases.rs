//! Small inputs on which logistic regression libraries have gone wrong.
//!
//! Table T has 2 positives and 6 negatives at x = 0, and 3 and 1 at x = 1. Its expected values are
//! closed forms: with no penalty the fitted probabilities are the observed shares.

use lr_model::*;
use lr_testkit::{Difficulty, Spec};

const Y: [u8; 12] = [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0];
const FOUR_X: [[f64; 1]; 4] = [[0.0], [0.0], [1.0], [1.0]];
const FOUR_Y: [u8; 4] = [1, 0, 1, 0];

fn t(low: f64, high: f64) -> Vec<[f64; 1]> {
    (0..12).map(|row| [if row < 8 { low } else { high }]).collect()
}

fn free() -> LogisticRegression {
    LogisticRegression::new().no_penalty()
}

/// Runs a fit under every solver that accepts it, and checks the values that it gives.
#[track_caller]
fn with_every_solver(
    options: LogisticRegression,
    expected: &[f64],
    fit: impl Fn(LogisticRegression) -> Result<Vec<f64>, FitError<Model<u8>>>,
) {
    for method in Method::ALL {
        let tolerance = if [Method::Auto, Method::NewtonCholesky, Method::NewtonCg, Method::Cd]
            .contains(&method)
        {
            1e-6
        } else {
            1e-3
        };
        match fit(options.clone().solver(method)) {
            Err(FitError::Invalid(Error::UnsupportedSolver { .. }))
                if [Method::DualCd, Method::Sag].contains(&method) => {}
            actual => {
                let actual = actual.unwrap();
                let close = |(actual, expected): (&f64, &f64)| {
                    if *expected == 0.0 && actual != expected {
                        actual.abs() < tolerance
                    } else {
                        (actual - expected).abs() < tolerance
                    }
                };
                assert!(
                    actual.len() == expected.len() && actual.iter().zip(expected).all(close),
                    "{method}: {actual:?}, not {expected:?}"
                );
            }
        }
    }
}

/// The intercepts, then the coefficients.
fn numbers<L>(model: Model<L>) -> Vec<f64> {
    [model.intercepts(), model.linear().coefficients()].concat()
}

fn table_t() -> [f64; 2] {
    [-3_f64.ln(), 9_f64.ln()]
}

#[test]
fn the_units_of_a_column_do_not_matter() {
    for (low, high) in [
        (0.0, 1.0),
        (5e4, 2.05e6),
        (0.0, 1e120),
        (0.0, 1e-190),
        (0.0, 1e300),
        (1.7e12, 1.7e12 + 1e5),
    ] {
        let probabilities = |model: Model<u8>| {
            model.predict_proba(&[[low], [high]]).unwrap().column(1).iter().copied().collect()
        };
        with_every_solver(free(), &[0.25, 0.75], |options| {
            options.fit(&t(low, high), &Y).map(probabilities)
        });
    }
}

#[test]
fn a_line_search_may_land_on_the_optimum() {
    let x = [[-1.0], [-1.0], [-1.0], [1.0], [1.0], [1.0]];
    // w solves w = 6·σ(−w).
    with_every_solver(LogisticRegression::new(), &[0.0, 1.292540], |options| {
        options.fit(&x, &[0, 0, 0, 1, 1, 1]).map(numbers)
    });
}

#[test]
fn the_intercept_is_never_penalised() {
    for options in [
        LogisticRegression::new().c(1e-8),
        LogisticRegression::new().c(1e-8).scale(false).solver(Method::Lbfgs),
    ] {
        assert!(
            (options.fit(&t(0.0, 1.0), &Y).unwrap().intercepts()[0] - (5_f64 / 7.0).ln()).abs()
                < 1e-4
        );
    }
    with_every_solver(LogisticRegression::new().c(1e-8), &[(5_f64 / 7.0).ln(), 0.0], |options| {
        options.fit(&t(0.0, 1.0), &Y).map(numbers)
    });
}

#[test]
fn a_small_gap_does_not_hide_a_rare_category() {
    for columns in [2, 40] {
        let mut problem = Spec { rows: 100_000, columns, ..Spec::default() }.build();
        problem.values.iter_mut().step_by(columns).for_each(|flag| *flag = 0.0);
        let rare = Vec::from_iter((0..columns).map(|j| f64::from(j == 0)));
        problem.values.extend(rare.repeat(3));
        problem.labels.extend([1, 0, 0]);
        for method in [Method::Auto, Method::NewtonCholesky, Method::NewtonCg, Method::Cd] {
            let model = free().solver(method).fit(problem.matrix(), &problem.labels).unwrap();
            let actual =
                model.predict_proba(Matrix::by_rows(&rare, 1, columns).unwrap()).unwrap()[1];
            assert!((actual - 1.0 / 3.0).abs() < 1e-6, "{method}: {actual}");
        }
    }
}

#[test]
fn a_constant_column_gets_zero() {
    let expected =
        [numbers(LogisticRegression::new().fit(&t(0.0, 1.0), &Y).unwrap()), vec![0.0, 0.0]]
            .concat();
    let x: Vec<[f64; 3]> = t(0.0, 1.0).iter().map(|&[x]| [x, 1.0, 0.0]).collect();
    with_every_solver(LogisticRegression::new(), &expected, |options| {
        options.fit(&x, &Y).map(numbers)
    });
}

#[test]
fn a_weight_of_two_equals_a_repeated_row() {
    for scale in [1.0, 1e6, 1e-6] {
        let weights = [2.0, 6.0, 3.0, 1.0].map(|weight| weight * scale);
        let data = Dataset::new(&FOUR_X, &FOUR_Y).unwrap().weights(&weights);
        with_every_solver(free(), &table_t(), |options| options.fit_dataset(&data).map(numbers));
    }
}

#[test]
fn balanced_classes_are_counted_by_weight() {
    let data = Dataset::new(&FOUR_X, &FOUR_Y).unwrap().weights(&[2.0, 6.0, 3.0, 1.0]);
    for class_weights in [ClassWeights::Balanced, ClassWeights::Map([(1, 1.4)].into())] {
        let data = data.clone().class_weights(class_weights);
        with_every_solver(free(), &[(7_f64 / 15.0).ln(), 9_f64.ln()], |options| {
            options.fit_dataset(&data).map(numbers)
        });
    }
}

#[test]
fn an_offset_is_taken_from_the_coefficients() {
    let (x, offsets) = (t(0.0, 1.0), t(0.5, 2.5).concat());
    let data = Dataset::new(&x, &Y).unwrap().offsets(&offsets);
    with_every_solver(free(), &[table_t()[0] - 0.5, table_t()[1] - 2.0], |options| {
        options.fit_dataset(&data).map(numbers)
    });
}

#[test]
fn the_later_label_is_positive_whatever_the_row_order() {
    let (x, y): (Vec<[f64; 1]>, Vec<u8>) =
        t(0.0, 1.0).into_iter().zip(Y.map(|y| [2, 10][y as usize])).rev().unzip();
    assert_eq!(free().fit(&x, &y).unwrap().classes(), [2, 10]);
    with_every_solver(free(), &table_t(), |options| options.fit(&x, &y).map(numbers));
}

#[test]
fn f32_and_untidy_sparse_storage_give_the_same_fit() {
    let narrow: Vec<[f32; 1]> = t(0.0, 1.0).iter().map(|&[x]| [x as f32]).collect();
    with_every_solver(free(), &table_t(), |options| options.fit(&narrow, &Y).map(numbers));
    let sparse = Matrix::sparse(
        &[0_i64, 5],
        &[11_i64, 8, 10, 9, 11],
        &[0.25, 1.0, 1.0, 1.0, 0.75],
        (12, 1),
        Order::Columns,
    )
    .unwrap();
    with_every_solver(free(), &table_t(), |options| options.fit(&sparse, &Y).map(numbers));
}

#[test]
fn the_thread_count_changes_no_bit() {
    for (columns, classes, sparse, l1_ratio) in
        [(8, 2, false, 0.0), (60, 4, false, 0.0), (60, 2, true, 1.0)]
    {
        let problem = Spec {
            rows: 30_000,
            columns,
            classes,
            sparse,
            difficulty: Difficulty::Sparse,
            ..Spec::default()
        }
        .build();
        let fit = |threads| {
            numbers(
                LogisticRegression::new()
                    .l1_ratio(l1_ratio)
                    .threads(threads)
                    .fit(problem.matrix(), &problem.labels)
                    .unwrap(),
            )
        };
        assert_eq!(fit(1), fit(7));
    }
}

#[test]
fn l1_gives_exact_zeros_and_leaves_them_when_it_should() {
    let lasso = LogisticRegression::new().l1_ratio(1.0);
    // The slope at zero is 3 − 4·5/12 = 4/3, so the model is empty up to C = 3/4.
    for c in [0.1, 0.74, 0.75] {
        let exact = |model: Model<u8>| {
            vec![model.intercepts()[0], f64::from(model.coefficients()[0] != 0.0)]
        };
        with_every_solver(lasso.clone().c(c), &[(5_f64 / 7.0).ln(), 0.0], |options| {
            options.fit(&t(0.0, 1.0), &Y).map(exact)
        });
    }
    let w = (5_f64 / 3.0).ln();
    with_every_solver(lasso.clone(), &[-w, w], |options| {
        options.fit(&t(0.0, 1.0), &Y).map(numbers)
    });
    assert!(
        (lasso.grid(&Dataset::new(&t(0.0, 1.0), &Y).unwrap(), 5).unwrap()[0] - 0.75).abs() < 1e-8
    );
}

#[test]
fn a_bound_holds_exactly_and_a_factor_of_zero_frees_a_column() {
    let never_negative = LogisticRegression::new().bounds([(0.0, f64::INFINITY)]);
    with_every_solver(never_negative, &[(5_f64 / 7.0).ln(), 0.0], |options| {
        options.fit(&t(1.0, 0.0), &Y).map(numbers)
    });
    assert_eq!(free().bounds([(0.0, 0.1)]).fit(&t(0.0, 3.0), &Y).unwrap().coefficients()[0], 0.1);
    with_every_solver(
        LogisticRegression::new().l1_ratio(0.5).penalty_factors([0.0]),
        &table_t(),
        |options| options.fit(&t(0.0, 1.0), &Y).map(numbers),
    );
}

#[test]
fn a_start_with_no_curvature_is_recovered_from() {
    let start = Linear::new(Strategy::Multinomial, 2, vec![1000.0], vec![-1000.0]).unwrap();
    with_every_solver(free().warm_start(&start), &table_t(), |options| {
        options.fit(&t(0.0, 1.0), &Y).map(numbers)
    });
    for method in [
        Method::Auto,
        Method::NewtonCholesky,
        Method::NewtonCg,
        Method::Cd,
        Method::Lbfgs,
        Method::Gd,
    ] {
        let actual = numbers(
            free().scale(false).solver(method).warm_start(&start).fit(&t(0.0, 1.0), &Y).unwrap(),
        );
        assert!((actual[1] - table_t()[1]).abs() < 1e-3, "{method}");
    }
}

#[test]
fn a_warm_start_at_the_optimum_stays_there() {
    let problem = Spec { classes: 3, ..Spec::default() }.build();
    for strategy in [Strategy::Multinomial, Strategy::Ovr, Strategy::Ovo] {
        let options = LogisticRegression::new().strategy(strategy);
        let best = options.fit(problem.matrix(), &problem.labels).unwrap();
        for method in Method::ALL {
            let again = options
                .clone()
                .solver(method)
                .warm_start(best.linear())
                .fit(problem.matrix(), &problem.labels)
                .unwrap();
            assert!(again.report().iterations <= 1, "{method}");
            assert!((again.coefficients() - best.coefficients()).amax() < 1e-6, "{method}");
        }
    }
}

#[test]
fn two_classes_are_the_binary_model_under_every_strategy() {
    let fit = |strategy| {
        numbers(LogisticRegression::new().strategy(strategy).fit(&t(0.0, 1.0), &Y).unwrap())
    };
    assert_eq!(
        [fit(Strategy::Ovr), fit(Strategy::Ovo)],
        [fit(Strategy::Multinomial), fit(Strategy::Multinomial)]
    );
}

#[test]
fn extreme_scores_give_finite_probabilities() {
    let predict = |strategy, classes, intercepts: &[f64], output| {
        let linear =
            Linear::new(strategy, classes, vec![0.0; intercepts.len()], intercepts.to_vec())
                .unwrap();
        linear.predict(&(&[[0.0]]).into(), None, output).unwrap()
    };
    assert_eq!(predict(Strategy::Multinomial, 2, &[800.0], Output::Probabilities), [0.0, 1.0]);
    assert_eq!(
        predict(Strategy::Multinomial, 2, &[-800.0], Output::LogProbabilities),
        [0.0, -800.0]
    );
    let (actual, total) = (
        predict(Strategy::Ovr, 3, &[-800.0, -801.0, -803.0], Output::Probabilities),
        1.0 + (-1_f64).exp() + (-3_f64).exp(),
    );
    assert!(
        actual.iter().zip([0.0, -1.0, -3_f64]).all(|(p, z)| (p - z.exp() / total).abs() < 1e-12)
    );
}

#[test]
fn a_spent_budget_is_reported_with_a_true_bound() {
    let problem = Spec { difficulty: Difficulty::Separable, ..Spec::default() }.build();
    let options = LogisticRegression::new().c(100.0);
    let optimum = options.fit(problem.matrix(), &problem.labels).unwrap().report().objective;
    for method in Method::ALL {
        let Err(FitError::NotConverged { report, .. }) =
            options.clone().solver(method).max_iter(1).fit(problem.matrix(), &problem.labels)
        else {
            panic!("{method} claims to converge in one iteration");
        };
        assert_eq!((report.status, report.iterations), (Status::OutOfIterations, 1));
        assert!(report.gap >= report.objective / optimum - 1.0);
    }
}

#[test]
fn separated_data_is_never_converged() {
    let quasi = [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1];
    let far = Linear::new(Strategy::Multinomial, 2, vec![800.0], vec![-1.1]).unwrap();
    for y in [quasi, [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1]] {
        for method in Method::ALL {
            for options in [free(), free().tol(1e-2), free().warm_start(&far), free().plain()] {
                assert!(
                    options.solver(method).max_iter(300).fit(&t(0.0, 1.0), &y).is_err(),
                    "{method}"
                );
            }
        }
        assert_eq!(
            free().fit(&t(0.0, 1.0), &y).unwrap_err().into_best().unwrap().report().status,
            Status::NoMinimum
        );
    }
}

#[test]
fn a_repeated_column_does_not_stop_the_proof() {
    let x: Vec<[f64; 2]> = t(0.0, 1.0).iter().map(|&[x]| [x, 2.0 * x]).collect();
    let joined = |model: Model<u8>| {
        vec![model.intercepts()[0], model.coefficients()[0] + 2.0 * model.coefficients()[1]]
    };
    with_every_solver(free(), &table_t(), |options| options.fit(&x, &Y).map(joined));
}
