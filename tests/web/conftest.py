import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from ofal_sklearn import Project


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


@pytest.fixture
def fruit(tmp_path):
    """A project of 90 rows with no label. Its three kinds take turns, and differ in size."""
    rng, codes = np.random.default_rng(0), np.arange(90) % 3
    table = {
        "id": [f"r{row}" for row in range(90)],
        "size": (10 * codes + rng.normal(size=90)).round(2),
        "weight": (rng.normal(size=90) - 8 * codes).round(2),
        "shop": np.where(np.arange(90) % 30 == 7, "<img src=x>Épicerie", "market"),
    }
    pd.DataFrame(table).to_csv(tmp_path / "fruit.csv", index=False)
    quick = {"n_rounds": 0, "rounds_per_update": 0, "initial_steps": 20, "round_steps": 5}
    return Project.fit(tmp_path / "fruit.csv", tmp_path / "fruit.ofal", settings=quick, train=False)
