"""A dead letter is kept and is seen: its topic must keep it, it may be large, and the log tells of it."""

import random

import pytest

from harness import Record, Reply, eventually, pipe


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_a_compacted_topic_holds_the_pipe_only_once_a_letter_is_due(penstock, kafka, receiver, policy):
    topic, dead = kafka.topic(), kafka.topic(config={"cleanup.policy": policy})
    kafka.produce(topic, [Record(1, "k")])
    sidecar = penstock.run(pipe(topic, receiver.url, deadLetter={"topic": dead}))
    kafka.wait_until_committed(sidecar.group, topic)

    kafka.produce(topic, [Record(b"\xff1", "k"), Record(b"\xff2", "k")])
    cause = sidecar.stuck("Misconfiguration", reason="DeadLetterFailed")
    assert dead in cause["message"] and "compacted" in cause["message"] and "cleanup.policy" in cause["fix"]
    assert (kafka.ends(dead), kafka.committed(sidecar.group, topic)) == ({0: 0}, {0: 1})

    kafka.configure(dead, {"cleanup.policy": "delete"})
    kafka.wait_until_committed(sidecar.group, topic)
    assert [letter.value for letter in kafka.read(dead)] == [b"\xff1", b"\xff2"]


@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_a_record_that_fitted_its_topic_only_under_strong_compression_becomes_a_letter(
    penstock, kafka, receiver, codec
):
    topic, dead = (kafka.topic(config={"max.message.bytes": "100000"}) for _ in range(2))
    # Hexadecimal noise has no repeats for lz4 to find, and half its bits are redundant.
    values = [b"\xff1", b"\xff" + random.randbytes(70_000).hex().encode(), b"\xff3"]
    kafka.produce(topic, [Record(value, "k") for value in values], kafka.producer({"compression.type": codec}))

    penstock.run_to_end(pipe(topic, receiver.url, deadLetter={"topic": dead}))

    assert [letter.value for letter in kafka.read(dead)] == values


def test_a_letter_that_fits_in_no_way_holds_and_names_the_limit(penstock, kafka, receiver):
    topic, dead = kafka.topic(), kafka.topic(config={"max.message.bytes": "10000"})
    kafka.produce(topic, [b"\xff" + random.randbytes(20_000)])
    sidecar = penstock.run(pipe(topic, receiver.url, deadLetter={"topic": dead}))
    assert "max.message.bytes" in sidecar.stuck(reason="DeadLetterFailed")["fix"]


def test_letters_are_logged_at_a_bounded_rate_and_without_contents(penstock, kafka, serve):
    topic, dead = kafka.topic(), kafka.topic()
    receiver = serve(lambda _: Reply(400, body=b"private answer"))
    kafka.produce(topic, [*[Record(b"\xffprivate value", "private key")] * 300, {"private": "value"}])
    sidecar = penstock.run(pipe(topic, receiver.url, deadLetter={"topic": dead}))
    eventually(lambda: sidecar.status()["deadLetters"] == 301)

    lines = [line for line in sidecar.log.splitlines() if f"is a dead letter in {dead}" in line]
    assert f"{topic} partition 0 offset 0 " in lines[0] and "Undecodable" in lines[0]
    assert any("offset 300 " in line and "answered 400" in line and '"out"' in line for line in lines)
    assert len(lines) < 30 and "private" not in sidecar.log
