//! Summaries on cases with closed forms, and separation against a linear program.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT};
use lr_model::{
    Dataset, FitError, Inquiry, Linear, LogisticRegression, Matrix, Status, Strategy, Summary,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Rows with one column, from the negatives and positives at 0 and at 1.
fn table(counts: [[usize; 2]; 2]) -> (Vec<[f64; 1]>, Vec<usize>) {
    (0..4).flat_map(|at| vec![([(at / 2) as f64], at % 2); counts[at / 2][at % 2]]).unzip()
}

fn summary<L: Ord + Clone + Send + Sync>(data: &Dataset<L>, firth: bool) -> Summary {
    LogisticRegression::new()
        .no_penalty()
        .summary(data, &Inquiry { firth, ..Inquiry::default() })
        .unwrap()
        .0
}

#[track_caller]
fn assert_terms(
    summary: &Summary,
    field: fn(&lr_model::Term) -> Option<f64>,
    expected: &[Option<f64>],
) {
    let actual = Vec::from_iter(summary.terms.iter().map(field));
    let is_near = |(a, b): (&Option<f64>, &Option<f64>)| {
        a.zip(*b).map_or(a == b, |(a, b)| (a - b).abs() <= 1e-9 * b.abs())
    };
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_near),
        "{actual:?} is not {expected:?}"
    );
}

fn errors_of_t() -> [Option<f64>; 2] {
    [Some((2.0_f64 / 3.0).sqrt()), Some(2_f64.sqrt())]
}

#[test]
fn repeated_rows_weights_and_trials_give_the_same_errors() {
    let (x, y) = table([[6, 2], [1, 3]]);
    let weighted = Dataset::new(&[[0.0], [0.0], [1.0], [1.0]], &[1, 0, 1, 0])
        .unwrap()
        .weights(&[2.0, 6.0, 3.0, 1.0]);
    let counted = Dataset::from_trials(&[[0.0], [1.0]], &[2.0, 3.0], &[8.0, 4.0]).unwrap();
    for actual in [
        summary(&Dataset::new(&x, &y).unwrap(), false),
        summary(&weighted, false),
        summary(&counted, false),
    ] {
        assert_terms(&actual, |term| term.estimate, &[Some(-3_f64.ln()), Some(9_f64.ln())]);
        assert_terms(&actual, |term| term.std_error, &errors_of_t());
    }
}

#[test]
fn quasi_complete_separation_keeps_the_finite_term_and_firth_adds_a_half_to_each_cell() {
    let (x, y) = table([[6, 2], [0, 4]]);
    let data = Dataset::new(&x, &y).unwrap();
    let actual = summary(&data, false);
    assert!(actual.separation.as_ref().unwrap().starts_with("quasi-complete separation by \"x0\""));
    assert_terms(&actual, |term| term.estimate, &[Some(-3_f64.ln()), None]);
    assert_terms(&actual, |term| term.std_error, &[errors_of_t()[0], None]);
    assert_terms(
        &summary(&data, true),
        |term| term.estimate,
        &[Some((2.5_f64 / 6.5).ln()), Some((9.0_f64 * 6.5 / 2.5).ln())],
    );

    let far = Linear::new(Strategy::Multinomial, 2, vec![800.0], vec![-3_f64.ln()]).unwrap();
    let error =
        LogisticRegression::new().no_penalty().warm_start(&far).fit_dataset(&data).unwrap_err();
    assert!(error.to_string().contains("quasi-complete"), "{error}");
}

#[test]
fn complete_separation_has_no_numbers_but_firths() {
    let (x, y) = table([[3, 0], [0, 3]]);
    let data = Dataset::new(&x, &y).unwrap();
    assert!(summary(&data, false).separation.unwrap().starts_with("complete separation by \"x0\""));
    assert_terms(&summary(&data, false), |term| term.estimate, &[None, None]);
    assert_terms(
        &summary(&data, true),
        |term| term.estimate,
        &[Some(-7_f64.ln()), Some(49_f64.ln())],
    );
}

