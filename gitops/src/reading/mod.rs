//! Who reads a subject, and what each of them depends on. `check` and the catalog both start at [`Known::readers_of`].

mod messages;
mod uses;

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use penstock_crds::{Consumer, ReaderSchema, Unwrap};
use penstock_manifest::Place;
use penstock_rules::{
    Analysis, Deed, Encoding, Receiver, Root, Rule, Rules, Source, Spec, Target, Written,
};
use penstock_schema::{JsonStyle, Schema, SchemaType, Shape};
pub(crate) use uses::Usage;

use crate::history::{History, Sources};
use crate::project::{Consumed, Declared, Project, topic_of};
use crate::readers::{PipeReader, follows, subject_of, target_of};
use crate::resolve::Resolved;

const UNWRAP: &str = "spec.source.value.unwrap";

/// What `unwrap: Debezium` needs of a change event, put as a rule so that it is judged like one.
static DEBEZIUM: LazyLock<Rules> = LazyLock::new(|| {
    let needs = "{'c': true, 'u': true, 'r': true, 'd': false}[value.op] && size(value.after) != 0";
    let spec = Spec { filter: Some(Written::new(UNWRAP, needs)), ..Spec::default() };
    Rules::compile(&spec).expect("it is valid")
});

/// One registry's subjects, as they are declared and as they are registered.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub project: &'a Project,
    pub history: &'a History,
    pub subjects: &'a IndexMap<&'a str, Resolved<'a>>,
}

/// A Pipe or a declared consumer, as it reads one subject.
pub(crate) struct Reader<'a> {
    /// Such as `Pipe shop/partner` or `consumer billing`.
    pub name: String,
    pub contact: Option<&'a str>,
    pub party: Party<'a>,
    /// The Protobuf message that it gets, if it or the subject says.
    pub message_type: Option<&'a str>,
    /// The Pipe's reader schema in words and parsed, unless that is the subject's own latest.
    pub pinned: Option<(String, Schema)>,
    pub of_key: bool,
    topics: Vec<String>,
    receivers: Vec<Receiver>,
}

pub(crate) enum Party<'a> {
    Pipe(&'a PipeReader),
    Consumer {
        consumer: &'a Consumer,
        /// The entry of `consumes`, unless the subject itself lists the consumer.
        entry: Option<&'a Consumed>,
        /// Of its `fields`.
        place: Option<Place>,
    },
}

/// What a reader makes of one type of record.
pub(crate) struct Reading {
    /// The full name, for Protobuf.
    pub message: Option<String>,
    /// What the decoder hands to the rules.
    pub decoded: Arc<Shape>,
    pub rules: Analysis,
    /// Of the change event around the row, under `unwrap: Debezium`.
    pub envelope: Option<Analysis>,
    /// Of what the rules read of that event, as `change.source`.
    pub change: Option<Analysis>,
}

