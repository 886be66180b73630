//! `penstock check`: plans a change to schemas, and says whether it may go ahead. `apply` shares all but the last step.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::{Context, bail, ensure};
use kube::api::{Api, ApiResource, DynamicObject, ListParams, Resource};
use penstock_crds::{Ingest, Pipe, SchemaPolicy};
use penstock_gitops::{DeleteScope, Finding, Format, History, Options, Plan, Project, plan};
use penstock_manifest::Problems;
use penstock_registry::Registry;
use serde::de::DeserializeOwned;

use crate::registries::{NO_REGISTRY, RegistryArgs, Target};

#[derive(clap::Args)]
#[command(version)]
pub struct Args {
    #[command(flatten)]
    offline: Offline,
    #[command(flatten)]
    plan: PlanArgs,
}

/// What stands in for a registry.
#[derive(clap::Args, Default)]
#[group(multiple = false, conflicts_with_all = ["registry", "properties"])]
pub struct Offline {
    /// Takes the earlier versions from this commit and those before it, and asks no registry.
    #[arg(long, value_name = "GIT_REF")]
    against: Option<String>,
    /// Takes the earlier versions from what `penstock dump --format history` wrote, and asks no registry.
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Takes every subject as new, and so checks all but compatibility.
    #[arg(long)]
    no_history: bool,
}

#[derive(clap::Args)]
pub struct PlanArgs {
    /// SchemaPolicies, Pipes, Ingests and schema-registry-gitops state files: files, folders, or - for standard input.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Also protects the Pipes, the Ingests and the `consumes` of the current kubeconfig context, in every namespace.
    #[arg(long)]
    cluster: bool,
    /// Soft-deletes every subject that the PATHs do not declare, in the context of the registry's URL.
    #[arg(short = 'd', long)]
    enable_deletes: bool,
    /// Deletes only subjects whose name starts with this. May be repeated.
    #[arg(long, value_name = "PREFIX", requires = "enable_deletes", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    delete_prefix: Vec<String>,
    /// Lets a state file set NONE on a subject that inherits a stricter level.
    #[arg(long)]
    allow_none: bool,
    /// text, json, junit or github.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    registries: RegistryArgs,
}

/// One registry's plan.
pub struct Planned {
    pub plan: Plan,
    pub registry: Option<Registry>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let planned = args.plan.plan(&args.offline).await?;
    let unchecked =
        !args.offline.is_chosen() && planned.iter().any(|planned| planned.registry.is_none());
    // A build that has lost its registry's address must not turn green.
    if unchecked && planned.iter().all(|planned| planned.plan.passes()) {
        bail!(
            "{NO_REGISTRY}; or compare with --against GIT_REF or --history FILE, or pass --no-history"
        );
    }
    args.plan.report(planned, false)
}

impl Offline {
    fn is_chosen(&self) -> bool {
        self.against.is_some() || self.history.is_some() || self.no_history
    }

    fn history(
        &self,
        paths: &[PathBuf],
        part: &Project,
        target: &Target,
    ) -> anyhow::Result<History> {
        Ok(match (&self.against, &self.history) {
            (Some(reference), _) => {
                History::from_git(reference, paths, part, |project| target.part(project))
                    .context("--against")?
            }
            (_, Some(file)) => History::from_file(file).map_err(Problems::from)?,
            _ => History::default(),
        })
    }
}

impl PlanArgs {
    /// Bad input is an error, which is also reported in the chosen format, so that CI can point at its line.
    pub async fn plan(&self, offline: &Offline) -> anyhow::Result<Vec<Planned>> {
        let mut problems = Problems::new();
        let project = Project::load(&self.paths, &mut problems);
        let planned = self.plan_project(project, offline, &mut problems).await;
        let Err(problems) = problems.into_result(()) else { return planned };
        if self.output != Format::Text {
            let findings = problems.iter().cloned().map(Finding::from).collect();
            self.print(&Plan { findings, ..Plan::default() }, false)?;
        }
        match planned {
            Ok(_) => bail!(problems),
            Err(error) => bail!("{problems}\n{error:#}"),
        }
    }

