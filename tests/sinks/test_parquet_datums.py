"""Avro and Protobuf become columns with no JSON in between, unless a rule reads the value. Nothing else differs."""

import random

import pytest
import random_lakes
from lakes import Folder
from random_lakes import Avro, Protobuf, comparable
from test_parquet_sink import NOON_MS, avro, framed

from harness import Record, pipe, unique

READS_THE_VALUE = {"filter": "value != null", "tombstones": "Send"}


def rows_of(lake):
    rows = lake.dataset().to_table().sort_by("_offset").to_pylist(maps_as_pydicts="strict")
    return comparable(rows)


@pytest.mark.parametrize("notation", [Avro(), Protobuf()], ids=lambda it: it.kind)
def test_damaged_records_give_the_same_rows_and_dead_letters(penstock, kafka, registry, tmp_path, notation):
    chance, topic = random.Random(1), kafka.topic()
    schema = random_lakes.random_struct(chance, notation, 4)
    schema_id, records = registry.register(unique("subject"), notation.schema(schema), notation.kind), []
    for n in range(200):
        payload = bytearray(notation.encode(schema, random_lakes.random_value(chance, notation, schema)))
        if n % 3 == 0:
            payload[chance.randrange(len(payload))] = chance.randrange(256)
        records.append(Record(framed(schema_id, payload) if n % 50 else None, key=str(n), timestamp=NOON_MS))
    kafka.produce(topic, records)

    results = []
    for rules in [{}, READS_THE_VALUE]:
        lake, dead = Folder(tmp_path / unique("lake")), kafka.topic()
        penstock.run_to_end(pipe(topic, lake.sink(), deadLetter={"topic": dead}, **rules))
        letters = [(it.value, [h for h in it.headers if h[0] != "penstock.pipe"]) for it in kafka.read(dead)]
        results.append((rows_of(lake), letters))

    rows, letters = results[0]
    assert results[1] == (rows, letters)
    assert len(letters) > 10 and len(rows) + len(letters) == len(records)


@pytest.mark.parametrize("rules", [{}, READS_THE_VALUE], ids=["straight", "through JSON"])
def test_a_redriven_record_lands_once_at_its_own_position(penstock, kafka, registry, folder, rules):
    write, topic, dead = registry.avro(avro("Row", n="int")), kafka.topic(), kafka.topic()
    kafka.produce(topic, [Record(write({"n": n}), key=key) for n, key in enumerate(["a", "long" * 100, "c"])])

    def manifest(expression):
        sink = folder.sink(partitionBy=[{"name": "initial", "expression": expression}])
        return pipe(topic, sink, name=topic, deadLetter={"topic": dead}, **rules)

    group = penstock.run_to_end(manifest("key")).group
    [letter] = kafka.read(dead)
    assert letter.value == write({"n": 1})
    for _ in range(2):
        addresses = ["--kafka", kafka.address, "--registry", registry.url, "--group", group]
        result = penstock.call("redrive", penstock.write(manifest("key.substring(0, 1)")), *addresses)
        assert result.returncode == 0, result.stderr

    rows = folder.query("select n, initial, _topic, _offset, _deleted from lake order by n")
    assert rows == [(n, initial, topic, n, False) for n, initial in enumerate("alc")]
