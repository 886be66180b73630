"""A CA from a ConfigMap, a name in plain, and a Pipe's own properties on the chart's connection."""

import base64

from harness import pipe, secret, secret_ref
from harness.cluster import condition, pool


def test_own_pods_and_a_pool_mount_a_config_map(namespace, kafka, serve, authority, host):
    topic, receiver = kafka.topic(), serve(tls=authority.server_context(host))
    kafka.produce(topic, [1])
    login = {"username": {"value": "shop"}, "password": secret_ref("trust", "password")}
    tls = {"ca": {"configMapKeyRef": {"name": "trust", "key": "ca.crt"}}}
    sink = {"name": "out", "http": {"url": receiver.url, "tls": tls, "auth": {"basic": login}}}
    source = {"kafka": {"properties": {"client.id": "billing"}}}

    def trust(key):
        data = {key: authority.certificate.read_text()}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "trust"}, "data": data}

    namespace.apply(secret("trust", password="p"), trust("bundle.pem"), pipe(topic, sink, name="own", source=source))
    message = condition(namespace.wait_for("own", "SecretMissing"))["message"]
    assert "ConfigMap trust has no key ca.crt (its keys are bundle.pem)" in message

    namespace.apply(trust("ca.crt"), pool("shared"), pipe(topic, sink, name="pooled", source=source, pool="shared"))

    assert receiver.wait_for(2) == [1, 1]
    assert {it.headers["Authorization"] for it in receiver.accepted} == {
        "Basic " + base64.b64encode(b"shop:p").decode()
    }
    for name in ("own", "pooled"):
        assert [member.client_id for member in kafka.group(f"penstock.{namespace.name}.{name}").members] == ["billing"]
    variables = [it for pod in namespace.pods() for it in pod["spec"]["containers"][0]["env"]]
    sessions = {it["value"] for it in variables if it["name"] == "AWS_ROLE_SESSION_NAME"}
    assert sessions == {f"{namespace.name}.own", f"{namespace.name}.shared"}
