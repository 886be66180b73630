//! The operator's own metrics, and each resource's readiness for alerts to read.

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
    let leader =
        IntGauge::new("penstock_operator_leader", "Whether this replica leads").expect(WELL_FORMED);
    let (pipes, policies) = (readiness("pipe"), readiness("policy"));
    if operator.leads() {
        leader.set(1);
        for pipe in operator.cache.pipes.state() {
            note(&pipes, &pipe.metadata, &pipe.status.conditions);
        }
        for policy in operator.cache.policies.state() {
            note(&policies, &policy.metadata, &policy.status.conditions);
        }
    }
    let Metrics { reconciles, writes } = &operator.metrics;
    let all: Vec<Box<dyn Collector>> = vec![
        Box::new(leader),
        Box::new(pipes),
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
