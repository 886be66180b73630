"""A topic pattern selects the same topics for `peek` and for a Pipe, under either group protocol."""

import json

import pytest

from delivery.trial import PROTOCOLS
from harness import eventually, pipe, unique

SUFFIXES = ["1", "22", "d", "eu", "EU", "eu.x", "eu-x", "w_"]
PATTERNS = {
    r"(\d+|eu)": ["1", "22", "eu"],
    r"(?:eu|us)(?:\.x)?": ["eu", "eu.x"],
    r"(?i)Eu": ["eu", "EU"],
    r"[[:word:]--\d]{2,2000}?": ["eu", "EU", "w_"],
    r"(?<region>\pL+)\b[^.]x|no-such-topic": ["eu-x"],
}


@pytest.fixture(scope="module")
def stem(kafka):
    stem = unique("orders")
    for suffix in SUFFIXES:
        kafka.produce(kafka.topic(name=f"{stem}-{suffix}"), [{"from": suffix}])
    return stem


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
@pytest.mark.parametrize("pattern", PATTERNS, ids=["digits", "group", "flag", "class", "boundary"])
def test_a_pipe_reads_the_topics_that_peek_shows(penstock, kafka, receiver, stem, pattern, protocol):
    entry, expected = f"^{stem}-{pattern}", sorted(PATTERNS[pattern])
    shown = penstock.call("peek", entry, "--kafka", kafka.address).stdout.splitlines()
    assert sorted(json.loads(line)["value"]["from"] for line in shown) == expected

    connection = {"bootstrapServers": kafka.address, "properties": PROTOCOLS[protocol]}
    sidecar = penstock.run(pipe(entry, receiver.url, source={"kafka": connection}), kafka="")

    partitions = eventually(lambda: sidecar.status()["partitions"])
    assert sorted(each["topic"].removeprefix(f"{stem}-") for each in partitions) == expected
    assert sorted(record["from"] for record in receiver.wait_for(len(expected))) == expected
