"""`check` and the catalog take an Ingest for a producer."""

import pytest
from checkout import inline, policy, record

from harness.ingests import ingest

KIND = {"type": "enum", "name": "Kind", "symbols": ["VIEW", "BUY"]}
VIEW = record("View", user="string", kind=KIND, page=record("Page", url="string"), note=["null", "string"])


def writer(topic, **rules):
    return ingest({"name": topic, "schema": {"subject": f"{topic}-value"}, **rules}, name="events")


def changed(without="", **added):
    fields = [field for field in VIEW["fields"] if field["name"] != without]
    return {**VIEW, "fields": fields + [{"name": name, **field} for name, field in added.items()]}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"keyExpression": "value.user", "filter": "value.kind == 'BUY'"}, []),
        ({"filter": "value.ip != ''", "map": [{"remove": ["ip", "page.query?"]}]}, []),
        ({"keyExpression": "value.userId", "map": [{"rename": {"userId": "user"}}]}, []),
        ({"map": [{"set": {"user": "string(value.user + 1)"}}]}, []),
        ({"filter": "value.debug", "map": [{"keep": ["user", "kind", "page"]}]}, []),
        ({"filter": "value.v == 2", "map": [{"replace": "value.payload"}]}, []),
        ({"keyExpression": "value.usr"}, [("FieldMissing", "usr")]),
        ({"filter": "value.kind == 'BYE'"}, [("NeverEqual", "kind")]),
        ({"filter": "value.page.url > 1"}, [("TypeMismatch", "page.url")]),
        ({"map": [{"set": {"seen": "true"}}]}, [("SchemaMismatch", "seen")]),
        ({"map": [{"set": {"user": "true"}}]}, [("SchemaMismatch", "user")]),
        ({"map": [{"remove": ["user"]}]}, [("SchemaMismatch", "user")]),
        ({"map": [{"keep": ["user", "page"]}]}, [("SchemaMismatch", "kind")]),
    ],
    ids=str,
)
def test_rules_are_held_against_the_schema(checkout, topic, subject, rules, expected):
    checkout.write("policy.yaml", policy(inline(subject, VIEW)))
    checkout.write("ingest.yaml", writer(topic, **rules))
    findings = checkout.report("check", ".", "--no-history", code=int(bool(expected)))["findings"]
    assert [(it["code"], it["field"]) for it in findings if it["severity"] != "note"] == expected


@pytest.mark.parametrize(
    ("schema", "rules", "refused"),
    [
        (changed(city={"type": "string", "default": ""}), {}, None),
        (changed(city={"type": "string"}), {}, "city"),
        (changed(city={"type": "string"}), {"map": [{"set": {"city": "'unknown'"}}]}, None),
        (changed("note"), {}, "note"),
        (changed("note"), {"map": [{"remove": ["note?"]}]}, None),
        (changed("user", who={"type": "string"}), {"map": [{"rename": {"user": "who"}}]}, None),
    ],
)
def test_a_change_must_still_take_what_apps_send(checkout, topic, subject, schema, rules, refused):
    checkout.write("policy.yaml", policy(inline(subject, VIEW), compatibility="NONE"))
    checkout.commit()
    checkout.write("policy.yaml", policy(inline(subject, schema), compatibility="NONE"))
    checkout.write("ingest.yaml", writer(topic, **rules))
    findings = checkout.report("check", ".", "--against", "main", code=int(bool(refused)))["findings"]
    errors = [(it["code"], it["field"]) for it in findings if it["severity"] == "error"]
    assert errors == ([("SchemaMismatch", refused)] if refused else [])


def test_a_subject_that_is_only_registered_is_checked_too(checkout, registry, topic, subject):
    checkout.write("ingest.yaml", writer(topic, keyExpression="value.usr"))
    assert "not among the known subjects" in checkout.run("check", ".").stdout
    registry.register(subject, VIEW)
    said = checkout.run("check", ".", code=1).stdout
    assert "did you mean `user`" in said and f"ingest.yaml:{checkout.line('ingest.yaml', 'usr')}" in said


def test_the_catalog_shows_it_before_each_topic_that_it_lists(checkout):
    manifest = writer("views", keyExpression="sha256(value.user + 'pepper')")
    manifest["spec"]["topics"].append({"name": "raw"})
    checkout.write("ingest.yaml", manifest)
    checkout.write("policy.yaml", policy(inline("views-value", VIEW), inline("other-value", VIEW)))
    checkout.run("catalog", ".", "--out", "site")
    pages = {str(it.relative_to(checkout.folder / "site")): it.read_text() for it in checkout.folder.rglob("*.html")}
    [own] = [name for name in pages if name.startswith("applications/")]
    linking = {name for name, text in pages.items() if own.split("/")[1] in text} - {own}
    assert linking == {"flow.html", "applications.html", "subjects/views-value.html", "topics/raw.html"}
    assert not any("pepper" in text for text in pages.values())
