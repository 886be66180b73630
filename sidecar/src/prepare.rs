//! Takes fetched records through decoding and the rules, into a batch.

use std::{sync::Arc, task::Waker};

use foldhash::HashMap;
use penstock_crds::{Description, Keeps};
use penstock_kafka::{HeaderBuffer, RawRecord};
use penstock_net::{Class, Failure, HmacSecrets};
use penstock_rules::{BadRecord, DropCause, Evaluator, Verdict};

use crate::{
    context::PipeContext,
    decode::{Decoder, DeleteEvents, WriterSchema},
    delete_shapes::DeleteShapes,
    engine::Prepare,
    metrics::{MAX_SCHEMA_SERIES, Metrics, format_label},
    record::{
        Assignment, AssignmentId, BatchBuilder, Cause, Content, Labels, Outcome, Position,
        Prepared, Route, SinkSet,
    },
    redrive::SharedRedrive,
};

/// How many records behind a waiting one have their schemas fetched meanwhile.
const LOOK_AHEAD_RECORDS: usize = 256;

pub struct Preparer {
    stages: Stages,
    hmac_keys: HmacSecrets,
    redrive: SharedRedrive,
    all_sinks: SinkSet,
    /// Those of the dead letter at hand, without the ones that Penstock added.
    restored_headers: HeaderBuffer,
    /// Partitions that wait for a schema, and whose next records have been looked at.
    looked_ahead: HashMap<AssignmentId, i64>,
}

/// Decoding and the rules, and the batch that they fill.
struct Stages {
    decoder: Decoder,
    rules: Evaluator,
    delete_events: DeleteEvents,
    reads_key: bool,
    reads_headers: bool,
    keeps_shape: bool,
    delete_shapes: DeleteShapes,
    keeps_raw_value: bool,
    schemas: SchemaLabels,
    batch: BatchBuilder,
}

/// A record as it was first written, and the sinks that it may go to: all of them, but in a redrive or for a `skip`.
struct Input<'a> {
    raw: RawRecord<'a>,
    redriven_from: Option<Position<String>>,
    sinks: SinkSet,
}

/// Why a record was not added to the batch.
enum Stop {
    Wait(Option<Box<Failure>>),
    Bad(&'static str, Box<Failure>, Labels),
}

impl Preparer {
    /// `waker` is woken when a schema that a record waits for has come.
    pub fn new(
        context: &PipeContext,
        sinks_read_key: bool,
        redrive: SharedRedrive,
        waker: Waker,
    ) -> Result<Self, Failure> {
        let (pipe, wake) = (&context.pipe, Arc::new(move || waker.wake_by_ref()));
        let (source, registry) = (&pipe.spec.source, pipe.registry.as_ref());
        let mut stages = Stages {
            decoder: Decoder::new(
                source,
                registry,
                &context.secrets,
                context.runtime.clone(),
                wake,
            )?,
            rules: pipe.rules.evaluator(),
            delete_events: DeleteEvents::default(),
            reads_key: pipe.rules.reads_key() || pipe.rules.makes_deletes() || sinks_read_key,
            reads_headers: pipe.rules.reads_headers(),
            keeps_shape: pipe.spec.sinks.iter().any(|sink| sink.describe().needs_shape),
            delete_shapes: DeleteShapes::new(pipe),
            keeps_raw_value: pipe.spec.dead_letter.is_some(),
            schemas: SchemaLabels {
                metrics: context.metrics.clone(),
                known: HashMap::default(),
                last: None,
            },
            batch: BatchBuilder::default(),
        };
        let needs_json = pipe.rules.reads_value() || pipe.rules.makes_deletes();
        if !needs_json && pipe.spec.sinks.iter().all(|it| it.describe().takes_datums) {
            stages.decoder.leave_datums();
        }
        let has_table =
            |sink: Description<'_>| sink.needs_shape && sink.keeps == Keeps::EveryRecordOnce;
        if pipe.spec.sinks.iter().any(|sink| has_table(sink.describe())) {
            stages.decoder.shape_tombstones();
        }
        let all_sinks = (1 << pipe.spec.sinks.len()) - 1;
        Ok(Self {
            stages,
            hmac_keys: HmacSecrets::new(&pipe.spec.hmac_keys, &context.secrets),
            redrive,
            all_sinks,
            restored_headers: HeaderBuffer::default(),
            looked_ahead: HashMap::default(),
        })
    }

    #[inline]
    fn input<'a>(
        &'a mut self,
        assignment: &Assignment,
        raw: RawRecord<'a>,
    ) -> (&'a mut Stages, Input<'a>) {
        let (raw, redriven_from, sinks) = match self.redrive.get() {
            Some(redrive) => redrive.restore(assignment, raw, &mut self.restored_headers),
            None => (raw, None, self.all_sinks),
        };
        (&mut self.stages, Input { raw, redriven_from, sinks })
    }

    fn look_ahead<'a>(
        &mut self,
        assignment: &Assignment,
        records: impl Iterator<Item = RawRecord<'a>>,
    ) {
        for raw in records.take(LOOK_AHEAD_RECORDS) {
            let (stages, input) = self.input(assignment, raw);
            stages.decoder.prefetch(input.position(assignment).topic, &input.raw, stages.reads_key);
        }
    }
}

