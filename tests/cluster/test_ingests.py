"""Apps write through an Ingest's Service while its pods and the broker come and go."""

import contextlib
import json
import threading

import pytest

from harness import eventually, pipe, secret, secret_ref, unique
from harness.brokers import Brokers
from harness.cluster import condition, run, sidecar_of
from harness.ingests import Lines, connect, ingest
from harness.views import VIEW, VIEW_SCHEMAS, read_view

TOKEN = "open-sesame"
PODS = "penstock.dev/ingest=events"


class App(threading.Thread):
    """Sends numbered views for as long as the test runs, and each again until it is acknowledged."""

    def __init__(self, send):
        super().__init__()
        self.send, self.acknowledged, self.stopped = send, [], threading.Event()
        self.start()

    def run(self):
        while not self.stopped.wait(0.1):
            first = len(self.acknowledged)
            views = [{**VIEW, "n": n} for n in range(first + 1, first + 4)]
            with contextlib.suppress(AssertionError, OSError):
                self.send(views)
                self.acknowledged += [view["n"] for view in views]

    def goes_on(self):
        goal = len(self.acknowledged) + 9
        eventually(lambda: len(self.acknowledged) >= goal, "more records are acknowledged")


def with_curl(address, topic):
    def send(views):
        command = ["curl", "-fsS", "--max-time", 20, "-H", f"Authorization: Bearer {TOKEN}", "-d", json.dumps(views)]
        assert json.loads(run(*command, f"http://{address}/topics/{topic}").stdout) == {"accepted": len(views)}

    return send


def over_tcp(address, topic):
    """Keeps its connection until that fails."""
    kept = []

    def send(views):
        lines, sent = kept.pop() if kept else (Lines(address, {"topic": topic, "token": TOKEN}, timeout=20), 0)
        lines.send(*views)
        lines.wait_for_ack(sent + len(views))
        kept.append((lines, sent + len(views)))

    return send


@pytest.fixture
def broker(services_folder, host):
    # A broker that was killed can register again only once its old session has run out.
    broker = Brokers(services_folder / unique("broker"), host, settings={"broker.session.timeout.ms": 15_000})
    yield broker
    broker.stop()


def test_every_acknowledged_record_arrives_through_rollouts_kills_and_a_broker_restart(
    cluster, namespace, broker, registry, receiver, request
):
    topics = {kind: broker.topic(2) for kind in VIEW_SCHEMAS}
    for kind, topic in topics.items():
        registry.register(f"{topic}-value", VIEW_SCHEMAS[kind], kind)
    listed = [
        {"name": it, "schema": {"subject": f"{it}-value"}, "keyExpression": "value.n % 5"} for it in topics.values()
    ]
    kafka, auth = {"bootstrapServers": broker.address}, {"tokens": [secret_ref("apps", "token")]}
    manifest = ingest(*listed, name="events", kafka=kafka, auth=auth, replicas=2)
    reader = pipe(
        list(topics.values()), receiver.url, name="views", source={"kafka": kafka}, map=[{"set": {"on": "topic"}}]
    )
    namespace.apply(secret("apps", token=TOKEN), manifest, reader)
    namespace.wait_for("events", kind="ingests")
    service = namespace.get("services", "events")["spec"]
    assert [port["port"] for port in service["ports"]] == [80, 8090]

    http, tcp = f"{service['clusterIP']}:80", f"{service['clusterIP']}:8090"
    ways = {"AVRO": with_curl(http, topics["AVRO"]), "JSON": with_curl(http, topics["JSON"])}
    apps = {kind: App(send) for kind, send in {**ways, "PROTOBUF": over_tcp(tcp, topics["PROTOBUF"])}.items()}
    request.addfinalizer(lambda: [app.stopped.set() for app in apps.values()])

    def apps_go_on():
        for app in apps.values():
            app.goes_on()

    apps_go_on()
    before = namespace.pod_ids(PODS)
    manifest["spec"]["http"] = {"corsOrigins": ["https://shop.example"]}
    namespace.apply(manifest)
    eventually(lambda: not {pod["metadata"]["uid"] for pod in namespace.all("pods", PODS)} & before)
    namespace.wait_for("events", kind="ingests")
    apps_go_on()

    for pod in namespace.pods(PODS):
        cluster.kill(pod)
    eventually(
        lambda: all(sidecar_of(pod)["restartCount"] and sidecar_of(pod)["ready"] for pod in namespace.pods(PODS))
    )
    apps_go_on()

    broker.kill(1)
    eventually(lambda: condition(namespace.get("ingests", "events"))["reason"].startswith("Kafka"))
    assert all(sidecar_of(pod)["ready"] for pod in namespace.pods(PODS))
    broker.start()
    apps_go_on()
    namespace.wait_for("events", kind="ingests")
    assert namespace.table("ingests")[0] == ["NAME", "READY", "REASON", "PODS", "RATE", "REFUSED", "AGE"]
    eventually(lambda: namespace.get("ingests", "events")["status"].get("refused", "0%") != "0%")

    for app in apps.values():
        app.stopped.set()
        app.join()
    for kind, topic in topics.items():
        acknowledged = set(apps[kind].acknowledged)
        views = [read_view(registry, kind, topic, record) for record in broker.read(topic)]
        assert acknowledged <= {view["n"] for view in views} and all(view["page"] == VIEW["page"] for view in views)
        eventually(lambda: acknowledged <= {it["n"] for it in receiver.records() if it["on"] == topic})  # noqa: B023


def test_an_ingest_is_admitted_scaled_and_held_back_like_a_pipe(namespace, kafka):
    topic = kafka.topic()
    namespace.refusal(ingest({"name": topic, "filter": "value.n >"}), "spec.topics[0].filter")
    namespace.refusal(ingest(topic, auth={}), "spec.auth")
    namespace.refusal(ingest(topic, name="1st"), "names a Service")
    namespace.refusal(ingest(topic, pod={"priorityClassName": "system-node-critical"}), "spec.pod.priorityClassName")

    taken = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "events"}, "spec": {"ports": [{"port": 1}]}}
    namespace.apply(taken, ingest(topic, name="events"))
    namespace.wait_for("events", "NameTaken", kind="ingests")
    namespace.kubectl("delete", "service/events")
    namespace.wait_for("events", kind="ingests")
    [serving] = namespace.pod_ids(PODS)

    namespace.apply(ingest(unique("absent"), name="events"))
    namespace.wait_for("events", "TopicMissing", kind="ingests")
    assert serving in namespace.pod_ids(PODS)
    eventually(lambda: connect(f"{namespace.get('services', 'events')['spec']['clusterIP']}:80", 5)).close()

    namespace.kubectl("scale", "ingest/events", "--replicas=0")
    namespace.wait_for("events", "ScaledToZero", kind="ingests")
    namespace.kubectl("delete", "ingest/events")
    eventually(lambda: not namespace.all("services") and not namespace.all("deployments"))
