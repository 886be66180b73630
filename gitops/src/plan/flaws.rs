//! What is wrong between each reader and the schemas that it reads, whether or not they change.

use indexmap::IndexMap;
use penstock_crds::WaivedChange;
use penstock_rules::{Analysis, Deed, Defect, Flaw, Found};
use penstock_schema::Schema;

use super::impact::{Impact, named};
use super::{Code, Finding, Severity};
use crate::project::Declared;
use crate::readers::{PipeReader, target_of};
use crate::reading::{Party, Reader, Reading, in_words};
use crate::resolve::{Resolved, Standing};

/// A subject that a Pipe reads.
pub(super) struct Input<'a> {
    pub name: String,
    /// `None` if it is only registered.
    pub subject: Option<&'a Resolved<'a>>,
    schema: Schema,
    pub reader: Reader<'a>,
}

impl<'a> Impact<'a> {
    /// A consumer from a cluster is told of its own mistakes there.
    pub fn of_consumers(&self, name: &str, schema: &Schema, readers: &[Reader]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for reader in readers.iter().filter(|it| !it.entry().is_some_and(|entry| entry.is_foreign))
        {
            let Party::Consumer { consumer, place, .. } = &reader.party else { continue };
            if let Some(finding) = no_such_message(name, schema, consumer.message_type.as_deref()) {
                findings.push(finding.at(place.clone()).of(reader));
            } else if reader.has_needs() {
                let mut flaws = flaws_of(&reader.read(schema));
                // A policy must not stop over a field that only a closer look at its JSON Schema rules out.
                for Flaw { path, defect, .. } in &mut flaws {
                    if let (Defect::Missing { is_allowed, .. }, Schema::Json(json)) =
                        (defect, schema)
                    {
                        *is_allowed |= path.find(&json.shape()) != Found::Nothing;
                    }
                }
                findings.extend(self.flaw_findings(reader, &flaws, name, schema));
            }
        }
        findings
    }

    /// The entries of `consumes` whose subject somebody else declares.
    pub fn of_other_subjects(&self) -> Vec<Finding> {
        let (project, mut findings) = (self.known.project, Vec::new());
        let entries = project.consumed.iter().filter(|entry| !entry.is_foreign);
        let entries =
            entries.filter(|entry| !self.known.subjects.contains_key(entry.subject.as_str()));
        let firsts: IndexMap<_, _> = entries.rev().map(|entry| (&entry.subject, entry)).collect();
        for (name, entry) in firsts.into_iter().rev() {
            match self.known.registered(name, None) {
                Some(schema) => findings.extend(self.of_consumers(
                    name,
                    &schema,
                    &self.known.consumers(name, None),
                )),
                None => {
                    let message = format!(
                        "consumer {} reads {name}, which is not among the known subjects, so its fields are not checked",
                        entry.consumer.name
                    );
                    findings.push(
                        Finding::warning(Code::NoSubject, message)
                            .at(entry.origin.place(".subject")),
                    );
                }
            }
        }
        findings
    }

    pub fn of_pipes(&mut self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for pipe in &self.known.project.pipes {
            for of_key in [false, true] {
                let own = self.on_pipe(pipe, of_key).into_iter();
                findings
                    .extend(own.map(|finding| Finding { pipe: Some(pipe.id.clone()), ..finding }));
            }
        }
        findings
    }

