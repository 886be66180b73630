"""Schemas and rules: what is written, what is refused, and what is counted."""

import hmac
import subprocess

import pytest
import requests

from harness import eventually, free_port, pipe, secret, secret_ref, unique
from harness.ingests import ingest
from harness.views import VIEW, VIEW_SCHEMAS, read_view


def test_confluents_deserializers_and_a_pipe_read_all_three_formats(start, penstock, kafka, registry, receiver):
    topics = {kind: kafka.topic() for kind in VIEW_SCHEMAS}
    for kind, topic in topics.items():
        registry.register(f"{topic}-value", VIEW_SCHEMAS[kind], kind)
    server = start(ingest(*({"name": it, "schema": {"subject": f"{it}-value"}} for it in topics.values())))

    for kind, topic in topics.items():
        refusal = server.post(topic, [VIEW, {**VIEW, "page": {"url": 7}}])
        assert (refusal.status_code, refusal.json()["record"]) == (400, 1)
        assert ("/page/url" if kind == "JSON" else "value.page.url is a number, not a string") in refusal.text
        assert "colour" in server.post(topic, {**VIEW, "colour": "red"}).json()["error"]
        assert server.post(topic, VIEW).json() == {"accepted": 1}
        assert [read_view(registry, kind, topic, record) for record in kafka.read(topic)] == [VIEW]

    penstock.run_to_end(pipe(list(topics.values()), receiver.url))
    assert receiver.records() == [VIEW] * 3


def test_the_latest_version_is_followed_and_a_registry_that_is_down_blames_no_record(
    start, kafka, registry, topic, link_to
):
    subject, fields = unique("subject"), [{"name": "n", "type": "int"}]
    link = link_to(registry.url.split("/")[2])
    url = registry.url.replace(registry.url.split("/")[2], link.address)
    server = start(ingest({"name": topic, "schema": {"subject": subject}}), registry=url)
    assert subject in server.process.stuck(reason="SubjectMissing")["message"]
    assert server.try_post(topic, {"n": 1}).status_code == 503

    first = registry.avro({"type": "record", "name": "N", "fields": fields}, subject)
    assert server.post(topic, {"n": 1}).ok
    assert server.post(topic, {"n": 2, "m": 3}).status_code == 400
    fields.append({"name": "m", "type": "int", "default": 9})
    second = registry.avro({"type": "record", "name": "N", "fields": fields}, subject)
    assert server.post(topic, {"n": 2, "m": 3}).ok

    link.cut()
    assert server.try_post(topic, {"n": 4, "newer": 5}).status_code == 503
    assert server.post(topic, {"n": 4}).ok
    expected = [first({"n": 1}), second({"n": 2, "m": 3}), second({"n": 4, "m": 9})]
    assert [record.value for record in kafka.read(topic)] == expected


def test_rules_shape_drop_and_refuse_and_are_counted_once(start, kafka, topic):
    rules = {
        "filter": "!has(value.bot)",
        "keyExpression": "sha256(value.user + 'pepper')",
        "map": [{"remove": ["ip?"]}, {"set": {"via": "topic"}}],
        "quality": [
            {"name": "counted", "expect": "has(value.ip)"},
            {"name": "dropped", "expect": "value.n != 0", "onFailure": "Drop"},
            {"name": "refused", "expect": "value.n >= 0", "onFailure": "DeadLetter"},
        ],
    }
    server = start(ingest({"name": topic, **rules}))
    good = [{"user": "a", "n": 1, "ip": "192.0.2.1"}, {"user": "a", "n": 2}, {"n": 0}, {"bot": True}]

    refusal = server.post(topic, [*good, {"user": "a", "n": -1}]).json()
    assert (refusal["record"], refusal["reason"]) == (4, "RuleFailed") and "refused" in refusal["error"]
    keyless = server.post(topic, {"n": 1}).json()["error"]
    assert "keyExpression" in keyless and "user" in keyless and "pepper" not in keyless
    assert server.post(topic, good).json() == {"accepted": 4}

    records = kafka.read(topic)
    assert [it.json() for it in records] == [{"user": "a", "n": n, "via": topic} for n in (1, 2)]
    assert {len(it.key) for it in records} == {64}
    for outcome, count in {"delivered": 2, "filtered": 1, "dropped": 1}.items():
        assert server.process.metric("penstock_records_total", topic=topic, outcome=outcome) == count
    status = server.process.status()
    assert status["quality"][f"{topic}/counted"] == {"passed": 1, "failed": 4}
    assert status["quality"][f"{topic}/refused"] == {"passed": 4, "failed": 1}
    assert (status["delivered"], status["dropped"]) == (2, 2) and status["recentRefusals"] >= 2


