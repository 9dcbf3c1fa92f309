//! Choosing C and the L1 ratio by cross-validation.

use lr_loss::Block;
use lr_metrics::{Metric, Rows};
use lr_runtime::{blas1, thread_pool};
use serde::Serialize;

use crate::fit::{compute_geomspace, find_unconverged};
use crate::{
    Dataset, Error, FitError, Fold, Linear, LogisticRegression, Model, Report, Strategy, Task,
};

/// The candidates, and how to choose among them.
#[derive(Debug, Clone, PartialEq)]
pub struct GridSearch {
    /// Values of C. See [`LogisticRegression::search_grid`].
    pub cs: Vec<f64>,
    /// L1 ratios, each of which is tried with every C.
    pub l1_ratios: Vec<f64>,
    /// The metric on the held-out rows. Row weights count; class weights do not.
    pub metric: Metric,
    /// Choose the strongest penalty whose score is within a standard error of the best.
    pub one_standard_error: bool,
}

/// One fold's result for each ratio, and within that for each C.
#[derive(Debug, Clone)]
pub struct FoldResult {
    /// The models of its training rows, whose classes are indices.
    pub models: Vec<Model<u32>>,
    /// Their scores on its test rows. NaN where the metric is undefined, as the AUC is on one class.
    pub scores: Vec<f64>,
    /// The first fit that did not converge.
    pub unconverged_report: Option<Report>,
}

/// One candidate's scores.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CandidateScore {
    /// Its C.
    #[serde(rename = "c")]
    pub c: f64,
    /// Its L1 ratio.
    #[serde(rename = "l1_ratio")]
    pub l1_ratio: f64,
    /// The mean over the folds on which the metric is defined.
    #[serde(rename = "score")]
    pub score: f64,
    /// That mean's standard error.
    #[serde(rename = "std_error")]
    pub std_error: f64,
    /// Each fold's.
    #[serde(rename = "scores")]
    pub scores: Vec<f64>,
}

/// The result of a grid search.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CrossValidationResult {
    /// The metric.
    pub metric: Metric,
    /// For each ratio, each C.
    pub candidates: Vec<CandidateScore>,
    /// The index of the best candidate.
    pub best: usize,
    /// The index of the candidate that the search's rule selects.
    pub chosen: usize,
    /// The first fit that did not converge.
    #[serde(skip)]
    pub unconverged_report: Option<Report>,
}

/// Models whose probabilities on the test rows are in memory at once.
const SCORING_BATCH_SIZE: usize = 16;

impl GridSearch {
    /// Runs `fit_fold` on every fold, and selects a candidate. Folds run in parallel.
    pub fn run<E: From<Error> + Send>(
        &self,
        folds: &[Fold],
        fit_fold: impl Fn(&Fold) -> Result<FoldResult, E> + Sync,
    ) -> Result<(CrossValidationResult, Vec<FoldResult>), E> {
        let results =
            thread_pool::map(folds, fit_fold).into_iter().collect::<Result<Vec<_>, E>>()?;
        let curve =
            self.choose(&Vec::from_iter(results.iter().map(|result| result.scores.clone())))?;
        Ok((
            CrossValidationResult {
                unconverged_report: results
                    .iter()
                    .find_map(|result| result.unconverged_report.clone()),
                ..curve
            },
            results,
        ))
    }

    /// Selects a candidate from each fold's scores. Ties go to the strongest penalty. A fold whose
    /// scores are all NaN is ignored.
    pub fn choose(&self, by_fold: &[Vec<f64>]) -> Result<CrossValidationResult, Error> {
        let count = self.cs.len() * self.l1_ratios.len();
        if count == 0 || by_fold.is_empty() {
            return Err(Error::Split(
                "a search needs at least one fold, one C and one L1 ratio".into(),
            ));
        }
        by_fold.iter().try_for_each(|scores| Error::check_size("scores", scores.len(), count))?;
        let scored_folds = Vec::from_iter(
            by_fold.iter().filter(|scores| !scores.iter().all(|score| score.is_nan())),
        );
        if scored_folds.is_empty() {
            return Err(Error::Split(
                "the metric is undefined on every fold, because the test rows of each lack a class: \
                 use fewer folds or another metric"
                    .into(),
            ));
        }
        let folds = scored_folds.len() as f64;
        let candidates = Vec::from_iter((0..count).map(|index| {
            let scores = Vec::from_iter(scored_folds.iter().map(|scores| scores[index]));
            let score = blas1::sum(&scores) / folds;
            let variance =
                scores.iter().map(|fold_score| (fold_score - score).powi(2)).sum::<f64>()
                    / (folds - 1.0).max(1.0);
            CandidateScore {
                c: self.cs[index % self.cs.len()],
                l1_ratio: self.l1_ratios[index / self.cs.len()],
                score,
                std_error: (variance / folds).sqrt(),
                scores: by_fold.iter().map(|scores| scores[index]).collect(),
            }
        }));
        let loss = |index: usize| {
            if self.metric.is_loss() { candidates[index].score } else { -candidates[index].score }
        };
        let find_strongest = |max_loss: f64, ratio: Option<f64>| {
            let near = (0..count).filter(|&index| {
                loss(index) <= max_loss
                    && ratio.is_none_or(|ratio| candidates[index].l1_ratio == ratio)
            });
            near.min_by(|&a, &b| candidates[a].c.total_cmp(&candidates[b].c))
        };
        let best = find_strongest((0..count).map(loss).fold(f64::INFINITY, f64::min), None);
        let best =
            best.ok_or_else(|| Error::Split("no candidate has a score in every fold".into()))?;
        let slack = if self.one_standard_error { candidates[best].std_error } else { 0.0 };
        let chosen =
            find_strongest(loss(best) + slack, Some(candidates[best].l1_ratio)).unwrap_or(best);
        Ok(CrossValidationResult {
            metric: self.metric,
            candidates,
            best,
            chosen,
            unconverged_report: None,
        })
    }

