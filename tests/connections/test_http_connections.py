"""How the HTTP client opens, keeps and replaces connections: keep-alive, HTTP/2 and proxies."""

import base64
import contextlib
import json
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from harness import Record, Reply, eventually, pipe
from harness.certificates import Authority

# No such name exists, so only a proxy can take a request there.
FAR = "sink.invalid"
LOGIN = "Basic " + base64.b64encode(b"ann:p@ss").decode()
RECORDS = [{"n": n} for n in range(12)]


class Relay(socketserver.ThreadingTCPServer):
    """Passes every connection on to one port on loopback. As a `proxy`, it first takes a CONNECT."""

    daemon_threads = True

    def __init__(self, target, proxy=False):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target, self.proxy = target, proxy
        self.clients, self.connects, self.ended = [], [], []
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def finish_request(self, client, _address):
        self.clients.append(client)
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            if self.proxy:
                with client.makefile("r") as lines:
                    self.connects.append(list(iter(lambda: lines.readline().strip(), "")))
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {client: server, server: client}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)
        self.ended.append(client)

    def close_idle(self):
        """Closes the latest connection as a server does, and waits until the client has closed its side."""
        self.clients[-1].shutdown(socket.SHUT_WR)
        eventually(lambda: self.clients[-1] in self.ended)


@pytest.fixture
def relay(request):
    def relay(target, **options):
        started = Relay(target, **options)
        request.addfinalizer(started.server_close)
        request.addfinalizer(started.shutdown)
        return started

    return relay


@pytest.fixture
def http2(authority, tmp_path, request):
    """Starts Node's server, which speaks nothing but HTTP/2. Gives its port, and a way to read what it accepted."""
    if not shutil.which("node"):
        pytest.skip("needs Node.js")

    def http2(fault="none", host="127.0.0.1"):
        identity, log = authority.issue("server", host), tmp_path / "http2.log"
        command = ["node", Path(__file__).with_name("http2_server.mjs"), identity.certificate, identity.key, fault]
        with log.open("w") as output:
            server = subprocess.Popen(command, stdout=output)
        request.addfinalizer(server.wait)
        request.addfinalizer(server.kill)
        port = int(eventually(log.read_text))
        return port, lambda: [json.loads(line) for line in log.read_text().splitlines()[1:]]

    return http2


@pytest.fixture(scope="module")
def topic(kafka):
    """One key, so the records go one after another."""
    name = kafka.topic()
    kafka.produce(name, [Record(value, key="k") for value in RECORDS])
    return name


def sink(url, **http):
    return {"name": "out", "http": {"url": url, "timeout": "3m", **http}}


def through(proxy):
    names = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": ""}
    return names | {name.lower(): value for name, value in names.items()}


def deliver_without_a_failure(penstock, topic, out, mounted, **options):
    sidecar = penstock.run(pipe(topic, out), arguments=mounted.arguments, **options)
    require_no_failure(sidecar, len(RECORDS))


def require_no_failure(sidecar, count):
    eventually(lambda: sidecar.metric("penstock_records_total", outcome="delivered") == count)
    assert sidecar.metric("penstock_errors_total", stage="sink") == 0


@pytest.mark.parametrize("secure", [False, True])
def test_a_connection_is_kept_until_the_server_closes_it(penstock, kafka, serve, relay, authority, mounted, secure):
    topic, receiver = kafka.topic(), serve(tls=authority.server_context() if secure else None)
    link = relay(receiver.port)
    out = sink(f"https://{link.address}", tls=mounted.tls(authority)) if secure else sink(f"http://{link.address}")
    sidecar = penstock.run(pipe(topic, out), arguments=mounted.arguments)
    for turn in (1, 2, 3):
        kafka.produce(topic, [Record(value, key="k") for value in RECORDS])
        require_no_failure(sidecar, turn * len(RECORDS))
        assert len(link.clients) == turn
        link.close_idle()
    assert receiver.records() == 3 * RECORDS
    headers = receiver.requests[0].headers
    assert (headers["Host"], headers["Accept"]) == (link.address, "*/*")
    assert headers["User-Agent"].startswith("penstock/")


def test_a_server_may_close_after_every_reply(penstock, topic, serve, relay, mounted):
    receiver = serve(lambda _: Reply(200, headers={"Connection": "close"}))
    link = relay(receiver.port)
    deliver_without_a_failure(penstock, topic, sink(f"http://{link.address}"), mounted)
    assert receiver.records() == RECORDS and len(link.clients) == len(RECORDS)


