//! File formats. Each gives chunks of whole rows: text that is still to be parsed, or Arrow arrays.

pub mod batch;
pub mod chunk;
pub mod chunk_reader;
pub mod csv;
pub mod detect;
#[cfg(feature = "excel")]
mod excel;
pub mod header;
mod ipc;
pub mod libsvm;
#[cfg(feature = "parquet")]
mod parquet;
pub mod partition;
mod pipe;
pub mod text_chunk;
