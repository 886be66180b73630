//! A record as a Kafka message.

use std::borrow::Cow;

use penstock_codec::{Part, names_schema};
use penstock_kafka::Message;
use penstock_net::Failure;
use penstock_registry::Target;

use crate::{
    record::Record,
    sink::{key, mismatch},
};

/// `None` is a tombstone.
pub(super) type Value<'a> = Option<Cow<'a, [u8]>>;

pub(super) fn value<'a>(
    record: &'a Record<'a>,
    target: Option<&Target>,
) -> Result<Value<'a>, Failure> {
    let (Some(json), Some(target)) = (record.json, target) else {
        return Ok(record.json.map(Cow::from));
    };
    let encoded =
        target.encoder.encode(json).map_err(|problem| mismatch::failure(&problem, &target.name))?;
    Ok(Some(encoded.into()))
}

/// Which of a record's other parts are written with its value.
pub(super) struct Passed {
    pub key: bool,
    /// `None` is all of them.
    pub headers: Option<Vec<String>>,
}

pub(super) struct Encoded<'a> {
    record: &'a Record<'a>,
    pub topic: &'a str,
    timestamp: Option<i64>,
    key: Key<'a>,
    value: Value<'a>,
}

enum Key<'a> {
    Raw,
    FromExpression(Option<Cow<'a, str>>),
}

impl<'a> Encoded<'a> {
    pub fn new(
        record: &'a Record<'a>,
        sink: usize,
        topic: &'a str,
        timestamp: Option<i64>,
        value: Value<'a>,
    ) -> Self {
        let key = match record.placement(sink).key {
            Some(_) => Key::FromExpression(key::text(record, sink)),
            None => Key::Raw,
        };
        Self { record, topic, timestamp, key, value }
    }

    pub fn message(&self, passed: &Passed) -> Message<'_> {
        let raw = &self.record.raw;
        let key = match &self.key {
            Key::Raw => raw.key,
            Key::FromExpression(text) => text.as_deref().map(str::as_bytes),
        };
        let keeps_key = passed.key && matches!(self.key, Key::Raw);
        let still_true = |name: &str| {
            !names_schema(name, Part::Value) && (keeps_key || !names_schema(name, Part::Key))
        };
        let is_wanted = |name: &str| {
            passed.headers.as_ref().is_none_or(|names| names.iter().any(|it| it == name))
        };
        let headers = raw.headers.filter(|&(name, _)| is_wanted(name) && still_true(name));
        Message {
            topic: self.topic,
            key: key.filter(|_| passed.key),
            partition_key: key.filter(|_| !passed.key),
            value: self.value.as_deref(),
            timestamp: self.timestamp,
            headers: headers.collect(),
        }
    }
}
