//! Updating a model file from a stream, with a lock and checkpoints.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use lr_model::{LogisticRegression, OnlineState, Tuning};

use super::online_pipeline::OnlinePipeline;
use super::stream::StreamRun;
use super::stream_config::StreamConfig;
use crate::error::Error;
use crate::model::Pipeline;
use crate::model_file::ModelFile;
use crate::model_file::lock::ModelLock;
use crate::output::{OutputTarget, describe_write_error};

/// The options of [`StreamConfig::update_model_file`].
#[derive(Debug, Clone)]
pub struct UpdateOptions {
    /// The inverse of the penalty's strength. By default the model's, or 1.
    pub c: Option<f64>,
    /// From 0 (L2) to 1 (L1). By default the model's, or 0.
    pub l1_ratio: Option<f64>,
    /// A factor on every step. By default the last update's, or 3.
    pub learning_rate: Option<f64>,
    /// The least time between saves. By default one minute.
    pub checkpoint_interval: Duration,
    /// The memory limit in bytes. By default half of the system's.
    pub memory: Option<usize>,
    /// Setting this, from a signal handler or another thread, ends the update. The complete rows
    /// that have been read are learned and saved.
    pub stop: Arc<AtomicBool>,
}

impl Default for UpdateOptions {
    fn default() -> Self {
        let (c, l1_ratio, learning_rate, memory, stop) = Default::default();
        Self {
            c,
            l1_ratio,
            learning_rate,
            checkpoint_interval: Duration::from_mins(1),
            memory,
            stop,
        }
    }
}

/// The progress of an update.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct UpdateStatus {
    /// The rows that this update has learned.
    pub row_count: usize,
    /// How many of those the model file has.
    pub saved_row_count: usize,
    /// The rows that this update skipped because their target is missing.
    pub skipped_row_count: usize,
    /// The rows of this update and of all earlier ones.
    pub total_row_count: usize,
    /// The progressive log loss of all those.
    pub log_loss: Option<f64>,
}

impl StreamConfig {
    /// Learns from every row once, continuing from the model file at `path` or else starting one.
    /// The file is saved at each checkpoint, also while the input is idle, and at the end. After an
    /// error it holds the last checkpoint. It is locked throughout, and another update or save of
    /// it fails. `on_progress` is called after each chunk, and periodically while the input is idle.
    pub fn update_model_file(
        &self,
        path: &Path,
        options: &UpdateOptions,
        mut on_progress: impl FnMut(UpdateStatus),
    ) -> Result<UpdateStatus, Error> {
        let (lock, name) = (ModelLock::acquire(path)?, path.display().to_string());
        let memory_limit = lr_data::get_memory_budget(options.memory);
        let pipeline = (lock.model_path.exists())
            .then(|| ModelFile::load_within(path, memory_limit)?.into_pipeline(&name))
            .transpose()?;
        if let Some((requested, stored)) =
            self.recipe.target.as_deref().zip(pipeline.as_ref().and_then(Pipeline::target))
            && !requested.eq_ignore_ascii_case(stored)
        {
            return Err(Error::InvalidConfig(format!(
                "{name} is a model of {stored:?}, not of {requested:?}"
            )));
        }
        let initial_row_count =
            pipeline.as_ref().and_then(Pipeline::online_state).map_or(0, OnlineState::rows);
        let estimator = options.to_estimator(pipeline.as_ref());
        let keeps_options = options.c.or(options.l1_ratio).or(options.learning_rate).is_none();
        let learner = pipeline
            .map(|pipeline| {
                OnlinePipeline::resume(pipeline, &estimator, keeps_options, memory_limit)
            })
            .transpose()?;

        let target = OutputTarget::File(lock.model_path.clone());
        let stop = Arc::clone(&options.stop);
        let mut run = StreamRun::start(self, learner, &estimator, memory_limit, stop)?;
        let (mut status, mut last_save) = (UpdateStatus::default(), Instant::now());
        loop {
            let has_more = run.advance();
            let is_stopped = options.stop.load(Ordering::Relaxed);
            // A stop can truncate a file's header. The rows before that error are still saved.
            let is_consistent = has_more.is_ok() || is_stopped && run.is_drained();
            if let Some(learner) = run.learner().filter(|_| is_consistent) {
                let state = learner.state();
                status = UpdateStatus {
                    row_count: state.rows() - initial_row_count,
                    skipped_row_count: learner.rows_without_target,
                    total_row_count: state.rows(),
                    log_loss: state.log_loss(),
                    ..status
                };
                let has_unsaved_rows = status.row_count != status.saved_row_count;
                let should_save = match has_more {
                    Ok(true) => {
                        has_unsaved_rows && last_save.elapsed() >= options.checkpoint_interval
                    }
                    _ => status.row_count > 0 || !is_stopped,
                };
                if should_save {
                    let pipeline = learner.pipeline();
                    target
                        .write(|file| pipeline.write_json(file))
                        .map_err(|error| describe_write_error(path, &error))?;
                    (status.saved_row_count, last_save) = (status.row_count, Instant::now());
                }
                on_progress(status);
            }
            if !has_more? {
                return Ok(status);
            }
        }
    }
}

impl UpdateOptions {
    /// These options, with those that are not set taken from `pipeline`.
    fn to_estimator(&self, pipeline: Option<&Pipeline>) -> LogisticRegression {
        let regularization = pipeline.and_then(|pipeline| pipeline.model().regularization());
        let (c, l1_ratio) = regularization
            .map(|regularization| (regularization.c(), regularization.l1_ratio()))
            .or_else(|| pipeline?.online_state().map(OnlineState::penalty_options))
            .unwrap_or((1.0, 0.0));
        LogisticRegression::new()
            .c(self.c.unwrap_or(c))
            .l1_ratio(self.l1_ratio.unwrap_or(l1_ratio))
            .tuning(Tuning { learning_rate: self.learning_rate, ..Tuning::default() })
    }
}
