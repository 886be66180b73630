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
    Job,
    cluster::{Cluster, Commits},
    consumer::{Callbacks, GroupConsumer},
    plan::{self, Reading},
    survey,
};
use crate::inbox::{Event, Mailer};

const PLAN_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The threads end once this is dropped.
pub struct Errands {
    commits: Sender<Commits>,
    /// Whether to look at the whole group's commits too.
    surveys: Sender<bool>,
}

pub struct Orders {
    commits: Receiver<Commits>,
    surveys: Receiver<bool>,
}

impl Errands {
    pub fn new() -> (Self, Orders) {
        let (commits, surveys) = (mpsc::channel(), mpsc::channel());
        (
            Self { commits: commits.0, surveys: surveys.0 },
            Orders { commits: commits.1, surveys: surveys.1 },
        )
    }

    pub fn commit(&self, commits: Commits) {
        let _ = self.commits.send(commits);
    }

    pub fn survey(&self, with_group: bool) {
        let _ = self.surveys.send(with_group);
    }
}

impl Orders {
    pub fn start(
        self,
        consumer: &Arc<GroupConsumer>,
        job: &Job,
        reading: &Reading,
        mailer: &Mailer,
    ) {
        // Weak, since the consumer owns the session, and that owns `Errands`.
        let (committer, answers) = (Arc::downgrade(consumer), mailer.clone());
        let (history, topics) = (reading.history.clone(), reading.topics.clone());
        thread::spawn(move || {
            for (commits, consumer) in
                self.commits.iter().map_while(|commits| Some((commits, committer.upgrade()?)))
            {
                let result = explained(&consumer, |cluster| cluster.commit(&commits));
                result.iter().for_each(|()| history.note_commits(&topics, &commits));
                answers.send(Event::Committed(result));
            }
        });
        let (surveyor, job, reading, mailer) =
            (Arc::downgrade(consumer), job.clone(), reading.clone(), mailer.clone());
        thread::spawn(move || plan_and_survey(&surveyor, &job, &reading, &self.surveys, &mailer));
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
    job: &Job,
    reading: &Reading,
    orders: &Receiver<bool>,
    mailer: &Mailer,
) -> Option<()> {
    let reading = loop {
        let plan = explained(&*consumer.upgrade()?, |cluster| plan::make(cluster, job, reading));
        let requests = plan.as_ref().ok().map(|plan| plan.requests.clone());
        mailer.send(Event::Planned(plan.map(Box::new)));
        if let Some(requests) = requests {
            break Reading { requests, ..reading.clone() };
        }
        (orders.recv_timeout(PLAN_AGAIN_AFTER) != Err(RecvTimeoutError::Disconnected))
            .then_some(())?;
    };
    loop {
        let with_group = orders.recv().ok()?;
        let consumer = consumer.upgrade()?;
        let survey = explained(&consumer, |cluster| survey::take(cluster, &reading, with_group));
        consumer.context().connection.review_denial(&consumer, reading.topics.names());
        mailer.send(Event::Surveyed(survey.map(Box::new)));
    }
}
