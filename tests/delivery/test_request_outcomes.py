"""A request that has ended or was refused passes over nothing later, and each outcome has its counts."""

import pytest

from delivery.test_requests import outcome
from delivery.trial import ids_of
from harness import eventually, unique
from harness.commits import commits

NOON = 1_767_268_800_000  # 2026-01-01T12:00:00Z
NOTICES_TOPICS = {"topic.metadata.refresh.interval.ms": "1000"}


def replay(place, name="move"):
    return {"id": name, "replay": {"from": place}}


def skip(trial, offset):
    return {"id": "drop", "skip": {"topic": trial.topic, "partition": 0, "offset": offset}}


def recreate_topic(trial, sidecar):
    """Returns the new topic's records, which the sidecar finds there at its first look."""
    eventually(lambda: '"log"' in commits(trial.kafka, trial.group, trial.topic)[-1].metadata)
    trial.kafka.delete(trial.topic)
    sidecar.stuck("Misconfiguration", about=trial.topic)
    sidecar.freeze()
    trial.kafka.topic(name=trial.topic)
    fresh = trial.produce(5, key="one")
    sidecar.thaw()
    return fresh


def test_a_finished_replay_is_not_repeated_by_a_pipe_that_takes_the_group_over(trial):
    trial.produce(5)
    requests = [replay("Latest")]
    trial.run_to_end(requests=requests)
    backlog = trial.produce(5, key="one")

    trial.name = unique("renamed")
    trial.run_to_end(requests=requests, source={"startFromGroup": trial.group})

    assert trial.ids() == ids_of(backlog)


def test_a_finished_skip_does_not_drop_its_record_again_in_a_replay(trial):
    records = trial.produce(3, key="one")
    trial.run_to_end(requests=[skip(trial, 1)])

    trial.name = unique("renamed")
    trial.run_to_end(requests=[skip(trial, 1), replay("Earliest")], source={"startFromGroup": trial.group})

    assert trial.ids() == ids_of([records[0], records[2], *records])


@pytest.mark.parametrize("kind", ["skip", "replay"])
def test_a_finished_request_passes_over_nothing_in_a_recreated_topic(trial, kind):
    trial.produce(3)
    request = skip(trial, 1) if kind == "skip" else replay("Latest")
    sidecar = trial.start(requests=[request], properties=NOTICES_TOPICS)
    assert outcome(sidecar, request["id"])["succeeded"]
    trial.wait_until_committed()
    before = len(trial.ids())

    fresh = recreate_topic(trial, sidecar)
    trial.wait_until_committed()

    assert trial.ids()[before:] == ids_of(fresh)


def test_a_skip_that_named_no_record_stays_refused_once_there_is_one(trial):
    records = trial.produce(2, key="one")
    trial.run_to_end(requests=[skip(trial, 3)])
    records += trial.produce(3, key="one")

    sidecar = trial.start(requests=[skip(trial, 3)])

    assert not outcome(sidecar, "drop")["succeeded"]
    trial.wait_until_committed()
    assert trial.ids() == ids_of(records)


def test_a_replay_to_the_future_is_refused_and_the_backlog_arrives(trial):
    trial.produce(3)
    trial.run_to_end()
    trial.produce(5)

    sidecar = trial.start(requests=[replay("2206-01-01T12:00:00Z")])

    refusal = outcome(sidecar, "move")
    assert not refusal["succeeded"] and "2206-01-01T12:00:00Z is in the future" in refusal["message"]
    trial.verify()


def test_a_start_in_the_future_waits_and_commits_nothing(trial):
    trial.produce(5)
    sidecar = trial.start(source={"startAt": "2206-01-01T12:00:00Z"})

    sidecar.stuck("Misconfiguration", reason="StartInFuture", about="source.startAt")
    sidecar.stop()

    trial.start(source={"startAt": "2026-01-01T12:00:00Z"})
    trial.verify()


def test_a_replay_says_how_many_records_it_passes_over_and_repeats(new_trial):
    trial = new_trial(partitions=2)
    for partition in (0, 1):
        trial.produce(5, partition=partition, timestamp=NOON - 1)
        trial.produce(5, partition=partition, timestamp=NOON)
    trial.kafka.commit(trial.group, trial.topic, {0: 2, 1: 9})

    sidecar = trial.start(requests=[replay("2026-01-01T12:00:00Z")])

    assert outcome(sidecar, "move")["message"].endswith(": 3 records passed over, 4 to be repeated")


@pytest.mark.parametrize(("committed", "count"), [(1, "1 record"), (2, "0 records")])
def test_a_skip_says_whether_it_passed_over_a_record(trial, committed, count):
    trial.produce(3)
    trial.kafka.commit(trial.group, trial.topic, {0: committed})

    sidecar = trial.start(requests=[skip(trial, 1)])

    assert outcome(sidecar, "drop")["message"].endswith(f": {count} passed over")
