"""A broker refuses a whole batch for one record. The Kafka sink still writes the others once each, and in order."""

import random
from collections import defaultdict

import pytest

from harness import STEADY_MEMBER, Record, pipe

COUNT = 1500
# Many librdkafka batches for each of the sink's, whatever the timing.
SMALL_BATCHES = {"batch.size": "8192"}


def noise(length):
    return random.randbytes(length).hex()


def copy(kafka, source, target, properties, **spec):
    cluster = {"bootstrapServers": kafka.address, "properties": properties}
    sink = {"name": "copy", "kafka": {"topic": target, "kafka": cluster}, "batch": {"maxBytes": "2Mi"}}
    own = {"kafka": {"bootstrapServers": kafka.address, "properties": STEADY_MEMBER}}
    return pipe(source, sink, source=own, **spec)


def numbers_by_key(records):
    found = defaultdict(list)
    for record in records:
        found[record.key].append(record.json()["n"])
    return found


@pytest.mark.parametrize(
    ("config", "bad", "properties"),
    [
        ({"max.message.bytes": "50000"}, lambda n: Record({"n": n, "x": noise(40_000)}, "k1"), SMALL_BATCHES),
        ({"cleanup.policy": "compact"}, lambda n: Record({"n": n}), {}),
        ({"message.timestamp.before.max.ms": "86400000"}, lambda n: Record({"n": n}, "k1", timestamp=1), SMALL_BATCHES),
    ],
    ids=["size", "no key", "timestamp"],
)
@pytest.mark.parametrize("ordering", ["Key", "Partition"])
def test_the_neighbours_of_a_refused_record_arrive_once_and_in_order(
    penstock, kafka, config, bad, properties, ordering
):
    source, dead, target = kafka.topic(), kafka.topic(), kafka.topic(2, config=config)
    bad_ones, size = range(7, COUNT, 400), 100 if properties else 3000
    records = [bad(n) if n in bad_ones else Record({"n": n, "x": noise(size)}, f"k{n % 7}") for n in range(COUNT)]
    good = [record for record in kafka.produce(source, records) if record.offset not in bad_ones]

    penstock.run_to_end(
        copy(kafka, source, target, properties, ordering=ordering, deadLetter={"topic": dead}), kafka=""
    )

    assert numbers_by_key(kafka.read(target)) == numbers_by_key(good)
    assert sorted(int(letter.header("penstock.offset")) for letter in kafka.read(dead)) == list(bad_ones)


def test_records_that_fit_the_topic_only_in_small_batches_arrive_once_and_in_order(penstock, kafka):
    source, target = kafka.topic(), kafka.topic(config={"max.message.bytes": "6000"})
    records = kafka.produce(source, [Record({"n": n, "x": noise(n % 90)}, f"k{n % 3}") for n in range(COUNT)])
    penstock.run_to_end(copy(kafka, source, target, SMALL_BATCHES), kafka="")
    assert numbers_by_key(kafka.read(target)) == numbers_by_key(records)


@pytest.mark.parametrize("ordering", ["Key", "Partition"])
def test_nothing_overtakes_a_refused_record_that_is_held(penstock, kafka, ordering):
    source, target = kafka.topic(), kafka.topic(config={"max.message.bytes": "50000"})
    key = (lambda n: "k") if ordering == "Key" else str
    kafka.produce(source, [Record({"n": n, "x": noise(40_000 if n == 3 else 10)}, key(n)) for n in range(10)])
    sidecar = penstock.run(copy(kafka, source, target, {}, ordering=ordering), kafka="")

    assert sidecar.stuck("BadRecord", reason="RecordTooLarge")["record"]["offset"] == 3
    assert kafka.ends(target) == {0: 3}
    kafka.configure(target, {"max.message.bytes": "1000000"})
    kafka.wait_until_committed(sidecar.group, source)
    assert [record.json()["n"] for record in kafka.read(target)] == list(range(10))
