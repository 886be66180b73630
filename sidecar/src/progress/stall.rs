//! What is holding records up, in words for the log and for status.

use std::time::Instant;

use penstock_net::{Class, Failure};

use super::{DeadLetterSettings, Partition, Progress};
use crate::record::{Position, Record};

/// A failure that has lasted.
#[derive(Clone)]
pub(super) struct RetryState {
    pub failure: Failure,
    pub since: Instant,
    pub count: u32,
}

impl RetryState {
    pub fn after(earlier: Option<Self>, failure: Failure, now: Instant) -> Self {
        let earlier = earlier.filter(|earlier| earlier.failure.class == failure.class);
        let (since, count) = earlier.map_or((now, 0), |earlier| (earlier.since, earlier.count));
        Self { failure, since, count: count.saturating_add(1) }
    }

    fn trouble(&self, sink: Option<usize>, record: Option<&Record>) -> Stall {
        Stall {
            failure: self.failure.clone(),
            since: self.since,
            sink,
            record: record.map(read_at),
        }
    }
}

#[derive(Clone)]
pub struct Stall {
    pub failure: Failure,
    pub since: Instant,
    pub sink: Option<usize>,
    /// The oldest record that it holds up.
    pub record: Option<Position<String>>,
}

/// Why a bad record must hold its partition, if it may not become a dead letter after `run` others in a row.
pub(super) fn why_no_letter(
    settings: Option<DeadLetterSettings>,
    run: u32,
    failure: &Failure,
    record: &Record,
) -> Option<Failure> {
    let skip = || {
        let Position { topic, partition, offset } = read_at(record);
        let place = format!("{{topic: {topic}, partition: {partition}, offset: {offset}}}");
        format!(
            "skip the record by adding {{id: skip-{partition}-{offset}, skip: {place}}} to spec.requests"
        )
    };
    let or = |rest: String| {
        if failure.fix.is_empty() { rest } else { format!("{}, or {rest}", failure.fix) }
    };
    match settings {
        None => Some(failure.clone().with_fix(or(format!(
            "set spec.deadLetter.topic to put such records aside, or {}",
            skip()
        )))),
        Some(DeadLetterSettings { max_consecutive: Some(limit) }) if run >= limit => Some(
            Failure::new(
                Class::Misconfiguration,
                "TooManyBadRecords",
                format!(
                    "{limit} records in a row were dead letters, and so would the next be: {}",
                    failure.message
                ),
            )
            .with_fix(or(format!(
                "raise spec.deadLetter.maxConsecutive if these records are really bad, or {}",
                skip()
            ))),
        ),
        Some(_) => None,
    }
}

fn read_at(record: &Record) -> Position<String> {
    let assignment = &record.assignment;
    Position {
        topic: assignment.topic.clone(),
        partition: assignment.partition,
        offset: record.raw.offset,
    }
}

impl Partition {
    /// Notes why a sink cannot make this partition's records durable, or that it can again.
    pub fn sink_reports(&mut self, sink: usize, failure: Option<Failure>, now: Instant) {
        let failing = &mut self.durability[sink].failing;
        *failing = failure.map(|failure| RetryState::after(failing.take(), failure, now));
    }
}

impl Progress {
    /// The longest-failing request of each outlet, and what each partition waits for.
    pub fn troubles(&self) -> Vec<Stall> {
        let sink = |outlet| Some(outlet).filter(|&outlet| !self.is_for_letters(outlet));
        let mut troubles = Vec::new();
        for (index, outlet) in self.outlets.iter().enumerate() {
            if let Some((flight, failing)) =
                outlet.failing().min_by_key(|(_, failing)| failing.since)
            {
                let record = flight.members.iter().find_map(|member| {
                    Some(&*self.partitions.get(&member.assignment)?.window.slot(member.seq).record)
                });
                troubles.push(failing.trouble(sink(index), record));
            }
        }
        for partition in self.partitions() {
            if let Some((&(seq, index), held)) = partition.held.first_key_value() {
                troubles.push(
                    held.failing.trouble(sink(index), Some(&partition.window.slot(seq).record)),
                );
            }
            if let Some(failing) =
                partition.obstacle.as_ref().and_then(|obstacle| obstacle.failing.as_ref())
            {
                troubles.push(failing.trouble(None, partition.intake.records().next()));
            }
            let undurable = partition.durability.iter().enumerate();
            troubles.extend(
                undurable.filter_map(|(index, it)| {
                    Some(it.failing.as_ref()?.trouble(Some(index), None))
                }),
            );
        }
        troubles
    }
}