@pytest.mark.parametrize(("fault", "sessions", "streams"), [("none", 1, 12), ("refuse", 1, 17), ("goaway", 4, 12)])
def test_http2_shares_a_connection_and_repeats_what_was_turned_away_unread(
    penstock, topic, http2, authority, mounted, fault, sessions, streams
):
    port, accepted = http2(fault)
    out = sink(f"https://127.0.0.1:{port}/orders?v=1", tls=mounted.tls(authority))
    deliver_without_a_failure(penstock, topic, out, mounted)
    assert [json.loads(request["body"]) for request in accepted()] == RECORDS
    last = accepted()[-1]
    assert (last["session"], last["stream"]) == (sessions, streams)
    assert (last["headers"][":authority"], last["headers"][":path"]) == (f"127.0.0.1:{port}", "/orders?v=1")
    assert "host" not in last["headers"]


def test_http2_requests_side_by_side_share_one_connection(penstock, kafka, http2, authority, mounted):
    topic, (port, accepted) = kafka.topic(), http2()
    kafka.produce(topic, [Record({"n": n}, key=str(n)) for n in range(200)])
    out = sink(f"https://127.0.0.1:{port}", tls=mounted.tls(authority))
    penstock.run_to_end(pipe(topic, out), arguments=mounted.arguments)
    assert sorted(json.loads(request["body"])["n"] for request in accepted()) == list(range(200))
    assert len({request["session"] for request in accepted()}) == 1


def test_https_goes_through_a_tunnel_and_only_the_proxy_sees_its_login(
    penstock, topic, serve, relay, authority, mounted
):
    receiver = serve(tls=authority.server_context(FAR, mutual=True))
    proxy = relay(receiver.port, proxy=True)
    out = sink(f"https://{FAR}:{receiver.port}/orders", tls=mounted.tls(authority, authority.issue("pipe")))
    deliver_without_a_failure(penstock, topic, out, mounted, env=through(f"http://ann:p%40ss@{proxy.address}"))
    [(line, *headers)] = proxy.connects
    assert line == f"CONNECT {FAR}:{receiver.port} HTTP/1.1" and any(header.endswith(LOGIN) for header in headers)
    assert receiver.records() == RECORDS
    assert all(it.path == "/orders" and "Proxy-Authorization" not in it.headers for it in receiver.requests)


def test_http2_is_negotiated_inside_a_tunnel(penstock, topic, http2, relay, authority, mounted):
    port, accepted = http2(host=FAR)
    out = sink(f"https://{FAR}:{port}", tls=mounted.tls(authority))
    deliver_without_a_failure(penstock, topic, out, mounted, env=through(relay(port, proxy=True).address))
    assert [json.loads(request["body"]) for request in accepted()] == RECORDS


def test_plain_http_is_handed_to_the_proxy_with_its_whole_url(penstock, topic, receiver, mounted):
    url = f"http://{FAR}:{receiver.port}/orders?v=1"
    env = through(receiver.url.replace("//", "//ann:p%40ss@"))
    deliver_without_a_failure(penstock, topic, sink(url), mounted, env=env)
    seen = {(it.path, it.headers["Host"], it.headers["Proxy-Authorization"]) for it in receiver.requests}
    assert seen == {(url, f"{FAR}:{receiver.port}", LOGIN)}


def test_loopback_never_goes_through_the_proxy(penstock, topic, serve, mounted):
    receiver, proxy = serve(), serve()
    out = sink(f"http://localhost:{receiver.port}")
    deliver_without_a_failure(penstock, topic, out, mounted, env=through(proxy.url))
    assert receiver.records() == RECORDS and proxy.requests == []


def test_a_proxy_that_refuses_the_tunnel_is_an_outage(penstock, topic, serve, authority, mounted):
    proxy = serve(lambda _: 403)
    out = sink(f"https://{FAR}:{proxy.port}", tls=mounted.tls(authority))
    sidecar = penstock.run(pipe(topic, out), arguments=mounted.arguments, env=through(proxy.url))
    sidecar.stuck("Outage", FAR, reason="SinkUnreachable")
    assert {request.method for request in proxy.requests} == {"CONNECT"}


def test_the_systems_certificates_are_trusted_unless_a_ca_replaces_them(
    penstock, topic, serve, authority, mounted, tmp_path
):
    receiver = serve(tls=authority.server_context())
    env = {"SSL_CERT_FILE": str(authority.certificate)}
    replaced = sink(receiver.url, tls=mounted.tls(Authority(tmp_path / "other")))
    sidecar = penstock.run(pipe(topic, replaced), arguments=mounted.arguments, env=env)
    sidecar.stuck("Misconfiguration", "not trusted", reason="SinkTlsFailed")
    deliver_without_a_failure(penstock, topic, sink(receiver.url), mounted, env=env)
    assert receiver.records() == RECORDS
