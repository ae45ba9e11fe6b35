"""Typed files, remembered options, and the limits."""

import datetime as dt
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ofal_sklearn.files import formats
from ofal_sklearn.files.dataset import Schema
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset

TIMES = {
    "start": [dt.time(6), dt.time(18), None],
    "took": [dt.timedelta(hours=3), dt.timedelta(hours=36), None],
}
DAYS = pd.DataFrame({"start": [0.25, 0.75, np.nan], "took": [0.125, 1.5, np.nan]})


def save_workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_times_and_durations_are_numbers_in_every_format(tmp_path):
    table = pa.table(TIMES | {"id": list("abc")})
    pq.write_table(table, tmp_path / "a.parquet")
    rows = [table.column_names, *(list(row.values()) for row in table.to_pylist())]
    save_workbook(tmp_path / "a.xlsx", data=rows)
    table.to_pandas().to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.csv").write_text("start,took,id\n6:00 AM,3:00,a\n6:00 pm,36:00:00,b\n,,c\n")
    for source in (*tmp_path.iterdir(), table, table.to_pandas()):
        data = read_dataset(source)
        pd.testing.assert_frame_equal(data.X, DAYS, check_column_type=False)
        assert set(data.schema.columns.values()) == {"time"}


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "id": pa.array([2**60 + 1, None]),
        "zip": ["10115", "01067"],
        "colour": pa.array(["Red", None]).dictionary_encode(),
        "ratio": [1.234, np.nan],
        "when": pa.array([dt.datetime(2024, 3, 1, 12), None], pa.timestamp("ns", "UTC")),
        "sure": [True, False],
        "more": [{"n": 1}, {"n": 2}],
        "label": pa.array([1, None]),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    data = read_dataset(tmp_path / "a.parquet")
    assert list(data.X.iloc[0]) == ["10115", "red", 1.234, 45352.5, "true", 1]
    assert (data.ids, list(data.y)) == ([str(2**60 + 1), ""], ["1", None])
    assert "'zip' is stored as text" in data.warnings[0]
    assert list(read_dataset(tmp_path / "a.parquet", feature="zip").X["zip"]) == [10115, 1067]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="Cannot write string views.")
def test_string_views_are_text(tmp_path):
    views = pa.array(["Red", None], pa.string_view())
    pq.write_table(pa.table({"x": views, "label": views}), tmp_path / "a.parquet")
    data = read_dataset(tmp_path / "a.parquet")
    assert (data.X["x"][0], list(data.y)) == ("red", ["Red", None])


def test_a_partitioned_folder_is_a_table(tmp_path):
    table = pa.table({"x": [1.0, 2, 3], "year": [2023, 2024, 2024], "label": ["a", "b", None]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["year", "label"])
    (tmp_path / "_SUCCESS").touch()
    data = read_dataset(tmp_path)
    rows = sorted(zip(data.X["x"], data.X["year"], data.y, strict=True))
    assert rows == [(1, 2023, "a"), (2, 2024, "b"), (3, 2024, None)]


def test_a_data_frame_is_read_like_a_file(read_text):
    first = read_text("id,x,colour,label\na,1.5,Red,cat\nb,2,blue,\n")
    frame = pd.DataFrame({"Colour": pd.Categorical(["RED", "blue"]), "x": [1.5, "2"]})
    data = read_dataset(frame.set_axis(pd.Index(["a", "b"], name="id")), like=first.schema)
    assert (data.fingerprints, data.ids) == (first.fingerprints, first.ids)


def test_the_parts_of_a_folder_may_differ_in_columns_and_types(tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"x": [1.5], "label": ["a"]}), tmp_path / "1.parquet")
    (tmp_path / "README.md").write_text("About")
    data = read_dataset(tmp_path)
    assert (list(data.X["x"]), list(data.y)) == ([1, 1.5], [None, "a"])


@pytest.mark.parametrize("names", [("train-0", "test-0"), ("train/0", "validation/0")])
def test_the_splits_of_a_folder_are_not_joined(tmp_path, names):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"x": [1]}), tmp_path / f"{name}.parquet")
    with pytest.raises(DataFileError, match="are splits of the data, not parts of one table"):
        read_dataset(tmp_path)


