//! Which fetched records are decoded and queued next, and which are given back to the broker.

use std::{
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use penstock_net::Failure;

use super::{
    Cause, DeadLetterSettings, Fetching, Partition, Prepared, Progress, SinkSet, Stages, backoff,
    key_queues::{Key, hash_key},
    partition::{KeyWait, Obstacle},
    sink_queue::{Ready, RecordRef, SinkQueue},
    sinks_in,
    stall::{RetryState, why_no_letter},
    window::Slot,
};
use crate::metrics::{Facts, Metrics, Outcome};

/// How far past the oldest unresolved record a partition may go, unless its batches are larger still.
const WINDOW_RECORDS: usize = 20_000;
/// How many records a partition admits before the next one has a turn.
const TURN_RECORDS: usize = 256;
/// How many records behind a waiting one have their schemas fetched meanwhile.
const LOOK_AHEAD_RECORDS: usize = 256;
/// A pause throws away what the consumer has prefetched, so shorter waits are sat out.
const PATIENCE: Duration = Duration::from_secs(1);

/// Why a partition's turn ended.
#[derive(PartialEq, Eq)]
enum Stop {
    TurnOver,
    Empty,
    Blocked,
    SinksFull,
    ShortOfMemory,
}

struct Admission<'a> {
    now: Instant,
    sinks: &'a mut [SinkQueue],
    letters: &'a mut SinkQueue,
    stages: &'a mut dyn Stages,
    metrics: &'a Metrics,
    random: &'a mut fastrand::Rng,
    dead_letters: Option<DeadLetterSettings>,
    /// A sink that settles later notes "all up to here is dealt with", which an unwritten letter would make untrue.
    waits_for_letters: bool,
    memory: WindowMemory,
    max_span: usize,
    partitions: usize,
}

/// All windows share one allowance. Since stuck partitions may hold all of it, each also has a share of a second one.
struct WindowMemory {
    used: usize,
    largest: usize,
    allowance: usize,
    share: usize,
}

impl WindowMemory {
    fn admits(&self, own: usize) -> bool {
        // The largest window is left out, so that one oversized record cannot stop the other partitions.
        self.used < self.allowance
            || (own < self.share && self.used - self.largest < 2 * self.allowance)
    }
}

impl Progress {
    /// Gives partitions turns until none can admit more. Returns whether memory was what stopped one.
    pub(super) fn admit(&mut self, now: Instant) -> bool {
        let windows = || self.partitions.values().map(|partition| partition.window.bytes());
        let allowance = self.budget.windows();
        let share = allowance / self.partitions.len().max(1);
        let memory = WindowMemory {
            used: windows().sum(),
            largest: windows().max().unwrap_or(0),
            allowance,
            share,
        };
        let (letters, sinks) =
            self.outlets.split_last_mut().expect("the last outlet is for dead letters");
        let mut admission = Admission {
            now,
            partitions: self.partitions.len(),
            max_span: sinks
                .iter()
                .map(|sink| 2 * sink.limits().max_records)
                .fold(WINDOW_RECORDS, usize::max),
            waits_for_letters: sinks.iter().any(|sink| sink.limits().durable_later),
            sinks,
            letters,
            stages: self.stages.as_mut(),
            metrics: &self.metrics,
            random: &mut self.random,
            dead_letters: self.dead_letters,
            memory,
        };
        let (mut again, mut short_of_memory) = (true, false);
        while std::mem::take(&mut again) {
            let last = self.turn;
            for range in [
                (Bound::Excluded(last), Bound::Unbounded),
                (Bound::Unbounded, Bound::Included(last)),
            ] {
                for (&id, partition) in
                    self.partitions.range_mut(range).filter(|(_, partition)| partition.is_open())
                {
                    let before = partition.intake.bytes();
                    let stop = admission.take_turn(partition);
                    if partition.intake.bytes() < before {
                        self.turn = id;
                    }
                    match stop {
                        Stop::SinksFull => return short_of_memory,
                        Stop::TurnOver => again = true,
                        Stop::ShortOfMemory => short_of_memory = true,
                        Stop::Empty | Stop::Blocked => {}
                    }
                }
            }
        }
        short_of_memory
    }

