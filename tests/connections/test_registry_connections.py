"""The registry client. Authentication, GUIDs, contexts and floods need a fake: the real test registry has none."""

import base64
import json
import math
import uuid
from urllib.parse import unquote

import pytest

from harness import Record, Reply, eventually, free_port, pipe, unique

LONG_AGO = 1_700_000_000_000
NO_SCHEMA = Reply(404, {"error_code": 40403})


def record_of(*fields):
    return {"type": "record", "name": "R", "fields": [{"name": name, "type": "int", "default": 0} for name in fields]}


def framed(schema_id, payload=b"\x02"):
    return b"\0" + schema_id.to_bytes(4, "big") + payload


def holding(schemas):
    """Answers for these paths, with their queries or without."""

    def answer(request):
        path = unquote(request.path)
        found = schemas.get(path) or schemas.get(path.split("?")[0])
        return Reply(200, found) if found else NO_SCHEMA

    return answer


ONE_SCHEMA = holding({"/schemas/ids/1": {"schema": json.dumps(record_of("a"))}})


def guarded(authorization):
    return lambda request: ONE_SCHEMA(request) if request.headers.get("Authorization") == authorization else 401


def values(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line).get("value", "bad") for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def topic(kafka):
    name = kafka.topic()
    kafka.produce(name, [framed(1)])
    return name


@pytest.fixture
def peek(kafka, topic, peek_through):
    return lambda topic=topic, **registry: peek_through(
        topic, kafka={"bootstrapServers": kafka.address}, registry=registry
    )


@pytest.mark.parametrize("way", ["basic", "bearer", "oauth"])
def test_credentials_open_the_registry_and_without_them_no_record_is_blamed(peek, serve, mounted, way):
    issuer = serve(lambda _: Reply(200, {"access_token": "sesame"}))
    auth, header = {
        "basic": (mounted.login("ann", "sesame\r\n"), "Basic " + base64.b64encode(b"ann:sesame").decode()),
        "bearer": ({"token": mounted("token", "sesame\n")}, "Bearer sesame"),
        "oauth": (mounted.oauth(issuer.url), "Bearer sesame"),
    }[way]
    registry = serve(guarded(header))
    assert values(peek(url=registry.url, auth={way: auth}, headers={"target-sr-cluster": "lsrc-1"})) == [{"a": 1}]
    assert {request.headers["target-sr-cluster"] for request in registry.requests} == {"lsrc-1"}
    assert len(issuer.requests) == (way == "oauth")

    refused = peek(url=registry.url)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "answered 401 Unauthorized; check the credentials in registry.auth" in refused.stderr


def test_mutual_tls_opens_the_registry_and_each_mistake_names_its_setting(peek, serve, mounted, authority):
    mounted.save_as_windows_does()
    url = serve(ONE_SCHEMA, tls=authority.server_context(mutual=True)).url
    assert values(peek(url=url, tls=mounted.tls(authority, authority.issue("client")))) == [{"a": 1}]
    assert "not trusted; set registry.tls.ca" in peek(url=url).stderr
    elsewhere = serve(ONE_SCHEMA, tls=authority.server_context("elsewhere.example")).url
    assert "is for another name; check registry.url" in peek(url=elsewhere, tls=mounted.tls(authority)).stderr
    assert "registry.tls.ca cannot be used" in peek(url=url, tls={"ca": mounted("ca", "not pem")}).stderr


def test_the_next_url_serves_when_the_first_ones_are_down(peek, serve):
    urls = [f"http://127.0.0.1:{free_port()}", serve(lambda _: 503).url, serve(ONE_SCHEMA).url]
    assert values(peek(url=",".join(urls))) == [{"a": 1}]


def test_a_secret_that_is_missing_and_then_wrong_holds_the_pipe_until_it_is_right(
    penstock, kafka, topic, receiver, serve, mounted
):
    registry, dead = serve(guarded("Bearer new-token")), kafka.topic()
    source = {"registry": {"url": registry.url, "auth": {"bearer": {"token": mounted("token")}}}}
    manifest = pipe(topic, receiver.url, source=source, deadLetter={"topic": dead})
    sidecar = penstock.run(manifest, arguments=mounted.arguments, until_end=True)
    sidecar.wait_for_log("key token of Secret login is missing")
    mounted("token", "old-token")
    eventually(lambda: [cause["reason"] for cause in sidecar.status()["stuck"]] == ["RegistryUnauthorized"])
    mounted("token", "new-token")
    sidecar.finish()
    assert receiver.records() == [{"a": 1}] and kafka.read(dead) == []
    assert "-token" not in sidecar.log


