//! Which undeclared subjects go, in which order, and which must stay.

use std::collections::HashSet;

use indexmap::IndexMap;
use penstock_registry::{Context, in_context_of};

use super::{Code, Finding, Options, Plan};
use crate::history::History;
use crate::project::{Project, in_order, topic_of};
use crate::resolve::Resolved;

/// The subjects that a plan deletes if they are registered.
pub struct DeleteScope<'a> {
    context: &'a Context,
    prefixes: Vec<&'a str>,
    declared: HashSet<&'a str>,
}

impl<'a> DeleteScope<'a> {
    /// With no prefix it is the URL's context, but only if the project declares a subject there.
    pub fn new(project: &'a Project, context: &'a Context, options: &'a Options) -> Self {
        let declared: HashSet<_> =
            project.subjects.iter().map(|subject| context.shorten(subject.name())).collect();
        let prefixes = match options.deletes.as_deref() {
            Some([]) if declared.iter().any(|name| context.holds(name)) => vec![""],
            given => given.into_iter().flatten().map(String::as_str).collect(),
        };
        Self { context, prefixes, declared }
    }

    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty()
    }

    pub(crate) fn covers(&self, subject: &str) -> bool {
        self.prefixes.iter().any(|prefix| self.context.has_prefix(subject, prefix))
            && !self.declared.contains(self.context.shorten(subject))
    }
}

pub(super) fn plan(
    plan: &mut Plan,
    project: &Project,
    history: &History,
    options: &Options,
    declared: &IndexMap<&str, Resolved>,
) {
    let scope = DeleteScope::new(project, &history.context, options);
    let short = |name: &str| history.context.shorten(name).to_owned();
    let registered =
        history.subjects.keys().map(String::as_str).filter(|name| history.latest(name).is_some());
    let (going, staying): (Vec<_>, Vec<_>) = registered.partition(|name| scope.covers(name));
    if going.is_empty() {
        return;
    }
    let targets = |user: &str| -> Vec<String> {
        let references = history.versions(user).iter().flat_map(|version| &version.body.references);
        references.map(|reference| short(&in_context_of(user, &reference.subject))).collect()
    };
    let needs: Vec<Vec<_>> = going
        .iter()
        .map(|user| {
            targets(user)
                .iter()
                .filter_map(|target| going.binary_search(&target.as_str()).ok())
                .collect()
        })
        .collect();
    plan.deletes =
        in_order(&needs).0.into_iter().rev().map(|index| going[index].to_owned()).collect();

    let mut uses: Vec<(String, &str)> = staying
        .iter()
        .flat_map(|&user| targets(user).into_iter().map(move |target| (target, user)))
        .collect();
    uses.extend(declared.iter().flat_map(|(&user, subject)| {
        subject.links.iter().map(move |link| (short(&link.subject), user))
    }));
    for name in going {
        let subjects = uses
            .iter()
            .filter(|(target, _)| target == name)
            .map(|(_, user)| format!("subject {user}"));
        let pipes = project.pipes.iter().filter(|pipe| {
            let reader_schema = pipe.spec.source.value.reader_schema.as_ref();
            let mut written =
                pipe.spec.sinks.iter().filter_map(|sink| sink.kafka.as_ref()?.schema.as_ref());
            pipe.reads_any(topic_of(name).as_slice())
                || reader_schema.is_some_and(|schema| short(&schema.subject) == name)
                || written.any(|schema| short(&schema.subject) == name)
        });
        let ingests = project.ingested_schemas().filter(|(_, it)| short(&it.subject) == name);
        let ingests = ingests.map(|(listed, _)| format!("Ingest {}", listed.ingest.id));
        let users: indexmap::IndexSet<_> =
            subjects.chain(ingests).chain(pipes.map(|pipe| format!("Pipe {}", pipe.id))).collect();
        if !users.is_empty() {
            let message =
                format!("it would be deleted, but is used by {}", Vec::from_iter(users).join(", "));
            let finding = Finding::error(Code::StillInUse, message)
                .fix("declare it, or leave it outside --delete-prefix");
            plan.findings.push(Finding { subject: Some(name.into()), ..finding });
        }
    }
}
