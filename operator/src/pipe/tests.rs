use std::sync::Arc;

use jiff::Timestamp;
use penstock_crds::{PipeStatus, RequestState, report::Report};
use penstock_manifest::Connections;
use serde_json::{Value, from_value, json};

use super::{
    Deployed, Home, build, past,
    poll::Sidecar,
    report, sharing,
    validate::{Plan, check_request_ids},
};
use crate::{
    PodDefaults, names,
    pool::Placement,
    resources::{Owner, StoredPipe},
    status::Verdict,
    workload::{Parent, PollResult, Rollout},
};

const CONNECTIONS: &str = "
connections:
  default:
    kafka:
      bootstrapServers: kafka:9092
      tls: {ca: {secretKeyRef: {name: kafka, key: ca}}}
  other:
    kafka: {bootstrapServers: 'other:9092'}
";

fn merged(mut base: Value, changes: Value) -> Value {
    json_patch::merge(&mut base, &changes);
    base
}

fn pipe(spec: Value) -> StoredPipe {
    let base = json!({"source": {"topics": ["orders"]}, "sinks": [{"name": "out", "http": {"url": "http://shop/in"}}]});
    let metadata = json!({"name": "orders", "namespace": "shop", "uid": "1", "generation": 1});
    let status = json!({"observedGeneration": -1});
    from_value(json!({"metadata": metadata, "spec": merged(base, spec), "status": status})).unwrap()
}

fn try_plan(pipe: &StoredPipe) -> Result<Plan, String> {
    Plan::new(&pipe.parsed()?, &Connections::from_text("values", CONNECTIONS).unwrap())
        .map_err(|found| found.to_string())
}

fn plan(spec: Value) -> Plan {
    try_plan(&pipe(spec)).unwrap()
}

fn template_with(chart: Value, pipe: &StoredPipe) -> Value {
    let (plan, chart): (_, PodDefaults) = (try_plan(pipe).unwrap(), from_value(chart).unwrap());
    let parent = Parent { kind: names::PIPES, metadata: &pipe.metadata };
    build::workload(&plan, parent, &chart, String::new(), false).template
}

fn template(spec: Value) -> Value {
    template_with(json!({}), &pipe(spec))
}

/// A running pod of the Pipe's newest revision, with changes to it and to its report.
fn sidecar(pipe: &StoredPipe, pod: Value, report: Value) -> Sidecar {
    let container = json!({"name": "penstock", "state": {"running": {}}});
    let base = json!({
        "metadata": {"name": "pod", "annotations": {names::REVISION: try_plan(pipe).unwrap().revision}},
        "status": {"containerStatuses": [container]},
    });
    let report: Report = from_value(merged(json!({"joined": true}), report)).unwrap();
    Sidecar {
        pod: Arc::new(from_value(merged(base, pod)).unwrap()),
        polled: PollResult::Report(Arc::new(report)),
    }
}

fn rolled_out(pipe: &StoredPipe) -> Rollout {
    let plan = try_plan(pipe).unwrap();
    let count = if plan.injected_only { 0 } else { pipe.replicas() };
    let status = json!({"replicas": count, "updatedReplicas": count, "readyReplicas": count});
    let spec = json!({"replicas": count, "template": template_with(json!({"image": "new"}), pipe)});
    let deployment = from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap();
    Rollout { deployment, held: None, awaits_room: false }
}

fn status_at(home: Home, pipe: &StoredPipe, sidecars: &[Sidecar]) -> (PipeStatus, Vec<Verdict>) {
    let plan = Arc::new(try_plan(pipe).unwrap());
    report::status(pipe, Ok(Deployed { plan, home, displaced: None }), sidecars, Timestamp::now())
}

fn status(pipe: &StoredPipe, sidecars: &[Sidecar]) -> (PipeStatus, Vec<Verdict>) {
    status_at(Home::Own(rolled_out(pipe)), pipe, sidecars)
}

fn reason(pipe: &StoredPipe, sidecars: &[Sidecar]) -> String {
    status(pipe, sidecars).0.conditions.remove(0).reason
}

fn stuck(reason: &str, since: &str) -> Value {
    json!({"stuck": [{"class": "Outage", "reason": reason, "message": "m", "fix": "", "since": since, "sink": "out"}]})
}

