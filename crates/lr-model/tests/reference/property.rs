//! The property test: every solver, dense and sparse, on seeded extreme problems.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lr_model::{Error, IntervalMethod, Method};
use lr_testkit::ExtremeProblem;
use rayon::prelude::*;

use crate::fit_checks::{Violation, check_fit, fit_model};
use crate::solution::Solution;
use crate::summary_checks::{check_summary, compute_summary};

const DEFAULT_SEED_COUNT: u64 = 160;
/// The reference must decide all but this fraction of the problems, or the test would be vacuous.
const MAX_UNDECIDED_FRACTION: f64 = 0.005;
const STORAGES: [(&str, bool); 2] = [("dense", false), ("sparse", true)];

#[derive(Default)]
struct Statistics {
    /// The number of occurrences of each event, by solver or other subject.
    counts: BTreeMap<String, BTreeMap<String, u64>>,
    failure_count: usize,
}

impl Statistics {
    fn add_count(&mut self, subject: impl ToString, event: impl ToString, count: u64) {
        let events = self.counts.entry(subject.to_string()).or_default();
        *events.entry(event.to_string()).or_default() += count;
    }

    fn merge(mut self, other: Self) -> Self {
        for (subject, events) in other.counts {
            events.into_iter().for_each(|(event, count)| self.add_count(&subject, event, count));
        }
        self.failure_count += other.failure_count;
        self
    }

    /// Prints one line for each violated property.
    fn record_failures(&mut self, subject: &str, context: &str, mut violations: Vec<Violation>) {
        violations.sort_by_key(|violation| violation.0);
        violations.dedup_by_key(|violation| violation.0);
        for (name, details) in violations {
            println!(
                "FAIL {name} {subject} {}",
                context.replacen('|', &format!("| {details} |"), 1)
            );
            self.add_count(format!("failures of {subject}"), name, 1);
            self.failure_count += 1;
        }
    }
}

/// Runs library code, and converts an error or a panic into a violation.
fn catch_failure<T>(run: impl FnOnce() -> Result<T, Error>) -> Result<T, Violation> {
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(result) => result.map_err(|error| ("error", error.to_string())),
        Err(payload) => {
            let message = payload.downcast_ref::<String>().map(String::as_str);
            let message = message.or(payload.downcast_ref::<&str>().copied());
            Err(("panic", message.unwrap_or_default().replace('\n', " ")))
        }
    }
}

fn classify_problem(solution: &Solution) -> &'static str {
    match solution {
        Solution { minimum: None, .. } => "undecided",
        Solution { has_minimum: false, .. } => "no minimum",
        _ if solution.is_unrepresentable() => "unrepresentable minimum",
        _ => "minimum",
    }
}

fn check_problem(seed: u64) -> Statistics {
    let problem = ExtremeProblem::generate(seed);
    let fits = Vec::from_iter(Method::ALL.into_iter().flat_map(|method| {
        STORAGES.map(|(storage, sparse)| {
            (method, storage, catch_failure(|| fit_model(&problem, method, sparse)))
        })
    }));
    let first_model = fits.iter().find_map(|(_, _, fit)| fit.as_ref().ok()?.as_ref());
    let solution = Solution::compute(&problem, first_model.map(|model| model.linear()));
    let category = classify_problem(&solution);
    let format_context = |storage| format!("{storage} seed={seed} | {category} | {problem}");
    let mut statistics = Statistics::default();
    statistics.add_count("reference", category, 1);
    if solution.minimum.is_none() {
        println!("UNDECIDED seed={seed} | {problem}");
    }

    for (method, storage, fit) in fits {
        let (status, violations) = match fit {
            Ok(Some(model)) => {
                (model.report().status.to_string(), check_fit(&problem, &solution, method, &model))
            }
            Ok(None) => ("refused".into(), Vec::new()),
            Err(violation) => (violation.0.into(), vec![violation]),
        };
        statistics.add_count(method, &status, 1);
        if method == Method::Auto {
            statistics.add_count(format!("auto, {category}"), &status, 1);
        }
        statistics.record_failures(&method.to_string(), &format_context(storage), violations);
    }

    for (storage, sparse) in STORAGES.into_iter().filter(|_| problem.c.is_infinite()) {
        // One storage format has profile intervals, and the seed alternates which.
        let is_profile = sparse == seed.is_multiple_of(2);
        let intervals = if is_profile { IntervalMethod::Profile } else { IntervalMethod::Wald };
        let violations = match catch_failure(|| compute_summary(&problem, sparse, intervals)) {
            Ok(summary) => {
                let result = check_summary(&problem, &solution, &summary);
                statistics.add_count("summary", summary.status, 1);
                result.events.iter().for_each(|event| statistics.add_count("terms", event, 1));
                result.violations
            }
            Err(violation) => vec![violation],
        };
        statistics.record_failures("summary", &format_context(storage), violations);
    }
    statistics
}

