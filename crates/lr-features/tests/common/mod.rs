//! Fitting transformers to CSV text.
#![allow(dead_code, reason = "each test binary uses a subset")]

use lr_data::{ChunkedTable, InputData, ReadOptions, Table, Text};
use lr_features::{Encoder, FeatureOptions, FitReport, FittedTransformer, Plan};

pub fn read_data(data: &InputData, options: &FeatureOptions) -> ChunkedTable {
    let (conventions, rules) = (&Default::default(), &Default::default());
    let request_column = &options.to_column_requests();
    ChunkedTable::read(data, ReadOptions { conventions, rules, request_column }).unwrap()
}

pub fn read_csv(csv: &str, options: &FeatureOptions) -> ChunkedTable {
    read_data(&(&Text::decode("rows.csv", csv.into())).into(), options)
}

pub fn load_chunks(table: &ChunkedTable) -> Vec<Table> {
    let load = |index| table.load_chunk(index, &table.list_column_indices()).unwrap();
    (0..table.chunk_count()).map(load).collect()
}

pub fn fit_csv(csv: &str, options: &FeatureOptions) -> (Vec<FittedTransformer>, FitReport) {
    let table = read_csv(csv, options);
    Plan::new(&table, options).unwrap().fit(&table, options).unwrap()
}

pub fn list_terms(transformers: &[FittedTransformer]) -> Vec<String> {
    transformers.iter().flat_map(|transformer| transformer.terms()).map(|term| term.name).collect()
}

/// Returns X, row after row.
pub fn encode_csv(
    csv: &str,
    transformers: &[FittedTransformer],
    options: &FeatureOptions,
) -> Vec<f64> {
    let chunks = load_chunks(&read_csv(csv, options));
    Encoder::encode_chunks(transformers, &chunks).unwrap().take_matrix().dense_rows().into_owned()
}

pub fn to_names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}
