"""`penstock test`: its verdicts, its report and its errors. No service is needed."""

import json
import re
from pathlib import Path

import pytest

from harness import pipe

ROOT = Path(__file__).parents[2]
URL = "https://sink.example"
PIPE = pipe(
    "orders",
    {"name": "all", "kafka": {"topic": "copy"}},
    {"name": "large", "when": "value.n > 5", "http": {"url": URL, "pathExpression": "string(value.n)"}},
    name="orders",
    filter="value.n > 0",
    tombstones="Skip",
    quality=[{"name": "even", "expect": "value.n % 2 == 0"}],
)
HEAD = "apiVersion: penstock.dev/v1alpha1\nkind: PipeTest\nmetadata: {name: orders}\nspec:\n"


@pytest.fixture
def run(penstock, tmp_path):
    """Runs cases, each the YAML of its `record` and `expect`. The first is on line 6."""

    def run(*cases, manifest=PIPE, spec=""):
        lines = "".join(f"    - {{name: case {number}, {case}}}\n" for number, case in enumerate(cases))
        (tmp_path / "cases.yaml").write_text(f"{HEAD}  cases:\n{lines}  {spec}\n")
        return penstock.call("test", penstock.write(manifest), "cases.yaml", cwd=tmp_path)

    return run


def differences(result):
    return re.findall(r"^ {8}(\S.*)\n +expected: (.*)\n +got: +(.*)", result.stdout, re.M)


def assert_passes(result):
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr


@pytest.mark.parametrize(
    ("record", "expect", "expected"),
    [
        ("{n: 2}", "dropped: filter", [("the record", "dropped: filter", "sent to all")]),
        ("{n: 0}", "", [("the record", "sent", "dropped: filter")]),
        ("{n: 0}", "dropped: when", [("the record", "dropped: when", "dropped: filter")]),
        ("null", "bad: x", [("the record", "bad: ...x...", "dropped: tombstone")]),
        ("{n: 6}", "sinks: [all]", [("sinks", '["all"]', '["all","large"]')]),
        ("{n: 2}", "sinks: [all, large]", [("sinks", '["all","large"]', '["all"]')]),
        ("{n: 1}", "failedQuality: []", [("failedQuality", "[]", '["even"]')]),
        ("{n: 6}", "placement: {large: {path: [x]}}", [("placement.large.path[0]", '"x"', '"6"')]),
        ("{n: 2}", "placement: {large: {path: [x]}}", [("placement.large.path", '["x"]', "nothing")]),
        ("{n: 2}", "value: null", [("value", "null", '{"n":2}')]),
        (
            "{n: 2, a: [{b: 0.10000000000000000001}, 1], c: null}",
            "value: {n: '2', a: [{b: 0.1}]}",
            [
                ("value.a[0].b", "0.1", "0.10000000000000000001"),
                ("value.a[1]", "nothing", "1"),
                ("value.c", "nothing", "null"),
                ("value.n", '"2"', "2"),
            ],
        ),
    ],
)
def test_each_kind_of_difference_fails_and_is_shown(run, record, expect, expected):
    result = run(f"record: {{value: {record}}}, expect: {{{expect}}}", "record: {value: {n: 2}}, expect: {}")
    assert (result.returncode, differences(result)) == (1, expected), result.stderr
    assert "FAIL  case 0 (cases.yaml:6:7)" in result.stdout and result.stdout.endswith("1 passed, 1 failed\n")


def test_a_bad_record_must_be_bad_for_the_expected_reason(run):
    result = run("record: {value: {}}, expect: {bad: no field}", "record: {value: {n: a}}, expect: {bad: no field}")
    [(_, _, got)] = differences(result)
    assert got == "bad: spec.filter `value.n > 0`: cannot compare a string and a number"


def test_order_and_the_spelling_of_numbers_do_not_count(run):
    expect = "sinks: [large, all], value: {z: [1e2, é], n: 6.00}"
    assert_passes(run(f"record: {{value: {{n: 6, z: [100, é]}}}}, expect: {{{expect}}}"))


def test_every_variable_and_every_placement(run):
    header = {"name": "Trace", "expression": "headers.trace"}
    sinks = [
        {"name": "web", "http": {"url": URL, "headers": [{"name": "Fixed", "value": "1"}, header]}},
        {"name": "search", "keyExpression": "key.id", "elasticsearch": {"url": URL, "indexExpression": "topic"}},
        {"name": "lake", "parquet": {"url": "s3://lake/x", "partitionBy": [{"name": "v", "expression": "schema.id"}]}},
    ]
    steps = [{"set": {"at": "[partition, offset, timestamp, schema.format, schema.subject, schema.version]"}}]
    manifest = pipe(["a", "^b.*"], *sinks, name="orders", map=steps, tombstones="Skip")
    record = """value: {}, key: {id: 12345678901234567890123}, headers: {trace: t}, topic: b2, partition: 3, offset: 9,
        timestamp: '2026-01-31T10:00:00+01:00', schema: {id: 4, subject: s, version: 2}"""
    expect = """value: {at: [3, 9, '2026-01-31T09:00:00Z', json, s, 2]}, placement: {web: {headers: {Trace: t}},
        search: {index: b2, key: 12345678901234567890123}, lake: {partitionBy: {v: '4'}}}"""
    assert_passes(run(f"record: {{{record}}}, expect: {{{expect}}}", manifest=manifest))


