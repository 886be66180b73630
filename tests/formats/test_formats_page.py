"""The example in docs/formats.md does what the page says."""

import re
from pathlib import Path

import yaml

from harness import Record, pipe


def test_the_options_example(penstock, kafka, receiver):
    page = (Path(__file__).parents[2] / "docs/formats.md").read_text()
    source = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])["source"]
    fields = [{"field": "id", "type": "int64"}, {"field": "day", "type": "int32", "name": "io.debezium.time.Date"}]
    envelope = {"schema": {"type": "struct", "fields": fields}, "payload": {"id": 7, "day": 1}}
    topic = kafka.topic()
    kafka.produce(topic, [Record(value, key="k") for value in (envelope, b"\x89PNG", {"id": 7})])

    penstock.run_to_end(pipe(topic, receiver.url, source=source))

    assert receiver.records() == [{"id": "7", "day": "1970-01-02"}, "iVBORw==", {"id": 7}]