/// Checks every seed on all cores, prints the counts, and then panics if any check failed.
fn check_seeds(seeds: impl IntoIterator<Item = u64>) {
    let seeds = Vec::from_iter(seeds);
    let seed_count = seeds.len();
    let statistics =
        (seeds.into_par_iter().map(check_problem)).reduce(Statistics::default, Statistics::merge);
    for (subject, events) in &statistics.counts {
        let counts = Vec::from_iter(events.iter().map(|(event, count)| format!("{event} {count}")));
        println!("{subject}: {}", counts.join(", "));
    }
    assert_eq!(statistics.failure_count, 0, "the lines that start with FAIL list the failures");
    let undecided_count = statistics.counts["reference"].get("undecided").copied().unwrap_or(0);
    assert!(
        undecided_count as f64 <= MAX_UNDECIDED_FRACTION * seed_count as f64,
        "the reference left {undecided_count} of {seed_count} problems undecided"
    );
}

fn read_variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{name} must be an unsigned integer, not {text:?}"))
    })
}

#[test]
fn fits_and_summaries_match_the_reference() {
    check_seeds(0..DEFAULT_SEED_COUNT);
}

#[test]
fn standard_errors_that_depend_on_unresolved_digits_are_omitted() {
    check_seeds([3529, 4952, 5147, 19338]);
}

#[test]
fn profile_endpoints_far_within_one_standard_error_are_correct() {
    check_seeds([1979, 2048, 14459]);
}

#[test]
fn terms_determined_only_by_separated_rows_are_omitted() {
    check_seeds([17400]);
}

#[test]
fn overflow_on_finite_input_is_not_an_error() {
    check_seeds([7018, 16942, 18031]);
}

#[test]
fn fits_with_negligible_rows_or_classes_converge() {
    check_seeds([608, 3838, 4349, 7150, 7957, 8616, 9428, 9793, 11634, 14135, 14865, 19482]);
}

#[test]
fn duplicate_columns_converge_under_a_tiny_l1_weight() {
    check_seeds([1790, 5415, 5915, 7451]);
}

#[test]
fn classes_tied_near_zero_by_fill_values_converge() {
    check_seeds([626, 806, 809, 1361, 6314, 10397, 11246, 14377, 18769, 19323]);
}

#[test]
fn a_free_coefficient_at_zero_with_zero_gradient_converges() {
    check_seeds([7301, 19757]);
}

#[test]
fn a_stall_that_is_certified_without_its_shift_is_converged() {
    check_seeds([2256, 4434]);
}

#[test]
fn the_objective_is_accurate_when_score_terms_cancel() {
    check_seeds([1814, 2731, 13158]);
}

#[test]
fn fits_that_need_extended_precision_converge() {
    check_seeds([428, 924, 2074, 6296, 8223, 9110, 9936, 10864, 14478, 16530, 16735, 19112]);
}

#[test]
fn optima_within_one_ulp_of_an_enormous_loss_are_rounded_safely() {
    check_seeds([700, 1220, 7681, 10365, 14067]);
}

/// `LRKIT_FIRST_SEED=0 LRKIT_SEED_COUNT=20000 cargo test --test reference seed_range -- --ignored --nocapture`
#[test]
#[ignore = "a long run, configured by LRKIT_FIRST_SEED and LRKIT_SEED_COUNT"]
fn seed_range_matches_the_reference() {
    let first_seed = read_variable("LRKIT_FIRST_SEED", 0);
    check_seeds(first_seed..first_seed + read_variable("LRKIT_SEED_COUNT", 20_000));
}
