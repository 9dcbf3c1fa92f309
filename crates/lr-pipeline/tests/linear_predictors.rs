//! Linear predictors and log-probabilities agree with probabilities, and outlast their underflow.

mod common;

use common::{assert_close, build_recipe, expand_counts, fit_default, parse_csv, predict_log_odds};
use lr_model::Output;
use lr_pipeline::{Pipeline, Reading};
use serde_json::json;

fn fit_with_bags(bags: Option<usize>) -> Pipeline {
    let text = expand_counts("x,g", &[("0,a", 4, 12), ("1,a", 9, 3), ("0,b", 2, 9), ("1,b", 8, 5)]);
    fit_default(&text, &build_recipe(json!({"sampling": {"bags": bags}}))).unwrap()
}

fn predict_output(pipeline: &Pipeline, csv: &str, output: Output) -> Vec<f64> {
    pipeline.predict_output(&parse_csv(csv), &Reading::default(), output).unwrap().values
}

#[test]
fn outputs_agree_with_probabilities_for_seen_and_unseen_levels() {
    let csv = "x,g\n0,a\n1,b\n3,c\n";
    for pipeline in [None, Some(3)].map(fit_with_bags) {
        let scores = predict_output(&pipeline, csv, Output::Scores);
        assert_close(&scores, &predict_log_odds(&pipeline, csv), 1e-12);
        let probabilities = predict_output(&pipeline, csv, Output::Probabilities);
        let expected = Vec::from_iter(probabilities.into_iter().map(f64::ln));
        assert_close(&predict_output(&pipeline, csv, Output::LogProbabilities), &expected, 1e-12);
    }
}

#[test]
fn log_probabilities_are_finite_where_probabilities_underflow() {
    let csv = "x,g\n100000,a\n";
    for pipeline in [None, Some(3)].map(fit_with_bags) {
        assert_eq!(predict_output(&pipeline, csv, Output::Probabilities), [0.0, 1.0]);
        let score = predict_output(&pipeline, csv, Output::Scores)[0];
        assert!(score.is_finite());
        let log_probabilities = predict_output(&pipeline, csv, Output::LogProbabilities);
        assert_close(&log_probabilities, &[-score, 0.0], 1e-12);
    }
}
