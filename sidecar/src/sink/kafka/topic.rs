//! The topic of a record. It is checked here for what validation cannot see: a name that an expression gives, and the
//! source's cluster under another address.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;
use penstock_crds::KafkaConnection;
use penstock_kafka::Inspector;
use penstock_manifest::{Subscription, check_topic, same_cluster};
use penstock_net::Failure;

use crate::sink::SinkContext;

const MAX_REMEMBERED: usize = 4096;

pub(super) struct Topics {
    literal: Option<String>,
    /// The Pipe's source and dead-letter topics.
    own: Subscription,
    target: Arc<Inspector>,
    /// `None` if the sink's address is the source's.
    source: Option<Inspector>,
    approved: Mutex<HashSet<String>>,
}

impl Topics {
    pub fn new(
        literal: Option<String>,
        cluster: &KafkaConnection,
        target: Arc<Inspector>,
        SinkContext { pipe, secrets, .. }: &SinkContext,
    ) -> Self {
        let mut own = pipe.spec.source.topics.clone();
        own.extend(pipe.spec.dead_letter.iter().map(|dead_letter| dead_letter.topic.clone()));
        let source = (!same_cluster(cluster, &pipe.kafka)).then(|| {
            let mut source = pipe.kafka.clone();
            // Asking the source about the sink's topic must not create it there.
            source.properties.remove("allow.auto.create.topics");
            Inspector::new(&source, secrets)
        });
        Self { literal, own: Subscription::new(&own), target, source, approved: Mutex::default() }
    }

    /// Says where a write failed. A name from an expression can quote the record, so only a dead letter gets it.
    pub fn explain(&self, topic: &str, mut failure: Failure) -> Failure {
        let (setting, shown) = match self.literal {
            Some(_) => ("topic", topic),
            None => {
                failure.detail = Some(format!("it gave {topic:?}"));
                ("topicExpression", "the topic that kafka.topicExpression gave")
            }
        };
        failure.message = format!("cannot write to {shown}: {}", failure.message);
        match failure.reason {
            "TopicMissing" => failure.with_fix(format!("create it, or correct kafka.{setting}")),
            _ => failure,
        }
    }

    /// `target` is the result of `topicExpression`.
    pub fn of<'a>(&'a self, target: &'a [String]) -> &'a str {
        self.literal.as_ref().or(target.first()).map_or("", String::as_str)
    }

    pub async fn approve(&self, topic: &str) -> Result<(), Failure> {
        if self.approved().contains(topic) {
            return Ok(());
        }
        let refuse = |reason, why: &str| {
            Failure::bad_record(reason, format!("kafka.topicExpression gave {why}"))
                .with_fix("correct the expression")
                .with_detail(format!("it gave {topic:?}"))
        };
        check_topic(topic)
            .map_err(|rule| refuse("TopicInvalid", &format!("an invalid name: {rule}")))?;
        if self.is_own(topic).await.map_err(|failure| self.explain(topic, failure))? {
            let own = "one of the Pipe's own source or dead-letter topics";
            return Err(match self.literal {
                None => refuse("TopicIsSource", own),
                Some(_) => Failure::misconfiguration(
                    "TopicIsSource",
                    format!("{topic} is {own}: the sink's address leads to the source's cluster"),
                    "correct the sink's kafka.topic, or its bootstrapServers or connection",
                ),
            });
        }
        let mut approved = self.approved();
        if approved.len() == MAX_REMEMBERED {
            approved.clear();
        }
        approved.insert(topic.to_owned());
        Ok(())
    }

    async fn is_own(&self, topic: &str) -> Result<bool, Failure> {
        let has_own_name = self.own.includes(topic);
        let Some(source) = self.source.as_ref().filter(|_| has_own_name) else {
            return Ok(has_own_name);
        };
        let Some(written) = self.target.identity(topic).await? else { return Ok(false) };
        match source.identity(topic).await {
            Ok(read) => Ok(read == Some(written)),
            // The Pipe cannot read a topic that it cannot see.
            Err(failure) if ["TopicMissing", "KafkaForbidden"].contains(&failure.reason) => {
                Ok(false)
            }
            Err(failure) => Err(failure),
        }
    }

    fn approved(&self) -> MutexGuard<'_, HashSet<String>> {
        self.approved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
