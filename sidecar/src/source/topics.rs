//! The topics that a source names, outright or by pattern.

use penstock_net::Failure;
use regex::Regex;

#[derive(Clone)]
pub struct Topics(Vec<Entry>);

#[derive(Clone)]
enum Entry {
    Name(String),
    Pattern(Regex),
}

impl Topics {
    pub fn new(entries: &[String]) -> Result<Self, Failure> {
        // Anchored at both ends, since one group protocol matches whole names and the other any part.
        let entry = |entry: &String| match entry.strip_prefix('^') {
            Some(pattern) => Regex::new(&format!("^({pattern})$")).map(Entry::Pattern),
            None => Ok(Entry::Name(entry.clone())),
        };
        let invalid = |_| {
            Failure::misconfiguration(
                "TopicInvalid",
                "a topic pattern is invalid",
                "correct source.topics",
            )
        };
        entries.iter().map(entry).collect::<Result<_, _>>().map(Self).map_err(invalid)
    }

    pub fn subscription(&self) -> Vec<&str> {
        self.0.iter().map(Entry::as_str).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|entry| matches!(entry, Entry::Name(_))).map(Entry::as_str)
    }

    pub fn has_pattern(&self) -> bool {
        self.names().count() < self.0.len()
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.0.iter().any(|entry| entry.matches(topic))
    }

    pub fn without_patterns(&self) -> Self {
        Self(self.names().map(|name| Entry::Name(name.into())).collect())
    }

    /// The entries that select this topic.
    pub fn selecting(&self, topic: &str) -> Self {
        Self(self.0.iter().filter(|entry| entry.matches(topic)).cloned().collect())
    }
}

impl Entry {
    fn as_str(&self) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Pattern(pattern) => pattern.as_str(),
        }
    }

    fn matches(&self, topic: &str) -> bool {
        match self {
            Self::Name(name) => name == topic,
            Self::Pattern(pattern) => pattern.is_match(topic),
        }
    }
}
