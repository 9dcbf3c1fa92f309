//! The functions whose dimension is free.

use super::residuals::{Residuals, count_from_one};

/// The weight of the small terms in both penalty functions.
const PENALTY_WEIGHT: f64 = 1e-5;
/// The residuals per coordinate in the linear functions.
const LINEAR_RESIDUAL_RATIO: usize = 2;

pub fn add_rosenbrock(x: &[f64], residuals: &mut Residuals) {
    for j in (0..x.len()).step_by(2) {
        residuals.add_sparse(10.0 * (x[j + 1] - x[j] * x[j]), [(j, -20.0 * x[j]), (j + 1, 10.0)]);
        residuals.add_sparse(1.0 - x[j], [(j, -1.0)]);
    }
}

pub fn add_powell_singular(x: &[f64], residuals: &mut Residuals) {
    let (root_5, root_10) = (5.0_f64.sqrt(), 10.0_f64.sqrt());
    for [a, b, c, d] in (0..x.len()).step_by(4).map(|j| [j, j + 1, j + 2, j + 3]) {
        let (u, v) = (x[b] - 2.0 * x[c], x[a] - x[d]);
        residuals.add_sparse(x[a] + 10.0 * x[b], [(a, 1.0), (b, 10.0)]);
        residuals.add_sparse(root_5 * (x[c] - x[d]), [(c, root_5), (d, -root_5)]);
        residuals.add_sparse(u * u, [(b, 2.0 * u), (c, -4.0 * u)]);
        residuals.add_sparse(root_10 * v * v, [(a, 2.0 * root_10 * v), (d, -2.0 * root_10 * v)]);
    }
}

pub fn add_watson(x: &[f64], residuals: &mut Residuals) {
    for t in count_from_one(29).map(|i| i / 29.0) {
        // Each monomial at `t`, and its derivative.
        let monomials = (0..x.len() as i32).map(|j| (t.powi(j), f64::from(j) * t.powi(j - 1)));
        let (value, slope) = monomials
            .clone()
            .zip(x)
            .fold((0.0, 0.0), |(a, b), ((m, dm), x)| (a + x * m, b + x * dm));
        residuals.add(slope - value * value - 1.0, monomials.map(|(m, dm)| dm - 2.0 * value * m));
    }
    residuals.add(x[0], [1.0]);
    residuals.add(x[1] - x[0] * x[0] - 1.0, [-2.0 * x[0], 1.0]);
}

pub fn add_penalty_1(x: &[f64], residuals: &mut Residuals) {
    let weight = PENALTY_WEIGHT.sqrt();
    (0..x.len()).for_each(|j| residuals.add_sparse(weight * (x[j] - 1.0), [(j, weight)]));
    residuals.add(x.iter().map(|x| x * x).sum::<f64>() - 0.25, x.iter().map(|x| 2.0 * x));
}

pub fn add_penalty_2(x: &[f64], residuals: &mut Residuals) {
    let scaled_exp = |x: f64| PENALTY_WEIGHT.sqrt() * (x / 10.0).exp();
    residuals.add(x[0] - 0.2, [1.0]);
    for j in 1..x.len() {
        let (a, b) = (scaled_exp(x[j]), scaled_exp(x[j - 1]));
        let y = scaled_exp(j as f64 + 1.0) + scaled_exp(j as f64);
        residuals.add_sparse(a + b - y, [(j, a / 10.0), (j - 1, b / 10.0)]);
        residuals.add_sparse(a - scaled_exp(-1.0), [(j, a / 10.0)]);
    }
    let weighted = x.iter().enumerate().map(|(j, x_j)| ((x.len() - j) as f64, x_j));
    let residual = weighted.clone().map(|(weight, x)| weight * x * x).sum::<f64>() - 1.0;
    residuals.add(residual, weighted.map(|(weight, x)| 2.0 * weight * x));
}

pub fn add_variably_dimensioned(x: &[f64], residuals: &mut Residuals) {
    (0..x.len()).for_each(|j| residuals.add_sparse(x[j] - 1.0, [(j, 1.0)]));
    let sum: f64 = count_from_one(x.len()).zip(x).map(|(j, x)| j * (x - 1.0)).sum();
    residuals.add(sum, count_from_one(x.len()));
    residuals.add(sum * sum, count_from_one(x.len()).map(|j| 2.0 * sum * j));
}

pub fn add_trigonometric(x: &[f64], residuals: &mut Residuals) {
    let (common, sines) =
        (x.iter().map(|x| 1.0 - x.cos()).sum::<f64>(), Vec::from_iter(x.iter().map(|x| x.sin())));
    for (j, i) in count_from_one(x.len()).enumerate() {
        let derivatives = sines.iter().copied().enumerate().chain([(j, i * sines[j] - x[j].cos())]);
        residuals.add_sparse(common + i * (1.0 - x[j].cos()) - sines[j], derivatives);
    }
}

pub fn add_brown_almost_linear(x: &[f64], residuals: &mut Residuals) {
    let (n, sum) = (x.len(), x.iter().sum::<f64>());
    for (i, x) in x[..n - 1].iter().enumerate() {
        residuals.add(x + sum - (n + 1) as f64, (0..n).map(|j| 1.0 + f64::from(j == i)));
    }
    let multiply_others = |j: usize| x[..j].iter().chain(&x[j + 1..]).product::<f64>();
    residuals.add(x.iter().product::<f64>() - 1.0, (0..n).map(multiply_others));
}

