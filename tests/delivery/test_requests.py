"""Each of `spec.requests` is carried out once, whatever is restarted or killed."""

from collections import Counter

from confluent_kafka.admin import NewPartitions

from delivery.trial import holding, ids_of
from harness import eventually

NOON = 1_767_268_800_000  # 2026-01-01T12:00:00Z


def outcome(sidecar, request_id):
    outcomes = eventually(lambda: [each for each in sidecar.status()["requests"] if each["id"] == request_id])
    return outcomes[0]


def test_a_replay_happens_once_across_restarts_and_under_new_idempotency_keys(new_trial):
    trial = new_trial(partitions=2)
    early = trial.produce(10, timestamp=NOON - 1)
    late = trial.produce(10, timestamp=NOON)
    trial.run_to_end()
    requests = [{"id": "again", "replay": {"from": "2026-01-01T12:00:00Z"}}]

    sidecar = trial.start(requests=requests)
    assert outcome(sidecar, "again")["succeeded"]
    trial.receiver.wait_for(30)
    trial.wait_until_committed()
    trial.kill(sidecar)
    fresh = trial.produce(2)
    trial.run_to_end(requests=requests)

    assert Counter(trial.ids()) == Counter(ids_of(early + late + late + fresh))
    assert len({request.headers["Idempotency-Key"] for request in trial.receiver.requests}) == 32


def test_a_replay_that_is_killed_halfway_goes_on_instead_of_starting_again(trial):
    records = trial.produce(20, key="one")
    trial.run_to_end()
    requests = [{"id": "again", "replay": {"from": "Earliest"}}]
    halfway = trial.fault(503, holding(records[10]))

    sidecar = trial.start(requests=requests)
    eventually(lambda: trial.committed() == 10)
    trial.kill(sidecar)
    halfway.end()
    trial.run_to_end(requests=requests)

    assert trial.ids() == ids_of(records) * 2


def test_a_second_replay_does_not_repeat_the_first(trial):
    records = trial.produce(5, key="one")
    trial.run_to_end()
    requests = [{"id": "back", "replay": {"from": "Earliest"}}]
    trial.run_to_end(requests=requests)
    trial.produce(5)

    requests.append({"id": "forward", "replay": {"from": "Latest"}})
    trial.run_to_end(requests=requests)
    fresh = trial.produce(1)
    trial.run_to_end(requests=requests)

    assert trial.ids() == ids_of(records + records + fresh)


def test_a_finished_replay_to_the_end_passes_over_nothing_in_a_partition_added_later(trial):
    trial.produce(5)
    requests = [{"id": "forward", "replay": {"from": "Latest"}}]
    trial.run_to_end(requests=requests)
    trial.kafka.admin.create_partitions([NewPartitions(trial.topic, 2)])[trial.topic].result()
    eventually(lambda: len(trial.kafka.ends(trial.topic)) == 2)
    fresh = trial.produce(3, partition=1)

    trial.run_to_end(requests=requests)

    assert sorted(trial.ids()) == ids_of(fresh)


def test_replicas_share_one_replay(new_trial):
    trial = new_trial(partitions=4)
    records = trial.produce(40, key=lambda n: f"key-{n}")
    trial.run_to_end()

    replicas = [trial.start(requests=[{"id": "again", "replay": {"from": "Earliest"}}]) for _ in range(2)]
    eventually(lambda: trial.shares() == [2, 2])
    assert all(outcome(replica, "again")["succeeded"] for replica in replicas)
    trial.wait_until_committed()

    assert sorted(trial.ids()) == sorted(ids_of(records) * 2)


def test_a_skip_frees_its_record_and_no_other(trial):
    trial.produce(3)
    first, second = trial.produce_raw(), trial.produce_raw()
    trial.produce(3)

    def skip(record):
        return {"id": f"skip-{record.offset}", "skip": {"topic": trial.topic, "partition": 0, "offset": record.offset}}

    sidecar = trial.start(requests=[skip(first)])
    assert sidecar.stuck("BadRecord")["record"]["offset"] == second.offset
    assert outcome(sidecar, "skip-3")["succeeded"]
    assert sidecar.status()["dropped"] == 1
    sidecar.stop()

    trial.start(requests=[skip(first), skip(second)])
    trial.verify()


def test_a_skip_of_a_partition_that_does_not_exist_fails_and_holds_nothing(trial):
    trial.produce(3)
    sidecar = trial.start(requests=[{"id": "typo", "skip": {"topic": trial.topic, "partition": 9, "offset": 1}}])

    assert not outcome(sidecar, "typo")["succeeded"]
    trial.verify()


def test_a_redrive_request_resends_the_letters_of_its_time_once(trial):
    records, dead_letter = trial.produce(6), trial.dead_letter()
    refusal = trial.fault(400, holding(*records[:2]))
    trial.run_to_end(deadLetter=dead_letter)
    refusal.end()
    settings = {"deadLetter": dead_letter, "requests": [{"id": "mended", "redrive": {}}]}

    sidecar = trial.start(**settings)
    assert outcome(sidecar, "mended")["succeeded"]
    assert sorted(trial.ids()) == ids_of(records)

    refusal = trial.fault(400)
    trial.produce(1)
    trial.wait_until_committed()
    refusal.end()
    sidecar.stop()
    restarted = trial.start(**settings)
    assert outcome(restarted, "mended")["succeeded"]
    fresh = trial.produce(1)
    trial.wait_until_committed()

    assert sorted(trial.ids()) == ids_of(records + fresh)
