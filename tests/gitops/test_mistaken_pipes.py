"""A Pipe that cannot work with its schemas is refused on the day that it is written."""

import json

import pytest
from changes import (
    array,
    avro,
    change,
    declare,
    enum,
    findings,
    json_schema,
    logical,
    mapping,
    object_of,
    optional,
    proto,
    sink,
    verdict,
)
from checkout import inline, record

CHARGE = avro(
    id="string",
    n="long",
    note=optional("string"),
    state=enum("IDLE", "CHARGING"),
    at=logical("timestamp-millis"),
    tags=array("string"),
    site=record("Site", name="string"),
    extra=mapping("long"),
)


@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("value.state == 'CHARGNG'", "NeverEqual state"),
        ("value.state != 'charging'", "NeverEqual state"),
        ("value.state in ['IDLE', 'FULL']", "NeverEqual state"),
        ("value.state == 1", "NeverEqual state"),
        ("value.n == '5'", "NeverEqual n"),
        ("value.site == 'x'", "NeverEqual site"),
        ("5 in value.tags", "NeverEqual tags"),
        ("value.n.startsWith('1')", "TypeMismatch n"),
        ("value.note > 5", "TypeMismatch note"),
        ("value.at > 1700000000000", "TypeMismatch at"),
        ("value.id + value.n == 'a1'", "TypeMismatch id; TypeMismatch n"),
        ("value.n", "TypeMismatch n"),
        ("value.n.exists(x, x > 0)", "TypeMismatch n"),
        ("value.tags.name == 'x'", "TypeMismatch tags"),
        ("value.tags.all(t, t * 2 > 0)", "TypeMismatch tags"),
        ("value.extra.all(k, value.extra[k].lowerAscii() == k)", "TypeMismatch extra.*"),
        (sink(kafka={"topicExpression": "value.site"}), "TypeMismatch site"),
        ({"map": [{"set": {"id.part": "1"}}]}, "TypeMismatch id"),
        ({"map": [{"set": {"c": "value.n"}}, {"set": {"d": "value.c.trim()"}}]}, "TypeMismatch n"),
        ("value.site.nmae == 'x'", "FieldMissing site.nmae"),
        ("value.?count > 0", "FieldMissing count"),
        ({"map": [{"remove": ["n"]}, {"set": {"d": "value.n"}}]}, "FieldMissing n"),
        ({"map": [{"keep": ["nope"]}]}, "FieldMissing nope"),
        ({"source": {"value": {"unwrap": "Debezium"}}}, "FieldMissing op; FieldMissing after"),
        ("value.state == 'IDLE' || value.state == 'CHARGING'", ""),
        ("value.state == 'IDLE' && value.state != 'CHARGING'", ""),
        ("value.state != '' && value.?later.orValue('x') == 'x'", ""),
        ("has(value.later) && value.later.code > 0", ""),
        ("type(value.n) == string ? value.n.startsWith('1') : value.n > 1", ""),
        ("type(value.n) == string && value.n == '1'", ""),
        ("value.at > timestamp - duration('1h') && value.at > '2026-01-01T00:00:00Z'", ""),
        ("parseTime(value.id, '%d/%m/%Y') < timestamp && value.id.substring(0, 30) != ''", ""),
        ("value.note.size() > 0 && value.extra.any > 0 && fromJson(value.id).a.b > 0", ""),
        ("value.id.split(',').exists(part, part == headers.tenant) && key.id + 1 > value.n", ""),
        ("schema.name == 'Refund' && value.refunded > 0", ""),
        ({"source": {"value": {"json": {"bigNumbersAsStrings": True}}}, "filter": "value.n == '5'"}, ""),
        ({"source": {"value": {"json": {"rawLogicalTypes": True}}}, "filter": "value.at > 0"}, ""),
        ({"source": {"value": {"json": {"taggedUnions": True}}}, "filter": "value.note.string == 'x'"}, ""),
    ],
)
def test_a_rule_that_can_never_work_is_an_error(checkout, pipe, expected):
    declare(checkout, CHARGE, pipe)
    found = findings(checkout, "--no-history")
    assert verdict(found) == expected
    assert {it["file"].removeprefix("./") for it in found} <= {"pipe.yaml"}


def test_a_misspelt_symbol_gets_a_hint(checkout):
    declare(checkout, CHARGE, "value.state == 'CHARGNG'")
    [finding] = findings(checkout, "--no-history")
    assert finding["fix"].endswith("did you mean `CHARGING`?")
    assert finding["line"] == checkout.line("pipe.yaml", "filter:")


