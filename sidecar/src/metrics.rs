//! What the sidecar counts. Every series that a record touches is looked up once, at the start.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use indexmap::IndexMap;
use penstock_crds::{
    PipeSpec,
    report::{QualityCount, Report},
};
use penstock_net::Class;
use penstock_rules::Stage;
use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
};

use crate::record::{Batch, Labels, Outcome};

/// Schemas past this many share one series, so that a producer cannot fill Prometheus.
pub const MAX_SCHEMA_SERIES: usize = 500;

/// In the order of `Outcome`.
const OUTCOMES: [&str; 5] = ["delivered", "dead_letter", "filtered", "dropped", "skipped"];

/// The first stands for a record that was not decoded.
const FORMATS: [&str; 7] = ["unknown", "avro", "protobuf", "json", "text", "binary", "tombstone"];

/// For `Labels::format`.
pub fn format_label(name: &str) -> u8 {
    FORMATS.iter().position(|&format| format == name).unwrap_or(0) as u8
}

/// Counts outcomes in runs of records that are alike, so that the shared counters are touched about once a batch.
/// What is left is counted when it is dropped.
pub struct Tally<'a> {
    metrics: &'a Metrics,
    run: (Labels, Outcome),
    records: u64,
    newest_timestamp: Option<i64>,
}

impl Tally<'_> {
    #[inline]
    pub fn add(&mut self, batch: &Batch, row: usize, outcome: Outcome) {
        let run = (batch.labels(row), outcome);
        if run != self.run {
            self.flush();
            self.run = run;
        }
        self.records += 1;
        self.newest_timestamp = self.newest_timestamp.max(batch.raw().timestamp(row));
    }

    fn flush(&mut self) {
        let (metrics, (labels, outcome), records) =
            (self.metrics, self.run, std::mem::take(&mut self.records));
        if records == 0 {
            return;
        }
        metrics.records[labels.format as usize][outcome as usize].inc_by(records);
        if let Some(schema) = labels.schema {
            metrics.schema_series()[schema as usize].inc_by(records);
        }
        metrics.newest_timestamp.fetch_max(self.newest_timestamp.unwrap_or(i64::MIN), Relaxed);
        for (rule, (_, passed, failed)) in metrics.quality.iter().enumerate() {
            passed.inc_by(records * (labels.passed >> rule & 1));
            failed.inc_by(records * (labels.failed >> rule & 1));
        }
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

pub struct Metrics {
    registry: Registry,
    /// By format, then outcome.
    records: [[IntCounter; OUTCOMES.len()]; FORMATS.len()],
    /// Each rule's name, passes and failures.
    quality: Vec<(String, IntCounter, IntCounter)>,
    /// By sink.
    delivery: Vec<Histogram>,
    errors: IntCounterVec,
    dead_letters: IntCounterVec,
    newest_timestamp: AtomicI64,
    freshness: Gauge,
    lag: IntGaugeVec,
    stuck: IntGaugeVec,
    buffered: IntGauge,
    schemas: IntCounterVec,
    /// By id, subject and version. `Labels::schema` is an index into it.
    schema_series: Mutex<IndexMap<[String; 3], IntCounter>>,
    pub version_conflicts: IntCounterVec,
    pub letters_left_out: IntCounterVec,
    pub missed_offsets: IntCounter,
    pub log_resets: IntCounter,
    pub unfinished_drains: IntCounter,
}

fn add<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("metrics have valid names");
    registry.register(Box::new(metric.clone())).expect("metrics have distinct names");
    metric
}

/// Gives each stage its series at zero, since Prometheus sees no increase in one that begins at its first count.
fn start_at_zero(errors: &IntCounterVec, dead_letters: &IntCounterVec) {
    for stage in Stage::ALL.map(Stage::as_str).into_iter().chain(["sink"]) {
        errors.with_label_values(&[stage, Class::BadRecord.name()]);
        dead_letters.with_label_values(&[stage]);
    }
    errors.with_label_values(&["dead_letter", Class::BadRecord.name()]);
    for stage in ["source", "registry", "sink", "dead_letter", "commit"] {
        for class in [Class::Outage, Class::Misconfiguration] {
            errors.with_label_values(&[stage, class.name()]);
        }
    }
}

