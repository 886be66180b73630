"""A test's view of a Kafka cluster: topics, records and groups."""

import functools
import json
import socket
import struct
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar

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
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, OffsetSpec

from harness.process import unique
from harness.waiting import PATIENCE, eventually

TIMEOUT = 60
# A question that was put to a broker as it died gets no answer, so it is better to ask again soon.
QUESTION = {"request_timeout": 15}

# A classic member that hears of a rebalance at once, and that no slow machine gets thrown out of its group.
STEADY_MEMBER = {"session.timeout.ms": "45000", "heartbeat.interval.ms": "300"}
# One whose session is meant to run out. It may do so early, so its test must allow for that.
FLEETING_MEMBER = {**STEADY_MEMBER, "session.timeout.ms": "6000"}

P = ParamSpec("P")
T = TypeVar("T")


def _until_answered(question: Callable[P, T]) -> Callable[P, T]:
    """Asks again while a leader or coordinator is loading, moving or slow."""

    @functools.wraps(question)
    def ask(*arguments: P.args, **options: P.kwargs) -> T:
        return eventually(lambda: [question(*arguments, **options)], f"Kafka answers `{question.__name__}`")[0]

    return ask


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
        # Left to itself, Kafka would let no broker lead that it had not heard from just then.
        in_turn = [[1 + (first + n) % replicas for n in range(replicas)] for first in range(partitions)]
        placement: Any = {"replica_assignment": in_turn} if replicas > 1 else {"replication_factor": 1}
        self.admin.create_topics([NewTopic(name, partitions, config=config or {}, **placement)])[name].result(TIMEOUT)
        eventually(lambda: len(self.ends(name)) == partitions)
        return name

    def configure(self, topic: str, config: dict[str, str]) -> None:
        """Changes these settings of the topic, and leaves its others."""
        changes = [ConfigEntry(*setting, incremental_operation=AlterConfigOpType.SET) for setting in config.items()]
        resource = ConfigResource("topic", topic, incremental_configs=changes)
        self.admin.incremental_alter_configs([resource])[resource].result(TIMEOUT)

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

    @_until_answered
    def ends(self, topic: str) -> dict[int, int]:
        """Each partition's next offset."""
        wanted = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in self.leaders(topic)}
        if not wanted:
            return {}
        found = self.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED, **QUESTION)
        return {position.partition: self._result(future).offset for position, future in found.items()}

    @_until_answered
    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's committed offset, for each partition that has one."""
        future = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)], **QUESTION)[group]
        positions = self._result(future).topic_partitions
        return {p.partition: p.offset for p in positions if p.topic == topic and p.offset >= 0}

    @_until_answered
    def commit(self, group: str, topic: str, offsets: dict[int, int], metadata: str = "") -> None:
        """Sets the offsets of a group that has no members."""
        positions = [TopicPartition(topic, partition, offset, metadata) for partition, offset in offsets.items()]
        request = ConsumerGroupTopicPartitions(group, positions)
        answer = self._result(self.admin.alter_consumer_group_offsets([request])[group])
        # A coordinator that is still loading refuses each partition, and not the request.
        assert not [position.error for position in answer.topic_partitions if position.error]

    def wait_until_committed(self, group: str, topic: str, timeout: float = PATIENCE) -> None:
        """Waits until the group has committed all that the topic holds."""

        def caught_up() -> bool:
            committed, ends = self.committed(group, topic), self.ends(topic)
            assert all(committed.get(p, 0) == end for p, end in ends.items()), f"committed {committed} of {ends}"
            return True

        eventually(caught_up, f"{group} commits all of {topic}", timeout)

    @_until_answered
    def group(self, group: str) -> Any:
        """The broker's description of a group: its `type`, `state`, `coordinator` and `members`."""
        return self._result(self.admin.describe_consumer_groups([group], **QUESTION)[group])

    def members(self, group: str) -> dict[str, set[int]]:
        """The partitions that each member of the group holds, by member id."""
        members = self.group(group).members
        return {m.member_id: {p.partition for p in m.assignment.topic_partitions} for m in members}

    def evict(self, group: str) -> None:
        """Ends the sessions of a classic group's members now, as the broker would once they had been silent."""
        for member in self.members(group):
            names = b"".join(struct.pack(">h", len(name)) + name.encode() for name in (group, member))
            assert self.exchange(api=13, version=0, body=names) == b"\0\0", "the broker refused LeaveGroup"

    def exchange(self, api: int, version: int, body: bytes) -> bytes:
        """Sends a single broker a request that the client library cannot make. Returns the body of the reply."""
        request = struct.pack(">hhih", api, version, 1, -1) + body
        host, port = self.address.rsplit(":", 1)
        with socket.create_connection((host, int(port))) as connection, connection.makefile("rb") as replies:
            connection.sendall(struct.pack(">i", len(request)) + request)
            return replies.read(int.from_bytes(replies.read(4)))[4:]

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
