"""The chart's values, and the files that it ships for other products."""

import json
import re

import pytest
import requests
import yaml

from harness import eventually, pipe
from harness.cluster import CHART, run
from harness.ingests import ingest


def template(*settings):
    return run(
        "helm",
        "template",
        "penstock",
        CHART,
        *[f"--set={each}" for each in ["image.repository=penstock", *settings]],
        check=False,
    )


def test_a_misspelled_value_is_refused():
    for setting in ["operator.replica=1", "connections.default.kafka.bootstrapServer=kafka:9092"]:
        refusal = template(setting)
        assert refusal.returncode != 0 and setting.split("=")[0].split(".")[-1] in refusal.stderr


def test_an_image_that_no_node_could_pull_is_refused():
    assert "put that in image.tag" in template("image.repository=registry.example/penstock:0.2").stderr
    assert "after a tag" in template("image.tag=sha256:abcd").stderr
    pinned = template("image.repository=registry.example:5000/penstock", "image.tag=0.2@sha256:abcd")
    assert 'image: "registry.example:5000/penstock:0.2@sha256:abcd"' in pinned.stdout


def test_a_proxy_reaches_the_operator_and_the_pipes_and_holds_no_password():
    def proxy_variables(*settings):
        documents = {each["kind"]: each for each in yaml.safe_load_all(template(*settings).stdout) if each}
        [operator] = documents["Deployment"]["spec"]["template"]["spec"]["containers"]
        own = {each["name"]: each["value"] for each in operator["env"] if each["name"].endswith("_PROXY")}
        assert json.loads(documents["ConfigMap"]["data"]["pods.json"])["env"] == own
        return own

    assert proxy_variables() == {}
    assert proxy_variables("proxy.https=http://proxy:3128", "proxy.noProxy={corp.example,10.0.0.0/8}") == {
        "HTTPS_PROXY": "http://proxy:3128",
        "NO_PROXY": "localhost,127.0.0.0/8,169.254.0.0/16,metadata.google.internal,.svc,.cluster.local,"
        "corp.example,10.0.0.0/8",
    }
    assert template("proxy.https=http://ann:secret@proxy:3128").returncode != 0


def test_a_changing_reason_does_not_restart_an_alerts_wait():
    [group] = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"]
    kept = [re.findall(r"by \((.*?)\)", rule["expr"]) for rule in group["rules"] if "_ready" in rule["expr"]]
    assert kept == [[f"namespace, {kind}"] for kind in ("pipe", "pool", "ingest", "policy")]


def test_monitoring_is_optional_and_reads_only_metrics_that_exist(cluster, namespace, kafka, receiver):
    def kinds(done):
        return {document["kind"] for document in yaml.safe_load_all(done.stdout) if document}

    monitored = template("monitoring.podMonitor=true", "monitoring.alerts=true", "monitoring.dashboard=true")
    assert kinds(monitored) - kinds(template()) == {"PodMonitor", "PrometheusRule"}

    topic = kafka.topic()
    kafka.produce(topic, [b"\xff"])
    quality, dead = [{"name": "any", "expect": "true"}], {"topic": kafka.topic()}
    namespace.apply(
        pipe(topic, receiver.url, name="orders", quality=quality, deadLetter=dead), ingest(topic, name="events")
    )
    namespace.wait_for("orders")
    namespace.wait_for("events", kind="ingests")
    service = namespace.get("services", "events")["spec"]
    port = next(each["port"] for each in service["ports"] if each["name"] == "http")
    eventually(
        lambda: requests.post(f"http://{service['clusterIP']}:{port}/topics/{topic}", json={"n": 1}, timeout=30).ok
    )
    receiver.wait_for(1)
    files = (CHART / "files/alerts.yaml").read_text() + (CHART / "files/dashboard.json").read_text()
    # The gauges of policies and pools exist only while one does.
    used = set(re.findall(r"penstock_\w+", files)) - {"penstock_policy_ready", "penstock_pool_ready"}

    def all_are_served():
        served = "".join(cluster.metrics(pod) for pod in [*namespace.pods(), cluster.leader()])
        assert used - set(re.findall(r"^penstock_\w+", served, re.M)) == set()
        return True

    eventually(all_are_served)


@pytest.mark.parametrize(
    ("generation", "conditions", "health"),
    [
        (2, '{type="Ready", status="True"}', "Progressing"),
        (1, "", "Progressing"),
        (1, '{type="Ready", status="True"}', "Healthy"),
        (1, '{type="Ready", status="False"}, {type="Reconciling", status="True"}', "Progressing"),
        (1, '{type="Ready", status="False", reason="Suspended"}', "Suspended"),
        (1, '{type="Ready", status="False", reason="SinkUnauthorized"}', "Degraded"),
    ],
)
def test_argo_cd_reads_the_conditions(generation, conditions, health):
    resource = f"{{metadata={{generation={generation}}}, status={{observedGeneration=1, conditions={{{conditions}}}}}}}"
    script = f"obj = {resource}; print(dofile({json.dumps(str(CHART / 'files/argocd-health.lua'))}).status)"
    assert run("lua5.1", "-e", script).stdout.strip() == health
