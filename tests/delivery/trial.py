"""One topic, one Pipe and one receiver under faults, with the checker's verdict at the end."""

import itertools
import threading
from collections import Counter

from confluent_kafka import TopicPartition

from harness import STEADY_MEMBER, Record, checker, eventually, pipe, unique
from harness.commits import commits

# A debug binary with the default budget of 32 MiB stays well below this.
MEMORY_LIMIT_MIB = 192

PROTOCOLS = {
    "classic": STEADY_MEMBER,
    "eager": {**STEADY_MEMBER, "partition.assignment.strategy": "range"},
    "consumer": {"group.protocol": "consumer"},
}

NUMBERED = {"type": "record", "name": "Numbered", "fields": [{"name": "id", "type": "long"}]}
NOT_JSON = b"\x01 this is no format at all"


class Fault:
    """While it lasts, the requests that `when` picks get `answer`: a status, a Reply, or a function that gives one."""

    def __init__(self, answer, when):
        self.answer, self.when, self.hits, self.ended = answer, when, [], threading.Event()

    def wait(self, hits=1):
        eventually(lambda: len(self.hits) >= hits, f"the fault fires {hits} times")

    def end(self):
        self.ended.set()


def holding(*records):
    """Picks the requests that hold any of these records."""
    ids = {record.json()["id"] for record in records}
    return lambda request: any(value["id"] in ids for value in request.records)


def to_sink(name):
    return lambda request: request.path == f"/{name}"


class Trial:
    def __init__(self, penstock, kafka, receiver, partitions=1, **topic):
        self.penstock, self.kafka, self.receiver = penstock, kafka, receiver
        self.topic, self.name = kafka.topic(partitions, **topic), unique("pipe")
        self.group, self.dead_topic = f"penstock.local.test.{self.name}", f"{self.topic}.dead"
        self.produced, self._ids, self._faults = [], itertools.count(), []
        receiver.answer = self._answer

    def produce(self, count, key=lambda n: f"key-{n % 10}", partition=-1, timestamp=0, producer=None, **fields):
        """Writes JSON records that each have a new `id`. `key` is a key, or makes one from the id."""
        records = [
            Record({"id": n, **fields}, key(n) if callable(key) else key, partition=partition, timestamp=timestamp)
            for n in itertools.islice(self._ids, count)
        ]
        written = self.kafka.produce(self.topic, records, producer)
        self.produced += written
        return written

    def produce_raw(self, value=NOT_JSON, **record):
        """Writes one record that the receiver is not owed."""
        return self.kafka.produce(self.topic, [Record(value, **record)])[0]

    def remove_records_before(self, offset):
        """Does at once what retention does in time."""
        for deletion in self.kafka.admin.delete_records([TopicPartition(self.topic, 0, offset)]).values():
            deletion.result()

    def sink(self, name="out", http=None, **settings):
        """Its requests do not time out, which would send them twice whenever the receiver is slow."""
        return {
            "name": name,
            "http": {"url": f"{self.receiver.url}/{name}", "timeout": "5m", **(http or {})},
            **settings,
        }

    def dead_letter(self, config=None, **settings):
        """Creates the dead-letter topic, and returns the Pipe's `deadLetter`."""
        self.kafka.topic(name=self.dead_topic, config={"message.timestamp.type": "LogAppendTime", **(config or {})})
        return {"topic": self.dead_topic, **settings}

    def pipe(self, *sinks, address="", protocol="classic", properties=None, source=None, **spec):
        properties = {**PROTOCOLS[protocol], **(properties or {})}
        source = {
            "kafka": {"bootstrapServers": address or self.kafka.address, "properties": properties},
            **(source or {}),
        }
        return pipe(self.topic, *(sinks or [self.sink()]), name=self.name, source=source, **spec)

    def start(self, *sinks, until_end=False, **settings):
        return self.penstock.run(self.pipe(*sinks, **settings), kafka="", until_end=until_end)

    def run_to_end(self, *sinks, **settings):
        return self.penstock.run_to_end(self.pipe(*sinks, **settings), kafka="")

    def kill(self, sidecar):
        """Kills the only sidecar. Nothing that it sent is answered later, and its partitions are free at once."""
        sidecar.kill()
        self.receiver.wait_until_abandoned()
        self.kafka.evict(self.group)

    def fault(self, answer, when=lambda _: True):
        """Starts a fault of the receiver's. The earliest one that picks a request answers it."""
        self._faults.append(Fault(answer, when))
        return self._faults[-1]

    def delay(self, when=lambda _: True):
        """Starts a fault that keeps requests waiting until it ends, and then accepts them."""
        fault = self.fault(lambda _: fault.ended.wait() and 200, when)
        return fault

    def end_faults(self):
        for fault in self._faults:
            fault.end()

    def _answer(self, request):
        for fault in self._faults:
            if not fault.ended.is_set() and fault.when(request):
                fault.hits.append(request)
                return fault.answer(request) if callable(fault.answer) else fault.answer
        return 200

    def ids(self, sink="out"):
        """The ids that a sink has accepted, in order."""
        return [
            value["id"] for request in filter(to_sink(sink), self.receiver.accepted[:]) for value in request.records
        ]

    def committed(self, partition=0):
        return self.kafka.committed(self.group, self.topic).get(partition, 0)

    def wait_until_committed(self):
        self.kafka.wait_until_committed(self.group, self.topic)

    def shares(self):
        """How many partitions each member of the group holds."""
        return sorted(map(len, self.kafka.members(self.group).values()))

    def letters(self):
        return self.kafka.read(self.dead_topic) if self.kafka.leaders(self.dead_topic) else []

    def verify(self, sinks=("out",), dead=(), unsent=(), **allowed):
        """Ends the faults, sends a fresh record through the running sidecar, and checks every promise.

        `dead` must be exactly the dead letters. They and `unsent` must not reach the sinks; all the rest must.
        """
        assert all(fault.hits for fault in self._faults), "a fault never fired"
        self.end_faults()
        self.wait_until_committed()
        self.produce(1, key="fresh")
        self.wait_until_committed()
        for sidecar in self.penstock.sidecars:
            if sidecar.process.poll() is None:
                assert sidecar.peak_memory_mib() < MEMORY_LIMIT_MIB
        letters = Counter(map(origin, self.letters()))
        assert set(letters) == {place(record) for record in dead}
        assert allowed.get("duplicates") or all(count == 1 for count in letters.values())
        for sink in sinks:
            found = self.violations(sink, [*dead, *unsent], **allowed)
            assert not found, f"{len(found)} broken promises at sink {sink}:\n" + "\n".join(found[:10])

    def violations(self, sink="out", unsent=(), **allowed):
        unsent, made = set(map(place, unsent)), commits(self.kafka, self.group, self.topic)
        assert made, "the checker found no commit to judge"
        evidence = checker.Evidence(
            owed=[record for record in self.produced if place(record) not in unsent],
            deliveries=checker.deliveries(filter(to_sink(sink), self.receiver.accepted[:])),
            commits=made,
            dead_letters={origin(letter): letter.timestamp / 1000 for letter in reversed(self.letters())},
        )
        return checker.violations(evidence, **allowed)


def place(record):
    return record.partition, record.offset


def origin(letter):
    """The place that a dead letter came from."""
    return int(letter.header("penstock.partition")), int(letter.header("penstock.offset"))


def ids_of(records):
    return [record.json()["id"] for record in records]
