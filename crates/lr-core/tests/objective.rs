//! What an objective with only a gradient gets by default.

use lr_core::{Error, HessianAccuracy, Objective, Point, Result, get_evaluation_count};

/// `w₀²·w₁`, with this many gradient entries.
struct Cubic(usize);

impl Objective for Cubic {
    fn dimension(&self) -> usize {
        2
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        let (x, y) = (point.w[0], point.w[1]);
        (point.value, point.gradient) = (x * x * y, [2.0 * x * y, x * x][..self.0].to_vec());
        Ok(())
    }
}

#[test]
fn the_hessian_falls_back_on_two_evaluations_per_column() {
    let point = Point::evaluated(&Cubic(2), vec![3.0, 5.0]).unwrap();
    let initial_count = get_evaluation_count();
    let hessian = Cubic(2).hessian(&point, &[0, 1], HessianAccuracy::Exact).unwrap();
    assert!(
        hessian.iter().zip([10.0, 6.0, 6.0, 0.0]).all(|(a, b)| (a - b).abs() < 1e-8),
        "{hessian:?}"
    );
    assert_eq!(get_evaluation_count() - initial_count, 4);
}

#[test]
fn a_segment_is_evaluated_afresh() {
    let objective: &dyn Objective = &Cubic(2);
    let [start, end] = [0.0, 2.0].map(|x| Point::evaluated(objective, vec![x; 2]).unwrap());
    // Along the segment it is 8t³.
    assert_eq!(objective.evaluate_on_segment(&start, &end, 0.5), Ok((1.0, 6.0)));
}

#[test]
fn a_gradient_of_the_wrong_length_is_an_error() {
    let expected = Error::Invalid("the gradient has 1 entries, not 2".into());
    assert_eq!(Point::evaluated(&Cubic(1), vec![0.0; 2]), Err(expected));
}
