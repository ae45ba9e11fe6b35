"""The server's calls, with the adviser and the trainer in this process and stepped by hand."""

import io
import threading
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from starlette.testclient import TestClient

from ofal_sklearn import OFALActiveLearner, Project
from ofal_sklearn.web import background, tabs
from ofal_sklearn.web.adviser import Adviser
from ofal_sklearn.web.app import make_app
from ofal_sklearn.web.session import Session

CLASSES = ["fig", "pear", "melon"]
ORIGIN = "http://127.0.0.1:8000"


class Server:
    def __init__(self, project):
        workers = Adviser(project.path), Project.open(project.path)
        remotes = [lambda name, *args, to=to: getattr(to, name)(*args) for to in workers]
        self.session = Session(project, *remotes)
        self.background = self.session.background
        self.client = TestClient(make_app(self.session, "secret"), f"{ORIGIN}/secret/")

    def post(self, name, tab="one", **arguments):
        return self.client.post(f"calls/{name}", json={"tab": tab, **arguments})

    def __call__(self, name, tab="one", **arguments):
        reply = self.post(name, tab, **arguments)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def next(self, tab="one", view="label", **arguments):
        item = self("next", tab, view=view, **arguments)["item"]
        return item and item["row"]


@pytest.fixture
def server(fruit):
    return Server(fruit)


@pytest.fixture
def taught(fruit):
    fruit.answer({row: CLASSES[row % 3] for row in range(30)})
    server = Server(fruit)
    server.background.advise()
    return server


def rows_of(reply):
    return [item["row"] for item in reply["items"]]


def test_an_answer_is_in_the_file_when_the_next_row_comes(server, fruit):
    row = server.next()
    reply = server("answer", rows=[row], label="fig", then="label")
    assert Project.open(fruit.path).labels == {row: "fig"}
    assert reply["item"]["row"] != row
    assert reply["summary"]["counts"] == [["fig", 1]]
    assert server("undo", batch=reply["batch"])["summary"]["keyOrder"] == []
    assert fruit.labels == {}


def test_cannot_tell_is_no_label_and_is_not_asked_again(server, fruit):
    row = server.next()
    summary = server("answer", rows=[row], label="?")["summary"]
    assert (fruit.labels, summary["nLabels"], summary["counts"]) == ({row: None}, 0, [])
    assert server.next() != row


def test_answers_reorder_the_queue_with_no_training(server, fruit):
    server.background.advise()
    first = list(server.background.queue.rows)
    for row in first[:6]:
        server("answer", rows=[row], label=CLASSES[row % 3])
    server.background.advise()
    reply = server("next", view="label")
    assert list(server.background.queue.rows)[:4] != first[6:10]
    assert reply["summary"]["queueEntry"] == fruit.last_entry
    assert reply["item"]["row"] == next(iter(server.background.queue.rows))
    assert reply["item"]["guesses"][0][0] == CLASSES[reply["item"]["row"] % 3]
    assert fruit.results is None


def test_rows_that_a_quick_person_takes_meanwhile_are_reckoned_with(taught, monkeypatch):
    def answer():
        taught("answer", rows=[row := shown.pop()], label=CLASSES[row % 3])
        shown.append(taught.next())

    def slow_query(learner, **options):
        known.append(set(learner.labelled_))
        if is_quick:
            answer()
        return query(learner, **options)

    query, shown, known, is_quick = OFALActiveLearner.query, [taught.next()], [], True
    monkeypatch.setattr(OFALActiveLearner, "query", slow_query)
    taught.background.advise()
    taught.background.advise()
    assert shown[0] in known[-1]
    is_quick = False
    for _ in range(4):
        answer()
        taught.background.advise()
    assert known[-1] == {*taught.session.project.labels, *shown}


def test_a_new_model_remakes_the_queue_only_in_a_pause(taught, monkeypatch):
    before = taught.background.queue
    taught.background.train()
    monkeypatch.setattr(background, "_NEW_MODEL_AFTER_SECONDS", 600)
    taught.background.advise()
    assert taught.background.queue is before
    monkeypatch.setattr(background, "_NEW_MODEL_AFTER_SECONDS", 0)
    taught.background.advise()
    assert taught.background.queue is not before


