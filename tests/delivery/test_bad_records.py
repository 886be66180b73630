"""A bad record becomes a dead letter or holds its partition. It is never skipped, and never stops the rest."""

import random

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from delivery.raw_produce import produce_with_header
from delivery.trial import NOT_JSON, holding, ids_of, origin, to_sink
from harness import Record, eventually, throughout


def test_a_dead_letter_keeps_the_record_and_says_where_and_why(new_trial):
    trial = new_trial(partitions=2)
    trial.produce(2, partition=1)
    headers = [("trace", b"\xff\x00"), ("twice", b"1"), ("twice", b"2"), ("empty", None)]
    bad = trial.produce_raw(key=b"\xfe-key", headers=headers, partition=1, timestamp=1_700_000_000_123)
    trial.produce(2, partition=1)
    trial.start(trial.sink("a"), trial.sink("b"), deadLetter=trial.dead_letter())
    trial.verify(sinks=["a", "b"], dead=[bad])

    (letter,) = trial.letters()
    assert (letter.key, letter.value, letter.headers[:4]) == (b"\xfe-key", NOT_JSON, headers)
    added = {name: letter.header(name) for name, _ in letter.headers[4:]}
    assert added.pop("penstock.error")
    assert added == {
        "penstock.pipe": f"test/{trial.name}",
        "penstock.topic": trial.topic,
        "penstock.partition": "1",
        "penstock.offset": "2",
        "penstock.timestamp": "1700000000123",
        "penstock.sinks": "a,b",
        "penstock.stage": "decode",
    }


def test_a_record_that_one_sink_refuses_still_reaches_the_other_and_its_batch_arrives(trial):
    records = trial.produce(50)
    trial.fault(422, lambda request: to_sink("picky")(request) and holding(records[17])(request))
    trial.start(trial.sink("easy"), trial.sink("picky", batch={"maxRecords": 50}), deadLetter=trial.dead_letter())
    trial.wait_until_committed()

    trial.verify(sinks=["picky"], dead=[records[17]])
    assert sorted(trial.ids("easy")) == list(range(51))
    assert trial.letters()[0].header("penstock.sinks") == "picky"


