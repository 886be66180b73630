"""The HTTP sink's requests and replies for an API that was not written for it."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import Receiver, Record, Reply, eventually, free_port, pipe, secret, secret_ref

ITEMS = 'body.results.map(r, r.state == "ok" ? "Delivered" : r.state)'
OAUTH = {"clientId": secret_ref("api", "id"), "clientSecret": secret_ref("api", "secret")}
DELETE = {"pathExpression": '["rows", key]'}


def api(receiver, batch=None, sink=None, **http):
    batching = {"batch": {"maxWait": "30s", **batch}} if batch else {}
    return {"name": "out", "http": {"url": receiver.url, "timeout": "5m", **http}, **batching, **(sink or {})}


def results(states):
    return Reply(200, {"results": [{"state": state, "n": record["n"]} for record, state in states]})


@pytest.fixture
def topic(kafka):
    return kafka.topic()


def test_a_query_keeps_a_records_text_as_text(penstock, kafka, topic, receiver):
    text = "a&admin=1 +é#/%"
    kafka.produce(topic, [{"q": text}])
    query = [
        {"name": "from", "value": "kafka & co"},
        {"name": "absent", "expression": "value.?none"},
        {"name": "key", "valueFrom": secret_ref("api", "key")},
        {"name": "q", "expression": "value.q"},
    ]
    headers = [{"name": "X-Q", "expression": "size(value.q)"}]
    sink = api(receiver, url=f"{receiver.url}/in?v=2", method="PATCH", query=query, headers=headers)
    penstock.run_to_end(pipe(topic, sink, tombstones="Skip"), secret("api", key="k=&"))
    [request] = receiver.requests
    assert (request.method, request.headers["X-Q"]) == ("PATCH", str(len(text)))
    assert parse_qsl(urlsplit(request.path).query) == [("v", "2"), ("from", "kafka & co"), ("key", "k=&"), ("q", text)]


def test_a_body_is_made_of_the_mapped_values_and_blames_only_the_record_that_it_fails_on(
    penstock, kafka, topic, receiver
):
    dead, text = kafka.topic(), '"}], "admin": true'
    kafka.produce(topic, [{"id": text, "email": "a@b"}, {"email": "a@b"}, {"id": 2, "email": "a@b"}])
    body = '{"count": size(records), "rows": records.map(r, {"id": r.id, "fields": r})}'
    sink = api(receiver, {"maxRecords": 3}, {"map": [{"remove": ["email"]}]}, bodyExpression=body)
    penstock.run_to_end(pipe(topic, sink, deadLetter={"topic": dead}))
    rows = [row for request in receiver.requests for row in request.json()["rows"]]
    assert rows == [{"id": it, "fields": {"id": it}} for it in (text, 2)]
    [letter] = kafka.read(dead)
    assert letter.header("penstock.offset") == "1" and "bodyExpression" in letter.header("penstock.error")


@pytest.mark.parametrize("batch", [{}, {"uniqueKeys": False}])
def test_only_failed_items_go_again_and_each_key_ends_with_its_last_record(penstock, kafka, topic, receiver, batch):
    dead, states, applied = kafka.topic(), {1: ["Outage", "Outage"], 2: ["BadRecord"]}, []
    kafka.produce(topic, [Record({"n": n}, key=key) for n, key in enumerate("abcdb")])

    def answer(request):
        judged = [(record, (states.get(record["n"]) or ["ok"]).pop()) for record in request.json()["rows"]]
        applied.extend(record["n"] for record, state in judged if state == "ok")
        return results(judged)

    receiver.answer = answer
    sink = api(receiver, {"maxRecords": 5, **batch}, bodyExpression='{"rows": records}', replyExpression=ITEMS)
    penstock.run_to_end(pipe(topic, sink, deadLetter={"topic": dead}))
    assert [applied.count(n) for n in range(4)] == [1, 1, 0, 1] and applied[-2:] == [1, 4]
    assert batch or applied.count(4) == 1
    [letter] = kafka.read(dead)
    error = letter.header("penstock.error")
    assert '{"state":"BadRecord","n":2}' in error and error.count("state") == 1


@pytest.mark.parametrize(
    ("reply", "expression", "words"),
    [
        (Reply(200, {"results": [{"state": "ok"}]}), ITEMS, "a list of 1 for 2 records"),
        (Reply(200, b"<html>hunter2"), ITEMS, "replyExpression failed"),
        (Reply(200, {"results": [{"state": "hunter2"}] * 2}), ITEMS, "it must give"),
        (Reply(200, b" " * (2 << 20)), '"Delivered"', "so long a reply"),
        (Reply(200, {"ok": False}), 'body.ok ? null : "Misconfiguration"', "gave Misconfiguration"),
        (Reply(207, {}), None, "judge each with http.replyExpression"),
        (Reply(207, {}), "null", "list 207"),
    ],
)
def test_a_reply_that_vouches_for_nothing_is_no_delivery(penstock, kafka, topic, receiver, reply, expression, words):
    dead, receiver.answer = kafka.topic(), lambda _: reply
    kafka.produce(topic, [{"n": 0}, {"n": 1}])
    sink = api(receiver, {"maxRecords": 2}, **({"replyExpression": expression} if expression else {}))
    sidecar = penstock.run(pipe(topic, sink, deadLetter={"topic": dead}))
    sidecar.stuck("Misconfiguration", words)
    status = sidecar.get("/status").text
    sidecar.kill()
    assert kafka.committed(sidecar.group, topic).get(0, 0) == 0 and kafka.read(dead) == []
    assert "hunter2" not in status + sidecar.log


def test_a_token_that_expires_within_a_request_is_renewed_for_the_rest(penstock, kafka, topic, receiver):
    tokens, applied = [], []
    kafka.produce(topic, [Record({"n": n}, key=str(n)) for n in range(2)])

    def answer(request):
        if request.path == "/token":
            tokens.append(dict(parse_qsl(request.text)) | {"header": request.headers.get("Authorization")})
            return Reply(200, {"access_token": f"t{len(tokens)}"})
        is_old = request.headers["Authorization"] == "Bearer t1"
        judged = [(it, "Unauthorized" if is_old and it["n"] else "ok") for it in request.json()]
        applied.extend(record["n"] for record, state in judged if state == "ok")
        return results(judged)

    receiver.answer = answer
    oauth = {"tokenUrl": f"{receiver.url}/token", "clientAuth": "Body", **OAUTH}
    sink = api(receiver, {"maxRecords": 2}, replyExpression=ITEMS, auth={"oauth": oauth})
    penstock.run_to_end(pipe(topic, sink), secret("api", id="a b", secret="c&d"))
    assert applied == [0, 1]
    assert (
        tokens == [{"grant_type": "client_credentials", "client_id": "a b", "client_secret": "c&d", "header": None}] * 2
    )


@pytest.mark.parametrize("ordering", ["Key", "Partition"])
def test_no_request_holds_a_key_twice_even_from_two_partitions(penstock, kafka, receiver, ordering):
    topic = kafka.topic(2)
    kafka.produce(topic, [Record({"k": n % 5, "n": n}, key=str(n % 5), partition=n % 2) for n in range(60)])
    penstock.run_to_end(pipe(topic, api(receiver, {"maxWait": "50ms", "uniqueKeys": True}), ordering=ordering))
    batches = [[record["k"] for record in request.records] for request in receiver.requests]
    assert all(len(set(keys)) == len(keys) for keys in batches) and max(map(len, batches)) > 1
    assert sorted(record["n"] for record in receiver.records()) == list(range(60))


def test_a_tombstone_becomes_a_delete_in_its_keys_order(penstock, kafka, topic, receiver):
    dead, receiver.answer = kafka.topic(), lambda request: 404 if request.method == "DELETE" else 200
    row = Record({"kind": "firm"}, key="a/b")
    kafka.produce(topic, [row, Record(None, key="a/b"), row, Record(None)])
    sink = api(receiver, method="PUT", pathExpression="[value.kind, key]", compression="Gzip", onDelete=DELETE)
    penstock.run_to_end(pipe(topic, sink, deadLetter={"topic": dead}))
    put, delete = ("PUT", "/firm/a%2Fb", '{"kind": "firm"}'), ("DELETE", "/rows/a%2Fb", "")
    assert [(request.method, request.path, request.text) for request in receiver.requests] == [put, delete, put]
    assert "Content-Type" not in receiver.requests[1].headers
    assert [letter.header("penstock.offset") for letter in kafka.read(dead)] == ["3"]


def test_a_delete_may_have_a_query_and_a_body_and_then_a_404_is_no_delivery(penstock, kafka, topic, receiver):
    receiver.answer = lambda _: 404
    kafka.produce(topic, [Record(None, key="7&")])
    delete = {"method": "POST", "query": [{"name": "id", "expression": "key"}], "bodyExpression": '{"ids": [key]}'}
    sink = api(receiver, query=[{"name": "kind", "expression": "value.kind"}], onDelete=delete)
    penstock.run(pipe(topic, sink)).stuck("Misconfiguration", "404")
    request = receiver.requests[0]
    assert (request.method, request.path, request.json()) == ("POST", "/?id=7%26", {"ids": ["7&"]})


def test_a_redrive_does_not_bring_back_a_row_that_was_deleted(penstock, kafka, topic, receiver):
    dead, receiver.answer = kafka.topic(), lambda request: 204 if request.method == "DELETE" else 422
    kafka.produce(topic, [Record({}, key="gone"), Record({}, key="kept"), Record(None, key="gone")])
    manifest = pipe(topic, api(receiver, pathExpression='["upsert", key]', onDelete=DELETE), deadLetter={"topic": dead})
    penstock.run_to_end(manifest)
    receiver.answer = lambda _: 200
    result = penstock.call("redrive", penstock.write(manifest), "--kafka", kafka.address)
    assert result.returncode == 0, result.stdout + result.stderr
    assert [request.path for request in receiver.accepted] == ["/rows/gone", "/upsert/kept"]


def test_a_url_from_a_secret_is_waited_for_followed_and_never_shown(penstock, kafka, topic, tmp_path, request):
    file, closed, receiver = tmp_path / "secrets/hook/url", free_port(), Receiver()
    request.addfinalizer(receiver.close)
    file.parent.mkdir(parents=True)
    kafka.produce(topic, [{"n": 1}])
    sink = {"name": "out", "http": {"urlFrom": secret_ref("hook", "url")}}
    sidecar = penstock.run(pipe(topic, sink), arguments=["--secrets-dir", str(tmp_path / "secrets")])
    shown = json.dumps(sidecar.stuck(reason="SecretMissing"))
    for url, reason in [("hunter2", "InvalidUrl"), (f"http://127.0.0.1:{closed}/hunter2", "SinkUnreachable")]:
        file.write_text(url)
        shown += json.dumps(sidecar.stuck(reason=reason))
    file.write_text(f"{receiver.url}/hunter2")
    assert eventually(lambda: receiver.accepted)[0].path == "/hunter2"
    assert not any(part in shown + sidecar.log for part in ("hunter2", f":{closed}"))


@pytest.mark.parametrize(
    ("http", "sink", "message"),
    [
        ({"urlFrom": secret_ref("a", "b")}, {}, "set only one of `url`, `urlFrom`"),
        ({"bodyExpression": "records"}, {}, "bodyExpression: needs the sink's `batch`"),
        ({"bodyExpression": "[records, value.email]"}, {"batch": {}}, "sees only `records`"),
        ({"bodyExpression": "records", "batchFormat": "Ndjson"}, {"batch": {}}, "batchFormat: has no effect"),
        ({"replyExpression": 'body.ok ? "Delivered" : "Badrecord"'}, {}, "did you mean `BadRecord`?"),
        ({"query": [{"name": "a"}]}, {}, "query[0]: set one of"),
        ({"onDelete": {}, "pathExpression": '"rows"'}, {}, "does not say which row"),
        ({"onDelete": {"pathExpression": "[value.id]"}}, {}, "onDelete.pathExpression: reads the value"),
        ({"onDelete": DELETE}, {"tombstones": "Skip"}, "onDelete: has no effect"),
        ({}, {"maxRequestsPerSecond": -1}, "must be more than zero"),
        ({}, {"map": [{"set": {"a": "hmac(value.a, 'k')"}}]}, "`hmacKeys` has no key `k`"),
        ({}, {"map": [{"remove": ["a"], "flatten": {"separator": "_"}}]}, "sinks[0].map[0]: a step is exactly one"),
    ],
)
def test_a_mistake_is_refused_with_its_place(penstock, http, sink, message):
    manifest = pipe("orders", {"name": "out", "http": {"url": "https://api.example", **http}, **sink})
    result = penstock.call("test", penstock.write(manifest))
    assert result.returncode == 2 and message in result.stderr, result.stderr


def test_a_dead_letter_quotes_no_credential_that_the_reply_repeats(penstock, kafka, topic, receiver):
    dead, words = kafka.topic(), {name: f"{name}Secret0123" for name in ("path", "query", "header", "token")}
    receiver.answer = lambda it: Reply(400, {"cannot": it.path, "with": dict(it.headers)})
    kafka.produce(topic, [{"n": 1}])
    http = {
        "urlFrom": secret_ref("api", "url"),
        "query": [{"name": "key", "valueFrom": secret_ref("api", "query")}],
        "headers": [{"name": "X-Key", "valueFrom": secret_ref("api", "header")}],
        "auth": {"bearer": {"token": secret_ref("api", "token")}},
    }
    manifest = pipe(topic, {"name": "out", "http": http}, deadLetter={"topic": dead})
    penstock.run_to_end(manifest, secret("api", url=f"{receiver.url}/hooks/{words['path']}", **words))
    [letter] = kafka.read(dead)
    error = letter.header("penstock.error")
    assert '"cannot"' in error and "key=***" in error and "Secret0123" not in error