def test_a_pandas_frame_may_hold_bins_periods_and_sparse_columns():
    columns = {
        "bin": pd.cut([1, 3], [0, 2, 4]),
        "month": pd.period_range("2024-01", periods=2, freq="M"),
        "rare": pd.arrays.SparseArray([0, 1.234]),
    }
    rows = read_dataset(pd.DataFrame(columns)).X.to_numpy().tolist()
    assert rows == [["(0, 2]", "2024-01", 0], ["(2, 4]", "2024-02", 1.234]]


def test_a_polars_frame_may_hold_categories_and_nested_fields():
    pl = pytest.importorskip("polars")
    colour = pl.Series(["Red", "blue"], dtype=pl.Categorical)
    data = read_dataset(pl.DataFrame({"colour": colour, "a": [{"b": {"c": 1}}, {"b": {"c": 2}}]}))
    assert data.X.to_dict("list") == {"colour": ["red", "blue"], "a.b.c": [1, 2]}


def test_what_is_no_frame_is_refused():
    with pytest.raises(DataFileError, match="Pass a path, or a data frame"):
        read_dataset(np.ones((2, 2)))


@pytest.mark.parametrize("number", [20240301, 1709251200000])
def test_a_later_file_s_date_is_not_any_number(read_text, number):
    schema = read_text("x,y\n2024-03-01,a\n").schema
    with pytest.raises(DataFileError, match=f"'{number}' is not a date"):
        read_text(f"x,y\n{number},a\n", like=schema)


def test_json_lines(tmp_path):
    records = [
        {
            "id": 2**60 + 1,
            "text": "My card\u2028is lost \ud83d",
            "meta": {"n": 1},
            "label": ["lost"],
        },
        {"text": "What is the fee", "meta": {"n": 2.5}, "label": [], "tags": [1, 2]},
    ]
    (tmp_path / "a.jsonl").write_text("\r\n\r\n".join(map(json.dumps, records)))
    (tmp_path / "a.json").write_text(json.dumps(records, indent=2))
    for path in tmp_path.iterdir():
        data = read_dataset(path)
        assert data.schema.columns == {"text": "free text", "meta.n": "number"}
        assert data.X.to_numpy().tolist() == [["My card is lost ?", 1], ["What is the fee", 2.5]]
        assert (data.ids, list(data.y)) == ([str(2**60 + 1), ""], ["lost", None])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x": 1}\n\n{"x": \n', "line 3 is not a JSON object"),
        ('{"x": 1}\n"text"\n', "line 2 is not a JSON object"),
        ('{"x": {"0": 1, "1": 2}, "label": {"0": "a"}}', "one object of objects or lists"),
        ('{"x": 1, "label": ["a", "b"]}\n', "'label' holds several labels a row"),
        ('{"x": 1}\n{"x": 2}\n\n{"x": Infinity}\n', "row 4, column 'x': 'inf' is not a finite"),
    ],
)
def test_mistakes_in_json_lines_are_named(tmp_path, text, message):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(DataFileError, match=message):
        read_dataset(tmp_path / "a.jsonl")


