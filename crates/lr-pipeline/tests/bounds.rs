//! Bounds on binned and categorical columns.

mod common;

use common::*;
use lr_data::Text;
use lr_model::{Intercept, LogisticRegression};
use lr_pipeline::{Recipe, Training};
use serde_json::{Value, json};

const GRID: &str = "x\n1\n2\n3\n4\n5\nNA\n";

/// Five values of `x` whose positive rates are not monotone, and missing values with a low rate.
fn build_table() -> Text {
    let counts = [("1", 4, 6), ("2", 2, 8), ("3", 6, 4), ("4", 9, 1), ("5", 5, 5), ("NA", 1, 9)];
    expand_counts("x", &counts)
}

fn to_log_odds<const N: usize>(rates: [f64; N]) -> [f64; N] {
    rates.map(|rate| (rate / (1.0 - rate)).ln())
}

fn build_binned_recipe(fields: Value) -> Recipe {
    Recipe { bins: vec!["x:5".into()], ..build_recipe(fields) }
}

#[test]
fn unpenalized_bounded_bins_match_isotonic_regression() {
    // Pooling adjacent violators gives the constrained maximum-likelihood rates.
    let increasing = [0.3, 0.3, 0.6, 0.7, 0.7, 0.1];
    let constant = [0.52, 0.52, 0.52, 0.52, 0.52, 0.1];
    for (fields, rates) in [
        (json!({"lower": [["x", 0.0]]}), increasing),
        (json!({"lower": [[null, 0.0]]}), increasing),
        (json!({"lower": [["x", 0.0]], "references": [["x", "[3, 4)"]]}), increasing),
        (json!({"lower": [["x", 0.0]], "centre": false}), increasing),
        (json!({"upper": [["X", 0.0]]}), [0.525, 0.525, 0.525, 0.525, 0.5, 0.1]),
        (json!({"lower": [["x", 0.0]], "upper": [["x", 0.0]]}), constant),
    ] {
        let recipe = build_binned_recipe(fields);
        let intercept = if recipe.centre { Intercept::Unpenalized } else { Intercept::None };
        let estimator = LogisticRegression::new().no_penalty().intercept(intercept).tol(1e-13);
        let pipeline = Training::read(&build_table(), &recipe).unwrap().fit(&estimator).unwrap();
        let log_odds = predict_log_odds(&pipeline, GRID);
        assert_close(&log_odds, &to_log_odds(rates), 1e-5);

        // The reported coefficients are per bin, against the reference.
        let (mut coefficients, intercepts) = pipeline.compute_unstandardized_coefficients();
        if recipe.centre {
            coefficients.insert(if recipe.references.is_empty() { 0 } else { 2 }, 0.0);
        }
        assert_close(
            &Vec::from_iter(coefficients.iter().map(|w| w + intercepts[0])),
            &log_odds,
            1e-12,
        );
        assert_scorer_matches_predict(&pipeline, &parse_csv(GRID));
    }
}

#[test]
fn penalized_steps_satisfy_the_bound() {
    for min_step in [0.0, 0.25] {
        let pipeline =
            fit_default(&build_table(), &build_binned_recipe(json!({"lower": [["x", min_step]]})));
        let log_odds = predict_log_odds(&pipeline.unwrap(), GRID);
        let steps = Vec::from_iter(log_odds[..5].windows(2).map(|pair| pair[1] - pair[0]));
        assert!(steps.iter().all(|step| *step >= min_step - 1e-12), "{steps:?}");
        assert_close(&steps[3..], &[min_step], 1e-12);
    }
}

#[test]
fn bound_on_a_category_is_against_its_reference() {
    let text = expand_counts("g", &[("a", 10, 10), ("b", 1, 9), ("c", 9, 1)]);
    let predict = |fields| {
        predict_log_odds(&fit_default(&text, &build_recipe(fields)).unwrap(), "g\na\nb\nc\n")
    };
    for name in ["g", "g=b"] {
        let log_odds = predict(json!({"lower": [[name, 0.0]]}));
        assert!(log_odds[1] == log_odds[0] && log_odds[2] > log_odds[0], "{log_odds:?}");
    }
    let log_odds = predict(json!({"lower": [["g", 0.0]], "references": [["g", "c"]]}));
    assert_close(&log_odds, &[0.0; 3], 1e-6);
    // The most frequent level is bounded here, so the next is the reference.
    let log_odds = predict(json!({"upper": [["g=a", 0.0]]}));
    assert_eq!(log_odds[0], log_odds[1]);
}

#[test]
fn bound_that_an_interaction_could_violate_is_rejected() {
    let text = parse_csv(&format!("x,z,g,h,y\n{}\n", generate_rows(1, 100, 2).join("\n")));
    for fields in [
        json!({"bins": ["x:3"], "cross": ["x:g"], "lower": [["x", 0.0]]}),
        json!({"cross": ["x:z"], "lower": [["x", 0.0]]}),
    ] {
        let error = fit_default(&text, &build_recipe(fields)).unwrap_err().to_string();
        assert!(error.contains("cannot bound \"x\""), "{error}");
    }
    let recipe =
        build_recipe(json!({"features": ["g"], "cross": ["x:g"], "upper": [["x:g", 0.0]]}));
    let (coefficients, _) =
        fit_default(&text, &recipe).unwrap().compute_unstandardized_coefficients();
    assert!(coefficients[3..].iter().all(|slope| *slope <= 0.0));
}
