//! Runs the engine's turns on a simulated clock, carries out its tasks, and plays the group's coordinator.

use std::{
    collections::BTreeMap,
    sync::Arc,
    task::Waker,
    time::{Duration, Instant, SystemTime},
};

use penstock_crds::{ByteSize, PipeSpec, Skip};
use penstock_kafka::{CommitFailures, TopicPartition};
use penstock_net::Failure;

use super::{
    consumer::{ModelConsumer, ModelPreparer, name},
    faults::Faults,
    scenario::{Scenario, SinkModel},
    sinks::{ModelBatching, Sinks},
};
use crate::{
    budget::Budget,
    engine::{Ending, Engine, Event, KafkaTask, Next, Now, OutputTask, Task},
    metrics::Metrics,
    offsets::{Commit, Commits, Committer, ConsumerSpec, Plan, RunMode, Start},
    progress::{
        DeadLetterSettings, Partition, Progress, Settings, SharedThrottle, SinkSettings, Throttle,
    },
    record::{AssignmentId, Record},
    sink::{Reply, SinkEvent},
    status::{Reporter, SharedView},
};

pub const BUDGET: usize = 400_000;
const LEASE: Duration = Duration::from_secs(5);
const KAFKA_LATENCY: Duration = Duration::from_millis(1);
const PUBLISHES_AFTER: Duration = Duration::from_secs(180);

pub enum Due {
    Kafka(KafkaTask),
    Output(OutputTask),
    Event(Event),
    /// With when it was started, and under which assignments.
    Commit(Commits, Instant, Vec<Option<AssignmentId>>),
    Publish(usize, AssignmentId),
}

pub struct World {
    engine: Engine<ModelPreparer>,
    consumer: ModelConsumer,
    pub sinks: Sinks,
    pub faults: Faults,
    pub metrics: Arc<Metrics>,
    pub ending: Option<Ending>,
    pub refuses_commits_of: Option<usize>,
    view: SharedView,
    scenario: Scenario,
    began: Instant,
    now: Instant,
    /// By time, then order of arrival.
    agenda: BTreeMap<(Instant, u64), Due>,
    serial: u64,
    /// By partition.
    commits: Vec<Option<Commit>>,
    /// When the last commit that the group accepted was started.
    lease_from: Option<Instant>,
    coordinator_down_until: Instant,
    /// By sink.
    in_flight: Vec<usize>,
    held_off_until: Vec<Instant>,
    turns_without_a_wait: u32,
}