def test_quoted_amounts_in_json_are_numbers_and_quoted_codes_are_not(tmp_path):
    records = [{"price": str(i + 0.5), "zip": str(10115 + i % 2)} for i in range(30)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert read_dataset(tmp_path / "a.jsonl").schema.columns == {"price": "number", "zip": "text"}


def test_the_rows_of_a_format_1_project_are_found_again(tmp_path):
    """The expected values are what the first release read from this workbook."""
    rows = [["grade", "took", "label"], ["good", 5, "A"], [], ["poor", 3, "a"], ["poor", 1, "NA"]]
    sheets = {"new": [["grade", "took"], ["good", 1]], "old": [*rows, ["average", 4]]}
    save_workbook(tmp_path / "a.xlsx", ["old"], **sheets)
    stored = Schema("table", ["A", "NA"], {"grade": "text", "took": "number"}, "label")
    data = read_dataset(tmp_path / "a.xlsx", like=stored, legacy=True)
    assert (data.ids, list(data.y)) == (["1", "2", "3"], ["A", "A", "NA"])
    assert data.fingerprints == ["3b2a5269d480daa5", "09ea4de6c4a0753e", "a780c6a4fb5da1c6"]


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    lookup = [["x"], [7], [8], [9], [10], [11], [12]]
    save_workbook(tmp_path / "a.xlsx", ["old"], new=[["x", "zip"], [1, "01067"]], old=lookup)
    assert read_dataset(tmp_path / "a.xlsx").X.to_numpy().tolist() == [[1, "01067"]]
    named = read_dataset(tmp_path / "a.xlsx", sheet="old")
    assert len(named) == len(read_dataset(tmp_path / "a.xlsx", like=named.schema)) == 6


def test_a_stray_cell_far_below_is_skipped(tmp_path):
    book = save_workbook(tmp_path / "a.xlsx", data=[["x", "label"], [1, "a"], [], [2, "b"]])
    book["data"]["F500"] = 3
    book.save(tmp_path / "a.xlsx")
    data = read_dataset(tmp_path / "a.xlsx")
    assert (data.ids, data.blank_rows) == (["1", "3"], [2])
    assert "Skipped row 500, which holds a stray cell." in data.notes


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps the reader's memory.")
@pytest.mark.parametrize("cell", [pytest.param("Z1048576", marks=pytest.mark.slow), "XFD1048576"])
def test_a_sheet_that_reaches_too_far_is_refused(tmp_path, cell):
    book = save_workbook(tmp_path / "a.xlsx", data=[["x", "label"], [1, "a"]])
    book["data"][cell] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(DataFileError, match="15,000,000 cells.*stray cells"):
        read_dataset(tmp_path / "a.xlsx")


def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_WORKBOOK_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2 * 10**6))
    with pytest.raises(DataFileError, match="unpacks to 2,000,000 bytes, over the limit"):
        read_dataset(tmp_path / "a.xlsx")


def test_a_long_cell_is_read_and_one_over_the_limit_is_refused(read_text):
    text = "a long story " * 12_000
    assert read_text(f'text,label\n"{text}",a\n').X["text"][0] == text.strip()
    with pytest.raises(DataFileError, match="row 2 .* a cell of over 10,000,000 characters"):
        read_text(f"text,label\n{'x' * 10_000_001},a\n")


def test_one_very_long_row_does_not_fill_the_memory(read_text):
    with pytest.raises(DataFileError, match="40,001 columns are over the limit"):
        read_text("x,y\n" + "1,2\n" * 20_000 + "," * 40_000 + "3\n")


@pytest.mark.parametrize(
    ("first", "options", "later", "expected"),
    [
        ("x,y\n1.000,a\n", {"decimal": ","}, "x,y\n9.010,a\n", 9010),
        ("x;y\n1,5;a\n", {}, "x;y\n9.010;a\n", 9010),
        ("x;y\n1.5;a\n", {}, "x;y\n9.010;a\n", 9.01),
        ("x;y\n1,5;a\n", {}, "x,y\n9.010,a\n0.5,a\n", 9.01),
        ("x,y\n01/02/2024,a\n", {"day_first": True}, "x,y\n01/03/2024,a\n", 45352),
        ("x,y\n01/31/2024,a\n", {}, "x,y\n03/01/2024,a\n", 45352),
        ("x,y\n01/31/2024,a\n", {}, "x,y\n15/03/2024,a\n", 45366),
    ],
)
def test_a_later_file_is_read_as_the_first_unless_it_tells(
    read_text, first, options, later, expected
):
    schema = read_text(first, **options).schema
    assert read_text(later, like=schema).X["x"][0] == expected


def test_a_decimal_point_is_not_assumed_of_a_later_file_with_semicolons(read_text):
    schema = read_text("x,y\n1.5,a\n").schema
    with pytest.raises(DataFileError, match="--decimal"):
        read_text("x;y\n9,010;a\n", like=schema)


@pytest.mark.parametrize("saved_as", ["koi8-r", "utf-8"])
def test_the_encoding_is_remembered_for_files_that_are_not_unicode(read_text, saved_as):
    schema = read_text("x,label\n1,кошка\n", "koi8-r", encoding="koi8-r").schema
    assert list(read_text("x,label\n1,собака\n", saved_as, like=schema).y) == ["собака"]


@pytest.mark.slow
def test_reading_a_table_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n1,a\n")
    script = (
        "import sys; from ofal_sklearn.files.reader import read_dataset; read_dataset(sys.argv[1]);"
        "print(sorted({'torch', 'sklearn', 'scipy'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True)
    assert output.strip() == "[]"
