"""A delete names one row, and no expression copies a masked field out of the row as it was decoded."""

import pytest

from harness import pipe

URL = "https://api.example/rows"
CHANGES = {"value": {"unwrap": "Debezium"}}
MASK = {"remove": ["ssn", "cards.number"]}
FLATTEN = {"flatten": {"separator": "_"}}
UPDATE = {"op": "u", "source": {"ts_ms": 1}, "before": {"id": 1, "ssn": "x", "cards": [{"number": "y", "kind": "a"}]}}


@pytest.fixture
def run(penstock):
    def run(http=None, sink=None, record=None, expect=None, **spec):
        out = {"name": "out", "http": {"url": URL, **(http or {})}, **(sink or {})}
        manifest = pipe("rows", out, name="rows", **spec)
        case = {"name": "it", "record": record or {"key": "k", "value": None}, "expect": expect or {"sinks": ["out"]}}
        test = manifest | {"kind": "PipeTest", "spec": {"cases": [case]}}
        return penstock.call("test", penstock.write(manifest), penstock.write(test))

    return run


def assert_refused(result, message):
    assert result.returncode == 2 and message in result.stderr, result.stdout + result.stderr


def assert_passes(result):
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "http",
    [
        {"pathExpression": "[topic]"},
        {"pathExpression": "[headers.tenant]"},
        {"headers": [{"name": "trace", "expression": "headers.trace"}]},
        {"query": [{"name": "at", "expression": "offset"}]},
    ],
)
def test_a_delete_that_would_hit_a_whole_collection_is_refused(run, http):
    assert_refused(run(http | {"onDelete": {}}), "does not say which row")


def test_a_header_of_the_record_may_name_the_row(run):
    record = {"key": "k", "value": None, "headers": {"id": "7"}}
    assert_passes(run({"onDelete": {"pathExpression": "[headers.id]"}}, None, record, {"request": {"url": URL + "/7"}}))


@pytest.mark.parametrize(
    ("row", "expect"),
    [
        (None, {"bad": "would name no row"}),
        ("", {"bad": "would name no row"}),
        (7, {"request": {"url": URL + "?id=7"}}),
    ],
)
def test_a_delete_does_not_go_without_the_parameter_that_names_its_row(run, row, expect):
    http = {"onDelete": {"query": [{"name": "id", "expression": "key.id"}]}}
    assert_passes(run(http, None, {"key": {"id": row}, "value": None}, expect))


@pytest.mark.parametrize("mask", [MASK, {"keep": ["id"]}, {"set": {"ssn": "sha256(value.ssn)"}}])
def test_the_old_row_cannot_bring_back_a_masked_field(run, mask):
    copy = {"set": {"old": "change.before"}}
    assert_refused(run(source=CHANGES, map=[mask, copy]), "as it was before spec.map[0]")
    assert_refused(run(sink={"map": [copy]}, source=CHANGES, map=[mask]), "as it was before spec.map[0]")


@pytest.mark.parametrize("copy", ["change", "[change['before']]", "change.before.cards.filter(c, c.kind == 'a')"])
def test_nor_can_what_holds_it(run, copy):
    assert_refused(run(source=CHANGES, map=[MASK, {"set": {"old": copy}}]), "name the fields to copy")


def test_the_old_row_may_be_masked_too_or_read_field_by_field(run):
    record = {"key": "k", "value": UPDATE | {"after": UPDATE["before"]}}
    named = {"was": "change.before == null ? null : change.before.id", "kinds": "change.before.cards.map(c, c.kind)"}
    steps = [{"set": {"old": "change.before"}}, MASK, {"keep": ["old.id"]}, {"set": named}]
    expect = {"value": {"old": {"id": 1}, "was": 1, "kinds": ["a"]}}
    assert_passes(run(None, None, record, expect, source=CHANGES, map=steps))


def test_the_body_of_a_delete_cannot_bring_back_a_masked_field(run):
    def with_body(body):
        record = {"key": "k", "value": {"id": 1, "gone": True, "ssn": "x"}}
        http = {"onDelete": {"method": "POST", "bodyExpression": body}}
        return run(http, None, record, {"request": {"body": [1]}}, deleteWhen="value.gone", map=[MASK])

    assert_refused(with_body("value"), "name the fields to copy")
    assert_passes(with_body("[value.id]"))


@pytest.mark.parametrize(
    ("moves", "masked"),
    [
        ([{"rename": {"home.address": "home.at"}}], "home.at.street"),
        ([{"rename": {"home": "house"}}], "house.address.street"),
        ([{"rename": {"home.address.street": "street"}}], "street"),
        ([FLATTEN], "home_address_street"),
        ([{"rename": {"home": "house"}}, FLATTEN, {"rename": {"house_address_street": "road"}}], "road"),
    ],
)
def test_a_mask_is_followed_to_where_its_field_was_moved(run, moves, masked):
    def copying(path):
        row = {"home": {"address": {"street": "x", "city": "y"}}}
        record = {"key": "k", "value": UPDATE | {"before": row, "after": row}}
        return run(record=record, source=CHANGES, map=[*moves, {"remove": [masked]}, {"set": {"old": path}}])

    assert_refused(copying("change.before.home.address"), f"as it was before spec.map[{len(moves)}]")
    assert_passes(copying("change.before.home.address.city"))


def test_a_mask_is_followed_past_a_rename_under_any_member(run):
    steps = [{"rename": {"*.address": "*.at"}}, {"remove": ["*.at.street"]}]
    copy = {"set": {"old": "change.before.home.address"}}
    assert_refused(run(source=CHANGES, map=[*steps, copy]), "as it was before spec.map[1]")


@pytest.mark.parametrize("path", ["customer.email", "customer"])
def test_a_constant_cannot_pass_for_a_mask_of_what_was_flattened(run, path):
    record, steps = {"value": {"customer": {"email": "a@b"}}}, [FLATTEN, {"set": {path: "'hidden'"}}]
    assert_passes(run(record=record, expect={"bad": "put it before `flatten`"}, map=steps))


@pytest.mark.parametrize(
    ("row", "expect"),
    [
        (None, {"bad": "would name no row"}),
        ("", {"bad": "would name no row"}),
        (0, {"request": {"body": {"ids": [0], "why": None}}}),
    ],
)
def test_a_delete_does_not_go_with_a_body_that_names_no_row(run, row, expect):
    http = {"onDelete": {"method": "POST", "bodyExpression": '{"ids": [key.id], "why": null}'}}
    assert_passes(run(http, None, {"key": {"id": row}, "value": None}, expect))


def test_a_case_shows_a_soft_delete_as_the_delete_that_it_is(run):
    record, expect = {"key": "k", "value": {"gone": True}}, {"request": {"method": "DELETE", "url": URL + "/k"}}
    assert_passes(run({"onDelete": {"pathExpression": "[key]"}}, None, record, expect, deleteWhen="value.gone"))
