"""Reader schemas give what fastavro gives, for random pairs of schemas."""

import base64
import copy
import io
import os
import random

import fastavro
from fastavro.read import SchemaResolutionError

from harness import pipe, unique

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
# What a writer may have had where the reader has this. Some of them do not resolve.
EARLIER = {"long": ["int"], "float": ["int", "long"], "double": ["int", "long", "float"], "bytes": ["string"]}
EARLIER |= {"string": ["bytes"], "int": ["int", "int", "long"]}
SYMBOLS = ["A", "B", "C"]


class Generator:
    def __init__(self, seed):
        self.random, self.names = random.Random(seed), 0

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def sometimes(self, chance):
        return self.random.random() < chance

    def reader(self, depth):
        kind = self.random.choice(["primitive"] * 4 + ["enum"] + (["array", "map", "union", "record"] if depth else []))
        if kind == "primitive":
            return self.random.choice(PRIMITIVES)
        if kind == "enum":
            default = {"default": "C"} if self.sometimes(0.7) else {}
            return {"type": "enum", "name": self.name(), "symbols": SYMBOLS, **default}
        if kind == "union":
            # With one number and one text, "first that fits" and "exact before promoted" choose alike.
            return ["null", self.random.choice(["long", "double"]), "string", self.record(depth - 1, 2)]
        if kind == "record":
            return self.record(depth - 1, 4)
        return {"type": kind, "items" if kind == "array" else "values": self.reader(depth - 1)}

    def record(self, depth, size):
        fields = [{"name": self.name(), "aliases": [self.name()], "type": self.reader(depth)} for _ in range(size)]
        for field in fields:
            if self.sometimes(0.9):
                field["default"] = self.value(field["type"], default=True)
        return {"type": "record", "name": self.name(), "aliases": [self.name()], "fields": fields}

    def writer(self, reader):
        """An earlier form of the reader's type."""
        if isinstance(reader, str):
            earlier = self.random.choice(EARLIER.get(reader, [reader])) if self.sometimes(0.4) else reader
            return [earlier, "null"] if earlier != "null" and self.sometimes(0.02) else earlier
        if isinstance(reader, list):
            branches = self.random.sample(reader, self.random.randint(1, len(reader)))
            branches = [branch if isinstance(branch, str) else self.writer(branch) for branch in branches]
            return branches if len(branches) > 1 else branches[0]
        if reader["type"] == "enum":
            return {"type": "enum", "name": reader["name"], "symbols": self.random.sample([*SYMBOLS, "NEW"], 3)}
        if reader["type"] != "record":
            return {key: kind if key == "type" else self.writer(kind) for key, kind in reader.items()}
        kept = [field for field in reader["fields"] if self.sometimes(0.8)]
        fields = [{"name": self.name_or_alias(field), "type": self.writer(field["type"])} for field in kept]
        while self.sometimes(0.4):
            fields.insert(self.random.randint(0, len(fields)), {"name": self.name(), "type": self.reader(1)})
        if self.sometimes(0.5):
            self.random.shuffle(fields)
        return {"type": "record", "name": self.name_or_alias(reader), "fields": fields}

    def name_or_alias(self, named):
        return named["aliases"][0] if self.sometimes(0.2) else named["name"]

    def value(self, kind, default=False):
        if isinstance(kind, list):
            return self.value(kind[0] if default else self.random.choice(kind), default)
        if isinstance(kind, str):
            number = self.random.randint(-1000, 1000)
            # fastavro leaves a default of bytes as text, which only for the empty one is the same in base64.
            data = "" if default else f"é{number}".encode()
            return dict(
                zip(
                    PRIMITIVES,
                    [None, number > 0, number, number, number / 8, number / 7, data, f'"{number}'],
                    strict=True,
                )
            )[kind]
        if kind["type"] == "enum":
            return self.random.choice(kind["symbols"])
        if kind["type"] == "record":
            return {field["name"]: self.value(field["type"], default) for field in kind["fields"]}
        items = [self.value(kind.get("items") or kind["values"], default) for _ in range(self.random.randint(0, 2))]
        return items if kind["type"] == "array" else {self.name(): item for item in items}


def as_json(value):
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def resolve(framed, writer, reader):
    """fastavro's reading of a record, or None if it does not resolve."""
    try:
        return as_json(fastavro.schemaless_reader(io.BytesIO(framed[5:]), copy.deepcopy(writer), copy.deepcopy(reader)))
    except SchemaResolutionError:
        return None


def test_resolution_agrees_with_fastavro(penstock, kafka, registry, receiver):
    generator = Generator(seed=1)
    # A Pipe has one reader schema, so that is a union of many records.
    readers = [generator.record(depth=2, size=5) for _ in range(20 * int(os.environ.get("PENSTOCK_FUZZ", 1)))]
    subject, topic, dead = unique("reader"), kafka.topic(), kafka.topic()
    registry.register(subject, readers)
    values, expected = [], []
    for reader in readers * 2:
        writer = generator.writer(reader)
        encode = registry.avro(writer)
        for _ in range(5):
            values.append(encode(generator.value(writer)))
            expected.append(resolve(values[-1], writer, reader))
    kafka.produce(topic, values)

    source = {"value": {"readerSchema": {"subject": subject}}}
    penstock.run_to_end(pipe(topic, receiver.url, source=source, deadLetter={"topic": dead}))

    arrived = {int(request.headers["Kafka-Offset"]): request.json() for request in receiver.accepted}
    assert [arrived.get(offset) for offset in range(len(values))] == expected
    assert 0 < len(kafka.read(dead)) == expected.count(None) < len(values) / 2
