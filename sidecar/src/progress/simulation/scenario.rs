//! What a seed decides before the run: the log, the sinks and the kinds of fault.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use penstock_net::Failure;
use penstock_rules::Placement;

use crate::{
    metrics::{Facts, Outcome},
    progress::{Prepared, SinkSet, SinkSettings, Stages},
    record::Record,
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
        }
    }
}

/// By partition, then offset.
pub type Log = Arc<Vec<Vec<Entry>>>;

pub fn entry(log: &Log, record: &Record) -> Entry {
    log[record.assignment.partition as usize][record.raw.offset as usize]
}

#[derive(Clone)]
pub struct SinkModel {
    pub settings: SinkSettings,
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
}

impl Scenario {
    pub fn calm(log: Vec<Vec<Entry>>) -> Self {
        let limits = Limits {
            max_records: 1,
            max_bytes: 20_000,
            max_wait: Duration::from_millis(5),
            max_in_flight: 50,
            repeats_keys: true,
            durable_later: false,
        };
        let settings = SinkSettings {
            limits,
            rekeys: false,
            max_requests_per_second: None,
            dead_letter_after: None,
        };
        Self {
            seed: 0,
            log: Arc::new(log),
            end: None,
            sinks: vec![SinkModel { settings, judges_each: false }],
            dead_letters: Some(None),
            order_whole_partitions: false,
            latency: Duration::from_millis(20),
            faults: false,
            kills: false,
            duplicates: false,
        }
    }

    pub fn random(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let calm = Self::calm(Vec::new());
        let sinks: Vec<_> =
            (0..random.usize(1..=3)).map(|_| random_sink(random, calm.sinks[0].settings)).collect();
        let all = (1 << sinks.len()) - 1;
        let keys = [1, 5, 500][random.usize(..3)];
        let log = (0..random.usize(1..=4))
            .map(|_| (0..random.usize(..150)).map(|_| random_entry(random, keys, all)).collect());
        let log = Arc::new(log.collect());
        Self { seed, log, sinks, order_whole_partitions: random.u8(..5) == 0, faults: true, ..calm }
    }
}

fn random_sink(random: &mut Rng, usual: SinkSettings) -> SinkModel {
    let durable_later = random.u8(..4) == 0;
    let limits = Limits {
        max_records: [1, 3, 10, 100][random.usize(..4)],
        max_in_flight: [1, 2, 50][random.usize(..3)],
        repeats_keys: durable_later || random.bool(),
        durable_later,
        ..usual.limits
    };
    let max_requests_per_second = (random.u8(..6) == 0).then_some(50);
    SinkModel {
        settings: SinkSettings {
            limits,
            rekeys: random.u8(..4) == 0,
            max_requests_per_second,
            ..usual
        },
        judges_each: durable_later || random.bool(),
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
    }
}

/// Reads from the log what decoding and the rules would find.
pub struct Script {
    pub scenario: Scenario,
    pub random: Rng,
}

impl Stages for Script {
    fn prepare(&mut self, record: &mut Record) -> (Facts, Prepared) {
        let entry = entry(&self.scenario.log, record);
        let placement = |sink: &SinkModel| Placement {
            key: sink.settings.rekeys.then(|| vec![entry.other_key]),
            ..Placement::default()
        };
        record.placements = self.scenario.sinks.iter().map(placement).collect();
        let prepared = if self.scenario.faults && self.random.u8(..50) == 0 {
            Prepared::Wait(self.random.bool().then(|| Failure::outage("RegistryDown", "down")))
        } else if entry.undecodable {
            Prepared::Bad {
                stage: "decode",
                failure: Failure::bad_record("Undecodable", "undecodable"),
            }
        } else if entry.sinks == 0 {
            Prepared::Drop(Outcome::Filtered)
        } else {
            Prepared::Send(entry.sinks)
        };
        (Facts::default(), prepared)
    }

    fn look_ahead(&mut self, _: &Record) {}

    fn size(&self, _: usize, record: &Record) -> usize {
        entry(&self.scenario.log, record).bytes
    }

    fn destination(&self, sink: usize, record: &Record) -> Option<Arc<str>> {
        (sink == 1).then(|| entry(&self.scenario.log, record).destination.to_string().into())
    }
}
