"""A change breaks a Pipe exactly when a need that was met is no longer met. An empty verdict is a harmless change."""

import pytest
from changes import HTTP, array, avro, change, enum, logical, mapping, optional, proto, sink, verdict
from checkout import record

ITEM, ITEM_WITHOUT_A = record("Item", a="string", b="long"), record("Item", b="long")


def holding(item):
    return avro(id="string", one=item, list=array("Item"), more=array("Item"), by_key=mapping("Item"))


@pytest.mark.parametrize(
    ("pipe", "field"),
    [
        ("value.list.exists(i, i.a == 'x')", "list.a"),
        ("value.list[0].a == 'x'", "list.a"),
        ("value.list[size(value.list) - 1].a == 'x'", "list.a"),
        ("([value.one] + value.more).all(i, i.a != '')", "one.a; FieldRemoved more.a"),
        ("[value.one].exists(i, i.a == 'x')", "one.a"),
        ("[[value.one]].all(l, l.all(i, i.a == 'x'))", "one.a"),
        ("{'k': value.one}.k.a == 'x'", "one.a"),
        ("{'k': value.one}[value.id].a == 'x'", "one.a"),
        ("value.list.map(i, {'inner': i}).exists(w, w.inner.a == 'x')", "list.a"),
        ("value.list.filter(i, i.b > 0).map(i, i.a).join(',') != ''", "list.a"),
        ("'x' in value.list.map(i, i.a)", "list.a"),
        ("value.by_key.exists(k, value.by_key[k].a == 'x')", "by_key.*.a"),
        ("value.by_key[?value.id].a == 'x'", "by_key.*.a"),
        ("value.by_key.eur.a == 'x'", "by_key.*.a"),
        ("(value.id == '' ? value.one : value.list[0]).a == 'x'", "one.a; FieldRemoved list.a"),
        ("value.?one.orValue({'a': ''}).a == 'x'", "one.a"),
        ("value['one']['a'] == 'x'", "one.a"),
        ("['a', 'b'].all(k, value.one[k] != null)", "one.a"),
        ("has(value.one.a)", "one.a"),
        ("'a' in value.one", "one.a"),
        ("!('a' in value.one)", "one.a"),
        ("value.list.all(i, 'a' in i)", "list.a"),
        ("value.one.?a == 'x'", "one.a"),
        ("value.one.?a.hasValue()", "one.a"),
        ("value.one.a.orValue('') == 'x'", "one.a"),
        ("(has(value.one.a) ? value.one.a : '') == 'x'", "one.a"),
        ({"map": [{"set": {"c": "value.one"}}, {"set": {"d": "value.c"}}, {"set": {"e": "value.d.a"}}]}, "one.a"),
        ({"map": [{"set": {"c": "value.list"}}, {"set": {"c.z": "self.a"}}]}, "list.a"),
        ({"map": [{"set": {"c": "value.one"}}, {"remove": ["one", "c.a"]}]}, "one.a"),
        ({"map": [{"set": {"c": "value.one"}}, {"rename": {"c.a": "name"}}]}, "one.a"),
        ({"map": [{"set": {"c": "{'d': value.one}"}}, {"keep": ["c.d.a"]}]}, "one.a"),
        ({"map": [{"set": {"one": "value.list[0]"}}, {"set": {"z": "value.one.a"}}]}, "list.a"),
        ({"map": [{"rename": {"one": "x.y"}}, {"set": {"z": "value.x.y.a"}}]}, "one.a"),
        ({"map": [{"replace": "{'items': value.list}"}, {"remove": ["items.a"]}]}, "list.a"),
        ({"map": [{"set": {"by_key.*.z": "self.a"}}]}, "by_key.*.a"),
        ({"map": [{"set": {"c": "value.list.filter(i, i.b > 0)"}}], **sink(requiredFields=["c.a"])}, "c.a"),
        ({"map": [{"set": {"c": "[value.one]"}}], **sink(requiredFields=["c"])}, "c.a"),
        ({"quality": [{"name": "q", "expect": "value.one.a != ''"}]}, "one.a"),
        (sink(when="value.one.a == 'x'"), "one.a"),
        (sink(keyExpression="value.one.a"), "one.a"),
        (sink(http={**HTTP, "pathExpression": "['o', value.one.a]"}), "one.a"),
        (sink(http={**HTTP, "headers": [{"name": "x", "expression": "value.one.a"}]}), "one.a"),
        (sink(kafka={"topicExpression": "'out.' + value.one.a"}), "one.a"),
    ],
)
def test_a_removal_is_found_wherever_the_field_is_carried(checkout, pipe, field):
    assert verdict(change(checkout, holding(ITEM), holding(ITEM_WITHOUT_A), pipe)) == f"FieldRemoved {field}"


