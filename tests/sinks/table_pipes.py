"""Short ways to write a table sink, and records for it."""

import pytest

from harness import Record, pipe

TABLE = "public.t"
dialects = pytest.mark.parametrize("dialect", ["postgres", "redshift"])


def table_sink(database, dialect="postgres", address=None, **settings):
    """The `redshift` sink writes to PostgreSQL too, which runs all of its statements."""
    url = database.url.replace(database.address, address or database.address)
    place = {} if "tableExpression" in settings else {"table": TABLE}
    block = {"url": url, "tls": {"enabled": False}, **place, **settings}
    return {"name": "out", dialect: block, "batch": {"maxWait": "10ms"}}


def table_pipe(topic, database, dialect="postgres", dead=None, spec=None, **settings):
    letters = {"deadLetter": {"topic": dead}} if dead else {}
    return pipe(topic, table_sink(database, dialect, **settings), **letters, **(spec or {}))


def avro_record(**fields):
    """A field is its type, or a whole field less its name."""
    whole = {name: it if isinstance(it, dict) and "doc" in it else {"type": it} for name, it in fields.items()}
    return {"type": "record", "name": "Row", "fields": [{"name": name, **field} for name, field in whole.items()]}


def logical(name, base, **more):
    return {"type": base, "logicalType": name, **more}


def keyed(*values, encode=lambda value: value, **options):
    """Records whose key is their value's `id`."""
    return [Record(encode(value), key={"id": value["id"]}, **options) for value in values]


def column(database, name, table=TABLE, order_by="1"):
    return [row[name] for row in database.rows(table, order_by)]


def letters(kafka, dead):
    """The error of each dead letter, by its record's offset."""
    return {int(letter.header("penstock.offset")): letter.header("penstock.error") for letter in kafka.read(dead)}
