//! The extreme problems are valid input, and cover the documented ranges.

use lr_testkit::{ExtremeProblem, extreme_problems, seeded_config};
use proptest::prelude::*;

proptest! {
    #![proptest_config(seeded_config(2000))]

    #[test]
    fn problems_are_valid(problem in extreme_problems()) {
        let ExtremeProblem { values, labels, weights, column_count, .. } = &problem;
        prop_assert!(values.iter().all(|value| value.is_finite()));
        prop_assert_eq!(problem.matrix(true).shape(), (labels.len(), *column_count));
        for class in 0..problem.class_count as u32 {
            prop_assert!(labels.iter().zip(weights).any(|(&label, &w)| label == class && w > 0.0));
        }
        prop_assert!(problem.c.is_finite() || weights.iter().all(|weight| weight.fract() == 0.0));
        if problem.description.has_duplicate_column {
            prop_assert!(values.chunks(*column_count).all(|row| row.first() == row.last()));
        }
    }
}

#[test]
fn problems_cover_the_documented_ranges() {
    let problems = Vec::from_iter((0..2000).map(ExtremeProblem::generate));
    let is_covered = |predicate: fn(&ExtremeProblem) -> bool| problems.iter().any(predicate);
    assert!(is_covered(|problem| problem.max_magnitude() > 1e290));
    assert!(is_covered(|problem| problem.c < 1e-7));
    assert!(is_covered(|problem| (1e11..=1e12).contains(&problem.c)));
    assert!(is_covered(|problem| problem.c.is_infinite()));
    assert!(is_covered(|problem| problem.weights.contains(&0.0)));
    assert!(is_covered(|problem| problem.weights.iter().any(|&w| w > 0.0 && w < 1e-11)));
    assert!(is_covered(|problem| problem.weights.iter().any(|&w| w > 1e11)));
    assert!(is_covered(|problem| problem.column_count > problem.labels.len()));
    assert!(is_covered(|problem| problem.description.has_duplicate_column));
}
