//! Adding rows of weight zero changes no result.

mod common;

use common::*;
use lr_data::{ChunkedTable, ColumnRequest, InputData, ReadOptions, Text};
use lr_metrics::{Goal, Metric};
use lr_model::{Inquiry, LogisticRegression};
use lr_pipeline::{
    EvaluateOptions, GridSpec, LabeledData, ModelSelectionOptions, Recipe, StreamConfig, Training,
};
use serde_json::{Value, json};

const HEADER: &str = "x,z,g,h,y,w,site,day,note\n";
const EXTREME_CELLS: [&str; 12] = [
    "999999999",
    "-1e300",
    "1e20",
    "0",
    "0.5",
    "",
    "NA",
    "A",
    "unknown",
    "\"1,5\"",
    "2024-01-31",
    "7",
];

/// The same weighted rows, without and with rows of weight zero between them.
fn generate_tables(seed: u64, row_count: usize, class_count: usize) -> [String; 2] {
    let (mut random, [mut clean, mut padded]) = (Random(!seed), [HEADER; 2].map(String::from));
    // In some tables the rows of weight zero are the majority.
    let padding_probability = [0.1, 0.7][seed as usize % 2];
    for cells in generate_rows(seed, row_count, class_count) {
        while random.draw_uniform() < padding_probability {
            let mut cells = [(); 9].map(|()| random.choose(&EXTREME_CELLS));
            cells[5] = random.choose(&["0", "0.0", "-0"]);
            padded += &(cells.join(",") + "\n");
        }
        let (weight, site, day) =
            (1 + random.draw_index(3), random.draw_index(12), random.draw_index(40));
        let row = format!(
            "{cells},{weight},s{site},{day},{}\n",
            random.choose(&["good buy", "bad buy", "", "good"])
        );
        clean += &row;
        padded += &row;
    }
    [clean, padded]
}

fn build_weighted_recipe(fields: Value) -> Recipe {
    Recipe { weights: Some("w".into()), ..build_recipe(fields) }
}

/// Every result of a fit, an evaluation, a path and a summary, as JSON.
fn compute_results(
    open: impl Fn() -> InputData,
    recipe: &Recipe,
    procedure: &ModelSelectionOptions,
) -> Value {
    let estimator = LogisticRegression::new();
    let fitted = LabeledData::read(open(), recipe).unwrap().fit(&estimator, procedure).unwrap();
    let options = EvaluateOptions { feature_importances: true, ..EvaluateOptions::default() };
    let evaluation = fitted.best().evaluate(open(), &options).unwrap();
    let path = Training::read(open(), recipe).unwrap().path(&estimator, &[0.01, 1.0]).unwrap();
    let summary_recipe = Recipe {
        features: ["x", "z", "g", "h"].map(String::from).into(),
        groups: recipe.groups.clone(),
        complete_rows: true,
        reference_levels: true,
        ..build_weighted_recipe(json!({}))
    };
    let training = Training::read(open(), &summary_recipe).unwrap();
    let options = Inquiry { robust: true, effects: true, ..Inquiry::default() };
    let (summary, _) = training.summary(&estimator.no_penalty(), &options).unwrap();
    json!({
        "fit": fitted.to_json(),
        "model": serde_json::from_str::<Value>(&fitted.best().to_json()).unwrap(),
        "evaluation": [evaluation.to_json(), json!(evaluation.feature_importances)],
        "path": Vec::from_iter(path.iter().map(|pipeline| pipeline.group_coefficients_by_output())),
        "summary": training.preprocessing_report().added_to(json!(summary)),
    })
}

