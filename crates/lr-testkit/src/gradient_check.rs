//! Finite-difference checks of derivatives.

use lr_core::{HessianAccuracy, Objective, Point};
use lr_runtime::blas1::max_abs;

/// Checks an objective's gradient against finite differences of its value, and every form of its
/// Hessian against differences of its gradient. It suits coefficients of about one, and checks six digits.
pub fn check_derivatives(objective: &dyn Objective, w: &[f64]) -> Result<(), String> {
    const STEP: f64 = 1e-5;
    let failed = |error: lr_core::Error| error.to_string();
    let (size, at) = (w.len(), Point::evaluated(objective, w.to_vec()).map_err(failed)?);
    let hessian =
        objective.hessian(&at, &Vec::from_iter(0..size), HessianAccuracy::Exact).map_err(failed)?;
    let diagonal = objective.hessian_diagonal(&at).map_err(failed)?;
    let (slope_scale, curvature_scale) = (
        max_abs(&at.gradient) + 1e-3 * at.value.abs(),
        max_abs(&hessian) + 1e-3 * max_abs(&at.gradient),
    );
    for j in 0..size {
        let check_agreement =
            |what: &str, actual: f64, expected: f64, scale: f64| match (actual - expected).abs()
                <= 1e-6 * scale
            {
                true => Ok(()),
                false => Err(format!(
                    "{what} of coefficient {j} is {actual}, but differences give {expected}"
                )),
            };
        let moved = |by: f64| {
            Point::evaluated(
                objective,
                (0..size).map(|i| w[i] + if i == j { by } else { 0.0 }).collect(),
            )
            .map_err(failed)
        };
        let (ahead, behind) = (moved(STEP)?, moved(-STEP)?);
        let slope = (ahead.value - behind.value) / (2.0 * STEP);
        check_agreement("the gradient", at.gradient[j], slope, slope_scale)?;
        check_agreement(
            "the slope between two points",
            objective.evaluate_on_segment(&behind, &ahead, 0.5).map_err(failed)?.1 / (2.0 * STEP),
            slope,
            slope_scale,
        )?;

        let (unit, mut product) =
            (Vec::from_iter((0..size).map(|i| f64::from(i == j))), vec![0.0; size]);
        objective.hessian_vector_product(&at, &unit, &mut product).map_err(failed)?;
        let mut quadratic =
            objective.quadratic_model(&at, &Vec::from_iter(0..size)).map_err(failed)?;
        quadratic.iter_mut().for_each(|quadratic| quadratic.update_coordinate(j, 1.0));
        for i in 0..size {
            let curvature = (ahead.gradient[i] - behind.gradient[i]) / (2.0 * STEP);
            let forms = [
                ("the Hessian", Some(hessian[j * size + i])),
                ("the Hessian product", Some(product[i])),
                (
                    "the Hessian's diagonal",
                    diagonal.as_ref().filter(|_| i == j).map(|diagonal| diagonal[j]),
                ),
                ("the quadratic's slope", quadratic.as_ref().map(|quadratic| quadratic.slope(i))),
                (
                    "the quadratic's curvature",
                    quadratic.as_ref().filter(|_| i == j).map(|quadratic| quadratic.curvature(j)),
                ),
            ];
            forms.into_iter().try_for_each(|(what, actual)| {
                actual.map_or(Ok(()), |actual| {
                    check_agreement(what, actual, curvature, curvature_scale)
                })
            })?;
        }
    }
    Ok(())
}
