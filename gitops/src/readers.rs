//! Who reads a subject, and which fields each of them depends on.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_codec::{Codec, Options, Part};
use penstock_crds::{Consumer, Pipe, PipeSpec, Unwrap};
use penstock_manifest::{Document, Place, Problems, Subscription, check_pipe, namespace_of};
use penstock_rules::{FieldPath, FieldRead, Root, Rules};
use penstock_schema::{JsonStyle, Schema, Shape};

use crate::fields::roots;
use crate::project::{Declared, Project};

const CONTACT: &str = "penstock.dev/contact";

#[derive(Clone)]
pub struct PipeReader {
    /// `namespace/name`.
    pub id: String,
    pub spec: PipeSpec,
    /// From the annotation `penstock.dev/contact`.
    pub contact: Option<String>,
    pub(crate) rules: Rules,
    subscription: Subscription,
    document: Option<Document>,
}

/// A Pipe or a declared consumer, as it reads one subject.
pub struct Reader<'a> {
    /// Such as `Pipe shop/partner` or `consumer billing`.
    pub name: String,
    pub contact: Option<&'a str>,
    pub pipe: Option<&'a PipeReader>,
    pub needs: Vec<Need>,
}

/// One field that a reader depends on.
#[derive(Clone)]
pub struct Need {
    pub path: FieldPath,
    /// What follows the reader's name in a sentence, such as ``filters on: `value.total > 0` ``.
    pub how: String,
    pub(crate) kind: NeedKind,
    /// Whether the reader allows for its absence.
    pub(crate) optional: bool,
    pub(crate) place: Option<Place>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NeedKind {
    /// A map step moves or drops the field, whatever it holds.
    Presence,
    /// An expression reads its value.
    Value,
    /// An application receives it with all that it contains. For a Pipe, the path is one after `map`.
    Whole,
}

pub(crate) fn id_of(metadata: &ObjectMeta) -> String {
    format!("{}/{}", namespace_of(metadata), metadata.name.as_deref().unwrap_or_default())
}

/// Whether the subject's latest version is the Pipe's reader schema, and so shapes its records on any topic.
pub fn follows(pipe: &PipeSpec, subject: &str) -> bool {
    let reader_schema = pipe.source.value.reader_schema.as_ref();
    reader_schema.is_some_and(|schema| schema.subject == subject && schema.version.is_none())
}

impl Project {
    /// The Pipes that are on the subject's topics or follow it, and its declared consumers.
    pub(crate) fn readers_of<'a>(&'a self, declared: &'a Declared) -> Vec<Reader<'a>> {
        let topics = declared.topics();
        let pipes = self
            .pipes
            .iter()
            .filter(|pipe| pipe.reads_any(&topics) || follows(&pipe.spec, declared.name()))
            .map(|pipe| pipe.reader(declared.is_key()));
        let consumers = declared.spec.consumers.iter().enumerate();
        pipes
            .chain(consumers.map(|(index, consumer)| Reader::consumer(declared, index, consumer)))
            .collect()
    }
}

impl<'a> Reader<'a> {
    fn consumer(declared: &Declared, index: usize, consumer: &'a Consumer) -> Self {
        let place = declared.origin.place(&format!(".consumers[{index}].fields"));
        let needs = consumer
            .fields
            .iter()
            .filter_map(|field| Need::whole(field, "reads".into(), place.clone()));
        Self {
            name: format!("consumer {}", consumer.name),
            contact: consumer.contact.as_deref(),
            pipe: None,
            needs: needs.collect(),
        }
    }

    pub(crate) fn style(&self) -> JsonStyle {
        self.pipe.map_or(JsonStyle::default(), PipeReader::style)
    }

    /// The shapes that its records may have as they are written.
    pub(crate) fn roots(&self, schema: &Schema, of_key: bool) -> Vec<Arc<Shape>> {
        let style = self.style();
        let Schema::Protobuf(protobuf) = schema else { return roots(schema, style) };
        let named = self.pipe.and_then(|pipe| pipe.spec.source.value.message_type.as_ref());
        let named = named.filter(|_| !of_key).and_then(|name| protobuf.message_named(name));
        if let Some(message) = named {
            return vec![protobuf.shape(&message, style)];
        }
        // The first message is often the record even if another, such as a batch, contains it.
        let fit = |shape: &Shape| {
            let names = self.needs.iter().filter_map(|need| need.path.0.first()?.name());
            names.filter(|name| shape.field(name).is_some()).count()
        };
        let (first, outermost) = (schema.shape(style), roots(schema, style));
        if outermost.iter().all(|root| fit(root) < fit(&first)) { vec![first] } else { outermost }
    }

