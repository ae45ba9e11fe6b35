"""``ofal label`` itself, in a browser."""

import re
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from ofal_sklearn import Project

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

CLASSES = ["fig", "pear", "melon"]


@pytest.fixture
def start():
    """Runs the command, and gives the process and the address that it printed."""
    servers = []

    def run(path):
        command = [sys.executable, "-m", "ofal_sklearn", "label", str(path), "--no-browser"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        servers.append(server := psutil.Popen(command, text=True, **pipes))
        return server, re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0]

    yield run
    for server in servers:
        if server.poll() is None:
            server.kill()
        server.communicate()


def settle(page):
    expect(page.locator("#work")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        settle(page)
        page.keyboard.press(key)
    settle(page)


def row_on(page):
    settle(page)
    return int(page.locator("article").get_attribute("data-row"))


def answer(page):
    row = row_on(page)
    page.keyboard.type(CLASSES[row % 3])
    press(page, "Shift+Enter")
    return row


def test_from_a_file_with_no_label_to_its_predictions(start, tabs, fruit):
    server, address = start(fruit.path)
    page = tabs(address)
    assert row_on(page) != row_on(tabs(address))
    page.bring_to_front()
    rows = [answer(page) for _ in range(12)]
    assert fruit.labels == {row: CLASSES[row % 3] for row in rows}
    counts = [sum(row % 3 == code for row in rows) for code in range(3)]
    for name, count in zip(CLASSES, counts, strict=True):
        expect(page.locator(".class", has_text=name).locator("small")).to_have_text(str(count))
    expect(page.locator("#accuracy")).to_contain_text(re.compile(r"About \d+% right"))

    page.reload()
    press(page, "Backspace")
    assert (row_on(page), len(fruit.labels)) == (rows[-1], 11)
    page.locator("#classes").get_by_text("pear").dblclick(delay=80)
    settle(page)
    assert len(fruit.labels) == 12
    press(page, "Backspace", "Control+f")

    page.keyboard.type("épicerie")
    press(page, "Enter")
    expect(page.locator(".tile mark").first).to_have_text("Épicerie")
    assert page.locator("main img").count() == 0
    found = int(page.locator(".tile").first.get_attribute("data-row"))
    page.keyboard.type("pea")
    press(page, "Enter")
    assert fruit.labels[found] == "pear"

    press(page, "[", "Space")
    page.set_viewport_size({"width": 1366, "height": 500})
    expect(page.locator(".tile").last).to_be_in_viewport(ratio=1)
    tiles = page.locator(".tile").evaluate_all("all => all.map((tile) => +tile.dataset.row)")
    page.wait_for_timeout(400)
    page.get_by_role("button", name=f"Confirm {len(tiles) - 1}").click()
    press(page, "[")
    assert [row for row, origin in fruit.origins.items() if origin == "suggestion"] == tiles[1:]
    assert row_on(page) == tiles[0]

    press(page, "F2")
    page.get_by_label("New name of fig").fill("date")
    page.get_by_label("New name of melon").fill("PEAR")
    page.get_by_role("button", name="Merge", exact=True).click()
    settle(page)
    assert page.get_by_label("New name of fig").input_value() == "date"
    page.get_by_role("button", name="Rename", exact=True).click()
    press(page, "Escape")
    assert sorted(fruit.classes) == ["date", "pear"]
    with page.expect_download(timeout=120_000) as download:
        page.click("#predictions")
    assert len(download.value.path().read_text("utf-8").splitlines()) == 91

    workers = server.children()
    server.send_signal(signal.SIGINT)
    assert not re.search("Traceback|leaked|failed|-> no answer", server.communicate(timeout=30)[1])
    assert server.returncode == 0
    expect(page.locator("#alert")).to_contain_text("The server is gone")
    assert_all_end(workers)


def view(page, name):
    page.click(f"[data-view={name}]")
    settle(page)


def press_enter_until(page, is_done):
    """The page ignores Enter in the first moments of a screen."""
    for _ in range(100):
        press(page, "Enter")
        if is_done():
            return
        page.wait_for_timeout(100)
    pytest.fail("Enter did nothing")


def test_the_page_says_what_was_stored_and_where_rows_are(start, tabs, fruit):
    fruit.answer({row: CLASSES[row % 3] for row in range(30)})
    page = tabs(address := start(fruit.path)[1])
    status, row = page.locator("#status"), row_on(page)
    fruit.answer({row: "kiwi"})
    press(page, "1")
    expect(status).to_contain_text("It replaces “kiwi”")
    press(page, "ArrowRight")
    expect(status).to_contain_text(f"skipped. Undo takes back: Row r{row} is fig")

    view(page, "confirm")
    for tile in page.locator(".tile").all():
        tile.click()
    press_enter_until(page, status.inner_text)
    expect(status).to_contain_text(re.compile(f"Nothing saved: .* takes back: Row r{row} is fig"))
    press(page, "Backspace")
    assert fruit.labels[row] == "kiwi"

    for one in (page, other := tabs(address)):
        view(one, "search")
        one.fill("#search", "r37")
        one.get_by_role("button", name="Find").click()
        settle(one)
    expect(other.locator("#heading .muted")).to_have_text("1 row · another tab holds 1")
    expect(other.locator("#stage")).to_contain_text("Another tab holds these rows")


def test_an_audit_says_at_once_that_it_is_stale_and_is_drawn_anew(start, tabs, fruit):
    fruit.answer({row: CLASSES[row % 3] for row in range(45)})
    page, held = tabs(start(fruit.path)[1] + "#audit"), []
    page.route("**/calls/check", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Check 50 rows").click()
    page.click("[data-view=label]")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("#stage")).to_contain_text("The rest wait under Audit")

    view(page, "audit")
    fruit.teach({0: "pear"})
    expect(page.locator(".stale")).to_contain_text("The model has been trained since")
    press_enter_until(page, lambda: fruit.audit_is_current)
    expect(page.locator(".stale")).to_be_hidden()
    assert row_on(page) in fruit.audit.pending


def assert_all_end(processes):
    alive = psutil.wait_procs(processes, timeout=3)[1]
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []


def test_kills_at_random_moments_lose_no_answer_shown_as_saved(start, tabs, fruit):
    fruit.answer({row: CLASSES[row] for row in range(3)})
    saved = {}
    for delay in np.random.default_rng(0).uniform(0, 0.4, size=3):
        server, address = start(fruit.path)
        page, workers = tabs(address), server.children()
        killer = threading.Timer(delay, server.kill)
        while True:
            row = row_on(page)
            press(page, str(row % 3 + 1))
            if not page.inner_text("#status").startswith("✓ Saved"):
                break
            saved[row] = CLASSES[row % 3]
            if killer.ident is None:
                killer.start()
        expect(page.locator("#status")).to_have_text("Not saved. The server is gone.")
        assert row_on(page) == row
        assert saved.items() <= Project.open(fruit.path).labels.items()
        assert_all_end(workers)
    assert len(saved) >= 3
