//! `write: Merge`: reads the stored documents, and writes each back whole with the record's fields in it.
//!
//! The service's own `update` takes no external version, so one that lands late would undo a newer one, or bring a
//! deleted document back. A whole document is versioned like any other write.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use penstock_json::{Json, JsonType, Writer};
use penstock_net::{Failure, Service};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{
    classify::{self, ItemError},
    encode::Encoder,
};
use crate::{
    record::Record,
    sink::{Verdict, nothing_to_keep},
};

/// An index and an id.
type Address<'a> = (&'a str, Cow<'a, str>);

/// The documents that a request's records write to, as each record leaves them.
pub struct Merger<'a> {
    encoder: &'a Encoder,
    records: &'a [Record<'a>],
    addresses: Vec<Address<'a>>,
    /// For each record, a place in `addresses`, unless it has no valid address.
    places: Vec<Option<usize>>,
    /// The places whose first record needs the stored document.
    wanted: Vec<usize>,
    documents: Vec<Result<Option<Document<'a>>, Failure>>,
}

#[derive(Clone)]
struct Document<'a> {
    json: Cow<'a, [u8]>,
    version: Option<u64>,
}

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    docs: Vec<StoredDocument<'a>>,
}

#[derive(Deserialize)]
struct StoredDocument<'a> {
    found: Option<bool>,
    _version: Option<u64>,
    #[serde(borrow)]
    _source: Option<&'a RawValue>,
    error: Option<ItemError>,
}

impl<'a> Merger<'a> {
    pub fn new(encoder: &'a Encoder, records: &'a [Record<'a>]) -> Self {
        let (mut addresses, mut wanted, mut known) = (Vec::new(), Vec::new(), HashMap::default());
        let places = records.iter().map(|record| {
            let address = (encoder.index(record).ok()?, encoder.id(record).ok()?);
            Some(*known.entry(address.clone()).or_insert_with(|| {
                wanted.extend(record.json.map(|_| addresses.len()));
                addresses.push(address);
                addresses.len() - 1
            }))
        });
        let places = places.collect();
        let documents = vec![Ok(None); addresses.len()];
        Self { encoder, records, addresses, places, wanted, documents }
    }

    /// The body of the `_mget` request, if any document must be read.
    pub fn question(&self) -> Option<Vec<u8>> {
        let addresses = self.wanted.iter().map(|&place| &self.addresses[place]);
        let docs = Vec::from_iter(addresses.map(|(index, id)| json!({"_index": index, "_id": id})));
        (!docs.is_empty()).then(|| json!({"docs": docs}).to_string().into_bytes())
    }

    pub fn read(&mut self, service: &Service, reply: &'a [u8]) -> Result<(), Failure> {
        let unexpected = || service.unexpected("a body that is not the reply to `_mget`");
        let stored = serde_json::from_slice::<Stored>(reply).ok();
        let stored =
            stored.filter(|it| it.docs.len() == self.wanted.len()).ok_or_else(unexpected)?;
        for (&place, stored) in self.wanted.iter().zip(stored.docs) {
            self.documents[place] = match (stored.error, stored.found, stored._source) {
                (Some(error), ..) => classify::unread(service, error).map_or(Ok(None), Err),
                (None, Some(false), _) => Ok(None),
                (None, Some(true), Some(json)) => Ok(Some(Document {
                    json: json.get().as_bytes().into(),
                    version: stored._version,
                })),
                (None, Some(true), None) => Err(Failure::misconfiguration(
                    "IndexUnusable",
                    "the index does not store its documents, so nothing can be merged into them",
                    "enable `_source` in its mapping, or set elasticsearch.write to Replace",
                )),
                (None, None, _) => return Err(unexpected()),
            };
        }
        Ok(())
    }

    /// Appends the lines of the record at `at`, or gives the verdict on one that is not sent.
    pub fn push(&mut self, out: &mut Vec<u8>, at: usize, send_time: u64) -> Option<Verdict> {
        let (encoder, record) = (self.encoder, &self.records[at]);
        let value = record.json.map(Json::new);
        let Some(place) =
            self.places[at].filter(|_| value.is_none_or(|it| it.type_of() == JsonType::Object))
        else {
            return encoder.push(out, record, send_time).err().map(Verdict::Failed);
        };
        let Some(value) = value else {
            self.documents[place] = Ok(None);
            return encoder.push(out, record, send_time).err().map(Verdict::Failed);
        };
        let (unchanged, version) =
            (record.unchanged(encoder.sink), encoder.version(record, send_time));
        let has_all = |stored: Option<Json<'_>>| {
            unchanged.iter().all(|name| value.get(name).or_else(|| stored?.get(name)).is_some())
        };
        let document = match &self.documents[place] {
            Err(failure) => return Some(Verdict::Failed(failure.clone())),
            Ok(Some(stored)) if has_all(Some(Json::new(&stored.json))) => Document {
                json: merged(Json::new(&stored.json), value, unchanged).into(),
                // Newer records have been written, so it must yield to any that lands between the read and the write.
                version: if is_partial_letter(record, encoder.sink) {
                    stored.version
                } else {
                    version
                },
            },
            Ok(None) if has_all(None) => Document { json: value.bytes().into(), version },
            // As when records are read again after a crash, and the document was deleted before it.
            Ok(None) if self.is_replaced_later(at) => return Some(Verdict::Accepted),
            Ok(_) => return Some(Verdict::Failed(nothing_to_keep(unchanged))),
        };
        let whole = Record { json: Some(&document.json), ..*record };
        let failure = encoder.push_with_version(out, &whole, document.version).err();
        if failure.is_none() {
            self.documents[place] = Ok(Some(document));
        }
        failure.map(Verdict::Failed)
    }

