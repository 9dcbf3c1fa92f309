//! What is read from tables, through the public interface.

mod decimals;
mod text;
mod typed;

use lr_data::{
    ChunkedTable, ColumnRequest, ColumnType, Conventions, Error, InputData, ReadOptions,
    ReadingRules, Table, Text,
};

/// Reads data that fits in one chunk.
fn read_data(data: &InputData, conventions: &Conventions) -> Result<Table, Error> {
    let table = read_chunks(data, conventions)?;
    assert_eq!(table.chunk_count(), 1);
    table.load_chunk(0, &table.list_column_indices())
}

fn read_chunks(data: &InputData, conventions: &Conventions) -> Result<ChunkedTable, Error> {
    let (rules, request_column) = (&ReadingRules::default(), &|_, _: &str| ColumnRequest::Values);
    ChunkedTable::read(data, ReadOptions { conventions, rules, request_column })
}

fn parse_with(text: &str, conventions: &Conventions) -> Result<Table, Error> {
    Table::parse(&Text::decode("t.csv", text.into()), conventions, |_| false)
}

#[track_caller]
fn parse_table(text: &str) -> Table {
    parse_with(text, &Conventions::default()).unwrap()
}

fn list_names(table: &Table) -> Vec<&str> {
    table.schema().fields().iter().map(|field| field.name.as_str()).collect()
}

fn get_type(table: &Table, name: &str) -> ColumnType {
    table.schema().find_field(name).unwrap().column_type
}

/// Returns a column's numbers, joined by spaces.
fn format_numbers(table: &Table, name: &str) -> Result<String, Error> {
    let numbers = table.numbers(table.column(name)?)?;
    Ok(Vec::from_iter(numbers.iter().map(f64::to_string)).join(" "))
}

/// Returns a column's strings, with `<missing>` for a missing one.
fn list_strings(table: &Table, name: &str) -> Vec<String> {
    let dictionary = table.column(name).unwrap().to_dictionary();
    let get_string = |&code| dictionary.get_value(code).unwrap_or("<missing>").to_string();
    dictionary.codes().iter().map(get_string).collect()
}
