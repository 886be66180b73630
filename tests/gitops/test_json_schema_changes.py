"""What a JSON Schema says in other ways than `properties` and `type` is guarded too."""

import pytest
from changes import change, declare, findings, json_schema, object_of, sink, verdict

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
WITH_A, WITHOUT_A = object_of("a", a="string", b="string"), object_of(b="string")


def at_s(schema, **more):
    return json_schema({**object_of("s", s=schema), **more})


def tagged(kind, *required, **properties):
    return object_of("kind", *required, kind={"const": kind}, **properties)


def one_of(*branches, keyword="oneOf"):
    return {**object_of("id", id="string"), keyword: list(branches)}


def when(kind, then, **more):
    return {"if": {"properties": {"kind": {"const": kind}}}, "then": then, **more}


KINDS = object_of("kind", kind={"enum": ["card", "cash"]})

# Each takes an object's schema, and puts it where the expression or the path finds its `a`.
PLACES = {
    "draft 7 tuple": (lambda it: {"type": "array", "items": [TEXT, it]}, "value.s[1].a", "s.a"),
    "prefixItems": (lambda it: {"type": "array", "prefixItems": [it], "items": False}, "value.s[0].a", "s.a"),
    "additionalItems": (lambda it: {"items": [TEXT], "additionalItems": it}, "value.s[3].a", "s.a"),
    "items after a prefix": (lambda it: {"prefixItems": [TEXT], "items": it}, "value.s[1].a", "s.a"),
    "pattern": (lambda it: {"patternProperties": {"^x-": it, "^y-": WITH_A}}, "value.s['x-1'].a", None),
    "pattern beside properties": (
        lambda it: {**object_of(id="string"), "patternProperties": {"^x": it}},
        "value.s.x1.a",
        "s.*.a",
    ),
    "additionalProperties beside properties": (
        lambda it: {**object_of(id="string"), "additionalProperties": it},
        "value.s.other.a",
        "s.*.a",
    ),
    "oneOf beside properties": (lambda it: one_of(it, object_of(c="string")), "value.s.a", "s.a"),
    "anyOf beside oneOf": (lambda it: {**one_of(object_of(c="string")), "anyOf": [it]}, "value.s.a", "s.a"),
    "allOf": (lambda it: {"allOf": [object_of(id="string"), it]}, "value.s.a", "s.a"),
    "nested allOf": (
        lambda it: {"allOf": [object_of(t=object_of(id="string")), object_of(t=it)]},
        "value.s.t.a",
        "s.t.a",
    ),
    "then": (lambda it: {**KINDS, **when("card", it)}, "value.s.a", "s.a"),
    "else": (lambda it: {**KINDS, **when("card", {}, **{"else": it})}, "value.s.a", "s.a"),
    "one of many thens": (
        lambda it: {"allOf": [when(f"k{n}", it if n == 11 else object_of(c="string")) for n in range(12)]},
        "value.s.a",
        "s.a",
    ),
    "dependentSchemas": (lambda it: {**KINDS, "dependentSchemas": {"kind": it}}, "value.s.a", "s.a"),
    "nullable": (lambda it: {"anyOf": [{"type": "null"}, it]}, "value.s.a", "s.a"),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_property_is_guarded_wherever_it_is_declared(checkout, place):
    put, read, path = PLACES[place]
    consumers = [{"name": "billing", "fields": [path]}] if path else []
    found = change(checkout, at_s(put(WITH_A)), at_s(put(WITHOUT_A)), f"{read} == 'x'", consumers=consumers)
    errors = [(it["code"], it["pipe"]) for it in found if it["severity"] == "error"]
    assert errors == [("FieldRemoved", "shop/partner")] + [("FieldRemoved", None)] * len(consumers)


@pytest.mark.parametrize("place", PLACES)
def test_another_property_in_the_same_place_may_go(checkout, place):
    put, read, path = PLACES[place]
    consumers = [{"name": "billing", "fields": [path]}] if path else []
    new = at_s(put(object_of("a", a="string")))
    assert verdict(change(checkout, at_s(put(WITH_A)), new, f"{read} == 'x'", consumers=consumers)) == ""


CARD, CASH = tagged("card", "fee", fee="number"), tagged("cash", "fee", fee="number")
BY_KIND = "value.s.kind == 'card' && value.s.fee > 0"


@pytest.mark.parametrize(
    ("old", "new", "pipe", "expected"),
    [
        ({"items": [TEXT, NUMBER]}, {"items": [NUMBER, TEXT]}, "value.s[1] > 0", "FieldRetyped s"),
        ({"items": [TEXT, NUMBER]}, {"items": [TEXT]}, "value.s[1] > 0", "FieldRemoved s.1"),
        ({"items": [TEXT, NUMBER]}, {"items": [TEXT, NUMBER, TEXT]}, "value.s[1] > 0", ""),
        ({"items": [TEXT, NUMBER]}, {"items": [NUMBER, NUMBER]}, "value.s[1] > 0", ""),
        ({"items": [TEXT, TEXT]}, {"items": [TEXT]}, sink(requiredFields=["s"]), "FieldRemoved s.1"),
        ({"items": [TEXT, NUMBER]}, {"items": [NUMBER, NUMBER]}, sink(requiredFields=["s"]), "FieldRetyped s.0"),
        ({"items": [TEXT, TEXT]}, {"items": TEXT}, sink(requiredFields=["s"]), ""),
        ({"items": NUMBER, "minItems": 1}, {"items": NUMBER}, "value.s[0] > 0", "FieldRetyped s"),
        (one_of(CARD, CASH), one_of(tagged("card"), CASH), BY_KIND, "FieldRemoved s.fee"),
        (one_of(CARD, CASH), one_of(tagged("card", fee="number"), CASH), BY_KIND, "FieldRetyped s.fee"),
        (one_of(CARD, CASH), one_of(tagged("card", "fee", fee="string"), CASH), BY_KIND, "FieldRetyped s.fee"),
        (one_of(CARD, CASH), one_of(tagged("debit", "fee", fee="number"), CASH), BY_KIND, "SymbolRemoved s.kind"),
        (one_of(CARD, CASH), one_of(CARD, tagged("cash")), BY_KIND, ""),
        (one_of(CARD, CASH), one_of(tagged("gift"), CASH, CARD), BY_KIND, ""),
        (one_of(CARD, CASH), one_of(CARD, CASH, tagged("gift")), "value.s.fee > 0", "FieldRemoved s.fee"),
        (one_of(CARD, CASH), one_of(CARD, CASH, keyword="anyOf"), "value.s.fee > 0", ""),
        (
            {**KINDS, **when("card", object_of("fee", fee="number"))},
            {**KINDS, **when("card", object_of(fee="number"))},
            BY_KIND,
            "FieldRetyped s.fee",
        ),
        (
            {**KINDS, **when("card", object_of("fee", fee="number"))},
            {**KINDS, **when("cash", object_of("fee", fee="number"))},
            BY_KIND,
            "FieldRemoved s.fee",
        ),
        (KINDS, {**KINDS, **when("card", object_of(fee="number"))}, "value.s.kind == 'card'", ""),
        ({"enum": [1, 2, 3]}, {"enum": [1, 2]}, "value.s == 3", "SymbolRemoved s"),
        ({"enum": [1, 2]}, {"enum": ["1", "2"]}, "value.s > 1", "FieldRetyped s"),
        ({"enum": [1, 2]}, {"enum": [1, 2, "other"]}, "value.s > 1", "FieldRetyped s"),
        ({"enum": [1, 2]}, {"enum": [1, 2, None]}, "value.s > 1", "FieldRetyped s"),
        ({"enum": [1, 2]}, {"enum": [1, 2, "other"]}, sink(requiredFields=["s"]), "FieldRetyped s"),
        ({"enum": ["a", 1]}, {"enum": ["b", 1]}, "value.s == 'a'", "SymbolRemoved s"),
        ({"const": "a"}, {"const": "b"}, "value.s == 'a'", "SymbolRemoved s"),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, {"const": "b"}, "value.s == 'a'", "SymbolRemoved s"),
        ({"enum": [1, 2]}, {"enum": [1, 2, 3]}, "value.s > 1 || value.s == 1", ""),
        ({"enum": [1, 2]}, {"type": "integer"}, {"filter": "value.s == 1", **sink(requiredFields=["s"])}, ""),
        (NUMBER, {}, "value.s > 0", "FieldRetyped s"),
        (NUMBER, {"type": ["number", "null"]}, "value.s > 0", "FieldRetyped s"),
        ({}, NUMBER, {"filter": "value.s > 0", **sink(requiredFields=["s"])}, ""),
        ({"type": "integer"}, NUMBER, "value.s > 0", ""),
        (TEXT, {**TEXT, "format": "uuid"}, sink(keyExpression="value.s", requiredFields=["s"]), ""),
        (TEXT, {**TEXT, "format": "date"}, {"filter": "value.s > '2026'", **sink(requiredFields=["s"])}, ""),
        ({**TEXT, "format": "date-time"}, TEXT, "value.s < timestamp", "FieldRetyped s"),
        (WITH_A, object_of(a="string"), "value.s.a.startsWith('x')", "FieldRetyped s.a"),
        (WITH_A, object_of(a="string"), "value.s.a == 'x'", ""),
        (WITH_A, {"type": "object"}, "has(value.s.a)", "FieldRemoved s.a"),
        (WITH_A, WITHOUT_A, "value.s.?a.orValue('').startsWith('x')", ""),
        (WITH_A, {**WITH_A, "description": "An order.", "$comment": "x"}, sink(requiredFields=["s"]), ""),
    ],
)
def test_a_change_is_judged_by_the_values_that_the_schema_allows(checkout, old, new, pipe, expected):
    assert verdict(change(checkout, at_s(old), at_s(new), pipe)) == expected