    /// Scores each model on the `test` rows, after `adapt` has been applied to it.
    fn score_models(
        &self,
        models: Vec<Model<u32>>,
        test: &Dataset<u32>,
        adapt: &dyn Fn(&Linear<'static>) -> Result<Linear<'static>, Error>,
    ) -> Result<FoldResult, Error> {
        Error::check_finite(&test.x)?;
        let labels = &Vec::from_iter(test.codes.iter().map(|&code| code as u32));
        let (class_count, mut scores) = (test.classes.len(), Vec::new());
        for batch in models.chunks(SCORING_BATCH_SIZE) {
            let adapted =
                batch.iter().map(|model| adapt(model.linear())).collect::<Result<Vec<_>, _>>()?;
            for probabilities in &Linear::predict_each(&adapted, &test.x, test.offsets)? {
                let predictions = &Vec::from_iter(
                    probabilities.chunks(class_count).map(|row| batch[0].select_class(row)),
                );
                let rows = Rows { labels, probabilities, predictions, weights: test.weights };
                scores.push(match self.metric.compute(class_count, &rows) {
                    Err(lr_metrics::Error::Empty | lr_metrics::Error::Undefined(_)) => f64::NAN,
                    score => score?,
                });
            }
        }
        Ok(FoldResult { unconverged_report: find_unconverged(&models), models, scores })
    }
}

impl LogisticRegression {
    /// Returns values of C from one that leaves the model nearly empty under each ratio, to one that
    /// leaves it nearly unpenalized.
    pub fn search_grid<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
        l1_ratios: &[f64],
        count: usize,
    ) -> Result<Vec<f64>, Error> {
        Error::check_option(
            "the number of values of C",
            "from 1 to 10,000",
            count as f64,
            (1..=10_000).contains(&count),
        )?;
        let empty = self.clone().l1_ratio(1.0).grid(data, 1)?[0];
        let first = empty * l1_ratios.iter().copied().fold(1.0, f64::min).max(0.03);
        Ok(compute_geomspace(first, (1e4 * empty).max(100.0) / first, count))
    }