#[test]
fn only_what_a_sidecar_must_restart_for_changes_the_revision() {
    let revision = plan(json!({})).revision;
    for same in [
        json!({"replicas": 5}),
        json!({"suspend": true}),
        json!({"pod": {"disruptionBudget": {"maxUnavailable": 1}}}),
    ] {
        assert_eq!(plan(same).revision, revision);
    }
    let replay = json!({"requests": [{"id": "a", "replay": {"from": "Earliest"}}]});
    for other in [json!({"filter": "true"}), replay, json!({"source": {"connection": "other"}})] {
        assert_ne!(plan(other).revision, revision);
    }
}

#[test]
fn a_pod_gets_only_the_connections_and_secrets_that_it_uses() {
    let secrets = &template(json!({}))["spec"]["volumes"][1]["projected"]["sources"];
    assert_eq!(
        *secrets,
        json!([{"secret": {"name": "kafka", "items": [{"key": "ca", "path": "kafka/ca"}]}}])
    );
    assert!(!plan(json!({})).connections.to_string().contains("other"));
    assert!(
        plan(json!({"source": {"kafka": {"bootstrapServers": "mine:9092"}}})).mounted.is_empty()
    );
}

#[test]
fn a_variable_is_not_expanded() {
    let env = json!([{"name": "AWS_REGION", "value": "$(AWS_SECRET_ACCESS_KEY)"}]);
    let container = &template(json!({"pod": {"env": env}}))["spec"]["containers"][0];
    assert_eq!(container["env"][0]["value"], "$$(AWS_SECRET_ACCESS_KEY)");
}

#[test]
fn the_charts_proxy_stands_beside_the_pipes_own_variables() {
    let pipe = pipe(json!({"pod": {"env": [{"name": "AWS_REGION", "value": "eu-west-1"}]}}));
    let built = template_with(json!({"env": {"HTTPS_PROXY": "http://proxy:3128"}}), &pipe);
    let variables = &built["spec"]["containers"][0]["env"];
    assert_eq!(variables[0]["name"], "AWS_REGION");
    assert_eq!(variables[1], json!({"name": "HTTPS_PROXY", "value": "http://proxy:3128"}));
}

#[test]
fn the_chart_gives_what_the_pipe_leaves_out_and_copies_only_the_listed_labels() {
    let own = json!({"nodeSelector": {"disk": "ssd"}, "volumeClaims": ["lake"]});
    let mut pipe = pipe(json!({"pod": own}));
    pipe.metadata.labels = from_value(json!({"team": "shop", "mesh": "off"})).unwrap();
    let tolerations = json!([{"key": "spot", "operator": "Exists"}]);
    let chart = json!({"nodeSelector": {"zone": "a"}, "tolerations": tolerations, "copyLabels": ["team"], "setFsGroup": false});
    let built = template_with(chart, &pipe);
    assert_eq!(
        (&built["spec"]["nodeSelector"], &built["spec"]["tolerations"]),
        (&own["nodeSelector"], &tolerations)
    );
    let labels = &built["metadata"]["labels"];
    assert_eq!((labels["team"].as_str(), labels.get("mesh")), (Some("shop"), None));
    assert_eq!(built["spec"].get("securityContext"), None);
    assert_eq!(template_with(json!({}), &pipe)["spec"]["securityContext"]["fsGroup"], 65532);
}

#[test]
fn files_are_written_only_to_a_claim() {
    let writing = |url| {
        try_plan(&pipe(
            json!({"sinks": [{"name": "a", "parquet": {"url": url}}], "pod": {"volumeClaims": ["lake"]}}),
        ))
    };
    assert!(writing("file:///mnt/lake/orders").is_ok());
    for url in ["file:///dev/shm/orders", "file:///mnt/lake2", "file:///mnt/lake/../../dev/shm"] {
        assert!(writing(url).unwrap_err().contains("spec.sinks[0].parquet.url"), "{url}");
    }
}

