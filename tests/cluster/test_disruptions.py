"""Faults of the operator, the API server and the release. These tests have the cluster to themselves."""

import shutil
from collections import Counter

import yaml

from harness import eventually, pipe, throughout, unique
from harness.cluster import CHART, condition, sidecar_of

URL = "http://receiver/orders"


def stop_operator(cluster):
    cluster.system.kubectl("scale", "deployment/penstock", "--replicas=0")
    eventually(lambda: not cluster.system.all("pods"))


def chart_without(field, folder):
    """An earlier release of the chart, whose Pipe lacked a field."""
    chart = shutil.copytree(CHART, folder / "penstock")
    file = chart / "files/crds/pipes.yaml"
    crd = yaml.safe_load(file.read_text())
    del crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][field]
    file.write_text(yaml.safe_dump(crd))
    return chart


def test_a_replay_happens_once_across_kills_and_pipes_outlive_the_operator(cluster, alone, namespace, kafka, serve):
    replayed, steady, topic, other = serve(), serve(), kafka.topic(partitions=2), kafka.topic()
    kafka.produce(topic, [{"n": n} for n in range(20)])
    namespace.apply(pipe(topic, replayed.url, name="replayed"), pipe(other, steady.url, name="steady"))
    group = namespace.wait_for("replayed")["status"]["group"]
    kafka.wait_until_committed(group, topic)
    namespace.wait_for("steady")
    [steady_pod] = namespace.pods("penstock.dev/pipe=steady")

    # The rollout is held until the operator has gone, so that it cannot hear of the replay's end.
    with_replay = pipe(topic, replayed.url, name="replayed", requests=[{"id": "r1", "replay": {"from": "Earliest"}}])
    namespace.kubectl("rollout", "pause", "deployment/replayed-pipe")
    before = namespace.get("deployments", "replayed-pipe")["spec"]["template"]
    namespace.apply(with_replay)
    eventually(lambda: namespace.get("deployments", "replayed-pipe")["spec"]["template"] != before)
    cluster.kill(cluster.leader())
    stop_operator(cluster)
    assert replayed.count() == 20
    namespace.kubectl("rollout", "resume", "deployment/replayed-pipe")
    replayed.wait_for(40)
    kafka.wait_until_committed(group, topic)
    assert all(request["state"] == "Pending" for request in namespace.status("replayed").get("requests", []))
    eventually(lambda: len(namespace.all("pods", "penstock.dev/pipe=replayed")) == 1)
    cluster.kill(namespace.pods("penstock.dev/pipe=replayed")[0])
    kafka.produce(topic, [{"n": 20}])
    eventually(lambda: {"n": 20} in replayed.records())

    # With no webhook to refuse them, an invalid edit and a malformed Pipe get through.
    malformed = pipe(other, URL, name="malformed", source={"startAt": "yesterday"})
    namespace.apply(pipe(other, steady.url, name="steady", filter="offset >"), malformed)
    cluster.system.kubectl("scale", "deployment/penstock", "--replicas=2")
    assert "spec.filter" in condition(namespace.wait_for("steady", "InvalidSpec"), "Stalled")["message"]
    assert "spec.source.startAt" in condition(namespace.wait_for("malformed", "InvalidSpec"))["message"]
    kafka.produce(other, [{"n": 1}])
    assert steady.wait_for(1) == [{"n": 1}]
    assert [pod["metadata"]["uid"] for pod in namespace.pods("penstock.dev/pipe=steady")] == [
        steady_pod["metadata"]["uid"]
    ]
    namespace.kubectl("annotate", "pipe/steady", "penstock.dev/suspend=true")
    eventually(lambda: not namespace.pods("penstock.dev/pipe=steady"))

    eventually(lambda: namespace.status("replayed")["requests"][0]["state"] == "Succeeded")
    namespace.apply(with_replay)
    namespace.kubectl("delete", "pod", "--selector=penstock.dev/pipe=replayed")
    kafka.produce(topic, [{"n": 21}])
    eventually(lambda: {"n": 21} in replayed.records())
    kafka.wait_until_committed(group, topic)
    assert Counter(record["n"] for record in replayed.records()) == {**dict.fromkeys(range(20), 2), 20: 1, 21: 1}


def test_the_operator_converges_after_a_kill_mid_apply_and_an_api_server_outage(
    cluster, alone, namespace, receiver, traffic
):
    namespace.apply(pipe(traffic.topic, receiver.url, name="orders"))
    group = namespace.wait_for("orders")["status"]["group"]
    operators, many = cluster.system.pods(), [f"idle-{number}" for number in range(40)]

    def leading():
        return sorted(cluster.metric(pod, "penstock_operator_leader") for pod in operators)

    eventually(lambda: leading() == [0, 1])
    for name in many:
        manifest = {**pipe("orders", URL, replicas=0), "metadata": {"name": name}}
        cluster.call("POST", namespace.path("pipes"), json=manifest)
        if name == many[30]:
            cluster.kill(cluster.leader())
    eventually(lambda: leading() == [0, 1], "the killed replica is back, and one of the two leads")
    with cluster.api_server_down():
        traffic.flows()
        eventually(lambda: leading() == [0, 0], "an operator that cannot renew its Lease stops leading")
        traffic.flows()

    for name in many:
        namespace.wait_for(name, "ScaledToZero")
    assert len(namespace.all("deployments")) == len(namespace.all("configmaps", "penstock.dev/pipe")) == 41
    [pod] = namespace.pods()
    assert sidecar_of(pod)["restartCount"] == 0
    traffic.verify(group)


def test_an_upgrade_loses_nothing_and_an_uninstall_keeps_pipes_running(
    cluster, alone, namespace, values, receiver, traffic, tmp_path
):
    namespace.apply(pipe(traffic.topic, receiver.url, name="orders", replicas=2))
    group = namespace.wait_for("orders")["status"]["group"]
    cluster.install(values, chart=chart_without("filter", tmp_path))
    filtering = pipe("orders", URL, filter="offset > 0")
    namespace.refusal(filtering, 'unknown field "spec.filter"')

    more = {"namespaces": [namespace.name], "networkPolicy": {"enabled": True}, "monitoring": {"dashboard": True}}
    cluster.install({**values, **more}, tag="2")
    images = lambda: [pod["spec"]["containers"][0]["image"] for pod in namespace.all("pods")]  # noqa: E731
    eventually(lambda: images() == ["localhost/penstock:2"] * 2)
    namespace.wait_for("orders")
    namespace.apply(filtering, flags=("--dry-run=server",))
    namespace.refusal(pipe("orders", URL, filter="offset >"), "spec.filter: ")

    unlisted = cluster.namespace(unique("unlisted"))
    unlisted.apply(pipe("orders", URL, name="ignored", replicas=0))
    throughout(3, lambda: unlisted.status("ignored") == {"observedGeneration": -1, "replicas": 0})

    cluster.helm("uninstall", "penstock", "--wait")
    assert namespace.get("pipes", "orders")
    traffic.verify(group)
