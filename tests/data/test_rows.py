import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from ofal_sklearn.data import limits
from ofal_sklearn.data.inputs import RowsEstimator
from ofal_sklearn.data.rows import append, join, map_chunks, read_rows, take


@pytest.mark.parametrize(
    ("container", "column"),
    [
        (np.asarray, "2"),
        (sp.csc_matrix, "2"),
        (lambda X: X.astype(object), "2"),
        (lambda X: pd.DataFrame(X, columns=list("abc")), "'c'"),
        (lambda X: pd.DataFrame(X, columns=list("abc")).assign(a="text"), "'c'"),
    ],
)
def test_infinity_is_refused_with_its_row_and_column(monkeypatch, container, column):
    monkeypatch.setattr(limits, "CHUNK_VALUES", 6)
    X = np.ones((9, 3))
    X[1, 1], X[7, 2] = np.nan, -np.inf
    with pytest.raises(ValueError, match=f"infinity in row 7, column {column}"):
        read_rows(container(X))


def test_an_empty_pixel_is_refused():
    X = np.ones((3, 8, 8))
    X[2, 4, 5] = np.nan
    with pytest.raises(ValueError, match=r"row 2, pixel \(4, 5\)"):
        read_rows(X)


@pytest.mark.parametrize("shape", [(10**6, 4000, 4000), (10**6, 10**6)])
def test_oversized_rows_are_refused_before_they_are_read(shape):
    with pytest.raises(ValueError, match="the limit is"):
        read_rows(np.broadcast_to(np.float32(0), shape))


def test_a_memory_map_is_not_copied(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "pool.npy", "w+", np.uint8, (5, 8, 8))
    assert np.shares_memory(read_rows(mapped), mapped)


def test_frames_are_taken_by_position_and_joined_by_name():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")}, index=[2, 2, 0])
    assert join([take(frame, np.array([0])), frame])["a"].tolist() == [1, 1, 2, 3]
    assert join([frame, frame[["b", "a"]]])["a"].tolist() == [1, 2, 3] * 2
    with pytest.raises(ValueError, match="same columns"):
        join([frame, frame.rename(columns={"a": "c"})])


@pytest.mark.parametrize(
    "container", [list, tuple, pd.Series, lambda X: pd.Series(X, dtype="string"), pd.Categorical]
)
def test_texts_stay_one_dimensional(container):
    rows = read_rows(container(["a cat", None, "", "a dog"]))
    longer = append(rows, read_rows(np.array(["a cow"])))
    assert longer.shape == (5,)
    assert list(take(longer, np.array([4, 0]))) == ["a cow", "a cat"]
    assert map_chunks(lambda chunk: np.asarray(pd.isna(chunk)), longer).sum() == 1


@pytest.mark.parametrize(
    ("X", "message"),
    [("a cat", "single text"), (["red", 2.5], "2.5, in row 1"), ([1.0, 2.5], "Reshape")],
)
def test_a_single_row_is_not_taken_for_texts(X, message):
    with pytest.raises(ValueError, match=message):
        read_rows(X)


def test_an_estimator_does_not_confuse_texts_and_tables():
    estimator, table = RowsEstimator(), np.array([["red", "round"]])
    estimator._read(table, reset=True)
    with pytest.raises(ValueError, match="rows with columns"):
        estimator._read(table[0])
    estimator._read(table[0], reset=True)
    assert estimator._read(["blue"]).shape == (1,)
    with pytest.raises(ValueError, match="fitted on texts"):
        estimator._read(table)


@pytest.mark.slow
def test_reading_a_frame_imports_no_heavy_library():
    code = (
        "import sys, pandas; from ofal_sklearn.data import labels, rows;"
        "rows.read_rows(pandas.DataFrame({'a': [1.0]})); labels.read_partial_labels(['a'], 1);"
        "assert not {'torch', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_masked_cell_is_empty():
    rows = read_rows(np.ma.masked_equal([[1, 99], [2, 3]], 99))
    np.testing.assert_array_equal(rows, [[1, np.nan], [2, 3]])
    assert read_rows(np.ma.masked_equal(["a text", "-"], "-")).tolist() == ["a text", None]
