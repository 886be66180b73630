"""How the catalog shows unions, lists, deep records and removed messages."""

import pytest
from catalog_browser import assert_readable, open_subject, texts
from catalog_manifests import policy, record, subject

from harness import unique


def meanings(page):
    rows = page.locator(".fields tbody tr").evaluate_all(
        "rows => rows.map(row => [row.id, [...row.querySelectorAll('.doc p')].map(line => line.innerText.trim())])"
    )
    return [(anchor.removeprefix("field-"), lines) for anchor, lines in rows]


def test_each_branch_of_a_union_keeps_its_own_doc_and_type(page, build):
    same = ("string", "Who pays.")
    card = record("Card", holder=record("Person", name=same), id=("long", "The token."), paid=("long", "When."))
    firm = record("Firm", name=same, vat=("string", "Its tax number."))
    bank = record("Bank", holder=firm, id=("string", "The IBAN."), paid=("long", "When."))

    open_subject(page, build(policy(subject("a", record("Payment", by=["null", card, bank])))), "a")

    assert meanings(page) == [
        ("by", []),
        ("by.holder", []),
        ("by.holder.name", ["Who pays."]),
        ("by.holder.vat", ["In Bank Its tax number."]),
        ("by.id", ["In Card (long) The token.", "In Bank (string) The IBAN."]),
        ("by.paid", ["When."]),
    ]


def test_a_branch_without_a_title_is_named_by_its_tag(page, build):
    def branch(doc, **tag):
        return {"type": "object", "properties": {"id": {"type": "string", "description": doc}, **tag}}

    branches = [branch("Token.", kind={"const": "card"}), {"title": "Bank", **branch("IBAN.")}, branch("Receipt.")]

    open_subject(page, build(policy(subject("a", {"oneOf": branches}, type="JSON"))), "a")

    assert dict(meanings(page))["id"] == ["In kind: card Token.", "In Bank IBAN.", "In branch 3 Receipt."]


def test_a_root_that_is_a_list_says_so_and_shows_the_fields_of_its_items(page, build):
    item = {"type": "object", "properties": {"id": {"type": "string", "description": "Its id."}}}
    site = build(
        policy(
            subject("avro", {"type": "array", "items": record("Line", "One line.", id=("string", "Its id."))}),
            subject("tuple", {"type": "array", "items": [item, {"type": "string"}]}, type="JSON"),
            subject("texts", {"type": "array", "items": "string"}),
        )
    )
    for name, kind in [("tuple", "tuple(record, string)"), ("avro", "list of record")]:
        open_subject(page, site, name)
        assert (texts(page, ".whole code"), meanings(page)) == ([kind], [("id", ["Its id."])])
    assert texts(page, ".lead") == ["One line."]
    open_subject(page, site, "texts")
    assert texts(page, ".whole") == ["Each value is list of string."]


@pytest.mark.parametrize("depth", [2, 9])
def test_a_deep_name_stays_on_one_line(page, build, depth):
    schema = "string"
    for level in range(depth):
        schema = record(f"Level{level}", instrumentation_scope=(schema, "What it means."))
    open_subject(page, build(policy(subject("a-value", schema, consumers=[{"name": "app"}]))), "a-value")

    for width in (390, 1024, 1440):
        page.set_viewport_size({"width": width, "height": 800})
        lines = page.locator(".fields tbody th").evaluate_all(
            """names => names.map(name => {
                const text = new Range();
                text.selectNodeContents(name);
                return Math.round(text.getBoundingClientRect().height / parseFloat(getComputedStyle(name).lineHeight));
            })"""
        )
        assert lines == [1] * depth
        assert_readable(page)


def test_history_shows_a_removed_or_added_message_as_such(page, build, registry):
    name = unique("money")
    paid, refund = "message Paid { string id = 1; }", "message Refund { string reason = 1; }"
    versions = [f"message Batch {{ repeated Paid all = 1; }} {paid}", paid, f"{paid} {refund}", refund]
    versions = [f'syntax = "proto3"; {messages}' for messages in versions]
    for text in versions:
        registry.register(name, text, "PROTOBUF")

    site = build(policy(subject(name, versions[-1], type="PROTOBUF")), arguments=["--registry", registry.url])

    open_subject(page, site, name)
    assert texts(page, ".history .change") == ["removed Paid message", "added Refund message", "removed Batch message"]
