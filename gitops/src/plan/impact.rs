//! What a change of schema does to those who read it.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use penstock_crds::{OnFailure, WaivedChange};
use penstock_rules::{Break, Deed, FieldPath, Harm, Rule};
use penstock_schema::Schema;

use super::{Code, Finding, Severity, pinned, tables};
use crate::project::Declared;
use crate::reading::{Known, Reader, Reading};
use crate::resolve::Resolved;

pub(super) struct Impact<'a> {
    pub known: Known<'a>,
    /// Each reader and path that a change is blamed for, so that the reader is not blamed for it too.
    blamed: HashSet<(String, FieldPath)>,
}

/// What a subject's readers got before the change.
pub(super) struct Former<'a> {
    pub schema: Schema,
    /// The `messageType` that the subject had, if that changes.
    pub message_type: Option<&'a str>,
    /// Says which other subject this is, to follow a finding.
    pub aside: String,
}

impl Former<'_> {
    pub fn of(schema: Schema) -> Self {
        Self { schema, message_type: None, aside: String::new() }
    }
}

impl<'a> Impact<'a> {
    pub fn new(known: Known<'a>) -> Self {
        Self { known, blamed: HashSet::new() }
    }

    pub fn is_blamed(&self, reader: &Reader, path: &FieldPath) -> bool {
        let starts = (0..=path.0.len()).map(|end| FieldPath(path.0[..end].to_vec()));
        starts.into_iter().any(|start| self.blamed.contains(&(reader.name.clone(), start)))
    }

    pub fn of_change(
        &mut self,
        subject: &Resolved,
        former: &Former,
        reader: &Reader<'a>,
    ) -> Vec<Finding> {
        let declared = subject.declared;
        let mut findings = pinned::breaks(subject, &former.schema, reader);
        let before = self.known.before(reader);
        let before = before.as_ref().unwrap_or(reader);
        let messages = reader.messages(&former.schema);
        let likely = match former
            .message_type
            .filter(|_| reader.message_type == declared.spec.message_type.as_deref())
        {
            Some(earlier) => vec![(Some(earlier.to_owned()), reader.message_type.map(Into::into))],
            None => messages
                .likely
                .into_iter()
                .map(|it| (it.clone(), reader.message_type.map(Into::into).or(it)))
                .collect(),
        };
        for (was, is) in likely {
            let (old, new) =
                (before.read_as(&former.schema, was), reader.read_as(&subject.schema, is));
            let breaks = breaks_of(reader, &old, &new);
            findings.extend(self.findings(declared, reader, &breaks));
            if reader.pipe().is_some() && reader.pinned.is_none() && !reader.of_key {
                findings.extend(unsent(declared, reader, &old, &new, &breaks));
                findings.extend(tables::changes(self.known, declared, reader, &old, &new));
            }
        }
        for message in messages.possible {
            let [old, new] = [(before, &former.schema), (reader, &subject.schema)]
                .map(|(reader, schema)| reader.read_as(schema, Some(message.clone())));
            let doubtful = self.findings(declared, reader, &breaks_of(reader, &old, &new));
            findings.extend(doubtful.into_iter().map(|finding| Finding {
                severity: Severity::Warning,
                message: format!("if the records are {message}, {}", finding.message),
                ..finding.fix("say which message they are, with `messageType`")
            }));
        }
        findings.iter_mut().for_each(|finding| finding.message += &former.aside);
        findings.into_iter().map(|finding| finding.of(reader)).collect()
    }

    /// What goes wrong for a Pipe when the subject's records join those of another on a topic.
    pub fn of_joining(
        &mut self,
        subject: &Resolved,
        other: &Former,
        reader: &Reader<'a>,
    ) -> Vec<Finding> {
        let others = reader.read(&other.schema);
        let mut findings = Vec::new();
        for new in reader.read(&subject.schema) {
            let beside = others.iter().map(|other| new.rules.failures_beside(&other.rules));
            for Break { rule, path, harm } in beside.min_by_key(Vec::len).unwrap_or_default() {
                let problem = match harm {
                    Harm::Retyped { to, .. } => format!("have {} as {to}", named(&path)),
                    Harm::SymbolAdded(symbol) => format!("may have `{symbol}` in {}", named(&path)),
                    Harm::Misfit(problem) => format!("do not fit: {} {problem}", named(&path)),
                    _ => format!("lack {}", named(&path)),
                };
                let message = format!(
                    "its records {problem}, which {}{}",
                    user(reader, &[&rule]),
                    other.aside
                );
                let finding = Finding::error(Code::Waivable(WaivedChange::SchemaMismatch), message)
                    .about(subject.declared, &path.to_string())
                    .fix(format!(
                        "first have {} tell the types apart, by `schema.name` or `has`",
                        reader.name
                    ));
                self.blamed.insert((reader.name.clone(), path));
                findings.push(finding.unless_waived(subject.declared).of(reader));
            }
        }
        findings
    }

