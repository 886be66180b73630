"""The worked Pipes in examples/ pass their own tests, and treat those samples the same way on real services."""

import json
from pathlib import Path

import pytest
import requests
import yaml

from harness import Record, unique

EXAMPLES = Path(__file__).parents[2] / "examples"
WITH_CASES = sorted(file.parent.name for file in EXAMPLES.glob("*/pipe.yaml") if file.with_name("tests").exists())


@pytest.mark.parametrize("name", WITH_CASES)
def test_an_example_passes_its_own_cases(penstock, name):
    result = penstock.call("test", EXAMPLES / name)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith(f"\n{len(load(name)[1])} passed, 0 failed\n")


def test_the_ingest_passes_its_own_cases(penstock):
    result = penstock.call("test", EXAMPLES / "page-views")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("Ingest shop/page-views\n") and result.stdout.endswith("\n3 passed, 0 failed\n")


def load(name):
    """The Pipe and its cases."""
    pipe, test = (yaml.safe_load((EXAMPLES / name / file).read_text()) for file in ("pipe.yaml", "tests/cases.yaml"))
    return pipe, test["spec"]["cases"]


def deliver(penstock, kafka, pipe, cases):
    """Runs the Pipe on its samples, with topics of its own. Exactly those that are expected to be bad must be."""
    spec, topic, dead = pipe["spec"], kafka.topic(), kafka.topic()
    pipe["metadata"]["name"], spec["source"]["topics"], spec["deadLetter"]["topic"] = unique("pipe"), [topic], dead
    kafka.produce(topic, [Record(case["record"]["value"], case["record"].get("key")) for case in cases])
    penstock.run_to_end(pipe)
    bad = [offset for offset, case in enumerate(cases) if "bad" in case["expect"]]
    assert sorted(int(letter.header("penstock.offset")) for letter in kafka.read(dead)) == bad


def test_the_masked_topic_holds_no_personal_data(penstock, kafka):
    pipe, cases = load("mask-personal-data")
    masked = pipe["spec"]["sinks"][0]["kafka"]["topic"] = kafka.topic()
    deliver(penstock, kafka, pipe, cases)
    values = [record.value for record in kafka.read(masked)]
    assert len(values) == 5 and None in values
    assert cases[0]["expect"]["value"] in [json.loads(value) for value in values if value]
    assert not any(word in b"".join(filter(None, values)) for word in (b"Ana", b"@", b"+34", b"Mayor", b"41112222"))


def test_orders_reach_their_countries(penstock, kafka, receiver):
    (pipe, cases), prefix = load("route-by-country"), unique("shipping")
    iberia, abroad = pipe["spec"]["sinks"]
    iberia["http"]["url"] = f"{receiver.url}/v1"
    abroad["kafka"]["topicExpression"] = abroad["kafka"]["topicExpression"].replace("shipping", prefix)
    norway = kafka.topic(name=f"{prefix}.no")
    deliver(penstock, kafka, pipe, cases)
    assert sorted((request.path, request.headers["X-Currency"]) for request in receiver.accepted) == [
        ("/v1/orders/A%2F1002", "EUR"),
        ("/v1/orders/A-1001", "EUR"),
        ("/v1/orders/A-1001", "EUR"),
    ]
    assert [(record.key, record.json()["country"]) for record in kafka.read(norway)] == [(b"A-1001", "NO")]


def test_the_index_follows_the_table(penstock, kafka, opensearch):
    (pipe, cases), index = load("debezium-search"), unique("products")
    pipe["spec"]["sinks"][0]["elasticsearch"].update(url=opensearch, index=index)
    later_deleted = {"record": {**cases[0]["record"], "key": {"id": 2}}, "expect": {}}
    deliver(penstock, kafka, pipe, [later_deleted, *cases])
    documents = requests.get(f"{opensearch}/{index}/_mget", json={"ids": ["1", "2"]}, timeout=60).json()["docs"]
    assert [document.get("_source") for document in documents] == [cases[0]["expect"]["value"], None]
