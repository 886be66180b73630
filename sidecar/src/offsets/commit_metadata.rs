//! The sidecar's only state: a versioned string in each offset commit's metadata.

use std::{collections::BTreeMap, ops::RangeInclusive};

use penstock_crds::Request;
use penstock_net::Failure;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::topics::Topics;

const VERSION: u32 = 1;
/// More than a Pipe can list. With the checkpoints they stay under a broker's default limit of 4 KiB.
const REMEMBERED_REQUESTS: usize = 80;
/// The room that is left for `fates` beside a full `applied`. They also get the room that it does not use.
const LEAST_FATES: usize = 12;
/// `bodies` get the room that `applied` does not use, within these bounds.
const REMEMBERED_BODIES: RangeInclusive<usize> = 2..=16;
/// The digits of an entry of `bodies` that stand for the id.
const ID_DIGITS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitMetadata {
    /// Digests of the ids of requests applied to the partition, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    applied: Vec<String>,
    /// The id of the last replay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// Where the last redrive ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<i64>,
    /// What two-phase sinks need to recover the partition, by sink.
    #[serde(rename = "notes", skip_serializing_if = "BTreeMap::is_empty")]
    pub checkpoints: BTreeMap<String, String>,
    /// The topic that the offset counts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<LogId>,
    /// Of skips and of refused requests, by digest, the oldest first. Kept apart, so that none pushes a replay out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fates: Vec<(String, Fate)>,
    /// For the newest requests, the oldest first: a digest of the id, and one of what it asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bodies: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved: Option<Move>,
    /// A digest of `source.topics`, once `startAt: Latest` has had its effect on all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// The skip's record is dropped when it comes, so it has been once the commit is past it.
    #[serde(rename = "w")]
    Skipping,
    #[serde(rename = "s")]
    Skipped,
    /// The partition was past the skip's record when it first heard of the skip.
    #[serde(rename = "p")]
    Past,
    #[serde(rename = "r")]
    Refused,
}

/// What the last replay did to the partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    request: String,
    /// In offsets, and negative if it went back.
    pub by: i64,
    /// The partition had no offset, so `by` counts from its first record.
    #[serde(rename = "first")]
    pub from_first: bool,
}

/// Digests of a cluster's id and of a topic's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogId(String, String);

impl LogId {
    pub fn new(cluster: &str, topic: u128) -> Self {
        Self(digest(cluster), digest(&topic.to_string()))
    }

    pub fn cluster(&self) -> &str {
        &self.0
    }

    pub fn topic(&self) -> &str {
        &self.1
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

impl CommitMetadata {
    /// Metadata that another program wrote counts as empty, and is no error.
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
        self.trim();
    }

    pub fn fate(&self, request: &str) -> Option<Fate> {
        let request = digest(request);
        self.fates.iter().find(|(it, _)| *it == request).map(|&(_, fate)| fate)
    }

    pub fn set_fate(&mut self, request: &str, fate: Fate) {
        let request = digest(request);
        match self.fates.iter_mut().find(|(it, _)| *it == request) {
            Some((_, earlier)) => *earlier = fate,
            None => self.fates.push((request, fate)),
        }
        self.trim();
    }

    fn trim(&mut self) {
        let spare = REMEMBERED_REQUESTS.saturating_sub(self.applied.len());
        let bodies = spare.clamp(*REMEMBERED_BODIES.start(), *REMEMBERED_BODIES.end());
        self.bodies.drain(..self.bodies.len().saturating_sub(bodies));
        // A fate takes half as many bytes again as an applied request or a body.
        let room = LEAST_FATES + spare.saturating_sub(self.bodies.len()) * 2 / 3;
        while self.fates.len() > room {
            let ended = self.fates.iter().position(|&(_, fate)| fate != Fate::Skipping);
            self.fates.remove(ended.unwrap_or(0));
        }
    }

    /// Whether the request's id has been used for another skip or replay.
    pub fn knows_another_body(&self, request: &Request) -> bool {
        let body = body_of(request);
        self.body_for(&body).is_some_and(|known| *known != body)
    }

    /// An id's first body stands.
    pub fn note_body(&mut self, request: &Request) {
        let body = body_of(request);
        if self.body_for(&body).is_none() {
            self.bodies.push(body);
            self.trim();
        }
    }

    fn body_for(&self, body: &str) -> Option<&String> {
        self.bodies.iter().find(|known| known.starts_with(&body[..ID_DIGITS]))
    }

    pub fn move_by(&self, request: &str) -> Option<&Move> {
        self.moved.as_ref().filter(|moved| moved.request == digest(request))
    }

    pub fn mark_moved(&mut self, request: &str, by: i64, from_first: bool) {
        self.moved = Some(Move { request: digest(request), by, from_first });
    }

    pub fn has_started(&self, topics: &Topics) -> bool {
        self.started.as_ref().is_some_and(|started| *started == digest_of_all(topics))
    }

    pub fn mark_started(&mut self, topics: &Topics) {
        self.started = Some(digest_of_all(topics));
    }

    /// What a group that copies the offset must know, so that it carries out none of these requests a second time.
    pub fn for_successor<'a>(&self, requests: impl Iterator<Item = &'a str>) -> Self {
        let listed: Vec<_> = requests.map(digest).collect();
        Self {
            applied: self.applied.iter().filter(|it| listed.contains(it)).cloned().collect(),
            fates: self.fates.iter().filter(|(it, _)| listed.contains(it)).cloned().collect(),
            bodies: self.bodies.clone(),
            log: self.log.clone(),
            ..Self::default()
        }
    }

