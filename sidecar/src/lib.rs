//! Runs one Pipe: source, progress, sinks, metrics and status.

pub mod assignment;
pub mod aws;
pub mod decode;
pub mod inbox;
pub mod kafka;
pub mod record;
pub mod sink;
