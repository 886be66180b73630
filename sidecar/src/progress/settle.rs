//! What a sink's reply means for each of its records.

use std::time::Instant;

use penstock_net::{Class, Failure, Symptom};

use super::{
    DeadLetterSettings, Partition, Progress, RequestId,
    key_queues::{Key, WHOLE_PARTITION},
    partition::Held,
    request::{Kind, RecordRef, Request, runs},
    retry::{Next, RetryState},
    sink_queue::{Queues, Target},
    stall::why_no_dead_letter,
    window::Seq,
};
use crate::{
    metrics::{Metrics, Tally},
    record::{Cause, Outcome, sinks_in},
    sink::{Reply, Verdict},
};

const SINK_STAGE: &str = "sink";

/// What to do about one record of a request.
#[derive(Clone, Copy)]
enum Decision<'a> {
    Accept,
    /// It becomes a dead letter, or is held.
    Refuse(&'a Failure),
    /// It stays in its request, which is tried again.
    Retry(&'a Failure),
    /// It goes back to the queue.
    Requeue,
}

/// The parts of `Progress` that one reply changes, besides its partitions.
struct Settlement<'a> {
    now: Instant,
    target: Target,
    queues: &'a mut Queues,
    metrics: &'a Metrics,
    tally: Tally<'a>,
    random: &'a mut fastrand::Rng,
    dead_letters: Option<DeadLetterSettings>,
    /// Records whose turn has come, and whether each goes alone.
    ready: Vec<(Target, RecordRef, bool)>,
    is_timed: bool,
}

impl Progress {
    pub fn settle(&mut self, id: RequestId, reply: Reply, now: Instant) {
        let queue = &mut self.queues[id.target];
        let reply = one_verdict_each(reply, queue.records_of(id.number));
        let Some(mut request) = queue.finish(id.number, reply.accepts_any(), now) else { return };
        for failure in reply.failures() {
            self.metrics
                .failed(id.target.sink().map_or("dead_letter", |_| SINK_STAGE), failure.class);
            failure
                .retry_after
                .into_iter()
                .for_each(|wait| queue.throttle.hold_off_until(now + wait));
        }
        if request.is_probe() && reply.accepts_any() {
            queue.retry_all_now(now);
        }
        let is_whole = matches!(reply, Reply::Failed(_));
        let is_alone = !is_whole || request.records.len() == 1;
        let is_overdue = queue.is_overdue(&request, now);
        let next = |queues: &Queues, request: &Request, failure: &Failure| {
            queues[id.target].health.next(request, failure, is_alone, is_overdue)
        };
        let mut settlement = Settlement {
            now,
            target: id.target,
            queues: &mut self.queues,
            metrics: &self.metrics,
            tally: self.metrics.tally(),
            random: &mut self.random,
            dead_letters: self.dead_letters,
            ready: Vec::new(),
            is_timed: false,
        };
        let (mut retried, mut last_failure) = (Vec::new(), None);
        for (first, run) in runs(&request.records) {
            // A reply to an earlier assignment finds no partition.
            let Some(partition) = self.partitions.get_mut(&run[0].assignment) else { continue };
            partition.in_flight -= run.len();
            for (&record, index) in run.iter().zip(first..) {
                let decision = decide(&reply, index, |failure| {
                    match next(settlement.queues, &request, failure) {
                        Next::Bisect => false,
                        next => next == Next::GiveUp || failure.class == Class::BadRecord,
                    }
                });
                if let Some(failure) = settlement.apply(partition, record, decision, is_whole) {
                    retried.push(record);
                    last_failure = Some(failure);
                }
            }
        }
        let ready = std::mem::take(&mut settlement.ready);
        drop(settlement);
        for (target, record, goes_alone) in ready.into_iter().rev() {
            self.queues[target].push_front(
                record,
                &self.partitions[&record.assignment].window,
                goes_alone,
            );
        }
        match last_failure {
            Some(failure) => {
                let next = next(&self.queues, &request, failure);
                self.reschedule(
                    id.target,
                    Request { records: retried, ..request },
                    failure,
                    next,
                    now,
                );
            }
            None => self.queues[id.target].send_next_part(&mut request, now),
        }
    }

