//! Finds the registries that the GitOps commands talk to, and which subjects and Pipes belong to each.

use std::{env, ffi::OsString, path::PathBuf};

use anyhow::{anyhow, bail};
use penstock_crds::RegistryConnection;
use penstock_gitops::{PipeReader, Project, Properties, same_registry};
use penstock_manifest::{Problems, Secrets};
use penstock_registry::Registry;

use crate::inputs::CommonArgs;

#[derive(clap::Args)]
pub struct RegistryArgs {
    #[command(flatten)]
    connection: CommonArgs,
    /// The properties file of schema-registry-gitops. Its SCHEMA_REGISTRY_GITOPS_* variables are read too.
    #[arg(long, value_name = "FILE")]
    properties: Option<PathBuf>,
}

/// A registry's address, and its credentials if properties gave them.
struct Address(RegistryConnection, Option<Secrets>);

/// The subjects of one registry.
pub struct Target {
    connections: Vec<Option<String>>,
    address: Option<Address>,
    /// The Pipes that read from another registry.
    strangers: Vec<String>,
}

impl RegistryArgs {
    /// A flag or properties name one registry for every connection.
    fn overriding(&self) -> anyhow::Result<Option<Address>> {
        let variables = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let url = self.connection.registry.as_deref();
        match Properties::load(self.properties.as_deref(), variables, url)
            .map_err(|message| anyhow!(message))?
        {
            Some(properties) => {
                let (connection, secrets) =
                    properties.connection().map_err(|message| anyhow!(message))?;
                Ok(Some(Address(connection, Some(secrets))))
            }
            None if url.is_some() => {
                Ok(self.connection.connection(None)?.registry.map(|found| Address(found, None)))
            }
            None => Ok(None),
        }
    }

    fn named(&self, name: Option<&str>) -> anyhow::Result<Option<RegistryConnection>> {
        Ok(if self.connection.connections.is_some() {
            self.connection.connection(name)?.registry
        } else {
            None
        })
    }

    /// With `offline`, only the chart's connections are looked at, to tell registries apart.
    pub fn targets(&self, project: &Project, offline: bool) -> anyhow::Result<Vec<Target>> {
        let names: Vec<_> =
            project.connections().into_iter().map(|name| name.map(str::to_owned)).collect();
        if !offline && let Some(address) = self.overriding()? {
            return Ok(vec![Target {
                connections: [names, vec![None]].concat(),
                address: Some(address),
                strangers: Vec::new(),
            }]);
        }
        let mut targets: Vec<Target> = Vec::new();
        for name in names {
            let found = self.named(name.as_deref())?;
            let same = |target: &&mut Target| match (&target.address, &found) {
                (Some(Address(known, _)), Some(found)) => same_registry(&known.url, &found.url),
                _ => target.has(name.as_deref()),
            };
            if let Some(target) = targets.iter_mut().find(same) {
                target.connections.push(name);
                continue;
            }
            let is_stranger = |pipe: &&PipeReader| {
                let source = &pipe.spec.source;
                let own = source
                    .own_registry()
                    .cloned()
                    .or_else(|| self.named(source.connection.as_deref()).ok().flatten());
                own.zip(found.as_ref())
                    .is_some_and(|(own, found)| !same_registry(&own.url, &found.url))
            };
            let strangers =
                project.pipes.iter().filter(is_stranger).map(|pipe| pipe.id.clone()).collect();
            targets.push(Target {
                connections: vec![name],
                address: found.map(|found| Address(found, None)),
                strangers,
            });
        }
        for pipe in project
            .pipes
            .iter()
            .filter(|pipe| targets.iter().all(|target| target.strangers.contains(&pipe.id)))
        {
            tracing::warn!(
                "Pipe {} reads from another registry, so it matches no subject",
                pipe.id
            );
        }
        Ok(targets)
    }

    /// `None` if nothing names the target's registry. Secrets are those of its policies' namespace.
    pub fn connect(&self, target: &Target, project: &Project) -> anyhow::Result<Option<Registry>> {
        let Some(Address(connection, secrets)) = &target.address else { return Ok(None) };
        let mut own = project.subjects.iter().filter(|subject| target.has(subject.connection()));
        let namespace = own
            .find_map(|subject| subject.policy.as_ref())
            .map_or("default", |policy| &policy.namespace);
        let mut problems = Problems::new();
        let beside = Secrets::from_documents(
            &project.documents,
            namespace,
            self.connection.secrets_dir.clone(),
            &mut problems,
        );
        problems.into_result(())?;
        Ok(Some(Registry::new(connection, secrets.as_ref().unwrap_or(&beside))?))
    }

    /// The registry of one connection.
    pub fn registry(&self, name: Option<&str>) -> anyhow::Result<Registry> {
        let address = match self.overriding()? {
            None => self.named(name)?.map(|found| Address(found, None)),
            overriding => overriding,
        };
        let target = Target { connections: Vec::new(), address, strangers: Vec::new() };
        match self.connect(&target, &Project::default())? {
            Some(registry) => Ok(registry),
            None => bail!(NO_REGISTRY),
        }
    }
}

pub const NO_REGISTRY: &str =
    "no registry is named: pass --registry, --properties or --connections";

impl Target {
    fn has(&self, name: Option<&str>) -> bool {
        self.connections
            .iter()
            .any(|own| own.as_deref().unwrap_or("default") == name.unwrap_or("default"))
    }

    pub fn part(&self, project: &Project) -> Project {
        project.part(|name| self.has(name), |pipe| !self.strangers.contains(&pipe.id))
    }
}

/// schema-registry-gitops takes `--registry` and `--properties` before its command too, so they are moved after it.
pub fn with_flags_after_command(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(argument) = arguments.get(at).and_then(|argument| argument.to_str()) {
        match argument {
            "-r" | "--registry" | "--properties" => at += 2,
            "check" | "plan" | "apply" | "dump" => {
                arguments[1..=at].rotate_right(1);
                break;
            }
            flag if flag.starts_with('-')
                && !matches!(flag, "-h" | "--help" | "-V" | "--version") =>
            {
                at += 1
            }
            _ => break,
        }
    }
    arguments
}
