//! What a subject's page shows.

use indexmap::IndexMap;
use penstock_schema::{JsonStyle, Schema, SchemaType};
use serde::Serialize;

use super::address::Contact;
use super::fields::Table;
use super::flow::{Writer, writers};
use super::node::{Kind, Node};
use super::usage::{add_reader, node_of};
use super::versions::{Version, versions};
use crate::fields::{outermost, roots};
use crate::history::History;
use crate::project::{Declared, Project};
use crate::reading::{Known, Reader, in_words};
use crate::resolve::Resolved;

#[derive(Serialize)]
pub(super) struct SubjectPage {
    pub node: Node,
    format: &'static str,
    pub doc: Option<String>,
    pub team: Option<String>,
    pub contact: Option<Contact>,
    /// `namespace/name`.
    policy: Option<String>,
    connection: Option<String>,
    level: Option<String>,
    pub topics: Vec<String>,
    deprecated: bool,
    replaced_by: Option<Node>,
    references: Vec<Node>,
    referrers: Vec<Node>,
    /// The Pipes whose `readerSchema` is one version of it, each noted with the number.
    pinners: Vec<Node>,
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
    pub contact: Option<Contact>,
    /// Which reader schema a Pipe has, in words.
    through: Option<String>,
    /// Those that it does more with than forward.
    pub fields: Vec<Node>,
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
        let node = Node::subject(declared);
        let tables = tables(subject, &readers);
        let pinners = self.part.pipes.iter().filter_map(|pipe| {
            let wanted = pipe.spec.source.value.reader_schema.as_ref()?;
            let version = wanted.version.filter(|_| wanted.subject == spec.name)?;
            Some(Node::pipe(pipe).noted(format!("version {version}")))
        });
        SubjectPage {
            readers: parties(&node, &readers, &tables),
            node,
            pinners: pinners.collect(),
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
        let writers = writers(self.whole).filter(|Writer { sink, .. }| match &sink.schema {
            Some(schema) if !declared.is_key() => schema.subject == declared.name(),
            _ => sink.topic.as_deref().is_some_and(|topic| topics.contains(&topic)),
        });
        let writers = writers.filter(|writer| writer.reaches(self.part, declared));
        let mut pipes = Vec::from_iter(writers.map(|writer| writer.pipe));
        pipes.dedup_by_key(|pipe| pipe.id.clone());
        let applications = declared.spec.producers.iter();
        let applications =
            applications.map(|one| Party::new(Node::producer(&one.name), one.contact.as_deref()));
        let pipes = pipes.into_iter().map(|it| Party::new(Node::pipe(it), it.contact.as_deref()));
        let ingested = self.part.ingested_topics().filter(|it| match &it.topic.schema {
            Some(schema) => schema.subject == declared.name(),
            None => !declared.is_key() && topics.contains(&it.topic.name.as_str()),
        });
        let ingests: IndexMap<_, _> = ingested.map(|it| (&it.ingest.id, it.ingest)).collect();
        let ingests =
            ingests.values().map(|it| Party::new(Node::ingest(it), it.contact.as_deref()));
        applications.chain(ingests).chain(pipes).collect()
    }
}

fn tables(subject: &Resolved, readers: &[Reader]) -> Vec<Table> {
    let (schema, style) = (&subject.schema, JsonStyle::default());
    let mut roots = roots(schema, style);
    // The subject or a reader may be bound to a message that another contains.
    if let Schema::Protobuf(protobuf) = schema {
        let own = subject.declared.spec.message_type.iter().cloned();
        let read = readers.iter().flat_map(|reader| reader.messages(schema).likely).flatten();
        let all = own.chain(outermost(protobuf)).chain(read);
        let messages = all.filter_map(|name| protobuf.message_named(&name));
        let messages: IndexMap<_, _> = messages.map(|it| (it.full_name().to_owned(), it)).collect();
        if !messages.is_empty() {
            roots = messages.values().map(|message| protobuf.shape(message, style)).collect();
        }
    }
    let mut tables: Vec<_> = roots.iter().map(|root| Table::of(root, roots.len() > 1)).collect();
    readers.iter().for_each(|reader| add_reader(&mut tables, reader, schema));
    tables
}

/// One for each name, since a consumer may be declared both by the subject and under `consumes`.
fn parties(subject: &Node, readers: &[Reader], tables: &[Table]) -> Vec<Party> {
    let mut parties = IndexMap::new();
    for reader in readers {
        let node = node_of(reader);
        let party = parties.entry(node.clone()).or_insert_with(|| Party::new(node, None));
        party.contact = party.contact.take().or(reader.contact.map(Contact::new));
        let wanted = reader.pipe().filter(|_| !reader.of_key);
        let wanted = wanted.and_then(|pipe| pipe.spec.source.value.reader_schema.as_ref());
        party.through = wanted.map(|it| in_words(&it.subject, it.version));
    }
    for row in tables.iter().flat_map(|table| &table.rows) {
        for used in &row.uses {
            parties[&used.reader].fields.push(subject.part(Kind::Field, &row.path, &row.anchor));
        }
    }
    parties.into_values().collect()
}

impl Party {
    fn new(node: Node, contact: Option<&str>) -> Self {
        Self { node, contact: contact.map(Contact::new), through: None, fields: Vec::new() }
    }
}

pub(super) fn format_of(declared: &Declared) -> &'static str {
    match declared.source.schema_type {
        SchemaType::Avro => "Avro",
        SchemaType::Protobuf => "Protobuf",
        SchemaType::Json => "JSON Schema",
    }
}
