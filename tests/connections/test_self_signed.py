"""A server's own certificate as `tls.ca`, made as `openssl req -x509` makes it: marked as a CA."""

import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness import pipe

PEM = serialization.Encoding.PEM


def self_signed(host="127.0.0.1", days=(-1, 1), usage=None, key=None):
    key, name = key or ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=127.0.0.1")
    start, end = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=count) for count in days)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, end)
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    if host:
        builder = builder.add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))]), False
        )
    if usage:
        builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), False)
    return builder.sign(key, hashes.SHA256()).public_bytes(PEM).decode(), key


@pytest.fixture
def deliver(penstock, kafka, serve, tmp_path):
    def deliver(certificate, key, trusted):
        file, context = tmp_path / "server.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        file.write_text(certificate + private.decode())
        context.load_cert_chain(file)
        receiver, topic = serve(tls=context), kafka.topic()
        kafka.produce(topic, [1])
        http = {"url": receiver.url, "tls": {"ca": {"value": trusted}}}
        return penstock.run(pipe(topic, {"name": "out", "http": http})), receiver

    return deliver


@pytest.mark.parametrize("usage", [None, ExtendedKeyUsageOID.SERVER_AUTH], ids=["any use", "for servers"])
def test_it_is_trusted_also_within_a_bundle(deliver, authority, usage):
    certificate, key = self_signed(usage=usage)
    _, receiver = deliver(certificate, key, trusted=authority.certificate.read_text() + certificate)
    assert receiver.wait_for(1) == [1]


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"host": "127.0.0.2"}, "is for another name"),
        ({"host": None}, "subjectAltName"),
        ({"days": (-2, -1)}, "has expired"),
        ({"days": (1, 2)}, "no TLS connection"),
        ({"usage": ExtendedKeyUsageOID.CLIENT_AUTH}, "not one for a server"),
    ],
)
def test_every_other_check_still_holds(deliver, flaw, words):
    certificate, key = self_signed(**flaw)
    sidecar, receiver = deliver(certificate, key, trusted=certificate)
    sidecar.stuck(reason="SinkTlsFailed", about=words)
    assert not receiver.requests


@pytest.mark.parametrize("shares", ["name", "name and key"])
def test_another_certificate_is_not_trusted(deliver, shares):
    certificate, key = self_signed()
    other, _ = self_signed(key=key if "key" in shares else None)
    sidecar, receiver = deliver(certificate, key, trusted=other)
    sidecar.stuck(reason="SinkTlsFailed", about="is not trusted")
    assert not receiver.requests
