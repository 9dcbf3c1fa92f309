//! The certificate and the rank, beside entries that dwarf the others.

use lr_core::{DualityGap, LinearStructure, Penalty, Point, Status, Term};
use lr_loss::{Block, LinearObjective, Logistic, Softmax};
use lr_matrix::{Design, Matrix};
use lr_optim::{Auto, Driver};

/// The optimum at C = 1 of 2 positives and 6 negatives at x = 0, and 3 and 1 at x = 1, from
/// mpmath's `findroot` on 8σ(b) + 4σ(b + w) = 5 and 4σ(b + w) + w = 3.
const OPTIMUM: f64 = 7.612_204_270_056_412;

/// Returns those rows, and a positive one at `outlier`.
fn build_block(outlier: f64) -> Block<'static> {
    let x = Vec::from_iter((0..12).map(|row| f64::from(row >= 8)).chain([outlier]));
    let targets = [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 1].map(f64::from).to_vec();
    let matrix = Matrix::dense_owned(x, (13, 1), lr_matrix::Order::Rows).unwrap();
    Block::new(Design::new(&matrix, true), targets).unwrap()
}

fn build_ridge() -> Penalty {
    Penalty::new([Term::new(0.0, 1.0), Term::FREE]).unwrap()
}

#[test]
fn no_point_on_an_outliers_tail_is_certified() {
    for outlier in [1e12, 1e20, 3e38, 1e300] {
        let objective = LinearObjective::new(build_block(outlier), &Logistic).unwrap();
        for score in [20.0, 40.0, 60.0, 700.0, 1e4] {
            // F is flat to every digit here, and 7% above its minimum.
            let start = vec![score / outlier, (5_f64 / 7.0).ln()];
            let driver = Driver { max_iterations: Some(0), ..Driver::default() };
            let outcome =
                driver.minimize(&Auto::default(), &objective, &build_ridge(), start).unwrap();
            assert!(outcome.gap >= outcome.objective / OPTIMUM - 1.0, "{outlier}, {score}");
        }
    }
}

#[test]
fn a_source_that_is_not_in_memory_certifies_an_outlier_too() {
    let (block, penalty) = (build_block(1e20), build_ridge());
    let objective = LinearObjective::from_source(&block, block.shape().has_intercept, &Logistic)
        .unwrap()
        .with_column_scaling(&penalty)
        .unwrap();
    let penalty = objective.scale_penalty(&penalty).unwrap();
    let outcome =
        Driver::default().minimize(&Auto::default(), &objective, &penalty, vec![0.0; 2]).unwrap();
    assert_eq!(outcome.status, Status::Converged);
    assert!((outcome.objective / OPTIMUM - 1.0).abs() < 1e-8);
}

#[test]
fn rank_tells_a_duplicate_from_a_column_with_the_same_fill_value() {
    for fill_value in [99_999_999.0, 1e20, 1e200] {
        let x =
            [[0.3, 1.0, 1.0], [0.9, 0.2, 0.2], [0.1, 0.6, 0.6], [0.5, 0.5, 0.5], [fill_value; 3]];
        let block = Block::new(Design::new(&Matrix::from(&x), true), vec![0.0; 5]).unwrap();
        let binary = LinearObjective::new(block.clone(), &Logistic).unwrap();
        assert_eq!(binary.find_independent(&[0, 1, 2, 3]).unwrap(), [0, 1, 3]);
        let multinomial = LinearObjective::new(block, &Softmax { classes: 3 }).unwrap();
        let all = Vec::from_iter(0..12);
        assert_eq!(multinomial.find_independent(&all).unwrap(), [0, 1, 3, 4, 9, 10]);
    }
}

#[test]
fn a_reduction_omits_a_row_only_if_it_is_negligible_at_every_probe() {
    let objective = LinearObjective::new(build_block(1e20), &Logistic).unwrap();
    let at = Point::evaluated(&objective, vec![40.0 / 1e20, 0.0]).unwrap();
    let reduction = objective.reduce(&at, &[], 1e-9).unwrap().unwrap();
    assert!((1.0..1.01).contains(&(reduction.gap_allowance / (-40_f64).exp())));
    let origin = Point::evaluated(&*reduction.objective, vec![0.0; 2]).unwrap();
    assert!((origin.value - 12.0 * 2_f64.ln()).abs() < 1e-14);
    assert!(objective.reduce(&at, &[origin.w], 1e-9).unwrap().is_none());
}

#[test]
fn rank_ignores_the_classes_that_a_reduction_omits() {
    // Only the last two rows have the column, and class 0 is negligible in both.
    let x = [[0.0], [0.0], [0.0], [1.0], [1.0]];
    let targets = vec![0.0, 1.0, 2.0, 1.0, 2.0];
    let block = Block::new(Design::new(&Matrix::from(&x), true), targets).unwrap();
    let objective = LinearObjective::new(block, &Softmax { classes: 3 }).unwrap();
    let at = Point::evaluated(&objective, vec![-50.0, 0.0, 0.0, 0.0, 0.0, 0.0]).unwrap();
    let (reduction, all) = (objective.reduce(&at, &[], 1e-9).unwrap(), Vec::from_iter(0..6));
    assert_eq!(objective.find_independent(&all).unwrap(), [0, 1, 3, 4]);
    assert_eq!(reduction.unwrap().objective.find_independent(&all).unwrap(), [1, 3, 4]);
}

#[test]
fn precise_loss_keeps_a_term_between_two_that_cancel() {
    let x = [[1e15, 1.0, -1e15]];
    let block = Block::new(Design::new(&Matrix::from(&x), false), vec![0.0]).unwrap();
    let loss = block.compute_precise_loss(&Logistic, &[0.1, 3_f64.ln(), 0.1]);
    assert!((loss - 4_f64.ln()).abs() < 1e-15, "{loss}");
}
