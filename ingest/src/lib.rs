//! Runs one Ingest: takes JSON over HTTP and TCP, and answers only once Kafka has it.
//!
//! `listener` accepts connections, which `http` and `tcp` serve. `input` finds the records in what they read, and
//! `topic` checks, encodes and writes them. Every byte that waits is claimed from the `budget` first.

mod budget;
mod checked;
mod credentials;
mod http;
mod input;
mod limits;
mod listener;
mod metrics;
mod refusal;
mod run;
mod state;
mod status;
mod tcp;
mod topic;

pub use run::{Error, Listeners, run};
