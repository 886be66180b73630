//! Who writes each topic, who reads it, and where they send it.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use penstock_crds::KafkaSink;
use penstock_manifest::{DEFAULT_CONNECTION, subscribes_to};
use serde::Serialize;

use super::node::{Kind, Node};
use super::pipe::sink_nodes;
use super::subject::{SubjectPage, format_of};
use crate::project::{Declared, Project};
use crate::readers::PipeReader;

#[derive(Clone, Serialize)]
pub(super) struct Topic {
    pub node: Node,
    /// Otherwise its node leads to the one subject that describes its values.
    pub has_page: bool,
    pub team: Option<String>,
    pub subjects: Vec<Node>,
    pub producers: Vec<Node>,
    pub readers: Vec<Outlet>,
    #[serde(skip)]
    sinks: Vec<SinkId>,
}

/// A Pipe's id, and the index of one of its sinks.
type SinkId = (String, usize);

/// The topic that each Kafka sink writes, where that is fixed.
pub(super) type Targets = HashMap<SinkId, Node>;

/// A consumer, or a Pipe with its sinks.
#[derive(Clone, Serialize)]
pub(super) struct Outlet {
    pub node: Node,
    pub sinks: Vec<Node>,
}

/// A Kafka sink whose cluster is one of the connections.
pub(super) struct Writer<'a> {
    pub pipe: &'a PipeReader,
    pub sink: &'a KafkaSink,
    index: usize,
}

impl Topic {
    fn new(node: Node, writers: &[&Writer], readers: IndexSet<Node>) -> Self {
        let producers: IndexSet<_> = writers.iter().map(|it| Node::pipe(it.pipe)).collect();
        Self {
            node,
            has_page: true,
            team: None,
            subjects: Vec::new(),
            producers: Vec::from_iter(producers),
            readers: readers.into_iter().map(|node| Outlet { node, sinks: Vec::new() }).collect(),
            sinks: writers.iter().map(|writer| writer.id()).collect(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.producers.is_empty() && self.readers.is_empty()
    }
}

impl Writer<'_> {
    fn id(&self) -> SinkId {
        (self.pipe.id.clone(), self.index)
    }

    /// Whether it writes to the cluster of one of `part`'s subjects.
    pub fn reaches(&self, part: &Project, declared: &Declared) -> bool {
        match &self.sink.connection {
            Some(name) => name == declared.connection().unwrap_or(DEFAULT_CONNECTION),
            None => part.pipes.iter().any(|own| own.id == self.pipe.id),
        }
    }
}

pub(super) fn writers(project: &Project) -> impl Iterator<Item = Writer<'_>> {
    project.pipes.iter().flat_map(|pipe| {
        pipe.spec.sinks.iter().enumerate().filter_map(move |(index, sink)| {
            Some(Writer { pipe, sink: sink.kafka.as_ref().filter(|it| it.kafka.is_none())?, index })
        })
    })
}

/// The topics of one registry's subjects, which have these `pages`. `whole` has the Pipes that may write them from
/// elsewhere.
pub(super) fn declared_topics(
    whole: &Project,
    part: &Project,
    pages: &[SubjectPage],
) -> Vec<Topic> {
    let pages: HashMap<_, _> = pages.iter().map(|page| (&page.node, page)).collect();
    let mut carried: BTreeMap<&str, Vec<(&Declared, &SubjectPage)>> = BTreeMap::new();
    for declared in &part.subjects {
        let Some(&page) = pages.get(&Node::subject(declared)) else { continue };
        for topic in declared.topics() {
            carried.entry(topic).or_default().push((declared, page));
        }
    }
    let writers = Vec::from_iter(writers(whole));
    let topics = carried.into_iter().map(|(name, mut subjects)| {
        subjects.sort_by_key(|(declared, _)| (declared.is_key(), declared.name()));
        let (first, first_page) = subjects[0];
        let has_page = subjects.get(1).is_some_and(|(second, _)| !second.is_key());
        let mut node = Node::topic(first.connection(), name).noted(format_of(first));
        if !has_page {
            node.href.clone_from(&first_page.node.href);
        }
        let writers = (writers.iter())
            .filter(|it| it.sink.topic.as_deref() == Some(name) && it.reaches(part, first));
        let applications = || {
            let pages = subjects.iter().map(|(_, page)| page);
            pages.flat_map(|page| page.producers.iter().chain(&page.readers)).map(|it| &it.node)
        };
        let pipes = part.pipes.iter().filter(|pipe| pipe.reads_any(&[name])).map(Node::pipe);
        let consumers = applications().filter(|node| node.kind == Kind::Consumer).cloned();
        let topic = Topic::new(node, &Vec::from_iter(writers), pipes.chain(consumers).collect());
        // An Ingest writes only the topics that it lists, though its subject may be on others too.
        let ingests = IndexSet::<_>::from_iter(part.ingests.iter().map(Node::ingest));
        let producers =
            applications().filter(|node| node.kind == Kind::Producer && !ingests.contains(*node));
        let listing = part.ingested_topics().filter(|it| it.topic.name == name);
        let producers: IndexSet<_> = producers
            .chain(&topic.producers)
            .cloned()
            .chain(listing.map(|it| Node::ingest(it.ingest)))
            .collect();
        Topic {
            has_page,
            team: first_page.team.clone(),
            subjects: subjects.iter().map(|(_, page)| page.node.clone()).collect(),
            producers: Vec::from_iter(producers),
            ..topic
        }
    });
    topics.collect()
}

