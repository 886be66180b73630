"""What `kubectl apply` refuses, and what one team's Pipe can and cannot do to another's."""

from harness import PATIENCE, eventually, pipe, secret, secret_ref, throughout, unique
from harness.cluster import CERTIFICATE_SECONDS, GROUPS, OPERATOR_NAMESPACE, condition

URL = "http://receiver/orders"


def test_a_wrong_pipe_is_refused_with_its_field(namespace):
    both = {"name": "out", "http": {"url": URL}, "kafka": {"topic": "copy"}}
    refusals = {
        # By the CRD alone.
        "spec.sinks[0]: Invalid value": pipe("orders", both),
        "spec.sinks[1]: Duplicate value": pipe("orders", URL, URL),
        "set exactly one of skip, replay, redrive": pipe("orders", URL, requests=[{"id": "a"}]),
        "spec.replicas": pipe("orders", URL, replicas=-1),
        'unknown field "spec.filtre"': pipe("orders", URL, filtre="true"),
        'unknown field "spec.pod.image"': pipe("orders", URL, pod={"image": "other"}),
        'unknown field "spec.pod.securityContext"': pipe("orders", URL, pod={"securityContext": {"runAsUser": 0}}),
        'Unsupported value: "LD_PRELOAD"': pipe("orders", URL, pod={"env": [{"name": "LD_PRELOAD", "value": "x"}]}),
        "spec.pod.volumeClaims[0]": pipe("orders", URL, pod={"volumeClaims": ["../usr/lib"]}),
        # By the webhook.
        "spec.filter": pipe("orders", URL, filter="offset >"),
        "spec.source.startAt": pipe("orders", URL, source={"startAt": "yesterday"}),
        "no connection `defualt`": pipe("orders", URL, source={"connection": "defualt"}),
        "spec.pod.priorityClassName": pipe("orders", URL, pod={"priorityClassName": "system-node-critical"}),
    }
    for expected, manifest in refusals.items():
        namespace.refusal(manifest, expected)
    eventually(lambda: "CEL" in namespace.kubectl("explain", "pipe.spec.filter").stdout)


def test_the_webhook_answers_throughout_a_certificates_whole_life(cluster, namespace):
    configuration = f"{GROUPS['validatingwebhookconfigurations']}/validatingwebhookconfigurations"
    wrong = {**pipe("orders", URL, filter="offset >"), "metadata": {"name": "wrong"}}

    def webhook():
        return cluster.call("GET", f"{configuration}/penstock.{OPERATOR_NAMESPACE}")["webhooks"][0]

    def certificate_is_not_rejected():
        """A call that fails admits the Pipe: at once for a bad certificate, and after the timeout for a slow pod."""
        answer = cluster.attempt("POST", namespace.path("pipes"), json=wrong, params={"dryRun": "All"})
        return answer.elapsed.total_seconds() >= first["timeoutSeconds"] if answer.ok else "spec.filter" in answer.text

    first = webhook()
    throughout(CERTIFICATE_SECONDS + 5, certificate_is_not_rejected, pause=1)
    namespace.refusal(wrong, "spec.filter")
    assert webhook()["clientConfig"]["caBundle"] != first["clientConfig"]["caBundle"]


def test_a_pipe_takes_neither_anothers_secret_nor_anothers_object(cluster, namespace):
    neighbour = cluster.namespace(unique("neighbour"))
    neighbour.apply(secret("api", token="theirs"))
    sink = {"name": "out", "http": {"url": URL, "auth": {"bearer": {"token": secret_ref("api", "token")}}}}
    namespace.kubectl("create", "deployment", "taken-pipe", "--image=localhost/busybox:1", "--replicas=0")
    theirs = namespace.get("deployments", "taken-pipe")

    namespace.apply(pipe("orders", sink, name="borrower"), pipe("orders", URL, name="taken", replicas=0))
    namespace.wait_for("borrower", "SecretMissing")
    assert "Deployment taken-pipe" in condition(namespace.wait_for("taken", "NameTaken"))["message"]
    [untouched] = namespace.all("deployments")
    assert untouched["spec"] == theirs["spec"] and "ownerReferences" not in untouched["metadata"]
    namespace.kubectl("delete", "deployment/taken-pipe")
    namespace.wait_for("taken", "ScaledToZero")

    operator = f"--as=system:serviceaccount:{OPERATOR_NAMESPACE}:penstock"
    for verb, kind in [("list", "secrets"), ("watch", "secrets"), ("create", "pods"), ("patch", "pipes")]:
        assert namespace.kubectl("auth", "can-i", verb, kind, operator, check=False).stdout.strip() == "no"


def test_the_longest_name_runs_and_its_namespace_is_deleted_without_hanging(cluster, release, kafka, receiver):
    namespace, topic = cluster.namespace(unique("brief")), kafka.topic()
    name = ".".join(["a" * 62] * 4) + ".z"
    kafka.produce(topic, [{"n": 1}])
    namespace.apply(pipe(topic, receiver.url, name=name))
    namespace.wait_for(name)
    assert receiver.wait_for(1) == [{"n": 1}]
    eventually(lambda: ("Normal", "Running") in namespace.events(name))
    namespace.kubectl("delete", "namespace", namespace.name, f"--timeout={PATIENCE}s")