#[test]
fn setosa_is_separated_and_the_other_two_are_still_compared() {
    let rows = include_str!("../../../docs/data/iris.csv")
        .lines()
        .skip(1)
        .map(|line| Vec::from_iter(line.split(',')));
    let (x, y): (Vec<[f64; 4]>, Vec<&str>) =
        rows.map(|cells| (std::array::from_fn(|j| cells[j].parse().unwrap()), cells[4])).unzip();
    let (all, two) = (
        summary(&Dataset::new(&x, &y).unwrap(), false),
        summary(&Dataset::new(&x[50..], &y[50..]).unwrap(), false),
    );
    assert!(
        all.separation
            .as_ref()
            .unwrap()
            .contains("\"class 0\" can be perfectly distinguished from the other classes")
    );
    assert!(all.terms[..5].iter().all(|term| term.estimate.is_none()));
    for (current, other) in all.terms[5..].iter().zip(&two.terms) {
        assert!((current.std_error.unwrap() / other.std_error.unwrap() - 1.0).abs() < 1e-8);
    }
}

#[test]
fn a_doubled_column_is_named_and_left_out_but_a_tiny_one_is_not() {
    let (x, y) = table([[6, 2], [1, 3]]);
    let doubled = Vec::from_iter(x.iter().map(|[x]| [*x, 2.0 * x]));
    let actual = summary(&Dataset::new(&doubled, &y).unwrap(), false);
    assert_eq!(actual.dependent, ["Left out \"x1\", which is collinear with \"x0\"."]);
    assert_terms(&actual, |term| term.std_error, &[errors_of_t()[0], errors_of_t()[1], None]);

    let scaled =
        Vec::from_iter(x.iter().zip(0..).map(|([x], row)| [1.7e9 + x, 1e-12 * f64::from(row % 3)]));
    let actual = summary(&Dataset::new(&scaled, &y).unwrap(), false);
    assert!(
        actual.dependent.is_empty() && actual.terms.iter().all(|term| term.std_error.is_some())
    );
}

#[test]
fn large_coefficients_alone_are_not_separation() {
    let x = Vec::from_iter((-50..=50).map(|at| [f64::from(at)]).chain([[-1e-4], [1e-4]]));
    let y = Vec::from_iter((-50..=50).map(|at| at > 0).chain([true, false]));
    let actual = summary(&Dataset::new(&x, &y).unwrap(), false);
    assert!(actual.status == Status::Converged && actual.terms[1].estimate.unwrap() > 8.0);
}

#[test]
fn intervals_cover_as_often_as_they_say() {
    let (mut random, truth, mut covered) =
        (Xoshiro256PlusPlus::seed_from_u64(1), [-0.5, 1.0, -2.0], [0; 2]);
    for _ in 0..600 {
        let x = Vec::from_iter(
            (0..300).map(|_| [random.random_range(-2.0..2.0), f64::from(random.random_bool(0.4))]),
        );
        let y = Vec::from_iter(x.iter().map(|[a, b]| {
            random.random_bool(1.0 / (1.0 + f64::exp(-truth[0] - truth[1] * a - truth[2] * b)))
        }));
        for (count, firth) in covered.iter_mut().zip([false, true]) {
            let terms = summary(&Dataset::new(&x, &y).unwrap(), firth).terms;
            *count += terms
                .iter()
                .zip(truth)
                .filter(|(term, w)| (term.lower.unwrap()..term.upper.unwrap()).contains(w))
                .count();
        }
    }
    // Three standard errors of 1,800 intervals.
    assert!(
        covered.iter().all(|&count| (count as f64 / 1800.0 - 0.95).abs() < 0.016),
        "{covered:?}"
    );
}

