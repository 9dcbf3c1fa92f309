//! The 35 unconstrained problems of Moré, Garbow and Hillstrom (1981), "Testing unconstrained
//! optimization software". Each is a sum of squares, and most are not convex.

mod data_fitting;
mod fixed_size;
mod residuals;
mod variable_size;

use lr_core::{Objective, Point, Result};

use residuals::Residuals;

/// The dimension of most of the functions for which it is free.
const DIMENSION: usize = 10;

/// One of the [`list_test_functions`].
#[derive(Debug, Clone)]
pub struct TestFunction {
    /// Its name in the paper.
    pub name: &'static str,
    /// The standard starting point.
    pub start: Vec<f64>,
    /// The values of the minima that the paper lists, to six digits, with the global one first.
    pub minima: &'static [f64],
    add_residuals: fn(&[f64], &mut Residuals),
}

impl TestFunction {
    /// Returns `factor` times the standard start. A start of zeros becomes `factor` in each coordinate,
    /// unless `factor` is 1.
    pub fn scale_start(&self, factor: f64) -> Vec<f64> {
        let is_zero = factor != 1.0 && self.start.iter().all(|&x| x == 0.0);
        self.start.iter().map(|x| if is_zero { factor } else { factor * x }).collect()
    }
}

impl Objective for TestFunction {
    fn dimension(&self) -> usize {
        self.start.len()
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        point.gradient.fill(0.0);
        let mut residuals = Residuals { value: 0.0, gradient: &mut point.gradient };
        (self.add_residuals)(&point.w, &mut residuals);
        point.value = residuals.value;
        Ok(())
    }
}

/// Returns the functions in the paper's order.
#[rustfmt::skip]
pub fn list_test_functions() -> Vec<TestFunction> {
    use data_fitting::*;
    use fixed_size::*;
    use variable_size::*;

    let create = |name, add_residuals, start: &[f64], minima| TestFunction { name, start: start.to_vec(), minima, add_residuals };
    let tabulate = |count: usize, entry: fn(f64) -> f64| Vec::from_iter((1..=count).map(|j| entry(j as f64)));
    let parabola = tabulate(DIMENSION, |j| j / (DIMENSION + 1) as f64 * (j / (DIMENSION + 1) as f64 - 1.0));
    vec![
        create("Rosenbrock", add_rosenbrock as fn(&[f64], &mut Residuals), &[-1.2, 1.0], &[0.0][..]),
        create("Freudenstein and Roth", add_freudenstein_roth, &[0.5, -2.0], &[0.0, 48.9842]),
        create("Powell badly scaled", add_powell_badly_scaled, &[0.0, 1.0], &[0.0]),
        create("Brown badly scaled", add_brown_badly_scaled, &[1.0, 1.0], &[0.0]),
        create("Beale", add_beale, &[1.0, 1.0], &[0.0]),
        create("Jennrich and Sampson", add_jennrich_sampson, &[0.3, 0.4], &[124.362]),
        create("Helical valley", add_helical_valley, &[-1.0, 0.0, 0.0], &[0.0]),
        create("Bard", add_bard, &[1.0; 3], &[8.21487e-3, 17.4286]),
        create("Gaussian", add_gaussian, &[0.4, 1.0, 0.0], &[1.12793e-8]),
        create("Meyer", add_meyer, &[0.02, 4000.0, 250.0], &[87.9458]),
        create("Gulf research and development", add_gulf, &[5.0, 2.5, 0.15], &[0.0]),
        create("Box three-dimensional", add_box, &[0.0, 10.0, 20.0], &[0.0]),
        create("Powell singular", add_powell_singular, &[3.0, -1.0, 0.0, 1.0], &[0.0]),
        create("Wood", add_wood, &[-3.0, -1.0, -3.0, -1.0], &[0.0]),
        create("Kowalik and Osborne", add_kowalik_osborne, &[0.25, 0.39, 0.415, 0.39], &[3.07505e-4, 1.02734e-3]),
        create("Brown and Dennis", add_brown_dennis, &[25.0, 5.0, -5.0, -1.0], &[85822.2]),
        create("Osborne 1", add_osborne_1, &[0.5, 1.5, -1.0, 0.01, 0.02], &[5.46489e-5]),
        create("Biggs EXP6", add_biggs, &[1.0, 2.0, 1.0, 1.0, 1.0, 1.0], &[0.0, 5.65565e-3]),
        create("Osborne 2", add_osborne_2, &[1.3, 0.65, 0.65, 0.7, 0.6, 3.0, 5.0, 7.0, 2.0, 4.5, 5.5], &[4.01377e-2]),
        create("Watson", add_watson, &[0.0; 6], &[2.28767e-3]),
        create("Extended Rosenbrock", add_rosenbrock, &[-1.2, 1.0].repeat(DIMENSION / 2), &[0.0]),
        create("Extended Powell singular", add_powell_singular, &[3.0, -1.0, 0.0, 1.0].repeat(3), &[0.0]),
        create("Penalty I", add_penalty_1, &tabulate(DIMENSION, |j| j), &[7.08765e-5]),
        create("Penalty II", add_penalty_2, &[0.5; DIMENSION], &[2.93660e-4]),
        create("Variably dimensioned", add_variably_dimensioned, &tabulate(DIMENSION, |j| 1.0 - j / DIMENSION as f64), &[0.0]),
        // The second is not in the paper. It is where descent methods go from the standard start.
        create("Trigonometric", add_trigonometric, &[1.0 / DIMENSION as f64; DIMENSION], &[0.0, 2.79506e-5]),
        create("Brown almost-linear", add_brown_almost_linear, &[0.5; DIMENSION], &[0.0, 1.0]),
        create("Discrete boundary value", add_boundary_value, &parabola, &[0.0]),
        create("Discrete integral equation", add_integral_equation, &parabola, &[0.0]),
        create("Broyden tridiagonal", add_broyden_tridiagonal, &[-1.0; DIMENSION], &[0.0]),
        create("Broyden banded", add_broyden_banded, &[-1.0; DIMENSION], &[0.0]),
        create("Linear, full rank", add_linear_full_rank, &[1.0; DIMENSION], &[10.0]),
        create("Linear, rank 1", add_linear_rank_one, &[1.0; DIMENSION], &[380.0 / 82.0]),
        create("Linear, rank 1 with zero columns and rows", add_linear_with_zeros, &[1.0; DIMENSION], &[454.0 / 74.0]),
        create("Chebyquad", add_chebyquad, &tabulate(8, |j| j / 9.0), &[3.51687e-3]),
    ]
}
