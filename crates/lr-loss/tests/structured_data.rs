//! Methods that use the structure of the data: what they compute, and the passes that a fit takes.

use lr_core::{HessianAccuracy, LinearStructure, Loss, Objective, Penalty, Point, Status, Term};
use lr_loss::{Block, LinearObjective, Logistic, Softmax};
use lr_matrix::{Design, Matrix, Order};
use lr_optim::{Driver, Method, Outcome, Tuning};
use lr_runtime::{blas1, thread_pool};
use lr_testkit::MixedTable;

fn create_penalty(term: Term, feature_count: usize) -> Penalty {
    Penalty::new(std::iter::repeat_n(term, feature_count).chain([Term::FREE])).unwrap()
}

fn sample_targets(table: &MixedTable, class_count: usize) -> Vec<f64> {
    table.sample_labels(class_count, 2).into_iter().map(f64::from).collect()
}

fn fit(objective: &LinearObjective, penalty: &Penalty) -> Outcome {
    let (solver, start) =
        (Method::Auto.build(&Tuning::default()), vec![0.0; objective.dimension()]);
    let penalty = objective.scale_penalty(penalty).unwrap();
    let outcome = Driver::default().minimize(&*solver, objective, &penalty, start).unwrap();
    assert_eq!(outcome.status, Status::Converged);
    Outcome { w: objective.to_original(outcome.w), ..outcome }
}

#[test]
fn a_hessian_from_pairs_of_classes_is_near_the_exact_one() {
    let (table, loss) = (MixedTable::generate(6000, 10, &[], 1), Softmax { classes: 20 });
    let (values, targets) = (table.to_dense_values(), sample_targets(&table, loss.classes));
    let matrix = Matrix::by_rows(&values, 6000, 10).unwrap();
    let objective =
        LinearObjective::new(Block::new(Design::new(&matrix, true), targets).unwrap(), &loss)
            .unwrap();
    let w = Vec::from_iter((0..objective.dimension()).map(|j| 0.3 * (j as f64).sin()));
    let point = Point::evaluated(&objective, w).unwrap();
    let indices = Vec::from_iter((0..objective.dimension()).filter(|j| j % 7 != 3));
    let compute_hessian = |accuracy| objective.hessian(&point, &indices, accuracy).unwrap();
    let (exact, sampled) =
        (compute_hessian(HessianAccuracy::Exact), compute_hessian(HessianAccuracy::Sampled(0)));
    let error = blas1::squared_distance(&exact, &sampled).sqrt() / blas1::norm(&exact);
    assert!(error > 1e-3 && error < 0.2, "{error}");
    assert_eq!(
        thread_pool::with_thread_count(1, || compute_hessian(HessianAccuracy::Sampled(0))),
        sampled
    );
}

#[test]
fn standardized_one_hot_columns_are_compressed_and_give_the_same_fit() {
    let (row_count, column_count) = (3000, 301);
    let table = MixedTable::generate(row_count, 2, &[100, 200], 1);
    let standardize =
        |(index, x): (usize, f64)| (x - 0.01) * (3.0 + (index % column_count) as f64 / 50.0);
    let values = Vec::from_iter(table.to_dense_values().into_iter().enumerate().map(standardize));
    let (matrix, targets) =
        (Matrix::by_rows(&values, row_count, column_count).unwrap(), sample_targets(&table, 2));
    let create_objective = || {
        LinearObjective::new(
            Block::new(Design::new(&matrix, true), &targets[..]).unwrap(),
            &Logistic,
        )
        .unwrap()
    };
    for term in [Term::new(0.0, 1.0), Term::new(2.0, 0.5)] {
        let penalty = create_penalty(term, column_count);
        let compressed = create_objective().with_compact_columns(&penalty).unwrap();
        assert!(compressed.shape().entry_count <= 6 * row_count);
        let actual = fit(&compressed, &penalty);
        let expected = fit(&create_objective().with_column_scaling(&penalty).unwrap(), &penalty);
        assert!((actual.objective / expected.objective - 1.0).abs() < 1e-12);
        assert!(blas1::max_abs_difference(&actual.w, &expected.w) < 1e-5);
    }
}

