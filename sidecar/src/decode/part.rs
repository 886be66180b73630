//! Decodes one part of each record: its key, or its value.

use std::sync::Arc;

use foldhash::HashMap;
use penstock_codec::{
    Codec, DecodeError, Decoded, Format, Frame, Options, Part, SchemaId, direct::Datum,
};
use penstock_crds::Source;
use penstock_kafka::RawRecord;
use penstock_net::{Class, Failure};
use penstock_registry::{Cache, Lookup, Patience, Registry, UNKNOWN_SCHEMA, Wake};
use penstock_schema::{Shape, debezium::Event};
use tokio::runtime::Handle;

use super::{
    codec_options,
    long_keys::LongKeys,
    plan::{Plan, Planner, WriterSchema},
};

/// One large record must not hold its memory for ever.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

pub(super) struct PartDecoder {
    part: Part,
    codec: Codec,
    planner: Option<Arc<Planner>>,
    reader_changes: u64,
    /// By topic too, since an id is unique only within a registry context, which the topic's subject selects.
    plans: Cache<(SchemaId, usize), Arc<Plan>>,
    topic_numbers: HashMap<String, usize>,
    /// By topic.
    long_keys: HashMap<String, LongKeys>,
    /// Whether a value that can be left as a datum is.
    pub leaves_datums: bool,
    /// Whether a tombstone is given the shape that its topic's values are expected to have.
    pub shapes_tombstones: bool,
    /// By topic.
    expected_shapes: Cache<String, Option<Arc<Shape>>>,
    has_decoded: bool,
    // What the last `Output` borrows. A datum's bytes take the place of its JSON.
    json: Vec<u8>,
    shape: Option<Arc<Shape>>,
    event: Option<Box<Event>>,
    /// The plan that was last used, with its id and topic. Most records have the schema of the one before.
    latest: Option<(SchemaId, String, Arc<Plan>)>,
    /// Whether the record at hand is read with it.
    uses_latest: bool,
}

/// All `None` if the record lacks this part.
#[derive(Default)]
pub(super) struct Output<'a> {
    pub json: Option<&'a [u8]>,
    pub datum: Option<Datum<'a>>,
    pub shape: Option<&'a Arc<Shape>>,
    pub event: Option<&'a Event>,
    pub format: Option<Format>,
    pub schema: Option<&'a WriterSchema>,
}

impl PartDecoder {
    pub fn new(
        part: Part,
        source: &Source,
        registry: Option<Arc<Registry>>,
        runtime: &Handle,
        wake: &Wake,
    ) -> Self {
        let kind = registry.as_deref().map(Registry::kind).unwrap_or_default();
        let codec = Codec::new(part, Options { registry: kind, ..codec_options(part, source) });
        let patience =
            if codec.guesses_frames() { Patience::OncePerId } else { Patience::ForEachRecord };
        Self {
            part,
            planner: registry
                .map(|registry| Planner::shared(registry, part, source, &codec, runtime)),
            codec,
            reader_changes: 0,
            plans: Cache::new(patience, runtime.clone(), wake.clone()),
            topic_numbers: HashMap::default(),
            long_keys: HashMap::default(),
            leaves_datums: false,
            shapes_tombstones: false,
            expected_shapes: Cache::new(Patience::OncePerId, runtime.clone(), wake.clone()),
            has_decoded: false,
            json: Vec::new(),
            shape: None,
            event: None,
            latest: None,
            uses_latest: false,
        }
    }

