import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import torch

from ofal_sklearn.data.labels import (
    find_classes,
    read_labels,
    read_partial_labels,
    require_two_classes,
)


@pytest.mark.parametrize(
    "y",
    [
        ["cat", "dog", -1, -1],
        np.array(["cat", "dog", -1, -1]),
        np.array(["cat", "dog", -1, -1.0], dtype=object),
        np.array(["cat", "dog", np.nan, ""]),
        pd.Series(["cat", "dog", None, np.nan], index=[3, 3, 1, 0]),
        pd.Series(["cat", "dog", pd.NA, pd.NA], dtype="string"),
        pd.Categorical(["cat", "dog", None, None]),
    ],
)
def test_every_spelling_of_no_label_beside_text(y):
    is_labelled, labels = read_partial_labels(y, 4)
    assert is_labelled.tolist() == [True, True, False, False]
    assert labels.tolist() == ["cat", "dog"]


@pytest.mark.parametrize(
    "y",
    [
        [0, 2, -1],
        [0, 2, None],
        [0.0, 2.0, np.nan],
        pd.array([0, 2, None]),
        torch.tensor([0, 2, -1]),
        np.ma.masked_array([0, 2, 1], [False, False, True]),
    ],
)
def test_every_spelling_of_no_label_beside_numbers(y):
    is_labelled, labels = read_partial_labels(y, 3)
    assert is_labelled.tolist() == [True, True, False]
    assert labels.tolist() == [0, 2]
    assert labels.dtype != object


def test_the_marker_can_be_changed():
    assert read_partial_labels([-1, 1, 0], 3, unlabelled=0)[1].tolist() == [-1, 1]
    assert read_partial_labels([-1, 1, 0], 3, unlabelled=None)[1].tolist() == [-1, 1, 0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1.0], "continuous.*0.5"),
        (["cat", 1], "mixes text"),
        ([0, None], "empty.*row 1"),
        ([0, 1, 1], "2 rows but 3 labels"),
        (None, "y is None"),
    ],
)
def test_wrong_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y, 2)


def test_ids_are_not_taken_for_classes():
    with pytest.raises(ValueError, match="limit is 5,000"):
        find_classes(np.arange(5_001))


@pytest.mark.parametrize(
    "y",
    [
        [-1, 0, 1, np.nan],
        [-1, 0, 1, None],
        pd.array([-1, 0, 1, None]),
        pd.Categorical([-1, 0, 1, None]),
        pl.Series([-1, 0, 1, None]),
        ["-1", "0", "1", ""],
        np.array(["-1", "0", "1", np.nan]),
    ],
)
def test_minus_one_beside_empty_cells_is_not_dropped(y):
    with pytest.raises(ValueError, match="both -1.*unlabelled=None"):
        read_partial_labels(y, 4)
    assert read_partial_labels(y, 4, None)[1].astype(int).tolist() == [-1, 0, 1]


def test_a_marker_that_is_no_class_may_stand_beside_empty_cells():
    assert read_partial_labels(["cat", -1, None], 3)[1].tolist() == ["cat"]
    assert read_partial_labels([0, 99, None], 3, unlabelled=99)[1].tolist() == [0]


@pytest.mark.parametrize(
    "y",
    [
        np.eye(2),
        sp.eye(2),
        pd.DataFrame(np.eye(2)),
        [["a", "b"], ["a"]],
        pd.Series([{"a", "b"}, {"a"}]),
        pl.Series([["a", "b"], ["a"]]),
    ],
)
@pytest.mark.parametrize("read", [read_labels, read_partial_labels])
def test_several_labels_a_row_are_refused(read, y):
    with pytest.raises(ValueError, match="several labels a row"):
        read(y, 2)


@pytest.mark.parametrize("filler", ["NA", "nan", "None", "<NA>", "?", " "])
def test_a_word_for_no_label_in_most_rows_is_refused_unless_told_what_it_is(filler):
    def classes(y, unlabelled=-1):
        is_labelled, labels = read_partial_labels(pd.Series(y), len(y), unlabelled)
        require_two_classes(labels, is_labelled, unlabelled)
        return set(labels)

    y = ["cat", "dog", filler, filler, filler]
    with pytest.raises(ValueError, match="in most rows.*pass unlabelled="):
        classes(y)
    assert classes(y, filler) == {"cat", "dog"}
    assert classes(y, None) == classes([*y, None]) == classes(y[:3]) == {"cat", "dog", filler}
