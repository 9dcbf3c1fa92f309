//! The row scorer against `predict`, on generated typed record batches.

mod common;

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::*;
use common::{Random, assert_close, build_recipe};
use lr_model::LogisticRegression;
use lr_pipeline::{InputData, Reading, Scorer, Training};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

const STRINGS: [&str; 9] = ["", "AA", "Aa", "aa ", "NA", "-999.0", "?", "O'Brien", "aa"];
const NUMERIC_COLUMNS: [&str; 5] = ["float64", "float32", "integer", "decimal", "duration"];
/// New rows have one more distinct value, which is unseen.
const TRAINING_VALUE_COUNT: usize = STRINGS.len() - 1;

/// A column, and each row's value as a service would pass it: as a number, and as a level.
struct Column {
    name: &'static str,
    array: ArrayRef,
    cells: Vec<(f64, String)>,
}

/// `to_value` gives the stored value, the number and the level for an index below `value_count`.
fn generate_column<T, A: Array + FromIterator<Option<T>> + 'static>(
    name: &'static str,
    (random, row_count, value_count): &mut (Random, usize, usize),
    to_value: impl Fn(i32) -> (T, f64, String),
) -> Column {
    let null_fraction = [0.0, 0.1][random.draw_index(2)];
    let generate_cell = |_| match random.draw_uniform() < null_fraction {
        true => (None, (f64::NAN, Scorer::NULL_LEVEL.to_string())),
        false => {
            let (value, number, level) = to_value(random.draw_index(*value_count) as i32);
            (Some(value), (number, level))
        }
    };
    let (values, cells): (Vec<_>, _) = (0..*row_count).map(generate_cell).unzip();
    Column { name, array: Arc::new(A::from_iter(values)), cells }
}

fn generate_table(
    seed: u64,
    row_count: usize,
    value_count: usize,
    class_count: i32,
) -> Vec<Column> {
    let shape = &mut (Random(seed), row_count, value_count);
    let to_string = |k: i32| (STRINGS[k as usize], f64::NAN, STRINGS[k as usize].to_string());
    vec![
        generate_column::<_, Float64Array>("float64", shape, |k| {
            let value = f64::from(k) / 7.0 - 0.5;
            (value, value, format!("{value:e}"))
        }),
        generate_column::<_, Float32Array>("float32", shape, |k| {
            let value = k as f32 / 10.0;
            (value, value.into(), f64::from(value).to_string())
        }),
        generate_column::<_, Int32Array>("integer", shape, |k| {
            let value = if k == 0 { -999 } else { 10 * k };
            (value, value.into(), format!("{value}.0"))
        }),
        // Arrow's default scale is 10.
        generate_column::<_, Decimal128Array>("decimal", shape, |k| {
            let value = f64::from(k) / 4.0;
            (i128::from(k) * 2_500_000_000, value, format!("{value:.2}"))
        }),
        generate_column::<_, DurationMillisecondArray>("duration", shape, |k| {
            let seconds = f64::from(1100 * k) / 1e3;
            (i64::from(1100 * k), seconds, seconds.to_string())
        }),
        generate_column::<_, BooleanArray>("boolean", shape, |k| {
            (k % 2 == 1, f64::from(k % 2), (k % 2 == 1).to_string())
        }),
        generate_column::<_, Date32Array>("date", shape, |k| {
            (k, f64::NAN, format!("1970-01-{:02}", k + 1))
        }),
        generate_column::<_, StringViewArray>("string", shape, to_string),
        generate_column::<_, DictionaryArray<Int8Type>>("dictionary", shape, to_string),
        generate_column::<_, Int32Array>("y", shape, |k| {
            (2 * (k % class_count), f64::NAN, String::new())
        }),
    ]
}

fn to_input_data(columns: &[Column]) -> InputData {
    let arrays = columns.iter().map(|column| (column.name, Arc::clone(&column.array)));
    let batch = RecordBatch::try_from_iter(arrays).unwrap();
    InputData::from_record_batches("frame", &batch.schema(), &[batch]).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn scorer_matches_predict_on_typed_batches(
        seed in any::<u64>(),
        class_count in 2..=3,
        numbers in Just(NUMERIC_COLUMNS.to_vec()).prop_shuffle(),
        missing in prop::sample::subsequence(vec!["-999", "0.3", "?", "1"], 0..=3),
        categorical in prop::sample::subsequence(vec!["date", "boolean"], 0..=2),
        min_count in prop::option::of(Just(14.0)),
    ) {
        let recipe = build_recipe(json!({
            "conventions": {"missing": missing},
            "bins": [format!("{}:4", numbers[0])],
            "categorical": ([&categorical[..], &numbers[1..2]].concat()),
            "frequency": [numbers[2], "dictionary"],
            "cross": [format!("string:{}", numbers[0]), format!("{}:{}:boolean", numbers[1], numbers[3])],
            "min_count": min_count,
        }));
        let training = generate_table(seed, 120, TRAINING_VALUE_COUNT, class_count);
        let training = Training::read(to_input_data(&training), &recipe).unwrap();
        let pipeline = training.fit(&LogisticRegression::new()).unwrap();
        let scorer = pipeline.scorer().unwrap();

        let columns = generate_table(!seed, 40, STRINGS.len(), class_count);
        let predictions = pipeline.predict(to_input_data(&columns), &Reading::default()).unwrap();
        let mut actual = vec![0.0; class_count as usize];
        for (row, expected) in predictions.probabilities.chunks(actual.len()).enumerate() {
            let get_cell = |name: &String| &columns.iter().find(|column| column.name == name).unwrap().cells[row];
            let numbers = Vec::from_iter(scorer.numbers().iter().map(|name| get_cell(name).0));
            let levels = Vec::from_iter(scorer.categories().iter().map(|name| get_cell(name).1.as_str()));
            scorer.score(&numbers, &levels, &mut actual).unwrap();
            assert_close(&actual, expected, 1e-12);
        }
    }
}