    fn on_pipe(&mut self, pipe: &'a PipeReader, of_key: bool) -> Vec<Finding> {
        if of_key && !pipe.rules.reads_key() {
            return Vec::new();
        }
        let (mut inputs, mut findings) = (self.inputs(pipe, of_key), Vec::new());
        if !of_key && inputs.is_empty() {
            let message = format!(
                "Pipe {} matches no subject, so no schema change is checked against it",
                pipe.id
            );
            let finding =
                Finding::note(Code::NoSubject, message).at(pipe.place("spec.source.topics"));
            findings.push(
                finding.fix("if its topics have a schema, list them under that subject's `topics`"),
            );
        }
        // Another team's Pipe on another team's topic must not fail this change.
        let is_foreign =
            pipe.is_from_cluster() && inputs.iter().all(|input| input.subject.is_none());
        let wanted = pipe.spec.source.value.reader_schema.as_ref().filter(|_| !of_key);
        if let Some(wanted) = wanted {
            let subject = self.known.declared(&wanted.subject, wanted.version);
            match self.known.schema(&wanted.subject, wanted.version) {
                Some(schema) => {
                    let reader =
                        self.known.pipe(pipe, &wanted.subject, subject.map(|it| it.declared));
                    inputs = vec![Input {
                        name: in_words(&wanted.subject, wanted.version),
                        subject,
                        schema,
                        reader,
                    }];
                }
                None => {
                    let message = format!(
                        "the reader schema of Pipe {} is not among the known versions, so it is not checked",
                        pipe.id
                    );
                    let place = pipe.place("spec.source.value.readerSchema");
                    findings.push(Finding::warning(Code::ReaderSchema, message).at(place));
                }
            }
        }
        inputs.retain(|input| input.reader.has_needs());
        if self.writes_a_changed_subject(pipe) {
            let unchanged = inputs
                .iter()
                .filter(|it| it.subject.is_none_or(|it| it.standing != Standing::Changed));
            unchanged
                .for_each(|input| findings.extend(self.of_target(&input.reader, &input.schema)));
        }
        if !is_foreign {
            findings.extend(self.on_inputs(&inputs, wanted.is_none()));
        }
        findings
    }

