"""One cluster and one release serve every test. Each test has a namespace, and most run side by side."""

import fcntl
import os

import pytest
from traffic import Traffic

from harness import missing, secret_ref, unique
from harness.cluster import CERTIFICATE_SECONDS, Cluster


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "release" in item.fixturenames:
            # It may first have to wait for other tests to end.
            item.add_marker(pytest.mark.timeout(1500))
        if "alone" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("alone"))


@pytest.fixture(scope="session")
def cluster():
    if "PENSTOCK_TEST_CLUSTER" not in os.environ:
        missing("there is no cluster: use tests/run")
    return Cluster()


@pytest.fixture(scope="session")
def values(kafka, registry):
    login = {"username": secret_ref("registry", "username"), "password": secret_ref("registry", "password")}
    return {
        "connections": {
            "default": {"kafka": {"bootstrapServers": kafka.address}, "registry": {"url": registry.url}},
            # A test puts a server behind each of these.
            "private": {"registry": {"url": "http://private.default.svc.cluster.local", "auth": {"basic": login}}},
            "hanging": {"registry": {"url": "http://hanging.default.svc.cluster.local"}},
        },
        # Every test of a webhook is then a test of renewal too.
        "webhooks": {"certificateLifetime": f"{CERTIFICATE_SECONDS}s"},
    }


@pytest.fixture
def release(cluster, values, request):
    """The installed chart, shared with the other tests unless this one asks to be `alone`."""
    with (cluster.folder / "release.lock").open("a") as use:
        fcntl.flock(use, fcntl.LOCK_EX if "alone" in request.fixturenames else fcntl.LOCK_SH)
        with (cluster.folder / "install.lock").open("a") as installing:
            fcntl.flock(installing, fcntl.LOCK_EX)
            if not (cluster.folder / "installed").exists():
                cluster.install(values)
                (cluster.folder / "installed").touch()
        yield


@pytest.fixture
def alone(cluster, release):
    """For a test that disturbs the operator or the cluster. The chart is installed anew for the next."""
    (cluster.folder / "installed").unlink()


@pytest.fixture
def namespace(cluster, release):
    namespace = cluster.namespace(unique("team"))
    yield namespace
    cluster.call("DELETE", f"api/v1/namespaces/{namespace.name}")


@pytest.fixture
def traffic(kafka, receiver):
    traffic = Traffic(kafka, receiver)
    yield traffic
    traffic.stop()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (namespace := (getattr(item, "funcargs", None) or {}).get("namespace")):
        report.sections.append(("the test's namespace", namespace.describe()))
        report.sections.append(("the operator", namespace.cluster.system.describe()))
    return report
