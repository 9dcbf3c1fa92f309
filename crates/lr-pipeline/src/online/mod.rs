//! A model that goes on learning from the chunks of a stream.

mod online_pipeline;
mod oov_buckets;
mod stream;
mod stream_config;
mod update;

pub use online_pipeline::OnlinePipeline;
pub use stream_config::StreamConfig;
pub use update::{UpdateOptions, UpdateStatus};
