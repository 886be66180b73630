//! Gathers ready records into requests, and starts the attempts that are due.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Instant,
};

use foldhash::{HashSet, HashSetExt};

use super::{
    Action, Partition, Progress, RequestId,
    key_queues::hash_key,
    request::{Kind, RecordRef, Request, runs},
    sink_queue::{BatchKey, Ready, SinkQueue, Target},
    throttle::Permit,
};
use crate::{
    dead_letter::DeadLetter,
    record::{AssignmentId, Record, Records},
};

type Partitions = BTreeMap<AssignmentId, Partition>;

impl Progress {
    /// Returns whether any ready record was taken, which leaves room to queue more.
    pub fn send(
        &mut self,
        now: Instant,
        is_short_of_memory: bool,
        actions: &mut Vec<Action>,
    ) -> bool {
        let mut took_any = false;
        for target in self.queues.targets() {
            loop {
                let has_retry = self.queues[target].has_due_retry(now);
                let batch =
                    (!has_retry).then(|| self.due_batch(target, now, is_short_of_memory)).flatten();
                let is_due = has_retry || batch.is_some();
                let Some(permit) =
                    is_due.then(|| self.queues[target].throttle.acquire(now)).flatten()
                else {
                    break;
                };
                let request = match batch {
                    Some(key) => {
                        took_any = true;
                        let gather = |queue: &_, ready: &mut _| {
                            gather(&self.partitions, target, queue, &key, ready)
                        };
                        Request::new(self.queues[target].take_ready(&key, gather), now)
                    }
                    None => self.next_retry(target, now),
                };
                // A drain, or an earlier record of the key, may have ruled out all of its records.
                if !request.records.is_empty() {
                    actions.push(self.start(target, request, permit));
                }
            }
        }
        took_any
    }

    fn due_batch(
        &self,
        target: Target,
        now: Instant,
        is_short_of_memory: bool,
    ) -> Option<BatchKey> {
        let queue = &self.queues[target];
        let (key, ready) = queue.next_ready()?;
        let cannot_grow =
            is_short_of_memory || ready.len() >= queue.limits.max_records || queue.room() == 0;
        let is_due = cannot_grow
            || ready[0].due <= now
            || target.sink().is_none_or(|sink| self.has_all_it_will_get(sink));
        is_due.then(|| key.clone())
    }

    /// Whether the waiters behind the ready records would fill a batch, or no partition will queue any more.
    fn has_all_it_will_get(&self, sink: usize) -> bool {
        let queue = &self.queues.sinks[sink];
        let waiters =
            |it: &Partition| it.sinks[sink].keys.moving_waiters().saturating_sub(it.in_flight);
        let has_more = |it: &Partition| it.has_unqueued() || !it.fetched.is_at_end();
        queue.ready_count() + self.partitions().map(waiters).sum::<usize>()
            >= queue.limits.max_records
            || !self.partitions().any(|it| it.is_open() && it.key_wait.is_none() && has_more(it))
    }

    /// The retry that is due, or a probe in its place.
    fn next_retry(&mut self, target: Target, now: Instant) -> Request {
        let queue = &mut self.queues[target];
        let mut request = Request { at: now, ..queue.take_due_retry(now).expect("a retry is due") };
        let is_overdue = queue.is_overdue(&request, now);
        let probed_sink =
            target.sink().filter(|_| queue.health.wants_probe(&request, is_overdue, now));
        if probed_sink.is_some() {
            // The parts that wait behind this one may hold the only records that the sink would accept.
            request.rejoin();
        }
        retain_sendable(&mut self.partitions, target, queue, &mut request.records);
        if request.records.is_empty() {
            queue.send_next_part(&mut request, now);
            return request;
        }
        let Some(sink) = probed_sink else { return request };
        // Sending a part of a request that may have been carried out would hide a duplicate from the receiver.
        let may_split =
            request.records.len() > 1 && (is_overdue || !request.evidence.may_have_arrived());
        let from_queue = (!(may_split && (is_overdue || self.random.bool())))
            .then(|| {
                let may_send = |it: &RecordRef| self.partitions[&it.assignment].may_send(it.seq);
                choose_probe(queue.ready().filter(may_send).collect(), &mut self.random)
            })
            .flatten();
        if let Some((record, retry)) = from_queue.zip(request.retry.as_mut()) {
            retry.count += 1;
            request.at = retry.next_at(now, &mut self.random);
            queue.retry(request);
            queue.remove_ready(|ready| ready == record);
            return Request { kind: Kind::ProbeFromQueue, ..Request::new(vec![record], now) };
        }
        if may_split {
            let is_head = |&RecordRef { assignment, seq }: &RecordRef| {
                let partition = &self.partitions[&assignment];
                let key = queue.key_of(sink, &partition.window, seq);
                key.is_none_or(|key| partition.sinks[sink].keys.is_head(key, seq))
            };
            let heads = request.records.iter().copied().filter(is_head).collect();
            request.single_out(choose_probe(heads, &mut self.random).unwrap_or(request.records[0]));
        }
        request
    }

