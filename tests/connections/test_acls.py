"""What status says when a real authorizer denies something, and that it stops saying so once that is granted."""

import time

import pytest

from harness import Record, eventually, throughout, unique

pytestmark = pytest.mark.xdist_group("acls")

MONTH_AGO = int(time.time() - 30 * 86_400) * 1000


def denied(sidecar, words):
    """Waits until that is all that status says."""

    def alone():
        causes = sidecar.status()["stuck"]
        assert causes and all(words in cause["message"] for cause in causes), causes
        return causes[0]

    return eventually(alone)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_denied_group_is_named_until_it_is_granted(broker, user, receiver, protocol):
    topic = broker.topic()
    broker.produce(topic, [1])
    user.grant("Read", "topic", topic)
    sidecar = user.run(topic, receiver.url, protocol)

    assert "allows Read" in denied(sidecar, f"denies Read on consumer group {user.group}")["fix"]
    user.grant("Read", "group", user.group)
    receiver.wait_for(1)
    eventually(lambda: not sidecar.status()["stuck"])


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_denied_topic_is_named_while_another_flows(broker, user, receiver, protocol):
    allowed, closed = broker.topic(), broker.topic()
    broker.produce(closed, [1])
    user.may_read(allowed)
    user.grant("Describe", "topic", closed)
    sidecar = user.run([allowed, closed], receiver.url, protocol)

    denied(sidecar, f"denies Read on topic {closed}")
    broker.produce(allowed, [2])
    receiver.wait_for(1)
    throughout(1, lambda: closed in str(sidecar.status()["stuck"]))
    user.grant("Read", "topic", closed)
    receiver.wait_for(2)
    eventually(lambda: not sidecar.status()["stuck"])


def test_a_mended_denial_goes_although_no_record_is_read_and_the_pipe_lags(broker, user, serve):
    topic, receiver = broker.topic(), serve(lambda _: 503)
    broker.produce(topic, [1])
    user.may_read(topic)
    user.grant("Describe", "topic", topic)
    sidecar = user.run(topic, receiver.url)
    sidecar.stuck(reason="SinkUnavailable")

    user.revoke("Read", "topic", topic)
    sidecar.stuck(reason="KafkaForbidden")
    throughout(3, lambda: "KafkaForbidden" in str(sidecar.status()["stuck"]))
    user.grant("Read", "topic", topic)
    eventually(lambda: [cause["reason"] for cause in sidecar.status()["stuck"]] == ["SinkUnavailable"])


@pytest.mark.parametrize("has", ["nothing", "Describe", "Describe, and Write elsewhere"])
def test_a_denied_write_is_named_until_it_is_granted(broker, user, has):
    source, target = broker.topic(), broker.topic()
    broker.produce(source, [1])
    user.may_read(source)
    if "Describe" in has:
        user.grant("Describe", "topic", target)
    if "elsewhere" in has:
        user.grant("Write", "topic", unique())
    sidecar = user.run(source, {"name": "copy", "kafka": {"topic": target}})

    assert "allows Write" in denied(sidecar, f"cannot write to {target}: Kafka denies Write")["fix"]
    user.grant("Write", "topic", target)
    broker.wait_until_committed(sidecar.group, source)
    eventually(lambda: not sidecar.status()["stuck"])
    assert broker.ends(target) == {0: 1}


def test_read_and_write_are_enough_for_old_records_and_dead_letters(broker, user):
    source, dead, target = broker.topic(), broker.topic(), broker.topic(config={"retention.ms": "604800000"})
    broker.produce(source, [Record(b"\xff"), Record(1, timestamp=MONTH_AGO)])
    user.may_read(source)
    user.grant("Write", "topic", target)
    sidecar = user.run(source, {"name": "copy", "kafka": {"topic": target}}, deadLetter={"topic": dead})

    denied(sidecar, f"{dead} (spec.deadLetter.topic): Kafka denies Write")
    user.grant("Write", "topic", dead)
    broker.wait_until_committed(sidecar.group, source)
    assert (broker.ends(target), broker.ends(dead)) == ({0: 1}, {0: 1})
