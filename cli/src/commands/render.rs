//! `penstock render`: prints manifests as a cluster takes them.

use std::{io::Write, path::PathBuf, process::ExitCode};

use penstock_gitops::{Project, render};
use penstock_manifest::Problems;

#[derive(clap::Args)]
pub struct Args {
    /// Manifests: files, folders, or - for standard input.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut problems = Problems::new();
    let project = Project::load(&args.paths, &mut problems);
    let rendered = problems.absorb(render(&project));
    std::io::stdout().write_all(problems.finish(rendered)?.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
