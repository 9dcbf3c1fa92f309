//! Custom proximal operators, line searches and finite sums under the built-in solvers.

use std::sync::atomic::{AtomicUsize, Ordering};

use lr_optim::*;
use lr_runtime::blas1::{max_abs_difference, norm, scale};
use lr_testkit::{Contract, Regularizer, Spec, check_solver};

/// `weight·|w|`, the penalty of one group in the group lasso.
struct GroupNorm(f64);

impl ProximalOperator for GroupNorm {
    fn value(&self, w: &[f64]) -> f64 {
        self.0 * norm(w)
    }

    fn apply_prox(&self, w: &mut [f64], step_size: f64) {
        scale(w, (1.0 - step_size * self.0 / norm(w)).max(0.0));
    }
}

/// `Σ |w − center|²/2` over centers whose mean is [`MEAN`].
struct SquaredDistances;

const MEAN: [f64; 5] = [3.0, 4.0, 0.3, -0.4, 2.0];
const TERM_COUNT: usize = 40;

impl FiniteSum for SquaredDistances {
    fn term_count(&self) -> usize {
        TERM_COUNT
    }

    fn evaluate_term(&self, index: usize, w: &[f64], gradient: &mut [f64]) -> f64 {
        let offset = (index as f64 - (TERM_COUNT - 1) as f64 / 2.0) / 20.0;
        let residuals = w.iter().zip(MEAN).map(|(w, mean)| w - mean - offset);
        gradient.iter_mut().zip(residuals.clone()).for_each(|(g, residual)| *g += residual);
        residuals.map(|residual| 0.5 * residual * residual).sum()
    }
}

impl Objective for SquaredDistances {
    fn dimension(&self) -> usize {
        MEAN.len()
    }

    fn evaluate(&self, point: &mut Point) -> Result<()> {
        point.value = self.evaluate_sum(&point.w, &mut point.gradient);
        Ok(())
    }

    fn finite_sum(&self) -> Option<&dyn FiniteSum> {
        Some(self)
    }
}

fn run_method(method: Method, objective: &dyn Objective, penalty: &Penalty) -> Result<Outcome> {
    let start = vec![0.0; objective.dimension()];
    Driver::default().minimize(&method.build(&Tuning::default()), objective, penalty, start)
}

/// Asserts convergence to `expected`, or for SGD, which has no variance reduction, two digits.
#[track_caller]
fn assert_minimizer(method: Method, outcome: Outcome, expected: &[f64]) {
    let error = max_abs_difference(&outcome.w, expected);
    match method {
        Method::Sgd => assert!(error < 0.05, "sgd: {:?}", outcome.w),
        _ => assert!(
            outcome.status == Status::Converged && error < 1e-7,
            "{method}: {:?}",
            outcome.w
        ),
    }
}

#[test]
fn stochastic_solvers_minimize_a_finite_sum() {
    let ridge = Penalty::new([Term::new(0.0, TERM_COUNT as f64); 5]).unwrap();
    for method in [Method::Sag, Method::Saga, Method::Sgd] {
        let outcome = run_method(method, &SquaredDistances, &ridge).unwrap();
        // An epoch and the evaluation after it are a pass each, as on a linear model.
        assert_eq!(outcome.history[2].passes - outcome.history[1].passes, 2.0);
        assert_minimizer(method, outcome, &MEAN.map(|mean| mean / 2.0));
    }
    let refusal = run_method(Method::DualCd, &SquaredDistances, &ridge);
    assert_eq!(refusal, Err(Error::Unsupported("it requires a linear model".into())));
}

#[test]
fn a_custom_operator_gives_block_soft_thresholding_or_is_refused() {
    let weight = TERM_COUNT as f64;
    let terms = [Term::FREE; 4].into_iter().chain([Term::new(weight, 0.0)]);
    let penalty = Penalty::new(terms).unwrap().with_block(0..2, GroupNorm(weight)).unwrap();
    let penalty = penalty.with_block(2..4, GroupNorm(weight)).unwrap();
    for method in Method::ALL {
        let outcome = run_method(method, &SquaredDistances, &penalty);
        if [Method::Auto, Method::Gd, Method::Saga, Method::Sgd].contains(&method) {
            assert_minimizer(method, outcome.unwrap(), &[2.4, 3.2, 0.0, 0.0, 1.0]);
        } else {
            assert!(matches!(outcome, Err(Error::Unsupported(_))), "{method}");
        }
    }
}

