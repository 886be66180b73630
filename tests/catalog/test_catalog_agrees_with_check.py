"""Removing a field makes `penstock check` name exactly the readers that the catalog shows for it."""

import json
import random
import re

import pytest
from catalog_browser import open_subject, readers_by_field, texts
from catalog_manifests import SINK, policy, record, subject

from harness import pipe, unique

# A dict is a record, a list of one dict is a list of records, and None is a string.
ORDER = {
    "order_id": None,
    "note": None,
    "buyer": {"full_name": None, "email": None, "home": {"city": None, "post_code": None}},
    "lines": [{"sku": None, "unit": None}],
}


def members(node):
    return (node[0] if isinstance(node, list) else node) or {}


def paths(node):
    for name, inner in members(node).items():
        yield name
        yield from (f"{name}.{path}" for path in paths(inner))


def without(node, path):
    if isinstance(node, list):
        return [without(node[0], path)]
    first, _, rest = path.partition(".")
    return {name: without(it, rest) if name == first else it for name, it in node.items() if name != first or rest}


def avro(node, name="order"):
    if isinstance(node, list):
        return {"type": "array", "items": avro(node[0], name)}
    return record(name.title(), **{key: avro(it, key) for key, it in node.items()}) if node else "string"


def json_schema(node):
    if isinstance(node, list):
        return {"type": "array", "items": json_schema(node[0])}
    properties = {name: json_schema(it) for name, it in members(node).items()}
    closed = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return closed if node else {"type": "string"}


def protobuf(node):
    def message(name, node):
        fields = [
            f"{'repeated ' * isinstance(it, list)}{key.title() if it else 'string'} {key} = {numbers[key]};"
            for key, it in members(node).items()
        ]
        inner = [message(key, it) for key, it in members(node).items() if it]
        return f"message {name.title()} {{ {' '.join(inner + fields)} }}"

    numbers = {path.split(".")[-1]: number for number, path in enumerate(paths(ORDER), 1)}
    return f'syntax = "proto3"; {message("order", node)}'


def read(path):
    """An expression that gives a string, and needs the field."""
    if path.startswith("lines."):
        return f"value.lines.map(line, line.{path.removeprefix('lines.')}).join(',')"
    return f"value.{path}"


def out(**more):
    return {"name": "out", "http": {"url": SINK}, **more}


def random_pipes(chance, topic, kind):
    """Each way of reading, on fields that are drawn at random."""
    leaves = [path for path in paths(ORDER) if not any(other.startswith(f"{path}.") for other in paths(ORDER))]
    name = f"{topic}-value"
    ways = {
        "filter": lambda a, b: {"filter": f"{read(a)} != {read(b)}"},
        "quality": lambda a, b: {"quality": [{"name": "q", "expect": f"size({read(a)}) > 0"}], "map": [{"keep": [b]}]},
        "when": lambda a, _: {"sinks": [out(when=f"{read(a)} != ''")]},
        "key": lambda a, _: {"sinks": [out(keyExpression=read(a))]},
        "mask": lambda a, b: {"map": [{"set": {"hash": f"sha256({read(a)})"}}, {"remove": [a, b]}]},
        "required": lambda a, _: {"sinks": [out(requiredFields=[a.rsplit(".", 1)[0]])]},
        "copy": lambda *_: {"map": [{"set": {"who": "value.buyer"}}, {"keep": ["who"]}]},
        "required-copy": lambda *_: {
            "map": [{"set": {"where": "value.buyer.home"}}, {"keep": ["where"]}],
            "sinks": [out(requiredFields=[chance.choice(["where", "where.city"])])],
        },
        "rename": lambda *_: {"map": [{"rename": {"buyer": "who"}}], "sinks": [out(requiredFields=["who.email"])]},
        "replace": lambda a, _: {"map": [{"replace": f"{{'only': {read(a)}}}"}]},
        "encode": lambda *_: {
            "map": [{"rename": {"buyer": "who"}}, {"keep": ["who", "note"]}],
            "sinks": [{"name": "out", "kafka": {"topic": "copy", "schema": {"subject": f"{topic}-copy"}}}],
        },
        "forward": lambda *_: {},
        "follower": lambda a, _: {
            "source": {"topics": ["elsewhere"], "value": {"readerSchema": {"subject": name}}},
            "filter": f"{read(a)} != ''",
        },
        "pinned": lambda *_: {
            "source": {"topics": [topic], "value": {"readerSchema": {"subject": name, "version": 1}}}
        },
    }
    if kind == "PROTOBUF":
        ways["camel"] = lambda a, _: {
            "source": {"topics": [topic], "value": {"json": {"canonicalProtobuf": True}}},
            "map": [{"keep": [re.sub(r"_(.)", lambda found: found[1].upper(), a)]}],
        }
    for way, spec in ways.items():
        manifest = pipe(topic, SINK, name=way, tombstones="Skip")
        manifest["spec"] |= spec(*chance.sample(leaves, 2))
        yield manifest


