//! The Elasticsearch and OpenSearch sink: `_bulk`, with each item judged alone.

mod classify;
pub(super) mod encode;
mod merge;
mod order;
mod version;

use std::{sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, Either};
use http::{HeaderValue, header::CONTENT_TYPE};
use penstock_aws::Aws;
use penstock_crds::{BodyCompression, DocumentWrite, ElasticsearchSink};
use penstock_net::{Failure, HttpClient, Method, Request, Response, Service, Url};
use prometheus::IntCounter;

use self::{classify::Outcome, encode::Encoder, merge::Merger, version::Versions};
use super::{Batching, Limits, MergeLock, Recheck, Reply, Sink, SinkContext, Verdict, body};
use crate::record::Record;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// A reply may have this many bytes, and `REPLY_GROWTH` for each byte of its request, since an item's error may quote
/// its document. The memory budget bounds the requests under way, and so their replies.
const REPLY_BYTES: usize = 256 << 10;
const REPLY_GROWTH: usize = 4;
/// The most that is read of stored documents for a merge. Past it, a batch is halved.
const STORED_BYTES: usize = 4 << 20;
const STORED_BYTES_OF_ONE: usize = penstock_codec::MAX_DECODED_BYTES + REPLY_BYTES;
/// Leaves out most of each item.
const WANTED_OF_REPLY: &str = "filter_path=error,items.*._id,items.*.result,items.*.status,items.*.error,items.*.failure_store";

const DEFAULT_LIMITS: Limits = Limits {
    max_records: 1000,
    max_bytes: 2 << 20,
    max_wait: Duration::from_millis(50),
    max_in_flight: 4,
    repeats_keys: true,
};

pub struct Elasticsearch {
    client: HttpClient,
    bulk_url: Url,
    /// Under `write: Merge`, where the stored documents are read.
    read_url: Option<Url>,
    merge_lock: MergeLock,
    /// With the service to sign for.
    aws: Option<(Aws, &'static str)>,
    compression: BodyCompression,
    encoder: Encoder,
    versions: Versions,
    conflicts: IntCounter,
    limits: Limits,
}

impl Elasticsearch {
    pub fn new(context: &SinkContext, settings: &ElasticsearchSink) -> Result<Self, Failure> {
        let sink = context.spec();
        let (tls, auth) = (settings.tls.as_ref(), settings.auth.as_ref());
        let client = HttpClient::new(
            Service::sink(&sink.name, "elasticsearch"),
            &settings.url,
            tls,
            auth,
            &context.secrets,
        )?
        .with_timeout(settings.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0));
        let aws = auth.and_then(|auth| auth.aws.as_ref());
        let merges = settings.write == DocumentWrite::Merge;
        // Records of different partitions can then have one id, and two merges at once would lose one's fields.
        let topics = &context.pipe.spec.source.topics;
        let shares_ids = sink.key_expression.is_some()
            || topics.len() > 1
            || topics.iter().any(|it| it.starts_with('^'));
        let max_in_flight = if merges && shares_ids { 1 } else { DEFAULT_LIMITS.max_in_flight };
        Ok(Self {
            read_url: merges.then(|| api_url(client.url(), "_mget")),
            merge_lock: context.merge_lock.clone(),
            bulk_url: bulk_url(client.url()),
            aws: aws.map(|aws| (Aws::new(&aws.region), aws_service(client.url()))),
            client,
            compression: settings.compression,
            encoder: Encoder::new(settings, context.index),
            versions: Versions::default(),
            conflicts: context.metrics.version_conflicts.with_label_values(&[&sink.name]),
            limits: Limits { max_in_flight, ..DEFAULT_LIMITS }.with_settings(sink),
        })
    }

