"""Scaling, suspending and mending a Pipe with `kubectl` alone."""

import json

import pyarrow.parquet

from harness import eventually, pipe, secret, secret_ref, throughout
from harness.cluster import condition


def test_scaling_1_3_1_and_suspending_under_load_lose_and_repeat_nothing(namespace, kafka, receiver, traffic):
    manifest = pipe(traffic.topic, receiver.url, name="orders")
    namespace.apply(manifest)
    group = namespace.wait_for("orders")["status"]["group"]
    [first] = namespace.pods()

    namespace.kubectl("scale", "pipe/orders", "--replicas=3")
    # What a GitOps tool does on every sync.
    namespace.apply(manifest, flags=("--server-side", "--field-manager=gitops"))
    namespace.wait_for("orders")
    eventually(lambda: [len(held) for held in kafka.members(group).values()] == [2, 2, 2])
    scale = namespace.get("pipes", "orders/scale")
    assert (scale["spec"]["replicas"], scale["status"]["replicas"]) == (3, 3)
    assert len(namespace.pods(scale["status"]["selector"])) == 3
    assert first["metadata"]["uid"] in [pod["metadata"]["uid"] for pod in namespace.pods()], "scaling replaces no pod"
    traffic.flows()

    namespace.kubectl("scale", "pipe/orders", "--replicas=1")
    eventually(lambda: len(namespace.all("pods")) == 1)
    traffic.flows()

    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend=true")
    namespace.apply(manifest, flags=("--server-side", "--field-manager=gitops"))
    namespace.wait_for("orders", "Suspended")
    delivered = receiver.count()
    assert [pod for pod in namespace.all("pods") if pod["status"]["phase"] != "Succeeded"] == []
    throughout(2, lambda: receiver.count() == delivered)
    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend-")
    traffic.verify(group)


def test_a_stuck_record_is_skipped_and_dead_letters_are_redriven_by_manifest(namespace, kafka, serve):
    topic, dead = kafka.topic(), kafka.topic()
    receiver = serve(lambda request: 422 if request.json()["bad"] else 200)
    kafka.produce(topic, [b"\xff", {"bad": False}])
    namespace.apply(pipe(topic, receiver.url, name="orders"))
    [stuck] = eventually(lambda: [e for e in namespace.status("orders").get("stuck", []) if e["class"] == "BadRecord"])
    assert stuck["record"] == {"topic": topic, "partition": 0, "offset": 0}

    def request(*requests):
        namespace.apply(pipe(topic, receiver.url, name="orders", requests=requests, **more))
        states = lambda: [each["state"] for each in namespace.status("orders").get("requests", [])]  # noqa: E731
        eventually(lambda: states() == ["Succeeded"] * len(requests))
        namespace.wait_for("orders")

    skip, more = {"id": "skip-1", "skip": stuck["record"]}, {"deadLetter": {"topic": dead}}
    request(skip)
    assert receiver.wait_for(1) == [{"bad": False}]
    kafka.produce(topic, [{"bad": True}])
    assert [letter.value for letter in kafka.wait_for(dead, 1)] == [b'{"bad": true}']

    receiver.answer = lambda _: 200
    request(skip, {"id": "redrive-1", "redrive": {}})
    assert receiver.records() == [{"bad": False}, {"bad": True}]
    eventually(lambda: namespace.events("orders").count(("Normal", "RequestSucceeded")) == 2)
    files = lambda: [each["data"]["pipe.json"] for each in namespace.all("configmaps", "penstock.dev/pipe")]  # noqa: E731
    eventually(lambda: ["requests" in json.loads(file)["spec"] for file in files()] == [False])


def test_pod_settings_reach_the_pod_and_what_keeps_it_from_starting_is_named(cluster, namespace, kafka, receiver):
    settings = {
        "serviceAccountName": "orders",
        "resources": {"requests": {"cpu": "20m"}, "limits": {"cpu": 2}},
        "nodeSelector": {"disk": "none"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}],
        "disruptionBudget": {"minAvailable": 1},
    }
    topic = kafka.topic()
    namespace.apply(pipe(topic, receiver.url, name="orders", pod=settings))
    assert "serviceaccount" in condition(namespace.wait_for("orders", "PodsRefused"))["message"]
    namespace.kubectl("create", "serviceaccount", "orders")
    assert "selector" in condition(namespace.wait_for("orders", "Unschedulable"))["message"]

    namespace.apply(
        pipe(topic, receiver.url, name="orders", pod={**settings, "nodeSelector": {"kubernetes.io/os": "linux"}})
    )
    namespace.wait_for("orders")
    [pod] = namespace.pods()
    [container] = pod["spec"]["containers"]
    assert pod["spec"]["serviceAccountName"] == "orders" and settings["tolerations"][0] in pod["spec"]["tolerations"]
    assert container["resources"] == {
        "requests": {"cpu": "20m", "memory": "96Mi"},
        "limits": {"cpu": "2", "memory": "288Mi"},
    }
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/etc/penstock"]
    eventually(lambda: namespace.get("poddisruptionbudgets", "orders-pipe")["status"]["currentHealthy"] == 1)

    namespace.kubectl("set", "image", "deployment/orders-pipe", "penstock=localhost/busybox:1")
    template = lambda: namespace.get("deployments", "orders-pipe")["spec"]["template"]  # noqa: E731
    eventually(lambda: template()["spec"]["containers"][0]["image"] == container["image"], "the edit is undone")


def test_aws_credentials_come_from_a_secret_and_follow_its_rotation(namespace, kafka, serve):
    topic, queue = kafka.topic(), serve(lambda _: 503)
    env = [
        {"name": "AWS_ACCESS_KEY_ID", "valueFrom": secret_ref("aws", "id")},
        {"name": "AWS_SECRET_ACCESS_KEY", "valueFrom": secret_ref("aws", "key")},
        {"name": "AWS_REGION", "value": "us-east-1"},
        {"name": "AWS_EC2_METADATA_DISABLED", "value": "true"},
    ]
    sink = {"name": "queue", "sqs": {"queueUrl": f"{queue.url}/111122223333/orders", "endpoint": queue.url}}
    kafka.produce(topic, [{"n": 1}])
    for key_id in ("FIRSTKEY", "SECONDKEY"):
        namespace.apply(secret("aws", id=key_id, key="made-up"), pipe(topic, sink, name="orders", pod={"env": env}))
        signed = lambda key_id=key_id: any(key_id in each.headers["Authorization"] for each in queue.requests)  # noqa: E731
        eventually(signed, f"a request is signed with {key_id}")


def test_parquet_files_land_on_a_claimed_volume(namespace, kafka, tmp_path):
    topic, size = kafka.topic(), {"storage": "1Gi"}
    volume = {"capacity": size, "accessModes": ["ReadWriteOnce"], "local": {"path": str(tmp_path)}}
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [anywhere]}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "volumeName": namespace.name}
    sink = {"name": "lake", "parquet": {"url": "file:///mnt/lake/orders", "maxFileAge": "1s"}}
    kafka.produce(topic, [{"n": 1}, {"n": 2}])
    namespace.refusal(pipe(topic, sink), "volumeClaims")

    namespace.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace.name}, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "lake"}, "spec": claim},
        pipe(topic, sink, name="orders", pod={"volumeClaims": ["lake"]}),
    )
    kafka.wait_until_committed(namespace.wait_for("orders")["status"]["group"], topic)
    assert sum(pyarrow.parquet.read_metadata(file).num_rows for file in tmp_path.rglob("*.parquet")) == 2
