//! The losses, the objective and its certificate.

use lr_core::{Error, Loss, Objective, Point, Result, SampleDerivatives, Status};
use lr_loss::{
    Block, DataSource, LinearObjective, Logistic, NamedLoss, PartialResult, Reduction, Request,
    RequestKind, RowView, Softmax,
};
use lr_matrix::{Design, Matrix};
use lr_optim::{Auto, Driver, Method, Stop, Tuning};
use lr_runtime::{blas1, simd};
use lr_testkit::{Difficulty, Regularizer, Spec, check_derivatives, problems, seeded_config};
use proptest::prelude::*;

fn wobble(size: usize, scale: f64) -> Vec<f64> {
    (0..size).map(|j| scale * (1.7 * j as f64 + 0.3).sin()).collect()
}

fn point(spec: Spec) -> Point {
    let problem = spec.build();
    let loss = problem.loss();
    let objective = LinearObjective::new(problem.block().unwrap(), &*loss).unwrap();
    Point::evaluated(&objective, wobble(objective.dimension(), 0.5)).unwrap()
}

fn agree(a: &Point, b: &Point) -> bool {
    (a.value / b.value - 1.0).abs() < 1e-12
        && blas1::max_abs_difference(&a.gradient, &b.gradient)
            <= 1e-12 * blas1::max_abs(&a.gradient)
}

proptest! {
    #![proptest_config(seeded_config(150))]

    #[test]
    fn derivatives_match_finite_differences(spec in problems(&Difficulty::ALL)) {
        let checked = spec.build().with_objective(|objective, _| check_derivatives(objective, &wobble(objective.dimension(), 0.5)));
        prop_assert_eq!(checked, Ok(Ok(())));
    }

    #[test]
    fn sparse_equals_dense_at_every_simd_level(spec in problems(&Difficulty::ALL), columns in 1..60_usize) {
        let baseline = simd::with_level(simd::levels()[0].1, || point(Spec { sparse: false, columns, ..spec }));
        for (name, level) in simd::levels() {
            let outcome = simd::with_level(level, || point(Spec { columns, ..spec }));
            prop_assert!(agree(&baseline, &outcome), "{name}");
        }
    }

    #[test]
    fn the_gap_is_never_below_the_true_error(spec in problems(&Difficulty::ALL)) {
        spec.build().with_objective(|objective, penalty| {
            let solve = |start, stop, max_iterations| Driver { stop, max_iterations, trace_gap: true, ..Driver::default() }.minimize(&Auto::default(), objective, penalty, start).unwrap();
            let best = solve(vec![0.0; objective.dimension()], Stop::Gap(1e-11), None);
            for distance in [3.0, 0.1, 1e-3, 1e-5] {
                let mut start = wobble(best.w.len(), distance);
                blas1::axpy(&mut start, 1.0, &best.w);
                let outcome = solve(start, Stop::Gap(0.0), Some(0));
                assert!(outcome.gap >= outcome.objective / best.objective - 1.0 - 1e-12, "{outcome:?}");
            }
        }).unwrap();
    }
}

#[test]
fn soft_targets_and_offsets_have_true_derivatives() {
    let problem = Spec::default().build();
    let targets: Vec<f64> = (0..problem.labels.len()).map(|row| (row % 5) as f64 / 4.0).collect();
    let block = Block::new(Design::new(&problem.matrix(), true), &targets[..])
        .unwrap()
        .offsets(wobble(targets.len(), 2.0), 1)
        .unwrap();
    let objective = LinearObjective::new(block, &Logistic).unwrap();
    assert_eq!(check_derivatives(&objective, &wobble(6, 0.5)), Ok(()));
    let outcome = Driver::default()
        .minimize(&Auto::default(), &objective, &problem.penalty().unwrap(), vec![0.0; 6])
        .unwrap();
    assert_eq!(outcome.status, Status::Converged);
}