def test_a_sample_goes_through_its_schema(run, tmp_path):
    fields = [{"name": "n", "type": "int", "default": 0}, {"name": "email", "type": ["null", "string"]}]
    (tmp_path / "a.avsc").write_text(json.dumps({"type": "record", "name": "A", "fields": fields}))
    (tmp_path / "a.proto").write_text('syntax = "proto3"; message A { int32 n = 1; optional string email = 2; }')
    (tmp_path / "renamed.json").write_text(json.dumps({"properties": {"mail": {}}, "additionalProperties": False}))
    manifest = pipe("orders", URL, name="orders", map=[{"remove": ["email"]}, {"set": {"by": "schema.format"}}])
    result = run(
        "record: {value: {}}, expect: {value: {n: 0, by: avro}}",
        "record: {value: {}, schemaFile: a.proto}, expect: {value: {n: 0, by: protobuf}}",
        "record: {value: {}, schemaFile: renamed.json}, expect: {bad: the schema has no such field}",
        manifest=manifest,
        spec="schemaFile: a.avsc",
    )
    assert_passes(result)
    result = run("record: {value: {emial: a}}, expect: {}", manifest=manifest, spec="schemaFile: a.avsc")
    assert result.returncode == 2 and "value: does not fit the schema" in result.stderr and '"emial"' in result.stderr


def test_a_sample_is_read_with_the_reader_schema(run, tmp_path):
    for name, field in [("reader", {"name": "n", "default": 7}), ("writer", {"name": "secret"})]:
        schema = {"type": "record", "name": "A", "fields": [{**field, "type": "long"}]}
        (tmp_path / f"{name}.avsc").write_text(json.dumps(schema))
    source = {"value": {"readerSchema": {"subject": "view"}, "json": {"bigNumbersAsStrings": True}}}
    manifest = pipe("orders", URL, name="orders", source=source, filter="value.n == 7", tombstones="Skip")
    case = "record: {value: {secret: 1}, schemaFile: writer.avsc}, expect: {value: {n: '7'}}"

    assert_passes(run(case, manifest=manifest, spec="schemaFile: reader.avsc"))
    result = run(case, manifest=manifest)
    assert result.returncode == 2 and "the Pipe has a `readerSchema`" in result.stderr


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("record: {value: 1}, expect: {droped: filter}", "expect.droped: unknown field; did you mean `dropped`?"),
        ("record: {value: 1}, expect: {dropped: Filter}", "did you mean `filter`?"),
        ("record: {value: 1}, expect: {sinks: [al]}", "`al` is not a sink of the Pipe; did you mean `all`?"),
        ("record: {value: 1}, expect: {sinks: []}", "write `dropped: when`"),
        ("record: {value: 1}, expect: {placement: {web: {}}}", "choose from all, large"),
        ("record: {value: 1}, expect: {placement: {all: {topc: a}}}", "did you mean `topic`?"),
        ("record: {value: 1}, expect: {failedQuality: [odd]}", "`odd` is not a quality rule"),
        ("record: {value: 1}, expect: {dropped: filter, value: 1}", "expect only one"),
        ("record: {value: 1}, expect: {sinks: null}", "expect.sinks: has no value"),
        ("record: {value: 1}", "`expect` is required"),
        ("record: {key: a}, expect: {}", "`value` is required"),
        ("record: {value: 1, topic: other}, expect: {}", "record.topic: is not among"),
        ("record: {value: 1, timestamp: today}, expect: {}", "record.timestamp: write a time"),
        ("record: {value: 1, schemaFile: absent.avsc}, expect: {}", "absent.avsc: cannot be read"),
    ],
)
def test_a_mistake_in_a_case_is_exit_2_with_its_place(run, case, message):
    result = run(case)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: cases.yaml:6:") and message in result.stderr, result.stderr


def test_a_test_needs_exactly_one_valid_pipe(run, penstock, tmp_path):
    case = "record: {value: {n: 2}}, expect: {}"
    elsewhere = {**PIPE, "metadata": {"name": "orders", "namespace": "other"}}
    for result, message in [
        (run(case, manifest=pipe("orders", URL, name="order")), "or Ingest `orders`; did you mean `order`?"),
        (run(case, manifest=pipe("orders", URL, name="orders", filter="valu.n")), "unknown variable `valu`"),
        (penstock.call("test", tmp_path / "cases.yaml"), "pass the Pipe's file too"),
        (penstock.call("test", tmp_path / "cases.yaml", penstock.write(PIPE, elsewhere)), "several Pipes"),
        (penstock.call("test", penstock.write(PIPE)), "there is no PipeTest"),
        (run(spec="  []"), "list at least one case"),
    ]:
        assert result.returncode == 2 and message in result.stderr, result.stderr


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def test_the_manual_and_the_help_are_right(penstock, tmp_path):
    assert_passes(penstock.call(*block("testing-pipes.md", "sh").split()[1:], cwd=ROOT))

    manifest = block("rules.md", "yaml")
    shown = re.search(r"^  apiVersion.*?\n\n", penstock.call("test", "--help").stdout, re.S | re.M)[0]
    assert_passes(penstock.call("test", "-", input=f"{manifest}---\n{shown}"))

    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/cases.yaml").write_text(block("testing-pipes.md", "yaml"))
    assert_passes(penstock.call("test", "-", "tests", input=manifest, cwd=tmp_path))
    result = penstock.call("test", "-", "tests", input=manifest.replace("[customer]", "[customer.email]"), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, block("testing-pipes.md", "text"))


