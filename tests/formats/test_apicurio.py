"""Records that Apicurio's own serializers write, through real Kafka and the real registry."""

import hashlib
import json
from dataclasses import replace
from urllib.parse import unquote

import pytest
import requests

from formats import samples
from formats.samples import KEY, ORDER, peeked, record, through
from formats.serializers import APICURIO
from harness import Record, Reply, pipe, unique

pytestmark = pytest.mark.xdist_group("serializers")

NO_HEADERS = {"headers.enabled": "false"}
FOUR_BYTES = NO_HEADERS | {"id-handler": "io.apicurio.registry.serde.Legacy4ByteIdHandler"}
CONTENT_IDS = {"use-id": "contentId"}


class Apicurio:
    def __init__(self, registry, serializers):
        self.url, self._serializers = registry.url.replace("/ccompat/v6", "/registry/v2"), serializers
        # Two artifacts with one text leave global ids ahead of content ids from here on.
        for _ in range(2):
            self.create(unique(), '"string"', "AVRO")

    def create(self, artifact, schema, kind, group="default"):
        headers = {"X-Registry-ArtifactId": artifact, "X-Registry-ArtifactType": kind}
        answer = requests.post(f"{self.url}/groups/{group}/artifacts", schema, headers=headers, timeout=60)
        assert answer.ok, answer.text
        return answer.json()

    def write(self, kind, topic, value, key=None, **settings):
        finding = {"find-latest": "true"} if kind == "json" else {"auto-register": "true"}
        # The serializer's own check knows no nested Protobuf messages.
        settings = {"url": self.url, "serde.validation-enabled": "false"} | finding | settings
        settings = {f"apicurio.registry.{name}": it for name, it in settings.items()}
        return self._serializers.write(APICURIO[kind], settings, topic, value, key)

    def order(self, kind, topic, **settings):
        if kind != "json":
            return self.write(kind, topic, *getattr(samples, kind)(), **settings)
        for part, value in (("value", ORDER), ("key", KEY)):
            self.create(f"{topic}-{part}", json.dumps(samples.json_schema(value)), "JSON")
        return self.write(kind, topic, {"value": ORDER}, {"value": KEY}, **settings)


@pytest.fixture(scope="module")
def apicurio(registry, serializers):
    return Apicurio(registry, serializers)


@pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])
@pytest.mark.parametrize(
    ("settings", "ids"),
    [
        pytest.param({}, None, id="global id in headers"),
        pytest.param(CONTENT_IDS, "Global", id="content id in headers, whatever the setting"),
        pytest.param(NO_HEADERS, "Global", id="8-byte global id"),
        pytest.param(NO_HEADERS | CONTENT_IDS, "Content", id="8-byte content id"),
        pytest.param(FOUR_BYTES, "Global", id="4-byte global id"),
        pytest.param(FOUR_BYTES | CONTENT_IDS, "Content", id="4-byte content id"),
    ],
)
def test_every_framing_gives_the_same_json(penstock, kafka, registry, apicurio, kind, settings, ids):
    topic = kafka.topic()
    kafka.produce(topic, [apicurio.order(kind, topic, **settings)])
    [line] = peeked(penstock, topic, *through(penstock, kafka, url=registry.url, apicurioIds=ids))
    assert (line.get("error"), line["key"], line["value"], line["format"]) == (None, KEY, ORDER, kind)
    assert (line["schema"]["subject"], line["schema"]["version"]) == (f"{topic}-value", 1)


@pytest.mark.parametrize(
    "settings",
    [{"avro.encoding": "JSON"}, {"dereference-schema": "false", "serializer.dereference-schema": "false"}],
    ids=["JSON encoding", "references"],
)
def test_other_ways_to_write_avro(penstock, kafka, apicurio, settings):
    topic = kafka.topic()
    kafka.produce(topic, [apicurio.order("avro", topic, **settings)])
    [line] = peeked(penstock, topic, *through(penstock, kafka, url=apicurio.url))
    assert (line.get("error"), line["key"], line["value"]) == (None, KEY, ORDER)


def test_headers_may_name_a_hash_or_a_version(penstock, kafka, registry, apicurio):
    """Apicurio's Java serializers always know an id, so these headers are written here."""
    topic, group, schema = kafka.topic(), unique("group"), json.dumps(record(unique().replace("-", ""), id="int"))
    apicurio.create("a b/c", schema, "AVRO", group)
    named = {"groupId": group, "artifactId": "a b/c", "version": "1"}
    known = [{"contentHash": hashlib.sha256(schema.encode()).hexdigest()}, named]
    unknown = [{"contentHash": "0" * 64}, {"globalId": b"\xff" * 8}, {"contentId": b"\x01" * 8}]
    unknown += [named | {name: odd} for name in named for odd in ("secret", "..", "%\\;\n")]
    headers = [[(f"apicurio.value.{name}", value) for name, value in it.items()] for it in known + unknown]
    kafka.produce(topic, [Record(b"\x0e", headers=it, timestamp=1) for it in headers])

    lines = peeked(penstock, topic, *through(penstock, kafka, url=registry.url))

    assert [line.get("value") for line in lines] == [KEY] * len(known) + [None] * len(unknown)
    assert all("has no schema" in line["error"] and "secret" not in line["error"] for line in lines[len(known) :])


