//! Fetches history from a registry: no more than a plan needs, and many calls at a time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use penstock_manifest::Problems;
use penstock_net::{Class, Failure, Rng, Service, backoff};
use penstock_registry::{
    Config, FORBIDDEN, Registered, Registry, Version as Wanted, in_context_of,
};
use penstock_schema::compat::Level;

use super::{History, Lookup, SubjectHistory, Version};
use crate::plan::{DeleteScope, Options};
use crate::project::{Linked, Project, link};
use crate::resolve::{Standing, as_registered, pins_others, same_body, standings};

const CALLS_AT_ONCE: usize = 16;
/// A call that meets an outage is given up once it has had both this many attempts and this long.
const MIN_ATTEMPTS: u32 = 3;
const RETRY_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Required,
    /// A subject that the credentials do not cover is noted and left out.
    IfAllowed,
}

impl History {
    /// What planning the project takes: every version of the subjects that change or that rules read, and the latest of the others.
    pub async fn for_plan(
        project: &Project,
        registry: &Registry,
        options: &Options,
    ) -> Result<Self, Failure> {
        let mut linked = link(&project.subjects, &mut Problems::new());
        let mut history = Self::around(project, &linked, registry).await?;
        let standings = standings(&mut linked, &history);
        let changing = standings.into_iter().filter(|(_, standing)| *standing == Standing::Changed);
        let changing = changing.map(|(name, _)| name.to_owned()).collect();
        history.fetch_versions(changing, registry).await?;
        if options.deletes.is_some() {
            let mut going = with_retries(|| registry.subjects()).await?;
            let scope = DeleteScope::new(project, registry.context(), options);
            going.retain(|name| scope.covers(name));
            history.fetch_with_users(going, registry).await?;
        }
        history.complete(project, registry).await?.with_older_records(project, registry).await
    }

    /// Every version of the project's subjects.
    pub async fn in_full(project: &Project, registry: &Registry) -> Result<Self, Failure> {
        let linked = link(&project.subjects, &mut Problems::new());
        let mut history = Self::around(project, &linked, registry).await?;
        history.fetch_versions(declared_names(project), registry).await?;
        history.complete(project, registry).await
    }

    /// The subjects that start with one of the prefixes, or with none given all.
    pub async fn of_registry(
        registry: &Registry,
        prefixes: &[String],
        every_version: bool,
    ) -> Result<Self, Failure> {
        let mut names = with_retries(|| registry.subjects()).await?;
        names.retain(|name| {
            prefixes.is_empty()
                || prefixes.iter().any(|prefix| registry.context().has_prefix(name, prefix))
        });
        let mut history = Self::latest_of(&names, false, registry).await?;
        if every_version {
            history.fetch_versions(names, registry).await?;
            history.fetch_references(Vec::new(), Need::Required, registry).await?;
        }
        Ok(history)
    }