API = {
    "url": URL,
    "query": [{"name": "key", "valueFrom": {"secretKeyRef": {"name": "api", "key": "key"}}}],
    "pathExpression": "[key]",
    "bodyExpression": '{"rows": records}',
    "replyExpression": 'body.map(r, r.ok ? "Delivered" : headers["x-why"])',
    "compression": "Gzip",
}
SINKS = pipe(
    "orders",
    {"name": "api", "when": "key != 'hidden'", "batch": {}, "map": [{"keep": ["n"]}], "http": API},
    {"name": "search", "elasticsearch": {"url": URL, "index": "orders"}},
    name="orders",
)
ORDER = "record: {key: 7, value: {n: 1, who: {a: 1, b: 2}}}"
REFUSAL = "reply: {body: [{ok: false}], headers: {X-Why: Outage}}"


def test_a_case_can_be_about_one_sinks_value_request_reply_and_id(run):
    head = f"method: POST, url: '{URL}/7?key=SECRET', headers: {{Kafka-Key: null}}"
    request = f"request: {{{head}, body: {{rows: [{{n: 1}}]}}}}"
    result = run(
        f"{ORDER}, sink: api, expect: {{value: {{n: 1}}, {request}}}",
        f"{ORDER}, sink: search, expect: {{valueContains: {{who: {{b: 2.0}}}}, id: 7}}",
        f"{ORDER}, {REFUSAL}, expect: {{outcome: Outage, valueContains: {{n: 1}}}}",
        f"record: {{key: {'k' * 600}, value: {{}}}}, expect: {{bad: a document id may have 512}}",
        manifest=SINKS,
    )
    assert_passes(result)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (f"{ORDER}, expect: {{value: {{n: 1}}}}", ("value (for search).who", "nothing", '{"a":1,"b":2}')),
        (f"{ORDER}, expect: {{valueContains: {{who: {{a: 1}}}}}}", ("value (for api).who", '{"a":1}', "nothing")),
        (f"{ORDER}, expect: {{id: '8'}}", ("id", "8", "7")),
        (f"{ORDER}, sink: api, expect: {{id: '7'}}", ("id", "7", "no Elasticsearch sink")),
        (f"{ORDER}, expect: {{request: {{method: PUT}}}}", ("request.method", '"PUT"', '"POST"')),
        (f"{ORDER}, expect: {{request: {{body: {{rows: []}}}}}}", ("request.body.rows[0]", "nothing", '{"n":1}')),
        (f"{ORDER}, sink: search, {REFUSAL}, expect: {{outcome: Outage}}", ("outcome", "Outage", "no HTTP sink")),
        (f"{ORDER}, reply: {{body: [{{ok: true}}]}}, expect: {{outcome: Outage}}", ("outcome", "Outage", "Delivered")),
        ("record: {key: hidden, value: {}}, sink: api, expect: {}", ("sink", "api", "search")),
    ],
)
def test_what_a_sink_does_otherwise_is_a_difference(run, case, expected):
    result = run(case, manifest=SINKS)
    assert (result.returncode, differences(result)) == (1, [expected]), result.stdout + result.stderr


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (f"{ORDER}, sink: apo, expect: {{}}", "did you mean `api`?"),
        (f"{ORDER}, {REFUSAL}, expect: {{}}", "both a `reply` and an expected `outcome`"),
        (f"{ORDER}, {REFUSAL}, expect: {{outcome: Fine}}", "`Fine` is not an outcome"),
        (f"{ORDER}, reply: {{status: 7}}, expect: {{outcome: Outage}}", "is not an HTTP status"),
        (f"{ORDER}, expect: {{valueContains: {{}}}}", "has no value"),
    ],
)
def test_a_mistake_about_a_sink_is_exit_2(run, case, message):
    result = run(case, manifest=SINKS)
    assert result.returncode == 2 and message in result.stderr, result.stdout + result.stderr


def test_a_request_is_shown_on_demand(run, penstock, tmp_path):
    assert "POST" not in run(f"{ORDER}, expect: {{}}", manifest=SINKS).stdout
    shown = penstock.call("test", "--show-requests", penstock.write(SINKS), tmp_path / "cases.yaml").stdout
    assert f"api> POST {URL}/7?key=SECRET\n" in shown and 'api> {"rows":[{"n":1}]}\n' in shown