#[test]
fn huge_scores_are_exact() {
    let (mut values, mut slopes) = ([0.0; 4], [0.0; 4]);
    Logistic.evaluate(&[0.0, 1.0, 1.0, 1.0], &[1e4, 1e4, -1e4, 50.0], &mut values, &mut slopes);
    assert_eq!((&values[..3], &slopes[..3]), (&[1e4, 0.0, 1e4][..], &[1.0, 0.0, -1.0][..]));
    assert!((values[3] / (-50_f64).exp() - 1.0).abs() < 1e-15 && slopes[3] == -values[3]);

    let (mut values, mut slopes) = ([0.0; 2], [0.0; 6]);
    Softmax { classes: 3 }.evaluate(
        &[1.0, 0.0],
        &[1e4, 50.0, -1e4, 0.0, 0.0, -1e4],
        &mut values,
        &mut slopes,
    );
    assert_eq!((values[0], [slopes[0], slopes[2], slopes[4]]), (2e4, [1.0, -1.0, 0.0]));
    assert!((values[1] / (-50_f64).exp() - 1.0).abs() < 1e-15 && slopes[1] == -values[1]);
}

#[test]
fn a_single_row_equals_a_block_of_one() {
    for loss in [&Logistic as &dyn Loss, &Softmax { classes: 11 }] {
        let (scores, mut row, mut block) = (
            wobble(loss.output_count(), 3.0),
            SampleDerivatives::new(loss.output_count()),
            SampleDerivatives::new(loss.output_count()),
        );
        loss.compute_sample_derivatives(1.0, &scores, &mut row);
        loss.evaluate(&[1.0], &scores, &mut [0.0], &mut block.gradients);
        loss.curvature(&[1.0], &scores, &mut block.diagonal, &mut block.coupling);
        let flat = |all: SampleDerivatives| [all.gradients, all.diagonal, all.coupling].concat();
        assert!(blas1::max_abs_difference(&flat(row), &flat(block)) < 1e-15);
    }
}

#[test]
fn the_softmax_of_two_classes_is_the_logistic_loss_at_twice_c() {
    let problem = Spec::default().build();
    let optimum = |loss: &dyn Loss, strength: f64| {
        let mut penalty = problem.penalty().unwrap().repeated(loss.output_count());
        penalty.set_to_multiple(strength, &penalty.clone());
        let objective = LinearObjective::new(problem.block().unwrap(), loss).unwrap();
        Driver::default()
            .minimize(&Auto::default(), &objective, &penalty, vec![0.0; penalty.dimension()])
            .unwrap()
            .objective
    };
    assert!((optimum(&Softmax { classes: 2 }, 1.0) / optimum(&Logistic, 0.5) - 1.0).abs() < 1e-10);
}

/// Rows that can only be summed, a chunk at a time.
struct Chunks<'a> {
    chunks: Vec<Block<'a>>,

    broken: bool,
}

impl DataSource for Chunks<'_> {
    /// Requests and results are serialized, as they are for a cluster.
    fn reduce(&self, request: &Request) -> Result<PartialResult> {
        if self.broken {
            return Err(Error::DataAccess("the disk is gone".into()));
        }
        let request: Request = postcard::from_bytes(&postcard::to_vec(request).unwrap()).unwrap();
        self.chunks.iter().try_fold(PartialResult::Empty, |sum, chunk| {
            let bytes = postcard::to_vec(&chunk.reduce(&request)?).unwrap();
            sum.merge(postcard::from_bytes(&bytes).unwrap())
        })
    }
}

