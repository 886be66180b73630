"""A partition without an offset: its topic is newer than the Pipe, or the group's offsets have expired."""

import pytest

from delivery.test_requests import outcome
from delivery.trial import ids_of
from harness import FLEETING_MEMBER, eventually, pipe, throughout, unique
from harness.commits import commits

NOON = 1_767_268_800_000  # 2026-01-01T12:00:00Z


def from_latest(kafka, receiver, topics):
    connection = {"bootstrapServers": kafka.address, "properties": {"topic.metadata.refresh.interval.ms": "1000"}}
    return pipe(topics, receiver.url, source={"kafka": connection, "startAt": "Latest"})


@pytest.mark.parametrize("entry", ["{}", "^{}.*"], ids=["name", "pattern"])
def test_latest_passes_over_nothing_in_a_topic_that_is_created_later(penstock, kafka, receiver, entry):
    old, later = kafka.topic(), unique("later")
    kafka.produce(old, [{"from": "the past"}])
    sidecar = penstock.run(from_latest(kafka, receiver, [old, entry.format(later)]), kafka="")
    kafka.wait_until_committed(sidecar.group, old)

    sidecar.freeze()
    kafka.produce(kafka.topic(name=later), [{"from": "later"}])
    sidecar.thaw()

    kafka.wait_until_committed(sidecar.group, later)
    assert receiver.records() == [{"from": "later"}]


def test_latest_passes_over_nothing_in_a_topic_that_is_created_between_two_runs(penstock, kafka, receiver):
    old, later = kafka.topic(), unique("later")
    manifest = from_latest(kafka, receiver, [old, f"^{later}"])
    first = penstock.run(manifest, kafka="")
    eventually(lambda: first.status()["partitions"])
    first.stop()
    kafka.produce(kafka.topic(name=later), [{"from": "later"}])

    penstock.run_to_end(manifest, kafka="")

    assert receiver.records() == [{"from": "later"}]


def test_latest_still_passes_over_the_past_of_a_topic_that_an_edit_adds(penstock, kafka, receiver):
    topics = [kafka.topic(), kafka.topic()]
    for topic in topics:
        kafka.produce(topic, [{"from": "the past"}])
    manifest = from_latest(kafka, receiver, topics[:1])
    manifest["spec"]["requests"] = [{"id": "again", "replay": {"from": "Earliest"}}]
    penstock.run_to_end(manifest, kafka="")

    manifest["spec"]["source"]["topics"] = topics
    sidecar = penstock.run_to_end(manifest, kafka="")

    assert kafka.committed(sidecar.group, topics[1]) == {0: 1}
    assert receiver.count() == 1


def test_a_sidecar_whose_offsets_expire_while_it_is_cut_off_waits_for_a_replay(trial, kafka_link):
    sent = trial.produce(3, key="one", timestamp=NOON - 1)
    sidecar = trial.start(address=kafka_link.address, properties=FLEETING_MEMBER)
    trial.wait_until_committed()
    eventually(lambda: '"log"' in commits(trial.kafka, trial.group, trial.topic)[-1].metadata)

    kafka_link.cut()
    eventually(lambda: trial.shares() == [])
    trial.kafka.admin.delete_consumer_groups([trial.group])[trial.group].result()
    backlog = trial.produce(3, key="one", timestamp=NOON)
    kafka_link.mend()

    sidecar.stuck("Misconfiguration", reason="OffsetsExpired", about="replay")
    throughout(1, lambda: trial.ids() == ids_of(sent))
    sidecar.stop()
    trial.run_to_end(requests=[{"id": "go-on", "replay": {"from": "2026-01-01T12:00:00Z"}}])
    assert trial.ids() == ids_of(sent + backlog)


def test_replicas_of_a_group_without_offsets_all_start_where_a_replay_says(new_trial):
    trial = new_trial(partitions=4)
    trial.produce(20, key=lambda n: f"key-{n}", timestamp=NOON - 1)
    backlog = trial.produce(20, key=lambda n: f"key-{n}", timestamp=NOON)
    requests = [{"id": "go-on", "replay": {"from": "2026-01-01T12:00:00Z"}}]

    replicas = [trial.start(requests=requests, source={"startAt": "Latest"}) for _ in range(2)]

    assert "20 records passed over" in outcome(replicas[0], "go-on")["message"]
    trial.wait_until_committed()
    assert set(trial.ids()) == set(ids_of(backlog))
