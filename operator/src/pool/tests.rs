use std::{collections::BTreeSet, sync::Arc};

use penstock_crds::member::{DEFAULT_POOL_BUDGET, LEAST_SHARE, MAX_POOL_PIPES};
use serde_json::{Value, from_value, json};

use super::{
    members::{Candidate, Members, SHARDS, shard},
    report::{PoolPod, Reports},
    roster::{Offer, Placement},
};
use crate::{
    names,
    resources::PipeFile,
    workload::{Answer, PollResult},
};

fn file(name: &str, revision: &str, filter_bytes: usize) -> Arc<PipeFile> {
    let spec =
        json!({"source": {"topics": ["a"]}, "sinks": [], "filter": "x".repeat(filter_bytes)});
    let member = json!({"name": name, "namespace": "shop", "revision": revision, "spec": spec});
    Arc::new(PipeFile::of_member(name, from_value(member).unwrap()))
}

fn candidate(
    given: Option<Arc<PipeFile>>,
    offered: Option<Arc<PipeFile>>,
    secrets: &[&str],
) -> Candidate {
    let mounts = secrets.iter().map(|it| it.to_string()).collect();
    let pipe = from_value(json!({"metadata": {}, "spec": {}})).unwrap();
    Candidate { pipe, given, offer: offered.map(|file| Arc::new(Offer { file, mounts })) }
}

fn newcomers(count: usize, filter_bytes: usize) -> Vec<Candidate> {
    let newcomer = |n| candidate(None, Some(file(&format!("pipe-{n}"), "1", filter_bytes)), &[]);
    (0..count).map(newcomer).collect()
}

fn refused(members: &Members) -> usize {
    members.answers.iter().filter(|it| matches!(it.2, Placement::Full(_))).count()
}

#[test]
fn a_version_is_given_only_once_its_secrets_are_mounted_and_the_last_one_stays_until_then() {
    let candidates = vec![
        candidate(Some(file("edited", "1", 0)), Some(file("edited", "2", 0)), &["new"]),
        candidate(Some(file("invalid", "1", 0)), None, &[]),
        candidate(None, Some(file("waiting", "1", 0)), &["new", "old"]),
        candidate(None, Some(file("added", "1", 0)), &["old"]),
    ];
    let members = Members::choose(candidates, DEFAULT_POOL_BUDGET, &["old".to_owned()].into());
    let given: Vec<_> =
        members.files.iter().map(|(_, it)| format!("{}@{}", it.name, it.revision)).collect();
    assert_eq!(given, ["edited@1", "invalid@1", "added@1"]);
    assert!(members.await_mounts() && members.has_unknown_mounts);
    assert_eq!(Vec::from_iter(members.mounts), ["new", "old"]);
}

#[test]
fn the_default_budget_holds_500_large_pipes_and_no_config_map_overflows() {
    let none = BTreeSet::new();
    assert_eq!(refused(&Members::choose(newcomers(500, 10_000), DEFAULT_POOL_BUDGET, &none)), 0);
    let crowded = Members::choose(newcomers(100, 300_000), DEFAULT_POOL_BUDGET, &none);
    let mut bytes = [0; SHARDS];
    crowded.files.iter().for_each(|(_, file)| bytes[shard(file)] += file.text.len());
    assert!(refused(&crowded) > 0 && bytes.iter().all(|bytes| *bytes < 1 << 20));
    assert_eq!(refused(&Members::choose(newcomers(MAX_POOL_PIPES + 3, 0), usize::MAX, &none)), 3);
}

#[test]
fn an_older_pipe_that_joins_a_full_pool_puts_out_none_that_runs() {
    let mut candidates = newcomers(1, 0);
    candidates.push(candidate(Some(file("running", "1", 0)), Some(file("running", "2", 0)), &[]));
    let members = Members::choose(candidates, LEAST_SHARE, &BTreeSet::new());
    let given: Vec<_> = members.files.iter().map(|(_, it)| (&*it.name, &*it.revision)).collect();
    assert_eq!((given, refused(&members)), (vec![("running", "2")], 1));
}

fn pod(is_serving: bool, reports: Value) -> PoolPod {
    let conditions = is_serving.then(|| json!([{"type": names::SERVING, "status": "True"}]));
    let pod = from_value(json!({"metadata": {"name": "p"}, "status": {"conditions": conditions}}))
        .unwrap();
    let reports: Reports = from_value(json!({"pipes": reports})).unwrap();
    PoolPod {
        pod,
        polled: PollResult::Report(Arc::new(reports.checked("shop", "shared").unwrap())),
    }
}

#[test]
fn a_new_pod_waits_only_for_the_pipes_that_an_old_one_reads() {
    let well = |pipe| json!({"pipe": pipe, "reachedKafka": true, "joined": true, "lag": 0});
    let stuck = json!([{"class": "Outage", "reason": "KafkaUnreachable", "message": "", "fix": "", "since": "2030-01-01T00:00:00Z"}]);
    let down = |pipe| json!({"pipe": pipe, "stuck": stuck});
    let files = [file("a", "1", 0), file("b", "1", 0)];
    let may_serve = |old: Value, new: Value| {
        let pods = [pod(true, old), pod(false, new)];
        pods[1].may_serve(&pods, &[&files[0], &files[1]]).map_err(|cause| cause.map(|it| it.reason))
    };
    let one_down = json!([well("shop/a"), down("shop/b")]);
    assert_eq!(may_serve(one_down.clone(), one_down.clone()), Ok(()));
    assert_eq!(may_serve(one_down.clone(), json!([])), Err(None));
    let both = json!([well("shop/a"), well("shop/b")]);
    assert_eq!(may_serve(both, one_down), Err(Some("KafkaUnreachable".to_owned())));
}
