"""No answer is lost, reverted or put on another row."""

import logging
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from ofal_sklearn import OFALActiveLearner, Project


@pytest.fixture
def filled(edit):
    """Write a to-do file in which these rows have these labels."""

    def fill(project, labels, name="todo.csv"):
        project.query(100, name)
        edit(name, lambda todo: todo.assign(label=todo["id"].map(labels)))
        return name

    return fill


def set_cell(row, column, value):
    return lambda table: table.assign(**{column: table[column].mask(table["id"] == row, value)})


@pytest.mark.parametrize("way", ["copy", "python", "data"])
def test_a_taught_line_never_reverts_a_correction(begin, filled, edit, by_id, caplog, way):
    project = begin()
    project.teach(filled(project, {"r10": "cat"}))
    caplog.set_level(logging.INFO, "ofal_sklearn")
    if way == "data":
        edit("data.csv", set_cell("r10", "label", "dog"))
        project.use_data("data.csv")
    else:
        edit("todo.csv", set_cell("r10", "label", "dog"), "copy.csv")
        project.teach("copy.csv" if way == "copy" else {"r10": "dog"})
        assert "r10: 'cat' -> 'dog'" in caplog.text
    edit("todo.csv", set_cell("r11", "label", "dog"))
    assert project.teach("todo.csv") == 1
    assert by_id(project)["r10"] == "dog"
    project.query(2, "todo.csv")  # nothing in it waits to be taught


def test_a_line_can_be_changed_and_changed_back(begin, filled, edit, by_id):
    project = begin()
    filled(project, {})
    for label in ("cat", "dog", "cat"):
        edit("todo.csv", set_cell("r10", "label", label))
        assert (project.teach("todo.csv"), by_id(project)["r10"]) == (1, label)
    before = project.path.read_bytes()
    assert project.teach("todo.csv") == 0
    assert project.path.read_bytes() == before


@pytest.mark.parametrize("options", [{}, {"ignore": ["id"]}])
def test_a_correction_returns_with_its_row(begin, edit, options):
    project = begin(**options)
    project.teach({0: "dog", 10: None})
    before = project.labels
    edit("data.csv", lambda table: table.drop([0, 10]), "fewer.csv")
    project.use_data("fewer.csv")
    assert len(project.labels) == 5
    project.use_data("data.csv")
    assert project.labels == before


@pytest.mark.parametrize(("options", "name"), [({}, "r21"), ({"ignore": ["id"]}, "22")])
def test_an_answer_stays_off_its_rows_twin(begin, filled, edit, options, name):
    project = begin("twins.csv", **options)
    filled(project, {name: "dog"})
    edit("data.csv", lambda table: pd.concat([table[-1:].assign(id="new", a="9"), table]))
    project.use_data("data.csv")
    project.teach("todo.csv")
    assert (project.labels[22], 21 in project.labels) == ("dog", False)


def test_a_label_edited_in_the_data_is_an_answer(begin, edit, by_id):
    project = begin()
    project.teach({"r1": "cat", "r10": "dog"})
    for row, label in {"r0": "", "r1": "", "r2": "DOG", "r10": "cat"}.items():
        edit("data.csv", set_cell(row, "label", label))
    with pytest.raises(ValueError, match="4 rows with another label.*--data"):
        project.query()
    generation = project.generation
    project.use_data("data.csv")
    assert [by_id(project).get(row) for row in ("r0", "r1", "r2", "r10")] == [
        None,
        "cat",
        "dog",
        "cat",
    ]
    assert project.generation == generation


@pytest.mark.parametrize("again", [{}, {"overwrite": True}, {"ignore": ["b"]}])
def test_a_to_do_file_outlasts_another_fit(begin, filled, by_id, again):
    filled(begin(), {"r10": "dog"})
    project = begin(**again)
    assert (project.teach("todo.csv"), by_id(project)["r10"]) == (1, "dog")


def test_fit_keeps_answers_unless_forced(begin):
    begin().teach({10: "bird"})
    with pytest.raises(ValueError, match="holds 1 answer.*--force"):
        begin()
    project = begin(overwrite=True)
    assert (len(project.labels), project.classes) == (6, ["cat", "dog"])


def test_undo_takes_back_batch_after_batch_but_not_the_data(begin, filled):
    project = begin()
    at_first = project.labels
    project.teach(filled(project, {"r10": "bird", "r11": "?"}))
    project.teach({10: "dog", 0: "dog"})
    assert project.undo() == {10: "bird", 0: "cat"}
    assert project.undo() == {10: "", 11: ""}
    assert (project.labels, project.classes) == (at_first, ["cat", "dog"])
    assert project.learner.answers_ == at_first
    with pytest.raises(ValueError, match="nothing to undo"):
        project.undo()
    assert project.teach("todo.csv") == 2


def test_an_undone_line_is_not_pressed_on_the_user_and_reverts_no_correction(begin, filled):
    project = begin()
    project.teach(filled(project, {"r10": "cat", "r11": "cat"}))
    project.undo()
    shutil.copy("todo.csv", "kept.csv")
    project.query(2, "todo.csv")
    project.teach({10: "dog"})
    assert project.teach("kept.csv") == 1
    assert (project.labels[10], project.labels[11]) == ("dog", "cat")


