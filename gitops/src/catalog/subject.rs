//! What a subject's page shows.

use indexmap::IndexMap;
use penstock_schema::{JsonStyle, Schema, SchemaType};
use serde::Serialize;

use super::address::Contact;
use super::fields::Table;
use super::flow::writers;
use super::node::{Kind, Node};
use super::usage::{add_reader, node_of};
use super::versions::{Version, versions};
use crate::fields::roots;
use crate::history::History;
use crate::project::{Declared, Project};
use crate::readers::PipeReader;
use crate::reading::{Known, Reader};
use crate::resolve::Resolved;

#[derive(Serialize)]
pub(super) struct SubjectPage {
    pub node: Node,
    format: &'static str,
    pub doc: Option<String>,
    pub team: Option<String>,
    contact: Option<Contact>,
    /// `namespace/name`.
    policy: Option<String>,
    connection: Option<String>,
    level: Option<String>,
    pub topics: Vec<String>,
    deprecated: bool,
    replaced_by: Option<Node>,
    references: Vec<Node>,
    referrers: Vec<Node>,
    pub producers: Vec<Party>,
    pub readers: Vec<Party>,
    pub tables: Vec<Table>,
    /// Empty if no registry was asked.
    versions: Vec<Version>,
    text: String,
}

#[derive(Serialize)]
pub(super) struct Party {
    pub node: Node,
    contact: Option<Contact>,
}

/// One registry's subjects, and what their pages draw on.
pub(super) struct Subjects<'a> {
    pub whole: &'a Project,
    pub part: &'a Project,
    /// `None` if no registry was asked.
    pub history: Option<&'a History>,
    pub resolved: &'a IndexMap<&'a str, Resolved<'a>>,
}

impl Subjects<'_> {
    pub fn pages(&self) -> Vec<SubjectPage> {
        self.resolved.values().map(|subject| self.page(subject)).collect()
    }

    fn page(&self, subject: &Resolved) -> SubjectPage {
        let declared = subject.declared;
        let (spec, policy, topics) =
            (&declared.spec, declared.policy.as_deref(), declared.topics());
        let owner = policy.and_then(|policy| policy.owner.as_ref());
        let registered_level = || self.history.and_then(|known| known.level(declared.name()));
        let no_history = History::default();
        let history = self.history.unwrap_or(&no_history);
        let readers =
            Known { project: self.part, history, subjects: self.resolved }.readers_of(declared);
        let referrers = self.resolved.values();
        let referrers =
            referrers.filter(|other| other.links.iter().any(|link| link.subject == spec.name));
        let tables = tables(&subject.schema, &readers);
        SubjectPage {
            node: Node::subject(declared),
            format: format_of(declared),
            doc: tables.first().and_then(|table| table.doc.clone()),
            team: owner.map(|owner| owner.team.clone()),
            contact: owner.and_then(|owner| owner.contact.as_deref()).map(Contact::new),
            policy: policy.map(|policy| format!("{}/{}", policy.namespace, policy.name)),
            connection: declared.connection().filter(|name| *name != "default").map(Into::into),
            level: declared.level.or_else(registered_level).map(|level| level.to_string()),
            topics: topics.iter().map(ToString::to_string).collect(),
            deprecated: spec.deprecated.is_some(),
            replaced_by: spec
                .deprecated
                .as_ref()
                .and_then(|to| Some(self.node(to.replaced_by.as_ref()?))),
            references: subject.links.iter().map(|link| self.node(&link.subject)).collect(),
            referrers: referrers.map(|other| Node::subject(other.declared)).collect(),
            producers: self.producers(declared),
            readers: readers.iter().map(Party::reader).collect(),
            tables,
            versions: self.history.map(|known| versions(subject, known)).unwrap_or_default(),
            text: declared.source.text.clone(),
        }
    }

    /// A subject that is only registered has no page.
    fn node(&self, name: &str) -> Node {
        let declared = self.resolved.get(name).map(|subject| Node::subject(subject.declared));
        declared.unwrap_or_else(|| Node::new(Kind::Subject, name))
    }

    fn producers(&self, declared: &Declared) -> Vec<Party> {
        let topics = declared.topics();
        let pipes = writers(self.whole, self.part, declared, |sink| match &sink.schema {
            Some(schema) if !declared.is_key() => schema.subject == declared.name(),
            _ => sink.topic.as_deref().is_some_and(|topic| topics.contains(&topic)),
        });
        let applications = declared.spec.producers.iter();
        let applications = applications.map(|one| Party::new(Node::producer(one), &one.contact));
        applications.chain(pipes.into_iter().map(Party::pipe)).collect()
    }
}

fn tables(schema: &Schema, readers: &[Reader]) -> Vec<Table> {
    let roots = roots(schema, JsonStyle::default());
    let several = roots.len() > 1;
    let mut tables: Vec<_> = roots.into_iter().map(|root| Table::of(root, several)).collect();
    readers.iter().for_each(|reader| add_reader(&mut tables, reader, schema));
    tables
}

impl Party {
    fn new(node: Node, contact: &Option<String>) -> Self {
        Self { node, contact: contact.as_deref().map(Contact::new) }
    }

    fn reader(reader: &Reader) -> Self {
        Self { node: node_of(reader), contact: reader.contact.map(Contact::new) }
    }

    fn pipe(pipe: &PipeReader) -> Self {
        Self::new(Node::pipe(pipe), &pipe.contact)
    }
}

pub(super) fn format_of(declared: &Declared) -> &'static str {
    match declared.source.schema_type {
        SchemaType::Avro => "Avro",
        SchemaType::Protobuf => "Protobuf",
        SchemaType::Json => "JSON Schema",
    }
}
