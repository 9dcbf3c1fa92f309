//! How well a model does on rows whose classes are known.

pub(crate) mod prediction_grid;

use lr_data::InputData;
use lr_metrics::{ClassificationMetrics, Rows, Tally};
use lr_runtime::blas1;
use serde_json::{Value, json};

use crate::error::Error;
use crate::input::label_encoder::LabelEncoder;
use crate::input::reader::{BatchOrigin, EncodedBatch, ExtraColumns, OpenedData};
use crate::input::row_filter::drop_unlabeled_rows;
use crate::input::targets::read_required_numbers;
use crate::model::Pipeline;
use crate::model::training_metadata::{DatasetRole, Fingerprint};
use crate::predict::add_counts;
use crate::predict::contributions::ContributionCalculator;

/// What a batch holds for each row and class: a probability, and its entry in a ranking.
const PREDICTION_BYTES: usize = 32;

/// How to read rows for [`Pipeline::evaluate`].
#[derive(Debug, Clone, Default)]
pub struct EvaluateOptions {
    /// These add to those of the training file.
    pub conventions: lr_data::Conventions,
    /// The column of classes. By default the one that the model was fitted to.
    pub target: Option<String>,
    /// The column of weights. By default the training file's, if these rows have it.
    pub weights: Option<String>,
    /// Compute the [feature importances](Evaluation::feature_importances), if the model can give reasons.
    pub feature_importances: bool,
}

/// A model's metrics on some rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Evaluation {
    /// The classes' names. Of two, the later is positive.
    pub classes: Vec<String>,
    /// The metrics and curves.
    pub scores: ClassificationMetrics,
    /// With two classes, the probability above which the positive one was predicted.
    pub threshold: Option<f64>,
    /// What these rows were in training.
    pub dataset_role: DatasetRole,
    /// Rows left out because their target is missing.
    pub rows_without_target: usize,
    /// Columns with categories not seen in training, and how many such cells each has.
    pub unseen: Vec<(String, usize)>,
    /// Each column's mean absolute [contribution](crate::Contributions), the largest first.
    pub feature_importances: Vec<(String, f64)>,
}

impl Evaluation {
    /// The metrics of classes with these names, with nothing known of the model.
    pub fn new(classes: Vec<String>, scores: ClassificationMetrics) -> Self {
        Self {
            classes,
            scores,
            threshold: None,
            dataset_role: DatasetRole::Unknown,
            rows_without_target: 0,
            unseen: Vec::new(),
            feature_importances: Vec::new(),
        }
    }

    /// Shows some classes under other names, such as `benign` for `2`.
    pub fn rename(&mut self, names: &[(String, String)]) -> Result<(), Error> {
        self.classes = rename_classes(&self.classes, names)?;
        Ok(())
    }

    /// All of it but the curves.
    pub fn to_json(&self) -> Value {
        let mut object = json!(self.scores);
        self.classes
            .iter()
            .enumerate()
            .for_each(|(index, class)| object["by_class"][index]["class"] = json!(class));
        object["classes"] = json!(self.classes);
        object["positive"] = json!(self.classes.get(1).filter(|_| self.classes.len() == 2));
        object["threshold"] = json!(self.threshold);
        object["rows_are"] = json!(self.dataset_role);
        object["rows_without_target"] = json!(self.rows_without_target);
        object["unseen"] = self
            .unseen
            .iter()
            .map(|(column, cells)| json!({"column": column, "cells": cells}))
            .collect();
        object
    }
}

/// Returns `classes`, with some replaced as `names` says.
pub fn rename_classes(
    classes: &[String],
    names: &[(String, String)],
) -> Result<Vec<String>, Error> {
    let (encoder, mut new_names) = (LabelEncoder::new(classes.to_vec()), classes.to_vec());
    for (class, name) in names {
        new_names[encoder.find_index("the model", class)?] = name.clone();
    }
    Ok(new_names)
}

