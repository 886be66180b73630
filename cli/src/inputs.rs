//! The arguments that several commands share, and the loading of one Pipe from PATHs.

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use penstock_crds::{Connection, Pipe};
use penstock_manifest::{
    Addresses, Connections, Document, Environment, Kind, Problems, Secrets, ValidatedPipe, load,
    validate_pipe, value_refs,
};

/// Where Kafka, the registry and Secrets are.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Connections")]
pub struct ConnectionArgs {
    /// Brokers as host:port. Replaces the `kafka` block, with its `tls` and `auth`.
    #[arg(long, value_name = "ADDR", visible_alias = "bootstrap-server")]
    kafka: Option<String>,
    #[command(flatten)]
    pub common: CommonArgs,
}

/// What the commands that never talk to Kafka take too.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Connections")]
pub struct CommonArgs {
    /// The Schema Registry. Replaces the `registry` block, with its `tls` and `auth`.
    #[arg(short, long, value_name = "URL")]
    pub registry: Option<String>,
    /// The chart's values file, for its `connections`.
    #[arg(long, value_name = "FILE")]
    pub connections: Option<PathBuf>,
    /// A folder of Secrets as <name>/<key>, and ConfigMaps as _configmaps/<name>/<key>, read again when they change.
    #[arg(long, value_name = "DIR")]
    pub secrets_dir: Option<PathBuf>,
}

/// What a Pipe is loaded for.
pub enum Purpose {
    /// To deliver and commit, in the group that `--group` gave.
    Deliver { group: Option<String> },
    /// To read only: the group does not matter, and the sinks' Secrets are not needed.
    Read,
}

impl CommonArgs {
    pub fn connection(&self, name: Option<&str>) -> anyhow::Result<Connection> {
        ConnectionArgs { kafka: None, common: self.clone() }.connection(name)
    }
}

impl ConnectionArgs {
    /// The named connection, or `default`, with the address flags applied.
    pub fn connection(&self, name: Option<&str>) -> anyhow::Result<Connection> {
        let mut problems = Problems::new();
        let environment = self.environment(None, &mut problems);
        environment.addresses.check(&mut problems);
        problems.into_result(())?;
        Ok(environment
            .addresses
            .apply(environment.connections.get(name).map_err(|unknown| anyhow!(unknown))?))
    }

    /// The one Pipe in the PATHs, with the Secrets beside it.
    pub fn load_pipe(
        &self,
        paths: &[PathBuf],
        purpose: Purpose,
    ) -> anyhow::Result<(ValidatedPipe, Secrets)> {
        let mut problems = Problems::new();
        let documents = load(paths, &mut problems);
        let document = only_one(Kind::Pipe, &documents, &problems)?;
        let Some(pipe) = document.read::<Pipe>("", &mut problems) else { bail!(problems) };
        let (group, needed) = match purpose {
            Purpose::Deliver { group } => (group, "spec."),
            Purpose::Read => (Some("penstock.local".into()), "spec.source."),
        };
        let environment = self.environment(group, &mut problems);
        let validated = problems
            .absorb(validate_pipe(&pipe, &environment).map_err(|found| document.locate(found)));
        let namespace = penstock_manifest::namespace_of(&pipe.metadata);
        let secrets = Secrets::from_documents(
            &documents,
            namespace,
            self.common.secrets_dir.clone(),
            &mut problems,
        );
        if let Some(validated) = &validated {
            problems.extend(self.missing_secrets(document, &validated.spec, &secrets, needed));
        }
        Ok((problems.finish(validated)?, secrets))
    }

    /// A mounted Secret may yet appear; one that a manifest should have given never will. Only the fields that begin
    /// with `needed` count.
    pub fn missing_secrets(
        &self,
        document: &Document,
        spec: &impl serde::Serialize,
        secrets: &Secrets,
        needed: &str,
    ) -> Problems {
        let mut problems = Problems::new();
        for (at, reference) in value_refs(spec) {
            if self.common.secrets_dir.is_none()
                && at.starts_with(needed)
                && let Err(missing) = secrets.read(reference)
            {
                let message = format!(
                    "in namespace {}, {missing}; pass its manifest beside the {:?}'s, or --secrets-dir",
                    document.text("metadata.namespace").unwrap_or("default"),
                    document.kind()
                );
                problems.push(document.problem(&at, message));
            }
        }
        problems
    }

    pub fn environment(&self, group: Option<String>, problems: &mut Problems) -> Environment {
        Environment {
            connections: self
                .common
                .connections
                .as_ref()
                .and_then(|file| problems.absorb(Connections::load(file)))
                .unwrap_or_default(),
            addresses: Addresses {
                kafka: self.kafka.clone(),
                registry: self.common.registry.clone(),
            },
            group,
        }
    }
}

pub fn only_one<'a>(
    kind: Kind,
    documents: &'a [Document],
    problems: &Problems,
) -> anyhow::Result<&'a Document> {
    let found: Vec<_> = documents.iter().filter(|document| document.kind() == kind).collect();
    match found[..] {
        [only] => Ok(only),
        _ if !problems.is_empty() => bail!(problems.clone()),
        [] => bail!("there is no {kind:?} in the given paths"),
        _ => {
            let places: Vec<_> = found.iter().map(|it| it.place("").to_string()).collect();
            bail!(
                "this command takes one {kind:?}, and the given paths hold {}: {}",
                found.len(),
                places.join(", ")
            )
        }
    }
}
