//! Decoded records of one partition: one buffer of raw bytes, one of JSON, and a row index.

use std::{ops::Range, sync::Arc};

use penstock_codec::{Decoder, direct::Datum};
use penstock_kafka::{RawBatch, RawRecord, take_bytes};
use penstock_rules::Placement;
use penstock_schema::Shape;

use super::{Assignment, Labels, Position, Record, Route};

/// A builder's buffers are freed rather than reused once a large record has grown them past this.
const KEPT_BUFFER_BYTES: usize = 512 << 10;

/// It never changes, so the engine and the sinks share it without a lock.
pub struct Batch {
    assignment: Arc<Assignment>,
    parts: Parts,
}

#[derive(Default)]
struct Parts {
    raw: RawBatch,
    json: Vec<u8>,
    rows: Vec<Row>,
    shapes: Vec<Arc<Shape>>,
    /// What reads a datum: a decoder, and one of its messages.
    readers: Vec<(Arc<Decoder>, u32)>,
    extras: Vec<Extra>,
    extra_bytes: usize,
}

#[derive(Clone)]
struct Row {
    /// A datum's bytes, if the row has a `reader`.
    json: Span,
    key_json: Span,
    /// Indexes into `shapes`, `readers` and `extras`, or `ABSENT`.
    shape: u32,
    reader: u32,
    extra: u32,
    route: Route,
    labels: Labels,
}

const ABSENT: u32 = u32::MAX;

/// A part of the JSON buffer. No JSON is empty, so an empty span stands for none.
type Span = Range<u32>;

/// What only some Pipes' records have.
struct Extra {
    placements: Vec<Placement>,
    redriven_from: Option<Position<String>>,
}

/// What decoding and the rules made of a record. `Record` explains the fields.
#[derive(Default)]
pub struct Content<'a> {
    pub json: Option<&'a [u8]>,
    pub datum: Option<Datum<'a>>,
    pub key_json: Option<&'a [u8]>,
    pub shape: Option<&'a Arc<Shape>>,
    pub placements: Vec<Placement>,
    pub redriven_from: Option<Position<String>>,
    pub labels: Labels,
}

/// Its buffers serve one batch after another.
#[derive(Default)]
pub struct BatchBuilder(Parts);

/// Rows of any batches, such as those of one request.
#[derive(Clone, Default)]
pub struct Records {
    batches: Vec<Arc<Batch>>,
    /// An index into `batches`, and a row.
    rows: Vec<(u32, u32)>,
    /// The sink whose values they show.
    sink: usize,
}

impl Parts {
    /// The JSON counts twice, since a request holds a copy of it.
    fn memory(&self) -> usize {
        let rows = self.rows.len() * size_of::<Row>();
        size_of::<Batch>() + self.raw.memory() + 2 * self.json.len() + rows + self.extra_bytes
    }

    fn append(&mut self, json: Option<&[u8]>) -> Span {
        let start = self.json.len() as u32;
        self.json.extend_from_slice(json.unwrap_or_default());
        start..self.json.len() as u32
    }

    #[inline]
    fn text(&self, span: &Span) -> Option<&[u8]> {
        (!span.is_empty()).then(|| &self.json[span.start as usize..span.end as usize])
    }
}

impl Extra {
    fn memory(&self) -> usize {
        let text = |text: Option<&String>| size_of::<String>() + text.map_or(0, String::len);
        let placement = |it: &Placement| {
            let texts = it.target.iter().map(Some).chain(it.headers.iter().map(Option::as_ref));
            let texts = texts.chain(it.unchanged.iter().map(Some));
            size_of::<Placement>()
                + it.key.as_ref().map_or(0, Vec::len)
                + it.delete_fields.as_ref().map_or(0, Vec::len)
                + it.value.as_ref().map_or(0, |value| 2 * value.json.len())
                + texts.map(text).sum::<usize>()
        };
        let topic = self.redriven_from.as_ref().map_or(0, |from| from.topic.len());
        size_of::<Self>() + topic + self.placements.iter().map(placement).sum::<usize>()
    }
}

impl BatchBuilder {
    pub fn push(&mut self, raw: RawRecord<'_>, content: Content<'_>, route: Route) {
        let Content { json, datum, key_json, shape, placements, redriven_from, labels } = content;
        let parts = &mut self.0;
        let shape = shape.map_or(ABSENT, |shape| {
            if !parts.shapes.last().is_some_and(|last| Arc::ptr_eq(last, shape)) {
                parts.shapes.push(shape.clone());
            }
            parts.shapes.len() as u32 - 1
        });
        let reader = datum.map_or(ABSENT, |Datum { decoder, message, .. }| {
            if !parts
                .readers
                .last()
                .is_some_and(|it| Arc::ptr_eq(&it.0, decoder) && it.1 == message)
            {
                parts.readers.push((decoder.clone(), message));
            }
            parts.readers.len() as u32 - 1
        });
        let json = datum.map_or(json, |datum| Some(datum.bytes));
        let mut extra = ABSENT;
        if !placements.is_empty() || redriven_from.is_some() {
            extra = parts.extras.len() as u32;
            parts.extras.push(Extra { placements, redriven_from });
            parts.extra_bytes += parts.extras[extra as usize].memory();
        }
        let (json, key_json) = (parts.append(json), parts.append(key_json));
        parts.raw.push(raw);
        parts.rows.push(Row { json, key_json, shape, reader, extra, route, labels });
    }

