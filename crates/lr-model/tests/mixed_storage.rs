//! Categorical blocks that are stored as codes give the results of the equivalent CSR matrix.

use lr_model::{
    DataSource, Dataset, Error, FitError, Inquiry, LogisticRegression, Matrix, Method, Model,
    PartialResult, Request, Strategy,
};
use lr_runtime::blas1;
use lr_testkit::MixedTable;

/// Calls `compute` on the mixed and the CSR form of `table`, and compares the results.
#[track_caller]
fn assert_matches_csr(
    table: &MixedTable,
    tolerance: f64,
    description: &str,
    compute: impl Fn(&Matrix) -> Vec<f64>,
) {
    let (actual, expected) = (compute(&table.to_mixed()), compute(&table.to_csr()));
    let error = blas1::max_abs_difference(&actual, &expected);
    assert!(blas1::is_finite(&actual) && error <= tolerance, "{description}: off by {error}");
}

fn predict_probabilities(model: &Model<u32>, x: &Matrix) -> Vec<f64> {
    model.predict_proba(x).unwrap().as_slice().to_vec()
}

#[test]
fn every_solver_gives_the_csr_fit() {
    let weights = Vec::from_iter((0..200).map(|row| f64::from(row % 4)));
    for (dense_count, class_count, l1_ratio) in [(3, 2, 0.0), (3, 2, 1.0), (0, 3, 0.0), (2, 3, 0.5)]
    {
        let mut table = MixedTable::generate(200, dense_count, &[5, 3, 8], 1);
        let labels = table.sample_labels(class_count, 2);
        // CSR is scaled only if it has large entries, and the iterates of `sgd` depend on that.
        table.dense_values.iter_mut().for_each(|x| *x = 8.0 * (*x + 1.0));
        let options = LogisticRegression::new().c(0.1).l1_ratio(l1_ratio);
        for method in Method::ALL {
            let description = format!("{method}, {class_count} classes, l1_ratio = {l1_ratio}");
            assert_matches_csr(&table, 1e-3, &description, |x| {
                let data = Dataset::new(x, &labels).unwrap().weights(&weights);
                match options.clone().solver(method).fit_dataset(&data) {
                    Ok(model) => predict_probabilities(&model, x),
                    Err(FitError::NotConverged { best, .. }) if method == Method::Sgd => {
                        predict_probabilities(&best, x)
                    }
                    Err(FitError::Invalid(Error::UnsupportedSolver { .. }))
                        if l1_ratio > 0.0 && [Method::DualCd, Method::Sag].contains(&method) =>
                    {
                        Vec::new()
                    }
                    Err(error) => panic!("{description}: {error}"),
                }
            });
        }
    }
}

#[test]
fn auto_gives_the_csr_fit_on_tall_wide_and_high_cardinality_tables() {
    let shapes: [(usize, usize, &[usize]); 4] =
        [(60_000, 6, &[16, 3, 105]), (6000, 60, &[4, 3]), (5000, 2, &[3000]), (30, 90, &[4])];
    for (row_count, dense_count, level_counts) in shapes {
        let table = MixedTable::generate(row_count, dense_count, level_counts, 3);
        for (class_count, strategy) in
            [(2, Strategy::Multinomial), (3, Strategy::Multinomial), (3, Strategy::Ovo)]
        {
            let labels = table.sample_labels(class_count, 4);
            let description = format!("{row_count} rows, {class_count} classes, {strategy}");
            assert_matches_csr(&table, 1e-5, &description, |x| {
                let model = LogisticRegression::new().strategy(strategy).fit(x, &labels);
                predict_probabilities(&model.unwrap(), x)
            });
        }
    }
}

#[test]
fn summary_has_the_csr_standard_errors() {
    // The first block has no reference level, so one of its columns is aliased.
    let table = MixedTable::generate(500, 2, &[4, 3], 5);
    let labels = table.sample_labels(2, 6);
    for firth in [false, true] {
        assert_matches_csr(&table, 1e-8, "standard errors", |x| {
            let (data, options) = (Dataset::new(x, &labels).unwrap(), LogisticRegression::new());
            let inference_options = Inquiry { firth, ..Inquiry::default() };
            let (summary, _) = options.no_penalty().summary(&data, &inference_options).unwrap();
            let errors = Vec::from_iter(summary.terms.iter().filter_map(|term| term.std_error));
            assert_eq!(errors.len(), table.column_count);
            errors
        });
    }
}

#[test]
fn online_update_gives_the_csr_model() {
    let table = MixedTable::generate(500, 2, &[4, 3], 7);
    let (labels, other_labels) = (table.sample_labels(2, 8), table.sample_labels(2, 9));
    let model = LogisticRegression::new().fit(table.to_csr(), &labels).unwrap();
    assert_matches_csr(&table, 1e-12, "online update", |x| {
        let mut online = LogisticRegression::new().continue_online(model.clone()).unwrap();
        online.update(&Dataset::new(x, &other_labels).unwrap()).unwrap();
        predict_probabilities(&online.model(), x)
    });
}

struct Parts<'a>(Vec<Dataset<'a, u32>>);

impl DataSource for Parts<'_> {
    fn reduce(&self, request: &Request) -> lr_core::Result<PartialResult> {
        self.0.iter().try_fold(PartialResult::Empty, |sum, part| sum.merge(part.reduce(request)?))
    }
}

#[test]
fn shards_give_the_csr_fit() {
    let table = MixedTable::generate(3000, 3, &[4, 3, 200], 10);
    let labels = table.sample_labels(3, 11);
    assert_matches_csr(&table, 1e-5, "shards", |x| {
        let build_shard = |rows: std::ops::Range<u32>| {
            let shard_labels = &labels[rows.start as usize..rows.end as usize];
            Dataset::from_class_indices(x.select_rows(&Vec::from_iter(rows)), shard_labels, 3)
                .unwrap()
        };
        let parts = Parts([0..1, 1..100, 100..3000].map(build_shard).into());
        let data = Dataset::from_source(&parts, table.column_count, 3).unwrap();
        predict_probabilities(&LogisticRegression::new().fit_dataset(&data).unwrap(), x)
    });
}
