import functools

import pytest

from harness.ingests import Ingest, ingest


@pytest.fixture
def start(penstock):
    return functools.partial(Ingest, penstock)


@pytest.fixture
def topic(kafka):
    return kafka.topic()


@pytest.fixture
def plain(start, topic):
    """An anonymous Ingest that writes plain JSON to `topic`."""
    return start(ingest(topic))


@pytest.fixture
def written(kafka, topic):
    """Gives the values in `topic`."""
    return lambda: [record.json() for record in kafka.read(topic)]
