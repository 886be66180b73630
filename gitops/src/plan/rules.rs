//! What a policy asks beyond compatibility, and the advice that goes with a refusal.

use indexmap::{IndexMap, IndexSet};
use penstock_crds::WaivedChange;
use penstock_schema::compat::Level;
use penstock_schema::{Schema, read_json};

use super::{Code, Finding, Options, Severity, SubjectPlan};
use crate::history::{History, Lookup, Version};
use crate::project::{Declared, Project, topic_of};
use crate::reading::Reader;
use crate::resolve::{Resolved, Standing};

pub(super) fn owners(project: &Project) -> Vec<Finding> {
    let mut ownerless: Vec<_> = project
        .subjects
        .iter()
        .filter(|subject| !subject.is_import)
        .filter_map(|subject| subject.policy.as_ref())
        .filter(|policy| policy.owner.is_none())
        .collect();
    ownerless.dedup_by(|a, b| std::sync::Arc::ptr_eq(a, b));
    let findings = ownerless.into_iter().map(|policy| {
        Finding::error(
            Code::NoOwner,
            format!("SchemaPolicy {}/{} has no owner", policy.namespace, policy.name),
        )
        .fix("set `spec.owner: {team: ..., contact: ...}`")
        .at(policy.place.clone())
    });
    findings.collect()
}

pub(super) fn forbidden(history: &History) -> impl Iterator<Item = Finding> {
    history.forbidden.iter().map(|name| {
        let message = format!(
            "the credentials may not read subject {name}, so the Pipes that use it are not checked against it"
        );
        Finding::warning(Code::NoAccess, message)
    })
}

/// Any new version has a new id, and the id is part of the key's bytes.
pub(super) fn key_schema(
    subject: &Resolved,
    latest: Option<&Schema>,
    history: &History,
) -> Option<Finding> {
    let declared = subject.declared;
    if declared.is_key() && latest.is_some_and(|latest| may_be_the_same(subject, latest, history)) {
        let message = "only comments or custom options of a key's schema change; `apply` refuses that if the registry takes it for a new version";
        return Some(
            Finding::warning(Code::Waivable(WaivedChange::KeySchema), message).about(declared, ""),
        );
    }
    let message = "a key's schema changes, so equal keys get other bytes: they move to other partitions, and compaction keeps both";
    let finding = declared
        .is_key()
        .then(|| Finding::error(Code::Waivable(WaivedChange::KeySchema), message))?;
    let finding = finding.about(declared, "").fix("leave it exactly as it is, docs included");
    // A state file has not asked for a policy's rules.
    Some(if declared.policy.is_some() {
        finding.unless_waived(declared)
    } else {
        Finding { severity: Severity::Warning, ..finding }
    })
}

/// Whether it differs from the latest version only in what most registries drop, and none was there to ask.
fn may_be_the_same(subject: &Resolved, latest: &Schema, history: &History) -> bool {
    let (name, body) = (subject.declared.name(), &subject.body);
    let Some((known, Version { body: old, .. })) = history.subject(name).zip(history.latest(name))
    else {
        return false;
    };
    let has_same_text = match (latest, &subject.schema) {
        (Schema::Protobuf(old), Schema::Protobuf(new)) => new.declares_the_same_as(old),
        _ => read_json(&old.schema)
            .is_ok_and(|old| read_json(&body.schema).is_ok_and(|new| new == old)),
    };
    known.lookup == Lookup::NotAsked
        && has_same_text
        && body.schema_type == old.schema_type
        && body.references == old.references
        && body.contract.is_kept_in(&old.contract)
}

/// schema-registry-gitops dumps `NONE` for every subject that only inherits its level.
pub(super) fn checks_off(
    declared: &Declared,
    planned: &SubjectPlan,
    history: &History,
    global: Level,
    options: &Options,
) -> Option<Finding> {
    let inherits = history.own_level(declared.name()).is_none() && global != Level::None;
    (declared.policy.is_none() && declared.level == Some(Level::None) && planned.sets_level && inherits && !options.allow_none).then(|| {
        let message = format!("`compatibility: NONE` would switch off the {global} that it inherits; schema-registry-gitops dumps that line for every subject without a level");
        let finding = Finding::error(Code::ChecksOff, message).about(declared, "");
        finding.at(declared.origin.place(".compatibility")).fix("remove the line or, if it is meant, pass --allow-none")
    })
}

/// For a change that the subject cannot take.
pub(super) fn new_subject(
    declared: &Declared,
    findings: &[Finding],
    readers: &[Reader],
    subjects: &IndexMap<&str, Resolved>,
) -> Option<Finding> {
    findings.iter().find(|finding| finding.severity == Severity::Error)?;
    let next = |name: &str| match name
        .rsplit_once(".v")
        .and_then(|(stem, number)| Some((stem, number.parse::<u32>().ok()?)))
    {
        Some((stem, number)) => format!("{stem}.v{}", u64::from(number) + 1),
        None => format!("{name}.v2"),
    };
    let name = declared.name();
    let subject = match name.rsplit_once('-').filter(|_| topic_of(name).is_some()) {
        Some((stem, part)) => format!("{}-{part}", next(stem)),
        None => next(name),
    };
    let topic = declared
        .topics()
        .first()
        .map(|topic| format!(" on a new topic {}", next(topic)))
        .unwrap_or_default();
    let mark = if declared.policy.is_some() {
        format!(", and mark this one `deprecated: {{replacedBy: {subject}}}`")
    } else {
        String::new()
    };
    let users =
        subjects.iter().filter(|(_, user)| user.links.iter().any(|link| link.subject == name));
    let users = users.map(|(user, _)| format!("subject {user}"));
    let message = format!(
        "if the change must break, declare it as subject {subject}{topic}{mark}. Readers to move: {}",
        list(readers.iter().map(Reader::with_contact).chain(users))
    );
    Some(Finding::note(Code::NewSubject, message).about(declared, ""))
}

pub(super) fn deprecation(declared: &Declared, readers: &[Reader]) -> Option<Finding> {
    let successor = declared.spec.deprecated.as_ref()?.replaced_by.as_ref();
    let state = successor
        .map_or("deprecated".into(), |successor| format!("deprecated in favour of {successor}"));
    let finding = match readers {
        [] => Finding::note(Code::Deprecated, format!("{state}, and no known reader is left")),
        _ => Finding::warning(
            Code::Deprecated,
            format!(
                "{state}, and still read by {}",
                list(readers.iter().map(Reader::with_contact))
            ),
        ),
    };
    Some(finding.about(declared, "").at(declared.origin.place(".deprecated")))
}

/// A waiver that stays would accept the next change of its kind too.
pub(super) fn spent_waivers(subject: &Resolved) -> Option<Finding> {
    let declared = subject.declared;
    (subject.standing == Standing::Latest && !declared.spec.waivers.is_empty()).then(|| {
        let finding = Finding::note(
            Code::SpentWaiver,
            "the schema is registered, so its waivers have done their work",
        );
        finding.about(declared, "").at(declared.origin.place(".waivers")).fix("remove them")
    })
}

fn list(names: impl Iterator<Item = String>) -> String {
    let names = Vec::from_iter(IndexSet::<String>::from_iter(names));
    if names.is_empty() { "none are known".into() } else { names.join(", ") }
}
