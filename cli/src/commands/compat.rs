//! `penstock compat`: a registry's verdict on plain schema files, offline.

use std::{io::Write, path::PathBuf, process::ExitCode};

use penstock_gitops::{parse_file, parse_new_file};
use penstock_manifest::Problems;
use penstock_schema::compat::{self, Level};

#[derive(clap::Args)]
pub struct Args {
    /// NONE, BACKWARD, FORWARD or FULL, or one of the last three with _TRANSITIVE.
    #[arg(long, default_value = "BACKWARD")]
    level: Level,
    /// The earlier versions, oldest first, and then the new one: .avsc, .avdl, .proto, .json or .yaml.
    #[arg(value_name = "FILE", required = true, num_args = 2..)]
    files: Vec<PathBuf>,
}

pub fn run(Args { level, mut files }: Args) -> anyhow::Result<ExitCode> {
    let file = files.pop().expect("two or more are required");
    let mut problems = Problems::new();
    let earlier: Vec<_> =
        files.iter().filter_map(|file| problems.absorb(parse_file(file))).collect();
    let new = problems.absorb(parse_new_file(&file));
    let found = compat::check(level, &Vec::from_iter(&earlier), &problems.finish(new)?);

    let mut out = std::io::stdout();
    let verdict = if found.is_empty() { "compatible" } else { "not compatible" };
    writeln!(out, "{} is {verdict} under {level}", file.display())?;
    for found in &found {
        writeln!(out, "  {} (against {})", found.detail, files[found.against].display())?;
        writeln!(out, "    fix: {}", found.detail.remedy)?;
    }
    Ok(if found.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
