//! What a schema does to those who read it.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use penstock_crds::WaivedChange;
use penstock_rules::{FieldPath, Found, did_you_mean};
use penstock_schema::compat::{self, Direction};
use penstock_schema::{JsonStyle, Schema, Shape};

use super::{Code, Finding, Severity, masks};
use crate::fields::{
    describe, differences, fields, is_lost_in_a_branch, is_retyped, roots, successor,
};
use crate::history::{History, Sources};
use crate::project::{Declared, Project};
use crate::readers::{Need, NeedKind, PipeReader, Reader};
use crate::resolve::Resolved;

pub(super) struct Impact<'a> {
    project: &'a Project,
    history: &'a History,
    subjects: &'a IndexMap<&'a str, Resolved<'a>>,
    /// Each reader and path that a change is blamed for, so that the field is not also reported as missing.
    blamed: HashSet<(String, FieldPath)>,
}

/// A field that is removed or, with its old and new type, retyped.
type Harm = (FieldPath, Option<(String, String)>);

impl<'a> Impact<'a> {
    pub fn new(
        project: &'a Project,
        history: &'a History,
        subjects: &'a IndexMap<&'a str, Resolved<'a>>,
    ) -> Self {
        Self { project, history, subjects, blamed: HashSet::new() }
    }

    pub fn of_change(
        &mut self,
        subject: &Resolved,
        old: &Schema,
        readers: &[Reader],
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for reader in readers {
            let found = self.on_reader(subject, old, reader);
            let pipe = reader.pipe.map(|pipe| pipe.id.clone());
            for finding in
                found.into_iter().map(|finding| Finding { pipe: pipe.clone(), ..finding })
            {
                if !findings.contains(&finding) {
                    findings.push(finding);
                }
            }
        }
        findings
    }

    fn on_reader(&mut self, subject: &Resolved, old: &Schema, reader: &Reader) -> Vec<Finding> {
        let (declared, new, of_key) =
            (subject.declared, &subject.schema, subject.declared.is_key());
        let value_pipe = reader.pipe.filter(|_| !of_key);
        let pinned = value_pipe.and_then(|pipe| self.reader_schema(pipe, Some(declared.name())));
        let mut findings = Vec::new();
        if let Some((name, schema)) = &pinned {
            findings.extend(on_reader_schema(subject, old, reader, name, schema));
        }

        let style = reader.style();
        for root in reader.roots(old, of_key) {
            let decoded =
                [(successor(&root, new, style), new), (root, old)].map(|(shape, schema)| {
                    match reader.pipe {
                        Some(pipe) => pipe.unwrapped(shape, schema, of_key),
                        None => shape,
                    }
                });
            let sent = decoded.clone().map(|shape| match value_pipe {
                Some(pipe) => pipe.rules.output_shape(&shape).ok(),
                None => Some(shape),
            });
            let mut harmed: IndexMap<Harm, Vec<&Need>> = IndexMap::new();
            for need in &reader.needs {
                let (is, was) = match (need.kind, &sent) {
                    (NeedKind::Whole, [Some(is), Some(was)]) => (is, was),
                    // The map refuses the schema, which another need says.
                    (NeedKind::Whole, _) => continue,
                    _ => (&decoded[0], &decoded[1]),
                };
                // A reader schema keeps the types that it gives.
                for harm in harms(need, was, is)
                    .into_iter()
                    .filter(|(_, types)| types.is_none() || pinned.is_none())
                {
                    self.blamed.insert((reader.name.clone(), need.path.clone()));
                    harmed.entry(harm).or_default().push(need);
                }
            }
            findings.extend(
                harmed.iter().map(|(harm, needs)| harm_finding(declared, reader, needs, harm)),
            );
            if let (Some(pipe), None) = (value_pipe, &pinned) {
                for mask in masks::newly_partial(pipe, &decoded[1], &decoded[0]) {
                    if self.blamed.insert((reader.name.clone(), mask.path.clone())) {
                        findings.push(masks::on_change(declared, &reader.with_contact(), &mask));
                    }
                }
            }
            if let ([Some(is), Some(was)], Some(_), None) = (&sent, value_pipe, &pinned) {
                let removed = differences(was, is).into_iter().filter(|(path, _, is)| {
                    is.is_none() && !harmed.contains_key(&(path.clone(), None))
                });
                findings.extend(removed.map(|(path, ..)| {
                    let message =
                        format!("this removes `{path}`, which {} forwards", reader.with_contact());
                    let finding = Finding::warning(Code::ForwardedFieldRemoved, message)
                        .about(declared, &path.to_string());
                    finding.fix(
                        "if its receiver reads the field, list it in the sink's `requiredFields`",
                    )
                }));
            }
        }
        findings
    }