    /// Cross-validates along warm-started paths. Folds are views of X, not copies. A class that
    /// is missing from a fold's training rows has probability zero in that fold's models.
    ///
    /// ```
    /// use lr_model::{Dataset, LogisticRegression, Metric, GridSearch, Splitter};
    ///
    /// let (x, y) = ([[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]], [0, 0, 0, 1, 1, 1]);
    /// let (options, data) = (LogisticRegression::new(), Dataset::new(&x, &y)?);
    /// let search = GridSearch { cs: vec![0.01, 1.0], l1_ratios: vec![0.0], metric: Metric::LogLoss, one_standard_error: false };
    /// let (curve, _) = options.cross_validate(&data, &Splitter::Stratified(&y).folds(3, 0)?, &search)?;
    /// assert_eq!(curve.candidates[curve.chosen].c, 1.0);
    /// let model = options.chosen_by(&curve).fit_dataset(&data)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cross_validate<L: Ord + Clone + Sync>(
        &self,
        data: &Dataset<L>,
        folds: &[Fold],
        search: &GridSearch,
    ) -> Result<(CrossValidationResult, Vec<FoldResult>), Error> {
        data.check_plain_rows("cross-validation")?;
        let data = &data.to_row_accessible();
        let (whole, classes) = (data.block(false)?, data.classes.len());
        let last = folds
            .iter()
            .flat_map(|fold| fold.train.iter().chain(&fold.test))
            .max()
            .map_or(0, |&last| last as usize);
        Error::check_option(
            "a fold's row",
            "one of the data's",
            last as f64,
            last < data.codes.len(),
        )?;
        let find_weighted_classes = |block: &Block| {
            let totals = block.class_weights(classes);
            Vec::from_iter((0..classes as u32).filter(|&class| totals[class as usize] > 0.0))
        };
        let weighted_class_count = find_weighted_classes(&whole).len();
        self.with_threads(|options| {
            search.run(folds, |Fold { train, test }| {
                let gather_test_rows = |values: &[f64]| {
                    let output_count = values.len() / data.codes.len();
                    Vec::from_iter(
                        test.iter()
                            .flat_map(|&row| &values[row as usize * output_count..][..output_count])
                            .copied(),
                    )
                };
                let (weights, offsets) =
                    (data.weights.map(gather_test_rows), data.offsets.map(gather_test_rows));
                let labels =
                    Vec::from_iter(test.iter().map(|&row| data.codes[row as usize] as u32));
                let mut test_data =
                    Dataset::from_class_indices(data.x.select_rows(test), &labels, classes)?;
                (test_data.weights, test_data.offsets) = (weights.as_deref(), offsets.as_deref());
                let mut training = data.clone();
                training.subset = Some(train);
                let adapt = &|linear: &Linear<'static>| Ok(linear.clone());
                match find_weighted_classes(&whole.select_rows(train))[..] {
                    [] if weighted_class_count > 0 => Err(Error::Split(
                        "a fold has no training row with a positive weight".into(),
                    )),
                    [class] if weighted_class_count > 1 => {
                        let model =
                            options.build_constant_model(class, classes, data.x.shape().1)?;
                        let models = vec![model; search.cs.len() * search.l1_ratios.len()];
                        search.score_models(models, &test_data, adapt)
                    }
                    [_, _]
                        if weighted_class_count > 2 && self.strategy == Strategy::Multinomial =>
                    {
                        // A fit of two classes is binary. The softmax has the coefficients ±w/2
                        // instead, which have the same L1 penalty as w and half its L2 penalty.
                        let models = options.fit_candidates(search, &training, 0.5)?;
                        search.score_models(models, &test_data, adapt)
                    }
                    _ => options.evaluate_fold(search, &training, &test_data, adapt),
                }
            })
        })
    }

    /// Returns the limit of a fit whose rows all belong to `class`: it has probability one.
    fn build_constant_model(
        &self,
        class: u32,
        class_count: usize,
        feature_count: usize,
    ) -> Result<Model<u32>, Error> {
        let compute_intercepts = |task: Task| match task {
            Task::All => Vec::from_iter(
                (0..class_count as u32)
                    .map(|other| if other == class { 0.0 } else { f64::NEG_INFINITY }),
            ),
            _ if task.target(class) == Some(1) => vec![f64::INFINITY],
            _ => vec![f64::NEG_INFINITY],
        };
        let intercepts = Vec::from_iter(
            self.strategy.tasks(class_count).into_iter().flat_map(compute_intercepts),
        );
        let coefficients = vec![0.0; feature_count * intercepts.len()];
        let linear = Linear::new(self.strategy, class_count, coefficients, intercepts)?;
        let classes = Vec::from_iter(0..class_count as u32);
        Ok(Model::new(classes, linear, self.threshold, Report::from_outcomes(Vec::new())))
    }

    /// Fits every candidate to `training`, and scores it on `test_data`, whose labels are indices of the
    /// training classes. `adapt` adds to a model the columns that only the test rows have.
    pub fn evaluate_fold<L: Ord + Clone>(
        &self,
        search: &GridSearch,
        training: &Dataset<L>,
        test_data: &Dataset<u32>,
        adapt: &dyn Fn(&Linear<'static>) -> Result<Linear<'static>, Error>,
    ) -> Result<FoldResult, Error> {
        search.score_models(self.fit_candidates(search, training, 1.0)?, test_data, adapt)
    }

    /// Fits each L1 ratio and each C, with the L2 part of the penalty multiplied by `l2_factor`.
    fn fit_candidates<L: Ord + Clone>(
        &self,
        search: &GridSearch,
        training: &Dataset<L>,
        l2_factor: f64,
    ) -> Result<Vec<Model<u32>>, Error> {
        let mut models = Vec::new();
        for &ratio in &search.l1_ratios {
            let strength = 1.0 - (1.0 - ratio) * (1.0 - l2_factor);
            let cs = Vec::from_iter(search.cs.iter().map(|c| c / strength));
            let estimator = self.clone().l1_ratio(ratio / strength);
            for model in estimator.path(training, &cs).or_else(FitError::into_best)? {
                let mut indices = 0..;
                models.push(model.map_classes(|_| indices.next().unwrap_or(0)));
            }
        }
        Ok(models)
    }

    /// These options, with the C and the L1 ratio that a search chose.
    pub fn chosen_by(&self, curve: &CrossValidationResult) -> Self {
        let CandidateScore { c, l1_ratio, .. } = curve.candidates[curve.chosen];
        self.clone().c(c).l1_ratio(l1_ratio)
    }

    /// Runs `work` within the thread limit, with options that inherit the caller's threads.
    pub fn with_threads<T>(&self, work: impl FnOnce(&Self) -> T) -> T {
        let mut options = self.clone();
        thread_pool::with_thread_count(
            options.threads.take().unwrap_or_else(thread_pool::get_thread_count),
            || work(&options),
        )
    }
}
