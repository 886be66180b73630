//! `penstock run`: Pipes, an Ingest, or both.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use penstock_crds::{ByteSize, member::DEFAULT_POOL_BUDGET, report::Past};
use penstock_manifest::Kind;
use penstock_sidecar::{Desired, Mode, Options, Stop, Summary};

use super::run_ingest::{IngestArgs, listen};
use crate::{
    allocator,
    inputs::ConnectionArgs,
    pipes::{Format, PipeFiles},
};

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders, or - for standard input, that hold Pipes or an Ingest, and the Secrets that they name. Changes to Pipes are picked up.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The consumer group of a single Pipe. [default: penstock.local.<namespace>.<name>, so that no deployed Pipe's offsets move]
    #[arg(long)]
    group: Option<String>,
    /// Serves /status, /pipes, /metrics, /healthz and /readyz at this host:port.
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Stops once all that was there at the start is settled and committed.
    #[arg(long)]
    until_end: bool,
    /// At a stop, does not wait for a sink that refuses connections. For a sidecar that outlives its application.
    #[arg(long)]
    sink_stops_first: bool,
    /// The memory for records that the Pipes share. [default: 128Mi, or a single Pipe's own memoryBudget]
    #[arg(long, value_name = "SIZE")]
    memory_budget: Option<ByteSize>,
    /// The PATHs hold the operator's files for the members of a pool.
    #[arg(long, hide = true, conflicts_with_all = ["group", "past"])]
    members: bool,
    /// What the operator knows of the Pipe's past, as JSON.
    #[arg(long, value_name = "FILE", hide = true)]
    past: Option<PathBuf>,
    #[command(flatten)]
    connections: ConnectionArgs,
    #[command(flatten)]
    ingest: IngestArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Each Pipe has a dozen files open, and many systems start a process with room for only 1,024.
    let _ = rlimit::increase_nofile_limit(1 << 20);
    let format = match &args.past {
        Some(file) => Format::Deployed(read_past(file)?),
        None if args.members => Format::Members,
        None => Format::Manifests,
    };
    let mut files =
        PipeFiles::new(args.paths.clone(), format, args.connections.clone(), args.group.clone())?;
    let (found, stop) = (files.read(), Stop::default());
    let ingest = args.ingest.is_wanted().then(|| args.ingest.bind(&found, &args.connections));
    let has_pipes = found.documents.iter().any(|document| document.kind() == Kind::Pipe);
    let pipes = || run_pipes(&args, files.first(found)?, &mut files, stop.clone());
    match ingest.transpose()? {
        None => pipes(),
        Some(ingest) if has_pipes => ingest.run_beside(pipes, || stop.request()),
        Some(ingest) => {
            ingest.run(listen("--listen", args.listen.as_deref())?, std::future::pending())
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn run_pipes(
    args: &Args,
    desired: Desired,
    files: &mut PipeFiles,
    stop: Stop,
) -> anyhow::Result<()> {
    let memory_budget = args.memory_budget.map(|size| size.0);
    let options = Options {
        mode: if args.until_end { Mode::UntilEnd } else { Mode::Forever },
        listener: listen("--listen", args.listen.as_deref())?,
        sink_stops_first: args.sink_stops_first,
        memory_budget: memory_budget.or(args.members.then_some(DEFAULT_POOL_BUDGET)),
        stop,
    };
    let problems = desired.problems.clone();
    let prepare = |desired: &Desired| allocator::prepare_for(desired.pipes.len());
    prepare(&desired);
    let changes = || if args.until_end { None } else { files.changes().inspect(prepare) };
    let summaries = penstock_sidecar::run_pool(desired, changes, options)?;
    log_totals(&summaries);
    if args.until_end {
        require_end(&summaries, problems)?;
    }
    Ok(())
}

fn log_totals(summaries: &[Summary]) {
    let sum = |count: fn(&Summary) -> u64| summaries.iter().map(count).sum::<u64>();
    tracing::info!(
        "ended: {} delivered, {} dead-lettered, {} dropped",
        sum(|it| it.report.delivered),
        sum(|it| it.report.dead_letters),
        sum(|it| it.report.dropped)
    );
}

fn require_end(summaries: &[Summary], mut problems: Vec<String>) -> anyhow::Result<()> {
    let unstarted = summaries.iter().map(|it| &it.report).filter(|it| it.group.is_empty());
    for report in unstarted {
        problems.extend(report.stuck.iter().map(|it| format!("{}: {}", report.pipe, it.message)));
    }
    anyhow::ensure!(problems.is_empty(), "{}", problems.join("\n"));
    anyhow::ensure!(
        summaries.iter().all(|it| it.reached_end),
        "stopped before the end; run it again to go on"
    );
    Ok(())
}

fn read_past(file: &Path) -> anyhow::Result<Past> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(file)?)?);
    read().with_context(|| format!("cannot read {}", file.display()))
}
