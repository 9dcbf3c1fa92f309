//! What the command makes of text tables that are easy to misread.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// Runs the command with `contents` as `t.csv`. Returns its standard output, or its error message.
fn run_on_file(contents: impl AsRef<[u8]>, command_lines: &[&str]) -> Result<String, String> {
    let (directory, mut stdout) = (TempDir::new().unwrap(), Vec::new());
    std::fs::write(directory.path().join("t.csv"), contents).unwrap();
    for line in command_lines {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lrkit"));
        let output = command.args(line.split(' ')).current_dir(&directory).output().unwrap();
        if !output.status.success() {
            assert_eq!(output.status.code(), Some(1), "{output:?}");
            return Err(String::from_utf8(output.stderr).unwrap());
        }
        stdout = output.stdout;
    }
    Ok(String::from_utf8(stdout).unwrap())
}

#[track_caller]
fn fit_table(contents: impl AsRef<[u8]>, options: &str) -> Value {
    let line = format!("fit t.csv --target y --json {options}");
    serde_json::from_str(&run_on_file(contents, &[line.trim()]).unwrap()).unwrap()
}

/// Returns a table in which each of `cells` occurs ten times, with both classes.
fn create_table(header: &str, cells: &[&str]) -> String {
    let rows: String = cells.iter().map(|cell| format!("{cell},0\n{cell},1\n")).collect();
    format!("{header},y\n{}", rows.repeat(5))
}

#[test]
fn missing_numbers_are_imputed_and_counted() {
    let cells = ["1", "3", "-999.0", "NaN", "NULL", "N/A", "#N/A", "None", ".", "-"];
    let fit = fit_table(create_table("x", &cells), "--missing -999");
    assert_eq!(fit["features"], json!(["x", "x missing"]));
    assert_eq!(fit["imputed"], json!([{"column": "x", "count": 80, "value": 2.0}]));
}

#[test]
fn a_spreadsheets_lookup_error_is_not_a_class() {
    let table = "x,y\n1,no\n2,yes\n3,#N/A\n4,no\n";
    let fit = fit_table(table, "");
    assert_eq!((&fit["classes"], &fit["rows_without_target"]), (&json!(["no", "yes"]), &json!(1)));
    assert_eq!(fit_table(table, "--not-missing #N/A")["classes"], json!(["#N/A", "no", "yes"]));
}

#[test]
fn codes_with_leading_zeros_are_distinct_levels() {
    let table = create_table("x", &["0117", "117", "02139"]);
    let mut features = fit_table(&table, "")["features"].as_array().unwrap().clone();
    features.sort_by_key(Value::to_string);
    assert_eq!(features, ["x=0117", "x=02139", "x=117"]);
    assert_eq!(fit_table(&table, "--numeric x")["features"], json!(["x"]));
}

#[test]
fn case_is_merged_unless_one_level_would_remain_or_levels_are_exact() {
    let count_levels = |cells: &[&str], options| {
        fit_table(create_table("x", cells), options)["features"].as_array().unwrap().len()
    };
    assert_eq!(count_levels(&["AA", "Aa", "aa"], ""), 3);
    assert_eq!(count_levels(&["Yes", "YES", "No"], ""), 2);
    assert_eq!(count_levels(&["Yes", "YES", "No"], "--exact-levels x"), 3);
}

#[test]
fn na_among_two_letter_codes_is_ambiguous_where_it_would_drop_rows() {
    let table = "x,y\n1,EU\n2,AS\n3,NA\n4,EU\n2,NA\n".to_string();
    let message = run_on_file(&table, &["fit t.csv --target y"]).unwrap_err();
    let parts = ["line 4, column \"y\"", "--missing \"NA\"", "--not-missing \"NA\""];
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    assert_eq!(fit_table(&table, "--not-missing NA")["classes"], json!(["AS", "EU", "NA"]));
    assert_eq!(fit_table(&table, "--missing NA")["rows_without_target"], 2);

    let table = create_table("region", &["EU", "AS", "NA"]);
    let message = run_on_file(&table, &["summary t.csv --target y"]).unwrap_err();
    assert!(message.contains("--not-missing \"NA\""), "{message}");
    let summary = run_on_file(&table, &["summary t.csv --target y --not-missing NA"]).unwrap();
    assert!(summary.contains("region=NA"), "{summary}");
}

#[test]
fn identifiers_that_repeat_are_left_out_and_listed() {
    let cells = ["11,384,ann@example.com,1", "12,385,bob@example.com,2"];
    let fit = fit_table(create_table("id,job_ad_id,contact,x", &cells), "");
    assert_eq!(fit["features"], json!(["x"]));
    let expected =
        ["id", "job_ad_id", "contact"].map(|name| json!({"column": name, "reason": "an id"}));
    assert_eq!(fit["left_out"], json!(expected));
}

#[test]
fn a_stated_encoding_is_used_shown_and_stored() {
    let table = b"x,y\n1,\xE4\xE0\n2,\xED\xE5\xF2\n3,\xED\xE5\xF2\n";
    let fit = fit_table(table, "--encoding cp1251");
    assert_eq!(
        (&fit["classes"], &fit["encoding"]),
        (&json!(["нет", "да"]), &json!("windows-1251"))
    );
    let fit_line = "fit t.csv --target y --encoding cp1251 -o m.json";
    assert!(run_on_file(table, &[fit_line]).unwrap().contains("windows-1251"));
    assert!(
        run_on_file(table, &[fit_line, "predict m.json t.csv --keep y"]).unwrap().contains("\nда,")
    );
    assert!(fit_table(table, "")["encoding"].is_string());
    let message = run_on_file(table, &["fit t.csv --target y --encoding utf-8"]).unwrap_err();
    assert!(message.contains("line 2: the text is not valid UTF-8"), "{message}");
}

#[test]
fn row_names_from_r_are_an_index() {
    let fit = fit_table("\"x\" \"y\"\n\"1\" 0.5 \"a\"\n\"2\" 2 \"b\"\n\"3\" 1 \"a\"\n", "");
    assert_eq!(fit["features"], json!(["x"]));
    assert_eq!(fit["left_out"], json!([{"column": "", "reason": "an unnamed index"}]));
}

#[test]
fn stray_quotes_are_refused_with_both_lines() {
    let table = "x,note,y\n1,a,0\n2,\"b,1\n3,c,0\n4,d\",1\n5,e,0\n";
    let message = run_on_file(table, &["fit t.csv --target y"]).unwrap_err();
    assert!(message.contains("line 3: a quote here and one on line 5"), "{message}");
}

#[test]
fn predictions_quote_their_text_and_have_distinct_column_names() {
    let table = "x,p_1,prediction,y\n0,\"a,\"\"b\"\"\",=1+1,0\n0,\"c\nd\",,1\n";
    let lines = [
        "fit t.csv --target y --features x -o m.json",
        "predict m.json t.csv --keep p_1,prediction",
    ];
    assert_eq!(
        run_on_file(table, &lines).unwrap(),
        "earlier_p_1,earlier_prediction,prediction,p_0,p_1\n\"a,\"\"b\"\"\",'=1+1,0,0.5,0.5\n\"c\nd\",,0,0.5,0.5\n"
    );
}
