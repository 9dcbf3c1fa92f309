//! The rows of a fit, and their names.

pub(crate) mod dataset;
pub(crate) mod feature_metadata;
