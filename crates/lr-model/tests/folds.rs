//! What each kind of split promises.

use lr_model::{Fold, Splitter};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn stratified_folds_test_each_row_once_and_divide_each_class_evenly(labels in prop::collection::vec(0..3_u32, 6..80), count in 2..6_usize, seed: u64) {
        let folds = Splitter::Stratified(&labels).folds(count, seed).unwrap();
        let mut tested = Vec::from_iter(folds.iter().flat_map(|fold| fold.test.clone()));
        tested.sort_unstable();
        prop_assert_eq!(tested, Vec::from_iter(0..labels.len() as u32));
        for (Fold { train, test }, class) in folds.iter().flat_map(|fold| (0..3).map(move |class| (fold, class))) {
            let of_class = |rows: &[u32]| rows.iter().filter(|&&row| labels[row as usize] == class).count();
            let all = labels.iter().filter(|&&label| label == class).count();
            prop_assert!(of_class(train) + of_class(test) == all && (all / count..=all.div_ceil(count)).contains(&of_class(test)));
        }
    }

    #[test]
    fn no_group_is_on_both_sides_and_no_time_is_tested_on_its_future(keys in prop::collection::vec(0..30_u32, 60..120), seed: u64) {
        let times = Vec::from_iter(keys.iter().map(|&key| f64::from(key)));
        let all = |split: Splitter| [split.folds(3, seed).unwrap(), vec![split.holdout(0.3, seed).unwrap()]].concat();
        let keys_of = |rows: &[u32]| Vec::from_iter(rows.iter().map(|&row| keys[row as usize]));
        for Fold { train, test } in all(Splitter::Grouped(&keys)) {
            prop_assert!(train.len() + test.len() == keys.len() && keys_of(&test).iter().all(|key| !keys_of(&train).contains(key)));
        }
        for Fold { train, test } in all(Splitter::TimeSeries(&times)) {
            prop_assert!(keys_of(&train).iter().max() < keys_of(&test).iter().min());
        }
    }
}

#[test]
fn zero_weight_rows_do_not_change_a_split() {
    // Even rows have weight. Odd rows have other keys, and none.
    let keys = Vec::from_iter((0..60).map(|row| if row % 2 == 0 { row / 2 % 5 } else { row }));
    let weights = Vec::from_iter((0..60).map(|row| f64::from(row % 2 == 0)));
    let times = Vec::from_iter(keys.iter().copied().map(f64::from));
    let even_keys = Vec::from_iter(keys.iter().copied().step_by(2));
    let even_times = Vec::from_iter(times.iter().copied().step_by(2));
    for (padded, clean) in [
        (Splitter::Stratified(&keys), Splitter::Stratified(&even_keys)),
        (Splitter::Grouped(&keys), Splitter::Grouped(&even_keys)),
        (Splitter::TimeSeries(&times), Splitter::TimeSeries(&even_times)),
    ] {
        let mut actual = padded.weighted_folds(&weights, 3, 7).unwrap();
        actual.push(padded.weighted_holdout(&weights, 0.3, 7).unwrap());
        let mut expected = clean.folds(3, 7).unwrap();
        expected.push(clean.holdout(0.3, 7).unwrap());
        let rows = expected.iter_mut().flat_map(|fold| fold.train.iter_mut().chain(&mut fold.test));
        rows.for_each(|row| *row *= 2);
        assert_eq!(actual, expected);
    }
}
