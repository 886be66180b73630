//! What is wrong between an Ingest's rules and its schemas, and what a change of schema does to the apps behind it.

use penstock_crds::{TargetSchema, WaivedChange};
use penstock_manifest::Document;
use penstock_rules::{Analysis, Break, Defect, FieldPath, Flaw, Harm};

use super::flaws::no_such_message;
use super::impact::named;
use super::{Code, Finding};
use crate::ingests::Listed;
use crate::reading::{Known, in_words};
use crate::resolve::Standing;

const MISMATCH: Code = Code::Waivable(WaivedChange::SchemaMismatch);

pub(super) fn check(known: Known) -> Vec<Finding> {
    known
        .project
        .ingested_schemas()
        .flat_map(|(listed, target)| of_topic(known, &listed, target))
        .collect()
}

fn of_topic(known: Known, listed: &Listed, target: &TargetSchema) -> Vec<Finding> {
    let changes = of_change(known, listed, target).unwrap_or_default();
    // What is wrong with an Ingest in the cluster already is no reason to refuse a schema.
    let own = listed.ingest.document.iter().flat_map(|it| of_rules(known, listed, target, it));
    own.chain(changes).collect()
}

fn of_rules(
    known: Known,
    listed: &Listed,
    target: &TargetSchema,
    document: &Document,
) -> Vec<Finding> {
    let name = in_words(&target.subject, target.version);
    let place = |field| Some(document.place(&listed.at(field)));
    let Some(schema) = known.schema(&target.subject, target.version) else {
        let message = format!(
            "Ingest {} writes {name}, which is not among the known subjects, so its rules are not checked",
            listed.ingest.id
        );
        return vec![Finding::warning(Code::NoSubject, message).at(place("schema"))];
    };
    let Some(analysis) = listed.analyse(&schema, &schema) else {
        let finding = no_such_message(&name, &schema, target.message_type.as_deref());
        return Vec::from_iter(finding.map(|it| it.at(place("schema.messageType"))));
    };
    let flaws = Analysis::flaws(&[&analysis]);
    let placed =
        |flaw: &Flaw| Some(of_flaw(listed, &name, flaw)?.at(Some(document.place(&flaw.rule.at))));
    flaws.iter().filter_map(placed).collect()
}

/// Only what fails for every record counts, since nothing says which of the allowed records apps really send.
fn of_flaw(listed: &Listed, schema: &str, Flaw { rule, path, defect }: &Flaw) -> Option<Finding> {
    let (field, user) = (named(path), format!("Ingest {} in {}", listed.ingest.id, rule.at));
    let hint = |similar: Option<String>| {
        similar.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default()
    };
    let (code, message, fix) = match defect {
        Defect::Missing { is_allowed: false, similar } => (
            Code::FieldMissing,
            format!(
                "{field} is not in {schema}, so no record can have it, and it is read by {user}"
            ),
            format!(
                "correct the path, add the field to the schema, or remove it in `map`{}",
                hint(similar.as_ref().map(FieldPath::to_string))
            ),
        ),
        Defect::Mistyped { found, problem } => (
            Code::TypeMismatch,
            format!("{field} is {found} in {schema}, and always fails ({problem}) for {user}"),
            "correct the rule, or convert the value with `string`, `int` or `double`".into(),
        ),
        Defect::NeverEqual { found, constant, similar } => (
            Code::NeverEqual,
            format!("{field} is {found} in {schema}, and so never {constant}, for {user}"),
            format!("correct the value{}", hint(similar.clone())),
        ),
        Defect::Misfit { problem, is_certain: true } => (
            MISMATCH,
            format!(
                "after the `map` of Ingest {}, {field} {problem}, so no record fits {schema}",
                listed.ingest.id
            ),
            "correct the `map`, or change the schema".into(),
        ),
        _ => return None,
    };
    let finding = Finding::error(code, message).fix(fix);
    Some(Finding { field: Some(path.to_string()).filter(|it| !it.is_empty()), ..finding })
}

/// An Ingest takes up a new version at once, while apps go on sending what they did.
fn of_change(known: Known, listed: &Listed, target: &TargetSchema) -> Option<Vec<Finding>> {
    let subject = known
        .declared(&target.subject, target.version)
        .filter(|it| it.standing == Standing::Changed)?;
    let schema = known.schema(&target.subject, target.version)?;
    let earlier = known.registered(&target.subject, None)?;
    let breaks =
        listed.analyse(&earlier, &schema)?.failures_beside(&listed.analyse(&earlier, &earlier)?);
    let findings = breaks.into_iter().filter_map(|Break { path, harm, .. }| {
        let Harm::Misfit(problem) = harm else { return None };
        let message = format!(
            "with this, Ingest {} refuses records that it takes today: {} {problem}",
            listed.ingest.id,
            named(&path)
        );
        let ask = listed.ingest.contact.as_ref().map(|it| format!(" (ask {it})")).unwrap_or_default();
        let fix = format!("give a new field a default, or first have the Ingest's `map` remove, rename or set this one{ask}");
        let finding = Finding::error(MISMATCH, message).about(subject.declared, &path.to_string()).fix(fix);
        Some(Finding { ingest: Some(listed.ingest.id.clone()), ..finding.unless_waived(subject.declared) })
    });
    Some(findings.collect())
}
