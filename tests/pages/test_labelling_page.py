import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.files.todo import read_answers, write_todo
from ofal_sklearn.pages.labelling_page import write_labelling_page

MARKUP = "</script><script>document.title='run'</script>"
ROWS = [5, 3, 4, 2]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "data.csv").write_text(
        f"id,size,<i>note</i>,label\na,1,x,{MARKUP}\nb,2,x,cat\n"
        'c,-3,<img src=x>,\n=d,4,"é, ""two""\nlines",\ne,5,@x,\nf,6,<b>y</b>,\n',
        encoding="utf-8",
    )
    return read_dataset(tmp_path / "data.csv")


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Write the page and open it offline. A script error or a request fails the test."""
    context = browser.new_context(offline=True)
    problems = []
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("request", lambda sent: sent.url.startswith("http") and problems.append(sent.url))

    def open_page(dataset, rows=ROWS):
        write_labelling_page(tmp_path / "todo.html", dataset, rows, "p")
        page = context.new_page()
        page.goto((tmp_path / "todo.html").as_uri())
        return page

    yield open_page
    context.close()
    assert problems == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def add_class(page, name):
    press(page, "+")
    page.keyboard.type(name)
    press(page, "Enter")


def save(page):
    with page.expect_download() as download:
        press(page, "Control+s")
    assert download.value.suggested_filename == "todo.csv"
    return download.value.path()


def test_markup_is_escaped_in_the_file(table, tmp_path):
    write_labelling_page(tmp_path / "todo.html", table, ROWS, "p")
    html = (tmp_path / "todo.html").read_text("utf-8")
    assert "&lt;b&gt;y&lt;/b&gt;" in html
    assert not [text for text in (MARKUP, "<b>y", "<i>note", "<img src=x") if text in html]


@pytest.mark.slow
def test_label_reload_save_and_teach(show, table):
    page = show(table)
    press(page, "2", "2", "Backspace", "1")
    page.reload()
    add_class(page, '=1+2, "é"')
    press(page, "?")
    expect(page.locator("#count")).to_have_text("4 of 4 answered")

    answers = read_answers(save(page), "p", table.fingerprints, table.schema.classes)
    assert answers.labels == {5: "cat", 3: MARKUP, 4: '=1+2, "é"'}
    assert answers.cannot_tell == [2]
    expect(page.locator("#status")).to_contain_text("Saved todo.csv")


@pytest.mark.slow
def test_the_page_saves_the_same_file_as_python(show, table, tmp_path):
    write_todo(tmp_path / "todo.csv", table, ROWS, "p")
    assert save(show(table)).read_bytes() == (tmp_path / "todo.csv").read_bytes()


@pytest.mark.slow
def test_markup_stays_text(show, table):
    page = show(table)
    expect(page.locator("article:visible dd")).to_have_text(["6", "<b>y</b>"])
    add_class(page, "<img src=x>")
    expect(page.locator("#classes span")).to_have_text([MARKUP, "cat", "<img src=x>"])
    assert page.title() == "Label data.csv"
    assert page.locator("img, b, i").count() == 0


@pytest.mark.slow
def test_undo_restores_a_changed_answer_and_removes_a_mistyped_class(show, table):
    page = show(table)
    add_class(page, "CAT ")
    press(page, "ArrowLeft")
    add_class(page, "dgo")
    page.reload()
    press(page, "Control+z", "ArrowRight", "ArrowRight")
    page.get_by_role("button", name="Cannot tell").click()
    expect(page.locator("#strip .answer")).to_have_text(["cat", "", "?", ""])
    expect(page.locator("#classes span")).to_have_text([MARKUP, "cat"])


@pytest.mark.slow
def test_tabs_share_answers_and_the_next_query_starts_empty(show, table):
    first, second = show(table), show(table)
    press(first, "2")
    expect(second.locator("#count")).to_have_text("1 of 4 answered")
    expect(show(table, [2, 3]).locator("#count")).to_have_text("0 of 2 answered")


@pytest.mark.slow
def test_arrays_are_pictures_and_a_digit_is_its_own_key(show, tmp_path):
    np.savez(tmp_path / "data.npz", X=np.ones((6, 8, 9)), y=[0, 7, 10, -1, -1, -1])
    page = show(read_dataset(tmp_path / "data.npz"))
    assert page.locator("article:visible img").evaluate("image => image.naturalWidth") == 9
    press(page, "7", "0", "1")
    expect(page.locator("#strip .answer")).to_have_text(["7", "0", "10", ""])


@pytest.mark.slow
def test_photos_are_shrunk_and_need_no_class_to_start(show, tmp_path):
    (tmp_path / "photos").mkdir()
    for name, size in (("large.jpg", (3000, 1500)), ("small.png", (30, 20))):
        Image.new("RGB", size, "teal").save(tmp_path / "photos" / name)
    page = show(read_dataset(tmp_path / "photos"), [0, 1])
    assert page.locator("article:visible img").evaluate("image => image.naturalWidth") == 720
    add_class(page, "sea")
    press(page, "1")
    expect(page.locator("#strip .answer")).to_have_text(["sea", "sea"])
