"""A clean stop sends nothing twice, and a kill loses nothing."""

import random
import signal
import struct
import threading
import time

import pytest

from delivery.trial import holding, ids_of
from harness import eventually, throughout


def restart_under_load(trial, interruption):
    """Interrupts the sidecar three times in 100,000 records, while the receiver is slow and fails at random."""
    chance, lock, marks = random.Random(3), threading.Lock(), []
    sink = trial.sink(batch={"maxRecords": 100})

    def produce(count):
        trial.produce(count, key=lambda n: "hot" if n % 10 == 0 else f"key-{n % 5003}")

    def slowly(_request):
        """Sends the signal itself, so that a request is under way however late the test's own thread runs."""
        with lock:
            if marks and trial.receiver.count() >= marks[0]:
                marks.clear()
                trial.penstock.sidecars[-1].signal(interruption)
        time.sleep(chance.expovariate(1 / 0.01))
        return 200

    trial.fault(503, when=lambda _: chance.random() < 0.03)
    trial.fault(slowly)
    for _ in range(3):
        produce(30_000)
        mark = trial.receiver.count() + 15_000
        with lock:
            marks.append(mark)
            sidecar = trial.start(sink)
        if interruption == signal.SIGKILL:
            assert sidecar.wait() == -signal.SIGKILL
            trial.kill(sidecar)
        else:
            sidecar.finish()
    produce(10_000)
    trial.start(sink)


def test_sigterm_under_load_leaves_no_gap_and_no_duplicate(new_trial):
    trial = new_trial(partitions=6)
    restart_under_load(trial, signal.SIGTERM)
    trial.verify()


def test_sigkill_under_load_leaves_no_gap(new_trial):
    trial = new_trial(partitions=6)
    restart_under_load(trial, signal.SIGKILL)
    trial.verify(duplicates=True)


def test_sigterm_finishes_a_hot_key_that_is_behind_the_others(trial):
    records = trial.produce(200, key=lambda n: f"key-{n}" if n % 2 else "hot")
    behind = trial.delay(holding(records[0]))
    sidecar = trial.start()
    trial.receiver.wait_for(10)

    sidecar.signal(signal.SIGTERM)
    eventually(lambda: sidecar.get("/readyz").status_code == 503)
    throughout(1, lambda: sidecar.get("/healthz").ok)
    behind.end()
    sidecar.finish()

    assert sorted(trial.ids()) == list(range(trial.committed()))
    trial.start()
    trial.verify()


def test_a_stop_that_cannot_drain_ends_by_its_deadline_and_commits_only_what_is_settled(trial):
    records = trial.produce(5)
    outage = trial.fault(503, holding(records[2]))
    sidecar = trial.start()
    trial.receiver.wait_for(4)

    sidecar.signal(signal.SIGTERM)
    sidecar.wait()

    assert "could not be drained" in sidecar.log
    assert trial.committed() == 2
    trial.receiver.wait_until_abandoned()
    outage.end()
    trial.start()
    trial.verify(duplicates=True)


def test_sigkill_before_a_record_is_accepted_resends_from_that_record(trial):
    records = trial.produce(6)
    hang = trial.fault(trial.receiver.hang, holding(*records[3:]))
    sidecar = trial.start()
    hang.wait(3)
    eventually(lambda: trial.committed() == 3)

    trial.kill(sidecar)
    hang.end()
    trial.start()
    trial.verify()


@pytest.mark.parametrize("commit_lands", [False, True], ids=["after-the-ack", "mid-commit"])
def test_sigkill_around_a_commit_resends_only_what_it_did_not_cover(trial, kafka_link, commit_lands):
    trial.produce(5)
    sidecar = trial.start(address=kafka_link.address)
    trial.wait_until_committed()

    reached = threading.Event()

    def freeze_at_commit(api, request):
        """Offset 5 is committed again now and then, which renews the sidecar's lease."""
        if api != kafka_link.OFFSET_COMMIT or struct.pack(">iq", 0, 6) not in request:
            return True
        sidecar.freeze()
        reached.set()
        return commit_lands

    kafka_link.allow = freeze_at_commit
    last = trial.produce(1)
    eventually(lambda: reached.is_set() and trial.committed() == 5 + commit_lands)
    trial.kill(sidecar)

    trial.start()
    trial.verify(duplicates=True)
    assert trial.ids().count(*ids_of(last)) == (1 if commit_lands else 2)


def test_a_stop_while_the_topic_is_deleted_ends_by_the_deadline(new_trial):
    trial = new_trial(partitions=3)
    trial.produce(100)
    slow = trial.delay()
    sidecar = trial.start()
    slow.wait()

    trial.kafka.delete(trial.topic)
    sidecar.signal(signal.SIGTERM)
    slow.end()

    assert sidecar.wait() >= 0, "ended by a signal"


def test_until_end_stops_at_the_end_that_it_saw_even_with_empty_partitions(new_trial):
    trial = new_trial(partitions=3)
    records = trial.produce(20, partition=1)

    trial.run_to_end()
    assert trial.committed(1) == 20
    trial.run_to_end()

    assert sorted(trial.ids()) == ids_of(records)