def test_a_poll_can_wait_for_the_next_queue(taught, fruit, monkeypatch):
    before = taught("answer", rows=[40], label="pear")["summary"]["queueEntry"]
    monkeypatch.setattr(background, "_WAIT_SECONDS", 0.01)
    assert taught("state", after=before)["summary"]["queueEntry"] == before
    monkeypatch.setattr(background, "_WAIT_SECONDS", 60)
    adviser = threading.Timer(0.1, taught.background.advise)
    adviser.start()
    assert taught("state", after=before)["summary"]["queueEntry"] == fruit.last_entry > before
    adviser.join()


def test_the_row_on_screen_leaves_the_queue_and_teaches_the_model_nothing(taught):
    shown = taught.next()
    taught.background.advise()
    queue = taught.background.queue.rows
    assert shown not in queue
    assert {name for guesses in queue.values() for name, _ in guesses} <= set(CLASSES)
    assert taught("show", view="label", row=shown)["item"]["guesses"][0][0] == CLASSES[shown % 3]
    assert shown in rows_of(taught("grid", label=CLASSES[shown % 3]))


def test_the_row_is_still_there_after_another_view(taught):
    row = taught.next()
    taught.background.advise()
    taught("similar", row=row)
    taught.background.advise()
    assert taught.next("two") != row == taught.next()


def test_tabs_never_hold_the_same_row(taught, monkeypatch):
    first, second = taught.next("one"), taught.next("two")
    grid = rows_of(taught("grid", "three", label=CLASSES[first % 3]))
    found = rows_of(taught("search", "four", text="market"))
    everything = [first, second, *grid, *found]
    assert len(set(everything)) == len(everything)
    taught.client.post("leave/one")
    assert taught.next("five") == first
    now = tabs.time.monotonic()
    monkeypatch.setattr(tabs.time, "monotonic", lambda: now + tabs.LEASE_SECONDS + 1)
    assert taught.next("six") == first


def test_skipped_rows_leave_the_queue_and_come_back_last(server, fruit):
    fruit.answer({row: CLASSES[row % 3] for row in range(87)})
    order = [server.next()]
    for _ in range(2):
        order.append(server.next(skip=order[-1]))
    server.background.advise()
    assert sorted(order) == [87, 88, 89]
    assert server.background.queue.rows == {}
    assert server.next(skip=order[2]) in order[:2]
    server("answer", rows=order, label="?")
    assert server.next() is None


def test_a_confirmed_grid_is_logged_as_suggestions_and_struck_rows_come_next(taught, fruit):
    *kept, struck = rows_of(taught("grid", label="pear"))
    assert sorted([*kept, struck]) == list(range(31, 90, 3))
    fruit.answer({kept[0]: "fig"})
    taught("answer", rows=kept, label="pear", origin="suggestion", struck=[struck])
    assert {fruit.origins[row] for row in kept[1:]} == {"suggestion"}
    assert fruit.labels[kept[0]] == "fig"
    assert rows_of(taught("grid", label="pear")) == []
    assert taught.next() == struck


def test_similar_rows_are_of_the_same_kind(taught):
    rows = rows_of(taught("similar", row=50))[:10]
    assert 50 not in rows
    assert {row % 3 for row in rows} == {2}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("éPIC", [7, 37, 67]),
        ("épicerie r3", [37]),
        ('"<img src" size > 5', [7, 37, 67]),
        ("src=x", [7, 37, 67]),
        ("Shop=MARKET size<5 r8", [81, 84, 87]),
        ("shop=mark", []),
        (".*", []),
    ],
)
def test_search(server, text, rows):
    assert rows_of(server("search", text=text)) == rows


