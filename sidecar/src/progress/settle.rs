//! What a sink's reply means for each of its records.

use std::time::Instant;

use penstock_net::{Class, Failure};

use super::{
    Cause, DeadLetterSettings, Partition, Progress, RequestId, Stages, backoff,
    key_queues::WHOLE_PARTITION,
    partition::Held,
    sink_queue::{InFlightBatch, Ready, RecordRef, SinkQueue},
    sinks_in,
    stall::{RetryState, why_no_letter},
    window::Seq,
};
use crate::{
    metrics::{Metrics, Outcome},
    sink::{Reply, Verdict},
};

const SINK_STAGE: &str = "sink";

/// What to do about one record of a batch.
enum Next<'a> {
    Accept,
    /// The record is bad.
    Refuse(&'a Failure),
    /// It stays in its batch, which is tried again.
    Retry(&'a Failure),
    /// It goes back to the queue, for a batch of at most this size.
    Requeue(usize),
}

/// The parts of `Progress` that one reply changes, besides its partitions.
struct Settlement<'a> {
    now: Instant,
    index: usize,
    outlets: &'a mut [SinkQueue],
    stages: &'a dyn Stages,
    metrics: &'a Metrics,
    random: &'a mut fastrand::Rng,
    dead_letters: Option<DeadLetterSettings>,
    /// Records whose turn has come, each with its outlet and its largest batch.
    requeue: Vec<(usize, RecordRef, usize)>,
    is_timed: bool,
}

impl Progress {
    pub fn reply(&mut self, ticket: RequestId, reply: Reply, now: Instant) {
        let stage = if self.is_for_letters(ticket.outlet) { "dead_letter" } else { SINK_STAGE };
        let outlet = &mut self.outlets[ticket.outlet];
        let Some(flight) = outlet.sending.remove(&ticket.number) else { return };
        outlet.replied(now - flight.at);
        let reply = one_verdict_each(reply, flight.members.len());
        for failure in failures(&reply) {
            self.metrics.failed(stage, failure.class);
            outlet.hold_off_until(now + failure.retry_after.unwrap_or_default());
        }
        let outage =
            flight.failing.as_ref().filter(|failing| failing.failure.class == Class::Outage);
        let waited = outage.map(|failing| now - failing.since);
        let overdue = outlet.settings.dead_letter_after.is_some_and(|after| waited >= Some(after));
        let mut settlement = Settlement {
            now,
            index: ticket.outlet,
            outlets: &mut self.outlets,
            stages: self.stages.as_ref(),
            metrics: &self.metrics,
            random: &mut self.random,
            dead_letters: self.dead_letters,
            requeue: Vec::new(),
            is_timed: false,
        };
        let mut retry = (Vec::new(), None);
        for (place, &member) in flight.members.iter().enumerate() {
            // A reply to an earlier assignment finds no partition.
            let Some(partition) = self.partitions.get_mut(&member.assignment) else { continue };
            partition.in_flight -= 1;
            let next = next_for(&reply, place, flight.members.len(), overdue);
            let whole_batch = matches!(reply, Reply::Failed(_));
            if let Some(failure) =
                settlement.apply(partition, member, next, whole_batch, &flight.members[place + 1..])
            {
                retry.0.push(member);
                retry.1 = Some(failure);
            }
        }
        for (index, member, max_batch) in std::mem::take(&mut settlement.requeue).into_iter().rev()
        {
            settlement.put_back(&self.partitions[&member.assignment], index, member, max_batch);
        }
        if let (members, Some(failure)) = retry {
            let failing = RetryState::after(flight.failing, failure.clone(), now);
            let at = now + backoff(failure, failing.count, &mut self.random);
            self.outlets[ticket.outlet].retrying.push(InFlightBatch {
                members,
                at,
                failing: Some(failing),
            });
        }
    }

    /// Tries each partition's oldest held record again, and the others once that one is gone.
    pub(super) fn retry_held(&mut self, now: Instant) {
        let letters = self.outlets.len() - 1;
        for (&assignment, partition) in &mut self.partitions {
            let Some((&(seq, index), held)) = partition.held.iter_mut().next() else { continue };
            if held.retry_at.take_if(|at| *at <= now).is_some() {
                let record = &partition.window.slot(seq).record;
                let destination =
                    (index != letters).then(|| self.stages.destination(index, record)).flatten();
                self.outlets[index].requeue(
                    destination,
                    Ready { member: RecordRef { assignment, seq }, max_batch: 1, due: now },
                );
            }
        }
    }
}