def shown(lines_by_field, path):
    """Who depends on the field or on one within it, and who only forwards them."""
    lines = [line for at, lines in lines_by_field.items() if f"{at}.".startswith(f"{path}.") for line in lines]
    forwarded = [line.removeprefix("Forwarded by ") for line in lines if line.startswith("Forwarded by ")]
    dependent = {line.split()[0] for line in lines if not line.startswith("Forwarded by ")}
    return dependent, {name for line in forwarded for name in line.split(", ")} - dependent


def gist(finding):
    return tuple(finding[key] for key in ("severity", "code", "pipe", "field"))


def named(findings):
    """Whom the change breaks, and who is only warned."""

    def readers(severity):
        own = [it for it in findings if it["severity"] == severity]
        return {it["pipe"] or re.search(r"consumer (\S+)", it["message"])[1] for it in own}

    return readers("error"), readers("warning") - readers("error")


@pytest.mark.parametrize(("kind", "write"), [("AVRO", avro), ("JSON", json_schema), ("PROTOBUF", protobuf)])
def test_check_names_the_readers_that_the_catalog_shows(penstock, page, build, registry, tmp_path, kind, write):
    topic, chance = unique("orders"), random.Random(kind)
    name, history = f"{topic}-value", tmp_path / "history.json"
    registry.register(name, write(without(without(ORDER, "note"), "buyer.home")), kind)
    registry.register(name, write(ORDER), kind)
    dumped = penstock.call("dump", history, "--format", "history", "--prefix", name, "--registry", registry.url)
    assert dumped.returncode == 0, dumped.stderr

    consumers = [{"name": f"app-{number}", "fields": chance.sample(list(paths(ORDER)), 2)} for number in range(6)]
    guard = policy(name="guard", consumes=[{"subject": name, **it} for it in consumers[3:]])
    # A Kafka sink's schema, which does without two of the fields that it takes.
    copy = avro({"who": ORDER["buyer"], "note": None})
    copy["fields"][1]["default"] = copy["fields"][0]["type"]["fields"][1]["default"] = ""
    target = policy(subject(f"{topic}-copy", copy), name="copy")
    readers = [target, guard, *random_pipes(chance, topic, kind)]

    def manifests(tree):
        return [policy(subject(name, write(tree), type=kind, consumers=consumers[:3], compatibility="NONE")), *readers]

    def check(tree):
        done = penstock.call("check", penstock.write(*manifests(tree)), "--history", history, "--output", "json")
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    open_subject(page, build(*manifests(ORDER), arguments=["--registry", registry.url]), name)
    lines, unchanged = readers_by_field(page), check(ORDER)

    assert [it for it in unchanged["findings"] if it["severity"] == "error"] == []
    planned = next(it for it in unchanged["subjects"] if it["name"] == name)
    assert texts(page, "#readers .chip") == [reader.split()[1] for reader in planned["readers"]]
    standing = set(map(gist, unchanged["findings"]))
    for path in paths(ORDER):
        findings = check(without(ORDER, path))["findings"]
        assert named([it for it in findings if gist(it) not in standing]) == shown(lines, path), path


def test_a_reader_of_a_contained_message_is_shown_in_that_message(page, build):
    proto = 'syntax = "proto3"; message Batch { repeated Paid all = 1; } message Paid { string id = 1; }'
    consumer = {"name": "billing", "messageType": "Paid", "fields": ["id"]}

    open_subject(
        page, build(policy(subject("money-value", proto, type="PROTOBUF", consumers=[consumer]))), "money-value"
    )

    assert readers_by_field(page) == {"Paid.id": ["billing reads"]}