def test_truncated_huge_and_deeply_nested_records_are_dead_letters(new_trial, registry):
    trial = new_trial()
    strings = registry.avro({"type": "record", "name": "Text", "fields": [{"name": "text", "type": "string"}]})
    nulls = registry.avro({"type": "array", "items": "null"})
    link = registry.avro({"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]})
    two_to_the_40 = b"\x80\x80\x80\x80\x80\x40"
    values = [
        b"",
        b"\0\0",
        b'{"id": ',
        b"[" * 200_000 + b"]" * 200_000,
        strings({"text": "some text"})[:-3],
        strings({"text": "some text"}) + b"more",
        strings({"text": ""})[:5] + two_to_the_40,
        nulls([])[:5] + two_to_the_40 + b"\0",
        link({"next": None})[:5] + b"\2" * 200_000 + b"\0",
    ]
    dead = []
    for value in values:
        trial.produce(1)
        dead.append(trial.produce_raw(value))
    trial.start(deadLetter=trial.dead_letter())

    trial.verify(dead=dead)
    assert [letter.value for letter in sorted(trial.letters(), key=origin)] == values


def test_a_record_larger_than_the_budget_still_arrives(new_trial):
    trial = new_trial(config={"max.message.bytes": str(16 << 20)})
    trial.produce(3)
    trial.produce(2, padding="x" * (6 << 20))
    trial.produce(3)
    trial.start(memoryBudget="4Mi")
    trial.verify()


def test_a_header_name_that_is_not_utf8_is_no_obstacle(trial):
    for value in (b'{"id": 0}', NOT_JSON):
        produce_with_header(trial.kafka, trial.topic, value, name=b"\xff\xfe")

    trial.run_to_end(filter='!("absent" in headers)', deadLetter=trial.dead_letter())

    assert trial.ids() == [0]
    assert trial.kafka.ends(trial.dead_topic) == {0: 1}


@pytest.mark.parametrize("batch", [{}, {"batch": {"maxRecords": 10}}], ids=["single", "batches"])
def test_a_tombstone_is_sent_in_its_keys_order(trial, batch):
    trial.kafka.produce(trial.topic, [Record(value, "one") for value in ({"v": 1}, None, {"v": 2})])
    trial.run_to_end(trial.sink(**batch))

    assert trial.receiver.records() == [{"v": 1}, None, {"v": 2}]
    assert [r.headers.get("Kafka-Tombstone") for r in trial.receiver.accepted] == [None, "true", None]
    assert trial.receiver.accepted[1].headers["Kafka-Key"] == "one"


def test_a_sink_may_override_the_pipes_tombstone_setting(trial):
    trial.produce_raw(None, key="one")
    trial.run_to_end(trial.sink("skips"), trial.sink("sends", tombstones="Send"), tombstones="Skip")

    assert [request.path for request in trial.receiver.requests] == ["/sends"]
    assert trial.committed() == 1


def test_without_dead_letters_a_partition_waits_and_its_backlog_starves_nobody(new_trial):
    trial = new_trial(partitions=2)
    before = trial.produce(3, partition=0)
    trial.produce_raw(partition=0)
    trial.produce(3000, partition=0, padding="x" * 4000)  # Three times the budget.
    sidecar = trial.start(trial.sink(batch={"maxRecords": 100}), memoryBudget="4Mi")

    entry = sidecar.stuck("BadRecord")
    assert entry["record"] == {"topic": trial.topic, "partition": 0, "offset": 3}
    assert "deadLetter" in entry["fix"] and "skip" in entry["fix"]
    assert trial.topic in sidecar.wait_for_log("deadLetter")

    others = trial.produce(2000, partition=1, padding="x" * 4000)
    eventually(lambda: trial.kafka.committed(trial.group, trial.topic) == {0: 3, 1: 2000})
    assert sorted(trial.ids()) == ids_of(before + others)


@pytest.mark.parametrize("trouble", ["missing", "unreachable", "too-small"])
def test_a_dead_letter_that_cannot_be_written_holds_its_partition(new_trial, kafka_link, trouble):
    trial = new_trial(partitions=2)
    trial.produce(2, partition=0)
    bad = trial.produce_raw(b"\1" + random.Random(1).randbytes(5000), partition=0)
    trial.produce(2, partition=0)
    if trouble != "missing":
        trial.dead_letter({"max.message.bytes": "2000"} if trouble == "too-small" else {})
    kafka_link.allow = lambda api, _: trouble != "unreachable" or api != kafka_link.PRODUCE
    sidecar = trial.start(address=kafka_link.address, deadLetter={"topic": trial.dead_topic})

    sidecar.stuck(about=trial.dead_topic)
    trial.produce(3, partition=1)
    eventually(lambda: trial.kafka.committed(trial.group, trial.topic) == {0: 2, 1: 3})

    kafka_link.allow = lambda *_: True
    if trouble == "missing":
        trial.dead_letter()
    roomy = ConfigEntry("max.message.bytes", "100000", incremental_operation=AlterConfigOpType.SET)
    change = ConfigResource("topic", trial.dead_topic, incremental_configs=[roomy])
    trial.kafka.admin.incremental_alter_configs([change])[change].result()
    trial.verify(dead=[bad])


def test_a_sink_that_refuses_everything_holds_at_max_consecutive_until_it_is_fixed(trial):
    records = trial.produce(40, key=lambda n: f"key-{n}")
    trial.fault(400)
    sidecar = trial.start(deadLetter=trial.dead_letter(maxConsecutive=5))

    assert "maxConsecutive" in str(sidecar.stuck("Misconfiguration"))
    letters = trial.kafka.wait_for(trial.dead_topic, 5)
    throughout(2, lambda: trial.kafka.ends(trial.dead_topic) == {0: 5})

    trial.verify(dead=[records[origin(letter)[1]] for letter in letters])


def test_good_records_between_bad_ones_keep_max_consecutive_from_holding(trial):
    dead = []
    for _ in range(4):
        dead += [trial.produce_raw(), trial.produce_raw()]
        trial.produce(1)
    trial.start(deadLetter=trial.dead_letter(maxConsecutive=3))
    trial.verify(dead=dead)