    fn is_replaced_later(&self, at: usize) -> bool {
        let later = self.records.iter().zip(&self.places).skip(at + 1);
        later
            .filter(|(_, place)| **place == self.places[at])
            .any(|(record, _)| record.unchanged(self.encoder.sink).is_empty())
    }

    /// A document holds the fields of the records before it, so it may have failed for one of theirs.
    pub fn hold_back_followers(&self, verdicts: &mut [Verdict]) {
        let mut failed = HashSet::default();
        for (verdict, place) in verdicts.iter_mut().zip(&self.places) {
            if matches!(verdict, Verdict::Failed(_)) && place.is_some_and(|it| !failed.insert(it)) {
                *verdict = Verdict::Unsent;
            }
        }
    }
}

/// Whether it is a dead letter that is sent only for the fields which no newer record carries.
pub fn is_partial_letter(record: &Record<'_>, sink: usize) -> bool {
    let has = |name: &String| record.json.is_some_and(|json| Json::new(json).get(name).is_some());
    record.redriven_from.is_some() && record.unchanged(sink).iter().any(has)
}

/// The record's fields, but for those that are `unchanged`, and then the other stored ones.
fn merged(stored: Json<'_>, record: Json<'_>, unchanged: &[String]) -> Vec<u8> {
    let mut out = Vec::with_capacity(stored.bytes().len().max(record.bytes().len()));
    let (mut object, mut written) = (Writer::object(&mut out), HashSet::default());
    for field in record.members().filter(|field| !unchanged.iter().any(|name| field.is(name))) {
        written.insert(field.text());
        object.copy(&field);
    }
    stored
        .members()
        .filter(|field| !written.contains(&field.text()))
        .for_each(|it| object.copy(&it));
    object.finish();
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_replaced_whole_and_the_others_keep_every_digit() {
        let stored = Json::new(br#"{"a": {"x": 1}, "\u0062": 1, "c": 1.10, "d": 1}"#);
        let record = Json::new(br#"{"a":{"y":2},"b":null,"d":2}"#);
        let merged = merged(stored, record, &["d".into()]);
        assert_eq!(String::from_utf8(merged).unwrap(), r#"{"a":{"y":2},"b":null,"c":1.10,"d":1}"#);
    }
}
