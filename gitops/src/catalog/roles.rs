//! What each application and Pipe writes and reads: the subjects' pages, turned round.

use std::collections::BTreeMap;

use serde::Serialize;

use super::address::Contact;
use super::node::{Kind, Node};
use super::subject::SubjectPage;
use crate::ingests::IngestWriter;
use crate::project::Consumed;

#[derive(Serialize)]
pub(super) struct Roles {
    pub node: Node,
    pub contacts: Vec<Contact>,
    writes: Vec<Role>,
    reads: Vec<Role>,
}

#[derive(Serialize)]
struct Role {
    subject: Node,
    team: Option<String>,
    fields: Vec<Node>,
}

impl Roles {
    /// Such as `Writes 2 subjects and reads orders-value`.
    pub fn in_words(&self) -> String {
        let count = |roles: &[Role]| match roles {
            [only] => only.subject.name.clone(),
            _ => format!("{} subjects", roles.len()),
        };
        match (&self.writes[..], &self.reads[..]) {
            ([], []) => "Writes no declared subject".into(),
            (writes, []) => format!("Writes {}", count(writes)),
            ([], reads) => format!("Reads {}", count(reads)),
            (writes, reads) => format!("Writes {} and reads {}", count(writes), count(reads)),
        }
    }
}

/// By the page of each application or Pipe. `elsewhere` are the entries of `consumes` whose subject has no page.
pub(super) fn roles(
    subjects: &[SubjectPage],
    elsewhere: &[Consumed],
    ingests: &[IngestWriter],
) -> BTreeMap<String, Roles> {
    let mut all = BTreeMap::new();
    for ingest in ingests {
        entry(&mut all, &Node::ingest(ingest), ingest.contact.as_deref().map(Contact::new));
    }
    for subject in subjects {
        let role = |fields: &[Node]| Role {
            subject: subject.node.clone(),
            team: subject.team.clone(),
            fields: fields.into(),
        };
        for party in &subject.producers {
            entry(&mut all, &party.node, party.contact.clone()).writes.push(role(&[]));
        }
        for party in &subject.readers {
            entry(&mut all, &party.node, party.contact.clone()).reads.push(role(&party.fields));
        }
    }
    for Consumed { subject, consumer, .. } in elsewhere {
        let fields = consumer.fields.iter().map(|field| Node::new(Kind::Field, field)).collect();
        let role = Role { subject: Node::new(Kind::Subject, subject), team: None, fields };
        let contact = consumer.contact.as_deref().map(Contact::new);
        entry(&mut all, &Node::consumer(&consumer.name), contact).reads.push(role);
    }
    all
}

fn entry<'a>(
    all: &'a mut BTreeMap<String, Roles>,
    node: &Node,
    contact: Option<Contact>,
) -> &'a mut Roles {
    let roles = all.entry(node.href.clone().unwrap_or_default()).or_insert_with(|| Roles {
        node: node.clone(),
        contacts: Vec::new(),
        writes: Vec::new(),
        reads: Vec::new(),
    });
    let contact = contact.filter(|it| !roles.contacts.contains(it));
    roles.contacts.extend(contact);
    roles
}
