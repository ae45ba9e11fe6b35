"""Postcodes and other codes, which spreadsheets and libraries take for numbers."""

import dataclasses
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ofal_sklearn.files.dataset import Schema
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.matching import match_rows, rows_of
from ofal_sklearn.files.predictions import answered_rows
from ofal_sklearn.files.reader import read_dataset


@pytest.fixture
def read_later(read_text):
    """Read one column of codes against the stored schema of another."""

    def read(first, later):
        first, later = (
            "code\tx\n" + "\t1\n".join([*codes.split(), ""]) for codes in (first, later)
        )
        stored = json.dumps(dataclasses.asdict(read_text(first, text="code").schema))
        return read_text(later, like=Schema(**json.loads(stored)))

    return read


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("01067 10115", "10115 1067 1067.0 2000", "10115 01067 01067 2000"),
        ("1067 10115", "01067 10115", "1067 10115"),
        ("007 08 00 A1", "7 8 0 a1", "007 08 00 a1"),
        ("+49 +1", "49 1", "+49 +1"),
        ("250.10 008.45 V45", "250.1 8,45 V45", "250.10 008.45 v45"),
        ("1.1 1.2", "1.10 1.1", "1.10 1.1"),
        ("1.10 1.2", "1.10 1.1", "1.10 1.1"),
        ("7 007", "007 7", "007 7"),
        ("Oct-14 20-24", "Oct-14 May-19", "oct-14 may-19"),
        ("True False", "WAHR FALSCH 1 0", "true false true false"),
        ("1 2 other", "2024-03-01", "2024-03-01"),
    ],
)
def test_a_code_keeps_its_category_in_a_later_file(read_later, first, later, expected):
    data = read_later(first, later)
    assert (list(data.X["code"]), data.warnings) == (expected.split(), [])


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ("07 007", "8 7", "'7' may be any of '007', '07'"),
        ("4006381333931 5", "5 4.00638E+12", "'4.00638E.12' seems to be a garbled code"),
        ("10-14 20-24", "20-24 Oct-14", "'Oct-14' seems to be a garbled code"),
        ("3/4 other", "other 2024-03-04", "'2024-03-04' seems to be a garbled code"),
    ],
)
def test_a_code_that_cannot_be_restored_is_refused(read_later, first, later, message):
    with pytest.raises(DataFileError, match=f"row 3, column 'code': {message}"):
        read_later(first, later)


def test_codes_that_may_have_become_one_are_named(read_later):
    assert "'7' may have lost zeros" in read_later("7 007", "7 7").warnings[0]


def test_a_column_of_only_new_categories_is_named(read_later):
    assert "No category of 'code' was in the first" in read_later("yes no", "Y N").warnings[0]


def test_r_s_missing_value_is_the_empty_cell_that_it_was(read_text):
    first = read_text("x,colour\n1,red\n2,\n")
    assert (
        read_text("x,colour\n1,red\n2,NA\n", like=first.schema).fingerprints == first.fingerprints
    )


def test_rows_keep_their_fingerprints_from_a_workbook_to_its_export(tmp_path, read_text):
    pd.DataFrame({"Zip": ["01067", "10115"], "x": [1, 2]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    first = read_dataset(tmp_path / "a.xlsx")
    part = read_text("zip,x\n10115,2\n", like=first.schema)
    for later in (
        read_text("zip,x\n1067,1\n10115,2\n", like=part.schema),
        read_dataset(pd.DataFrame({"zip": [1067.0, 10115.0], "x": [1, 2]}), like=first.schema),
    ):
        assert later.fingerprints == first.fingerprints
        assert "In 'Zip', read '1067' as '01067', as in the first table." in later.notes


@pytest.mark.parametrize(
    ("first", "later"), [("007", "7"), ("7", "007"), ("1.10", "1.1"), ("True", "VRAI")]
)
def test_a_class_keeps_its_spelling_in_a_later_file(read_text, first, later):
    schema = read_text(f"x,label\n1,{first}\n").schema
    assert list(read_text(f"x,label\n1,{later}\n", like=schema).y) == [first]


def test_a_new_class_beside_one_with_a_last_zero_is_its_own(read_text):
    schema = read_text("x,label\n1,1.10\n").schema
    assert list(read_text("x,label\n1,1.10\n2,1.1\n", like=schema).y) == ["1.10", "1.1"]


def test_rows_are_found_by_ids_that_lost_their_zeros(read_text):
    old = read_text("id,x\n007,5\n008,5\n009,1\n100,2\n")
    new = read_text("id,x\n100,2\n8,5\n7,5\n9,3\n6,1\n")
    assert match_rows(rows_of(old), new).tolist() == [3, 1, 0, 2, -1]
    assert answered_rows(new, rows_of(old), {0: "cat"}, has_ids=True) == {2: "cat"}


def test_the_names_of_partitions_are_read_as_written(tmp_path):
    keys = {"post code": ["007", "12"], "day": ["2024-03-01", None], "label": ["01", "1"]}
    pq.write_to_dataset(pa.table({"x": [1, 2]} | keys), tmp_path, partition_cols=list(keys))
    data = read_dataset(tmp_path)
    assert data.X.fillna(0).to_numpy().tolist() == [[1, "007", 45352], [2, "12", 0]]
    assert list(data.y) == ["01", "1"]


@pytest.mark.parametrize("dtype", ["category", "string", "Int64"])
def test_partitions_that_pandas_wrote(tmp_path, dtype):
    codes = [7, 12] if dtype == "Int64" else ["007", "12"]
    table = pd.DataFrame({"x": [1, 2], "zip": pd.Series(codes, dtype=dtype)})
    table.to_parquet(tmp_path, partition_cols=["zip"])
    assert read_dataset(tmp_path).X.set_index("x")["zip"][[1, 2]].tolist() == codes


def test_a_partition_s_column_may_be_in_its_files_too(tmp_path):
    (tmp_path / "zip=007").mkdir()
    pq.write_table(pa.table({"zip": ["007"]}), tmp_path / "zip=007" / "0.parquet")
    for path in (tmp_path, tmp_path / "zip=007" / "0.parquet"):
        assert read_dataset(path).X.to_dict("list") == {"zip": ["007"]}
