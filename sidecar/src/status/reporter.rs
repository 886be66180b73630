//! Says how the consumer stands: in the log when something changes, and in the view that `/status` serves.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use penstock_crds::report::{PartitionReport, RecordPosition, Stuck};
use penstock_kafka::{Offsets, TopicPartition};
use penstock_net::{Class, Failure};

use super::{SharedView, stuck};
use crate::{
    metrics::Metrics,
    offsets::counted,
    progress::{Partition, Progress, Stall},
    record::{Assignment, Position},
};

/// An outage that is over sooner is an everyday retry.
const OUTAGE_GRACE: Duration = Duration::from_secs(2);
const REMIND_EVERY: Duration = Duration::from_secs(300);
/// The logs' ends are looked up every few seconds. Older ones no longer give the lag.
const ENDS_LAST: Duration = Duration::from_secs(20);
const RATE_OVER: Duration = Duration::from_secs(10);

/// What tells one stall from another in the log: its reason, its sink, and for a bad record, that record.
type Identity = (&'static str, Option<usize>, Option<(String, i32, i64)>);

pub struct Reporter {
    sink_names: Vec<String>,
    metrics: Arc<Metrics>,
    view: SharedView,
    joined: bool,
    firsts: Offsets,
    ends: Offsets,
    ends_found_at: Option<Instant>,
    /// From planning or a metadata poll.
    source: Option<(Failure, Instant)>,
    no_dead_letters: Option<(Failure, Instant)>,
    connection_failing_since: Option<Instant>,
    logged: BTreeMap<Identity, Instant>,
    /// Counts of records with an outcome, the oldest first.
    samples: VecDeque<(Instant, u64)>,
    /// One moment by both clocks, so that a `since` never wavers.
    epoch: (Instant, Timestamp),
}

impl Reporter {
    pub fn new(
        sink_names: Vec<String>,
        metrics: Arc<Metrics>,
        view: SharedView,
        now: Instant,
    ) -> Self {
        Self {
            sink_names,
            metrics,
            view,
            joined: false,
            firsts: Offsets::new(),
            ends: Offsets::new(),
            ends_found_at: None,
            source: None,
            no_dead_letters: None,
            connection_failing_since: None,
            logged: BTreeMap::new(),
            samples: VecDeque::new(),
            epoch: (now, Timestamp::now()),
        }
    }

    pub fn has_joined(&self) -> bool {
        self.joined
    }

    pub fn count_failure(&self, stage: &'static str, failure: &Failure) {
        self.metrics.failed(stage, failure.class);
    }

    pub fn assigned(&mut self, partitions: usize) {
        self.joined = true;
        if partitions > 0 {
            tracing::info!("assigned {}", counted(partitions, "partition"));
        }
    }

    pub fn draining(&self, partitions: usize) {
        if partitions > 0 {
            tracing::info!("draining {} for a rebalance", counted(partitions, "partition"));
        }
    }

    pub fn gave_up(&self, partitions: usize, unfinished: usize, lost: bool) {
        if partitions == 0 {
            return;
        }
        self.metrics.unfinished_drains.inc_by(unfinished as u64);
        let partitions = counted(partitions, "partition");
        match (lost, unfinished) {
            (true, _) => {
                tracing::warn!("lost {partitions}: the group has moved on without this sidecar")
            }
            (_, 0) => tracing::info!("drained {partitions}"),
            _ => tracing::warn!(
                "{unfinished} of {partitions} could not be drained by the deadline: some records will be sent again"
            ),
        }
    }

    pub fn missed(&self, assignment: &Assignment, offsets: Range<i64>) {
        let offsets = self.count_missed(assignment, offsets);
        tracing::error!("retention removed {offsets} before they were read");
    }

    pub fn skipped_batch(&self, assignment: &Assignment, offsets: Range<i64>) {
        let offsets = self.count_missed(assignment, offsets);
        tracing::error!("passed over {offsets}, as requested: their record batch cannot be read");
    }

    /// Returns the offsets in words, for the log.
    fn count_missed(&self, assignment: &Assignment, Range { start, end }: Range<i64>) -> String {
        let Assignment { topic, partition, .. } = assignment;
        self.metrics.missed_offsets.inc_by((end - start) as u64);
        format!("offsets {start} to {} of {topic} partition {partition}", end - 1)
    }

    pub fn log_was_reset(&self, (topic, partition): &TopicPartition) {
        self.metrics.log_resets.inc();
        tracing::error!(
            "{topic} partition {partition} was recreated or truncated, and what was unread is gone; going on from its earliest record"
        );
    }

    pub fn source_fails(&mut self, failure: Option<Failure>, now: Instant) {
        failure.iter().for_each(|failure| self.metrics.failed("source", failure.class));
        let since = self.source.take().map_or(now, |(_, since)| since);
        self.source = failure.map(|failure| (failure, since));
    }

    pub fn dead_letters_would_fail(&mut self, failure: Option<Failure>, now: Instant) {
        let since = self.no_dead_letters.take().map_or(now, |(_, since)| since);
        self.no_dead_letters = failure.map(|failure| (failure, since));
    }

    pub fn log_bounds(&mut self, firsts: Option<Offsets>, ends: Offsets, now: Instant) {
        firsts.into_iter().for_each(|firsts| self.firsts = firsts);
        (self.ends, self.ends_found_at) = (ends, Some(now));
    }

    /// Whether each partition has been fetched up to the end that its log was last seen to have.
    pub fn has_fetched_all(&self, progress: &Progress) -> bool {
        self.joined
            && progress.partitions().all(|partition| {
                let key = partition.assignment.topic_partition();
                let next = partition.fetched.next_offset().or(self.firsts.get(&key).copied());
                self.ends.get(&key).is_some_and(|&end| Some(end) <= next)
            })
    }

    pub fn is_caught_up(&self, progress: &Progress) -> bool {
        self.joined
            && progress.partitions().all(|partition| self.report_of(partition, true).lag == Some(0))
    }

    /// The next consumer has not been made yet.
    pub fn between_consumers(&self, failure: Failure) {
        tracing::warn!(class = failure.class.name(), reason = failure.reason, "{failure}");
        let stuck = self.stuck(&Stall { failure, since: self.epoch.0, sink: None, record: None });
        let mut view = self.view.lock();
        (view.taken_at, view.joined, view.stuck) = (Some(self.epoch.0), false, vec![stuck]);
        view.lag = None;
    }

    pub fn publish(
        &mut self,
        progress: &Progress,
        connection: Option<Failure>,
        commit: Option<(Failure, Instant)>,
        is_ending: bool,
        now: Instant,
    ) {
        let of_source = |(failure, since)| Stall { failure, since, sink: None, record: None };
        let lasts = |stall: &Stall| {
            stall.failure.class != Class::Outage || now - stall.since >= OUTAGE_GRACE
        };
        // The connection's failure is logged where it arises, and it explains the source's other failures better.
        self.connection_failing_since =
            connection.as_ref().and(self.connection_failing_since.or(Some(now)));
        let connection = connection.zip(self.connection_failing_since);
        let symptom = self.source.clone().or(commit).filter(|_| connection.is_none());
        let mut stalls: Vec<_> =
            progress.stalls().into_iter().chain(symptom.map(of_source)).filter(lasts).collect();
        // A dead letter that is really held up says more, and names its record.
        let is_foreseen = |(failure, _): &(Failure, _)| {
            stalls.iter().all(|stall| stall.failure.reason != failure.reason)
        };
        let foreseen = self.no_dead_letters.clone().filter(is_foreseen);
        stalls.extend(foreseen.map(of_source));
        self.log_changes(&stalls, is_ending, now);
        stalls.extend(connection.map(of_source).filter(lasts));
        let rate = self.rate(now);
        // A lag of 0 says that all is well, so none is given from ends that Kafka has not lately confirmed.
        let failing_since = [self.connection_failing_since, self.source.as_ref().map(|it| it.1)];
        let knows_ends = self.ends_found_at.is_some_and(|at| {
            let outdates = |since: Instant| since > at && now - since >= OUTAGE_GRACE;
            now - at < ENDS_LAST && !failing_since.into_iter().flatten().any(outdates)
        });
        let partitions: Vec<_> =
            progress.partitions().map(|partition| self.report_of(partition, knows_ends)).collect();
        let lag = partitions.iter().map(|partition| partition.lag).sum::<Option<u64>>();
        let stuck = stalls.iter().map(|stall| self.stuck(stall)).collect();
        let mut view = self.view.lock();
        (view.taken_at, view.joined, view.rate) = (Some(now), self.joined, rate);
        view.lag = lag.filter(|_| self.joined && knows_ends);
        (view.partitions, view.stuck, view.buffered_bytes) =
            (partitions, stuck, progress.buffered_bytes());
    }

    fn report_of(&self, partition: &Partition, knows_ends: bool) -> PartitionReport {
        let key = partition.assignment.topic_partition();
        let settled = partition.settled().max(self.firsts.get(&key).copied());
        let end = partition.fetched.next_offset().max(self.ends.get(&key).copied());
        let lag = (knows_ends && self.ends.contains_key(&key))
            .then(|| (end.unwrap_or(0) - settled.unwrap_or(0)).max(0) as u64);
        PartitionReport {
            topic: key.0,
            partition: key.1,
            settled: partition.settled().or(settled).unwrap_or(0),
            lag,
        }
    }

    fn rate(&mut self, now: Instant) -> f64 {
        let total = self.metrics.total();
        self.samples.push_back((now, total));
        while self.samples.pop_front_if(|(at, _)| now - *at > RATE_OVER).is_some() {}
        let (then, before) = self.samples[0];
        (total - before) as f64 / (now - then).as_secs_f64().max(1.0)
    }

    fn stuck(&self, stall: &Stall) -> Stuck {
        let since = self.epoch.1 + stall.since.saturating_duration_since(self.epoch.0);
        Stuck {
            sink: self.sink_name(stall.sink).map(String::from),
            record: stall.record.clone().map(|Position { topic, partition, offset }| {
                RecordPosition { topic, partition, offset }
            }),
            ..stuck(&stall.failure, since)
        }
    }

    fn log_changes(&mut self, stalls: &[Stall], is_ending: bool, now: Instant) {
        let mut logged = BTreeMap::new();
        for Stall { failure, sink, record, .. } in stalls {
            let blamed = record.as_ref().filter(|_| failure.class == Class::BadRecord);
            let identity = (
                failure.reason,
                *sink,
                blamed.map(|it| (it.topic.clone(), it.partition, it.offset)),
            );
            let earlier = self.logged.remove(&identity).filter(|&at| now - at < REMIND_EVERY);
            logged.entry(identity).or_insert_with(|| {
                earlier.unwrap_or_else(|| {
                    let waiting = record
                        .as_ref()
                        .map(|record| format!("waiting at {record}: "))
                        .unwrap_or_default();
                    let (class, reason, sink) =
                        (failure.class.name(), failure.reason, self.sink_name(*sink));
                    tracing::warn!(class, reason, sink, "{waiting}{failure}");
                    now
                })
            });
        }
        let is_clear = logged.is_empty() && self.connection_failing_since.is_none();
        // When the engine ends, its stalls go without having been mended.
        if is_clear && !self.logged.is_empty() && !is_ending {
            tracing::info!("nothing is waiting any more");
        }
        self.logged = logged;
    }

    fn sink_name(&self, sink: Option<usize>) -> Option<&str> {
        sink.map(|sink| self.sink_names[sink].as_str())
    }
}
