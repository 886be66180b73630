"""The properties file and environment variables of schema-registry-gitops."""

import base64
import shlex
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from harness import Reply

PASSWORD = "changeit"


def dump(checkout, properties, *arguments, **options):
    checkout.write("client.properties", "".join(f"{key}={value}\n" for key, value in properties.items()))
    nothing = ("--prefix", "no such subject")
    return checkout.run("--properties", "client.properties", "dump", *nothing, *arguments, registry="", **options)


def credentials(server):
    seen = {request.headers.get("Authorization") for request in server.requests}
    server.requests.clear()
    return seen


def basic(user_info):
    return "Basic " + base64.b64encode(user_info.encode()).decode()


def test_the_environment_overrides_the_file_and_a_flag_the_url(checkout, proxy, serve):
    properties = {
        "schema.registry.url": proxy.url,
        "basic.auth.credentials.source": "USER_INFO",
        "basic.auth.user.info": "file:se:cret",
        "sasl.mechanism": "PLAIN",
    }
    dump(checkout, properties)
    assert credentials(proxy) == {basic("file:se:cret")}

    variables = {"SCHEMA_REGISTRY_GITOPS_BASIC_AUTH_USER_INFO": "variable:secret"}
    dump(checkout, properties, "--registry", proxy.url, env=variables)
    assert credentials(proxy) == {basic("variable:secret")}

    dump(checkout, {}, env={**variables, "SCHEMA_REGISTRY_GITOPS_SCHEMA_REGISTRY_URL": proxy.url})
    assert credentials(proxy) == {basic("variable:secret")}

    other = serve(lambda _: 401)
    done = dump(checkout, properties, "--verbose", "--registry", other.url, code=2)
    assert credentials(other) == {None} and "cret" not in done.stderr


def test_bearer_tokens_and_confluent_clouds_headers(checkout, proxy, serve):
    issuer = serve(lambda _: Reply(200, {"access_token": "issued", "token_type": "Bearer", "expires_in": 3600}))
    oauth = {
        "credentials.source": "OAUTHBEARER",
        "issuer.endpoint.url": issuer.url,
        "client.id": "ci",
        "client.secret": "secret",
        "logical.cluster": "lsrc-1",
        "identity.pool.id": "pool-1",
    }
    dump(checkout, {"schema.registry.url": proxy.url} | {f"bearer.auth.{key}": value for key, value in oauth.items()})
    headers = proxy.requests[0].headers
    assert (headers["target-sr-cluster"], headers["Confluent-Identity-Pool-Id"]) == ("lsrc-1", "pool-1")
    assert credentials(proxy) == {"Bearer issued"}

    dump(checkout, {"schema.registry.url": proxy.url, "bearer.auth.token": "fixed"})
    assert credentials(proxy) == {"Bearer fixed"}


def test_a_misspelled_property_is_an_error(checkout):
    done = dump(checkout, {"schema.registry.url": "http://127.0.0.1", "basic.auth.userinfo": "a:b"}, code=2)
    assert "did you mean `basic.auth.user.info`?" in done.stderr


@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_the_command_that_converts_a_java_store_works(checkout, proxy, serve, authority, kind):
    def shell(command):
        # The tools ask for each password: without a terminal, on standard input.
        options = {"cwd": checkout.folder, "input": f"{PASSWORD}\n" * 3, "text": True, "start_new_session": True}
        subprocess.run(command, shell=True, check=True, capture_output=True, **options)

    identity = authority.issue("ci")
    key = serialization.load_pem_private_key(identity.key.read_bytes(), None)
    certificate = x509.load_pem_x509_certificate(identity.certificate.read_bytes())
    encryption = serialization.BestAvailableEncryption(PASSWORD.encode())
    own = pkcs12.serialize_key_and_certificates(b"ci", key, certificate, None, encryption)
    (checkout.folder / ("own.p12" if kind == "JKS" else "own store")).write_bytes(own)
    if kind == "JKS":
        shell("keytool -importkeystore -srckeystore own.p12 -destkeystore 'own store' -deststoretype JKS")
    trusted = shlex.quote(str(authority.certificate))
    shell(f"keytool -importcert -noprompt -file {trusted} -keystore trusted -storetype {kind}")

    server = serve(proxy.forward, authority.server_context(mutual=True))
    ssl = "schema.registry.ssl."
    properties = {
        "security.protocol": "SSL",
        "schema.registry.url": server.url + proxy.url.partition(str(proxy.port))[2],
        **{f"{ssl}{name}.password": PASSWORD for name in ("truststore", "keystore", "key")},
        **{f"{ssl}{name}.type": kind for name in ("truststore", "keystore")},
    }

    def with_stores(trusted, own):
        return properties | {f"{ssl}truststore.location": trusted, f"{ssl}keystore.location": own}

    refusal = dump(checkout, with_stores("trusted", "own store"), code=2).stderr
    assert PASSWORD not in refusal
    for commands in [line for line in refusal.splitlines() if line.startswith("  ")]:
        for command in commands.split(" && "):
            shell(command)

    dump(checkout, with_stores("truststore.pem", "keystore.pem"))
    assert server.requests[0].client_certificate["subject"] == ((("commonName", "ci"),),)
