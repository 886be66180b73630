//! The HTTP sink: one record a request, or batches.

mod classify;
mod encode;
mod escape;
mod sign;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use penstock_crds::{HttpSink, SecretRef, StatusCodes};
use penstock_manifest::Secrets;
use penstock_net::{Failure, HttpClient, Request, Rotating, Service, read_secret};

use self::{encode::Encoder, sign::SigningKey};
use super::{Batching, Limits, Reply, Sink, SinkContext, id::DeliveryIds};
use crate::record::Record;

const ONE_BY_ONE: Limits = Limits {
    max_records: 1,
    max_bytes: 1 << 20,
    max_wait: Duration::ZERO,
    max_in_flight: 100,
    repeats_keys: true,
};

const BATCHED: Limits = Limits {
    max_records: 100,
    max_wait: Duration::from_millis(50),
    max_in_flight: 8,
    ..ONE_BY_ONE
};

pub struct Http {
    client: HttpClient,
    encoder: Encoder,
    signing_keys: Option<Rotating<Vec<SigningKey>>>,
    status_codes: StatusCodes,
    limits: Limits,
}

impl Http {
    pub fn new(context: &SinkContext, settings: &HttpSink) -> Result<Self, Failure> {
        let (sink, secrets) = (context.spec(), &context.secrets);
        let service = Service::sink(&sink.name, "http");
        let (tls, auth) = (settings.tls.as_ref(), settings.auth.as_ref());
        let mut client = HttpClient::new(service, &settings.url, tls, auth, secrets)?;
        if let Some(timeout) = settings.timeout {
            client = client.with_timeout(timeout.0);
        }
        for header in &settings.headers {
            if let Some(secret) = &header.value_from {
                client = client.with_secret_header(encode::header_name(&header.name)?, secret);
            }
        }
        let (pipe, batched) = (context.pipe.id(), sink.batch.is_some());
        let ids = DeliveryIds::new(&pipe, &sink.name);
        let encoder =
            Encoder::new(settings, client.url().clone(), &pipe, context.index, ids, batched)?
                .sending_key(sink.sends_key());
        let references = settings.signing_secrets.clone();
        let read_keys =
            move |secrets: &Secrets| references.iter().map(|it| signing_key(secrets, it)).collect();
        Ok(Self {
            client,
            encoder,
            signing_keys: (!settings.signing_secrets.is_empty())
                .then(|| Rotating::new(secrets, &settings.signing_secrets, read_keys)),
            status_codes: settings.status_codes.clone(),
            limits: if batched { BATCHED } else { ONE_BY_ONE }.with_settings(sink),
        })
    }

    fn request(&self, records: &[Record<'_>]) -> Result<Request, Failure> {
        let keys = self.signing_keys.as_ref().map(Rotating::get).transpose()?;
        let keys = keys.as_deref().map_or(&[][..], Vec::as_slice);
        self.encoder.request(records, keys, SystemTime::now())
    }

    async fn attempt(&self, request: Result<Request, Failure>) -> Result<(), Failure> {
        let response = self.client.send(request?).await?;
        classify::outcome(&self.status_codes, response.status, || self.client.refusal(&response))
    }
}

impl Batching for Http {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn size(&self, record: &Record) -> usize {
        encode::json(record).len() + ",".len()
    }

    fn batch_key(&self, record: &Record) -> Option<Arc<str>> {
        self.encoder.batch_key(record)
    }
}

impl Sink for Http {
    fn send(self: Arc<Self>, request: super::Request) -> BoxFuture<'static, Reply> {
        // Here, while the records are in this core's cache.
        let request = self.request(&request.records.to_vec());
        Box::pin(async move {
            self.attempt(request).await.map_or_else(Reply::Failed, |()| Reply::Accepted)
        })
    }

    fn reads_key(&self) -> bool {
        self.encoder.reads_key()
    }
}

fn signing_key(secrets: &Secrets, reference: &SecretRef) -> Result<SigningKey, Failure> {
    SigningKey::parse(read_secret(secrets, reference)?.expose()).ok_or_else(|| {
        let secret = &reference.secret_key_ref;
        let message =
            format!("key {} of Secret {} is not a signing secret", secret.key, secret.name);
        let fix = format!(
            "each of http.signingSecrets is whsec_ and the base64 of {} bytes or more",
            sign::MIN_KEY_BYTES
        );
        Failure::misconfiguration("SecretInvalid", message, fix)
    })
}
