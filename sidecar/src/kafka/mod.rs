//! What every Kafka client needs: its settings, its credentials, plain words for its errors, and a producer.

mod classify;
mod config;
mod context;
mod message;
mod native;
mod producer;

pub use classify::classify;
pub use config::{client_config, secret_watch};
pub use context::Context;
pub use message::raw_record;
pub use native::{cached_low_watermark, group_has_members, is_compacted, topic_ids};
pub use producer::{Message, Producer};

#[cfg(test)]
mod tests;
