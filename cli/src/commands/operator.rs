//! `penstock operator`: the controller and its webhooks. The chart sets these flags.

use std::{fs, net::SocketAddr, path::PathBuf, process::ExitCode};

use anyhow::Context;
use penstock_manifest::Connections;
use penstock_operator::{Settings, Webhooks};
use tokio::signal::unix::{SignalKind, signal};

/// The operator mostly waits. A thread for each core of a large node would only cost memory.
const THREADS: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// The chart's `connections` and `groupPrefix`.
    #[arg(long, value_name = "FILE")]
    connections: PathBuf,
    /// The image, labels, annotations and variables of Pipes' pods, as JSON.
    #[arg(long, value_name = "FILE")]
    pods: PathBuf,
    /// The name of the Lease and of the webhooks' Service, in the operator's own namespace.
    #[arg(long, default_value = "penstock")]
    name: String,
    /// Tells this replica from the others: its pod's name.
    #[arg(long)]
    identity: String,
    /// Serves only this namespace. May be repeated. Default: all of them.
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,
    /// Where to serve /healthz, /readyz and /metrics.
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// The name of the two webhook configurations. Without it, no webhooks are served.
    #[arg(long, value_name = "NAME")]
    webhook_configuration: Option<String>,
    /// Where to serve the webhooks.
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:9443")]
    webhook_listen: SocketAddr,
    /// How long each certificate of the webhooks is valid.
    #[arg(long, value_name = "TIME", default_value = "24h")]
    certificate_lifetime: penstock_crds::Duration,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pods = fs::read(&args.pods)
        .map_err(anyhow::Error::from)
        .and_then(|json| Ok(serde_json::from_slice(&json)?));
    let settings = Settings {
        name: args.name,
        identity: args.identity,
        namespaces: args.namespaces,
        connections: Connections::load(&args.connections)?,
        pods: pods.with_context(|| format!("could not read {}", args.pods.display()))?,
        listen: args.listen,
        webhooks: args.webhook_configuration.map(|configuration| Webhooks {
            configuration,
            listen: args.webhook_listen,
            certificate_lifetime: args.certificate_lifetime.0,
        }),
    };
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(THREADS)
        .enable_all()
        .build()?
        .block_on(async {
            let mut terminate = signal(SignalKind::terminate())?;
            let stop = async {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = tokio::signal::ctrl_c() => {}
                }
            };
            penstock_operator::run(settings, stop).await?;
            Ok(ExitCode::SUCCESS)
        })
}
