//! A consumer's questions to Kafka, and its commits. Each blocks until it has an answer or times out, so they are for
//! another thread than the one that polls.

use std::{collections::BTreeMap, ops::Range, sync::Arc, task::Waker, time::Duration};

use penstock_crds::StartAt;
use penstock_net::Failure;
use rdkafka::{
    Offset, TopicPartitionList,
    bindings::rd_kafka_t,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
};

use crate::{
    ConsumerSettings, Offsets, TopicPartition, admin,
    classify::{classified, classify},
    context::Context,
};

pub const TIMEOUT: Duration = Duration::from_secs(10);

/// The partitions whose offsets were not committed, and why.
pub type CommitFailures = BTreeMap<TopicPartition, Failure>;

#[derive(Clone)]
pub struct Client(Arc<BaseConsumer<Context>>);

pub struct Topic {
    pub name: String,
    pub partitions: Vec<i32>,
    pub failure: Option<Failure>,
}

pub(crate) fn list_of<'a>(
    partitions: impl IntoIterator<Item = (&'a TopicPartition, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in partitions {
        list.add_partition(topic, *partition).set_offset(offset).expect("offsets are not negative");
    }
    list
}

/// Leaves out the partitions for which the answer is no offset.
pub(crate) fn offsets_in(list: &TopicPartitionList) -> Result<Offsets, Failure> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        classified(element.error())?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert((element.topic().to_owned(), element.partition()), offset);
        }
    }
    Ok(offsets)
}

impl Client {
    pub(crate) fn new(settings: &ConsumerSettings<'_>, waker: Waker) -> Result<Self, Failure> {
        let context =
            Context::new(settings.connection, settings.secrets, settings.runtime.clone())?;
        let context =
            if settings.is_silent { context.silent() } else { context.in_group(settings.group) };
        let mut consumer: BaseConsumer<_> =
            classified(settings.config()?.create_with_context(context))?;
        consumer.set_nonempty_callback(move || waker.wake_by_ref());
        Ok(Self(Arc::new(consumer)))
    }

    pub(crate) fn inner(&self) -> &BaseConsumer<Context> {
        &self.0
    }

    pub(crate) fn native(&self) -> *mut rd_kafka_t {
        self.0.client().native_ptr()
    }

    pub(crate) fn context(&self) -> &Context {
        self.0.context()
    }

    /// In the background, since the token endpoint may be slow.
    pub(crate) fn renew_token(&self) {
        let consumer = Arc::downgrade(&self.0);
        self.context().fetch_token(move |token| {
            if let Some(consumer) = consumer.upgrade() {
                admin::set_token(
                    consumer.client(),
                    token.inspect_err(|it| consumer.context().note(it.clone())),
                );
            }
        });
    }

    pub(crate) fn cached_watermarks(
        &self,
        (topic, partition): &TopicPartition,
    ) -> Option<Range<i64>> {
        admin::cached_watermarks(self.0.client(), topic, *partition)
    }

    pub(crate) fn assignment(&self) -> Result<Vec<TopicPartition>, Failure> {
        let list = classified(self.0.assignment())?;
        Ok(list.elements().iter().map(|it| (it.topic().to_owned(), it.partition())).collect())
    }

    /// What last went wrong with the connection. librdkafka never says that it is over: see `clear_failure`.
    pub fn failure(&self) -> Option<Failure> {
        self.context().failure()
    }

    /// For when a broker has answered.
    pub fn clear_failure(&self) {
        self.context().clear();
    }

    /// Kafka's own errors do not say which group or topic they deny, so a failed call should go through this.
    pub fn explain(&self, failure: Failure) -> Failure {
        self.context().explain(failure)
    }

    /// After a denial, asks which of the `named` and the assigned topics may not be read. It blocks only then.
    pub fn review_denial<'a>(&self, named: impl Iterator<Item = &'a str>) {
        self.context().review_denial(&self.0, named);
    }

    /// The one that is named, or all.
    pub fn topics(&self, name: Option<&str>, timeout: Duration) -> Result<Vec<Topic>, Failure> {
        let metadata = classified(self.0.fetch_metadata(name, timeout))?;
        let topics = metadata.topics().iter().map(|topic| Topic {
            name: topic.name().into(),
            partitions: topic.partitions().iter().map(|partition| partition.id()).collect(),
            failure: topic.error().map(|error| classify(&KafkaError::MetadataFetch(error.into()))),
        });
        Ok(topics.collect())
    }

    /// It is known once any broker has listed a topic, if the cluster has one.
    pub fn cluster_id(&self, timeout: Duration) -> Option<String> {
        self.0.client().fetch_cluster_id(timeout).filter(|id| !id.is_empty())
    }

    /// A topic that is made anew has another id. Those that are missing, or too old to have one, are left out.
    pub fn topic_ids(
        &self,
        topics: &[&str],
        timeout: Duration,
    ) -> Result<BTreeMap<String, u128>, Failure> {
        let described = admin::describe_topics(self.0.client(), None, topics, false, timeout)?;
        Ok(described.into_iter().filter_map(|topic| Some((topic.name, topic.id?))).collect())
    }

    /// A topic that does not exist is not.
    pub fn is_compacted(&self, topic: &str) -> Result<bool, Failure> {
        admin::is_compacted(self.0.client(), topic, TIMEOUT)
    }

    /// A group that does not exist has none.
    pub fn group_has_members(&self, group: &str) -> Result<bool, Failure> {
        admin::group_has_members(self.0.client(), group, TIMEOUT)
    }

    /// Each partition's committed offset and its metadata. Those that have none are left out.
    pub fn committed(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, (i64, String)>, Failure> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let asked = list_of(partitions.iter().map(|partition| (partition, Offset::Invalid)));
        let answer = classified(self.0.committed_offsets(asked, TIMEOUT))?;
        let with_metadata = |(partition, offset): (TopicPartition, i64)| {
            let metadata =
                answer.find_partition(&partition.0, partition.1).map(|it| it.metadata().to_owned());
            (partition, (offset, metadata.unwrap_or_default()))
        };
        Ok(offsets_in(&answer)?.into_iter().map(with_metadata).collect())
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

    /// Commits offsets, each with its metadata. A broker may take some and refuse others.
    pub fn commit<'a>(
        &self,
        commits: impl IntoIterator<Item = (&'a TopicPartition, i64, String)>,
    ) -> CommitFailures {
        let (mut list, mut partitions) = (TopicPartitionList::new(), Vec::new());
        for (partition, offset, metadata) in commits {
            let mut element = list.add_partition(&partition.0, partition.1);
            element.set_offset(Offset::Offset(offset)).expect("offsets are not negative");
            element.set_metadata(metadata);
            partitions.push(partition);
        }
        let errors = admin::commit(self.0.client(), &list);
        let failure = |code| {
            let failure = self.explain(classify(&KafkaError::ConsumerCommit(code)));
            Failure { message: format!("cannot commit offsets: {}", failure.message), ..failure }
        };
        partitions
            .into_iter()
            .filter_map(|it| Some((it.clone(), failure(errors.of(it)?))))
            .collect()
    }
}
