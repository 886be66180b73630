import pytest
from stored import Stored


@pytest.fixture
def stored_for(penstock, kafka, minio, receiver):
    return lambda case: Stored(case, penstock, kafka, minio, receiver)
