import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.files.spreadsheet_csv import escape_formula, unescape_formulas, write_csv


def test_formulas_are_escaped_and_numbers_are_not():
    stream = io.StringIO()
    write_csv(pd.DataFrame({"=x": ["=1+1", "@a", "+1", "-a", "-1"], "y": [-0.5] * 5}), stream)
    assert stream.getvalue() == "'=x,y\n'=1+1,-0.5\n'@a,-0.5\n'+1,-0.5\n'-a,-0.5\n-1,-0.5\n"


def test_text_comes_back_unchanged_through_the_reader(tmp_path):
    labels = ["=SUM(A1,B1)", "'=quoted", "'tis", "-", "@é", 'say "hi"; go', None]
    write_csv(pd.DataFrame({"=x": range(7), "label": labels}), tmp_path / "out.csv")
    data = read_dataset(tmp_path / "out.csv")
    assert (list(data.X), list(data.y)) == (["=x"], labels)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("'=+-@ \t\xa01.a", max_size=5), min_size=1))
def test_escaping_is_undone_exactly(cells):
    escaped = pd.Series([escape_formula(cell) for cell in cells])
    assert list(unescape_formulas(escaped)) == cells


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(DataFileError, match="out.csv: cannot be written"):
        write_csv(pd.DataFrame({"x": [1]}), tmp_path / "absent" / "out.csv")