def test_hmac_takes_its_key_from_a_secret(start, topic, written):
    key, listed = "k" * 32, {"name": topic, "map": [{"set": {"ip": "hmac(value.ip, 'ips')"}}]}
    server = start(ingest(listed, hmacKeys={"ips": secret_ref("keys", "ips")}), secret("keys", ips=key))
    assert server.post(topic, {"ip": "192.0.2.1"}).ok
    assert written() == [{"ip": hmac.new(key.encode(), b"192.0.2.1", "sha256").hexdigest()}]


def test_a_topic_that_cannot_be_written_says_why_and_stops_no_other(start, kafka, topic):
    absent, compacted = unique("topic"), kafka.topic(config={"cleanup.policy": "compact"})
    server = start(ingest(topic, absent, compacted))
    assert absent in server.process.stuck(reason="TopicMissing")["message"]
    assert "keyExpression" in server.process.stuck(reason="KeyMissing")["fix"]
    for name in (absent, compacted):
        response = server.try_post(name, 1)
        assert response.status_code == 503 and kafka.address not in response.text
    assert server.post(topic, 1).ok

    kafka.topic(name=absent)
    assert server.post(absent, 1).ok
    eventually(lambda: [it["reason"] for it in server.process.status()["stuck"]] == ["KeyMissing"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"auth": {}}, "spec.auth: set one of `tokens`, `anonymous: true`"),
        ({"http": {"corsOrigins": ["https://Shop.example/"]}}, "a browser writes this origin as https://shop.example"),
        ({"topics": [{"name": "a", "keyExpresion": "1"}]}, "did you mean `keyExpression`"),
        ({"topics": [{"name": "a", "filter": "offset > 1"}]}, "spec.topics[0].filter: an Ingest has no `offset`"),
        ({"topics": [{"name": "a", "schema": {"subject": "a"}}]}, "spec.topics[0].schema: needs a registry"),
        ({"topics": [{"name": "a"}, {"name": "a"}]}, "spec.topics[1].name: repeats an earlier one"),
        ({"tcp": None}, "write `tcp: {}`"),
    ],
)
def test_a_mistake_is_refused_with_its_place(penstock, kafka, change, message):
    flags = ["--kafka", kafka.address, "--ingest-http", "127.0.0.1:0", "--ingest-tcp", "127.0.0.1:0"]
    result = penstock.call("run", penstock.write(ingest("a", **change)), *flags, timeout=60)
    assert result.returncode == 2 and message in result.stderr and ".yaml:" in result.stderr, result.stderr


def test_one_process_runs_an_ingest_and_the_pipe_beside_it(start, topic, receiver):
    server = start(ingest(topic), pipe(topic, receiver.url))
    assert server.post(topic, {"n": 1}).ok
    assert receiver.wait_for(1) == [{"n": 1}]
    server.process.stop()


def test_an_ingest_and_a_pipe_may_both_come_from_standard_input(penstock, kafka, topic, receiver):
    address, manifests = f"127.0.0.1:{free_port()}", penstock.write(ingest(topic), pipe(topic, receiver.url))
    command = [penstock.binary, "run", "-", "--kafka", kafka.address, "--ingest-http", address]
    with manifests.open() as stdin, subprocess.Popen(command, stdin=stdin) as process:
        try:
            eventually(lambda: requests.post(f"http://{address}/topics/{topic}", json={"n": 1}, timeout=60).ok)
            assert receiver.wait_for(1)[0] == {"n": 1}
        finally:
            process.kill()
