"""Projects that release 0.1.0 wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ofal_sklearn import Project

FOLDER = Path(__file__).parents[1] / "storage" / "format_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def retyped(todo):
    return todo.assign(label=todo["label"].mask(todo["label"] != "", "new"))


@pytest.fixture
def old(tmp_path, monkeypatch):
    def open_a_copy(name, **code):
        shutil.copytree(FOLDER / "projects" / name, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        return Project.open("job.ofal", **code), EXPECTED[f"projects/{name}"]

    return open_a_copy


@pytest.mark.parametrize("name", ["taught", "twins", "set_aside", "options", "array", "photos"])
def test_reading_gives_the_same_answers_and_predictions_and_changes_nothing(old, name):
    project, expected = old(name)
    assert project.labels == dict(expected["answers"])
    assert project.answers["id"].tolist() == expected["answered_ids"]
    proba = project.predict(probabilities=True).filter(like="p(")[4:12]
    np.testing.assert_allclose(proba, expected["predict_proba"], atol=2e-4)
    project.query(1, "next.csv")
    project.report("report.html")
    assert project.path.read_bytes() == (FOLDER / "projects" / name / "job.ofal").read_bytes()


@pytest.mark.parametrize("name", ["taught", "twins", "no_labels", "photos"])
def test_an_outstanding_to_do_file_is_taught(old, name):
    project, expected = old(name)
    assert project.teach("untaught.csv") == len(expected["untaught"])
    assert project.path.read_bytes().startswith(b"SQLite")
    reopened = Project.open("job.ofal")
    assert reopened.labels == dict(expected["answers"] + expected["untaught"])
    assert reopened.predict()["label"].notna().all()


def test_an_old_file_does_not_revert_an_old_correction(old):
    project, expected = old("taught")
    assert project.teach("taught.csv") == 0
    assert project.labels == dict(expected["answers"])


def test_an_old_file_corrects_a_row_once_it_is_seen_to_change(old, edit, caplog):
    project, expected = old("taught")
    with pytest.raises(ValueError, match="1 answer not yet taught"):
        project.query(1, "taught.csv")
    project.teach("taught.csv")
    assert "Passed over" in caplog.text
    edit("taught.csv", retyped)
    assert project.teach("taught.csv") == len(expected["taught"])


def test_an_old_file_does_not_revert_a_new_correction(old, edit):
    project, expected = old("taught")
    edit("taught.csv", retyped, "copy.csv")
    rows = [row for row, _ in expected["taught"]]
    project.answer(dict.fromkeys(rows, "new"))
    assert (project.teach("copy.csv"), project.teach("taught.csv")) == (0, 0)
    assert {project.labels[row] for row in rows} == {"new"}


def test_an_outstanding_file_outlasts_an_edit_and_can_be_corrected_by_a_copy(old, edit):
    project, expected = old("taught")
    row = expected["untaught"][0][0]
    edit(
        "data.csv", lambda table: table.assign(colour=table["colour"].mask(table.index == row, "x"))
    )
    project.use_data("data.csv")
    project.teach("untaught.csv")
    edit("untaught.csv", retyped, "copy.csv")
    assert (project.teach("copy.csv"), project.labels[row]) == (len(expected["untaught"]), "new")


def test_neither_undo_nor_a_refused_file_touches_an_old_project(old):
    project, expected = old("taught")
    with pytest.raises(ValueError, match="the header lacks|no header|ofal_row"):
        project.teach("data.csv")
    assert project.path.read_bytes().startswith(b"PK")
    with pytest.raises(ValueError, match="nothing to undo"):
        project.undo()
    assert project.labels == dict(expected["answers"])


def test_answers_that_were_set_aside_return(old, by_id):
    project, expected = old("set_aside")
    project.use_data("whole.csv")
    assert by_id(project).items() >= expected["returning"].items()


@pytest.mark.parametrize("name", ["interrupted", "pending"])
def test_training_that_was_owed_is_done(old, name):
    project, expected = old(name)
    assert project.is_due
    project.train()
    assert len(Project.open("job.ofal").learner.history_) > expected["n_rounds_run"]


def test_two_commands_convert_it_once(old):
    (first, expected), second = old("options"), Project.open("job.ofal")
    first.answer({10: "ant"})
    second.answer({11: "bee"})
    assert first.labels == second.labels == dict(expected["answers"]) | {10: "ant", 11: "bee"}


def test_the_users_own_strategy_is_used(old):
    def first_rows(learner, X_pool, n_instances=1):
        return np.arange(n_instances)

    project, _ = old("own_code", query_strategy=first_rows)
    project.teach({6: "ant"})
    assert project.query(2).index.tolist() == [7, 8]
    assert Project.open("job.ofal", query_strategy=first_rows).query(2).index.tolist() == [7, 8]