    /// The Pipe's reader schema in words and parsed, unless that only follows `subject`.
    fn reader_schema(&self, pipe: &PipeReader, subject: Option<&str>) -> Option<(String, Schema)> {
        let wanted = pipe.spec.source.value.reader_schema.as_ref()?;
        let name = wanted.subject.as_str();
        let next = self.history.latest(name).map_or(1, |latest| latest.version + 1);
        let declared = self.subjects.get(name).filter(|declared| {
            wanted.version.is_none_or(|version| version == next && declared.standing.registers())
        });
        let schema = match declared {
            Some(_) if subject == Some(name) => return None,
            Some(declared) => declared.schema.clone(),
            None => self.registered(name, wanted.version)?,
        };
        Some((
            wanted
                .version
                .map_or_else(|| name.to_owned(), |version| format!("version {version} of {name}")),
            schema,
        ))
    }

    fn registered(&self, subject: &str, version: Option<u32>) -> Option<Schema> {
        Sources::new(self.history).parse(subject, self.history.version(subject, version)?).ok()
    }

    pub fn of_consumers(&self, subject: &Resolved, readers: &[Reader]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for reader in
            readers.iter().filter(|reader| reader.pipe.is_none() && !reader.needs.is_empty())
        {
            let shapes = reader.roots(&subject.schema, false);
            findings.extend(
                reader.needs.iter().filter_map(|need| {
                    self.missing(reader, need, &shapes, subject.declared.name())
                }),
            );
        }
        findings
    }

    /// What is wrong between each Pipe and the schemas of its topics, whether or not they change.
    pub fn of_pipes(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for pipe in &self.project.pipes {
            let own = self.on_pipe(pipe, false).into_iter().chain(self.on_pipe(pipe, true));
            findings.extend(own.map(|finding| Finding { pipe: Some(pipe.id.clone()), ..finding }));
        }
        findings
    }

    fn on_pipe(&self, pipe: &PipeReader, of_key: bool) -> Vec<Finding> {
        let declared = self.subjects.values().filter(|subject| {
            subject.declared.is_key() == of_key && pipe.reads_any(&subject.declared.topics())
        });
        let mut schemas: Vec<_> = declared
            .map(|subject| (subject.declared.name().to_owned(), subject.schema.clone()))
            .collect();
        // Another team's Pipe on another team's topic must not fail this change.
        let is_foreign = schemas.is_empty() && pipe.is_from_cluster();
        let others = pipe.default_subjects().into_iter().filter(|name| {
            name.ends_with("-key") == of_key && !self.subjects.contains_key(name.as_str())
        });
        schemas
            .extend(others.filter_map(|name| Some((name.clone(), self.registered(&name, None)?))));

        let mut findings = Vec::new();
        if !of_key && schemas.is_empty() {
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
        if !of_key && pipe.spec.source.value.reader_schema.is_some() {
            match self.reader_schema(pipe, None) {
                Some(pinned) => schemas = vec![pinned],
                None => {
                    let message = format!(
                        "the reader schema of Pipe {} is not among the known versions, so it is not checked",
                        pipe.id
                    );
                    findings.push(
                        Finding::warning(Code::ReaderSchema, message)
                            .at(pipe.place("spec.source.value.readerSchema")),
                    );
                }
            }
        }

        let reader = pipe.reader(of_key);
        if reader.needs.is_empty() || is_foreign {
            return findings;
        }
        let decoded: Vec<_> = schemas
            .iter()
            .flat_map(|(_, schema)| {
                reader
                    .roots(schema, of_key)
                    .into_iter()
                    .map(|root| pipe.unwrapped(root, schema, of_key))
            })
            .collect();
        let sent: Vec<_> =
            decoded.iter().filter_map(|shape| pipe.rules.output_shape(shape).ok()).collect();
        let names = schemas.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" or ");
        findings.extend(reader.needs.iter().filter_map(|need| match need.kind {
            NeedKind::Whole => {
                self.missing(&reader, need, &sent, &format!("what it sends of {names}"))
            }
            _ => self.missing(&reader, need, &decoded, &names),
        }));
        let partial =
            decoded.iter().filter(|_| !of_key).flat_map(|it| pipe.rules.partial_masks(it));
        findings.extend(
            partial
                .filter(|mask| !self.blamed.contains(&(reader.name.clone(), mask.path.clone())))
                .map(|mask| masks::on_pipe(pipe, &names, &mask)),
        );
        findings
    }

    /// A topic may carry several types, so a field is missing only if every one of them lacks it.
    fn missing(
        &self,
        reader: &Reader,
        need: &Need,
        shapes: &[Arc<Shape>],
        schema: &str,
    ) -> Option<Finding> {
        if need.optional || self.blamed.contains(&(reader.name.clone(), need.path.clone())) {
            return None;
        }
        let absence = |shape: &Arc<Shape>| match need.path.find(shape) {
            Found::Nothing => Some(Severity::Error),
            // An open JSON Schema allows the field, and promises nothing about it.
            Found::Open { segments } => match vouched(&need.path, segments).find(shape) {
                Found::Field(parent)
                    if !fields(&parent)
                        .keys()
                        .any(|path| path.0.first().is_some_and(|first| first.name().is_some())) =>
                {
                    None
                }
                _ => Some(Severity::Warning),
            },
            Found::Field(_) => None,
        };
        let severity = shapes.iter().map(absence).collect::<Option<Vec<_>>>()?.into_iter().max()?;
        let known: Vec<_> = shapes
            .iter()
            .flat_map(|shape| fields(shape).into_keys())
            .map(|path| path.to_string())
            .collect();
        let path = need.path.to_string();
        let hint = did_you_mean(&path, known.iter().map(String::as_str));
        let message = format!(
            "`{path}` is not in {schema}, and it is a field that {} {}",
            reader.name, need.how
        );
        let finding = Finding::error(Code::FieldMissing, message).at(need.place.clone());
        Some(Finding {
            severity,
            field: Some(path),
            ..finding.fix(format!("correct the path, or add the field to the schema{hint}"))
        })
    }
}

