//! Models of the sinks and of the dead-letter topic: what each answers, and what it then holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use penstock_net::{Failure, Symptom};

use super::{
    faults::Faults,
    judge::{Judge, Place},
    scenario::{Log, Scenario, entry},
};
use crate::{
    dead_letter::DeadLetter,
    record::{AssignmentId, Record},
    sink::{Batching, Limits, Reply, Verdict},
};

pub struct ModelBatching {
    pub sink: usize,
    pub limits: Limits,
    pub log: Log,
}

impl Batching for ModelBatching {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn size(&self, record: &Record<'_>) -> usize {
        entry(&self.log, record).bytes
    }

    fn batch_key(&self, record: &Record<'_>) -> Option<Arc<str>> {
        (self.sink == 1).then(|| entry(&self.log, record).destination.to_string().into())
    }
}

pub struct Sinks {
    scenario: Scenario,
    pub judge: Judge,
    pub requests: usize,
    /// They cannot be reached.
    pub is_down: bool,
    pub refuses_all: bool,
    /// A request that holds this offset meets an outage: of any partition, or only of one.
    pub fails_at: Option<i64>,
    pub fails_only_in: Option<usize>,
    /// No record is refused or failed on any more.
    pub is_mended: bool,
    /// What each two-phase sink has taken under each assignment.
    pub open_files: BTreeMap<(usize, AssignmentId), Vec<Place>>,
}

fn place(record: &Record<'_>) -> Place {
    (record.assignment.partition as usize, record.raw.offset)
}

fn outage() -> Failure {
    Failure::outage("Down", "down")
}

