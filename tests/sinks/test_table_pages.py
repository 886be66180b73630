"""The examples in the table sinks' pages run, and mistaken settings are refused with their place."""

import pytest
from table_pipes import avro_record, keyed
from test_sink_pages import examples

from harness import pipe, secret, secret_ref, unique


def run_example(penstock, kafka, registry, postgres, example):
    """Returns the rows of its table."""
    user, spec = unique("user"), example["spec"]
    postgres.execute(f"""CREATE ROLE "{user}" LOGIN PASSWORD 'pw'; ALTER DATABASE {postgres.name} OWNER TO "{user}" """)
    example["metadata"], spec["source"]["topics"] = {"name": unique("pipe"), "namespace": "test"}, [kafka.topic()]
    if "deadLetter" in spec:
        spec["deadLetter"]["topic"] = kafka.topic()
    [sink] = spec["sinks"]
    block = sink.get("postgres") or sink["redshift"]
    block.update(url=f"postgresql://{postgres.address}/{postgres.name}", tls={"enabled": False})
    block["auth"]["basic"]["username"]["value"] = user
    kafka.produce(spec["source"]["topics"][0], keyed({"id": 7}, encode=registry.avro(avro_record(id="long"))))
    penstock.run_to_end(example, secret("warehouse", password="pw"))
    return postgres.rows(block["table"])


@examples("sinks/postgres.md")
def test_a_postgres_example_delivers(penstock, kafka, registry, postgres, example):
    assert run_example(penstock, kafka, registry, postgres, example) == [{"id": 7}]


@examples("sinks/redshift.md")
def test_a_redshift_example_delivers(penstock, kafka, registry, postgres, example):
    [row] = run_example(penstock, kafka, registry, postgres, example)
    assert (row["id"], row["_offset"]) == (7, 0)


LOGIN = {"basic": {"username": {"value": "app"}, "password": secret_ref("db", "password")}}


@pytest.mark.parametrize(
    ("settings", "shared", "place"),
    [
        ({"url": "postgresql://app:hunter2@db.example/shop"}, {}, "postgres.url"),
        ({"url": "postgresql://app@db.example/shop?password=hunter2"}, {}, "postgres.url"),
        ({"url": "postgresql://db.example/shop"}, {}, "postgres"),
        ({"auth": LOGIN}, {}, "postgres.url"),
        ({"table": '"Orders"'}, {}, "postgres.table"),
        ({"table": "pg_catalog.pg_class"}, {}, "postgres.table"),
        ({"tableExpression": "topic"}, {}, "postgres"),
        ({"tls": {"enabled": False, "ca": secret_ref("db", "ca")}}, {}, "postgres.tls.enabled"),
        ({}, {"sendKey": False}, "postgres.mode"),
        ({"mode": "Append"}, {"deadLetterAfter": "1m"}, "deadLetterAfter"),
    ],
)
def test_a_mistaken_setting_is_refused(penstock, settings, shared, place):
    block = {"url": "postgresql://app@db.example/shop", "table": "orders", **settings}
    manifest = pipe("orders", {"name": "out", "postgres": block, **shared}, deadLetter={"topic": "dead"})
    done = penstock.call("test", penstock.write(manifest))
    assert done.returncode == 2
    assert f"spec.sinks[0].{place}:" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr
