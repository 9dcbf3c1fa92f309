//! Checks of one fit against the reference solution.

use lr_model::{Dataset, Error, Intercept, LogisticRegression, Method, Model, Status};
use lr_testkit::ExtremeProblem;

use crate::newton::{Minimum, VALUE_UNCERTAINTY};
use crate::objective::Objective;
use crate::real::{self, Real};
use crate::solution::Solution;

/// The default tolerance on the relative gap.
const TOLERANCE: f64 = 1e-8;
/// `auto` continues until a step changes no logit by more than this.
const PROBABILITY_TOLERANCE: f64 = 1e-4;
/// `auto` must converge if every cell is smaller than this.
const MAX_CONVERGENT_MAGNITUDE: f64 = 1e40;
/// Iteration limits for the solvers other than `auto`, whose gaps must be valid wherever they stop.
const SECOND_ORDER_MAX_ITERATIONS: usize = 60;
const FIRST_ORDER_MAX_ITERATIONS: usize = 200;

/// A violated property: its name, and the values that violate it.
pub type Violation = (&'static str, String);

pub fn build_options(problem: &ExtremeProblem) -> LogisticRegression {
    let intercept = if problem.has_intercept { Intercept::Unpenalized } else { Intercept::None };
    // The problems already run in parallel.
    let options = LogisticRegression::new().threads(1);
    options.c(problem.c).l1_ratio(problem.l1_ratio).intercept(intercept)
}

pub fn build_dataset(problem: &ExtremeProblem, sparse: bool) -> Result<Dataset<'_, u32>, Error> {
    Ok(Dataset::new(problem.matrix(sparse), &problem.labels)?.weights(&problem.weights))
}

/// Returns the best model, converged or not, or `None` for a refusal that docs/solvers.md lists.
pub fn fit_model(
    problem: &ExtremeProblem,
    method: Method,
    sparse: bool,
) -> Result<Option<Model<u32>>, Error> {
    use Method::{Auto, Cd, DualCd, NewtonCg, NewtonCholesky, Sag};
    let options = build_options(problem).solver(method);
    let options = match method {
        Auto => options,
        NewtonCholesky | NewtonCg | Cd => options.max_iter(SECOND_ORDER_MAX_ITERATIONS),
        _ => options.max_iter(FIRST_ORDER_MAX_ITERATIONS),
    };
    let has_l2 = problem.c.is_finite() && problem.l1_ratio < 1.0;
    let may_refuse = method == DualCd && !has_l2 || method == Sag && problem.l1_ratio > 0.0;
    match options.fit_dataset(&build_dataset(problem, sparse)?).or_else(|error| error.into_best()) {
        Err(Error::UnsupportedSolver { .. }) if may_refuse => Ok(None),
        result => result.map(Some),
    }
}

/// Checks a status against the existence of a minimum.
pub fn check_status(solution: &Solution, status: Status) -> Option<Violation> {
    match (status, solution.has_minimum) {
        (Status::Converged, false) => Some(("converged-without-minimum", String::new())),
        (Status::NoMinimum, true) => Some(("false-no-minimum", String::new())),
        _ => None,
    }
}

