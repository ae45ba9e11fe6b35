import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.files.spreadsheet_csv import write_csv
from ofal_sklearn.files.todo import todo_table
from ofal_sklearn.pages.labelling_page import write_labelling_page

MARKUP = "</script><script>document.title='run'</script>"
ROWS = [5, 3, 4, 2]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "data.csv").write_text(
        f"id,size,<i>note</i>,label\na,1,x,{MARKUP}\nb,2,x,cat\n"
        'c,-3,<img src=x>,\n=d,4,"é, ""two""\nlines",\ne,5,@x;=y,\nf,6,<b>y</b>,\n',
        encoding="utf-8",
    )
    return read_dataset(tmp_path / "data.csv")


def todo_of(dataset, rows):
    return todo_table(dataset, rows, "p").set_axis(rows)


@pytest.fixture
def show(tabs, tmp_path):
    def open_page(dataset, rows=ROWS, classes=None):
        write_labelling_page(tmp_path / "todo.html", dataset, todo_of(dataset, rows), "p", classes)
        return tabs((tmp_path / "todo.html").as_uri())

    return open_page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def add_class(page, name):
    press(page, "+")
    page.keyboard.type(name)
    press(page, "Shift+Enter")


def download(page):
    with page.expect_download() as started:
        press(page, "Control+s")
    assert started.value.suggested_filename == "todo.csv"
    return started.value.path()


def downloaded_labels(page):
    table = pd.read_csv(download(page), dtype=str).dropna(subset="label")
    return dict(zip(table["id"], table["label"], strict=True))


def expect_answers(page, *answers):
    expect(page.locator("#strip .answer")).to_have_text(list(answers))


def test_markup_is_escaped_in_the_file(table, tmp_path):
    write_labelling_page(tmp_path / "todo.html", table, todo_of(table, ROWS), "p")
    html = (tmp_path / "todo.html").read_text("utf-8")
    assert r"\u003cb\u003ey" in html
    assert not [text for text in (MARKUP, "<b>y", "<i>note", "<img src=x") if text in html]


@pytest.mark.slow
def test_label_reload_and_download(show, table):
    page = show(table)
    press(page, "2", "2", "Backspace", "1")
    page.reload()
    add_class(page, '=1+2, "é"')
    press(page, "?")
    expect(page.locator("#count")).to_have_text("4 of 4 answered")
    assert downloaded_labels(page) == {"f": "cat", "'=d": MARKUP, "e": '\'=1+2, "é"', "c": "?"}
    expect(page.locator("#download")).to_contain_text("was asked to download todo.csv")
    expect(page.locator("body")).not_to_contain_text("Saved", use_inner_text=True)


@pytest.mark.slow
def test_the_page_writes_the_same_file_as_python(show, table, tmp_path):
    write_csv(todo_of(table, ROWS), tmp_path / "todo.csv")
    assert download(show(table)).read_bytes() == (tmp_path / "todo.csv").read_bytes()


@pytest.mark.slow
def test_markup_stays_text(show, table):
    page = show(table)
    expect(page.locator("article dd")).to_have_text(["6", "<b>y</b>"])
    add_class(page, "<img src=x>")
    expect(page.locator("#classes span")).to_have_text([MARKUP, "cat", "<img src=x>"])
    assert page.title() == "Label data.csv"
    assert page.locator("img, b, i").count() == 0


@pytest.mark.slow
def test_undo_restores_a_changed_answer_and_removes_a_mistyped_class(show, table):
    page = show(table)
    page.keyboard.type("CAT \n")
    press(page, "ArrowLeft")
    add_class(page, "dgo")
    page.reload()
    press(page, "Control+z", "ArrowRight", "ArrowRight")
    page.get_by_role("button", name="Cannot tell").click()
    expect_answers(page, "cat", "", "?", "")
    expect(page.locator("#classes span")).to_have_text([MARKUP, "cat"])


@pytest.mark.slow
def test_answers_outlast_the_next_query_even_where_it_drops_their_row(show, table):
    first, second = show(table), show(table)
    press(first, "2", "2")
    expect(second.locator("#count")).to_have_text("2 of 4 answered")
    later = show(table, [2, 3, 4])
    expect_answers(later, "", "cat", "")
    assert downloaded_labels(later) == downloaded_labels(later) == {"'=d": "cat", "f": "cat"}
    assert downloaded_labels(show(table, [2, 4])) == {}


@pytest.mark.slow
def test_a_class_keeps_its_key_in_the_next_round(show, table):
    page = show(table, [5, 3], classes=[])
    add_class(page, "zebra")
    add_class(page, "ant")
    download(page)
    page = show(table, [4, 2, 1], classes=["ant", "bee", "zebra"])
    press(page, "1", "2", "3")
    expect_answers(page, "zebra", "ant", "bee")


