//! Runs one Pipe: source, progress, sinks, metrics and status.

pub mod assignment;
pub mod inbox;
pub mod record;
pub mod sink;
