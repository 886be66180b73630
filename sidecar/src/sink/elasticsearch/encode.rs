//! Turns a record into a bulk action. One invalid action would fail its whole request, so each is checked here.

use std::borrow::Cow;

use penstock_crds::{DocumentId, ElasticsearchSink, Versioning};
use penstock_net::Failure;
use serde::Serialize;

use crate::{
    record::Record,
    sink::{body, key},
};

const MAX_ID_BYTES: usize = 512;
/// An action line, less its index and its key.
const USUAL_ACTION_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Versioned(Versioning),
    DataStream,
}

pub struct Encoder {
    pub mode: Mode,
    pub sink: usize,
    /// `None` if an expression gives it.
    index: Option<String>,
    document_id: DocumentId,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Action<'a> {
    Index(Target<'a>),
    Create(Target<'a>),
    Delete(Target<'a>),
}

#[derive(Serialize)]
struct Target<'a> {
    _index: &'a str,
    _id: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version_type: Option<&'static str>,
}

impl Encoder {
    pub fn new(settings: &ElasticsearchSink, sink: usize) -> Self {
        let (mode, document_id) = match settings.data_stream {
            true => (Mode::DataStream, DocumentId::Position),
            false => (
                Mode::Versioned(settings.versioning.unwrap_or_default()),
                settings.document_id.unwrap_or_default(),
            ),
        };
        Self { mode, sink, index: settings.index.clone(), document_id }
    }

    pub fn reads_key(&self) -> bool {
        self.document_id == DocumentId::Key
    }

    pub fn likely_size(&self, record: &Record) -> usize {
        let parts =
            [record.json, record.key_for(self.sink), self.index.as_deref().map(str::as_bytes)];
        USUAL_ACTION_BYTES + parts.into_iter().flatten().map(<[u8]>::len).sum::<usize>()
    }

    pub fn version(&self, record: &Record, send_time: u64) -> Option<u64> {
        match self.mode {
            Mode::Versioned(Versioning::SendTime) => Some(send_time),
            Mode::Versioned(Versioning::Offset) => Some(record.position().offset as u64),
            Mode::DataStream => None,
        }
    }

    /// Appends the record's lines, or nothing if it is bad.
    pub fn push(&self, out: &mut Vec<u8>, record: &Record, send_time: u64) -> Result<(), Failure> {
        self.push_with_version(out, record, self.version(record, send_time))
    }

    pub fn push_with_version(
        &self,
        out: &mut Vec<u8>,
        record: &Record,
        version: Option<u64>,
    ) -> Result<(), Failure> {
        // An equal version must apply: a request's updates of one key share a send time, and a resent record its offset.
        let version_type = version.map(|_| "external_gte");
        let target =
            Target { _index: self.index(record)?, _id: self.id(record)?, version, version_type };
        let action = match record.json {
            Some(json) if !json.trim_ascii_start().starts_with(b"{") => {
                return Err(Failure::bad_record(
                    "NotAnObject",
                    "the record is not a JSON object, as a document must be",
                ));
            }
            Some(_) if self.mode == Mode::DataStream => Action::Create(target),
            Some(_) => Action::Index(target),
            None if self.reads_key() && key::identifier(record, self.sink).is_none() => {
                let message = "the delete has an empty key, so it can delete nothing";
                return Err(Failure::bad_record("CannotDelete", message));
            }
            None if self.reads_key() => Action::Delete(target),
            None => {
                let message =
                    "a tombstone has nothing to delete where each record is a document of its own";
                return Err(Failure::bad_record("CannotDelete", message)
                    .with_fix("set `tombstones: Skip` on the sink"));
            }
        };
        serde_json::to_writer(&mut *out, &action)
            .expect("text and numbers can be written to memory");
        out.push(b'\n');
        if let Some(json) = record.json {
            body::push_line(out, json);
        }
        Ok(())
    }

    pub fn index<'a>(&'a self, record: &'a Record<'a>) -> Result<&'a str, Failure> {
        if let Some(index) = &self.index {
            return Ok(index);
        }
        let name = record.placement(self.sink).target.first().map_or("", String::as_str);
        // A record must not be able to steer itself into a system index.
        let hidden = name.starts_with('.').then_some("must not start with a dot");
        match hidden.or_else(|| ElasticsearchSink::index_name_fault(name)) {
            None => Ok(name),
            Some(fault) => {
                let message = format!("the name that elasticsearch.indexExpression gave {fault}");
                Err(Failure::bad_record("InvalidIndex", message).with_detail(name))
            }
        }
    }

