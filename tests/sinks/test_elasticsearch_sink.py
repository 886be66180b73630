"""What is particular to the Elasticsearch sink, against OpenSearch."""

import hashlib
import json
import os
import re
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from confluent_kafka.admin import NewPartitions
from targets.elasticsearch import Index

from harness import FLEETING_MEMBER, Record, Reply, eventually, pipe, secret, secret_ref


def search(index, sink=None, **settings):
    return {"name": "out", "elasticsearch": {"url": index.cluster, "index": index.name, **settings}, **(sink or {})}


def forward(cluster, request, body=None):
    """The cluster's own reply."""
    headers = {name: request.headers[name] for name in ("Content-Type", "Content-Encoding") if name in request.headers}
    reply = requests.post(cluster + request.path, data=body or request.body, headers=headers, timeout=60)
    return Reply(reply.status_code, reply.json())


@pytest.fixture
def topic(kafka):
    return kafka.topic()


@pytest.fixture
def index(opensearch):
    return Index(opensearch).create()


def test_ids_come_from_the_key_or_the_position_so_a_second_reading_adds_nothing(penstock, kafka, topic, index):
    keys = ['a"b\n', {"id": 7}, b'{"a":1,"b":2}', None]
    kafka.produce(topic, [Record(b'{\n"n": %d\n}' % n, key=key) for n, key in enumerate(keys)])
    ids = ['a"b\n', "7", '{"a":1,"b":2}', f"{topic}+0+3"]
    for _ in range(2):
        penstock.run_to_end(pipe(topic, search(index, compression="Gzip")))
        assert index.documents() == {id: {"n": n} for n, id in enumerate(ids)}


def test_document_id_position_keeps_every_record_of_a_key(penstock, kafka, topic, index):
    kafka.produce(topic, [Record({"n": n}, key="k") for n in range(2)])
    penstock.run_to_end(pipe(topic, search(index, documentId="Position")))
    assert index.documents() == {f"{topic}+0+{n}": {"n": n} for n in range(2)}


def test_updates_that_a_key_expression_joins_keep_their_order(penstock, kafka, topic, index):
    kafka.produce(topic, [{"id": n % 2, "n": n} for n in range(40)])
    sink = search(index, {"keyExpression": "value.id", "batch": {"maxRecords": 3}})
    penstock.run_to_end(pipe(topic, sink, tombstones="Skip"))
    assert index.documents() == {"0": {"id": 0, "n": 38}, "1": {"id": 1, "n": 39}}


def test_what_would_fail_the_whole_request_is_a_dead_letter_with_its_reason(penstock, kafka, topic, index):
    dead, good = kafka.topic(), {"index": index.name, "n": 1}
    bad = {
        "512": Record(good, key="k" * 513),
        "lower case": Record({"index": "Orders"}, key="b"),
        "not a number": Record({**good, "n": "not a number"}, key="c"),
    }
    kafka.produce(topic, [Record(good, key="first"), *bad.values(), Record(good, key="k" * 512)])
    sink = {
        "name": "out",
        "elasticsearch": {"url": index.cluster, "indexExpression": "value.index"},
        "tombstones": "Skip",
    }
    sidecar = penstock.run_to_end(pipe(topic, sink, deadLetter={"topic": dead}))
    assert index.documents() == {"first": good, "k" * 512: good}
    errors = {letter.key.decode(): letter.header("penstock.error") for letter in kafka.read(dead)}
    assert len(errors) == len(bad)
    assert all(words in errors[record.key] for words, record in bad.items()), errors
    assert "not a number" not in sidecar.log


def test_a_200_with_a_throttled_item_sends_it_again_and_the_later_update_wins(penstock, kafka, topic, index, serve):
    def answer(request):
        if request is not proxy.requests[0]:
            return forward(index.cluster, request)
        rest = forward(index.cluster, request, b"".join(request.body.splitlines(keepends=True)[4:])).body["items"]
        throttled = {"index": {"status": 429, "error": {"type": "rejected_execution_exception"}}}
        return Reply(body={"items": [throttled, throttled, *rest]})

    proxy = serve(answer)
    kafka.produce(topic, [Record({"n": n}, key=key) for n, key in enumerate("abac")])
    penstock.run_to_end(pipe(topic, search(index, {"batch": {"maxRecords": 4, "maxWait": "2s"}}, url=proxy.url)))
    assert index.documents() == {"a": {"n": 2}, "b": {"n": 1}, "c": {"n": 3}}


@pytest.mark.parametrize("successor", [{"n": 2}, None], ids=["update", "delete"])
@pytest.mark.parametrize("versioning", ["SendTime", "Offset"])
def test_a_request_that_timed_out_and_lands_late_loses(penstock, kafka, topic, index, serve, versioning, successor):
    proxy = serve(lambda it: proxy.hang(it) if it is proxy.requests[0] else forward(index.cluster, it))
    kafka.produce(topic, [Record({"n": 1}, key="k"), Record(successor, key="k")])
    sink = search(index, {"batch": {"maxRecords": 1}}, url=proxy.url, timeout="3s", versioning=versioning)
    penstock.run_to_end(pipe(topic, sink))
    [late] = forward(index.cluster, proxy.requests[0]).body["items"]
    assert late["index"]["status"] == 409
    assert index.documents() == ({"k": successor} if successor else {})


