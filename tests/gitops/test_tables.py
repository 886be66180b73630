"""`penstock check` knows what a change of schema does to a Pipe's table."""

import json

import pytest
from changes import array, avro, change, declare, logical, optional, verdict


def table(dialect="postgres", sink=None, **settings):
    block = {"url": "postgresql://app@db.example/shop", "table": "public.orders", **settings}
    return {"sinks": [{"name": "out", dialect: block, **(sink or {})}]}


@pytest.mark.parametrize(
    ("old", "new", "pipe", "expected"),
    [
        ("int", "long", table(), ""),
        ("long", optional("int"), table(), ""),
        (array("float"), array("double"), table(), ""),
        ("int", "string", table(), "FieldRetyped n"),
        ("int", array("int"), table(), "FieldRetyped n"),
        (logical("uuid", "string"), "string", table(), "FieldRetyped n"),
        ("int", "long", table("redshift"), "FieldRetyped n"),
        ("int", "long", table(ddl="None"), "SchemaMismatch n"),
        ("int", "string", table(sink={"map": [{"set": {"n": "string(value.n)"}}]}), ""),
        ("int", "string", {**table(), "map": [{"remove": ["n"]}]}, ""),
    ],
)
def test_a_new_type_must_fit_the_column(checkout, old, new, pipe, expected):
    found = change(checkout, avro(id="long", n=old), avro(id="long", n=new), pipe)
    assert verdict([it for it in found if it.get("pipe")]) == expected


def test_without_ddl_a_new_field_is_refused_with_its_statement_until_it_is_waived(checkout):
    old, new = avro(id="long"), avro(id="long", note="string")
    [found] = change(checkout, old, new, table(ddl="None"))
    assert 'ALTER TABLE "public"."orders" ADD COLUMN "note" text' in found["fix"]
    waivers = [{"change": "SchemaMismatch", "field": "note", "reason": "the column is there"}]
    declare(checkout, new, table(ddl="None"), waivers=waivers)
    checkout.run("check", ".", "--against", "HEAD")


def test_redshift_must_not_put_a_new_field_into_anothers_column(checkout):
    found = change(checkout, avro(Id="long"), avro(Id="long", id="long"), table("redshift"))
    assert verdict(found) == "SchemaMismatch id"


def test_nor_move_a_field_out_of_its_column(checkout):
    found = change(checkout, avro(id="long"), avro(id="long", Id="long"), table("redshift"))
    assert verdict(found) == "SchemaMismatch Id"


def test_the_plan_says_what_the_sink_will_do(checkout):
    change(checkout, avro(n="int", old="int"), avro(n="long", new="int"), table())
    findings = json.loads(checkout.run("check", ".", "--against", "HEAD", "--output", "json").stdout)["findings"]
    notes = {it["field"]: it["message"] for it in findings if it["code"] == "TableChange"}
    assert "from integer to bigint" in notes["n"]
    assert 'adds column "new" (integer) to table public.orders' in notes["new"]
    assert 'column "old" stays' in notes["old"]


def test_a_field_that_comes_back_meets_the_column_that_it_left(checkout):
    declare(checkout, avro(id="long", n="int"), table())
    checkout.commit()
    assert verdict(change(checkout, avro(id="long"), avro(id="long", n="string"), table())) == "FieldRetyped n"
