//! Penalties against their definitions.

use lr_core::{Error, Penalty, ProximalOperator, Term};

const ELASTIC_NET: Term = Term::new(2.0, 3.0);

/// The sum of the coefficients.
struct Linear;

impl ProximalOperator for Linear {
    fn value(&self, w: &[f64]) -> f64 {
        w.iter().sum()
    }

    fn apply_prox(&self, w: &mut [f64], step_size: f64) {
        w.iter_mut().for_each(|w| *w -= step_size);
    }
}

#[test]
fn the_proximal_operator_thresholds_shrinks_and_clamps() {
    assert_eq!(
        [10.0, 2.0, -1.0, -6.0].map(|c| ELASTIC_NET.minimiser(c, 1.0)),
        [2.0, 0.0, 0.0, -1.0]
    );
    assert_eq!(Term { lower: 0.5, upper: 1.5, ..ELASTIC_NET }.minimiser(10.0, 1.0), 1.5);
    assert_eq!(Term::new(2.0, 0.0).minimiser(-3.0, 0.0), f64::NEG_INFINITY);
}

#[test]
fn the_minimum_norm_subgradient_is_zero_only_at_the_optimum() {
    assert_eq!([1.0, -2.0, 5.0, -5.0].map(|g| ELASTIC_NET.steepest(0.0, g)), [0.0, 0.0, 3.0, -3.0]);
    assert_eq!([-5.0, -4.0].map(|g| ELASTIC_NET.steepest(1.0, g)), [0.0, 1.0]);
    let bounded = Term { upper: 1.0, ..Term::FREE };
    assert_eq!([-1.0, 1.0].map(|g| bounded.steepest(1.0, g)), [0.0, 1.0]);
}

#[test]
fn the_gap_is_the_fenchel_young_residual() {
    // R(2) = 10, and R*(5) = (5 − 2)² / 6.
    assert_eq!(ELASTIC_NET.gap(2.0, -5.0), 10.0 + 1.5 - 10.0);
    assert_eq!(ELASTIC_NET.gap(1.0, -5.0), 0.0);
    assert_eq!(Term::FREE.gap(1.0, 1e-300), f64::INFINITY);
}

#[test]
fn the_value_sums_terms_across_vector_lanes() {
    let penalty = Penalty::new([Term::FREE, ELASTIC_NET]).unwrap().repeated(150);
    assert_eq!(penalty.value(&[-2.0; 300]), 1500.0);
    assert_eq!(penalty.unpenalized(), Vec::from_iter(0..150));
}

#[test]
fn removing_shifts_centers_a_ridge_and_a_lasso() {
    let penalty =
        Penalty::new([Term::new(0.0, 1.0), Term::new(1.0, 0.0), ELASTIC_NET]).unwrap().repeated(3);
    let mut w = [1.0, 2.0, 6.0].repeat(3);
    penalty.remove_shifts(&mut w, 3);
    assert_eq!(w, [-2.0, -1.0, 3.0, -1.0, 0.0, 4.0, 1.0, 2.0, 6.0]);
}

#[test]
fn invalid_terms_are_errors() {
    for term in [
        Term::new(-1.0, 0.0),
        Term::new(0.0, f64::NAN),
        Term { lower: 1.0, upper: 0.0, ..Term::FREE },
    ] {
        assert!(matches!(Penalty::new([term]), Err(Error::Invalid(_))), "{term:?}");
    }
}

#[test]
fn a_block_is_scaled_and_repeated_with_the_terms() {
    let penalty = Penalty::new([ELASTIC_NET, Term::FREE])
        .unwrap()
        .with_block(1..2, Linear)
        .unwrap()
        .repeated(2);
    let (mut scaled, mut w) = (Penalty::none(4), [2.0, 0.0, 3.0, 4.0]);
    scaled.set_to_multiple(0.5, &penalty);
    assert_eq!((penalty.value(&w), scaled.value(&w)), (17.0, 8.5));
    scaled.blocks()[0].apply_prox(&mut w, 2.0);
    assert_eq!(w, [2.0, 0.0, 2.0, 3.0]);
}

#[test]
fn a_block_may_not_overlap_another_penalty() {
    let penalty = Penalty::new([ELASTIC_NET, Term::FREE, Term::FREE])
        .unwrap()
        .with_block(1..2, Linear)
        .unwrap();
    for indices in [0..1, 1..3, 2..4] {
        assert!(penalty.clone().with_block(indices, Linear).is_err());
    }
}