/// The part of a path that a schema declares, such as the map that a key is looked up in.
fn vouched(path: &FieldPath, open_segments: usize) -> FieldPath {
    FieldPath(path.0[..path.0.len() - open_segments].to_vec())
}

fn harms(need: &Need, old: &Arc<Shape>, new: &Arc<Shape>) -> Vec<Harm> {
    if need.kind == NeedKind::Presence && need.optional {
        return Vec::new();
    }
    let path = match (need.path.find(old), need.path.find(new)) {
        (Found::Open { .. }, Found::Nothing) => return vec![(need.path.clone(), None)],
        (Found::Open { segments }, _) => vouched(&need.path, segments),
        _ => need.path.clone(),
    };
    let (was, is) = match (path.find(old), path.find(new)) {
        (Found::Field(was), Found::Field(is)) if !is_lost_in_a_branch(&path, old, new) => (was, is),
        (Found::Field(_), _) => return vec![(path, None)],
        _ => return Vec::new(),
    };
    let changes = differences(&was, &is).into_iter().filter(|(below, ..)| match need.kind {
        NeedKind::Presence => false,
        NeedKind::Whole if path == need.path => true,
        _ => below.0.is_empty(),
    });
    let harm = |(below, was, is): (FieldPath, Option<Arc<Shape>>, Option<Arc<Shape>>)| {
        let (path, was) = (FieldPath([&path.0[..], &below.0].concat()), was?);
        match is {
            None => Some((path, None)),
            Some(is) => {
                is_retyped(&was, &is).then(|| (path, Some((describe(&was), describe(&is)))))
            }
        }
    };
    changes.filter_map(harm).collect()
}

fn harm_finding(
    declared: &Declared,
    reader: &Reader,
    needs: &[&Need],
    (path, types): &Harm,
) -> Finding {
    let uses = needs.iter().map(|need| match &need.place {
        Some(place) => format!("{} ({}:{})", need.how, place.file, place.line),
        None => need.how.clone(),
    });
    let uses = Vec::from_iter(IndexSet::<String>::from_iter(uses));
    let user = format!("which {} {}", reader.name, uses.join(", and "));
    let remedy = if needs.iter().all(|need| need.kind == NeedKind::Presence) {
        format!("keep the field, or take it out of the `map` of {}", reader.name)
    } else {
        format!("keep the field until {} no longer reads it", reader.name)
    };
    let ask = reader.contact.map(|contact| format!(" (ask {contact})")).unwrap_or_default();
    let finding = match types {
        None => Finding::error(Code::FieldRemoved, format!("this removes `{path}`, {user}"))
            .fix(remedy + &ask),
        Some((was, is)) => Finding::error(
            Code::Waivable(WaivedChange::FieldRetyped),
            format!("this changes `{path}` from {was} to {is}, {user}"),
        )
        .fix(format!("keep the type and add a new field{ask}")),
    };
    finding.about(declared, &path.to_string()).unless_waived(declared)
}

/// Avro says itself what a reader's schema needs. In the other formats it needs every field that it names.
fn on_reader_schema(
    subject: &Resolved,
    old: &Schema,
    reader: &Reader,
    name: &str,
    pinned: &Schema,
) -> Vec<Finding> {
    let breaks: Vec<_> = match pinned {
        Schema::Avro(_) => {
            let already = compat::breaks(pinned, old, Direction::Forward);
            let breaks = compat::breaks(pinned, &subject.schema, Direction::Forward).into_iter();
            breaks
                .filter(|found| !already.contains(found))
                .map(|found| (found.path.clone(), found.to_string()))
                .collect()
        }
        _ => {
            let root = roots(pinned, JsonStyle::default()).swap_remove(0);
            let [was, is] =
                [old, &subject.schema].map(|schema| successor(&root, schema, JsonStyle::default()));
            let lost = differences(&was, &is).into_iter().filter(|(path, was, is)| {
                let harmed = was
                    .as_ref()
                    .is_some_and(|was| is.as_ref().is_none_or(|is| is_retyped(was, is)));
                harmed && matches!(path.find(&root), Found::Field(_))
            });
            lost.map(|(path, ..)| (path.to_string(), format!("`{path}` is removed or retyped")))
                .collect()
        }
    };
    let findings = breaks.into_iter().map(|(path, problem)| {
        let message = format!(
            "{} reads with {name}, which could not read this schema: {problem}",
            reader.with_contact()
        );
        let fix = format!("first move {} to a reader schema that does not need it", reader.name);
        Finding::error(Code::ReaderSchema, message).about(subject.declared, &path).fix(fix)
    });
    findings.collect()
}
