"""From `helm install` and `kubectl apply` to records at a receiver, and back to nothing."""

import json
import os
import signal

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness import PATIENCE, Record, eventually, pipe, secret, secret_ref, throughout
from harness.cluster import condition

ORDER = {"type": "record", "name": "Order", "fields": [{"name": "total", "type": "long"}]}


def names(resources):
    return sorted(resource["metadata"]["name"] for resource in resources)


def test_a_pipe_delivers_avro_and_json_rolls_when_edited_and_leaves_nothing(namespace, kafka, registry, serve):
    topic, first, second = kafka.topic(), serve(), serve()
    serialize = AvroSerializer(SchemaRegistryClient({"url": registry.url}), json.dumps(ORDER))
    avro = serialize({"total": 1}, SerializationContext(topic, MessageField.VALUE))
    kafka.produce(topic, [Record(avro, key="k"), Record({"total": 2}, key="k")])

    namespace.apply(pipe(topic, first.url, name="orders", pod={"disruptionBudget": {"maxUnavailable": 1}}))
    namespace.kubectl("wait", "--for=condition=Ready", "pipe/orders", f"--timeout={PATIENCE}s")
    assert first.wait_for(2) == [{"total": 1}, {"total": 2}]
    kafka.wait_until_committed(f"penstock.{namespace.name}.orders", topic)
    before = names(namespace.pods())

    namespace.apply(pipe(topic, second.url, name="orders"))
    namespace.wait_for("orders")
    eventually(lambda: not set(before) & set(names(namespace.all("pods"))))
    kafka.produce(topic, [{"total": 3}])
    assert second.wait_for(1) == [{"total": 3}]
    assert first.count() == 2
    eventually(lambda: len(namespace.all("configmaps", "penstock.dev/pipe")) == 1)
    eventually(lambda: namespace.all("poddisruptionbudgets") == [])

    namespace.kubectl("delete", "pipe/orders")
    kinds = ["deployments", "replicasets", "pods", "configmaps", "secrets", "services"]
    left = lambda: [name for kind in kinds for name in names(namespace.all(kind))]  # noqa: E731
    eventually(lambda: left() == ["kube-root-ca.crt"])


def test_a_401_shows_in_kubectl_get_and_clears_when_the_secret_is_mended(namespace, kafka, serve):
    topic = kafka.topic()
    receiver = serve(lambda request: 200 if request.headers["Authorization"] == "Bearer right-token" else 401)
    sink = {"name": "partner", "http": {"url": receiver.url, "auth": {"bearer": {"token": secret_ref("api", "token")}}}}

    namespace.apply(pipe(topic, sink, name="orders"))
    assert "no Secret api" in condition(namespace.wait_for("orders", "SecretMissing"))["message"]
    namespace.apply(secret("api", token="wrong-token"))
    namespace.wait_for("orders")
    pods = names(namespace.pods())

    kafka.produce(topic, [{"n": 1}])
    stuck = namespace.wait_for("orders", "SinkUnauthorized")["status"]["stuck"][0]
    assert (stuck["sink"], stuck["class"]) == ("partner", "Misconfiguration")
    assert "auth" in stuck["fix"] and stuck["since"]
    eventually(lambda: namespace.status("orders").get("lag") == 1)
    eventually(lambda: namespace.table("pipes")[1][:6] == ["orders", "False", "SinkUnauthorized", "1", "1", "0"])
    assert namespace.table("pipes")[0] == ["NAME", "READY", "REASON", "PODS", "LAG", "RATE", "AGE"]

    namespace.apply(secret("api", token="right-token"))
    assert "stuck" not in namespace.wait_for("orders")["status"]
    assert receiver.wait_for(1) == [{"n": 1}]
    assert names(namespace.pods()) == pods
    eventually(lambda: {("Warning", "SinkUnauthorized"), ("Normal", "Running")} <= set(namespace.events("orders")))
    everything = namespace.kubectl("get", "pipes,deployments,pods,configmaps,events", "--output=json").stdout
    assert "wrong-token" not in everything and "right-token" not in everything


def test_status_counts_formats_dead_letters_and_quality_and_then_rests(namespace, kafka, registry, receiver):
    topic, dead = kafka.topic(), kafka.topic()
    kafka.produce(topic, [registry.avro(ORDER)({"total": 1}), {"total": 2}, {"total": 3}, {"total": 0}, b"\xff"])
    quality = [{"name": "paid", "expect": "value.total > 0"}]
    namespace.apply(pipe(topic, receiver.url, name="orders", quality=quality, deadLetter={"topic": dead}))

    def comes_to_rest():
        """The rate is 0 before it rises too, so the right numbers alone are not yet the last ones."""
        resource = namespace.get("pipes", "orders")
        status = resource["status"]
        assert [status.get(name) for name in ("delivered", "deadLetters", "lag", "rate")] == [4, 1, 0, 0]
        assert condition(resource)["status"] == "True"
        throughout(22, lambda: namespace.get("pipes", "orders") == resource, "an idle Pipe is not written to")
        return resource

    resting = eventually(comes_to_rest)
    formats = {name.lower(): count for name, count in resting["status"]["formats"].items()}
    assert (formats["avro"], formats["json"]) == (1, 3)
    assert resting["status"]["quality"] == [{"name": "paid", "passed": 3, "failed": 1, "passRate": "75%"}]


def test_a_frozen_sidecar_is_named_and_delays_no_other_pipe(cluster, namespace, kafka, receiver):
    namespace.apply(pipe(kafka.topic(), receiver.url, name="frozen"))
    namespace.wait_for("frozen")
    process = cluster.process_id(namespace.pods()[0])
    os.kill(process, signal.SIGSTOP)
    namespace.apply(pipe("orders", receiver.url, name="other", replicas=0))
    namespace.wait_for("other", "ScaledToZero")
    assert condition(namespace.wait_for("frozen", "StatusUnavailable"))["status"] == "Unknown"
    os.kill(process, signal.SIGCONT)
    namespace.wait_for("frozen")
