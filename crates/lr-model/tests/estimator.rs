//! Strategies, paths, errors and saving.

use lr_model::*;
use lr_testkit::{Difficulty, Spec};
use nalgebra::DMatrix;

const STRATEGIES: [Strategy; 3] = [Strategy::Multinomial, Strategy::Ovr, Strategy::Ovo];

#[test]
fn one_vs_rest_and_one_vs_one_equal_fits_to_relabelled_copies() {
    let problem = Spec { classes: 3, ..Spec::default() }.build();
    let x = DMatrix::from_row_slice(problem.labels.len(), 5, &problem.values);
    for strategy in [Strategy::Ovr, Strategy::Ovo] {
        let model = LogisticRegression::new().strategy(strategy).fit(&x, &problem.labels).unwrap();
        for (score, task) in strategy.tasks(3).into_iter().enumerate() {
            let (rows, y): (Vec<usize>, Vec<u32>) = problem
                .labels
                .iter()
                .enumerate()
                .filter_map(|(row, &class)| Some((row, task.target(class)?)))
                .unzip();
            let alone = LogisticRegression::new().fit(&x.select_rows(&rows), &y).unwrap();
            assert!((model.coefficients().row(score) - alone.coefficients()).amax() < 1e-7);
        }
    }
}

#[test]
fn coupling_recovers_probabilities_from_their_pairwise_odds() {
    let truth = [0.1_f64, 0.2, 0.3, 0.4];
    let odds = Strategy::Ovo
        .tasks(4)
        .into_iter()
        .map(|task| task.offset(&truth.map(f64::ln), 0))
        .collect();
    let actual = Linear::new(Strategy::Ovo, 4, vec![0.0; 6], odds)
        .unwrap()
        .predict(&(&[[0.0]]).into(), None, Output::Probabilities)
        .unwrap();
    assert!(actual.iter().zip(truth).all(|(actual, truth)| (actual - truth).abs() < 1e-12));
}

#[test]
fn a_class_with_no_weight_is_left_out_and_gets_probability_zero() {
    for (classes, strategy) in
        [3, 4].into_iter().flat_map(|classes| STRATEGIES.map(|strategy| (classes, strategy)))
    {
        let problem = Spec { classes, ..Spec::default() }.build();
        let x = DMatrix::from_row_slice(problem.labels.len(), 5, &problem.values);
        let options = LogisticRegression::new().strategy(strategy);
        let model = options
            .fit_dataset(
                &Dataset::new(&x, &problem.labels)
                    .unwrap()
                    .class_weights(ClassWeights::Map([(1, 0.0)].into())),
            )
            .unwrap();
        let (rows, y): (Vec<usize>, Vec<u32>) =
            problem.labels.iter().copied().enumerate().filter(|(_, class)| *class != 1).unzip();
        let without = options.fit(&x.select_rows(&rows), &y).unwrap().predict_proba(&x).unwrap();
        let reloaded: Model<u32> =
            serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
        let actual = reloaded.predict_proba(&x).unwrap();
        assert_eq!(actual.column(1).amax(), 0.0);
        assert!((actual.remove_column(1) - without).amax() < 1e-7, "{classes} {strategy}");
    }
}

#[test]
fn a_path_equals_separate_fits_in_the_order_given() {
    for (classes, l1_ratio, columns) in
        [(2, 1.0, 900), (3, 0.5, 6), (3, 1.0, 6), (2, 0.0, 900), (4, 0.0, 30)]
    {
        let problem =
            Spec { classes, columns, difficulty: Difficulty::Collinear, ..Spec::default() }.build();
        let (data, options) = (
            Dataset::new(problem.matrix(), &problem.labels).unwrap(),
            LogisticRegression::new().l1_ratio(l1_ratio),
        );
        let mut cs = options.grid(&data, 8).unwrap();
        cs.swap(2, 6);
        let models = options.path(&data, &cs).unwrap();
        assert!(
            l1_ratio == 0.0
                || models[0].coefficients().amax() == 0.0 && models[1].coefficients().amax() > 0.0
        );
        for (model, c) in models.iter().zip(cs) {
            let alone = options.clone().c(c).fit_dataset(&data).unwrap();
            assert!((model.report().objective / alone.report().objective - 1.0).abs() < 1e-8);
        }
    }
}

