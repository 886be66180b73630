//! The records that go to a sink together, from their first attempt to their last.

use std::time::Instant;

use super::{
    retry::{Evidence, RetryState},
    window::Seq,
};
use crate::record::AssignmentId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordRef {
    pub assignment: AssignmentId,
    pub seq: Seq,
}

pub struct Request {
    /// In order.
    pub records: Vec<RecordRef>,
    /// When the attempt began, or may begin.
    pub at: Instant,
    pub retry: Option<RetryState>,
    pub kind: Kind,
    pub evidence: Evidence,
    /// What was split off, with the next part last. The parts go one after another, so that each key keeps its order
    /// and all of them take up one of the sink's places.
    pub later: Vec<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    /// Half of a request that kept failing while the sink accepted others.
    Suspect,
    /// Its records fail on their own while the sink accepts others. While it waits, it takes up none of the places.
    Isolated,
    /// One record that is sent in place of a retry, to learn whether the sink takes anything: one that was ready,
    ProbeFromQueue,
    /// or one of the failing request itself, whose other records are the next part.
    ProbeFromRetry,
}

impl Request {
    pub fn new(records: Vec<RecordRef>, now: Instant) -> Self {
        Self {
            records,
            at: now,
            retry: None,
            kind: Kind::Ordinary,
            evidence: Evidence::default(),
            later: Vec::new(),
        }
    }

    pub fn is_probe(&self) -> bool {
        matches!(self.kind, Kind::ProbeFromQueue | Kind::ProbeFromRetry)
    }

    /// Goes on with the first half. This is the one bisection, for a refusal and for a suspect outage alike.
    pub fn bisect(&mut self) {
        let second = self.records.split_off(self.records.len().div_ceil(2));
        self.postpone(second);
    }

    /// Goes on with one record.
    pub fn single_out(&mut self, probe: RecordRef) {
        let mut others = std::mem::replace(&mut self.records, vec![probe]);
        others.retain(|&record| record != probe);
        self.postpone(others);
        self.kind = Kind::ProbeFromRetry;
    }

    /// Takes back the parts that were split off. After `single_out`, the request is then what it was and keeps its
    /// idempotency key.
    pub fn rejoin(&mut self) {
        self.records.extend(self.later.drain(..).flat_map(|part| part.records));
        self.records.sort();
        self.kind = Kind::Ordinary;
    }

    /// Takes the parts that were split off, as a request that is due.
    pub fn take_next_part(&mut self, now: Instant) -> Option<Self> {
        let next = self.later.pop()?;
        Some(Self { at: now, later: std::mem::take(&mut self.later), ..next })
    }

    /// Drops one partition's records, and returns whether any others are left.
    pub fn forget(&mut self, assignment: AssignmentId) -> bool {
        self.records.retain(|record| record.assignment != assignment);
        self.later.retain_mut(|part| part.forget(assignment));
        if self.records.is_empty()
            && let Some(next) = self.take_next_part(self.at)
        {
            *self = next;
        }
        !self.records.is_empty()
    }

    fn postpone(&mut self, records: Vec<RecordRef>) {
        self.later.push(Self { records, retry: self.retry.clone(), later: Vec::new(), ..*self });
    }
}

/// The records by partition, each run with the index of its first.
pub fn runs(records: &[RecordRef]) -> impl Iterator<Item = (usize, &[RecordRef])> {
    records
        .chunk_by(|a, b| a.assignment == b.assignment)
        .scan(0, |next, run| Some((std::mem::replace(next, *next + run.len()), run)))
}
