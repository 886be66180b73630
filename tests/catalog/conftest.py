"""A built catalog, and headless Chromium to open it from disk."""

from pathlib import Path

import pytest
from catalog_manifests import EXAMPLES
from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE, Penstock
from harness.process import OFFLINE_CHROMIUM

PATIENCE_MS = 1000 * PATIENCE


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sends these tests to one worker, so that Chromium starts once."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("catalog"))


# Not for the session: Playwright's event loop would stay in the way of other tests.
@pytest.fixture(scope="module")
def browser(chromium):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", *OFFLINE_CHROMIUM])


@pytest.fixture
def page(browser):
    """A laptop's window. The test fails if a page reports an error, or asks for anything but a file."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(PATIENCE_MS)
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="session")
def examples(binary, tmp_path_factory):
    """The folder of the catalog of examples/."""
    out = tmp_path_factory.mktemp("examples")
    result = Penstock(binary, out).call("catalog", EXAMPLES, "--out", out)
    assert result.returncode == 0, result.stderr
    return out


@pytest.fixture
def build(penstock, tmp_path):
    """Builds a catalog of manifests, and gives its folder."""

    def build(*manifests, arguments=()):
        result = penstock.call("catalog", penstock.write(*manifests), "--out", tmp_path / "site", *arguments)
        assert result.returncode == 0, result.stderr
        return tmp_path / "site"

    return build
