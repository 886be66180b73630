"""The benchmark's records: keyed page events of a web shop, about 360 bytes each as Avro. The same on every run."""

import functools
import itertools
import json
import random
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from google.protobuf import descriptor_pb2, message_factory

from harness import Kafka, Registry

AVRO_FILE, PROTO_FILE = (Path(__file__).with_name(f"page_event.{kind}") for kind in ("avsc", "proto"))

# Enough that no compressed batch holds the same event twice.
DISTINCT_EVENTS = 50_000

WORDS = ["pine", "desk", "wool", "rug", "used", "kettle", "crème", "brass", "mirror", "grün", '32"', "screen", "pan"]
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML) Chrome/140.0 Safari/537"

Event = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    records: int
    format: Literal["avro", "protobuf", "json"] = "avro"
    partitions: int = 6
    keys: int = DISTINCT_EVENTS
    schema_versions: int = 1
    compression: str = "lz4"

    @property
    def topic(self) -> str:
        return "bench-" + "-".join(str(setting) for setting in vars(self).values())

    def fill(self, kafka: Kafka, registry: Registry) -> None:
        """Writes the topic, unless an earlier run has."""
        if not kafka.ends(self.topic):
            kafka.topic(self.partitions, name=self.topic)
            settings = {"compression.type": self.compression, "linger.ms": 50, "batch.size": 65536, "max.in.flight": 5}
            producer = kafka.producer(settings)
            for number, (key, value, partition) in enumerate(self.placed_messages(registry), 1):
                producer.produce(self.topic, value, key, partition)
                if number % 20_000 == 0:
                    producer.flush()
            producer.flush()
        if (written := sum(kafka.ends(self.topic).values())) != self.records:
            raise SystemExit(f"{self.topic} holds {written} records instead of {self.records}")

    def placed_messages(self, registry: Registry) -> Iterator[tuple[Any, bytes, int]]:
        """Each with its partition, or -1 for that of its key."""
        return ((key, value, -1) for key, value in self.messages(registry))

    def messages(self, registry: Registry) -> Iterator[tuple[str, bytes]]:
        encoders = itertools.cycle(self._encoders(registry))
        values = [encode(event) for encode, event in zip(encoders, events()[: self.records], strict=False)]
        chance = random.Random(2)
        keys = [chance.randbytes(16).hex() for _ in range(self.keys)]
        return itertools.islice(zip(itertools.cycle(keys), itertools.cycle(values), strict=True), self.records)

    def _encoders(self, registry: Registry) -> list[Callable[[Event], bytes]]:
        subject = f"{self.topic}-value"
        if self.format == "json":
            return [_json]
        if self.format == "protobuf":
            frame = b"\0" + registry.register(subject, PROTO_FILE.read_text(), "PROTOBUF").to_bytes(4, "big") + b"\0"
            message = _protobuf_class()
            return [lambda event: frame + message(**event).SerializeToString()]
        return [registry.avro(_avro_schema(version), subject) for version in range(self.schema_versions)]


@functools.cache
def events() -> list[Event]:
    chance = random.Random(1)
    return [_event(chance, number) for number in range(DISTINCT_EVENTS)]


def _event(chance: random.Random, number: int) -> Event:
    items = [
        {
            "sku": f"ART-{chance.randrange(10**6):06}",
            "title": " ".join(chance.sample(WORDS, 4)),
            "quantity": chance.randint(1, 3),
            "cents": chance.randrange(100_000),
        }
        for _ in range(chance.randint(0, 4))
    ]
    latitude, longitude = round(chance.uniform(37, 42), 5), round(chance.uniform(-9, -6), 5)
    return {
        "event_id": str(uuid.UUID(bytes=chance.randbytes(16))),
        "occurred_at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=13 * number),
        "kind": chance.choice(["VIEW", "SEARCH", "CART", "BUY"]),
        "user_id": chance.getrandbits(40) if chance.random() < 0.5 else None,
        "session": chance.randbytes(16).hex(),
        "url": f"https://store.example/d/{chance.randrange(99)}/item/{chance.randrange(10**9)}?via=grid",
        "referrer": "https://news.example/living/autumns" if chance.random() < 0.5 else None,
        "device": {"agent": AGENT, "mobile": False, "width": 1440, "height": 900},
        "place": {"country": "PT", "city": chance.choice(["Évora", "Portalegre"]), "lat": latitude, "lon": longitude},
        "items": items,
        "tags": {"exp": f"v{chance.randrange(9)}", "app": "2.14.2"},
    }


def _json(event: Event) -> bytes:
    written = {**event, "occurred_at": event["occurred_at"].isoformat(timespec="milliseconds")}
    return json.dumps(written, separators=(",", ":"), ensure_ascii=False).encode()


def _avro_schema(version: int) -> Any:
    """Each later version has one optional field of its own."""
    schema = json.loads(AVRO_FILE.read_text())
    if version:
        schema["fields"].append({"name": f"v{version}", "type": ["null", "int"], "default": None})
    return schema


def _protobuf_class() -> Any:
    with tempfile.NamedTemporaryFile() as compiled:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--include_imports", f"-I{PROTO_FILE.parent}"]
        subprocess.run([*protoc, f"--descriptor_set_out={compiled.name}", PROTO_FILE.name], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file
    return message_factory.GetMessages(files)["shop.web.PageEvent"]
