//! Who writes each topic, who reads it, and where they send it.

use std::collections::{BTreeMap, HashMap};

use penstock_crds::KafkaSink;
use penstock_manifest::subscribes_to;
use serde::Serialize;

use super::node::{Kind, Node};
use super::pipe::sink_nodes;
use crate::project::{Declared, Project};
use crate::readers::PipeReader;

#[derive(Clone, Serialize)]
pub(super) struct Topic {
    pub node: Node,
    pub team: Option<String>,
    pub subjects: Vec<Node>,
    pub producers: Vec<Node>,
    pub readers: Vec<Outlet>,
}

/// A consumer, or a Pipe with its sinks.
#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Outlet {
    pub node: Node,
    pub sinks: Vec<Node>,
}

impl Outlet {
    fn of(pipe: &PipeReader) -> Self {
        Self { node: Node::pipe(pipe), sinks: sink_nodes(pipe) }
    }
}

/// The topics of one registry's subjects. `whole` has the Pipes that may write them from elsewhere.
pub(super) fn declared_topics(whole: &Project, part: &Project) -> Vec<Topic> {
    let mut carried: BTreeMap<&str, Vec<&Declared>> = BTreeMap::new();
    for declared in &part.subjects {
        for topic in declared.topics() {
            carried.entry(topic).or_default().push(declared);
        }
    }
    let topics = carried.into_iter().map(|(name, mut subjects)| {
        subjects.sort_by_key(|declared| (declared.is_key(), declared.name()));
        let first = subjects[0];
        let applications = subjects.iter().flat_map(|declared| &declared.spec.producers);
        let writers = writers(whole, part, first, |sink| sink.topic.as_deref() == Some(name));
        let pipes = part.pipes.iter().filter(|pipe| pipe.reads_any(&[name]));
        let consumers = subjects.iter().flat_map(|declared| &declared.spec.consumers);
        let consumers = consumers
            .map(|consumer| Outlet { node: Node::consumer(&consumer.name), sinks: Vec::new() });
        Topic {
            node: Node { href: Node::subject(first).href, ..Node::new(Kind::Topic, name) }
                .noted(super::subject::format_of(first)),
            team: first
                .policy
                .as_ref()
                .and_then(|policy| Some(policy.owner.as_ref()?.team.clone())),
            subjects: subjects.iter().map(|declared| Node::subject(declared)).collect(),
            producers: distinct(
                applications.map(Node::producer).chain(writers.into_iter().map(Node::pipe)),
            ),
            readers: distinct(pipes.map(Outlet::of).chain(consumers)),
        }
    });
    topics.collect()
}

/// The topics and patterns that Pipes read, and that match no subject.
pub(super) fn other_topics(project: &Project, declared: &[Topic]) -> Vec<Topic> {
    let mut matched: HashMap<&Node, Vec<&str>> = HashMap::new();
    for topic in declared {
        for reader in &topic.readers {
            matched.entry(&reader.node).or_default().push(&topic.node.name);
        }
    }
    let mut readers: BTreeMap<&str, Vec<Outlet>> = BTreeMap::new();
    for pipe in &project.pipes {
        let own = matched.get(&Node::pipe(pipe)).map_or(&[][..], Vec::as_slice);
        for entry in &pipe.spec.source.topics {
            if !own.iter().any(|topic| subscribes_to(std::slice::from_ref(entry), topic)) {
                readers.entry(entry).or_default().push(Outlet::of(pipe));
            }
        }
    }
    let topics = readers.into_iter().map(|(entry, readers)| {
        let matches = |topic: &String| subscribes_to(&[entry.into()], topic);
        let writers = project.pipes.iter().filter(|pipe| {
            kafka_sinks(pipe)
                .any(|sink| sink.kafka.is_none() && sink.topic.as_ref().is_some_and(matches))
        });
        Topic {
            node: Node::new(Kind::Topic, entry).noted("no declared schema"),
            team: None,
            subjects: Vec::new(),
            producers: writers.map(Node::pipe).collect(),
            readers,
        }
    });
    topics.collect()
}

/// The Pipes with a Kafka sink that `is_wanted`, on the connection that the subject is declared for.
pub(super) fn writers<'a>(
    whole: &'a Project,
    part: &Project,
    declared: &Declared,
    is_wanted: impl Fn(&KafkaSink) -> bool,
) -> Vec<&'a PipeReader> {
    let writes = |pipe: &&PipeReader| {
        kafka_sinks(pipe).filter(|sink| sink.kafka.is_none() && is_wanted(sink)).any(|sink| {
            match &sink.connection {
                Some(name) => name == declared.connection().unwrap_or("default"),
                None => part.pipes.iter().any(|own| own.id == pipe.id),
            }
        })
    };
    whole.pipes.iter().filter(writes).collect()
}

fn kafka_sinks(pipe: &PipeReader) -> impl Iterator<Item = &KafkaSink> {
    pipe.spec.sinks.iter().filter_map(|sink| sink.kafka.as_ref())
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut found, item| {
        if !found.contains(&item) {
            found.push(item);
        }
        found
    })
}
