//! The built-in losses.

pub(crate) mod logistic;
pub(crate) mod softmax;
