"""A test's view of a Kafka cluster: topics, records and groups."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from harness.process import unique
from harness.waiting import PATIENCE, eventually

TIMEOUT = 60
# A question that was put to a broker as it died gets no answer, so it is better to ask again soon.
QUESTION = {"request_timeout": 15}


@dataclass(frozen=True)
class Record:
    """A key or value is bytes, text (as UTF-8), None, or anything else (as JSON). Once in Kafka, it is bytes."""

    value: Any
    key: Any = None
    headers: Sequence[tuple[str, bytes | str | None]] = ()
    partition: int = -1
    timestamp: int = 0
    offset: int = -1

    def json(self) -> Any:
        return json.loads(self.value)

    def header(self, name: str) -> str | None:
        value = dict(self.headers).get(name)
        return value.decode() if isinstance(value, bytes) else value


class Kafka:
    def __init__(self, address: str) -> None:
        self.address = address
        self.settings: dict[str, Any] = {"bootstrap.servers": address, "log_level": 2}
        self.admin = AdminClient(self.settings)

    def topic(self, partitions: int = 1, *, name: str = "", replicas: int = 1, config: Any = None) -> str:
        """Creates a topic, with a unique name unless one is given, and waits until it has its leaders."""
        name = name or unique("topic")
        self.admin.create_topics([NewTopic(name, partitions, replicas, config=config or {})])[name].result(TIMEOUT)
        eventually(lambda: len(self.ends(name)) == partitions)
        return name

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result(TIMEOUT)
        eventually(lambda: not self.leaders(topic))

    def leaders(self, topic: str) -> dict[int, int]:
        """The id of each partition's leading broker."""
        partitions = self.admin.list_topics(topic, TIMEOUT).topics[topic].partitions
        return {number: partition.leader for number, partition in partitions.items()}

    def producer(self, settings: Any = None) -> Producer:
        """A producer that keeps order, and partitions as Java's does."""
        defaults = {"partitioner": "murmur2_random", "max.in.flight": 1, "queue.buffering.max.messages": 0}
        return Producer({**self.settings, **defaults, "message.max.bytes": 64 << 20, **(settings or {})})

    def produce(self, topic: str, records: Iterable[Any], producer: Producer | None = None) -> list[Record]:
        """Writes Records or bare values. Returns them in the same order, as bytes and with their positions."""
        producer = self.producer() if producer is None else producer
        written = [record if isinstance(record, Record) else Record(record) for record in records]
        errors = []
        for index, record in enumerate(written):

            def report(error: Any, message: Any, index: int = index) -> None:
                if error:
                    errors.append(error)
                written[index] = replace(_record(message), headers=written[index].headers)

            producer.produce(
                topic,
                _bytes(record.value),
                _bytes(record.key),
                partition=record.partition,
                timestamp=record.timestamp,
                headers=list(record.headers),
                on_delivery=report,
            )
        assert producer.flush(2 * TIMEOUT) == 0 and not errors, f"could not write to {topic}: {errors[:1]}"
        return written

    def read(self, topic: str) -> list[Record]:
        """Everything that the topic holds now, by partition and offset."""
        quick = {"group.id": unique("reader"), "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        consumer = Consumer({**self.settings, **quick, "enable.partition.eof": True})
        unfinished, records, deadline = set(self.leaders(topic)), [], time.monotonic() + TIMEOUT
        assert unfinished, f"there is no topic {topic}"
        try:
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
            while unfinished:
                assert time.monotonic() < deadline, f"could not read {topic} to its end"
                if (message := consumer.poll(1)) is None:
                    continue
                if (error := message.error()) is None:
                    records.append(_record(message))
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished -= {message.partition()}
        finally:
            consumer.close()
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def wait_for(self, topic: str, count: int) -> list[Record]:
        """Waits until the topic holds at least `count` records, and returns them all."""
        eventually(lambda: sum(self.ends(topic).values()) >= count, f"{count} records in {topic}")
        return self.read(topic)

    def ends(self, topic: str) -> dict[int, int]:
        """Each partition's next offset."""
        wanted = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in self.leaders(topic)}
        if not wanted:
            return {}
        found = self.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED, **QUESTION)
        return {position.partition: self._result(future).offset for position, future in found.items()}

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's committed offset, for each partition that has one."""
        future = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)], **QUESTION)[group]
        positions = self._result(future).topic_partitions
        return {p.partition: p.offset for p in positions if p.topic == topic and p.offset >= 0}

    def commit(self, group: str, topic: str, offsets: dict[int, int]) -> None:
        """Sets the offsets of a group that has no members."""
        positions = [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]
        request = ConsumerGroupTopicPartitions(group, positions)
        self._result(self.admin.alter_consumer_group_offsets([request])[group])

    def wait_until_committed(self, group: str, topic: str, timeout: float = PATIENCE) -> None:
        """Waits until the group has committed all that the topic holds."""

        def caught_up() -> bool:
            committed, ends = self.committed(group, topic), self.ends(topic)
            assert all(committed.get(p, 0) == end for p, end in ends.items()), f"committed {committed} of {ends}"
            return True

        eventually(caught_up, f"{group} commits all of {topic}", timeout)

    def group(self, group: str) -> Any:
        """The broker's description of a group: its `type`, `state`, `coordinator` and `members`."""
        return self._result(self.admin.describe_consumer_groups([group], **QUESTION)[group])

    def members(self, group: str) -> dict[str, set[int]]:
        """The partitions that each member of the group holds, by member id."""
        members = self.group(group).members
        return {m.member_id: {p.partition for p in m.assignment.topic_partitions} for m in members}

    def _result(self, future: Any) -> Any:
        try:
            return future.result(TIMEOUT)
        except KafkaException as error:
            # A client goes on asking a coordinator that was killed.
            self.admin = AdminClient(self.settings)
            # Most of these pass, as when a leader moves, so `eventually` should try again.
            raise ConnectionError(error) from error


def _bytes(data: Any) -> bytes | None:
    if data is None or isinstance(data, bytes):
        return data
    return (data if isinstance(data, str) else json.dumps(data)).encode()


def _record(message: Any) -> Record:
    headers, timestamp = message.headers() or (), message.timestamp()[1]
    return Record(message.value(), message.key(), headers, message.partition(), timestamp, message.offset())
