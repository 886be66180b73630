//! Turns records into a request.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use http::{HeaderMap, HeaderName, HeaderValue, header::CONTENT_TYPE};
use jiff::Timestamp;
use penstock_crds::{BatchFormat, BodyCompression, HttpMethod, HttpSink};
use penstock_manifest::Secrets;
use penstock_net::{Failure, Method, Request, Url};
use penstock_rules::BatchBody;

use super::{
    classify::Sent,
    escape,
    operation::Operation,
    sign::{self, SigningKey},
};
use crate::{
    record::Record,
    sink::{Declared, body, id::DeliveryIds, key},
};

const KAFKA_TOPIC: HeaderName = HeaderName::from_static("kafka-topic");
const KAFKA_PARTITION: HeaderName = HeaderName::from_static("kafka-partition");
const KAFKA_OFFSET: HeaderName = HeaderName::from_static("kafka-offset");
const KAFKA_KEY: HeaderName = HeaderName::from_static("kafka-key");
const KAFKA_TOMBSTONE: HeaderName = HeaderName::from_static("kafka-tombstone");
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const WEBHOOK_ID: HeaderName = HeaderName::from_static("webhook-id");
const WEBHOOK_TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
const WEBHOOK_SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");
const CE_SPECVERSION: HeaderName = HeaderName::from_static("ce-specversion");
const CE_TYPE: HeaderName = HeaderName::from_static("ce-type");
const CE_SOURCE: HeaderName = HeaderName::from_static("ce-source");
const CE_ID: HeaderName = HeaderName::from_static("ce-id");
const CE_TIME: HeaderName = HeaderName::from_static("ce-time");

/// Room for the headers of a usual request, the client's own included, so that the map need not grow.
const USUAL_HEADERS: usize = 12;

pub struct Encoder {
    usual: Operation,
    on_delete: Option<Operation>,
    sink: usize,
    sends_key: bool,
    ids: DeliveryIds,
    /// `None` is one record a request.
    batch_format: Option<BatchFormat>,
    batch_body: Option<Arc<BatchBody>>,
    compression: BodyCompression,
    is_cloud_event: bool,
    fixed_headers: Vec<(HeaderName, HeaderValue)>,
    /// In the order of `Placement::headers`, where the query's parameters follow them.
    computed_headers: Vec<HeaderName>,
}

impl Encoder {
    pub fn new(
        sink: &Declared<'_>,
        settings: &HttpSink,
        secrets: &Secrets,
    ) -> Result<Self, Failure> {
        let Declared { pipe, spec, index, rules } = *sink;
        let (mut fixed_headers, mut computed_headers) = (Vec::new(), Vec::new());
        if let Some(events) = &settings.cloud_events {
            let source = events.source.clone().unwrap_or_else(|| format!("/penstock/{pipe}"));
            for (name, text) in
                [(CE_SPECVERSION, "1.0"), (CE_TYPE, &events.event_type), (CE_SOURCE, &source)]
            {
                let value = escape::header(&name, text)?;
                fixed_headers.push((name, value));
            }
        }
        for header in &settings.headers {
            if let Some(value) = &header.value {
                let value =
                    HeaderValue::try_from(value).map_err(|_| invalid_header(&header.name))?;
                fixed_headers.push((header_name(&header.name)?, value));
            } else if header.expression.is_some() {
                computed_headers.push(header_name(&header.name)?);
            }
        }
        let on_delete = settings.on_delete.as_ref().map(|delete| {
            let query = delete.query.as_ref().unwrap_or(&settings.query);
            Operation::new(delete.method.unwrap_or(HttpMethod::Delete), query, secrets)
        });
        Ok(Self {
            usual: Operation::new(settings.method, &settings.query, secrets),
            on_delete,
            sink: index,
            sends_key: spec.sends_key(),
            ids: DeliveryIds::new(pipe, &spec.name),
            batch_format: spec.batch.as_ref().map(|_| settings.batch_format.unwrap_or_default()),
            batch_body: rules.batch_body(index),
            compression: settings.compression,
            is_cloud_event: settings.cloud_events.is_some(),
            fixed_headers,
            computed_headers,
        })
    }

