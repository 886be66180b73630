"""What a Pipe asks of its broker, and what it finds out, when it has nothing to deliver."""

import struct
import time

import pytest

from harness import eventually, pipe, unique
from harness.link import KafkaLink

FETCH, OFFSET_COMMIT, HEARTBEAT = 1, 8, 12


@pytest.fixture
def link(kafka, host, request):
    link = KafkaLink(kafka.address, host)
    request.addfinalizer(link.cut)
    return link


def wait_of(fetch):
    """A Fetch request's `max_wait_ms`. From version 15 on it comes first, after the client's id and no tagged field."""
    version, _, id_length = struct.unpack_from(">hih", fetch, 6)
    assert version >= 15
    return struct.unpack_from(">i", fetch, 14 + id_length + 1)[0]


def test_a_quiet_pipe_lets_its_fetches_wait_longer_and_still_notices_a_new_topic(penstock, kafka, receiver, link):
    topic, waits = kafka.topic(), []
    link.allow = lambda api, frame: api != FETCH or not waits.append(wait_of(frame))
    sidecar = penstock.run(pipe(topic, receiver.url), kafka=link.address)
    eventually(lambda: waits[-1:] == [3000])
    assert waits[0] == 500

    kafka.produce(topic, ["1"])
    kafka.wait_until_committed(sidecar.group, topic)
    eventually(lambda: sidecar.status()["partitions"] == [{"topic": topic, "partition": 0, "settled": 1, "lag": 0}])

    kafka.delete(topic)
    kafka.produce(kafka.topic(name=topic), ["2", "3"])
    assert {1, 2, 3} <= set(eventually(lambda: 2 in receiver.records() and receiver.wait_for(3)))


def test_a_quiet_pipe_sends_heartbeats_and_commits_a_trickle_less_often(penstock, kafka, receiver, link):
    topic, times = kafka.topic(), {OFFSET_COMMIT: [], HEARTBEAT: []}
    link.allow = lambda api, _: not times.get(api, []).append(time.monotonic())
    sidecar = penstock.run(pipe(topic, receiver.url), kafka=link.address)

    def are_seconds_apart():
        kafka.produce(topic, [1])
        return all(len(sent) > 1 and sent[-1] - sent[-2] > 3.4 for sent in times.values())

    eventually(are_seconds_apart)
    kafka.wait_until_committed(sidecar.group, topic)


def test_readiness_for_a_rollout_waits_for_kafka_once(penstock, kafka, receiver, link):
    link.cut()
    sidecar = penstock.run(pipe(kafka.topic(), receiver.url), kafka=link.address)
    sidecar.stuck("Outage", about=link.address)
    assert sidecar.get("/readyz").ok and sidecar.get("/readyz/kafka").status_code == 503

    link.mend()
    eventually(lambda: sidecar.get("/readyz/kafka").ok and sidecar.status()["stuck"] == [])
    link.cut()
    sidecar.stuck("Outage")
    assert sidecar.get("/readyz/kafka").ok


def test_a_missing_dead_letter_topic_shows_before_a_letter_is_due(penstock, kafka, receiver):
    topic, dead = kafka.topic(), unique("dead")
    sidecar = penstock.run(pipe(topic, receiver.url, deadLetter={"topic": dead}))
    assert "create the topic" in sidecar.stuck("Misconfiguration", about=dead, reason="DeadLetterFailed")["fix"]
    kafka.produce(topic, [1])
    assert receiver.wait_for(1) == [1]

    kafka.topic(name=dead)
    eventually(lambda: sidecar.status()["stuck"] == [])
