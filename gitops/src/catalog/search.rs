//! The index that catalog.js searches.

use indexmap::IndexSet;
use serde::Serialize;

use super::Contents;
use super::address::Contact;
use super::node::Node;
use super::subject::SubjectPage;

/// `Page` in catalog.js.
#[derive(Serialize)]
struct Page<'a> {
    kind: &'static str,
    name: &'a str,
    href: Option<&'a str>,
    doc: String,
    owner: &'a str,
    /// What else it is found by.
    also: Vec<&'a str>,
    /// Its fields or sinks, each as its name, doc and anchor.
    parts: Vec<(&'a str, String, &'a str)>,
}

impl<'a> Page<'a> {
    fn new(kind: &'static str, node: &'a Node, doc: String) -> Self {
        let (name, href) = (&node.name, node.href.as_deref());
        Self { kind, name, href, doc, owner: "", also: Vec::new(), parts: Vec::new() }
    }

    fn of_subject(subject: &'a SubjectPage) -> Self {
        let rows = subject.tables.iter().flat_map(|table| &table.rows);
        let fields = rows.map(|row| {
            let docs =
                IndexSet::<_>::from_iter(row.meanings.iter().filter_map(|it| it.doc.as_deref()));
            (row.path.as_str(), Vec::from_iter(docs).join(" · "), row.anchor.as_str())
        });
        let records = subject.tables.iter().flat_map(|table| table.name.iter().chain(&table.doc));
        let also = subject.topics.iter().chain(records).map(String::as_str);
        Self {
            owner: subject.team.as_deref().unwrap_or_default(),
            also: also.chain(subject.contact.iter().map(text)).collect(),
            parts: fields.collect(),
            ..Self::new("Subject", &subject.node, subject.doc.clone().unwrap_or_default())
        }
    }
}

fn text(contact: &Contact) -> &str {
    &contact.text
}

/// A script, since a page that is opened from disk may not fetch JSON.
pub(super) fn index(contents: &Contents) -> String {
    let subjects = contents.subjects.iter().map(Page::of_subject);
    let pipes = contents.pipes.iter().map(|pipe| Page {
        also: pipe.contact.iter().map(text).chain(pipe.dead_letter.as_deref()).collect(),
        parts: pipe.sinks.iter().map(|it| (&*it.name, it.in_words(), &*it.anchor)).collect(),
        ..Page::new("Pipe", &pipe.node, format!("Reads {}", pipe.topics.join(", ")))
    });
    let applications = contents.applications().into_iter().map(|roles| Page {
        also: roles.contacts.iter().map(text).collect(),
        ..Page::new("Application", &roles.node, roles.in_words())
    });
    let topics = contents.topics.iter().filter(|topic| topic.has_page).map(|topic| Page {
        owner: topic.team.as_deref().unwrap_or_default(),
        ..Page::new("Topic", &topic.node, String::new())
    });
    let pages = Vec::from_iter(subjects.chain(pipes).chain(applications).chain(topics));
    format!("catalogIndex({});\n", serde_json::json!(pages))
}