pub fn check_fit(
    problem: &ExtremeProblem,
    solution: &Solution,
    method: Method,
    model: &Model<u32>,
) -> Vec<Violation> {
    let (objective, report) = (&solution.objective, model.report());
    let Some(coefficients) = objective.convert_model(model.linear()) else {
        return vec![("non-finite-coefficients", format!("status {}", report.status))];
    };
    let mut violations = Vec::from_iter(check_status(solution, report.status));
    let Some(minimum) = &solution.minimum else { return violations };

    let is_converged = report.status == Status::Converged;
    let must_converge = method == Method::Auto
        && !is_converged
        && solution.has_minimum
        && problem.max_magnitude() < MAX_CONVERGENT_MAGNITUDE
        && !solution.is_unrepresentable();
    if report.gap == f64::INFINITY && !is_converged && !must_converge {
        return violations;
    }
    let value = objective.evaluate(&coefficients);
    let error = match real::is_zero(&minimum.value) {
        true => f64::INFINITY,
        false => real::to_f64(&((&value - &minimum.value) / &minimum.value)),
    };
    let mut require = |is_satisfied: bool, name, details: String| {
        if !is_satisfied {
            let (status, gap) = (report.status, report.gap);
            violations.push((name, format!("{status}, gap {gap:.3e}, error {error:.3e}{details}")));
        }
    };
    require(error >= -VALUE_UNCERTAINTY, "reference-not-optimal", String::new());
    require(report.gap >= error - VALUE_UNCERTAINTY, "gap-below-error", String::new());
    require(!must_converge, "auto-not-converged", String::new());
    if !is_converged || !solution.has_minimum {
        return violations;
    }
    require(error <= TOLERANCE && report.gap <= TOLERANCE, "false-converged", String::new());

    let value = real::to_f64(&value);
    let is_accurate = (report.objective - value).abs() <= TOLERANCE * value + f64::MIN_POSITIVE;
    require(is_accurate, "wrong-objective", format!(", {:e} for {value:e}", report.objective));

    let distance = compute_hessian_distance(objective, minimum, &coefficients);
    let is_close = distance <= report.gap + VALUE_UNCERTAINTY;
    require(is_close, "wrong-coefficients", format!(", squared distance {distance:.3e}"));

    if method == Method::Auto && !solution.is_unrepresentable() {
        let (difference, row) = compare_probabilities(solution, minimum, &coefficients);
        let details = format!(", difference {difference:.3e} in row {row}");
        require(difference <= PROBABILITY_TOLERANCE, "wrong-probabilities", details);
    }
    violations
}

/// Returns half the squared distance from the minimum in the Hessian norm, relative to the minimum
/// value. Each row's curvature is discounted by how far its logits move, so that by generalized
/// self-concordance the result is a lower bound on `(F − F*) / F*`:
/// `loss(z + d) − loss(z) − ∇loss(z)·d ≥ Var(d) / (2 + max d − min d)`.
fn compute_hessian_distance(objective: &Objective, minimum: &Minimum, point: &[Real]) -> f64 {
    /// Allows for the ten-digit probabilities.
    const ROUNDING_FACTOR: f64 = 1.0 - 1e-9;
    let difference = Vec::from_iter(point.iter().zip(&minimum.coefficients).map(|(a, b)| a - b));
    let row_terms = objective.rows.iter().map(|row| {
        let p = objective.estimate_probabilities(row, &minimum.coefficients);
        let changes = objective.compute_logits(row, &difference);
        let (mut variance, mut range) = (Real::ZERO, Real::ZERO);
        for (k, l) in (0..p.len()).flat_map(|k| (0..k).map(move |l| (k, l))) {
            let change = real::abs(&(&changes[k] - &changes[l]));
            variance += &change * &change * &p[k] * &p[l];
            range = range.max(change);
        }
        &row.weight * variance / (range + objective.convert(2.0))
    });
    let penalized = &difference[objective.class_count..];
    let ridge_terms = penalized.iter().map(|d| real::ldexp(&(&objective.l2 * d * d), -1));
    ROUNDING_FACTOR * real::to_f64(&(real::sum(row_terms.chain(ridge_terms)) / &minimum.value))
}

/// Returns the largest error of a fitted probability and its row, over the rows that `f64` can resolve.
fn compare_probabilities(solution: &Solution, minimum: &Minimum, point: &[Real]) -> (f64, usize) {
    let objective = &solution.objective;
    let min_probability = objective.convert(PROBABILITY_TOLERANCE / 10.0);
    let mut largest = (0.0, 0);
    for row in &objective.rows {
        let [actual, expected] =
            [point, &minimum.coefficients].map(|w| objective.estimate_probabilities(row, w));
        let differences = actual.iter().zip(expected).map(|(a, b)| real::to_f64(&(a - b)).abs());
        let difference = differences.fold(0.0, f64::max);
        if difference > largest.0 && !solution.has_cancelling_logit(row, &min_probability) {
            largest = (difference, row.index);
        }
    }
    largest
}
