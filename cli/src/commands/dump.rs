//! `penstock dump`: writes out what a registry holds.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::ensure;
use penstock_gitops::History;

use crate::{
    outputs::{OutputArgs, PolicyArgs},
    registries::RegistryArgs,
};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write; - is standard output.
    #[arg(default_value = "-")]
    file: PathBuf,
    /// What to write. Default: state.
    #[arg(long)]
    format: Option<Format>,
    /// Writes a folder for each topic into this one, with its schema files and a SchemaPolicy that points to them.
    #[arg(long, value_name = "FOLDER", conflicts_with = "file")]
    out: Option<PathBuf>,
    /// Only subjects whose name starts with this. May be repeated.
    #[arg(long)]
    prefix: Vec<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    registries: RegistryArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The latest versions, as a state file of schema-registry-gitops.
    State,
    /// The latest versions, as a SchemaPolicy for each topic.
    Manifests,
    /// Every version, for `penstock check --history`.
    History,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        args.out.is_none() || matches!(args.format, None | Some(Format::Manifests)),
        "--out writes manifests, and takes no other --format"
    );
    let header = args.policy.header();
    let registry = args.registries.registry(header.connection)?;
    let history =
        History::of_registry(&registry, &args.prefix, args.format == Some(Format::History)).await?;
    if let Some(folder) = &args.out {
        let files = history.to_files(&header).into_iter();
        let files: Vec<_> = files.map(|(file, text)| (folder.join(file), text)).collect();
        ensure!(!files.is_empty(), "the registry has no such subject, so nothing is written");
        args.output.write(&files)?;
        writeln!(std::io::stdout(), "Wrote {} files to {}.", files.len(), folder.display())?;
        return Ok(ExitCode::SUCCESS);
    }
    let text = match args.format.unwrap_or(Format::State) {
        Format::State => history.to_state_file(),
        Format::Manifests => history.to_manifests(&header),
        Format::History => history.to_json(),
    };
    match args.file.to_str() {
        Some("-") => std::io::stdout().write_all(text.as_bytes())?,
        _ => args.output.write(&[(args.file, text)])?,
    }
    Ok(ExitCode::SUCCESS)
}