    /// What a change to the schema that a Kafka sink writes with does to its Pipe, whose source stays as it is.
    pub fn of_target(&mut self, reader: &Reader<'a>, source: &Schema) -> Vec<Finding> {
        let Some(before) = self.known.before(reader) else { return Vec::new() };
        let mut findings = Vec::new();
        for new in reader.read(source) {
            let old = before.read_as(source, new.message.clone());
            for found in new.rules.breaks_since(&old.rules) {
                if let Some(target) = self.known.subjects.get(found.rule.text.as_str()) {
                    findings.extend(self.findings(target.declared, reader, &[found]));
                }
            }
        }
        findings.into_iter().map(|finding| finding.of(reader)).collect()
    }

    /// One for each thing that changes, with all the reader's rules that it breaks.
    fn findings(&mut self, declared: &Declared, reader: &Reader, breaks: &[Break]) -> Vec<Finding> {
        let mut changes: IndexMap<_, (&Harm, Vec<&Rule>)> = IndexMap::new();
        for Break { rule, path, harm } in breaks {
            self.blamed.insert((reader.name.clone(), path.clone()));
            let without_problem = match harm.clone() {
                Harm::Retyped { from, to, .. } => {
                    Harm::Retyped { from, to, problem: String::new() }
                }
                other => other,
            };
            changes.entry((path, without_problem)).or_insert((harm, Vec::new())).1.push(rule);
        }
        let findings = changes
            .iter()
            .map(|((path, _), (harm, rules))| finding(declared, reader, rules, path, harm));
        findings.collect()
    }
}

pub(super) fn breaks_of(reader: &Reader, old: &Reading, new: &Reading) -> Vec<Break> {
    let events = new.envelope.iter().zip(&old.envelope).chain(new.change.iter().zip(&old.change));
    let envelope = events.flat_map(|(new, old)| new.breaks_since(old));
    let mut breaks: Vec<_> = envelope.chain(new.rules.breaks_since(&old.rules)).collect();
    // A reader schema keeps the types that it gives. It cannot bring back what is no longer written.
    if reader.pinned.is_some() {
        breaks.retain(|it| matches!(it.harm, Harm::Removed { .. } | Harm::SymbolRemoved(_)));
    }
    breaks
}

fn unsent(
    declared: &Declared,
    reader: &Reader,
    old: &Reading,
    new: &Reading,
    breaks: &[Break],
) -> Vec<Finding> {
    let unsent = new.rules.unsent_since(&old.rules).into_iter();
    let unsent = unsent.filter(|(sent, source)| {
        !breaks.iter().any(|it| it.path == *sent || Some(&it.path) == source.as_ref())
    });
    let findings = unsent.map(|(path, _)| {
        let message = format!("this removes `{path}`, which {} forwards", reader.with_contact());
        let finding = Finding::warning(Code::ForwardedFieldRemoved, message)
            .about(declared, &path.to_string());
        finding.fix("if its receiver reads the field, list it in the sink's `requiredFields`")
    });
    findings.collect()
}

pub(super) fn named(path: &FieldPath) -> String {
    if path.0.is_empty() { "the record".into() } else { format!("`{path}`") }
}

/// The reader, and what its rules do with a field.
fn user(reader: &Reader, rules: &[&Rule]) -> String {
    let uses = rules.iter().map(|rule| match reader.place(rule) {
        Some(place) => format!("{} ({}:{})", reader.how(rule), place.file, place.line),
        None => reader.how(rule),
    });
    format!(
        "{} {}",
        reader.name,
        Vec::from_iter(IndexSet::<String>::from_iter(uses)).join(", and ")
    )
}

