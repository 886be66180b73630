//! `penstock test`: runs sample records through a Pipe's rules, offline.

mod diff;
mod exchange;
mod expectation;
mod sample;
mod suite;
mod tested;

use std::{
    fmt::Write as _,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use penstock_manifest::{Kind, Problems, load};
use suite::{Report, Suite};
use tested::Tested;

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Files or folders, or - for standard input, that hold Pipes or Ingests, and their PipeTests.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Prints the HTTP request that each case would make.
    #[arg(long)]
    show_requests: bool,
}

const EXAMPLE: &str = "\
A PipeTest has the name of its Pipe or Ingest, and lists records with what should become of each:

  apiVersion: penstock.dev/v1alpha1
  kind: PipeTest
  metadata: {name: orders}
  spec:
    cases:
      - name: a free order is dropped
        record: {value: {id: 7, total: 0}}
        expect: {dropped: filter}    # or bad; or sinks, value, valueContains, request, id, ...

Exit 0: every case passes. Exit 1: a case fails. Exit 2: a file is invalid, or there is no PipeTest.";

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut problems = Problems::new();
    let documents = load(&args.paths, &mut problems);
    let of_kind = |kind| documents.iter().filter(move |document| document.kind() == kind);
    let pipes: Vec<_> =
        documents.iter().filter_map(|document| Tested::read(document, &mut problems)).collect();
    // The tests of a Pipe that could not be read would only report that it is missing.
    problems.into_result(())?;

    let mut problems = Problems::new();
    let suites: Vec<_> = of_kind(Kind::PipeTest)
        .filter_map(|document| Suite::read(document, &pipes, &mut problems))
        .collect();
    problems.into_result(())?;
    anyhow::ensure!(
        !suites.is_empty(),
        "there is no PipeTest in the given paths; `penstock test --help` shows one"
    );

    let (report, failed) = report(&suites, args.show_requests)?;
    match io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

/// Runs every case. Also says how many failed.
fn report(suites: &[Suite<'_>], shows_requests: bool) -> Result<(String, usize), std::fmt::Error> {
    let (mut text, mut passed, mut failed) = (String::new(), 0, 0);
    for suite in suites {
        writeln!(text, "{:?} {}", suite.tested.kind, suite.tested.id())?;
        for (case, Report { differences, previews }) in suite.run() {
            if differences.is_empty() {
                passed += 1;
                writeln!(text, "  ok    {}", case.name)?;
            } else {
                failed += 1;
                writeln!(text, "  FAIL  {} ({})", case.name, case.place)?;
            }
            for diff::Difference { field, expected, actual } in differences {
                writeln!(text, "        {field}")?;
                writeln!(text, "          expected: {expected}")?;
                writeln!(text, "          got:      {actual}")?;
            }
            for (sink, preview) in previews.iter().filter(|_| shows_requests) {
                for line in preview.request.iter().flat_map(exchange::shown) {
                    writeln!(text, "        {sink}> {line}")?;
                }
            }
        }
    }
    writeln!(text, "{passed} passed, {failed} failed")?;
    Ok((text, failed))
}
