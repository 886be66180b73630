//! The topic of a record. One that an expression names is checked as validation checks a literal one.

use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;
use penstock_crds::KafkaConnection;
use penstock_manifest::{ValidatedPipe, check_topic, same_cluster, subscribes_to};
use penstock_net::Failure;

const MAX_REMEMBERED: usize = 4096;

pub(super) struct Topics {
    literal: Option<String>,
    /// The Pipe's source and dead-letter topics, if they are on the sink's cluster.
    own: Vec<String>,
    /// Matching a pattern is too slow to repeat for each record.
    approved: Mutex<HashSet<String>>,
}

impl Topics {
    pub fn new(literal: Option<String>, cluster: &KafkaConnection, pipe: &ValidatedPipe) -> Self {
        let dead_letters = pipe.spec.dead_letter.iter().map(|dead_letter| &dead_letter.topic);
        let own = pipe
            .spec
            .source
            .topics
            .iter()
            .chain(dead_letters)
            .filter(|_| same_cluster(cluster, &pipe.kafka));
        Self { literal, own: own.cloned().collect(), approved: Mutex::default() }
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
    pub fn of<'a>(&'a self, target: &'a [String]) -> Result<&'a str, Failure> {
        if let Some(topic) = &self.literal {
            return Ok(topic);
        }
        let topic = target.first().map_or("", String::as_str);
        let mut approved = self.approved.lock().unwrap_or_else(PoisonError::into_inner);
        if approved.contains(topic) {
            return Ok(topic);
        }
        let refuse = |reason, why: &str| {
            Failure::bad_record(reason, format!("kafka.topicExpression gave {why}"))
                .with_fix("correct the expression")
                .with_detail(format!("it gave {topic:?}"))
        };
        check_topic(topic)
            .map_err(|rule| refuse("TopicInvalid", &format!("an invalid name: {rule}")))?;
        if subscribes_to(&self.own, topic) {
            return Err(refuse(
                "TopicIsSource",
                "one of the Pipe's own source or dead-letter topics",
            ));
        }
        if approved.len() == MAX_REMEMBERED {
            approved.clear();
        }
        approved.insert(topic.to_owned());
        Ok(topic)
    }
}
