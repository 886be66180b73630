import pytest

from delivery.trial import Trial
from harness.link import KafkaLink


@pytest.fixture
def new_trial(penstock, kafka, receiver, request):
    def new_trial(partitions=1, kafka=kafka, **topic):
        trial = Trial(penstock, kafka, receiver, partitions, **topic)
        request.addfinalizer(trial.end_faults)
        return trial

    return new_trial


@pytest.fixture
def trial(new_trial):
    """A trial on one partition."""
    return new_trial()


@pytest.fixture
def kafka_link(kafka):
    link = KafkaLink(kafka.address)
    yield link
    link.cut()