impl Pipeline {
    /// Evaluates rows of the kind that it was fitted to, within the memory that their files are given.
    pub fn evaluate(
        &self,
        data: impl Into<InputData>,
        options: &EvaluateOptions,
    ) -> Result<Evaluation, Error> {
        let (target, classes) = (
            options.target.as_deref().or(self.target()),
            LabelEncoder::new(self.model().classes().to_vec()),
        );
        let extra = ExtraColumns {
            labels: target.map(|target| (target, classes.names())),
            weights: options.weights.as_deref(),
            ..ExtraColumns::default()
        };
        let mut opened = self.input.open(data.into(), &options.conventions, extra)?;
        let (rows_without_target, weights) = match (&mut opened, self.input.table()) {
            (OpenedData::Table(table), Some(input)) => (
                drop_unlabeled_rows(table, target)?.rows_without_target,
                input.find_weight_column(table.schema(), extra.weights),
            ),
            _ => (0, None),
        };
        let memory_budget = opened.memory_budget();
        let calculator =
            options.feature_importances.then(|| ContributionCalculator::new(self).ok()).flatten();
        let predict_batch = |batch: EncodedBatch| {
            let (labels, weights) = match &batch.origin {
                BatchOrigin::Libsvm(file, labels, lines) => {
                    (classes.encode_numbers(file, labels, lines)?, None)
                }
                BatchOrigin::Table(table, rows) => (
                    classes.encode(table, target.unwrap_or_default(), rows.clone())?,
                    read_required_numbers(table, weights, "weight")?
                        .map(|weights| weights[rows.clone()].to_vec()),
                ),
            };
            let probabilities =
                self.probabilities(&batch.x, &batch.unseen, batch.offsets.as_deref())?;
            let (predictions, mut contribution_sums) =
                (self.ensemble.select_classes(&probabilities), Vec::new());
            if let Some(calculator) = &calculator {
                contribution_sums = vec![0.0; calculator.columns.len()];
                calculator.for_each_row(&batch, &predictions, |row, values| {
                    blas1::update(&mut contribution_sums, values, |sum, value| {
                        sum + weights.as_ref().map_or(1.0, |all| all[row]) * value.abs()
                    });
                })?;
            }
            let mut tally = Tally::new(classes.names().len());
            tally.add(&Rows {
                labels: &labels,
                probabilities: &probabilities,
                predictions: &predictions,
                weights: weights.as_deref(),
            })?;
            let fingerprint = Fingerprint::new(&batch.x, self.model().linear().features());
            Ok((tally, contribution_sums, self.input.name_unseen(&batch.unseen), fingerprint))
        };
        let mut tally = Tally::new(classes.names().len()).with_memory_limit(memory_budget / 6);
        let (mut contribution_sums, mut unseen, mut fingerprint) = (
            vec![0.0; calculator.as_ref().map_or(0, |calculator| calculator.columns.len())],
            Vec::new(),
            Fingerprint::default(),
        );
        self.input.map_batches(
            &opened,
            PREDICTION_BYTES * classes.names().len(),
            predict_batch,
            |(batch_tally, batch_sums, batch_unseen, batch_fingerprint)| {
                blas1::axpy(&mut contribution_sums, 1.0, &batch_sums);
                add_counts(&mut unseen, batch_unseen);
                fingerprint = fingerprint.merge(batch_fingerprint);
                Ok(tally.merge(batch_tally)?)
            },
        )?;
        drop(opened);
        let scores = tally.finish()?;
        let mut feature_importances = Vec::from_iter(
            calculator
                .into_iter()
                .flat_map(|calculator| calculator.columns)
                .zip(contribution_sums.iter().map(|sum| sum / scores.weight)),
        );
        feature_importances.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(Evaluation {
            rows_without_target,
            unseen,
            feature_importances,
            ..self.evaluation(scores, fingerprint)
        })
    }

    pub(crate) fn evaluation(
        &self,
        scores: ClassificationMetrics,
        rows: Fingerprint,
    ) -> Evaluation {
        let classes = self.model().classes();
        Evaluation {
            threshold: (classes.len() == 2).then(|| self.model().threshold()),
            dataset_role: self
                .metadata
                .as_ref()
                .map_or(DatasetRole::Unknown, |metadata| metadata.identify_rows(rows)),
            ..Evaluation::new(classes.to_vec(), scores)
        }
    }
}