fn finding(
    declared: &Declared,
    reader: &Reader,
    rules: &[&Rule],
    path: &FieldPath,
    harm: &Harm,
) -> Finding {
    use WaivedChange::{FieldRetyped, SchemaMismatch, SymbolAdded, SymbolRemoved, UnknownChange};
    let (field, name) = (named(path), &reader.name);
    let only_moves = rules.iter().all(|rule| rule.deed.only_moves());
    let (code, change, fix) = match harm {
        Harm::Removed { branch } => (
            Code::FieldRemoved,
            format!(
                "removes {field}{}",
                branch.as_ref().map(|it| format!(" from the branch {it}")).unwrap_or_default()
            ),
            match only_moves {
                true => format!("keep the field, or take it out of the `map` of {name}"),
                false => format!("keep the field until {name} no longer reads it"),
            },
        ),
        Harm::BranchLacks { branch, is_fatal } => (
            Code::FieldRemoved,
            format!("adds the branch {branch} without {field}"),
            match rules[0].deed {
                deed if only_moves || (deed == Deed::Transforms && *is_fatal) => format!(
                    "if the branches differ on purpose, write `{}?` in {name}, and mask what the others call it too",
                    if only_moves { rules[0].text.clone() } else { path.to_string() }
                ),
                Deed::Requires | Deed::Validates => {
                    format!("give the branch the field, or wait until {name} no longer needs it")
                }
                _ => format!(
                    "give the branch the field, or first have {name} allow for its absence with `has` or `?`"
                ),
            },
        ),
        Harm::Retyped { from, to, problem } => (
            Code::Waivable(FieldRetyped),
            match from.as_str() {
                _ if from == to => format!("changes what {field} may hold ({problem})"),
                "" => format!("adds {field} as {to} ({problem})"),
                _ if rules[0].deed == Deed::Requires => {
                    format!("changes {field} from {from} to {to}")
                }
                _ => format!("changes {field} from {from} to {to} ({problem})"),
            },
            "keep the type and add a new field".into(),
        ),
        Harm::SymbolRemoved(symbol) => (
            Code::Waivable(SymbolRemoved),
            match path.0.is_empty() {
                true => format!("renames the type `{symbol}`"),
                false => format!("removes the value `{symbol}` from {field}"),
            },
            format!("keep it until {name} no longer tests for it"),
        ),
        Harm::SymbolAdded(symbol) => (
            Code::Waivable(SymbolAdded),
            format!("adds the value `{symbol}` to {field}"),
            format!("first have {name} handle it"),
        ),
        Harm::Misfit(problem) => (
            Code::Waivable(SchemaMismatch),
            format!("makes a mismatch: {field} {problem}"),
            format!(
                "change both schemas together, or first have the `map` or the rule of {name} allow for it"
            ),
        ),
        Harm::Unknown { keywords, .. } => (
            Code::Waivable(UnknownChange),
            format!("changes `{keywords}`, whose effect is unknown, on {field}"),
            format!("make sure that {name} takes all that the schema now allows"),
        ),
    };
    let is_fatal = match harm {
        Harm::Misfit(_) => !rules.iter().all(|rule| only_counts(reader, rule)),
        other => other.is_fatal(),
    };
    let link = if let Harm::Misfit(_) = harm { "where" } else { "which" };
    let ask = reader.contact.map(|contact| format!(" (ask {contact})")).unwrap_or_default();
    let finding = Finding::error(code, format!("this {change}, {link} {}", user(reader, rules)))
        .about(declared, &path.to_string())
        .fix(fix + &ask);
    if is_fatal {
        finding.unless_waived(declared)
    } else {
        Finding { severity: Severity::Warning, ..finding }
    }
}

/// Whether it is a quality rule that lets every record through.
fn only_counts(reader: &Reader, rule: &Rule) -> bool {
    let mut quality = reader.pipe().into_iter().flat_map(|pipe| &pipe.spec.quality).enumerate();
    quality.any(|(index, it)| {
        it.on_failure == OnFailure::Count && rule.at.starts_with(&format!("spec.quality[{index}]"))
    })
}