    /// Makes room in a full intake, so that polling goes on and a waiting partition does not starve the others.
    pub(super) fn shed(&mut self, now: Instant) {
        if self.room() > 0 {
            self.intake_full_since = None;
            return;
        }
        let overdue = |since: Instant| now - since >= PATIENCE;
        let nothing_moves = overdue(*self.intake_full_since.get_or_insert(now));
        let share = self.budget.intake() / (2 * self.partitions.len().max(1));
        for partition in
            self.partitions.values_mut().filter(|partition| partition.intake.bytes() > share)
        {
            if nothing_moves || partition.blocked_since.is_some_and(overdue) {
                partition.intake.shed(share, usize::from(partition.obstacle.is_some()));
            }
        }
    }
}

impl Admission<'_> {
    fn take_turn(&mut self, partition: &mut Partition) -> Stop {
        let had_records = partition.intake.bytes() > 0;
        let stop = (0..TURN_RECORDS)
            .find_map(|_| self.admit_one(partition).err())
            .unwrap_or(Stop::TurnOver);
        match stop {
            Stop::Blocked | Stop::ShortOfMemory => {
                _ = partition.blocked_since.get_or_insert(self.now)
            }
            Stop::Empty if partition.intake.fetching() != Fetching::On => {
                partition.intake.ask_for_more()
            }
            Stop::Empty if !had_records => {}
            Stop::Empty | Stop::SinksFull => partition.blocked_since = None,
            Stop::TurnOver => {}
        }
        stop
    }

    fn admit_one(&mut self, partition: &mut Partition) -> Result<(), Stop> {
        if self.sinks.iter().any(SinkQueue::is_full) {
            return Err(Stop::SinksFull);
        }
        if self.is_blocked(partition) {
            return Err(Stop::Blocked);
        }
        if !self.memory.admits(partition.window.bytes()) {
            return Err(Stop::ShortOfMemory);
        }
        let fetched = partition.intake.first_mut().ok_or(Stop::Empty)?;
        let wanted = fetched.sinks;
        let (facts, prepared) = match wanted {
            0 => (Facts::default(), Prepared::Drop(Outcome::Skipped)),
            _ => self.stages.prepare(&mut fetched.record),
        };
        let run =
            partition.bad_runs.last_mut().expect("the last run is for decoding and the rules");
        let (sinks, cause) = match prepared {
            Prepared::Wait(failure) => return Err(self.wait_for_schema(partition, failure)),
            Prepared::Bad { stage, failure } => {
                self.metrics.failed(stage, failure.class);
                if let Some(failure) =
                    why_no_letter(self.dead_letters, *run, &failure, &fetched.record)
                {
                    return Err(self.hold(partition, failure));
                }
                *run += 1;
                (0, Some(Box::new(Cause { missed: wanted, stage, failure })))
            }
            Prepared::Send(sinks) if sinks & wanted != 0 => {
                *run = 0;
                (sinks & wanted, None)
            }
            Prepared::Send(_) | Prepared::Drop(_) => {
                // A tombstone needs no decoding, so it shows nothing about the settings.
                if fetched.record.raw.value.is_some() {
                    *run = 0;
                }
                self.metrics.resolved(
                    &facts,
                    if let Prepared::Drop(why) = prepared { why } else { Outcome::Filtered },
                );
                (0, None)
            }
        };
        let key = fetched.record.raw.key.as_deref().map(hash_key);
        partition.obstacle = None;
        partition.key_wait = self.would_overtake(partition, sinks, key);
        if partition.key_wait.is_some() {
            return Err(Stop::Blocked);
        }
        self.enter(partition, facts, key, sinks, cause);
        Ok(())
    }

    fn would_overtake(
        &self,
        partition: &Partition,
        sinks: SinkSet,
        key: Option<Key>,
    ) -> Option<KeyWait> {
        sinks_in(sinks).find_map(|sink| {
            let raw_key = self.sinks[sink].rekeyed_from(key)?;
            let earlier = partition.window.rekeyed_to(sink, raw_key)?;
            let chain = self.sinks[sink].chain_of(sink, partition.intake.records().next()?, key);
            (earlier != chain).then_some(KeyWait::Rekeyed(sink, raw_key))
        })
    }

    fn is_blocked(&self, partition: &mut Partition) -> bool {
        let window = &partition.window;
        partition.key_wait.take_if(|&mut wait| match wait {
            KeyWait::LongChain(sink, key) => {
                window.chains[sink].followers(key).len() < self.sinks[sink].max_chain()
            }
            KeyWait::ManyFollowers(sink) => {
                window.chains[sink].all_followers()
                    < self.sinks[sink].max_followers(self.partitions)
            }
            KeyWait::Rekeyed(sink, raw_key) => window.rekeyed_to(sink, raw_key).is_none(),
        });
        partition.key_wait.is_some()
            || !partition.held.is_empty()
            || window.span() >= self.max_span
            || partition.obstacle.as_ref().is_some_and(|obstacle| obstacle.retry_at > self.now)
            || (partition.unwritten_letters > 0
                && (self.waits_for_letters || self.letters.failing().next().is_some()))
    }

    fn wait_for_schema(&mut self, partition: &mut Partition, failure: Option<Failure>) -> Stop {
        let earlier = partition.obstacle.take();
        if earlier.is_none() {
            partition
                .intake
                .records()
                .skip(1)
                .take(LOOK_AHEAD_RECORDS)
                .for_each(|it| self.stages.look_ahead(it));
        }
        // While the next lookup is under way, the last one's failure still explains the wait.
        let earlier = earlier.and_then(|obstacle| obstacle.failing);
        let failing = match failure {
            Some(failure) => {
                if earlier.is_none() {
                    self.metrics.failed("registry", failure.class);
                }
                Some(RetryState::after(earlier, failure, self.now))
            }
            None => earlier,
        };
        partition.obstacle = Some(Obstacle { failing, retry_at: self.now });
        Stop::Blocked
    }

    fn hold(&mut self, partition: &mut Partition, failure: Failure) -> Stop {
        let failing = RetryState::after(
            partition.obstacle.take().and_then(|it| it.failing),
            failure,
            self.now,
        );
        let retry_at = self.now + backoff(&failing.failure, failing.count, self.random);
        partition.obstacle = Some(Obstacle { failing: Some(failing), retry_at });
        Stop::Blocked
    }

    /// Moves the intake's first record into the window, unless it goes nowhere.
    fn enter(
        &mut self,
        partition: &mut Partition,
        facts: Facts,
        key: Option<Key>,
        sinks: SinkSet,
        cause: Option<Box<Cause>>,
    ) {
        let Some(mut fetched) = partition.intake.pop().filter(|_| sinks != 0 || cause.is_some())
        else {
            return;
        };
        if self.dead_letters.is_none() {
            // Only a letter would need the original bytes again.
            fetched.record.raw.value = None;
        }
        let record = Arc::new(fetched.record);
        let member =
            RecordRef { assignment: partition.assignment.id, seq: partition.window.next_seq() };
        for sink in sinks_in(sinks) {
            let outlet = &mut self.sinks[sink];
            let chain = outlet.chain_of(sink, &record, key);
            if let Some(raw_key) = outlet.rekeyed_from(key) {
                partition.window.note_rekeyed(sink, raw_key, member.seq, chain);
            }
            match chain.map(|key| (key, partition.window.chains[sink].link(key, member.seq))) {
                None | Some((_, 0)) => {
                    let ready = Ready {
                        member,
                        max_batch: usize::MAX,
                        due: self.now + outlet.limits().max_wait,
                    };
                    outlet.enqueue(self.stages.destination(sink, &record), ready);
                }
                Some((key, ahead)) if ahead >= outlet.max_chain() => {
                    partition.key_wait = Some(KeyWait::LongChain(sink, key))
                }
                Some(_) => {
                    if partition.window.chains[sink].all_followers()
                        >= outlet.max_followers(self.partitions)
                    {
                        partition.key_wait = Some(KeyWait::ManyFollowers(sink));
                    }
                }
            }
        }
        if cause.is_some() {
            partition.unwritten_letters += 1;
            self.letters.enqueue(None, Ready { member, max_batch: usize::MAX, due: self.now });
        }
        self.memory.used += record.memory();
        partition.window.push(Slot {
            record,
            facts,
            key,
            admitted_at: self.now,
            pending: sinks,
            cause,
        });
    }
}
