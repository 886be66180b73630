//! One module for each command.

mod demo;
mod peek;
mod redrive;
mod run;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Shows the whole flow on an embedded broker, registry and receiver.
    Demo(demo::Args),
    /// Prints a topic's records as JSON lines. It commits nothing.
    Peek(peek::Args),
    /// Runs one Pipe. This is the sidecar.
    Run(run::Args),
    /// Sends a Pipe's dead letters through it again, to the sinks that missed them.
    Redrive(redrive::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Peek(args) => peek::run(args),
            Self::Run(args) => run::run(args),
            Self::Redrive(args) => redrive::run(args),
        }
    }
}
