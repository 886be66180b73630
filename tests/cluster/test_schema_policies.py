"""SchemaPolicies against a real registry, with running Pipes as their readers."""

import base64
import json
import re
from collections import Counter

import requests

from harness import PATIENCE, Reply, eventually, pipe, secret, secret_ref, throughout, unique
from harness.cluster import condition
from harness.ingests import ingest

POLICIES = "schemapolicies"
# How many policies the operator puts to one registry at a time.
AT_ONCE = 4
TOTAL = {"name": "total", "type": "long"}
EMAIL = {"name": "email", "type": "string", "default": ""}
NOTE = {"name": "note", "type": "string", "default": ""}
WITHOUT_DEFAULT = {"name": "country", "type": "string"}


def record(*fields, name="Order"):
    return {"type": "record", "name": name, "namespace": "shop", "fields": list(fields)}


def policy(name, *subjects, **spec):
    return {
        "apiVersion": "penstock.dev/v1alpha1",
        "kind": "SchemaPolicy",
        "metadata": {"name": name},
        "spec": {"owner": {"team": "checkout"}, "compatibility": "BACKWARD", "subjects": list(subjects), **spec},
    }


def subject(name, schema, **more):
    return {"name": name, "schema": json.dumps(schema), **more}


def versions(registry, name):
    return registry.call("GET", f"/subjects/{name}/versions")


def level(registry, name):
    return registry.call("GET", f"/config/{name}")["compatibilityLevel"]


def test_policies_converge_in_any_order_and_drift_is_mended_or_reported(cluster, namespace, registry):
    orders, money, spare = f"{unique('orders')}-value", unique("money"), unique("spare")
    user = subject(
        orders,
        record({"name": "price", "type": "shop.Money"}),
        references=[{"name": "shop.Money", "subject": money}],
        consumers=[{"name": "billing", "fields": ["price.total"]}],
    )
    namespace.apply_warned(policy("orders", user), "held as WaitingForReferences")
    namespace.wait_for("orders", "WaitingForReferences", POLICIES)
    namespace.apply(policy("money", subject(money, record(TOTAL, name="Money")), compatibility="FULL"))
    namespace.apply(policy("spare", subject(spare, record(TOTAL))))
    namespace.kubectl("wait", "--for=condition=Ready", "schemapolicies", "--all", f"--timeout={PATIENCE}s")

    latest = registry.call("GET", f"/subjects/{orders}/versions/latest")
    assert latest["references"] == [{"name": "shop.Money", "subject": money, "version": 1}]
    assert namespace.get(POLICIES, "orders")["status"]["subjects"] == [
        {"name": orders, "id": latest["id"], "version": 1, "readers": ["consumer billing"]}
    ]
    assert (level(registry, orders), level(registry, money)) == ("BACKWARD", "FULL")
    rows = [row[:4] for row in namespace.table(POLICIES)]
    assert rows[::2] == [["NAME", "READY", "REASON", "OWNER"], ["orders", "True", "Registered", "checkout"]]
    ready = f'penstock_policy_ready{{namespace="{namespace.name}",policy="orders",reason="Registered"}} 1'
    eventually(lambda: ready in cluster.metrics(cluster.leader()))
    eventually(lambda: ("Normal", "Registered") in namespace.events("orders"))

    registry.call("PUT", f"/config/{orders}", {"compatibility": "NONE"})
    registry.register(money, record(TOTAL, NOTE, name="Money"))
    registry.call("DELETE", f"/subjects/{spare}")
    drifted = namespace.wait_for("money", "Drifted", POLICIES)
    assert drifted["status"]["subjects"][0]["version"] == 2
    eventually(lambda: level(registry, orders) == "BACKWARD")
    eventually(lambda: versions(registry, spare))
    assert versions(registry, money) == [1, 2]


