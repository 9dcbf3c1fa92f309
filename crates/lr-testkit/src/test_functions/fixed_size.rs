//! The functions of a few variables that have no table of data.

use std::f64::consts::TAU;

use super::residuals::{Residuals, count_from_one};

pub fn add_freudenstein_roth(x: &[f64], residuals: &mut Residuals) {
    let y = x[1];
    residuals.add(x[0] - 13.0 + ((5.0 - y) * y - 2.0) * y, [1.0, (10.0 - 3.0 * y) * y - 2.0]);
    residuals.add(x[0] - 29.0 + ((y + 1.0) * y - 14.0) * y, [1.0, (3.0 * y + 2.0) * y - 14.0]);
}

pub fn add_powell_badly_scaled(x: &[f64], residuals: &mut Residuals) {
    let (a, b) = ((-x[0]).exp(), (-x[1]).exp());
    residuals.add(1e4 * x[0] * x[1] - 1.0, [1e4 * x[1], 1e4 * x[0]]);
    residuals.add(a + b - 1.0001, [-a, -b]);
}

pub fn add_brown_badly_scaled(x: &[f64], residuals: &mut Residuals) {
    residuals.add(x[0] - 1e6, [1.0]);
    residuals.add(x[1] - 2e-6, [0.0, 1.0]);
    residuals.add(x[0] * x[1] - 2.0, [x[1], x[0]]);
}

pub fn add_beale(x: &[f64], residuals: &mut Residuals) {
    for (i, y) in (1..).zip([1.5, 2.25, 2.625]) {
        let factor = 1.0 - x[1].powi(i);
        residuals.add(y - x[0] * factor, [-factor, f64::from(i) * x[0] * x[1].powi(i - 1)]);
    }
}

pub fn add_jennrich_sampson(x: &[f64], residuals: &mut Residuals) {
    for i in count_from_one(10) {
        let (a, b) = ((i * x[0]).exp(), (i * x[1]).exp());
        residuals.add(2.0 + 2.0 * i - a - b, [-i * a, -i * b]);
    }
}

pub fn add_helical_valley(x: &[f64], residuals: &mut Residuals) {
    let turns = (x[1] / x[0]).atan() / TAU + if x[0] < 0.0 { 0.5 } else { 0.0 };
    let radius = x[0].hypot(x[1]);
    let rate = 100.0 / (TAU * radius * radius);
    residuals.add(10.0 * (x[2] - 10.0 * turns), [rate * x[1], -rate * x[0], 10.0]);
    residuals.add(10.0 * (radius - 1.0), [10.0 * x[0] / radius, 10.0 * x[1] / radius]);
    residuals.add(x[2], [0.0, 0.0, 1.0]);
}

pub fn add_gulf(x: &[f64], residuals: &mut Residuals) {
    for t in count_from_one(99).map(|i| i / 100.0) {
        let difference = 25.0 + (-50.0 * t.ln()).powf(2.0 / 3.0) - x[1];
        let exponent = difference.abs().powf(x[2]) / x[0];
        let product = exponent * (-exponent).exp();
        let derivatives = [1.0 / x[0], x[2] / difference, -difference.abs().ln()];
        residuals.add((-exponent).exp() - t, derivatives.map(|factor| product * factor));
    }
}

pub fn add_box(x: &[f64], residuals: &mut Residuals) {
    for t in count_from_one(10).map(|i| i / 10.0) {
        let (a, b, c) = ((-t * x[0]).exp(), (-t * x[1]).exp(), (-t).exp() - (-10.0 * t).exp());
        residuals.add(a - b - x[2] * c, [-t * a, t * b, -c]);
    }
}

pub fn add_wood(x: &[f64], residuals: &mut Residuals) {
    for (j, weight) in [(0, 10.0), (2, 90.0_f64.sqrt())] {
        residuals.add_sparse(
            weight * (x[j + 1] - x[j] * x[j]),
            [(j, -2.0 * weight * x[j]), (j + 1, weight)],
        );
        residuals.add_sparse(1.0 - x[j], [(j, -1.0)]);
    }
    let root = 10.0_f64.sqrt();
    residuals.add(root * (x[1] + x[3] - 2.0), [0.0, root, 0.0, root]);
    residuals.add((x[1] - x[3]) / root, [0.0, 1.0 / root, 0.0, -1.0 / root]);
}

pub fn add_brown_dennis(x: &[f64], residuals: &mut Residuals) {
    for t in count_from_one(20).map(|i| i / 5.0) {
        let (a, b) = (x[0] + t * x[1] - t.exp(), x[2] + x[3] * t.sin() - t.cos());
        residuals.add(a * a + b * b, [2.0 * a, 2.0 * a * t, 2.0 * b, 2.0 * b * t.sin()]);
    }
}

pub fn add_biggs(x: &[f64], residuals: &mut Residuals) {
    for t in count_from_one(13).map(|i| i / 10.0) {
        let y = (-t).exp() - 5.0 * (-10.0 * t).exp() + 3.0 * (-4.0 * t).exp();
        let [a, b, c] = [x[0], x[1], x[4]].map(|rate| (-t * rate).exp());
        let derivatives = [-t * x[2] * a, t * x[3] * b, a, -b, -t * x[5] * c, c];
        residuals.add(x[2] * a - x[3] * b + x[5] * c - y, derivatives);
    }
}
