//! What a Pipe's page shows.

use serde::Serialize;

use super::address::{Contact, destination};
use super::flow::Targets;
use super::node::{Kind, Node};
use crate::readers::PipeReader;
use crate::reading::in_words;

#[derive(Serialize)]
pub(super) struct PipePage {
    pub node: Node,
    pub contact: Option<Contact>,
    suspended: bool,
    pub topics: Vec<String>,
    filtered: bool,
    mapped: bool,
    quality: Vec<String>,
    pub dead_letter: Option<String>,
    /// In words.
    reader_schema: Option<String>,
    pub sinks: Vec<SinkRow>,
}

#[derive(Serialize)]
pub(super) struct SinkRow {
    pub name: String,
    pub anchor: String,
    pub kind: &'static str,
    pub target: String,
    topic: Option<Node>,
    conditional: bool,
    /// Whether it shapes records in a way of its own.
    mapped: bool,
    required: Vec<String>,
}

impl PipePage {
    pub fn of(pipe: &PipeReader, targets: &Targets) -> Self {
        let spec = &pipe.spec;
        let sinks = spec.sinks.iter().enumerate().map(|(index, sink)| {
            let (kind, target) = destination(sink);
            SinkRow {
                name: sink.name.clone(),
                anchor: format!("sink-{}", sink.name),
                kind,
                target,
                topic: targets.get(&(pipe.id.clone(), index)).cloned(),
                conditional: sink.when.is_some(),
                mapped: !sink.map.is_empty() || sink.describe().body.is_some(),
                required: sink.required_fields.clone(),
            }
        });
        Self {
            node: Node::pipe(pipe),
            contact: pipe.contact.as_deref().map(Contact::new),
            suspended: spec.suspend,
            topics: spec.source.topics.clone(),
            filtered: spec.filter.is_some(),
            mapped: !spec.map.is_empty() || spec.sinks.iter().any(|sink| !sink.map.is_empty()),
            quality: spec.quality.iter().map(|rule| rule.name.clone()).collect(),
            dead_letter: spec.dead_letter.as_ref().map(|letters| letters.topic.clone()),
            reader_schema: (spec.source.value.reader_schema.as_ref())
                .map(|wanted| in_words(&wanted.subject, wanted.version)),
            sinks: sinks.collect(),
        }
    }
}

/// A Kafka sink leads to its topic, and any other to its line on the Pipe's page.
pub(super) fn sink_nodes(pipe: &PipeReader, targets: &Targets) -> Vec<Node> {
    let page = PipePage::of(pipe, targets);
    let nodes = page.sinks.iter().map(|sink| {
        let own = page.node.part(Kind::Sink, &sink.name, &sink.anchor);
        let href = sink.topic.as_ref().unwrap_or(&own).href.clone();
        Node { href, ..own }.noted(sink.in_words())
    });
    nodes.collect()
}

impl SinkRow {
    pub fn in_words(&self) -> String {
        format!("{} · {}", self.kind, self.target)
    }
}
