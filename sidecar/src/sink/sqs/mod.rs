//! The SQS sink: `SendMessageBatch`, with each entry judged alone.

mod address;
mod classify;
mod encode;
mod transport;

use std::{sync::Arc, time::Duration};

use aws_config::{BehaviorVersion, Region, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_sqs::{Client, config::StalledStreamProtectionConfig};
use futures_util::future::BoxFuture;
use penstock_aws::Aws;
use penstock_crds::SqsSink;
use penstock_net::{Failure, Service};
use tokio::sync::OnceCell;

use self::{address::Address, encode::Encoder, transport::PrivateTls};
use super::{
    Batching, Limits, Reply, Request, Sink, SinkContext, Verdict, id::DeliveryIds, private_tls,
};
use crate::record::Record;

const MAX_ENTRIES: usize = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Sqs {
    /// As messages give it, with where the queue is.
    name: String,
    queue_url: String,
    address: Address,
    timeout: Duration,
    aws: Aws,
    service: Service,
    tls: Option<PrivateTls>,
    client: OnceCell<Client>,
    encoder: Encoder,
    limits: Limits,
}

impl Sqs {
    pub fn new(context: &SinkContext, settings: &SqsSink) -> Self {
        let sink = context.spec();
        let from_environment = ["AWS_REGION", "AWS_DEFAULT_REGION"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok());
        let address = Address::new(settings, from_environment);
        let wanted = Limits {
            max_records: MAX_ENTRIES,
            max_bytes: encode::MAX_BYTES,
            max_wait: Duration::from_millis(20),
            max_in_flight: 32,
            // An entry that follows a failed one is queued before it, and deduplication would drop its second sending.
            repeats_keys: !settings.is_fifo(),
        }
        .with_settings(sink);
        let name = format!("{} {}", sink.name, address.whereabouts());
        let field = if settings.endpoint.is_some() { "endpoint" } else { "queueUrl" };
        let service = Service::sink(&name, "sqs").with_url_field(field);
        let private = |tls| private_tls::client(&service, tls, &context.secrets, |client| client);
        Self {
            name,
            tls: settings.tls.as_ref().map(|tls| PrivateTls(private(tls).into())),
            service,
            queue_url: settings.queue_url.clone(),
            timeout: settings.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            aws: Aws::new(&address.region),
            address,
            client: OnceCell::new(),
            encoder: Encoder::new(
                settings,
                context.index,
                DeliveryIds::new(&context.pipe.id(), &sink.name),
            )
            .sending_key(sink.sends_key()),
            limits: Limits {
                max_records: wanted.max_records.min(MAX_ENTRIES),
                max_bytes: wanted.max_bytes.min(encode::MAX_BYTES),
                ..wanted
            },
        }
    }

    async fn connect(&self) -> Client {
        let shared = aws_config::defaults(BehaviorVersion::latest())
            .region(Region::new(self.address.region.clone()))
            .credentials_provider(self.aws.provider())
            .http_client(
                self.tls.clone().map_or_else(penstock_aws::http_client, PrivateTls::for_sdk),
            )
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(self.timeout).build())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        let mut config = aws_sdk_sqs::config::Builder::from(&shared.load().await);
        if let Some(endpoint) = &self.address.endpoint {
            config = config.endpoint_url(endpoint);
        }
        Client::from_conf(config.build())
    }

    async fn attempt(&self, records: &[Record<'_>]) -> Result<Vec<Verdict>, Failure> {
        let (mut entries, mut verdicts) = (Vec::new(), Vec::new());
        for (place, record) in records.iter().enumerate() {
            match self.encoder.entry(place, record) {
                Ok(entry) => {
                    entries.push(entry);
                    verdicts.push(None);
                }
                Err(failure) => verdicts.push(Some(Verdict::Failed(failure))),
            }
        }
        let mut answers = None;
        if !entries.is_empty() {
            // Asked for here because the SDK would report missing credentials or certificates as a failure to connect.
            self.aws.credentials().await?;
            self.tls.as_ref().map(|tls| tls.0.get()).transpose()?;
            let client = self.client.get_or_init(|| self.connect()).await;
            let request =
                client.send_message_batch().queue_url(&self.queue_url).set_entries(Some(entries));
            answers = Some(request.send().await.map_err(|error| {
                self.service
                    .tls_failure_in(&error)
                    .unwrap_or_else(|| classify::request(&self.name, &error))
            })?);
        }
        let judged = |(place, verdict): (usize, Option<Verdict>)| {
            verdict.unwrap_or_else(|| classify::entry(&self.name, place, answers.as_ref()))
        };
        Ok(verdicts.into_iter().enumerate().map(judged).collect())
    }
}

impl Batching for Sqs {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn size(&self, record: &Record) -> usize {
        self.encoder.size_at_most(record)
    }
}

impl Sink for Sqs {
    fn send(self: Arc<Self>, request: Request) -> BoxFuture<'static, Reply> {
        Box::pin(async move {
            self.attempt(&request.records.to_vec()).await.map_or_else(Reply::Failed, Reply::Each)
        })
    }

    fn reads_key(&self) -> bool {
        self.encoder.reads_key()
    }
}
