//! From a data set to the rows that count, their labels and their weights.

pub mod label_encoder;
pub mod preprocessing_report;
pub mod reader;
pub mod row_filter;
pub mod targets;
pub mod weights;
