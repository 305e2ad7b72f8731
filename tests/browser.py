"""The `browser` and `page` fixtures: Playwright, driving the Chromium on PATH."""

import os
import shutil

import pytest


# For a module and no longer: while Playwright runs, its event loop keeps `asyncio.run` from working.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # slow to import, and few tests need it

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A fresh tab. An uncaught error in one of its scripts fails the test."""
    with browser.new_context() as context:
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
    assert not errors
