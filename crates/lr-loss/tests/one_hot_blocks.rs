//! One-hot blocks: their preconditioner, and the work that a fit takes, counted in passes.

use lr_core::{HessianStructure, LinearStructure, Objective, Penalty, Point, Status, Term};
use lr_loss::{Block, LinearObjective, Logistic};
use lr_matrix::Design;
use lr_optim::{Driver, Method, Outcome, Tuning};
use lr_runtime::{blas1, thread_pool};
use lr_testkit::MixedTable;

/// Fits `table` with `term` on each column, and returns the passes, the certificate's included.
fn fit_and_count_passes(table: &MixedTable, term: Term) -> (Outcome, f64) {
    let targets = Vec::from_iter(table.sample_labels(2, 2).into_iter().map(f64::from));
    let block = Block::new(Design::new(&table.to_mixed(), true), targets).unwrap();
    let terms = std::iter::repeat_n(term, table.column_count).chain([Term::FREE]);
    let penalty = Penalty::new(terms).unwrap();
    let objective =
        LinearObjective::new(block, &Logistic).unwrap().with_column_scaling(&penalty).unwrap();
    let (solver, start) = (Method::Auto.build(&Tuning::default()), vec![0.0; penalty.dimension()]);
    let penalty = objective.scale_penalty(&penalty).unwrap();
    let outcome = Driver::default().minimize(&*solver, &objective, &penalty, start).unwrap();
    assert_eq!(outcome.status, Status::Converged);
    (outcome, objective.pass_count())
}

#[test]
fn l1_certificate_needs_no_qr_factor_of_the_rows() {
    // That factor alone counts as about 500 passes.
    let table = MixedTable::generate(700_000, 6, &[16, 3, 105], 1);
    let (_, pass_count) = fit_and_count_passes(&table, Term { l1: 1.0, ..Term::FREE });
    assert!(pass_count < 50.0, "{pass_count} passes");
}

#[test]
fn a_high_cardinality_block_takes_few_passes() {
    let table = MixedTable::generate(30_000, 6, &[16, 3, 10_000], 1);
    let (_, pass_count) = fit_and_count_passes(&table, Term { l2: 1.0, ..Term::FREE });
    assert!(pass_count < 60.0, "{pass_count} passes");
}

#[test]
fn the_preconditioner_is_exact_with_one_high_cardinality_block() {
    let table = MixedTable::generate(30_000, 6, &[16, 3, 5_000], 1);
    let targets = Vec::from_iter(table.sample_labels(2, 2).into_iter().map(f64::from));
    for matrix in [table.to_mixed(), table.to_csr()] {
        let block = Block::new(Design::new(&matrix, true), &targets[..]).unwrap();
        let objective = LinearObjective::new(block, &Logistic).unwrap();
        let expected = Vec::from_iter((0..objective.dimension()).map(|j| (j as f64).sin()));
        let point =
            Point::evaluated(&objective, expected.iter().map(|x| 0.1 * x).collect()).unwrap();
        let (ridge, mut product) = (vec![1.0; expected.len()], expected.clone());
        objective.hessian_vector_product(&point, &expected, &mut product).unwrap();
        blas1::axpy(&mut product, 1.0, &expected);
        let solve = |thread_count| {
            thread_pool::with_thread_count(thread_count, || {
                let mut solution = product.clone();
                let inverse = objective.preconditioner(&point, &ridge, 0).unwrap().unwrap();
                inverse.apply(&mut solution).unwrap();
                solution
            })
        };
        let error = blas1::max_abs_difference(&solve(1), &expected);
        assert!(error < 1e-6, "{error}");
        assert_eq!(solve(1), solve(3));
    }
}