#[test]
fn a_pipe_to_localhost_has_no_pods_of_its_own() {
    for url in ["http://localhost:8080", "http://127.0.0.1/in", "http://[::1]:80"] {
        let spec = json!({"sinks": [{"name": "app", "http": {"url": url}}]});
        let (plan, metadata) = (plan(spec.clone()), &Default::default());
        let parent = Parent { kind: names::PIPES, metadata };
        assert!(
            build::workload(&plan, parent, &PodDefaults::default(), String::new(), false)
                .kept_empty
                .is_some()
        );
        assert!(
            try_plan(&pipe(merged(json!({"pool": "shared"}), spec.clone())))
                .unwrap_err()
                .contains("spec.pool")
        );
        assert_eq!(reason(&pipe(spec), &[]), "WaitingForPods");
    }
}

#[test]
fn a_malformed_pipe_names_its_field_and_can_still_be_scaled_and_stopped() {
    let malformed =
        |changes| pipe(merged(json!({"source": {"startAt": "yesterday"}, "replicas": 3}), changes));
    assert!(
        malformed(json!({}))
            .parsed()
            .unwrap_err()
            .starts_with("spec.source.startAt: write Earliest")
    );
    assert_eq!(malformed(json!({})).replicas(), 3);
    assert_eq!(malformed(json!({"suspend": true})).replicas(), 0);
}

#[test]
fn the_reason_is_the_first_thing_to_mend() {
    let running = pipe(json!({}));
    let reason_with = |pod, report| reason(&running, &[sidecar(&running, pod, report)]);
    let container = |state| json!({"status": {"containerStatuses": [merged(json!({"name": "penstock"}), state)]}});
    let outdated = json!({"metadata": {"annotations": {names::REVISION: "earlier"}}});
    let down = stuck("SinkDown", "2030-01-01T00:00:00Z");
    assert_eq!(reason_with(json!({}), json!({})), "Running");
    assert_eq!(reason_with(json!({}), json!({"joined": false})), "Joining");
    assert_eq!(reason_with(json!({}), down.clone()), "SinkDown");
    assert_eq!(reason_with(json!({}), stuck("not a word", "2030-01-01T00:00:00Z")), "Stuck");
    assert_eq!(reason_with(outdated.clone(), down), "RollingOut");
    assert_eq!(
        reason_with(
            merged(outdated, json!({"metadata": {"labels": {names::INJECT: "orders"}}})),
            json!({})
        ),
        "RestartNeeded"
    );
    assert_eq!(
        reason_with(
            container(json!({"state": {"waiting": {"reason": "ErrImagePull"}}})),
            json!({})
        ),
        "PodFailing"
    );
    let silent = Sidecar { polled: PollResult::Silent, ..sidecar(&running, json!({}), json!({})) };
    assert_eq!(reason(&running, &[silent]), "StatusUnavailable");
    assert_eq!(reason(&pipe(json!({"replicas": 0})), &[]), "ScaledToZero");
    assert_eq!(reason(&pipe(json!({"suspend": true})), &[]), "Suspended");
}

#[test]
fn reports_are_summed_and_a_status_read_back_is_not_written_again() {
    let mut pipe = pipe(json!({"replicas": 2}));
    let counts = json!({"lag": 5, "rate": 0.4, "formats": {"Avro": 2}, "quality": {"rule": {"passed": 99_999, "failed": 1}}});
    let sidecars = ["2030-01-01T00:00:09.5Z", "2030-01-01T00:00:01.5Z"]
        .map(|since| sidecar(&pipe, json!({}), merged(counts.clone(), stuck("SinkDown", since))));
    let (first, events) = status(&pipe, &sidecars);
    assert_eq!(
        (first.lag, first.rate, first.formats["Avro"], events.len()),
        (Some(10), Some(1), 4, 1)
    );
    assert_eq!(first.quality[0].pass_rate.as_deref(), Some("99.99%"));
    assert_eq!(
        json!(first.stuck.iter().map(|stuck| &stuck.since).collect::<Vec<_>>()),
        json!(["2030-01-01T00:00:01Z"])
    );
    pipe.status = from_value(json!(first)).unwrap();
    assert_eq!(status(&pipe, &sidecars), (pipe.status.clone(), Vec::new()));
    assert!(report::differ_only_in_numbers(&first, &PipeStatus { lag: Some(0), ..first.clone() }));
    assert!(!report::differ_only_in_numbers(
        &first,
        &PipeStatus { stuck: Vec::new(), ..first.clone() }
    ));
}

