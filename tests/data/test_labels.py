import numpy as np
import pandas as pd
import pytest
import torch

from ofal_sklearn.data.labels import find_classes, read_labels, read_partial_labels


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
