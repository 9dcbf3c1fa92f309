//! Cross-validation and grid search.

pub(crate) mod grid_search;
pub(crate) mod splitter;
