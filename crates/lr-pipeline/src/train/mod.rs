//! Fitting: from labeled rows to a design matrix, and from that to a [`Pipeline`](crate::Pipeline).

pub mod batch;
mod bounds;
mod encode;
mod feature_names;
pub mod labeled_data;
pub mod matrix_store;
pub mod model_selection;
mod new_columns;
mod spilled_shards;
pub mod split;
pub mod training_set;
