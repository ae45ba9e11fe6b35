import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tabs(browser):
    """Opens addresses in a laptop's window. A script error or an outside request fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 650})
    own, problems = ("file:", "data:", "blob:", "http://127.0.0.1:"), []
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))

    def open_tab(address):
        page = context.new_page()
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert problems == []
