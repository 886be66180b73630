import pytest
from clouds import Container, GoogleBucket
from lakes import Bucket, Folder, StallingLink


@pytest.fixture
def bucket(minio, tmp_path):
    return Bucket(minio, tmp_path)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "lake")


@pytest.fixture
def container(azurite, tmp_path):
    return Container(azurite, tmp_path)


@pytest.fixture
def google_bucket(minio, serve, tmp_path):
    return GoogleBucket(minio, serve, tmp_path)


@pytest.fixture(
    params=["parquet in bucket", "jsonLines in bucket", "parquet in container", "jsonLines in google_bucket"]
)
def any_bucket(request):
    """Each format, and each cloud."""
    block, store = request.param.split(" in ")
    lake = request.getfixturevalue(store)
    lake.block = block
    return lake


@pytest.fixture(params=["parquet", "jsonLines"])
def any_folder(folder, request):
    folder.block = request.param
    return folder


@pytest.fixture
def stall_at(host, request):
    """Starts links to the store of the test's `any_bucket`, or else of its `bucket`."""
    lake = request.getfixturevalue("any_bucket" if "any_bucket" in request.fixturenames else "bucket")

    def stall_at(sign):
        link = StallingLink(lake.settings["endpoint"], host, sign)
        request.addfinalizer(link.release)
        request.addfinalizer(link.cut)
        return link

    return stall_at
