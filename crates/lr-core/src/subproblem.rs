//! The fits that a multiclass strategy is made of.

use crate::error::Result;

/// Which rows and labels one fit uses. It is a description, so that no strategy copies the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Task {
    /// Every row, with one linear predictor per class.
    All,
    /// Every row: this class (positive) against all others.
    OneVsRest(u32),
    /// The rows of two classes: the second (positive) against the first.
    Pair(u32, u32),
}

impl Task {
    /// Returns what a row's `offsets`, one per class, add to the linear predictor `output`: that class's
    /// offset, or a pair's difference. A single offset belongs to the only linear predictor.
    pub fn offset(self, offsets: &[f64], output: usize) -> f64 {
        match self {
            _ if offsets.len() == 1 => offsets[0],
            Task::All => offsets[output],
            Task::OneVsRest(class) => offsets[class as usize],
            Task::Pair(negative, positive) => {
                offsets[positive as usize] - offsets[negative as usize]
            }
        }
    }

    /// Returns the target of a row of `class`, or `None` if the task omits the row.
    pub fn target(self, class: u32) -> Option<u32> {
        match self {
            Task::All => Some(class),
            Task::OneVsRest(positive) => Some(u32::from(class == positive)),
            Task::Pair(negative, positive) => {
                (class == negative || class == positive).then_some(u32::from(class == positive))
            }
        }
    }
}

/// Fits a [`Task`] on data that it holds.
pub trait Learner: Sync {
    /// The result of a fit.
    type Model: Send;

    /// Fits one task. Strategies call this from several threads at once.
    fn fit(&self, task: Task) -> Result<Self::Model>;
}
