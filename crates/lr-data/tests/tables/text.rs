//! Delimiters, quotes, missing values and types in separated text.

use lr_data::Location;

use super::*;

#[test]
fn a_listed_missing_number_matches_by_value() {
    let conventions = Conventions { missing: vec!["-999".into()], ..Conventions::default() };
    for text in [
        "x,y\n-999.0,a\n-999,b\n-9.99e2,c\n1,d\n",
        "x;y\n-999,0;a\n-999;b\n\"-999,00\";c\n1;d\n",
        "x,y\n-999.0,a\n-999,b\n-$999,c\n$1,d\n",
    ] {
        let table = parse_with(text, &conventions).unwrap();
        assert_eq!(format_numbers(&table, "x").unwrap(), "NaN NaN NaN 1", "{text}");
    }
}

#[test]
fn markers_are_missing_among_numbers_at_any_frequency() {
    for marker in ["NaN", "NULL", "N/A", "#N/A", "None", ".", "-", "null", "\"nan\""] {
        for (marker_count, number) in [(1, "2.5"), (70, "2.5"), (70, "$2.5")] {
            let rows =
                format!("{marker},a\n").repeat(marker_count) + &format!("{number},b\n").repeat(30);
            let table = parse_table(&format!("x,y\n{rows}"));
            assert_eq!(get_type(&table, "x"), ColumnType::Numeric, "{marker}");
            assert_eq!(table.column("x").unwrap().find_missing_rows().len(), marker_count);
        }
    }
}

#[test]
fn markers_are_levels_among_words() {
    let table = parse_table("x,y\nNone,1\nSome,2\n-,3\nNA,4\n");
    assert_eq!(list_strings(&table, "x"), ["None", "Some", "-", "<missing>"]);
    let conventions = Conventions { not_missing: vec!["NA".into()], ..Conventions::default() };
    let table = parse_with("x,y\nNA,NA\nEU,2\n", &conventions).unwrap();
    assert_eq!(list_strings(&table, "x"), ["NA", "EU"]);
    assert_eq!(format_numbers(&table, "y").unwrap(), "NaN 2");
}

#[test]
fn leading_zeros_make_codes() {
    let table = parse_table("code,x\n117,0\n0117,0.5\n02139,-0\n");
    assert_eq!(get_type(&table, "code"), ColumnType::Categorical);
    assert_eq!(list_strings(&table, "code"), ["117", "0117", "02139"]);
    assert_eq!(get_type(&table, "x"), ColumnType::Numeric);
}

#[test]
fn a_header_that_is_one_cell_short_means_row_names() {
    for text in [
        "\"x\" \"y\"\n\"1\" 0.5 \"a, b\"\n\"7\" 2 \"c\"\n",
        "\"x\",\"y\"\n\"Mazda RX4\",0.5,\"a\"\n\"Valiant\",2,\"c\"\n",
        "x\ty\n1\t0.5\ta\n2\t2\tc\n",
        "x y\n1 0.5 a\n2 2 c\n",
    ] {
        let table = parse_table(text);
        assert_eq!(list_names(&table), ["", "x", "y"], "{text}");
        assert_eq!(format_numbers(&table, "x").unwrap(), "0.5 2");
    }
    // Unquoted decimal commas also add a cell.
    assert!(parse_with("x,y\n3,5,a\n7,25,b\n", &Conventions::default()).is_err());
}

#[test]
fn stray_quotes_are_an_error_at_their_line() {
    for text in [
        "x,y\n1,a\n2,\"b\n3,c\n4,d\"\n5,e\n",
        "x,y\n1,a\n2,\"b\n3,c\"\n5,e\n",
        "x,y\n1,a\n2,\"b\nNA,c\n4,\"d\n5,e\n",
        "x,y\n1,a\n2,\"b\nNA,c\n4,d\"\n5,e\n",
        "x,y\nann,yes\n\"bob,no\ncy,yes\ndi\",no\ned,no\n",
        "x, y\na, 1\n\"b, 2\nc, 3\nd\", 4\n",
        "x,y\n1,a\n2,\"b\n3,c\n",
    ] {
        let error = parse_with(text, &Conventions::default()).unwrap_err();
        assert_eq!(error.location(), Some(Location::Line(3)), "{text}");
        assert!(error.to_string().contains("quote"), "{error}");
    }
}

#[test]
fn multi_line_quoted_text_is_one_cell() {
    for cell in [
        "Hello,\nworld",
        "Dear Bob,\n\nthanks",
        "Roses are red,\r\nviolets are blue,\r\nsugar is sweet",
        "12 Main St,\nSpringfield",
        "Thanks\nBest,Bob",
        "Totals\n2019, a good year",
        "It was 5, 6\nat most",
        "I paid 1,500\nfor it",
        "Cost\n1,500 in all",
        "red,green\nblue",
        "He said \"no\",\n\"never\"",
        "1\n2\n3",
    ] {
        let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
        for text in [
            format!("text,y\nhi,0\n{quoted},1\nbye,1\n"),
            format!("text,y\nhi,ham\n{quoted},spam\nbye,spam\n"),
            format!("y,text\n0,hi\n1,{quoted}\n1,bye\n"),
            format!("id,text,y\n1,hi,0\n2,{quoted},1\n3,bye,1\n"),
            format!("text\nhi\n{quoted}\nbye\n"),
        ] {
            let table = parse_with(&text, &Conventions::default()).expect(&text);
            assert_eq!(list_strings(&table, "text"), ["hi", cell, "bye"]);
        }
    }
}

#[test]
fn the_delimiter_is_detected_below_a_title() {
    for delimiter in [",", ", ", ";", "\t", "|"] {
        for title in ["", "Report\n", "Report, May 2024\n\n", "# exported\n"] {
            for row_count in [3, 50] {
                let rows = "a b@1@2@3\n".repeat(row_count);
                let text = format!("{title}name@x@y@z\n{rows}").replace('@', delimiter);
                assert_eq!(list_names(&parse_table(&text)), ["name", "x", "y", "z"], "{text}");
            }
        }
    }
    assert_eq!(list_names(&parse_table("x;y\n1,5;2,5\n3,5;4,5\n")), ["x", "y"]);
}

#[test]
fn a_file_of_sentences_is_one_column() {
    for sentences in [
        &["Hello, world"][..],
        &["Yes, please", "No, thanks", "Well, maybe"],
        &["See you at 5", "Call me; it is urgent", "One, two, three", "Fine"],
        &["free prize now", "lunch at noon"],
    ] {
        for repeat_count in [1, 30] {
            let expected = sentences.repeat(repeat_count);
            let table = parse_table(&format!("message\n{}\n", expected.join("\n")));
            assert_eq!(list_strings(&table, "message"), expected);
        }
    }
}

#[test]
fn a_file_of_decimal_commas_is_one_column() {
    assert_eq!(format_numbers(&parse_table("x\n1,5\n-2,25\n3\n"), "x").unwrap(), "1.5 -2.25 3");
    assert_eq!(list_names(&parse_table("Report\nx,y\n1,5\n2,25\n")), ["x", "y"]);
}

#[test]
fn a_short_row_is_an_error_at_its_line() {
    let error = parse_with("x,y\n1\n2\n3\n", &Conventions::default()).unwrap_err();
    assert_eq!(error.location(), Some(Location::Line(2)));
}
