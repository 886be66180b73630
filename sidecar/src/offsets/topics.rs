//! The topics that a source names, outright or by pattern.

use std::collections::BTreeSet;

use penstock_manifest::topic_pattern;
use penstock_net::Failure;
use regex::Regex;

use super::pattern;

#[derive(Clone, Default)]
pub struct Topics(Vec<Entry>);

#[derive(Clone)]
struct Entry {
    written: String,
    pattern: Option<Regex>,
}

impl Topics {
    pub fn new(entries: &[String]) -> Result<Self, Failure> {
        let entry = |written: &String| {
            let pattern = written.starts_with('^').then(|| topic_pattern(written)).transpose();
            let pattern = pattern.map_err(|_| invalid(written, "is invalid", "correct it"))?;
            Ok(Entry { written: written.clone(), pattern })
        };
        entries.iter().map(entry).collect::<Result<_, _>>().map(Self)
    }

    /// As the manifest has them.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|entry| entry.written.as_str())
    }

    /// As librdkafka must be given them. Under the consumer group protocol, patterns are `for_broker` to match.
    pub fn subscription(&self, for_broker: bool) -> Result<BTreeSet<String>, Failure> {
        let subscribed = |Entry { written, pattern }: &Entry| match pattern {
            Some(regex) => pattern::portable(regex.as_str(), for_broker).ok_or_else(|| {
                invalid(written, "has a one-sided word boundary, which Kafka lacks", r"write \b")
            }),
            None => Ok(written.clone()),
        };
        self.0.iter().map(subscribed).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries().filter(|entry| !entry.starts_with('^'))
    }

    pub fn has_pattern(&self) -> bool {
        self.names().count() < self.0.len()
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.selecting(topic).next().is_some()
    }

    pub fn without_patterns(&self) -> Self {
        Self(self.0.iter().filter(|entry| entry.pattern.is_none()).cloned().collect())
    }

    /// The entries that select this topic.
    pub fn selecting(&self, topic: &str) -> impl Iterator<Item = &str> {
        let selects = move |entry: &&Entry| match &entry.pattern {
            Some(pattern) => pattern.is_match(topic),
            None => entry.written == topic,
        };
        self.0.iter().filter(selects).map(|entry| entry.written.as_str())
    }
}

fn invalid(pattern: &str, why: &str, fix: &str) -> Failure {
    Failure::misconfiguration("TopicInvalid", format!("the topic pattern {pattern} {why}"), fix)
}