def test_search_takes_column_names_with_spaces_and_equal_numbers(tmp_path):
    table = "id,leaf size (cm),size,code\na,5.0,1,007\nb,7.5,5,x\nc,,2,7\nd,1,1,y\ne,1,1,z\n"
    (tmp_path / "data.csv").write_text(table)
    server = Server(Project.fit(tmp_path / "data.csv", tmp_path / "p.ofal", train=False))
    for text, rows in {
        "leaf size (cm)>7": [1],
        "007 Leaf  size (cm) = 5": [0],
        '"leaf size (cm)"=7.50 size=5.0': [1],
        "code=7": [2],
    }.items():
        assert rows_of(server("search", text=text)) == rows
    assert "There is no column 'leaf'" in server.post("search", text="leaf>7").text


def test_search_puts_answered_rows_last(server):
    server("answer", rows=[7], label="pear")
    items = server("search", text="épicerie")["items"]
    assert [(item["row"], item["label"]) for item in items] == [(37, None), (67, None), (7, "pear")]


def test_a_wrong_label_is_listed_until_it_is_kept_or_changed(taught):
    taught("answer", rows=[30], label="melon")
    taught.background.advise()
    item = taught("next", view="review")["item"]
    assert (item["row"], item["label"], item["suspect"]["suggested"]) == (30, "melon", "fig")
    assert taught("answer", rows=[30], label="melon", then="review")["item"] is None


def test_a_kept_label_outlasts_a_restart_and_a_renaming_until_it_is_undone(taught, fruit):
    def listed_after_restart():
        server = Server(Project.open(fruit.path))
        server.background.advise()
        return server.next(view="review")

    taught("answer", rows=[30], label="melon")
    fruit.train()
    batch = taught("answer", rows=[30], label="melon", then="review")["batch"]
    assert not fruit.is_due
    fruit.rename_class("melon", "lime")
    assert listed_after_restart() is None
    taught("undo", batch=batch)
    assert listed_after_restart() == 30
    fruit.undo()
    taught("answer", rows=[30], label="melon", then="review")
    assert fruit.undo() == {30: ""}


def test_a_check_is_not_put_up_for_review(taught):
    taught("answer", rows=[30], label="melon", origin="check")
    taught.background.advise()
    assert taught.next(view="review") is None


def test_renaming_and_merging_move_no_key(taught, fruit):
    taught("state")
    taught("rename_class", old="pear", new="apple")
    summary = taught("rename_class", old="fig", new="melon")["summary"]
    assert summary["keyOrder"] == ["fig", "apple", "melon"]
    assert summary["counts"] == [["apple", 10], ["melon", 20]]
    taught.background.advise()
    assert {name for name, _ in taught("next", view="label")["item"]["guesses"]} <= {
        "apple",
        "melon",
    }


def test_an_audit_hides_the_guess_and_gives_an_interval(taught, fruit):
    item = taught("check", n=8)["item"]
    assert taught.next("two") not in fruit.audit.pending
    while item:
        assert "guesses" not in item
        row = item["row"]
        item = taught("answer", rows=[row], label=CLASSES[row % 3], origin="check", then="audit")[
            "item"
        ]
    taught.background.advise()
    audit = taught("state")["summary"]["audit"]
    assert (audit["nChecked"], audit["isCurrent"], audit["accuracy"][0]) == (8, True, 1)
    assert 0 < audit["accuracy"][1] < 0.9


def test_training_by_another_command_makes_the_audit_stale(taught, fruit):
    taught("check", n=8)
    fruit.answer({0: "pear"})
    taught.background.advise()
    Project.open(fruit.path).train()
    taught.background.advise()
    assert not taught("state")["summary"]["audit"]["isCurrent"]


def test_predictions_take_in_the_last_answer(taught):
    taught("answer", rows=[89], label="=kiwi")
    table = pd.read_csv(io.BytesIO(taught.client.get("predictions.csv").content))
    assert table.loc[89, ["id", "label", "source"]].tolist() == ["r89", "'=kiwi", "user"]
    assert table["label"][30:36].tolist() == 2 * CLASSES


