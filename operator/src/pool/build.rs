//! A pool's pods and ConfigMaps.

use std::collections::BTreeSet;

use penstock_crds::{PipePoolSpec, member::DEFAULT_POOL_BUDGET};
use penstock_manifest::Connections;
use serde_json::{Value, json};

use super::members::SHARDS;
use crate::{
    PodDefaults, names,
    workload::{CONFIG_FOLDER, Parent, Process, Usual, Volume},
};

const MEMBERS_FOLDER: &str = "/var/run/penstock/pipes";
/// What the Pipes' consumers need beside the budget. It cannot follow their number, or a new Pipe would roll the pods.
const BASE_MEMORY: usize = 384 << 20;

pub fn budget(spec: &PipePoolSpec) -> usize {
    spec.memory_budget.map_or(DEFAULT_POOL_BUDGET, |size| size.0)
}

pub fn shard_name(pool: Parent, shard: usize) -> String {
    pool.config_map(&format!("pipes-{shard}"))
}

/// The revision and files of the chart's part. It belongs to the pods and not to each Pipe, so that a changed
/// connection is tried on a new pod while the old one still delivers. Any Pipe may join, so it has every connection.
pub fn settings(chart: &Connections) -> (String, Value) {
    let file = json!({"connections": chart.named, "groupPrefix": chart.group_prefix});
    (names::digest(file.to_string()), json!({names::CONNECTIONS_FILE: format!("{file:#}\n")}))
}

pub fn template(
    pool: Parent,
    spec: &PipePoolSpec,
    chart: &PodDefaults,
    (revision, environment): (&str, &str),
    mounts: &BTreeSet<String>,
) -> Value {
    let shards = (0..SHARDS)
        .map(|it| json!({"configMap": {"name": shard_name(pool, it), "optional": true}}));
    let shards = json!({"sources": shards.collect::<Value>()});
    let mut volumes = vec![Volume::new("pipes", "projected", shards, MEMBERS_FOLDER)];
    volumes.extend(mounts.iter().map(|folder| Volume::of_folder(folder)));
    let request = budget(spec) + BASE_MEMORY;
    let process = Process {
        arguments: vec![
            "--members".to_owned(),
            MEMBERS_FOLDER.to_owned(),
            format!("--connections={CONFIG_FOLDER}/{}", names::CONNECTIONS_FILE),
            format!("--memory-budget={}", penstock_crds::ByteSize(budget(spec))),
        ],
        revision: revision.to_owned(),
        environment: environment.to_owned(),
        volumes,
        usual: Usual::new("250m", request, 2 * request),
        readiness: "/readyz",
    };
    let mut template = pool.template(process, &spec.pod.clone().unwrap_or_default(), chart);
    template["spec"]["readinessGates"] = json!([{"conditionType": names::SERVING}]);
    let listed: Vec<_> = mounts.iter().map(String::as_str).collect();
    template["metadata"]["annotations"][names::MOUNTS] = listed.join(" ").into();
    template
}

/// Reads the annotation [`names::MOUNTS`].
pub fn mounts(annotation: Option<&String>) -> BTreeSet<String> {
    annotation.into_iter().flat_map(|listed| listed.split_whitespace()).map(String::from).collect()
}
