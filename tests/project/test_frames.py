"""A data frame of any library in the place of a file."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from ofal_sklearn import Project

pytestmark = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
DATA = {
    "id": [10 * row for row in range(12)],
    "size": [row**0.5 for row in range(12)],
    "label": [1.0, 2.0] + [None] * 10,
}


@pytest.fixture
def project(frame, no_training, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Project.fit(frame(DATA), "job.ofal")
    return Project.open("job.ofal")


def test_a_project_begins_on_a_frame_and_follows_its_changes(frame, project, by_id):
    project.teach({"50": 2})
    assert len(project.query(3, "todo.csv")) == 3
    project.use_data(frame({name: cells[:0:-1] for name, cells in DATA.items()}))
    assert project.labels == {10: "2", 6: "2"}
    with pytest.raises(ValueError, match="holds 1 answer that DataFrame does not"):
        Project.fit(frame(DATA), "job.ofal")
    pd.DataFrame(DATA).to_csv("data.csv", index=False)
    project.use_data("data.csv")
    assert by_id(project) == {"0": "1", "10": "2", "50": "2"}
    assert project.dataset.path == Path("data.csv").resolve()


def test_the_frame_that_query_gave_is_taught_once(frame, project):
    todo = project.query(4)
    filled = frame(todo.to_dict("list") | {"label": ["2", "", "?", None]})
    assert project.teach(filled) == 2
    assert project.labels == {0: "1", 1: "2", todo.index[0]: "2", todo.index[2]: None}
    project.teach({todo.index[0]: "1"})
    assert project.teach(filled) == 0
    other = Project.fit(frame(DATA), "other.ofal")
    with pytest.raises(ValueError, match="another project"):
        other.teach(filled)


def test_a_frame_of_ids_and_labels(frame, project):
    assert project.teach(frame({"label": [2, 1], "id": [20, 40]})) == 2
    assert project.teach(frame({"id": [30, 50, 50], "label": [None, 1.0, 1.0]})) == 1
    assert project.labels == {0: "1", 1: "2", 2: "2", 4: "1", 5: "1"}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"label": ["1"]}, "need id and label"),
        ({"id": [20, 20], "label": ["1", "2"]}, "'20' has two labels"),
        ({"id": [20, 3], "label": ["1", "2"]}, "no row has the id '3'"),
        ({"id": [20], "label": [["1", "2"]]}, "one label a row"),
    ],
)
def test_other_frames_are_refused_and_nothing_is_stored(frame, project, columns, cause):
    with pytest.raises(ValueError, match=cause):
        project.teach(frame(columns))
    with pytest.raises(ValueError, match="do not name their rows"):
        project.teach(frame(columns)["label"].to_list())
    assert len(project.labels) == 2
