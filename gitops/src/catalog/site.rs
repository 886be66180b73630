//! Renders the catalog's files.

use std::collections::{BTreeMap, HashMap};

use minijinja::{AutoEscape, Environment, Error, UndefinedBehavior, Value, context};

use super::flow::Topic;
use super::node::{Kind, Node};
use super::picture::{MOST_TOPICS, Picture};
use super::subject::SubjectPage;
use super::{Contents, search, text};

const TEMPLATES: [(&str, &str); 11] = [
    ("page", include_str!("templates/page.html")),
    ("parts", include_str!("templates/parts.html")),
    ("picture", include_str!("templates/picture.html")),
    ("subjects", include_str!("templates/subjects.html")),
    ("subject", include_str!("templates/subject.html")),
    ("pipes", include_str!("templates/pipes.html")),
    ("pipe", include_str!("templates/pipe.html")),
    ("applications", include_str!("templates/applications.html")),
    ("application", include_str!("templates/application.html")),
    ("topic", include_str!("templates/topic.html")),
    ("flow", include_str!("templates/flow.html")),
];

const STYLES: &str = concat!(
    include_str!("assets/page.css"),
    include_str!("assets/fields.css"),
    include_str!("assets/flow.css")
);

/// Each file's text, by its path from the site's root.
pub struct Site(pub(super) BTreeMap<String, String>);

struct Renderer {
    templates: Environment<'static>,
    files: BTreeMap<String, String>,
}

pub(super) fn render(catalog: &Contents, title: &str) -> Result<Site, Error> {
    let mut renderer = Renderer::new(title)?;
    renderer.overviews(catalog)?;
    renderer.details(catalog)?;
    let mut files = renderer.files;
    files.insert("catalog.css".into(), STYLES.into());
    files.insert("catalog.js".into(), include_str!("assets/catalog.js").into());
    files.insert("search-index.js".into(), search::index(catalog));
    Ok(Site(files))
}

impl Renderer {
    fn new(title: &str) -> Result<Self, Error> {
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::Html);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.add_global("site", title);
        templates.add_filter("pieces", text::pieces);
        for (name, source) in TEMPLATES {
            templates.add_template(name, source)?;
        }
        Ok(Self { templates, files: BTreeMap::new() })
    }

    fn page(&mut self, path: &str, template: &str, values: Value) -> Result<(), Error> {
        let root = "../".repeat(path.matches('/').count());
        let text = self.templates.get_template(template)?.render(context! { root, ..values })?;
        self.files.insert(path.into(), text);
        Ok(())
    }

    fn overviews(&mut self, catalog: &Contents) -> Result<(), Error> {
        let mut teams: BTreeMap<_, Vec<&SubjectPage>> = BTreeMap::new();
        for subject in &catalog.subjects {
            teams.entry((subject.team.is_none(), &subject.team)).or_default().push(subject);
        }
        let counts = context! {
            subjects => catalog.subjects.len(),
            topics => catalog.topics.len(),
            pipes => catalog.pipes.len(),
        };
        let teams = Vec::from_iter(teams.into_values());
        self.page("index.html", "subjects", context! { teams, counts })?;
        self.page("pipes.html", "pipes", context! { pipes => catalog.pipes })?;
        let applications = catalog.applications().into_iter().map(|roles| {
            context! { node => roles.node, contacts => roles.contacts, summary => roles.in_words() }
        });
        let applications = Vec::from_iter(applications);
        self.page("applications.html", "applications", context! { applications })?;

        let (idle, busy): (Vec<_>, Vec<_>) =
            catalog.topics.iter().cloned().partition(Topic::is_idle);
        let by_team = busy.len() > MOST_TOPICS;
        let groups = busy.chunk_by(|a, b| !by_team || a.team == b.team).map(|topics| {
            // Equal parts, so that eleven topics do not leave one by itself.
            let size = topics.len().div_ceil(topics.len().div_ceil(MOST_TOPICS));
            let pictures = Vec::from_iter(topics.chunks(size).map(Picture::of));
            context! { team => topics[0].team, pictures }
        });
        let groups = Vec::from_iter(groups);
        let idle = Vec::from_iter(idle.chunk_by(|a, b| a.team == b.team));
        self.page("flow.html", "flow", context! { by_team, groups, idle })
    }

    fn details(&mut self, catalog: &Contents) -> Result<(), Error> {
        let mut topics_of: HashMap<&Option<String>, Vec<&Topic>> = HashMap::new();
        for topic in &catalog.topics {
            let readers = topic.readers.iter().map(|reader| &reader.node);
            // A Pipe's picture shows the topics that it writes as its sinks.
            let producers = topic.producers.iter().filter(|node| node.kind != Kind::Pipe);
            for node in topic.subjects.iter().chain(readers).chain(producers) {
                let own = topics_of.entry(&node.href).or_default();
                if !own.last().is_some_and(|last| std::ptr::eq(*last, topic)) {
                    own.push(topic);
                }
            }
        }
        let topics_of = |node: &Node| topics_of.get(&node.href).cloned().unwrap_or_default();

        for subject in &catalog.subjects {
            let node = &subject.node;
            self.detail(node, "subject", &topics_of(node), context! { subject })?;
        }
        for topic in catalog.topics.iter().filter(|topic| topic.has_page) {
            self.detail(&topic.node, "topic", &[topic], context! { topic })?;
        }
        for pipe in &catalog.pipes {
            let roles = pipe.node.href.as_ref().and_then(|page| catalog.roles.get(page));
            self.detail(&pipe.node, "pipe", &topics_of(&pipe.node), context! { pipe, roles })?;
        }
        for roles in catalog.applications() {
            self.detail(&roles.node, "application", &topics_of(&roles.node), context! { roles })?;
        }
        Ok(())
    }

    /// A page with a picture of the first of its topics. A reader's leaves out the other readers.
    fn detail(
        &mut self,
        node: &Node,
        template: &str,
        topics: &[&Topic],
        values: Value,
    ) -> Result<(), Error> {
        let busy = Vec::from_iter(topics.iter().copied().filter(|topic| !topic.is_idle()));
        let mut drawn = Vec::from_iter(busy.iter().take(MOST_TOPICS).map(|&topic| topic.clone()));
        for topic in &mut drawn {
            if topic.readers.iter().any(|reader| reader.node.href == node.href) {
                topic.readers.retain(|reader| reader.node.href == node.href);
            }
        }
        let values = context! { picture => Picture::of(&drawn), topics => busy.len(), ..values };
        self.page(node.href.as_deref().unwrap_or_default(), template, values)
    }
}