    fn inputs(&self, pipe: &'a PipeReader, of_key: bool) -> Vec<Input<'a>> {
        let known = self.known;
        let declared = known
            .subjects
            .values()
            .filter(|it| it.declared.is_key() == of_key && pipe.reads_any(&it.declared.topics()));
        let declared =
            declared.map(|it| (it.declared.name().to_owned(), Some(it), it.schema.clone()));
        let others = pipe.default_subjects().into_iter();
        let others = others.filter(|name| {
            name.ends_with("-key") == of_key && !known.subjects.contains_key(name.as_str())
        });
        let others =
            others.filter_map(|name| Some((name.clone(), None, known.registered(&name, None)?)));
        let inputs = declared.chain(others).map(|(name, subject, schema)| Input {
            reader: known.pipe(pipe, &name, subject.map(|it| it.declared)),
            name,
            subject,
            schema,
        });
        inputs.collect()
    }

    fn writes_a_changed_subject(&self, pipe: &PipeReader) -> bool {
        let targets = pipe.spec.sinks.iter().filter_map(|sink| target_of(&pipe.spec, sink));
        let mut declared = targets.filter_map(|it| self.known.declared(&it.subject, it.version));
        declared.any(|subject| subject.standing == Standing::Changed)
    }

    fn on_inputs(&self, inputs: &[Input<'a>], meets_older_records: bool) -> Vec<Finding> {
        let Some(first) = inputs.first() else { return Vec::new() };
        let readings: Vec<_> =
            inputs.iter().map(|input| input.reader.read(&input.schema)).collect();
        let (mut flaws, mut findings) = (flaws_of(readings.iter().flatten()), Vec::new());
        for (input, current) in inputs.iter().zip(&readings).filter(|_| meets_older_records) {
            let own = if inputs.len() == 1 { flaws.clone() } else { flaws_of(current) };
            let earlier = self.earlier_readings(input, current, own.iter().any(is_never_equal));
            findings.extend(self.of_older_records(input, &own, &earlier));
            // The topic may still hold records with a symbol that the schema has dropped since.
            if own.iter().any(is_never_equal) {
                let in_any = flaws_of(current.iter().chain(earlier.iter().flat_map(|(_, it)| it)));
                flaws.retain(|it| !is_never_equal(it) || !own.contains(it) || in_any.contains(it));
            }
        }
        let names = inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(" or ");
        [self.flaw_findings(&first.reader, &flaws, &names, &first.schema), findings].concat()
    }

    fn flaw_findings(
        &self,
        reader: &Reader,
        flaws: &[Flaw],
        name: &str,
        schema: &Schema,
    ) -> Vec<Finding> {
        let is_guessed = matches!(schema, Schema::Protobuf(_)) && reader.message_type.is_none();
        let own = flaws.iter().filter(|flaw| !self.is_blamed(reader, &flaw.path));
        own.map(|flaw| finding(reader, flaw, name, is_guessed).of(reader)).collect()
    }
}

pub(super) fn flaws_of<'r>(readings: impl IntoIterator<Item = &'r Reading>) -> Vec<Flaw> {
    let readings = Vec::from_iter(readings);
    let envelopes = Vec::from_iter(readings.iter().filter_map(|it| it.envelope.as_ref()));
    let changes = Vec::from_iter(readings.iter().filter_map(|it| it.change.as_ref()));
    let rules = Vec::from_iter(readings.iter().map(|it| &it.rules));
    [envelopes, changes, rules].iter().flat_map(|all| Analysis::flaws(all)).collect()
}

fn is_never_equal(flaw: &Flaw) -> bool {
    matches!(flaw.defect, Defect::NeverEqual { .. })
}

fn finding(
    reader: &Reader,
    Flaw { rule, path, defect }: &Flaw,
    schema: &str,
    is_guessed: bool,
) -> Finding {
    let (field, user) = (named(path), format!("{} {}", reader.name, reader.how(rule)));
    let hint = |similar: Option<String>| {
        similar.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default()
    };
    // A Pipe that is wrong already, and runs, is no reason to refuse a schema.
    let is_own = reader.pipe().is_none_or(|pipe| !pipe.is_from_cluster());
    let (code, is_error, message, fix) = match defect {
        Defect::Missing { is_allowed, similar } => {
            let is_sent = rule.deed == Deed::Requires && reader.pipe().is_some();
            let whole = if is_sent { format!("what it sends of {schema}") } else { schema.into() };
            let hint = hint(similar.as_ref().map(ToString::to_string));
            (
                Code::FieldMissing,
                !is_allowed,
                format!("{field} is not in {whole}, and it is a field that {user}"),
                match is_guessed && similar.is_none() {
                    true => "correct the path, add the field, or say which message is read with `messageType`".into(),
                    false => format!("correct the path, or add the field to the schema{hint}"),
                },
            )
        }
        Defect::MissingIn { branch } => (
            Code::FieldMissing,
            false,
            format!(
                "the branch {branch} of {schema} lacks {field}, which {user}; so its records are bad"
            ),
            format!(
                "if the branches differ on purpose, write `{path}?` in the Pipe, and mask what the others call it too"
            ),
        ),
        Defect::Mistyped { found, problem } => (
            Code::TypeMismatch,
            is_own,
            format!("{field} is {found} in {schema}, and always fails ({problem}) where {user}"),
            "correct the rule, or convert the value with `string`, `int` or `double`".into(),
        ),
        Defect::NeverEqual { found, constant, similar } => (
            Code::NeverEqual,
            is_own,
            format!("{field} is {found} in {schema}, and so never {constant}, where {user}"),
            format!("correct the value{}", hint(similar.clone())),
        ),
        Defect::Misfit { problem, is_certain } => (
            Code::Waivable(WaivedChange::SchemaMismatch),
            is_own && *is_certain,
            format!("{field} {problem}, where {user}"),
            "have `map` make the record fit, or change that schema".into(),
        ),
    };
    let severity = if is_error { Severity::Error } else { Severity::Warning };
    let finding = Finding::error(code, message).at(reader.place(rule)).fix(fix);
    Finding { severity, field: Some(path.to_string()).filter(|it| !it.is_empty()), ..finding }
}

/// A subject's own `messageType`.
pub(super) fn message_type(declared: &Declared, schema: &Schema) -> Option<Finding> {
    let finding = no_such_message("the schema", schema, declared.spec.message_type.as_deref())?;
    Some(finding.about(declared, "").at(declared.origin.place(".messageType")))
}

pub(super) fn no_such_message(
    subject: &str,
    schema: &Schema,
    message_type: Option<&str>,
) -> Option<Finding> {
    let name = message_type?;
    let Schema::Protobuf(protobuf) = schema else {
        let message = format!("`messageType` is for Protobuf, which {subject} is not");
        return Some(Finding::error(Code::NoSuchMessage, message).fix("leave it out"));
    };
    if protobuf.message_named(name).is_some() {
        return None;
    }
    let all: Vec<_> = protobuf
        .indexed_messages()
        .iter()
        .map(|(_, it)| it.full_name().to_owned())
        .take(10)
        .collect();
    let finding = Finding::error(Code::NoSuchMessage, format!("{subject} has no message `{name}`"));
    Some(finding.fix(format!("set `messageType` to one of {}", all.join(", "))))
}
