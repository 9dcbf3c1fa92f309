//! Every odds ratio equals the comparison of predictions that it names.

mod common;

use common::*;
use lr_data::Text;
use lr_model::{Inquiry, Intercept, LogisticRegression};
use lr_pipeline::{Pipeline, Reading, Training};
use serde_json::json;

fn generate_table(class_count: usize) -> Text {
    parse_csv(&format!("x,z,g,h,y\n{}\n", generate_rows(2, 600, class_count).join("\n")))
}

/// Evaluates a comparison's text with `predict`, as the log odds ratio of `class` against class 0.
/// Variables that it does not name keep arbitrary values.
fn evaluate_comparison(pipeline: &Pipeline, comparison: &str, class: usize) -> f64 {
    let comparison = comparison.trim_start_matches("ratio of odds ratios: ");
    let (changes, conditions) = comparison.split_once(", at ").unwrap_or((comparison, ""));
    let changes =
        Vec::from_iter(changes.split(", by ").map(|text| text.split_once(" vs ").unwrap()));
    let evaluate_corner = |mask: u32| {
        let mut cells = [("x", "2003"), ("z", "1.25"), ("g", "c"), ("h", "q")]
            .map(|(name, cell)| (name, cell.to_string()));
        let sides = changes
            .iter()
            .enumerate()
            .map(|(bit, (a, b))| if mask >> bit & 1 == 0 { *a } else { *b });
        for setting in sides.flat_map(|side| side.split(" & ")).chain(conditions.split(", ")) {
            for (_, cell) in cells.iter_mut().filter(|(name, _)| setting.starts_with(name)) {
                match &setting[1..] {
                    "" => {}
                    " + 1" => *cell = (cell.parse::<f64>().unwrap() + 1.0).to_string(),
                    level => *cell = level.strip_prefix('=').unwrap().into(),
                }
            }
        }
        let row = parse_csv(&format!("x,z,g,h\n{}\n", cells.map(|(_, cell)| cell).join(",")));
        let p = pipeline.predict(&row, &Reading::default()).unwrap().probabilities;
        (p[class] / p[0]).ln() * if mask.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 }
    };
    (0..1 << changes.len()).map(evaluate_corner).sum()
}

fn list_recipes() -> Vec<serde_json::Value> {
    vec![
        json!({}),
        json!({"references": [["g", "b"]]}),
        json!({"cross": ["g:h", "z:g"]}),
        json!({"cross": ["g:h", "z:g", "z:h", "z:g:h"], "references": [["h", "q"]]}),
        json!({"features": ["x", "g"], "cross": ["g:h", "z:g"]}),
        json!({"features": ["x"], "cross": ["g:h"]}),
    ]
}

#[test]
fn penalized_odds_ratios_match_their_comparisons() {
    for fields in list_recipes() {
        let pipeline = fit_default(&generate_table(2), &build_recipe(fields)).unwrap();
        let odds_ratios = pipeline.compute_odds_ratios();
        assert_eq!(odds_ratios.len(), pipeline.terms().len());
        for odds in odds_ratios {
            let Some(odds_ratio) = odds.odds_ratio else {
                assert_eq!(odds.comparison, "reference");
                continue;
            };
            assert_close(
                &[odds_ratio.ln()],
                &[evaluate_comparison(&pipeline, &odds.comparison, 1)],
                1e-9,
            );
        }
    }
}

#[test]
fn summary_odds_ratios_match_their_comparisons() {
    let unpenalized = LogisticRegression::new().no_penalty();
    let estimators = [
        (LogisticRegression::new(), false),
        (unpenalized.clone(), true),
        (unpenalized.intercept(Intercept::None), false),
    ];
    for (fields, class_count) in list_recipes().into_iter().zip([2, 3].into_iter().cycle()) {
        for (estimator, reference_levels) in &estimators {
            let mut recipe = build_recipe(fields.clone());
            (recipe.reference_levels, recipe.centre) = (*reference_levels, *reference_levels);
            let training = Training::read(&generate_table(class_count), &recipe).unwrap();
            let (summary, pipeline) = training.summary(estimator, &Inquiry::default()).unwrap();
            let terms = summary.terms.iter().filter(|term| term.name != "intercept");
            for term in terms.filter(|term| term.comparison.as_deref() != Some("reference")) {
                let comparison = term.comparison.as_deref().unwrap();
                let expected =
                    evaluate_comparison(&pipeline, comparison, term.class.parse().unwrap());
                assert_close(&[term.odds_ratio.unwrap().ln()], &[expected], 1e-8);
            }
        }
    }
}

#[test]
fn levels_on_both_sides_of_the_reference_keep_their_odds_ratios() {
    let text = expand_counts("g", &[("a", 2, 6), ("b", 3, 1), ("c", 4, 4)]);
    let mut recipe = build_recipe(json!({"references": [["g", "b"]]}));
    recipe.reference_levels = true;
    let estimator = LogisticRegression::new().no_penalty();
    let training = Training::read(&text, &recipe).unwrap();
    let terms = training.summary(&estimator, &Inquiry::default()).unwrap().0.terms;
    // The odds are 1/3, 3 and 1.
    for (name, expected) in [("g=a", 1.0 / 9.0), ("g=c", 1.0 / 3.0)] {
        let term = terms.iter().find(|term| term.name == name).unwrap();
        assert_eq!(term.comparison, Some(format!("{name} vs g=b")));
        assert_close(&[term.odds_ratio.unwrap()], &[expected], 1e-8);
    }
}

#[test]
fn interval_is_independent_of_the_coding() {
    let text = expand_counts("g", &[("a", 2, 6), ("b", 3, 1)]);
    let estimator = LogisticRegression::new().no_penalty().intercept(Intercept::None);
    let training = Training::read(&text, &build_recipe(json!({"centre": false}))).unwrap();
    let term = training.summary(&estimator, &Inquiry::default()).unwrap().0.terms.remove(1);
    assert_eq!(term.comparison.unwrap(), "g=b vs g=a");
    // Woolf's variance is 1/2 + 1/6 + 1/3 + 1/1.
    let margin = (1.959963984540054 * 2_f64.sqrt()).exp();
    let actual = [term.odds_ratio, term.odds_lower, term.odds_upper].map(Option::unwrap);
    assert_close(&actual, &[9.0, 9.0 / margin, 9.0 * margin], 1e-8);
}

#[test]
fn term_that_cannot_change_alone_has_no_odds_ratio() {
    for fields in
        [json!({"polynomial": 2, "hash": ["h:4"]}), json!({"centres": 2, "frequency": ["h"]})]
    {
        let pipeline = fit_default(&generate_table(2), &build_recipe(fields)).unwrap();
        let terms = pipeline.compute_odds_ratios().into_iter().map(|odds| odds.term);
        assert_eq!(Vec::from_iter(terms), ["g=a", "g=b", "g=c"]);
    }
    assert_eq!(
        fit_default(&generate_table(3), &build_recipe(json!({}))).unwrap().compute_odds_ratios(),
        []
    );
}