def test_a_guid_in_a_header_names_the_schema_of_a_key_or_a_value(kafka, peek, serve):
    topic, key, value = kafka.topic(), uuid.uuid4(), uuid.uuid4()
    proto = 'syntax = "proto3"; message First {} message Second { int32 b = 1; }'
    schemas = {
        f"/schemas/guids/{key}": {"schema": '"int"'},
        f"/schemas/guids/{value}": {"schema": proto, "schemaType": "PROTOBUF"},
    }
    headers = [("__key_schema_id", b"\1" + key.bytes), ("__value_schema_id", b"\1" + value.bytes + b"\2\2")]
    kafka.produce(topic, [Record(b"\x08\x07", key=b"\x06", headers=headers)])
    line = json.loads(peek(topic, url=serve(holding(schemas)).url).stdout)
    assert (line["key"], line["value"], line["schema"]) == (3, {"b": 7}, {"guid": str(value)})


def test_one_id_means_another_schema_in_each_topics_context(kafka, peek, serve):
    prefix, schemas = unique("context"), {}
    for context in ("eu", "us"):
        topic = kafka.topic(name=f"{prefix}.{context}")
        kafka.produce(topic, [framed(1)])
        reference = {"name": "R", "subject": "shared", "version": 1}
        schemas[f"/schemas/ids/1?subject={topic}-value"] = {"schema": '"R"', "references": [reference]}
        schemas[f"/schemas/ids/1/versions?subject={topic}-value"] = [
            {"subject": f":.{context}:{topic}-value", "version": 1}
        ]
        shared = {"subject": "shared", "version": 1, "id": 2, "schema": json.dumps(record_of(context))}
        schemas[f"/subjects/:.{context}:shared/versions/1"] = shared
    assert values(peek(f"^{prefix}.*", url=serve(holding(schemas)).url)) == [{"eu": 1}, {"us": 1}]


def test_a_flood_of_junk_ids_is_paced_and_a_new_schema_in_another_partition_passes_it(penstock, kafka, receiver, serve):
    topic, dead, registry = kafka.topic(2), kafka.topic(), serve(ONE_SCHEMA)
    kafka.produce(topic, [Record(framed(1000 + n // 2), partition=0, timestamp=LONG_AGO) for n in range(40_000)])
    manifest = pipe(topic, receiver.url, deadLetter={"topic": dead, "maxConsecutive": 0})
    penstock.run(manifest, registry=registry.url)
    eventually(lambda: len(registry.requests) > 1200, "the burst is spent")
    kafka.produce(topic, [Record(framed(1), partition=1)] * 100)
    assert receiver.wait_for(100) == [{"a": 1}] * 100

    asked, last_asked = registry.requests[:], {}
    for request in asked:
        # An id is asked for again only if its records still wait when the answer is five seconds old.
        assert request.arrived - last_asked.get(request.path, -math.inf) >= 5, request.path
        last_asked[request.path] = request.arrived
    assert len(asked) <= 2 * (520 + 100 * (asked[-1].arrived - asked[0].arrived))


def test_numbers_as_keys_need_no_registry_but_a_framed_value_does(penstock, kafka):
    topic = kafka.topic()
    keys = [number.to_bytes(8, "big") for number in (7, LONG_AGO)]
    kafka.produce(topic, [*(Record({}, key=key) for key in keys), framed(1)])
    result = penstock.call("peek", topic, "--kafka", kafka.address)
    assert [base64.b64decode(json.loads(line)["key"]) for line in result.stdout.splitlines()] == keys
    assert result.returncode == 2 and "offset 2: the value names schema 1, but no registry is set" in result.stderr


def test_a_reader_schema_is_waited_for_and_then_followed(penstock, kafka, registry, receiver):
    topic, dead, subject = kafka.topic(), kafka.topic(), unique("reader")
    first = registry.avro(record_of("a", "old"))
    kafka.produce(topic, [first({"a": 1, "old": 9})])
    source = {"value": {"readerSchema": {"subject": subject}}}
    sidecar = penstock.run(pipe(topic, receiver.url, source=source, deadLetter={"topic": dead}, ordering="Partition"))
    sidecar.wait_for_log("check source.value.readerSchema")
    registry.register(subject, record_of("a"))
    receiver.wait_for(1)

    second = registry.avro(record_of("a", "b"), subject)
    kafka.produce(topic, [second({"a": 2, "b": 3}), first({"a": 4, "old": 9})])
    assert receiver.wait_for(3) == [{"a": 1}, {"a": 2, "b": 3}, {"a": 4, "b": 0}]
    assert kafka.read(dead) == []
