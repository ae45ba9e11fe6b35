import csv
import io

import pandas as pd
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.files.spreadsheet_csv import UNESCAPE, escape_formula, write_csv


def test_formulas_are_escaped_and_numbers_are_not():
    stream = io.StringIO()
    write_csv(pd.DataFrame({"=x": ["=1+1", "@a", "+1", "-a", "-1"], "y": [-0.5] * 5}), stream)
    assert stream.getvalue() == "'=x,y\n'=1+1,-0.5\n'@a,-0.5\n'+1,-0.5\n'-a,-0.5\n-1,-0.5\n"


def test_text_comes_back_unchanged_through_the_reader(tmp_path):
    labels = ["=SUM(A1,B1)", "'=quoted", "'tis", "-", "@é", 'say "hi"; go', None]
    write_csv(pd.DataFrame({"=x": range(7), "label": labels}), tmp_path / "out.csv")
    data = read_dataset(tmp_path / "out.csv")
    assert (list(data.X), list(data.y)) == (["=x"], labels)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_separator_brings_out_a_formula(tmp_path, separator):
    labels = ["a;=1+1", "b\t@x", 'c;"=1', "d; -e"]
    write_csv(pd.DataFrame({"x": range(4), "label": labels}), tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text("utf-8-sig")
    assert '"a;\'=1+1"' in text
    cells = [cell for row in csv.reader(text.splitlines(), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip('" ').startswith(("=", "@", "-"))]
    assert list(read_dataset(tmp_path / "out.csv").y) == ["a;=1+1", "b @x", 'c;"=1', "d; -e"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("'\"=+-@ ;\t\n\xa01.a", max_size=8))
def test_escaping_is_undone_exactly(cell):
    assert pc.replace_substring_regex(escape_formula(cell), *UNESCAPE).as_py() == cell


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.none() | st.text("aé 1'-=,\"\n", max_size=2), st.floats()), max_size=3),
    st.sampled_from([object, "string[pyarrow]", "string[python]"]),
)
def test_plain_and_special_cells_are_written_as_pandas_would(rows, dtype):
    table = pd.DataFrame(rows, columns=["text", "a,b"]).astype({"text": dtype, "a,b": float})
    table["a,b"] += 0  # without negative zeros
    escaped = table.assign(text=[escape_formula(cell) for cell, _ in rows])
    write_csv(table, stream := io.StringIO())
    assert stream.getvalue() == escaped.to_csv(index=False, lineterminator="\n")


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(DataFileError, match="out.csv: cannot be written"):
        write_csv(pd.DataFrame({"x": [1]}), tmp_path / "absent" / "out.csv")
