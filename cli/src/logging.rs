//! Logs go to standard error, as text or as JSON lines.

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Logging")]
pub struct Args {
    /// How log lines are written.
    #[arg(long, global = true, env = "PENSTOCK_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// Logs more.
    #[arg(short, long, global = true, env = "PENSTOCK_VERBOSE")]
    verbose: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// A command that `narrates` says in its own output what the log would.
pub fn start(args: &Args, narrates: bool) {
    let level = match (args.verbose, narrates) {
        (true, _) => Level::DEBUG,
        (false, true) => Level::ERROR,
        (false, false) => Level::INFO,
    };
    // Libraries stay silent at every level: their lines can quote headers and bodies.
    let own_lines = Targets::new().with_target("penstock", level);
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match args.log_format {
        Format::Text => lines.boxed(),
        Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(own_lines).init();
}
