"""What every sink promises, each against its own service."""

from collections import defaultdict

import pytest
import targets

from harness import Record, eventually, pipe


@pytest.fixture(params=targets.ALL, ids=lambda target: target.__name__)
def target(request):
    return request.param(request)


@pytest.fixture
def topic(kafka):
    return kafka.topic(partitions=2, config={"max.message.bytes": str(4 << 20)})


@pytest.fixture
def dead(kafka):
    return kafka.topic(config={"max.message.bytes": str(4 << 20)})


@pytest.fixture
def start(penstock, target, topic, dead):
    def start(**options):
        manifest = pipe(topic, {"name": "out", **target.sink()}, deadLetter={"topic": dead})
        return penstock.run(manifest, **options)

    return start


def updates(numbers, keys=5):
    return [Record({"key": f"k{n % keys}", "n": n, "note": 'é "😀"\n'}, key=f"k{n % keys}") for n in numbers]


def assert_delivered(target, records):
    """The service holds exactly these records, as far as it keeps history and order."""
    expected, found = defaultdict(list), defaultdict(list)
    for record in records:
        expected[record.key].append(record.value)
    for delivery in target.delivered():
        found[delivery.key].append(delivery.value)
    if not target.keeps_history:
        expected = {key: values[-1:] for key, values in expected.items() if values[-1] is not None}
    if not target.keeps_order:
        for values in [*expected.values(), *found.values()]:
            values.sort(key=lambda value: -1 if value is None else value["n"])
    assert found == expected


def test_every_record_arrives_once_and_each_key_in_order(kafka, target, topic, dead, start):
    records = updates(range(40)) + updates(range(40, 50), keys=1)
    kafka.produce(topic, records)
    sidecar = start(until_end=True)
    sidecar.finish()
    assert_delivered(target, records)
    kafka.wait_until_committed(sidecar.group, topic)
    assert kafka.ends(dead) == {0: 0}


def test_a_tombstone_is_a_delete_in_its_keys_order(kafka, target, topic, dead, start):
    deletes = [Record(None, key=key) for key in ("k0", "k1", "never-written")]
    records = [*updates(range(5)), *deletes, *updates([6])]
    kafka.produce(topic, records)
    start(until_end=True).finish()
    assert_delivered(target, records)
    assert kafka.ends(dead) == {0: 0}


def test_a_record_that_can_never_be_taken_is_one_dead_letter_and_the_rest_arrive(kafka, target, topic, dead, start):
    before, after = updates(range(8)), updates(range(8, 16))
    bad = kafka.produce(topic, [*before, Record(target.untakeable(), key="k2"), *after])[len(before)]
    sidecar = start(until_end=True)
    sidecar.finish()
    assert_delivered(target, before + after)
    [letter] = kafka.read(dead)
    assert (letter.key, letter.value) == (bad.key, bad.value)
    assert (letter.header("penstock.offset"), letter.header("penstock.sinks")) == (str(bad.offset), "out")
    assert letter.header("penstock.error")
    kafka.wait_until_committed(sidecar.group, topic)


def test_an_outage_commits_nothing_and_delivery_resumes_after_it(kafka, target, topic, dead, start):
    before, during = updates(range(10)), updates(range(10, 25))
    kafka.produce(topic, before)
    sidecar = start()
    kafka.wait_until_committed(sidecar.group, topic)
    committed = kafka.committed(sidecar.group, topic)

    target.cut()
    kafka.produce(topic, during)
    sidecar.stuck("Outage", sink="out")
    assert kafka.committed(sidecar.group, topic) == committed

    target.mend()
    kafka.wait_until_committed(sidecar.group, topic)
    assert_delivered(target, before + during)
    assert kafka.ends(dead) == {0: 0}
    eventually(lambda: not sidecar.status()["stuck"])


def test_a_misconfiguration_holds_and_names_the_setting(kafka, target, topic, dead, start):
    setting, records = target.spoil(), updates(range(10))
    kafka.produce(topic, records)
    sidecar = start()
    cause = sidecar.stuck("Misconfiguration")
    assert cause["sink"] == "out"
    assert setting in cause["fix"]
    assert not any(kafka.committed(sidecar.group, topic).values())

    target.repair()
    kafka.wait_until_committed(sidecar.group, topic)
    assert_delivered(target, records)
    assert kafka.ends(dead) == {0: 0}
