//! The consumer, the sinks and the clock, as `Progress` sees them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use fastrand::Rng;
use penstock_crds::{ByteSize, PipeSpec};
use penstock_net::Failure;

use super::{
    judge::{Judge, Place},
    scenario::{Scenario, Script, entry},
};
use crate::{
    assignment::{Assignment, AssignmentId},
    budget::Budget,
    events::inbox,
    metrics::Metrics,
    progress::{
        Action, DeadLetter, DeadLetterSettings, Drain, Fetched, Fetching, Progress, Settings,
    },
    record::{RawRecord, Record},
    sink::{Reply, Verdict},
};

pub const BUDGET: usize = 400_000;
const TICK: Duration = Duration::from_millis(500);
const SETTLES_AFTER: Duration = Duration::from_secs(180);

struct Owned {
    assignment: Arc<Assignment>,
    position: i64,
    committed: i64,
    is_draining: bool,
}

enum Due {
    Reply(Action),
    Settle(usize, Arc<Assignment>),
}

pub struct World {
    pub progress: Progress,
    pub judge: Judge,
    pub metrics: Arc<Metrics>,
    pub faults_fired: BTreeSet<&'static str>,
    pub is_down: bool,
    pub refuses_all: bool,
    /// A request that holds this offset of any partition meets an outage.
    pub fails_at: Option<i64>,
    scenario: Scenario,
    random: Rng,
    now: Instant,
    /// By partition.
    owned: Vec<Owned>,
    /// By time, then order of arrival.
    agenda: BTreeMap<(Instant, u64), Due>,
    serial: u64,
    /// What each sink that settles later has taken under each assignment.
    open_files: BTreeMap<(usize, AssignmentId), Vec<Place>>,
}

fn place(record: &Record) -> Place {
    (record.assignment.partition as usize, record.raw.offset)
}

impl World {
    pub fn new(scenario: Scenario) -> Self {
        let mut random = Rng::with_seed(scenario.seed);
        let sinks = scenario
            .sinks
            .iter()
            .enumerate()
            .map(|(n, _)| penstock_crds::Sink { name: n.to_string(), ..Default::default() });
        let spec = PipeSpec {
            sinks: sinks.collect(),
            memory_budget: Some(ByteSize(BUDGET)),
            ..PipeSpec::default()
        };
        let metrics = Arc::new(Metrics::new(&spec));
        let settings = Settings {
            sinks: scenario.sinks.iter().map(|sink| sink.settings).collect(),
            dead_letters: scenario
                .dead_letters
                .map(|max_consecutive| DeadLetterSettings { max_consecutive }),
            order_whole_partitions: scenario.order_whole_partitions,
            budget: Budget::of(&spec),
        };
        let script = Box::new(Script { scenario: scenario.clone(), random: random.fork() });
        let mut world = Self {
            progress: Progress::new(settings, script, metrics.clone(), random.fork()),
            judge: Judge::new(&scenario),
            metrics,
            faults_fired: BTreeSet::new(),
            is_down: false,
            refuses_all: false,
            fails_at: None,
            scenario,
            random,
            now: Instant::now(),
            owned: Vec::new(),
            agenda: BTreeMap::new(),
            serial: 0,
            open_files: BTreeMap::new(),
        };
        world.owned =
            (0..world.scenario.log.len()).map(|partition| world.assign(partition, 0)).collect();
        world
    }

    pub fn settled(&self, partition: usize) -> i64 {
        self.progress.partition(self.owned[partition].assignment.id).unwrap().settled().unwrap()
    }

    pub fn run_for(&mut self, time: Duration) {
        let until = self.now + time;
        while self.now < until {
            self.turn();
        }
    }

    pub fn run_to_the_end(&mut self) {
        let deadline = self.now + Duration::from_secs(3600);
        self.run_for(Duration::from_millis(self.scenario.seed % 10 * 1000));
        self.scenario.kills = false;
        while (0..self.owned.len())
            .any(|partition| self.settled(partition) < self.scenario.log[partition].len() as i64)
        {
            assert!(self.now < deadline, "seed {}: it never reached the end", self.scenario.seed);
            self.turn();
        }
        self.turn();
        assert_eq!(self.progress.buffered_bytes(), 0, "seed {}", self.scenario.seed);
    }

    /// Returns how long it took.
    pub fn drain(&mut self, partition: usize) -> Duration {
        let (began, id) = (self.now, self.owned[partition].assignment.id);
        self.owned[partition].is_draining = true;
        loop {
            let now = self.now;
            self.turn();
            if self.owned[partition].assignment.id != id {
                return now - began;
            }
        }
    }

