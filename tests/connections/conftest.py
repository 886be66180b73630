"""Secrets that a test can change under a running sidecar, and a broker with an authorizer."""

import pytest

from connections.authorizer import GuardedBroker, User
from harness import secret_ref, unique


class MountedSecret:
    """One Secret, laid out as a pod's volume is. `arguments` point a command at it."""

    def __init__(self, folder):
        self._folder = folder / "login"
        self._folder.mkdir(parents=True)
        self.saved_as = {"newline": ""}
        self.arguments = ["--secrets-dir", str(folder)]

    def __call__(self, key, value=None):
        """Sets a key, all at once as the kubelet does, and returns the reference to it."""
        if value is not None:
            draft = self._folder / f".{key}"
            text = value.read_text() if hasattr(value, "read_text") else value
            draft.write_text(text, **self.saved_as)
            draft.replace(self._folder / key)
        return secret_ref("login", key)

    def save_as_windows_does(self):
        self.saved_as = {"encoding": "utf-8-sig", "newline": "\r\n"}

    def login(self, username, password):
        return {"username": self("username", username), "password": self("password", password)}

    def oauth(self, url, secret="client-secret"):
        return {"tokenUrl": url, "clientId": self("id", "client"), "clientSecret": self("secret", secret)}

    def tls(self, authority, identity=None):
        own = identity and {"certificate": self("crt", identity.certificate), "key": self("key", identity.key)}
        return {"ca": self("ca", authority.certificate), **(own or {})}


@pytest.fixture
def mounted(tmp_path):
    return MountedSecret(tmp_path / "secrets")


@pytest.fixture
def peek_through(penstock, mounted):
    """Peeks at a topic through the given `kafka` and `registry` blocks."""

    def peek_through(topic, **blocks):
        values = penstock.write({"connections": {"default": blocks}})
        return penstock.call("peek", topic, "--connections", values, *mounted.arguments)

    return peek_through


@pytest.fixture(scope="session")
def broker(services_folder, host):
    broker = GuardedBroker(services_folder / unique("guarded-kafka"), host)
    yield broker
    broker.stop()


@pytest.fixture
def user(broker, penstock):
    return User(broker, penstock)
