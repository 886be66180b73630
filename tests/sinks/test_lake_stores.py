"""Credentials, certificates, encryption and refusals, on each store that a lake can be in."""

import base64
import itertools
import json
import re
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from clouds import account_sas, forward
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from lake_runs import Run
from lakes import Bucket
from targets.sqs import Queue

from harness import Authority, Reply, eventually, pipe, secret, secret_ref, throughout
from harness.services import KMS_KEY


def origin(url):
    return f"http://{urlsplit(url).netloc}"


@pytest.fixture
def run_on(penstock, kafka):
    """Gives a topic with some records, and a function that starts its Pipe."""

    def run_on(lake):
        run = Run(penstock, kafka, lake)
        run.produce(10)

        def start(*beside, env=None, **settings):
            manifest = pipe(run.topic, lake.sink(maxFileAge="200ms", **settings))
            return penstock.run(manifest, *beside, group=run.group, until_end=True, env=env)

        return run, start

    return run_on


@pytest.fixture
def front_of(serve):
    """Puts a Receiver in front of a lake's store. `answer` gets each request, and a function that passes it on."""

    def front_of(lake, answer=lambda _, pass_on: pass_on(), tls=None):
        store = lake.settings["endpoint"]
        front = serve(lambda request: answer(request, lambda: forward(request, origin(store))), tls)
        lake.settings["endpoint"] = front.url + urlsplit(store).path
        return front

    return front_of


def test_a_private_ca_is_trusted_only_if_it_is_given(run_on, any_bucket, front_of, authority, tmp_path):
    front_of(any_bucket, tls=authority.server_context())
    run, start = run_on(any_bucket)
    tls = {"ca": secret_ref("store", "ca")}
    stranger = secret("store", ca=Authority(tmp_path / "stranger").certificate.read_text())

    for sidecar in (lambda: start(), lambda: start(stranger, tls=tls)):
        sidecar = sidecar()
        assert f"{any_bucket.block}.tls.ca" in sidecar.stuck("Misconfiguration", reason="SinkTlsFailed")["fix"]
        run.kill(sidecar)
    start(secret("store", ca=authority.certificate.read_text()), tls=tls).finish()

    any_bucket.assert_holds_once(run.records)


def test_sqs_takes_a_private_ca_and_shows_a_certificate(penstock, kafka, elasticmq, serve, authority):
    queue, topic, identity = Queue(elasticmq, fifo=False), kafka.topic(), authority.issue("pipe")
    front = serve(lambda request: forward(request, elasticmq.url), authority.server_context(mutual=True))
    kafka.produce(topic, [{"n": 1}])
    sqs = {"queueUrl": queue.url, "endpoint": front.url}

    sidecar = penstock.run(pipe(topic, {"name": "out", "sqs": sqs}))
    assert "sqs.tls.ca" in sidecar.stuck("Misconfiguration", reason="SinkTlsFailed")["fix"]
    files = {"ca": authority.certificate, "certificate": identity.certificate, "key": identity.key}
    manifest = pipe(topic, {"name": "out", "sqs": sqs | {"tls": {name: secret_ref("tls", name) for name in files}}})
    penstock.run(manifest, secret("tls", **dict.fromkeys(files, "no PEM")), group=f"{topic}-2").stuck(
        reason="SecretInvalid"
    )
    assert not front.requests
    for waiting in penstock.sidecars:
        waiting.kill()
    texts = {name: file.read_text() for name, file in files.items()}
    penstock.run_to_end(manifest, secret("tls", **texts), group=topic)

    [message] = queue.messages()
    assert json.loads(message["Body"]) == {"n": 1}


def test_a_bucket_with_object_lock_gets_its_checksums(run_on, minio, front_of, tmp_path):
    bucket = Bucket(minio, tmp_path, ObjectLockEnabledForBucket=True)
    lock = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}}
    minio.client.put_object_lock_configuration(Bucket=bucket.name, ObjectLockConfiguration=lock)

    # Amazon demands a checksum for such a bucket. MinIO does not, but it verifies one.
    def demand_a_checksum(request, pass_on):
        if request.body and "x-amz-checksum-sha256" not in request.headers:
            return Reply(400, b"<Error><Code>InvalidRequest</Code><Message>Content-MD5 is required</Message></Error>")
        return pass_on()

    front = front_of(bucket, demand_a_checksum)
    run, start = run_on(bucket)
    start().finish()

    bucket.assert_holds_once(run.records)
    assert 400 in [request.status for request in front.requests]
    stored = minio.client.head_object(Bucket=bucket.name, Key=f"a/prefix/{bucket.files()[0]}")
    assert stored["ObjectLockMode"] == "GOVERNANCE"


