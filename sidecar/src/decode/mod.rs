//! Turns a fetched record into JSON without ever waiting: schemas are fetched and compiled in the background.

mod delete_events;
mod long_keys;
mod options;
mod part;
mod plan;
mod shared;

use std::sync::Arc;

pub use delete_events::DeleteEvents;
pub use options::codec_options;
use part::{Output, PartDecoder};
use penstock_codec::{Part, direct::Datum};
use penstock_crds::{RegistryConnection, Source};
use penstock_kafka::RawRecord;
use penstock_manifest::Secrets;
use penstock_net::Failure;
use penstock_registry::{Registry, Wake};
use penstock_rules::{Input, SchemaFacts};
use penstock_schema::{Shape, debezium::Event};
pub use plan::WriterSchema;
use shared::Shared;
use tokio::runtime::Handle;

use crate::record::Position;

const TOMBSTONE: &str = "tombstone";

/// By the credentials too, so that a Pipe never gets a schema that its own would be refused.
static REGISTRIES: Shared<(RegistryConnection, Secrets), Registry> = Shared::new();

pub struct Decoder {
    key: PartDecoder,
    value: PartDecoder,
}

/// It borrows the decoder's buffers, which the next record reuses.
pub struct Decoded<'a> {
    /// `None` for a tombstone, for a delete that `unwrap` found, and where there is a `datum`.
    pub json: Option<&'a [u8]>,
    pub datum: Option<Datum<'a>>,
    pub shape: Option<&'a Arc<Shape>>,
    pub event: Option<&'a Event>,
    /// `None` if the record has no key, or it was not wanted.
    pub key: Option<&'a [u8]>,
    pub key_shape: Option<&'a Arc<Shape>>,
    pub format: &'static str,
    /// The schema that the value was written with.
    pub schema: Option<&'a WriterSchema>,
}

impl<'a> Decoded<'a> {
    #[inline]
    pub fn has_value(&self) -> bool {
        self.json.is_some() || self.datum.is_some()
    }

    /// What the rules see of the record.
    pub fn input(
        &self,
        position: Position<&'a str>,
        timestamp: Option<i64>,
        headers: &'a [(&'a str, Option<&'a [u8]>)],
    ) -> Input<'a> {
        let schema = SchemaFacts {
            format: self.format,
            id: self.schema.and_then(|schema| schema.id).map(i64::from),
            subject: self.schema.and_then(|schema| schema.subject.as_deref()),
            version: self.schema.and_then(|schema| schema.version).map(i64::from),
        };
        let (Position { topic, partition, offset }, &Self { json, shape, key, key_shape, .. }) =
            (position, self);
        Input {
            // Only rules that never read a value meet a datum, and they must not take it for a tombstone.
            value: json.or(self.datum.map(|_| &b"null"[..])),
            event: self.event,
            shape,
            key,
            key_shape,
            headers,
            topic,
            partition,
            offset,
            timestamp,
            schema,
        }
    }
}

impl Decoder {
    /// `wake` is called, from another thread, when a record that had to wait is worth asking about again.
    pub fn new(
        source: &Source,
        registry: Option<&RegistryConnection>,
        secrets: &Secrets,
        runtime: Handle,
        wake: Wake,
    ) -> Result<Self, Failure> {
        let shared = |connection: &RegistryConnection| {
            let connect = || Registry::new(connection, secrets).map(Arc::new);
            REGISTRIES.get((connection.clone(), secrets.clone()), connect)
        };
        let registry = registry.map(shared).transpose()?;
        let decoder = |part| PartDecoder::new(part, source, registry.clone(), &runtime, &wake);
        Ok(Self { key: decoder(Part::Key), value: decoder(Part::Value) })
    }

    /// From now on, Avro and Protobuf values are only checked where that is enough, and come as datums.
    pub fn leave_datums(&mut self) {
        self.value.leaves_datums = true;
    }

    /// From now on, a tombstone has the shape that its topic's values are expected to have, if the registry tells.
    pub fn shape_tombstones(&mut self) {
        self.value.shapes_tombstones = true;
    }

    /// `None` means that the record must wait for a schema. Ask again on each wake and every so often, after a failure
    /// too: asking is what retries. A tombstone's key is decoded even if it is not wanted, since it is all there is.
    pub fn decode(
        &mut self,
        topic: &str,
        record: &RawRecord,
        want_key: bool,
    ) -> Result<Option<Decoded<'_>>, Failure> {
        let Some(value) = self.value.decode(topic, record)? else {
            if want_key {
                self.key.prefetch(topic, record);
            }
            return Ok(None);
        };
        let key = match want_key || value.json.is_none() && value.datum.is_none() {
            true => self.key.decode(topic, record)?,
            false => Some(Output::default()),
        };
        Ok(key.map(|key| Decoded {
            json: value.json,
            datum: value.datum,
            shape: value.shape,
            event: value.event,
            key: key.json,
            key_shape: key.shape,
            format: value.format.map_or(TOMBSTONE, |format| format.as_str()),
            schema: value.schema,
        }))
    }

    /// Starts the lookups of a record that is queued behind a waiting one.
    pub fn prefetch(&mut self, topic: &str, record: &RawRecord, want_key: bool) {
        self.value.prefetch(topic, record);
        if want_key {
            self.key.prefetch(topic, record);
        }
    }
}
