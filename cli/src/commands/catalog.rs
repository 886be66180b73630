//! `penstock catalog`: writes a static site of subjects, owners and readers.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use penstock_gitops::{Catalog, History, Project};
use penstock_manifest::Problems;

use crate::registries::RegistryArgs;

#[derive(clap::Args)]
pub struct Args {
    /// SchemaPolicies, Pipes, Ingests and schema-registry-gitops state files: files, folders, or - for standard input.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The site's folder. An earlier catalog in it is replaced, and other files are left alone.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The site's name.
    #[arg(long, value_name = "TEXT", default_value = "Schema catalog")]
    title: String,
    #[command(flatten)]
    registries: RegistryArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut problems = Problems::new();
    let project = Project::load(&args.paths, &mut problems);
    let mut catalog = Catalog::new(&project, &mut problems);
    for target in args.registries.targets(&project, false)? {
        let part = target.part(&project);
        let history = match args.registries.connect(&target, &project)? {
            Some(registry) => Some(History::in_full(&part, &registry).await?),
            None => None,
        };
        catalog.add(&part, history.as_ref(), &mut problems);
    }
    let site = problems.into_result(catalog)?.render(&args.title)?;
    site.write(&args.out).context("cannot write the catalog")?;
    println!("{}", args.out.join("index.html").display());
    Ok(ExitCode::SUCCESS)
}