    /// The latest version of each declared subject, and each version that one refers to.
    async fn around(
        project: &Project,
        linked: &[Linked<'_>],
        registry: &Registry,
    ) -> Result<Self, Failure> {
        let sets_globals = project.level.is_some() || project.normalize.is_some();
        let mut history = Self::latest_of(&declared_names(project), sets_globals, registry).await?;
        let links = linked.iter().flat_map(|linked| &linked.links);
        let wanted = links.map(|link| (link.subject.clone(), link.pin)).collect();
        history.fetch_references(wanted, Need::Required, registry).await?;
        let (imports, mut own): (Vec<_>, Vec<_>) =
            linked.iter().cloned().partition(|linked| linked.declared.is_import);
        if !imports.is_empty() {
            history.look_up_imports(&imports, registry).await?;
            own = linked.to_vec();
            standings(&mut own, &history);
            own.retain(|linked| !linked.declared.is_import);
        }
        history.look_up(&own, registry).await?;
        Ok(history)
    }

    /// One at a time, since each refers to the versions that those before it turn out to be.
    async fn look_up_imports(
        &mut self,
        imports: &[Linked<'_>],
        registry: &Registry,
    ) -> Result<(), Failure> {
        let names = imports.iter().map(|import| import.declared.name().into());
        self.fetch_versions(names.collect(), registry).await?;
        for last in 0..imports.len() {
            let mut pinned = imports[..=last].to_vec();
            standings(&mut pinned, self);
            self.look_up(&pinned[last..], registry).await?;
        }
        Ok(())
    }

    /// Adds what the known versions refer to, and then what the Pipes read, which may be another team's.
    async fn complete(mut self, project: &Project, registry: &Registry) -> Result<Self, Failure> {
        self.fetch_references(Vec::new(), Need::Required, registry).await?;
        let mut wanted = project.other_subjects_of_readers(&self);
        for pipe in &project.pipes {
            wanted.extend(pipe.default_subjects().into_iter().map(|name| (name, None)));
            let reader_schema = pipe.spec.source.value.reader_schema.as_ref();
            wanted.extend(reader_schema.map(|schema| (schema.subject.clone(), schema.version)));
        }
        self.fetch_references(wanted, Need::IfAllowed, registry).await?;
        Ok(self)
    }

    /// Adds the earlier versions whose records a Pipe's rules may still meet.
    async fn with_older_records(
        mut self,
        project: &Project,
        registry: &Registry,
    ) -> Result<Self, Failure> {
        let mut names = project.subjects_under_rules();
        names.retain(|name| matches!(self.versions(name), [only] if only.version > 1));
        match self.fetch_versions(names, registry).await {
            Err(failure) if failure.reason == FORBIDDEN => {}
            fetched => fetched?,
        }
        self.fetch_references(Vec::new(), Need::IfAllowed, registry).await?;
        Ok(self)
    }

    /// Credentials for some subjects may not cover the global settings, so those are required only to be changed.
    async fn latest_of(
        names: &[String],
        sets_globals: bool,
        registry: &Registry,
    ) -> Result<Self, Failure> {
        let global = match with_retries(|| registry.config_in_force(None)).await {
            Err(failure) if failure.reason == FORBIDDEN && !sets_globals => Config::default(),
            global => global?,
        };
        let context = registry.context();
        let mut history = Self {
            context: context.clone(),
            compatibility: level(global.level)?,
            normalize: global.normalize,
            ..Self::default()
        };
        let global = history.compatibility;
        let calls = names.iter().map(|name| async move {
            let latest = with_retries(|| registry.version(name, Wanted::Latest, false)).await?;
            let own = level(with_retries(|| registry.config(Some(name))).await?.level)?;
            let inherited = if own.is_some() || (global.is_some() && context.holds(name)) {
                None
            } else {
                level(with_retries(|| registry.config_in_force(Some(name))).await?.level)?
            };
            let versions = Vec::from_iter(latest.map(Version::from));
            Ok(SubjectHistory { compatibility: own, inherited, versions, ..Default::default() })
        });
        for (name, known) in names.iter().zip(each(calls.collect()).await?) {
            *history.entry(name) = known;
        }

        // Some registries answer for an inheriting subject with the global level. One plain answer shows that this does not.
        let mut registered = history.subjects.values().filter(|known| !known.versions.is_empty());
        history.hides_inheritance = registered.all(|known| known.compatibility.is_some());
        for (name, known) in &mut history.subjects {
            if history.hides_inheritance && !known.versions.is_empty() && context.holds(name) {
                known.compatibility.take_if(|own| {
                    Some(*own) == global
                        || (*own == Level::None && registry.confuses_none_with_inherited())
                });
            }
        }
        Ok(history)
    }

    /// A registry reformats what it stores, so only it can say that two different texts are one schema.
    async fn look_up(&mut self, linked: &[Linked<'_>], registry: &Registry) -> Result<(), Failure> {
        let mut calls = Vec::new();
        for linked in linked {
            let name = linked.declared.name();
            let (Some(latest), Some(body)) = (self.latest(name), as_registered(linked, self))
            else {
                continue;
            };
            if !same_body(name, &body, &latest.body, &self.context) {
                calls.push(async move {
                    let found = with_retries(|| registry.lookup(name, &body)).await?;
                    let is_it = |found: &Registered| {
                        !pins_others(name, &found.body, &body, registry.context())
                            && body.contract.is_kept_in(&found.body.contract)
                    };
                    Ok((name, found.filter(is_it)))
                });
            }
        }
        for (name, found) in each(calls).await? {
            self.entry(name).lookup =
                found.map_or(Lookup::NotFound, |found| Lookup::Found(found.version));
        }
        Ok(())
    }

    /// A subject that nothing here declares may still refer to one that is about to be deleted.
    async fn fetch_with_users(
        &mut self,
        names: Vec<String>,
        registry: &Registry,
    ) -> Result<(), Failure> {
        self.fetch_versions(names.clone(), registry).await?;
        let mut calls = Vec::new();
        for name in &names {
            for number in self.versions(name).iter().map(|known| known.version) {
                calls.push(with_retries(move || registry.users_of(name, number)));
            }
        }
        let users = BTreeSet::from_iter(each(calls).await?.into_iter().flatten());
        self.fetch_versions(Vec::from_iter(users), registry).await
    }

    async fn fetch_versions(
        &mut self,
        names: Vec<String>,
        registry: &Registry,
    ) -> Result<(), Failure> {
        let names: BTreeSet<_> =
            names.iter().map(|name| registry.context().shorten(name)).collect();
        let lists = names.iter().map(|&name| with_retries(move || registry.versions(name)));
        let lists = each(lists.collect()).await?;
        let mut missing: Vec<_> = names.into_iter().zip(lists).collect();
        for (name, numbers) in &mut missing {
            let held: HashSet<_> = self.versions(name).iter().map(|known| known.version).collect();
            numbers.retain(|number| !held.contains(number));
        }
        let long = missing.iter().filter(|(_, numbers)| numbers.len() > 1).map(|(name, _)| *name);
        let mut listed = self.listings(long.collect(), registry).await;

        let mut calls = Vec::new();
        for (name, numbers) in missing {
            for number in numbers {
                let listed = listed.remove(&(name.to_owned(), number));
                let call = move || registry.version(name, Wanted::Number(number), false);
                calls.push(async move {
                    Ok((name, if listed.is_some() { listed } else { with_retries(call).await? }))
                });
            }
        }
        for (name, found) in each(calls).await? {
            self.entry(name).versions.extend(found.map(Version::from));
        }
        self.subjects
            .values_mut()
            .for_each(|known| known.versions.sort_by_key(|version| version.version));
        Ok(())
    }

    /// Saves a call for each version where the registry lists them, which one subject shows. A listing never
    /// decides which versions there are, and counts only if it has the latest just as that was fetched.
    async fn listings(
        &self,
        names: Vec<&str>,
        registry: &Registry,
    ) -> HashMap<(String, u32), Registered> {
        let mut calls = Vec::new();
        for name in names {
            let Some(latest) = self.latest(name) else { continue };
            calls.push(async move {
                let mut listed = registry.schemas(name).await.unwrap_or_default();
                let heeds_prefix = listed.iter().all(|found| found.subject.starts_with(name));
                listed.retain(|found| heeds_prefix && found.subject == name);
                let agrees = listed
                    .iter()
                    .any(|found| found.version == latest.version && found.body == latest.body);
                if agrees { listed } else { Vec::new() }
            });
        }
        let mut listed = match calls.pop() {
            Some(probe) => probe.await,
            None => Vec::new(),
        };
        if !listed.is_empty() {
            listed.extend(stream::iter(calls).buffer_unordered(CALLS_AT_ONCE).concat().await);
        }
        listed.into_iter().map(|found| ((found.subject.clone(), found.version), found)).collect()
    }

    /// The wanted versions, and whatever a known version refers to, however indirectly.
    async fn fetch_references(
        &mut self,
        mut wanted: Vec<(String, Option<u32>)>,
        need: Need,
        registry: &Registry,
    ) -> Result<(), Failure> {
        let mut asked = HashSet::new();
        loop {
            for (user, known) in &self.subjects {
                for reference in known
                    .versions
                    .iter()
                    .chain(&known.referenced)
                    .flat_map(|version| &version.body.references)
                {
                    wanted.push((
                        in_context_of(user, &reference.subject),
                        reference.version.try_into().ok(),
                    ));
                }
            }
            wanted.retain(|(name, number)| {
                self.version(name, *number).is_none()
                    && asked.insert((self.context.shorten(name).to_owned(), *number))
            });
            if wanted.is_empty() {
                return Ok(());
            }
            let calls = wanted.drain(..).map(|(name, number)| async move {
                let version = number.map_or(Wanted::Latest, Wanted::Number);
                let found =
                    with_retries(|| registry.version(&name, version, number.is_some())).await;
                match found {
                    Err(failure) if failure.reason == FORBIDDEN && need == Need::IfAllowed => {
                        Ok((name, number, None))
                    }
                    found => Ok((name, number, Some(found?))),
                }
            });
            for (name, number, found) in each(calls.collect()).await? {
                let Some(found) = found else {
                    self.forbidden.insert(name);
                    continue;
                };
                let known = self.entry(&name);
                let list =
                    if number.is_some() { &mut known.referenced } else { &mut known.versions };
                list.extend(found.map(Version::from));
            }
        }
    }
}

fn declared_names(project: &Project) -> Vec<String> {
    project.subjects.iter().map(|subject| subject.name().into()).collect()
}

fn level(name: Option<String>) -> Result<Option<Level>, Failure> {
    name.map(|name| {
        name.parse().map_err(|_| Service::registry().unexpected("an unknown compatibility level"))
    })
    .transpose()
}

/// The results, in the order of the calls.
pub(crate) async fn each<T>(
    calls: Vec<impl Future<Output = Result<T, Failure>>>,
) -> Result<Vec<T>, Failure> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().await
}

/// Among thousands of calls, one brief outage should not fail a build.
pub(crate) async fn with_retries<T, F>(call: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let (started, mut failures) = (tokio::time::Instant::now(), 0);
    loop {
        let failure = match call().await {
            Err(failure) if failure.class == Class::Outage => failure,
            result => return result,
        };
        failures += 1;
        if failures >= MIN_ATTEMPTS && started.elapsed() >= RETRY_FOR {
            return Err(failure);
        }
        let wait = backoff(&failure, failures, &mut Rng::new());
        tokio::time::sleep(wait).await;
    }
}
