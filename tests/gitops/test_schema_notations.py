"""Schemas as teams write them: Avro IDL, JSON Schema in YAML, and what is refused in each language."""

import json

import pytest
import yaml
from checkout import inline, latest, partner, policy, record

OFFLINE = ["check", ".", "--no-history"]
ORDERS = """\
@namespace("shop")
protocol Orders {
  import idl "common/money.avdl";
  // import idl "commented-out.avdl";

  /** What a customer bought. */
  record Order {
    string id;
    Money total;
    string? note = null;
  }
}
"""
MONEY = """\
namespace shop.common;
import schema "currency.avsc";

@namespace("shop")
record Money {
  long id;
  decimal(9, 2) amount;
  shop.Currency currency;
}
"""
CURRENCY = {"type": "enum", "name": "Currency", "namespace": "shop", "symbols": ["EUR"]}
CLICK = """\
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
properties:
  # The country: NO is Norway.
  country: {enum: [NO, SE]}
  count:
    type: integer
    maximum: 99999999999999999999
"""


def declare(checkout, file, name="orders-value", **more):
    checkout.write("policy.yaml", policy({"name": name, "schemaFile": file, **more}))


def rendered(checkout):
    [manifest] = yaml.safe_load_all(checkout.run("render", "policy.yaml", registry="").stdout)
    return manifest["spec"]["subjects"][0]


def places(checkout, *arguments, code):
    findings = checkout.report(*arguments, code=code)["findings"]
    return [(found["file"], found["line"], found["message"]) for found in findings if found["severity"] == "error"]


@pytest.fixture
def idl(checkout):
    for name, text in {"orders.avdl": ORDERS, "common/money.avdl": MONEY, "common/currency.avsc": CURRENCY}.items():
        checkout.write(name, text)
    declare(checkout, "orders.avdl")


def test_idl_is_registered_as_its_outermost_record_with_its_imports_inlined(checkout, idl, registry, subject):
    declare(checkout, "orders.avdl", subject)
    checkout.run("apply", ".")

    schema = json.loads(latest(registry, subject)["schema"])
    _, total, note = schema["fields"]
    assert (schema["namespace"], schema["name"], schema["doc"]) == ("shop", "Order", "What a customer bought.")
    assert note == {"name": "note", "type": ["null", "string"], "default": None}
    _, amount, currency = (field["type"] for field in total["type"]["fields"])
    assert (amount["logicalType"], amount["scale"], currency["symbols"]) == ("decimal", 2, ["EUR"])
    assert not checkout.report("check", ".")["changed"]


def test_a_change_in_an_imported_idl_file_is_found_in_git_and_placed_in_that_file(checkout, idl):
    checkout.commit()
    checkout.write("common/money.avdl", MONEY.replace("long id", "int id"))
    [(file, line, message)] = places(checkout, "check", ".", "--against", "HEAD", code=1)
    assert (file, line) == ("common/money.avdl", 6) and "from long to int" in message


def test_an_idl_file_with_several_records_needs_one_to_be_chosen(checkout):
    records = "record Paid { long cents; }\nrecord Shipped { string carrier; }\n"
    checkout.write("events.avdl", "namespace shop;\n" + records)
    declare(checkout, "events.avdl")
    assert "could stand for shop.Paid or shop.Shipped" in checkout.run(*OFFLINE, code=2).stderr
    declare(checkout, "events.avdl", messageType="Shiped")
    assert "did you mean `Shipped`" in checkout.run(*OFFLINE, code=2).stderr

    declare(checkout, "events.avdl", messageType="Shipped")
    subject = rendered(checkout)
    assert json.loads(subject["schema"])["name"] == "Shipped" and "messageType" not in subject

    checkout.write("events.avdl", "namespace shop;\nschema Paid;\n" + records)
    declare(checkout, "events.avdl")
    assert json.loads(rendered(checkout)["schema"])["name"] == "Paid"


def test_json_schema_in_yaml_is_rendered_as_the_same_json(checkout):
    checkout.write("click.yml", CLICK)
    declare(checkout, "click.yml")
    subject = rendered(checkout)
    assert subject["type"] == "JSON"
    assert json.loads(subject["schema"])["properties"] == {
        "country": {"enum": ["NO", "SE"]},
        "count": {"type": "integer", "maximum": 99999999999999999999},
    }


