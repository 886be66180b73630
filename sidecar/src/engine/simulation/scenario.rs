//! What a seed decides before the run: the log, the sinks and the kinds of fault.

use std::{ops::Range, sync::Arc, time::Duration};

use fastrand::Rng;

use crate::{
    record::{Record, SinkSet},
    sink::Limits,
};

/// One offset of a partition.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Compacted away, or a transaction's marker.
    pub absent: bool,
    pub key: Option<u32>,
    /// What a sink with a key expression sees.
    pub other_key: u8,
    pub destination: u8,
    pub bytes: usize,
    pub undecodable: bool,
    /// None of them: it is filtered out.
    pub sinks: SinkSet,
    pub refused_by: SinkSet,
    /// These answer with an error of their own to any request that holds it.
    pub fails_at: SinkSet,
}

impl Entry {
    pub fn good() -> Self {
        Self {
            absent: false,
            key: None,
            other_key: 0,
            destination: 0,
            bytes: 100,
            undecodable: false,
            sinks: 1,
            refused_by: 0,
            fails_at: 0,
        }
    }
}

/// By partition, then offset.
pub type Log = Arc<Vec<Vec<Entry>>>;

pub fn entry(log: &Log, record: &Record<'_>) -> Entry {
    log[record.assignment.partition as usize][record.raw.offset as usize]
}

#[derive(Clone, Copy)]
pub struct SinkModel {
    pub limits: Limits,
    /// It has a key expression, and keeps the raw key's order too.
    pub rekeys: bool,
    pub is_two_phase: bool,
    pub max_requests_per_second: Option<u32>,
    pub dead_letter_after: Option<Duration>,
    /// Like `_bulk`, and unlike an HTTP endpoint.
    pub judges_each: bool,
}

#[derive(Clone)]
pub struct Scenario {
    pub seed: u64,
    pub log: Log,
    /// Each partition is read only up to this offset.
    pub end: Option<i64>,
    pub sinks: Vec<SinkModel>,
    /// With its `maxConsecutive`.
    pub dead_letters: Option<Option<u32>>,
    pub order_whole_partitions: bool,
    pub latency: Duration,
    /// Outages, drains and slow schemas, which cause no duplicate.
    pub faults: bool,
    pub kills: bool,
    /// Other faults that may cause duplicates.
    pub duplicates: bool,
    /// The rarer kinds too. See `Scenario::hostile`.
    pub rare_faults: bool,
    /// A record batch of partition 0 that cannot be fetched, and the offsets of that partition that requests skip.
    pub damaged: Range<i64>,
    pub skips: Vec<i64>,
}

impl Scenario {
    pub fn calm(log: Vec<Vec<Entry>>) -> Self {
        let limits = Limits {
            max_records: 1,
            max_bytes: 20_000,
            max_wait: Duration::from_millis(5),
            max_in_flight: 50,
            repeats_keys: true,
        };
        let sink = SinkModel {
            limits,
            rekeys: false,
            is_two_phase: false,
            judges_each: false,
            max_requests_per_second: None,
            dead_letter_after: None,
        };
        Self {
            seed: 0,
            log: Arc::new(log),
            end: None,
            sinks: vec![sink],
            dead_letters: Some(None),
            order_whole_partitions: false,
            latency: Duration::from_millis(20),
            faults: false,
            kills: false,
            duplicates: false,
            rare_faults: false,
            damaged: 0..0,
            skips: Vec::new(),
        }
    }

    pub fn random(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let calm = Self::calm(Vec::new());
        let sinks: Vec<_> =
            (0..random.usize(1..=3)).map(|_| random_sink(random, calm.sinks[0])).collect();
        let all = (1 << sinks.len()) - 1;
        let keys = [1, 5, 500][random.usize(..3)];
        let log = (0..random.usize(1..=4))
            .map(|_| (0..random.usize(..150)).map(|_| random_entry(random, keys, all)).collect());
        let log = Arc::new(log.collect());
        Self { seed, log, sinks, order_whole_partitions: random.u8(..5) == 0, faults: true, ..calm }
    }

    /// Adds records that always fail, and Pipes that must hold a refused record. Both last until the world is mended.
    pub fn hostile(seed: u64) -> Self {
        let (scenario, random) = (Self::random(seed), &mut Rng::with_seed(!seed));
        let dead_letters = [None, Some(Some(1)), Some(None), Some(None)][random.usize(..4)];
        let mut log = Vec::clone(&scenario.log);
        for entry in log.iter_mut().flatten() {
            entry.undecodable &= dead_letters == Some(None);
            entry.fails_at = if random.u8(..40) == 0 { entry.sinks } else { 0 };
        }
        Self {
            log: Arc::new(log),
            dead_letters,
            kills: true,
            duplicates: true,
            rare_faults: true,
            ..scenario
        }
    }
}

fn random_sink(random: &mut Rng, usual: SinkModel) -> SinkModel {
    let is_two_phase = random.u8(..4) == 0;
    let limits = Limits {
        max_records: [1, 3, 10, 100][random.usize(..4)],
        max_in_flight: [1, 2, 50][random.usize(..3)],
        repeats_keys: is_two_phase || random.bool(),
        ..usual.limits
    };
    SinkModel {
        limits,
        is_two_phase,
        max_requests_per_second: (random.u8(..6) == 0).then_some(50),
        rekeys: random.u8(..4) == 0,
        judges_each: is_two_phase || random.bool(),
        ..usual
    }
}

fn random_entry(random: &mut Rng, keys: u32, all: SinkSet) -> Entry {
    Entry {
        absent: random.u8(..10) == 0,
        key: [None, Some(0), Some(random.u32(..keys)), Some(random.u32(..keys))][random.usize(..4)],
        other_key: random.u8(..4),
        destination: u8::from(random.u8(..5) == 0),
        bytes: if random.u8(..100) == 0 { 30_000 } else { random.usize(..500) },
        undecodable: random.u8(..30) == 0,
        sinks: if random.u8(..3) == 0 { random.u32(..=all) } else { all },
        refused_by: if random.u8(..20) == 0 { random.u32(..=all) } else { 0 },
        fails_at: 0,
    }
}