    pub fn sent(&self, records: &[Record<'_>]) -> Sent {
        let deletes = self.on_delete.as_ref().is_some_and(|it| it.method == Method::DELETE);
        Sent { records: records.len(), is_delete: deletes && records[0].json.is_none() }
    }

    pub fn query_secrets(&self) -> impl Iterator<Item = Arc<String>> {
        self.on_delete.iter().chain([&self.usual]).flat_map(Operation::secrets)
    }

    pub fn reads_key(&self) -> bool {
        self.sends_key && self.batch_format.is_none()
    }

    /// A batch has one URL and one set of headers. A tombstone means nothing without its key, which a batch cannot
    /// carry, so it shares a request with no other record.
    pub fn batch_key(&self, record: &Record) -> Option<Arc<str>> {
        self.batch_format?;
        if record.json.is_none() {
            return Some(format!("{} {}", record.assignment.id.0, record.raw.offset).into());
        }
        let placement = record.placement(self.sink);
        let is_placed = !placement.target.is_empty() || !placement.headers.is_empty();
        is_placed.then(|| format!("{:?}{:?}", placement.target, placement.headers).into())
    }

    /// The records have one `batch_key`.
    pub fn request(
        &self,
        url: &Url,
        records: &[Record<'_>],
        keys: &[SigningKey],
        now: SystemTime,
    ) -> Result<Request, Failure> {
        let first = &records[0];
        let placement = first.placement(self.sink);
        let on_delete = self.on_delete.as_ref().filter(|_| first.json.is_none());
        if on_delete.is_some() && key::text(first, self.sink).is_none() {
            let message =
                "the tombstone has no key, so http.onDelete cannot say which row to delete";
            return Err(Failure::bad_record("CannotDelete", message));
        }
        let in_query = placement.headers.get(self.computed_headers.len()..).unwrap_or_default();
        let operation = on_delete.unwrap_or(&self.usual);
        let mut request = operation.request(url, &placement.target, in_query)?;
        let headers = request.headers_mut();
        headers.reserve(USUAL_HEADERS);

        let (content_type, body) = match self.batch_format.filter(|_| first.json.is_some()) {
            Some(BatchFormat::JsonArray) => ("application/json", Cow::from(self.batch(records)?)),
            Some(BatchFormat::Ndjson) => ("application/x-ndjson", Cow::from(lines(records))),
            None => {
                self.describe(first, headers)?;
                let of_delete = |_| placement.value.as_ref().map_or(&[][..], |it| &it.json);
                ("application/json", Cow::from(on_delete.map_or(json(first), of_delete)))
            }
        };
        if !body.is_empty() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        }

        let id = self.ids.of(records);
        insert(headers, IDEMPOTENCY_KEY, ["\"", &id, "\""].concat())?;
        if !keys.is_empty() {
            let seconds = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
            insert(headers, WEBHOOK_SIGNATURE, sign::signatures(keys, &id, seconds, &body))?;
            insert(headers, WEBHOOK_ID, id.clone())?;
            headers.insert(WEBHOOK_TIMESTAMP, seconds.into());
        }
        if self.is_cloud_event {
            insert(headers, CE_ID, id)?;
            if let Some(time) =
                first.raw.timestamp.and_then(|time| Timestamp::from_millisecond(time).ok())
            {
                insert(headers, CE_TIME, time.to_string())?;
            }
        }

        // The user's headers come last, and so replace the sink's own.
        for (name, value) in &self.fixed_headers {
            headers.insert(name, value.clone());
        }
        for (name, text) in self.computed_headers.iter().zip(&placement.headers) {
            if let Some(text) = text {
                headers.insert(name, escape::header(name, text)?);
            }
        }
        if !body.is_empty() {
            let body = body::compress(body, self.compression, headers);
            *request.body_mut() = Some(body.into());
        }
        Ok(request)
    }

    fn batch(&self, records: &[Record<'_>]) -> Result<Vec<u8>, Failure> {
        let Some(body) = &self.batch_body else { return Ok(array(records, (b"[", b"]"))) };
        if let Some(wrapper) = body.wrapper() {
            return Ok(array(records, wrapper));
        }
        let values = records.iter().map(|it| (json(it), it.shape.map(|shape| &**shape)));
        body.write(&Vec::from_iter(values)).map_err(|bad| Failure {
            detail: bad.detail,
            ..Failure::bad_record("RuleFailed", bad.message)
        })
    }

    fn describe(&self, record: &Record, headers: &mut HeaderMap) -> Result<(), Failure> {
        let position = record.position();
        headers.insert(KAFKA_TOPIC, escape::header(&KAFKA_TOPIC, position.topic)?);
        headers.insert(KAFKA_PARTITION, position.partition.into());
        headers.insert(KAFKA_OFFSET, position.offset.into());
        if let Some(key) = key::percent_encoded(record, self.sink).filter(|_| self.sends_key) {
            insert(headers, KAFKA_KEY, key)?;
        }
        if record.json.is_none() {
            headers.insert(KAFKA_TOMBSTONE, HeaderValue::from_static("true"));
        }
        Ok(())
    }
}

pub fn json<'a>(record: &Record<'a>) -> &'a [u8] {
    record.json.unwrap_or(b"null")
}

pub fn header_name(name: &str) -> Result<HeaderName, Failure> {
    name.parse().map_err(|_| invalid_header(name))
}

fn invalid_header(name: &str) -> Failure {
    Failure::misconfiguration(
        "InvalidSink",
        format!("{name:?} is not a valid header"),
        "check http.headers",
    )
}

fn insert(headers: &mut HeaderMap, name: HeaderName, printable: String) -> Result<(), Failure> {
    let value = escape::printable_header(&name, printable)?;
    headers.insert(name, value);
    Ok(())
}

fn room_for(records: &[Record<'_>], extra: usize) -> Vec<u8> {
    Vec::with_capacity(records.iter().map(|record| json(record).len() + 1).sum::<usize>() + extra)
}

fn array(records: &[Record<'_>], (before, after): (&[u8], &[u8])) -> Vec<u8> {
    let mut out = room_for(records, before.len() + after.len());
    out.extend_from_slice(before);
    for record in records {
        out.extend_from_slice(json(record));
        out.push(b',');
    }
    out.pop();
    out.extend_from_slice(after);
    out
}

fn lines(records: &[Record<'_>]) -> Vec<u8> {
    let mut out = room_for(records, 0);
    for record in records {
        body::push_line(&mut out, json(record));
    }
    out
}

#[cfg(test)]
mod tests;
