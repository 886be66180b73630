"""Memory stays bounded, and status says why the Pipe waits, when a service's reply never ends."""

import contextlib
import socketserver
import threading

import pytest

from harness import Record, eventually, pipe, secret, secret_ref

CHUNK = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
# Far past every limit. A client that has none gets this much, and then waits, without taking the machine down.
MOST_CHUNKS = 1200
MAX_GROWTH_MIB = 48


class Endless(socketserver.ThreadingTCPServer):
    """Once it is opened, answers every request with a body that has no end."""

    daemon_threads = True

    def __init__(self, status):
        super().__init__(("127.0.0.1", 0), lambda connection, *_: self.answer(connection))
        self.status, self.url = status, f"http://127.0.0.1:{self.server_address[1]}"
        self.asked, self.opened, self.closed = threading.Event(), threading.Event(), threading.Event()
        self.poured = 0

    def answer(self, connection):
        connection.recv(1 << 16)
        self.asked.set()
        self.opened.wait()
        with contextlib.suppress(OSError):
            try:
                connection.sendall(f"HTTP/1.1 {self.status} Status\r\nTransfer-Encoding: chunked\r\n\r\n".encode())
                for _ in range(MOST_CHUNKS):
                    connection.sendall(CHUNK)
            finally:
                self.poured += 1
            self.closed.wait()


@pytest.fixture(params=[200, 503])
def endless(request):
    with Endless(request.param) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        yield server
        server.opened.set()
        server.closed.set()
        server.shutdown()


def sink_of(service, url):
    queue = {"queueUrl": f"{url}/000000000000/orders", "endpoint": url, "region": "eu-west-1"}
    oauth = {"tokenUrl": url, "clientId": secret_ref("login", "id"), "clientSecret": secret_ref("login", "id")}
    return {
        "elasticsearch": {"elasticsearch": {"url": url, "index": "orders"}, "batch": {"maxRecords": 2}},
        "sqs": {"sqs": queue},
        "s3": {"parquet": {"url": "s3://lake/orders", "endpoint": url}},
        "oauth": {"http": {"url": url, "auth": {"oauth": oauth}}},
    }.get(service, {"http": {"url": url}})


@pytest.mark.parametrize("service", ["elasticsearch", "http", "sqs", "s3", "registry", "oauth"])
def test_an_endless_reply_takes_little_memory(penstock, kafka, endless, service):
    topic, dead = kafka.topic(), kafka.topic()
    value = b"\0\0\0\0\1" if service == "registry" else {"n": 1}
    kafka.produce(topic, [Record(value, key=str(n)) for n in range(8)])
    manifest = pipe(topic, {"name": "out", **sink_of(service, endless.url)}, deadLetter={"topic": dead})
    sidecar = penstock.run(manifest, secret("login", id="ann"), registry=endless.url)
    eventually(endless.asked.is_set)
    before = sidecar.peak_memory_mib()

    endless.opened.set()
    eventually(lambda: endless.poured)

    # An HTTP receiver's status is its whole answer.
    if (service, endless.status) == ("http", 200):
        kafka.wait_until_committed(sidecar.group, topic)
    else:
        eventually(lambda: [cause for cause in sidecar.status()["stuck"] if "Kafka" not in cause["reason"]])
        assert not any(kafka.committed(sidecar.group, topic).values())
    assert sidecar.peak_memory_mib() - before < MAX_GROWTH_MIB
    assert kafka.read(dead) == []