    fn turn(&mut self) {
        while let Some(due) = self.agenda.first_entry().filter(|entry| entry.key().0 <= self.now) {
            match due.remove() {
                Due::Reply(action) => self.answer(action),
                Due::Settle(sink, assignment) => self.settle(sink, &assignment),
            }
        }
        let may_fetch_more =
            (0..self.owned.len()).fold(false, |more, partition| self.fetch(partition) | more);
        let mut actions = Vec::new();
        self.progress.step(self.now, true, &mut actions);
        for action in actions {
            let delay = self.scenario.latency.mul_f64(if self.scenario.faults {
                self.random.f64() * 3.0
            } else {
                1.0
            });
            match action {
                Action::Flush { sink, assignment } => {
                    self.schedule(delay, Due::Settle(sink, assignment))
                }
                action => self.schedule(delay, Due::Reply(action)),
            }
        }
        assert!(
            self.progress.buffered_bytes() < BUDGET,
            "seed {}: over the budget",
            self.scenario.seed
        );
        let soon = (may_fetch_more && self.progress.room() > 0)
            .then(|| self.now + Duration::from_millis(1));
        let next_reply = self.agenda.keys().next().map(|&(at, _)| at);
        let next = [self.progress.next_step(), next_reply, soon]
            .into_iter()
            .flatten()
            .fold(self.now + TICK, Instant::min);
        assert!(next > self.now, "seed {}: the loop would spin", self.scenario.seed);
        (0..self.owned.len()).for_each(|partition| self.commit_or_rebalance(partition));
        self.now = next;
    }

    fn schedule(&mut self, delay: Duration, due: Due) {
        self.serial += 1;
        self.agenda.insert((self.now + delay + Duration::from_nanos(1), self.serial), due);
    }

    fn fires(&mut self, fault: &'static str, one_in: u32) -> bool {
        let fires = self.scenario.faults && self.random.u32(..one_in) == 0;
        self.faults_fired.extend(fires.then_some(fault));
        fires
    }

    fn assign(&mut self, partition: usize, committed: i64) -> Owned {
        self.serial += 1;
        let (id, event_sender) = (AssignmentId(self.serial), inbox().0);
        let assignment = Assignment {
            id,
            topic: "t".into(),
            partition: partition as i32,
            replay: None,
            checkpoints: BTreeMap::new(),
            event_sender,
        };
        let assignment = Arc::new(assignment);
        self.progress.assign(assignment.clone(), Some(committed), self.scenario.end);
        Owned { assignment, position: committed, committed, is_draining: false }
    }

    /// Returns whether the partition has more to give.
    fn fetch(&mut self, partition: usize) -> bool {
        let (owned, log) = (&mut self.owned[partition], &self.scenario.log[partition]);
        let mut room = self.progress.room();
        let intake = &mut self.progress.partition_mut(owned.assignment.id).unwrap().intake;
        if let Fetching::ResumeAt(offset) = intake.fetching() {
            self.faults_fired.insert("pause");
            owned.position = offset;
            intake.resumed();
        }
        for entry in log[owned.position as usize..].iter().take(self.random.usize(1..200)) {
            if room == 0 || intake.fetching() != Fetching::On {
                break;
            }
            if !entry.absent {
                let (key, value) =
                    (entry.key.map(|key| key.to_be_bytes().into()), Some(vec![0; entry.bytes]));
                let raw = RawRecord { offset: owned.position, key, value, ..RawRecord::default() };
                let sinks = (1 << self.scenario.sinks.len()) - 1;
                room = room.saturating_sub(intake.push(Fetched {
                    record: Record::fetched(owned.assignment.clone(), raw),
                    sinks,
                }));
            }
            owned.position += 1;
        }
        intake.passed(owned.position);
        intake.fetching() == Fetching::On && (owned.position as usize) < log.len()
    }

    fn commit_or_rebalance(&mut self, partition: usize) {
        let (id, settled) = (self.owned[partition].assignment.id, self.settled(partition));
        assert!(
            settled >= self.owned[partition].committed,
            "seed {}: the commit went back",
            self.scenario.seed
        );
        self.judge.check_commit(partition, settled);
        self.owned[partition].is_draining |= self.fires("drain", 300);
        let is_drained = self.owned[partition].is_draining
            && self.progress.partition_mut(id).unwrap().drain() == Drain::Over;
        if is_drained || self.random.u8(..20) == 0 {
            self.owned[partition].committed = settled;
        }
        if is_drained || (self.scenario.kills && self.fires("kill", 200)) {
            self.progress.release(id);
            self.open_files.retain(|&(_, assignment), _| assignment != id);
            self.owned[partition] = self.assign(partition, self.owned[partition].committed);
        }
    }

