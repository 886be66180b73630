//! The arguments of the commands that write policies and schema files, and the writing itself.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use penstock_gitops::PolicyHeader;

#[derive(clap::Args)]
pub struct PolicyArgs {
    /// The policies' owning team.
    #[arg(long, value_name = "TEAM", default_value = "unassigned")]
    owner: String,
    /// The policies' namespace.
    #[arg(long)]
    namespace: Option<String>,
    /// The chart's connection whose registry holds the subjects.
    #[arg(long = "connection", value_name = "NAME")]
    connection_name: Option<String>,
}

impl PolicyArgs {
    pub fn header(&self) -> PolicyHeader<'_> {
        PolicyHeader {
            owner: &self.owner,
            namespace: self.namespace.as_deref(),
            connection: self.connection_name.as_deref(),
        }
    }
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Replaces files that exist.
    #[arg(long)]
    force: bool,
}

impl OutputArgs {
    /// An empty file, as `mktemp` leaves it, and a device or pipe hold nothing to lose.
    pub fn ensure_free(&self, file: &Path) -> anyhow::Result<()> {
        let is_taken = file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
        ensure!(self.force || !is_taken, "{} exists; pass --force to replace it", file.display());
        Ok(())
    }

    /// Writes none of the files unless it may write all.
    pub fn write(&self, files: &[(PathBuf, String)]) -> anyhow::Result<()> {
        files.iter().try_for_each(|(file, _)| self.ensure_free(file))?;
        files.iter().try_for_each(|(file, text)| {
            fs::create_dir_all(file.parent().unwrap_or(Path::new("")))
                .and_then(|()| fs::write(file, text))
                .with_context(|| format!("cannot write {}", file.display()))
        })
    }
}
