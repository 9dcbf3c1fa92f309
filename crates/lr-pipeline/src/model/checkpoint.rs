//! The state of online learning.

use lr_features::RunningMoments;
use lr_model::{Model, OnlineState};
use serde::{Deserialize, Serialize};

use super::input_schema::InputSchema;

/// What a model file holds so that learning can resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OnlineCheckpoint {
    #[serde(rename = "optimiser")]
    pub optimizer: OnlineState,
    /// Of a model that began online: each number's values so far, by which it is standardized.
    #[serde(rename = "spreads")]
    pub running_moments: Vec<RunningMoments>,
}

impl OnlineCheckpoint {
    /// Checks that it is in range and matches the `input` and the `model` that it was saved with.
    pub(crate) fn validate(
        &self,
        input: &InputSchema,
        model: &Model<String>,
    ) -> Result<(), String> {
        self.optimizer.validate(model.linear()).map_err(|error| error.to_string())?;
        if ![0, input.count_numeric_features()].contains(&self.running_moments.len()) {
            return Err("spreads must be empty or have one entry per numeric feature".into());
        }
        match self.running_moments.iter().position(|moments| !moments.is_valid()) {
            Some(index) => Err(format!("spreads[{index}] has a negative weight or deviation")),
            None => Ok(()),
        }
    }
}
