"""What JSON Lines and a table's `_extra` make of Debezium's deletes and unchanged values."""

import json

from table_pipes import TABLE, letters, table_pipe

from harness import Record, pipe

CHANGES = {"value": {"unwrap": "Debezium"}}


def event(op, lsn, before=None, after=None):
    return Record({"op": op, "source": {"ts_ms": 1, "lsn": lsn}, "before": before, "after": after}, key={"id": 1})


def test_the_line_of_a_delete_has_the_fields_that_come_from_the_change(penstock, kafka, folder):
    topic, folder.block = kafka.topic(), "jsonLines"
    kafka.produce(topic, [event("c", 5, after={"id": 1}), event("d", 6, before={"id": 1})])
    steps = [{"set": {"lsn": "change.source.lsn"}}]
    penstock.run_to_end(pipe(topic, folder.sink(compression="None"), source=CHANGES, map=steps))
    lines = [json.loads(line) for name in folder.files() for line in (folder.path / name).read_text().splitlines()]
    assert lines[0] == {"id": 1, "lsn": 5}
    assert lines[1] | {"_key": json.loads(lines[1]["_key"])} == {"lsn": 6, "_key": {"id": 1}, "_deleted": True}


def test_an_unchanged_value_is_not_dropped_from_extra(penstock, kafka, postgres):
    topic, dead = kafka.topic(), kafka.topic()
    postgres.execute(f"CREATE TABLE {TABLE} (id int PRIMARY KEY, _extra text)")
    rows = [{"id": 1, "bio": "long"}, {"id": 1, "bio": "__debezium_unavailable_value"}]
    kafka.produce(topic, [event("c", 5, after=rows[0]), event("u", 6, after=rows[1])])
    penstock.run_to_end(table_pipe(topic, postgres, dead=dead, spec={"source": CHANGES}))
    assert [row["_extra"] for row in postgres.rows(TABLE)] == ['{"/bio":"long"}']
    assert "no column to keep it in" in letters(kafka, dead)[1]
