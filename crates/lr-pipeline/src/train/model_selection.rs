//! A fit, with what surrounds it: rows held out, a search for C, and the choice of a threshold.
//! Every feature is fitted again inside each fold.

use lr_metrics::{Goal, Metric, Rows, Tally};
use lr_model::{CrossValidationResult, Fold, FoldResult, GridSearch, LogisticRegression, Status};
use lr_runtime::thread_pool;
use serde_json::{Value, json};

use super::batch::Batch;
use super::labeled_data::LabeledData;
use super::training_set::Training;
use crate::error::Error;
use crate::evaluate::Evaluation;
use crate::input::preprocessing_report::PreprocessingReport;
use crate::model::Pipeline;
use crate::model::training_metadata::Fingerprint;

/// What to do around a fit. Splits are by the recipe's time or groups, or else stratified, and take its seed.
#[derive(Debug, Clone)]
pub struct ModelSelectionOptions {
    /// Keep this fraction of the rows from every other step, and score the model on them.
    pub holdout: Option<f64>,
    /// Choose C and the L1 ratio by cross-validation.
    pub tuning: Option<GridSpec>,
    /// Choose the threshold, from predictions of rows by models that did not see them.
    pub goal: Option<Goal>,
    /// The folds of those two.
    pub folds: usize,
    /// Start the last fit from this model.
    pub warm_start: Option<Pipeline>,
}

impl Default for ModelSelectionOptions {
    fn default() -> Self {
        Self { holdout: None, tuning: None, goal: None, folds: 5, warm_start: None }
    }
}

/// A [`GridSearch`] whose values of C may be left to the data.
#[derive(Debug, Clone, PartialEq)]
pub struct GridSpec {
    /// If there are none, `count` are [spread over the useful range](LogisticRegression::search_grid).
    pub cs: Vec<f64>,
    /// See `cs`.
    pub count: usize,
    /// Each is tried with every C.
    pub l1_ratios: Vec<f64>,
    /// The score of the held-out rows.
    pub metric: Metric,
    /// Choose the strongest penalty within a standard error of the best.
    pub one_standard_error: bool,
}

/// What a [`ModelSelectionOptions`] gives.
#[derive(Debug, Clone)]
pub struct FitResult {
    best: Pipeline,
    /// What was done to the rows that it was fitted to.
    pub preprocessing_report: PreprocessingReport,
    /// How rows were split, in words.
    pub split: String,
    /// The search, if there was one.
    pub curve: Option<CrossValidationResult>,
    /// What the threshold was chosen for.
    pub goal: Option<Goal>,
    /// The rows that it never saw.
    pub held_out: Option<HoldoutResult>,
}

/// Rows that were kept from a fit.
#[derive(Debug, Clone)]
pub struct HoldoutResult {
    /// The model's metrics on them.
    pub evaluation: Evaluation,
    /// Their lines in a table, or their rows from 0 in a LIBSVM file; see [`copy_rows`](crate::copy_rows).
    pub positions: Vec<u64>,
}

impl FitResult {
    /// The model, if it converged.
    pub fn pipeline(&self) -> Result<&Pipeline, Error> {
        match self.best.report().status {
            Status::Converged => Ok(&self.best),
            _ => Err(Error::NotConverged(Box::new(self.best.clone()))),
        }
    }

    /// The model, converged or not, for a caller that will read its report.
    pub fn best(&self) -> &Pipeline {
        &self.best
    }

    /// The model in the columns' original units, and all that was found on the way.
    pub fn to_json(&self) -> Value {
        let (pipeline, report) = (&self.best, self.best.report());
        let (model, (coefficients, intercepts)) =
            (pipeline.model(), pipeline.group_coefficients_by_output());
        let mut object = json!({
            "target": pipeline.target(),
            "classes": model.classes(),
            "positive": model.classes().last().filter(|_| model.classes().len() == 2),
            "strategy": model.linear().strategy(),
            "scores": pipeline.list_output_names(),
            "features": pipeline.terms(),
            "coefficients": coefficients,
            "intercepts": intercepts,
            "threshold": model.threshold(),
            "objective": report.objective,
            "gap": report.gap,
            "status": report.status,
            "solver": report.solver,
            "iterations": report.iterations,
            "bags": pipeline.members().len(),
            "probabilities_shifted": report.class_weighted,
            "separation": report.separation,
            "dependent": report.dependent,
            "holdout": self.held_out.as_ref().map(|held_out| held_out.evaluation.to_json()),
        });
        // A LIBSVM file can have millions of columns, and none has a name.
        if pipeline.target().is_some() && model.classes().len() == 2 {
            object["odds_ratios"] = json!(pipeline.compute_odds_ratios());
        }
        if let Some(curve) = &self.curve {
            let chosen = &curve.candidates[curve.chosen];
            (object["c"], object["l1_ratio"], object["score"]) =
                (json!(chosen.c), json!(chosen.l1_ratio), json!(chosen.score));
            (object["metric"], object["candidates"]) =
                (json!(curve.metric), json!(curve.candidates));
        }
        self.preprocessing_report.added_to(object)
    }
}

impl LabeledData {
    /// Fits the estimator, with the splits and searches of `options`.
    pub fn fit(
        self,
        estimator: &LogisticRegression,
        options: &ModelSelectionOptions,
    ) -> Result<FitResult, Error> {
        estimator.with_threads(|estimator| self.run_model_selection(estimator.clone(), options))
    }