    /// The partition's offsets now stand for other records, so ids must differ. As after any replay, sinks'
    /// checkpoints no longer say which offsets are published, though a publication that one began is still finished. A skip must not drop one of the new records.
    pub fn start_anew(&mut self, at: jiff::Timestamp) {
        self.replay = Some(format!("reset-{}", at.as_millisecond()));
        for (_, fate) in self.fates.iter_mut().filter(|(_, fate)| *fate == Fate::Skipping) {
            *fate = Fate::Refused;
        }
    }
}

/// It names each field, so that one which a later release adds to requests changes no digest.
fn body_of(Request { id, skip, replay, .. }: &Request) -> String {
    let skip = skip.iter().map(|it| format!("{} {} {}", it.topic, it.partition, it.offset));
    let body: String = skip.chain(replay.iter().map(|it| it.from.to_string())).collect();
    format!("{}{}", &digest(id)[..ID_DIGITS], &digest(&body)[..4])
}

fn digest_of_all(topics: &Topics) -> String {
    digest(&Vec::from_iter(topics.entries()).join("\n"))
}

pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_reads_and_writes_the_same() {
        let stored = r#"{"penstock":1,"applied":["ba7816bf8f01"],"replay":"abc","end":7,"notes":{"lake":"n"},"log":["c","t"]}"#;
        let metadata = CommitMetadata::parse(stored).unwrap();
        assert!(metadata.has_applied("abc") && !metadata.has_applied("abd"));
        assert_eq!(
            (metadata.replay.as_deref(), metadata.end, &*metadata.checkpoints["lake"]),
            (Some("abc"), Some(7), "n")
        );
        assert_eq!(metadata.to_metadata(), stored);
    }

    #[test]
    fn foreign_metadata_is_ignored_and_a_newer_version_is_refused() {
        for foreign in ["", "AQAAAYx", r#"{"other":1}"#] {
            assert_eq!(CommitMetadata::parse(foreign), Ok(CommitMetadata::default()));
        }
        assert_eq!(CommitMetadata::parse(r#"{"penstock":2}"#).unwrap_err().reason, "NewerState");
    }

    #[test]
    fn only_another_topic_on_the_same_cluster_replaces_a_log() {
        let replaces = |cluster, topic| LogId::new(cluster, topic).replaces(&LogId::new("a", 1));
        assert_eq!([replaces("a", 1), replaces("a", 2), replaces("b", 2)], [false, true, false]);
    }

    #[test]
    fn only_the_newest_requests_are_remembered() {
        let mut metadata = CommitMetadata::default();
        (0..1000).for_each(|request| metadata.mark_applied(&request.to_string()));
        assert!(metadata.has_applied("920") && !metadata.has_applied("919"));
        assert!(metadata.to_metadata().len() < 1300);
    }

    #[test]
    fn skips_push_out_no_replay_and_leave_the_notes_their_room() {
        for replays in [1, 40, 80] {
            let mut metadata =
                CommitMetadata { log: Some(LogId::new("c", 1)), ..CommitMetadata::default() };
            metadata.set_fate("waiting", Fate::Skipping);
            (0..256).for_each(|skip| metadata.set_fate(&format!("skip-{skip}"), Fate::Skipped));
            (0..replays).for_each(|replay| metadata.mark_applied(&replay.to_string()));
            let request = |id: usize| Request { id: id.to_string(), ..Request::default() };
            (0..256).for_each(|id| metadata.note_body(&request(id)));
            metadata.replay = Some("r".repeat(63));
            metadata.mark_moved("0", i64::MIN, false);
            metadata.mark_started(&Topics::new(&[]).unwrap());
            assert!(metadata.has_applied("0") && metadata.fate("waiting") == Some(Fate::Skipping));
            assert!(metadata.to_metadata().len() < 1800);
            assert_eq!(CommitMetadata::parse(&metadata.to_metadata()), Ok(metadata));
        }
    }
}
