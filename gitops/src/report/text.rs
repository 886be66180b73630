//! The plan as people read it: what changes, what is wrong, and a last line that sums it up.

use super::one_line;
use crate::fields::FieldChange;
use crate::plan::{Action, Change, Finding, Plan, Severity, SubjectPlan};

pub(super) fn write(plan: &Plan, applied: bool) -> String {
    let mut changes = Vec::new();
    changes.extend(
        plan.level.map(|Change { from, to }| format!("~ global compatibility {from} -> {to}")),
    );
    changes.extend(
        plan.normalize.map(|Change { from, to }| format!("~ global normalize {from} -> {to}")),
    );
    changes.extend(plan.subjects.iter().filter(|subject| subject.writes()).flat_map(subject));
    changes.extend(plan.deletes.iter().map(|name| format!("- {name} (soft delete)")));

    let mut findings: Vec<_> = plan.findings.iter().collect();
    findings.sort_by_key(|finding| finding.severity);
    let blocks = [changes]
        .into_iter()
        .chain(findings.into_iter().map(finding))
        .chain([vec![summary(plan, applied)]]);
    let blocks = blocks
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.iter().map(|line| one_line(line) + "\n").collect::<String>());
    blocks.collect::<Vec<_>>().join("\n")
}

fn subject(subject: &SubjectPlan) -> Vec<String> {
    let state = match (subject.action, subject.version, subject.id) {
        (Action::Keep, ..) => "same schema".into(),
        (_, Some(version), Some(id)) if subject.registered => {
            format!("registered as version {version}, id {id}")
        }
        (_, Some(version), _) => format!("a new version after {version}"),
        (_, None, _) => "a new subject".into(),
    };
    let sign = if subject.action == Action::Create { '+' } else { '~' };
    let mut lines = vec![format!("{sign} {} ({state})", subject.name)];
    let Change { from, to } = subject.level;
    if subject.sets_level {
        lines.push(if from == to || subject.action == Action::Create {
            format!("    + compatibility {to}")
        } else {
            format!("    ~ compatibility {from} -> {to}")
        });
    }
    for FieldChange { path, from, to } in &subject.changes {
        let path = if path.is_empty() { "the schema" } else { path };
        lines.extend(match (from, to) {
            (Some(from), Some(to)) => Some(format!("    ~ {path}: {from} -> {to}")),
            (Some(from), None) => Some(format!("    - {path}: {from}")),
            (None, to) => to.as_ref().map(|to| format!("    + {path}: {to}")),
        });
    }
    if subject.action == Action::Update && subject.changes.is_empty() {
        lines.push("    the same fields and types".into());
    }
    lines
}

fn finding(finding: &Finding) -> Vec<String> {
    let severity = format!("{:?}", finding.severity).to_lowercase();
    let mut lines = vec![format!("{severity}[{}] {}", finding.code, finding.headline())];
    lines.extend(finding.place.iter().map(|place| match place.line {
        0 => format!("    at {}", place.file),
        line => format!("    at {}:{line}", place.file),
    }));
    lines.extend(finding.detail.iter().map(|detail| format!("    the registry says: {detail}")));
    lines.extend(finding.fix.iter().map(|fix| format!("    fix: {fix}")));
    lines
}

fn summary(plan: &Plan, applied: bool) -> String {
    let [created, updated, kept] =
        [Action::Create, Action::Update, Action::Keep].map(|action| plan.count(action));
    let deleted = plan.deletes.len();
    match plan.count_findings(Severity::Error) {
        1 => "Refused: 1 error.".into(),
        0 if !plan.changes_anything() => format!("No changes: {kept} up to date."),
        0 if applied => format!(
            "Applied: {created} created, {updated} updated, {deleted} deleted, {kept} with the same schema."
        ),
        0 => format!(
            "Passed: {created} to create, {updated} to update, {deleted} to delete, {kept} with the same schema."
        ),
        errors => format!("Refused: {errors} errors."),
    }
}
