//! Which separator marks decimals.

use lr_data::DecimalSeparator::{Comma, Point};

use super::*;

#[track_caller]
fn assert_ambiguous(text: &str, name: &str) {
    let message = format_numbers(&parse_table(text), name).unwrap_err().to_string();
    let parts = ["decimals or thousands", "`decimal`=\"point\"", "`decimal`=\"comma\""];
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn one_stray_separator_never_multiplies_its_column_by_a_thousand() {
    for row_count in [1, 5, 10, 200] {
        assert_ambiguous(&format!("x;y\n{}1,5;b\n", "203.123;a\n".repeat(row_count)), "x");
        assert_ambiguous(&format!("x;y\n{}1.5;b\n", "203,123;a\n".repeat(row_count)), "x");
        assert_ambiguous(&format!("x,y\n{}\"1,5\",b\n", "203.123,a\n".repeat(row_count)), "x");
    }
}

#[test]
fn one_stray_separator_never_multiplies_another_column_by_a_thousand() {
    for row_count in [1, 5, 200] {
        assert_ambiguous(&format!("x;y\n{}203.123;1,5\n", "203.123;2\n".repeat(row_count)), "x");
        assert_ambiguous(&format!("x;y\n{}203,123;1.5\n", "203,123;2\n".repeat(row_count)), "x");
    }
}

#[test]
fn a_columns_numbers_or_the_other_columns_decide() {
    for (text, expected) in [
        ("x;y\n1.234;a\n1,5;b\n2.000,25;c\n", "1234 1.5 2000.25"),
        ("x;y\n1,234;a\n1.5;b\n2,000.25;c\n", "1234 1.5 2000.25"),
        ("x,y\n\"$1,234\",a\n$1.50,b\n", "1234 1.5"),
        ("x;y\n1.234;0,5\n7;1,25\n", "1234 7"),
        ("x;y\n1,234;0,5\n7;1\n", "1.234 7"),
        ("x;y\n1,234;0.5\n7;1.25\n", "1234 7"),
        ("x,y\n\"1,234\",0.5\n7,1\n", "1234 7"),
        ("x;y\n1.234;a\n7;b\n", "1.234 7"),
        ("x;y\n1.234;0.5\n7;1\n", "1.234 7"),
        ("x;y\n0,125;a\n1,234;b\n", "0.125 1.234"),
    ] {
        assert_eq!(format_numbers(&parse_table(text), "x").unwrap(), expected, "{text}");
    }
    assert_ambiguous("x;y\n1,234;a\n7;b\n", "x");
}

#[test]
fn a_model_with_no_schema_takes_any_evidence_for_the_whole_table() {
    let rules = &ReadingRules { values: lr_data::ValueRules::Untyped, ..ReadingRules::default() };
    let request_column = &|_, _: &str| ColumnRequest::Numbers;
    let options = ReadOptions { conventions: &Conventions::default(), rules, request_column };
    for (text, expected) in [
        ("x;y\n1.234;1.234\n7;1,5\n", "1234 7"),
        ("x;y\n1,234;1.234\n7;1,5\n", "1.234 7"),
        ("x;y\n1,234;1.234\n7;7\n", "1234 7"),
        ("x;y\n1.234;1\n7;7\n", "1.234 7"),
    ] {
        let data = InputData::from(&Text::decode("t.csv", text.into()));
        let table = ChunkedTable::read(&data, options).unwrap().load_chunk(0, &[0]).unwrap();
        assert_eq!(format_numbers(&table, "x").unwrap(), expected, "{text}");
    }
}

#[test]
fn a_stated_separator_is_never_overruled() {
    let read = |text, separator| {
        let conventions = Conventions { decimal: Some(separator), ..Conventions::default() };
        format_numbers(&parse_with(text, &conventions).unwrap(), "x")
    };
    assert_eq!(read("x;y\n1,234;a\n", Comma).unwrap(), "1.234");
    assert_eq!(read("x;y\n1,234;a\n", Point).unwrap(), "1234");
    assert_eq!(read("x;y\n203.123;a\n1,5;b\n", Comma).unwrap(), "203123 1.5");
    let error = read("x;y\n203.123;a\n1,5;b\n2,5;c\n", Point).unwrap_err();
    assert!(error.to_string().contains("line 3, column \"x\": \"1,5\" is not"), "{error}");
}
