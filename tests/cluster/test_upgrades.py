"""Rollouts that must not stop delivery: a mistake in the values, and a namespace with no room for a spare pod."""

from harness import eventually, free_port, pipe, throughout
from harness.cluster import condition, pool


def test_a_misspelt_upgrade_stops_says_why_and_leaves_every_pipe_delivering(
    cluster, alone, namespace, values, kafka, serve, receiver, traffic
):
    def upgrade(servers, **upgrades):
        connections = {**values["connections"], "fleet": {"kafka": {"bootstrapServers": servers}}}
        cluster.install({**values, "connections": connections, "upgrades": upgrades})

    def owners():
        own = [each for each in namespace.all("pipes") if "pool" not in each["spec"]]
        return own + namespace.all("pipepools")

    def reasons():
        return sorted(condition(each, "Outdated").get("reason") or condition(each)["reason"] for each in owners())

    def all_deliver():
        traffic.flows()
        kafka.produce(topic, [{"n": 1}])
        for each in others.values():
            each.wait_for(kafka.ends(topic)[0])

    topic, others, fleet = kafka.topic(), {"refunds": serve(), "pooled": serve()}, {"connection": "fleet"}
    upgrade(kafka.address)
    namespace.apply(
        pool("shared"),
        pipe(traffic.topic, receiver.url, name="orders", source=fleet),
        pipe(topic, others["refunds"].url, name="refunds", source=fleet),
        pipe(topic, others["pooled"].url, name="pooled", source=fleet, pool="shared"),
    )
    group = namespace.wait_for("orders")["status"]["group"]
    eventually(lambda: reasons() == ["Running"] * 3 and namespace.wait_for("pooled"))
    healthy, misspelt = namespace.pod_ids(), f"{cluster.node}:{free_port()}"

    upgrade(misspelt, atOnce=1)
    eventually(lambda: reasons() == ["KafkaUnreachable", "UpgradeHalted", "UpgradeHalted"])
    held = next(each for each in owners() if condition(each, "Outdated"))
    assert condition(held)["status"] == "True" and "says KafkaUnreachable" in condition(held)["message"]
    eventually(lambda: ("Warning", "UpgradeHalted") in namespace.events(held["metadata"]["name"]))
    cluster.kill(cluster.leader())
    eventually(lambda: cluster.metric(cluster.leader(), "penstock_upgrade_halted") == 1)
    throughout(8, lambda: len(namespace.pod_ids() - healthy) == 1, "the next leader tries no other")
    all_deliver()

    # Even where each is let try, no old pod stops.
    upgrade(misspelt, maxFailed=3)
    eventually(lambda: reasons() == ["KafkaUnreachable"] * 3)
    all_deliver()
    assert namespace.pod_ids() > healthy and condition(namespace.get("pipes", "pooled"))["status"] == "True"

    upgrade(f"{kafka.address},{kafka.address}", atOnce=1)
    eventually(lambda: reasons() == ["Running"] * 3 and not namespace.pod_ids() & healthy)
    eventually(lambda: namespace.all("deployments", "penstock.dev/upgrade") == [])
    all_deliver()
    traffic.verify(group)
    assert [each.count() for each in others.values()] == [3, 3]


def test_a_skip_rolls_out_at_a_full_quota_and_an_edit_that_could_never_fit_stops_no_pod(namespace, kafka, receiver):
    topic = kafka.topic()
    kafka.produce(topic, [b"\xff", {"n": 1}])
    namespace.kubectl("create", "quota", "full", "--hard=pods=1,requests.memory=128Mi")
    namespace.apply(pipe(topic, receiver.url, name="orders"))
    [stuck] = namespace.wait_for("orders", "Undecodable")["status"]["stuck"]

    skip = {"id": "skip-1", "skip": stuck["record"]}
    namespace.apply(pipe(topic, receiver.url, name="orders", requests=[skip]))
    assert receiver.wait_for(1) == [{"n": 1}]
    namespace.wait_for("orders")
    eventually(lambda: namespace.status("orders")["requests"][0]["state"] == "Succeeded")
    reused = {"id": "skip-1", "replay": {"from": "Earliest"}}
    namespace.refusal(pipe(topic, receiver.url, name="orders", requests=[reused]), "give this one a new id")

    running = namespace.pod_ids()
    namespace.apply(pipe(topic, receiver.url, name="orders", memoryBudget="1Gi"))
    assert "exceeded quota" in condition(namespace.wait_for("orders", "PodsRefused"))["message"]
    throughout(3, lambda: namespace.pod_ids() == running)
