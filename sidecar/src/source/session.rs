//! One consumer's state, and its turn: take in events, step `progress`, and carry out what that decides.

use std::{
    collections::BTreeSet,
    sync::{Arc, mpsc::Receiver},
    time::{Duration, Instant, SystemTime},
};

use foldhash::HashMap;
use penstock_net::{Class, Failure};
use rdkafka::{Message, Offset, consumer::Consumer, message::BorrowedMessage};

use super::{
    Goal, Job,
    cluster::{TIMEOUT, TopicPartition, classified, list_of, offsets_in},
    consumer::GroupConsumer,
    errands::Errands,
    ledger::{Ledger, Need},
    outputs::Outputs,
    plan::{Plan, Reading},
    reporter::Reporter,
    survey::Survey,
};
use crate::{
    assignment::{Assignment, AssignmentId},
    inbox::{Event, Mailer},
    kafka,
    progress::{Action, Fetched, Fetching, Partition, Progress, Sinks},
    record::Record,
};

/// How often status is published and the slower timers are looked at.
const TICK: Duration = Duration::from_millis(500);
const SURVEY_EVERY: Duration = Duration::from_secs(3);
/// While the end is all that is waited for.
const SURVEY_IN_HASTE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub enum Ending {
    GoalReached,
    Stopped,
    CredentialsChanged,
    Failed(Failure),
}

pub(super) struct Owned {
    pub assignment: Arc<Assignment>,
    /// In librdkafka, where a pause outlasts the assignment.
    pub paused: bool,
}

pub struct Session {
    pub(super) job: Job,
    pub(super) reading: Reading,
    /// The consumer subscribes once there is one.
    pub(super) plan: Option<Plan>,
    pub(super) progress: Progress,
    pub(super) ledger: Ledger,
    pub(super) outputs: Outputs,
    pub(super) reporter: Reporter,
    /// By topic, then partition.
    pub(super) owned: HashMap<String, HashMap<i32, Owned>>,
    /// Partitions of which this session has committed an offset.
    pub(super) read_before: BTreeSet<TopicPartition>,
    pub(super) assignments: u64,
    pub(super) draining: bool,
    pub(super) ending: Option<Ending>,
    pub(super) mailer: Mailer,
    /// `None` while one is under way, or before there is a plan.
    pub(super) surveyed_at: Option<Instant>,
    /// The newest assignment that the last survey began after.
    surveyed_through: AssignmentId,
    inbox: Receiver<Event>,
    errands: Errands,
    all_sinks: Sinks,
    actions: Vec<Action>,
    next_tick: Instant,
    /// In the last turn.
    has_ticked: bool,
    /// The topic's handle and the assignment of the last record, which the next one most likely shares.
    pub(super) last_fetched: Option<(usize, Arc<Assignment>)>,
}

impl Session {
    pub fn new(
        job: &Job,
        reading: &Reading,
        lease: Duration,
        mailer: Mailer,
        inbox: Receiver<Event>,
        errands: Errands,
    ) -> Result<Self, Failure> {
        let outputs = Outputs::new(job, mailer.clone())?;
        Ok(Self {
            job: job.clone(),
            reading: reading.clone(),
            plan: None,
            progress: outputs.progress(job)?,
            ledger: Ledger::new(lease),
            all_sinks: (1 << outputs.sinks.len()) - 1,
            outputs,
            reporter: Reporter::new(job),
            owned: HashMap::default(),
            read_before: BTreeSet::new(),
            assignments: 0,
            draining: false,
            ending: None,
            mailer,
            surveyed_at: None,
            surveyed_through: AssignmentId(0),
            inbox,
            errands,
            actions: Vec::new(),
            next_tick: Instant::now(),
            has_ticked: false,
            last_fetched: None,
        })
    }

    /// How many bytes to fetch now. Each tick offers all the room there is, so that polling goes on behind a dead sink.
    pub fn appetite(&self) -> usize {
        if self.has_ticked { self.progress.room() } else { self.progress.appetite() }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.ending.clone().or(self.job.stop.requested_at().map(|_| Ending::Stopped))
    }

    pub fn fail(&mut self, failure: Failure) {
        self.ending.get_or_insert(Ending::Failed(failure));
    }