    fn start(&mut self, target: Target, request: Request, permit: Permit) -> Action {
        let (mut records, mut dead_letters) = (
            Records::for_sink(target.sink().unwrap_or_default(), request.records.len()),
            Vec::new(),
        );
        for (_, run) in runs(&request.records) {
            let last = run[run.len() - 1];
            let partition = self
                .partitions
                .get_mut(&last.assignment)
                .expect("a released partition leaves every queue");
            partition.in_flight += run.len();
            partition.sent_below = partition.sent_below.max(last.seq + 1);
            for &RecordRef { seq, .. } in run {
                let (batch, row) = partition.window.locate(seq);
                match target {
                    Target::Sink(sink) => {
                        records.push(batch, row);
                        partition.window.slot_mut(seq).requested |= 1 << sink;
                    }
                    Target::DeadLetters => {
                        dead_letters.push(DeadLetter::new(
                            batch.clone(),
                            row,
                            partition.causes[&seq].clone(),
                        ));
                    }
                }
            }
        }
        let id = RequestId { target, number: self.queues[target].start(request, permit) };
        match target {
            Target::Sink(sink) => Action::Send { id, sink, records },
            Target::DeadLetters => Action::WriteDeadLetters { id, dead_letters },
        }
    }
}

/// Takes ready records, each with as many of its key's waiters as the sink allows and the request holds.
fn gather(
    partitions: &Partitions,
    target: Target,
    queue: &SinkQueue,
    batch_key: &BatchKey,
    ready: &mut VecDeque<Ready>,
) -> Vec<RecordRef> {
    let mut batch = Vec::with_capacity(queue.limits.max_records.min(ready.len()));
    let mut bytes = 0;
    let mut keys = HashSet::with_capacity(if queue.has_unique_keys { batch.capacity() } else { 0 });
    let mut fits = |records: usize, record: &Record<'_>| {
        let record = &target.sink().map_or(*record, |sink| record.for_sink(sink));
        let grown = bytes + queue.batching.size(record);
        // Key queues keep a partition's records apart, but two partitions can hold one key.
        let unique_key = target.sink().filter(|_| queue.has_unique_keys).and_then(|sink| {
            record.placement(sink).key.as_deref().or(record.raw.key).map(hash_key)
        });
        let fits = (records == 0
            || (records < queue.limits.max_records && grown <= queue.limits.max_bytes))
            && unique_key.is_none_or(|key| keys.insert(key));
        bytes = if fits { grown } else { bytes };
        fits
    };
    let mut last: Option<&Partition> = None;
    while let Some(&Ready { record: head, goes_alone, .. }) = ready.front() {
        let partition = last.filter(|it| it.assignment.id == head.assignment);
        let partition = *last.insert(partition.unwrap_or_else(|| &partitions[&head.assignment]));
        if !partition.may_send(head.seq) {
            ready.pop_front();
            continue;
        }
        if (goes_alone && !batch.is_empty())
            || !fits(batch.len(), &partition.window.record(head.seq))
        {
            break;
        }
        ready.pop_front();
        batch.push(head);
        if goes_alone || batch.len() == queue.limits.max_records {
            break;
        }
        let Some(sink) = target.sink().filter(|_| queue.limits.repeats_keys) else { continue };
        let keys = &partition.sinks[sink].keys;
        let key =
            keys.has_waiters().then(|| queue.key_of(sink, &partition.window, head.seq)).flatten();
        for seq in key.into_iter().flat_map(|key| keys.waiters(key)) {
            let record = partition.window.record(seq);
            let belongs = partition.may_send(seq)
                && partition.window.slot(seq).requested >> sink & 1 == 0
                && queue.batching.batch_key(&record) == *batch_key;
            if !(belongs && fits(batch.len(), &record)) {
                break;
            }
            batch.push(RecordRef { seq, ..head });
        }
    }
    batch.sort();
    batch
}

/// Leaves out what a drain has ruled out since, and records whose key has an earlier one outside the request, as after
/// a bisection. Those become ready when their turn comes.
fn retain_sendable(
    partitions: &mut Partitions,
    target: Target,
    queue: &SinkQueue,
    records: &mut Vec<RecordRef>,
) {
    let mut keys_in_request = BTreeSet::new();
    records.retain(|&RecordRef { assignment, seq }| {
        let Some(partition) = partitions.get_mut(&assignment).filter(|it| it.may_send(seq)) else {
            return false;
        };
        let Some(sink) = target.sink() else { return true };
        let Some(key) = queue.key_of(sink, &partition.window, seq) else { return true };
        if partition.sinks[sink].keys.is_head(key, seq) {
            keys_in_request.insert((assignment, key));
        }
        let is_kept = keys_in_request.contains(&(assignment, key));
        if !is_kept {
            partition.window.slot_mut(seq).requested &= !(1 << sink);
        }
        is_kept
    });
}

/// Each partition has the same chance, so that one whose records all fail does not hide the others.
fn choose_probe(mut records: Vec<RecordRef>, random: &mut fastrand::Rng) -> Option<RecordRef> {
    let assignment =
        random.choice(records.iter().map(|record| record.assignment).collect::<BTreeSet<_>>())?;
    records.retain(|record| record.assignment == assignment);
    random.choice(records)
}
