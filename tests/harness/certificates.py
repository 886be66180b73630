"""A throwaway certificate authority."""

import datetime
import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from harness.process import unique


@dataclass(frozen=True)
class Identity:
    """The paths of a certificate and its key, both PEM."""

    certificate: Path
    key: Path


class Authority:
    """`certificate` is the path of the authority's own certificate, which clients trust."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._name, self._key = folder, unique("authority"), ec.generate_private_key(ec.SECP256R1())
        self.certificate = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=0)).certificate

    def issue(self, name: str, *hosts: str) -> Identity:
        """An identity for a client, or for a server at these addresses and DNS names (default: loopback)."""
        names = x509.SubjectAlternativeName([_host(host) for host in hosts or ("127.0.0.1", "localhost")])
        return self._sign(name, ec.generate_private_key(ec.SECP256R1()), names)

    def server_context(self, *hosts: str, mutual: bool = False) -> ssl.SSLContext:
        """TLS for a `Receiver`. With `mutual`, a client must show an identity from this authority."""
        identity = self.issue("server", *hosts)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity.certificate, identity.key)
        if mutual:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.certificate)
        return context

    def _sign(self, name: str, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> Identity:
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]))
            .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, self._name)]))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - day)
            .not_valid_after(now + day)
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        stem, pem = unique(name), serialization.Encoding.PEM
        identity = Identity(self._folder / f"{stem}.crt", self._folder / f"{stem}.key")
        identity.certificate.write_bytes(certificate.public_bytes(pem))
        identity.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return identity


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
