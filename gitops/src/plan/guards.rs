//! Keeps a change from getting past its readers by editing what says who they are.

use std::collections::HashSet;

use indexmap::IndexMap;
use penstock_rules::{Break, FieldPath};

use super::impact::{Former, Impact, breaks_of, named};
use super::{Code, Finding, Severity};
use crate::project::{Declared, topic_of};
use crate::readers::{follows, subject_of};
use crate::reading::{Known, Party, Reader};
use crate::resolve::{Resolved, Standing};

/// Another subject whose records are on one of this subject's topics.
struct Carrier<'a> {
    former: Former<'a>,
    /// Whether this subject takes its place, as opposed to adding a type of record.
    is_succeeded: bool,
}

impl<'a> Impact<'a> {
    /// The subject against whatever its readers got before: its own latest version, and the others on its topics.
    pub fn of_subject(
        &mut self,
        subject: &'a Resolved<'a>,
        readers: &[Reader<'a>],
    ) -> Vec<Finding> {
        let (declared, mut findings) = (subject.declared, Vec::new());
        let own = self.own_former(subject);
        for (former, reader) in
            own.iter().flat_map(|former| readers.iter().map(move |it| (former, it)))
        {
            findings.extend(self.of_change(subject, former, reader));
        }
        findings.extend(self.dropped_consumers(subject, declared.name(), own.as_ref(), readers));
        for (name, Carrier { former, is_succeeded }) in self.carriers(subject) {
            let other = self.known.subjects.get(name.as_str()).map(|other| other.declared);
            if is_succeeded {
                let theirs = self.known.consumers(&name, other);
                for reader in readers.iter().chain(&theirs) {
                    findings.extend(self.of_change(subject, &former, reader));
                }
                findings.extend(self.dropped_consumers(
                    subject,
                    &name,
                    Some(&former),
                    readers.iter().chain(&theirs),
                ));
            } else {
                for reader in readers.iter().filter(|it| it.pipe().is_some() && it.pinned.is_none())
                {
                    findings.extend(self.of_joining(subject, &former, reader));
                }
            }
        }
        findings.extend(own.iter().flat_map(|former| self.replaced_pipes(subject, former)));
        findings.extend(self.dropped_topics(declared));
        // One reader can come to a change twice, as by two versions of a Pipe.
        let mut seen = HashSet::new();
        findings.retain(|it| seen.insert((it.message.clone(), it.policy.clone())));
        findings
    }

    /// As the commit that the change is checked against declares it.
    fn at_base(&self, subject: &str) -> Option<&'a Declared> {
        self.known.history.base.as_ref()?.subjects.iter().find(|it| it.name() == subject)
    }