    pub(crate) fn with_contact(&self) -> String {
        self.contact
            .map_or_else(|| self.name.clone(), |contact| format!("{} ({contact})", self.name))
    }
}

impl Need {
    fn whole(path: &str, how: String, place: Option<Place>) -> Option<Self> {
        Some(Self { path: path.parse().ok()?, how, kind: NeedKind::Whole, optional: false, place })
    }
}

impl PipeReader {
    pub(crate) fn new(pipe: &Pipe, document: Option<Document>) -> Result<Self, Problems> {
        let contact = pipe
            .metadata
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.get(CONTACT))
            .cloned();
        Ok(Self {
            rules: check_pipe(pipe)?,
            id: id_of(&pipe.metadata),
            spec: pipe.spec.clone(),
            subscription: Subscription::new(&pipe.spec.source.topics),
            contact,
            document,
        })
    }

    pub(crate) fn place(&self, field: &str) -> Option<Place> {
        Some(self.document.as_ref()?.place(field))
    }

    pub(crate) fn is_from_cluster(&self) -> bool {
        self.document.is_none()
    }

    pub(crate) fn reads_any(&self, topics: &[&str]) -> bool {
        topics.iter().any(|topic| self.subscription.includes(topic))
    }

    /// The subjects that producers use for its topics unless they are told otherwise.
    pub(crate) fn default_subjects(&self) -> Vec<String> {
        let named = self.spec.source.topics.iter().filter(|topic| !topic.starts_with('^'));
        let parts: &[_] = if self.rules.reads_key() { &["value", "key"] } else { &["value"] };
        named.flat_map(|topic| parts.iter().map(move |part| format!("{topic}-{part}"))).collect()
    }

    pub(crate) fn reader(&self, of_key: bool) -> Reader<'_> {
        let reads =
            self.rules.reads().into_iter().filter(|read| (read.root == Root::Key) == of_key);
        let mut needs: Vec<_> = reads.map(|read| self.need(read)).collect();
        for (index, sink) in self.spec.sinks.iter().enumerate().filter(|_| !of_key) {
            let place = self.place(&format!("spec.sinks[{index}].requiredFields"));
            let how = format!("lists in the requiredFields of sink {}", sink.name);
            needs.extend(
                sink.required_fields
                    .iter()
                    .filter_map(|field| Need::whole(field, how.clone(), place.clone())),
            );
        }
        Reader {
            name: format!("Pipe {}", self.id),
            contact: self.contact.as_deref(),
            pipe: Some(self),
            needs,
        }
    }

    fn need(&self, read: FieldRead) -> Need {
        let FieldRead { manifest_path: at, text, path, optional, .. } = read;
        let step = at
            .strip_prefix("spec.map[")
            .and_then(|rest| rest.split_once("]."))
            .map(|(_, step)| step);
        let kind = if step.is_some_and(|step| !step.starts_with("set") && step != "replace") {
            NeedKind::Presence
        } else {
            NeedKind::Value
        };
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let how = match kind {
            _ if at == "spec.filter" => format!("filters on: `{text}`"),
            NeedKind::Presence => format!("names in {at}"),
            _ => format!("reads in {at}: `{text}`"),
        };
        Need { path, how, kind, optional, place: self.place(&at) }
    }

    pub(crate) fn style(&self) -> JsonStyle {
        let json = &self.spec.source.value.json;
        JsonStyle {
            raw_logical_types: json.raw_logical_types,
            tagged_unions: json.tagged_unions,
            big_numbers_as_strings: json.big_numbers_as_strings,
            canonical_protobuf: json.canonical_protobuf,
        }
    }

    /// The shape that its rules see.
    pub(crate) fn unwrapped(
        &self,
        written: Arc<Shape>,
        schema: &Schema,
        of_key: bool,
    ) -> Arc<Shape> {
        let unwrap = self.spec.source.value.unwrap.map(|unwrap| match unwrap {
            Unwrap::Debezium => penstock_codec::Unwrap::Debezium,
            Unwrap::ConnectJson => penstock_codec::Unwrap::ConnectJson,
        });
        let codec = Codec::new(
            if of_key { Part::Key } else { Part::Value },
            Options { unwrap, style: self.style(), ..Options::default() },
        );
        codec.shape(written.clone(), schema.schema_type().into()).unwrap_or(written)
    }
}
