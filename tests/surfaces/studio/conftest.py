"""Headless Chromium, for the tests of Studio's page."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "tests/support/install-tools installs chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, the CSP is crossed, or a request shows the token."""
    faults, requests = [], []
    with browser.new_page(viewport={"width": 1600, "height": 900}) as page:
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", requests.append)
        yield page
    assert faults == []
    for request in requests:
        assert request.url.startswith("http://127.0.0.1:") and "token" not in request.url
        assert not request.headers.get("referer")
