//! A declared type is final, and a model reads new rows by the rules of its training data.

mod common;

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use common::*;
use lr_data::ValueType;
use lr_model::LogisticRegression;
use lr_pipeline::{
    DropReason, InputData, LabeledData, ModelFile, ModelSelectionOptions, Pipeline, Reading,
    Recipe, Training,
};
use serde_json::json;

/// Each of three values has five rows, with 1, 4 and 1 positives.
const RATES: [f64; 3] = [0.2, 0.8, 0.2];
const LABELS: [i64; 15] = [1, 0, 0, 0, 0, 1, 1, 1, 1, 0, 1, 0, 0, 0, 0];

fn repeat_values<T: Copy>(values: [T; 3]) -> Vec<T> {
    values.into_iter().flat_map(|value| [value; 5]).collect()
}

/// Returns a frame of `columns` and `y`, in two record batches.
fn build_frame(columns: Vec<(&str, ArrayRef)>) -> InputData {
    let labels = ("y", Arc::new(Int64Array::from(LABELS.to_vec())) as ArrayRef);
    let batch = RecordBatch::try_from_iter(columns.into_iter().chain([labels])).unwrap();
    InputData::from_record_batches(
        "frame",
        &batch.schema(),
        &[batch.slice(0, 7), batch.slice(7, 8)],
    )
    .unwrap()
}

/// Returns the unpenalized model, after saving and loading it.
fn fit_saturated(data: &InputData, recipe: Recipe) -> Pipeline {
    let training =
        Training::read(data.clone(), &Recipe { reference_levels: true, ..recipe }).unwrap();
    let json = training.fit(&LogisticRegression::new().no_penalty()).unwrap().to_json();
    ModelFile::from_json("model", json.as_bytes()).unwrap().into_pipeline("model").unwrap()
}

fn predict_rates(pipeline: &Pipeline, data: impl Into<InputData>) -> Vec<f64> {
    let predictions = pipeline.predict(data, &Reading::default()).unwrap();
    assert_eq!(predictions.unseen, []);
    predictions.probabilities.chunks(2).map(|row| row[1]).collect()
}

#[test]
fn dictionaries_and_strings_are_levels_whatever_they_look_like() {
    let keys = Int32Array::from(repeat_values([0, 1, 2]));
    let dictionary =
        DictionaryArray::<Int32Type>::new(keys, Arc::new(Int64Array::from(vec![1, 2, 3, 99])));
    let arrays: [ArrayRef; 6] = [
        Arc::new(dictionary),
        Arc::new(StringArray::from(repeat_values(["02139", "2139", "10001"]))),
        Arc::new(StringArray::from(repeat_values(["1", "2", "3"]))),
        Arc::new(StringArray::from(repeat_values(["AA", "Aa", "aa"]))),
        Arc::new(StringViewArray::from(repeat_values([Some("NA"), None, Some("ZA")]))),
        Arc::new(LargeStringArray::from(repeat_values([Some("a "), Some("a"), Some("")]))),
    ];
    for array in arrays {
        let frame = build_frame(vec![("v", array)]);
        let pipeline = fit_saturated(&frame, build_recipe(json!({})));
        assert_eq!((pipeline.terms().len(), pipeline.label_type()), (2, Some(&ValueType::Integer)));
        assert_close(&predict_rates(&pipeline, frame), &repeat_values(RATES), 1e-6);
    }
}

#[test]
fn a_typed_model_finds_its_levels_in_a_text_file() {
    let strings = Arc::new(StringArray::from(repeat_values([Some("NA"), None, Some("ZA")])));
    let pipeline = fit_saturated(&build_frame(vec![("v", strings)]), build_recipe(json!({})));
    assert_close(&predict_rates(&pipeline, &parse_csv("v,w\nNA,1\n,1\nZA,1\n")), &RATES, 1e-6);

    let floats = Arc::new(Float64Array::from(repeat_values([1.0, 2.5, 3.0])));
    let pipeline = fit_saturated(
        &build_frame(vec![("v", floats)]),
        build_recipe(json!({"categorical": ["v"]})),
    );
    assert_close(&predict_rates(&pipeline, &parse_csv("v\n1.000\n2.50\n3\n")), &RATES, 1e-6);

    let flags = Arc::new(BooleanArray::from(repeat_values([false, true, false])));
    let pipeline = fit_saturated(&build_frame(vec![("v", flags)]), build_recipe(json!({})));
    assert_eq!(pipeline.terms(), ["v"]);
    assert_close(&predict_rates(&pipeline, &parse_csv("v\nFalse\nTRUE\nfalse\n")), &RATES, 1e-6);
}

#[test]
fn a_text_model_applies_its_stored_rules_to_typed_strings() {
    let text = expand_counts("v", &[("Yes", 1, 4), ("NA", 4, 1), ("no", 1, 4)]);
    let pipeline = fit_saturated(&(&text).into(), build_recipe(json!({})));
    let strings = Arc::new(StringArray::from(repeat_values([" YES", "?", "No."])));
    assert_close(
        &predict_rates(&pipeline, build_frame(vec![("v", strings)])),
        &repeat_values(RATES),
        1e-6,
    );
}

