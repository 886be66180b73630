//! `penstock dump`: writes out what a registry holds.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use penstock_gitops::History;

use crate::registries::RegistryArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write; - is standard output.
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Replaces the file if it exists.
    #[arg(long)]
    force: bool,
    /// What to write.
    #[arg(long, default_value = "state")]
    format: Format,
    /// Only subjects whose name starts with this. May be repeated.
    #[arg(long)]
    prefix: Vec<String>,
    /// The manifests' owning team.
    #[arg(long, value_name = "TEAM", default_value = "unassigned")]
    owner: String,
    /// The manifests' namespace.
    #[arg(long)]
    namespace: Option<String>,
    /// The connection in --connections to read from.
    #[arg(long = "connection", value_name = "NAME")]
    connection_name: Option<String>,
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
    // An empty file, as `mktemp` leaves it, and a device or pipe hold nothing to lose.
    let is_taken = args.file.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    ensure!(
        !is_taken || args.force || args.file.as_os_str() == "-",
        "{} exists; pass --force to replace it",
        args.file.display()
    );
    let connection = args.connection_name.as_deref();
    let registry = args.registries.registry(connection)?;
    let history =
        History::of_registry(&registry, &args.prefix, args.format == Format::History).await?;
    let text = match args.format {
        Format::State => history.to_state_file(),
        Format::Manifests => {
            history.to_manifests(args.namespace.as_deref(), connection, &args.owner)
        }
        Format::History => history.to_json(),
    };
    match args.file.to_str() {
        Some("-") => std::io::stdout().write_all(text.as_bytes())?,
        _ => std::fs::write(&args.file, text)
            .with_context(|| format!("cannot write {}", args.file.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}