/// Documents with Zipf-distributed words. A few repeat the one before with the other label.
fn generate_documents(row_count: usize, word_count: usize) -> (Matrix<'static>, Vec<f64>) {
    const ROW_LENGTH: u64 = 40;
    let (mut indptr, mut indices, mut targets) = (vec![0], Vec::new(), Vec::new());
    for row in 0..row_count as u64 {
        let is_repeat = row % 100 == 99;
        let draw_word = |position: u64| {
            let key = (row - u64::from(is_repeat)) * ROW_LENGTH + position;
            let uniform = (key * key).wrapping_mul(0x9E37_79B9_7F4A_7C15) as f64 / u64::MAX as f64;
            (word_count as f64).powf(uniform) as u32 - 1
        };
        let words = std::collections::BTreeSet::from_iter((0..ROW_LENGTH).map(draw_word));
        let score: f64 = words.iter().map(|&word| f64::from(word).sin()).sum();
        targets.push(f64::from((score > 0.0) != is_repeat));
        indices.extend(words);
        indptr.push(indices.len() as u64);
    }
    let values = vec![1.0; indices.len()];
    (
        Matrix::sparse_owned(indptr, indices, values, (row_count, word_count), Order::Rows)
            .unwrap(),
        targets,
    )
}

#[test]
fn text_takes_few_passes_under_a_weak_ridge_and_under_l1() {
    let word_count = 20_000;
    let (matrix, targets) = generate_documents(3000, word_count);
    for (term, max_pass_count) in [(Term::new(0.0, 1e-4), 400.0), (Term::new(0.3, 0.0), 100.0)] {
        let fit_and_count_passes = || {
            let block = Block::new(Design::new(&matrix, true), &targets[..]).unwrap();
            let objective = LinearObjective::new(block, &Logistic).unwrap();
            (fit(&objective, &create_penalty(term, word_count)).w, objective.pass_count())
        };
        let (w, pass_count) = thread_pool::with_thread_count(1, fit_and_count_passes);

        assert!(pass_count < max_pass_count, "{pass_count} passes");
        assert_eq!(thread_pool::with_thread_count(5, fit_and_count_passes).0, w);
    }
}

const WIDE_SHAPE: (usize, usize) = (40, 300);

/// Calls `work` with weighted rows of `WIDE_SHAPE` that have offsets, and with their L2 penalty.
fn with_wide_objective(
    class_count: usize,
    intercept: Term,
    work: impl Fn(&LinearObjective, &Penalty),
) {
    let ((row_count, column_count), softmax) = (WIDE_SHAPE, Softmax { classes: class_count });
    let loss: &dyn Loss = if class_count == 2 { &Logistic } else { &softmax };
    let table = MixedTable::generate(row_count, column_count, &[], 1);
    let (values, targets) = (table.to_dense_values(), sample_targets(&table, class_count));
    let matrix = Matrix::by_rows(&values, row_count, column_count).unwrap();
    let weights = Vec::from_iter((0..row_count).map(|row| (row % 4) as f64));
    let offsets = Vec::from_iter((0..row_count * loss.output_count()).map(|i| (i as f64).sin()));
    let block = Block::new(Design::new(&matrix, true), targets).unwrap();
    let block = block.weights(weights).unwrap().offsets(offsets, loss.output_count()).unwrap();
    let terms = (0..column_count).map(|j| Term::new(0.0, 0.5 + (j % 5) as f64)).chain([intercept]);
    let penalty = Penalty::new(terms).unwrap().repeated(loss.output_count());
    work(&LinearObjective::new(block, loss).unwrap(), &penalty);
}

#[test]
fn a_point_in_the_row_space_has_the_value_of_its_original() {
    for class_count in [2, 3] {
        with_wide_objective(class_count, Term::new(0.0, 2.0), |objective, penalty| {
            let row_space = objective.project_onto_rows(penalty.ridge()).unwrap().unwrap();
            let dimension = row_space.objective.dimension();
            assert_eq!(dimension, WIDE_SHAPE.0 * objective.output_count());
            // A row of weight zero repeats another, and so has no direction of its own.
            let start = Point::evaluated(&*row_space.objective, vec![0.0; dimension]).unwrap();
            let w = Vec::from_iter(start.gradient.iter().map(|partial| -1e-3 * partial));
            let projected = Point::evaluated(&*row_space.objective, w.clone()).unwrap();
            let original = Point::evaluated(objective, (row_space.to_original)(w)).unwrap();
            let ratio =
                projected.penalized_value(&row_space.penalty) / original.penalized_value(penalty);
            assert!((ratio - 1.0).abs() < 1e-8, "{ratio}");
        });
    }
}

#[test]
fn wide_data_takes_few_iterations_and_gives_the_newton_fit() {
    for (class_count, intercept) in [(2, Term::FREE), (3, Term::FREE), (2, Term::new(0.0, 2.0))] {
        with_wide_objective(class_count, intercept, |objective, penalty| {
            let (actual, start) = (fit(objective, penalty), vec![0.0; objective.dimension()]);
            let solver = Method::NewtonCg.build(&Tuning::default());
            let expected = Driver::default().minimize(&*solver, objective, penalty, start).unwrap();
            assert!(actual.iterations() <= 3, "{} iterations", actual.iterations());
            assert!((actual.objective / expected.objective - 1.0).abs() < 1e-10);
        });
    }
}