    fn run_model_selection(
        mut self,
        mut estimator: LogisticRegression,
        options: &ModelSelectionOptions,
    ) -> Result<FitResult, Error> {
        let (seed, split, mut holdout) = (self.recipe.sampling.seed, self.split_name(), None);
        if let Some(fraction) = options.holdout {
            let fold = self.split(|split| split.holdout(fraction, seed))?;
            let (train, test) = self.split_fold(&fold)?;
            holdout = Some((test, self.find_positions(&fold.test)?));
            self = train;
        }
        // Only cross-validation reads the rows again after they are encoded.
        let fold_rows = (options.tuning.is_some() || options.goal.is_some()).then(|| self.clone());
        let (training, mut curve) = (Training::new(self)?, None);
        let folds = fold_rows
            .as_ref()
            .map(|rows| rows.split(|split| split.folds(options.folds, seed)))
            .transpose()?
            .unwrap_or_default();
        training.check_memory(&estimator, folds.len(), 1)?;
        if let Some(GridSpec { cs, count, l1_ratios, metric, one_standard_error }) =
            options.tuning.clone()
            && let Some(rows) = &fold_rows
        {
            let cs = if cs.is_empty() {
                training.configure(&estimator)?.search_grid(
                    &training.dataset()?,
                    &l1_ratios,
                    count,
                )?
            } else {
                cs
            };
            let model_count =
                cs.len() * l1_ratios.len() * folds.len().min(thread_pool::get_thread_count());
            training.check_memory(&estimator, folds.len(), model_count)?;
            let search = GridSearch { cs, l1_ratios, metric, one_standard_error };
            let curve_result = search.run(&folds, |fold| rows.trial(&estimator, &search, fold))?.0;
            (estimator, curve) = (estimator.chosen_by(&curve_result), Some(curve_result));
        }
        if let Some(goal) = options.goal
            && let Some(rows) = &fold_rows
        {
            estimator = estimator.clone().threshold(rows.threshold(&estimator, &folds, goal)?);
        }
        drop(fold_rows);
        if let Some(earlier) = &options.warm_start {
            estimator = estimator.warm_start(&training.start_from(earlier)?);
        }
        let mut best = match training.fit(&estimator) {
            Err(Error::NotConverged(best)) => *best,
            fitted => fitted?,
        };
        let mut held_out = None;
        if let Some((test, positions)) = holdout {
            let mut tally = Tally::new(best.model().classes().len());
            let (batch, unseen) = test.transform_with(&best.input)?;
            add_to(
                &mut tally,
                &best,
                &batch,
                &best.probabilities(&batch.x, &unseen, batch.targets.offsets.as_deref())?,
            )?;
            let rows = Fingerprint::new(&batch.x, best.model().linear().features());
            best.metadata.iter_mut().for_each(|metadata| metadata.held_out = Some(rows));
            held_out = Some(HoldoutResult {
                evaluation: Evaluation {
                    unseen: best.input.name_unseen(&unseen),
                    ..best.evaluation(tally.finish()?, rows)
                },
                positions,
            });
        }
        Ok(FitResult {
            best,
            preprocessing_report: training.preprocessing_report().clone(),
            split,
            curve,
            goal: options.goal,
            held_out,
        })
    }

    fn trial(
        &self,
        estimator: &LogisticRegression,
        search: &GridSearch,
        fold: &Fold,
    ) -> Result<FoldResult, Error> {
        if self.recipe.sampling.resample.is_some() || self.recipe.sampling.bags.is_some() {
            return Err(Error::InvalidConfig(
                "a search for C cannot go with resampling or bags".into(),
            ));
        }
        let (train, test) = self.split_fold(fold)?;
        let training = train.training()?;
        let (batch, unseen) = test.transform_with(&training.input)?;
        let holdout = batch.dataset(self.classes.names().len())?;
        let trial = training.configure(estimator)?.evaluate_fold(
            search,
            &training.dataset()?,
            &holdout,
            &|linear| training.input.append_unseen_coefficients(linear, &unseen),
        )?;
        Ok(FoldResult { models: Vec::new(), ..trial })
    }

    fn threshold(
        &self,
        estimator: &LogisticRegression,
        folds: &[Fold],
        goal: Goal,
    ) -> Result<f64, Error> {
        if self.classes.names().len() != 2 {
            return Err(Error::InvalidConfig("a threshold needs a target with 2 classes".into()));
        }
        let predict = |fold| {
            let (train, test) = self.split_fold(fold)?;
            let pipeline = train.training()?.fit(estimator)?;
            let (batch, unseen) = test.transform_with(&pipeline.input)?;
            Ok::<_, Error>((
                pipeline.probabilities(&batch.x, &unseen, batch.targets.offsets.as_deref())?,
                pipeline,
                batch,
            ))
        };
        let mut tally = Tally::new(2);
        for predicted in thread_pool::map(folds, predict) {
            let (probabilities, pipeline, batch) = predicted?;
            add_to(&mut tally, &pipeline, &batch, &probabilities)?;
        }
        Ok(tally.threshold(goal)?)
    }
}

fn add_to(
    tally: &mut Tally,
    pipeline: &Pipeline,
    Batch { targets, .. }: &Batch,
    probabilities: &[f64],
) -> Result<(), lr_metrics::Error> {
    tally.add(&Rows {
        labels: &targets.labels,
        probabilities,
        predictions: &pipeline.ensemble.select_classes(probabilities),
        weights: targets.weights.as_deref(),
    })
}
