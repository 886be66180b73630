//! Sets each declared schema beside its history: which versions it refers to, and whether it is registered.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use penstock_manifest::Problems;
use penstock_registry::{Body, Context, Contract, Reference, in_context_of};
use penstock_schema::{Schema, SchemaSource, SchemaType, compat};
use serde_json::{Value, json};

use crate::history::{History, Lookup, Sources};
use crate::project::{Declared, Link, Linked, Project, link};
use crate::schema_file::{emptiness, flaw_in};

/// A reference's version while its target is yet to be registered.
pub(crate) const PENDING: i32 = -1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    New,
    Changed,
    Latest,
    /// It is this version, and there is a later one.
    Older(u32),
}

pub(crate) struct Resolved<'a> {
    pub declared: &'a Declared,
    pub links: Vec<Link>,
    pub standing: Standing,
    pub body: Body,
    pub schema: Schema,
    source: Arc<SchemaSource>,
}

#[derive(Default)]
pub(crate) struct Resolution<'a> {
    /// Each after those that it refers to. A subject with a problem is left out, and so are its users.
    pub subjects: IndexMap<&'a str, Resolved<'a>>,
    pub invalid: Problems,
    /// References to what is neither declared nor known, which somebody else may yet register.
    pub missing: Problems,
}

impl Standing {
    pub fn registers(self) -> bool {
        matches!(self, Self::New | Self::Changed)
    }
}

pub(crate) fn resolve<'a>(project: &'a Project, history: &History) -> Resolution<'a> {
    let mut resolution = Resolution::default();
    let mut linked = link(&project.subjects, &mut resolution.invalid);
    let standings = standings(&mut linked, history);
    let mut sources = Sources::new(history);
    for Linked { declared, links } in linked {
        let origin = &declared.origin;
        let mut source = declared.source.clone();
        let mut body = body_of(declared, Vec::new());
        for link in &links {
            let is_declared =
                || project.subjects.iter().any(|subject| subject.name() == link.subject);
            let (version, target) = match history.version(&link.subject, link.pin) {
                _ if is_pending(link, &standings, history) => (
                    PENDING,
                    resolution
                        .subjects
                        .get(link.subject.as_str())
                        .map(|target| target.source.clone()),
                ),
                Some(known) => {
                    let target = sources.source(&link.subject, known);
                    let target = target.map_err(|message| {
                        resolution.invalid.push(origin.problem(&link.field, message))
                    });
                    (known.version as i32, target.ok())
                }
                None if link.pin.is_none() && is_declared() => (PENDING, None),
                None => {
                    let version =
                        link.pin.map(|pin| format!("version {pin} of ")).unwrap_or_default();
                    let message =
                        format!("{version}{} is neither declared nor registered", link.subject);
                    resolution.missing.push(origin.problem(&link.field, message));
                    (PENDING, None)
                }
            };
            body.references.push(reference(link, version));
            source.references.extend(
                target.map(|source| penstock_schema::Reference { name: link.name.clone(), source }),
            );
        }
        if source.references.len() < links.len() {
            continue;
        }

        let standing = standings[declared.name()];
        let problem = |error| origin.schema_problem(&declared.source.text, error);
        match Schema::parse(&source) {
            Ok(schema) => {
                let flaws = compat::flaws(&schema).into_iter().chain(emptiness(&schema));
                let flaws = flaws.filter(|_| standing.registers());
                resolution.invalid.extend(flaws.map(|flaw| problem(flaw_in(&source.text, flaw))));
                let resolved =
                    Resolved { declared, links, standing, body, schema, source: Arc::new(source) };
                resolution.subjects.insert(declared.name(), resolved);
            }
            Err(mut error) => {
                let names_need = |name: &String| error.message.contains(name.as_str());
                if error.reference.is_none() && declared.outline.needs.iter().any(names_need) {
                    error.message +=
                        "; pass the manifest that declares it too, or list it under `references`";
                    if source.schema_type == SchemaType::Protobuf {
                        error.message +=
                            "; for somebody else's file, add its folder to `importPaths`";
                    }
                }
                resolution.invalid.push(problem(error));
            }
        }
    }
    resolution
}

/// A subject changes when one that it follows does, so that both go in one apply.
///
/// Another team may have registered a later version of an import. The links to it are then pinned to ours.
pub(crate) fn standings<'a>(
    linked: &mut [Linked<'a>],
    history: &History,
) -> HashMap<&'a str, Standing> {
    let (mut standings, mut pins) = (HashMap::new(), HashMap::new());
    for linked in linked {
        for link in &mut linked.links {
            link.pin = link.pin.or(pins.get(link.subject.as_str()).copied());
        }
        let declared = linked.declared;
        let follows_change = linked.links.iter().any(|link| is_pending(link, &standings, history));
        let body = as_registered(linked, history).filter(|_| !follows_change);
        let standing = match standing(declared, body, history) {
            Standing::Older(version) if declared.is_import => {
                pins.insert(declared.name(), version);
                Standing::Latest
            }
            standing => standing,
        };
        standings.insert(declared.name(), standing);
    }
    standings
}