def test_undo_takes_back_an_edit_of_the_data_and_not_the_batch_before_it(begin, edit):
    project = begin()
    project.teach({10: "cat"})
    edit("data.csv", set_cell("r0", "label", "dog"))
    project.use_data("data.csv")
    assert (project.undo(), project.labels[10]) == ({0: "cat"}, "cat")


@pytest.mark.parametrize("way", ["undo", "teach"])
def test_answers_come_back_after_a_forced_fit(begin, filled, edit, way):
    project = begin()
    project.teach(filled(project, {"r10": "cat", "r11": "bird"}))
    edit("todo.csv", set_cell("r10", "label", "dog"), "copy.csv")
    project.teach("copy.csv")
    before = project.labels, project.classes
    project = begin(overwrite=True)
    if way == "undo":
        project.undo()
    else:
        assert (project.teach("todo.csv"), project.teach("copy.csv")) == (2, 1)
    assert (project.labels, project.classes) == before


def test_a_to_do_file_outlasts_an_edit_and_another_fit(begin, filled, edit, by_id):
    filled(begin(), {"r10": "dog"})
    edit("data.csv", set_cell("r10", "a", "7"))
    project = Project.fit("data.csv", "job.ofal")
    assert (project.teach("todo.csv"), by_id(project)["r10"]) == (1, "dog")


def test_other_data_with_the_same_ids_gets_no_answer(begin, filled, edit, by_id):
    project = begin()
    filled(project, {"r10": "dog"})
    edit("data.csv", lambda table: table.assign(a=range(100, 100 + len(table))))
    with pytest.raises(ValueError, match="none of its rows"):
        project.use_data("data.csv")
    Project.fit("data.csv", "job.ofal", overwrite=True).teach("todo.csv")
    assert "r10" not in by_id(project)


def test_an_empty_to_do_file_is_a_warning_in_python(begin, filled, caplog):
    project = begin()
    assert project.teach(filled(project, {})) == 0
    assert "no label is filled in" in caplog.text


@pytest.mark.parametrize("command", ["query", "predict", "report"])
def test_a_to_do_file_that_is_saved_during_training_is_kept(begin, edit, monkeypatch, command):
    project = begin()
    project.query(2, "todo.csv")
    project.answer({0: "dog"})
    fill_in = lambda *_, **__: edit("todo.csv", lambda todo: todo.assign(label="cat"))  # noqa: E731
    monkeypatch.setattr(OFALActiveLearner, "update", fill_in)
    with pytest.raises(ValueError, match="2 answers not yet taught"):
        getattr(project, command)(out="todo.csv")


def test_a_query_does_not_mix_the_rows_before_and_after_an_edit(begin, edit, monkeypatch):
    project, train = begin(), Project.train

    def edit_meanwhile(project):
        edit("data.csv", lambda table: table[::-1])
        Project.open("job.ofal").use_data("data.csv")
        train(project)

    monkeypatch.setattr(Project, "train", edit_meanwhile)
    with pytest.raises(ValueError, match="changed its data meanwhile"):
        project.query(2)


def test_undoing_an_earlier_batch_leaves_later_answers(begin):
    project = begin()
    batch = project.answer({10: "bird", 11: "bird"})
    project.answer({11: "dog", 12: "bird"})
    assert project.undo(batch) == {10: ""}
    assert (project.labels[11], project.classes) == ("dog", ["cat", "dog", "bird"])


def test_history_says_when_what_and_from_where(begin, filled):
    project = begin()
    project.teach(filled(project, {"r10": "cat"}))
    project.answer({10: "dog"}, origin="suggestion")
    project.undo()
    last = project.history().tail(3)
    assert last[["id", "old", "label", "origin"]].to_numpy().tolist() == [
        ["r10", None, "cat", "file"],
        ["r10", "cat", "dog", "suggestion"],
        ["r10", "dog", "cat", "undo"],
    ]
    assert last["file"].iloc[0] == str(Path("todo.csv").resolve())
    assert pd.to_datetime(last["time"]).is_monotonic_increasing


def test_classes_keep_their_place_through_renaming_and_merging(begin, filled):
    project = begin()
    filled(project, {"r10": "Cat"})
    project.answer({20: "ant"})
    project.rename_class("cat", "lion")
    assert project.classes == ["lion", "dog", "ant"]
    project.teach("todo.csv")
    assert project.labels[10] == project.labels[0] == "lion"
    project.rename_class("lion", "DOG")
    assert (project.classes, set(project.labels.values())) == (["dog", "ant"], {"dog", "ant"})
    project.undo()
    assert (project.classes, project.labels[0], project.labels[1]) == (
        ["lion", "dog", "ant"],
        "lion",
        "dog",
    )


