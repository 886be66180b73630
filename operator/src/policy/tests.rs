use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::{
    ResourceExt,
    runtime::{
        reflector::{self, Store},
        watcher::Event,
    },
};
use penstock_crds::SubjectStatus;
use penstock_gitops::{Outcome, Reason};
use penstock_manifest::Connections;
use serde_json::{Value, from_value, json};

use super::{
    inputs::{ClusterView, PolicyInputs},
    registries::{Registries, Task},
    report::{self, PolicyResult},
};
use crate::{cache::Namespaced, names, resources::StoredPolicy, status::Verdict};

const CONNECTIONS: &str = "
connections:
  default: {registry: {url: 'http://registry'}}
  alias: {registry: {url: 'http://registry/'}}
  elsewhere: {registry: {url: 'http://other'}}
  bare: {kafka: {bootstrapServers: 'kafka:9092'}}
";

fn store<K: Namespaced>(objects: &[Value]) -> Store<K> {
    let (store, mut writer) = reflector::store();
    for object in objects {
        writer.apply_watcher_event(&Event::Apply(from_value(object.clone()).unwrap()));
    }
    store
}

/// The inputs of the first policy.
fn inputs(
    policies: &[Value],
    pipes: &[Value],
    config_maps: &[Value],
) -> Result<PolicyInputs, PolicyResult> {
    let view = ClusterView {
        connections: &Connections::from_text("values", CONNECTIONS).unwrap(),
        policies: &store(policies),
        pipes: &store(pipes),
        ingests: &store(&[]),
        config_maps: &store(config_maps),
    };
    view.inputs(&from_value(policies[0].clone()).unwrap())
}

fn policy(name: &str, second: Option<u8>, connection: &str) -> Value {
    let created = second.map(|second| format!("2030-01-01T00:00:{second:02}Z"));
    json!({
        "metadata": {"name": name, "namespace": "shop", "generation": 1, "creationTimestamp": created},
        "spec": {"connection": connection, "subjects": [{"name": "orders-value", "schema": "\"long\""}]},
    })
}

fn pipe(name: &str, source: Value, filter: &str) -> Value {
    let sinks = json!([{"name": "out", "http": {"url": "http://shop/in"}}]);
    json!({
        "metadata": {"name": name, "namespace": "shop", "uid": name},
        "spec": {"source": source, "filter": filter, "sinks": sinks},
    })
}

fn config_map(name: &str, pipe: &Value, owner: &str) -> Value {
    let owner = json!({"apiVersion": "", "kind": "Pipe", "name": "", "uid": owner});
    let annotations = json!({names::PIPE: pipe["metadata"]["name"]});
    json!({
        "metadata": {"name": name, "namespace": "shop", "annotations": annotations, "ownerReferences": [owner]},
        "data": {"pipe.json": pipe.to_string()},
    })
}

#[test]
fn only_an_older_policy_on_the_same_registry_takes_a_subject() {
    let loses = |own: Option<u8>, rival: Value| {
        let found = inputs(&[policy("m", own, "default"), rival], &[], &[]);
        found.err().is_some_and(|result| result.verdict.reason == "Conflict")
    };
    assert!(loses(Some(5), policy("z", Some(4), "default")));
    assert!(loses(Some(5), policy("z", Some(4), "alias")));
    assert!(loses(Some(5), policy("a", Some(5), "default")));
    assert!(loses(None, policy("z", Some(9), "default")));
    assert!(!loses(Some(5), policy("z", Some(5), "default")));
    assert!(!loses(Some(5), policy("a", Some(6), "default")));
    assert!(!loses(Some(5), policy("a", Some(4), "elsewhere")));
    assert!(!loses(None, policy("m", Some(4), "default")), "it is no rival of itself");
}

#[test]
fn a_connection_without_a_registry_is_an_invalid_spec() {
    for connection in ["bare", "absent"] {
        let verdict = inputs(&[policy("a", None, connection)], &[], &[]).err().unwrap().verdict;
        assert_eq!(verdict.reason, "InvalidSpec");
        assert!(verdict.message.starts_with("spec.connection: "), "{}", verdict.message);
    }
}

#[test]
fn consumers_are_the_other_policies_that_list_its_subjects_on_its_registry() {
    let consuming = |name: &str, connection: &str, subjects: &[&str]| {
        let consumes: Vec<_> =
            subjects.iter().map(|it| json!({"subject": it, "name": name})).collect();
        json!({"metadata": {"name": name, "namespace": "billing"}, "spec": {"connection": connection, "consumes": consumes}})
    };
    let policies = [
        policy("a", None, "default"),
        consuming("same", "alias", &["other-value", "orders-value"]),
        consuming("unrelated", "default", &["other-value"]),
        consuming("elsewhere", "elsewhere", &["orders-value"]),
    ];
    let found = inputs(&policies, &[], &[]).unwrap();
    let [only] = &found.readers.policies[..] else { panic!("{:?}", found.readers) };
    assert_eq!((only.name_any().as_str(), only.spec.consumes.len()), ("same", 1));
    assert_ne!(found.fingerprint(), inputs(&policies[..1], &[], &[]).unwrap().fingerprint());
}

