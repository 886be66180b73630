//! One module for each command.

mod apply;
mod catalog;
mod check;
mod compat;
mod demo;
mod dump;
mod init;
mod operator;
mod peek;
mod redrive;
mod render;
mod run;
mod run_ingest;
mod test;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Shows the whole flow on an embedded broker, registry and receiver.
    Demo(demo::Args),
    /// Prints a topic's records as JSON lines. It commits nothing.
    Peek(peek::Args),
    /// Runs sample records through the rules of a Pipe or an Ingest, offline.
    Test(test::Args),
    /// Runs the Pipes and the Ingest that it finds, in one process. This is the sidecar.
    Run(run::Args),
    /// Sends a Pipe's dead letters through it again, to the sinks that missed them.
    Redrive(redrive::Args),
    /// Writes a SchemaPolicy for the schema files in a folder.
    Init(init::Args),
    /// Plans a change to schemas, and refuses one that would break a reader. It changes nothing.
    #[command(visible_alias = "plan")]
    Check(check::Args),
    /// Registers schemas and sets levels, if the whole plan passes.
    Apply(apply::Args),
    /// Writes out what a registry holds, as a state file, manifests or a full history.
    Dump(dump::Args),
    /// Prints manifests with schema files and references inlined, for kubectl, Argo CD or Flux.
    Render(render::Args),
    /// Gives a registry's compatibility verdict on schema files, offline.
    Compat(compat::Args),
    /// Writes a static site of subjects, their fields, owners and readers, and the flow through Pipes.
    Catalog(catalog::Args),
    /// Runs the Kubernetes controller and its webhooks.
    Operator(operator::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Peek(args) => peek::run(args),
            Self::Test(args) => test::run(args),
            Self::Run(args) => run::run(args),
            Self::Redrive(args) => redrive::run(args),
            Self::Init(args) => init::run(args),
            Self::Check(args) => check::run(args),
            Self::Apply(args) => apply::run(args),
            Self::Dump(args) => dump::run(args),
            Self::Render(args) => render::run(args),
            Self::Compat(args) => compat::run(args),
            Self::Catalog(args) => catalog::run(args),
            Self::Operator(args) => operator::run(args),
        }
    }
}
