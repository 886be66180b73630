//! Runs one Pipe. A record moves one way: fetch, decode, rules, batch, send, settle, commit.
//!
//! - `source` owns the consumer, and is the only part that commits.
//! - `progress` decides what is sent, retried, dead-lettered and settled, without any I/O.
//! - `prepare` takes one record through `decode` and the rules.
//! - Each `sink` encodes a batch, sends it once and classifies the answer.

mod assignment;
mod aws;
mod bounded;
mod budget;
mod dead_letter;
pub mod decode;
mod events;
pub mod kafka;
mod metrics;
pub mod peek;
mod prepare;
mod progress;
pub mod record;
mod redrive;
mod run;
mod sink;
mod source;
mod status;
mod stop;

pub use redrive::Tally;
pub use run::{Error, Mode, Options, Summary, run};
pub use stop::Stop;
