"""What is particular to the HTTP sink."""

import base64
import hmac
import itertools
import threading
import time
from email.utils import formatdate
from urllib.parse import parse_qs, unquote

import pytest

from harness import HANG_UP, PATIENCE, Record, Reply, pipe, secret, secret_ref

PRETTY = b'{\r\n  "price": 1.10,\n  "id": 12345678901234567890\n}'


def http(receiver, path="", sink=None, **settings):
    return {"name": "out", "http": {"url": receiver.url + path, "timeout": "5m", **settings}, **(sink or {})}


def in_turn(*answers):
    """Gives these answers, and then 200."""
    remaining = iter(answers)
    return lambda request: answer(request) if callable(answer := next(remaining, 200)) else answer


@pytest.fixture
def topic(kafka):
    return kafka.topic()


def test_a_single_record_keeps_its_bytes_and_carries_its_position_and_key(penstock, kafka, topic, receiver):
    key = "a b/ü\r\nX-Injected: 1"
    kafka.produce(topic, [Record(PRETTY, key=key)])
    headers = [{"name": "X-Team", "value": "shop"}, {"name": "X-Api-Key", "valueFrom": secret_ref("api", "key")}]
    sink = http(receiver, "/in?v=2", method="PUT", headers=headers)
    penstock.run_to_end(pipe(topic, sink), secret("api", key="s3cret"))
    [request] = receiver.requests
    assert (request.method, request.path, request.body) == ("PUT", "/in?v=2", PRETTY)
    expected = {
        "Kafka-Topic": topic,
        "Kafka-Partition": "0",
        "Kafka-Offset": "0",
        "X-Team": "shop",
        "X-Api-Key": "s3cret",
    }
    assert {name: request.headers[name] for name in expected} == expected
    assert unquote(request.headers["Kafka-Key"]) == key
    assert "X-Injected" not in request.headers


def test_ndjson_has_one_line_a_record_and_may_be_gzipped(penstock, kafka, topic, receiver):
    kafka.produce(topic, [PRETTY] * 3)
    batch = {"batch": {"maxRecords": 3, "maxWait": "30s"}}
    penstock.run_to_end(pipe(topic, http(receiver, sink=batch, batchFormat="Ndjson", compression="Gzip")))
    [request] = receiver.requests
    assert (request.headers["Content-Type"], request.headers["Content-Encoding"]) == ("application/x-ndjson", "gzip")
    assert request.text == '{    "price": 1.10,   "id": 12345678901234567890 }\n' * 3


def test_a_batch_holds_one_path_and_one_set_of_headers_and_text_stays_text(penstock, kafka, topic, receiver):
    places = [("a b", "x"), ("c/d?e", "x"), ("a b", "y\r\nZ: 1")] * 4
    dead, values = kafka.topic(), [{"shop": shop, "tag": tag} for shop, tag in [*places, ("../admin", "x")]]
    kafka.produce(topic, values)
    headers = [{"name": "X-Tag", "expression": "value.tag"}]
    sink = http(receiver, "/v1", {"batch": {"maxWait": "30s"}}, pathExpression='["shops", value.shop]', headers=headers)
    penstock.run_to_end(pipe(topic, sink, tombstones="Skip", deadLetter={"topic": dead}))
    assert {request.path for request in receiver.requests} == {"/v1/shops/a%20b", "/v1/shops/c%2Fd%3Fe"}
    for request in receiver.requests:
        place = {"shop": unquote(request.path.rsplit("/")[-1]), "tag": unquote(request.headers["X-Tag"])}
        assert request.records == [place] * len(request.records)
    assert receiver.count() == len(places) > len(receiver.requests)
    assert [letter.json() for letter in kafka.read(dead)] == values[-1:]


@pytest.mark.parametrize("sink", [{}, {"batch": {}}], ids=["single", "batch"])
def test_the_id_is_the_same_after_a_5xx_a_lost_reply_a_hang_and_a_restart(penstock, kafka, topic, receiver, sink):
    receiver.answer = in_turn(503, HANG_UP, receiver.hang)
    kafka.produce(topic, [{"n": 1}])
    manifest = pipe(topic, http(receiver, sink=sink, timeout="2s"))
    penstock.run_to_end(manifest)
    assert len(receiver.requests) >= 4

    penstock.run_to_end(manifest, group=f"{topic}-again")
    [key] = {request.headers["Idempotency-Key"] for request in receiver.requests}
    assert key[0] == key[-1] == '"'

    kafka.produce(topic, [{"n": 1}])
    penstock.run_to_end(manifest)
    assert receiver.requests[-1].headers["Idempotency-Key"] != key


