//! Questions to Kafka about a Pipe's topics and commits. Each blocks until it has an answer or times out.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use penstock_crds::StartAt;
use penstock_kafka::{Client, CommitFailures, Offsets, TIMEOUT, TopicPartition};
use penstock_net::{Class, Failure};

use super::{
    commit_metadata::{CommitMetadata, LogId, digest},
    topics::Topics,
};

/// Longer than a quiet consumer's fetch, behind which the question may wait.
const IDS_WITHIN: Duration = Duration::from_secs(5);

/// By topic.
pub type LogIds = BTreeMap<String, LogId>;
pub type Commits = BTreeMap<TopicPartition, Commit>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commit {
    pub offset: i64,
    pub metadata: CommitMetadata,
}

/// What exists of some topics.
#[derive(Default)]
pub struct Listing {
    pub partitions: Vec<TopicPartition>,
    /// The topics that are named outright and cannot be read, and why.
    pub unreadable: Vec<(String, Failure)>,
}

impl Listing {
    /// The topics that exist, and those of which Kafka does not say.
    pub fn may_exist(&self) -> impl Iterator<Item = &str> {
        let listed = self.partitions.chunk_by(|one, other| one.0 == other.0).map(|it| &it[0].0);
        let hidden = self.unreadable.iter().filter(|(_, why)| why.reason != "TopicMissing");
        listed.chain(hidden.map(|(topic, _)| topic)).map(String::as_str)
    }

    pub fn require(&self, is_needed: impl Fn(&str) -> bool) -> Result<(), Failure> {
        let lacking = self.unreadable.iter().find(|(topic, _)| is_needed(topic));
        lacking.map_or(Ok(()), |(_, failure)| Err(failure.clone()))
    }
}

pub struct Cluster<'a>(pub &'a Client);

impl Cluster<'_> {
    /// Fails if a topic that is named outright is missing.
    pub fn partitions(&self, topics: &Topics) -> Result<Vec<TopicPartition>, Failure> {
        let listing = self.list(topics)?;
        listing.require(|_| true).map(|()| listing.partitions)
    }

    pub fn list(&self, topics: &Topics) -> Result<Listing, Failure> {
        let all = topics.has_pattern().then_some(None);
        let (mut partitions, mut unreadable) = (Vec::new(), Vec::new());
        for name in topics.names().map(Some).chain(all) {
            for topic in self
                .0
                .topics(name, TIMEOUT)?
                .into_iter()
                .filter(|topic| topics.matches(&topic.name))
            {
                if let Some(failure) = topic.failure.filter(|_| name.is_some()) {
                    let message = format!("cannot read {}: {}", topic.name, failure.message);
                    unreadable.push((topic.name, Failure { message, ..failure }));
                } else {
                    partitions.extend(
                        topic
                            .partitions
                            .into_iter()
                            .map(|partition| (topic.name.clone(), partition)),
                    );
                }
            }
        }
        partitions.sort();
        partitions.dedup();
        Ok(Listing { partitions, unreadable })
    }

    /// Why dead letters could not be written to the topic, if it is missing or may not be seen.
    pub fn lacks_dead_letter_topic(&self, topic: &str) -> Result<Option<Failure>, Failure> {
        let failure = self.0.topics(Some(topic), TIMEOUT)?.pop().and_then(|topic| topic.failure);
        Ok(failure.filter(|it| it.class == Class::Misconfiguration).map(|failure| {
            let message = format!(
                "no dead letter could be written to {topic} (spec.deadLetter.topic), so the first bad record will hold its partition: {}",
                failure.message
            );
            let fix = "create the topic, and allow the Pipe to write to it";
            Failure::misconfiguration("DeadLetterFailed", message, fix)
        }))
    }

    /// A digest of the cluster's id, or nothing if it has none. It is known once any broker has listed a topic.
    pub fn id(&self) -> String {
        self.0.cluster_id(TIMEOUT).as_deref().map(digest).unwrap_or_default()
    }

    /// Not every broker can say, and reading goes on without them.
    pub fn log_ids_if_known(&self, partitions: &[TopicPartition]) -> LogIds {
        self.log_ids(partitions, IDS_WITHIN).unwrap_or_default()
    }

    pub fn log_ids(
        &self,
        partitions: &[TopicPartition],
        timeout: Duration,
    ) -> Result<LogIds, Failure> {
        if partitions.is_empty() {
            return Ok(LogIds::new());
        }
        let topics: BTreeSet<_> = partitions.iter().map(|(topic, _)| topic.as_str()).collect();
        let ids = self.0.topic_ids(&Vec::from_iter(topics), timeout)?;
        let cluster = self.0.cluster_id(timeout).unwrap_or_default();
        let ids = ids.into_iter().filter(|_| !cluster.is_empty());
        Ok(ids.map(|(topic, id)| (topic, LogId::new(&cluster, id))).collect())
    }

    /// Leaves out the partitions that have no commit.
    pub fn committed(&self, partitions: &[TopicPartition]) -> Result<Commits, Failure> {
        let parsed = |(partition, (offset, metadata)): (_, (_, String))| {
            Ok((partition, Commit { offset, metadata: CommitMetadata::parse(&metadata)? }))
        };
        self.0.committed(partitions)?.into_iter().map(parsed).collect()
    }

    pub fn offsets_at(
        &self,
        partitions: &[TopicPartition],
        place: StartAt,
    ) -> Result<Offsets, Failure> {
        self.0.offsets_at(partitions, place)
    }

    pub fn commit(&self, commits: &Commits) -> CommitFailures {
        self.0.commit(
            commits.iter().map(|(partition, it)| (partition, it.offset, it.metadata.to_metadata())),
        )
    }

    /// It fails unless every one is committed.
    pub fn commit_all(&self, commits: &Commits) -> Result<(), Failure> {
        self.commit(commits).into_values().next().map_or(Ok(()), Err)
    }
}
