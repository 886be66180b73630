//! `penstock run`: the sidecar.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use penstock_crds::report::Past;
use penstock_sidecar::{Mode, Options, Stop};

use crate::inputs::{ConnectionArgs, Purpose};

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders, or - for standard input, that hold one Pipe and the Secrets that it names.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The consumer group. [default: penstock.local.<namespace>.<name>, so that no deployed Pipe's offsets move]
    #[arg(long)]
    group: Option<String>,
    /// Serves /status, /metrics, /healthz and /readyz at this host:port.
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Stops once all that was there at the start is settled and committed.
    #[arg(long)]
    until_end: bool,
    /// At a stop, does not wait for a sink that refuses connections. For a sidecar that outlives its application.
    #[arg(long)]
    sink_stops_first: bool,
    /// What the operator knows of the Pipe's past, as JSON.
    #[arg(long, value_name = "FILE", hide = true)]
    past: Option<PathBuf>,
    #[command(flatten)]
    connections: ConnectionArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (pipe, secrets) =
        args.connections.load_pipe(&args.paths, Purpose::Deliver { group: args.group })?;
    let listen = |address| {
        TcpListener::bind(&address)
            .with_context(|| format!("cannot listen on {address} (--listen takes HOST:PORT)"))
    };
    let options = Options {
        past: args.past.as_deref().map(read_past).transpose()?.unwrap_or_default(),
        mode: if args.until_end { Mode::UntilEnd } else { Mode::Forever },
        listener: args.listen.map(listen).transpose()?,
        sink_stops_first: args.sink_stops_first,
        stop: Stop::default(),
    };
    let summary = penstock_sidecar::run(pipe, secrets, options)?;
    let report = &summary.report;
    tracing::info!(
        "ended: {} delivered, {} dead-lettered, {} dropped",
        report.delivered,
        report.dead_letters,
        report.dropped
    );
    anyhow::ensure!(
        summary.reached_end || !args.until_end,
        "stopped before the end; run it again to go on"
    );
    Ok(ExitCode::SUCCESS)
}

fn read_past(file: &Path) -> anyhow::Result<Past> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(file)?)?);
    read().with_context(|| format!("cannot read {}", file.display()))
}
