//! One line of output. Decoded JSON is copied into it, never parsed, so that every digit stays.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use penstock_kafka::RawRecord;
use penstock_sidecar::Position;
use serde_json::{Map, Value};

pub struct Line(Vec<u8>);

impl Line {
    pub fn new(position: Position<&str>, record: &RawRecord) -> Self {
        let mut line = Self(Vec::new());
        let time = record.timestamp.and_then(|millis| Timestamp::from_millisecond(millis).ok());
        line.add("topic", position.topic)
            .add("partition", position.partition)
            .add("offset", position.offset)
            .add("timestamp", time.map(|time| format!("{time:.3}")));
        let headers: Map<_, _> =
            record.headers.map(|(name, value)| (name.into(), value.map(readable).into())).collect();
        if !headers.is_empty() {
            line.add("headers", headers);
        }
        line
    }

    pub fn add(&mut self, name: &'static str, value: impl Into<Value>) -> &mut Self {
        self.add_json(name, Some(value.into().to_string().as_bytes()))
    }

    pub fn add_base64(&mut self, name: &'static str, bytes: Option<&[u8]>) -> &mut Self {
        self.add(name, bytes.map(|bytes| BASE64_STANDARD.encode(bytes)))
    }

    pub fn add_json(&mut self, name: &'static str, json: Option<&[u8]>) -> &mut Self {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        self.0.extend([b"\"", name.as_bytes(), b"\":"].into_iter().flatten());
        // In JSON a raw line break can only be white space.
        self.0.extend(json.unwrap_or(b"null").iter().filter(|byte| !matches!(byte, b'\r' | b'\n')));
        self
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.extend(b"}\n");
        self.0
    }
}

fn readable(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| BASE64_STANDARD.encode(bytes), Into::into)
}
