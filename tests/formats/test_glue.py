"""Records that AWS's own serializer writes, through real Kafka, with moto as the registry."""

import json
import re
import uuid
import zlib
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow.dataset
import pytest
import requests
import yaml

from formats import samples
from formats.samples import KEY, ORDER, peeked, through
from formats.serializers import GLUE
from harness import Record, Reply, pipe, unique
from harness.services import AwsService

pytestmark = pytest.mark.xdist_group("serializers")


class Glue:
    def __init__(self, url, serializers):
        self.url, self._serializers, self._registry = url, serializers, unique()
        self.block = {"glue": {"region": "us-east-1", "endpoint": url}}
        AwsService("glue", url).client.create_registry(RegistryName=self._registry)

    def write(self, kind, name, value, compression="NONE"):
        settings = {"region": "us-east-1", "endpoint": self.url, "registry.name": self._registry, "schemaName": name}
        settings |= {"schemaAutoRegistrationEnabled": "true", "dataFormat": kind.upper(), "compression": compression}
        return self._serializers.write(GLUE, settings, name, value).value

    def order(self, kind, topic, compression="NONE"):
        value, key = {
            "avro": samples.avro,
            "protobuf": lambda: samples.protobuf(imports=False),
            "json": lambda: ({"jsonSchema": samples.json_schema(it), "value": it} for it in (ORDER, KEY)),
        }[kind]()
        return Record(self.write(kind, topic, value, compression), self.write(kind, f"{topic}-key", key, compression))


@pytest.fixture(scope="module")
def glue(moto, serializers):
    return Glue(moto.url, serializers)


@pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])
def test_every_format_gives_the_same_json_plain_or_compressed(penstock, kafka, glue, kind):
    topic = kafka.topic()
    records = kafka.produce(topic, [glue.order(kind, topic, compression) for compression in ("NONE", "ZLIB")])
    assert [record.value[:2] for record in records] == [b"\3\0", b"\3\5"]

    lines = peeked(penstock, topic, *through(penstock, kafka, **glue.block))

    assert [(it.get("error"), it["key"], it["value"], it["format"]) for it in lines] == [(None, KEY, ORDER, kind)] * 2
    assert lines[0]["schema"] == {"guid": str(uuid.UUID(bytes=records[0].value[2:18])), "subject": topic, "version": 1}


def test_a_protobuf_index_counts_the_entries_of_maps(penstock, kafka, glue, monkeypatch):
    """The connection is the page's, with the endpoint from the environment."""
    page = (Path(__file__).parents[2] / "docs/connections.md").read_text()
    registry = yaml.safe_load(re.search(r"### AWS Glue\n\n```yaml\n(.*?)```", page, re.S)[1])["connections"]["default"][
        "registry"
    ]
    registry["glue"]["region"] = "us-east-1"
    monkeypatch.setenv("AWS_ENDPOINT_URL_GLUE", glue.url)
    topic, (order, _) = kafka.topic(), samples.protobuf(imports=False)
    messages = {"Zone": {"flag": True}, "Money": {"currency": "€"}}
    kafka.produce(
        topic, [glue.write("protobuf", topic, order | {"message": m, "value": v}) for m, v in messages.items()]
    )
    assert [line.get("value") for line in peeked(penstock, topic, *through(penstock, kafka, **registry))] == [
        *messages.values()
    ]


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_lake_gets_the_same_row_plain_or_compressed(penstock, kafka, glue, tmp_path, kind):
    """A lake takes most records straight from their bytes, which compressed ones cannot be."""
    topic, lake = kafka.topic(), tmp_path / "lake"
    lake.mkdir()
    kafka.produce(topic, [glue.order(kind, topic, compression) for compression in ("NONE", "ZLIB")])
    penstock.run_to_end(
        pipe(topic, {"name": "lake", "parquet": {"url": lake.as_uri()}}, source={"registry": glue.block})
    )
    rows = pyarrow.dataset.dataset(lake).to_table(["id", "total"]).to_pylist()
    assert rows == [{"id": ORDER["id"], "total": ORDER["total"]}] * 2


def test_bad_records_become_letters_and_the_rest_arrive(penstock, kafka, glue, receiver):
    topic, dead = kafka.topic(), kafka.topic()
    good = glue.order("avro", topic, "ZLIB")
    bad = {
        "larger than 32 MiB": good.value[:18] + zlib.compress(bytes(256 << 20), 6),
        "zlib data is damaged": good.value[:-1],
        "has no schema": b"\3\0" + uuid.uuid4().bytes + b"\0",
        "the registry is AWS Glue": b"\0\0\0\0\1\0",
    }
    kafka.produce(topic, [*(Record(value, timestamp=1) for value in bad.values()), good])

    sidecar = penstock.run(pipe(topic, receiver.url, source={"registry": glue.block}, deadLetter={"topic": dead}))

    errors = {letter.value: letter.header("penstock.error") for letter in kafka.wait_for(dead, len(bad))}
    assert all(words in errors[value] for words, value in bad.items()), errors.values()
    assert receiver.wait_for(1) == [ORDER] and sidecar.peak_memory_mib() < 200


def test_a_letter_from_before_the_registry_was_set_is_redriven(penstock, kafka, glue, receiver):
    topic, dead = kafka.topic(), kafka.topic()
    kafka.produce(topic, [glue.order("protobuf", topic, "ZLIB")])
    manifest = pipe(topic, receiver.url, deadLetter={"topic": dead})
    penstock.run_to_end(manifest)
    assert "set registry.glue" in kafka.read(dead)[0].header("penstock.error")

    result = penstock.call("redrive", penstock.write(manifest), *through(penstock, kafka, **glue.block))

    assert result.returncode == 0, result.stderr
    assert (receiver.records(), json.loads(unquote(receiver.requests[0].headers["Kafka-Key"]))) == ([ORDER], KEY)


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        ("ThrottlingException", "Outage", "ThrottlingException"),
        ("com.amazonaws.glue#AccessDeniedException", "Misconfiguration", "allow glue:GetSchemaVersion"),
        ("SomethingNewException", "Misconfiguration", "answered 400"),
    ],
)
def test_an_error_is_classed_by_its_name_and_never_blames_the_record(penstock, kafka, glue, serve, error, kind, words):
    topic, receiver, front = kafka.topic(), serve(), serve(lambda _: Reply(400, {"__type": error}))
    kafka.produce(topic, [replace(glue.order("avro", topic), timestamp=1)])
    source = {"registry": {"glue": {"region": "us-east-1", "endpoint": front.url}}}
    sidecar = penstock.run(pipe(topic, receiver.url, source=source, deadLetter={"topic": kafka.topic()}))
    sidecar.stuck(kind, words)

    def forward(request):
        return Reply(200, requests.post(glue.url, request.body, headers=request.headers, timeout=60).content)

    front.answer = forward
    assert receiver.wait_for(1) == [ORDER]
    assert "/us-east-1/glue/aws4_request" in front.requests[0].headers["Authorization"]


def test_what_needs_confluents_api_is_refused(penstock, glue, receiver):
    source = {"registry": glue.block, "value": {"readerSchema": {"subject": "a"}}}
    manifest = pipe("orders", {"name": "out", "kafka": {"topic": "b", "schema": {"subject": "b"}}}, source=source)
    result = penstock.call("run", penstock.write(manifest), "--kafka", f"127.0.0.1:{receiver.port}")
    assert (result.returncode, result.stderr.count("this one is AWS Glue")) == (2, 2), result.stderr
