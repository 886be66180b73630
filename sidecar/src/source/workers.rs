//! The two threads that block on Kafka for the consumer's: one commits, and one plans and then surveys.

use std::{
    sync::{
        Arc, Weak,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use penstock_net::Failure;
use rdkafka::consumer::Consumer;

use super::{
    PipeContext,
    cluster::{Cluster, Commits},
    consumer::{Callbacks, GroupConsumer},
    plan::{self, ConsumerSpec},
    snapshot,
};
use crate::events::{Event, EventSender};

const PLAN_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The threads end once this is dropped.
pub struct Workers {
    commits: Sender<Commits>,
    /// Whether to look at the whole group's commits too.
    surveys: Sender<bool>,
}

pub struct WorkQueues {
    commits: Receiver<Commits>,
    surveys: Receiver<bool>,
}

impl Workers {
    pub fn new() -> (Self, WorkQueues) {
        let (commits, surveys) = (mpsc::channel(), mpsc::channel());
        (
            Self { commits: commits.0, surveys: surveys.0 },
            WorkQueues { commits: commits.1, surveys: surveys.1 },
        )
    }

    pub fn commit(&self, commits: Commits) {
        let _ = self.commits.send(commits);
    }

    pub fn survey(&self, with_group: bool) {
        let _ = self.surveys.send(with_group);
    }
}

impl WorkQueues {
    pub fn start(
        self,
        consumer: &Arc<GroupConsumer>,
        context: &PipeContext,
        spec: &ConsumerSpec,
        event_sender: &EventSender,
    ) {
        // Weak, since the consumer owns the session, and that owns `Workers`.
        let (committer, answers) = (Arc::downgrade(consumer), event_sender.clone());
        let (history, topics) = (spec.history.clone(), spec.topics.clone());
        thread::spawn(move || {
            for (commits, consumer) in
                self.commits.iter().map_while(|commits| Some((commits, committer.upgrade()?)))
            {
                let result = explained(&consumer, |cluster| cluster.commit(&commits));
                result.iter().for_each(|()| history.note_commits(&topics, &commits));
                answers.send(Event::Committed(result));
            }
        });
        let (surveyor, context, spec, event_sender) =
            (Arc::downgrade(consumer), context.clone(), spec.clone(), event_sender.clone());
        thread::spawn(move || {
            plan_and_survey(&surveyor, &context, &spec, &self.surveys, &event_sender)
        });
    }
}

/// Kafka's own errors do not say which group or topic they deny.
fn explained<T>(
    consumer: &GroupConsumer,
    call: impl FnOnce(&Cluster<'_, Callbacks>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    call(&Cluster(consumer)).map_err(|failure| consumer.context().connection.explain(failure))
}

fn plan_and_survey(
    consumer: &Weak<GroupConsumer>,
    context: &PipeContext,
    spec: &ConsumerSpec,
    orders: &Receiver<bool>,
    event_sender: &EventSender,
) -> Option<()> {
    let spec = loop {
        let plan = explained(&*consumer.upgrade()?, |cluster| plan::make(cluster, context, spec));
        let requests = plan.as_ref().ok().map(|plan| plan.requests.clone());
        event_sender.send(Event::Planned(plan.map(Box::new)));
        if let Some(requests) = requests {
            break ConsumerSpec { requests, ..spec.clone() };
        }
        (orders.recv_timeout(PLAN_AGAIN_AFTER) != Err(RecvTimeoutError::Disconnected))
            .then_some(())?;
    };
    loop {
        let with_group = orders.recv().ok()?;
        let consumer = consumer.upgrade()?;
        let survey = explained(&consumer, |cluster| snapshot::take(cluster, &spec, with_group));
        consumer.context().connection.review_denial(&consumer, spec.topics.names());
        event_sender.send(Event::Surveyed(survey.map(Box::new)));
    }
}