fn standing(declared: &Declared, body: Option<Body>, history: &History) -> Standing {
    let name = declared.name();
    let Some(latest) = history.latest(name) else { return Standing::New };
    let Some(body) = body else { return Standing::Changed };
    let found = match history.subject(name).map_or(Lookup::NotAsked, |known| known.lookup) {
        Lookup::Found(version) => Some(version),
        Lookup::NotFound => None,
        Lookup::NotAsked => {
            let same = history
                .versions(name)
                .iter()
                .rev()
                .find(|known| same_body(name, &body, &known.body, &history.context));
            same.or_else(|| {
                let tried = if declared.is_import { usize::MAX } else { 1 };
                history
                    .versions(name)
                    .iter()
                    .rev()
                    .take(tried)
                    .find(|known| is_reformatted(name, &body, known, history))
            })
            .map(|known| known.version)
        }
    };
    match found {
        Some(version) if version == latest.version => Standing::Latest,
        Some(version) => Standing::Older(version),
        None => Standing::Changed,
    }
}

/// A pin on the number that the target's new version will get means that version.
fn is_pending(link: &Link, standings: &HashMap<&str, Standing>, history: &History) -> bool {
    let next = history.latest(&link.subject).map_or(1, |latest| latest.version + 1);
    standings.get(link.subject.as_str()).is_some_and(|standing| standing.registers())
        && link.pin.is_none_or(|pin| pin == next)
}

/// The schema with its references at their known versions, and the rules that it would inherit. `None` if a
/// reference has no known version.
pub(crate) fn as_registered(linked: &Linked, history: &History) -> Option<Body> {
    let known = |link: &Link| {
        Some(reference(link, history.version(&link.subject, link.pin)?.version as i32))
    };
    let mut body = body_of(linked.declared, linked.links.iter().map(known).collect::<Option<_>>()?);
    if let Some(latest) = history.latest(linked.declared.name()) {
        body.contract = body.contract.after(&latest.body.contract);
    }
    Some(body)
}

fn body_of(declared: &Declared, references: Vec<Reference>) -> Body {
    Body {
        schema: declared.source.text.clone(),
        schema_type: declared.source.schema_type,
        references,
        contract: Contract {
            rule_set: declared.spec.rule_set.as_ref().map(|rules| json!(rules)),
            metadata: declared.spec.metadata.as_ref().map(|metadata| json!(metadata)),
        },
    }
}

fn reference(link: &Link, version: i32) -> Reference {
    Reference { name: link.name.clone(), subject: link.subject.clone(), version }
}

/// The same but for spacing and the order of keys.
pub(crate) fn same_body(subject: &str, a: &Body, b: &Body, context: &Context) -> bool {
    let same_text = || match a.schema_type {
        SchemaType::Protobuf => a.schema.split_whitespace().eq(b.schema.split_whitespace()),
        SchemaType::Avro | SchemaType::Json => {
            let [a, b] = [a, b].map(|body| serde_json::from_str::<Value>(&body.schema).ok());
            a.is_some() && a == b
        }
    };
    same_but_for_text(subject, a, b, context) && (a.schema == b.schema || same_text())
}

/// Some registries tell schemas apart by their text alone, and answer with one that refers to other versions.
pub(crate) fn pins_others(subject: &str, stored: &Body, sent: &Body, context: &Context) -> bool {
    stored.references.iter().any(|reference| reference.version > 0)
        && !same_pins(subject, stored, sent, context)
}

fn same_but_for_text(subject: &str, a: &Body, b: &Body, context: &Context) -> bool {
    a.schema_type == b.schema_type
        && same_pins(subject, a, b, context)
        && a.contract.canonical() == b.contract.canonical()
}

fn same_pins(subject: &str, a: &Body, b: &Body, context: &Context) -> bool {
    let target = |to: &Reference| context.shorten(&in_context_of(subject, &to.subject)).to_owned();
    let [ours, theirs] = [a, b].map(|body| {
        let references = body.references.iter();
        references.map(|to| (&to.name, target(to), to.version)).collect::<BTreeSet<_>>()
    });
    ours == theirs
}

/// With no registry to ask, a dump's text counts as the declared one if both parse to the same.
fn is_reformatted(
    subject: &str,
    body: &Body,
    known: &crate::history::Version,
    history: &History,
) -> bool {
    if known.id.is_none() || !same_but_for_text(subject, body, &known.body, &history.context) {
        return false;
    }
    let Ok(stored) = Sources::new(history).source(subject, known) else { return false };
    let declared = SchemaSource { text: body.schema.clone(), ..SchemaSource::clone(&stored) };
    match (Schema::parse(&stored), Schema::parse(&declared)) {
        (Ok(Schema::Avro(a)), Ok(Schema::Avro(b))) => a == b,
        (Ok(Schema::Protobuf(a)), Ok(Schema::Protobuf(b))) => {
            let [a, b] = [&a, &b].map(|schema| schema.file.file_descriptor_proto());
            (&a.package, &a.message_type, &a.enum_type)
                == (&b.package, &b.message_type, &b.enum_type)
        }
        _ => false,
    }
}