#[test]
fn an_ended_request_is_never_passed_on_again() {
    let requests = json!({"requests": [{"id": "a", "replay": {"from": "Earliest"}}, {"id": "b", "replay": {"from": "Latest"}}]});
    let asking = pipe(requests.clone());
    let done = sidecar(
        &asking,
        json!({}),
        json!({"requests": [{"id": "a", "succeeded": true, "message": "moved"}]}),
    );
    let withdrawn = StoredPipe { status: status(&asking, &[done]).0, ..pipe(json!({})) };
    let asked_again = StoredPipe { status: status(&withdrawn, &[]).0, ..asking };
    let listed = status(&asked_again, &[]).0.requests;
    assert_eq!(
        listed.iter().map(|request| request.state).collect::<Vec<_>>(),
        [RequestState::Succeeded, RequestState::Pending]
    );
    let file = build::files(&plan(requests), &asked_again);
    let file: Value = serde_json::from_str(file["pipe.json"].as_str().unwrap()).unwrap();
    assert_eq!(file["spec"]["requests"], json!([{"id": "b", "replay": {"from": "Latest"}}]));
}

#[test]
fn the_lag_is_absent_unless_every_pod_knows_its_part() {
    let pipe = pipe(json!({"replicas": 2}));
    let with = |lag| sidecar(&pipe, json!({}), json!({"lag": lag}));
    let lag = |other| status(&pipe, &[with(json!(5)), other]).0.lag;
    assert_eq!(lag(with(json!(0))), Some(5));
    assert_eq!(lag(with(Value::Null)), None);
    assert_eq!(lag(Sidecar { polled: PollResult::Silent, ..with(json!(0)) }), None);
}

#[test]
fn only_the_requests_that_a_pipe_was_created_with_are_inherited() {
    let replay = |id| json!({"id": id, "replay": {"from": "Latest"}});
    let created = pipe(json!({"requests": [replay("old")]}));
    assert_eq!(past::of(&created).inherited, ["old"]);
    let edited = pipe(json!({"requests": [replay("old"), replay("new")]}));
    let mut edited = StoredPipe { status: status(&created, &[]).0, ..edited };
    edited.status = status(&edited, &[]).0;
    assert_eq!(past::of(&edited).inherited, ["old"]);
    // As the first release left it.
    let pending = json!({"observedGeneration": 1, "requests": [{"id": "old", "state": "Pending"}]});
    let upgraded = StoredPipe { status: from_value(pending).unwrap(), ..created };
    assert!(past::of(&upgraded).inherited.is_empty());
}

fn history(changes: Value) -> Value {
    merged(
        json!({"group": "penstock.shop.orders", "servers": "kafka:9092", "cluster": "c"}),
        changes,
    )
}

#[test]
fn the_history_outlasts_the_pods_and_begins_anew_on_another_cluster() {
    let mut pipe = pipe(json!({"source": {"topics": ["orders", "^eu-.*"]}}));
    let mut hears = |changes: Option<Value>| {
        let report = changes.map(|it| sidecar(&pipe, json!({}), json!({"history": history(it)})));
        pipe.status = status(&pipe, report.as_slice()).0;
        json!(past::of(&pipe).history)
    };
    hears(Some(json!({"started": ["orders", "gone"], "topics": {"orders": "1", "gone": "1"}})));
    hears(Some(json!({"started": ["^eu-.*"], "topics": {"eu-1": "2"}})));
    hears(Some(json!({"topics": {"eu-1": "3"}})));
    let all = json!({"started": ["orders", "^eu-.*"], "topics": {"eu-1": "3", "orders": "1"}});
    assert_eq!(hears(None), history(all));
    assert_eq!(hears(Some(json!({"cluster": "d"}))), history(json!({"cluster": "d"})));
}

