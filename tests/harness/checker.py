"""Judges a run from outside, by comparing what was produced, delivered and committed.

It shares no code with the product. Times are wall-clock seconds, so the broker must share this machine's clock.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.commits import Commit
from harness.kafka import Record
from harness.receiver import Request

Position = tuple[int, int]  # A partition and an offset.

# The broker rounds its times down to a millisecond.
CLOCK_STEP = 0.001


@dataclass(frozen=True)
class Delivery:
    value: Any
    sent: float
    accepted: float


@dataclass(frozen=True)
class Evidence:
    """What happened to one topic and one sink.

    `owed` are the records that must reach the sink, in the order in which they were produced. Each is a JSON object
    with a unique `id`. `dead_letters` gives the time at which each of the records that must not was written as one.
    """

    owed: Sequence[Record]
    deliveries: Sequence[Delivery]
    commits: Sequence[Commit]
    dead_letters: Mapping[Position, float] = field(default_factory=dict)


def violations(evidence: Evidence, *, duplicates: bool = False, ordering: str = "Key") -> list[str]:
    """Every broken promise, each beginning with its kind. With `duplicates`, uncommitted records may come again."""
    owed = {value["id"]: (record, value) for record in evidence.owed for value in [record.json()]}
    found, arrivals = [], []
    for delivery in evidence.deliveries:
        record, value = owed.get(delivery.value.get("id"), (None, None))
        if record is None:
            found.append(f"invented: {delivery.value}")
            continue
        if delivery.value != value:
            found.append(f"altered: {_place(record)} arrived as {delivery.value}")
        arrivals.append((record, delivery))

    settled = dict(evidence.dead_letters)
    for record, delivery in arrivals:
        if _place(record) not in settled:
            settled[_place(record)] = delivery.accepted
        elif not duplicates:
            found.append(f"duplicated: {_place(record)}")
        elif _committed_before(evidence.commits, record, delivery.sent):
            found.append(f"resent after its commit: {_place(record)}")

    lost = [_place(record) for record in evidence.owed if _place(record) not in settled]
    found += [f"lost: {position}" for position in lost]
    found += _early_commits(evidence.commits, {**settled, **dict.fromkeys(lost, float("inf"))})
    found += _disorder([r for r in evidence.owed if _place(r) in settled], [r for r, _ in arrivals], ordering)
    return found


def _place(record: Record) -> Position:
    return record.partition, record.offset


def _committed_before(commits: Iterable[Commit], record: Record, moment: float) -> bool:
    return any(
        c.partition == record.partition and c.offset > record.offset and c.at + CLOCK_STEP < moment for c in commits
    )


def _early_commits(commits: Iterable[Commit], settled: Mapping[Position, float]) -> Iterator[str]:
    unchecked = defaultdict(list)
    for partition, offset in sorted(settled, reverse=True):
        unchecked[partition].append(offset)
    for commit in sorted(commits, key=lambda commit: commit.at):
        offsets = unchecked[commit.partition]
        while offsets and offsets[-1] < commit.offset:
            position = commit.partition, offsets.pop()
            if settled[position] > commit.at + CLOCK_STEP:
                yield f"committed early: offset {commit.offset} was committed before {position} was settled"


def _disorder(produced: Iterable[Record], arrived: Iterable[Record], ordering: str) -> Iterator[str]:
    """A key's records may start again from an earlier one, but never jump ahead, and must end with the last."""

    def lanes(records: Iterable[Record]) -> dict[Any, list[int]]:
        offsets = defaultdict(list)
        for record in records:
            if ordering == "Partition" or record.key is not None:
                offsets[record.partition, record.key if ordering == "Key" else None].append(record.offset)
        return offsets

    arrivals = lanes(arrived)
    for lane, offsets in lanes(produced).items():
        rank, previous = {offset: index for index, offset in enumerate(offsets)}, -1
        for offset in arrivals[lane]:
            if rank[offset] > previous + 1:
                yield f"out of order: in {lane}, offset {offset} overtook {offsets[previous + 1]}"
                break
            previous = rank[offset]
        else:
            if previous != len(offsets) - 1:
                yield f"out of order: in {lane}, offset {offsets[previous]} came after {offsets[-1]}"


def deliveries(accepted: Iterable[Request]) -> list[Delivery]:
    """The records in the requests that a Receiver accepted."""
    epoch = time.time() - time.monotonic()
    return [Delivery(value, epoch + r.arrived, epoch + r.answered) for r in accepted for value in r.records]
