import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from ofal_sklearn.data import limits
from ofal_sklearn.data.rows import join, read_rows, take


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
    with pytest.raises(ValueError, match="same columns"):
        join([frame, frame[["b", "a"]]])
