"""A steady flow of keyed records, and the checker's verdict on what arrived."""

import itertools
import threading

from harness import Kafka, Receiver, Record, eventually
from harness.checker import Evidence, deliveries, violations
from harness.commits import commits


class Traffic:
    def __init__(self, kafka: Kafka, receiver: Receiver) -> None:
        self.kafka, self.receiver, self.topic = kafka, receiver, kafka.topic(partitions=6)
        self._produced: list[Record] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._produce)
        self._thread.start()

    def flows(self) -> None:
        """Waits until a record that is not yet produced has arrived."""
        fresh = len(self._produced) + 100
        arrived = lambda: any(request.json()["id"] >= fresh for request in self.receiver.accepted[-50:])  # noqa: E731
        eventually(arrived, "a fresh record arrives")

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def verify(self, group: str, *, duplicates: bool = False) -> None:
        self.flows()
        self.stop()
        self.kafka.wait_until_committed(group, self.topic)
        evidence = Evidence(self._produced, deliveries(self.receiver.accepted), commits(self.kafka, group, self.topic))
        assert violations(evidence, duplicates=duplicates)[:10] == []

    def _produce(self) -> None:
        producer, ids = self.kafka.producer(), itertools.count()
        while not self._stopped.wait(0.2):
            records = [Record({"id": id}, key=f"key-{id % 23}") for id in itertools.islice(ids, 12)]
            self._produced += self.kafka.produce(self.topic, records, producer)
