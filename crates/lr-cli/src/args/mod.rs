//! The arguments that several commands have in common.

pub(crate) mod data;
pub(crate) mod train;