def test_a_symbol_of_an_earlier_version_may_still_be_tested_for(checkout):
    waivers = [{"change": "SymbolRemoved", "field": "s", "reason": "only old records have it"}]
    found = change(checkout, avro(s=enum("A", "B")), avro(s=enum("A")), "value.s != 'B'", waivers=waivers)
    assert verdict(found) == "warning SymbolRemoved s"
    checkout.commit()
    assert findings(checkout) == []


BEFORE, AFTER = avro(id="string"), avro(id="string", test="boolean", phone=optional("string"))


@pytest.mark.parametrize(
    ("pipe", "field"),
    [
        ("!value.test", "test"),
        ("value.phone != null", "phone"),
        ("value.?phone.startsWith('+')", "phone"),
        (sink(keyExpression="value.phone"), "phone"),
        ({"map": [{"remove": ["phone"]}]}, "phone"),
        ({"map": [{"rename": {"phone": "tel"}}]}, "phone"),
        ({"map": [{"set": {"hash": "sha256(value.phone)"}}]}, "phone"),
        ({"quality": [{"name": "q", "expect": "value.test == false"}]}, "test"),
        ("value.?test != true", None),
        ("!value.?test.orValue(false)", None),
        ("!has(value.test) || !value.test", None),
        ({"map": [{"remove": ["phone?"]}]}, None),
        ({"map": [{"keep": ["id", "phone"]}]}, None),
        (sink(requiredFields=["test"]), None),
        ({"source": {"value": {"readerSchema": {"subject": "orders-value"}}}, "filter": "!value.test"}, None),
    ],
)
def test_a_field_that_earlier_versions_lack_is_an_error_as_it_is_added_and_a_warning_later(checkout, pipe, field):
    declare(checkout, BEFORE)
    checkout.commit()
    declare(checkout, AFTER, pipe)
    assert verdict(findings(checkout)) == (f"OlderRecords {field}" if field else "")
    checkout.commit()
    assert verdict(findings(checkout)) == (f"warning OlderRecords {field}" if field else "")


def test_a_version_in_between_may_be_the_one_that_lacks_the_field(checkout):
    for schema in (AFTER, BEFORE, avro(test="boolean"), avro(id="string", test="boolean")):
        declare(checkout, schema, "!value.test")
        checkout.commit()
    [finding] = findings(checkout)
    assert finding["message"].startswith("version 2 of orders-value lacks `test`")


def test_older_records_can_be_waived_and_are_found_in_every_format(checkout):
    pairs = [
        (proto("message Order { string id = 1; }"), proto("message Order { string id = 1; bool test = 2; }")),
        (json_schema(object_of(closed=True, id="string")), json_schema(object_of(id="string", test="boolean"))),
    ]
    for old, new in pairs:
        declare(checkout, old, "topic != ''")
        checkout.commit()
        declare(checkout, new, "value.test == true")
        assert verdict(findings(checkout)) == "OlderRecords test"
        declare(checkout, new, waivers=[{"change": "OlderRecords", "field": "test", "reason": "the topic is new"}])
        assert verdict(findings(checkout)) == "warning OlderRecords test"


def test_a_registry_gives_the_earlier_versions_of_a_subject_that_stays(checkout, registry, topic, subject):
    old, new = record(id="string"), record(id="string", test="boolean")
    new["fields"][1]["default"] = False
    registry.register(subject, old)
    registry.register(subject, new)
    pipe = {"source": {"topics": [topic]}, "filter": "!value.test"}
    declare(checkout, ("avro", json.dumps(new)), pipe, name=subject)
    assert verdict(checkout.report("check", "pipe.yaml")["findings"]) == "warning OlderRecords test"
    assert verdict(checkout.report("check", ".")["findings"]) == "warning OlderRecords test"


def writing(target, **more):
    """The Pipe's fields, and the subject that its Kafka sink writes with."""
    kind, text = target
    subject = inline("out-value", text, type={"avro": "AVRO", "proto": "PROTOBUF", "json": "JSON"}[kind])
    return {"pipe": {**sink(kafka={"topic": "out", "schema": {"subject": "out-value"}}), **more}, "others": [subject]}


def with_default(name, type, default):
    schema = record(id="string", n="int")
    schema["fields"].append({"name": name, "type": type, "default": default})
    return "avro", json.dumps(schema)


PLAIN = avro(id="string", n="int")
MESSAGE = proto("message Out { string id = 1; int32 n = 2; string pay_to = 3; }")
CLOSED = json_schema(object_of("id", closed=True, id="string", n="integer"))