def test_the_halves_of_a_refused_batch_get_ids_of_their_own(penstock, kafka, topic, serve):
    receiver = serve(lambda request: 413 if len(request.records) > 2 else 200)
    kafka.produce(topic, [Record(str(n), key="k") for n in range(8)])
    penstock.run_to_end(pipe(topic, http(receiver, sink={"batch": {"maxRecords": 8, "maxWait": "30s"}})))
    assert receiver.records() == list(range(8))
    bodies = {request.body for request in receiver.requests}
    assert len({request.headers["Idempotency-Key"] for request in receiver.requests}) == len(bodies) > 4


def test_each_signing_secret_signs_each_attempt_afresh(penstock, kafka, topic, serve):
    receiver, keys = serve(in_turn(Reply(503, headers={"Retry-After": "2"}))), {"old": b"o" * 24, "new": b"n" * 32}
    kafka.produce(topic, [PRETTY])
    secrets = secret("signing", **{name: "whsec_" + base64.b64encode(key).decode() for name, key in keys.items()})
    penstock.run_to_end(
        pipe(topic, http(receiver, signingSecrets=[secret_ref("signing", name) for name in keys])), secrets
    )
    for request in receiver.requests:
        signed = "{webhook-id}.{webhook-timestamp}.".format_map(request.headers).encode() + request.body
        expected = ["v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys.values()]
        assert request.headers["webhook-signature"].split(" ") == expected
    first, second = (request.headers for request in receiver.requests)
    assert first["webhook-id"] == second["webhook-id"]
    assert time.time() - 300 < int(first["webhook-timestamp"]) < int(second["webhook-timestamp"]) <= time.time()


def test_a_signing_secret_that_is_not_one_sends_nothing_and_is_not_quoted(penstock, kafka, topic, receiver):
    kafka.produce(topic, [{}])
    sink = http(receiver, signingSecrets=[secret_ref("signing", "key")])
    sidecar = penstock.run(pipe(topic, sink), secret("signing", key="hunter2!"))
    assert "http.signingSecrets" in sidecar.stuck("Misconfiguration")["fix"]
    assert not receiver.requests
    assert "hunter2" not in sidecar.log + str(sidecar.status())


def test_a_record_is_a_binary_cloud_event(penstock, kafka, topic, receiver):
    kafka.produce(topic, [Record({"id": "a b"}, timestamp=1_700_000_000_123), {"id": "c"}])
    headers = [{"name": "ce-subject", "expression": "value.id"}]
    sink = http(receiver, sink={"maxInFlight": 1}, cloudEvents={"type": "com.example.order"}, headers=headers)
    penstock.run_to_end(pipe(topic, sink, name=topic, tombstones="Skip"))
    first, second = receiver.requests
    assert {name: value for name, value in first.headers.lower_items() if name.startswith("ce-")} == {
        "ce-specversion": "1.0",
        "ce-type": "com.example.order",
        "ce-source": f"/penstock/test/{topic}",
        "ce-time": "2023-11-14T22:13:20.123Z",
        "ce-subject": "a%20b",
        "ce-id": first.headers["Idempotency-Key"].strip('"'),
    }
    assert (first.headers["Content-Type"], first.json()) == ("application/json", {"id": "a b"})
    assert first.headers["ce-id"] != second.headers["ce-id"]


@pytest.mark.parametrize(
    ("auth", "expected"),
    [
        ({"basic": {"username": secret_ref("login", "a"), "password": secret_ref("login", "b")}}, "Basic YW5uOnB3"),
        ({"bearer": {"token": secret_ref("login", "b")}}, "Bearer pw"),
    ],
    ids=["basic", "bearer"],
)
def test_fixed_credentials_are_sent(penstock, kafka, topic, receiver, auth, expected):
    kafka.produce(topic, [{}])
    penstock.run_to_end(pipe(topic, http(receiver, auth=auth)), secret("login", a="ann", b="pw\n"))
    assert [request.headers["Authorization"] for request in receiver.requests] == [expected]


def test_an_oauth_token_is_shared_and_replaced_once_it_is_refused(penstock, kafka, topic, serve):
    numbers, valid = itertools.count(1), ["Bearer t1"]
    issuer = serve(lambda _: Reply(body={"access_token": f"t{next(numbers)}", "expires_in": 3600}))
    receiver = serve(lambda request: 200 if request.headers["Authorization"] in valid else 401)
    client = {"clientId": secret_ref("client", "id"), "clientSecret": secret_ref("client", "secret")}
    sink = http(receiver, auth={"oauth": {"tokenUrl": issuer.url, "scope": "orders", **client}})
    kafka.produce(topic, [{}] * 20)
    penstock.run(pipe(topic, sink), secret("client", id="app", secret="pw"))
    receiver.wait_for(20)
    [asked] = issuer.requests
    form = parse_qs(asked.text)
    assert (form["grant_type"], form["scope"]) == (["client_credentials"], ["orders"])

    valid[:] = ["Bearer t2"]
    kafka.produce(topic, [{}] * 20)
    receiver.wait_for(40)
    assert len(issuer.requests) == 2


def test_mutual_tls_works_and_an_unknown_authority_is_not_trusted(penstock, kafka, topic, serve, authority):
    receiver, identity = serve(tls=authority.server_context(mutual=True)), authority.issue("orders-pipe")
    files = {"ca": authority.certificate, "certificate": identity.certificate, "key": identity.key}
    secrets = secret("tls", **{name: file.read_text() for name, file in files.items()})
    kafka.produce(topic, [{}])
    untrusting = penstock.run(pipe(topic, http(receiver)))
    penstock.run_to_end(pipe(topic, http(receiver, tls={name: secret_ref("tls", name) for name in files})), secrets)
    assert "http.tls.ca" in untrusting.stuck("Misconfiguration")["fix"]
    [request] = receiver.requests
    assert request.client_certificate["subject"] == ((("commonName", "orders-pipe"),),)


def test_the_rate_limit_spaces_requests(penstock, kafka, topic, receiver):
    kafka.produce(topic, [{}] * 31)
    started = time.monotonic()
    penstock.run_to_end(pipe(topic, http(receiver, sink={"maxRequestsPerSecond": 10})))
    assert receiver.count() == 31
    assert receiver.requests[-1].arrived - started >= 2


def test_max_in_flight_is_reached_and_never_passed(penstock, kafka, topic, serve):
    together = threading.Barrier(3, timeout=PATIENCE)

    def answer(_request):
        together.wait()
        time.sleep(0.1)  # Time for a fourth to come.
        return 200

    receiver = serve(answer)
    kafka.produce(topic, [{}] * 9)
    penstock.run_to_end(pipe(topic, http(receiver, sink={"maxInFlight": 3})))
    requests = receiver.requests
    assert max(sum(other.arrived <= it.arrived < other.answered for other in requests) for it in requests) == 3


@pytest.mark.parametrize(
    "form", [lambda: "3", lambda: formatdate(time.time() + 4, usegmt=True)], ids=["seconds", "date"]
)
def test_retry_after_is_obeyed(penstock, kafka, topic, serve, form):
    receiver = serve(in_turn(lambda _: Reply(429, headers={"Retry-After": form()})))
    kafka.produce(topic, [{}])
    penstock.run_to_end(pipe(topic, receiver.url))
    refused, accepted = receiver.requests
    assert accepted.arrived - refused.arrived >= 2.9


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_neither_followed_nor_a_delivery(penstock, kafka, topic, serve, status):
    elsewhere = serve()
    receiver = serve(lambda _: Reply(status, headers={"Location": elsewhere.url}))
    kafka.produce(topic, [{}])
    sidecar = penstock.run(pipe(topic, receiver.url))
    assert "http.url" in sidecar.stuck("Misconfiguration")["fix"]
    assert not elsewhere.requests
    assert not any(kafka.committed(sidecar.group, topic).values())


def test_status_codes_say_what_a_status_means_and_only_a_dead_letter_quotes_the_reply(penstock, kafka, topic, serve):
    receiver, dead = serve(in_turn(400, 409, Reply(404, b"no customer 4111"))), kafka.topic()
    kafka.produce(topic, [Record({"n": n}, key="k") for n in range(3)])
    sink = http(receiver, statusCodes={"success": [409], "badRecord": [404], "outage": [400]})
    sidecar = penstock.run(pipe(topic, sink, deadLetter={"topic": dead}))
    kafka.wait_until_committed(sidecar.group, topic)
    assert [request.json()["n"] for request in receiver.requests] == [0, 0, 1, 2]
    [letter] = kafka.read(dead)
    assert letter.json() == {"n": 1}
    assert "no customer 4111" in letter.header("penstock.error")
    assert "no customer" not in sidecar.log + str(sidecar.status()) + sidecar.get("/metrics").text
