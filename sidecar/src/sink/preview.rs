//! What a sink would make of one record, by the sink's own code and with no network or Secret. `penstock test` shows it.

use std::{sync::Arc, time::UNIX_EPOCH};

use penstock_crds::{BodyCompression, HttpSink};
use penstock_kafka::RawRecord;
use penstock_manifest::{Secrets, secret_refs};
use penstock_net::{Class, Failure, Request, Response, Service, Url};
use penstock_rules::{Delivery, Input, Meaning};

pub use super::Declared;
use super::{
    elasticsearch,
    http::{
        classify::{Classifier, UNAUTHORIZED},
        encode::Encoder,
    },
};
use crate::record::{Assignment, BatchBuilder, Content, Record, Route};

/// These stand for the values of Secrets.
const SECRET: &str = "SECRET";
const SECRET_URL: &str = "https://secret.invalid/";

#[derive(Default)]
pub struct Preview {
    /// Of an Elasticsearch sink.
    pub document_id: Option<String>,
    /// Of an HTTP sink. It is not compressed, and lacks the headers that come from Secrets.
    pub request: Option<Request>,
    /// What the sample reply means for the record, and why if it is not delivered.
    pub outcome: Option<(Meaning, Option<Failure>)>,
}

impl Preview {
    /// Fails if the sink would refuse the record without sending it.
    pub fn of(
        sink: &Declared<'_>,
        input: &Input<'_>,
        delivery: &Delivery<'_>,
        reply: Option<&Response>,
    ) -> Result<Self, Failure> {
        let mapped = delivery.mapped.as_ref();
        let content = Content {
            json: mapped.map_or(input.value, |it| Some(it.json)).filter(|_| !delivery.is_delete),
            shape: mapped.map_or(input.shape, |it| it.shape),
            key_json: input.key,
            placements: delivery.placements.clone(),
            ..Content::default()
        };
        let (offset, timestamp) = (input.offset, input.timestamp);
        let raw = RawRecord { offset, timestamp, key: input.key, ..RawRecord::default() };
        let mut batch = BatchBuilder::default();
        batch.push(raw, content, Route::Sinks(delivery.sinks));
        let (topic, partition) = (input.topic.into(), input.partition);
        let batch =
            batch.finish(&Arc::new(Assignment { topic, partition, ..Assignment::default() }));
        let record = batch.record(0).for_sink(sink.index);

        if let Some(settings) = &sink.spec.elasticsearch {
            let id = elasticsearch::encode::Encoder::new(settings, sink.index).id(&record)?;
            return Ok(Self { document_id: Some(id.into()), ..Self::default() });
        }
        sink.spec.http.as_ref().map_or(Ok(Self::default()), |it| of_http(sink, it, record, reply))
    }
}

fn of_http(
    sink: &Declared<'_>,
    settings: &HttpSink,
    record: Record<'_>,
    reply: Option<&Response>,
) -> Result<Preview, Failure> {
    let secrets = secret_refs(settings).into_iter().map(|(_, key)| (key, SECRET.into()));
    let plain = HttpSink { compression: BodyCompression::None, ..settings.clone() };
    let encoder = Encoder::new(sink, &plain, &Secrets::new(secrets, None))?;
    let url = Url::parse(settings.url.as_deref().unwrap_or(SECRET_URL)).map_err(|error| {
        Failure::misconfiguration("InvalidUrl", error.to_string(), "check http.url")
    })?;
    let request = encoder.request(&url, &[record], &[], UNIX_EPOCH)?;
    let outcome = reply.map(|reply| {
        let (service, sent) = (Service::sink(&sink.spec.name, "http"), encoder.sent(&[record]));
        let reply = Classifier::new(sink, settings).reply(&service, reply, sent);
        let failure = reply.failures().next().cloned();
        (failure.as_ref().map_or(Meaning::Delivered, meaning_of), failure)
    });
    Ok(Preview { document_id: None, request: Some(request), outcome })
}

fn meaning_of(failure: &Failure) -> Meaning {
    match failure.class {
        Class::BadRecord => Meaning::BadRecord,
        Class::Outage => Meaning::Outage,
        Class::Misconfiguration if failure.reason == UNAUTHORIZED => Meaning::Unauthorized,
        Class::Misconfiguration => Meaning::Misconfiguration,
    }
}