def test_training_waits_for_ten_entries_or_a_pause(taught, fruit, monkeypatch):
    taught.background.train()
    assert not fruit.is_due
    taught("answer", rows=[40], label="pear")
    taught.background.train()
    assert fruit.is_due
    monkeypatch.setattr(background, "TRAIN_AFTER_SECONDS", 0)
    taught.background.train()
    assert not fruit.is_due


def test_nothing_is_trained_before_there_are_two_classes(server, fruit):
    server.background.advise()
    server.background.train()
    assert fruit.results is None


def test_a_failed_training_is_reported_and_answers_go_on(fruit):
    def fail(method):
        raise MemoryError("out of memory")

    fruit.answer({1: "pear", 2: "melon"})
    session = Session(fruit, Server(fruit).session._adviser, fail)
    session.background.start()
    while not session.background.problems:
        time.sleep(0.01)
    session.background.stop()
    reply = session.call("answer", "one", {"rows": [0], "label": "fig", "then": "label"})
    assert reply["summary"]["problem"].endswith("answers are stored: out of memory")
    assert (fruit.labels[0], reply["item"]["label"]) == ("fig", None)


def test_other_commands_are_seen_and_edited_data_stops_the_answers(server, fruit, tmp_path):
    other = Project.open(fruit.path)
    other.answer({4: "pear"})
    assert server("state")["summary"]["nLabels"] == 1
    pd.read_csv(tmp_path / "fruit.csv")[::-1].to_csv(tmp_path / "fruit.csv", index=False)
    other.use_data(tmp_path / "fruit.csv")
    assert server.post("answer", rows=[0], label="fig").status_code == 400
    assert "Run ofal label again" in server("state")["summary"]["problem"]
    assert other.labels == {85: "pear"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("answer", {"rows": [0, 90], "label": "fig"}),
        ("answer", {"rows": [-1], "label": "fig"}),
        ("answer", {"rows": [0], "label": " "}),
        ("answer", {"rows": [0], "label": "fig", "origin": "data"}),
        ("answer", {"rows": [0]}),
        ("search", {"text": "size>big"}),
        ("undo", {"batch": 99}),
        ("predictions", {}),
    ],
)
def test_a_bad_call_changes_nothing(server, fruit, name, arguments):
    assert server.post(name, **arguments).status_code == 400
    assert fruit.labels == {}


@pytest.mark.parametrize(
    ("prefix", "headers"),
    [
        ("", {}),
        ("/secre", {}),
        ("/sécret", {}),
        ("/secret", {"host": "shop.example:8000"}),
        ("/secret", {"host": "localhost.example"}),
        ("/secret", {"origin": "http://shop.example"}),
        ("/secret", {"origin": "http://127.0.0.1:8001"}),
        ("/secret", {"origin": "null"}),
    ],
)
def test_only_the_printed_address_is_served(server, fruit, prefix, headers):
    answer = {"tab": "one", "rows": [0], "label": "fig"}
    assert server.client.get(f"{ORIGIN}{prefix}/", headers=headers).status_code == 403
    reply = server.client.post(f"{ORIGIN}{prefix}/calls/answer", json=answer, headers=headers)
    assert (reply.status_code, fruit.labels) == (403, {})


def test_the_page_loads_nothing_from_elsewhere_and_no_file_is_served(server):
    page = server.client.get("", headers={"origin": ORIGIN})
    assert "<title>Label fruit.csv</title>" in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    assert server.client.get("fruit.csv").status_code == 404
    assert server.client.get("pictures/card/0").status_code == 400


def test_pictures_are_served_by_row(tmp_path):
    X = np.arange(4, dtype="u1")[:, None, None] * np.full((6, 8), 80, dtype="u1")
    np.savez(tmp_path / "data.npz", X=X, y=[-1] * 4)
    server = Server(Project.fit(tmp_path / "data.npz", tmp_path / "p.ofal", train=False))
    address = server("show", view="label", row=2)["item"]["picture"]
    picture = Image.open(io.BytesIO(server.client.get(address).content))
    assert (picture.size, picture.getpixel((0, 0))) == ((8, 6), (160, 160, 160))
    assert server.client.get("pictures/card/4").status_code == 400
