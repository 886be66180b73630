"""The examples in the pages on lakes give the files that those pages show."""

import json
import re
from pathlib import Path

import pyarrow
import yaml

from harness import Record, pipe, unique

DOCS = Path(__file__).parents[2] / "docs"
NOON_MS = 1_769_860_800_000  # 2026-01-31T12:00:00Z


def example(page, bucket):
    """The page's Pipe, writing to the bucket, and the files that the page shows."""
    text = (DOCS / "sinks" / page).read_text()
    manifest = yaml.safe_load(re.search(r"```yaml\n(.*?)```", text, re.S)[1])
    [settings] = [block for name, block in manifest["spec"]["sinks"][0].items() if name != "name"]
    shown = re.findall(f"^{settings['url']}/(.*)", text, re.M)
    settings |= {"url": bucket.url, **bucket.settings}
    return manifest, without_ids(shown)


def without_ids(names):
    return sorted(re.sub("-[0-9a-f]{16}-", "-", name) for name in names)


def test_each_table_of_a_database_gets_its_root(penstock, kafka, bucket):
    (manifest, shown), server = example("lakes.md", bucket), unique("shop")
    manifest["spec"]["source"]["topics"] = [manifest["spec"]["source"]["topics"][0].replace("shop", server)]
    for table in ("orders", "customers"):
        kafka.produce(kafka.topic(name=f"{server}.public.{table}"), [Record({"id": 1}, timestamp=NOON_MS)])

    penstock.run_to_end(manifest, group=server)

    assert without_ids(bucket.files()) == shown


def test_a_line_has_what_the_map_adds(penstock, kafka, bucket):
    (manifest, shown), topic = example("json-lines.md", bucket), kafka.topic()
    manifest["spec"]["source"]["topics"] = [topic]
    kafka.produce(topic, [Record({"id": 1}, timestamp=NOON_MS)])

    penstock.run_to_end(manifest, group=topic)

    assert without_ids(bucket.files()) == shown
    line = pyarrow.input_stream(pyarrow.py_buffer(bucket.read(bucket.files()[0])), compression="gzip").read()
    assert json.loads(line) == {"id": 1, "_partition": 0, "_offset": 0}


def test_the_folders_of_connects_s3_sink_can_be_kept(penstock, kafka, folder):
    page, topic = (DOCS / "from-kafka-connect.md").read_text().split("### Confluent's S3 connector")[1], kafka.topic()
    by_topic, no_time, by_partition, by_year = (
        yaml.safe_load(re.search(f"`({start}[^`]*)`", page)[1])
        for start in ("pathExpression:", "partitionByTime:", "partitionBy:", "{name: year")
    )
    kafka.produce(topic, [Record({"id": 1}, timestamp=NOON_MS)])
    folder.block = "jsonLines"

    for group, by in [("default", by_partition), ("time", {"partitionBy": [by_year]})]:
        penstock.run_to_end(pipe(topic, folder.sink(**by_topic, **no_time, **by)), group=topic + group)

    assert [name.rpartition("/")[0] for name in folder.files()] == [f"{topic}/partition=0", f"{topic}/year=2026"]
