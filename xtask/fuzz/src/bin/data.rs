//! Any bytes, as a data file: parsed as a table and as LIBSVM, read in chunks, and encoded for a fit.
#![no_main]

use lr_data::{Conventions, InputData, LibsvmChunk, MIN_MEMORY_BYTES, Table, Text};
use lr_pipeline::{Recipe, Training};

/// One input length in this many is repeated, which is slow.
const REPEAT_INTERVAL: usize = 32;
/// More than two chunks under the smallest memory limit.
const REPEATED_BYTES: usize = 250_000;

fn convert_columns(text: &Text) -> Option<()> {
    let table = Table::parse(text, &Conventions::default(), |_| false).ok()?;
    for column in table.columns() {
        let _ = (table.numbers(column), table.times(column), column.to_output_array());
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = Text::decode("data", bytes.into());
    LibsvmChunk::parse(&text, None).ok();
    convert_columns(&text);

    let is_repeated = bytes.len() % REPEAT_INTERVAL == 1;
    let repeat_count = if is_repeated { REPEATED_BYTES / bytes.len() } else { 1 };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes.repeat(repeat_count)).unwrap();
    let Ok(data) = InputData::open(&[file.path().into()], Some(MIN_MEMORY_BYTES)) else { return };
    let conventions = Conventions { no_header: true, ..Conventions::default() };
    let complete_rows = bytes.len().is_multiple_of(2);
    let recipe =
        Recipe { target: Some("1".into()), conventions, complete_rows, ..Recipe::default() };
    Training::read(data, &recipe).ok();
});
