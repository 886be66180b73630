"""docs/mirror.md, followed with a real database and a real Debezium."""

import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import yaml
from change_events import letters, of_changes

from harness import secret, unique
from harness.debezium import JSON, avro

PAGE = (Path(__file__).parents[2] / "docs/mirror.md").read_text()


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.S)


def test_the_pages_pipe_fills_a_table_an_index_and_a_lake(penstock, kafka, postgres, debezium, dead, index, tmp_path):
    create, current_state = blocks("sql")
    target = postgres.create_database()
    postgres.execute(create)
    postgres.execute("""INSERT INTO products SELECT id, 'p' || id, id * 1.10, true FROM generate_series(1, 4) id""")
    settings = dict(line.split("=", 1) for line in blocks("properties")[0].splitlines())
    own = {name: value for name, value in settings.items() if not name.startswith(("database.", "topic.prefix"))}
    topic = debezium.connect(postgres, {}, own) + ".public.products"
    postgres.execute("""
        UPDATE products SET description = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n);
        UPDATE products SET price = 9.99 WHERE id = 1;
        UPDATE products SET listed = false WHERE id = 2;
        UPDATE products SET id = 30 WHERE id = 3;
        DELETE FROM products WHERE id = 4""")
    kafka.wait_for(topic, 15)

    manifest = yaml.safe_load(blocks("yaml")[0])
    manifest["metadata"], spec = {"name": unique("pipe"), "namespace": "test"}, manifest["spec"]
    spec["source"]["topics"], spec["deadLetter"]["topic"] = [topic], dead
    table, search, lake = spec["sinks"]
    table["postgres"] |= {"url": f"postgresql://{target.address}/{target.name}", "tls": {"enabled": False}}
    search["elasticsearch"] |= {"url": index.cluster, "index": index.name}
    lake["parquet"]["url"] = f"file://{tmp_path}/lake"
    penstock.run_to_end(manifest, secret("warehouse", username="postgres", password="unused"))

    rows = postgres.rows("products")
    assert (target.rows("products"), letters(kafka, dead)) == (rows, [])
    assert index.documents() == {str(row["id"]): row for row in rows if row["listed"]}
    query = current_state.replace("s3://lake/products", f"{tmp_path}/lake")
    assert sorted(duckdb.sql(query).fetchall()) == [tuple(row.values()) for row in rows]
    changes = (
        f"SELECT op, epoch_ms(committed_at) FROM read_parquet('{tmp_path}/lake/**/*.parquet', union_by_name = true)"
    )
    operations, times = zip(*duckdb.sql(changes).fetchall(), strict=True)
    assert "".join(sorted(operations)) == "cddrrrruuuuuu"
    assert all(abs(datetime.fromtimestamp(it / 1000, UTC) - datetime.now(UTC)) < timedelta(hours=1) for it in times)


def test_upstream_gets_wrong_what_the_page_says(penstock, kafka, registry, postgres, debezium, serve):
    postgres.execute("""
        CREATE TABLE t (id int PRIMARY KEY, price numeric(5,2), phone text DEFAULT 'none', odd numeric, bits boolean[]);
        ALTER TABLE t ALTER bits SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 19.90, NULL, 'NaN', array_fill(true, ARRAY[9000]))""")
    converters = {"careless": {"": JSON[""], "schemas.enable": "false"}, "careful": JSON, "avro": avro(registry.url)}
    topics = {name: debezium.connect(postgres, converter) + ".public.t" for name, converter in converters.items()}
    postgres.execute("UPDATE t SET id = 1")
    rows = {}
    for name, topic in topics.items():
        receiver = serve()
        kafka.wait_for(topic, 2)
        penstock.run_to_end(of_changes(topic, receiver.url))
        rows[name] = json.loads(receiver.requests[-1].body, parse_float=Decimal)
    lost = {"id": 1, "odd": None, "bits": None}
    assert rows == {
        "careless": {**lost, "price": "B8Y=", "phone": "none"},
        "careful": {**lost, "price": Decimal("19.90"), "phone": None},
        "avro": {**lost, "price": Decimal("19.90"), "phone": "none"},
    }