def test_a_yaml_schema_refers_to_another_and_its_findings_have_its_lines(checkout):
    page = "type: object\nproperties:\n  click: {$ref: click.yaml}\n"
    checkout.write("click.yaml", CLICK)
    checkout.write("page.yaml", page)
    subjects = [{"name": "click", "schemaFile": "click.yaml"}, {"name": "pages-value", "schemaFile": "page.yaml"}]
    checkout.write("policy.yaml", policy(*subjects))
    checkout.write("pipe.yaml", partner("pages", filter="value.click.count > 0"))
    checkout.commit()
    checkout.write("old.yaml", CLICK)
    checkout.write("click.yaml", CLICK.replace("integer", "string"))

    assert ("click.yaml", 7) in [place[:2] for place in places(checkout, "check", ".", "--against", "HEAD", code=1)]
    checkout.run("compat", "old.yaml", "click.yaml", code=1)


@pytest.mark.parametrize("file", ["orders.avdl", "click.yaml", "order.avro"])
def test_line_endings_a_byte_order_mark_and_comments_change_nothing(checkout, idl, file):
    checkout.write("click.yaml", CLICK)
    checkout.write("order.avro", record(id="string"))
    declare(checkout, file)
    plain = rendered(checkout)

    for name, comment in [("orders.avdl", "// {\n"), ("common/money.avdl", "/* { */\n"), ("click.yaml", "# {\n")]:
        checkout.write(name, comment + (checkout.folder / name).read_text())
    for name in ("orders.avdl", "common/money.avdl", "common/currency.avsc", "click.yaml", "order.avro"):
        checkout.write(name, "\ufeff" + (checkout.folder / name).read_text().replace("\n", "\r\n"))

    assert rendered(checkout) == plain


BAD = {
    "syntax.avdl": ("protocol P {\n  record A {\n    string a b;\n  }\n}", 3, "expected `;`"),
    "unknown.avdl": ("protocol P {\n  record A {\n    strin a;\n  }\n}", 3, "strin"),
    "default.avdl": ('protocol P {\n  record A {\n    int a = "x";\n  }\n}', 3, "default"),
    "import.avdl": ('protocol P {\n  import idl "absent.avdl";\n}', 2, "absent.avdl cannot be read"),
    "deep.avdl": ("schema " + "array<" * 5000 + "int" + ">" * 5000 + ";", 1, "more than 64 deep"),
    "syntax.yaml": ("type: object\nproperties:\n  a: {type: string]\n", 3, "invalid YAML"),
    "two.yaml": ("type: object\n---\ntype: string\n", 0, "2 YAML documents"),
    "null.yaml": ("properties:\n  # Needs quotes.\n  a:\n    type: null\n", 4, "`/properties/a/type` is not valid"),
    "bound.json": ('{/* a\n*/ "oneOf": [{"minimum": 5},\n {"minimum": "5"}]}', 3, "`/oneOf/1/minimum` is not valid"),
    "items.json": ('{"items": {"properties": {\n"a": "string"}}}', 2, "`/items/properties/a` is not valid"),
    "deep.json": ('{"items":' * 100 + '{"type": "text"}' + "}" * 100, 1, '"text" is not one of'),
    "tuple.json": ('{"$schema": "https://json-schema.org/draft/2020-12/schema",\n"items": [{}]}', 2, "draft 2020-12"),
    "edition.proto": ('// New.\nedition = "2023";\nmessage A { int32 a = 1; }', 2, "editions are not supported"),
    "data.avro": ("Obj\x01", 0, "Avro data, not a schema"),
}


def test_every_bad_file_is_reported_in_one_run_with_its_line_and_cause(checkout):
    for name, (text, _, _) in BAD.items():
        checkout.write(name, text)
    checkout.write("policy.yaml", policy(*({"name": name, "schemaFile": name} for name in BAD)))

    found = places(checkout, "check", "policy.yaml", "--no-history", code=2)

    assert sorted((file, line or 0) for file, line, _ in found) == sorted((name, BAD[name][1]) for name in BAD), found
    assert [(file, message) for file, _, message in found if BAD[file][2] not in message] == []


def test_each_draft_is_judged_by_its_own_meta_schema_and_a_registered_schema_is_left_alone(checkout):
    draft4 = {"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 0, "exclusiveMinimum": True}
    java = {"pattern": r"(?i)\p{Alpha}++", "x-owner": {"type": 5}}
    checkout.write("policy.yaml", policy(inline("a", draft4, type="JSON"), inline("b", java, type="JSON")))
    checkout.run(*OFFLINE)

    checkout.write("policy.yaml", policy(inline("a", {"minimum": "5"}, type="JSON")))
    checkout.commit()
    checkout.run("check", ".", "--against", "HEAD")
    checkout.run(*OFFLINE, code=2)
