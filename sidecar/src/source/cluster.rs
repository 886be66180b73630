//! Questions to Kafka, and commits. Each blocks until it has an answer or times out.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use penstock_crds::StartAt;
use penstock_net::Failure;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext},
    error::{KafkaError, KafkaResult},
};

use super::{
    commit_metadata::{CommitMetadata, LogId, digest},
    topics::Topics,
};
use crate::kafka::{self, classify};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const IDS_WITHIN: Duration = Duration::from_secs(2);

/// A topic's name and a partition's number.
pub type TopicPartition = (String, i32);
pub type Offsets = BTreeMap<TopicPartition, i64>;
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

pub struct Cluster<'a, C: ConsumerContext>(pub &'a BaseConsumer<C>);

pub fn classified<T>(result: KafkaResult<T>) -> Result<T, Failure> {
    result.map_err(|error| classify(&error))
}

pub fn list_of<'a>(
    partitions: impl IntoIterator<Item = (&'a TopicPartition, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in partitions {
        list.add_partition(topic, *partition).set_offset(offset).expect("offsets are not negative");
    }
    list
}

pub fn partitions_in(list: &TopicPartitionList) -> Vec<TopicPartition> {
    list.elements()
        .iter()
        .map(|element| (element.topic().to_owned(), element.partition()))
        .collect()
}

/// Leaves out the partitions for which the answer is no offset.
pub fn offsets_in(list: &TopicPartitionList) -> Result<Offsets, Failure> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        classified(element.error())?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert((element.topic().to_owned(), element.partition()), offset);
        }
    }
    Ok(offsets)
}

impl<C: ConsumerContext> Cluster<'_, C> {
    /// Fails if a topic that is named outright is missing.
    pub fn partitions(&self, topics: &Topics) -> Result<Vec<TopicPartition>, Failure> {
        let listing = self.list(topics)?;
        listing.require(|_| true).map(|()| listing.partitions)
    }

    pub fn list(&self, topics: &Topics) -> Result<Listing, Failure> {
        let all = topics.has_pattern().then_some(None);
        let (mut partitions, mut unreadable) = (Vec::new(), Vec::new());
        for name in topics.names().map(Some).chain(all) {
            let metadata = classified(self.0.fetch_metadata(name, TIMEOUT))?;
            for topic in metadata.topics().iter().filter(|topic| topics.matches(topic.name())) {
                if let Some(error) = topic.error().filter(|_| name.is_some()) {
                    let failure = classify(&KafkaError::MetadataFetch(error.into()));
                    let message = format!("cannot read {}: {}", topic.name(), failure.message);
                    unreadable.push((topic.name().to_owned(), Failure { message, ..failure }));
                    continue;
                }
                partitions.extend(
                    topic
                        .partitions()
                        .iter()
                        .map(|partition| (topic.name().to_owned(), partition.id())),
                );
            }
        }
        partitions.sort();
        partitions.dedup();
        Ok(Listing { partitions, unreadable })
    }

    /// A digest of the cluster's id, or nothing if it has none. It is known once any broker has listed a topic.
    pub fn id(&self) -> String {
        let id = self.0.client().fetch_cluster_id(TIMEOUT).filter(|id| !id.is_empty());
        id.as_deref().map(digest).unwrap_or_default()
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
        let ids = kafka::topic_ids(self.0.client(), &Vec::from_iter(topics), timeout)?;
        let cluster = self.0.client().fetch_cluster_id(timeout).unwrap_or_default();
        let ids = ids.into_iter().filter(|_| !cluster.is_empty());
        Ok(ids.map(|(topic, id)| (topic, LogId::new(&cluster, id))).collect())
    }

    /// Leaves out the partitions that have no commit.
    pub fn committed(&self, partitions: &[TopicPartition]) -> Result<Commits, Failure> {
        if partitions.is_empty() {
            return Ok(Commits::new());
        }
        let asked = list_of(partitions.iter().map(|partition| (partition, Offset::Invalid)));
        let answer = classified(self.0.committed_offsets(asked, TIMEOUT))?;
        let with_metadata = |(partition, offset): (TopicPartition, i64)| {
            let element = answer.find_partition(&partition.0, partition.1);
            let metadata =
                CommitMetadata::parse(element.as_ref().map_or("", |element| element.metadata()))?;
            Ok((partition, Commit { offset, metadata }))
        };
        offsets_in(&answer)?.into_iter().map(with_metadata).collect()
    }

    /// A time after a partition's last record stands for its end. The end is that of committed transactions.
    pub fn offsets_at(
        &self,
        partitions: &[TopicPartition],
        place: StartAt,
    ) -> Result<Offsets, Failure> {
        if partitions.is_empty() {
            return Ok(Offsets::new());
        }
        let (mut offsets, query) = match place {
            StartAt::Earliest => (Offsets::new(), Offset::Beginning),
            StartAt::Latest => (Offsets::new(), Offset::End),
            // The ends come first, so that a record written between the two questions is not passed over.
            StartAt::Time(time) => (
                self.offsets_at(partitions, StartAt::Latest)?,
                Offset::Offset(time.as_millisecond().max(0)),
            ),
        };
        let asked = list_of(partitions.iter().map(|partition| (partition, query)));
        offsets.extend(offsets_in(&classified(self.0.offsets_for_times(asked, TIMEOUT))?)?);
        match offsets.len() < partitions.len() {
            true => {
                Err(Failure::outage("KafkaUnavailable", "Kafka gave no offset for a partition"))
            }
            false => Ok(offsets),
        }
    }

    /// librdkafka calls it a success if any of the partitions is committed.
    pub fn commit(&self, commits: &Commits) -> Result<(), Failure> {
        let mut list = TopicPartitionList::with_capacity(commits.len());
        for ((topic, partition), commit) in commits {
            let mut element = list.add_partition(topic, *partition);
            classified(element.set_offset(Offset::Offset(commit.offset)))?;
            element.set_metadata(commit.metadata.to_metadata());
        }
        classified(self.0.commit(&list, CommitMode::Sync)).map_err(|failure| Failure {
            message: format!("cannot commit offsets: {}", failure.message),
            ..failure
        })
    }
}