#[test]
fn a_saved_model_keeps_its_threshold_and_its_bits() {
    let problem = Spec::default().build();
    let model =
        LogisticRegression::new().threshold(0.2).fit(problem.matrix(), &problem.labels).unwrap();
    let reloaded: Model<u32> =
        serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
    let probabilities = model.predict_proba(problem.matrix()).unwrap();
    assert_eq!(reloaded.predict_proba(problem.matrix()).unwrap(), probabilities);
    assert_eq!(
        reloaded.predict(problem.matrix()).unwrap(),
        Vec::from_iter(probabilities.column(1).iter().map(|&p| u32::from(p > 0.2)))
    );
}

#[test]
fn bad_input_is_an_error_that_names_its_cause() {
    let (x, y, options) = ([[0.0], [1.0], [2.0]], [0, 1, 0], LogisticRegression::new());
    let data = || Dataset::new(&x, &y).unwrap();
    let failures = [
        (options.fit(&[[0.0; 1]; 0], &[]), "no rows"),
        (options.fit(&x, &[1, 1, 1]), "only one class"),
        (options.fit(&x, &[0, 1]), "2 labels, where 3"),
        (options.fit(&[[0.0], [f64::NAN], [2.0]], &y), "NaN, at row 1, column 0"),
        (options.fit(&[[0.0], [1.0], [f64::INFINITY]], &y), "infinity, at row 2, column 0"),
        (options.fit_dataset(&data().weights(&[1.0, -1.0, 1.0])), "weight of row 1 is negative"),
        (options.fit_dataset(&data().weights(&[1.0, 0.0, 1.0])), "one class with any weight"),
        (options.fit_dataset(&data().offsets(&[0.0, f64::NAN, 0.0])), "offset of row 1 is NaN"),
        (options.clone().c(0.0).fit(&x, &y), "C must be above zero"),
        (options.clone().l1_ratio(1.5).fit(&x, &y), "l1_ratio must be"),
        (options.clone().tol(f64::NAN).fit(&x, &y), "tolerance must be"),
        (options.clone().bounds([(1.0, 0.0)]).fit(&x, &y), "lower bound must be"),
        (
            options.clone().l1_ratio(1.0).solver(Method::Sag).fit(&x, &y),
            "These can: auto, newton-cholesky, newton-cg, lbfgs, cd, saga, gd, sgd",
        ),
    ];
    for (result, cause) in failures {
        assert!(
            matches!(&result, Err(FitError::Invalid(error)) if error.to_string().contains(cause)),
            "{cause}: {result:?}"
        );
    }
    let model = options.fit(&x, &y).unwrap();
    assert!(matches!(model.predict(&[[f64::NAN]]), Err(Error::NotFinite { row: 0, .. })));
    assert!(matches!(
        model.predict(&[[1.0, 2.0]]),
        Err(Error::SizeMismatch { actual: 2, expected: 1, .. })
    ));
    assert_eq!(whole_labels(&[1.0, 0.3]), Err(Error::Continuous { row: 1, value: 0.3 }));
}

