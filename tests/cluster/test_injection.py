"""The sidecar inside an application's own pods."""

import json
from pathlib import Path

from harness import eventually, pipe
from harness.cluster import condition, sidecar_of

RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def pod(labels, command="true", **container):
    script = f"trap exit TERM; {command} & wait"
    app = {"name": "app", "image": "localhost/busybox:1", "command": ["/bin/busybox", "sh", "-c", script], **container}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "app", "labels": labels},
        "spec": {"containers": [{**app, "securityContext": RESTRICTED}]},
    }


def application(cluster, receiver, replicas):
    """It passes what comes to its port 8080 on to the receiver, and stops at once when told to."""
    labels = {"app": "billing", "penstock.dev/inject": "orders"}
    relay = pod(labels, f"/bin/busybox nc -ll -p 8080 -e /bin/busybox nc {cluster.node} {receiver.port}")
    template = {"metadata": {"labels": labels}, "spec": relay["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "billing"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "billing"}, "spec": spec}


def test_consumers_scale_with_the_application_and_nothing_is_lost_when_it_stops_first(
    cluster, namespace, kafka, receiver, traffic
):
    sink = {"name": "app", "maxInFlight": 4, "http": {"url": "http://127.0.0.1:8080/orders"}}
    namespace.apply(application(cluster, receiver, replicas=2), pipe(traffic.topic, sink, name="orders"))
    group = namespace.wait_for("orders")["status"]["group"]
    eventually(lambda: [len(held) for held in kafka.members(group).values()] == [3, 3])
    traffic.flows()
    eventually(lambda: namespace.status("orders")["replicas"] == 2)
    eventually(lambda: [each["status"]["phase"] for each in namespace.pods()] == ["Running"] * 2)
    running, _ = namespace.pods("app=billing")
    assert running["spec"]["initContainers"][0]["restartPolicy"] == "Always"
    token = f"/proc/{cluster.process_id(running)}/root/var/run/secrets/kubernetes.io/serviceaccount"
    assert list(Path(token).iterdir()) == []
    assert sidecar_of(running)["restartCount"] == 0

    namespace.kubectl("scale", "deployment/billing", "--replicas=1")
    eventually(lambda: len(namespace.all("pods")) == 1)
    traffic.flows()

    namespace.apply(pipe(traffic.topic, sink, name="orders", filter="offset >= 0"))
    assert "rollout restart" in condition(namespace.wait_for("orders", "RestartNeeded"))["message"]
    traffic.flows()
    namespace.kubectl("rollout", "restart", "deployment/billing")
    namespace.wait_for("orders")

    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend=true")
    namespace.wait_for("orders", "RestartNeeded")
    namespace.kubectl("rollout", "restart", "deployment/billing")
    assert namespace.wait_for("orders", "Suspended")["status"]["replicas"] == 0
    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend-")
    assert "given no sidecar" in condition(namespace.wait_for("orders", "RestartNeeded"))["message"]
    assert ("Warning", "NoSidecar") in namespace.events("orders")
    namespace.kubectl("rollout", "restart", "deployment/billing")
    namespace.wait_for("orders")
    # The application may take a record and stop before it answers.
    traffic.verify(group, duplicates=True)


def test_only_a_pod_that_opts_in_is_touched(namespace):
    def admitted(manifest):
        # While the webhook is slow to answer, a pod that opts in is refused.
        return json.loads(eventually(lambda: namespace.apply(manifest, flags=("--dry-run=server", "-ojson"))).stdout)

    opted = {"penstock.dev/inject": "orders"}
    namespace.refusal(pod(opted), "names Pipe orders, which this namespace lacks")
    namespace.apply(pipe("orders", "http://localhost:8080", name="orders"))
    namespace.wait_for("orders", "WaitingForPods")
    assert "initContainers" not in admitted(pod({"app": "other"}))["spec"]

    injected = admitted(pod(opted))
    assert [container["name"] for container in injected["spec"]["initContainers"]] == ["penstock"]
    copied = {**pod(injected["metadata"]["labels"]), "spec": injected["spec"]}
    assert admitted(copied)["spec"] == injected["spec"]

    clashing = pod(opted, ports=[{"containerPort": 9774}])
    namespace.refusal(clashing, "penstock.dev/port")
    clashing["metadata"]["annotations"] = {"penstock.dev/port": "9000"}
    assert "--listen=0.0.0.0:9000" in admitted(clashing)["spec"]["initContainers"][0]["args"]

    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend=true")
    namespace.wait_for("orders", "Suspended")
    eventually(lambda: "initContainers" not in admitted(pod(opted))["spec"])


def test_a_jobs_pipe_is_ready_between_runs(namespace, kafka):
    namespace.apply(pipe(kafka.topic(), "http://localhost:8080", name="orders"))
    namespace.wait_for("orders", "WaitingForPods")
    labels = {"penstock.dev/inject": "orders"}
    spec = {**pod(labels, "/bin/busybox sleep 2")["spec"], "restartPolicy": "Never"}
    job = {"template": {"metadata": {"labels": labels}, "spec": spec}, "ttlSecondsAfterFinished": 0}
    namespace.apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "nightly"}, "spec": job})
    assert condition(namespace.wait_for("orders", "BetweenRuns"))["status"] == "True"
