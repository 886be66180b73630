"""The examples in the sinks' pages run, with local services in place of their addresses."""

import base64
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from targets.elasticsearch import Index
from targets.sqs import Queue

from harness import Record, installed, secret, unique

DOCS = Path(__file__).parents[2] / "docs"
ORDER = {"id": 7, "country": "ES", "placedAt": "2024-01-01T00:00:00Z"}
SECRETS = [
    secret("partner", token="token"),
    secret("search", **{"api-key": "key"}),
    secret("webhook", current="whsec_" + base64.b64encode(bytes(32)).decode()),
]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def examples(page):
    manifests = [yaml.safe_load(text) for text in blocks(page, "yaml")]
    assert manifests, page
    return pytest.mark.parametrize("example", manifests, ids=lambda manifest: manifest["metadata"]["name"])


def localise(example, kafka):
    """Gives the Pipe a name and topics of its own, with one order. Returns its sink."""
    example["metadata"], spec = {"name": unique("pipe"), "namespace": "test"}, example["spec"]
    spec["source"]["topics"] = [kafka.topic()]
    if "deadLetter" in spec:
        spec["deadLetter"]["topic"] = kafka.topic()
    kafka.produce(spec["source"]["topics"][0], [Record(ORDER, key="7")])
    [sink] = spec["sinks"]
    return sink


@examples("sinks/http.md")
def test_an_http_example_delivers(penstock, kafka, receiver, example):
    http = localise(example, kafka)["http"]
    http["url"] = receiver.url + urlsplit(http["url"]).path
    penstock.run_to_end(example, *SECRETS)
    assert receiver.records() == [ORDER]


@examples("sinks/sqs.md")
def test_an_sqs_example_delivers(penstock, kafka, elasticmq, example):
    queue = Queue(elasticmq, fifo=True)
    localise(example, kafka)["sqs"]["queueUrl"] = queue.url
    penstock.run_to_end(example)
    assert len(queue.messages()) == 1


@examples("sinks/elasticsearch.md")
def test_an_elasticsearch_example_delivers(penstock, kafka, opensearch, example):
    index, search = Index(opensearch), localise(example, kafka)["elasticsearch"]
    search.update(url=opensearch, index=index.name)
    penstock.run_to_end(example, *SECRETS)
    [document] = index.documents().values()
    assert document["@timestamp" if search.get("dataStream") else "placedAt"] == ORDER["placedAt"]


@examples("from-kafka-connect.md")
def test_a_pipe_takes_over_from_a_connector_and_hands_back(penstock, kafka, opensearch, tmp_path, example):
    index, connector, source = Index(opensearch).create(), unique("connect"), example["spec"]["source"]
    localise(example, kafka)["elasticsearch"].update(url=opensearch, index=index.name)
    [topic], source["startFromGroup"] = source["topics"], connector
    kafka.commit(connector, topic, {0: 1})
    kafka.produce(topic, [Record({"n": 1}, key="new")])
    sidecar = penstock.run_to_end(example)
    assert index.documents() == {"new": {"n": 1}}
    assert kafka.committed(connector, topic) == {0: 1}

    [script] = blocks("from-kafka-connect.md", "sh")
    script = script.replace("penstock.shop.orders-to-search", sidecar.group)
    script = script.replace("connect-orders-to-search", connector)
    tool = 'java -XX:TieredStopAtLevel=1 -cp "$JARS" org.apache.kafka.tools.consumer.group.ConsumerGroupCommand'
    env = {**os.environ, "BROKERS": kafka.address, "JARS": str(installed("kafka") / "lib/*")}
    subprocess.run(["sh", "-ec", script.replace("kafka-consumer-groups.sh", tool)], cwd=tmp_path, env=env, check=True)
    assert kafka.committed(connector, topic) == {0: 2}