    fn reschedule(
        &mut self,
        target: Target,
        mut request: Request,
        failure: &Failure,
        next: Next,
        now: Instant,
    ) {
        let queue = &mut self.queues[target];
        if request.kind == Kind::ProbeFromQueue {
            let (record, goes_alone) = (request.records[0], failure.symptom == Symptom::NoAnswer);
            let partition = self
                .partitions
                .get_mut(&record.assignment)
                .expect("only an owned record is retried");
            partition.window.slot_mut(record.seq).requested &= !target.bit();
            return queue.push_front(record, &partition.window, goes_alone);
        }
        // Dead letters are written in the order in which they arose, so none is set aside.
        let next =
            if target == Target::DeadLetters && next == Next::Isolate { Next::Retry } else { next };
        request.evidence.failed(failure, now);
        if next == Next::Bisect {
            if failure.class == Class::BadRecord {
                request = Request { later: request.later, ..Request::new(request.records, now) };
            } else {
                (request.kind, request.at) = (Kind::Suspect, now);
            }
            request.bisect();
            return queue.retry(request);
        }
        let retry = RetryState::after(request.retry.take(), failure.clone(), now);
        // With no other request to compare it to, its first key is set aside, so that other keys get queued.
        let is_only_witness =
            retry.points_at_records() && queue.failing().all(|(it, _)| it.kind == Kind::Isolated);
        (request.at, request.retry) = (retry.next_at(now, &mut self.random), Some(retry));
        match (next, request.kind) {
            (Next::Isolate, _) => {
                request.kind = Kind::Isolated;
                queue.send_next_part(&mut request, now);
            }
            (_, Kind::ProbeFromRetry) => request.rejoin(),
            (_, Kind::Suspect) => {
                request.kind = Kind::Ordinary;
                request.evidence.doubt(now);
            }
            _ => {}
        }
        let failing = if next == Next::Isolate {
            request.records.len()
        } else {
            usize::from(is_only_witness)
        };
        for &RecordRef { assignment, seq } in &request.records[..failing] {
            if let Some((sink, partition)) = target.sink().zip(self.partitions.get_mut(&assignment))
                && let Some(key) = queue.key_of(sink, &partition.window, seq)
            {
                partition.sinks[sink].keys.mark_failing(key);
            }
        }
        queue.retry(request);
    }

