"""A record batch that cannot be fetched is neither delivered nor passed over, until a request says so."""

import struct
from pathlib import Path

import pytest
from confluent_kafka.admin import ConfigResource

from delivery.trial import ids_of
from harness import Record, eventually, throughout


def log_file(kafka, topic):
    """The first segment of partition 0, on the disk of a single broker."""
    (described,) = kafka.admin.describe_configs([ConfigResource("broker", "1")]).values()
    return Path(described.result()["log.dirs"].value) / f"{topic}-0" / f"{0:020}.log"


def damage_second_batch(file):
    """Changes a byte near its end, which leaves its header and so its place in the log intact."""
    log = file.read_bytes()
    second = 12 + struct.unpack_from(">i", log, 8)[0]
    third = second + 12 + struct.unpack_from(">i", log, second + 8)[0]
    with file.open("r+b") as damaged:
        damaged.seek(third - 10)
        damaged.write(bytes([log[third - 10] ^ 8]))


def skip(trial, offset):
    return [{"id": "past-it", "skip": {"topic": trial.topic, "partition": 0, "offset": offset}}]


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_a_batch_damaged_on_the_brokers_disk_holds_its_partition_until_it_is_skipped(new_trial, codec):
    trial = new_trial(partitions=2)
    producer = trial.kafka.producer({"compression.type": codec, "linger.ms": 60_000, "batch.num.messages": 100})
    producer.list_topics(trial.topic)  # Or the first record would go ahead of its batch.
    before, damaged, after = (trial.produce(100, partition=0, producer=producer, total=1001) for _ in range(3))
    damage_second_batch(log_file(trial.kafka, trial.topic))
    sink = trial.sink(batch={})
    sidecar = trial.start(sink, deadLetter=trial.dead_letter())

    place = {"topic": trial.topic, "partition": 0, "offset": 100}
    entry = sidecar.stuck(reason="BatchUnreadable", record=place)
    assert "checksum" in entry["message"]
    assert f"skip: {{topic: {trial.topic}, partition: 0, offset: 100}}" in entry["fix"]
    others = trial.produce(10, partition=1)
    eventually(lambda: trial.kafka.committed(trial.group, trial.topic) == {0: 100, 1: 10})
    throughout(2, lambda: place in [it.get("record") for it in sidecar.status()["stuck"]])
    assert sorted(trial.ids()) == ids_of(before + others)
    sidecar.stop()

    sidecar = trial.start(sink, requests=skip(trial, 100))
    trial.wait_until_committed()
    assert sorted(trial.ids()) == ids_of(before + after + others)
    assert "offsets 100 to 199" in sidecar.wait_for_log("passed over")
    eventually(lambda: sidecar.status()["missedOffsets"] == 100 and not sidecar.status()["stuck"])
    trial.verify(unsent=damaged)


def test_a_batch_that_is_mended_is_read_without_a_restart(trial):
    producer = trial.kafka.producer({"linger.ms": 60_000, "batch.num.messages": 10})
    producer.list_topics(trial.topic)
    for _ in range(3):
        trial.produce(10, producer=producer)
    damage_second_batch(log_file(trial.kafka, trial.topic))
    sidecar = trial.start()
    sidecar.stuck(reason="BatchUnreadable")

    damage_second_batch(log_file(trial.kafka, trial.topic))  # The same change undoes it.
    trial.verify()
    eventually(lambda: not sidecar.status()["stuck"])


def test_a_batch_that_expands_past_the_limit_is_named_and_can_be_skipped_at_the_logs_end(trial):
    trial.produce(1)
    producer = trial.kafka.producer({"compression.type": "zstd"})
    trial.kafka.produce(trial.topic, [Record({"padding": "A" * 3_000_000})], producer)
    limit = {"receive.message.max.bytes": "2000000"}
    sidecar = trial.start(properties=limit)

    entry = sidecar.stuck(reason="BatchUnreadable", record={"topic": trial.topic, "partition": 0, "offset": 1})
    assert "receive.message.max.bytes" in entry["fix"]
    sidecar.stop()

    trial.start(properties=limit, requests=skip(trial, 1))
    trial.verify()
