"""Every way of reaching Kafka, against real brokers."""

import base64
import json
import re
import time
from pathlib import Path

import pytest

from harness import Record, Reply, eventually, free_port, pipe, unique


@pytest.fixture(scope="module")
def topic(secure_kafka):
    name = secure_kafka.topic()
    secure_kafka.produce(name, [{"n": 1}, b"not json"])
    return name


def unsigned_jwt(seconds):
    parts = ({"alg": "none"}, {"sub": "penstock", "iat": int(time.time()) - 1, "exp": int(time.time()) + seconds})
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts) + "."


def grant(_request):
    return Reply(200, {"access_token": unsigned_jwt(600), "expires_in": 600})


def block(way, broker, mounted, token_url="", password=""):
    tls, login = mounted.tls(broker.authority), mounted.login(broker.username, password or broker.password + "\n")
    match way:
        case "tls":
            return {"bootstrapServers": broker.tls, "tls": tls}
        case "mutual":
            identity = broker.authority.issue("client")
            return {"bootstrapServers": broker.mutual_tls, "tls": mounted.tls(broker.authority, identity)}
        case "no-tls":
            return {"bootstrapServers": broker.sasl_plaintext, "tls": {"enabled": False}, "auth": {"plain": login}}
    auth = {way: mounted.oauth(token_url) if way == "oauth" else login}
    return {"bootstrapServers": broker.sasl_tls, "tls": tls, "auth": auth}


def reasons(sidecar):
    return [cause["reason"] for cause in sidecar.status()["stuck"]]


@pytest.mark.parametrize("way", ["tls", "mutual", "plain", "no-tls", "scramSha256", "scramSha512", "oauth"])
def test_a_pipe_reads_commits_and_writes_dead_letters(penstock, secure_kafka, topic, receiver, serve, mounted, way):
    if way in ("mutual", "scramSha512"):
        mounted.save_as_windows_does()
    dead, source = secure_kafka.topic(), {"kafka": block(way, secure_kafka, mounted, serve(grant).url)}
    manifest = pipe(topic, receiver.url, source=source, deadLetter={"topic": dead})
    sidecar = penstock.run_to_end(manifest, arguments=[*mounted.arguments, "--verbose"])
    assert receiver.records() == [{"n": 1}]
    assert [letter.value for letter in secure_kafka.read(dead)] == [b"not json"]
    assert secure_kafka.committed(sidecar.group, topic) == {0: 2}
    assert not any(secret in sidecar.log for secret in (secure_kafka.password, "PRIVATE KEY", "eyJ"))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("password", "refused the credentials; check kafka.auth"),
        ("token refused", "check the client and scope in kafka.auth.oauth"),
        ("another ca", "not trusted, or is for another name; check kafka.tls.ca"),
        ("ca is not pem", "kafka.tls.ca"),
        ("no certificate", "kafka.tls.certificate"),
        ("no tls", "or set kafka.tls"),
        ("needless tls", "set kafka.tls.enabled to false"),
        ("no auth", "or set kafka.auth"),
    ],
)
def test_a_mistake_is_named_with_its_setting(
    secure_kafka, topic, serve, mounted, authority, peek_through, mistake, words
):
    broker = secure_kafka
    kafka = {
        "password": lambda: block("scramSha512", broker, mounted, password="wrong-password"),
        "token refused": lambda: block("oauth", broker, mounted, serve(lambda _: Reply(401, b"wrong-password")).url),
        "another ca": lambda: {"bootstrapServers": broker.tls, "tls": mounted.tls(authority)},
        "ca is not pem": lambda: {"bootstrapServers": broker.tls, "tls": {"ca": mounted("ca", "wrong-password")}},
        "no certificate": lambda: {"bootstrapServers": broker.mutual_tls, "tls": mounted.tls(broker.authority)},
        "no tls": lambda: {"bootstrapServers": broker.tls},
        "needless tls": lambda: {"bootstrapServers": broker.address, "tls": mounted.tls(broker.authority)},
        "no auth": lambda: {"bootstrapServers": broker.sasl_plaintext},
    }[mistake]()
    result = peek_through(topic, kafka=kafka)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1), result.stderr
    assert words in result.stderr and "wrong-password" not in result.stderr


