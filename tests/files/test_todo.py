import pandas as pd
import pytest

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.todo import read_answers, write_todo

PROJECT = "12e4"
CLASSES = ["007", "Cat"]


@pytest.fixture
def data(read_text):
    rows = "".join(f"00{i},{i}.5,=A{i},Käse,\n" for i in range(6))
    return read_text("id,size,note,label,kind\n" + rows, label="kind")


@pytest.fixture
def todo(data, tmp_path):
    """Rows 4, 0, 2, 5 and 1, as a spreadsheet holds them."""
    write_todo(tmp_path / "todo.csv", data, [4, 0, 2, 5, 1], PROJECT)
    return pd.read_csv(tmp_path / "todo.csv", keep_default_na=False)


@pytest.fixture
def teach(data, tmp_path):
    def read(table, project_id=PROJECT, fingerprints=None, **save_options):
        table.to_csv(tmp_path / "answers.csv", index=False, **save_options)
        fingerprints = fingerprints or data.fingerprints
        return read_answers(tmp_path / "answers.csv", project_id, fingerprints, CLASSES)

    return read


def test_the_file_shows_each_row_beside_an_empty_label(data, todo, tmp_path):
    assert (tmp_path / "todo.csv").read_text("utf-8").splitlines()[:2] == [
        "\ufeffid,label,size,note,label (data),ofal_row,ofal_project",
        f"004,,4.5,'=A4,Käse,row-5-{data.fingerprints[4]},project-12e4",
    ]


@pytest.mark.parametrize(
    "save_options",
    [{}, {"sep": ";", "decimal": ",", "encoding": "cp1252"}, {"sep": "\t", "encoding": "utf-16"}],
)
def test_answers_survive_sorting_and_a_spreadsheet(todo, teach, save_options):
    todo["label"] = ["cat ", 7, "?", "", "'=new"]
    answers = teach(todo.sort_values("size").iloc[:, ::-1], **save_options)
    assert answers.labels == {0: "007", 1: "=new", 4: "Cat"}
    assert (answers.cannot_tell, answers.unanswered) == ([2], [5])
    assert "New classes: '=new'." in answers.notes


def test_answers_may_come_as_a_workbook(data, todo, tmp_path):
    todo.assign(label=[1.0, 2, None, None, None]).to_excel(tmp_path / "todo.xlsx", index=False)
    assert read_answers(tmp_path / "todo.xlsx", PROJECT, data.fingerprints).labels == {
        0: "2",
        4: "1",
    }


def test_an_untouched_file_teaches_nothing(todo, teach):
    answers = teach(todo)
    assert (answers.labels, answers.unanswered) == ({}, [0, 1, 2, 4, 5])


def test_answers_follow_rows_that_moved(data, todo, teach):
    todo["label"] = ["a", "b", "", "", ""]
    assert teach(todo, fingerprints=data.fingerprints[::-1]).labels == {1: "a", 5: "b"}


def test_an_answer_to_an_edited_row_is_refused(data, todo, teach):
    edited = ["0" * 16, *data.fingerprints[1:]]
    assert teach(todo.assign(label=["a", "", "", "", ""]), fingerprints=edited).labels == {4: "a"}
    with pytest.raises(DataFileError, match="row 3 answers 'row-1-.*matches no row"):
        teach(todo.assign(label="a"), fingerprints=edited)


def test_a_repeated_row_must_agree_with_itself(todo, teach):
    twice = todo.iloc[[0, 0]]
    assert teach(twice.assign(label=["a", "A"])).labels == {4: "a"}
    with pytest.raises(DataFileError, match="row 3 says 'b' where an earlier copy of it says 'a'"):
        teach(twice.assign(label=["a", "b"]))


def test_other_files_are_refused(todo, teach):
    with pytest.raises(DataFileError, match="row 2 is from another project"):
        teach(todo, project_id="other")
    with pytest.raises(DataFileError, match="the header lacks 'ofal_row'"):
        teach(todo.drop(columns="ofal_row"))