    /// Returns the bytes that are now held for the record.
    pub fn fetched(&mut self, consumer: &GroupConsumer, message: &BorrowedMessage<'_>) -> usize {
        consumer.context().connection.clear();
        let (topic, number, offset) =
            (message.topic_ptr().addr(), message.partition(), message.offset());
        let last = self.last_fetched.as_ref().map(|(topic, it)| (*topic, it.partition));
        if last != Some((topic, number)) {
            let owned = self.owned.get(message.topic()).and_then(|topic| topic.get(&number));
            self.last_fetched = owned.map(|owned| (topic, owned.assignment.clone()));
        }
        let Some((_, assignment)) = &self.last_fetched else { return 0 };
        let Some((plan, partition)) =
            self.plan.as_ref().zip(self.progress.partition_mut(assignment.id))
        else {
            return 0;
        };
        let intake = &mut partition.intake;
        if let Some(expected) =
            intake.next_offset().filter(|&next| next < offset && intake.fetching() == Fetching::On)
        {
            // Compaction and transactions leave gaps too, but only within the log.
            let first = kafka::cached_low_watermark(
                consumer.client(),
                &assignment.topic,
                assignment.partition,
            );
            if let Some(first) = first.filter(|&first| first > expected) {
                self.reporter.missed(assignment, expected..first.min(offset));
            }
        }
        let mut record = Record::fetched(assignment.clone(), kafka::raw_record(message));
        let mut sinks =
            plan.redrive.as_ref().map_or(self.all_sinks, |redrive| redrive.restore(&mut record));
        if plan.skips.iter().any(|it| {
            it.offset == offset
                && it.partition == assignment.partition
                && it.topic == assignment.topic
        }) {
            tracing::info!("skipping {}, as requested", record.position());
            sinks = 0;
        }
        intake.push(Fetched { record, sinks })
    }

    /// Returns when the next turn is due, if no event comes first.
    pub fn turn(&mut self, consumer: &GroupConsumer) -> Instant {
        let now = Instant::now();
        while let Ok(event) = self.inbox.try_recv() {
            self.take_in(consumer, event, now);
        }
        let is_tick = now >= self.next_tick;
        self.has_ticked = is_tick;
        if is_tick {
            self.next_tick = now + TICK;
            self.follow_positions(consumer);
        }
        let wall = SystemTime::now();
        let may_send = self.ledger.holds_lease(wall);
        self.progress.step(now, may_send, &mut self.actions);
        self.actions.drain(..).for_each(|action| self.outputs.start(action, wall));
        self.steer_fetching(consumer);

        let at_the_end = self.reading.goal != Goal::Forever
            && self.progress.partitions().all(Partition::is_finished);
        let need = Need { lease: self.progress.is_busy(), haste: self.draining || at_the_end };
        if let Some(commits) =
            self.ledger.next_commit((now, wall), need, |id| self.progress.partition(id)?.settled())
        {
            self.errands.commit(commits);
        }
        let survey_after =
            if at_the_end && self.reporter.joined { SURVEY_IN_HASTE } else { SURVEY_EVERY };
        if self
            .surveyed_at
            .take_if(|at| now - *at >= survey_after || self.reporter.lacks_ends)
            .is_some()
        {
            self.reporter.lacks_ends = false;
            self.surveyed_through = AssignmentId(self.assignments);
            let is_open = |request: &penstock_crds::Request| !self.reporter.has_ended(&request.id);
            self.errands.survey(
                self.reading.goal != Goal::Forever || self.reading.requests.iter().any(is_open),
            );
        }
        if is_tick {
            self.publish(consumer, now);
        }
        let next_survey = self.surveyed_at.map(|at| at + survey_after);
        [self.progress.next_step().filter(|_| may_send), next_survey]
            .into_iter()
            .flatten()
            .fold(self.next_tick, Instant::min)
    }

    pub(super) fn publish(&mut self, consumer: &GroupConsumer, now: Instant) {
        self.reporter.publish(
            &self.progress,
            consumer.context().connection.trouble(),
            self.ledger.failing.clone(),
            now,
        );
    }

    fn take_in(&mut self, consumer: &GroupConsumer, event: Event, now: Instant) {
        match event {
            Event::Replied(ticket, reply) => self.progress.reply(ticket, reply, now),
            Event::Durable { assignment, sink, through } => {
                self.progress
                    .partition_mut(assignment)
                    .into_iter()
                    .for_each(|it| it.durable(sink, through));
            }
            Event::SinkTrouble { assignment, sink, failure } => {
                failure.iter().for_each(|failure| self.job.metrics.failed("sink", failure.class));
                if let Some(partition) = self.progress.partition_mut(assignment) {
                    partition.sink_reports(sink, failure, now);
                }
            }
            Event::Note { assignment, sink, note, committed } => {
                self.ledger.note(
                    assignment,
                    self.job.pipe.spec.sinks[sink].name.clone(),
                    note,
                    committed,
                );
            }
            Event::Committed(result) => {
                if let Err(failure) = &result {
                    self.job.metrics.failed("commit", failure.class);
                }
                self.ledger.answered(result, now);
            }
            Event::Planned(Ok(plan)) => self.subscribe(consumer, *plan, now),
            Event::Surveyed(Ok(survey)) => self.surveyed(consumer, *survey, now),
            Event::Planned(Err(failure)) => self.reporter.source_fails(Some(failure), now),
            Event::Surveyed(Err(failure)) => {
                self.surveyed_at = Some(now);
                self.reporter.source_fails(Some(failure), now);
            }
        }
    }