@pytest.mark.parametrize(
    "pipe",
    [
        "value.list.exists(i, i.b > 0)",
        "size(value.list + value.more) > 0",
        "value.one.?a.orValue('') == 'x'",
        "value.?one.a.orValue(value.id).startsWith('x')",
        "value.one.?a.lowerAscii().orValue('') == 'x'",
        "value.list.all(i, i.?a.orValue('') != 'x')",
        "toJson(value.one) != ''",
        "{'a': 'x'}.a == value.id",
        {"map": [{"set": {"c": "value.one"}}, {"set": {"z": "value.c.b"}}]},
        {"map": [{"set": {"one.a": "'x'"}}, {"set": {"z": "value.one.a"}}]},
        {"map": [{"remove": ["one.a?"]}]},
        {"map": [{"rename": {"one.a?": "name"}}]},
        {"map": [{"set": {"z": "value.one.?a.orValue('')"}}], **sink(requiredFields=["z"])},
        {"map": [{"keep": ["one.b"]}], **sink(requiredFields=["one"])},
    ],
)
def test_a_removal_passes_where_nothing_needs_the_field(checkout, pipe):
    assert verdict(change(checkout, holding(ITEM), holding(ITEM_WITHOUT_A), pipe)) == ""


@pytest.mark.parametrize(
    ("pipe", "breaks"),
    [
        ("value.n > 0", True),
        ("value.n + 1 == 2", True),
        ("string(value.n).startsWith('1')", True),
        ("has(value.id) && value.n > 0", True),
        ("has(value.n) || value.n > 0", True),
        ("has(value.n) ? true : value.n > 0", True),
        ("[value.n].sum() > 0", True),
        ("math.greatest([1, value.n]) > 0", True),
        (sink(keyExpression="value.n"), True),
        (sink(http={**HTTP, "pathExpression": "'/orders/' + value.n"}), True),
        (sink(requiredFields=["n"]), True),
        ({"map": [{"set": {"c": "value.n"}}, {"set": {"d": "value.c * 2"}}]}, True),
        ({"map": [{"replace": "value.n"}]}, True),
        ({"quality": [{"name": "q", "expect": "has(value.n)", "onFailure": "DeadLetter"}]}, True),
        ({"quality": [{"name": "q", "expect": "has(value.n)"}], **sink(when="value.n > 0")}, True),
        ("value.n == 1", False),
        ("value.n in [1, 2]", False),
        ("has(value.n) && value.n > 0", False),
        ("value.n > 0 && has(value.n)", False),
        ("value.n != null && value.n > 0", False),
        ("value.n == null || value.n > 0", False),
        ("!has(value.n) || value.n > 0", False),
        ("has(value.n) ? value.n > 0 : false", False),
        ("(has(value.n) && value.id != '') && (value.n > 0 || value.n < -5)", False),
        ("type(value.n) == int && value.n > 0", False),
        ("value.n.orValue(0) > 0", False),
        ("[value.n].filter(x, x != null).all(x, x > 0)", False),
        ({"filter": "has(value.n)", **sink(keyExpression="value.n", requiredFields=["n"])}, False),
        ({"map": [{"set": {"d": "value.n * 2"}}], **sink(when="has(value.n)")}, False),
        ({"map": [{"set": {"hash": "sha256(value.n)"}}]}, False),
        ({"map": [{"remove": ["n"]}]}, False),
        (sink(http={**HTTP, "headers": [{"name": "x", "expression": "value.n"}]}), False),
    ],
)
def test_a_new_null_breaks_the_rules_that_it_reaches_and_fails(checkout, pipe, breaks):
    old, new = avro(id="string", n="long"), avro(id="string", n=optional("long"))
    assert verdict(change(checkout, old, new, pipe)) == ("FieldRetyped n" if breaks else "")


MILLIS, UUID = logical("timestamp-millis"), logical("uuid", "string")
QUOTED = {"source": {"value": {"json": {"bigNumbersAsStrings": True}}}}


