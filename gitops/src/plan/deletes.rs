//! Which undeclared subjects go, in which order, and which must stay.

use indexmap::IndexMap;

use super::{Code, Finding, Options, Plan};
use crate::history::{History, in_context_of};
use crate::project::{Project, in_order, topic_of};
use crate::resolve::Resolved;

pub(super) fn plan(
    plan: &mut Plan,
    project: &Project,
    history: &History,
    options: &Options,
    declared: &IndexMap<&str, Resolved>,
) {
    let registered =
        history.subjects.keys().map(String::as_str).filter(|name| history.latest(name).is_some());
    let (going, staying): (Vec<_>, Vec<_>) =
        registered.partition(|name| options.deletes(project, name));
    if going.is_empty() {
        return;
    }
    let targets = |user: &str| -> Vec<String> {
        let references = history.versions(user).iter().flat_map(|version| &version.body.references);
        references.map(|reference| in_context_of(user, &reference.subject)).collect()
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
        subject.links.iter().map(move |link| (link.subject.clone(), user))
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
                || reader_schema.is_some_and(|schema| schema.subject == name)
                || written.any(|schema| schema.subject == name)
        });
        let users: indexmap::IndexSet<_> =
            subjects.chain(pipes.map(|pipe| format!("Pipe {}", pipe.id))).collect();
        if !users.is_empty() {
            let message =
                format!("it would be deleted, but is used by {}", Vec::from_iter(users).join(", "));
            let finding = Finding::error(Code::StillInUse, message)
                .fix("declare it, or leave it outside --delete-prefix");
            plan.findings.push(Finding { subject: Some(name.into()), ..finding });
        }
    }
}
