import pytest
from pool_folder import PoolFolder


@pytest.fixture
def pool(penstock, kafka):
    return PoolFolder(penstock)