#[test]
fn a_serialized_request_names_its_loss_and_results_of_other_requests_do_not_merge() {
    struct Renamed;
    impl Loss for Renamed {
        fn evaluate(&self, y: &[f64], z: &[f64], values: &mut [f64], gradients: &mut [f64]) {
            Logistic.evaluate(y, z, values, gradients);
        }
        fn curvature(&self, y: &[f64], z: &[f64], diagonal: &mut [f64], coupling: &mut [f64]) {
            Logistic.curvature(y, z, diagonal, coupling);
        }
        fn fenchel_gap(&self, y: &[f64], z: &[f64], duals: &[f64], gaps: &mut [f64]) {
            Logistic.fenchel_gap(y, z, duals, gaps);
        }
    }
    let block = Block::new(Design::new(&Matrix::from(&[[2.0]]), false), &[1.0]).unwrap();
    let bytes = postcard::to_vec(&build_request(&Renamed, &[0.0], Reduction::Gradient)).unwrap();
    let request: Request = postcard::from_bytes(&bytes).unwrap();
    assert!(block.reduce(&request).unwrap_err().to_string().contains("Renamed"));
    let result = block.reduce(&request.with_custom_loss(&Renamed)).unwrap();
    assert!(matches!(&result, PartialResult::Gradient { gradient, .. } if gradient == &[-1.0]));
    assert!(result.merge(PartialResult::Sums(vec![0.0])).is_err());
}

fn build_request<'a>(loss: &'a dyn Loss, w: &'a [f64], reduction: Reduction<'a>) -> Request<'a> {
    let kind =
        RequestKind::Sum { loss: NamedLoss::new(loss), scaling: None, w: w.into(), reduction };
    Request { view: RowView::new(false), kind }
}

#[test]
fn a_source_of_chunked_sums_reaches_the_same_optimum() {
    for (regularizer, classes, columns) in
        [(Regularizer::L2, 2, 80), (Regularizer::None, 3, 6), (Regularizer::L1, 3, 6)]
    {
        let problem = Spec {
            rows: 4000,
            columns,
            classes,
            regularizer,
            difficulty: Difficulty::IllScaled,
            weighted: true,
            ..Spec::default()
        }
        .build();
        let (block, loss, penalty) =
            (problem.block().unwrap(), problem.loss(), problem.penalty().unwrap());
        let chunks =
            Vec::from_iter(0..4000).chunks(700).map(|rows| block.select_rows(rows)).collect();
        let mut source = Chunks { chunks, broken: false };
        let solve = |objective: Result<LinearObjective>, method: Method| {
            let objective = objective?.with_column_scaling(&penalty)?;
            Driver::default().minimize(
                &*method.build(&Tuning::default()),
                &objective,
                &objective.scale_penalty(&penalty)?,
                vec![0.0; penalty.dimension()],
            )
        };
        let resident = solve(LinearObjective::new(block.clone(), &*loss), Method::Auto).unwrap();
        for method in
            [Method::Auto, Method::NewtonCholesky, Method::NewtonCg, Method::Lbfgs, Method::Cd]
        {
            let outcome =
                solve(LinearObjective::from_source(&source, true, &*loss), method).unwrap();
            assert_eq!(outcome.status, Status::Converged, "{method} {regularizer:?}");
            assert!((outcome.objective / resident.objective - 1.0).abs() < 1e-8);
        }
        assert!(matches!(
            solve(LinearObjective::from_source(&source, true, &*loss), Method::Saga),
            Err(Error::Unsupported(_))
        ));
        source.broken = true;
        assert!(matches!(
            solve(LinearObjective::from_source(&source, true, &*loss), Method::Auto),
            Err(Error::DataAccess(_))
        ));
    }
}

#[test]
fn a_hessian_sampled_from_many_small_blocks_is_near_the_exact_one() {
    let x = Vec::from_iter((0..400).map(|row| [f64::from(row % 7) - 3.0]));
    let (x, targets) = (Matrix::from(&x), vec![0.0; 400]);
    let block = Block::new(Design::new(&x, false), &targets[..]).unwrap();
    let hessian = |fraction| {
        let reduction = Reduction::Hessian { on: vec![0].into(), fraction };
        match block.reduce(&build_request(&Logistic, &[0.1], reduction)).unwrap() {
            PartialResult::Sums(sums) => sums[0],
            other => panic!("unexpected result {other:?}"),
        }
    };
    // This block's part of a thousand rows from ten million would be no row at all.
    assert!((hessian(Some(1e-4)) / hessian(None) - 1.0).abs() < 0.1);
}
