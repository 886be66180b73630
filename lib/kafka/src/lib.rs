//! The only crate that names rdkafka: settings, credentials, plain words for errors, a consumer that yields batches, and
//! a producer. `unsafe` appears only where rdkafka has no call for what librdkafka offers.

mod acl;
mod admin;
mod batch;
mod classify;
mod client;
mod config;
mod consumer;
mod context;
mod mock;
mod producer;
#[cfg(test)]
mod tests;
mod topic_config;

use std::collections::BTreeMap;

pub use acl::denies_group;
pub use batch::{HeaderBuffer, Headers, RawBatch, RawRecord, take_bytes};
pub use classify::timed_out;
pub use client::{Client, CommitFailures, TIMEOUT, Topic};
pub use config::secret_watch;
pub use consumer::{Consumer, ConsumerSettings, Event};
pub use mock::MockBroker;
pub use producer::{AfterRefusal, Delivery, Inspector, Message, Producer};
pub use topic_config::TopicConfig;

/// A topic's name and a partition's number.
pub type TopicPartition = (String, i32);
pub type Offsets = BTreeMap<TopicPartition, i64>;
