//! Gathers queued records into batches, and starts the attempts that are due.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use super::{
    Action, DeadLetter, Partition, Progress, RequestId,
    sink_queue::{InFlightBatch, Ready, RecordRef},
};
use crate::{assignment::AssignmentId, record::Record};

impl Progress {
    /// Returns whether any queued record was taken, which leaves room to admit more.
    pub(super) fn dispatch(
        &mut self,
        now: Instant,
        short_of_memory: bool,
        actions: &mut Vec<Action>,
    ) -> bool {
        let mut took_any = false;
        for index in 0..self.outlets.len() {
            while self.outlets[index].may_start(now) {
                let outlet = &mut self.outlets[index];
                let flight =
                    if let Some(due) = outlet.retrying.iter().position(|flight| flight.at <= now) {
                        InFlightBatch { at: now, ..outlet.retrying.remove(due) }
                    } else if let Some(members) = self.next_batch(index, now, short_of_memory) {
                        took_any = true;
                        InFlightBatch { members, at: now, failing: None }
                    } else {
                        break;
                    };
                if !flight.members.is_empty() {
                    actions.push(self.start(index, flight));
                }
            }
        }
        took_any
    }

    /// The batch is empty if a drain has ruled out all that was queued.
    fn next_batch(
        &mut self,
        index: usize,
        now: Instant,
        short_of_memory: bool,
    ) -> Option<Vec<RecordRef>> {
        let outlet = &self.outlets[index];
        if !outlet.has_free_place() || outlet.ready.is_empty() {
            return None;
        }
        let limits = outlet.limits();
        let waits_for = |queue: &VecDeque<Ready>| queue.front().map(|ready| ready.due);
        let (destination, queue) = outlet.ready.iter().min_by_key(|(_, queue)| waits_for(queue))?;
        let cannot_grow = short_of_memory || queue.len() >= limits.max_records || outlet.is_full();
        if !(cannot_grow || waits_for(queue)? <= now || self.has_no_more_to_wait_for(index)) {
            return None;
        }
        let destination = destination.clone();
        let mut queue = self.outlets[index].ready.remove(&destination)?;
        let queued = queue.len();
        let members = self.gather(index, &destination, &mut queue);
        let outlet = &mut self.outlets[index];
        outlet.ready_count -= queued - queue.len();
        if !queue.is_empty() {
            outlet.ready.insert(destination, queue);
        }
        Some(members)
    }

    /// Whether the records behind the queued ones would fill a batch, or no partition will admit any more.
    fn has_no_more_to_wait_for(&self, sink: usize) -> bool {
        let outlet = &self.outlets[sink];
        let queued = |partition: &Partition| {
            partition.window.chains[sink].all_followers().saturating_sub(partition.in_flight)
        };
        let admits =
            |it: &Partition| it.is_open() && it.key_wait.is_none() && !it.intake.is_at_end();
        outlet.ready_count + self.partitions().map(queued).sum::<usize>()
            >= outlet.limits().max_records
            || !self.partitions().any(admits)
    }

    /// Takes chain heads off the queue, each with as many of its followers as the sink allows and the batch holds.
    fn gather(
        &self,
        index: usize,
        destination: &Option<Arc<str>>,
        queue: &mut VecDeque<Ready>,
    ) -> Vec<RecordRef> {
        let outlet = &self.outlets[index];
        let for_letters = self.is_for_letters(index);
        let size = |record: &Record| {
            if for_letters { record.raw.memory() } else { self.stages.size(index, record) }
        };
        let mut max_records = outlet.limits().max_records;
        let mut batch = Vec::with_capacity(max_records.min(queue.len()));
        let mut bytes = 0;
        let mut fits = |records: usize, max_records: usize, record: &Record| {
            let grown = bytes + size(record);
            let fits =
                records == 0 || (records < max_records && grown <= outlet.limits().max_bytes);
            bytes = if fits { grown } else { bytes };
            fits
        };
        while let Some(&Ready { member, max_batch, .. }) = queue.front() {
            let partition = &self.partitions[&member.assignment];
            if !partition.may_send(member.seq) {
                queue.pop_front();
                continue;
            }
            let head = partition.window.slot(member.seq);
            if !fits(batch.len(), max_records.min(max_batch), &head.record) {
                break;
            }
            max_records = max_records.min(max_batch);
            queue.pop_front();
            batch.push(member);
            let has_followers = !for_letters
                && outlet.limits().repeats_keys
                && partition.window.chains[index].all_followers() > 0;
            let Some(key) =
                has_followers.then(|| outlet.chain_of(index, &head.record, head.key)).flatten()
            else {
                continue;
            };
            for seq in partition.window.chains[index].followers(key) {
                let record = &partition.window.slot(seq).record;
                let belongs = partition.may_send(seq)
                    && self.stages.destination(index, record) == *destination;
                if !(belongs && fits(batch.len(), max_records, record)) {
                    break;
                }
                batch.push(RecordRef { seq, ..member });
            }
        }
        batch.sort();
        batch
    }

    fn start(&mut self, index: usize, flight: InFlightBatch) -> Action {
        let for_letters = self.is_for_letters(index);
        let outlet = &mut self.outlets[index];
        outlet.started(flight.at);
        outlet.tickets += 1;
        let ticket = RequestId { outlet: index, number: outlet.tickets };
        mark_sent(&mut self.partitions, &flight.members);
        let slots = flight
            .members
            .iter()
            .map(|member| self.partitions[&member.assignment].window.slot(member.seq));
        let action = if for_letters {
            let letters = slots.map(|slot| DeadLetter {
                record: slot.record.clone(),
                cause: slot.cause.as_deref().expect("a dead letter has a cause").clone(),
            });
            Action::WriteLetters { ticket, letters: letters.collect() }
        } else {
            Action::Send {
                ticket,
                sink: index,
                records: slots.map(|slot| slot.record.clone()).collect(),
            }
        };
        outlet.sending.insert(ticket.number, flight);
        action
    }

    pub(super) fn is_for_letters(&self, outlet: usize) -> bool {
        outlet == self.outlets.len() - 1
    }
}

fn mark_sent(partitions: &mut BTreeMap<AssignmentId, Partition>, members: &[RecordRef]) {
    for run in members.chunk_by(|a, b| a.assignment == b.assignment) {
        let last = run[run.len() - 1];
        let partition =
            partitions.get_mut(&last.assignment).expect("a released partition leaves every queue");
        partition.in_flight += run.len();
        partition.sent_below = partition.sent_below.max(last.seq + 1);
    }
}