/// Adds `diagonal_term − x[j − 1] − upper_weight·x[j + 1]`, where `x` is zero beyond its ends.
fn add_tridiagonal_row(
    x: &[f64],
    j: usize,
    (diagonal_term, derivative): (f64, f64),
    upper_weight: f64,
    residuals: &mut Residuals,
) {
    let neighbors = [(j.wrapping_sub(1), -1.0), (j + 1, -upper_weight)]
        .into_iter()
        .filter(|(k, _)| *k < x.len());
    let residual = diagonal_term + neighbors.clone().map(|(k, weight)| weight * x[k]).sum::<f64>();
    residuals.add_sparse(residual, neighbors.chain([(j, derivative)]));
}

pub fn add_boundary_value(x: &[f64], residuals: &mut Residuals) {
    let h = 1.0 / (x.len() + 1) as f64;
    for (j, i) in count_from_one(x.len()).enumerate() {
        let u = x[j] + i * h + 1.0;
        let diagonal = (2.0 * x[j] + h * h * u.powi(3) / 2.0, 2.0 + 1.5 * h * h * u * u);
        add_tridiagonal_row(x, j, diagonal, 1.0, residuals);
    }
}

pub fn add_integral_equation(x: &[f64], residuals: &mut Residuals) {
    let h = 1.0 / (x.len() + 1) as f64;
    let grid = count_from_one(x.len()).map(|i| i * h);
    for (i, t) in grid.clone().enumerate() {
        let terms =
            grid.clone().zip(x).map(|(s, x)| (h / 2.0 * s.min(t) * (1.0 - s.max(t)), x + s + 1.0));
        let residual = x[i] + terms.clone().map(|(kernel, u)| kernel * u.powi(3)).sum::<f64>();
        let derivatives = terms.map(|(kernel, u)| 3.0 * kernel * u * u).enumerate();
        residuals.add_sparse(residual, derivatives.chain([(i, 1.0)]));
    }
}

pub fn add_broyden_tridiagonal(x: &[f64], residuals: &mut Residuals) {
    for j in 0..x.len() {
        add_tridiagonal_row(
            x,
            j,
            ((3.0 - 2.0 * x[j]) * x[j] + 1.0, 3.0 - 4.0 * x[j]),
            2.0,
            residuals,
        );
    }
}

pub fn add_broyden_banded(x: &[f64], residuals: &mut Residuals) {
    for i in 0..x.len() {
        let band = (i.saturating_sub(5)..x.len().min(i + 2)).filter(|&j| j != i);
        let coupling: f64 = band.clone().map(|j| x[j] * (1.0 + x[j])).sum();
        let derivatives =
            band.map(|j| (j, -1.0 - 2.0 * x[j])).chain([(i, 2.0 + 15.0 * x[i] * x[i])]);
        residuals.add_sparse(x[i] * (2.0 + 5.0 * x[i] * x[i]) + 1.0 - coupling, derivatives);
    }
}

/// Adds the residuals `Σⱼ entry(i, j)·xⱼ − 1`, where `i` and `j` count from one.
fn add_linear(x: &[f64], entry: impl Fn(f64, f64) -> f64, residuals: &mut Residuals) {
    for i in count_from_one(LINEAR_RESIDUAL_RATIO * x.len()) {
        let row = count_from_one(x.len()).map(|j| entry(i, j));
        residuals.add(row.clone().zip(x).map(|(a, x)| a * x).sum::<f64>() - 1.0, row);
    }
}

pub fn add_linear_full_rank(x: &[f64], residuals: &mut Residuals) {
    let m = (LINEAR_RESIDUAL_RATIO * x.len()) as f64;
    add_linear(x, |i, j| f64::from(i == j) - 2.0 / m, residuals);
}

pub fn add_linear_rank_one(x: &[f64], residuals: &mut Residuals) {
    add_linear(x, |i, j| i * j, residuals);
}

pub fn add_linear_with_zeros(x: &[f64], residuals: &mut Residuals) {
    let (n, m) = (x.len() as f64, (LINEAR_RESIDUAL_RATIO * x.len()) as f64);
    add_linear(x, |i, j| if i < m && 1.0 < j && j < n { (i - 1.0) * j } else { 0.0 }, residuals);
}

pub fn add_chebyquad(x: &[f64], residuals: &mut Residuals) {
    let n = x.len() as f64;
    // For each coordinate, the last two shifted Chebyshev polynomials and their derivatives.
    let mut states = Vec::from_iter(x.iter().map(|x| [(1.0, 0.0), (2.0 * x - 1.0, 2.0)]));
    for i in count_from_one(x.len()) {
        let integral = if i % 2.0 == 0.0 { 1.0 / (1.0 - i * i) } else { 0.0 };
        let mean = states.iter().map(|state| state[1].0).sum::<f64>() / n;
        residuals.add(mean - integral, states.iter().map(|state| state[1].1 / n));
        for (state, x) in states.iter_mut().zip(x) {
            let ([previous, current], factor) = (*state, 4.0 * x - 2.0);
            *state = [
                current,
                (
                    factor * current.0 - previous.0,
                    4.0 * current.0 + factor * current.1 - previous.1,
                ),
            ];
        }
    }
}