@pytest.mark.parametrize(
    ("old", "new", "pipe", "breaks"),
    [
        ("int", "long", "value.n > 0", False),
        ("int", "double", "value.n * 2 > 0", False),
        ("float", "double", "value.n == 1.5", False),
        ("int", "long", sink(keyExpression="value.n", requiredFields=["n"]), False),
        ("int", "long", {**QUOTED, "filter": "value.n > 0"}, False),
        ("string", UUID, {"filter": "value.n.startsWith('a')", **sink(requiredFields=["n"])}, False),
        (UUID, "string", "value.n != ''", False),
        (enum("A", "B"), "string", "value.n == 'A'", False),
        ("string", enum("A", "B"), "value.n == 'A' && value.n != ''", False),
        ("long", "string", "has(value.n)", False),
        ("long", "string", "string(value.n) == '1'", False),
        ("string", "long", "int(value.n) > 0", False),
        ("long", "string", {"map": [{"rename": {"n": "m"}}]}, False),
        ("long", ["long", "string"], "type(value.n) == int && value.n > 0", False),
        ("string", ["string", "long"], "value.n == 'a'", False),
        (optional("long"), "long", "value.n.orValue(0) > 0", False),
        (array("int"), array("long"), "value.n.sum() > 0", False),
        ("long", "string", "value.n > 0", True),
        ("long", "string", "value.n == 1", True),
        ("long", "string", "value.n in [1, 2]", True),
        ("long", "string", {"map": [{"set": {"copy": "value.n"}}]}, True),
        ("long", UUID, sink(keyExpression="value.n"), True),
        ("long", ITEM, sink(keyExpression="value.n"), True),
        ("string", array("string"), sink(http={**HTTP, "pathExpression": "'/orders/' + value.n"}), True),
        ("boolean", "int", "value.n", True),
        (enum("A", "B"), "string", sink(http={**HTTP, "pathExpression": "'/states/' + value.n"}), True),
        ("boolean", optional("boolean"), "!value.n", True),
        ("string", "bytes", "value.n == 'a'", True),
        ("string", "bytes", sink(keyExpression="value.n"), True),
        ("bytes", "string", "size(base64.decode(value.n)) > 0", True),
        ("string", optional("string"), "value.n.startsWith('a')", True),
        ("string", ["string", "long"], "value.n.startsWith('a')", True),
        ("string", array("string"), "size(value.n) > 3", True),
        ("long", MILLIS, "value.n > 0", True),
        ("long", MILLIS, sink(keyExpression="value.n"), True),
        (MILLIS, "long", "timestamp(value.n) < timestamp", True),
        (MILLIS, "string", "value.n < timestamp", True),
        ("long", "double", "fromUnixMillis(value.n) < timestamp", True),
        ("long", "double", sink(requiredFields=["n"]), True),
        ("int", "long", {**QUOTED, **sink(requiredFields=["n"])}, True),
        (array("long"), array(optional("long")), "value.n.all(x, x > 0)", True),
        (array("string"), mapping("string"), "'a' in value.n", True),
        (array("string"), optional(array("string")), "value.n.exists(x, x == 'a')", True),
        (ITEM, array(ITEM), "value.n.a == 'x'", True),
        (ITEM, array(ITEM), "has(value.n.a)", True),
        (ITEM, array(ITEM), {"map": [{"rename": {"n.a": "a"}}]}, True),
        (ITEM, array(ITEM), sink(requiredFields=["n.a"]), True),
        (ITEM, array(ITEM), {"map": [{"remove": ["n.a"]}]}, False),
        (ITEM, optional(ITEM), "value.n.a == 'x'", False),
        (ITEM, optional(ITEM), "value.n.b > 0", True),
        (ITEM, [ITEM, "string"], "value.n.?a == 'x'", True),
        (ITEM, "string", {"map": [{"set": {"n.z": "1"}}]}, True),
        (ITEM, [ITEM, "long"], {"map": [{"set": {"n.z": "self.b"}}]}, True),
        (ITEM, "string", {"map": [{"remove": ["n.a?"]}]}, True),
        (array(ITEM), ITEM, "value.n.exists(i, i.a == 'x')", True),
        (array(ITEM), array(array(ITEM)), "value.n[0].a == 'x'", True),
    ],
)
def test_a_new_type_breaks_the_rules_that_cannot_take_it(checkout, old, new, pipe, breaks):
    assert verdict(change(checkout, avro(n=old), avro(n=new), pipe)) == ("FieldRetyped n" if breaks else "")


CARD, BANK, CASH = record("Card", owner="string"), record("Bank", owner="string"), record("Cash", coins="int")


