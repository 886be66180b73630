"""An answer means durable, whatever happens to Kafka or to the process."""

import select
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from harness import eventually, throughout
from harness.ingests import connect, ingest, ndjson
from harness.link import KafkaLink


@pytest.fixture
def link(kafka):
    link = KafkaLink(kafka.address)
    yield link
    link.cut()


def hold_writes(link):
    """Gives two events: one that is set when a write arrives, and one that lets writes through."""
    arrived, released = threading.Event(), threading.Event()
    link.allow = lambda api, _: api != link.PRODUCE or arrived.set() or released.wait()
    return arrived, released


def is_silent(connection):
    return not select.select([connection], [], [], 0)[0]


def test_while_kafka_is_down_http_gets_503_and_tcp_is_not_read(start, topic, written, link):
    server = start(ingest(topic), kafka=link.address)
    lines = server.lines(topic)
    lines.send(0)
    lines.wait_for_ack(1)

    link.cut()
    server.process.stuck("Outage", about=topic)
    response = server.try_post(topic, "refused")
    assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
    assert server.process.get("/readyz/kafka").ok

    records = [{"n": n, "padding": "." * 10_000} for n in range(3000)]
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(lines.socket.sendall, ndjson(records))
        try:
            eventually(lambda: server.process.metric("penstock_buffered_bytes"))
            throughout(2, lambda: server.process.metric("penstock_buffered_bytes") < 1 << 20)
            assert is_silent(lines.socket) and not sending.done()
        finally:
            link.mend()
        lines.wait_for_ack(3001)
    assert written() == [0, *records]
    eventually(lambda: server.process.status()["stuck"] == [])


def test_a_write_that_kafka_does_not_confirm_is_never_called_accepted(start, topic, link):
    server = start(ingest(topic), kafka=link.address)
    assert server.post(topic, 0).ok
    arrived, released = hold_writes(link)
    lines = server.lines(topic)
    lines.send(1)
    eventually(arrived.is_set)
    assert server.try_post(topic, 2).status_code == 503
    assert is_silent(lines.socket)
    server.process.stuck(reason="KafkaTimedOut")

    released.set()
    lines.wait_for_ack(1)
    assert server.post(topic, 2).ok
    eventually(lambda: server.process.status()["stuck"] == [])


def test_too_few_replicas_hold_one_topic_and_no_other(penstock, start, kafka_cluster):
    strict = kafka_cluster.topic(replicas=3, config={"min.insync.replicas": "3"})
    lenient = kafka_cluster.topic(replicas=2, config={"min.insync.replicas": "1"})
    server = start(ingest(strict, lenient), kafka=kafka_cluster.address)
    assert server.post(strict, 0).ok

    kafka_cluster.kill(3)
    assert server.try_post(strict, 1).status_code == 503
    assert server.post(lenient, 1).ok
    assert server.try_post(strict, 1).status_code == 503
    kafka_cluster.start()
    assert server.post(strict, 2).ok


def test_a_full_budget_refuses_and_queues_nothing(start, topic, written, link):
    server = start(ingest(topic, memoryBudget="4Mi"), kafka=link.address)
    assert server.post(topic, 0).ok
    arrived, released = hold_writes(link)
    large = ["." * 100_000] * 10
    writers = [server.lines(topic) for _ in range(2)]
    for lines in writers:
        lines.send("." * 700_000)
    eventually(lambda: arrived.is_set() and server.process.metric("penstock_buffered_bytes") > 2_800_000)
    eventually(lambda: server.try_post(topic, large).json()["reason"] == "Busy")

    released.set()
    for lines in writers:
        lines.wait_for_ack(1)
    assert server.post(topic, large).ok
    assert len(written()) == 13
    assert "memoryBudget" in server.post(topic, large * 2).json()["error"]
    assert server.process.metric("penstock_buffered_bytes") == 0


def test_a_stop_finishes_what_it_has_taken(start, topic, written, link):
    server = start(ingest(topic), kafka=link.address)
    assert server.post(topic, 0).ok
    arrived, released = hold_writes(link)
    lines, uploading = server.lines(topic), connect(server.http)
    lines.send(1)
    uploading.sendall(f"POST /topics/{topic} HTTP/1.1\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\n".encode())
    assert uploading.recv(100).startswith(b"HTTP/1.1 100")
    eventually(arrived.is_set)

    server.process.signal(signal.SIGTERM)
    eventually(lambda: server.process.get("/readyz").status_code == 503)
    released.set()
    ack, error = lines.answers()
    assert (ack, error["record"], error["reason"]) == ({"ack": 1}, 1, "Unavailable")
    with pytest.raises(requests.ConnectionError):
        server.try_post(topic, "too late")
    uploading.sendall(b"2")
    assert uploading.recv(1000).startswith(b"HTTP/1.1 200")
    server.process.finish()
    assert written() == [0, 1, 2]
