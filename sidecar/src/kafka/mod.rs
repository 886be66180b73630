//! What every Kafka client needs: its settings, its credentials, plain words for its errors, and a producer.

mod acl;
mod classify;
mod config;
mod context;
mod message;
mod native;
mod producer;
mod topic_config;

pub use classify::classify;
pub use config::{client_config, secret_watch};
pub use context::Context;
pub use message::raw_record;
pub use native::{cached_low_watermark, group_has_members, is_compacted, topic_ids};
pub use producer::{AfterRefusal, Delivery, Inspector, Message, Producer};
pub use topic_config::TopicConfig;

#[cfg(test)]
mod tests;
