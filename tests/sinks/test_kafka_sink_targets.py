"""The Kafka sink holds what its topic would delete, and what would come back to the Pipe."""

import time

import pytest

from harness import Record, pipe
from harness.link import KafkaLink

DAY_MS = 86_400_000
A_WEEK = {"retention.ms": str(7 * DAY_MS)}


def days_ago(days):
    return int(time.time() * 1000) - days * DAY_MS


def sink(**settings):
    return {"name": "copy", "kafka": settings}


@pytest.fixture
def alias(kafka, host, request):
    """A `kafka` block that reaches the same broker at another address."""
    link = KafkaLink(kafka.address, host)
    request.addfinalizer(link.cut)
    return {"bootstrapServers": link.address}


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_a_record_past_the_topics_retention_is_held_until_that_is_raised(penstock, kafka, policy):
    source, dead, target = kafka.topic(), kafka.topic(), kafka.topic(config=A_WEEK | {"cleanup.policy": policy})
    written = kafka.produce(source, [Record(n, "k", timestamp=days_ago(age)) for n, age in enumerate([6, 30, 0])])
    sidecar = penstock.run(pipe(source, sink(topic=target), deadLetter={"topic": dead}))

    cause = sidecar.stuck("Misconfiguration", reason="PastRetention")
    assert cause["record"]["offset"] == 1 and target in cause["message"]
    assert "kafka.timestamp" in cause["fix"] and "retention.ms" in cause["fix"]
    assert kafka.ends(target) == {0: 1}

    kafka.configure(target, {"retention.ms": str(60 * DAY_MS)})
    kafka.wait_until_committed(sidecar.group, source)
    assert [record.timestamp for record in kafka.read(target)] == [record.timestamp for record in written]
    assert kafka.ends(dead) == {0: 0}


def test_timestamp_send_writes_the_present(penstock, kafka):
    source, target, began = kafka.topic(), kafka.topic(config=A_WEEK), days_ago(0)
    kafka.produce(source, [Record(1, timestamp=days_ago(30))])
    penstock.run_to_end(pipe(source, sink(topic=target, timestamp="Send")))
    [record] = kafka.read(target)
    assert began <= record.timestamp <= days_ago(0)


@pytest.mark.parametrize(
    "config",
    [{"retention.ms": "-1"}, {"cleanup.policy": "compact"}, {"message.timestamp.type": "LogAppendTime"}],
    ids=str,
)
def test_an_old_record_goes_to_a_topic_that_would_keep_it(penstock, kafka, config):
    source, target = kafka.topic(), kafka.topic(config=A_WEEK | config)
    kafka.produce(source, [Record(1, "k", timestamp=days_ago(30))])
    penstock.run_to_end(pipe(source, sink(topic=target)))
    assert kafka.ends(target) == {0: 1}


@pytest.mark.parametrize("own", ["source", "pattern", "dead letters"])
def test_the_pipes_own_topic_under_another_address_is_held(penstock, kafka, alias, own):
    source, dead = kafka.topic(), kafka.topic()
    target = {"source": source, "dead letters": dead}.get(own) or kafka.topic(name=f"{source}.json")
    kafka.produce(source, [1])
    topics = f"^{source}.*" if own == "pattern" else source
    sidecar = penstock.run(pipe(topics, sink(topic=target, kafka=alias), deadLetter={"topic": dead}))

    assert target in sidecar.stuck("Misconfiguration", reason="TopicIsSource")["message"]
    assert sum(kafka.ends(topic)[0] for topic in {source, dead, target}) == 1


def test_an_expression_that_gives_the_source_under_another_address_makes_a_bad_record(penstock, kafka, alias):
    source, dead, other = kafka.topic(), kafka.topic(), kafka.topic()
    kafka.produce(source, [{"to": source}, {"to": other}])
    routed = sink(topicExpression="value.to", kafka=alias)
    sidecar = penstock.run(pipe(source, routed, tombstones="Skip", deadLetter={"topic": dead}))

    kafka.wait_until_committed(sidecar.group, source)
    assert [kafka.ends(topic) for topic in (source, dead, other)] == [{0: 2}, {0: 1}, {0: 1}]
