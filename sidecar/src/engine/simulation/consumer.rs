//! Models of the consumer, and of decoding and the rules, which read what they would find from the scenario's log.

use std::{ops::Range, sync::Arc};

use fastrand::Rng;
use penstock_kafka::{Event, Offsets, RawBatch, RawRecord, TopicPartition};
use penstock_net::Failure;
use penstock_rules::Placement;

use super::scenario::{Scenario, SinkModel};
use crate::{
    engine::{Consumer, Prepare},
    record::{Assignment, BatchBuilder, Cause, Content, Outcome, Prepared, Route},
};

pub fn name(partition: usize) -> TopicPartition {
    ("t".into(), partition as i32)
}

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub is_assigned: bool,
    is_paused: bool,
    pub position: i64,
    /// Where it was last sent. It has no position to report until it has moved from there.
    pub sought: i64,
}

pub struct ModelConsumer {
    scenario: Scenario,
    random: Rng,
    /// By partition.
    pub cursors: Vec<Cursor>,
    /// To be yielded by the next poll.
    rebalance: Option<Event>,
    /// The partitions of the rebalance that is under way. What is revoked is assigned again afterwards.
    pub moving: Vec<usize>,
    pub is_lost: bool,
    pub revocations: usize,
    pub has_paused: bool,
}

impl ModelConsumer {
    pub fn new(scenario: &Scenario, random: Rng) -> Self {
        Self {
            scenario: scenario.clone(),
            random,
            cursors: vec![Cursor::default(); scenario.log.len()],
            rebalance: None,
            moving: (0..scenario.log.len()).collect(),
            is_lost: false,
            revocations: 0,
            has_paused: false,
        }
    }

    pub fn revoke(&mut self, partition: usize, is_lost: bool) {
        assert!(self.moving.is_empty(), "one rebalance at a time");
        (self.moving, self.is_lost) = (vec![partition], is_lost);
        self.rebalance = Some(Event::Revoked(vec![name(partition)]));
    }

    pub fn has_more(&self) -> bool {
        self.rebalance.is_some()
            || (0..self.cursors.len()).any(|partition| self.has_records(partition))
    }

    fn has_records(&self, partition: usize) -> bool {
        let cursor = self.cursors[partition];
        cursor.is_assigned
            && !cursor.is_paused
            && (cursor.position as usize) < self.scenario.log[partition].len()
    }

    fn assign_moving(&mut self) {
        self.rebalance = Some(Event::Assigned(self.moving.iter().copied().map(name).collect()));
    }

    /// Like librdkafka, it goes on past a damaged record batch once it has reported it.
    fn fetch(&mut self, partition: usize, room: &mut usize, events: &mut Vec<Event>) {
        let (cursor, damaged) = (&mut self.cursors[partition], &self.scenario.damaged);
        if partition == 0 && damaged.contains(&cursor.position) {
            cursor.position = damaged.end;
            events.push(Event::FetchFailed(
                name(0),
                damaged.start,
                Failure::bad_record("BatchUnreadable", "damaged"),
            ));
        }
        let mut batch = RawBatch::default();
        for entry in self.scenario.log[partition][cursor.position as usize..]
            .iter()
            .take(self.random.usize(1..200))
        {
            if *room == 0 || (partition == 0 && damaged.contains(&cursor.position)) {
                break;
            }
            if !entry.absent {
                let (key, value) = (entry.key.map(u32::to_be_bytes), vec![0; entry.bytes]);
                let (offset, key) = (cursor.position, key.as_ref().map(|key| &key[..]));
                let record = RawRecord { offset, key, value: Some(&value), ..RawRecord::default() };
                *room = room.saturating_sub(record.memory());
                batch.push(record);
            }
            cursor.position += 1;
        }
        events.extend((!batch.is_empty()).then(|| Event::Records(name(partition), batch)));
    }
}

impl Consumer for ModelConsumer {
    fn subscribe(&mut self, _: &[&str]) -> Result<(), Failure> {
        self.assign_moving();
        Ok(())
    }