#[test]
fn only_an_older_running_pipe_with_the_same_group_cluster_and_topic_displaces_one() {
    let is_displaced = |younger: Value, older: Value| {
        let stored = |name, created, changes| {
            let metadata = json!({"name": name, "namespace": "shop", "creationTimestamp": created});
            let spec = json!(pipe(json!({"source": {"group": "g"}})).spec.get().unwrap());
            let status = json!({"observedGeneration": 1, "group": "g"});
            let pipe =
                merged(json!({"metadata": metadata, "spec": spec, "status": status}), changes);
            Arc::new(from_value::<StoredPipe>(pipe).unwrap())
        };
        let all = [
            stored("a", "2030-01-02T00:00:00Z", younger),
            stored("b", "2030-01-01T00:00:00Z", older),
        ];
        let connections = Connections::from_text("values", CONNECTIONS).unwrap();
        let verdict = |it| sharing::displaced(it, &try_plan(it).unwrap(), &all, &connections);
        assert_eq!(verdict(&all[1]), None);
        verdict(&all[0]).inspect(|it| assert!(it.message.contains("/b reads"))).is_some()
    };
    let topics = |topics| json!({"spec": {"source": {"topics": [topics]}}});
    let read = |changes| json!({"status": {"history": history(changes)}});
    let elsewhere = json!({"spec": {"source": {"connection": "other"}}});
    let (plain, other_namespace) = (json!({}), json!({"metadata": {"namespace": "bank"}}));
    for (younger, older, expected) in [
        (plain.clone(), plain.clone(), true),
        (plain.clone(), json!({"status": {"observedGeneration": -1, "group": null}}), true),
        (plain.clone(), topics("^ord.*"), true),
        (topics("^o.*"), merged(topics("^ord.*"), read(json!({"topics": {"orders": ""}}))), true),
        (topics("^x.*"), merged(topics("^ord.*"), read(json!({"topics": {"orders": ""}}))), false),
        (plain.clone(), topics("refunds"), false),
        (plain.clone(), json!({"spec": {"suspend": true}}), false),
        (plain.clone(), json!({"status": {"group": null}}), false),
        (plain.clone(), elsewhere.clone(), false),
        (read(json!({})), merged(elsewhere, read(json!({"servers": "other:9092"}))), true),
        (plain, other_namespace.clone(), false),
        (read(json!({})), merged(other_namespace, read(json!({}))), true),
    ] {
        assert_eq!(is_displaced(younger.clone(), older.clone()), expected, "{younger} {older}");
    }
}

fn injected(changes: Value) -> Value {
    let spec = json!({"initContainers": [{"name": "penstock", "image": "new"}]});
    merged(json!({"metadata": {"labels": {names::INJECT: "orders"}}, "spec": spec}), changes)
}

fn to_localhost() -> StoredPipe {
    pipe(json!({"sinks": [{"name": "app", "http": {"url": "http://localhost"}}]}))
}

#[test]
fn a_sidecar_that_needs_a_restart_still_shows_what_it_is_stuck_on() {
    let pipe = to_localhost();
    let outdated = injected(json!({"metadata": {"annotations": {names::REVISION: "earlier"}}}));
    let sidecar = sidecar(&pipe, outdated, stuck("Undecodable", "2030-01-01T00:00:00Z"));
    let ready = status(&pipe, &[sidecar]).0.conditions.remove(0);
    assert!(
        ready.reason == "Undecodable" && ready.message.contains("rollout restart"),
        "{ready:?}"
    );
}

#[test]
fn a_sidecar_on_an_old_image_is_ready_but_outdated() {
    let pipe = to_localhost();
    let reasons = |pod| -> Vec<_> {
        let conditions = status(&pipe, &[sidecar(&pipe, injected(pod), json!({}))]).0.conditions;
        conditions.into_iter().map(|it| it.reason).collect()
    };
    let rewritten = json!({"spec": {"initContainers": [{"name": "penstock", "image": "other"}]}});
    assert_eq!(reasons(json!({})), ["Running"]);
    assert_eq!(reasons(rewritten.clone()), ["Running", "OldImage"]);
    assert_eq!(
        reasons(merged(rewritten, json!({"metadata": {"annotations": {names::IMAGE: "new"}}}))),
        ["Running"]
    );
}

#[test]
fn only_a_jobs_pipe_is_ready_once_its_pods_are_gone() {
    for (kind, expected) in [("Job", "BetweenRuns"), ("ReplicaSet", "WaitingForPods")] {
        let mut pipe = to_localhost();
        let owner = json!({"apiVersion": "", "kind": kind, "name": "nightly", "uid": ""});
        let pod = injected(json!({"metadata": {"ownerReferences": [owner]}}));
        pipe.status = status(&pipe, &[sidecar(&pipe, pod, json!({}))]).0;
        pipe.status = status(&pipe, &[]).0;
        assert_eq!(reason(&pipe, &[]), expected);
    }
}