    /// `None` while the record waits for its schema.
    pub fn decode(
        &mut self,
        topic: &str,
        record: &RawRecord,
    ) -> Result<Option<Output<'_>>, Failure> {
        let Some(bytes) = self.bytes(record) else { return self.absent(topic) };
        self.json.clear();
        self.json.shrink_to(KEPT_BUFFER_BYTES);
        self.uses_latest = false;
        let frame = self.frame(record, bytes);
        let long = frame
            .iter()
            .flatten()
            .find(|frame| frame.may_be_a_long())
            .map(|frame| frame.id.clone());
        let mut message = None;
        let decoded = match frame {
            Ok(None) => self.codec.decode_plain(bytes, &mut self.json),
            Ok(Some(frame)) => match self.choose_plan(topic, &frame.id, record.timestamp) {
                Lookup::Pending => return Ok(None),
                Lookup::Ready(()) => {
                    match &self.latest.as_ref().expect("it was chosen").2.decoder {
                        Ok(decoder)
                            if self.leaves_datums
                                && let Some((datum, decoded)) = decoder.check(&frame) =>
                        {
                            self.json.extend_from_slice(datum.bytes);
                            message = Some(datum.message);
                            Ok(decoded)
                        }
                        Ok(decoder) => decoder.decode(&frame, &mut self.json),
                        Err(error) => Err(error.clone()),
                    }
                }
                Lookup::Failed(failure) => {
                    let recovered = self.without_schema(&frame.id, bytes, failure);
                    Ok(recovered.map_err(|failure| self.explain(record, failure))?)
                }
            },
            Err(error) => Err(error),
        };
        let decoded = decoded.or_else(|error| self.codec.recover(error, bytes, &mut self.json));
        let Decoded { format, shape, tombstone, event } =
            decoded.map_err(|error| self.explain(record, self.undecodable(&error)))?;
        if let Some(id) = long.filter(|_| self.codec.guesses_frames()) {
            self.admit_long_key(topic, id, format)?;
        }
        (self.shape, self.event, self.has_decoded) = (shape, event, true);
        let datum = message.and_then(|message| {
            let decoder = self.plan()?.decoder.as_ref().ok()?;
            Some(Datum { decoder, message, bytes: &self.json })
        });
        Ok(Some(Output {
            json: (!tombstone && datum.is_none()).then_some(&self.json),
            datum,
            shape: self.shape.as_ref(),
            event: self.event.as_deref(),
            format: Some(format),
            schema: self.plan().map(|plan| &plan.writer),
        }))
    }

    fn absent(&mut self, topic: &str) -> Result<Option<Output<'_>>, Failure> {
        let Some(planner) = self.planner.as_ref().filter(|_| self.shapes_tombstones) else {
            return Ok(Some(Output::default()));
        };
        let fetch = || planner.clone().expected_shape(format!("{topic}-value"));
        self.shape = match self.expected_shapes.get(&topic.to_owned(), None, fetch) {
            Lookup::Pending => return Ok(None),
            Lookup::Ready(shape) => shape,
            // A Pipe that has been running must not stop for the sake of a guess.
            Lookup::Failed(failure) if self.has_decoded || failure.class == Class::BadRecord => {
                None
            }
            Lookup::Failed(failure) => return Err(failure),
        };
        Ok(Some(Output { shape: self.shape.as_ref(), ..Output::default() }))
    }

    pub fn prefetch(&mut self, topic: &str, record: &RawRecord) {
        if self.plans.has_room_to_prefetch()
            && let Some(bytes) = self.bytes(record)
            && let Ok(Some(frame)) = self.frame(record, bytes)
        {
            self.follow_reader();
            self.look_up(topic, &frame.id, record.timestamp);
        }
    }

    fn bytes<'a>(&self, record: &'a RawRecord) -> Option<&'a [u8]> {
        match self.part {
            Part::Key => record.key,
            Part::Value => record.value,
        }
    }

    fn frame<'a>(
        &self,
        record: &'a RawRecord,
        bytes: &'a [u8],
    ) -> Result<Option<Frame<'a>>, DecodeError> {
        self.codec.detect(record.headers, bytes)
    }

    fn plan(&self) -> Option<&Plan> {
        self.latest.as_ref().filter(|_| self.uses_latest).map(|(.., plan)| &**plan)
    }

    /// Makes the schema's plan the latest.
    #[inline]
    fn choose_plan(&mut self, topic: &str, id: &SchemaId, timestamp: Option<i64>) -> Lookup<()> {
        self.follow_reader();
        if !self.latest.as_ref().is_some_and(|latest| latest.0 == *id && latest.1 == topic) {
            let plan = match self.look_up(topic, id, timestamp) {
                Lookup::Ready(plan) => plan,
                Lookup::Pending => return Lookup::Pending,
                Lookup::Failed(failure) => return Lookup::Failed(failure),
            };
            self.latest = Some((id.clone(), topic.into(), plan));
        }
        self.uses_latest = true;
        Lookup::Ready(())
    }

    /// Forgets the plans when the reader's schema has changed.
    #[inline]
    fn follow_reader(&mut self) {
        let changes = self.planner.as_ref().map_or(0, |planner| planner.reader_changes());
        if std::mem::replace(&mut self.reader_changes, changes) != changes {
            self.plans.clear();
            self.latest = None;
        }
    }

    fn look_up(&mut self, topic: &str, id: &SchemaId, timestamp: Option<i64>) -> Lookup<Arc<Plan>> {
        let name = self.part.name();
        // A small 64-bit number reads as id 0, which registries do not hand out.
        if self.codec.guesses_frames() && (self.planner.is_none() || *id == SchemaId::Id(0)) {
            return Lookup::Failed(Failure::bad_record(UNKNOWN_SCHEMA, ""));
        }
        let Some(planner) = &self.planner else {
            let message = format!("the {name} names schema {id}, but no registry is set");
            let fix = "set registry.url in the Pipe's source or its connection, or pass --registry";
            return Lookup::Failed(Failure::misconfiguration("RegistryMissing", message, fix));
        };
        let next = self.topic_numbers.len();
        let number = self.topic_numbers.get(topic).copied();
        let number =
            number.unwrap_or_else(|| *self.topic_numbers.entry(topic.into()).or_insert(next));
        self.plans.get(&(id.clone(), number), timestamp, || {
            planner.clone().plan(id.clone(), format!("{topic}-{name}"))
        })
    }

    fn admit_long_key(
        &mut self,
        topic: &str,
        id: SchemaId,
        read_as: Format,
    ) -> Result<(), Failure> {
        let subject = self.plan().and_then(|plan| plan.writer.subject.as_deref());
        let is_own = subject.and_then(|subject| subject.strip_suffix("-key")) == Some(topic);
        let keys = match self.long_keys.get_mut(topic) {
            Some(keys) => keys,
            None => self.long_keys.entry(topic.into()).or_default(),
        };
        match read_as {
            Format::Binary => keys.note_number(),
            _ if is_own => {}
            _ => keys.admit(topic, id, &self.json)?,
        }
        Ok(())
    }

    /// `fallback`, or a guessed key, may yet take bytes whose schema the registry lacks.
    fn without_schema(
        &mut self,
        id: &SchemaId,
        bytes: &[u8],
        failure: Failure,
    ) -> Result<Decoded, Failure> {
        let error = match (failure.class, failure.reason) {
            (Class::BadRecord, UNKNOWN_SCHEMA) => DecodeError::unknown_schema(id),
            (Class::BadRecord, _) => DecodeError::invalid_schema(&failure),
            _ => return Err(failure),
        };
        self.codec.recover(error, bytes, &mut self.json).or(Err(failure))
    }

    fn undecodable(&self, error: &DecodeError) -> Failure {
        let id = self.plan().and_then(|plan| plan.writer.id);
        let with = id.map(|id| format!(" with schema {id}")).unwrap_or_default();
        Failure::bad_record(
            "Undecodable",
            format!("the {} cannot be decoded{with}: {error}", self.part.name()),
        )
    }

    /// Read as Confluent's, a record of Apicurio's seems to name a schema that nobody has heard of.
    #[cold]
    fn explain(&self, record: &RawRecord, failure: Failure) -> Failure {
        let bytes = self.bytes(record).unwrap_or_default();
        if !(failure.class == Class::BadRecord || self.planner.is_none())
            || !self.codec.overlooks_apicurio(record.headers, bytes)
        {
            return failure;
        }
        Failure {
            message: format!(
                "the {} has Apicurio's framing, but no Apicurio registry is set",
                self.part.name()
            ),
            ..failure.with_fix(
                "set registry.url to Apicurio's, ending like /apis/ccompat/v7 or /apis/registry/v2",
            )
        }
    }
}
