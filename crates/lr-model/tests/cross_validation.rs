//! Cross-validation over folds that lack a class.

use lr_model::{Dataset, Fold, GridSearch, LogisticRegression, Metric, Strategy};

const X: [[f64; 1]; 6] = [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]];

fn build_search(metric: Metric) -> GridSearch {
    GridSearch { cs: vec![0.1, 1.0], l1_ratios: vec![0.0], metric, one_standard_error: false }
}

fn build_fold(train: &[u32], test: &[u32]) -> Fold {
    Fold { train: train.to_vec(), test: test.to_vec() }
}

#[test]
fn class_missing_from_training_rows_has_probability_zero() {
    let data = Dataset::new(&X, &[0, 0, 1, 1, 2, 2]).unwrap();
    let folds = [build_fold(&[2, 3], &[0, 2, 3, 4]), build_fold(&[0, 1, 2, 3], &[4, 5])];
    for strategy in [Strategy::Multinomial, Strategy::Ovr, Strategy::Ovo] {
        let estimator = LogisticRegression::new().strategy(strategy);
        let (_, trials) =
            estimator.cross_validate(&data, &folds, &build_search(Metric::Accuracy)).unwrap();
        assert_eq!([&trials[0].scores, &trials[1].scores], [&[0.5; 2], &[0.0; 2]], "{strategy}");
    }
}

#[test]
fn folds_with_an_undefined_metric_do_not_count() {
    let data = Dataset::new(&X, &[0, 0, 0, 1, 1, 1]).unwrap();
    let folds = [
        build_fold(&[0, 1, 4, 5], &[2, 3]),
        build_fold(&[0, 1], &[2, 3]),
        build_fold(&[2, 3, 4, 5], &[0, 1]),
        build_fold(&[2, 3, 4, 5], &[]),
    ];
    let (estimator, search) = (LogisticRegression::new(), build_search(Metric::Auc));
    let (curve, _) = estimator.cross_validate(&data, &folds, &search).unwrap();
    let candidate = &curve.candidates[0];
    assert_eq!((candidate.score, candidate.std_error), (0.75, 0.25));
    assert!(candidate.scores[2].is_nan() && candidate.scores[3].is_nan());

    let error = estimator.cross_validate(&data, &folds[2..], &search).unwrap_err();
    assert!(error.to_string().contains("undefined on every fold"), "{error}");
}

#[test]
fn two_training_classes_of_three_give_the_limit_of_the_softmax() {
    let labels = [0, 1, 0, 1, 1, 2];
    let search = GridSearch { l1_ratios: vec![0.5], cs: vec![10.0], ..build_search(Metric::Brier) };
    let estimator = LogisticRegression::new().c(10.0).l1_ratio(0.5);
    let data = Dataset::new(&X, &labels).unwrap();
    let (_, trials) =
        estimator.cross_validate(&data, &[build_fold(&[0, 1, 2, 3, 4], &[5])], &search).unwrap();
    let limit = estimator.fit_dataset(&data.weights(&[1.0, 1.0, 1.0, 1.0, 1.0, 1e-6])).unwrap();
    let [actual, expected] = [trials[0].models[0].coefficients(), limit.coefficients()];
    assert!((actual[1] - actual[0] - (expected[1] - expected[0])).abs() < 1e-4);
}
