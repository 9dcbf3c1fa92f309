//! The metrics against their definitions, computed by brute force.

use lr_metrics::{ClassificationMetrics, Error, Goal, Metric, Rows, Tally};
use proptest::prelude::*;

/// A label, the positive class's probability, and a weight.
type Row = (u32, f64, f64);

fn accumulate(rows: &[Row]) -> Tally {
    let mut tally = Tally::new(2);
    let batch = Rows {
        labels: &Vec::from_iter(rows.iter().map(|row| row.0)),
        probabilities: &Vec::from_iter(rows.iter().flat_map(|row| [1.0 - row.1, row.1])),
        predictions: &Vec::from_iter(rows.iter().map(|row| u32::from(row.1 > 0.5))),
        weights: Some(&Vec::from_iter(rows.iter().map(|row| row.2))),
    };
    tally.add(&batch).unwrap();
    tally
}

/// Rows of both classes, with tied probabilities and whole weights.
fn generate_rows() -> impl Strategy<Value = Vec<Row>> {
    let row =
        (0..2_u32, 1..16_u8, 1..4_u8).prop_map(|(y, p, s)| (y, f64::from(p) / 16.0, f64::from(s)));
    prop::collection::vec(row, 0..40)
        .prop_map(|rows| [rows, vec![(0, 0.25, 1.0), (1, 0.5, 1.0)]].concat())
}

fn sum_weighted(rows: &[Row], value: impl Fn(&Row) -> f64) -> f64 {
    rows.iter().map(|row| row.2 * value(row)).sum()
}

fn list_values(metrics: &ClassificationMetrics) -> [f64; 6] {
    let ranks = [metrics.auc, metrics.average_precision, metrics.ks].map(Option::unwrap);
    [metrics.accuracy, metrics.log_loss, metrics.brier, ranks[0], ranks[1], ranks[2]]
}

fn assert_close(actual: [f64; 6], expected: [f64; 6]) {
    assert!(
        actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12),
        "{actual:?} {expected:?}"
    );
}

proptest! {
    #![proptest_config(lr_testkit::seeded_config(200))]

    #[test]
    fn binary_metrics_match_their_definitions(rows in generate_rows()) {
        let sum = |value: &dyn Fn(&Row) -> f64| sum_weighted(&rows, value);
        let sum_above = |label, p: f64| sum(&|row| f64::from(row.0 == label && row.1 >= p));
        let (negative, positive) = (sum_above(0, 0.0), sum_above(1, 0.0));
        let mean = |value: &dyn Fn(&Row) -> f64| sum(value) / (negative + positive);
        let count_win = |a: &Row, b: &Row| f64::from(a.0 > b.0) * (f64::from(a.1 > b.1) + 0.5 * f64::from(a.1 == b.1));
        let precision = |p| sum_above(1, p) / (sum_above(0, p) + sum_above(1, p));
        let gaps = rows.iter().map(|row| (sum_above(1, row.1) / positive - sum_above(0, row.1) / negative).abs());
        assert_close(list_values(&accumulate(&rows).finish().unwrap()), [
            mean(&|row| f64::from(row.0 == u32::from(row.1 > 0.5))),
            mean(&|row| -[1.0 - row.1, row.1][row.0 as usize].ln()),
            mean(&|row| (row.1 - f64::from(row.0)).powi(2)),
            sum(&|a| sum(&|b| count_win(a, b))) / (positive * negative),
            sum(&|row| f64::from(row.0) * precision(row.1)) / positive,
            gaps.fold(0.0, f64::max),
        ]);
    }

    #[test]
    fn merged_batches_of_repeated_rows_match_weights(rows in generate_rows()) {
        let repeated = Vec::from_iter(rows.iter().flat_map(|&(y, p, s)| vec![(y, p, 1.0); s as usize]));
        let (first, second) = repeated.split_at(repeated.len() / 2);
        let mut merged = accumulate(first);
        merged.merge(accumulate(second)).unwrap();
        assert_close(list_values(&merged.finish().unwrap()), list_values(&accumulate(&rows).finish().unwrap()));
    }

    #[test]
    fn cost_threshold_is_no_worse_than_any_other(rows in generate_rows()) {
        let compute_cost = |threshold: f64| sum_weighted(&rows, |row| match (row.0, row.1 > threshold) {
            (0, true) => 1.0,
            (1, false) => 3.0,
            _ => 0.0,
        });
        let cost = compute_cost(accumulate(&rows).threshold(Goal::Cost(1.0, 3.0)).unwrap());
        prop_assert!((0..=16).all(|step| cost <= compute_cost(f64::from(step) / 16.0)));
    }
}

#[test]
fn invalid_rows_and_undefined_metrics_are_errors() {
    let rows = Rows {
        labels: &[1, 1],
        probabilities: &[0.5, 0.5, 0.1, 0.9],
        predictions: &[0, 1],
        weights: None,
    };
    assert!(matches!(Metric::Auc.compute(2, &rows), Err(Error::Undefined(_))));
    assert_eq!(Tally::new(3).add(&rows), Err(Error::Size));
    assert_eq!(Tally::new(2).add(&Rows { labels: &[1, 2], ..rows }), Err(Error::Range(1)));
    assert_eq!(Tally::new(2).finish(), Err(Error::Empty));
}
