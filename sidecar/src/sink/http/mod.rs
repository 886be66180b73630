//! The HTTP sink: one record a request, or batches.

pub(super) mod classify;
pub(super) mod encode;
mod endpoint;
mod escape;
mod operation;
mod sign;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use penstock_crds::{HttpSink, SecretRef};
use penstock_manifest::Secrets;
use penstock_net::{Body, Failure, HttpClient, Request, Response, Rotating, read_secret};

use self::{
    classify::{Classifier, Sent},
    encode::Encoder,
    endpoint::Endpoint,
    sign::SigningKey,
};
use super::{Batching, Declared, Limits, Reply, Sink, SinkContext};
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
    endpoint: Endpoint,
    encoder: Encoder,
    signing_keys: Option<Rotating<Vec<SigningKey>>>,
    classifier: Classifier,
    limits: Limits,
}

impl Http {
    pub fn new(context: &SinkContext, settings: &HttpSink) -> Result<Self, Failure> {
        let (sink, secrets) = (context.spec(), &context.secrets);
        let (pipe, rules) = (&context.pipe.id(), &context.pipe.rules);
        let declared = Declared { pipe, spec: sink, index: context.index, rules };
        let references = settings.signing_secrets.clone();
        let read_keys =
            move |secrets: &Secrets| references.iter().map(|it| signing_key(secrets, it)).collect();
        Ok(Self {
            endpoint: Endpoint::new(&sink.name, settings, secrets)?,
            encoder: Encoder::new(&declared, settings, secrets)?,
            signing_keys: (!settings.signing_secrets.is_empty())
                .then(|| Rotating::new(secrets, &settings.signing_secrets, read_keys)),
            classifier: Classifier::new(&declared, settings),
            limits: if sink.batch.is_some() { BATCHED } else { ONE_BY_ONE }.with_settings(sink),
        })
    }

    fn prepare(&self, records: &[Record<'_>]) -> Result<Attempt, Failure> {
        let client = self.endpoint.client()?;
        let keys = self.signing_keys.as_ref().map(Rotating::get).transpose()?;
        let keys = keys.as_deref().map_or(&[][..], Vec::as_slice);
        let request = self.encoder.request(client.url(), records, keys, SystemTime::now())?;
        Ok(Attempt { client, request, sent: self.encoder.sent(records) })
    }

    async fn attempt(&self, attempt: Result<Attempt, Failure>) -> Result<Reply, Failure> {
        let Attempt { client, request, sent } = attempt?;
        let bytes = request.body().and_then(Body::as_bytes).map_or(0, <[u8]>::len);
        let judge = |response: Response| {
            let mut reply = self.classifier.reply(client.service(), &response, sent);
            if reply.failures().next().is_some() {
                let mut redaction = client.redaction();
                self.encoder.query_secrets().for_each(|secret| redaction.add(&secret));
                reply.redact(&redaction);
            }
            let token = classify::token_verdict(&response, &reply);
            (reply, token)
        };
        client.send_and_judge(request, self.classifier.body_limit(sent.records, bytes), judge).await
    }
}

struct Attempt {
    client: Arc<HttpClient>,
    request: Request,
    sent: Sent,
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
        let attempt = self.prepare(&request.records.to_vec());
        Box::pin(async move { self.attempt(attempt).await.unwrap_or_else(Reply::Failed) })
    }

    fn reads_key(&self) -> bool {
        self.encoder.reads_key()
    }

    /// Otherwise a key's later record could be accepted while its earlier one fails, and be undone by the retry.
    fn wants_unique_keys(&self) -> bool {
        self.classifier.may_judge_each()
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
