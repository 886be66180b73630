//! Checks what a Pipe reads, and where its dead letters go.

use penstock_crds::{Format, PipeSpec, ValueSource};
use regex::Regex;

use crate::{Problems, checks};

/// Whether `topic` is among `source.topics`, by name or by pattern.
pub fn subscribes_to(topics: &[String], topic: &str) -> bool {
    Subscription::new(topics).includes(topic)
}

/// As [`subscribes_to`], for asking about many topics: the patterns are compiled once.
#[derive(Clone)]
pub struct Subscription {
    names: Vec<String>,
    patterns: Vec<Regex>,
}

impl Subscription {
    pub fn new(topics: &[String]) -> Self {
        let (patterns, names): (Vec<_>, _) =
            topics.iter().cloned().partition(|entry| entry.starts_with('^'));
        Self {
            names,
            patterns: patterns.iter().filter_map(|entry| topic_pattern(entry).ok()).collect(),
        }
    }

    pub fn includes(&self, topic: &str) -> bool {
        self.names.iter().any(|name| name == topic)
            || self.patterns.iter().any(|pattern| pattern.is_match(topic))
    }
}

/// What an entry that starts with `^` means, wherever topics are matched: the whole name, in Rust's syntax.
pub fn topic_pattern(entry: &str) -> Result<Regex, regex::Error> {
    Regex::new(entry)?;
    Regex::new(&format!("^(?:{entry})$"))
}

fn topic_or_pattern(entry: &str) -> Result<(), String> {
    if entry.starts_with('^') {
        return topic_pattern(entry).map(drop).map_err(|error| error.to_string());
    }
    let hint =
        if entry.contains(['*', '[', '(', '|']) { "; a pattern starts with `^`" } else { "" };
    checks::topic(entry).map_err(|message| message + hint)
}

pub(super) fn check(spec: &PipeSpec, problems: &mut Problems) {
    let source = &spec.source;
    if source.topics.is_empty() {
        problems.add("spec.source.topics", "name at least one topic");
    }
    let topic_at = |index| format!("spec.source.topics[{index}]");
    for (index, entry) in source.topics.iter().enumerate() {
        problems.check(topic_at(index), topic_or_pattern(entry));
    }
    checks::distinct(&source.topics, topic_at, problems);
    checks::blocks(source.kafka.as_ref(), source.registry.as_ref(), "spec.source", problems);
    for (field, group) in [("group", &source.group), ("startFromGroup", &source.start_from_group)] {
        problems
            .check(format!("spec.source.{field}"), group.as_deref().map_or(Ok(()), checks::group));
    }
    if source.group.is_some() && source.group == source.start_from_group {
        problems.add("spec.source.startFromGroup", "is the Pipe's own group");
    }
    check_value(&source.value, problems);
    if let Some(dead_letter) = &spec.dead_letter {
        problems.check("spec.deadLetter.topic", checks::topic(&dead_letter.topic));
        if subscribes_to(&source.topics, &dead_letter.topic) {
            problems.add(
                "spec.deadLetter.topic",
                "is among `source.topics`, so the Pipe would read its own dead letters",
            );
        }
    }
}

fn check_value(value: &ValueSource, problems: &mut Problems) {
    use Format::{Auto, Avro, Json, Protobuf};
    let settings: [(&str, bool, &[Format]); 5] = [
        ("fallback", value.fallback.is_some(), &[Auto]),
        ("readerSchema", value.reader_schema.is_some(), &[Auto, Avro, Protobuf, Json]),
        ("unwrap", value.unwrap.is_some(), &[Auto, Avro, Protobuf, Json]),
        ("messageType", value.message_type.is_some(), &[Auto, Protobuf]),
        ("validate", value.validate, &[Auto, Json]),
    ];
    for (field, is_set, formats) in settings {
        if is_set && !formats.contains(&value.format) {
            problems.add(
                format!("spec.source.value.{field}"),
                format!("has no effect with `format: {:?}`", value.format),
            );
        }
    }
    if let Some(reader) = &value.reader_schema {
        if reader.subject.is_empty() {
            problems.add("spec.source.value.readerSchema.subject", "must not be empty");
        }
        problems.check("spec.source.value.readerSchema.version", checks::not_zero(reader.version));
    }
}
