//! What a Pipe's page shows.

use penstock_crds::Sink;
use serde::Serialize;

use super::address::{Contact, destination};
use super::node::{Kind, Node};
use crate::readers::PipeReader;

#[derive(Serialize)]
pub(super) struct PipePage {
    pub node: Node,
    contact: Option<Contact>,
    suspended: bool,
    pub topics: Vec<String>,
    filtered: bool,
    mapped: bool,
    quality: Vec<String>,
    dead_letter: Option<String>,
    sinks: Vec<SinkRow>,
}

#[derive(Serialize)]
struct SinkRow {
    name: String,
    kind: &'static str,
    target: String,
    conditional: bool,
    required: Vec<String>,
}

impl PipePage {
    pub fn of(pipe: &PipeReader) -> Self {
        let spec = &pipe.spec;
        let sinks = spec.sinks.iter().map(|sink| {
            let (kind, target) = destination(sink);
            SinkRow {
                name: sink.name.clone(),
                kind,
                target,
                conditional: sink.when.is_some(),
                required: sink.required_fields.clone(),
            }
        });
        Self {
            node: Node::pipe(pipe),
            contact: pipe.contact.as_deref().map(Contact::new),
            suspended: spec.suspend,
            topics: spec.source.topics.clone(),
            filtered: spec.filter.is_some(),
            mapped: !spec.map.is_empty(),
            quality: spec.quality.iter().map(|rule| rule.name.clone()).collect(),
            dead_letter: spec.dead_letter.as_ref().map(|letters| letters.topic.clone()),
            sinks: sinks.collect(),
        }
    }
}

pub(super) fn sink_nodes(pipe: &PipeReader) -> Vec<Node> {
    let href = Node::pipe(pipe).href.map(|page| format!("{page}#sinks"));
    let node = |sink: &Sink| {
        let (kind, target) = destination(sink);
        Node { href: href.clone(), ..Node::new(Kind::Sink, &sink.name) }
            .noted(format!("{kind} · {target}"))
    };
    pipe.spec.sinks.iter().map(node).collect()
}
