//! What an Ingest counts. Labels come from its manifest, never from a client.

use std::time::Duration;

use penstock_crds::{IngestTopic, report::Stuck};
use penstock_net::Class;
use penstock_rules::QualityResults;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, TextEncoder, core::Collector,
};

use crate::{
    budget::Budget,
    refusal::{Reason, Refusal},
};

pub struct Metrics {
    registry: Registry,
    records: IntCounterVec,
    quality: IntCounterVec,
    writes: HistogramVec,
    accepted: IntCounter,
    /// In the order of `Reason::ALL`.
    refused: [IntCounter; Reason::ALL.len()],
    stuck: IntGaugeVec,
    buffered: IntGauge,
    connections: IntGauge,
}

pub struct TopicMetrics {
    pub delivered: IntCounter,
    pub filtered: IntCounter,
    pub dropped: IntCounter,
    /// Each rule's name, passes and failures.
    pub quality: Vec<(String, IntCounter, IntCounter)>,
    writes: Histogram,
}

/// What became of a batch's records. It is counted once the batch is durable, so a repeated request counts once.
#[derive(Default)]
pub struct Tally {
    pub delivered: u64,
    pub filtered: u64,
    pub dropped: u64,
    /// Passes and failures, by rule.
    quality: Vec<[u64; 2]>,
}

impl Tally {
    pub fn add_quality(&mut self, QualityResults { passed, failed }: QualityResults) {
        let rules = (u64::BITS - (passed | failed).leading_zeros()) as usize;
        self.quality.resize(rules.max(self.quality.len()), [0; 2]);
        for (rule, [passes, failures]) in self.quality.iter_mut().enumerate() {
            *passes += passed >> rule & 1;
            *failures += failed >> rule & 1;
        }
    }
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Collector + Clone + 'static>(to: &Registry, metric: prometheus::Result<M>) -> M {
            let registered = metric.and_then(|it| to.register(Box::new(it.clone())).map(|()| it));
            registered.expect("metrics have valid and distinct names")
        }
        let registry = Registry::new();
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("penstock");
        let counters = |name, help, labels: &[&str]| {
            add(&registry, IntCounterVec::new(opts(name, help), labels))
        };
        let gauge = |name, help| add(&registry, IntGauge::with_opts(opts(name, help)));
        let requests = counters(
            "ingest_requests_total",
            "HTTP requests, and batches of TCP lines, by their answer.",
            &["result"],
        );
        let writes = HistogramOpts::from(opts(
            "ingest_write_seconds",
            "Until Kafka had a request's records.",
        ))
        .buckets(vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0]);
        let stuck = opts("stuck", "Causes that are holding records up.");
        Self {
            records: counters(
                "records_total",
                "Records, by what became of them.",
                &["topic", "outcome"],
            ),
            quality: counters(
                "quality_total",
                "Checks of quality rules.",
                &["topic", "rule", "result"],
            ),
            writes: add(&registry, HistogramVec::new(writes, &["topic"])),
            accepted: requests.with_label_values(&["Accepted"]),
            refused: Reason::ALL.map(|(_, name, _)| requests.with_label_values(&[name])),
            stuck: add(&registry, IntGaugeVec::new(stuck, &["class"])),
            buffered: gauge("buffered_bytes", "Memory held by records that are not yet written."),
            connections: gauge("ingest_connections", "Open connections."),
            registry,
        }
    }

    pub fn of_topic(&self, topic: &IngestTopic) -> TopicMetrics {
        let name = topic.name.as_str();
        let records = |outcome| self.records.with_label_values(&[name, outcome]);
        let results = |rule: &str, result| self.quality.with_label_values(&[name, rule, result]);
        TopicMetrics {
            delivered: records("delivered"),
            filtered: records("filtered"),
            dropped: records("dropped"),
            quality: (topic.quality.iter())
                .map(|it| (it.name.clone(), results(&it.name, "pass"), results(&it.name, "fail")))
                .collect(),
            writes: self.writes.with_label_values(&[name]),
        }
    }

    pub fn answered(&self, refusal: Option<&Refusal>) {
        refusal.map_or(&self.accepted, |it| &self.refused[it.reason as usize]).inc();
    }

    /// How many requests were accepted, and how many refused.
    pub fn requests(&self) -> (u64, u64) {
        (self.accepted.get(), self.refused.iter().map(IntCounter::get).sum())
    }

    /// Prometheus's text format.
    pub fn render(&self, stuck: &[Stuck], budget: &Budget) -> String {
        for class in [Class::Outage, Class::Misconfiguration].map(Class::name) {
            let causes = stuck.iter().filter(|it| it.class == class).count();
            self.stuck.with_label_values(&[class]).set(causes as i64);
        }
        self.buffered.set((budget.incoming.used() + budget.outgoing.used()) as i64);
        self.connections.set(budget.connections.used() as i64);
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

impl TopicMetrics {
    pub fn written(&self, tally: &Tally, took: Duration) {
        self.delivered.inc_by(tally.delivered);
        self.filtered.inc_by(tally.filtered);
        self.dropped.inc_by(tally.dropped);
        self.count_quality(tally);
        self.writes.observe(took.as_secs_f64());
    }

    pub fn refused(&self, refusal: &Refusal) {
        let mut tally = Tally::default();
        tally.add_quality(refusal.quality);
        self.count_quality(&tally);
    }

    fn count_quality(&self, tally: &Tally) {
        for ((_, passed, failed), [passes, failures]) in self.quality.iter().zip(&tally.quality) {
            passed.inc_by(*passes);
            failed.inc_by(*failures);
        }
    }
}