def test_an_incompatible_policy_leaves_the_registry_untouched(cluster, namespace, registry, serve):
    def guard(request):
        if request.headers.get("Authorization") != "Basic " + base64.b64encode(b"checkout:right-password").decode():
            return 401
        headers = {"Content-Type": "application/json"}
        reply = requests.request(request.method, registry.url + request.path, data=request.body, headers=headers)
        return Reply(reply.status_code, reply.content)

    private, known, fresh = serve(guard), unique("known"), unique("fresh")
    cluster.expose("private", private.port)
    registry.register(known, record(TOTAL))
    subjects = [subject(fresh, record(TOTAL, name="Fresh")), subject(known, record(TOTAL, WITHOUT_DEFAULT))]
    assert "country" in namespace.refusal(policy("orders", *subjects), "Incompatible")

    # Without credentials the webhook cannot judge it, so it gets through to the controller.
    neighbour = cluster.namespace(unique("neighbour"))
    neighbour.apply(secret("registry", username="checkout", password="right-password"))
    namespace.apply_warned(policy("orders", *subjects, connection="private"), "not checked yet")
    namespace.wait_for("orders", "SecretMissing", POLICIES)
    namespace.apply(secret("registry", username="checkout", password="wrong-password"))
    namespace.wait_for("orders", "RegistryUnauthorized", POLICIES)
    namespace.apply(secret("registry", username="checkout", password="right-password"))
    refused = namespace.wait_for("orders", "Incompatible", POLICIES)
    assert "country" in condition(refused, "Stalled")["message"]
    reasons = {each["name"]: each.get("reason") for each in refused["status"]["subjects"]}
    assert reasons == {fresh: None, known: "Incompatible"}
    assert versions(registry, known) == [1] and level(registry, known) == "NONE"
    assert fresh not in registry.call("GET", "/subjects")
    # A lookup and a test of compatibility are POSTs too.
    asks = re.compile(r"GET .*|POST /compatibility/.*|POST /subjects/[^/]*")
    assert [each.path for each in private.requests if not asks.fullmatch(f"{each.method} {each.path}")] == []
    assert "-password" not in namespace.kubectl("get", "schemapolicies,events", "--output=json").stdout

    namespace.apply(policy("orders", subjects[0], subject(known, record(TOTAL, NOTE)), connection="private"))
    namespace.wait_for("orders", "Registered", POLICIES)
    assert (versions(registry, known), versions(registry, fresh)) == ([1, 2], [1])


def test_a_wrong_policy_is_refused_with_its_field(namespace):
    name = unique("subject")
    sound = subject(name, record(TOTAL))
    ownerless = policy("orders", sound)
    del ownerless["spec"]["owner"]
    refusals = {
        "penstock render": policy("orders", {"name": name, "schemaFile": "orders.avsc"}),
        "spec.subjects[1]: Duplicate value": policy("orders", sound, sound),
        'Unsupported value: "backwards"': policy("orders", sound, compatibility="backwards"),
        "spec.subjects[0].schema": policy("orders", {"name": name, "schema": "{"}),
        "no connection `defualt`": policy("orders", sound, connection="defualt"),
        "owner": ownerless,
    }
    for expected, manifest in refusals.items():
        namespace.refusal(manifest, expected)


def test_a_change_that_would_break_a_running_pipe_waits_for_it(namespace, kafka, registry, receiver):
    topic = kafka.topic()
    name = f"{topic}-value"

    def partner(filter, **spec):
        return pipe(topic, receiver.url, name="partner", filter=filter, tombstones="Skip", **spec)

    namespace.apply(partner("value.email != ''"), policy("orders", subject(name, record(TOTAL, EMAIL))))
    namespace.wait_for("partner")
    readers = lambda: namespace.wait_for("orders", "Registered", POLICIES)["status"]["subjects"][0].get("readers")  # noqa: E731
    eventually(lambda: readers() == [f"Pipe {namespace.name}/partner"])

    warning = namespace.apply_warned(policy("orders", subject(name, record(TOTAL))), "held as WaitingForReaders")
    message = condition(namespace.wait_for("orders", "WaitingForReaders", POLICIES))["message"]
    for said in (warning, message):
        assert f"Pipe {namespace.name}/partner" in said and "value.email != ''" in said

    # This edit cannot roll out, so the pod still reads the field.
    env = [{"name": "AWS_REGION", "valueFrom": secret_ref("absent", "region")}]
    namespace.apply(partner("value.total > 0", pod={"env": env}))
    namespace.wait_for("partner", "SecretMissing")
    throughout(4, lambda: versions(registry, name) == [1])

    namespace.apply(partner("value.total > 0"))
    [registered] = namespace.wait_for("orders", "Registered", POLICIES)["status"]["subjects"]
    assert (registered["version"], versions(registry, name)) == (2, [1, 2])


