"""Redshift cannot be run here, so what the sink sends is held against the grammar and the limits in its manual."""

import re
from decimal import Decimal

import pytest
from table_pipes import TABLE, avro_record, column, keyed, letters, logical, table_pipe

from harness import Link, Record

NAME = r'(?:"(?:[^"]|"")+"|[a-z_][a-z_0-9]*)'
PATH = rf"{NAME}(?:\.{NAME}){{0,2}}"
TYPE = (
    r"(?:boolean|integer|bigint|real|double precision|date|time without time zone|timestamp with(?:out)? time zone"
    r"|numeric\((?:[12]?\d|3[0-8]),(?:[12]?\d|3[0-7])\)|(?:varchar|character varying)\((?:\d{1,4}|65535)\))"
)
VALUE = r"(?:\$\d+|\d+|'(?:[^'\\]|'')*')"


def listed(item, between=", "):
    return rf"{item}(?:{between}{item})*"


NAMES = rf"\({listed(NAME)}\)"
WHERE = "WHERE " + listed(rf"{PATH} (?:= (?:{PATH}|{VALUE})|IN \({listed(VALUE)}\))", " AND ")
GRAMMAR = {
    "transaction": r"BEGIN|COMMIT|ROLLBACK|SET LOCAL statement_timeout TO \d+",
    "lock": rf"LOCK (?:TABLE )?{PATH}",
    "schema": rf"CREATE SCHEMA {NAME}",
    "create": rf"CREATE (?:TEMP )?TABLE {PATH} \({listed(f'{NAME} {TYPE}(?: NOT NULL)?')}(?:, PRIMARY KEY {NAMES})?\)",
    "add": rf"ALTER TABLE {PATH} ADD COLUMN {NAME} {TYPE}",
    "comment": rf"COMMENT ON (?:TABLE|COLUMN) {PATH} IS {VALUE}",
    "values": rf"INSERT INTO {PATH} (?:{NAMES} )?VALUES " + listed(rf"\({listed(VALUE)}\)"),
    "insert": rf"INSERT INTO {PATH} {NAMES} SELECT \* FROM {NAME}",
    "delete": rf"DELETE FROM {PATH} USING {PATH} {WHERE}",
    "update": rf"UPDATE {PATH} SET {listed(f'{NAME} = (?:{PATH}|{VALUE})')} (?:FROM {NAME} )?{WHERE}",
    "drop": "DROP TABLE _penstock_stage",
    "offsets": rf"SELECT {listed(f'(?:{VALUE}|{NAME})')} FROM {PATH} {WHERE}",
    # These run on the leader node alone, so none may also read a user's table.
    "catalog": r"SELECT (?:'schema', current_schema\(\)|.* FROM pg_(?:attribute|constraint|namespace|class) WHERE .*)",
}


class RecordingLink(Link):
    """Keeps each statement, and the size of the largest message."""

    def __init__(self, target, host):
        self.statements, self.largest = [], 0
        super().__init__(target, host)

    def _requests(self, client):
        with client.makefile("rb") as stream:
            length = stream.read(4)
            yield length + stream.read(int.from_bytes(length) - 4)
            while head := stream.read(5):
                body = stream.read(int.from_bytes(head[1:]) - 4)
                self.largest = max(self.largest, len(body))
                if head[:1] in b"QP":
                    self.statements += body.lstrip(b"\0").split(b"\0")[0].decode().split("; ")
                yield head + body


@pytest.fixture
def link(postgres, host):
    link = RecordingLink(postgres.address, host)
    yield link
    link.cut()


def test_every_statement_is_in_redshifts_grammar_and_limits(penstock, kafka, registry, postgres, link):
    fields = {"id": "long", "Mixed": {"type": "string", "doc": "It's text"}, "list": {"type": "array", "items": "int"}}
    fields |= {"at": logical("timestamp-millis", "long"), "n": logical("decimal", "bytes", precision=38, scale=38)}
    first, second = (registry.avro(avro_record(**fields, **more)) for more in ({}, {"flag": "boolean"}))
    value, topic = {"Mixed": "\\'", "list": [1], "at": 0, "n": Decimal(0), "flag": True}, kafka.topic()
    kafka.produce(topic, keyed({"id": 0, **value}, encode=first))
    manifests = [
        table_pipe(topic, postgres, "redshift", address=link.address, table=f"S.{mode}", mode=mode)
        for mode in ("Upsert", "Append")
    ]
    for manifest in manifests:
        manifest["spec"]["sinks"][0]["batch"]["maxWait"] = "1m"
        penstock.run_to_end(manifest)
    postgres.execute("ALTER TABLE s.upsert ADD own integer DEFAULT 1")
    many = keyed(*({"id": id, **value} for id in range(6000)), encode=second)
    kafka.produce(topic, [*many, Record(None, key={"id": 0})])
    for manifest in manifests:
        penstock.run_to_end(manifest)

    kinds = set()
    for statement in link.statements:
        matching = {kind for kind, pattern in GRAMMAR.items() if re.fullmatch(pattern, statement)}
        assert matching, statement[:300]
        assert not re.search(r'"[^" ]*[A-Z][^" ]*"', statement), "Redshift would fold this name"
        kinds |= matching
    assert kinds == GRAMMAR.keys()
    assert 30_000 < max(statement.count("$") for statement in link.statements) <= 32_767
    assert link.largest < 16_000_000
    assert (len(postgres.rows("s.upsert")), len(postgres.rows("s.append"))) == (5999, 6002)


def test_what_redshift_cannot_hold_is_a_dead_letter_though_postgresql_could(penstock, kafka, postgres):
    wide = [f"w{n}" for n in range(70)]
    columns = ", ".join(f"{name} varchar(65535)" for name in wide)
    postgres.execute(f"CREATE TABLE {TABLE} (id varchar(9), s varchar(4), at date, n numeric(5,2), {columns})")
    topic, dead = (kafka.topic(config={"max.message.bytes": str(8 << 20)}) for _ in range(2))
    bad = [{"s": "äöü"}, {"w0": "é" * 32768}, {"at": "infinity"}, {"n": "NaN"}, {"id": "a "}, {"s": "a", "S": "b"}]
    bad.append(dict.fromkeys(wide, "x" * 60_000))
    kafka.produce(topic, keyed(*({"id": "a", **value} for value in [{"S": "äö"}, *bad])))
    penstock.run_to_end(table_pipe(topic, postgres, "redshift", dead))
    assert (column(postgres, "s"), len(letters(kafka, dead))) == (["äö"], len(bad))
