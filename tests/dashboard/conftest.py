import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from programs import program

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, since Playwright keeps an event loop running in this thread."""
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, injected markup runs, or a second host is asked for anything."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, errors, hosts = context.new_page(), [], set()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.update(re.findall(r"^https?://([^/]+)", request.url)))
        yield page
        assert page.evaluate("window.broken") is None
        assert not errors
        assert len(hosts) <= 1


@pytest.fixture(scope="session")
def dashboard():
    """Runs `roadpulse dashboard`, and gives its address."""

    @contextmanager
    def run(*arguments, **environment):
        command = [sys.executable, "-m", "roadpulse", "dashboard", "--port", "0", *map(str, arguments)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
        ) as server:
            try:
                yield re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            finally:
                server.terminate()

    return run