@pytest.mark.parametrize("settings", [NO_HEADERS, FOUR_BYTES], ids=["8 bytes", "4 bytes"])
def test_a_global_id_is_never_taken_for_another_schemas_content_id(
    penstock, kafka, registry, apicurio, receiver, settings
):
    topic, dead, field = kafka.topic(), kafka.topic(), unique().replace("-", "")
    written = apicurio.write(
        "avro", topic, {"avro": record("Right", **{field: "int"}), "value": {field: 7}}, **settings
    )
    kafka.produce(topic, [written])
    # Schemas that would decode the record just as well, until one has its number as a content id.
    number = int.from_bytes(written.value[1:-1])
    while (
        apicurio.create(unique(), json.dumps(record("Wrong", **{unique().replace("-", ""): "int"})), "AVRO")[
            "contentId"
        ]
        < number
    ):
        pass
    manifest = pipe(topic, receiver.url, deadLetter={"topic": dead})

    sidecar = penstock.run(manifest)
    sidecar.stuck("Misconfiguration", "set registry.apicurioIds", reason="SchemaIdAmbiguous")
    sidecar.stop()
    manifest["spec"]["source"]["registry"] = {"apicurioIds": "Global"}
    penstock.run_to_end(manifest, registry="", arguments=through(penstock, kafka, url=registry.url))

    assert (receiver.records(), kafka.ends(dead)) == ([{field: 7}], {0: 0})


def test_a_content_id_from_the_confluent_api_is_not_taken_for_a_global_one(penstock, kafka, registry, apicurio):
    topic, field = kafka.topic(), unique().replace("-", "")
    kafka.produce(topic, [registry.avro(record("Own", **{field: "int"}), f"{topic}-value")({field: 7})])
    result = penstock.call("peek", topic, *through(penstock, kafka, url=registry.url, apicurioIds="Global"))
    assert (result.returncode, result.stdout) == (2, "") and "only as the contentId of version 1" in result.stderr


def test_a_letter_keeps_its_framing_for_the_redrive(penstock, kafka, registry, apicurio, serve):
    """With another registry the record is bad, and its letter says why. A reader schema comes from the other API."""
    topic, dead, receiver = kafka.topic(), kafka.topic(), serve()
    kafka.produce(topic, [replace(apicurio.order("avro", topic), timestamp=1)])
    manifest = pipe(topic, receiver.url, deadLetter={"topic": dead})
    penstock.run_to_end(manifest, registry=serve(lambda _: Reply(404, {"error_code": 40403})).url)
    [letter] = kafka.read(dead)
    assert "has Apicurio's framing" in letter.header("penstock.error")

    registry.register(f"{topic}-reader", record("shop.Order", id="long"))
    manifest["spec"]["source"]["value"] = {"readerSchema": {"subject": f"{topic}-reader"}}
    result = penstock.call("redrive", penstock.write(manifest), "--kafka", kafka.address, "--registry", apicurio.url)

    assert result.returncode == 0, result.stderr
    assert (receiver.records(), json.loads(unquote(receiver.requests[0].headers["Kafka-Key"]))) == (
        [{"id": ORDER["id"]}],
        KEY,
    )


def test_json_is_validated_against_the_schema_in_its_headers(penstock, kafka, registry, apicurio, receiver):
    topic, dead = kafka.topic(), kafka.topic()
    good = apicurio.order("json", topic)
    kafka.produce(topic, [good, replace(good, value={"id": 1})])
    penstock.run_to_end(pipe(topic, receiver.url, source={"value": {"validate": True}}, deadLetter={"topic": dead}))
    assert (receiver.records(), [letter.json() for letter in kafka.read(dead)]) == ([ORDER], [{"id": 1}])


def test_a_proxys_404_is_no_verdict_on_the_record(penstock, kafka, apicurio, serve, receiver):
    topic, proxy = kafka.topic(), serve(lambda _: 404)
    kafka.produce(topic, [replace(apicurio.order("avro", topic), timestamp=1)])
    sidecar = penstock.run(pipe(topic, receiver.url), registry=f"{proxy.url}/apis/ccompat/v7")
    sidecar.stuck("Misconfiguration", reason="RegistryNotFound")
