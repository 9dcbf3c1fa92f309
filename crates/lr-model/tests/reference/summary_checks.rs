//! Checks of an unpenalized summary against the reference solution. A summary may omit any number,
//! but each one that it reports must be correct.

use lr_model::{Error, Inquiry, IntervalMethod, Summary, Term};
use lr_testkit::ExtremeProblem;

use crate::fit_checks::{Violation, build_dataset, build_options, check_status};
use crate::real::{self, Real};
use crate::solution::Solution;

/// The tolerance on an estimate and on its standard error, relative to the standard error.
const TOLERANCE: f64 = 1e-6;
/// The 95% quantile of χ² with one degree of freedom.
const CRITICAL_VALUE: f64 = 3.841_458_820_694_124;
/// The tolerance on the statistic at an endpoint: about 1e-4 of the interval's half-width.
const STATISTIC_TOLERANCE: f64 = 1e-3;
/// How far an endpoint may be from a jump in the statistic, relative to its distance from the estimate.
const JUMP_TOLERANCE: f64 = 1e-9;

#[derive(Default)]
pub struct SummaryResult {
    pub violations: Vec<Violation>,
    /// One entry for each number that was compared, omitted or undecided.
    pub events: Vec<&'static str>,
}

pub fn compute_summary(
    problem: &ExtremeProblem,
    sparse: bool,
    intervals: IntervalMethod,
) -> Result<Summary, Error> {
    let inference_options =
        Inquiry { intervals: Some(intervals), reference: Some(0), ..Inquiry::default() };
    Ok(build_options(problem).summary(&build_dataset(problem, sparse)?, &inference_options)?.0)
}

pub fn check_summary(
    problem: &ExtremeProblem,
    solution: &Solution,
    summary: &Summary,
) -> SummaryResult {
    let mut result = SummaryResult::default();
    result.violations.extend(check_status(solution, summary.status));
    let Some(minimum) = &solution.minimum else { return result };
    let Some(standard_errors) = minimum.compute_standard_errors(&solution.reduced) else {
        result.events.push("covariance undecided");
        return result;
    };
    let columns = usize::from(!problem.has_intercept)..=problem.column_count;
    let indices = (1..problem.class_count)
        .flat_map(|class| columns.clone().map(move |column| column * problem.class_count + class));
    let terms = Vec::from_iter(indices.zip(&summary.terms));
    for &(index, term) in &terms {
        if solution.is_estimable[index] {
            result.check_term(term, &minimum.coefficients[index], &standard_errors[index]);
        } else if term.estimate.or(term.std_error).is_some() {
            let details = format!("{}: {:?}", format_name(term), (term.estimate, term.std_error));
            result.violations.push(("inestimable-term-reported", details));
        }
    }
    if summary.intervals == IntervalMethod::Profile {
        // Each endpoint costs a reference fit, so the seed selects one.
        let endpoints = Vec::from_iter(
            (terms.iter().filter(|(index, _)| solution.is_estimable[*index]))
                .flat_map(|&(index, term)| [term.lower, term.upper].map(|end| (index, term, end)))
                .filter_map(|(index, term, endpoint)| Some((index, term, endpoint?))),
        );
        if let Some(position) = problem.seed.checked_rem(endpoints.len() as u64) {
            let (index, term, endpoint) = endpoints[position as usize];
            result.check_endpoint(solution, index, term, endpoint);
        }
    }
    result
}

fn format_name(term: &Term) -> String {
    format!("{} of class {}", term.name, term.class)
}

impl SummaryResult {
    fn check_term(&mut self, term: &Term, estimate: &Real, standard_error: &Real) {
        let comparisons = [
            ("wrong-estimate", term.estimate, estimate),
            ("wrong-standard-error", term.std_error, standard_error),
        ];
        for (name, actual, expected) in comparisons {
            let Some(actual) = actual else { continue };
            let (expected, scale) = (real::to_f64(expected), real::to_f64(standard_error));
            let is_accurate = (actual - expected).abs() <= TOLERANCE * scale;
            if !is_accurate {
                let term = format_name(term);
                let details = format!("{term}: {actual:e} for {expected:e} ± {scale:.3e}");
                self.violations.push((name, details));
            }
        }
        self.events.push(match term.std_error {
            Some(_) => "standard errors compared",
            None => "standard errors omitted",
        });
    }

    fn check_endpoint(&mut self, solution: &Solution, index: usize, term: &Term, endpoint: f64) {
        let statistic = match endpoint.is_finite() {
            true => solution.compute_likelihood_ratio(index, endpoint),
            false => Some(f64::INFINITY),
        };
        let Some(statistic) = statistic else {
            return self.events.push("profile endpoints undecided");
        };
        self.events.push("profile endpoints compared");
        // At an outlier the statistic jumps between adjacent floats, and the endpoint is the jump.
        let is_at_jump = || {
            let half_width = endpoint - term.estimate.unwrap_or(f64::NAN);
            let [inner, outer] = [-JUMP_TOLERANCE, JUMP_TOLERANCE].map(|shift| {
                solution.compute_likelihood_ratio(index, endpoint + shift * half_width)
            });
            inner.zip(outer).is_some_and(|(inner, outer)| (inner..outer).contains(&CRITICAL_VALUE))
        };
        if (statistic - CRITICAL_VALUE).abs() > STATISTIC_TOLERANCE
            && !(endpoint.is_finite() && is_at_jump())
        {
            let details = format!("{}: statistic {statistic:e} at {endpoint:e}", format_name(term));
            self.violations.push(("wrong-profile-endpoint", details));
        }
    }
}
