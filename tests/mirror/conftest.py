import pytest
from change_events import SearchIndex


@pytest.fixture
def index(opensearch):
    return SearchIndex(opensearch)


@pytest.fixture
def topic(kafka):
    return kafka.topic()


@pytest.fixture
def dead(kafka):
    return kafka.topic()


@pytest.fixture
def redrive(penstock, kafka):
    """Returns the lines that a successful redrive prints."""

    def redrive(manifest):
        result = penstock.call("redrive", penstock.write(manifest), "--kafka", kafka.address)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.splitlines()

    return redrive