def test_a_service_that_asks_for_no_checksum_gets_none(run_on, bucket, front_of):
    front = front_of(bucket)
    run_on(bucket)[1]().finish()
    assert bucket.published() and not any("x-amz-checksum-sha256" in it.headers for it in front.requests)


def test_a_kms_key_encrypts_the_published_files(run_on, bucket):
    run, start = run_on(bucket)
    sidecar = start(kmsKey="no-such-key")
    assert "parquet.kmsKey" in sidecar.stuck("Misconfiguration", reason="SinkKeyUnusable")["fix"]
    run.kill(sidecar)

    start(kmsKey=KMS_KEY).finish()

    bucket.assert_holds_once(run.records)
    for name in bucket.files():
        stored = bucket.client.head_object(Bucket=bucket.name, Key=f"a/prefix/{name}")
        assert stored["ServerSideEncryption"] == "aws:kms" and stored["SSEKMSKeyId"].endswith(KMS_KEY)


def test_a_google_service_account_signs_its_requests(run_on, google_bucket):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"private_key": pem.decode(), "private_key_id": "1", "client_email": "pipe@shop.example"}
    run, start = run_on(google_bucket)

    sidecar = start(env={"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account | {"private_key": "hunter2"})})
    cause = sidecar.stuck("Misconfiguration", reason="CloudCredentialsMissing")
    assert "GOOGLE_SERVICE_ACCOUNT_KEY" in cause["fix"] and "hunter2" not in sidecar.log
    run.kill(sidecar)
    start(env={"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account)}).finish()

    google_bucket.assert_holds_once(run.records)
    for token in {request.headers["Authorization"].removeprefix("Bearer ") for request in google_bucket.front.requests}:
        signed, signature = token.rsplit(".", 1)
        signature = base64.urlsafe_b64decode(signature + "==")
        key.public_key().verify(signature, signed.encode(), padding.PKCS1v15(), hashes.SHA256())


def test_azure_workload_identity_exchanges_the_pods_token(run_on, container, serve, tmp_path):
    (tmp_path / "token").write_text("the-pods-token")
    issuer, store = serve(lambda _: Reply(400, {"error": "invalid_client"})), serve(lambda _: 403)
    env = {
        "AZURE_CREDENTIAL_TYPE": "workload_identity",
        "AZURE_AUTHORITY_HOST": issuer.url,
        "AZURE_TENANT_ID": "tenant",
        "AZURE_CLIENT_ID": "client",
        "AZURE_FEDERATED_TOKEN_FILE": str(tmp_path / "token"),
    }
    # Azurite takes a bearer token only over TLS and from Microsoft's own issuers, so a Receiver is the store here.
    sidecar = run_on(container)[1](endpoint=store.url, env=env)
    assert "workload identity" in sidecar.stuck("Misconfiguration", reason="CloudCredentialsMissing")["fix"]
    assert not store.requests

    issuer.answer = lambda _: Reply(200, {"access_token": "for-storage", "expires_in": 3600})
    sidecar.stuck("Misconfiguration", "Azure credentials", reason="SinkForbidden")

    assert issuer.requests[0].path == "/tenant/oauth2/v2.0/token"
    assert parse_qs(issuer.requests[0].text)["client_assertion"] == ["the-pods-token"]
    assert store.requests[0].headers["Authorization"] == "Bearer for-storage"
    assert "the-pods-token" not in sidecar.log and "for-storage" not in sidecar.log


def test_an_azure_sas_must_allow_deleting(run_on, container, azurite, front_of):
    # Azurite fails on a batch that has a SAS, so its one deletion is sent alone.
    def unbatch(request, pass_on):
        if "comp=batch" not in request.path:
            return pass_on()
        status = requests.delete(origin(azurite) + re.search(r"DELETE (\S+)", request.text)[1], timeout=60).status_code
        part = f"Content-Type: application/http\r\nContent-ID: 0\r\n\r\nHTTP/1.1 {status} Status\r\n\r\n"
        return Reply(202, f"--b\r\n{part}\r\n--b--".encode(), {"Content-Type": "multipart/mixed; boundary=b"})

    front_of(container, unbatch)
    run, start = run_on(container)
    env = {"AZURE_CREDENTIAL_TYPE": "sas_token", "AZURE_STORAGE_SAS_TOKEN": account_sas("rwlc")}
    sidecar = start(env=env)
    assert "delete" in sidecar.stuck("Misconfiguration", reason="SinkForbidden")["fix"]
    assert "sig=" not in sidecar.log
    run.kill(sidecar)

    start(env=env | {"AZURE_STORAGE_SAS_TOKEN": account_sas()}).finish()

    container.assert_holds_once(run.records)


def test_a_missing_account_or_container_holds_the_pipe(run_on, container):
    run, start = run_on(container)
    container.call("DELETE", query="restype=container")
    sidecar = start(account=None)
    assert sidecar.stuck("Misconfiguration", "storage account")["fix"] == "set parquet.account"
    run.kill(sidecar)

    sidecar = start()
    assert "create the container" in sidecar.stuck("Misconfiguration", reason="SinkNotFound")["fix"]
    assert run.committed() == 0
    container.create()
    sidecar.finish()

    container.assert_holds_once(run.records)


def test_a_staged_blob_is_kept_until_azure_has_finished_copying_it(run_on, container, front_of):
    status = "pending"

    def copy_slowly(request, pass_on):
        reply = pass_on()
        if "x-ms-copy-status" in reply.headers:
            return replace(reply, headers={**reply.headers, "x-ms-copy-status": status})
        return reply

    front = front_of(container, copy_slowly)
    run, start = run_on(container)
    sidecar = start()

    def staged():
        return sum(name.endswith(".staged") for name in container.files())

    eventually(lambda: sum(request.method == "HEAD" for request in front.requests) > 4)
    assert (staged(), run.committed()) == (2, 0)
    status = "failed"
    sidecar.stuck("Outage", "has not finished a copy")
    throughout(0.5, lambda: (staged(), run.committed()) == (2, 0))
    status = "success"
    sidecar.finish()

    container.assert_holds_once(run.records)


@pytest.mark.parametrize(
    ("names_per_page", "tokens"),
    [(500, itertools.count), (0, itertools.count), (1, lambda: itertools.repeat(1))],
    ids=["ever more names", "empty pages", "the same page"],
)
def test_a_listing_with_no_end_holds_the_pipe_in_little_memory(run_on, bucket, serve, names_per_page, tokens):
    tokens, idle = tokens(), []

    def list_for_ever(request):
        idle.append(idle[0] if idle else eventually(lambda: sidecar).peak_memory_mib())
        prefix, token = parse_qs(urlsplit(request.path).query)["prefix"][0], next(tokens)
        names = (
            f"<CommonPrefixes><Prefix>{prefix}{token}-{n:0900}/</Prefix></CommonPrefixes>"
            for n in range(names_per_page)
        )
        page = f"{''.join(names)}<NextContinuationToken>{token}</NextContinuationToken>"
        return Reply(200, f"<ListBucketResult>{page}</ListBucketResult>".encode())

    sidecar = None
    run, start = run_on(bucket)
    sidecar = start(endpoint=serve(list_for_ever).url)

    sidecar.stuck("Misconfiguration", "a listing that does not end")
    assert sidecar.peak_memory_mib() - idle[0] < 48 and run.committed() == 0


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"url": "abfss://lake@shop.dfs.core.windows.net/x"}, "jsonLines.url: write az://container/prefix"),
        ({"url": "gs://lake", "kmsKey": "alias/lake"}, "jsonLines.kmsKey: is for an s3:// URL"),
        ({"url": "s3://lake", "account": "shop"}, "jsonLines.account: is for an az:// URL"),
        ({"url": "az://lake", "account": "evil.example/"}, "jsonLines.account: must be a storage account's name"),
        ({"url": "s3://lake", "kmsKey": "a\r\nb: c"}, "jsonLines.kmsKey: must be a key's id"),
        ({"url": "s3://lake", "tls": {"ca": secret_ref("a", "b")}}, "jsonLines.tls: needs an https:// `endpoint`"),
        ({"url": "s3://lake", "pathExpresion": "topic"}, "pathExpresion"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(penstock, settings, problem):
    result = penstock.call("render", penstock.write(pipe("orders", {"name": "lake", "jsonLines": settings})))
    assert result.returncode != 0 and problem in result.stderr, result.stderr