    pub fn is_empty(&self) -> bool {
        self.0.rows.is_empty()
    }

    pub fn memory(&self) -> usize {
        self.0.memory()
    }

    /// The batch has no spare capacity, and the builder is empty again.
    pub fn finish(&mut self, assignment: &Arc<Assignment>) -> Batch {
        let own = &mut self.0;
        let parts = Parts {
            raw: own.raw.take(KEPT_BUFFER_BYTES),
            json: take_bytes(&mut own.json, KEPT_BUFFER_BYTES),
            rows: own.rows.drain(..).collect(),
            shapes: own.shapes.drain(..).collect(),
            readers: own.readers.drain(..).collect(),
            extras: own.extras.drain(..).collect(),
            extra_bytes: std::mem::take(&mut own.extra_bytes),
        };
        Batch { assignment: assignment.clone(), parts }
    }
}

impl Batch {
    #[inline]
    pub fn record(&self, row: usize) -> Record<'_> {
        let parts = &self.parts;
        let Row { json, key_json, shape, reader, extra, .. } = &parts.rows[row];
        let extra = parts.extras.get(*extra as usize);
        let datum = parts.readers.get(*reader as usize).map(|(decoder, message)| Datum {
            decoder,
            message: *message,
            bytes: parts.text(json).unwrap_or_default(),
        });
        Record {
            assignment: &self.assignment,
            raw: parts.raw.get(row),
            redriven_from: extra.and_then(|extra| extra.redriven_from.as_ref()),
            json: parts.text(json).filter(|_| datum.is_none()),
            datum,
            shape: parts.shapes.get(*shape as usize),
            key_json: parts.text(key_json),
            placements: extra.map_or(&[], |extra| &extra.placements),
        }
    }

    #[inline]
    pub fn raw(&self) -> &RawBatch {
        &self.parts.raw
    }

    /// The result of the sink's `keyExpression`, if it has one.
    #[inline]
    pub fn placed_key(&self, row: usize, sink: usize) -> Option<&[u8]> {
        self.parts
            .extras
            .get(self.parts.rows[row].extra as usize)?
            .placements
            .get(sink)?
            .key
            .as_deref()
    }

    #[inline]
    pub fn route(&self, row: usize) -> Route {
        self.parts.rows[row].route
    }

    #[inline]
    pub fn labels(&self, row: usize) -> Labels {
        self.parts.rows[row].labels
    }

    pub fn len(&self) -> usize {
        self.parts.rows.len()
    }

    pub fn memory(&self) -> usize {
        self.parts.memory()
    }

    /// A batch of only these rows.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut builder = BatchBuilder::default();
        for row in rows {
            let Record { raw, redriven_from, json, datum, shape, key_json, placements, .. } =
                self.record(row);
            let (placements, redriven_from) = (placements.to_vec(), redriven_from.cloned());
            let labels = self.labels(row);
            builder.push(
                raw,
                Content { json, datum, key_json, shape, placements, redriven_from, labels },
                self.route(row),
            );
        }
        builder.finish(&self.assignment)
    }
}

impl Records {
    pub fn for_sink(sink: usize, capacity: usize) -> Self {
        Self { batches: Vec::new(), rows: Vec::with_capacity(capacity), sink }
    }

    #[inline]
    pub fn push(&mut self, batch: &Arc<Batch>, row: usize) {
        if !self.batches.last().is_some_and(|last| Arc::ptr_eq(last, batch)) {
            self.batches.push(batch.clone());
        }
        self.rows.push((self.batches.len() as u32 - 1, row as u32));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        let rows = self.rows.iter();
        rows.map(|&(batch, row)| {
            self.batches[batch as usize].record(row as usize).for_sink(self.sink)
        })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Record<'_>) -> bool) {
        self.rows.retain(|&(batch, row)| keep(self.batches[batch as usize].record(row as usize)));
    }

    /// Has a record leave the fields that `fields_of` gives for it as the sink has stored them.
    pub fn leave_unchanged(&mut self, fields_of: impl Fn(Record<'_>) -> Option<Vec<String>>) {
        for (batch, row) in &mut self.rows {
            let old = &self.batches[*batch as usize];
            let Some(fields) = fields_of(old.record(*row as usize).for_sink(self.sink)) else {
                continue;
            };
            let mut new = old.select([*row as usize]);
            let extra = new.parts.extras.first_mut().expect("only a redriven record is changed");
            extra
                .placements
                .resize_with(extra.placements.len().max(self.sink + 1), Placement::default);
            extra.placements[self.sink].unchanged = fields;
            (*batch, *row) = (self.batches.len() as u32, 0);
            self.batches.push(Arc::new(new));
        }
    }

    pub fn truncate(&mut self, records: usize) {
        self.rows.truncate(records);
    }

    /// For an encoder that goes over the records more than once.
    pub fn to_vec(&self) -> Vec<Record<'_>> {
        self.iter().collect()
    }
}