    pub fn id<'a>(&self, record: &'a Record<'a>) -> Result<Cow<'a, str>, Failure> {
        let key = self.reads_key().then(|| key::identifier(record, self.sink)).flatten();
        let id = key.unwrap_or_else(|| self.position_id(record).into());
        if id.len() > MAX_ID_BYTES {
            let message = format!(
                "the key has {} bytes, and a document id may have {MAX_ID_BYTES}",
                id.len()
            );
            return Err(Failure::bad_record("IdTooLong", message)
                .with_fix("shorten it with the sink's keyExpression"));
        }
        Ok(id)
    }

    /// As Kafka Connect writes it, so that taking over from Connect makes no duplicates.
    fn position_id(&self, record: &Record) -> String {
        let position = record.position();
        let id = format!("{}+{}+{}", position.topic, position.partition, position.offset);
        match record.raw.timestamp {
            // A data stream drops an id that it has, and a topic that is made anew uses its offsets again.
            Some(timestamp) if self.mode == Mode::DataStream => format!("{id}+{timestamp}"),
            _ => id,
        }
    }
}

#[cfg(test)]
mod tests {
    use penstock_net::Class;
    use serde_json::{Value, json};

    use super::*;
    use crate::sink::samples::{keyed, placed, record};

    fn encoded(mut settings: Value, record: &Record) -> Result<String, &'static str> {
        settings["url"] = "http://search".into();
        let (encoder, mut out) =
            (Encoder::new(&serde_json::from_value(settings).unwrap(), 0), Vec::new());
        match encoder.push(&mut out, record, 900) {
            Ok(()) => Ok(String::from_utf8(out).unwrap()),
            Err(failure) => {
                assert_eq!((failure.class, out.len()), (Class::BadRecord, 0));
                Err(failure.reason)
            }
        }
    }

    fn action(settings: Value, record: &Record) -> Value {
        serde_json::from_str(encoded(settings, record).unwrap().lines().next().unwrap()).unwrap()
    }

    #[test]
    fn a_document_is_an_action_and_one_line_whatever_its_key_holds() {
        let lines =
            encoded(json!({"index": "i"}), &keyed(r#""a\"\n""#, Some(" {\n\"n\":1.10}"))).unwrap();
        let action =
            r#"{"index":{"_index":"i","_id":"a\"\n","version":900,"version_type":"external_gte"}}"#;
        assert_eq!(lines, format!("{action}\n {{ \"n\":1.10}}\n"));
    }

    #[test]
    fn a_tombstone_is_a_versioned_delete() {
        let lines =
            encoded(json!({"index": "i", "versioning": "Offset"}), &keyed(r#"{"id":7}"#, None))
                .unwrap();
        assert_eq!(
            lines,
            "{\"delete\":{\"_index\":\"i\",\"_id\":\"7\",\"version\":42,\"version_type\":\"external_gte\"}}\n"
        );
    }

    #[test]
    fn the_position_is_the_id_without_a_key_or_when_asked() {
        assert_eq!(action(json!({"index": "i"}), &record("{}"))["index"]["_id"], "orders+3+42");
        let by_position = json!({"index": "i", "documentId": "Position"});
        assert_eq!(action(by_position, &keyed("7", Some("{}")))["index"]["_id"], "orders+3+42");
    }

    #[test]
    fn a_data_stream_gets_unversioned_creates_by_position() {
        let action = action(json!({"index": "i", "dataStream": true}), &keyed("7", Some("{}")));
        assert_eq!(action, json!({"create": {"_index": "i", "_id": "orders+3+42+1700000000123"}}));
    }

    #[test]
    fn what_the_service_can_never_take_is_bad_and_writes_nothing() {
        let (fixed, computed) = (json!({"index": "i"}), json!({"indexExpression": "value.index"}));
        let with_id = |bytes| keyed(&format!("{:?}", "k".repeat(bytes)), Some("{}"));
        assert!(encoded(fixed.clone(), &with_id(512)).is_ok());
        assert_eq!(encoded(fixed.clone(), &with_id(513)), Err("IdTooLong"));
        assert_eq!(encoded(fixed, &record("[{}]")), Err("NotAnObject"));
        assert_eq!(
            encoded(json!({"index": "i", "dataStream": true}), &keyed("7", None)),
            Err("CannotDelete")
        );
        assert!(encoded(computed.clone(), &placed("{}", &["orders-2024.01"], &[])).is_ok());
        for index in [
            "",
            "WorkQueues",
            "a,b",
            "a b",
            "*",
            "_all",
            ".security",
            "<a-{now/d}>",
            "other:a",
            &"i".repeat(256),
        ] {
            assert_eq!(
                encoded(computed.clone(), &placed("{}", &[index], &[])),
                Err("InvalidIndex"),
                "{index}"
            );
        }
    }
}