impl Prepare for Preparer {
    fn prepare<'a>(
        &mut self,
        assignment: &Arc<Assignment>,
        mut records: impl Iterator<Item = RawRecord<'a>>,
        max_bytes: usize,
    ) -> Prepared {
        if let Err(failure) = self.hmac_keys.supply(&mut self.stages.rules) {
            return Prepared::Wait(Some(failure));
        }
        while let Some(raw) = records.next() {
            let (stages, mut input) = self.input(assignment, raw);
            if assignment.skips.contains(&raw.offset) {
                tracing::info!("skipping {}, as requested", input.position(assignment));
                input.sinks = 0;
            }
            match stages.add(assignment, &mut input) {
                Ok(()) if stages.batch.memory() < max_bytes => {}
                Ok(()) => break,
                // It comes again, as the first of the next batch.
                Err(_) if !stages.batch.is_empty() => break,
                Err(Stop::Bad(stage, failure, labels)) => {
                    let content = Content {
                        redriven_from: input.redriven_from,
                        labels,
                        ..Content::default()
                    };
                    stages.batch.push(input.raw, content, Route::DeadLetter);
                    return Prepared::Bad(
                        stages.batch.finish(assignment),
                        Cause { missed: input.sinks, stage, failure: *failure },
                    );
                }
                Err(Stop::Wait(failure)) => {
                    if self.looked_ahead.insert(assignment.id, raw.offset) != Some(raw.offset) {
                        self.look_ahead(assignment, records);
                    }
                    return Prepared::Wait(failure.map(|failure| *failure));
                }
            }
        }
        self.looked_ahead.remove(&assignment.id);
        Prepared::Batch(self.stages.batch.finish(assignment))
    }
}

impl Input<'_> {
    #[inline]
    fn position<'a>(&'a self, assignment: &'a Assignment) -> Position<&'a str> {
        self.redriven_from
            .as_ref()
            .map_or_else(|| assignment.position(self.raw.offset), Position::borrowed)
    }
}

impl Stages {
    #[inline]
    fn add(&mut self, assignment: &Assignment, input: &mut Input<'_>) -> Result<(), Stop> {
        let (raw, position) = (input.raw, input.position(assignment));
        // A record that goes nowhere is only counted.
        let bare =
            RawRecord { offset: raw.offset, timestamp: raw.timestamp, ..RawRecord::default() };
        if input.sinks == 0 {
            self.batch.push(bare, Content::default(), Route::Nowhere(Outcome::Skipped));
            return Ok(());
        }
        let decoded = match self.decoder.decode(position.topic, &raw, self.reads_key) {
            Ok(Some(decoded)) => decoded,
            Ok(None) => return Err(Stop::Wait(None)),
            Err(failure) if failure.class == Class::BadRecord => {
                return Err(Stop::Bad("decode", failure.into(), Labels::default()));
            }
            Err(failure) => return Err(Stop::Wait(Some(failure.into()))),
        };
        // A redriven tombstone is a dead letter of its own, whatever became of the event before it.
        if !decoded.has_value()
            && input.redriven_from.is_none()
            && self.delete_events.is_repeated(position, raw.key, &decoded)
        {
            let labels = Labels { format: format_label(decoded.format), ..Labels::default() };
            let content = Content { labels, ..Content::default() };
            self.batch.push(bare, content, Route::Nowhere(Outcome::Filtered));
            return Ok(());
        }
        let headers = if self.reads_headers { raw.headers.collect() } else { Vec::new() };
        let outcome = self.rules.apply(&decoded.input(position, raw.timestamp, &headers));
        let labels = Labels {
            format: format_label(decoded.format),
            schema: decoded.schema.map(|schema| self.schemas.label(schema)),
            passed: outcome.quality.passed,
            failed: outcome.quality.failed,
        };

        let outcome = match outcome.verdict {
            Verdict::Send(delivery) if delivery.sinks & input.sinks != 0 => {
                let (json, shape) = match delivery.mapped {
                    Some(mapped) => (Some(mapped.json), mapped.shape),
                    None if delivery.is_delete => {
                        (None, decoded.shape.and_then(|shape| self.delete_shapes.of(shape)))
                    }
                    None => (decoded.json, decoded.shape),
                };
                let content = Content {
                    json,
                    datum: decoded.datum,
                    key_json: decoded.key,
                    shape: shape.filter(|_| self.keeps_shape),
                    placements: delivery.placements,
                    redriven_from: input.redriven_from.take(),
                    labels,
                };
                let raw = RawRecord { value: raw.value.filter(|_| self.keeps_raw_value), ..raw };
                self.batch.push(raw, content, Route::Sinks(delivery.sinks & input.sinks));
                return Ok(());
            }
            Verdict::Bad(BadRecord { stage, message, detail }) => {
                let failure = Failure { detail, ..Failure::bad_record("RuleFailed", message) };
                return Err(Stop::Bad(stage.as_str(), failure.into(), labels));
            }
            Verdict::Drop(DropCause::Quality) => Outcome::Dropped,
            Verdict::Send(_) | Verdict::Drop(_) => Outcome::Filtered,
        };
        self.batch.push(bare, Content { labels, ..Content::default() }, Route::Nowhere(outcome));
        Ok(())
    }
}

struct SchemaLabels {
    metrics: Arc<Metrics>,
    known: HashMap<WriterSchema, u16>,
    /// The newest, which most records have.
    last: Option<(WriterSchema, u16)>,
}

impl SchemaLabels {
    #[inline]
    fn label(&mut self, schema: &WriterSchema) -> u16 {
        if let Some((_, label)) = self.last.as_ref().filter(|(last, _)| last == schema) {
            return *label;
        }
        if let Some(&label) = self.known.get(schema) {
            return label;
        }
        let id = schema.id.map(|id| id.to_string()).or_else(|| schema.guid.clone());
        let labels =
            [id, schema.subject.clone(), schema.version.map(|version| version.to_string())];
        let label = self.metrics.schema_label(labels.map(Option::unwrap_or_default));
        if self.known.len() < MAX_SCHEMA_SERIES {
            self.known.insert(schema.clone(), label);
        }
        self.last.insert((schema.clone(), label)).1
    }
}
