//! Which columns are used, and which spellings are one level.

mod common;

use common::*;
use lr_features::{DropReason, FeatureOptions, Imputation, Plan};

/// Returns why a column of 30 rows that cycle through `values` is dropped.
fn find_drop_reason(name: &str, values: &[&str]) -> Option<DropReason> {
    let rows = (0..30).map(|row| format!("{},{}\n", row % 7, values[row % values.len()]));
    let (csv, options) =
        (format!("x,{name}\n{}", String::from_iter(rows)), FeatureOptions::default());
    let plan = Plan::new(&read_csv(&csv, &options), &options).unwrap();
    plan.dropped_columns.first().map(|(_, reason)| *reason)
}

#[test]
fn identifiers_are_dropped_even_if_they_repeat() {
    for name in ["id", "job_ad_id", "CustomerID", "userid"] {
        assert_eq!(
            find_drop_reason(name, &["101", "205", "317"]),
            Some(DropReason::Identifier),
            "{name}"
        );
    }
    assert_eq!(
        find_drop_reason("contact", &["a@example.com", "b@example.org"]),
        Some(DropReason::Identifier)
    );
}

#[test]
fn measurements_with_similar_names_are_kept() {
    for (name, values) in [
        ("has_id", &["0", "1"][..]),
        ("paid", &["101", "205"]),
        ("room_number", &["1", "2", "3"]),
        ("pipe_id", &["1.25", "2.5"]),
        ("store_id", &["north", "south"]),
    ] {
        assert_eq!(find_drop_reason(name, values), None, "{name}");
    }
}

#[test]
fn counters_dates_and_empty_columns_are_dropped() {
    let counter = Vec::from_iter((1..=30).map(|number| number.to_string()));
    assert_eq!(
        find_drop_reason("n", &Vec::from_iter(counter.iter().map(String::as_str))),
        Some(DropReason::RowCounter)
    );
    assert_eq!(find_drop_reason("day", &["31/01/2024", "01/02/2024"]), Some(DropReason::Date));
    assert_eq!(find_drop_reason("v", &["", "NULL"]), Some(DropReason::Empty));
    assert_eq!(find_drop_reason("Unnamed: 0", &["4", "2"]), Some(DropReason::UnnamedIndex));
}

#[test]
fn spellings_are_merged_and_reported() {
    let (transformers, report) = fit_csv("v\nYes\nYes\n YES\nno\n", &FeatureOptions::default());
    assert_eq!(list_terms(&transformers), ["v=no", "v=Yes"]);
    assert_eq!(report.merges, [("v".to_string(), to_names(&["Yes", "YES"]))]);
}

#[test]
fn levels_that_differ_only_in_case_stay_apart() {
    let (transformers, report) = fit_csv("v\nAA\nAa\naa\n", &FeatureOptions::default());
    assert_eq!(list_terms(&transformers), ["v=AA", "v=Aa", "v=aa"]);
    assert!(report.merges.is_empty());
    let options = FeatureOptions { exact_levels: to_names(&["v"]), ..FeatureOptions::default() };
    assert_eq!(list_terms(&fit_csv("v\nAA\nAa\nBB\n", &options).0), ["v=AA", "v=Aa", "v=BB"]);
}

#[test]
fn codes_with_leading_zeros_are_levels_unless_they_are_declared_numeric() {
    let csv = "v\n0117\n117\n02139\n";
    assert_eq!(
        list_terms(&fit_csv(csv, &FeatureOptions::default()).0),
        ["v=0117", "v=117", "v=02139"]
    );
    let options = FeatureOptions {
        numeric: to_names(&["v"]),
        standardize: false,
        ..FeatureOptions::default()
    };
    assert_eq!(encode_csv(csv, &fit_csv(csv, &options).0, &options), [117.0, 117.0, 2139.0]);
}

#[test]
fn missing_numbers_are_imputed_and_counted() {
    let (csv, options) = (
        "v\n1\nNULL\n2\n-\n9\n",
        FeatureOptions { standardize: false, ..FeatureOptions::default() },
    );
    let (transformers, report) = fit_csv(csv, &options);
    assert_eq!(
        report.imputations,
        [Imputation { column: "v".into(), missing_count: 2, value: 2.0 }]
    );
    assert_eq!(
        encode_csv(csv, &transformers, &options),
        [1.0, 0.0, 2.0, 1.0, 2.0, 0.0, 2.0, 1.0, 9.0, 0.0]
    );
}
