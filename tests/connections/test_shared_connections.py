"""Names and CAs that are no Secrets, and a Pipe's own login on the chart's connection."""

import re
from pathlib import Path

import pytest
import yaml

from connections.test_kafka_connections import grant
from harness import Record, Reply, eventually, pipe, secret, secret_ref
from harness.link import KafkaLink

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return [yaml.safe_load(text) for text in re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.S)]


def config_map(name, data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def connection(penstock, **blocks):
    return ["--connections", str(penstock.write({"connections": {"default": blocks}}))]


@pytest.mark.parametrize("way", ["SCRAM, and a CA in plain", "a certificate, and a CA from a ConfigMap"])
def test_the_strimzi_page(penstock, secure_kafka, receiver, way):
    values, from_config_map, _user, manifest, mutual = examples("strimzi.md")
    kafka, ca = values["connections"]["default"]["kafka"], secure_kafka.authority.certificate.read_text()
    topic, dead, identity = secure_kafka.topic(), secure_kafka.topic(), secure_kafka.authority.issue("shop-orders")
    spec = manifest["spec"]
    spec["source"]["topics"], spec["deadLetter"]["topic"], spec["sinks"][0]["http"]["url"] = [topic], dead, receiver.url
    if "SCRAM" in way:
        kafka["bootstrapServers"], kafka["tls"]["ca"]["value"] = secure_kafka.sasl_tls, ca
        spec["source"]["kafka"]["auth"]["scramSha512"]["username"]["value"] = secure_kafka.username
        keys = {"password": secure_kafka.password, "sasl.jaas.config": "unused"}
    else:
        kafka["bootstrapServers"], kafka["tls"], spec["source"]["kafka"] = (
            secure_kafka.mutual_tls,
            from_config_map,
            mutual,
        )
        keys = {"user.crt": identity.certificate.read_text(), "user.key": identity.key.read_text()}
    login = secret("shop-orders", **keys) | {"metadata": {"name": "shop-orders"}}
    secure_kafka.produce(topic, [{"n": 1}, b"bad"])

    beside = [login, config_map("kafka-ca", {"ca.crt": ca})]
    penstock.run_to_end(manifest, *beside, arguments=connection(penstock, kafka=kafka))

    assert (receiver.records(), secure_kafka.ends(dead)) == ([{"n": 1}], {0: 1})


def test_a_pipes_own_login_takes_the_place_of_the_connections(penstock, secure_kafka, receiver, serve):
    """The connection's Secret does not exist here, and its token endpoint is never asked."""
    topic, tokens = secure_kafka.topic(), serve()
    secure_kafka.produce(topic, [1])
    oauth = {"tokenUrl": tokens.url, "clientId": {"value": "a"}, "clientSecret": secret_ref("platform", "secret")}
    shared = {"bootstrapServers": secure_kafka.sasl_plaintext, "tls": {"enabled": False}, "auth": {"oauth": oauth}}
    source = examples("connections.md")[1]["source"] | {"topics": [topic]}
    source["kafka"]["auth"]["scramSha512"]["username"] = {"configMapKeyRef": {"name": "billing", "key": "password"}}
    # A Secret and a ConfigMap of one name and key are two things.
    beside = [
        secret("billing", password=secure_kafka.password),
        config_map("billing", {"password": secure_kafka.username}),
    ]

    penstock.run_to_end(pipe(topic, receiver.url, source=source), *beside, arguments=connection(penstock, kafka=shared))

    assert (receiver.records(), tokens.requests) == ([1], [])


def test_a_pipes_own_login_goes_to_the_connections_registry_and_not_to_a_flags(penstock, kafka, receiver, serve):
    shared, flagged, topic = *(serve(lambda _: Reply(200, {"schema": '"int"'})) for _ in range(2)), kafka.topic()
    kafka.produce(topic, [b"\0\0\0\0\1\x0e"])
    registry = {"url": shared.url, "auth": {"bearer": {"token": secret_ref("tokens", "shared")}}, "headers": {"a": "1"}}
    own = {"registry": {"auth": {"bearer": {"token": secret_ref("tokens", "own")}}, "headers": {"b": "2"}}}
    for flag in ("", flagged.url):
        manifest, tokens = pipe(topic, receiver.url, source=own), secret("tokens", shared="shared", own="own")
        penstock.run_to_end(manifest, tokens, registry=flag, arguments=connection(penstock, registry=registry))

    def sent(server):
        return {tuple(map(request.headers.get, ["Authorization", "a", "b"])) for request in server.requests}

    assert receiver.records() == [7, 7]
    assert (sent(shared), sent(flagged)) == ({("Bearer own", "1", "2")}, {(None, None, None)})


def test_a_mounted_config_map_is_waited_for(penstock, kafka, serve, authority, tmp_path):
    topic, receiver, folder = (
        kafka.topic(),
        serve(tls=authority.server_context()),
        tmp_path / "mounted/_configmaps/trust",
    )
    kafka.produce(topic, [1])
    folder.mkdir(parents=True)
    (folder / "bundle.pem").write_text(authority.certificate.read_text())
    http = {"url": receiver.url, "tls": {"ca": {"configMapKeyRef": {"name": "trust", "key": "ca.crt"}}}}
    sidecar = penstock.run(
        pipe(topic, {"name": "out", "http": http}), arguments=["--secrets-dir", str(folder.parents[1])]
    )

    sidecar.stuck(
        reason="SecretMissing", about="of ConfigMap trust is missing or is not text (its keys are bundle.pem)"
    )
    (folder / "bundle.pem").rename(folder / "ca.crt")
    assert receiver.wait_for(1) == [1]


def test_consumers_and_producers_send_sasl_extensions_with_every_token(penstock, secure_kafka, receiver, serve, host):
    topic, dead, link = secure_kafka.topic(), secure_kafka.topic(), KafkaLink(secure_kafka.sasl_plaintext, host)
    tokens, logins = serve(lambda request: Reply(200, grant(request).body | {"expires_in": 2})), []
    link.allow = lambda _, frame: (b"auth=Bearer" in frame and logins.append(frame)) or True
    auth = examples("connections.md")[3]["auth"]
    auth["oauth"]["tokenUrl"] = tokens.url
    source = {"kafka": {"bootstrapServers": link.address, "tls": {"enabled": False}, "auth": auth}}
    penstock.run(pipe(topic, receiver.url, source=source, deadLetter={"topic": dead}), secret("login", secret="s"))

    secure_kafka.produce(topic, [Record(b"bad")])
    secure_kafka.wait_for(dead, 1)
    # Both clients must connect again, with tokens other than their first.
    asked = len(tokens.requests)
    eventually(lambda: len(tokens.requests) > asked + 3)
    link.cut()
    link.mend()
    secure_kafka.produce(topic, [Record(b"bad")])
    secure_kafka.wait_for(dead, 2)
    link.cut()

    assert len(logins) >= 4
    assert all(b"\1logicalCluster=lkc-a1b2c3\1" in it and b"\1identityPoolId=pool-d4e5\1" in it for it in logins)


PASSWORD = secret_ref("login", "password")


def plain(username, password=PASSWORD):
    return {"kafka": {"auth": {"plain": {"username": username, "password": password}}}}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (plain(secret_ref("login", "username")), "(its keys are password, sasl.jaas.config)"),
        (plain(secret_ref("logins", "username")), "(the Secrets are login)"),
        ({"connection": "staging"}, "(the connections are default)"),
        (plain("me"), "expected a map with `value`, `configMapKeyRef` or `secretKeyRef`"),
        (plain({"value": "me"} | PASSWORD), "username: set only one of `value`, `secretKeyRef`"),
        (plain({"value": "me"}, {"value": "hunter2"}), "password.value: unknown field"),
        (plain({"value": "me"}, {"configMapKeyRef": {"name": "a", "key": "b"}}), "`secretKeyRef` is required"),
        (plain({"configMapKeyRef": {"name": "..", "key": "b"}}), "configMapKeyRef.name: must be"),
        ({"kafka": {"bootstrapServers": ""}}, "bootstrapServers: the address must not be empty"),
        ({"kafka": {"tls": {"ca": {"value": "LS0tLS1CRUdJTg=="}}}}, "must be PEM text"),
        ({"kafka": {"tls": {"ca": {"value": "-----BEGIN PRIVATE KEY-----hunter2"}}}}, "belongs in a Secret"),
    ],
)
def test_a_mistake_is_named_with_what_would_be_right(penstock, receiver, source, words):
    login = secret("login", **{"password": "hunter2", "sasl.jaas.config": "hunter2"})
    manifests = penstock.write(pipe("orders", receiver.url, source=source), login)
    kafka = {"bootstrapServers": f"127.0.0.1:{receiver.port}"}
    result = penstock.call("run", manifests, *connection(penstock, kafka=kafka))
    assert result.returncode == 2 and words in result.stderr and "hunter2" not in result.stderr, result.stderr