impl Sinks {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            scenario: scenario.clone(),
            judge: Judge::new(scenario),
            requests: 0,
            is_down: false,
            refuses_all: false,
            fails_at: None,
            fails_only_in: None,
            is_mended: false,
            open_files: BTreeMap::new(),
        }
    }

    pub fn write(&mut self, dead_letter: &DeadLetter, faults: &mut Faults) -> Verdict {
        if faults.fires("letter refused", 10) {
            // A drain gives up behind a dead letter that is refused as bad, which repeats records.
            let is_bad = self.scenario.duplicates && faults.random.bool();
            return Verdict::Failed(if is_bad {
                Failure::bad_record("Large", "large")
            } else {
                outage()
            });
        }
        self.judge.letter_is_written(place(&dead_letter.record()), dead_letter.cause.missed);
        Verdict::Accepted
    }

    pub fn receive(&mut self, sink: usize, records: &[Record<'_>], faults: &mut Faults) -> Reply {
        self.requests += 1;
        self.check_request(sink, records);
        if let Some(failure) = self.fails_whole(sink, records, faults) {
            return Reply::Failed(failure);
        }
        let (model, refusal) =
            (self.scenario.sinks[sink], Failure::bad_record("Refused", "refused"));
        if !model.judges_each && records.iter().any(|record| self.is_refused(sink, record)) {
            match records {
                [alone] => self.judge.sink_refuses(sink, place(alone)),
                _ => _ = faults.fired.insert("split"),
            }
            return Reply::Failed(refusal);
        }
        // Elasticsearch applies each item whatever became of those before it.
        let keeps_going =
            faults.rare && !model.is_two_phase && self.scenario.dead_letters == Some(None);
        let (mut verdicts, mut has_failed, mut failed_keys) = (Vec::new(), false, BTreeSet::new());
        for record in records {
            let key = self.order_key(sink, record);
            let verdict = if key.is_some_and(|key| keeps_going && failed_keys.contains(&key)) {
                // The judge is not told, so that it misses the record unless that is sent again in its turn.
                faults.fired.insert("accepted behind a failure");
                Verdict::Accepted
            } else if has_failed && model.limits.repeats_keys && !keeps_going {
                Verdict::Unsent
            } else if self.is_refused(sink, record) {
                self.judge.sink_refuses(sink, place(record));
                Verdict::Failed(refusal.clone())
            } else if model.judges_each && faults.fires("partial", 30) {
                failed_keys.extend(key);
                Verdict::Failed(outage())
            } else {
                self.judge.sink_takes(sink, place(record));
                if model.is_two_phase {
                    self.open_files
                        .entry((sink, record.assignment.id))
                        .or_default()
                        .push(place(record));
                }
                Verdict::Accepted
            };
            has_failed |= !matches!(verdict, Verdict::Accepted);
            verdicts.push(verdict);
        }
        match model.judges_each {
            false if self.scenario.duplicates && faults.fires("lost reply", 20) => {
                Reply::Failed(outage().with_symptom(Symptom::NoAnswer))
            }
            false => Reply::Accepted,
            true => Reply::Each(verdicts),
        }
    }

    /// Returns the offset through which the partition's records are now durable.
    pub fn publish(&mut self, sink: usize, assignment: AssignmentId) -> Option<i64> {
        let file = self.open_files.remove(&(sink, assignment))?;
        file.iter().for_each(|&place| self.judge.sink_settles(sink, place));
        file.last().map(|&(_, through)| through)
    }

    fn fails_whole(
        &mut self,
        sink: usize,
        records: &[Record<'_>],
        faults: &mut Faults,
    ) -> Option<Failure> {
        let is_at = |(partition, offset)| {
            Some(offset) == self.fails_at && self.fails_only_in.is_none_or(|it| it == partition)
        };
        let fails =
            |record| !self.is_mended && entry(&self.scenario.log, record).fails_at >> sink & 1 == 1;
        if self.is_down || records.iter().map(place).any(is_at) {
            Some(outage())
        } else if let Some(record) = records.iter().find(|&record| fails(record)) {
            faults.fired.insert("failing record");
            if records.len() == 1 && self.scenario.sinks[sink].dead_letter_after.is_some() {
                self.judge.sink_refuses(sink, place(record));
            }
            Some(outage().with_symptom(Symptom::Error))
        } else if faults.fires("outage", 10) {
            Some(outage().with_symptom(Symptom::Error))
        } else if faults.fires_rarely("misconfiguration", 50) {
            Some(Failure::misconfiguration("Forbidden", "forbidden", "allow it"))
        } else {
            faults
                .fires_rarely("retry-after", 50)
                .then(|| Failure { retry_after: Some(Duration::from_secs(2)), ..outage() })
        }
    }

    fn is_refused(&self, sink: usize, record: &Record<'_>) -> bool {
        self.refuses_all
            || (!self.is_mended && entry(&self.scenario.log, record).refused_by >> sink & 1 == 1)
    }

    fn order_key(&self, sink: usize, record: &Record<'_>) -> Option<(AssignmentId, u32)> {
        let entry = entry(&self.scenario.log, record);
        let key =
            if self.scenario.sinks[sink].rekeys { Some(entry.other_key.into()) } else { entry.key };
        Some((record.assignment.id, if self.scenario.order_whole_partitions { 0 } else { key? }))
    }

    fn check_request(&self, sink: usize, records: &[Record<'_>]) {
        let (seed, limits) = (self.scenario.seed, self.scenario.sinks[sink].limits);
        let entries = || records.iter().map(|record| entry(&self.scenario.log, record));
        let bytes: usize = entries().map(|entry| entry.bytes).sum();
        assert!(
            records.len() == 1
                || (records.len() <= limits.max_records && bytes <= limits.max_bytes),
            "seed {seed}: too large"
        );
        assert!(
            sink != 1 || entries().map(|it| it.destination).collect::<BTreeSet<_>>().len() == 1,
            "seed {seed}: mixed"
        );
        let keys: Vec<_> =
            records.iter().filter_map(|it| Some((it.assignment.id, it.raw.key?))).collect();
        assert!(
            limits.repeats_keys || BTreeSet::from_iter(&keys).len() == keys.len(),
            "seed {seed}: a key is repeated"
        );
    }
}