    fn own_former(&self, subject: &Resolved) -> Option<Former<'a>> {
        let (name, now) = (subject.declared.name(), subject.declared.spec.message_type.as_deref());
        let message_type = self
            .at_base(name)
            .and_then(|it| it.spec.message_type.as_deref())
            .filter(|it| Some(*it) != now);
        let changes = subject.standing == Standing::Changed || message_type.is_some();
        Some(Former {
            message_type,
            ..Former::of(changes.then(|| self.known.registered(name, None))??)
        })
    }

    /// The registered subjects on the topics that this one is new to. Without git, only a new subject is known to be.
    fn carriers(&self, subject: &Resolved) -> IndexMap<String, Carrier<'a>> {
        let (known, declared) = (self.known, subject.declared);
        let earlier = self.at_base(declared.name()).map(Declared::topics);
        let is_new = |topic: &&str| {
            earlier.as_ref().map_or(subject.standing == Standing::New, |all| !all.contains(topic))
        };
        let mut carriers = IndexMap::new();
        for topic in declared.topics().into_iter().filter(is_new) {
            let carries = |other: &&Declared| {
                other.is_key() == declared.is_key() && other.topics().contains(&topic)
            };
            let before = known
                .history
                .base
                .as_ref()
                .unwrap_or(known.project)
                .subjects
                .iter()
                .filter(carries);
            let by_name = Some(subject_of(topic, declared.is_key())).filter(|name| {
                known.history.base.is_none() && !known.subjects.contains_key(name.as_str())
            });
            for name in before
                .map(|other| other.name().to_owned())
                .chain(by_name)
                .filter(|it| it != declared.name())
            {
                let Some(schema) = known.registered(&name, None) else { continue };
                let stays =
                    known.subjects.get(name.as_str()).is_some_and(|other| carries(&other.declared));
                // A subject that is named after a topic is its only type. One named after its record may be one of several.
                let is_succeeded =
                    topic_of(declared.name()).is_some() || (known.history.base.is_some() && !stays);
                let former = Former {
                    schema,
                    message_type: self
                        .at_base(&name)
                        .and_then(|it| it.spec.message_type.as_deref()),
                    aside: format!("; topic {topic} has carried {name} so far"),
                };
                carriers.entry(name).or_insert(Carrier { former, is_succeeded });
            }
        }
        carriers
    }

    /// The fields that a consumer of `name` listed before the change, and that it no longer does.
    fn dropped_consumers<'r>(
        &self,
        subject: &Resolved,
        name: &str,
        former: Option<&Former>,
        readers: impl IntoIterator<Item = &'r Reader<'a>> + Clone,
    ) -> Vec<Finding>
    where
        'a: 'r,
    {
        let Some(base) = &self.known.history.base else { return Vec::new() };
        let mut findings = Vec::new();
        for before in (Known { project: base, ..self.known }).consumers(name, self.at_base(name)) {
            let Party::Consumer { consumer, entry, .. } = before.party else { continue };
            let kept = readers.clone().into_iter().filter_map(|now| match now.party {
                Party::Consumer { consumer: it, .. } if it.name == consumer.name => Some(it)
                    .filter(|it| {
                        it.message_type == consumer.message_type || consumer.message_type.is_none()
                    }),
                _ => None,
            });
            let kept: Vec<FieldPath> =
                kept.flat_map(|it| &it.fields).filter_map(|it| it.parse().ok()).collect();
            let listed = consumer.fields.iter().filter_map(|field| field.parse::<FieldPath>().ok());
            let dropped: Vec<_> =
                listed.filter(|path| !kept.iter().any(|it| path.is_within(it))).collect();
            let Some(first) = dropped.first() else { continue };
            let is_dropped =
                |it: &Break| it.rule.text.parse().is_ok_and(|path| dropped.contains(&path));
            let broken =
                former.and_then(|former| first_break(&before, former, subject, is_dropped));
            let all = dropped.iter().map(|path| format!("`{path}`")).collect::<Vec<_>>().join(", ");
            let message = format!("{} no longer lists {all}", before.with_contact());
            let finding = match &broken {
                None => Finding::warning(Code::GuardRemoved, message)
                    .fix("make sure that it has stopped reading that"),
                Some(found) => {
                    let message = format!(
                        "{message}, and the same change removes or retypes `{}`",
                        found.path
                    );
                    match entry {
                        // The entry is another team's word, so it must go in a change that they can see by itself.
                        Some(entry) => Finding::error(Code::GuardRemoved, message).fix(format!(
                            "first take it out of the `consumes` of {}, in a change of its own",
                            entry.policy
                        )),
                        None => Finding::warning(Code::GuardRemoved, message)
                            .fix("make sure that it has stopped reading that"),
                    }
                }
            };
            let finding = finding
                .about(subject.declared, &broken.map_or(first.clone(), |it| it.path).to_string());
            findings.push(match entry {
                Some(_) if finding.severity == Severity::Error => finding,
                Some(entry) => finding.at(entry.origin.place("")),
                None => finding.at(subject.declared.origin.place(".consumers")),
            });
        }
        findings
    }

    /// The Pipes that the same change edits or removes, and that it would break as they are still running.
    fn replaced_pipes(&self, subject: &'a Resolved<'a>, former: &Former) -> Vec<Finding> {
        let (declared, name) = (subject.declared, subject.declared.name());
        let topics = self.at_base(name).unwrap_or(declared).topics();
        let pipes = self.known.history.base.iter().flat_map(|base| &base.pipes);
        let readers = pipes.filter(|pipe| pipe.reads_any(&topics) || follows(&pipe.spec, name));
        let findings = readers.filter_map(|pipe| {
            let before = self.known.pipe(pipe, name, Some(declared));
            let found =
                first_break(&before, former, subject, |it| !self.is_blamed(&before, &it.path))?;
            let message = format!(
                "this breaks {} as it was before the change, on {}, which it {}",
                before.with_contact(),
                named(&found.path),
                before.how(&found.rule)
            );
            let finding = Finding::warning(Code::GuardRemoved, message)
                .about(declared, &found.path.to_string());
            Some(
                finding
                    .fix("roll the Pipe's change out before anything writes the new schema")
                    .of(&before),
            )
        });
        findings.collect()
    }

    /// The topics that the subject has left to no other, although Pipes read them.
    fn dropped_topics(&self, declared: &Declared) -> Vec<Finding> {
        let (project, now) = (self.known.project, declared.topics());
        let is_carried = |topic: &str| {
            project
                .subjects
                .iter()
                .any(|it| it.is_key() == declared.is_key() && it.topics().contains(&topic))
        };
        let earlier = self.at_base(declared.name()).map(Declared::topics).unwrap_or_default();
        let dropped =
            earlier.into_iter().filter(|topic| !now.contains(topic) && !is_carried(topic));
        let findings = dropped.flat_map(|topic| {
            project.pipes.iter().filter(move |pipe| pipe.reads_any(&[topic])).map(move |pipe| {
                let message = format!(
                    "it no longer lists topic {topic}, so no change is checked against Pipe {}",
                    pipe.id
                );
                let finding = Finding::warning(Code::GuardRemoved, message).about(declared, "");
                finding
                    .at(declared.origin.place(".topics"))
                    .fix("keep the topic until nothing writes this schema to it")
            })
        });
        findings.collect()
    }
}

fn first_break(
    reader: &Reader,
    former: &Former,
    subject: &Resolved,
    counts: impl Fn(&Break) -> bool,
) -> Option<Break> {
    let mut breaks = reader.read(&former.schema).into_iter().flat_map(|old| {
        breaks_of(reader, &old, &reader.read_as(&subject.schema, old.message.clone()))
    });
    breaks.find(|it| it.harm.is_fatal() && counts(it))
}
