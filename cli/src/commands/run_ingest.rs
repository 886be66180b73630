//! The part of `penstock run` that runs an Ingest.

use std::{net::TcpListener, thread};

use anyhow::{Context, bail};
use penstock_crds::Ingest;
use penstock_ingest::Listeners;
use penstock_manifest::{Kind, Secrets, ValidatedIngest, validate_ingest};
use tokio::sync::oneshot;

use crate::{
    inputs::{ConnectionArgs, only_one},
    pipes::Found,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Ingest")]
pub struct IngestArgs {
    /// Runs the Ingest in the PATHs, which takes HTTP at this host:port.
    #[arg(long, value_name = "ADDR", conflicts_with = "until_end")]
    ingest_http: Option<String>,
    /// The same, for lines of JSON over TCP.
    #[arg(long, value_name = "ADDR", conflicts_with = "until_end")]
    ingest_tcp: Option<String>,
}

/// An Ingest whose public ports are bound.
pub struct Bound {
    ingest: ValidatedIngest,
    secrets: Secrets,
    listeners: Listeners,
}

pub fn listen(flag: &str, address: Option<&str>) -> anyhow::Result<Option<TcpListener>> {
    let bind = |address| {
        TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address} ({flag} takes HOST:PORT)"))
    };
    address.map(bind).transpose()
}

impl IngestArgs {
    pub fn is_wanted(&self) -> bool {
        self.ingest_http.is_some() || self.ingest_tcp.is_some()
    }

    pub fn bind(&self, found: &Found, connections: &ConnectionArgs) -> anyhow::Result<Bound> {
        let (documents, mut problems) = (&found.documents, found.problems.clone());
        let document = only_one(Kind::Ingest, documents, &problems)?;
        let Some(ingest) = document.read::<Ingest>("", &mut problems) else { bail!(problems) };
        if self.ingest_tcp.is_some() && ingest.spec.tcp.is_none() {
            problems.push(document.problem("spec.tcp", "for --ingest-tcp, write `tcp: {}`"));
        }
        let environment = connections.environment(None, &mut problems);
        let validated = validate_ingest(&ingest, &environment).map_err(|it| document.locate(it));
        let Some(ingest) = problems.absorb(validated) else { bail!(problems) };
        let folder = connections.common.secrets_dir.clone();
        let secrets = Secrets::from_documents(documents, &ingest.namespace, folder, &mut problems);
        problems.extend(connections.missing_secrets(document, &ingest.spec, &secrets, "spec."));
        problems.into_result(())?;
        let listeners = Listeners {
            http: listen("--ingest-http", self.ingest_http.as_deref())?,
            tcp: listen("--ingest-tcp", self.ingest_tcp.as_deref())?,
            status: None,
        };
        Ok(Bound { ingest, secrets, listeners })
    }
}

impl Bound {
    /// Until a signal, or `stop`.
    pub fn run(
        self,
        status: Option<TcpListener>,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let listeners = Listeners { status, ..self.listeners };
        // Else the buffers that many growing bodies have outgrown would stay resident, outside the budget.
        crate::allocator::return_freed_memory_at_once();
        let report = penstock_ingest::run(&self.ingest, &self.secrets, listeners, stop)?;
        tracing::info!("Ingest ended: {} written, {} dropped", report.delivered, report.dropped);
        Ok(())
    }

    /// Each stops when the other ends, as it does on an error.
    pub fn run_beside(
        self,
        run_pipes: impl FnOnce() -> anyhow::Result<()>,
        stop_pipes: impl FnOnce() + Send,
    ) -> anyhow::Result<()> {
        let (pipes_running, pipes_ended) = oneshot::channel::<()>();
        thread::scope(|threads| {
            let ingest = threads.spawn(|| {
                let result = self.run(None, async { _ = pipes_ended.await });
                stop_pipes();
                result
            });
            let pipes = run_pipes();
            drop(pipes_running);
            ingest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(pipes)
        })
    }
}
