//! Judges a SchemaPolicy's fields. Its schemas need their references and history, and are judged by the checker.

use penstock_crds::{SchemaPolicy, Subject, WaivedChange};
use penstock_rules::FieldPath;
use penstock_schema::SchemaType;

use crate::{Problems, checks, namespace_of};

/// Every check that needs nothing but the policy.
pub fn check_policy(policy: &SchemaPolicy) -> Result<(), Problems> {
    let mut problems = Problems::new();
    let spec = &policy.spec;
    problems.check(
        "metadata.name",
        checks::object_name(policy.metadata.name.as_deref().unwrap_or_default()),
    );
    problems.check("metadata.namespace", checks::namespace(namespace_of(&policy.metadata)));
    if let Some(owner) = &spec.owner {
        problems.check("spec.owner.team", not_blank(&owner.team));
    }
    if spec.subjects.is_empty() && spec.consumes.is_empty() {
        problems.add("spec.subjects", "list at least one subject, here or under `consumes`");
    }
    for (index, consumed) in spec.consumes.iter().enumerate() {
        let at = format!("spec.consumes[{index}]");
        problems.check(format!("{at}.subject"), not_blank(&consumed.subject));
        check_consumer(&consumed.name, &consumed.fields, &at, &mut problems);
    }
    for (index, import) in spec.imports.iter().enumerate() {
        problems.check(format!("spec.imports[{index}].name"), not_blank(&import.name));
    }
    check_subjects(&spec.subjects, "spec.subjects", &mut problems);
    for (index, subject) in spec.subjects.iter().enumerate() {
        let given =
            [("schema", subject.schema.is_some()), ("schemaFile", subject.schema_file.is_some())];
        problems.check(format!("spec.subjects[{index}]"), checks::exactly_one(&given));
        if subject.schema.as_deref().is_some_and(is_file_name) {
            let at = format!("spec.subjects[{index}].schema");
            problems.add(at, "takes the schema itself; name a file with `schemaFile`");
        }
    }
    problems.into_result(())
}

/// The checks that a policy shares with a schema-registry-gitops state file. `at` is the list's field path.
pub fn check_subjects(subjects: &[Subject], at: &str, problems: &mut Problems) {
    checks::distinct(
        subjects.iter().map(|subject| &subject.name),
        |index| format!("{at}[{index}].name"),
        problems,
    );
    for (index, subject) in subjects.iter().enumerate() {
        let at = format!("{at}[{index}]");
        problems.check(format!("{at}.name"), not_blank(&subject.name));
        for (index, topic) in subject.topics.iter().flatten().enumerate() {
            problems.check(format!("{at}.topics[{index}]"), checks::topic(topic));
        }
        let names = subject.references.iter().map(|reference| &reference.name);
        checks::distinct(names, |index| format!("{at}.references[{index}].name"), problems);
        for (index, reference) in subject.references.iter().enumerate() {
            let at = format!("{at}.references[{index}]");
            problems.check(format!("{at}.name"), not_blank(&reference.name));
            problems.check(format!("{at}.subject"), not_blank(&reference.subject));
            if reference.version.is_some_and(|version| version < 1 && version != -1) {
                problems.add(format!("{at}.version"), "must be 1 or more, or -1 for the latest");
            }
        }
        for (index, consumer) in subject.consumers.iter().enumerate() {
            let at = format!("{at}.consumers[{index}]");
            check_consumer(&consumer.name, &consumer.fields, &at, problems);
        }
        for (index, waiver) in subject.waivers.iter().enumerate() {
            problems.check(format!("{at}.waivers[{index}].reason"), not_blank(&waiver.reason));
            if waiver.change == WaivedChange::KeySchema && waiver.field.is_some() {
                problems.add(
                    format!("{at}.waivers[{index}].field"),
                    "`KeySchema` is about the whole schema: leave this out",
                );
            }
        }
    }
}

fn check_consumer(name: &str, fields: &[String], at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.name"), not_blank(name));
    for (index, field) in fields.iter().enumerate() {
        problems.check(format!("{at}.fields[{index}]"), FieldPath::parse(field));
    }
}

fn is_file_name(text: &str) -> bool {
    !text.contains(char::is_whitespace)
        && text
            .rsplit_once('.')
            .and_then(|(_, ending)| SchemaType::from_extension(ending))
            .is_some()
}

fn not_blank(text: &str) -> Result<(), &'static str> {
    if text.trim().is_empty() || text.contains(char::is_control) {
        return Err("must not be empty or hold control characters");
    }
    Ok(())
}
