//! Firth's estimates and sandwich standard errors beside outliers, against their limits as the
//! outlier grows. Each limit's relative error is about `ln(outlier) / outlier`.

use lr_model::{Dataset, Inquiry, IntervalMethod, LogisticRegression, Status, Summary};

const OUTLIERS: [f64; 7] = [1e8, 999_999_999.0, 1e10, 1e12, 1e14, 1e16, 1e20];
const TOLERANCE: f64 = 2e-6;
/// A shared fill value up to this leaves enough digits in its row's score for every estimate.
const MAX_RESOLVED_FILL: f64 = 1e8;

/// At x = 0 there are 2 positives and 6 negatives, and at x = 1 there are 3 and 1.
const X: [f64; 12] = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0];
const LABELS: [u8; 12] = [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0];
const SECOND_COLUMN: [f64; 12] = [1.0, 2.0, 0.0, 1.0, 2.0, 0.0, 1.0, 0.0, 2.0, 0.0, 1.0, 1.0];

fn build_options(firth: bool, robust: bool) -> Inquiry<'static> {
    Inquiry { firth, robust, intervals: Some(IntervalMethod::Wald), ..Inquiry::default() }
}

/// Appends `extra_rows` to the twelve rows that `get_row` returns.
fn compute_summary<const N: usize>(
    get_row: impl Fn(usize) -> [f64; N],
    extra_rows: &[([f64; N], u8)],
    inference_options: &Inquiry,
) -> Summary {
    let rows = (0..LABELS.len()).map(get_row).zip(LABELS).chain(extra_rows.iter().copied());
    let (x, y): (Vec<_>, Vec<_>) = rows.unzip();
    let data = Dataset::new(&x, &y).unwrap();
    LogisticRegression::new().no_penalty().summary(&data, inference_options).unwrap().0
}

/// `expected` has the estimate and the standard error of each leading term.
#[track_caller]
fn assert_terms(summary: &Summary, expected: [(f64, f64); 2], outlier: f64) {
    for (term, (estimate, error)) in summary.terms.iter().zip(expected) {
        let actual = term.estimate.zip(term.std_error);
        assert!(
            actual.is_some_and(|actual| (actual.0 - estimate).abs() <= TOLERANCE * error
                && (actual.1 - error).abs() <= TOLERANCE * error),
            "{} at {outlier:e}: {actual:?}, expected {:?}",
            term.name,
            (estimate, error)
        );
    }
}

#[test]
fn sandwich_ignores_an_outlier_that_is_fitted_perfectly() {
    // In a saturated model the sandwich equals the inverse information.
    let expected = [(-3_f64.ln(), (2.0_f64 / 3.0).sqrt()), (9_f64.ln(), 2_f64.sqrt())];
    for outlier in OUTLIERS {
        let extra_rows = [([outlier], 1), ([outlier], 1), ([-outlier], 0)];
        for count in 1..=extra_rows.len() {
            let summary =
                compute_summary(|i| [X[i]], &extra_rows[..count], &build_options(false, true));
            assert_terms(&summary, expected, outlier);
        }
    }
}

#[test]
fn sandwich_is_correct_when_an_outlier_constrains_the_slope() {
    // The slope tends to 0, so `p = 5/12`, and the outlier's score cancels the others' `gradient`.
    let p: f64 = 5.0 / 12.0;
    let (information, gradient) = (12.0 * p * (1.0 - p), 3.0 - 4.0 * p);
    let centre = (information / 3.0 + gradient) / information;
    let scores = X.iter().zip(LABELS).map(|(x, y)| (f64::from(y) - p) * (x - centre));
    let meat: f64 = scores.chain([gradient]).map(|score| score * score).sum();
    let intercept = (5.0_f64 / 7.0).ln();
    for outlier in [1e10, 1e12, 1e16, 1e20] {
        let summary = compute_summary(|i| [X[i]], &[([outlier], 0)], &build_options(false, true));
        let slope = ((gradient / outlier).ln() - intercept) / outlier;
        let expected =
            [(intercept, information.sqrt().recip()), (slope, meat.sqrt() / (gradient * outlier))];
        assert_terms(&summary, expected, outlier);
    }
}

#[test]
fn firth_treats_rows_with_an_outlier_as_a_separate_cell() {
    // The model tends to a saturated one, in which Firth's method adds 1/2 to each count.
    let fit_cell = |positives: f64, count: f64| {
        let p = (positives + 0.5) / (count + 1.0);
        ((p / (1.0 - p)).ln(), (count * p * (1.0 - p)).recip())
    };
    let (intercept, variance) = fit_cell(5.0, 12.0);
    for outlier in OUTLIERS {
        for labels in [&[1][..], &[0], &[1, 1, 0]] {
            let extra_rows = Vec::from_iter(labels.iter().map(|&label| ([outlier], label)));
            let (logit, cell_variance) =
                fit_cell(f64::from(labels.iter().sum::<u8>()), labels.len() as f64);
            let slope =
                ((logit - intercept) / outlier, (variance + cell_variance).sqrt() / outlier);
            let summary = compute_summary(|i| [X[i]], &extra_rows, &build_options(true, false));
            assert_terms(&summary, [(intercept, variance.sqrt()), slope], outlier);
        }
    }
}

#[test]
fn firth_profile_intervals_scale_with_the_outlier() {
    let inference_options = Inquiry { firth: true, ..Inquiry::default() };
    let limit = compute_summary(|_| [0.0], &[([1.0], 1)], &inference_options).terms;
    for outlier in OUTLIERS {
        let terms = compute_summary(|i| [X[i]], &[([outlier], 1)], &inference_options).terms;
        for ((term, limit), scale) in terms.iter().zip(&limit).zip([1.0, outlier]) {
            for (actual, expected) in [(term.lower, limit.lower), (term.upper, limit.upper)] {
                let error = (actual.unwrap() * scale - expected.unwrap()).abs();
                assert!(error <= 1e-4, "{} at {outlier:e}: error {error:e}", term.name);
            }
        }
    }
}

#[test]
fn a_fill_value_in_two_columns_gives_the_constrained_fit_or_no_estimates() {
    // The row forces the two slopes to sum to zero, which leaves a model of the columns' difference.
    for (firth, robust) in [(true, false), (true, true), (false, true)] {
        let inference_options = build_options(firth, robust);
        let limit = compute_summary(|i| [X[i] - SECOND_COLUMN[i]], &[], &inference_options).terms;
        let expected = [0, 1].map(|j| (limit[j].estimate.unwrap(), limit[j].std_error.unwrap()));
        for fill in OUTLIERS {
            let summary = compute_summary(
                |i| [X[i], SECOND_COLUMN[i]],
                &[([fill; 2], 0)],
                &inference_options,
            );
            if fill <= MAX_RESOLVED_FILL || summary.status != Status::Stalled {
                assert_terms(&summary, expected, fill);
            } else {
                assert!(summary.terms.iter().all(|term| term.std_error.is_none()));
            }
        }
    }
}