#[test]
fn blocks_of_one_match_the_lasso_on_a_linear_model_and_claim_no_gap() {
    let problem = Spec { sparse: true, ..Spec::default() }.build();
    let objective =
        lr_loss::LinearObjective::new(problem.block().unwrap(), &lr_loss::Logistic).unwrap();
    let dimension = objective.dimension();
    let lasso = Penalty::new(vec![Term::new(2.0, 0.0); dimension]).unwrap();
    let expected = run_method(Method::Cd, &objective, &lasso).unwrap();
    let add_block = |penalty: Penalty, j| penalty.with_block(j..j + 1, GroupNorm(2.0)).unwrap();
    let blocks = (0..dimension).fold(Penalty::none(dimension), add_block);
    for method in [Method::Auto, Method::Saga] {
        let outcome = run_method(method, &objective, &blocks).unwrap();
        assert_eq!(outcome.gap, f64::INFINITY);
        assert!((outcome.objective / expected.objective - 1.0).abs() < 1e-10);
        assert_minimizer(method, outcome, &expected.w);
    }
}

/// Halves the step until Armijo's condition holds.
struct Backtracking<'a> {
    call_count: &'a AtomicUsize,
}

impl LineSearchMethod for Backtracking<'_> {
    fn find_step_size(
        &self,
        start: Probe,
        _: f64,
        evaluate: &mut dyn FnMut(f64) -> Result<Probe>,
    ) -> Result<Option<f64>> {
        self.call_count.fetch_add(1, Ordering::Relaxed);
        for t in (0..60).map(|halvings| 0.5_f64.powi(halvings)) {
            if evaluate(t)?.has_sufficient_decrease(start) {
                return Ok(Some(t));
            }
        }
        Ok(None)
    }
}

#[test]
fn solvers_keep_the_contract_under_a_custom_line_search() {
    let call_count = &AtomicUsize::new(0);
    let solvers: [Box<dyn Solver>; 3] = [
        Box::new(Lbfgs::default().with_line_search(Backtracking { call_count })),
        Box::new(NewtonCg::default().with_line_search(Backtracking { call_count })),
        Box::new(NewtonCholesky::default().with_line_search(Backtracking { call_count })),
    ];
    for solver in solvers {
        assert_eq!(check_solver(&solver, &Contract::default()), Ok(Regularizer::ALL.to_vec()));
        assert!(call_count.swap(0, Ordering::Relaxed) > 0);
    }
    let wolfe = Lbfgs::default().with_line_search(StrongWolfe::default());
    assert_eq!(check_solver(&wolfe, &Contract::default()), Ok(Regularizer::ALL.to_vec()));
}

#[test]
fn ftrl_keeps_the_contract_to_three_digits() {
    assert_eq!(
        check_solver(&Ftrl::default(), &Contract { tolerance: 1e-3 }),
        Ok(Regularizer::ALL.to_vec())
    );
}

#[test]
fn a_comparison_repeats_only_the_random_solvers() {
    let solvers: [&dyn Solver; 2] = [&Lbfgs::default(), &Method::Saga.build(&Tuning::default())];
    let comparison = compare_over_seeds(
        &Driver::default(),
        &solvers,
        &SquaredDistances,
        &Penalty::none(5),
        &[0.0; 5],
        3,
    )
    .unwrap();
    assert!(comparison.entries[0].repeats.is_empty());
    let get_first_value = |outcome: &Outcome| outcome.history[1].objective;
    let expected = (0..3).map(|seed| {
        let solver = Saga { seed, ..Saga::default() };
        get_first_value(
            &Driver::default()
                .minimize(&solver, &SquaredDistances, &Penalty::none(5), vec![0.0; 5])
                .unwrap(),
        )
    });
    assert!(comparison.entries[1].runs().map(get_first_value).eq(expected));
}
