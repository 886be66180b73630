//! One consumer's state, and its turn: take in events, step `progress`, and carry out what that decides.

use std::{
    collections::BTreeSet,
    sync::{Arc, mpsc::Receiver},
    time::{Duration, Instant, SystemTime},
};

use foldhash::HashMap;
use penstock_net::{Class, Failure};
use rdkafka::consumer::Consumer;

use super::{
    PipeContext, RunMode,
    cluster::{TopicPartition, classified},
    committer::{Committer, Urgency},
    consumer::GroupConsumer,
    outputs::Outputs,
    plan::{ConsumerSpec, Plan},
    reporter::Reporter,
    snapshot::Snapshot,
    workers::Workers,
};
use crate::{
    assignment::{Assignment, AssignmentId},
    events::{Event, EventSender},
    progress::{Action, Partition, Progress, SinkSet},
};

/// How often status is published and the slower timers are looked at.
const TICK: Duration = Duration::from_millis(500);
const SURVEY_EVERY: Duration = Duration::from_secs(3);
/// While the end is all that is waited for.
const SURVEY_IN_HASTE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub enum Ending {
    ReachedEnd,
    Stopped,
    CredentialsChanged,
    Failed(Failure),
    /// Ends the whole run, where `Failed` only starts another session.
    Fatal(Failure),
}

pub(super) struct Owned {
    pub assignment: Arc<Assignment>,
    /// In librdkafka, where a pause outlasts the assignment.
    pub paused: bool,
}

pub struct Session {
    pub(super) context: PipeContext,
    pub(super) spec: ConsumerSpec,
    /// The consumer subscribes once there is one.
    pub(super) plan: Option<Plan>,
    pub(super) progress: Progress,
    pub(super) committer: Committer,
    pub(super) outputs: Outputs,
    pub(super) reporter: Reporter,
    /// By topic, then partition.
    pub(super) owned: HashMap<String, HashMap<i32, Owned>>,
    /// Partitions of which this session has committed an offset.
    pub(super) read_before: BTreeSet<TopicPartition>,
    pub(super) assignments: u64,
    pub(super) draining: bool,
    pub(super) ending: Option<Ending>,
    pub(super) event_sender: EventSender,
    /// `None` while one is under way, or before there is a plan.
    pub(super) surveyed_at: Option<Instant>,
    /// The newest assignment that the last survey began after.
    pub(super) surveyed_through: AssignmentId,
    inbox: Receiver<Event>,
    workers: Workers,
    pub(super) all_sinks: SinkSet,
    actions: Vec<Action>,
    next_tick: Instant,
    /// In the last turn.
    pub(super) has_ticked: bool,
    /// The topic's handle and the assignment of the last record, which the next one most likely shares.
    pub(super) last_fetched: Option<(usize, Arc<Assignment>)>,
}

impl Session {
    pub fn new(
        context: &PipeContext,
        spec: &ConsumerSpec,
        lease: Duration,
        event_sender: EventSender,
        inbox: Receiver<Event>,
        workers: Workers,
    ) -> Result<Self, Failure> {
        let outputs = Outputs::new(context, event_sender.clone())?;
        Ok(Self {
            context: context.clone(),
            spec: spec.clone(),
            plan: None,
            progress: outputs.progress(context)?,
            committer: Committer::new(lease),
            all_sinks: (1 << outputs.sinks.len()) - 1,
            outputs,
            reporter: Reporter::new(context),
            owned: HashMap::default(),
            read_before: BTreeSet::new(),
            assignments: 0,
            draining: false,
            ending: None,
            event_sender,
            surveyed_at: None,
            surveyed_through: AssignmentId(0),
            inbox,
            workers,
            actions: Vec::new(),
            next_tick: Instant::now(),
            has_ticked: false,
            last_fetched: None,
        })
    }

    pub fn ending(&self) -> Option<Ending> {
        self.ending.clone().or(self.context.stop.requested_at().map(|_| Ending::Stopped))
    }

    pub fn fail(&mut self, failure: Failure) {
        self.ending.get_or_insert(Ending::Failed(failure));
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
            self.progress.trim();
        }
        let wall = SystemTime::now();
        let may_send = self.committer.holds_lease(wall);
        self.progress.step(now, may_send, &mut self.actions);
        self.actions.drain(..).for_each(|action| self.outputs.start(action, wall));
        self.steer_fetching(consumer);

        let at_the_end = self.spec.mode != RunMode::Forever
            && self.progress.partitions().all(Partition::is_finished);
        let need = Urgency { lease: self.progress.is_busy(), haste: self.draining || at_the_end };
        if let Some(commits) = self
            .committer
            .next_commit((now, wall), need, |id| self.progress.partition(id)?.settled())
        {
            self.workers.commit(commits);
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
            self.workers.survey(
                self.spec.mode != RunMode::Forever || self.spec.requests.iter().any(is_open),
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
            self.committer.failing.clone(),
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
                failure
                    .iter()
                    .for_each(|failure| self.context.metrics.failed("sink", failure.class));
                if let Some(partition) = self.progress.partition_mut(assignment) {
                    partition.sink_reports(sink, failure, now);
                }
            }
            Event::Checkpoint { assignment, entries, committed } => {
                self.committer.note(assignment, entries, committed);
            }
            Event::SinkDied { assignment, failure } => {
                if self.progress.partition(assignment).is_some() {
                    self.ending = Some(Ending::Fatal(failure));
                }
            }
            Event::Committed(result) => {
                if let Err(failure) = &result {
                    self.context.metrics.failed("commit", failure.class);
                }
                self.committer.answered(result, now);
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
        self.spec.requests.clone_from(&plan.requests);
        self.outputs.redrive = plan.redrive.clone();
        (self.surveyed_at, self.reporter.lacks_ends) = (Some(now), true);
        let topics: Vec<_> = self.spec.subscription.iter().map(String::as_str).collect();
        if plan.is_void {
            self.ending.get_or_insert(Ending::ReachedEnd);
        } else if let Err(failure) = classified(consumer.subscribe(&topics)) {
            self.fail(failure);
        }
        self.plan = Some(plan);
    }

    fn surveyed(&mut self, consumer: &GroupConsumer, survey: Snapshot, now: Instant) {
        self.surveyed_at = Some(now);
        self.notice_recreated_topics(&survey);
        self.notice_emptied_logs(&survey);
        self.reporter.source_fails(survey.unreadable, now);
        self.reporter.log_bounds(survey.firsts, survey.ends, now);
        // An answer ends an outage. It says nothing of a missing permission to join or to read.
        let connection = &consumer.context().connection;
        if connection.trouble().is_some_and(|it| {
            it.class == Class::Outage || self.reporter.is_caught_up(&self.progress)
        }) {
            connection.clear();
        }
        let Some(group) = survey.group else { return };
        self.spec
            .requests
            .iter()
            .filter_map(|request| group.outcome(&self.spec, request))
            .for_each(|it| self.reporter.ended(it));
        let ends = self.plan.as_ref().and_then(|plan| plan.ends.as_ref());
        if ends.is_some_and(|ends| group.has_reached(&self.spec, ends)) {
            if let RunMode::Redrive(id) = &self.spec.mode {
                self.reporter.redrive_ended(id);
            }
            self.ending.get_or_insert(Ending::ReachedEnd);
        }
    }
}
