//! The catalog: a static site of subjects, their fields and owners, and the flow through Pipes.
//!
//! [`Catalog`] gathers what the pages show, which is all that a template can see: no expression, header or whole URL
//! of a Pipe gets that far. [`Site`] is the rendered files.

mod address;
mod fields;
mod flow;
mod folder;
mod node;
mod picture;
mod pipe;
mod roles;
mod search;
mod site;
mod subject;
mod text;
mod usage;
mod versions;

use std::collections::{BTreeMap, HashSet};

use penstock_manifest::{Problem, Problems};
pub use site::Site;

use self::flow::Topic;
use self::node::Kind;
use self::pipe::PipePage;
use self::roles::Roles;
use self::subject::{SubjectPage, Subjects};
use crate::history::History;
use crate::project::{Consumed, Project};
use crate::resolve::resolve;

pub struct Catalog<'a> {
    project: &'a Project,
    subjects: Vec<SubjectPage>,
    /// Those that a subject is declared for.
    topics: Vec<Topic>,
    /// The entries of `consumes` whose subject is not declared here.
    elsewhere: Vec<Consumed>,
}

/// All that the pages show, in order.
struct Contents {
    subjects: Vec<SubjectPage>,
    topics: Vec<Topic>,
    pipes: Vec<PipePage>,
    /// By the page of each application or Pipe.
    roles: BTreeMap<String, Roles>,
}

impl<'a> Catalog<'a> {
    /// Holds the project's Pipes, and as yet no subject.
    pub fn new(project: &'a Project, problems: &mut Problems) -> Self {
        let mut ids = HashSet::new();
        for pipe in project.pipes.iter().filter(|pipe| !ids.insert(pipe.id.as_str())) {
            problems.push(Problem {
                place: pipe.place("metadata.name"),
                field: "metadata.name".into(),
                message: format!("Pipe {} is declared already", pipe.id),
            });
        }
        Self { project, subjects: Vec::new(), topics: Vec::new(), elsewhere: Vec::new() }
    }

    /// Adds the subjects of one registry, with its history if it was asked.
    pub fn add(&mut self, part: &Project, history: Option<&History>, problems: &mut Problems) {
        let no_history = History::default();
        let known = history.unwrap_or(&no_history);
        let resolution = resolve(part, known);
        problems.extend(resolution.invalid);
        problems.extend(resolution.missing);
        let pages =
            Subjects { whole: self.project, part, history, resolved: &resolution.subjects }.pages();
        self.topics.extend(flow::declared_topics(self.project, part, &pages));
        self.subjects.extend(pages);

        let context = known.context();
        let names: HashSet<_> = part.subjects.iter().map(|it| context.shorten(it.name())).collect();
        let entries = part.consumed.iter();
        self.elsewhere
            .extend(entries.filter(|it| !names.contains(context.shorten(&it.subject))).cloned());
    }

    pub fn render(self, title: &str) -> Result<Site, minijinja::Error> {
        let Self { project, mut subjects, mut topics, elsewhere } = self;
        subjects.sort_by(|a, b| a.node.cmp(&b.node));
        topics.extend(flow::other_topics(project, &topics));
        topics.sort_by_key(|topic| (topic.team.is_none(), topic.team.clone(), topic.node.clone()));
        let targets = flow::targets(&topics);
        flow::add_sinks(&mut topics, &project.pipes, &targets);
        let mut pipes: Vec<_> = project.pipes.iter().map(|it| PipePage::of(it, &targets)).collect();
        pipes.sort_by(|a, b| a.node.cmp(&b.node));
        let roles = roles::roles(&subjects, &elsewhere, &project.ingests);
        site::render(&Contents { subjects, topics, pipes, roles }, title)
    }
}

impl Contents {
    fn applications(&self) -> Vec<&Roles> {
        let mut all = Vec::from_iter(self.roles.values().filter(|it| it.node.kind != Kind::Pipe));
        all.sort_by_key(|roles| roles.node.name.to_lowercase());
        all
    }
}
