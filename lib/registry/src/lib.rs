//! Schema Registry client and cache.
//!
//! [`Registry`] makes one call at a time and remembers nothing. [`Cache`] stands between it and a stream of records.

mod apicurio;
mod cache;
mod client;
mod context;
mod contract;
mod glue;
mod model;
mod read;
mod resolve;
mod target;
mod throttle;
mod walk;
mod write;

pub use cache::{Cache, Lookup, Patience, Wake};
pub use client::{FORBIDDEN, Registry};
pub use context::{Context, in_context_of, split_context};
pub use contract::Contract;
pub use model::{Body, Config, Reference, Registered, Version};
pub use penstock_codec::SchemaId;
pub use resolve::{Resolved, UNKNOWN_SCHEMA};
pub use target::{Target, TargetSource};
pub use throttle::Throttle;
pub use write::{Refusal, Verdict};

#[cfg(test)]
mod tests;
