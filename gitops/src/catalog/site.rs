//! Renders the catalog's files.

use std::collections::{BTreeMap, HashMap};

use minijinja::{AutoEscape, Environment, Error, UndefinedBehavior, Value, context};
use serde_json::json;

use super::Catalog;
use super::flow::Topic;
use super::node::Node;
use super::picture::{MOST_TOPICS, Picture};
use super::subject::SubjectPage;

const TEMPLATES: [(&str, &str); 8] = [
    ("page", include_str!("templates/page.html")),
    ("parts", include_str!("templates/parts.html")),
    ("picture", include_str!("templates/picture.html")),
    ("subjects", include_str!("templates/subjects.html")),
    ("subject", include_str!("templates/subject.html")),
    ("pipes", include_str!("templates/pipes.html")),
    ("pipe", include_str!("templates/pipe.html")),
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

pub(super) fn render(catalog: &Catalog, title: &str) -> Result<Site, Error> {
    let mut renderer = Renderer::new(title)?;
    renderer.overviews(catalog)?;
    renderer.details(catalog)?;
    let mut files = renderer.files;
    files.insert("catalog.css".into(), STYLES.into());
    files.insert("catalog.js".into(), include_str!("assets/catalog.js").into());
    files.insert("search-index.js".into(), search_index(catalog));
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

    fn overviews(&mut self, catalog: &Catalog) -> Result<(), Error> {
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
        self.page(
            "pipes.html",
            "pipes",
            context! { pipes => Vec::from_iter(catalog.pipes.values()) },
        )?;

        let by_team = catalog.topics.len() > MOST_TOPICS;
        let groups = catalog.topics.chunk_by(|a, b| !by_team || a.team == b.team).map(|topics| {
            // Equal parts, so that eleven topics do not leave one by itself.
            let size = topics.len().div_ceil(topics.len().div_ceil(MOST_TOPICS));
            let pictures = Vec::from_iter(topics.chunks(size).map(Picture::of));
            context! { team => topics[0].team, pictures }
        });
        self.page("flow.html", "flow", context! { by_team, groups => Vec::from_iter(groups) })
    }

    fn details(&mut self, catalog: &Catalog) -> Result<(), Error> {
        let mut topics_of: HashMap<&Node, Vec<&Topic>> = HashMap::new();
        for topic in &catalog.topics {
            for node in topic.subjects.iter().chain(topic.readers.iter().map(|reader| &reader.node))
            {
                topics_of.entry(node).or_default().push(topic);
            }
        }
        let topics_of = |node| topics_of.get(node).map_or(&[][..], Vec::as_slice);

        for subject in &catalog.subjects {
            let topics = topics_of(&subject.node);
            let drawn = Vec::from_iter(topics.iter().take(MOST_TOPICS).map(|&topic| topic.clone()));
            let values =
                context! { subject, picture => Picture::of(&drawn), topics => topics.len() };
            self.page(subject.node.href.as_deref().unwrap_or_default(), "subject", values)?;
        }
        for pipe in catalog.pipes.values() {
            let topics = topics_of(&pipe.node);
            let mut drawn =
                Vec::from_iter(topics.iter().take(MOST_TOPICS).map(|&topic| topic.clone()));
            drawn
                .iter_mut()
                .for_each(|topic| topic.readers.retain(|reader| reader.node == pipe.node));
            let mut subjects = Vec::from_iter(topics.iter().flat_map(|topic| &topic.subjects));
            subjects.sort();
            subjects.dedup();
            let values =
                context! { pipe, subjects, picture => Picture::of(&drawn), topics => topics.len() };
            self.page(pipe.node.href.as_deref().unwrap_or_default(), "pipe", values)?;
        }
        Ok(())
    }
}

/// A script, since a page that is opened from disk may not fetch JSON. `Page` in catalog.js gives its form.
fn search_index(catalog: &Catalog) -> String {
    let subjects = catalog.subjects.iter().map(|subject| {
        let rows = subject.tables.iter().flat_map(|table| &table.rows);
        let fields =
            rows.map(|row| json!([row.path, row.doc.as_deref().unwrap_or_default(), row.anchor]));
        let records = subject.tables.iter().flat_map(|table| table.name.iter().chain(&table.doc));
        let parties = subject
            .producers
            .iter()
            .chain(&subject.readers)
            .filter(|party| party.node.href.is_none());
        let also = subject.team.iter().chain(&subject.topics).chain(records);
        json!({
            "kind": "subject",
            "name": subject.node.name,
            "href": subject.node.href,
            "doc": subject.doc.as_deref().unwrap_or_default(),
            "also": Vec::from_iter(also.chain(parties.map(|party| &party.node.name))),
            "fields": Vec::from_iter(fields),
        })
    });
    let pipes = catalog.pipes.values().map(|pipe| {
        json!({
            "kind": "pipe",
            "name": pipe.node.name,
            "href": pipe.node.href,
            "doc": format!("Reads {}", pipe.topics.join(", ")),
            "also": [],
            "fields": [],
        })
    });
    format!("catalogIndex({});\n", serde_json::Value::from_iter(subjects.chain(pipes)))
}
