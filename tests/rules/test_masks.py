"""A masked field never leaves, whatever the record really holds, and a record that hides nothing is still sent."""

import base64
import json

import pyarrow.dataset
import pytest

from harness import pipe, unique

ADDRESS = "ana@shop.example"
TWICE = json.dumps({"id": 1, "email": ADDRESS})


def avro(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": it, "type": kind} for it, kind in fields.items()]}


CREATED, UPDATED = avro("Created", id="long", email="string"), avro("Updated", id="long", mail="string")
EVENTS = [{"id": 1, "email": ADDRESS}, {"id": 2, "mail": ADDRESS}]


@pytest.fixture
def mask(penstock, kafka, receiver):
    """Runs map steps over values. Gives what was sent, and the error of each dead letter."""

    def mask(steps, values, **spec):
        topic, dead = kafka.topic(), kafka.topic()
        kafka.produce(topic, values)
        sidecar = penstock.run_to_end(pipe(topic, receiver.url, map=steps, deadLetter={"topic": dead}, **spec))
        assert ADDRESS not in sidecar.log
        requests = sorted(receiver.accepted, key=lambda request: int(request.headers["Kafka-Offset"]))
        return [request.json() for request in requests], [it.header("penstock.error") for it in kafka.read(dead)]

    return mask


@pytest.fixture
def json_schema(registry):
    def register(**properties):
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties}
        frame = b"\0" + registry.register(unique("subject"), schema, "JSON").to_bytes(4)
        return lambda value: frame + json.dumps(value).encode()

    return register


@pytest.mark.parametrize(
    ("kind", "wrap", "step", "expected"),
    [
        ([CREATED, UPDATED], lambda it: it, {"remove": ["event.email"]}, {"id": 1}),
        ({"type": "array", "items": [CREATED, UPDATED]}, lambda it: [it], {"remove": ["event.email"]}, [{"id": 1}]),
        (
            {"type": "map", "values": [CREATED, UPDATED]},
            lambda it: {"k": it},
            {"remove": ["event.*.email"]},
            {"k": {"id": 1}},
        ),
        ([CREATED, UPDATED], lambda it: it, {"set": {"event.email": "size(self.email)"}}, {"id": 1, "email": 16}),
        (
            [CREATED, UPDATED],
            lambda it: it,
            {"set": {"event.email": "size(value.event.email)"}},
            {"id": 1, "email": 16},
        ),
    ],
    ids=["remove", "list", "star", "set with self", "set with value"],
)
def test_a_branch_that_lacks_the_field_is_bad(mask, registry, kind, wrap, step, expected):
    write = registry.avro(avro("Envelope", event=kind))
    sent, errors = mask([step], [write({"event": wrap(event)}) for event in EVENTS])
    assert sent == [{"event": expected}]
    assert ["the record has no such field" in error for error in errors] == [True]


def test_a_rename_does_not_let_another_branch_past_a_later_step(mask, registry):
    write = registry.avro(avro("Envelope", event=[CREATED, UPDATED]))
    steps = [{"rename": {"event.email": "event.contact"}}, {"remove": ["event.contact?"]}]
    sent, errors = mask(steps, [write({"event": event}) for event in EVENTS])
    assert (sent, len(errors)) == ([{"event": {"id": 1}}], 1)


def test_branches_that_differ_on_purpose_pass_with_a_question_mark(mask, registry):
    write = registry.avro(avro("Envelope", event=[CREATED, avro("Deleted", id="long")]))
    values = [write({"event": ("Created", EVENTS[0])}), write({"event": ("Deleted", {"id": 2})})]
    assert mask([{"remove": ["event.email?"]}], values) == ([{"event": {"id": 1}}, {"event": {"id": 2}}], [])


def test_a_star_judges_each_field_of_a_record(mask, registry):
    alike = registry.avro(avro("Order", id="long", buyer=CREATED, seller="Created"))
    unlike = registry.avro(avro("Order", id="long", buyer=CREATED, seller=UPDATED))
    values = [
        write({"id": 7, "buyer": EVENTS[0], "seller": it}) for write, it in zip([alike, unlike], EVENTS, strict=True)
    ]
    sent, errors = mask([{"remove": ["*.email"]}], values)
    assert (sent, len(errors)) == ([{"id": 7, "buyer": {"id": 1}, "seller": {"id": 1}}], 1)


def connect_envelope(payload):
    fields = [{"field": "id", "type": "int64"}, {"field": "email", "type": "string", "optional": True}]
    return {"schema": {"type": "struct", "fields": fields}, "payload": payload}