    async fn plan_project(
        &self,
        mut project: Project,
        offline: &Offline,
        problems: &mut Problems,
    ) -> anyhow::Result<Vec<Planned>> {
        if project.is_empty() && !self.enable_deletes && problems.is_empty() {
            bail!("there is nothing to check: the paths declare no subject, level or Pipe");
        }
        if self.cluster {
            let pipes = in_cluster::<Pipe>().await.context("cannot list the cluster's Pipes")?;
            project.add_consumers(
                &in_cluster_if_allowed::<SchemaPolicy>("SchemaPolicies", "their `consumes`")
                    .await?,
            );
            let ingests = in_cluster_if_allowed::<Ingest>("Ingests", "their apps").await?;
            for (kind, invalid) in
                [("Pipe", project.add_pipes(&pipes)), ("Ingest", project.add_ingests(&ingests))]
            {
                for (id, problems) in invalid {
                    tracing::warn!(
                        "{kind} {id} in the cluster is invalid, so it is not checked: {problems}"
                    );
                }
            }
        }
        let options = Options {
            deletes: self.enable_deletes.then(|| self.delete_prefix.clone()),
            allow_none: self.allow_none,
        };
        let mut planned = Vec::new();
        for target in self.registries.targets(&project, offline.is_chosen())? {
            let part = target.part(&project);
            let registry = if offline.is_chosen() {
                None
            } else {
                self.registries.connect(&target, &project)?
            };
            let history = match &registry {
                Some(registry) => History::for_plan(&part, registry, &options).await?,
                None => offline.history(&self.paths, &part, &target)?,
            };
            let scope = DeleteScope::new(&part, history.context(), &options);
            if self.enable_deletes && scope.is_empty() && problems.is_empty() {
                bail!(
                    "the paths declare no subject for the default registry, or none in its URL's context, so --enable-deletes would delete every one; if that is meant, name them with --delete-prefix"
                );
            }
            let Some(mut plan) = problems.absorb(plan(&part, &history, &options)) else { continue };
            if let Some(registry) = &registry {
                plan.ask(registry).await?;
            }
            planned.push(Planned { plan, registry });
        }
        Ok(planned)
    }

    pub fn report(&self, planned: Vec<Planned>, applied: bool) -> anyhow::Result<ExitCode> {
        let plan =
            planned.into_iter().map(|planned| planned.plan).fold(Plan::default(), Plan::join);
        self.print(&plan, applied && plan.passes())?;
        ensure!(!plan.broke_off(), "the plan may be applied in part");
        Ok(if plan.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn print(&self, plan: &Plan, applied: bool) -> std::io::Result<()> {
        std::io::stdout().write_all(plan.report(self.output, applied).as_bytes())
    }
}

/// An account that may only list Pipes still has them protected, and so has a cluster without the kind's CRD.
async fn in_cluster_if_allowed<K: Resource<DynamicType = ()> + DeserializeOwned>(
    kinds: &str,
    unchecked: &str,
) -> anyhow::Result<Vec<K>> {
    match in_cluster().await {
        Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(it)) if matches!(it.code, 403 | 404)) =>
        {
            tracing::warn!(
                "the cluster's {kinds} may not be listed, so {unchecked} are not checked"
            );
            Ok(Vec::new())
        }
        listed => listed.with_context(|| format!("cannot list the cluster's {kinds}")),
    }
}

/// Each is read by itself, so that one that is malformed does not hide the others.
async fn in_cluster<K: Resource<DynamicType = ()> + DeserializeOwned>() -> anyhow::Result<Vec<K>> {
    let client = kube::Client::try_default().await?;
    let api = Api::<DynamicObject>::all_with(client, &ApiResource::erase::<K>(&()));
    let readable = api.list(&ListParams::default()).await?.into_iter().filter_map(|object| {
        let name = object.metadata.name.clone().unwrap_or_default();
        object
            .try_parse()
            .inspect_err(|_| {
                tracing::warn!(
                    "{} {name} in the cluster is malformed, so it is not checked",
                    K::kind(&())
                )
            })
            .ok()
    });
    Ok(readable.collect())
}
