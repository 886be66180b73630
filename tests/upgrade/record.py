"""Interrupts a released binary in each state that a later release must take over, and saves what it has stored.

Pytest runs this file only when it is named. See docs/testing.md.
"""

from dataclasses import replace

import pytest
from old_lakes import OLD_LAKES
from orders import NOON, order
from stored import HERE, RECEIVER

from harness import eventually, pipe
from sinks.lakes import Folder, StallingLink

REPLAY = {"id": "again", "replay": {"from": "Earliest"}}


@pytest.fixture
def release(penstock):
    return penstock.call("--version").stdout.split()[1]


def begin(stored, *sinks, **spec):
    stored.kafka.produce(stored.topic, map(order, range(6)))
    stored.manifest = pipe(stored.topic, *sinks, name="orders", source={"value": {"unwrap": "ConnectJson"}}, **spec)


def http(name):
    return {"name": name, "http": {"url": f"{RECEIVER}/{name}"}}


def lake(stored):
    return {"name": "lake", "parquet": {"url": stored.url, "maxFileAge": "2s"}}


def refuse(receiver, status, offsets, path="/partner"):
    receiver.answer = lambda it: status if it.path == path and int(it.headers["Kafka-Offset"]) in offsets else 200


def refused_id(receiver):
    return eventually(lambda: [it for it in receiver.requests if it.status == 503])[0].headers["Idempotency-Key"]


def test_a_replay_half_done(stored_for, release, receiver):
    stored = stored_for("replay")
    begin(stored, http("partner"), ordering="Partition")
    stored.run_to_end()
    stored.manifest["spec"]["requests"] = [REPLAY]
    refuse(receiver, 503, [3])

    sidecar = stored.start()
    eventually(lambda: stored.committed(stored.topic) == 3)
    in_flight = refused_id(receiver)
    sidecar.kill()

    stored.save(release, in_flight=in_flight)


def test_a_redrive_half_done(stored_for, release, kafka, receiver):
    stored = stored_for("redrive")
    begin(stored, http("audit"), http("partner"), ordering="Partition", deadLetter={"topic": stored.dead_topic})
    refuse(receiver, 400, [1, 2, 4])
    stored.run_to_end()
    stored.manifest["spec"]["requests"] = [{"id": "mended", "redrive": {}}]
    refuse(receiver, 503, [2])

    sidecar = stored.start()
    eventually(lambda: stored.committed(stored.dead_topic) == 1)
    in_flight = refused_id(receiver)
    # Its dead letter is for both sinks, and lies beyond the redrive's end.
    kafka.produce(stored.topic, [replace(order(6), value="not JSON")])
    eventually(lambda: stored.committed(stored.topic) == 7)
    sidecar.kill()

    stored.save(release, in_flight=in_flight)


@pytest.mark.parametrize(
    ("case", "request_to_stall", "staged", "published"),
    [("half-staged", b"2026-01-02", 1, 0), ("staged", b"x-amz-copy-source", 2, 0), ("copied", b"DELETE /", 2, 2)],
)
def test_a_publication_under_way(stored_for, release, minio, host, case, request_to_stall, staged, published):
    stored, link = stored_for(case), StallingLink(minio.url, host, request_to_stall)
    begin(stored, lake(stored))

    sidecar = stored.start(endpoint=link.url)
    eventually(link.stalled.is_set)
    endings = ["staged"] * staged + ["parquet"] * published
    eventually(lambda: [path.rpartition(".")[2] for path in stored.paths()] == endings)
    sidecar.kill()

    stored.save(release)
    link.cut()
    link.release()


def test_a_replay_published_ahead_of_another_sink(stored_for, release, receiver):
    stored = stored_for("published")
    begin(stored, lake(stored), http("partner"), ordering="Partition", requests=[REPLAY])
    refuse(receiver, 503, [2])

    sidecar = stored.start()
    eventually(lambda: stored.committed(stored.topic) == 2)
    sidecar.kill()

    stored.save(release)


@pytest.mark.parametrize("case", OLD_LAKES)
def test_columns(penstock, kafka, release, case):
    folder = HERE / release / "columns" / case
    folder.mkdir(parents=True)  # A recording is never replaced.
    OLD_LAKES[case].write(penstock, kafka, Folder(folder), NOON)