@pytest.mark.parametrize("declared_by", ["JSON Schema", "Connect"])
@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"remove": ["email"]}, [{"id": 1}, {"id": 3}]),
        ({"set": {"email": "size(value.email)"}}, [{"id": 1, "email": 16}, {"id": 3, "email": None}]),
    ],
    ids=["remove", "set"],
)
def test_a_schema_does_not_vouch_for_a_payload_with_other_members(mask, json_schema, declared_by, step, expected):
    if declared_by == "Connect":
        write, source = connect_envelope, {"value": {"unwrap": "ConnectJson"}}
    else:
        write, source = json_schema(id={"type": "integer"}, email={"type": "string"}), {}
    sent, [error] = mask([step], [write(value) for value in [*EVENTS, {"id": 3}]], source=source)
    assert sent == expected
    assert "its schema does not declare" in error and '"mail"' in error


def test_a_renamed_parent_or_a_string_in_its_place_is_bad(mask, json_schema):
    write = json_schema(customer={"type": "object", "properties": {"email": {"type": "string"}}})
    values = [{"client": {"email": ADDRESS}}, {"customer": ADDRESS}, {"customer": TWICE}, {"customer": None}, {}]
    sent, errors = mask([{"remove": ["customer.email"]}], [write(value) for value in values])
    assert (sent, len(errors)) == (values[3:], 3)


@pytest.mark.parametrize("path", ["customer.email", "customer.email?"])
def test_a_string_that_holds_json_is_bad_and_the_advice_is_to_parse_it(mask, path):
    held = [TWICE, f"[{TWICE}]", json.dumps(TWICE), TWICE[:-1], base64.b64encode(TWICE.encode()).decode()]
    sent, errors = mask([{"remove": [path]}], [{"customer": text} for text in held])
    assert sent == []
    assert ["fromJson" in error and "?" not in error for error in errors] == [True] * len(held)


def test_any_other_string_passes_with_a_question_mark(mask):
    values = [{"customer": text} for text in ("guest", "[no email]", '{"id": 1}')]
    assert mask([{"remove": ["customer.email?"]}], values) == (values, [])


def test_a_value_that_was_serialised_twice_is_bad_and_names_replace(mask, registry):
    sent, errors = mask([{"remove": ["email?"]}], [json.dumps(TWICE), registry.avro({"type": "string"})(TWICE)])
    assert sent == []
    assert ["`replace: fromJson(value)`" in error for error in errors] == [True, True]


def test_replace_parses_it_and_masks_stay_closed_behind_it(mask, registry):
    values = [
        json.dumps(TWICE),
        registry.avro({"type": "string"})(TWICE),
        json.dumps(json.dumps(EVENTS[1])),
        '"null"',
        None,
    ]
    sent, errors = mask([{"replace": "fromJson(value)"}, {"remove": ["email"]}], values)
    assert sent == [{"id": 1}, {"id": 1}, None]
    assert "the record has no such field" in errors[0] and "cannot become null" in errors[1]


def test_replace_carries_the_types_along_for_parquet(penstock, kafka, registry, tmp_path):
    topic, lake = kafka.topic(), tmp_path / "lake"
    kafka.produce(topic, [registry.avro(avro("Envelope", event=CREATED))({"event": EVENTS[0]})])
    sink = {"name": "lake", "parquet": {"url": f"file://{lake}"}}
    penstock.run_to_end(pipe(topic, sink, map=[{"replace": "value.event"}, {"remove": ["email"]}]))
    table = pyarrow.dataset.dataset(lake).to_table()
    assert [(it.name, str(it.type)) for it in table.schema if it.name[0] != "_"] == [("id", "int64")]
    assert table["id"].to_pylist() == [1]


def test_a_field_is_parsed_by_set(mask):
    steps = [{"set": {"customer": "fromJson(value.customer)"}}, {"remove": ["customer.email"]}]
    assert mask(steps, [{"customer": TWICE}]) == ([{"customer": {"id": 1}}], [])


def test_the_advice_keeps_the_backslash_of_a_field_named_value(mask):
    _, [error] = mask([{"remove": [r"\value.x"]}], [{"value": {}}])
    assert r"write `\value.x?`" in error


def test_test_and_peek_apply_replace_and_take_the_sinks_new_fields(penstock, kafka):
    topic = kafka.topic()
    values = [TWICE, json.dumps(EVENTS[1])]
    kafka.produce(topic, map(json.dumps, values))
    sink = {"name": "out", "sendKey": False, "kafka": {"topic": "copy", "keepHeaders": []}}
    manifest = pipe(topic, sink, map=[{"replace": "fromJson(value)"}, {"remove": ["email"]}])

    expected = [{"value": {"id": 1}}, {"bad": "no such field"}]
    cases = [{"name": str(n), "record": {"value": values[n]}, "expect": expected[n]} for n in range(2)]
    tested = penstock.call("test", penstock.write(manifest, {**manifest, "kind": "PipeTest", "spec": {"cases": cases}}))
    assert tested.returncode == 0 and "2 passed" in tested.stdout, tested.stdout + tested.stderr

    peeked = penstock.call("peek", "--pipe", penstock.write(manifest), "--kafka", kafka.address)
    first, second = map(json.loads, peeked.stdout.splitlines())
    assert (first["sinks"], first["value"]) == (["out"], {"id": 1})
    assert "no such field" in second["error"]
