"""Where a run's records go. Each can say cheaply how many have arrived, and afterwards which ones did."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Protocol

import pyarrow.dataset
import pyarrow.parquet
from confluent_kafka import Consumer

from harness import Kafka, unique
from receiver import TallyingReceiver

SESSION = re.compile(rb'"session": ?"(\w+)')


class Destination(Protocol):
    def arrived(self) -> int: ...

    def close(self) -> Counter[bytes] | None:
        """How many times each event arrived, if that can be known."""


class Http:
    def __init__(self, batch: int = 1, delay: float = 0, itemised: bool = False) -> None:
        self._receiver = TallyingReceiver(delay, itemised=itemised)
        self.url, self.batch = self._receiver.url, batch

    def arrived(self) -> int:
        return self._receiver.received()

    def close(self) -> Counter[bytes]:
        return self._receiver.close().counts


class Topic:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self.name = kafka, kafka.topic(6)

    def arrived(self) -> int:
        return sum(self._kafka.ends(self.name).values())

    def close(self) -> Counter[bytes]:
        counts: Counter[bytes] = Counter()
        settings = {"group.id": unique(), "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 5}
        consumer, left = Consumer({**self._kafka.settings, **settings}), self.arrived()
        consumer.subscribe([self.name])
        while left and (messages := consumer.consume(min(left, 10_000), timeout=30)):
            counts.update(SESSION.findall(b"".join(message.value() or b"" for message in messages)))
            left -= len(messages)
        consumer.close()
        self._kafka.delete(self.name)
        return counts


class Lake:
    def __init__(self, parent: Path) -> None:
        self.folder = parent / unique("lake")
        self.folder.mkdir()
        self._rows: dict[Path, int] = {}

    def arrived(self) -> int:
        # Unlike `rglob`, this passes over a staging folder that is removed while it looks.
        files = {Path(folder, name) for folder, _, names in os.walk(self.folder) for name in names}
        for file in {file for file in files if file.match("[!._]*.parquet")} - self._rows.keys():
            try:
                self._rows[file] = pyarrow.parquet.read_metadata(file).num_rows
            except pyarrow.ArrowInvalid:
                continue  # Spark writes a file under its final name.
        return sum(self._rows.values())

    def close(self) -> Counter[bytes]:
        sessions = pyarrow.dataset.dataset(list(map(str, self._rows))).to_table(["session"])["session"]
        counts = Counter({each["values"].encode(): each["counts"] for each in sessions.value_counts().to_pylist()})
        shutil.rmtree(self.folder)
        return counts


class Nowhere:
    """For a consumer that only counts: the file grows by a byte for each thousand records."""

    def __init__(self, parent: Path) -> None:
        self.file = parent / unique("progress")
        self.file.touch()

    def arrived(self) -> int:
        return 1000 * self.file.stat().st_size

    def close(self) -> None:
        self.file.unlink()
