//! Tells a sink that is down from a record that it always fails on, such as one that always gets a 500.
//!
//! The two look alike until the sink accepts something else. From then on, a request that still fails is bisected
//! until the record stands alone, and that record is *isolated*: it is retried on its own, and nothing waits for it but
//! its key. If the sink has been sent nothing else, it is *probed* with one record. A probe takes the place of a retry,
//! so a sink that is really down gets no more requests than it would without any of this.

use std::time::{Duration, Instant};

use penstock_net::{Class, Failure, Symptom, backoff};

use super::request::{Kind, RecordRef, Request};

/// A sink that fails now and then fails the same request twice often enough.
const SUSPECT_AFTER_FAILURES: u32 = 3;
/// The halves of a request have new idempotency keys, so one that may have been carried out is split far less readily.
const SUSPECT_AFTER_SILENCES: u32 = 6;
/// Bisection stops when the sink fails this many requests in a row for each of its `maxInFlight` places, since it has
/// more likely gone down meanwhile.
const BISECT_WITHIN_FAILURES: usize = 32;
const PROBE_AFTER: Duration = Duration::from_secs(1);
/// The sink is taken to be down once it has failed on this many different records, each sent alone.
const DOWN_AFTER_PROBES: usize = 5;

/// A failure that has lasted.
#[derive(Clone)]
pub struct RetryState {
    pub failure: Failure,
    pub since: Instant,
    pub count: u32,
}

/// What a request's failures say about its records.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// An attempt got no answer, and so may have been carried out.
    may_have_arrived: bool,
    /// Only the acceptance of a request that began after this shows that the sink was up.
    counts_from: Option<Instant>,
    /// That had been shown when the last attempt began.
    sink_was_up: bool,
}

/// What a sink's replies say about the sink.
#[derive(Default)]
pub struct Health {
    max_in_flight: usize,
    /// When the latest request that it accepted began.
    accepted_at: Option<Instant>,
    failures_in_a_row: usize,
    /// Since the last acceptance.
    failed_probes: Vec<RecordRef>,
    is_probing: bool,
    /// Probes alternate with retries.
    has_just_probed: bool,
}

/// What becomes of the records that a request failed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Retry,
    Bisect,
    Isolate,
    /// They are refused, as `deadLetterAfter` asks.
    GiveUp,
}

impl RetryState {
    pub fn after(earlier: Option<Self>, failure: Failure, now: Instant) -> Self {
        let earlier = earlier.filter(|earlier| earlier.failure.class == failure.class);
        let (since, count) = earlier.map_or((now, 0), |earlier| (earlier.since, earlier.count));
        Self { failure, since, count: count.saturating_add(1) }
    }

    pub fn next_at(&self, now: Instant, random: &mut fastrand::Rng) -> Instant {
        now + backoff(&self.failure, self.count, random)
    }

    pub fn is_overdue(&self, dead_letter_after: Option<Duration>, now: Instant) -> bool {
        self.failure.class == Class::Outage
            && dead_letter_after.is_some_and(|after| now - self.since >= after)
    }

    /// Whether the same records have failed often enough, and in a way, for them to be the cause.
    pub fn points_at_records(&self) -> bool {
        could_be_a_record(&self.failure) && self.count >= SUSPECT_AFTER_FAILURES
    }
}

/// A 403 or a 404 can be for one record too, through its path or its contents.
fn could_be_a_record(failure: &Failure) -> bool {
    failure.retry_after.is_none()
        && (failure.class == Class::Misconfiguration
            || matches!(failure.symptom, Symptom::Error | Symptom::NoAnswer))
}

impl Evidence {
    pub fn failed(&mut self, failure: &Failure, now: Instant) {
        self.may_have_arrived |= failure.symptom == Symptom::NoAnswer;
        if self.may_have_arrived || self.counts_from.is_none() {
            self.counts_from = Some(now);
        }
    }

    /// What was shown before now counts no longer.
    pub fn doubt(&mut self, now: Instant) {
        self.counts_from = Some(now);
    }

    pub fn may_have_arrived(&self) -> bool {
        self.may_have_arrived
    }
}

impl Health {
    pub fn new(max_in_flight: usize) -> Self {
        Self { max_in_flight, ..Self::default() }
    }

    pub fn started(&mut self, request: &mut Request) {
        request.evidence.sink_was_up = self.was_up_since(request);
        self.is_probing |= request.is_probe();
        if request.is_probe() || (request.retry.is_some() && request.kind != Kind::Isolated) {
            self.has_just_probed = request.is_probe();
        }
    }

    pub fn replied(&mut self, request: &mut Request, accepted_any: bool) {
        self.is_probing &= !request.is_probe();
        if accepted_any {
            request.evidence.sink_was_up = true;
            self.accepted_at = self.accepted_at.max(Some(request.at));
            self.failures_in_a_row = 0;
            self.failed_probes.clear();
        } else if request.kind != Kind::Isolated {
            self.failures_in_a_row += 1;
            if request.is_probe()
                && !self.is_down()
                && !self.failed_probes.contains(&request.records[0])
            {
                self.failed_probes.push(request.records[0]);
            }
        }
    }

    /// Whether a probe should go in place of this retry, which is due.
    pub fn wants_probe(&self, request: &Request, is_overdue: bool, now: Instant) -> bool {
        let Some(retry) = request.retry.as_ref().filter(|_| request.kind == Kind::Ordinary) else {
            return false;
        };
        let is_its_turn = match is_overdue {
            // No batch is given up before the probes have had their say, so they do not wait.
            true if request.records.len() > 1 => !self.is_down(),
            true => false,
            false => now - retry.since >= PROBE_AFTER && !self.has_just_probed,
        };
        is_its_turn
            && could_be_a_record(&retry.failure)
            && !self.is_probing
            && !self.was_up_since(request)
    }

    /// `is_alone` says that the failure is known to be each record's own: it was sent alone, or had its own verdict.
    pub fn next(
        &self,
        request: &Request,
        failure: &Failure,
        is_alone: bool,
        is_overdue: bool,
    ) -> Next {
        let failures = request.retry.as_ref().map_or(0, |retry| retry.count) + 1;
        let enough = if request.evidence.may_have_arrived {
            SUSPECT_AFTER_SILENCES
        } else {
            SUSPECT_AFTER_FAILURES
        };
        let is_suspect = could_be_a_record(failure)
            && match request.kind {
                Kind::Suspect => {
                    self.failures_in_a_row < BISECT_WITHIN_FAILURES * self.max_in_flight
                }
                Kind::Ordinary => {
                    request.evidence.sink_was_up && (failures >= enough || is_overdue)
                }
                Kind::Isolated | Kind::ProbeFromQueue | Kind::ProbeFromRetry => false,
            };
        let is_alone = is_alone || request.kind == Kind::Isolated;
        let is_overdue = is_overdue && failure.class == Class::Outage;
        if !is_alone && (is_suspect || failure.class == Class::BadRecord) {
            Next::Bisect
        } else if is_overdue && (is_alone || !could_be_a_record(failure) || self.is_down()) {
            Next::GiveUp
        } else if is_suspect || request.kind == Kind::Isolated {
            Next::Isolate
        } else {
            Next::Retry
        }
    }

    fn was_up_since(&self, request: &Request) -> bool {
        request.evidence.counts_from.is_some() && self.accepted_at >= request.evidence.counts_from
    }

    fn is_down(&self) -> bool {
        self.failed_probes.len() >= DOWN_AFTER_PROBES
    }
}
