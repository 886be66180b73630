"""Writes records by hand, with a header name that Python's Kafka client would turn into text."""

import struct


def produce_with_header(kafka, topic, value, name):
    """Appends one record, with one header, to partition 0 of a single broker. Each part is under 64 bytes."""
    # Attributes, time and offset deltas, a null key, the value, and one header with a null value.
    record = b"\0\0\0\1" + _sized(value) + b"\2" + _sized(name) + b"\1"
    checked = struct.pack(">hiqqqhii", 0, 0, 0, 0, -1, -1, -1, 1) + _sized(record)
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, _crc32c(checked)) + checked
    # Produce version 3: no transaction id, acks=all, one topic, one partition.
    request = struct.pack(">hhiih", -1, -1, 60_000, 1, len(topic)) + topic.encode()
    request += struct.pack(">iii", 1, 0, len(batch)) + batch

    reply = kafka.exchange(api=0, version=3, body=request)
    assert struct.unpack_from(">h", reply, 14 + len(topic)) == (0,), "the broker refused the record"


def _sized(data):
    assert len(data) < 64
    return bytes([2 * len(data)]) + data


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF
