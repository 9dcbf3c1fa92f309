//! The functions that fit a curve to a table of the paper.

use super::residuals::{Residuals, count_from_one};

pub fn add_bard(x: &[f64], residuals: &mut Residuals) {
    const Y: [f64; 15] =
        [0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.10, 4.39];
    for (u, y) in count_from_one(Y.len()).zip(Y) {
        let (v, w) = (16.0 - u, u.min(16.0 - u));
        let denominator = v * x[1] + w * x[2];
        let rate = u / (denominator * denominator);
        residuals.add(y - x[0] - u / denominator, [-1.0, rate * v, rate * w]);
    }
}

pub fn add_gaussian(x: &[f64], residuals: &mut Residuals) {
    /// At `|t| = 0, 0.5, …, 3.5`.
    const Y: [f64; 8] = [0.3989, 0.3521, 0.2420, 0.1295, 0.0540, 0.0175, 0.0044, 0.0009];
    for i in -7..=7_i32 {
        let distance = f64::from(i) / 2.0 - x[2];
        let bell = (-x[1] * distance * distance / 2.0).exp();
        let derivatives =
            [bell, -x[0] * bell * distance * distance / 2.0, x[0] * bell * x[1] * distance];
        residuals.add(x[0] * bell - Y[i.unsigned_abs() as usize], derivatives);
    }
}

pub fn add_meyer(x: &[f64], residuals: &mut Residuals) {
    const Y: [u16; 16] = [
        34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744, 8261, 7030, 6005, 5147, 4427, 3820,
        3307, 2872,
    ];
    for (i, y) in count_from_one(Y.len()).zip(Y) {
        let denominator = 45.0 + 5.0 * i + x[2];
        let growth = (x[1] / denominator).exp();
        let rate = x[0] * growth / denominator;
        residuals.add(x[0] * growth - f64::from(y), [growth, rate, -rate * x[1] / denominator]);
    }
}

pub fn add_kowalik_osborne(x: &[f64], residuals: &mut Residuals) {
    const U: [f64; 11] = [4.0, 2.0, 1.0, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625];
    const Y: [f64; 11] =
        [0.1957, 0.1947, 0.1735, 0.1600, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246];
    for (u, y) in U.into_iter().zip(Y) {
        let denominator = u * u + u * x[2] + x[3];
        let ratio = (u * u + u * x[1]) / denominator;
        let rate = x[0] * ratio / denominator;
        residuals.add(y - x[0] * ratio, [-ratio, -x[0] * u / denominator, rate * u, rate]);
    }
}

pub fn add_osborne_1(x: &[f64], residuals: &mut Residuals) {
    const THOUSANDTHS: [u16; 33] = [
        844, 908, 932, 936, 925, 908, 881, 850, 818, 784, 751, 718, 685, 658, 628, 603, 580, 558,
        538, 522, 506, 490, 478, 467, 457, 448, 438, 431, 424, 420, 414, 411, 406,
    ];
    for (i, y) in THOUSANDTHS.into_iter().enumerate() {
        let t = 10.0 * i as f64;
        let (a, b) = ((-t * x[3]).exp(), (-t * x[4]).exp());
        let residual = f64::from(y) / 1000.0 - x[0] - x[1] * a - x[2] * b;
        residuals.add(residual, [-1.0, -a, -b, t * x[1] * a, t * x[2] * b]);
    }
}

pub fn add_osborne_2(x: &[f64], residuals: &mut Residuals) {
    const THOUSANDTHS: [u16; 65] = [
        1366, 1191, 1112, 1013, 991, 885, 831, 847, 786, 725, 746, 679, 608, 655, 616, 606, 602,
        626, 651, 724, 649, 649, 694, 644, 624, 661, 612, 558, 533, 495, 500, 423, 395, 375, 372,
        391, 396, 405, 428, 429, 523, 562, 607, 653, 672, 708, 633, 668, 645, 632, 591, 559, 597,
        625, 739, 710, 729, 720, 636, 581, 428, 292, 162, 98, 54,
    ];
    for (i, y) in THOUSANDTHS.into_iter().enumerate() {
        let t = i as f64 / 10.0;
        let decay = (-t * x[4]).exp();
        let (mut residual, mut derivatives) = (f64::from(y) / 1000.0 - x[0] * decay, [0.0; 11]);
        (derivatives[0], derivatives[4]) = (-decay, t * x[0] * decay);
        for height in 1..=3 {
            let (sharpness, center) = (height + 4, height + 7);
            let distance = t - x[center];
            let bell = (-distance * distance * x[sharpness]).exp();
            residual -= x[height] * bell;
            derivatives[height] = -bell;
            derivatives[sharpness] = x[height] * bell * distance * distance;
            derivatives[center] = -2.0 * x[height] * bell * distance * x[sharpness];
        }
        residuals.add(residual, derivatives);
    }
}