impl World {
    pub fn new(scenario: Scenario) -> Self {
        let mut faults = Faults::of(&scenario);
        let names: Vec<_> = (0..scenario.sinks.len()).map(|sink| sink.to_string()).collect();
        let sinks = names
            .iter()
            .map(|name| penstock_crds::Sink { name: name.clone(), ..Default::default() });
        let pipe = PipeSpec {
            sinks: sinks.collect(),
            memory_budget: Some(ByteSize(BUDGET)),
            ..PipeSpec::default()
        };
        let (metrics, view, now) =
            (Arc::new(Metrics::new(&pipe)), SharedView::default(), Instant::now());
        let sink_settings = |(sink, model): (usize, &SinkModel)| SinkSettings {
            batching: Arc::new(ModelBatching {
                sink,
                limits: model.limits,
                log: scenario.log.clone(),
            }),
            throttle: Throttle::new(
                SharedThrottle::default(),
                Waker::noop().clone(),
                model.limits.max_in_flight,
                model.max_requests_per_second.map(f64::from),
            ),
            has_unique_keys: false,
            keeps_raw_key_order: model.rekeys,
            is_two_phase: model.is_two_phase,
            dead_letter_after: model.dead_letter_after,
        };
        let settings = Settings {
            sinks: scenario.sinks.iter().enumerate().map(sink_settings).collect(),
            dead_letters: scenario
                .dead_letters
                .map(|max_consecutive| DeadLetterSettings { max_consecutive }),
            order_whole_partitions: scenario.order_whole_partitions,
            budget: Budget::of(&pipe),
        };
        let engine = Engine::new(
            Arc::new(ConsumerSpec::with(RunMode::Forever, Vec::new())),
            ModelPreparer { scenario: scenario.clone(), random: faults.random.fork() },
            Progress::new(settings, metrics.clone(), faults.random.fork()),
            Committer::new(LEASE),
            Reporter::new(names, metrics.clone(), view.clone(), now),
            now,
        );
        Self {
            engine,
            consumer: ModelConsumer::new(&scenario, faults.random.fork()),
            sinks: Sinks::new(&scenario),
            faults,
            metrics,
            ending: None,
            refuses_commits_of: None,
            view,
            began: now,
            now,
            agenda: BTreeMap::new(),
            serial: 0,
            commits: vec![None; scenario.log.len()],
            lease_from: None,
            coordinator_down_until: now,
            in_flight: vec![0; scenario.sinks.len()],
            held_off_until: vec![now; scenario.sinks.len()],
            turns_without_a_wait: 0,
            scenario,
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.engine.progress
    }

    pub fn committed(&self, partition: usize) -> i64 {
        self.commits[partition].as_ref().map_or(0, |commit| commit.offset)
    }

    pub fn settled(&self, partition: usize) -> i64 {
        self.owned(partition).and_then(Partition::settled).unwrap_or(self.committed(partition))
    }

    /// Of the stalls that status shows.
    pub fn reasons(&self) -> Vec<String> {
        self.view.lock().stuck.iter().map(|stuck| stuck.reason.clone()).collect()
    }

    pub fn run_for(&mut self, time: Duration) {
        let until = self.now + time;
        while self.now < until && self.ending.is_none() {
            self.turn();
        }
    }

    pub fn run_to_the_end(&mut self) {
        let (seed, deadline) = (self.scenario.seed, self.now + Duration::from_secs(3600));
        self.run_for(Duration::from_secs(seed % 10 * if self.faults.rare { 4 } else { 1 }));
        (self.faults.kills, self.sinks.is_mended) = (false, std::mem::take(&mut self.faults.rare));
        let is_over = |world: &Self, partition: usize| {
            let end = world.scenario.log[partition].len() as i64;
            world.committed(partition) == end && world.settled(partition) == end
        };
        while !(0..self.commits.len()).all(|partition| is_over(self, partition)) {
            assert!(
                self.now < deadline && self.ending.is_none(),
                "seed {seed}: it never reached the end"
            );
            self.turn();
        }
        assert_eq!(self.progress().buffered_bytes(), 0, "seed {seed}");
    }

    /// Returns how long it took.
    pub fn drain(&mut self, partition: usize) -> Duration {
        let (began, revocations) = (self.now, self.consumer.revocations);
        self.consumer.revoke(partition, false);
        while self.consumer.revocations == revocations {
            self.turn();
        }
        self.now - began
    }

    pub fn schedule(&mut self, delay: Duration, due: Due) {
        self.serial += 1;
        self.agenda.insert((self.now + delay + Duration::from_nanos(1), self.serial), due);
    }

    fn owned(&self, partition: usize) -> Option<&Partition> {
        self.progress().partitions().find(|it| it.assignment.partition as usize == partition)
    }

    fn owners(&self) -> Vec<Option<AssignmentId>> {
        (0..self.commits.len())
            .map(|partition| Some(self.owned(partition)?.assignment.id))
            .collect()
    }

    fn turn(&mut self) {
        let seed = self.scenario.seed;
        let mut events = Vec::new();
        while let Some(due) = self.agenda.first_entry().filter(|entry| entry.key().0 <= self.now) {
            let due = due.remove();
            events.extend(self.carry_out(due));
        }
        let now =
            Now { monotonic: self.now, wall: SystemTime::UNIX_EPOCH + (self.now - self.began) };
        let (mut tasks, settled) = (Vec::new(), self.settled_by_assignment());
        let next = self.engine.turn(now, &mut self.consumer, events, |task| tasks.push(task));
        tasks.into_iter().for_each(|task| self.start(task));
        for (id, (partition, offset)) in self.settled_by_assignment() {
            assert!(
                settled.get(&id) <= Some(&(partition, offset)),
                "seed {seed}: the commit went back"
            );
            self.sinks.judge.check_commit(partition, offset);
        }
        assert!(self.progress().buffered_bytes() < BUDGET, "seed {seed}: over the budget");
        self.disturb();
        let next = match next {
            Next::TurnAt(next) => next,
            Next::End(ending) => return self.ending = Some(ending),
        };
        self.turns_without_a_wait = if next > self.now { 0 } else { self.turns_without_a_wait + 1 };
        assert!(self.turns_without_a_wait < 1000, "seed {seed}: the loop would spin");
        let fetched = (self.consumer.has_more() && self.progress().read_ahead() > 0)
            .then(|| self.now + KAFKA_LATENCY);
        let due = self.agenda.keys().next().map(|&(at, _)| at);
        self.now = [fetched, due].into_iter().flatten().fold(next, Instant::min).max(self.now);
    }

    fn settled_by_assignment(&self) -> BTreeMap<AssignmentId, (usize, i64)> {
        let settled = |it: &Partition| {
            Some((it.assignment.id, (it.assignment.partition as usize, it.settled()?)))
        };
        self.progress().partitions().filter_map(settled).collect()
    }

    fn disturb(&mut self) {
        let faults = &mut self.faults;
        faults.fired.extend(self.consumer.has_paused.then_some("pause"));
        faults.fired.extend((faults.rare && self.consumer.revocations > 0).then_some("rewind"));
        if faults.rare
            && self.engine.progress.stalls().iter().any(|it| it.failure.fix.contains("deadLetter."))
        {
            faults.fired.insert("held");
        }
        if faults.fires_rarely("lost lease", 500) {
            self.coordinator_down_until = self.now + 2 * LEASE;
        }
        for partition in 0..self.commits.len() {
            if !self.consumer.moving.is_empty() {
                break;
            } else if faults.fires("drain", 300) {
                self.consumer.revoke(partition, false);
            } else if faults.kills && faults.fires("kill", 200) {
                self.consumer.revoke(partition, true);
            } else if faults.fires_rarely("truncation", 1000) {
                let cursor = &mut self.consumer.cursors[partition];
                (cursor.position, cursor.sought) = (0, 0);
            }
        }
    }

    fn start(&mut self, task: Task) {
        match task {
            Task::Kafka(KafkaTask::CommitOffsets(commits)) => {
                self.schedule(KAFKA_LATENCY, Due::Commit(commits, self.now, self.owners()))
            }
            Task::Kafka(task) => self.schedule(KAFKA_LATENCY, Due::Kafka(task)),
            Task::Output(task) => self.start_output(task),
        }
    }

    fn start_output(&mut self, task: OutputTask) {
        let seed = self.scenario.seed;
        let jitter = if self.scenario.faults { self.faults.random.f64() * 3.0 } else { 1.0 };
        let latency = self.scenario.latency.mul_f64(jitter);
        match task {
            OutputTask::Send { sink, .. } => {
                self.in_flight[sink] += 1;
                assert!(
                    self.in_flight[sink] <= self.scenario.sinks[sink].limits.max_in_flight,
                    "seed {seed}: too many"
                );
                assert!(
                    self.lease_from.is_some_and(|from| self.now < from + LEASE),
                    "seed {seed}: sent with no lease"
                );
                assert!(
                    self.now >= self.held_off_until[sink],
                    "seed {seed}: Retry-After was ignored"
                );
                self.schedule(latency, Due::Output(task));
            }
            OutputTask::WriteDeadLetters { .. } => self.schedule(latency, Due::Output(task)),
            OutputTask::Prepare { assignment, sink } => {
                for sink in sink.map_or(0..self.scenario.sinks.len(), |sink| sink..sink + 1) {
                    self.schedule(latency, Due::Publish(sink, assignment));
                }
            }
            OutputTask::Abort(assignment) => {
                self.sinks.open_files.retain(|&(_, other), _| other != assignment)
            }
            OutputTask::Recover { .. } | OutputTask::Commit { .. } => {}
        }
    }

    fn carry_out(&mut self, due: Due) -> Option<Event> {
        Some(match due {
            Due::Event(event) => event,
            Due::Commit(commits, began, owners) => {
                Event::OffsetsCommitted(self.commit(commits, began, &owners))
            }
            Due::Publish(sink, assignment) => {
                let through = self.sinks.publish(sink, assignment)?;
                Event::Sink { assignment, sink, event: SinkEvent::Durable { through } }
            }
            Due::Kafka(KafkaTask::Plan) => {
                let skip = |&offset: &i64| {
                    (offset.to_string(), Skip { topic: name(0).0, partition: 0, offset })
                };
                Event::Planned(Ok(Box::new(Plan {
                    skips: self.scenario.skips.iter().map(skip).collect(),
                    ..Plan::default()
                })))
            }
            Due::Kafka(KafkaTask::FindStarts { partitions, .. }) => {
                let start = |(_, partition): &TopicPartition| Start {
                    offset: Some(self.committed(*partition as usize)),
                    end: self.scenario.end,
                    committed: self.commits[*partition as usize].clone(),
                    ..Start::default()
                };
                Event::StartsFound(Ok(partitions.iter().map(start).collect()))
            }
            Due::Kafka(KafkaTask::PollMetadata { .. }) => Event::MetadataPolled(Ok(Box::default())),
            Due::Output(OutputTask::Send { id, sink, request }) => {
                Event::Replied(id, self.send(sink, &request.records.to_vec()))
            }
            Due::Output(OutputTask::WriteDeadLetters { id, dead_letters }) => {
                let verdicts = dead_letters.iter().map(|it| self.sinks.write(it, &mut self.faults));
                Event::Replied(id, Reply::Each(verdicts.collect()))
            }
            Due::Kafka(_) | Due::Output(_) => unreachable!("the other tasks take no time"),
        })
    }

    fn send(&mut self, sink: usize, records: &[Record<'_>]) -> Reply {
        self.in_flight[sink] -= 1;
        let open: Vec<_> = self.sinks.open_files.keys().copied().collect();
        let reply = self.sinks.receive(sink, records, &mut self.faults);
        let waits = reply.failures().filter_map(|failure| failure.retry_after);
        self.held_off_until[sink] =
            waits.map(|wait| self.now + wait).fold(self.held_off_until[sink], Instant::max);
        let owners = self.owners();
        if reply.accepts_any()
            && records.iter().any(|record| !owners.contains(&Some(record.assignment.id)))
        {
            self.faults.fired.insert("late reply");
            self.sinks.open_files.retain(|&(_, assignment), _| owners.contains(&Some(assignment)));
        }
        for (sink, assignment) in
            Vec::from_iter(self.sinks.open_files.keys().copied().filter(|it| !open.contains(it)))
        {
            self.schedule(PUBLISHES_AFTER, Due::Publish(sink, assignment));
        }
        reply
    }

    /// The coordinator refuses a commit for a partition that has changed hands since it was started.
    fn commit(
        &mut self,
        commits: Commits,
        began: Instant,
        owners: &[Option<AssignmentId>],
    ) -> CommitFailures {
        let mut failures = CommitFailures::new();
        for (name, commit) in commits {
            let partition = name.1 as usize;
            if self.now < self.coordinator_down_until
                || self.owners()[partition] != owners[partition]
                || self.refuses_commits_of == Some(partition)
                || self.faults.fires_rarely("partial commit", 20)
            {
                failures.insert(name, Failure::outage("KafkaUnavailable", "the commit failed"));
            } else {
                self.sinks.judge.check_commit(partition, commit.offset);
                (self.commits[partition], self.lease_from) = (Some(commit), Some(began));
            }
        }
        failures
    }
}