/// Whether coefficients within a box can give no row a negative margin, and some a positive one (Konis, 2007).
fn is_separated(rows: &[(Vec<f64>, usize)], classes: usize) -> bool {
    let (length, mut margins) = (rows[0].0.len() + 1, Vec::new());
    for (x, current) in rows {
        for other in (0..classes).filter(|other| other != current) {
            let side = |class| f64::from(class == *current) - f64::from(class == other);
            margins.push(Vec::from_iter(
                (0..classes)
                    .flat_map(|class| x.iter().chain(&[1.0]).map(move |x| -x * side(class))),
            ));
        }
    }
    let size = length * classes;
    let costs =
        Vec::from_iter((0..size).map(|j| margins.iter().map(|margin| margin[j]).sum::<f64>()));
    let limits = [vec![0.0; margins.len()], vec![1.0; 2 * size]].concat();
    margins.extend(
        (0..2 * size).map(|at| {
            Vec::from_iter((0..size).map(|j| f64::from(j == at / 2) * [1.0, -1.0][at % 2]))
        }),
    );
    let settings = DefaultSettings { verbose: false, ..DefaultSettings::default() };
    let mut solver = DefaultSolver::new(
        &CscMatrix::zeros((size, size)),
        &costs,
        &CscMatrix::from(&margins),
        &limits,
        &[NonnegativeConeT(limits.len())],
        settings,
    )
    .unwrap();
    solver.solve();
    solver.solution.obj_val < -1e-4
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn separation_agrees_with_a_linear_program(
        (classes, columns, cells) in (2..4_usize, 1..4_usize, prop::collection::vec(([-2..3, -1..2, 0..2], 0..6_usize), 4..24)),
        unit in prop::sample::select(vec![1.0, 1e-6, 3e5]),
    ) {
        let class = |(at, label): (usize, usize)| if at < classes { at } else { label % classes };
        let rows = Vec::from_iter(cells.iter().enumerate().map(|(at, (x, label))| (Vec::from_iter(x[..columns].iter().map(|&x| f64::from(x))), class((at, *label)))));
        let (x, y) = (Vec::from_iter(rows.iter().flat_map(|(x, _)| x.iter().map(|x| unit * x))), Vec::from_iter(rows.iter().map(|row| row.1)));
        let data = Dataset::new(Matrix::by_rows(&x, y.len(), columns).unwrap(), &y).unwrap();
        let expected = if is_separated(&rows, classes) { Status::NoMinimum } else { Status::Converged };
        let fitted = LogisticRegression::new().no_penalty().fit_dataset(&data).or_else(FitError::into_best).unwrap();
        prop_assert_eq!((fitted.report().status, summary(&data, false).status), (expected, expected));
        prop_assert_eq!(fitted.report().separation.is_some(), expected == Status::NoMinimum);
        prop_assert_eq!(summary(&data, true).status, Status::Converged);
    }
}

#[test]
fn a_class_whose_rows_have_zero_weight_has_no_effect() {
    let x = Vec::from_iter((0..30).map(|row| [f64::from(row % 7)]));
    let inference_options = Inquiry { effects: true, ..Inquiry::default() };
    for (class_count, absent_class) in [(3, 0), (3, 1), (3, 2), (4, 0), (4, 2)] {
        let y = Vec::from_iter((0..x.len()).map(|row| row % class_count));
        let weights = Vec::from_iter(y.iter().map(|&class| f64::from(class != absent_class)));
        let weighted = Dataset::new(&x, &y).unwrap().weights(&weights);
        let (kept_x, kept_y): (Vec<[f64; 1]>, Vec<usize>) =
            x.iter().zip(&y).filter(|(_, class)| **class != absent_class).unzip();
        let filtered = Dataset::new(&kept_x, &kept_y).unwrap();
        for options in
            [LogisticRegression::new().no_penalty(), LogisticRegression::new().tol(1e-14)]
        {
            let (actual, ensemble) = options.summary(&weighted, &inference_options).unwrap();
            let expected = options.summary(&filtered, &inference_options).unwrap().0;
            let fields: [fn(&lr_model::Term) -> Option<f64>; 3] =
                [|term| term.estimate, |term| term.std_error, |term| term.effect];
            for field in fields {
                assert_terms(&actual, field, &Vec::from_iter(expected.terms.iter().map(field)));
            }
            let present = (0..class_count).filter(|&class| class != absent_class);
            assert_eq!(actual.classes, Vec::from_iter(present.map(|k| format!("class {k}"))));
            let intercepts = ensemble.members()[0].linear().intercepts();
            assert_eq!(intercepts[absent_class], f64::NEG_INFINITY);

            let inference_options = Inquiry { reference: Some(absent_class), ..inference_options };
            let error = options.summary(&weighted, &inference_options).unwrap_err().to_string();
            assert!(error.contains("has no row of positive weight"), "{error}");
        }
    }
}
