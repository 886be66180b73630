"""`penstock check` follows `change` and `deleteWhen` as it follows any other rule."""

import pytest
from changes import avro, change, optional, verdict
from checkout import record

ROW = {"id": "long", "sku": "string"}
SOURCE = {"table": "string", "lsn": "long"}


def event(row=ROW, source=SOURCE):
    return avro(
        before=optional(record("Row", **row)), after=optional("Row"), source=record("Source", **source), op="string"
    )


def flat(**columns):
    return avro(**columns, __deleted=optional("string"))


@pytest.mark.parametrize(
    ("old", "new", "rules", "expected"),
    [
        (event(), event(row={"id": "long"}), {"filter": "change.before.sku != 'x'"}, "FieldRemoved sku"),
        (event(), event(row={"id": "long"}), {"deleteWhen": "value.sku == ''"}, "FieldRemoved sku"),
        (event(), event(source={"lsn": "long"}), {"filter": "change.source.table == 'a'"}, "FieldRemoved source.table"),
        (
            event(),
            event(source={**SOURCE, "lsn": "string"}),
            {"filter": "change.source.lsn > 1"},
            "FieldRetyped source.lsn",
        ),
        (event(), event(source={"lsn": "long"}), {"filter": "change.op != 't' && change.time > timestamp"}, ""),
        (event(), event(), {"filter": "change.source.tabel == 'a'"}, "FieldMissing source.tabel"),
        (flat(**ROW), flat(id="long"), {"deleteWhen": "value.sku == ''"}, "FieldRemoved sku"),
        (flat(**ROW), flat(id="long"), {"filter": "change.op != 'r'"}, ""),
    ],
)
def test_a_change_to_what_a_rule_reads_of_the_event_is_refused(checkout, old, new, rules, expected):
    pipe = {"source": {"value": {"unwrap": "Debezium"}}, **rules}
    assert verdict(change(checkout, old, new, pipe)) == expected
