//! Fetches history from a registry: no more than a plan needs, and many calls at a time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use penstock_manifest::Problems;
use penstock_net::{Class, Failure, Service};
use penstock_registry::{Registered, Registry, Version as Wanted};
use penstock_schema::compat::Level;

use super::{History, Lookup, Version, in_context_of};
use crate::plan::Options;
use crate::project::{Linked, Project, link};
use crate::resolve::{Standing, as_registered, pins_others, same_body, standings};

const CALLS_AT_ONCE: usize = 16;
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

impl History {
    /// What planning the project takes: every version of the subjects that change, and the latest of the others.
    pub async fn for_plan(
        project: &Project,
        registry: &Registry,
        options: &Options,
    ) -> Result<Self, Failure> {
        let linked = link(&project.subjects, &mut Problems::new());
        let mut history = Self::around(project, &linked, registry).await?;
        history.look_up(&linked, registry).await?;
        let standings = standings(&linked, &history);
        let changing = standings.into_iter().filter(|(_, standing)| *standing == Standing::Changed);
        let changing = changing.map(|(name, _)| name.to_owned()).collect();
        history.fetch_versions(changing, registry).await?;
        if options.deletes.is_some() {
            let mut going = patiently(|| registry.subjects()).await?;
            going.retain(|name| options.deletes(project, name));
            history.fetch_with_users(going, registry).await?;
        }
        history.fetch_references(Vec::new(), registry).await?;
        Ok(history)
    }

    /// Every version of the project's subjects.
    pub async fn in_full(project: &Project, registry: &Registry) -> Result<Self, Failure> {
        let linked = link(&project.subjects, &mut Problems::new());
        let mut history = Self::around(project, &linked, registry).await?;
        history.look_up(&linked, registry).await?;
        history
            .fetch_versions(
                project.subjects.iter().map(|subject| subject.name().into()).collect(),
                registry,
            )
            .await?;
        history.fetch_references(Vec::new(), registry).await?;
        Ok(history)
    }

    /// The subjects that start with one of the prefixes, or with none given all.
    pub async fn of_registry(
        registry: &Registry,
        prefixes: &[String],
        every_version: bool,
    ) -> Result<Self, Failure> {
        let mut names = patiently(|| registry.subjects()).await?;
        names.retain(|name| {
            prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix))
        });
        let mut history = Self::latest_of(names.clone(), registry).await?;
        if every_version {
            history.fetch_versions(names, registry).await?;
            history.fetch_references(Vec::new(), registry).await?;
        }
        Ok(history)
    }

    /// The latest version of each subject that the project declares, refers to or reads, and each that it pins.
    async fn around(
        project: &Project,
        linked: &[Linked<'_>],
        registry: &Registry,
    ) -> Result<Self, Failure> {
        let links = linked
            .iter()
            .flat_map(|linked| &linked.links)
            .map(|link| (link.subject.clone(), link.pin));
        let reader_schemas =
            project.pipes.iter().filter_map(|pipe| pipe.spec.source.value.reader_schema.as_ref());
        let mut wanted: Vec<_> = links.collect();
        wanted.extend(reader_schemas.map(|schema| (schema.subject.clone(), schema.version)));

        let mut names: BTreeSet<_> =
            project.subjects.iter().map(|subject| subject.name().to_owned()).collect();
        names.extend(wanted.iter().map(|(subject, _)| subject.clone()));
        names.extend(project.pipes.iter().flat_map(|pipe| pipe.default_subjects()));
        let mut history = Self::latest_of(Vec::from_iter(names), registry).await?;
        history.fetch_references(wanted, registry).await?;
        Ok(history)
    }

    async fn latest_of(names: Vec<String>, registry: &Registry) -> Result<Self, Failure> {
        let global = patiently(|| registry.config(None)).await?;
        let mut history = Self {
            compatibility: level(global.level)?,
            normalize: global.normalize,
            ..Self::default()
        };
        let calls = names.into_iter().map(|name| async move {
            let latest = patiently(|| registry.version(&name, Wanted::Latest, false)).await?;
            let own = level(patiently(|| registry.config(Some(&name))).await?.level)?;
            Ok((name, latest, own))
        });
        for (name, latest, own) in each(calls.collect()).await? {
            let known = history.subjects.entry(name).or_default();
            (known.compatibility, known.versions) =
                (own, Vec::from_iter(latest.map(Version::from)));
        }

        // Some registries answer for an inheriting subject with the global level. One plain answer shows that this does not.
        let mut registered = history.subjects.values().filter(|known| !known.versions.is_empty());
        history.hides_inheritance = registered.all(|known| known.compatibility.is_some());
        for known in history
            .subjects
            .values_mut()
            .filter(|known| history.hides_inheritance && !known.versions.is_empty())
        {
            known.compatibility.take_if(|own| {
                Some(*own) == history.compatibility
                    || (*own == Level::None && registry.confuses_none_with_inherited())
            });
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
            if !same_body(name, &body, &latest.body) {
                calls.push(async move {
                    let found = patiently(|| registry.lookup(name, &body)).await?;
                    Ok((name, found.filter(|found| !pins_others(name, &found.body, &body))))
                });
            }
        }
        for (name, found) in each(calls).await? {
            let known = self.subjects.entry(name.into()).or_default();
            known.lookup = found.map_or(Lookup::NotFound, |found| Lookup::Found(found.version));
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
                calls.push(patiently(move || registry.users_of(name, number)));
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
        let lists = names.iter().map(|name| patiently(|| registry.versions(name)));
        let lists = each(lists.collect()).await?;
        let mut missing: Vec<_> = names.iter().map(String::as_str).zip(lists).collect();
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
                    Ok((name, if listed.is_some() { listed } else { patiently(call).await? }))
                });
            }
        }
        for (name, found) in each(calls).await? {
            self.subjects.entry(name.into()).or_default().versions.extend(found.map(Version::from));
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
            wanted.retain(|wanted| {
                self.version(&wanted.0, wanted.1).is_none() && asked.insert(wanted.clone())
            });
            if wanted.is_empty() {
                return Ok(());
            }
            let calls = wanted.drain(..).map(|(name, number)| async move {
                let version = number.map_or(Wanted::Latest, Wanted::Number);
                let found =
                    patiently(|| registry.version(&name, version, number.is_some())).await?;
                Ok((name, number, found))
            });
            for (name, number, found) in each(calls.collect()).await? {
                let known = self.subjects.entry(name).or_default();
                let list =
                    if number.is_some() { &mut known.referenced } else { &mut known.versions };
                list.extend(found.map(Version::from));
            }
        }
    }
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
pub(crate) async fn patiently<T, F>(call: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for pause in PAUSES {
        match call().await {
            Err(failure) if failure.class == Class::Outage => {
                tokio::time::sleep(failure.retry_after.unwrap_or(pause)).await
            }
            result => return result,
        }
    }
    call().await
}