/// A sink that miscounts has vouched for nothing.
fn one_verdict_each(reply: Reply, records: usize) -> Reply {
    match reply {
        Reply::Each(verdicts) if verdicts.len() != records => Reply::Failed(Failure::outage(
            "SinkReplyIncomplete",
            "the sink's reply does not account for every record",
        )),
        reply => reply,
    }
}

fn failures(reply: &Reply) -> impl Iterator<Item = &Failure> {
    let (whole, each) = match reply {
        Reply::Accepted => (None, &[][..]),
        Reply::Failed(failure) => (Some(failure), &[][..]),
        Reply::Each(verdicts) => (None, &verdicts[..]),
    };
    whole.into_iter().chain(
        each.iter()
            .filter_map(|it| if let Verdict::Failed(failure) = it { Some(failure) } else { None }),
    )
}

fn next_for(reply: &Reply, place: usize, records: usize, overdue: bool) -> Next<'_> {
    let failure = match reply {
        Reply::Accepted => return Next::Accept,
        Reply::Failed(failure) if failure.class == Class::BadRecord && records > 1 => {
            return Next::Requeue(records.div_ceil(2));
        }
        Reply::Failed(failure) => failure,
        Reply::Each(verdicts) => match &verdicts[place] {
            Verdict::Accepted => return Next::Accept,
            Verdict::Unsent => return Next::Requeue(usize::MAX),
            Verdict::Failed(failure) => failure,
        },
    };
    match failure.class {
        Class::BadRecord => Next::Refuse(failure),
        Class::Outage if overdue => Next::Refuse(failure),
        Class::Outage | Class::Misconfiguration => Next::Retry(failure),
    }
}

