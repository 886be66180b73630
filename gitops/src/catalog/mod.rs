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
mod site;
mod subject;
mod usage;
mod versions;

use std::collections::BTreeMap;

use penstock_manifest::{Problem, Problems};
pub use site::Site;

use self::flow::Topic;
use self::pipe::PipePage;
use self::subject::{SubjectPage, Subjects};
use crate::history::History;
use crate::project::Project;
use crate::resolve::resolve;

pub struct Catalog<'a> {
    project: &'a Project,
    pipes: BTreeMap<&'a str, PipePage>,
    subjects: Vec<SubjectPage>,
    /// Those that a subject is declared for.
    topics: Vec<Topic>,
}

impl<'a> Catalog<'a> {
    /// Holds the project's Pipes, and as yet no subject.
    pub fn new(project: &'a Project, problems: &mut Problems) -> Self {
        let mut pipes = BTreeMap::new();
        for pipe in &project.pipes {
            if pipes.insert(pipe.id.as_str(), PipePage::of(pipe)).is_some() {
                problems.push(Problem {
                    place: pipe.place("metadata.name"),
                    field: "metadata.name".into(),
                    message: format!("Pipe {} is declared already", pipe.id),
                });
            }
        }
        Self { project, pipes, subjects: Vec::new(), topics: Vec::new() }
    }

    /// Adds the subjects of one registry, with its history if it was asked.
    pub fn add(&mut self, part: &Project, history: Option<&History>, problems: &mut Problems) {
        let resolution = resolve(part, history.unwrap_or(&History::default()));
        problems.extend(resolution.invalid);
        problems.extend(resolution.missing);
        let subjects =
            Subjects { whole: self.project, part, history, resolved: &resolution.subjects };
        self.subjects.extend(subjects.pages());
        self.topics.extend(flow::declared_topics(self.project, part));
    }

    pub fn render(mut self, title: &str) -> Result<Site, minijinja::Error> {
        self.subjects.sort_by(|a, b| a.node.cmp(&b.node));
        self.topics.extend(flow::other_topics(self.project, &self.topics));
        self.topics
            .sort_by_key(|topic| (topic.team.is_none(), topic.team.clone(), topic.node.clone()));
        site::render(&self, title)
    }
}
