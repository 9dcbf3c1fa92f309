//! k-means and the silhouette against their definitions, worked out directly.

use lr_cluster::{Error, KMeans, Points, silhouette};
use lr_runtime::thread_pool;
use lr_testkit::{Difficulty, Spec, problems, seeded_config};
use proptest::prelude::*;

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

proptest! {
    #![proptest_config(seeded_config(60))]

    #[test]
    fn each_row_is_at_its_nearest_centre_and_each_centre_at_its_mean(spec in problems(&Difficulty::ALL), k in 1..9_usize) {
        let problem = Spec { columns: spec.columns.pow(2), ..spec }.build();
        let rows = Vec::from_iter(problem.values.chunks(problem.spec.columns));
        let actual = KMeans::new(k).fit(&Points::new(problem.matrix()).unwrap()).unwrap();
        let centres = Vec::from_iter(actual.centres.chunks(problem.spec.columns));
        let current = |row: usize| distance(rows[row], centres[actual.labels[row] as usize]);
        for (row, values) in rows.iter().enumerate() {
            prop_assert!(centres.iter().all(|centre| distance(values, centre) >= current(row) * (1.0 - 1e-9)));
        }
        for (cluster, centre) in centres.iter().enumerate() {
            let members = Vec::from_iter((0..rows.len()).filter(|&row| actual.labels[row] as usize == cluster));
            let mean = |j: usize| members.iter().map(|&row| rows[row][j]).sum::<f64>() / members.len() as f64;
            prop_assert_eq!(members.len(), actual.sizes[cluster]);
            prop_assert!((0..centre.len()).all(|j| (centre[j] - mean(j)).abs() <= 1e-9 * (1.0 + mean(j).abs())));
        }
        let inertia: f64 = (0..rows.len()).map(|row| current(row).powi(2)).sum();
        prop_assert!((actual.inertia / inertia - 1.0).abs() < 1e-12);
    }

    #[test]
    fn the_silhouette_is_the_mean_of_each_rows(spec in problems(&Difficulty::ALL)) {
        let problem = Spec { rows: 2 * spec.rows, ..spec }.build();
        let (rows, labels) = (Vec::from_iter(problem.values.chunks(spec.columns)), &problem.labels);
        let width = |row: usize| {
            let mean_distance = |class: u32| {
                let others = Vec::from_iter((0..rows.len()).filter(|&other| other != row && labels[other] == class));
                others.iter().map(|&other| distance(rows[row], rows[other])).sum::<f64>() / others.len() as f64
            };
            let others = (0..spec.classes as u32).filter(|&class| class != labels[row]);
            let (current, next) = (mean_distance(labels[row]), others.map(mean_distance).fold(f64::INFINITY, f64::min));
            if current.is_nan() { 0.0 } else { (next - current) / current.max(next) }
        };
        let expected = (0..rows.len()).map(width).sum::<f64>() / rows.len() as f64;
        let actual = silhouette(&Points::new(problem.matrix()).unwrap(), labels, usize::MAX).unwrap();
        prop_assert!((actual - expected).abs() < 1e-9, "{actual}, not {expected}");
    }
}

#[test]
fn the_seed_decides_the_result_and_the_threads_do_not() {
    let problem = Spec { rows: 20_000, columns: 12, ..Spec::default() }.build();
    let points = Points::new(problem.matrix()).unwrap();
    for restarts in [1, 4] {
        let fit = |seed, count| {
            thread_pool::with_thread_count(count, || {
                KMeans { clusters: 6, restarts, seed }.fit(&points)
            })
        };
        assert_eq!(fit(1, 1), fit(1, 5));
        assert_ne!(fit(1, 1), fit(2, 1));
    }
}

#[test]
fn rows_that_cannot_be_clustered_are_refused() {
    let twins = Points::new(&[[1.0], [1.0], [2.0]]).unwrap();
    assert_eq!(KMeans::new(3).fit(&twins), Err(Error::Count { clusters: 3, rows: 2 }));
    assert_eq!(KMeans::new(0).fit(&twins), Err(Error::Count { clusters: 0, rows: 2 }));
    assert_eq!(silhouette(&twins, &[0, 0, 0], 9), Err(Error::Labels));
    assert_eq!(Points::new(&[[1.0], [f64::NAN]]).err(), Some(Error::NotFinite(1)));
}
