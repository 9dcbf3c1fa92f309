//! Whole fits with default settings, on made-up data of several shapes.
//!
//!     cargo bench -p lr-benches --bench fits

use criterion::{Criterion, criterion_main};
use lr_model::{Dataset, LogisticRegression};
use lr_testkit::{Difficulty, Spec};

fn all() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let shapes = [
        ("tiny", 150, 4, 3, false),
        ("narrow", 300_000, 10, 2, false),
        ("tall", 50_000, 300, 2, false),
        ("many classes", 20_000, 30, 20, false),
        ("wide", 200, 10_000, 2, false),
        ("sparse", 20_000, 300, 2, true),
    ];
    for (name, rows, columns, classes, sparse) in shapes {
        let difficulty = if sparse { Difficulty::Sparse } else { Difficulty::Collinear };
        let problem =
            Spec { rows, columns, classes, sparse, difficulty, ..Spec::default() }.build();
        let data = Dataset::new(problem.matrix(), &problem.labels).unwrap();
        let (ridge, mut group) = (LogisticRegression::new(), criterion.benchmark_group(name));
        let lasso = ridge.clone().l1_ratio(1.0);
        let cs = lasso.grid(&data, 100).unwrap();
        group.bench_function("L2", |bencher| bencher.iter(|| ridge.fit_dataset(&data).unwrap()));
        group.bench_function("L1 path", |bencher| {
            bencher.iter(|| lasso.path(&data, &cs[..30]).unwrap())
        });
    }
}

criterion_main!(all);
