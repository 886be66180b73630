//! The `penstock` binary: arguments, output and exit codes.

mod allocator;
mod commands;
mod decision;
mod inputs;
mod logging;
mod outputs;
mod pipes;
mod registries;

use std::process::ExitCode;

use clap::Parser;

const COULD_NOT_FIND_OUT: u8 = 2;

/// Sends Kafka topics anywhere as JSON, and stops a schema change before it breaks a reader.
#[derive(Parser)]
#[command(
    name = "penstock",
    version,
    after_help = "Exit 0: fine. Exit 1: the answer is no. Exit 2: it could not find out."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    logging: logging::Args,
}

fn main() -> ExitCode {
    allocator::start();
    let cli = Cli::parse_from(registries::with_flags_after_command(std::env::args_os().collect()));
    logging::start(&cli.logging, matches!(cli.command, commands::Command::Demo(_)));
    // Fails only if one is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    cli.command.run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(COULD_NOT_FIND_OUT)
    })
}
