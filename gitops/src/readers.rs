//! A Pipe, as far as schemas bear on it.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_codec::{Codec, Options, Part};
use penstock_crds::{Pipe, PipeSpec, Sink, TargetSchema, Unwrap};
use penstock_manifest::{
    DEFAULT_CONNECTION, Document, Place, Problems, Subscription, check_pipe, namespace_of,
};
use penstock_rules::Rules;
use penstock_schema::{JsonStyle, Schema, Shape};

use crate::history::History;
use crate::project::Project;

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

pub(crate) fn id_of(metadata: &ObjectMeta) -> String {
    format!("{}/{}", namespace_of(metadata), metadata.name.as_deref().unwrap_or_default())
}

pub(crate) fn contact_of(metadata: &ObjectMeta) -> Option<String> {
    metadata.annotations.as_ref()?.get(CONTACT).cloned()
}

/// Whether the subject's latest version is the Pipe's reader schema, and so shapes its records on any topic.
pub fn follows(pipe: &PipeSpec, subject: &str) -> bool {
    let reader_schema = pipe.source.value.reader_schema.as_ref();
    reader_schema.is_some_and(|schema| schema.subject == subject && schema.version.is_none())
}

/// Whether a Kafka sink of the Pipe writes with the subject.
pub fn writes(pipe: &PipeSpec, subject: &str) -> bool {
    pipe.sinks.iter().filter_map(|sink| target_of(pipe, sink)).any(|it| it.subject == subject)
}

/// The schema that a Kafka sink writes with, unless that may be in another registry than the source's.
pub(crate) fn target_of<'a>(pipe: &PipeSpec, sink: &'a Sink) -> Option<&'a TargetSchema> {
    let (kafka, source) = (sink.kafka.as_ref()?, &pipe.source);
    let is_the_sources = |name: &str| {
        source.own_registry().is_none()
            && name == source.connection.as_deref().unwrap_or(DEFAULT_CONNECTION)
    };
    let shares_registry =
        kafka.own_registry().is_none() && kafka.connection.as_deref().is_none_or(is_the_sources);
    kafka.schema.as_ref().filter(|_| shares_registry)
}

impl Project {
    /// What `consumes`, Kafka sinks and Ingests name, and the subjects that a new one may take over from on its topics.
    pub(crate) fn other_subjects_of_readers(&self, known: &History) -> Vec<(String, Option<u32>)> {
        let targets = self
            .pipes
            .iter()
            .flat_map(|pipe| pipe.spec.sinks.iter().filter_map(|it| target_of(&pipe.spec, it)));
        let consumed =
            self.consumed.iter().filter(|it| !it.is_foreign).map(|it| it.subject.clone());
        let new = self.subjects.iter().filter(|it| known.latest(it.name()).is_none());
        let before =
            new.flat_map(|it| it.topics().into_iter().map(|topic| subject_of(topic, it.is_key())));
        let before = before.filter(|name| self.subjects.iter().all(|it| it.name() != name));
        let latest = consumed.chain(before).map(|name| (name, None));
        let targets = targets.chain(self.ingested_schemas().map(|(_, schema)| schema));
        targets.map(|it| (it.subject.clone(), it.version)).chain(latest).collect()
    }

    /// The subjects whose records reach the rules of a Pipe in the paths as they were written.
    pub(crate) fn subjects_under_rules(&self) -> Vec<String> {
        let has_rules = |pipe: &&PipeReader| {
            (pipe.rules.reads_value() && pipe.spec.source.value.reader_schema.is_none())
                || pipe.rules.reads_key()
        };
        let pipes: Vec<_> =
            self.pipes.iter().filter(|pipe| !pipe.is_from_cluster()).filter(has_rules).collect();
        let declared = self.subjects.iter().filter(|subject| {
            let topics = subject.topics();
            pipes.iter().any(|pipe| pipe.reads_any(&topics))
        });
        let others = pipes.iter().flat_map(|pipe| pipe.default_subjects());
        declared.map(|subject| subject.name().to_owned()).chain(others).collect()
    }
}

/// The subject that producers use for a topic unless they are told otherwise.
pub(crate) fn subject_of(topic: &str, of_key: bool) -> String {
    format!("{topic}-{}", if of_key { "key" } else { "value" })
}

impl PipeReader {
    pub(crate) fn new(pipe: &Pipe, document: Option<Document>) -> Result<Self, Problems> {
        Ok(Self {
            rules: check_pipe(pipe)?,
            id: id_of(&pipe.metadata),
            spec: pipe.spec.clone(),
            subscription: Subscription::new(&pipe.spec.source.topics),
            contact: contact_of(&pipe.metadata),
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

    /// The [`subject_of`] each topic that it names.
    pub(crate) fn default_subjects(&self) -> Vec<String> {
        let named = self.spec.source.topics.iter().filter(|topic| !topic.starts_with('^'));
        let parts: &[_] = if self.rules.reads_key() { &[false, true] } else { &[false] };
        named.flat_map(|topic| parts.iter().map(move |&of_key| subject_of(topic, of_key))).collect()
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
