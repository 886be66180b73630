"""Pipes that share the pods of a PipePool."""

from traffic import Traffic

from harness import eventually, free_port, pipe, secret, secret_ref, throughout
from harness.cluster import condition, pool

POOL = "penstock.dev/pool=shared"


def with_token(url, name, key="token"):
    return {"name": "out", "http": {"url": url, "auth": {"bearer": {"token": secret_ref(name, key)}}}}


def test_a_pipe_joins_changes_in_and_leaves_a_pool_of_two_with_no_gap_duplicate_or_neighbours_rebalance(
    namespace, kafka, serve, receiver, traffic, request
):
    beside = Traffic(kafka, serve())
    request.addfinalizer(beside.stop)
    namespace.apply(
        pool("shared", replicas=2),
        pipe(beside.topic, beside.receiver.url, name="neighbour", pool="shared"),
        pipe(traffic.topic, receiver.url, name="orders"),
    )
    theirs, ours = (namespace.wait_for(name)["status"]["group"] for name in ("neighbour", "orders"))

    def shared_by_two(group):
        def members():
            found = kafka.members(group)
            return [len(held) for held in found.values()] == [3, 3] and found

        return eventually(members, f"two members share the partitions of {group}")

    pods, neighbours = namespace.pod_ids(POOL), shared_by_two(theirs)
    traffic.flows()

    namespace.apply(pipe(traffic.topic, receiver.url, name="orders", pool="shared"))
    assert namespace.wait_for("orders")["status"]["pool"] == "shared"
    own = lambda: [namespace.all(kind, "penstock.dev/pipe") for kind in ("deployments", "pods", "configmaps")]  # noqa: E731
    eventually(lambda: own() == [[], [], []])
    shared_by_two(ours)
    traffic.flows()
    eventually(lambda: [row[:4] for row in namespace.table("pipes")[2:]] == [["orders", "True", "Running", "2"]])
    eventually(lambda: namespace.table("pipepools")[1][:6] == ["shared", "True", "Running", "2", "2", "2"])
    assert "scale the PipePool" in namespace.kubectl("scale", "pipe/orders", "--replicas=2", check=False).stderr
    assert all("penstock.dev/refreshed" in pod["metadata"]["annotations"] for pod in namespace.pods(POOL))

    edited = pipe(traffic.topic, f"{receiver.url}/edited", name="orders", pool="shared")
    namespace.apply(edited)
    namespace.wait_for("orders")
    traffic.flows()
    assert receiver.accepted[-1].path == "/edited"

    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend=true")
    assert namespace.wait_for("orders", "Suspended")["status"]["replicas"] == 0
    eventually(lambda: kafka.members(ours) == {})
    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend-")
    namespace.wait_for("orders")

    del edited["spec"]["pool"]
    namespace.apply(edited)
    assert "pool" not in namespace.wait_for("orders")["status"]
    eventually(lambda: [len(held) for held in kafka.members(ours).values()] == [6])
    traffic.verify(ours)

    assert (namespace.pod_ids(POOL), kafka.members(theirs)) == (pods, neighbours)
    beside.verify(theirs)
    namespace.kubectl("delete", "pipe/neighbour")
    eventually(lambda: kafka.members(theirs) == {})
    assert namespace.pod_ids(POOL) == pods


def test_only_a_secret_that_is_not_yet_mounted_rolls_a_pool_and_a_pipes_trouble_stays_its_own(
    namespace, kafka, serve, receiver
):
    topic, partner = kafka.topic(), serve()
    namespace.apply(pipe(topic, receiver.url, name="steady", pool="shared"))
    namespace.wait_for("steady", "PoolMissing")
    unreachable = {"kafka": {"bootstrapServers": f"{namespace.cluster.node}:{free_port()}"}}
    namespace.apply(
        pool("shared", memoryBudget="1Mi"),
        pipe(topic, with_token(partner.url, "api"), name="partner", pool="shared"),
        pipe(topic, receiver.url, name="lost", pool="shared", source=unreachable),
    )
    namespace.wait_for("partner", "SecretMissing")
    namespace.wait_for("lost", "KafkaUnreachable")
    namespace.wait_for("steady")
    namespace.wait_for("shared", kind="pipepools")
    first = namespace.pod_ids(POOL)

    # The Pipe that cannot reach its Kafka does not hold this rollout up.
    namespace.apply(secret("api", token="first-token", other="second-token"))
    namespace.wait_for("partner")
    [pod] = namespace.pods(POOL)
    second = namespace.pod_ids(POOL)
    assert second != first and pod["spec"]["automountServiceAccountToken"] is False
    kafka.produce(topic, [{"n": 1}])
    assert receiver.wait_for(1) == partner.wait_for(1) == [{"n": 1}]

    namespace.apply(pipe(topic, with_token(partner.url, "api", "other"), name="partner", pool="shared"))
    namespace.wait_for("partner")
    namespace.apply(pipe(topic, with_token(partner.url, "absent"), name="partner", pool="shared"))
    namespace.wait_for("partner", "SecretMissing")
    kafka.produce(topic, [{"n": 2}])
    partner.wait_for(2)
    assert [each.headers["Authorization"] for each in partner.accepted] == ["Bearer first-token", "Bearer second-token"]
    everything = namespace.kubectl("get", "pipes,pipepools,deployments,pods,configmaps,events", "--output=json").stdout
    assert "first-token" not in everything and len(namespace.all("secrets")) == 1

    namespace.apply(pipe(topic, serve().url, name="fourth", pool="shared"))
    namespace.wait_for("fourth")
    namespace.apply(pipe(topic, serve().url, name="fifth", pool="shared"))
    assert "memoryBudget of 1Mi" in condition(namespace.wait_for("fifth", "PoolFull"))["message"]
    namespace.kubectl("delete", "pipe/partner")
    namespace.wait_for("fifth")
    throughout(5, lambda: namespace.pod_ids(POOL) == second)

    namespace.refusal(pool("wrong", pod={"priorityClassName": "system-node-critical"}), "spec.pod.priorityClassName")
    namespace.refusal(pipe(topic, receiver.url, pool="shared", memoryBudget="8Mi"), "set it on PipePool shared")