impl Metrics {
    pub fn new(spec: &PipeSpec) -> Self {
        let registry = Registry::new();
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("penstock");
        let counter = |name, help| add(&registry, IntCounter::with_opts(opts(name, help)));
        let counters = |name, help, labels: &[&str]| {
            add(&registry, IntCounterVec::new(opts(name, help), labels))
        };
        let gauges = |name, help, labels: &[&str]| {
            add(&registry, IntGaugeVec::new(opts(name, help), labels))
        };
        let records =
            counters("records_total", "Records, by what became of them.", &["format", "outcome"]);
        let quality = counters("quality_total", "Checks of quality rules.", &["rule", "result"]);
        let delivery = opts(
            "delivery_seconds",
            "From decoding a request's oldest record until the sink took it.",
        );
        let buckets = vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 600.0];
        let delivery = add(
            &registry,
            HistogramVec::new(HistogramOpts::from(delivery).buckets(buckets), &["sink"]),
        );
        let errors = counters("errors_total", "Failed attempts.", &["stage", "class"]);
        let dead_letters = counters("dead_letters_total", "Dead letters written.", &["stage"]);
        start_at_zero(&errors, &dead_letters);
        let results = |rule: &str, result| quality.with_label_values(&[rule, result]);
        Self {
            records: FORMATS.map(|format| {
                OUTCOMES.map(|outcome| records.with_label_values(&[format, outcome]))
            }),
            quality: spec
                .quality
                .iter()
                .map(|it| (it.name.clone(), results(&it.name, "pass"), results(&it.name, "fail")))
                .collect(),
            delivery: spec
                .sinks
                .iter()
                .map(|sink| delivery.with_label_values(&[&sink.name]))
                .collect(),
            errors,
            dead_letters,
            newest_timestamp: AtomicI64::new(i64::MIN),
            freshness: add(
                &registry,
                Gauge::with_opts(opts(
                    "freshness_seconds",
                    "Age of the newest record with an outcome.",
                )),
            ),
            lag: gauges("lag_records", "Offsets not yet settled.", &["topic", "partition"]),
            stuck: gauges("stuck", "Causes that are holding records up.", &["class"]),
            buffered: add(
                &registry,
                IntGauge::with_opts(opts("buffered_bytes", "Memory held by fetched records.")),
            ),
            schemas: counters(
                "schema_records_total",
                "Records, by their writer's schema.",
                &["id", "subject", "version"],
            ),
            schema_series: Mutex::default(),
            version_conflicts: counters(
                "version_conflicts_total",
                "Updates older than what the index holds.",
                &["sink"],
            ),
            letters_left_out: counters(
                "redrive_left_out_total",
                "Dead letters that a redrive kept from a sink.",
                &["sink", "reason"],
            ),
            missed_offsets: counter(
                "missed_offsets_total",
                "Offsets that were never read: retention removed them, or their unreadable batch was skipped.",
            ),
            log_resets: counter(
                "log_resets_total",
                "Times that a partition was recreated or truncated.",
            ),
            unfinished_drains: counter(
                "drain_timeouts_total",
                "Partitions given up with records that will be sent again.",
            ),
            registry,
        }
    }

    pub fn tally(&self) -> Tally<'_> {
        Tally {
            metrics: self,
            run: (Labels::default(), Outcome::Delivered),
            records: 0,
            newest_timestamp: None,
        }
    }

    /// For `Labels::schema`, from the schema's id, subject and version.
    pub fn schema_label(&self, mut labels: [String; 3]) -> u16 {
        let mut series = self.schema_series();
        if series.len() >= MAX_SCHEMA_SERIES && !series.contains_key(&labels) {
            labels = ["other", "", ""].map(String::from);
        }
        let counter = self.schemas.with_label_values(&labels);
        series.insert_full(labels, counter).0 as u16
    }

    fn schema_series(&self) -> MutexGuard<'_, IndexMap<[String; 3], IntCounter>> {
        self.schema_series.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn accepted(&self, sink: usize, took: Duration) {
        self.delivery[sink].observe(took.as_secs_f64());
    }

    pub fn failed(&self, stage: &'static str, class: Class) {
        self.errors.with_label_values(&[stage, class.name()]).inc();
    }

    pub fn dead_letter(&self, stage: &'static str) {
        self.dead_letters.with_label_values(&[stage]).inc();
    }

    pub fn count(&self, outcome: Outcome) -> u64 {
        self.records.iter().map(|by_outcome| by_outcome[outcome as usize].get()).sum()
    }

    pub fn total(&self) -> u64 {
        self.records.iter().flatten().map(IntCounter::get).sum()
    }

    pub fn formats(&self) -> BTreeMap<String, u64> {
        let counts =
            self.records.iter().map(|by_outcome| by_outcome.iter().map(IntCounter::get).sum());
        FORMATS.map(String::from).into_iter().zip(counts).filter(|&(_, count)| count > 0).collect()
    }

    pub fn quality(&self) -> BTreeMap<String, QualityCount> {
        let count = |(name, passed, failed): &(String, IntCounter, IntCounter)| {
            (name.clone(), QualityCount { passed: passed.get(), failed: failed.get() })
        };
        self.quality.iter().map(count).collect()
    }

    /// Prometheus's text format, with the gauges as they stand in the report.
    pub fn render(&self, report: &Report, buffered_bytes: usize) -> String {
        self.lag.reset();
        for partition in &report.partitions {
            let Some(lag) = partition.lag else { continue };
            self.lag
                .with_label_values(&[&partition.topic, &partition.partition.to_string()])
                .set(lag as i64);
        }
        for class in Class::ALL.map(Class::name) {
            self.stuck
                .with_label_values(&[class])
                .set(report.stuck.iter().filter(|it| it.class == class).count() as i64);
        }
        self.buffered.set(buffered_bytes as i64);
        self.freshness.set(match self.newest_timestamp.load(Relaxed) {
            i64::MIN => f64::NAN,
            newest => {
                jiff::Timestamp::now().as_millisecond().saturating_sub(newest) as f64 / 1000.0
            }
        });
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
