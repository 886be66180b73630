"""A record that a sink always fails on, while it takes others, holds up nothing but its own key."""

import pytest

from delivery.trial import holding, ids_of, origin, place
from harness import HANG_UP, eventually


def own_key(n):
    return f"key-{n}"


@pytest.mark.parametrize("answer", [500, 503, 404], ids=str)
def test_such_records_in_every_batch_stop_no_other_and_status_names_the_first(new_trial, answer):
    trial = new_trial(partitions=2)
    records = trial.produce(1000, key=own_key, partition=0)
    failing = records[50::100]
    trial.fault(answer, holding(*failing))
    sidecar = trial.start(trial.sink(batch={}), deadLetter=trial.dead_letter())
    sidecar.stuck(sink="out")
    others = trial.produce(100, key=own_key, partition=1)

    eventually(lambda: set(trial.ids()) == set(ids_of(records + others)) - set(ids_of(failing)))
    entry = sidecar.stuck(about="while it accepted others", record={"topic": trial.topic, "partition": 0, "offset": 50})
    assert str(answer) in entry["message"] and "skip" in entry["fix"]
    eventually(lambda: trial.kafka.committed(trial.group, trial.topic) == {0: 50, 1: 100})
    trial.verify()


def test_dead_letter_after_gives_up_on_those_records_alone(trial):
    failing = trial.produce(500, key=own_key)[50::100]
    trial.fault(500, holding(*failing))
    trial.start(trial.sink(batch={}, deadLetterAfter="2s"), deadLetter=trial.dead_letter())

    trial.wait_until_committed()
    assert sorted(map(origin, trial.letters())) == list(map(place, failing))
    trial.verify(dead=failing)


def test_dead_letter_after_still_gives_up_on_whole_batches_at_a_sink_that_is_down(trial):
    records = trial.produce(300, key=own_key)
    outage = trial.fault(500)
    trial.start(trial.sink(batch={}, deadLetterAfter="1s"), deadLetter=trial.dead_letter(maxConsecutive=1000))

    trial.wait_until_committed()
    assert len(outage.hits) < len(records) / 2
    trial.verify(dead=records)


def test_a_record_that_makes_the_receiver_hang_up_is_found_while_other_records_flow(trial):
    records = trial.produce(20, key=own_key)
    trial.fault(HANG_UP, holding(records[7]))
    trial.start(trial.sink(batch={}))

    def the_others_have_arrived():
        trial.produce(1, key=own_key)
        return set(trial.ids()) >= set(ids_of(records)) - {7}

    eventually(the_others_have_arrived)
    trial.verify()


@pytest.mark.parametrize("max_in_flight", [1, 100])
def test_a_failing_key_with_a_long_queue_holds_up_no_other_key(trial, max_in_flight):
    first, *_ = trial.produce(300, key="one")
    others = trial.produce(20, key=own_key)
    trial.fault(500, holding(first))
    trial.start(trial.sink(maxInFlight=max_in_flight))

    eventually(lambda: sorted(trial.ids()) == ids_of(others))
    trial.verify()
