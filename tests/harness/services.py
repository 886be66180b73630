"""Starts each service in a folder of its own, bound to `host`, and returns its address once it answers."""

import base64
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import requests

from harness.brokers import Brokers
from harness.postgres import PostgresServer
from harness.process import QUICK_JVM, Server, free_port, installed, java, link_or_copy

# Every AWS client that a test starts inherits these, so none looks for real credentials or a real endpoint.
AWS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "penstock-test",
    "AWS_SECRET_ACCESS_KEY": "penstock-test-secret",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}

AZURE_ACCOUNT, AZURE_KEY = "penstocktest", base64.b64encode(b"penstock-test-secret").decode()
KMS_KEY = "penstock-test-key"


def other_clouds_environment(closed_url: str) -> dict[str, str]:
    """The same for Azure and Google. Their clients ask instance metadata only if they are given no credentials."""
    account = {"private_key": "", "private_key_id": "", "client_email": "", "disable_oauth": True}
    return {
        "AZURE_CREDENTIAL_TYPE": "access_key",  # Without a key it then fails, and tries nothing else.
        "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY,
        "AZURE_STORAGE_ENDPOINT": closed_url,
        "AZURE_AUTHORITY_HOST": closed_url,
        "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account),
        "GOOGLE_BASE_URL": closed_url,
    }


class AwsService:
    """`client` is boto3's. `env` points any other AWS client at the same place."""

    def __init__(self, api: str, url: str) -> None:
        import boto3  # Slow to import, and most tests do without it.

        self.url = url
        self.env = {"AWS_ENDPOINT_URL": url}
        self.client: Any = boto3.client(api, endpoint_url=url)


def kafka(folder: Path, host: str) -> str:
    return Brokers(folder, host).address


def registry(folder: Path, host: str) -> str:
    port, jar = free_port(host), installed("registry") / "target/registry-1-runner.jar"
    options = [f"-Dquarkus.http.host={host}", f"-Dquarkus.http.port={port}", "-Dquarkus.log.level=WARN"]
    # Its embedded database fails registrations that overlap.
    options += ["-Dquarkus.thread-pool.core-threads=1", "-Dquarkus.thread-pool.max-threads=1"]
    server = Server(folder, java("512m", *options, "-jar", jar))
    return _answering(server, f"http://{host}:{port}/apis/ccompat/v6", "/subjects")


def elasticmq(folder: Path, host: str) -> str:
    port = free_port(host)
    settings = {
        "node-address.host": host,
        "node-address.port": port,
        "rest-sqs.bind-hostname": host,
        "rest-sqs.bind-port": port,
        "rest-stats.enabled": "false",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    server = Server(
        folder, java("256m", *options, "-cp", installed("elasticmq") / "lib/*", "org.elasticmq.server.Main")
    )
    return _answering(server, f"http://{host}:{port}", "/?Action=ListQueues")


def moto(folder: Path, host: str) -> str:
    port = free_port(host)
    server = Server(folder, [sys.executable, "-m", "moto.server", "--host", host, "--port", str(port)])
    return _answering(server, f"http://{host}:{port}", "/moto-api/data.json")


def minio(folder: Path, host: str) -> str:
    address = f"{host}:{free_port(host)}"
    env = {
        "MINIO_ROOT_USER": AWS_ENVIRONMENT["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": AWS_ENVIRONMENT["AWS_SECRET_ACCESS_KEY"],
        "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(bytes(32)).decode()}",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command: list[str | Path] = [installed("minio") / "bin/minio", "server", "--address", address]
    server = Server(folder, [*command, "--certs-dir", folder / "certs", folder / "data"], env)
    return _answering(server, f"http://{address}", "/minio/health/cluster")


def postgres(folder: Path, host: str) -> str:
    return PostgresServer(folder, host).url


def azurite(folder: Path, host: str) -> str:
    """The address includes the account."""
    port, program = free_port(host), installed("azurite") / "node_modules/.bin/azurite-blob"
    options = ["--inMemoryPersistence", "--disableTelemetry", "--disableProductStyleUrl", "--skipApiVersionCheck"]
    command: list[str | Path] = [program, "--blobHost", host, "--blobPort", str(port), "--silent", *options]
    server = Server(folder, command, {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"})
    url = f"http://{host}:{port}/{AZURE_ACCOUNT}"
    server.wait_until(lambda: requests.get(url, timeout=60).status_code)
    return url


def opensearch(folder: Path, host: str) -> str:
    prefix, port = installed("opensearch"), free_port(host)
    # OpenSearch refuses to run as root, and another user cannot read root's cache: it gets its own tree.
    home, jvm = folder / "home", folder / "prefix/lib/jvm"
    shutil.copytree(prefix / "lib", jvm.parent, symlinks=True, copy_function=link_or_copy)
    skipped = shutil.ignore_patterns("config", "data", "logs", "plugins")
    shutil.copytree(prefix / "libexec/opensearch", home, copy_function=link_or_copy, ignore=skipped)
    shutil.copytree(prefix / "libexec/opensearch/config", home / "config")
    (home / "config/jvm.options").write_text(_without_collector((home / "config/jvm.options").read_text()))
    writable = [home / name for name in ("config", "data", "logs", "plugins", "extensions", "tmp")]
    for path in writable:
        path.mkdir(exist_ok=True)
    as_user = []
    if os.geteuid() == 0:
        as_user = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
        for path in [*writable, *(home / "config").rglob("*")]:
            shutil.chown(path, "nobody")
    settings = {
        "discovery.type": "single-node",
        "network.host": host,
        "http.port": port,
        "transport.port": free_port(host),
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }
    env = {
        "OPENSEARCH_JAVA_HOME": str(jvm),
        "OPENSEARCH_JAVA_OPTS": " ".join(["-Xms512m", "-Xmx512m", *QUICK_JVM]),
        "OPENSEARCH_TMPDIR": str(home / "tmp"),
    }
    options = [f"-E{name}={value}" for name, value in settings.items()]
    server = Server(folder, [*as_user, home / "bin/opensearch", *options], env)
    return _answering(server, f"http://{host}:{port}", "/_cluster/health?wait_for_status=yellow")


def _without_collector(jvm_options: str) -> str:
    return jvm_options.replace("-XX:+UseG1GC", "-XX:-UseG1GC")


def _answering(server: Server, url: str, path: str) -> str:
    server.wait_until(lambda: requests.get(url + path, timeout=60).ok)
    return url