    /// Tries each partition's oldest held record again, and the others once that one is gone.
    pub(super) fn retry_held(&mut self, now: Instant) {
        for (&assignment, partition) in &mut self.partitions {
            let Some((&(seq, target), held)) = partition.held.iter_mut().next() else { continue };
            if held.retry_at.take_if(|at| *at <= now).is_some() {
                self.queues[target].push_front(
                    RecordRef { assignment, seq },
                    &partition.window,
                    true,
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

#[inline]
fn decide(reply: &Reply, index: usize, is_final: impl FnOnce(&Failure) -> bool) -> Decision<'_> {
    let failure = match reply {
        Reply::Accepted => return Decision::Accept,
        Reply::Failed(failure) => failure,
        Reply::Each(verdicts) => match &verdicts[index] {
            Verdict::Accepted => return Decision::Accept,
            Verdict::Unsent => return Decision::Requeue,
            Verdict::Failed(failure) => failure,
        },
    };
    if is_final(failure) { Decision::Refuse(failure) } else { Decision::Retry(failure) }
}

impl Settlement<'_> {
    /// Returns the failure if the record stays in its request for another attempt.
    #[inline]
    fn apply<'f>(
        &mut self,
        partition: &mut Partition,
        record: RecordRef,
        decision: Decision<'f>,
        is_whole: bool,
    ) -> Option<&'f Failure> {
        let seq = record.seq;
        let key = self.target.sink().and_then(|sink| {
            Some((sink, self.queues.sinks[sink].key_of(sink, &partition.window, seq)?))
        });
        let is_head = key.is_none_or(|(sink, key)| partition.sinks[sink].keys.is_head(key, seq));
        match decision {
            Decision::Retry(failure) if is_whole || is_head => return Some(failure),
            Decision::Accept => {
                partition.highest_taken =
                    partition.highest_taken.max(Some(partition.window.offset(seq)));
            }
            _ => {}
        }
        partition.window.slot_mut(seq).requested &= !self.target.bit();
        match decision {
            // An earlier record with its key is still to be accepted, so this one is sent again after it.
            _ if !is_head => return None,
            Decision::Retry(_) | Decision::Requeue => {
                self.ready.push((self.target, record, false));
                return None;
            }
            Decision::Accept => self.accept(partition, seq),
            Decision::Refuse(failure) if self.refuse(partition, seq, failure) => {}
            Decision::Refuse(_) => return None,
        }
        match self.target {
            // A two-phase sink may not pass a record that it refused until the dead letter is written.
            Target::Sink(sink)
                if self.queues.sinks[sink].is_two_phase
                    && matches!(decision, Decision::Refuse(_)) => {}
            Target::Sink(sink) => {
                if let Some(raw_key) =
                    self.queues.sinks[sink].raw_key_kept_apart(&partition.window, seq)
                {
                    partition.sinks[sink].keys.forget_rekeyed(raw_key, seq);
                }
                key.into_iter().for_each(|(_, key)| self.pass_key_on(partition, sink, key));
            }
            Target::DeadLetters => {
                let cause = &partition.causes[&seq];
                let refused_by = if cause.stage == SINK_STAGE { cause.missed } else { 0 };
                for sink in sinks_in(refused_by) {
                    if self.queues.sinks[sink].is_two_phase {
                        self.pass_key_on(partition, sink, WHOLE_PARTITION);
                    }
                }
            }
        }
        self.leave(partition, record);
        None
    }

    /// Makes the key's next record its head. If that is part of a request already, it goes on from there.
    #[inline]
    fn pass_key_on(&mut self, partition: &mut Partition, sink: usize, key: Key) {
        if let Some(seq) = partition.sinks[sink].keys.pop(key)
            && partition.window.slot(seq).requested >> sink & 1 == 0
        {
            self.ready.push((
                Target::Sink(sink),
                RecordRef { assignment: partition.assignment.id, seq },
                false,
            ));
        }
    }

    #[inline]
    fn accept(&mut self, partition: &mut Partition, seq: Seq) {
        let Target::Sink(sink) = self.target else { return partition.unwritten_dead_letters -= 1 };
        partition.sinks[sink].refused_in_a_row = 0;
        if !std::mem::replace(&mut self.is_timed, true) {
            self.metrics.accepted(sink, self.now - partition.window.decoded_at(seq));
        }
        if self.queues.sinks[sink].is_two_phase {
            partition.sinks[sink].durability.accepted(partition.window.offset(seq));
        }
    }

    /// Returns whether the record will be a dead letter. Otherwise it is held.
    fn refuse(&mut self, partition: &mut Partition, seq: Seq, failure: &Failure) -> bool {
        let Target::Sink(sink) = self.target else {
            return self.hold(partition, seq, failure.clone());
        };
        let place = partition.assignment.position(partition.window.offset(seq));
        let run = &mut partition.sinks[sink].refused_in_a_row;
        if let Some(failure) = why_no_dead_letter(self.dead_letters, *run, failure, place) {
            return self.hold(partition, seq, failure);
        }
        *run += 1;
        let cause = || Cause { missed: 0, stage: SINK_STAGE, failure: failure.clone() };
        partition.causes.entry(seq).or_insert_with(cause).missed |= 1 << sink;
        true
    }

    fn hold(&mut self, partition: &mut Partition, seq: Seq, failure: Failure) -> bool {
        let earlier = partition.held.remove(&(seq, self.target)).map(|held| held.retry);
        let retry = RetryState::after(earlier, failure, self.now);
        partition.held.insert(
            (seq, self.target),
            Held { retry_at: Some(retry.next_at(self.now, self.random)), retry },
        );
        false
    }

    /// The target has no more to do with the record.
    #[inline]
    fn leave(&mut self, partition: &mut Partition, record: RecordRef) {
        let (seq, target) = (record.seq, self.target);
        if !partition.held.is_empty() && partition.held.remove(&(seq, target)).is_some() {
            // Whatever held this one may have held the others.
            let idle = partition
                .held
                .extract_if(.., |&(_, other), held| other == target && held.retry_at.is_some());
            self.ready
                .extend(idle.map(|((seq, _), _)| (target, RecordRef { seq, ..record }, true)));
        }
        let slot = partition.window.slot_mut(seq);
        slot.pending &= !target.bit();
        let outcome = match target {
            Target::Sink(_) if slot.pending != 0 => return,
            Target::Sink(_) if partition.causes.contains_key(&seq) => {
                return self.queues.queue_dead_letter(partition, seq, self.now);
            }
            Target::Sink(_) => Outcome::Delivered,
            Target::DeadLetters => {
                partition
                    .causes
                    .remove(&seq)
                    .into_iter()
                    .for_each(|cause| self.metrics.dead_letter(cause.stage));
                Outcome::DeadLetter
            }
        };
        let (batch, row) = partition.window.locate(seq);
        self.tally.add(batch, row, outcome);
        partition.window.resolve(seq);
    }
}