def test_a_definition_counts_where_it_is_used(checkout):
    def tree(node, unused):
        children = {"type": "array", "items": {"$ref": "#/definitions/node"}}
        node = {**node, "properties": {**node["properties"], "children": children}}
        return at_s({"$ref": "#/definitions/node"}, definitions={"node": node, "unused": unused})

    pipe = "value.s.children[0].children[0].a == 'x'"
    assert verdict(change(checkout, tree(WITH_A, TEXT), tree(WITH_A, NUMBER), pipe)) == ""
    declare(checkout, tree(WITHOUT_A, TEXT), pipe)
    assert verdict(findings(checkout)) == "FieldRemoved s.children.children.a"


@pytest.mark.parametrize(
    ("old", "new", "pipe", "expected"),
    [
        ({"not": {"type": "null"}}, {}, "value.s > 0", "UnknownChange s"),
        ({**TEXT, "not": {"const": "a"}}, {**TEXT, "not": {"const": "b"}}, "value.s == 'b'", "warning UnknownChange s"),
        ({**TEXT, "pattern": "^[0-9]+$"}, TEXT, "int(value.s) > 0", "warning UnknownChange s"),
        ({**NUMBER, "minimum": 1}, {**NUMBER, "minimum": 0}, sink(requiredFields=["s"]), "warning UnknownChange s"),
        (
            {**object_of(a="string", b="number"), "dependentRequired": {"a": ["b"]}},
            object_of(a="string", b="number"),
            "!has(value.s.a) || value.s.b > 0",
            "UnknownChange s",
        ),
        ({"not": {"type": "null", "title": "a"}}, {"not": {"title": "b", "type": "null"}}, "value.s > 0", ""),
        ({"not": {"type": "null"}}, {}, "topic == 'orders'", ""),
    ],
)
def test_what_a_shape_cannot_express_is_unknown(checkout, old, new, pipe, expected):
    assert verdict(change(checkout, at_s(old), at_s(new), pipe)) == expected


def test_the_plan_does_not_call_an_unknown_change_the_same(checkout):
    change(checkout, at_s({"not": TEXT}), at_s({"not": NUMBER}))
    assert "~ s: any -> any, with a change to not" in checkout.run("check", ".", "--against", "HEAD").stdout