#[test]
fn the_id_of_an_ended_request_is_refused_for_another() {
    let asking = |from| pipe(json!({"requests": [{"id": "a", "replay": {"from": from}}]}));
    let check = |from, status: &PipeStatus| {
        check_request_ids(asking(from).spec.get().unwrap(), &status.requests)
    };
    let mut pipe = asking("Earliest");
    pipe.status = status(&pipe, &[]).0;
    assert!(check("Latest", &pipe.status).is_ok(), "it has not begun");
    let done = json!({"requests": [{"id": "a", "succeeded": true, "message": ""}]});
    let ended = status(&pipe, &[sidecar(&pipe, json!({}), done)]).0;
    assert!(check("Earliest", &ended).is_ok());
    assert!(check("Latest", &ended).unwrap_err().to_string().starts_with("spec.requests[0].id"));
}

#[test]
fn a_pipe_that_waits_for_a_change_to_the_chart_stays_ready_on_its_earlier_connection() {
    let (earlier, pipe) = (pipe(json!({"source": {"connection": "other"}})), pipe(json!({})));
    let held = Some(Verdict::failing("UpgradeHalted", "stopped"));
    let home = Home::Own(Rollout { held, ..rolled_out(&earlier) });
    let (status, events) = status_at(home, &pipe, &[sidecar(&earlier, json!({}), json!({}))]);
    let reasons: Vec<_> = status.conditions.iter().map(|it| &it.reason).collect();
    assert_eq!(reasons, ["Running", "UpgradeHalted"]);
    assert_eq!(events.len(), 2);
}

#[test]
fn a_pooled_pipe_says_what_its_own_report_does_and_its_pools_trouble_only_if_that_stops_it() {
    let pipe = pipe(json!({"pool": "shared"}));
    let revision = try_plan(&pipe).unwrap().revision;
    let reason = |pool_says: &str, report: Option<Value>| {
        let conditions = Verdict::failing(pool_says, "").conditions(&[], None, Timestamp::now());
        let conditions = &conditions[..usize::from(!pool_says.is_empty())];
        let pool = from_value(
            json!({"metadata": {"name": "shared"}, "spec": {}, "status": {"conditions": conditions}}),
        );
        let home = Home::Pool {
            pool: pool.unwrap(),
            placement: Some(Placement::Given),
            has_arrived: true,
        };
        let pod = json!({"metadata": {"annotations": {names::POOLS.label: "shared"}}});
        let sidecar =
            report.map(|it| sidecar(&pipe, pod, merged(json!({"revision": revision}), it)));
        status_at(home, &pipe, sidecar.as_slice()).0.conditions.remove(0).reason
    };
    assert_eq!(reason("", Some(json!({}))), "Running");
    assert_eq!(reason("", Some(json!({"joined": false}))), "Joining");
    assert_eq!(reason("", Some(stuck("SinkDown", "2030-01-01T00:00:00Z"))), "SinkDown");
    assert_eq!(reason("", Some(json!({"revision": "earlier"}))), "RollingOut");
    assert_eq!(reason("", None), "RollingOut");
    assert_eq!(reason("Unschedulable", None), "Unschedulable");
    assert_eq!(reason("Unschedulable", Some(json!({}))), "Running");
}

#[test]
fn only_a_pipe_that_writes_to_azure_as_a_service_account_asks_for_azures_identity() {
    let label = |url: &str, account: Option<&str>| {
        let sinks = json!([{"name": "lake", "jsonLines": {"url": url}}]);
        let pod = template(json!({"sinks": sinks, "pod": {"serviceAccountName": account}}));
        pod["metadata"]["labels"]["azure.workload.identity/use"].clone()
    };
    assert_eq!(label("az://lake/orders", Some("orders")), "true");
    assert_eq!(label("az://lake/orders", None), Value::Null);
    assert_eq!(label("s3://lake/orders", Some("orders")), Value::Null);
}
