//! The sidecar's only state: a versioned string in each offset commit's metadata.

use std::collections::BTreeMap;

use penstock_net::Failure;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const VERSION: u32 = 1;
/// More than a Pipe can list. With the notes they stay under a broker's default limit of 4 KiB.
const REMEMBERED_REQUESTS: usize = 80;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    /// Digests of the ids of requests applied to the partition, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    applied: Vec<String>,
    /// The id of the last replay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// Where the last redrive ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<i64>,
    /// By sink.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, String>,
    /// The topic that the offset counts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<LogId>,
}

/// Digests of a cluster's id and of a topic's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogId(String, String);

impl LogId {
    pub fn new(cluster: &str, topic: u128) -> Self {
        Self(digest(cluster), digest(&topic.to_string()))
    }

    pub fn replaces(&self, earlier: &Self) -> bool {
        !self.mirrors(earlier) && self.1 != earlier.1
    }

    /// A commit that was translated for another cluster still holds, though no other offset does.
    pub fn mirrors(&self, earlier: &Self) -> bool {
        self.0 != earlier.0
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<Rest> {
    penstock: u32,
    #[serde(flatten)]
    rest: Rest,
}

impl Bookmark {
    /// Metadata that another program wrote is no bookmark, and no error.
    pub fn parse(metadata: &str) -> Result<Self, Failure> {
        // Confluent's Python client adds a NUL to the metadata that it copies.
        let metadata = metadata.trim_end_matches('\0');
        let Ok(Versioned { penstock, rest }) =
            serde_json::from_str::<Versioned<serde_json::Value>>(metadata)
        else {
            return Ok(Self::default());
        };
        serde_json::from_value(rest).ok().filter(|_| penstock == VERSION).ok_or_else(|| {
            let message = format!("the group's offsets carry state of version {penstock}, which this release cannot read");
            Failure::misconfiguration("NewerState", message, "run the release that wrote them, or a later one")
        })
    }

    pub fn to_metadata(&self) -> String {
        serde_json::to_string(&Versioned { penstock: VERSION, rest: self })
            .expect("strings and numbers serialize")
    }

    pub fn has_applied(&self, request: &str) -> bool {
        self.applied.contains(&digest(request))
    }

    pub fn mark_applied(&mut self, request: &str) {
        self.applied.push(digest(request));
        self.applied.drain(..self.applied.len().saturating_sub(REMEMBERED_REQUESTS));
    }

    /// The partition's offsets now stand for other records, so ids must differ. As after any replay, the notes no
    /// longer vouch for offsets, but what they began is still finished.
    pub fn start_anew(&mut self, at: jiff::Timestamp) {
        self.replay = Some(format!("reset-{}", at.as_millisecond()));
    }
}

fn digest(text: &str) -> String {
    Sha256::digest(text)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_reads_and_writes_the_same() {
        let stored = r#"{"penstock":1,"applied":["ba7816bf8f01"],"replay":"abc","end":7,"notes":{"lake":"n"},"log":["c","t"]}"#;
        let bookmark = Bookmark::parse(stored).unwrap();
        assert!(bookmark.has_applied("abc") && !bookmark.has_applied("abd"));
        assert_eq!(
            (bookmark.replay.as_deref(), bookmark.end, &*bookmark.notes["lake"]),
            (Some("abc"), Some(7), "n")
        );
        assert_eq!(bookmark.to_metadata(), stored);
    }

    #[test]
    fn foreign_metadata_is_ignored_and_a_newer_version_is_refused() {
        for foreign in ["", "AQAAAYx", r#"{"other":1}"#] {
            assert_eq!(Bookmark::parse(foreign), Ok(Bookmark::default()));
        }
        assert_eq!(Bookmark::parse(r#"{"penstock":2}"#).unwrap_err().reason, "NewerState");
    }

    #[test]
    fn only_another_topic_on_the_same_cluster_replaces_a_log() {
        let replaces = |cluster, topic| LogId::new(cluster, topic).replaces(&LogId::new("a", 1));
        assert_eq!([replaces("a", 1), replaces("a", 2), replaces("b", 2)], [false, true, false]);
    }

    #[test]
    fn only_the_newest_requests_are_remembered() {
        let mut bookmark = Bookmark::default();
        (0..1000).for_each(|request| bookmark.mark_applied(&request.to_string()));
        assert!(bookmark.has_applied("920") && !bookmark.has_applied("919"));
        assert!(bookmark.to_metadata().len() < 1300);
    }
}