@pytest.mark.slow
def test_no_row_is_labelled_unseen_and_the_last_answer_stays(show, table):
    page = show(table, [5, 3])
    page.get_by_role("button", name="cat").dblclick()
    press(page, "Enter")
    expect_answers(page, "cat", "")
    press(page, "2", "1", "?")
    expect_answers(page, "cat", "cat")


@pytest.mark.slow
def test_typing_finds_a_class_and_a_new_one_is_a_choice(show, table):
    page = show(table, classes=["no_spam", "spam"])
    page.keyboard.type("spa\n")
    page.keyboard.type("spma\n")
    expect_answers(page, "spam", "", "", "")
    press(page, "Escape")
    page.keyboard.type("spa")
    page.get_by_role("button", name="New class").click()
    page.keyboard.type("eggs\n\n")
    expect_answers(page, "spam", "spa", "eggs", "")


@pytest.mark.slow
@pytest.mark.parametrize(("first", "typed"), [("A", "alpha"), ("good", "1 star")])
def test_the_tail_of_a_name_that_begins_with_a_key_does_nothing(show, table, first, typed):
    page = show(table, classes=[first])
    assert ("Press /" in page.get_attribute("#class-name", "placeholder")) == (first == "A")
    page.keyboard.type(typed)
    press(page, "Shift+Enter")
    expect_answers(page, first, "", "", "")
    press(page, "Backspace")
    expect(page.locator("#typing")).to_contain_text(f"answered 1 row: {first}. Backspace undoes")
    page.keyboard.type(f"/{typed}\n\n")
    expect_answers(page, typed, "", "", "")
    expect(page.locator("#typing")).to_be_hidden()


@pytest.mark.slow
def test_two_keys_that_may_be_one_number_answer_and_warn(show, table):
    page = show(table, classes=["1", "2", "10"])
    assert "Press /" in page.get_attribute("#class-name", "placeholder")
    page.keyboard.type("12")
    expect_answers(page, "1", "2", "", "")
    expect(page.locator("#typing")).to_contain_text("“12” answered 2 rows: 1, 2.")


@pytest.mark.slow
def test_enter_takes_the_middle_of_a_name_only_among_many_classes(show, table):
    page = show(table, classes=["not spam"])
    page.keyboard.type("spam\n")
    expect_answers(page, "", "", "", "")
    page.keyboard.type("\nt spa")
    press(page, "ArrowDown", "Enter")
    expect_answers(page, "spam", "not spam", "", "")
    page = show(table, [4], classes=["lost card", *(f"class {n}" for n in range(149))])
    page.keyboard.type("card\n")
    expect_answers(page, "lost card")


@pytest.mark.slow
def test_all_of_26_classes_are_in_sight_and_numbers_are_in_order(show, table):
    page = show(table, classes=[f"class {n}" for n in range(26)])
    expect(page.locator("#classes button").last).to_be_in_viewport(ratio=1)
    page = show(table, classes=sorted(map(str, range(1, 13))))
    expect(page.locator("#classes span")).to_have_text([str(n) for n in range(1, 13)])
    press(page, "2", "a", "c")
    expect_answers(page, "2", "10", "12", "")


@pytest.mark.slow
def test_a_long_message_fills_the_card_and_keys_scroll_it(show, tmp_path):
    messages = [f"word{n} " * 900 for n in range(3)]
    pd.DataFrame({"id": list("abc"), "text": messages, "label": "x"}).to_csv(
        tmp_path / "data.csv", index=False
    )
    page = show(read_dataset(tmp_path / "data.csv"), [0])
    assert page.locator("article p").bounding_box()["width"] > 700
    press(page, "PageDown")
    assert page.locator("#stage").evaluate("stage => stage.scrollTop") > 100


@pytest.mark.slow
def test_arrays_are_pictures_that_can_be_enlarged(show, tmp_path):
    np.savez(tmp_path / "data.npz", X=np.ones((6, 8, 9)), y=[0, 7, 10, -1, -1, -1])
    page = show(read_dataset(tmp_path / "data.npz"))
    expect(page.locator("article img")).to_have_js_property("naturalWidth", 9)
    press(page, "Space", "7")
    assert page.locator("#zoom img").bounding_box()["height"] > 600
    press(page, "Space", "0", "7")
    expect_answers(page, "0", "7", "", "")


@pytest.mark.slow
def test_photos_are_shrunk_and_need_no_class_to_start(show, tmp_path):
    (tmp_path / "photos").mkdir()
    for name, size in (("large.jpg", (3000, 1500)), ("small.png", (30, 20))):
        Image.new("RGB", size, "teal").save(tmp_path / "photos" / name)
    page = show(read_dataset(tmp_path / "photos"), [0, 1])
    expect(page.locator("article img")).to_have_js_property("naturalWidth", 960)
    page.keyboard.type("sea\n1")
    expect_answers(page, "sea", "sea")