@pytest.mark.parametrize(
    ("new", "target", "more", "field"),
    [
        (avro(id="string", n="int", extra="string"), PLAIN, {}, "extra"),
        (avro(id="string"), PLAIN, {}, "n"),
        (avro(id="string", n="long"), PLAIN, {}, "n"),
        (avro(id="string", n="double"), PLAIN, {}, "n"),
        (avro(id=optional("string"), n="int"), PLAIN, {}, "id"),
        (avro(id="string", n=array("int")), PLAIN, {}, "n"),
        (avro(id="string", n="int", extra="string"), MESSAGE, {}, "extra"),
        (avro(id="long", n="int"), MESSAGE, {}, "id"),
        (avro(id="string", n="int", extra="string"), CLOSED, {}, "extra"),
        (avro(n="int"), CLOSED, {}, "id"),
        (avro(id="string", n="int", extra="string"), PLAIN, {"map": [{"keep": ["id", "n"]}]}, None),
        (avro(id=optional("string"), n="int"), PLAIN, {"filter": "has(value.id)"}, None),
        (avro(id=optional("string"), n="int"), PLAIN, {"map": [{"set": {"id": "value.id.orValue('')"}}]}, None),
        (avro(id="string", n="long"), avro(id="string", n="long"), {}, None),
        (avro(id="string", n="int", note="string"), with_default("note", "string", ""), {}, None),
        (avro(id=logical("uuid", "string"), n="int"), PLAIN, {}, None),
        (avro(id=optional("string"), payTo="string"), MESSAGE, {}, None),
        (avro(id="string", n="long"), CLOSED, {}, None),
    ],
)
def test_what_a_kafka_sink_writes_must_go_on_fitting_its_schema(checkout, new, target, more, field):
    found = change(checkout, PLAIN, new, **writing(target, **more))
    assert verdict(found) == (f"SchemaMismatch {field}" if field else "")


@pytest.mark.parametrize(
    ("target", "field"),
    [
        (avro(id="string"), "n"),
        (avro(id="string", n="int", note="string"), "note"),
        (avro(id=enum("A"), n="int"), "id"),
        (with_default("note", "string", ""), None),
        (avro(id="string", n=optional("long"), note=optional("string")), None),
    ],
)
def test_a_change_to_the_sinks_schema_is_refused_in_that_schema(checkout, target, field):
    declare(checkout, PLAIN, **writing(PLAIN))
    checkout.commit()
    declare(checkout, PLAIN, **writing(target))
    found = findings(checkout)
    assert verdict(found) == (f"SchemaMismatch {field}" if field else "")
    assert {it["subject"] for it in found} <= {"out-value"}


@pytest.mark.parametrize(
    ("source", "target", "more", "expected"),
    [
        (PLAIN, avro(id="string"), {}, "SchemaMismatch n"),
        (PLAIN, PLAIN, {"map": [{"rename": {"n": "count"}}]}, "SchemaMismatch n; SchemaMismatch count"),
        (PLAIN, PLAIN, {"map": [{"set": {"id": "size(value.id)"}}]}, "SchemaMismatch id"),
        (avro(s=enum("A", "B")), avro(s=enum("A")), {}, "warning SchemaMismatch s"),
        (avro(s=optional("long")), avro(s="long"), {}, "warning SchemaMismatch s"),
        (avro(s=enum("A", "B")), avro(s=enum("A")), {"filter": "value.s == 'A'"}, ""),
        (PLAIN, avro(at=logical("timestamp-micros")), {"map": [{"replace": "{'at': timestamp}"}]}, ""),
    ],
)
def test_a_sink_that_never_fits_is_an_error_and_one_that_may_not_a_warning(checkout, source, target, more, expected):
    declare(checkout, source, **writing(target, **more))
    assert verdict(findings(checkout, "--no-history")) == expected


@pytest.mark.parametrize(
    ("new", "on_failure", "expected"),
    [
        (avro(id="string", n="int", extra="string"), "Drop", "SchemaMismatch extra"),
        (avro(id="string", n="string"), "DeadLetter", "SchemaMismatch n"),
        (avro(id=optional("string"), n="int"), "Drop", "SchemaMismatch id"),
        (avro(id="string", n="string"), "Count", "warning SchemaMismatch n"),
        (avro(n="int"), "Count", "FieldRemoved id"),
        (avro(id="string"), "Drop", ""),
        (avro(id="string", n="long"), "Drop", ""),
    ],
)
def test_records_must_go_on_fitting_a_quality_rules_schema(checkout, new, on_failure, expected):
    pipe = {"quality": [{"name": "q", "jsonSchema": CLOSED[1], "onFailure": on_failure}]}
    assert verdict(change(checkout, PLAIN, new, pipe)) == expected
