"""Headless Chromium, with a page that fails its test on any script error or outside request."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import program

NASTY_KEY = "</script><script>window.ran=1</script>\n\"x\" & 'y' #?%"
NASTY_CHANNEL = '<img src=x onerror="window.ran=1"><b>%{y}'

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    # Not UTC, so that a time shown in the reader's zone by mistake is noticed.
    with browser.new_context(viewport={"width": 1300, "height": 900}, timezone_id="Asia/Tokyo") as context:
        page, errors, requests = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert page.evaluate("window.ran") is None
    assert errors == []
    assert all(url.startswith(("file:", "blob:", "data:", "http://127.0.0.1:")) for url in requests)