def test_a_change_that_would_refuse_what_apps_send_waits_for_their_ingest(namespace, registry):
    name = f"{unique('orders')}-value"

    def apps(**rules):
        return ingest({"name": "orders", "schema": {"subject": name}, **rules}, name="apps", replicas=0)

    namespace.apply(apps(), policy("orders", subject(name, record(TOTAL, EMAIL))))
    namespace.wait_for("orders", "Registered", POLICIES)

    namespace.apply_warned(policy("orders", subject(name, record(TOTAL))), "held as WaitingForReaders")
    message = condition(namespace.wait_for("orders", "WaitingForReaders", POLICIES))["message"]
    assert f"Ingest {namespace.name}/apps" in message and "email" in message
    assert versions(registry, name) == [1]

    namespace.apply(apps(map=[{"remove": ["email"]}]))
    namespace.wait_for("orders", "Registered", POLICIES)
    assert versions(registry, name) == [1, 2]


def test_a_change_waits_for_a_consumer_in_another_namespace(cluster, namespace, registry):
    name = f"{unique('orders')}-value"
    namespace.apply(policy("orders", subject(name, record(TOTAL, EMAIL))))
    billing = cluster.namespace(unique("billing"))
    billing.apply(policy("reads", consumes=[{"subject": name, "name": "invoices", "fields": ["email"]}]))
    billing.wait_for("reads", "Registered", POLICIES)
    readers = lambda: namespace.wait_for("orders", "Registered", POLICIES)["status"]["subjects"][0].get("readers")  # noqa: E731
    eventually(lambda: readers() == ["consumer invoices"])

    namespace.apply_warned(policy("orders", subject(name, record(TOTAL))), "held as WaitingForReaders")
    assert "consumer invoices" in condition(namespace.wait_for("orders", "WaitingForReaders", POLICIES))["message"]
    assert versions(registry, name) == [1]

    billing.kubectl("delete", "schemapolicy/reads")
    namespace.wait_for("orders", "Registered", POLICIES)
    assert versions(registry, name) == [1, 2]


def test_the_older_policy_keeps_a_subject_and_deleting_it_deletes_nothing(namespace, registry):
    name = unique("subject")
    namespace.apply(policy("first", subject(name, record(TOTAL))))
    namespace.wait_for("first", "Registered", POLICIES)
    namespace.apply_warned(policy("second", subject(name, record(TOTAL, NOTE))), "held as Conflict")
    [claimed] = namespace.wait_for("second", "Conflict", POLICIES)["status"]["subjects"]
    assert f"{namespace.name}/first" in claimed["message"]
    assert versions(registry, name) == [1]

    namespace.kubectl("delete", "schemapolicy/first")
    namespace.wait_for("second", "Registered", POLICIES)
    namespace.kubectl("delete", "schemapolicy/second")
    throughout(2, lambda: versions(registry, name) == [1, 2])


def test_a_registry_that_hangs_delays_no_other_policy_or_pipe(cluster, namespace, receiver):
    def reasons():
        return Counter(condition(each).get("reason") for each in namespace.all(POLICIES))

    receiver.answer = receiver.hang
    cluster.expose("hanging", receiver.port)
    stuck = [policy(f"stuck-{n}", subject(unique("subject"), "long"), connection="hanging") for n in range(40)]
    warnings = lambda: namespace.create_together(POLICIES, stuck, len(stuck), dryRun="All")  # noqa: E731
    eventually(lambda: all("not checked yet" in warning for warning in warnings()))
    namespace.create_together(POLICIES, stuck, len(stuck))
    eventually(lambda: receiver.requests and None not in reasons(), "each is in the queue")

    namespace.apply(policy("sound", subject(unique("subject"), "long")))
    namespace.apply(pipe("orders", receiver.url, name="orders", replicas=0))
    namespace.wait_for("sound", "Registered", POLICIES)
    namespace.wait_for("orders", "ScaledToZero")
    # Had the sound ones queued behind these, each of these would have had its turn or be having it.
    assert reasons()["Registering"] > AT_ONCE

    receiver.close()
    namespace.wait_for("stuck-0", "RegistryUnreachable", POLICIES)