def test_a_corrected_password_reaches_the_running_pipe(penstock, secure_kafka, topic, receiver, mounted):
    dead, source = secure_kafka.topic(), {"kafka": block("scramSha256", secure_kafka, mounted, password="outdated")}
    manifest = pipe(topic, receiver.url, source=source, deadLetter={"topic": dead})
    sidecar = penstock.run(manifest, arguments=mounted.arguments, until_end=True)
    eventually(lambda: reasons(sidecar) == ["KafkaUnauthorized"])
    mounted("password", secure_kafka.password)
    sidecar.finish()
    assert receiver.records() == [{"n": 1}] and len(secure_kafka.read(dead)) == 1


def test_a_kafka_sink_writes_to_another_cluster_with_its_own_credentials(penstock, kafka, secure_kafka, mounted):
    """The topic has one name in both clusters, which is no loop."""
    name = secure_kafka.topic(name=kafka.topic())
    kafka.produce(name, [Record({"n": 1}, key="k")])
    sink = {"name": "copy", "kafka": {"topic": name, "kafka": block("scramSha512", secure_kafka, mounted)}}
    penstock.run_to_end(pipe(name, sink), arguments=mounted.arguments)
    assert [(record.key, record.json()) for record in secure_kafka.read(name)] == [(b"k", {"n": 1})]
    assert kafka.ends(name) == {0: 1}


def test_msk_iam_offers_the_broker_a_token(secure_kafka, topic, mounted, peek_through):
    """Only Amazon's brokers can take the token, so this one gets as far as refusing it."""
    kafka = {**block("plain", secure_kafka, mounted), "auth": {"aws": {"region": "eu-west-1"}}}
    assert "refused the credentials" in peek_through(topic, kafka=kafka).stderr


def test_every_compression_codec_is_read(penstock, kafka):
    topic, codecs = kafka.topic(), ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        kafka.produce(topic, [{"text": codec * 500}], kafka.producer({"compression.type": codec}))
    lines = penstock.call("peek", topic, "--kafka", kafka.address).stdout.splitlines()
    assert [json.loads(line)["value"] for line in lines] == [{"text": codec * 500} for codec in codecs]


def test_a_dead_letter_topic_is_not_created_but_is_used_once_it_exists(penstock, kafka, receiver):
    topic, dead = kafka.topic(), unique("dead")
    kafka.produce(topic, [Record(b"not json")])
    sidecar = penstock.run(pipe(topic, receiver.url, deadLetter={"topic": dead}), until_end=True)
    eventually(lambda: "DeadLetterFailed" in reasons(sidecar))
    kafka.topic(name=dead)
    sidecar.finish()
    assert len(kafka.read(dead)) == 1


def test_dead_letters_that_fit_their_topic_only_one_by_one_are_all_written(penstock, kafka, receiver):
    topic, dead = kafka.topic(), kafka.topic(config={"max.message.bytes": "2000"})
    values = [unique().encode() + bytes(range(256)) * 4 for _ in range(20)]
    kafka.produce(topic, [Record(value, key="same") for value in values])
    source = {"kafka": {"bootstrapServers": kafka.address, "properties": {"compression.type": "none"}}}
    penstock.run_to_end(pipe(topic, receiver.url, source=source, deadLetter={"topic": dead}), kafka="")
    assert {letter.value for letter in kafka.read(dead)} == set(values)


def test_a_broker_that_is_not_there_is_one_line(penstock):
    address = f"127.0.0.1:{free_port()}"
    result = penstock.call("peek", "orders", "--kafka", address)
    assert (result.returncode, result.stderr) == (2, f"error: cannot reach Kafka at {address}: connection refused\n")


def test_the_pages_example_is_valid_and_asks_for_its_secrets(penstock, tmp_path):
    page, values = Path(__file__).parents[2] / "docs/connections.md", tmp_path / "values.yaml"
    values.write_text(re.search(r"```yaml\n(.*?)```", page.read_text(), re.S)[1])
    result = penstock.call("peek", "orders", "--connections", values)
    assert result.returncode == 2 and "key ca.crt of Secret kafka is missing" in result.stderr