#[test]
fn a_loose_path_skips_solves_and_its_gaps_are_still_true() {
    for (classes, l1_ratio, columns) in [(2, 1.0, 900), (3, 0.5, 6), (2, 0.0, 20)] {
        let problem = Spec { classes, columns, weighted: true, ..Spec::default() }.build();
        let data =
            Dataset::new(problem.matrix(), &problem.labels).unwrap().weights(&problem.weights);
        let options = LogisticRegression::new().l1_ratio(l1_ratio);
        let cs = options.grid(&data, 100).unwrap();
        let [loose, tight] =
            [1e-2, 1e-11].map(|tol| options.clone().tol(tol).path(&data, &cs).unwrap());
        assert!(loose.iter().filter(|model| model.report().iterations > 0).count() < 50);
        for ((loose, tight), &c) in loose.iter().zip(&tight).zip(&cs) {
            let stay = options.clone().c(c).scale(false).max_iter(0).warm_start(loose.linear());
            let actual =
                stay.fit_dataset(&data).or_else(FitError::into_best).unwrap().report().objective;
            assert!((actual / loose.report().objective - 1.0).abs() < 1e-12);
            assert!(actual / tight.report().objective - 1.0 <= loose.report().gap + 1e-12);
            assert!(loose.report().gap <= 1e-2);
        }
    }
}

#[test]
fn folding_columns_that_one_row_has_changes_no_coefficient() {
    // Like text: a few common words, some that two rows share, and many that are one row's own.
    let (rows, columns) = (300_u32, 40_000);
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..rows {
        let current = (0..row % 7).map(|word| 1000 + 100 * row + word);
        indices.extend([row % 5, 10 + row / 2].into_iter().chain(current));
        values.extend((values.len()..indices.len()).map(|at| 40.0 * (at as f64).sin()));
        starts.push(indices.len() as u64);
    }
    let x = Matrix::sparse_owned(starts, indices, values, (rows as usize, columns), Order::Rows)
        .unwrap();
    assert!(lr_matrix::Design::new(&x, true).merge_singleton_columns().is_some());
    for classes in [2, 3] {
        let y = Vec::from_iter((0..rows).map(|row| row * row / 7 % classes));
        let options = LogisticRegression::new().c(0.01);
        let folded = options.fit(&x, &y).unwrap();
        let plain = options.clone().scale(false).solver(Method::NewtonCg).fit(&x, &y).unwrap();
        assert!((folded.coefficients() - plain.coefficients()).amax() < 1e-6);
        let again = options.tol(1e-8).warm_start(folded.linear()).fit(&x, &y).unwrap();
        assert_eq!(again.report().iterations, 0);
    }
}

#[test]
fn a_resampled_model_is_still_calibrated() {
    for (classes, strategy) in
        [(2, Strategy::Multinomial), (3, Strategy::Multinomial), (3, Strategy::Ovo)]
    {
        let problem =
            Spec { rows: 60_000, classes, difficulty: Difficulty::Imbalanced, ..Spec::default() }
                .build();
        let (data, options) = (
            Dataset::new(problem.matrix(), &problem.labels).unwrap(),
            LogisticRegression::new().strategy(strategy),
        );
        let observed = problem.labels.iter().filter(|&&label| label == 1).count() as f64 / 60_000.0;
        for (resample, bags) in
            [(Resample::Under, None), (Resample::Over, None), (Resample::Under, Some(4))]
        {
            let fit = |seed| {
                options
                    .fit_ensemble(&data, Sampling { resample: Some(resample), bags, seed })
                    .unwrap()
            };
            let predict = |seed| fit(seed).predict_proba(problem.matrix()).unwrap();
            let predicted = predict(1).column(1).mean();
            // Uncorrected, it would be several times too large.
            assert!(
                observed < 0.1 && (predicted / observed - 1.0).abs() < 0.05,
                "{predicted}, not {observed}"
            );
            assert!(predict(1) == predict(1) && predict(1) != predict(2));
        }
    }
}

#[test]
fn a_bag_averages_its_members_probabilities() {
    let problem = Spec { classes: 3, ..Spec::default() }.build();
    let data = Dataset::new(problem.matrix(), &problem.labels).unwrap();
    let bag = LogisticRegression::new()
        .fit_ensemble(&data, Sampling { bags: Some(2), ..Sampling::default() })
        .unwrap();
    let [a, b] =
        [0, 1].map(|member| bag.members()[member].predict_proba(problem.matrix()).unwrap());
    assert!((&a - &b).amax() > 0.01);
    assert_eq!(bag.predict_proba(problem.matrix()).unwrap(), (a + b) / 2.0);
}