#[test]
fn results_in_memory_are_identical() {
    let recipes = [
        json!({}),
        json!({"bins": ["x:4"], "frequency": ["site"], "text": ["note"], "cross": ["z:g"], "min_count": 12.0}),
        json!({"polynomial": 2, "centres": 3, "class_weights": "balanced"}),
        json!({"groups": "site"}),
        json!({"time": "day"}),
        json!({"sampling": {"resample": "under", "bags": 3}}),
    ];
    for seed in 0..24 {
        let (fields, class_count) = (&recipes[seed / 4], 2 + seed / 2 % 2);
        let recipe = build_weighted_recipe(fields.clone());
        let tuning = GridSpec {
            cs: Vec::new(),
            count: 3,
            l1_ratios: vec![0.0],
            metric: Metric::LogLoss,
            one_standard_error: false,
        };
        let procedure = ModelSelectionOptions {
            holdout: Some(0.25),
            tuning: recipe.sampling.bags.is_none().then_some(tuning),
            goal: (class_count == 2).then_some(Goal::F1),
            folds: 3,
            warm_start: None,
        };
        let [expected, actual] = generate_tables(seed as u64, 200, class_count).map(|csv| {
            let text = parse_csv(&csv);
            compute_results(|| (&text).into(), &recipe, &procedure)
        });
        assert_eq!(actual, expected, "seed {seed}");
    }
}

/// Compares two JSON trees, with a tolerance for numbers, and without the solver's diagnostics.
fn assert_json_close(actual: &Value, expected: &Value, path: &str) {
    match (actual, expected) {
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).for_each(|(a, b)| assert_json_close(a, b, path));
        }
        (Value::Object(a), Value::Object(b)) if a.len() == b.len() => {
            for key in
                a.keys().filter(|key| !["gap", "iterations", "solver"].contains(&key.as_str()))
            {
                assert_json_close(&a[key], &b[key], &format!("{path}/{key}"));
            }
        }
        _ => match actual.as_f64().zip(expected.as_f64()) {
            Some((a, b)) => {
                assert!((a - b).abs() <= 1e-6 * b.abs().max(1.0), "{path}: {a} and {b}")
            }
            None => assert_eq!(actual, expected, "{path}"),
        },
    }
}

/// Rows are chunked differently in the two files, so sums agree only to rounding.
#[test]
fn results_out_of_core_agree() {
    let directory = tempfile::tempdir().unwrap();
    let recipe = build_weighted_recipe(
        json!({"bins": ["day:4"], "cross": ["z:g"], "ignore": ["site", "note"]}),
    );
    let [expected, actual] = generate_tables(1, 120_000, 2).map(|csv| {
        let path = directory.path().join("rows.csv");
        std::fs::write(&path, csv).unwrap();
        let open = || {
            InputData::open(std::slice::from_ref(&path), Some(lr_data::MIN_MEMORY_BYTES)).unwrap()
        };
        let (conventions, rules) = (&recipe.conventions, &Default::default());
        let options =
            ReadOptions { conventions, rules, request_column: &|_, _| ColumnRequest::Values };
        assert!(!ChunkedTable::read(&open(), options).unwrap().is_in_memory());
        compute_results(open, &recipe, &ModelSelectionOptions::default())
    });
    assert_json_close(&actual, &expected, "");
}

#[test]
fn online_learning_is_identical() {
    let directory = tempfile::tempdir().unwrap();
    let recipe = build_weighted_recipe(json!({"features": ["x", "z"]}));
    let [expected, actual] = generate_tables(3, 200, 2).map(|csv| {
        let path = directory.path().join("rows.csv");
        std::fs::write(&path, csv).unwrap();
        let stream =
            StreamConfig { paths: vec![path], recipe: recipe.clone(), classes: Vec::new() };
        stream
            .learn(None, &LogisticRegression::new(), true, |_| Ok(()))
            .unwrap()
            .pipeline()
            .to_json()
    });
    assert_eq!(actual, expected);
}

#[test]
fn row_with_zero_trials_is_ignored() {
    let [expected, actual] = ["", "999999999,new,0,0\n"].map(|extra_row| {
        let text: Text = parse_csv(&format!("x,g,y,n\n0,a,2,8\n1,a,3,4\n1,b,1,4\n{extra_row}"));
        fit_default(&text, &build_recipe(json!({"trials": "n"}))).unwrap().to_json()
    });
    assert_eq!(actual, expected);
}

#[test]
fn all_zero_weights_are_an_error() {
    let error = fit_default(&parse_csv("x,y,w\n0,0,0\n1,1,0\n"), &build_weighted_recipe(json!({})));
    assert!(error.unwrap_err().to_string().contains("column \"w\": every weight is zero"));
}
