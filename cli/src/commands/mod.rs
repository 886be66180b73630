//! One module for each command.

mod redrive;
mod run;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Runs one Pipe. This is the sidecar.
    Run(run::Args),
    /// Sends a Pipe's dead letters through it again, to the sinks that missed them.
    Redrive(redrive::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Redrive(args) => redrive::run(args),
        }
    }
}
