//! What is holding records up, in words for the log and for status.

use std::{collections::BTreeMap, time::Instant};

use penstock_net::{Class, Failure};

use super::{
    DeadLetterSettings, Progress,
    request::{Kind, RecordRef},
    retry::RetryState,
};
use crate::record::Position;

#[derive(Clone)]
pub struct Stall {
    pub failure: Failure,
    pub since: Instant,
    pub sink: Option<usize>,
    /// The oldest record that it holds up.
    pub record: Option<Position<String>>,
}

impl Stall {
    fn of(retry: &RetryState, sink: Option<usize>, record: Option<Position<&str>>) -> Self {
        Self {
            failure: retry.failure.clone(),
            since: retry.since,
            sink,
            record: record.map(Position::owned),
        }
    }
}

fn skip_advice(Position { topic, partition, offset }: Position<&str>) -> String {
    let place = format!("{{topic: {topic}, partition: {partition}, offset: {offset}}}");
    format!("adding {{id: skip-{partition}-{offset}, skip: {place}}} to spec.requests")
}

fn or_else(failure: &Failure, advice: String) -> String {
    if failure.fix.is_empty() { advice } else { format!("{}, or {advice}", failure.fix) }
}

/// Why a bad record must hold its partition, if it may not become a dead letter after `run` others in a row.
pub(super) fn why_no_dead_letter(
    settings: Option<DeadLetterSettings>,
    run: u32,
    failure: &Failure,
    place: Position<&str>,
) -> Option<Failure> {
    let fix = |first: &str| {
        or_else(failure, format!("{first}, or skip the record by {}", skip_advice(place)))
    };
    match settings {
        None => Some(
            failure.clone().with_fix(fix("set spec.deadLetter.topic to put such records aside")),
        ),
        Some(DeadLetterSettings { max_consecutive: Some(limit) }) if run >= limit => {
            Some(Failure::misconfiguration(
                "TooManyBadRecords",
                format!(
                    "{limit} records in a row were dead letters, and so would the next be: {}",
                    failure.message
                ),
                fix("raise spec.deadLetter.maxConsecutive if these records are really bad"),
            ))
        }
        Some(_) => None,
    }
}

fn blame_isolated(failure: &Failure, place: Position<&str>) -> Failure {
    let give_up =
        if failure.class == Class::Outage { "set the sink's deadLetterAfter, or " } else { "" };
    let own_fix =
        if failure.class == Class::Outage { "see why the sink fails on it" } else { &failure.fix };
    Failure {
        message: format!("{}, for this record while it accepted others", failure.message),
        fix: format!("{own_fix}, or {give_up}skip the record by {}", skip_advice(place)),
        ..failure.clone()
    }
}

impl Progress {
    /// The longest-failing request of each sink, and what each partition waits for.
    pub fn stalls(&self) -> Vec<Stall> {
        let place = |record: &RecordRef| {
            let partition = self.partitions.get(&record.assignment)?;
            Some(partition.assignment.position(partition.window.offset(record.seq)))
        };
        let mut stalls = Vec::new();
        for (target, queue) in self.queues.iter() {
            let together = queue.failing().filter(|(request, _)| request.kind != Kind::Isolated);
            if let Some((request, retry)) = together.min_by_key(|(_, retry)| retry.since) {
                stalls.push(Stall::of(
                    retry,
                    target.sink(),
                    request.records.iter().find_map(place),
                ));
            }
            let mut oldest_isolated = BTreeMap::new();
            for (request, retry) in
                queue.failing().filter(|(request, _)| request.kind == Kind::Isolated)
            {
                let oldest = oldest_isolated
                    .entry(request.records[0].assignment)
                    .or_insert((request.records[0], retry));
                *oldest =
                    std::cmp::min_by_key(*oldest, (request.records[0], retry), |&(record, _)| {
                        record
                    });
            }
            for (place, retry) in
                oldest_isolated.values().filter_map(|(record, retry)| Some((place(record)?, retry)))
            {
                let failure = blame_isolated(&retry.failure, place);
                stalls.push(Stall { failure, ..Stall::of(retry, target.sink(), Some(place)) });
            }
        }
        for partition in self.partitions() {
            let at = |offset| partition.assignment.position(offset);
            if let Some((&(seq, target), held)) = partition.held.first_key_value() {
                stalls.push(Stall::of(
                    &held.retry,
                    target.sink(),
                    Some(at(partition.window.offset(seq))),
                ));
            }
            if let Some(retry) = partition.decode_wait.as_ref().and_then(|wait| wait.retry.as_ref())
            {
                stalls.push(Stall::of(retry, None, partition.fetched.first_offset().map(at)));
            }
            if let Some((offset, retry)) = partition.fetched.unreadable() {
                let mut stall = Stall::of(retry, None, Some(at(offset)));
                if retry.failure.class == Class::BadRecord {
                    let advice = format!(
                        "pass over all records of that batch by {}",
                        skip_advice(at(offset))
                    );
                    stall.failure.fix = or_else(&retry.failure, advice);
                }
                stalls.push(stall);
            }
            let undurable = partition.sinks.iter().enumerate();
            stalls.extend(undurable.filter_map(|(sink, it)| {
                Some(Stall::of(it.durability.retry.as_ref()?, Some(sink), None))
            }));
        }
        stalls
    }
}
