//! Runs Pipes. A record moves one way: fetch, decode, rules, queue, send, settle, commit.
//!
//! Start at `engine`, the main loop. `docs/architecture.md` has the picture, and what each module is for.

mod budget;
mod context;
mod dead_letter;
pub mod decode;
mod delete_shapes;
mod engine;

mod metrics;
mod offsets;
pub mod peek;
mod pool;
mod prepare;
mod progress;
mod record;
mod redrive;
mod reserve;
mod run;
mod runner;
mod sink;
mod status;
mod stop;

pub use pool::{Definition, Desired, Invalid, Mode, Options, Summary};
pub use record::Position;
pub use run::{Error, run, run_pool};
pub use sink::preview;
pub use stop::Stop;
