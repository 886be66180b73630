//! `penstock redrive`: sends a Pipe's dead letters through it again.

use std::{path::PathBuf, process::ExitCode};

use penstock_sidecar::{Mode, Options, Stop};

use crate::inputs::{ConnectionArgs, Purpose};

#[derive(clap::Args)]
#[command(after_help = "Exit 1 if any record became a dead letter again.")]
pub struct Args {
    /// Files or folders, or - for standard input, that hold one Pipe and the Secrets that it names.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The Pipe's consumer group. The letters are read as <GROUP>.redrive, which remembers those that were sent.
    #[arg(long)]
    group: Option<String>,
    #[command(flatten)]
    connections: ConnectionArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (pipe, secrets) =
        args.connections.load_pipe(&args.paths, Purpose::Deliver { group: args.group })?;
    let options = Options {
        mode: Mode::Redrive,
        listener: None,
        sink_stops_first: false,
        stop: Stop::default(),
    };
    let summary = penstock_sidecar::run(pipe, secrets, options)?;
    let report = &summary.report;
    println!(
        "{} delivered, {} failed again, {} left out",
        report.delivered, report.dead_letters, report.dropped
    );
    anyhow::ensure!(summary.reached_end, "stopped before the end; run it again to go on");
    Ok(if report.dead_letters == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
