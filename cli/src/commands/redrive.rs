//! `penstock redrive`: sends a Pipe's dead letters through it again.

use std::{path::PathBuf, process::ExitCode};

use penstock_crds::Unverifiable;
use penstock_sidecar::{Mode, Options};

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
    /// What becomes of a letter that may undo a newer record which Kafka no longer has. Without this, a redrive that
    /// has such a letter sends nothing.
    #[arg(long, ignore_case = true)]
    unverifiable: Option<Choice>,
    #[command(flatten)]
    connections: ConnectionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Send,
    Skip,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (pipe, secrets) =
        args.connections.load_pipe(&args.paths, Purpose::Deliver { group: args.group })?;
    let options = Options {
        mode: Mode::Redrive(args.unverifiable.map(|choice| match choice {
            Choice::Send => Unverifiable::Send,
            Choice::Skip => Unverifiable::Skip,
        })),
        ..Options::default()
    };
    let listed = pipe.spec.requests.clone();
    let summary = penstock_sidecar::run(pipe, secrets, options)?;
    let (report, withdrawn) = (&summary.report, summary.left_out.withdrawn);
    // The other outcomes are those of the manifest's `skip` requests.
    let is_own = |id: &str| !listed.iter().any(|request| request.id == id);
    if let Some(refused) = report.requests.iter().find(|it| !it.succeeded && is_own(&it.id)) {
        anyhow::bail!("{}", refused.message);
    }
    println!(
        "{} delivered, {} failed again, {} left out",
        report.delivered.saturating_sub(withdrawn),
        report.dead_letters,
        report.dropped + withdrawn
    );
    summary.left_out.lines().for_each(|line| println!("{line}"));
    anyhow::ensure!(summary.reached_end, "stopped before the end; run it again to go on");
    Ok(if report.dead_letters == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
