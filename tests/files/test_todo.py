import pandas as pd
import pytest

from ofal_sklearn.files.dataset import Schema
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.matching import rows_of
from ofal_sklearn.files.spreadsheet_csv import write_csv
from ofal_sklearn.files.todo import read_answers, todo_table

PROJECT = "12e4"
LIKE = Schema("table", ["007", "Cat"])


@pytest.fixture
def data(read_text):
    rows = "".join(f"00{i},{i}.5,=A{i},Käse,\n" for i in range(6))
    return read_text("id,size,note,label,kind\n" + rows, label="kind")


@pytest.fixture
def todo(data, tmp_path):
    """Rows 4, 0, 2, 5 and 1, as a spreadsheet holds them."""
    write_csv(todo_table(data, [4, 0, 2, 5, 1], PROJECT), tmp_path / "todo.csv")
    return pd.read_csv(tmp_path / "todo.csv", keep_default_na=False)


@pytest.fixture
def teach(data, tmp_path):
    """Gives the labels by position."""

    def read(table, project_id=PROJECT, name="answers.csv", **save_options):
        save = table.to_csv if name.endswith(".csv") else table.to_excel
        save(tmp_path / name, index=False, **save_options)
        rows = rows_of(data).set_axis(range(1, len(data) + 1))
        lines = read_answers(tmp_path / name, project_id, lambda *_: rows, LIKE).lines
        return {key - 1: label for key, (label, _) in lines.items()}

    return read


def test_the_file_shows_each_row_beside_an_empty_label(todo, tmp_path):
    header, first = (tmp_path / "todo.csv").read_text("utf-8").splitlines()[:2]
    assert header == "\ufeffid,label,size,note,label (data),ofal_row,ofal_project"
    assert first.replace('"', "") == "004,,4.5,'=A4,Käse,row-5-84b12bae-f3b61b38,project-12e4-0"


@pytest.mark.parametrize(
    "save_options",
    [{}, {"sep": ";", "decimal": ",", "encoding": "cp1252"}, {"sep": "\t", "encoding": "utf-16"}],
)
def test_answers_survive_sorting_and_a_spreadsheet(todo, teach, save_options):
    todo["label"] = ["cat ", 7, "?", "", "'=new"]
    answers = teach(todo.sort_values("size").iloc[:, ::-1], **save_options)
    assert answers == {0: "007", 1: "=new", 2: "?", 4: "Cat"}


def test_answers_may_come_as_a_workbook(todo, teach):
    assert teach(todo.assign(label=[1.0, 2, None, None, None]), name="a.xlsx") == {0: "2", 4: "1"}


def test_an_untouched_file_has_no_answers(todo, teach):
    assert teach(todo) == {}


@pytest.mark.parametrize("typed", ["003", "3", "77", "another"])
def test_an_id_that_was_typed_over_is_refused(todo, teach, typed):
    with pytest.raises(
        DataFileError, match=f"row 3 has the id '{typed}', but was written for '000'"
    ):
        teach(todo.assign(label="a", id=["004", typed, "002", "005", "001"]))


@pytest.mark.parametrize(
    ("written", "saved"), [("1234567890123456", "1.23457E+15"), ("3-4", "4-Mar"), ("1.50", "1,5")]
)
def test_an_id_that_a_spreadsheet_reformatted_is_the_same(read_text, tmp_path, written, saved):
    data = read_text(f"id,size\n{written},1\nother,2\n")
    write_csv(todo_table(data, [0], PROJECT).assign(id=saved, label="a"), tmp_path / "todo.csv")
    rows = rows_of(data).set_axis([1, 2])
    assert read_answers(tmp_path / "todo.csv", PROJECT, lambda *_: rows, LIKE).lines == {
        1: ("a", "0")
    }


def test_what_a_program_writes_into_empty_cells_is_no_class(todo, teach):
    half = todo.assign(label=["cat", None, None, None, None])
    assert teach(half, na_rep="nan") == {4: "Cat"}
    with pytest.raises(DataFileError, match="'NA' may be a new class or mean no label"):
        teach(half, na_rep="NA")
    assert teach(todo.assign(label=["NA", "", "", "", ""])) == {4: "NA"}


def test_a_changed_key_is_refused(todo, teach):
    todo.loc[1, "ofal_row"] = todo.loc[1, "ofal_row"].replace("row-1-", "row-4-")
    with pytest.raises(DataFileError, match="row 3 answers 'row-4-.*matches no row"):
        teach(todo.assign(label="a"))


def test_a_repeated_row_must_agree_with_itself(todo, teach):
    twice = todo.iloc[[0, 0]]
    assert (
        teach(twice.assign(label=["a", "A"])) == teach(twice.assign(label=["a", "?"])) == {4: "a"}
    )
    with pytest.raises(DataFileError, match="row 3 says 'b' where an earlier copy of it says 'a'"):
        teach(twice.assign(label=["a", "b"]))


def test_other_files_are_refused(todo, teach):
    with pytest.raises(DataFileError, match="row 2 is from another project"):
        teach(todo, project_id="other")
    with pytest.raises(DataFileError, match="the header lacks 'ofal_row'"):
        teach(todo.drop(columns="ofal_row"))
