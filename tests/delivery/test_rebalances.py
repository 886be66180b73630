"""Partitions change hands without loss, and only their present owner commits."""

import contextlib
import threading
import time

import pytest

from delivery.trial import holding, ids_of
from harness import FLEETING_MEMBER, eventually, throughout


@contextlib.contextmanager
def steady_load(trial):
    stopping, producer = threading.Event(), trial.kafka.producer()

    def produce():
        while not stopping.wait(0.1):
            trial.produce(20, key=lambda n: f"key-{n % 50}", producer=producer)

    thread = threading.Thread(target=produce)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@pytest.mark.parametrize("protocol", ["classic", "eager", "consumer"])
def test_scaling_1_3_1_and_a_rolling_update_under_load_send_nothing_twice(new_trial, protocol):
    trial = new_trial(partitions=6)
    # Slow enough that requests are under way at every handover.
    trial.fault(lambda _: time.sleep(0.15) or 200)

    def start():
        return trial.start(trial.sink(batch={"maxRecords": 20}), protocol=protocol)

    def settles_at(*shares):
        eventually(lambda: trial.shares() == list(shares))
        trial.receiver.wait_for(trial.receiver.count() + 100)

    with steady_load(trial):
        first = start()
        settles_at(6)
        added = [start(), start()]
        settles_at(2, 2, 2)
        for sidecar in added:
            sidecar.stop()
        settles_at(6)
        start()
        settles_at(3, 3)
        first.stop()
        settles_at(6)

    assert trial.kafka.group(trial.group).type.name == ("CONSUMER" if protocol == "consumer" else "CLASSIC")
    trial.verify()


def test_a_sidecar_frozen_past_its_session_cannot_commit_its_late_acks(trial):
    trial.produce(5)
    late = trial.delay(when=lambda _: len(late.hits) < 5)
    outage = trial.fault(503)
    frozen = trial.start()
    late.wait(5)

    frozen.freeze()
    trial.kafka.evict(trial.group)
    trial.start()
    outage.wait()
    late.end()
    trial.receiver.wait_for(5)
    frozen.thaw()

    eventually(lambda: trial.shares() == [0, 1])
    throughout(2, lambda: trial.committed() == 0)
    trial.verify(duplicates=True)


def test_a_thawed_sidecar_sends_nothing_that_its_successor_has_overtaken(trial):
    records = trial.produce(20, key="one")
    slow = trial.delay(holding(records[0]))
    frozen = trial.start(properties=FLEETING_MEMBER)
    slow.wait()

    frozen.freeze()
    slow.end()
    trial.start()
    trial.wait_until_committed()
    frozen.thaw()

    eventually(lambda: trial.shares() == [0, 1])
    trial.verify(duplicates=True)


def test_acks_from_before_a_partition_was_lost_and_regained_cannot_commit(new_trial):
    trial = new_trial(partitions=2)
    for partition in (0, 1):
        trial.produce(3, partition=partition)
    old = trial.delay(when=lambda _: len(old.hits) < 6)
    resent = trial.fault(503)
    settings = {"properties": {**FLEETING_MEMBER, "max.poll.interval.ms": "10000"}}
    trial.start(**settings)
    old.wait(6)

    other = trial.start(trial.sink("other"), **settings)
    moved = eventually(lambda: other.status()["partitions"])[0]["partition"]
    other.kill()
    # The first sidecar has the partition again once it sends its records anew.
    eventually(lambda: str(moved) in [hit.headers["Kafka-Partition"] for hit in resent.hits[:] if hit.path == "/out"])
    old.end()
    trial.receiver.wait_for(6)

    throughout(3, lambda: trial.committed(moved) == 0)
    trial.verify(duplicates=True)


def test_a_paused_partition_that_is_lost_and_regained_resumes_at_its_commit(new_trial):
    trial = new_trial(partitions=2)
    poison = []
    for partition in (0, 1):
        trial.produce(3, partition=partition)
        poison += trial.produce(1, key="one", partition=partition)
        trial.produce(300, key="one", partition=partition)
    trial.fault(400, holding(*poison))
    sink = trial.sink(batch={"maxRecords": 50})
    first = trial.start(sink)
    for record in poison:
        first.stuck("BadRecord", record={"topic": trial.topic, "partition": record.partition, "offset": 3})

    second = trial.start(sink)
    assert second.stuck("BadRecord")["record"]["offset"] == 3
    second.stop()
    eventually(lambda: trial.shares() == [2])

    assert trial.kafka.committed(trial.group, trial.topic) == {0: 3, 1: 3}
    trial.verify()


def test_a_sink_that_is_down_past_the_poll_interval_leaves_the_sidecar_in_its_group(new_trial):
    trial = new_trial(partitions=2)
    trial.produce(3000, padding="x" * 4000)  # Three times the budget.
    outage = trial.fault(503)
    sink = trial.sink(batch={"maxRecords": 100})
    trial.start(sink, memoryBudget="4Mi", properties={"session.timeout.ms": "20000", "max.poll.interval.ms": "20000"})
    outage.wait()
    members = trial.kafka.members(trial.group)

    throughout(24, lambda: trial.kafka.members(trial.group) == members)
    trial.verify()


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_the_partition_that_stays_goes_on_while_the_other_is_drained(new_trial, protocol):
    trial = new_trial(partitions=2)
    first = [trial.produce(1, key="slow", partition=partition)[0] for partition in (0, 1)]
    slow = trial.delay(holding(*first))
    sidecar = trial.start(protocol=protocol)
    slow.wait(2)

    trial.start(trial.sink("other"), protocol=protocol)
    sidecar.wait_for_log("draining 1 partition")
    later = [trial.produce(5, key="quick", partition=partition) for partition in (0, 1)]

    eventually(lambda: trial.ids() in map(ids_of, later))
    assert "could not be drained" not in sidecar.log
    slow.end()
    sidecar.wait_for_log("drained 1 partition")
    trial.wait_until_committed()
    assert sorted(trial.ids() + trial.ids("other")) == ids_of(trial.produced)
    assert sidecar.metric("penstock_log_resets_total") == 0
