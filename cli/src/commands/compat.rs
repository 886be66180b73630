//! `penstock compat`: a registry's verdict on plain schema files, offline.

use std::{path::PathBuf, process::ExitCode};

use penstock_gitops::parse_file;
use penstock_manifest::{Problem, Problems};
use penstock_schema::compat::{self, Level};

#[derive(clap::Args)]
pub struct Args {
    /// NONE, BACKWARD, FORWARD or FULL, or one of the last three with _TRANSITIVE.
    #[arg(long, default_value = "BACKWARD")]
    level: Level,
    /// The earlier versions, oldest first, and then the new one: .avsc, .proto or .json.
    #[arg(value_name = "FILE", required = true, num_args = 2..)]
    files: Vec<PathBuf>,
}

pub fn run(Args { level, files }: Args) -> anyhow::Result<ExitCode> {
    let mut problems = Problems::new();
    let schemas: Vec<_> = files
        .iter()
        .filter_map(|file| problems.absorb(parse_file(file).map_err(Problems::from)))
        .collect();
    let schemas = problems.into_result(schemas)?;
    let last = files.len() - 1;
    let name = files[last].to_string_lossy();
    let flaws = compat::flaws(&schemas[last]).into_iter().map(|flaw| Problem::in_file(&name, flaw));
    Problems::from_iter(flaws).into_result(())?;

    let found = compat::check(level, &schemas[..last].iter().collect::<Vec<_>>(), &schemas[last]);
    if found.is_empty() {
        println!("{name} is compatible under {level}");
        return Ok(ExitCode::SUCCESS);
    }
    println!("{name} is not compatible under {level}");
    for found in found {
        println!("  {} (against {})", found.detail, files[found.against].display());
        println!("    fix: {}", found.detail.remedy);
    }
    Ok(ExitCode::FAILURE)
}
