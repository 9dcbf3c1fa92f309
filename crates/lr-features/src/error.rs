//! Why transformers could not be fitted.

/// An error in the data or in the options.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Something is wrong with the table.
    #[error(transparent)]
    Data(#[from] lr_data::Error),
    /// The options contradict each other or the table.
    #[error("{0}")]
    InvalidConfig(String),
}
