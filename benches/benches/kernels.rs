//! Passes over X, beside a bare read of it, and the kernels that they are made of.
//!
//!     cargo bench -p lr-benches --bench kernels

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_main};
use lr_core::{HessianAccuracy, Loss, Objective, Point};
use lr_loss::{Block, LinearObjective, Logistic, Softmax};
use lr_matrix::{Design, Matrix, Order};
use lr_runtime::{blas1, thread_pool};
use lr_testkit::{Difficulty, MixedTable, Spec};

/// A pass costs the same whatever the values, so the race's shapes stand in for its data.
const SHAPES: [(&str, usize, usize, usize); 4] = [
    ("fashion-shirt", 60_000, 784, 2),
    ("fashion-ten", 60_000, 784, 10),
    ("flights-raw", 327_346, 9, 2),
    ("leukemia", 128, 12_625, 2),
];

fn passes(criterion: &mut Criterion) {
    for (name, rows, columns, classes) in SHAPES {
        let problem = Spec { rows, columns, classes, ..Spec::default() }.build();
        let (values, loss) = (&problem.values, problem.loss());
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(size_of_val(&values[..]) as u64));
        group.bench_function("bare read", |bencher| {
            bencher.iter(|| thread_pool::map(values.chunks(values.len().div_ceil(8)), blas1::sum))
        });
        for order in [Order::Rows, Order::Columns] {
            let x = Matrix::dense(values, (problem.labels.len(), columns), order).unwrap();
            let targets = Vec::from_iter(problem.labels.iter().map(|&label| f64::from(label)));
            let block = Block::new(Design::new(&x, true), targets).unwrap();
            let objective = LinearObjective::new(block, &*loss).unwrap();
            let objective = objective.with_column_scaling(&problem.penalty().unwrap()).unwrap();
            let mut at = Point::new(vec![0.01; objective.dimension()]);
            group.bench_function(format!("loss and gradient, by {order:?}"), |bencher| {
                bencher.iter(|| objective.evaluate(&mut at))
            });
        }
    }
}

fn curvature(criterion: &mut Criterion) {
    for (name, columns, sparse) in [("dense", 200, false), ("sparse", 30, true)] {
        let difficulty = Difficulty::Sparse;
        let problem = Spec { rows: 50_000, columns, sparse, difficulty, ..Spec::default() }.build();
        let mut group = criterion.benchmark_group(name);
        let measure = |objective: &LinearObjective, _: &_| {
            let at = Point::evaluated(objective, vec![0.01; columns + 1]).unwrap();
            let (all, mut product) = (Vec::from_iter(0..=columns), at.w.clone());
            group.bench_function("Hessian product", |bencher| {
                bencher.iter(|| objective.hessian_vector_product(&at, &at.w, &mut product))
            });
            for fidelity in [HessianAccuracy::Sampled(0), HessianAccuracy::Exact] {
                group.bench_function(format!("Hessian, {fidelity:?}"), |bencher| {
                    bencher.iter(|| objective.hessian(&at, &all, fidelity))
                });
            }
        };
        problem.with_objective(measure).unwrap();
    }
}

fn measure_one_hot_blocks(criterion: &mut Criterion) {
    let table = MixedTable::generate(500_000, 6, &[16, 3, 105], 1);
    let targets = Vec::from_iter(table.sample_labels(2, 2).into_iter().map(f64::from));
    let mut group = criterion.benchmark_group("one-hot blocks");
    for (name, x) in [("mixed", table.to_mixed()), ("CSR", table.to_csr())] {
        let block = Block::new(Design::new(&x, true), &targets[..]).unwrap();
        let objective = LinearObjective::new(block, &Logistic).unwrap();
        let mut at = Point::evaluated(&objective, vec![0.01; objective.dimension()]).unwrap();
        let coefficients = Vec::from_iter(0..objective.dimension());
        group.bench_function(format!("loss and gradient, {name}"), |bencher| {
            bencher.iter(|| objective.evaluate(&mut at))
        });
        group.bench_function(format!("Hessian, {name}"), |bencher| {
            bencher.iter(|| objective.hessian(&at, &coefficients, HessianAccuracy::Exact))
        });
    }
}

fn losses(criterion: &mut Criterion) {
    for (name, loss) in
        [("logistic", &Logistic as &dyn Loss), ("softmax", &Softmax { classes: 10 })]
    {
        let scores = Vec::from_iter((0..128 * loss.output_count()).map(|i| 5.0 * (i as f64).sin()));
        let (mut values, mut slopes) = ([0.0; 128], scores.clone());
        criterion.bench_function(&format!("{name}, 128 rows"), |bencher| {
            bencher
                .iter(|| loss.evaluate(&[1.0; 128], black_box(&scores), &mut values, &mut slopes))
        });
    }
}

fn all() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    losses(&mut criterion);
    passes(&mut criterion);
    curvature(&mut criterion);
    measure_one_hot_blocks(&mut criterion);
}

criterion_main!(all);
