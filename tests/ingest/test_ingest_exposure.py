"""An Ingest faces the internet: tokens, TLS, limits, and clients that mean no good."""

import contextlib
import gzip
import resource
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from harness import Authority, eventually, secret_ref
from harness.ingests import Lines, connect, ingest

MIB = 1 << 20


def bearer(token):
    return {"headers": {"Authorization": f"Bearer {token}"}}


@pytest.fixture
def secrets(tmp_path):
    """The keys of the Secret `apps`, as files."""
    (tmp_path / "secrets/apps").mkdir(parents=True)
    return tmp_path / "secrets/apps"


@pytest.fixture
def many_sockets():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:
        yield lambda address: stack.enter_context(connect(address))


def test_tokens_guard_the_listed_topics_rotate_and_are_never_shown(start, kafka, topic, written, secrets):
    (secrets / "web").write_text("first-token\r\n")
    (secrets / "mobile").write_text("other-token")
    auth, unlisted = {"tokens": [secret_ref("apps", "web"), secret_ref("apps", "mobile")]}, kafka.topic()
    server = start(
        ingest(topic, auth=auth), arguments=["--secrets-dir", secrets.parent], env={"PENSTOCK_VERBOSE": "true"}
    )

    for options in ({}, bearer(""), bearer("first-toke"), bearer("first-token2"), {"auth": ("first-token", "")}):
        assert [server.post(name, "private", **options).status_code for name in (topic, unlisted)] == [401, 401]
    assert server.post(unlisted, "private", **bearer("first-token")).status_code == 404
    assert server.post(topic, b'"private', **bearer("first-token")).status_code == 400
    assert server.lines(topic, token="wrong-token").finish()[0]["reason"] == "Unauthorized"
    assert server.lines(unlisted, token="first-token").finish()[0]["reason"] == "UnknownTopic"
    lines = server.lines(topic, token="first-token")
    lines.send(1)
    lines.wait_for_ack(1)

    (secrets / "web").write_text("second-token")
    eventually(lambda: server.post(topic, [], **bearer("second-token")).ok)
    assert server.post(topic, "private", **bearer("first-token")).status_code == 401
    lines.send("private")
    assert lines.finish() == [{"error": "the token is not known", "reason": "Unauthorized", "record": 1}]

    (secrets / "web").write_text("\n")
    server.process.stuck(reason="InvalidToken")
    assert server.try_post(topic, "private", **bearer("")).status_code != 200
    assert server.post(topic, 2, **bearer("other-token")).ok
    assert (written(), kafka.read(unlisted)) == ([1, 2], [])

    shown = server.process.log + server.process.get("/metrics").text + server.process.get("/status").text
    assert not [word for word in ("-token", "private", unlisted) if word in shown]
    for path in ("/status", "/metrics", "/healthz", "/"):
        assert requests.get(server.url + path).status_code == 404
    assert requests.post(f"{server.process.url}/topics/{topic}", json=1).status_code == 404


def test_both_ports_serve_tls_and_follow_a_renewed_certificate(start, topic, written, secrets, tmp_path):
    old, new = (Authority(tmp_path / name) for name in ("old", "new"))
    first, second = (authority.issue("ingest", "127.0.0.1") for authority in (old, new))
    (secrets / "tls.crt").write_text(first.certificate.read_text())
    (secrets / "tls.key").write_text(first.key.read_text())
    tls = {"certificate": secret_ref("apps", "tls.crt"), "key": secret_ref("apps", "tls.key")}
    server = start(ingest(topic, tls=tls), arguments=["--secrets-dir", secrets.parent])
    lines = server.lines(topic, ssl.create_default_context(cafile=old.certificate))
    lines.send(1)
    lines.wait_for_ack(1)
    with pytest.raises(requests.ConnectionError):
        requests.post(f"http://{server.http}/topics/{topic}", json="in the clear")

    (secrets / "tls.crt").write_text(second.certificate.read_text())
    server.process.stuck(reason="InvalidCertificate")
    assert server.post(topic, 2, verify=old.certificate).ok
    (secrets / "tls.key").write_text(second.key.read_text())
    assert server.post(topic, 3, verify=new.certificate).ok
    assert written() == [1, 2, 3]


def test_what_is_past_a_limit_is_refused_before_it_has_all_come(plain, topic, written):
    assert plain.post(topic, ["." * (MIB - 1000)] * 10).json() == {"accepted": 10}
    head = f"POST /topics/{topic} HTTP/1.1\r\n".encode()
    chunk = b"100000\r\n" + b" " * MIB + b"\r\n"
    for request, answer in [
        (head + b"Content-Length: 10485761\r\n\r\n", b"413"),
        (head + b"Transfer-Encoding: chunked\r\n\r\n" + chunk * 11, b"413"),
        (head + b"Cookie: " + b"x" * 40_000, b"431"),
    ]:
        with connect(plain.http) as client:
            client.sendall(request)
            assert client.recv(12) == b"HTTP/1.1 " + answer
    lines = plain.lines(topic)
    lines.socket.sendall(b"1\n" + b" " * 5 * MIB)
    ack, error = lines.answers()
    assert (ack, error["record"], error["error"]) == ({"ack": 1}, 1, "the line is larger than 4 MiB")
    assert len(written()) == 11


def test_a_silent_client_is_dropped(plain, topic):
    silent, quiet = Lines(plain.tcp), plain.lines(topic)
    with connect(plain.http) as unfinished:
        unfinished.sendall(b"POST /topics/")
        assert unfinished.recv(1) == b""
    assert [answer["reason"] for answer in silent.answers()] == ["TooSlow"]
    quiet.send(1)
    quiet.wait_for_ack(1)


def test_a_thousand_slow_clients_and_gzip_bombs_leave_it_serving_within_its_budget(plain, topic, written, many_sockets):
    assert plain.post(topic, 0).ok
    before, head = plain.process.peak_memory_mib(), f"POST /topics/{topic} HTTP/1.1\r\n".encode()
    openings = [
        (plain.http, head + b"Cookie: " + b"x" * 10_000),
        (plain.http, head + b"Content-Length: 10000000\r\n\r\n" + b" " * 100_000),
        (plain.tcp, f'{{"topic": "{topic}"}}\n'.encode() + b" " * 100_000),
    ]
    for number in range(1000):
        address, opening = openings[number % 3]
        with contextlib.suppress(ConnectionError):
            many_sockets(address).sendall(opening)
    assert plain.post(topic, 1).ok

    bomb = gzip.compress(bytes(10 * MIB)) * 100
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(plain.post, topic, bomb, headers={"Content-Encoding": "gzip"}) for _ in range(4)]
        lines = plain.lines(topic)
        lines.send(2)
        lines.wait_for_ack(1)
        assert {answer.result().json()["error"] for answer in answers} == {
            "the body, after gzip, is larger than 10 MiB"
        }
    assert written() == [0, 1, 2]
    assert plain.process.peak_memory_mib() - before < 32 + 1000 * 32 / 1024


def test_idle_connections_make_way_at_the_limit(start, topic, many_sockets):
    server = start(ingest(topic, memoryBudget="4Mi"))
    for number in range(400):
        with contextlib.suppress(ConnectionError):
            client = many_sockets(server.tcp if number % 2 else server.http)
            client.sendall(f'{{"topic": "{topic}"}}\n'.encode() if number % 2 else b"GET / HTTP/1.1\r\n\r\n")
    assert server.process.metric("penstock_ingest_connections") <= 256
    assert server.post(topic, 1).ok