@pytest.mark.parametrize(("versioning", "stored", "conflicts"), [("SendTime", 3, 0), ("Offset", 2, 1)])
def test_a_key_that_moves_to_a_lower_offset_is_updated_or_counted(
    penstock, kafka, topic, index, versioning, stored, conflicts
):
    manifest = pipe(topic, search(index, versioning=versioning))
    kafka.produce(topic, [Record({"n": n}, key="k") for n in range(3)])
    penstock.run_to_end(manifest)
    kafka.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(60)
    eventually(lambda: len(kafka.ends(topic)) == 2)
    kafka.produce(topic, [Record({"n": 3}, key="k", partition=1)])
    sidecar = penstock.run(manifest)
    kafka.wait_until_committed(sidecar.group, topic)
    assert index.documents() == {"k": {"n": stored}}
    assert sidecar.metric("penstock_version_conflicts_total", sink="out") == conflicts


def test_a_version_from_a_clock_that_ran_ahead_is_waited_out(penstock, kafka, topic, index, serve):
    def answer(request):
        if request is proxy.requests[0]:
            ahead = json.loads(request.text.splitlines()[0])["index"]["version"] + 2_000_000
            index.call("PUT", f"/_doc/k?version={ahead}&version_type=external", {"n": 0})
        return forward(index.cluster, request)

    proxy = serve(answer)
    kafka.produce(topic, [Record({"n": 1}, key="k")])
    penstock.run_to_end(pipe(topic, search(index, url=proxy.url)))
    assert index.documents() == {"k": {"n": 1}}
    assert len(proxy.requests) > 1


def test_a_sidecar_woken_from_a_long_pause_cannot_beat_the_new_owner(penstock, kafka, topic, index, serve):
    is_open = threading.Event()
    gate = serve(lambda request: forward(index.cluster, request) if is_open.is_set() else 503)
    source = {"kafka": {"bootstrapServers": kafka.address, "properties": FLEETING_MEMBER}}
    kafka.produce(topic, [Record({"n": 1}, key="k")])
    sleeper = penstock.run(pipe(topic, search(index, url=gate.url), name=topic, source=source), kafka="")
    eventually(lambda: gate.requests)
    sleeper.freeze()

    kafka.produce(topic, [Record({"n": 2}, key="k")])
    penstock.run(pipe(topic, search(index), name=topic, source=source), kafka="")
    kafka.wait_until_committed(sleeper.group, topic)

    # A request that it had begun before the pause has an older version.
    assert forward(index.cluster, gate.requests[-1]).body["items"][0]["index"]["status"] == 409

    # Its retry of the first update is long overdue, and would now get through.
    is_open.set()
    sleeper.thaw()
    eventually(lambda: len(kafka.members(sleeper.group)) == 2)
    sleeper.stop()
    assert index.documents() == {"k": {"n": 2}}


def test_a_data_stream_takes_each_record_once_and_must_be_declared(penstock, kafka, topic, opensearch):
    stream = Index(opensearch)
    template = {"index_patterns": [stream.name], "data_stream": {}}
    requests.put(f"{opensearch}/_index_template/{stream.name}", json=template, timeout=120).raise_for_status()
    events = [{"@timestamp": "2024-01-01T00:00:00Z", "n": n} for n in range(3)]
    kafka.produce(topic, [Record(event, key="same") for event in events])
    for _ in range(2):
        penstock.run_to_end(pipe(topic, search(stream, dataStream=True)))
        assert sorted(stream.documents().values(), key=lambda event: event["n"]) == events

    undeclared = penstock.run(pipe(topic, search(stream)))
    assert "elasticsearch.dataStream" in undeclared.stuck("Misconfiguration")["fix"]


def test_a_200_from_something_else_is_not_a_delivery(penstock, kafka, topic, serve):
    kafka.produce(topic, [{}])
    settings = {"url": serve(lambda _: Reply(body=b"<html>Sign in</html>")).url, "index": "orders"}
    sidecar = penstock.run(pipe(topic, {"name": "out", "elasticsearch": settings}))
    assert "elasticsearch.url" in sidecar.stuck("Misconfiguration")["fix"]
    assert not any(kafka.committed(sidecar.group, topic).values())


@pytest.mark.parametrize(
    ("auth", "expected"),
    [
        ({"basic": {"username": secret_ref("login", "a"), "password": secret_ref("login", "b")}}, "Basic YW5uOnB3"),
        ({"apiKey": secret_ref("login", "b")}, "ApiKey pw"),
    ],
    ids=["basic", "api-key"],
)
def test_credentials_are_sent(penstock, kafka, topic, index, serve, auth, expected):
    proxy = serve(lambda request: forward(index.cluster, request))
    kafka.produce(topic, [{}])
    penstock.run_to_end(pipe(topic, search(index, url=proxy.url, auth=auth)), secret("login", a="ann", b="pw"))
    assert {request.headers["Authorization"] for request in proxy.requests} == {expected}


def test_a_sigv4_signature_is_the_one_that_botocore_computes(penstock, kafka, topic, index, serve):
    proxy = serve(lambda request: forward(index.cluster, request))
    kafka.produce(topic, [{}])
    sink = search(index, url=proxy.url, auth={"aws": {"region": "eu-west-1"}}, compression="Gzip")
    penstock.run_to_end(pipe(topic, sink))
    sent = proxy.requests[0]
    names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", sent.headers["Authorization"]).groups()
    headers = {name: sent.headers[name] for name in names.split(";")}
    headers["x-amz-content-sha256"] = hashlib.sha256(sent.body).hexdigest()
    url = urlsplit(proxy.url + sent.path)
    request = AWSRequest("POST", url._replace(query="").geturl(), headers, sent.body, params=dict(parse_qsl(url.query)))
    request.context["timestamp"] = sent.headers["X-Amz-Date"]
    credentials = Credentials(os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"])
    signer = SigV4Auth(credentials, "es", "eu-west-1")
    assert signature == signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