    fn answer(&mut self, action: Action) {
        let (ticket, reply) = match action {
            Action::Send { ticket, sink, records } => (ticket, self.receive(sink, &records)),
            Action::WriteLetters { ticket, letters } => {
                (ticket, Reply::Each(letters.iter().map(|it| self.write(it)).collect()))
            }
            Action::Flush { .. } => unreachable!("a flush has no reply"),
        };
        self.progress.reply(ticket, reply, self.now);
    }

    fn write(&mut self, letter: &DeadLetter) -> Verdict {
        if self.fires("letter refused", 10) {
            // A drain gives up behind a letter that is refused as bad, which repeats records.
            let is_bad = self.scenario.duplicates && self.random.bool();
            let failure = if is_bad {
                Failure::bad_record("Large", "large")
            } else {
                Failure::outage("Down", "down")
            };
            return Verdict::Failed(failure);
        }
        self.judge.letter_is_written(place(&letter.record), letter.cause.missed);
        Verdict::Accepted
    }

    fn receive(&mut self, sink: usize, records: &[Arc<Record>]) -> Reply {
        self.check_batch(sink, records);
        let (outage, refusal) =
            (Failure::outage("Down", "down"), Failure::bad_record("Refused", "refused"));
        let (log, refuses_all) = (self.scenario.log.clone(), self.refuses_all);
        let is_refused =
            |record: &Arc<Record>| refuses_all || entry(&log, record).refused_by >> sink & 1 == 1;
        let fails = records.iter().any(|record| Some(record.raw.offset) == self.fails_at);
        if self.is_down || fails || self.fires("outage", 10) {
            return Reply::Failed(outage);
        }
        let model = self.scenario.sinks[sink].clone();
        if !model.judges_each && records.iter().any(is_refused) {
            match records {
                [alone] => self.judge.sink_refuses(sink, place(alone)),
                _ => _ = self.faults_fired.insert("split"),
            }
            return Reply::Failed(refusal);
        }
        let mut verdicts = Vec::new();
        let mut has_failed = false;
        for record in records {
            let verdict = if has_failed && model.settings.limits.repeats_keys {
                Verdict::Unsent
            } else if is_refused(record) {
                self.judge.sink_refuses(sink, place(record));
                Verdict::Failed(refusal.clone())
            } else if model.judges_each && self.fires("partial", 30) {
                Verdict::Failed(outage.clone())
            } else {
                self.take(sink, record);
                Verdict::Accepted
            };
            has_failed |= !matches!(verdict, Verdict::Accepted);
            verdicts.push(verdict);
        }
        match model.judges_each {
            false if self.scenario.duplicates && self.fires("lost reply", 20) => {
                Reply::Failed(outage)
            }
            false => Reply::Accepted,
            true => Reply::Each(verdicts),
        }
    }

    fn check_batch(&self, sink: usize, records: &[Arc<Record>]) {
        let (seed, limits) = (self.scenario.seed, self.scenario.sinks[sink].settings.limits);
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
        let keys: Vec<_> = records
            .iter()
            .filter_map(|it| Some((it.assignment.id, it.raw.key.as_ref()?)))
            .collect();
        assert!(
            limits.repeats_keys || BTreeSet::from_iter(&keys).len() == keys.len(),
            "seed {seed}: a key is repeated"
        );
    }

    fn take(&mut self, sink: usize, record: &Record) {
        self.judge.sink_takes(sink, place(record));
        let assignment = &record.assignment;
        if self.progress.partition(assignment.id).is_none() {
            self.faults_fired.insert("late reply");
        } else if self.scenario.sinks[sink].settings.limits.durable_later {
            let file = self.open_files.entry((sink, assignment.id)).or_default();
            file.push(place(record));
            if file.len() == 1 {
                self.schedule(SETTLES_AFTER, Due::Settle(sink, assignment.clone()));
            }
        }
    }

    fn settle(&mut self, sink: usize, assignment: &Assignment) {
        let file = self.open_files.remove(&(sink, assignment.id)).unwrap_or_default();
        file.iter().for_each(|&place| self.judge.sink_settles(sink, place));
        if let Some((partition, &(_, through))) =
            self.progress.partition_mut(assignment.id).zip(file.last())
        {
            partition.durable(sink, through);
        }
    }
}
