//! A topic keeps the records of earlier versions, and a Pipe with no reader schema gets them as they were written.

use std::collections::HashSet;

use penstock_crds::WaivedChange;
use penstock_rules::{Deed, Defect, Flaw};

use super::flaws::{Input, flaws_of};
use super::impact::{Impact, named};
use super::{Code, Finding, Severity};
use crate::history::Sources;
use crate::reading::Reading;
use crate::resolve::Resolved;

/// A registered version's number, and what the reader makes of it.
type Earlier = (u32, Vec<Reading>);

impl<'a> Impact<'a> {
    /// Newest first. Parsing every version of every subject would be slow, so unless `all` are asked for, these are the
    /// oldest, the one that the plan replaces, and those whose text lacks a name that the rules read.
    pub fn earlier_readings(
        &self,
        input: &Input<'a>,
        current: &[Reading],
        all: bool,
    ) -> Vec<Earlier> {
        let Input { name, subject, reader, .. } = input;
        if !reader.pipe().is_some_and(|pipe| reader.of_key || pipe.rules.reads_value()) {
            return Vec::new();
        }
        let read: HashSet<_> = current.iter().flat_map(|it| it.rules.names()).collect();
        let versions = self.known.history.versions(name);
        let is_registered = subject.is_none_or(|subject| !subject.standing.registers());
        let earlier = versions.iter().enumerate().rev().skip(usize::from(is_registered));
        let chosen = earlier.filter(|&(index, version)| {
            all || index == 0
                || index + 1 == versions.len()
                || !read.iter().all(|name| has_word(&version.body.schema, name))
        });
        let mut sources = Sources::new(self.known.history);
        let readings = chosen.filter_map(|(_, version)| {
            let schema = sources.parse(name, version).ok()?;
            let readings = current.iter().map(|it| reader.read_as(&schema, it.message.clone()));
            Some((version.version, readings.collect()))
        });
        readings.collect()
    }

    /// One for each field that an earlier version fails on, and the `current` one does not.
    pub fn of_older_records(
        &self,
        input: &Input<'a>,
        current: &[Flaw],
        earlier: &[Earlier],
    ) -> Vec<Finding> {
        let mut seen: HashSet<_> = current.iter().map(|flaw| flaw.path.clone()).collect();
        let flaws = earlier
            .iter()
            .flat_map(|(version, it)| flaws_of(it).into_iter().map(move |flaw| (*version, flaw)));
        let new =
            flaws.filter(|(_, flaw)| fails_every_record(flaw) && seen.insert(flaw.path.clone()));
        new.map(|(version, flaw)| self.older_records(input, version, &flaw)).collect()
    }

    fn older_records(&self, input: &Input<'a>, version: u32, flaw: &Flaw) -> Finding {
        let (reader, field) = (&input.reader, named(&flaw.path));
        let (state, remedy) = match &flaw.defect {
            Defect::Mistyped { found, .. } => {
                (format!("has {field} as {found}"), "have the rule take both types")
            }
            _ if flaw.rule.deed.only_moves() => (format!("lacks {field}"), "end the path in `?`"),
            _ => (format!("lacks {field}"), "allow for its absence with `has` or `?`"),
        };
        let message = format!(
            "version {version} of {} {state}, which {} {}; so each record of that version is bad",
            input.name,
            reader.name,
            reader.how(&flaw.rule)
        );
        let finding = Finding::warning(Code::Waivable(WaivedChange::OlderRecords), message)
            .fix(format!("{remedy}, or give the Pipe a `readerSchema`"));
        let is_latest =
            self.known.history.latest(&input.name).is_some_and(|it| it.version == version);
        let is_own = reader.pipe().is_some_and(|pipe| !pipe.is_from_cluster());
        match input.subject.filter(|_| is_latest && is_own) {
            Some(Resolved { declared, .. }) => Finding { severity: Severity::Error, ..finding }
                .about(declared, &flaw.path.to_string())
                .unless_waived(declared),
            None => Finding {
                field: Some(flaw.path.to_string()),
                ..finding.at(reader.place(&flaw.rule))
            },
        }
    }
}

fn fails_every_record(flaw: &Flaw) -> bool {
    matches!(flaw.defect, Defect::Missing { .. } | Defect::Mistyped { .. })
        && !matches!(flaw.rule.deed, Deed::Keeps | Deed::Requires | Deed::Validates)
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_a_name = |next: char| next.is_alphanumeric() || next == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_in_a_name) && !text[at + word.len()..].starts_with(is_in_a_name)
    })
}