    fn subscribe(&mut self, consumer: &GroupConsumer, plan: Plan, now: Instant) {
        self.reporter.source_fails(None, now);
        plan.refused.iter().for_each(|outcome| self.reporter.ended(outcome.clone()));
        self.plan = Some(plan);
        (self.surveyed_at, self.reporter.lacks_ends) = (Some(now), true);
        if let Err(failure) = classified(consumer.subscribe(&self.reading.topics.subscription())) {
            self.fail(failure);
        }
    }

    fn surveyed(&mut self, consumer: &GroupConsumer, survey: Survey, now: Instant) {
        self.surveyed_at = Some(now);
        self.notice_recreated_topics(&survey);
        self.reporter.source_fails(survey.unreadable, now);
        self.reporter.log_bounds(survey.firsts, survey.ends);
        // An answer ends an outage. It says nothing of a missing permission to join or to read.
        let connection = &consumer.context().connection;
        if connection.trouble().is_some_and(|it| {
            it.class == Class::Outage || self.reporter.is_caught_up(&self.progress)
        }) {
            connection.clear();
        }
        let Some(group) = survey.group else { return };
        self.reading
            .requests
            .iter()
            .filter_map(|request| group.outcome(request))
            .for_each(|it| self.reporter.ended(it));
        let ends = self.plan.as_ref().and_then(|plan| plan.ends.as_ref());
        if ends.is_some_and(|ends| group.has_reached(&self.reading, ends)) {
            if let Goal::Redrive(id) = &self.reading.goal {
                self.reporter.redrive_ended(id);
            }
            self.ending.get_or_insert(Ending::GoalReached);
        }
    }

    /// A new topic under an old name may already be long enough to hold the old position, so no fetch fails.
    fn notice_recreated_topics(&mut self, survey: &Survey) {
        for owned in self.owned.values().flat_map(|topic| topic.values()) {
            let Assignment { id, topic, partition, .. } = &*owned.assignment;
            if *id <= self.surveyed_through
                && let Some(current) = survey.logs.get(topic)
                && self.ledger.log(*id, current).is_some_and(|known| current.replaces(known))
                && let Some(&first) = survey.firsts.get(&(topic.clone(), *partition))
                && let Some(partition) = self.progress.partition_mut(*id)
            {
                partition.intake.restart_at(first);
            }
        }
    }

    /// The consumer passes transaction markers and aborted records without a word.
    fn follow_positions(&mut self, consumer: &GroupConsumer) {
        let positions = consumer.position().ok().and_then(|positions| offsets_in(&positions).ok());
        for ((topic, partition), position) in positions.unwrap_or_default() {
            let owned = self.owned.get(&topic).and_then(|topic| topic.get(&partition));
            if let Some(partition) =
                owned.and_then(|owned| self.progress.partition_mut(owned.assignment.id))
            {
                partition.intake.passed(position);
            }
        }
    }

    /// Makes the consumer do with each partition what its intake asks.
    fn steer_fetching(&mut self, consumer: &GroupConsumer) {
        let mut reset = Vec::new();
        for owned in self.owned.values_mut().flat_map(|topic| topic.values_mut()) {
            let Some(partition) = self.progress.partition_mut(owned.assignment.id) else {
                continue;
            };
            let Assignment { topic, partition: number, .. } = &*owned.assignment;
            let this_one = || list_of([(&(topic.clone(), *number), Offset::Invalid)]);
            let fetching = partition.intake.fetching();
            // The seek comes last: it wakes the fetcher, and voids whatever was fetched before it.
            if let Fetching::ResumeAt(offset) = fetching {
                owned.paused = false;
                if consumer
                    .resume(&this_one())
                    .and_then(|()| consumer.seek(topic, *number, Offset::Offset(offset), TIMEOUT))
                    .is_ok()
                {
                    partition.intake.resumed();
                }
            }
            if partition.intake.fetching() != Fetching::On && !owned.paused {
                owned.paused = consumer.pause(&this_one()).is_ok();
            }
            if let Fetching::RestartAt(offset) = fetching
                && partition.is_finished()
                && !self.draining
            {
                reset.push((owned.assignment.clone(), offset));
            }
        }
        reset.into_iter().for_each(|(assignment, offset)| self.restart(&assignment, offset));
    }
}
