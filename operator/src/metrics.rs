//! The operator's own metrics, and each resource's readiness for alerts to read.

use std::time::Instant;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::ObjectMeta;
use prometheus::{
    IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
};

use crate::{Operator, status};

const WELL_FORMED: &str = "the metrics' names and labels are fixed and valid";

pub struct Metrics {
    reconciles: IntCounterVec,
    writes: IntCounterVec,
}

impl Metrics {
    pub fn new() -> Self {
        let counter = |name, help, labels| {
            IntCounterVec::new(Opts::new(name, help), labels).expect(WELL_FORMED)
        };
        Self {
            reconciles: counter(
                "penstock_operator_reconciles_total",
                "Reconciles",
                &["kind", "result"][..],
            ),
            writes: counter(
                "penstock_operator_writes_total",
                "Writes to the API server, but for the Lease",
                &["kind"],
            ),
        }
    }

    pub fn reconciled(&self, kind: &str, succeeded: bool) {
        self.reconciles.with_label_values(&[kind, if succeeded { "ok" } else { "error" }]).inc();
    }

    pub fn wrote(&self, kind: &str) {
        self.writes.with_label_values(&[kind]).inc();
    }
}

pub fn render(operator: &Operator) -> String {
    let gauge = |name, help, value: i64| -> Box<dyn Collector> {
        let gauge = IntGauge::new(name, help).expect(WELL_FORMED);
        gauge.set(value);
        Box::new(gauge)
    };
    let (pipes, pools, policies) = (readiness("pipe"), readiness("pool"), readiness("policy"));
    let ingests = readiness("ingest");
    let (mut waiting, mut is_halted) = (0, false);
    if operator.leads() {
        for pipe in operator.cache.pipes.state() {
            note(&pipes, &pipe.metadata, &pipe.status.conditions);
        }
        for pool in operator.cache.pools.state() {
            note(&pools, &pool.metadata, &pool.status.conditions);
        }
        for ingest in operator.cache.ingests.state() {
            note(&ingests, &ingest.metadata, &ingest.status.conditions);
        }
        for policy in operator.cache.policies.state() {
            note(&policies, &policy.metadata, &policy.status.conditions);
        }
        (waiting, is_halted) = operator.pacer.lock().unwrap().summary(Instant::now());
    }
    let Metrics { reconciles, writes } = &operator.metrics;
    let all: Vec<Box<dyn Collector>> = vec![
        gauge("penstock_operator_leader", "Whether this replica leads", operator.leads().into()),
        gauge(
            "penstock_upgrade_waiting",
            "Resources that wait for a change to the chart",
            waiting as i64,
        ),
        gauge(
            "penstock_upgrade_halted",
            "Whether a failure has stopped that change",
            is_halted.into(),
        ),
        Box::new(pipes),
        Box::new(pools),
        Box::new(ingests),
        Box::new(policies),
        Box::new(reconciles.clone()),
        Box::new(writes.clone()),
    ];
    let registry = Registry::new();
    all.into_iter().for_each(|metric| registry.register(metric).expect(WELL_FORMED));
    TextEncoder::new().encode_to_string(&registry.gather()).expect(WELL_FORMED)
}

fn readiness(kind: &str) -> IntGaugeVec {
    let options =
        Opts::new(format!("penstock_{kind}_ready"), "Whether the Ready condition is true");
    IntGaugeVec::new(options, &["namespace", kind, "reason"]).expect(WELL_FORMED)
}

fn note(gauge: &IntGaugeVec, resource: &ObjectMeta, conditions: &[Condition]) {
    if let (Some(namespace), Some(name), Some(ready)) =
        (&resource.namespace, &resource.name, status::ready(conditions))
    {
        gauge
            .with_label_values(&[namespace, name, &ready.reason])
            .set((ready.status == "True").into());
    }
}