impl Settlement<'_> {
    /// Returns the failure if the record stays in its batch for another attempt.
    fn apply<'f>(
        &mut self,
        partition: &mut Partition,
        member: RecordRef,
        next: Next<'f>,
        whole_batch: bool,
        rest_of_batch: &[RecordRef],
    ) -> Option<&'f Failure> {
        let slot = partition.window.slot(member.seq);
        if matches!(next, Next::Accept) {
            partition.highest_taken = partition.highest_taken.max(Some(slot.record.raw.offset));
        }
        let chain = self.outlets[self.index].chain_of(self.index, &slot.record, slot.key);
        let is_head = |key| partition.window.chains[self.index].is_head(key, member.seq);
        match next {
            Next::Retry(failure) if whole_batch => return Some(failure),
            // An earlier record with its key is still to be accepted, so this one comes again after it.
            _ if !chain.is_none_or(is_head) => return None,
            Next::Retry(failure) => return Some(failure),
            Next::Requeue(max_batch) => {
                self.requeue.push((self.index, member, max_batch));
                return None;
            }
            Next::Accept => self.accept(partition, member.seq),
            Next::Refuse(failure) if self.refuse(partition, member.seq, failure) => {}
            Next::Refuse(_) => return None,
        }
        // A follower that is in this batch has a verdict of its own coming.
        let is_in_batch = |it: &RecordRef| {
            rest_of_batch.first() == Some(it) || rest_of_batch.binary_search(it).is_ok()
        };
        let follower = self.unlink(partition, member).filter(|follower| !is_in_batch(follower));
        self.requeue.extend(follower.map(|follower| (self.index, follower, usize::MAX)));
        self.leave(partition, member);
        None
    }

    /// Frees the record's key, and returns the record whose turn that makes it.
    fn unlink(&mut self, partition: &mut Partition, member: RecordRef) -> Option<RecordRef> {
        let window = &mut partition.window;
        let slot = window.slot(member.seq);
        let (outlet, key) = (&self.outlets[self.index], slot.key);
        let missed = slot
            .cause
            .as_ref()
            .filter(|cause| cause.stage == SINK_STAGE)
            .map_or(0, |cause| cause.missed);
        let chain = outlet.chain_of(self.index, &slot.record, key);
        // A sink that settles later may not pass a record that it refused until the letter is written.
        let waiting = sinks_in(missed).filter(|&sink| self.outlets[sink].limits().durable_later);
        for sink in waiting {
            if sink == self.index {
                return None;
            } else if self.for_letters() {
                let follower = window.chains[sink].unlink(WHOLE_PARTITION);
                self.requeue
                    .extend(follower.map(|seq| (sink, RecordRef { seq, ..member }, usize::MAX)));
            }
        }
        if let Some(raw_key) = outlet.rekeyed_from(key) {
            window.forget_rekeyed(self.index, raw_key, member.seq);
        }
        let seq = chain.and_then(|key| window.chains[self.index].unlink(key))?;
        Some(RecordRef { seq, ..member })
    }

    fn accept(&mut self, partition: &mut Partition, seq: Seq) {
        if self.for_letters() {
            partition.unwritten_letters -= 1;
            return;
        }
        let slot = partition.window.slot(seq);
        partition.bad_runs[self.index] = 0;
        if !std::mem::replace(&mut self.is_timed, true) {
            self.metrics.accepted(self.index, self.now - slot.admitted_at);
        }
        if self.outlets[self.index].limits().durable_later {
            partition.durability[self.index].accepted(slot.record.raw.offset);
        }
    }

    /// Returns whether the record will be a dead letter. Otherwise it is held.
    fn refuse(&mut self, partition: &mut Partition, seq: Seq, failure: &Failure) -> bool {
        let slot = partition.window.slot_mut(seq);
        let held_for = match self.for_letters() {
            true => Some(failure.clone()),
            false => why_no_letter(
                self.dead_letters,
                partition.bad_runs[self.index],
                failure,
                &slot.record,
            ),
        };
        if let Some(failure) = held_for {
            let earlier = partition.held.remove(&(seq, self.index)).map(|held| held.failing);
            let failing = RetryState::after(earlier, failure, self.now);
            let retry_at = Some(self.now + backoff(&failing.failure, failing.count, self.random));
            partition.held.insert((seq, self.index), Held { failing, retry_at });
            return false;
        }
        partition.bad_runs[self.index] += 1;
        let cause = || Box::new(Cause { missed: 0, stage: SINK_STAGE, failure: failure.clone() });
        slot.cause.get_or_insert_with(cause).missed |= 1 << self.index;
        true
    }

    /// The outlet has no more to do with the record.
    fn leave(&mut self, partition: &mut Partition, member: RecordRef) {
        if partition.held.remove(&(member.seq, self.index)).is_some() {
            // Whatever held this one may have held the others.
            let idle = partition
                .held
                .extract_if(.., |&(_, index), held| index == self.index && held.retry_at.is_some());
            self.requeue
                .extend(idle.map(|((seq, _), _)| (self.index, RecordRef { seq, ..member }, 1)));
        }
        let slot = partition.window.slot_mut(member.seq);
        slot.pending &= !(1 << self.index);
        match &slot.cause {
            _ if slot.pending != 0 => {}
            Some(_) if !self.for_letters() => {
                partition.unwritten_letters += 1;
                let letters = self.outlets.last_mut().expect("the last outlet is for dead letters");
                letters.enqueue(None, Ready { member, max_batch: usize::MAX, due: self.now });
            }
            Some(cause) => {
                self.metrics.dead_letter(cause.stage);
                self.metrics
                    .resolved(&partition.window.resolve(member.seq).facts, Outcome::DeadLetter);
            }
            None => self
                .metrics
                .resolved(&partition.window.resolve(member.seq).facts, Outcome::Delivered),
        }
    }

    fn put_back(
        &mut self,
        partition: &Partition,
        index: usize,
        member: RecordRef,
        max_batch: usize,
    ) {
        let slot = partition.window.slot(member.seq);
        let destination = (index + 1 < self.outlets.len())
            .then(|| self.stages.destination(index, &slot.record))
            .flatten();
        let outlet = &mut self.outlets[index];
        let due = if max_batch == usize::MAX {
            slot.admitted_at + outlet.limits().max_wait
        } else {
            self.now
        };
        outlet.requeue(destination, Ready { member, max_batch, due });
    }

    fn for_letters(&self) -> bool {
        self.index == self.outlets.len() - 1
    }
}
