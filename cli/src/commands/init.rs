//! `penstock init`: writes a SchemaPolicy for the schema files in a folder.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::{anyhow, ensure};
use penstock_gitops::{Init, NewPolicy};

use crate::outputs::{OutputArgs, PolicyArgs};

#[derive(clap::Args)]
pub struct Args {
    /// Where the schema files are, at any depth. The policy is written to policy.yaml in it.
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Leaves out this file or folder. May be repeated.
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// A folder in which Protobuf imports are found that are not yours. May be repeated.
    #[arg(long, value_name = "FOLDER")]
    import_path: Vec<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (folder, file) = (&args.folder, args.folder.join("policy.yaml"));
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    for path in &args.exclude {
        ensure!(path.exists(), "--exclude names {}, which does not exist", path.display());
    }
    args.output.ensure_free(&file)?;
    let init = Init {
        folder,
        file: &file,
        header: args.policy.header(),
        excluded: &args.exclude,
        import_paths: &args.import_path,
    };
    let NewPolicy { text, subjects, shared } = init.policy().map_err(|problems| {
        anyhow!("{problems}\nNothing is written. --exclude leaves a file out, and --import-path adds a folder of Protobuf imports")
    })?;
    args.output.write(&[(file.clone(), text)])?;

    let mut out = std::io::stdout();
    let plural = if subjects == 1 { "" } else { "s" };
    let shared =
        if shared == 0 { String::new() } else { format!(", {shared} of them used by others") };
    writeln!(out, "Wrote {}: {subjects} subject{plural}{shared}.", file.display())?;
    writeln!(
        out,
        "Correct the names in it, then run: penstock check {} --no-history",
        folder.display()
    )?;
    Ok(ExitCode::SUCCESS)
}
