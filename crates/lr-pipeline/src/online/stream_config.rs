//! What a stream is read from.

use std::path::PathBuf;

use crate::config::Recipe;

/// The files of a stream, and how to start a model on it if there is none.
#[derive(Debug, Clone)]
pub struct StreamConfig {
    /// Files and directories, or `-` for standard input.
    pub paths: Vec<PathBuf>,
    /// Of a new model's steps, only its choice of columns, `categorical` and `hash` are used. Text is hashed.
    pub recipe: Recipe,
    /// A new model's classes. By default, those of the stream's first chunk.
    pub classes: Vec<String>,
}