    fn reply(
        self: Arc<Self>,
        request: super::Request,
        recheck: Option<Recheck>,
    ) -> BoxFuture<'static, Reply> {
        // Taken before the task is queued, so that versions rise in the order in which ownership was seen.
        let version = self.versions.next(request.owned_at);
        Box::pin(async move {
            self.attempt(&request.records.to_vec(), version, recheck)
                .await
                .map_or_else(Reply::Failed, Reply::Each)
        })
    }

    async fn attempt(
        &self,
        records: &[Record<'_>],
        version: u64,
        recheck: Option<Recheck>,
    ) -> Result<Vec<Verdict>, Failure> {
        let mut lines = Vec::with_capacity(records.iter().map(|record| self.size(record)).sum());
        let Some(read_url) = &self.read_url else {
            let mut push = |record| self.encoder.push(&mut lines, record, version);
            let unsent =
                records.iter().map(|record| push(record).err().map(Verdict::Failed)).collect();
            return self.write(records, lines, unsent).await;
        };
        let _turn = match records[0].redriven_from {
            Some(_) => Either::Left(self.merge_lock.write().await),
            None => Either::Right(self.merge_lock.read().await),
        };
        let stored;
        let mut merger = Merger::new(&self.encoder, records);
        if let Some(question) = merger.question() {
            let limit = if records.len() > 1 { STORED_BYTES } else { STORED_BYTES_OF_ONE };
            stored = self.exchange(read_url, "application/json", question, limit).await?;
            let body = stored.body().map_err(|it| classify::incomplete(it, records.len()))?;
            merger.read(self.client.service(), body)?;
        }
        // A partial letter takes the stored version, which does not yield to a newer record that was just read.
        if let Some(recheck) = recheck {
            recheck().await?;
        }
        let unsent = (0..records.len()).map(|at| merger.push(&mut lines, at, version)).collect();
        let mut verdicts = self.write(records, lines, unsent).await?;
        merger.hold_back_followers(&mut verdicts);
        Ok(verdicts)
    }

    /// `unsent` has the verdict on each record that is not in `lines`.
    async fn write(
        &self,
        records: &[Record<'_>],
        lines: Vec<u8>,
        unsent: Vec<Option<Verdict>>,
    ) -> Result<Vec<Verdict>, Failure> {
        let sent = records.iter().zip(&unsent).filter(|(_, verdict)| verdict.is_none());
        let sent: Vec<_> = sent.map(|(record, _)| record).collect();
        let mut outcomes = match sent.is_empty() {
            true => Vec::new(),
            false => self.post(lines, &sent).await?,
        }
        .into_iter();
        let mut judge = |record: &Record<'_>| match outcomes.next() {
            Some(Outcome::Applied) => Verdict::Accepted,
            Some(Outcome::Superseded) if merge::is_partial_letter(record, self.encoder.sink) => {
                Verdict::Failed(Failure::outage(
                    "VersionConflict",
                    "a newer record has overtaken a letter",
                ))
            }
            Some(Outcome::Superseded) => {
                self.conflicts.inc();
                Verdict::Accepted
            }
            Some(Outcome::Failed(failure)) => Verdict::Failed(failure),
            None => unreachable!("a reply is read only if it has an outcome for each item"),
        };
        Ok(records
            .iter()
            .zip(unsent)
            .map(|(record, it)| it.unwrap_or_else(|| judge(record)))
            .collect())
    }

    async fn exchange(
        &self,
        url: &Url,
        content_type: &'static str,
        body: Vec<u8>,
        reply_limit: usize,
    ) -> Result<Response, Failure> {
        let mut request = Request::new(Method::POST, url.clone());
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        let body = body::compress(body.into(), self.compression, request.headers_mut());
        *request.body_mut() = Some(body.into());
        if let Some((aws, service)) = &self.aws {
            aws.sign(&mut request, service).await?;
        }
        let response = self.client.send_with_limit(request, reply_limit).await?;
        if !response.status.is_success() {
            return Err(classify::request(response.status, self.client.refusal(&response)));
        }
        Ok(response)
    }

    async fn post(&self, lines: Vec<u8>, sent: &[&Record<'_>]) -> Result<Vec<Outcome>, Failure> {
        let reply_limit = REPLY_BYTES + REPLY_GROWTH * lines.len();
        let response =
            self.exchange(&self.bulk_url, "application/x-ndjson", lines, reply_limit).await?;
        let body = response.body().map_err(|failure| classify::incomplete(failure, sent.len()))?;
        let id_at = |place: usize| self.encoder.id(sent[place]).unwrap_or_default().into_owned();
        classify::items(self.client.service(), self.encoder.mode, body, sent.len(), id_at)
    }
}

impl Batching for Elasticsearch {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn size(&self, record: &Record) -> usize {
        self.encoder.likely_size(record)
    }
}

impl Sink for Elasticsearch {
    fn send(self: Arc<Self>, request: super::Request) -> BoxFuture<'static, Reply> {
        self.reply(request, None)
    }

    fn send_rechecked(
        self: Arc<Self>,
        request: super::Request,
        recheck: Recheck,
    ) -> BoxFuture<'static, Reply> {
        self.reply(request, Some(recheck))
    }

    fn reads_key(&self) -> bool {
        self.encoder.reads_key()
    }
}

fn api_url(base: &Url, api: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{api}", base.path().trim_end_matches('/')));
    url
}

fn bulk_url(base: &Url) -> Url {
    let mut url = api_url(base, "_bulk");
    url.set_query(Some(WANTED_OF_REPLY));
    url
}

fn aws_service(url: &Url) -> &'static str {
    let is_serverless =
        url.host_str().is_some_and(|host| host.split('.').any(|label| label == "aoss"));
    if is_serverless { "aoss" } else { "es" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bulk_url_keeps_the_path_that_the_user_gave() {
        let url = |base: &str| bulk_url(&base.parse().unwrap()).to_string();
        assert_eq!(url("http://h:9200"), format!("http://h:9200/_bulk?{WANTED_OF_REPLY}"));
        assert_eq!(url("http://h/es/"), format!("http://h/es/_bulk?{WANTED_OF_REPLY}"));
    }

    #[test]
    fn a_serverless_collection_is_signed_for_its_own_service() {
        assert_eq!(
            aws_service(&"https://c1.eu-west-1.aoss.amazonaws.com".parse().unwrap()),
            "aoss"
        );
        assert_eq!(
            aws_service(&"https://search-aoss.eu-west-1.es.amazonaws.com".parse().unwrap()),
            "es"
        );
    }
}