impl<'a> Known<'a> {
    /// The Pipes that are on the subject's topics or follow it, and its consumers, wherever they are declared.
    pub fn readers_of(&self, declared: &'a Declared) -> Vec<Reader<'a>> {
        let (name, topics) = (declared.name(), declared.topics());
        let pipes = (self.project.pipes.iter())
            .filter(|pipe| pipe.reads_any(&topics) || follows(&pipe.spec, name))
            .map(|pipe| self.pipe(pipe, name, Some(declared)));
        // A subject that has taken over a topic under another name has its consumers too.
        let own_names = topics.iter().map(|topic| subject_of(topic, declared.is_key()));
        let inherited = own_names
            .filter(|it| topic_of(name).is_some_and(|own| topic_of(it) != Some(own)))
            .flat_map(|it| {
                self.consumers(&it, self.subjects.get(it.as_str()).map(|other| other.declared))
            });
        pipes.chain(self.consumers(name, Some(declared))).chain(inherited).collect()
    }

    /// Those that the subject lists, and those that list the subject.
    pub fn consumers(&self, subject: &str, declared: Option<&'a Declared>) -> Vec<Reader<'a>> {
        let own = declared.into_iter().flat_map(|declared| {
            declared.spec.consumers.iter().enumerate().map(|(index, consumer)| {
                (consumer, None, declared.origin.place(&format!(".consumers[{index}].fields")))
            })
        });
        let context = self.history.context();
        let entries = self.project.consumed.iter();
        let entries = entries.filter(|it| context.shorten(&it.subject) == context.shorten(subject));
        let others =
            entries.map(|entry| (&entry.consumer, Some(entry), entry.origin.place(".fields")));
        let readers = own.chain(others).map(|(consumer, entry, place)| {
            let fields =
                consumer.fields.iter().map(|field| Written::new("fields", field)).collect();
            Reader {
                name: format!("consumer {}", consumer.name),
                contact: consumer.contact.as_deref(),
                party: Party::Consumer { consumer, entry, place },
                message_type: consumer
                    .message_type
                    .as_deref()
                    .or(declared.and_then(|it| it.spec.message_type.as_deref())),
                pinned: None,
                of_key: false,
                topics: Vec::new(),
                receivers: vec![Receiver { fields, decodes: true, target: None }],
            }
        });
        readers.collect()
    }

    pub fn pipe(
        &self,
        pipe: &'a PipeReader,
        subject: &str,
        declared: Option<&'a Declared>,
    ) -> Reader<'a> {
        let (source, of_key) = (&pipe.spec.source.value, subject.ends_with("-key"));
        let own_type = source.message_type.as_deref().filter(|_| !of_key);
        // A reader schema shapes the records of every topic.
        let topics = declared
            .filter(|_| source.reader_schema.is_none())
            .map(Declared::topics)
            .unwrap_or_default();
        let topics = topics.into_iter().filter(|topic| pipe.reads_any(&[topic]));
        let is_own = |it: &&ReaderSchema| {
            it.subject == subject && self.declared(subject, it.version).is_some()
        };
        let wanted = source.reader_schema.as_ref().filter(|it| !of_key && !is_own(it));
        Reader {
            name: format!("Pipe {}", pipe.id),
            contact: pipe.contact.as_deref(),
            party: Party::Pipe(pipe),
            message_type: own_type.or(declared.and_then(|it| it.spec.message_type.as_deref())),
            pinned: wanted.and_then(|it| {
                Some((in_words(&it.subject, it.version), self.schema(&it.subject, it.version)?))
            }),
            of_key,
            topics: topics.map(Into::into).collect(),
            receivers: if of_key {
                Vec::new()
            } else {
                receivers(pipe, |name, version| self.schema(name, version))
            },
        }
    }

    /// The same reader, with its Kafka sinks writing the schemas that are registered before the plan.
    pub fn before(&self, reader: &Reader<'a>) -> Option<Reader<'a>> {
        let pipe =
            reader.pipe().filter(|_| reader.receivers.iter().any(|it| it.target.is_some()))?;
        let schema = |name: &str, version: Option<u32>| {
            let earlier = self.registered(name, version).or_else(|| self.registered(name, None));
            earlier.or_else(|| self.schema(name, version))
        };
        Some(Reader {
            name: reader.name.clone(),
            party: Party::Pipe(pipe),
            pinned: reader.pinned.clone(),
            topics: reader.topics.clone(),
            receivers: receivers(pipe, schema),
            ..*reader
        })
    }

    /// The declared subject, if it is this version once the plan is applied. With no number, the latest.
    pub fn declared(&self, subject: &str, version: Option<u32>) -> Option<&'a Resolved<'a>> {
        let next = self.history.latest(subject).map_or(1, |latest| latest.version + 1);
        let declared = self.subjects.get(subject);
        declared
            .filter(|it| version.is_none_or(|version| version == next && it.standing.registers()))
    }

    /// As it is once the plan is applied.
    pub fn schema(&self, subject: &str, version: Option<u32>) -> Option<Schema> {
        let declared = self.declared(subject, version).map(|it| it.schema.clone());
        declared.or_else(|| self.registered(subject, version))
    }

    pub fn registered(&self, subject: &str, version: Option<u32>) -> Option<Schema> {
        Sources::new(self.history).parse(subject, self.history.version(subject, version)?).ok()
    }
}

pub(crate) fn in_words(subject: &str, version: Option<u32>) -> String {
    version.map_or_else(|| subject.to_owned(), |version| format!("version {version} of {subject}"))
}

fn receivers(
    pipe: &PipeReader,
    schema: impl Fn(&str, Option<u32>) -> Option<Schema>,
) -> Vec<Receiver> {
    let receivers = pipe.spec.sinks.iter().enumerate().map(|(index, sink)| {
        let at = format!("spec.sinks[{index}]");
        let target = target_of(&pipe.spec, sink).and_then(|target| {
            let schema = schema(&target.subject, target.version)?;
            Some(Target {
                written: Written::new(format!("{at}.kafka.schema"), &target.subject),
                shape: schema.accepted_shape(target.message_type.as_deref())?,
                format: schema.schema_type(),
            })
        });
        let fields =
            sink.required_fields.iter().map(|it| Written::new(format!("{at}.requiredFields"), it));
        Receiver { fields: fields.collect(), decodes: false, target }
    });
    receivers.collect()
}

impl<'a> Reader<'a> {
    pub fn pipe(&self) -> Option<&'a PipeReader> {
        if let Party::Pipe(pipe) = self.party { Some(pipe) } else { None }
    }

    /// The entry of `consumes` that declares it.
    pub fn entry(&self) -> Option<&'a Consumed> {
        if let Party::Consumer { entry, .. } = self.party { entry } else { None }
    }

