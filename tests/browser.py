"""Chromium for tests. Import `browser` into a test file to use it."""

import shutil
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest

# Without these Chromium calls its maker's hosts.
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class Browser:
    """One tab, which reaches only files and loopback, and what it has seen."""

    page: object
    requests: list = field(default_factory=list)
    errors: list = field(default_factory=list)

    def route(self, route):
        address = urlsplit(route.request.url)
        self.requests.append(route.request.url)
        if address.scheme == "file" or address.hostname == "127.0.0.1":
            route.continue_()
        else:
            route.abort()


@pytest.fixture
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        context = chromium.new_context(viewport={"width": 1500, "height": 950})
        context.set_default_timeout(120_000)
        tab = Browser(page := context.new_page())
        context.route("**/*", tab.route)
        page.on("console", lambda line: line.type == "error" and tab.errors.append(line.text))
        page.on("pageerror", lambda error: tab.errors.append(str(error)))
        yield tab
        chromium.close()
