"""An outage is retried, a misconfiguration is held, and neither is ever taken for a bad record."""

import itertools
import time

import pytest

from delivery.trial import holding, ids_of, origin, place, to_sink
from harness import HANG_UP, Reply, eventually, throughout


@pytest.mark.parametrize("failure", ["429", "503", "hang", "hang-up", "lost-reply"])
def test_an_outage_is_retried_with_backoff_under_the_same_id(trial, failure):
    answers = {"429": 429, "503": 503, "hang": trial.receiver.hang, "hang-up": HANG_UP, "lost-reply": Reply(lost=True)}
    records = trial.produce(20)
    outage = trial.fault(answers[failure], holding(records[4]))
    hangs = failure == "hang"
    trial.start(trial.sink(http={"timeout": "2s"} if hangs else {}), deadLetter=trial.dead_letter())
    outage.wait(3 if hangs else 5)

    assert hangs or outage.hits[-1].arrived - outage.hits[0].arrived > 0.25, "no backoff"
    assert trial.committed() <= 4
    # A reply that comes after the timeout is a lost one too.
    trial.verify(duplicates=hangs or failure == "lost-reply")
    attempts = filter(holding(records[4]), trial.receiver.requests)
    assert len({request.headers["Idempotency-Key"] for request in attempts}) == 1


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_holds_the_pipe_and_makes_no_dead_letters(trial, status):
    trial.produce(20)
    trial.fault(status)
    sidecar = trial.start(trial.sink(deadLetterAfter="1s"), deadLetter=trial.dead_letter())

    entry = sidecar.stuck("Misconfiguration")
    assert entry["sink"] == "out" and str(status) in entry["message"] and entry["fix"]
    throughout(2, lambda: trial.committed() == 0)

    trial.verify()
    eventually(lambda: sidecar.status()["stuck"] == [])


def test_one_sink_of_several_is_retried_alone_while_the_commit_waits(trial):
    trial.produce(20)
    trial.fault(503, to_sink("down"))
    sidecar = trial.start(trial.sink("up"), trial.sink("down"))

    eventually(lambda: len(trial.ids("up")) == 20)
    sidecar.stuck("Outage", sink="down")
    assert trial.committed() == 0
    trial.verify(sinks=["up", "down"])


def test_a_filtered_record_does_not_carry_the_commit_past_a_failing_one(trial):
    _, second, third = trial.produce(3)
    trial.fault(503, holding(second))
    sidecar = trial.start(filter="value.id != 2", tombstones="Skip")

    eventually(lambda: sidecar.status()["dropped"] == 1 and trial.committed() == 1)
    throughout(2, lambda: trial.committed() == 1)
    trial.verify(unsent=[third])


def test_a_keys_later_update_waits_for_its_retried_one_while_other_keys_go_on(trial):
    first, second = trial.produce(2, key="one")
    others = trial.produce(5, key=lambda n: f"other-{n}") + trial.produce(5, key=None)
    outage = trial.fault(503, holding(first))
    trial.start()

    outage.wait(3)
    eventually(lambda: sorted(trial.ids()) == ids_of(others))
    assert not any(map(holding(second), trial.receiver.requests))
    trial.verify()


@pytest.mark.parametrize("batch", [{}, {"batch": {"maxRecords": 7}}], ids=["single", "batches"])
def test_partition_ordering_keeps_every_record_in_its_place(new_trial, batch):
    trial, attempts = new_trial(partitions=2), itertools.count()
    trial.produce(100, key=lambda n: f"key-{n}" if n % 3 else None)
    trial.fault(503, when=lambda _: next(attempts) % 9 == 1)
    trial.start(trial.sink(**batch), ordering="Partition")

    trial.wait_until_committed()
    trial.verify(ordering="Partition")


def test_max_in_flight_is_reached_and_never_passed(trial):
    trial.produce(40, key=lambda n: f"key-{n}")
    slow = trial.delay()
    trial.start(trial.sink(maxInFlight=4))

    slow.wait(4)
    throughout(1, lambda: len(slow.hits) == 4)
    trial.verify()
    requests = trial.receiver.requests
    assert max(sum(r.arrived <= each.arrived < r.answered for r in requests) for each in requests) == 4


def test_dead_letter_after_gives_up_on_a_record_only_after_its_time(trial):
    records = trial.produce(20)
    outage = trial.fault(503, holding(records[3]))
    trial.start(trial.sink(deadLetterAfter="3s"), deadLetter=trial.dead_letter())

    (letter,) = trial.kafka.wait_for(trial.dead_topic, 1)
    first_attempt = outage.hits[0].arrived + time.time() - time.monotonic()
    assert letter.timestamp / 1000 - first_attempt > 2.5
    assert origin(letter) == place(records[3]) and "503" in letter.header("penstock.error")
    trial.verify(dead=[records[3]])