    /// Whether it names any field. One that does not is broken by no schema, and only forwards what there is.
    pub fn has_needs(&self) -> bool {
        let has_rules = |pipe: &PipeReader| {
            if self.of_key {
                pipe.rules.reads_key()
            } else {
                pipe.rules.reads_value() || self.unwraps()
            }
        };
        self.pipe().is_some_and(has_rules)
            || self.receivers.iter().any(|it| !it.fields.is_empty() || it.target.is_some())
    }

    /// One for each type of record that it may get.
    pub fn read(&self, schema: &Schema) -> Vec<Reading> {
        self.messages(schema)
            .likely
            .into_iter()
            .map(|message| self.read_as(schema, message))
            .collect()
    }

    /// A message that the schema lacks is taken to have become its first outermost one.
    pub fn read_as(&self, schema: &Schema, message: Option<String>) -> Reading {
        let style = self.style();
        let message = messages::successor(schema, message);
        let decoded = messages::shape(schema, message.as_deref(), style);
        let shape = if let Schema::Json(_) = schema {
            schema.detailed_shape(style)
        } else {
            decoded.clone()
        };
        let format = schema.schema_type();
        let is_canonical = style.canonical_protobuf && format == SchemaType::Protobuf;
        let written = Source {
            root: if self.of_key { Root::Key } else { Root::Value },
            shape,
            decoded,
            encoding: Encoding {
                format,
                quotes_big_numbers: style.big_numbers_as_strings || is_canonical,
            },
            topics: self.topics.clone(),
        };
        let Some(pipe) = self.pipe() else {
            return Reading {
                message,
                rules: Analysis::of_consumer(&written, &self.receivers[0]),
                decoded: written.decoded,
                envelope: None,
                change: None,
            };
        };
        let unwrapped = |shape: &Arc<Shape>| pipe.unwrapped(shape.clone(), schema, self.of_key);
        let source = Source {
            shape: unwrapped(&written.shape),
            decoded: unwrapped(&written.decoded),
            ..written.clone()
        };
        let is_event = self.unwraps() && !source.decoded.is_flat_row();
        let envelope = is_event.then(|| DEBEZIUM.analyse(&written, &[]));
        let change = (is_event && pipe.rules.reads_change())
            .then(|| pipe.rules.analyse(&Source { root: Root::Event, ..written }, &[]));
        let rules = pipe.rules.analyse(&source, &self.receivers);
        Reading { message, decoded: source.decoded, rules, envelope, change }
    }

    fn unwraps(&self) -> bool {
        !self.of_key
            && self.pipe().is_some_and(|it| it.spec.source.value.unwrap == Some(Unwrap::Debezium))
    }

    fn style(&self) -> JsonStyle {
        self.pipe().map_or(JsonStyle::default(), PipeReader::style)
    }

    pub fn with_contact(&self) -> String {
        self.contact
            .map_or_else(|| self.name.clone(), |contact| format!("{} ({contact})", self.name))
    }

    /// Where the rule is written.
    pub fn place(&self, rule: &Rule) -> Option<Place> {
        match &self.party {
            Party::Pipe(pipe) => pipe.place(&rule.at),
            Party::Consumer { place, .. } => place.clone(),
        }
    }

    /// The name of the sink that the rule belongs to.
    pub fn sink(&self, rule: &Rule) -> Option<&'a str> {
        let (index, _) = rule.at.strip_prefix("spec.sinks[")?.split_once(']')?;
        Some(&self.pipe()?.spec.sinks.get(index.parse::<usize>().ok()?)?.name)
    }

    /// What follows the reader's name in a sentence about a field, such as ``filters on: `value.total > 0` ``.
    pub fn how(&self, rule: &Rule) -> String {
        let (at, text) = (&rule.at, rule.text.split_whitespace().collect::<Vec<_>>().join(" "));
        match (rule.deed, self.sink(rule)) {
            _ if at == UNWRAP => "needs for `unwrap: Debezium`".into(),
            (Deed::Filters, _) => format!("filters on: `{text}`"),
            (Deed::Removes | Deed::Renames | Deed::Keeps, _) => format!("names in {at}"),
            (Deed::Validates, _) => format!("validates in {at}"),
            (Deed::Requires, Some(sink)) => format!("lists in the requiredFields of sink {sink}"),
            (Deed::Requires, None) => "reads".into(),
            (Deed::Encodes, sink) => {
                format!("writes as {text} in sink {}", sink.unwrap_or_default())
            }
            _ => format!("reads in {at}: `{text}`"),
        }
    }
}
