import pytest
from lakes import Bucket, Folder, StallingLink


@pytest.fixture
def bucket(minio, tmp_path):
    return Bucket(minio, tmp_path)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "lake")


@pytest.fixture
def stall_at(minio, host, request):
    def stall_at(sign):
        link = StallingLink(minio.url, host, sign)
        request.addfinalizer(link.release)
        request.addfinalizer(link.cut)
        return link

    return stall_at
