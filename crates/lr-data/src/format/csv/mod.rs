//! Separated text.

pub mod dialect;
pub mod formula;
pub mod records;
pub mod tokenizer;