@pytest.mark.parametrize(
    ("old", "new", "pipe", "expected"),
    [
        ([CARD], [CARD, CASH], "value.by.owner == 'x'", "FieldRemoved by.owner"),
        (CARD, [CARD, CASH], "value.by.owner.endsWith('x')", "FieldRemoved by.owner"),
        (CARD, [CARD, CASH], sink(keyExpression="value.by.owner"), "FieldRemoved by.owner"),
        (CARD, [CARD, CASH], sink(requiredFields=["by.owner"]), "FieldRemoved by.owner"),
        (CARD, [CARD, CASH], {"map": [{"rename": {"by.owner": "by.name"}}]}, "FieldRemoved by.owner"),
        (array([CARD]), array([CARD, CASH]), "value.by.all(it, it.owner != '')", "FieldRemoved by.owner"),
        ([CARD, BANK], [CARD, record("Bank", iban="string")], "has(value.by.owner)", "FieldRemoved by.owner"),
        ([CARD, BANK], [CARD, record("Bank", iban="string")], sink(requiredFields=["by"]), "FieldRemoved by.owner"),
        (CARD, [CARD, record("Bank", owner="long")], "value.by.owner.endsWith('x')", "FieldRetyped by.owner"),
        (CARD, [CARD, CASH], {"map": [{"set": {"z": "value.by.owner"}}]}, "warning FieldRemoved by.owner"),
        (CARD, [CARD, BANK], "value.by.owner.endsWith('x')", ""),
        ([CARD, BANK], [BANK, CARD], "value.by.owner.endsWith('x')", ""),
        ([CARD, BANK], [CARD], "value.by.owner.endsWith('x')", ""),
        (CARD, [CARD, CASH], "has(value.by.owner) && value.by.owner.endsWith('x')", ""),
        (CARD, [CARD, CASH], "'owner' in value.by && value.by.owner.endsWith('x')", ""),
        (CARD, [CARD, CASH], "value.by.owner.orValue('') == 'x'", ""),
        (CARD, [CARD, CASH], {"filter": "has(value.by.owner)", "map": [{"remove": ["by.owner"]}]}, ""),
    ],
)
def test_every_branch_that_a_rule_reaches_must_have_its_field(checkout, old, new, pipe, expected):
    assert verdict(change(checkout, avro(by=old), avro(by=new), pipe)) == expected


def test_a_finding_names_the_branch_and_the_symbol(checkout):
    old, new = avro(by=CARD, s=enum("NEW", "PAID")), avro(by=[CARD, CASH], s=enum("NEW", "SETTLED"))
    branch, symbol = change(checkout, old, new, "value.by.owner == 'x' || value.s == 'PAID'")
    assert "adds the branch Cash without `by.owner`" in branch["message"]
    assert "removes the value `PAID` from `s`" in symbol["message"]


STATES, RENAMED, MORE = enum("NEW", "PAID"), enum("NEW", "SETTLED"), enum("NEW", "PAID", "VOID")
TABLE = "{'NEW': 1, 'PAID': 2}"


@pytest.mark.parametrize(
    ("old", "new", "pipe", "expected"),
    [
        (STATES, RENAMED, "value.s != 'PAID'", "SymbolRemoved s"),
        (STATES, RENAMED, "'PAID' == value.s", "SymbolRemoved s"),
        (STATES, RENAMED, "value.s in ['NEW', 'PAID']", "SymbolRemoved s"),
        (STATES, RENAMED, "['PAID'].contains(value.s)", "SymbolRemoved s"),
        (STATES, RENAMED, "['PAID'].exists(it, it == value.s)", "SymbolRemoved s"),
        (STATES, RENAMED, "value.s.lowerAscii() == 'paid'", "SymbolRemoved s"),
        (STATES, RENAMED, "string(value.s).startsWith('PA')", "SymbolRemoved s"),
        (STATES, RENAMED, "value.s.matches('^PAID$')", "SymbolRemoved s"),
        (STATES, RENAMED, f"{TABLE}[?value.s] == 2", "SymbolRemoved s"),
        (STATES, RENAMED, f"value.s in {TABLE}", "SymbolRemoved s"),
        (STATES, RENAMED, sink(when="value.s == 'PAID'"), "SymbolRemoved s"),
        (STATES, RENAMED, {"map": [{"rename": {"s": "t"}}, {"set": {"p": "value.t == 'PAID'"}}]}, "SymbolRemoved s"),
        (optional(STATES), optional(RENAMED), "value.s.orValue('PAID') == 'PAID'", "SymbolRemoved s"),
        (array(STATES), array(RENAMED), "'PAID' in value.s", "SymbolRemoved s"),
        (mapping(STATES), mapping(RENAMED), "value.s.exists(k, value.s[k] == 'PAID')", "SymbolRemoved s.*"),
        ("string", STATES, "value.s == 'paid'", "SymbolRemoved s"),
        (STATES, MORE, f"{TABLE}[value.s] > 1", "SymbolAdded s"),
        (STATES, "string", f"{TABLE}[value.s] > 1", "FieldRetyped s"),
        (STATES, MORE, f"value.s in ['NEW', 'PAID'] && {TABLE}[value.s] > 1", ""),
        (STATES, MORE, f"{TABLE}[?value.s].orValue(0) > 1", ""),
        (STATES, MORE, "value.s == 'PAID'", ""),
        (STATES, enum("PAID", "NEW"), "value.s == 'PAID'", ""),
        (STATES, RENAMED, "value.s == 'NEW'", ""),
        (STATES, RENAMED, sink(keyExpression="value.s", requiredFields=["s"]), ""),
    ],
)
def test_a_symbol_that_a_rule_tests_for_must_stay(checkout, old, new, pipe, expected):
    assert verdict(change(checkout, avro(s=old), avro(s=new), pipe)) == expected


