//! Runs one Pipe: source, progress, sinks, metrics and status.
