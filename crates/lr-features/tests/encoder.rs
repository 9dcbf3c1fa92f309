//! Every layout holds the same X, and statistics do not depend on how the rows are chunked.

mod common;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use common::*;
use lr_data::InputData;
use lr_features::{Encoder, FeatureOptions, FittedTransformer, Layout, Plan};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

/// Rows of two numbers and two categories, whose levels are drawn from `levels`.
fn generate_csv(levels: &'static [&'static str]) -> impl Strategy<Value = String> {
    let number = || select(&["0", "1.5", "-2", "7", "40", ""][..]);
    let row = (number(), number(), select(levels), select(levels))
        .prop_map(|(x, z, g, h)| format!("{x},{z},{g},{h}\n"));
    prop::collection::vec(row, 30..90)
        .prop_map(|rows| format!("x,z,g,h\n3,4,a,a\n{}", rows.concat()))
}

fn generate_options() -> impl Strategy<Value = FeatureOptions> {
    let default = FeatureOptions::default;
    let options = vec![
        default(),
        FeatureOptions { reference_levels: true, min_count: Some(8.0), ..default() },
        FeatureOptions { cross: to_names(&["g:h", "x:g", "x:z"]), ..default() },
        FeatureOptions {
            bins: to_names(&["x:4"]),
            frequency: to_names(&["g"]),
            polynomial: 2,
            ..default()
        },
        FeatureOptions {
            bins: to_names(&["x:4"]),
            bounds: [vec![(None, 0.0)], Vec::new()],
            ..default()
        },
        FeatureOptions { hash: to_names(&["g:8"]), text: to_names(&["h"]), ..default() },
    ];
    select(options)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_layout_gives_the_same_matrix(
        training_csv in generate_csv(&["a", "b", "c", "d", ""]),
        new_csv in generate_csv(&["a", "B", "c", "unseen", ""]),
        options in generate_options(),
    ) {
        let (transformers, chunks) = (fit_csv(&training_csv, &options).0, load_chunks(&read_csv(&new_csv, &options)));
        let [sparse, dense, mixed] = [Layout::Sparse, Layout::Dense, Layout::Mixed].map(|layout| {
            let mut encoded = Encoder::new(&transformers, &chunks[0], Some(layout)).unwrap().encode(1..chunks[0].row_count());
            (encoded.take_matrix().dense_rows().into_owned(), encoded.shape, encoded.unseen)
        });
        prop_assert_eq!(&sparse, &dense);
        prop_assert_eq!(&sparse, &mixed);
    }

    #[test]
    fn median_and_moments_match_their_definitions(
        pattern in prop::collection::vec(prop_oneof![(-5..5).prop_map(f64::from), -1e3..1e3, Just(f64::NAN)], 2..400),
        repeat_count in select(&[1, 1, 1, 333][..]),
        chunk_count in 1..6_usize,
    ) {
        let values = Vec::from_iter(pattern.repeat(repeat_count).into_iter().chain([0.25, 0.5]));
        let to_batch = |values: &[f64]| RecordBatch::try_from_iter_with_nullable([("v", Arc::new(Float64Array::from(values.to_vec())) as ArrayRef, true)]).unwrap();
        let batches = Vec::from_iter(values.chunks(values.len().div_ceil(chunk_count)).map(to_batch));
        let options = FeatureOptions::default();
        let table = read_data(&InputData::from_record_batches("frame", &batches[0].schema(), &batches).unwrap(), &options);
        let transformers = Plan::new(&table, &options).unwrap().fit(&table, &options).unwrap().0;
        let [FittedTransformer::Numeric(encoder)] = &transformers[..] else { panic!("{transformers:?}") };

        let mut sorted = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
        sorted.sort_by(f64::total_cmp);
        let median = sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
        prop_assert_eq!(encoder.median, median);
        let imputed = || values.iter().map(|&value| if value.is_nan() { median } else { value });
        let mean = imputed().sum::<f64>() / values.len() as f64;
        let deviation = (imputed().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
        prop_assert!((encoder.standardizer.scale - deviation).abs() <= 1e-10 * deviation);
        // A column whose median is zero is not centered.
        prop_assert!(median == 0.0 || (encoder.standardizer.center - mean).abs() <= 1e-10 * deviation);
    }
}

#[test]
fn a_category_is_stored_as_one_code_per_row() {
    let (options, rows) = (
        FeatureOptions::default(),
        (0..200).map(|row| format!("{},level {}\n", row % 7, row % 50)),
    );
    let csv = format!("x,g\n{}", String::from_iter(rows));
    let (transformers, chunks) =
        (fit_csv(&csv, &options).0, load_chunks(&read_csv(&csv, &options)));
    let encoded = Encoder::new(&transformers, &chunks[0], None).unwrap().encode(0..200);
    assert_eq!((encoded.shape, encoded.builder.byte_count()), ((200, 51), 200 * (8 + 4)));
}