/// The topics that Pipes read or write, and that have no subject. A pattern that matches none stands for its topics.
pub(super) fn other_topics(project: &Project, declared: &[Topic]) -> Vec<Topic> {
    fn connection(pipe: &PipeReader) -> &str {
        pipe.spec.source.connection.as_deref().unwrap_or(DEFAULT_CONNECTION)
    }
    let mut matched: HashMap<&Node, Vec<&str>> = HashMap::new();
    for topic in declared {
        for reader in &topic.readers {
            matched.entry(&reader.node).or_default().push(&topic.node.name);
        }
    }
    let (known, writers) = (targets(declared), Vec::from_iter(writers(project)));
    // The writers, readers and Ingests, by connection and topic.
    let mut found: BTreeMap<_, (Vec<_>, IndexSet<_>, Vec<_>)> = BTreeMap::new();
    for writer in writers.iter().filter(|writer| !known.contains_key(&writer.id())) {
        let on = writer.sink.connection.as_deref().unwrap_or(connection(writer.pipe));
        if let Some(topic) = &writer.sink.topic {
            found.entry((on, topic.as_str())).or_default().0.push(writer);
        }
    }
    for listed in project.ingested_topics() {
        let (on, name) = (
            listed.ingest.spec.connection.as_deref().unwrap_or(DEFAULT_CONNECTION),
            &listed.topic.name,
        );
        let node = Node::ingest(listed.ingest);
        if !declared.iter().any(|it| it.node.name == *name && it.producers.contains(&node)) {
            found.entry((on, name)).or_default().2.push(node);
        }
    }
    let written = Vec::from_iter(found.keys().copied());
    for pipe in &project.pipes {
        let (node, on) = (Node::pipe(pipe), connection(pipe));
        let own = matched.get(&node).map_or(&[][..], Vec::as_slice);
        let mut read = Vec::new();
        for &(_, topic) in written.iter().filter(|(theirs, _)| *theirs == on) {
            read.extend(pipe.reads_any(&[topic]).then_some(topic));
        }
        for entry in &pipe.spec.source.topics {
            let is_meant = |topic: &&str| subscribes_to(std::slice::from_ref(entry), topic);
            if !own.iter().chain(&read).any(is_meant) {
                found.entry((on, entry.as_str())).or_default().1.insert(node.clone());
            }
        }
        for topic in read {
            found.entry((on, topic)).or_default().1.insert(node.clone());
        }
    }
    let topics = found.into_iter().map(|((on, name), (writers, readers, ingests))| {
        let mut topic =
            Topic::new(Node::topic(Some(on), name).noted("no declared schema"), &writers, readers);
        topic.producers.extend(ingests);
        topic
    });
    topics.collect()
}

pub(super) fn targets(topics: &[Topic]) -> Targets {
    let pairs = topics.iter().flat_map(|topic| topic.sinks.iter().map(|id| (id, &topic.node)));
    pairs.map(|(id, node)| (id.clone(), node.clone())).collect()
}

/// Comes last, since a Kafka sink leads to its topic, which may be on any connection.
pub(super) fn add_sinks(topics: &mut [Topic], pipes: &[PipeReader], targets: &Targets) {
    let sinks: HashMap<_, _> =
        pipes.iter().map(|pipe| (Node::pipe(pipe), sink_nodes(pipe, targets))).collect();
    for reader in topics.iter_mut().flat_map(|topic| &mut topic.readers) {
        reader.sinks = sinks.get(&reader.node).cloned().unwrap_or_default();
    }
}
