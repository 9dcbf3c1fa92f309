//! Frequency weights, sampling weights, trials and incomplete rows in a summary.

mod common;

use common::*;
use lr_data::Text;
use lr_model::{Dataset, Inquiry, LogisticRegression};
use lr_pipeline::Error;
use serde_json::json;

/// `x`, `y` and the weight of each row.
const SURVEY_ROWS: [(u32, u32, f64); 8] = [
    (0, 1, 0.5),
    (0, 0, 1.25),
    (0, 0, 2.0),
    (0, 1, 0.75),
    (1, 1, 3.0),
    (1, 0, 0.25),
    (1, 1, 1.5),
    (1, 0, 1.0),
];

fn build_survey(scale: f64) -> Text {
    let rows = SURVEY_ROWS.map(|(x, y, weight)| format!("{x},{y},{:e}\n", weight * scale));
    parse_csv(&format!("x,y,w\n{}", rows.concat()))
}

/// The log-odds of the weighted mean at `x`, and its linearized variance `Σ(w·(y − p))² / (W·p·(1 − p))²`.
fn estimate_group(x: u32) -> (f64, f64) {
    let rows = || SURVEY_ROWS.iter().filter(|row| row.0 == x).map(|&(_, y, w)| (f64::from(y), w));
    let total: f64 = rows().map(|(_, w)| w).sum();
    let p = rows().map(|(y, w)| y * w).sum::<f64>() / total;
    let meat: f64 = rows().map(|(y, w)| (w * (y - p)).powi(2)).sum();
    ((p / (1.0 - p)).ln(), meat / (total * p * (1.0 - p)).powi(2))
}

#[test]
fn design_based_errors_match_closed_form_at_any_scale() {
    let [(base, base_variance), (other, other_variance)] = [0, 1].map(estimate_group);
    let expected = [other - base, (8.0 / 7.0 * (base_variance + other_variance)).sqrt()];
    for scale in [1.0, 1e-30, 1e6, 1e30] {
        let (table_summary, _) =
            summarize(&build_survey(scale), build_recipe(json!({"sampling_weights": "w"})))
                .unwrap();
        let (x, weights) =
            (SURVEY_ROWS.map(|row| [f64::from(row.0)]), SURVEY_ROWS.map(|row| row.2 * scale));
        let data = Dataset::new(&x, &SURVEY_ROWS.map(|row| row.1)).unwrap().weights(&weights);
        let options = Inquiry { sampling_weights: true, ..Inquiry::default() };
        let (matrix_summary, _) =
            LogisticRegression::new().no_penalty().summary(&data, &options).unwrap();
        for summary in [table_summary, matrix_summary] {
            let slope = &summary.terms[1];
            assert_close(&[slope.estimate.unwrap(), slope.std_error.unwrap()], &expected, 1e-8);
            assert_eq!(
                (summary.errors, summary.residual_df, summary.fit),
                ("design-based", Some(6), None)
            );
            // R's qt(0.975, 6).
            assert_close(
                &[(slope.upper.unwrap() - expected[0]) / expected[1]],
                &[2.44691185114497],
                1e-8,
            );
        }
    }
}

#[test]
fn too_few_clusters_withhold_p_values() {
    let recipe = build_recipe(json!({"sampling_weights": "w", "groups": "y", "features": ["x"]}));
    let (summary, _) = summarize(&build_survey(1.0), recipe).unwrap();
    assert_eq!(summary.residual_df, Some(0));
    assert!(
        summary
            .terms
            .iter()
            .all(|term| term.estimate.is_some() && term.p_value.or(term.lower).is_none())
    );
    assert!(summary.withheld[0].contains("no p-values"));
}

#[test]
fn fractional_frequency_weight_is_rejected_with_its_location() {
    let recipe = build_recipe(json!({"weights": "w"}));
    let Err(Error::FractionalWeight(error)) = summarize(&build_survey(2.0), recipe.clone()) else {
        panic!()
    };
    assert!(error.to_string().contains("line 3, column \"w\""));
    assert!(
        error.to_string().contains("whole frequency weights") && !error.to_string().contains("--")
    );
    assert!(summarize(&build_survey(4.0), recipe.clone()).is_ok());
    assert!(fit_default(&build_survey(1.0), &recipe).is_ok());

    let data = Dataset::new(&[[0.0], [1.0]], &[0, 1]).unwrap().weights(&[1.0, 0.5]);
    let error =
        LogisticRegression::new().no_penalty().summary(&data, &Inquiry::default()).unwrap_err();
    assert_eq!(error, lr_model::Error::FractionalWeight { row: 1, weight: 0.5 });
}

#[test]
fn fractional_successes_and_trials_are_rejected() {
    for (rows, location) in
        [("0,0.25,8\n1,0.75,4", "line 2, column \"y\""), ("0,2,8\n1,3,4.5", "line 3, column \"n\"")]
    {
        let error = fit_default(
            &parse_csv(&format!("x,y,n\n{rows}\n")),
            &build_recipe(json!({"trials": "n"})),
        );
        let message = error.unwrap_err().to_string();
        assert!(message.contains(location) && message.contains("whole numbers"), "{message}");
    }
    let x = [[0.0], [1.0]];
    assert!(Dataset::from_trials(&x, &[0.25, 0.75], &[8.0, 4.0]).is_err());
    assert!(Dataset::from_trials(&x, &[2.0, 3.0], &[8.0, 4.5]).is_err());
    assert!(Dataset::from_trials(&x, &[2.0, 0.1 * 3.0 * 10.0], &[8.0, 4.0]).is_ok());
}

#[test]
fn losing_a_class_to_incomplete_rows_names_the_columns() {
    for (csv, fields, consequence) in [
        ("a,b,c,y\n1,1,1,0\n2,5,2,0\n3,,1,1\n,,3,1\n", json!({}), "only the class \"0\" remains"),
        (
            "a,b,c,y\n1,1,2,0\n2,5,2,0\n3,,1,1\n,,3,1\n",
            json!({"trials": "c"}),
            "only the class \"failure\" remains",
        ),
        ("a,b,c,y\n,1,1,0\n2,,2,0\n3,,1,1\n", json!({}), "no rows to fit"),
    ] {
        let message = summarize(&parse_csv(csv), build_recipe(fields)).unwrap_err().to_string();
        let expected_columns = "missing values in \"b\" (2 missing), \"a\" (1 missing)\n";
        assert!(message.contains(consequence) && message.contains(expected_columns), "{message}");
    }
    let error = summarize(&parse_csv("a,y\n1,0\n2,0\n,0\n"), build_recipe(json!({}))).unwrap_err();
    assert!(error.to_string().contains("the target has only one class"));
}

#[test]
fn robust_errors_of_trials_count_rows_without_successes() {
    let x = [[0.0], [1.0], [2.0], [3.0], [4.0]];
    let data = Dataset::from_trials(&x, &[2.0, 0.0, 3.0, 0.0, 5.0], &[5.0; 5]).unwrap();
    let compute_error = |options: Inquiry| {
        let (summary, _) = LogisticRegression::new().no_penalty().summary(&data, &options).unwrap();
        summary.terms[1].std_error.unwrap()
    };
    let robust = compute_error(Inquiry { robust: true, ..Inquiry::default() });
    // With one cluster per row, only the factor G / (G − 1) differs.
    let clustered =
        compute_error(Inquiry { clusters: Some(&[0, 1, 2, 3, 4]), ..Inquiry::default() });
    assert_close(&[robust], &[clustered * 0.8_f64.sqrt()], 1e-10);
}
