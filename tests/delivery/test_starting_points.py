"""Which topics a Pipe reads, and where in them it starts."""

import re

import requests
from confluent_kafka import Consumer

from delivery.trial import ids_of
from harness import eventually, pipe, throughout, unique

NOON = 1_767_268_800_000  # 2026-01-01T12:00:00Z


def test_latest_skips_the_past_once_and_not_again_after_a_restart(trial):
    past = trial.produce(10)
    sidecar = trial.start(source={"startAt": "Latest"})
    eventually(lambda: trial.committed() == 10, "the starting point is committed though nothing was sent")
    sidecar.stop()

    trial.produce(5)
    trial.start(source={"startAt": "Latest"})
    trial.verify(unsent=past)


def test_a_time_starts_each_partition_at_its_first_record_from_then_on(new_trial):
    trial = new_trial(partitions=2)
    past = trial.produce(4, partition=0, timestamp=NOON - 1) + trial.produce(3, partition=1, timestamp=NOON - 1)
    trial.produce(4, partition=0, timestamp=NOON)
    trial.start(source={"startAt": "2026-01-01T13:00:00+01:00"})
    trial.verify(unsent=past)


def test_start_from_group_takes_over_in_mid_stream_with_no_gap_and_no_flood(new_trial):
    trial, old_group = new_trial(partitions=3), unique("connect")
    trial.produce(90)
    old = Consumer({**trial.kafka.settings, "group.id": old_group, "auto.offset.reset": "earliest"})
    old.subscribe([trial.topic])

    def old_group_delivers(count):
        for _ in range(count):
            message = eventually(lambda: old.poll(1))
            requests.post(f"{trial.receiver.url}/out", b"[%s]" % message.value(), timeout=60)
        old.commit(asynchronous=False)

    old_group_delivers(20)
    source = {"startFromGroup": old_group}
    sidecar = trial.start(source=source)
    sidecar.stuck(about=old_group)
    old_group_delivers(20)
    assert trial.receiver.count() == 40
    old.close()
    trial.produce(30)
    trial.wait_until_committed()

    # Copied once: after a restart the Pipe's own offsets count.
    sidecar.stop()
    trial.start(source=source)
    trial.verify()
    assert sum(trial.kafka.committed(old_group, trial.topic).values()) == 40


def test_start_from_group_waits_for_a_group_that_has_no_offsets(trial):
    records, old_group = trial.produce(10), unique("mistyped")
    sidecar = trial.start(source={"startFromGroup": old_group})

    sidecar.stuck(about=old_group)
    throughout(1, lambda: not trial.receiver.requests)
    trial.kafka.commit(old_group, trial.topic, {0: 6})
    trial.verify(unsent=records[:6])


def test_a_pattern_matches_whole_names_and_finds_later_topics(penstock, kafka, receiver):
    stem = unique("orders")
    for suffix in ("eu", "eu.archive"):
        kafka.produce(kafka.topic(name=f"{stem}-{suffix}"), [{"from": suffix}])
    connection = {"bootstrapServers": kafka.address, "properties": {"topic.metadata.refresh.interval.ms": "1000"}}
    sidecar = penstock.run(pipe(f"^{stem}-[a-z]+", receiver.url, source={"kafka": connection}), kafka="")
    receiver.wait_for(1)

    kafka.produce(kafka.topic(name=f"{stem}-us"), [{"from": "us"}])
    kafka.wait_until_committed(sidecar.group, f"{stem}-us")
    assert receiver.records() == [{"from": "eu"}, {"from": "us"}]


def test_several_topics_are_each_committed(penstock, kafka, receiver):
    topics = [kafka.topic(), kafka.topic()]
    for count, topic in enumerate(topics, 1):
        kafka.produce(topic, [{"from": topic}] * count)
    sidecar = penstock.run_to_end(pipe(topics, receiver.url))

    assert [kafka.committed(sidecar.group, topic) for topic in topics] == [{0: 1}, {0: 2}]
    assert all(request.headers["Kafka-Topic"] == request.json()["from"] for request in receiver.requests)
    assert receiver.count() == 3


def test_a_missing_topic_is_named_and_waited_for(penstock, kafka, receiver):
    topic = unique("later")
    sidecar = penstock.run(pipe(topic, receiver.url))
    sidecar.stuck(about=topic)

    kafka.produce(kafka.topic(name=topic), [{"id": 1}])
    assert receiver.wait_for(1) == [{"id": 1}]
    eventually(lambda: sidecar.status()["stuck"] == [])


def test_a_manifest_that_names_a_group_runs_only_when_the_flag_does_too(trial, penstock):
    records, production = trial.produce(3), unique("production")
    manifest = pipe(trial.topic, trial.sink(), source={"group": production})

    refused = penstock.run(manifest, until_end=True)
    assert refused.wait() == 2 and re.search("--group", refused.log)
    penstock.run_to_end(manifest, group=trial.group)

    assert sorted(trial.ids()) == ids_of(records)
    assert trial.kafka.committed(production, trial.topic) == {}