def test_a_typed_class_is_not_taken_for_a_code_of_the_same_number(begin):
    project = begin()
    project.answer({10: "1.10", 11: "2.10", 12: "007", 13: "3"})
    project.answer({14: "1.1", 15: 7, 16: "03"})
    project.rename_class("cat", "2.1")
    found = [project.labels[row] for row in (10, 11, 14, 15, 16, 0)]
    assert found == ["1.10", "2.10", "1.1", "007", "03", "2.1"]


def test_a_name_is_free_again_after_a_rename(begin):
    project = begin()
    batch = project.answer({10: "cat"})
    project.rename_class("cat", "lion")
    project.answer({11: "cat"})
    assert (project.labels[10], project.labels[11]) == ("lion", "cat")
    assert project.undo(batch) == {10: ""}


def test_numbered_classes_begin_in_order(no_training, tmp_path):
    pd.DataFrame({"size": range(4), "label": [10, 2, 1, None]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert Project.fit(tmp_path / "a.csv", tmp_path / "a.ofal").classes == ["1", "2", "10"]


@pytest.mark.parametrize("row", [-1, 99, "r99", 1.5])
def test_one_bad_row_refuses_the_whole_batch(begin, row):
    project = begin()
    with pytest.raises(ValueError, match="no row"):
        project.answer({10: "cat", row: "dog"})
    assert len(project.labels) == 6


def test_positions_from_before_an_edit_are_refused(begin, edit):
    project = begin()
    generation = project.generation
    edit("data.csv", lambda table: table[::-1])
    Project.open("job.ofal").use_data("data.csv")
    with pytest.raises(ValueError, match="changed its data meanwhile"):
        project.answer({10: "cat"}, generation=generation)


def test_answers_are_stored_while_another_trains(begin, monkeypatch):
    project = begin()

    def answer_meanwhile(learner, **_):
        with ThreadPoolExecutor() as threads:
            others = [project, Project.open("job.ofal"), Project.open("job.ofal")]
            list(threads.map(lambda at: others[at].answer({11 + at: "dog"}), range(3), timeout=30))

    monkeypatch.setattr(OFALActiveLearner, "update", answer_meanwhile)
    project.teach({10: "cat"})
    assert (len(project.labels), project.is_due) == (10, True)


def test_an_open_project_follows_a_restored_copy(begin):
    project = begin()
    project.copy_to("copy.ofal")
    project.teach({10: "cat"})
    with pytest.raises(ValueError, match="job.ofal: it holds answers that would be lost"):
        Project.open("copy.ofal").copy_to("job.ofal")
    shutil.copy("copy.ofal", "job.ofal")
    assert project.answer({11: "dog"}) == 2
    assert list(project.labels)[6:] == [11]


def test_no_output_replaces_someones_work(begin, filled):
    project = begin()
    filled(project, {"r10": "cat", "r11": "?"})
    filled(Project.fit("data.csv", "other.ofal"), {"r10": "cat"}, "others.csv")
    pd.read_csv("todo.csv").to_excel("todo.xlsx")
    pd.read_csv("todo.csv").to_csv("wide.csv", sep="\t", encoding="utf-16", index=False)
    Path("notes.html").write_text("<!doctype html>My notes")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refusals = {
        "todo.csv": "2 answers not yet taught",
        "wide.csv": "2 answers not yet taught",
        "others.csv": "another project",
        "data.csv": "would be lost",
        "job.ofal": "would be lost",
        "other.ofal": "neither a CSV|is CSV",
        "todo.xlsx": "neither a CSV|is CSV",
    }
    for out, message in refusals.items():
        for call in (project.query, project.predict, project.report):
            with pytest.raises(ValueError, match=message):
                call(out=out)
    with pytest.raises(ValueError, match="notes.html: it exists"):
        project.query(out="notes.csv")
    with pytest.raises(ValueError, match="not an OFAL file.*--force"):
        Project.fit("data.csv", "todo.csv")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_ignored_column_is_nowhere_and_a_shown_one_is_not_trained_on(begin, edit):
    begin()
    edit("data.csv", lambda table: table.assign(ssn="secret" + table["id"], note="seen"))
    Project.fit("data.csv", "new.ofal", feature=["ssn"])
    project = Project.fit("data.csv", "new.ofal", ignore=["ssn"], show=["note"])
    assert set(project.query(3, "todo.csv")["note"]) == {"seen"}
    project.report("report.html")
    assert list(project.features) == ["a", "b"]
    for name in ("todo.csv", "todo.html", "report.html", "new.ofal"):
        assert b"secret" not in Path(name).read_bytes()


def test_a_cut_file_and_a_newer_one_are_named_as_such(begin):
    content = begin().path.read_bytes()
    Path("cut.ofal").write_bytes(content[:5_000])
    with pytest.raises(ValueError, match="cut.ofal: the file is damaged"):
        Project.open("cut.ofal")
    with closing(sqlite3.connect("job.ofal")) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(ValueError, match="newer release"):
        Project.open("job.ofal")


@pytest.mark.parametrize("several", [("a", "b"), {"a"}, ["a", "b"]])
def test_several_labels_for_a_row_make_no_class(begin, several):
    project = begin()
    before = project.last_entry
    with pytest.raises(ValueError, match="one label a row"):
        project.teach({20: several})
    assert project.last_entry == before
