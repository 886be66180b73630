from urllib.parse import quote, urlsplit

import pytest
import requests
from checkout import Checkout
from confluent_fake import ConfluentFake

from harness import Registry, Reply, services, unique


def spare_registry(folder, host):
    return services.registry(folder, host)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "empty_registry" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("empty_registry"))


@pytest.fixture
def empty_registry(address_of):
    """A second registry, with no subjects and the level BACKWARD, for tests that change all of one."""
    registry = Registry(address_of(spare_registry))
    for _users_then_what_they_used in range(2):
        for subject in registry.call("GET", "/subjects?deleted=true") or []:
            for query in ("", "?permanent=true"):
                requests.delete(f"{registry.url}/subjects/{quote(subject, safe='')}{query}", timeout=60)
    registry.call("PUT", "/config", {"compatibility": "BACKWARD"})
    assert not registry.call("GET", "/subjects")
    return registry


@pytest.fixture
def topic():
    return unique("orders")


@pytest.fixture
def subject(topic):
    return f"{topic}-value"


@pytest.fixture
def checkout(penstock, tmp_path, request):
    """A folder of manifests. Its commands use whichever registry the test asks for."""
    asked = [name for name in ("registry", "empty_registry") if name in request.fixturenames]
    return Checkout(penstock, tmp_path / "checkout", request.getfixturevalue(asked[0]).url if asked else "")


@pytest.fixture
def proxy(serve, registry):
    """Passes calls on to the registry, and notes them. `proxy.forward` is its usual answer."""
    base = urlsplit(registry.url).path

    def forward(request):
        headers = {"Content-Type": "application/json"} if request.body else {}
        url = registry.url + request.path.removeprefix(base)
        answer = requests.request(request.method, url, data=request.body, headers=headers, timeout=60)
        return Reply(answer.status_code, answer.content)

    proxy = serve(forward)
    proxy.forward, proxy.url = forward, proxy.url + base
    return proxy


@pytest.fixture
def confluent(serve, checkout):
    """The registry of `checkout`'s commands."""
    fake = ConfluentFake(serve)
    checkout.registry = fake.url
    return fake
