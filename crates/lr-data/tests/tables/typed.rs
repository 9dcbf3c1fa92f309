//! A declared type is final, in record batches, Arrow files and partitioned directories.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use arrow_schema::DataType;
use tempfile::TempDir;

use super::*;

fn read_arrays(columns: Vec<(&str, ArrayRef)>) -> Table {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let data = InputData::from_record_batches("frame", &batch.schema(), &[batch]).unwrap();
    read_data(&data, &Conventions::default()).unwrap()
}

fn write_ipc_file(path: &Path, array: ArrayRef) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let batch = RecordBatch::try_from_iter([("x", array)]).unwrap();
    let file = File::create(path).unwrap();
    let mut writer = arrow_ipc::writer::FileWriter::try_new(file, &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
}

fn read_directory(directory: &TempDir) -> Vec<Table> {
    let data = InputData::open(&[directory.path().into()], None).unwrap();
    let table = read_chunks(&data, &Conventions::default()).unwrap();
    let load = |index| table.load_chunk(index, &table.list_column_indices()).unwrap();
    (0..table.chunk_count()).map(load).collect()
}

#[test]
fn dictionaries_and_strings_are_exact_levels() {
    let keys = Int32Array::from(vec![Some(1), None, Some(0)]);
    let table = read_arrays(vec![
        ("grade", Arc::new(DictionaryArray::new(keys, Arc::new(Int64Array::from(vec![1, 2]))))),
        ("zip", Arc::new(StringArray::from(vec!["02139", "2139", "10001"]))),
        ("country", Arc::new(StringViewArray::from(vec![Some("NA"), None, Some(" ZA")]))),
    ]);
    for (name, expected) in [
        ("grade", ["2", "<missing>", "1"]),
        ("zip", ["02139", "2139", "10001"]),
        ("country", ["NA", "<missing>", " ZA"]),
    ] {
        assert_eq!(get_type(&table, name), ColumnType::Categorical);
        assert_eq!(list_strings(&table, name), expected);
    }
}

#[test]
fn decimals_durations_and_float32_are_numbers() {
    let decimals = Decimal128Array::from(vec![Some(1234), None]).with_precision_and_scale(9, 3);
    let table = read_arrays(vec![
        ("decimal", Arc::new(decimals.unwrap())),
        ("text", Arc::new(StringArray::from(vec!["1,2", "3,4"]))),
        ("duration", Arc::new(DurationMillisecondArray::from(vec![1500, 60_000]))),
        ("float32", Arc::new(Float32Array::from(vec![0.1, f32::NAN]))),
        ("time", Arc::new(TimestampNanosecondArray::from(vec![0, 1]))),
    ]);
    assert_eq!(format_numbers(&table, "decimal").unwrap(), "1.234 NaN");
    assert_eq!(format_numbers(&table, "duration").unwrap(), "1.5 60");
    assert_eq!(format_numbers(&table, "float32").unwrap(), format!("{} NaN", f64::from(0.1_f32)));
    assert_eq!(get_type(&table, "time"), ColumnType::Date);
}

#[test]
fn strings_that_are_mostly_numbers_are_ambiguous() {
    let table = read_arrays(vec![("x", Arc::new(StringArray::from(vec!["1.5", "?", "2.25"])))]);
    assert_eq!(get_type(&table, "x"), ColumnType::Ambiguous);
}

#[test]
fn a_list_is_an_error_only_where_it_is_used() {
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    let table =
        read_arrays(vec![("list", Arc::new(list)), ("x", Arc::new(Int8Array::from(vec![3])))]);
    assert_eq!(format_numbers(&table, "x").unwrap(), "3");
    assert!(table.column("list").unwrap_err().to_string().contains("is not supported"));
}

#[test]
fn partition_directories_are_columns() {
    let directory = TempDir::new().unwrap();
    for name in ["g=__HIVE_DEFAULT_PARTITION__/_n=1", "g=a%2Fb/_n=2", "g=NA/_n=3"] {
        let path = directory.path().join(name).join("part.arrow");
        write_ipc_file(&path, Arc::new(Int8Array::from(vec![1])));
    }
    fs::write(directory.path().join("_SUCCESS"), "").unwrap();
    let rows = Vec::from_iter(read_directory(&directory).into_iter().map(|chunk| {
        format!("{} {}", list_strings(&chunk, "g")[0], format_numbers(&chunk, "_n").unwrap())
    }));
    assert_eq!(rows, ["NA 3", "<missing> 1", "a/b 2"]);
}

#[test]
fn output_arrays_have_one_type_across_files() {
    let list_outputs = |arrays: Vec<ArrayRef>| {
        let directory = TempDir::new().unwrap();
        for (index, array) in arrays.into_iter().enumerate() {
            write_ipc_file(&directory.path().join(index.to_string()), array);
        }
        let chunks = read_directory(&directory);
        Vec::from_iter(chunks.iter().map(|chunk| chunk.column("x").unwrap().to_output_array()))
    };
    let (narrow, wide): (ArrayRef, ArrayRef) =
        (Arc::new(Int8Array::from(vec![7])), Arc::new(Int64Array::from(vec![i64::MAX])));
    let outputs = list_outputs(vec![Arc::new(NullArray::new(1)), narrow.clone(), wide]);
    let values = outputs.iter().flat_map(|array| array.as_primitive::<Int64Type>());
    assert_eq!(Vec::from_iter(values), [None, Some(7), Some(i64::MAX)]);
    let outputs = list_outputs(vec![narrow, Arc::new(Float32Array::from(vec![0.5]))]);
    assert!(outputs.iter().all(|array| *array.data_type() == DataType::Float64));
}

#[test]
fn numbers_stored_as_float32_keep_their_types_and_digits_in_output() {
    // Each is exact in float32, whose shortest digits would be 123456790 and 0.1.
    let cases: [(ArrayRef, &str); 3] = [
        (Arc::new(Int64Array::from(vec![Some(123_456_792), None])), "123456792"),
        (Arc::new(Int32Array::from(vec![Some(123_456_792), None])), "123456792"),
        (Arc::new(Float64Array::from(vec![Some(f64::from(0.1_f32)), None])), "0.10000000149011612"),
    ];
    for (array, expected) in cases {
        let directory = TempDir::new().unwrap();
        write_ipc_file(&directory.path().join("part"), array.clone());
        let chunks = read_directory(&directory);
        let column = chunks[0].column("x").unwrap();
        assert_eq!(&column.to_output_array(), &array);
        let dictionary = column.to_output_dictionary();
        assert_eq!(dictionary.get_value(dictionary.codes()[0]), Some(expected));
    }
}