    fn poll(&mut self, mut max_bytes: usize, events: &mut Vec<Event>) -> bool {
        if let Some(rebalance) = self.rebalance.take() {
            events.push(rebalance);
            return true;
        }
        let (count, first) = (self.cursors.len(), self.random.usize(..self.cursors.len()));
        for partition in (first..first + count).map(|partition| partition % count) {
            if self.has_records(partition) {
                self.fetch(partition, &mut max_bytes, events);
            }
        }
        self.has_more()
    }

    fn assign(&mut self, starts: &[(TopicPartition, Option<i64>)]) -> Result<(), Failure> {
        for &((_, partition), start) in starts {
            let position = start.unwrap_or(0);
            self.cursors[partition as usize] =
                Cursor { is_assigned: true, is_paused: false, position, sought: position };
        }
        self.moving.clear();
        Ok(())
    }

    fn unassign(&mut self) -> Result<(), Failure> {
        for (partition, cursor) in self.cursors.iter_mut().enumerate() {
            cursor.is_assigned &= !self.moving.contains(&partition);
            // As `penstock_kafka::Event::Assigned` warns.
            cursor.position = cursor.sought;
        }
        (self.is_lost, self.revocations) = (false, self.revocations + 1);
        self.assign_moving();
        Ok(())
    }

    fn is_assignment_lost(&self) -> bool {
        self.is_lost
    }

    fn pause(&mut self, partition: &TopicPartition) -> Result<(), Failure> {
        self.cursors[partition.1 as usize].is_paused = true;
        self.has_paused = true;
        Ok(())
    }

    fn resume_at(&mut self, partition: &TopicPartition, offset: i64) -> Result<(), Failure> {
        let cursor = &mut self.cursors[partition.1 as usize];
        (cursor.is_paused, cursor.position, cursor.sought) = (false, offset, offset);
        Ok(())
    }

    fn positions(&self) -> Offsets {
        let moved = self
            .cursors
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_assigned && it.position != it.sought);
        moved.map(|(partition, cursor)| (name(partition), cursor.position)).collect()
    }

    fn watermarks(&self, partition: &TopicPartition) -> Option<Range<i64>> {
        Some(0..self.scenario.log[partition.1 as usize].len() as i64)
    }

    fn set_quiet(&mut self, _: bool) {}

    fn failure(&self) -> Option<Failure> {
        None
    }

    fn clear_failure(&mut self) {}
}

pub struct ModelPreparer {
    pub scenario: Scenario,
    pub random: Rng,
}

impl Prepare for ModelPreparer {
    fn prepare<'a>(
        &mut self,
        assignment: &Arc<Assignment>,
        records: impl Iterator<Item = RawRecord<'a>>,
        max_bytes: usize,
    ) -> Prepared {
        let mut batch = BatchBuilder::default();
        for raw in records {
            let entry = self.scenario.log[assignment.partition as usize][raw.offset as usize];
            let waits = self.scenario.faults && self.random.u8(..50) == 0;
            if !batch.is_empty() && (waits || entry.undecodable || batch.memory() >= max_bytes) {
                break;
            } else if waits {
                return Prepared::Wait(
                    self.random.bool().then(|| Failure::outage("RegistryDown", "down")),
                );
            } else if entry.undecodable {
                batch.push(raw, Content::default(), Route::DeadLetter);
                let (missed, failure) = (
                    (1 << self.scenario.sinks.len()) - 1,
                    Failure::bad_record("Undecodable", "no"),
                );
                return Prepared::Bad(
                    batch.finish(assignment),
                    Cause { missed, stage: "decode", failure },
                );
            }
            let placement = |sink: &SinkModel| Placement {
                key: sink.rekeys.then(|| vec![entry.other_key]),
                ..Placement::default()
            };
            let rekeys = self.scenario.sinks.iter().any(|sink| sink.rekeys);
            let placements = self.scenario.sinks.iter().filter(|_| rekeys).map(placement).collect();
            let route = if entry.sinks == 0 {
                Route::Nowhere(Outcome::Filtered)
            } else {
                Route::Sinks(entry.sinks)
            };
            batch.push(raw, Content { placements, ..Content::default() }, route);
        }
        Prepared::Batch(batch.finish(assignment))
    }
}
