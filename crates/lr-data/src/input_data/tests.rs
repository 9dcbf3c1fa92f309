//! Neither the chunk size nor spilling changes what is read.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{ChunkedTable, ColumnType};

/// A column draws on one of these in its first rows, and on another in the rest.
const CELL_POOLS: [&[&str]; 10] = [
    &["0", "1", "-12", "", "NA"],
    &["0.5", "1e-3", "203.123", "16777217", "-999.0"],
    &["203.123", "7.250", "4"],
    &["\"1,5\"", "\"2,25\"", "\"1.234,5\""],
    &["\"1,234\"", "12"],
    &["0117", "117", "02139"],
    &["NULL", "-", "n/a"],
    &["true", "FALSE", "?"],
    &["red", " red ", "\"a \"\"b\"\", c\"", "é", "5\" pipe"],
    &["\"two\nlines\"", "\"two\r\nlines\"", "\"two\rlines\"", "one"],
];

fn generate_text() -> impl Strategy<Value = String> {
    let pool = || prop::sample::select(&CELL_POOLS[..]);
    let columns = prop::collection::vec((pool(), pool(), 0..150_usize), 2..5);
    let rows = prop::collection::vec(any::<[u8; 4]>(), 50..100);
    let delimiter = prop::sample::select(&[",", ";", "\t"][..]);
    let line_break = prop::sample::select(&["\n", "\r\n", "\r", "\n\n"][..]);
    (columns, rows, delimiter, line_break).prop_map(|(columns, rows, delimiter, line_break)| {
        let mut lines = vec![["a", "b", "c", "d"][..columns.len()].join(delimiter)];
        for (row, choices) in rows.into_iter().enumerate() {
            let cells =
                columns.iter().zip(choices).map(|(&(first, second, first_count), choice)| {
                    let pool = if row < first_count { first } else { second };
                    pool[usize::from(choice) % pool.len()]
                });
            lines.push(Vec::from_iter(cells).join(delimiter));
        }
        lines.join(line_break)
    })
}

/// Returns each column's type and values or first error, and the line numbers, after some rows are dropped.
fn describe_table(text: &str, chunk_bytes: usize, memory_budget: usize) -> Vec<String> {
    let conventions = &Conventions { missing: vec!["-999".into()], ..Conventions::default() };
    let rules = &ReadingRules::default();
    let options = ReadOptions { conventions, rules, request_column: &|_, _| ColumnRequest::Values };
    let contents = SharedFile::copy_from(&mut text.as_bytes()).unwrap();
    let sizes = ChunkSizes { text_bytes: chunk_bytes, max_bytes: chunk_bytes };
    let file = &list_files(&["-".into()]).unwrap()[0];
    let chunks = FileChunks::open(file, Some(&contents), options, sizes).unwrap();
    let data = InputData { memory_budget, ..InputData::from_chunks(chunks.flatten().collect()) };
    let table = ChunkedTable::read(&data, options).unwrap();
    assert_eq!(table.is_in_memory(), memory_budget > 0);
    let rows = Vec::from_iter((0..table.row_count() as u32).filter(|row| row % 7 != 3));
    let (table, indices) = (table.select(&rows).unwrap(), table.list_column_indices());
    let describe_column = |&index: &usize| {
        let (column_type, mut cells) = (table.schema().fields()[index].column_type, Vec::new());
        let result = table.for_each_chunk(&[index], |chunk| {
            let column = chunk.get_column(index)?;
            let values = if column_type == ColumnType::Numeric {
                Vec::from_iter(chunk.numbers(column)?.iter().map(f64::to_string))
            } else {
                let dictionary = column.to_dictionary();
                dictionary
                    .codes()
                    .iter()
                    .map(|&code| format!("{:?}", dictionary.get_value(code)))
                    .collect()
            };
            cells.extend((0..chunk.row_count()).map(|row| chunk.get_row_number(row)).zip(values));
            Ok::<_, Error>(())
        });
        format!("{column_type:?}: {:?}", result.map(|()| cells))
    };
    indices.iter().map(describe_column).collect()
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn chunks_read_as_the_whole_file_does(text in generate_text(), chunk_bytes in 1..200_usize) {
        prop_assert_eq!(describe_table(&text, chunk_bytes, usize::MAX), describe_table(&text, text.len() + 1, usize::MAX));
    }

    #[test]
    fn a_spilled_table_reads_as_one_in_memory(text in generate_text(), chunk_bytes in 100..400_usize) {
        prop_assert_eq!(describe_table(&text, chunk_bytes, 0), describe_table(&text, chunk_bytes, usize::MAX));
    }
}
