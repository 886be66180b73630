import pytest

from formats.serializers import Serializers


@pytest.fixture(scope="session")
def serializers():
    running = Serializers()
    yield running
    running.close()
