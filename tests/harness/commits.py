"""Reads a group's commits from the broker's own log.

Polling would miss a short-lived commit, and Confluent's Python client reads past the end of a commit's metadata.
"""

import json
import struct
from dataclasses import dataclass
from typing import Any

from harness.kafka import Kafka


@dataclass(frozen=True)
class Commit:
    partition: int
    offset: int
    at: float
    metadata: str = ""


def commits(kafka: Kafka, group: str, topic: str) -> list[Commit]:
    """Every commit that the group ever made, oldest first."""
    names = b"".join(struct.pack(">h", len(name)) + name for name in (group.encode(), topic.encode()))
    found = []
    for record in kafka.read("__consumer_offsets"):
        if record.value and record.key[:-4] == struct.pack(">h", 1) + names:
            found.append(_commit(int.from_bytes(record.key[-4:]), record.value))
    return found


def _commit(partition: int, value: bytes) -> Commit:
    """Reads Kafka's OffsetCommitValue: version, offset, leader epoch, metadata, time."""
    version, offset = struct.unpack_from(">hq", value)
    assert version in (3, 4), f"unknown version {version} of OffsetCommitValue"
    if version == 3:
        start, length = 16, int.from_bytes(value[14:16])
    elif value[14] < 0x80:  # A varint, one more than the length. Metadata is limited to 4 KiB, which needs two bytes.
        start, length = 15, value[14] - 1
    else:
        start, length = 16, (value[14] & 0x7F | value[15] << 7) - 1
    [milliseconds] = struct.unpack_from(">q", value, start + length)
    return Commit(partition, offset, milliseconds / 1000, value[start : start + length].decode())


def last_bookmark(kafka: Kafka, group: str, topic: str) -> Any:
    """What Penstock keeps with the latest commit for a topic that has one partition."""
    made = commits(kafka, group, topic)
    assert made, f"{group} has not committed"
    return json.loads(made[-1].metadata)