def event(row, op="string", name="op"):
    return avro(before=optional(row), after=optional("Row"), **{name: op})


ROW = record("Row", id="long", note="string")


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (event(ROW, name="operation"), "FieldRemoved op"),
        (event(ROW, "int"), "FieldRetyped op"),
        (event(ROW, optional("string")), "FieldRetyped op"),
        (event(ROW, "bytes"), "FieldRetyped op"),
        (event(ROW, enum("CREATE", "UPDATE")), "SymbolRemoved op"),
        (avro(before=optional(ROW), row=optional("Row"), op="string"), "FieldRemoved after"),
        (event(ROW, enum("c", "u", "d", "r")), ""),
        (avro(after=optional(ROW), op="string"), ""),
        (event(record("Row", id="long")), ""),
    ],
)
def test_debezium_needs_the_operation_and_the_row(checkout, new, expected):
    pipe = {"source": {"value": {"unwrap": "Debezium"}}}
    assert verdict(change(checkout, event(ROW), new, pipe)) == expected


@pytest.mark.parametrize(
    ("old", "new", "pipe", "expected"),
    [
        ("string a = 1;", "optional string a = 1;", "value.a.startsWith('x')", "FieldRetyped a"),
        ("string a = 1;", "oneof either { string a = 1; }", "size(value.a) > 0", "FieldRetyped a"),
        ("string a = 1;", "repeated string a = 1;", "value.a == 'x'", "FieldRetyped a"),
        ("string a = 1;", "optional string a = 1;", "value.a == 'x'", ""),
        ("optional int32 a = 1;", "int32 a = 1;", "has(value.a)", "FieldRetyped a"),
        ("optional int32 a = 1;", "int32 a = 1;", "value.a == 1", ""),
        ("int32 a = 1;", "int64 a = 1;", "value.a > 0", ""),
        ("bool a = 1;", "int32 a = 1;", "value.a", "FieldRetyped a"),
        (
            "string a_b = 1;",
            'string a_b = 1 [json_name = "ab"];',
            {"source": {"value": {"json": {"canonicalProtobuf": True}}}, "filter": "value.aB == 'x'"},
            "FieldRemoved aB",
        ),
        ("string a_b = 1;", 'string a_b = 1 [json_name = "ab"];', "value.a_b == 'x'", ""),
    ],
)
def test_a_protobuf_field_is_judged_by_its_json(checkout, old, new, pipe, expected):
    old, new = (proto(f"message Order {{ {fields} }}") for fields in (old, new))
    assert verdict(change(checkout, old, new, pipe)) == expected


def test_a_rule_that_tests_the_name_of_the_type_depends_on_it(checkout):
    old, new = (proto(f"message {name} {{ string id = 1; }}") for name in ("Order", "Purchase"))
    [finding] = change(checkout, old, new, "schema.name == 'shop.Order'")
    assert finding["code"] == "SymbolRemoved" and "renames the type `shop.Order`" in finding["message"]


def test_a_fallback_that_is_now_taken_must_work(checkout):
    old, new = avro(cents="long", total=optional("long")), avro(total=optional("long"))
    assert verdict(change(checkout, old, new, "value.?cents.orValue(value.total) > 0")) == "FieldRemoved cents"


def test_a_key_is_guarded_like_a_value(checkout):
    waivers = [{"change": "KeySchema", "reason": "the topic is empty"}]
    found = change(checkout, avro(id="long"), avro(id="string"), "key.id > 0", name="orders-key", waivers=waivers)
    assert verdict(found) == "warning KeySchema; FieldRetyped id"