#[test]
fn readers_are_the_pipes_on_its_topics_and_its_registry() {
    let pipes = [
        ("named", json!({"topics": ["orders"]})),
        ("pattern", json!({"topics": ["^ord.*"], "connection": "alias"})),
        ("other-topic", json!({"topics": ["refunds"]})),
        ("other-connection", json!({"topics": ["orders"], "connection": "elsewhere"})),
        ("own-registry", json!({"topics": ["orders"], "registry": {"url": "http://mine"}})),
    ];
    let pipes = pipes.map(|(name, source)| pipe(name, source, "true"));
    let readers = inputs(&[policy("a", None, "default")], &pipes, &[]).unwrap().readers.pipes;
    assert_eq!(readers.iter().map(ResourceExt::name_any).collect::<Vec<_>>(), ["named", "pattern"]);
}

#[test]
fn an_earlier_spec_reads_until_its_config_map_is_gone_and_scaling_changes_nothing() {
    let filtering = |filter| pipe("p", json!({"topics": ["orders"]}), filter);
    let (old, new) = (filtering("old"), filtering("new"));
    let with = |pipe: &Value, children: &[Value]| {
        inputs(&[policy("a", None, "default")], std::slice::from_ref(pipe), children).unwrap()
    };
    let filters = |inputs: PolicyInputs| -> Vec<_> {
        inputs.readers.pipes.into_iter().filter_map(|pipe| pipe.spec.filter).collect()
    };
    let rolling = [config_map("1", &new, "p"), config_map("2", &old, "p")];
    assert_eq!(filters(with(&new, &rolling)), ["new", "old"]);
    assert_eq!(filters(with(&new, &[config_map("2", &old, "a deleted Pipe")])), ["new"]);

    let mut scaled = new.clone();
    scaled["spec"]["replicas"] = 3.into();
    assert_eq!(with(&scaled, &rolling[..1]).fingerprint(), with(&new, &[]).fingerprint());
    assert_ne!(with(&new, &rolling).fingerprint(), with(&new, &[]).fingerprint());
}

#[test]
fn status_keeps_the_last_seen_versions_through_an_outage_and_then_rests() {
    let mut stored: StoredPolicy = from_value(policy("a", None, "default")).unwrap();
    let readers = (0..120).map(|number| format!("Pipe shop/{}", number / 2)).collect();
    let subject = SubjectStatus {
        name: "orders-value".into(),
        version: Some(2),
        readers,
        ..Default::default()
    };
    let registered = PolicyResult::from(Outcome {
        reason: Reason::Registered,
        message: String::new(),
        subjects: vec![subject],
        warnings: Vec::new(),
    });
    let down = PolicyResult::from(Verdict::failing("RegistryUnreachable", ""));
    for result in [registered, down] {
        let (status, events) = report::status(&stored, &result, Timestamp::now());
        assert_eq!((status.subjects[0].version, events.len()), (Some(2), 1));
        assert_eq!(status.subjects[0].readers[49..], ["Pipe shop/49", "and 10 more"]);
        stored.status = from_value(json!(status)).unwrap();
        assert_eq!(report::status(&stored, &result, Timestamp::now()), (status, Vec::new()));
    }
}

#[test]
fn a_new_leader_hurries_only_for_a_policy_that_is_not_applied() {
    let first_check = |observed: i64, ready: &str| {
        let mut stored = policy("a", Some(1), "default");
        let condition = json!({"type": "Ready", "status": ready, "reason": "", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"});
        stored["status"] = json!({"observedGeneration": observed, "conditions": [condition]});
        report::first_check(&from_value(stored).unwrap())
    };
    assert_eq!(first_check(1, "True"), Task::Drift);
    assert_eq!(first_check(1, "False"), Task::Apply);
    assert_eq!(first_check(0, "True"), Task::Apply);
}

/// Only the least time is required, which no slow machine can undercut.
#[tokio::test(flavor = "multi_thread")]
async fn repeated_checks_share_ten_requests_a_second_for_each_registry() {
    let requests = Arc::new(AtomicU32::new(0));
    let counted = requests.clone();
    let refuse = move || {
        counted.fetch_add(1, Relaxed);
        async { axum::http::StatusCode::UNAUTHORIZED }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(refuse)).into_future());
    let connections =
        Connections::from_text("values", &CONNECTIONS.replace("http://registry", &url)).unwrap();
    let (registries, no_cluster) =
        (Registries::new(&connections), kube::Client::new(axum::Router::<()>::new(), "shop"));
    let ask = |(connection, task)| {
        let mut inputs = inputs(&[policy("a", Some(1), connection)], &[], &[]).unwrap();
        inputs.registry = connections.named[connection].registry.clone().unwrap();
        registries.ask(&no_cluster, inputs, task)
    };

    let started = Instant::now();
    let checks = [("default", Task::Drift), ("alias", Task::Drift), ("alias", Task::Retry)];
    futures_util::future::join_all(checks.repeat(3).into_iter().map(ask)).await;

    let requests = requests.load(Relaxed);
    assert!(requests >= 9 && started.elapsed() >= (requests - 1) * Duration::from_millis(100));
}
