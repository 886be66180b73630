"""Fixtures for the black-box tests. A service starts when a test first needs it, once for all pytest workers."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import Authority, Kafka, Link, Penstock, Receiver, Registry, free_port, missing, services, unique
from harness.brokers import Brokers, SecureBroker
from harness.debezium import Debezium
from harness.engines import Engines
from harness.postgres import Database, PostgresServer
from harness.process import CACHE, stop_servers

SERVICES_FOLDER = pytest.StashKey[Path]()


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[SERVICES_FOLDER] = Path(config.workerinput["services"])
    else:
        folder = config.stash[SERVICES_FOLDER] = Path(tempfile.mkdtemp(prefix="penstock-services-"))
        folder.chmod(0o711)  # OpenSearch and PostgreSQL may run as another user.
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
        config.add_cleanup(lambda: stop_servers(folder))
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "SERVICE_ACCOUNT"))]:
        del os.environ[name]
    closed_url = f"http://127.0.0.1:{free_port()}"
    os.environ.update(
        services.AWS_ENVIRONMENT | services.other_clouds_environment(closed_url), AWS_ENDPOINT_URL=closed_url
    )


def pytest_configure_node(node):
    node.workerinput["services"] = str(node.config.stash[SERVICES_FOLDER])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sends the tests that share brokers of their own, or Spark, to one worker, which then starts them once."""
    for item in items:
        for fixture in {"secure_kafka", "three_brokers", "engines"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(fixture))


@pytest.fixture(scope="session")
def host():
    """The address that services and receivers bind."""
    return os.environ.get("PENSTOCK_TEST_HOST", "127.0.0.1")


@pytest.fixture(scope="session")
def services_folder(pytestconfig):
    return pytestconfig.stash[SERVICES_FOLDER]


@pytest.fixture(scope="session")
def address_of(services_folder, host):
    """Gives a service's address: from $PENSTOCK_TEST_<NAME>, else from whichever worker starts it first."""

    def address_of(start):
        name = start.__name__
        if given := os.environ.get(f"PENSTOCK_TEST_{name.upper()}"):
            return given
        file = services_folder / f"{name}.address"
        with file.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not file.read_text():
                file.write_text(start(services_folder / name, host))
            return file.read_text()

    return address_of


@pytest.fixture(scope="session")
def kafka(address_of):
    return Kafka(address_of(services.kafka))


@pytest.fixture(scope="session")
def registry(address_of):
    return Registry(address_of(services.registry))


@pytest.fixture(scope="session")
def opensearch(address_of):
    """The URL of OpenSearch."""
    return address_of(services.opensearch)


@pytest.fixture
def postgres(address_of):
    """A new database on the PostgreSQL server that all tests share."""
    return Database(address_of(services.postgres)).create_database()


@pytest.fixture
def debezium(address_of, kafka):
    """A Kafka Connect worker with Debezium. The connectors that the test adds end with it."""

    def debezium(folder, host):
        return Debezium.start(folder, host, kafka.address)

    worker = Debezium(address_of(debezium))
    yield worker
    worker.disconnect()


@pytest.fixture
def start_postgres(services_folder, host, request):
    """Starts PostgresServers, which the test may restart, and which end with it."""

    def start_postgres(**options):
        server = PostgresServer(services_folder / unique("postgres"), host, **options)
        request.addfinalizer(lambda: shutil.rmtree(server.folder))
        request.addfinalizer(lambda: server.stop(crash=True))
        return server

    return start_postgres


@pytest.fixture(scope="session")
def minio(address_of):
    return services.AwsService("s3", address_of(services.minio))


@pytest.fixture(scope="session")
def azurite(address_of):
    """The URL of Azurite's storage account."""
    return address_of(services.azurite)


@pytest.fixture(scope="session")
def elasticmq(address_of):
    return services.AwsService("sqs", address_of(services.elasticmq))


@pytest.fixture(scope="session")
def moto(address_of):
    return services.AwsService("sqs", address_of(services.moto))


@pytest.fixture(scope="session")
def secure_kafka(services_folder, host):
    broker = SecureBroker(services_folder / unique("secure-kafka"), host)
    yield broker
    broker.stop()


@pytest.fixture(scope="session")
def three_brokers(services_folder, host):
    brokers = Brokers(services_folder / unique("three-brokers"), host, count=3)
    yield brokers
    brokers.stop()


@pytest.fixture
def kafka_cluster(three_brokers):
    """Three brokers that the test may kill. Any that an earlier test killed are running again."""
    three_brokers.start()
    return three_brokers


@pytest.fixture(scope="session")
def engines(tmp_path_factory):
    engines = Engines(tmp_path_factory.mktemp("spark"))
    yield engines
    engines.close()


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or missing("chromium is not on the PATH")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def serve(host, request):
    """Starts Receivers, which end with the test."""

    def serve(answer=None, tls=None):
        receiver = Receiver(answer, host, tls)
        request.addfinalizer(receiver.close)
        return receiver

    return serve


@pytest.fixture
def receiver(serve):
    return serve()


@pytest.fixture
def link_to(host, request):
    """Starts Links, which end with the test."""

    def link_to(target):
        link = Link(target, host)
        request.addfinalizer(link.cut)
        return link

    return link_to


@pytest.fixture(scope="session")
def binary():
    target = Path(os.environ.get("CARGO_TARGET_DIR", CACHE / "target"))
    path = Path(os.environ.get("PENSTOCK", target / "debug/penstock")).resolve()
    assert path.is_file(), f"there is no binary at {path}: use tests/run, or set $PENSTOCK"
    return path


@pytest.fixture
def penstock(binary, tmp_path, request):
    """The binary. Its Pipes use the `kafka` and the `registry` that the test asks for."""
    runner = Penstock(binary, tmp_path)
    if "kafka" in request.fixturenames:
        runner.kafka = request.getfixturevalue("kafka").address
    if "registry" in request.fixturenames:
        runner.registry = request.getfixturevalue("registry").url
    yield runner
    runner.close()
    assert not any("panicked at" in sidecar.log for sidecar in runner.sidecars), "a sidecar panicked"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds the end of each sidecar's log to a failure's report."""
    report = yield
    if report.failed and (runner := (getattr(item, "funcargs", None) or {}).get("penstock")):
        for number, sidecar in enumerate(getattr(runner, "sidecars", [])):
            report.sections.append((f"log of sidecar {number}", sidecar.log[-4000:]))
    return report