#[test]
fn a_model_remembers_its_decimal_separator() {
    let text = parse_csv("v;y\n0,5;0\n0,5;1\n0,5;0\n1.250,0;1\n1.250,0;1\n1.250,0;0\n");
    let pipeline = fit_saturated(&(&text).into(), build_recipe(json!({})));
    assert_close(&predict_rates(&pipeline, &parse_csv("v;w\n1.250;a\n")), &[2.0 / 3.0], 1e-6);
}

#[test]
fn strings_that_are_mostly_numbers_need_an_option() {
    let frame =
        build_frame(vec![("v", Arc::new(StringArray::from(repeat_values(["1.5", "?", "2.5"]))))]);
    let message =
        Training::read(frame.clone(), &build_recipe(json!({}))).err().unwrap().to_string();
    assert!(
        message.contains(r#"`numeric`="v""#) && message.contains(r#"`categorical`="v""#),
        "{message}"
    );
    let list_terms = |fields| {
        Training::read(frame.clone(), &build_recipe(fields))
            .unwrap()
            .fit(&LogisticRegression::new())
            .unwrap()
            .terms()
    };
    assert_eq!(list_terms(json!({"numeric": ["v"]})), ["v", "v missing"]);
    assert_eq!(list_terms(json!({"conventions": {"missing": ["?"]}})), ["v", "v missing"]);
    assert_eq!(list_terms(json!({"categorical": ["v"]})), ["v=1.5", "v=2.5", "v=?"]);
}

#[test]
fn timestamps_indices_and_lists_are_dropped_and_listed() {
    let lists =
        ListArray::from_iter_primitive::<Int32Type, _, _>((0..15).map(|value| Some([Some(value)])));
    let frame = build_frame(vec![
        ("wait", Arc::new(DurationMillisecondArray::from(repeat_values([1500, 2000, 500])))),
        ("when", Arc::new(TimestampNanosecondArray::from_iter_values(0..15))),
        ("__null_dask_index__", Arc::new(Int64Array::from(repeat_values([4, 9, 2])))),
        ("tags", Arc::new(lists)),
    ]);
    let training = Training::read(frame, &build_recipe(json!({"standardize": false}))).unwrap();
    let reasons = training.preprocessing_report().dropped_columns.iter().map(|(_, reason)| *reason);
    assert_eq!(
        Vec::from_iter(reasons),
        [DropReason::Date, DropReason::Identifier, DropReason::UnsupportedType]
    );
    let pipeline = training.fit(&LogisticRegression::new()).unwrap();
    let in_seconds = fit_default(
        &expand_counts("wait", &[("1.5", 1, 4), ("2", 4, 1), ("0.5", 1, 4)]),
        &build_recipe(json!({"standardize": false})),
    );
    assert_close(
        &pipeline.compute_unstandardized_coefficients().0,
        &in_seconds.unwrap().compute_unstandardized_coefficients().0,
        1e-9,
    );
}

#[test]
fn a_holdout_counts_its_unseen_levels() {
    let rows = (0..20).map(|row| format!("level {row},{}\n", row % 2));
    let (text, recipe) = (
        parse_csv(&format!("v,y\n{}", String::from_iter(rows))),
        build_recipe(json!({"categorical": ["v"]})),
    );
    let options = ModelSelectionOptions { holdout: Some(0.3), ..ModelSelectionOptions::default() };
    let result = LabeledData::read(&text, &recipe)
        .unwrap()
        .fit(&LogisticRegression::new(), &options)
        .unwrap();
    assert_eq!(result.held_out.unwrap().evaluation.unseen, [("v".to_string(), 6)]);
}

#[test]
fn model_does_not_depend_on_the_batch_size() {
    const ROW_COUNT: usize = 10_000;
    let build_column = |get_value: fn(usize) -> Option<f64>| {
        Arc::new(Float64Array::from_iter((0..ROW_COUNT).map(get_value))) as ArrayRef
    };
    let batch = RecordBatch::try_from_iter([
        ("x", build_column(|row| (row % 11 > 0).then(|| (row as f64).sin()))),
        ("z", build_column(|row| Some((0.7 * row as f64).cos() + 3.0))),
        ("w", build_column(|row| Some(1.0 + (row % 3) as f64))),
        ("y", build_column(|row| Some(f64::from((1.1 * row as f64).sin() > 0.2)))),
    ])
    .unwrap();
    let fit_in_batches = |batch_rows: usize| {
        let starts = (0..ROW_COUNT).step_by(batch_rows);
        let batches = Vec::from_iter(
            starts.map(|start| batch.slice(start, batch_rows.min(ROW_COUNT - start))),
        );
        let data = InputData::from_record_batches("frame", &batch.schema(), &batches).unwrap();
        let recipe = build_recipe(json!({"polynomial": 2, "weights": "w"}));
        Training::read(data, &recipe).unwrap().fit(&LogisticRegression::new()).unwrap().to_json()
    };
    let expected = fit_in_batches(ROW_COUNT);
    for batch_rows in [777, 4096, 5000] {
        assert_eq!(fit_in_batches(batch_rows), expected, "batches of {batch_rows} rows");
    }
}
